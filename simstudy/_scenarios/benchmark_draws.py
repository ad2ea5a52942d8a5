"""One split of a dataset: its trainings, and the test sets of all cells that share them.

A split depends on the seed, its number and the dataset's contents, so all classifiers get the same one. Each class of
the test part is shuffled anew for each test set, and a set of any size and prevalence takes the first items of those.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from simstudy import multiclass
from simstudy._design.factors import Cell
from simstudy._design.scenario import Drawn, Undrawn
from simstudy._design.share_levels import UNIFORM
from simstudy._scenarios.datasets import Dataset
from simstudy._scenarios.items import Items
from simstudy._scenarios.streams import generator
from simstudy._scenarios.users_code import Learner, UsersCode
from simstudy._utils.errors import InputError, UntrustedError
from simstudy._utils.rounding import class_counts, positives
from simstudy._utils.sequences import cut
from simstudy._utils.types import Array
from simstudy.multiclass._checks import as_posteriors, from_margins
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch, by_class, labelled_from
from simstudy.quantifiers._batch import AnyBatch, Batch, Validation
from simstudy.quantifiers._common import training
from simstudy.quantifiers._common.classifiers import binary_scores, outputs_of
from simstudy.quantifiers._common.inputs import LARGEST_SCORE
from simstudy.quantifiers._runner import Runner
from simstudy.quantifiers._tuning import DEFAULT_SIZE

TEST_SET = "test_set"
_SCORES_PER_STACK = 1 << 19


class Protocol(NamedTuple):
    test_share: float
    cv: int
    tune_by: str


class _Scored:
    """What one setting of the classifier gives in a split. Items are in the order of the split's parts."""

    def __init__(self, trained: training.Trained, labels: Array, of_test: Array) -> None:
        classes = labels.max() + 1
        self._labels, self._prior, self._unit = labels[trained.scored], trained.prior, trained.method == "predict_proba"
        self._outputs = trained.outputs, of_test
        shape = () if classes == 2 and not self._unit else (classes,)
        if any(own.shape[1:] != shape or not (np.abs(own) < LARGEST_SCORE).all() for own in self._outputs):
            raise InputError(f"The classifier's {trained.method} gave NaN, infinity or another shape. Correct it.")

    @cached_property
    def scores(self) -> tuple[Validation, Array]:
        validation, test = (binary_scores(own, column=1) for own in self._outputs)
        if self._unit:  # a sum of votes may pass 1 by rounding
            validation, test = validation.clip(0, 1), test.clip(0, 1)
        pos, neg = (np.sort(validation[self._labels == label])[None] for label in (1, 0))
        prior = self._prior if isinstance(self._prior, str) else float(self._prior[1])
        return Validation(pos, neg, self._unit, prior=prior, margins=not self._unit), test

    @cached_property
    def posteriors(self) -> tuple[Labelled, Array]:
        rows = (own if self._unit else from_margins(own) for own in self._outputs)
        validation, test = (as_posteriors(own[None], "classifier's posteriors")[0] for own in rows)
        return labelled_from(validation, self._labels, unit=self._unit, prior=self._prior), test.T

    def validation(self, of_vectors: bool) -> Validation | Labelled:
        return self.posteriors[0] if of_vectors else self.scores[0]

    def batch(self, of_vectors: bool, items: Array, truths: Array) -> AnyBatch:
        """Take a row of places in the test part for each test set."""
        if of_vectors:
            return PosteriorBatch(self.posteriors[0], by_class(self.posteriors[1][items]), truths)
        return Batch(self.scores[0], np.sort(self.scores[1][items]), truth=truths[:, 1])


class SplitSampler:
    def __init__(
        self, datasets: Mapping[str, Dataset], candidates: Mapping[str, list[Any]], protocol: Protocol, seed: int
    ) -> None:
        self._datasets, self._candidates, self._protocol, self._seed = datasets, candidates, protocol, seed
        self._items = lru_cache(1)(lambda name: datasets[name].items(name))
        self._code = UsersCode()

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn | Undrawn]:
        name, classifier = cells[0]["dataset"], cells[0]["classifier"]
        if classifier not in self._candidates:
            raise UntrustedError.of([f"the classifier {classifier}"])
        dataset, items = self._datasets[name], self._items(name)
        by_size: dict[int, list[int]] = {}
        for place, cell in enumerate(cells):
            by_size.setdefault(cell["n_test"], []).append(place)
        for row, split in enumerate(replications):
            (scored,) = self._code.attempt([partial(self._trained, dataset, items, classifier, split)])
            if isinstance(scored, BaseException):
                yield from (Undrawn(place, row, scored) for place in range(len(cells)))
                continue
            choose = cache(partial(self._choice, scored))
            for size, places in by_size.items():
                for stack in cut(places, max(_SCORES_PER_STACK // (size * (len(dataset.classes) - 1)), 1)):
                    sets = self._test_sets(dataset, split, [cells[place] for place in stack])
                    yield _drawn(stack, row, scored, choose, *sets)

    def parts(self, dataset: Dataset, labels: Array, split: int) -> tuple[Array, Array]:
        """Return the row numbers of the training part, shuffled, and of the test part, class after class."""
        rng = generator(self._seed, "items", split, int(dataset.digest, 16))
        counts = dataset.test_counts(self._protocol.test_share)
        permutations = [rng.permutation(np.flatnonzero(labels == label)) for label in range(len(counts))]
        test, rest = zip(
            *(np.split(permutation, [count]) for permutation, count in zip(permutations, counts, strict=True)),
            strict=True,
        )
        return rng.permutation(np.concatenate(rest)), np.concatenate(test)

    def _trained(self, dataset: Dataset, items: Items, classifier: str, split: int) -> list[_Scored]:
        kept, test = self.parts(dataset, items.labels, split)
        features, labels = items.features[kept], items.labels[kept]
        scored = []
        for candidate in self._candidates[classifier]:
            learner = Learner(candidate, features)
            seeded = learner.seeded(learner.seeds(generator(self._seed, "training", split, int(dataset.digest, 16))))
            trained = training.train(seeded, features, labels, labels, self._protocol.cv, None)
            scored.append(
                _Scored(trained, labels, outputs_of(trained.classifier, trained.method, items.features[test]))
            )
        return scored

    def _choice(self, scored: list[_Scored], runner: Runner, of_vectors: bool) -> int:
        """Return the setting of the classifier that suits a quantifier best, by the validation scores alone."""
        if len(scored) == 1:
            return 0
        loss = self._protocol.tune_by
        return int(np.argmin([runner.held_out_loss(own.validation(of_vectors), loss, DEFAULT_SIZE) for own in scored]))

    def _test_sets(self, dataset: Dataset, split: int, cells: list[Cell]) -> tuple[Array, Array]:
        """Return each cell's places in the test part, and its true shares."""
        supply, size = dataset.test_counts(self._protocol.test_share), cells[0]["n_test"]
        starts, items, truths = supply.cumsum() - supply, np.empty((len(cells), size), np.intp), []

        @cache
        def shuffled(test_set: int) -> tuple[Array, list[Array], Array]:
            rng = generator(self._seed, "test", split, int(dataset.digest, 16), test_set)
            shares = rng.dirichlet(np.ones(len(supply)))
            permutations = [
                start + np.resize(rng.permutation(count), size) for start, count in zip(starts, supply, strict=True)
            ]
            return shares, permutations, rng.permutation(size)  # or a plug-in could read the classes off the order

        for row, cell in enumerate(cells):
            shares, permutations, order = shuffled(cell[TEST_SET])
            if cell["prevalence"] == UNIFORM:
                counts = class_counts(shares, size).tolist()
            else:
                counts = [size - positives(cell["prevalence"], size), positives(cell["prevalence"], size)]
            items[row] = np.concatenate(
                [permutation[:count] for permutation, count in zip(permutations, counts, strict=True)]
            )[order]
            truths.append(counts)
        return items, np.array(truths) / size


def _drawn(places: list[int], row: int, scored: list[_Scored], choose: Any, items: Array, truths: Array) -> Drawn:
    @cache
    def batch(setting: int, of_vectors: bool) -> AnyBatch:
        return scored[setting].batch(of_vectors, items, truths)

    def batch_for(runner: Runner) -> tuple[AnyBatch, float]:
        of_vectors = isinstance(runner.quantifier, multiclass.Quantifier)
        setting = choose(runner, of_vectors)
        return batch(setting, of_vectors), setting if len(scored) > 1 else np.nan

    return Drawn(places, np.array([row]), batch(0, truths.shape[1] > 2), batch_for)
