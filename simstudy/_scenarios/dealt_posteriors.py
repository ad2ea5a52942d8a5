"""Many classes from a user's table: of posteriors, or of features for a classifier that each replication trains anew.

Each class is shuffled into a deck, which deals the training, the validation and the test items in turn. So no item is
in two sets. If a random vector of shares asks for more test items than a class has left, those are dealt again.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from simstudy._design.factors import Cell, Grid
from simstudy._design.scenario import PRIOR_OF_FILE, Cost, Sampler, Wording
from simstudy._design.share_levels import mean_shares
from simstudy._scenarios.classifier import ClassifierScenario
from simstudy._scenarios.items import Decks, Items, ItemScenario
from simstudy._scenarios.learner import Learner
from simstudy._scenarios.posterior_draws import DrawFailed, PosteriorSampler, PosteriorScenario
from simstudy._scenarios.streams import generator
from simstudy._scenarios.users_code import UsersCode
from simstudy._utils.errors import InputError
from simstudy._utils.rounding import class_counts
from simstudy._utils.types import Array
from simstudy.multiclass._checks import as_posteriors, from_margins
from simstudy.multiclass._posterior_batch import Labelled, by_class, labelled_from
from simstudy.quantifiers._common.classifiers import check_margins, methods_of, outputs_of
from simstudy.quantifiers._numerics.priors import ESTIMATE, prior_of_file


@dataclass(frozen=True, eq=False)
class PosteriorFileScenario(PosteriorScenario, ItemScenario):
    name = "posteriors"

    def sampler(self, seed: int) -> Sampler:
        assert self.items is not None
        decks, posteriors = _decks_of(self.items, seed), by_class(self.items.features)

        def source_of(cells: Sequence[Cell], replication: int) -> _DealtItems:
            shuffled = decks.shuffled(replication, [_reach(cells)] * len(self.classes))
            return _DealtItems(shuffled, partial(posteriors.take, axis=1), self.prior)

        return PosteriorSampler(self, seed, source_of)

    @cached_property
    def prior(self) -> Array:
        assert self.items is not None
        whole = labelled_from(self.items.features.T, self.items.labels)
        return prior_of_file(whole.posteriors[0], whole.counts)

    def population(self, cell: Cell) -> Labelled:
        assert self.items is not None
        return labelled_from(self.items.features.T, self.items.labels, stands_for=self.validation_shares(cell))

    def record(self) -> dict[str, Any]:
        return {"scenario": self.name, "data": self.digest}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls({}, record["sampling"], record["data"])

    def wording(self) -> Wording:
        mechanism = (
            f"The sets are disjoint, and drawn from one table of labelled posteriors in {len(self.classes)} classes."
        )
        return Wording(f"posteriors: {len(self.classes)} classes", mechanism, resampled=True, prior=PRIOR_OF_FILE)


@dataclass(frozen=True, eq=False)
class MulticlassClassifierScenario(PosteriorScenario, ClassifierScenario):
    name = "multiclass classifier"

    def sampler(self, seed: int) -> Sampler:
        return PosteriorSampler(self, seed, _Trainer(self, seed))

    def cost(self, grid: Grid, indices: Array) -> Cost:
        return Cost(ClassifierScenario.cost(self, grid, indices).work, super().cost(grid, indices).largest_sample)

    def training_counts(self, cell: Cell) -> Array:
        return class_counts(mean_shares(cell["val_prevalence"], len(self.classes)), int(cell["n_train"]))


def _decks_of(items: Items, seed: int) -> Decks:
    return Decks([items.labels == label for label in range(items.labels.max() + 1)], seed)


def _reach(cells: Sequence[Cell]) -> int:
    return max(cell["n_val"] + cell["n_test"] for cell in cells)


@dataclass
class _DealtItems:
    decks: list[Array]
    posteriors_of: Callable[[Array], Array]  # of row numbers
    prior_of_all: Array | str
    unit: bool = True

    def prior(self, cell: Cell) -> Array | str:
        return self.prior_of_all

    def validation(self, cell: Cell, labels: Array) -> Array:
        return self._dealt(labels, np.zeros(len(self.decks), int))

    def test(self, cell: Cell, labels: Array, validation_labels: Array) -> Array:
        return self._dealt(labels, np.bincount(validation_labels, minlength=len(self.decks)))

    def _dealt(self, labels: Array, used: Array) -> Array:
        counts = np.bincount(labels, minlength=len(self.decks))
        hands = [
            np.resize(deck[min(start, len(deck) - 1) :], count)
            for deck, start, count in zip(self.decks, used, counts, strict=True)
        ]
        items = np.empty(len(labels), np.intp)
        items[np.argsort(labels, kind="stable")] = np.concatenate(hands)
        return self.posteriors_of(items)


class _Trainer:
    """Each set is scored in a call of its own, as the last bits of a prediction may depend on the other rows."""

    def __init__(self, scenario: MulticlassClassifierScenario, seed: int) -> None:
        assert scenario.items is not None
        self._scenario, self._seed, self._features = scenario, seed, scenario.items.features
        self._decks, self._learner = _decks_of(scenario.items, seed), Learner(scenario.unfitted(), self._features)
        self._code = UsersCode()

    def __call__(self, cells: Sequence[Cell], replication: int) -> _DealtItems:
        counts = self._scenario.training_counts(cells[0])
        decks = self._decks.shuffled(replication, (counts + _reach(cells)).tolist())
        items = np.concatenate([deck[:count] for deck, count in zip(decks, counts, strict=True)])
        rng = generator(self._seed, "training", replication)
        order = rng.permutation(len(items))  # some learners follow the order of the rows
        labels = np.repeat(np.arange(len(counts)), counts)
        fitted, method = self._attempt(self._trained, items[order], labels[order], self._learner.seeds(rng))
        rests = [deck[count:] for deck, count in zip(decks, counts, strict=True)]
        posteriors_of = partial(self._attempt, self._posteriors, fitted, method)
        prior = counts / counts.sum() if self._learner.learns_training_shares else ESTIMATE
        return _DealtItems(rests, posteriors_of, prior, method == "predict_proba")

    def _trained(self, items: Array, labels: Array, seeds: list[int]) -> tuple[Any, str]:
        fitted = self._learner.trained(items, labels, seeds)
        method = methods_of(fitted)[0]
        if method != "predict_proba":
            check_margins(fitted, self._features.take(items, axis=0))
        return fitted, method

    def _posteriors(self, fitted: Any, method: str, items: Array) -> Array:
        outputs = outputs_of(fitted, method, self._features.take(items, axis=0))
        rows = outputs if method == "predict_proba" else from_margins(outputs)
        if rows.shape != (len(items), len(self._scenario.classes)):
            raise InputError(f"The classifier's {method} gave shape {rows.shape}, not a column per class. Correct it.")
        return as_posteriors(rows[None], "classifier's posteriors")[0]

    def _attempt(self, function: Callable[..., Any], *arguments: Any) -> Any:
        (outcome,) = self._code.attempt([partial(function, *arguments)])
        if isinstance(outcome, BaseException):
            raise DrawFailed from outcome
        return outcome
