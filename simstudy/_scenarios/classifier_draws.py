"""One training per replication, and its scores for all cells that share it.

Each class is shuffled into a deck, which deals the training, the validation, the test and the base items in turn, so
no item is in two sets. The last bits of a prediction may depend on the other rows of its call. So the items that are
scored together depend on a cell's own values only: its validation set is one call, and the next `n_test` items of both
decks are another, which serves every prevalence.
"""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from simstudy._design.factors import Cell
from simstudy._design.scenario import Drawn, Scenario, Undrawn
from simstudy._scenarios.labels import ValidationLabels, positive_counts, rows_by_shape, validation_labels
from simstudy._scenarios.streams import generator
from simstudy._scenarios.users_code import UsersCode
from simstudy._utils.errors import InputError
from simstudy._utils.rounding import positives
from simstudy._utils.types import Array
from simstudy.families import Empirical
from simstudy.families._distortion import Distortion
from simstudy.families._operations import deal
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._common.inputs import LARGEST_SCORE
from simstudy.quantifiers._common.training import methods_of, scores_of

_ValidationKey = tuple[int, float]  # n_val and label_noise
_Pools = tuple[Array, Array]  # the scores of the positives and the negatives that follow a validation set


def _key_of(cell: Cell) -> _ValidationKey:
    return cell["n_val"], cell.get("label_noise", 0.0)


class _Needs(NamedTuple):
    """What some cells ask of each training."""

    training: tuple[int, int]  # its positives and negatives
    labels: dict[_ValidationKey, ValidationLabels]
    test_sizes: dict[_ValidationKey, set[int]]
    unlabelled_sets: int  # 2 with a base sample


class _Deal(NamedTuple):
    """All that is random in one replication. Items are row numbers of the table."""

    training: Array
    training_labels: Array
    seeds: list[int]  # for the unseeded parts of the classifier
    pos: Array  # the rest of each deck
    neg: Array


class _Scored(NamedTuple):
    unit: bool
    validation: dict[_ValidationKey, Array]
    pools: dict[tuple[_ValidationKey, int], _Pools]


class ClassifierSampler:
    def __init__(self, scenario: Scenario, classifier: Any, features: Array, positive: Array, seed: int) -> None:
        from sklearn.base import clone

        self._scenario, self._features, self._seed = scenario, features, seed
        self._classifier = copy.deepcopy(clone(classifier))  # its seeds change, and a frozen one is its own clone
        self._sizes = int(positive.sum()), int((~positive).sum())
        self._classes = Empirical(np.flatnonzero(positive)), Empirical(np.flatnonzero(~positive))  # of row numbers
        self._unseeded = _unseeded(self._classifier)
        self._code = UsersCode()

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn | Undrawn]:
        needs = self._needs(cells, replications, with_base)
        deals = [self._deal(needs, replication) for replication in replications]  # faster than between the fits
        scored: list[Any] = self._code.attempt(partial(self._scored, needs, *pair) for pair in enumerate(deals))
        for row, own in enumerate(scored):
            if isinstance(own, BaseException):
                yield from (Undrawn(place, row, own) for place in range(len(cells)))
        places: dict[tuple[_ValidationKey, Distortion], list[int]] = {}
        for place, cell in enumerate(cells):
            places.setdefault((_key_of(cell), Distortion.of(cell)), []).append(place)
        for (key, distortion), own_places in places.items():
            validations = list(_validations(scored, needs, key, distortion))
            for place in own_places:
                cell = cells[place]
                counts = self._unlabelled_counts(cell, replications)[: needs.unlabelled_sets]
                truth = np.array([self._scenario.truth_of(cell)])
                for rows, validation in validations:
                    pools = [scored[row].pools[key, cell["n_test"]] for row in rows]
                    sets = distortion.rescaled(_unlabelled(pools, counts[:, rows], cell["n_test"]), validation.unit)
                    sets.sort()
                    yield Drawn([place], rows, Batch(validation, sets[0], sets[1] if with_base else None, truth))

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

    def _decks(self, needs: _Needs, replication: int) -> list[Array]:
        """Shuffle as far as the needs can reach. A deck's first items do not depend on that."""
        reach = max(key[0] + needs.unlabelled_sets * max(sizes) for key, sizes in needs.test_sizes.items())
        lengths = [min(training + reach, size) for training, size in zip(needs.training, self._sizes, strict=True)]
        numbers = generator(self._seed, "items", replication).random((max(lengths), 2))
        return [deal(self._classes[side], numbers[None, : lengths[side], side])[0].astype(np.intp) for side in range(2)]

    def _deal(self, needs: _Needs, replication: int) -> _Deal:
        pos, neg = self._decks(needs, replication)
        n_pos, n_neg = needs.training
        rng = generator(self._seed, "training", replication)
        order = rng.permutation(n_pos + n_neg)  # some learners follow the order of the rows
        training = np.concatenate([pos[:n_pos], neg[:n_neg]])[order]
        seeds = [int(rng.integers(2**31)) for _ in self._unseeded]
        return _Deal(training, (order < n_pos).astype(int), seeds, pos[n_pos:], neg[n_neg:])

    def _scored(self, needs: _Needs, row: int, dealt: _Deal) -> _Scored:
        pos, neg, fitted = dealt.pos, dealt.neg, self._trained(dealt)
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

    def _trained(self, dealt: _Deal) -> Any:
        for part, seed in zip(self._unseeded, dealt.seeds, strict=True):  # safe, as one is trained at a time
            part.random_state = seed
        classifier = copy.deepcopy(self._classifier)  # much faster than another clone
        classifier.fit(self._features.take(dealt.training, axis=0), dealt.training_labels)
        return classifier

    def _scores(self, fitted: Any, method: str, items: Array) -> Array:
        if not len(items):
            return np.empty(0)
        scores = scores_of(fitted, method, self._features.take(items, axis=0), column=1)
        if scores.shape != items.shape or not (np.abs(scores) < LARGEST_SCORE).all():
            raise InputError(f"The classifier's {method} gave NaN or infinity, or not one score per item. Correct it.")
        return scores.clip(0, 1) if method == "predict_proba" else scores  # a sum of votes may pass 1 by rounding


def _unseeded(classifier: Any) -> list[Any]:
    """Return the estimators and splitters, at any depth, whose ``random_state`` is not set."""
    parts = {id(part): part for part in _parts(classifier)}
    return [part for part in parts.values() if getattr(part, "random_state", 0) is None]


def _parts(value: Any) -> Iterator[Any]:
    """``get_params(deep=True)`` would miss those in lists and dicts, such as a search's candidates."""
    if isinstance(value, type):
        return
    yield value
    inner = value.get_params(deep=False) if hasattr(value, "get_params") else value
    if isinstance(inner, dict):
        inner = [inner[name] for name in sorted(inner, key=str)]
    for part in inner if isinstance(inner, list | tuple) else ():
        yield from _parts(part)


def _validations(
    scored: list[Any], needs: _Needs, key: _ValidationKey, distortion: Distortion
) -> Iterator[tuple[Array, Validation]]:
    counts = needs.labels[key].counts.tolist()
    shapes = ((counts[row], own.unit) if isinstance(own, _Scored) else None for row, own in enumerate(scored))
    training_share = needs.training[0] / sum(needs.training)
    for (count, unit), rows in rows_by_shape(shapes).items():
        scores = distortion.rescaled(np.array([scored[row].validation[key] for row in rows]), unit)
        yield rows, Validation(np.sort(scores[:, :count]), np.sort(scores[:, count:]), unit, None, training_share)


def _unlabelled(pools: list[_Pools], counts: Array, size: int) -> Array:
    """Deal sets with these counts of positives, by set and row, one after another from each row's pools."""
    sets = np.empty((*counts.shape, size))
    for row, (pos, neg) in enumerate(pools):
        for number, count in enumerate(counts[:, row].tolist()):
            sets[number, row, :count], sets[number, row, count:] = pos[:count], neg[: size - count]
            pos, neg = pos[count:], neg[size - count :]
    return sets
