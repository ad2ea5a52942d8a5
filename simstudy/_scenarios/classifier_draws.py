"""One training per replication, and its scores for all cells that share it.

Each class is shuffled, and then gives the training, the validation, the test and the base items in turn, so no item is
in two sets. The last bits of a prediction may depend on the other rows of its call. So the items that are scored
together depend on a cell's own values only: its validation set is one call, and the next `n_test` items of both classes
are another, which serves every prevalence.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from simstudy._design.distortions import Distortions
from simstudy._design.factors import Cell
from simstudy._design.scenario import Drawn, Scenario, Undrawn
from simstudy._scenarios.items import DisjointItems, Items, Permutations, class_permutations, reach_of
from simstudy._scenarios.posterior_draws import DrawFailed
from simstudy._scenarios.score_draws import true_shares
from simstudy._scenarios.streams import ValidationLabels, generator, positive_counts, rows_by_shape, validation_labels
from simstudy._scenarios.users_code import Learner, UsersCode, failed_draws
from simstudy._utils.errors import InputError
from simstudy._utils.rounding import positives
from simstudy._utils.types import Array
from simstudy.multiclass._checks import as_posteriors, from_margins
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._common.classifiers import check_margins, methods_of, outputs_of, scores_of
from simstudy.quantifiers._common.inputs import LARGEST_SCORE
from simstudy.quantifiers._numerics.priors import ESTIMATE

_ValidationKey = tuple[int, float]  # n_val, and the chance of a wrong label
_Pools = tuple[Array, Array]  # the scores of the positives and the negatives that follow a validation set


def _key_of(cell: Cell) -> _ValidationKey:
    return cell["n_val"], Distortions.of(cell).wrong_labels


class _Needs(NamedTuple):
    """What some cells ask of each training."""

    training: tuple[int, int]  # its positives and negatives
    labels: dict[_ValidationKey, ValidationLabels]
    test_sizes: dict[_ValidationKey, set[int]]
    unlabelled_sets: int  # 2 with a base sample


class _Split(NamedTuple):
    """All that is random in one replication. Items are row numbers of the table."""

    training: Array
    training_labels: Array
    seeds: list[int]  # for the unseeded parts of the classifier
    pos: Array  # the rest of each class
    neg: Array


class _Scored(NamedTuple):
    unit: bool
    validation: dict[_ValidationKey, Array]
    pools: dict[tuple[_ValidationKey, int], _Pools]


class ClassifierSampler:
    def __init__(self, scenario: Scenario, classifier: Any, features: Array, positive: Array, seed: int) -> None:
        self._scenario, self._features, self._seed = scenario, features, seed
        self._learner, self._permutations = Learner(classifier, features), Permutations([positive, ~positive], seed)
        self._code = UsersCode()

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn | Undrawn]:
        needs = self._needs(cells, replications, with_base)
        splits = [self._split(needs, replication) for replication in replications]  # faster than between the fits
        scored: list[Any] = self._code.attempt(partial(self._scored, needs, *pair) for pair in enumerate(splits))
        yield from failed_draws(scored, range(len(cells)))
        prior = needs.training[0] / sum(needs.training) if self._learner.learns_training_shares else ESTIMATE
        places: dict[tuple[_ValidationKey, Distortions], list[int]] = {}
        for place, cell in enumerate(cells):
            places.setdefault((_key_of(cell), Distortions.of(cell)), []).append(place)
        for (key, distortions), own_places in places.items():
            validations = list(_validations(scored, needs, key, distortions, prior))
            for place in own_places:
                cell = cells[place]
                counts = self._unlabelled_counts(cell, replications)[: needs.unlabelled_sets]
                truths = true_shares(self._scenario, self._seed, cell, replications)
                for rows, validation in validations:
                    pools = [scored[row].pools[key, cell["n_test"]] for row in rows]
                    sets = distortions.on_scores(_unlabelled(pools, counts[:, rows], cell["n_test"]), validation.unit)
                    sets.sort()
                    yield Drawn([place], rows, Batch(validation, sets[0], sets[1] if with_base else None, truths[rows]))

    def _needs(self, cells: Sequence[Cell], replications: range, with_base: bool) -> _Needs:
        n_train = int(cells[0]["n_train"])
        n_pos = positives(cells[0]["val_prevalence"], n_train)
        needs = _Needs((n_pos, n_train - n_pos), {}, {}, 2 if with_base else 1)
        for cell in cells:
            key = _key_of(cell)
            if key not in needs.labels:
                needs.labels[key] = validation_labels(self._seed, cell, self._scenario.val_sampling, replications)
            needs.test_sizes.setdefault(key, set()).add(cell["n_test"])
        return needs

    def _unlabelled_counts(self, cell: Cell, replications: range) -> Array:
        """Return the positives of each replication's test set, and of its base sample."""
        size, sampling = cell["n_test"], self._scenario.sampling
        shares = {"test": cell["prevalence"], "base": cell["val_prevalence"]}
        return np.array(
            [positive_counts(self._seed, name, size, shares[name], sampling, replications) for name in shares]
        )

    def _split(self, needs: _Needs, replication: int) -> _Split:
        reach = max(key[0] + needs.unlabelled_sets * max(sizes) for key, sizes in needs.test_sizes.items())
        pos, neg = self._permutations.shuffled(replication, [training + reach for training in needs.training])
        n_pos, n_neg = needs.training
        rng = generator(self._seed, "training", replication)
        order = rng.permutation(n_pos + n_neg)  # some learners follow the order of the rows
        training = np.concatenate([pos[:n_pos], neg[:n_neg]])[order]
        seeds = self._learner.seeds(rng)
        return _Split(training, (order < n_pos).astype(int), seeds, pos[n_pos:], neg[n_neg:])

    def _scored(self, needs: _Needs, row: int, split: _Split) -> _Scored:
        pos, neg = split.pos, split.neg
        fitted = self._learner.trained(split.training, split.training_labels, split.seeds)
        method = methods_of(fitted)[0]
        score = partial(self._scores, fitted, method)
        scored = _Scored(method == "predict_proba", {}, {})
        for key, labels in needs.labels.items():
            from_positives = labels.from_positives[row]
            next_pos = np.count_nonzero(from_positives)
            next_neg = len(from_positives) - next_pos
            items = np.empty(len(from_positives), np.intp)
            items[from_positives], items[~from_positives] = pos[:next_pos], neg[:next_neg]
            scored.validation[key] = score(items)
            for size in sorted(needs.test_sizes[key]):
                scores = []
                for start in range(0, needs.unlabelled_sets * size, size):
                    own_pos, own_neg = pos[next_pos + start :][:size], neg[next_neg + start :][:size]
                    both = score(np.concatenate([own_pos, own_neg]))
                    scores += [both[: len(own_pos)], both[len(own_pos) :]]
                scored.pools[key, size] = np.concatenate(scores[0::2]), np.concatenate(scores[1::2])
        return scored

    def _scores(self, fitted: Any, method: str, items: Array) -> Array:
        if not len(items):
            return np.empty(0)
        scores = scores_of(fitted, method, self._features.take(items, axis=0), column=1)
        if scores.shape != items.shape or not (np.abs(scores) < LARGEST_SCORE).all():
            raise InputError(f"The classifier's {method} gave NaN or infinity, or not one score per item. Correct it.")
        return scores.clip(0, 1) if method == "predict_proba" else scores  # a sum of votes may pass 1 by rounding


def _validations(
    scored: list[Any], needs: _Needs, key: _ValidationKey, distortions: Distortions, prior: float | str
) -> Iterator[tuple[Array, Validation]]:
    counts = needs.labels[key].counts.tolist()
    shapes = ((counts[row], own.unit) if isinstance(own, _Scored) else None for row, own in enumerate(scored))
    for (count, unit), rows in rows_by_shape(shapes).items():
        scores = distortions.on_scores(np.array([scored[row].validation[key] for row in rows]), unit)
        pos, neg = np.sort(scores[:, :count]), np.sort(scores[:, count:])
        yield rows, Validation(pos, neg, unit, prior=prior, margins=not unit)


def _unlabelled(pools: list[_Pools], counts: Array, size: int) -> Array:
    """Take sets with these counts of positives, by set and row, one after another from each row's pools."""
    sets = np.empty((*counts.shape, size))
    for row, (pos, neg) in enumerate(pools):
        for number, count in enumerate(counts[:, row].tolist()):
            sets[number, row, :count], sets[number, row, count:] = pos[:count], neg[: size - count]
            pos, neg = pos[count:], neg[size - count :]
    return sets


class Trainer:
    """Gives `PosteriorSampler` the items of many classes. Each set is scored in a call of its own."""

    def __init__(self, items: Items, classifier: Any, counts_of: Callable[[Cell], Array], seed: int) -> None:
        self._features, self._counts_of, self._seed = items.features, counts_of, seed
        self._classes = items.labels.max() + 1
        self._permutations, self._learner = class_permutations(items, seed), Learner(classifier, self._features)
        self._code = UsersCode()

    def __call__(self, cells: Sequence[Cell], replication: int) -> DisjointItems:
        counts = self._counts_of(cells[0])
        permutations = self._permutations.shuffled(replication, (counts + reach_of(cells)).tolist())
        items = np.concatenate([permutation[:count] for permutation, count in zip(permutations, counts, strict=True)])
        rng = generator(self._seed, "training", replication)
        order = rng.permutation(len(items))  # some learners follow the order of the rows
        labels = np.repeat(np.arange(len(counts)), counts)
        fitted, method = self._attempt(self._trained, items[order], labels[order], self._learner.seeds(rng))
        rests = [permutation[count:] for permutation, count in zip(permutations, counts, strict=True)]
        posteriors_of = partial(self._attempt, self._posteriors, fitted, method)
        prior = counts / counts.sum() if self._learner.learns_training_shares else ESTIMATE
        return DisjointItems(rests, posteriors_of, prior, method == "predict_proba")

    def _trained(self, items: Array, labels: Array, seeds: list[int]) -> tuple[Any, str]:
        fitted = self._learner.trained(items, labels, seeds)
        method = methods_of(fitted)[0]
        if method != "predict_proba":
            check_margins(fitted, self._features.take(items, axis=0))
        return fitted, method

    def _posteriors(self, fitted: Any, method: str, items: Array) -> Array:
        outputs = outputs_of(fitted, method, self._features.take(items, axis=0))
        rows = outputs if method == "predict_proba" else from_margins(outputs)
        if rows.shape != (len(items), self._classes):
            raise InputError(f"The classifier's {method} gave shape {rows.shape}, not a column per class. Correct it.")
        return as_posteriors(rows[None], "classifier's posteriors")[0]

    def _attempt(self, function: Callable[..., Any], *arguments: Any) -> Any:
        (outcome,) = self._code.attempt([partial(function, *arguments)])
        if isinstance(outcome, BaseException):
            raise DrawFailed from outcome
        return outcome
