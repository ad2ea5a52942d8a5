"""The scores of any replication of any cell, from two score families.

All cells with one sample size share their uniform numbers. They differ by the quantile functions that turn those into
scores, and by their counts of positives.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simstudy._design.distortions import Distortions
from simstudy._design.factors import Cell, Role
from simstudy._design.scenario import Drawn, Rows, Scenario
from simstudy._design.share_levels import UNIFORM
from simstudy._scenarios.pooling import pooled_sets
from simstudy._scenarios.streams import are_positive, rows_by_shape, uniform_truths, uniforms, validation_labels
from simstudy._utils.rounding import positives
from simstudy._utils.sequences import cut
from simstudy._utils.types import Array
from simstudy.families._base import Pair, on_unit_interval
from simstudy.families._operations import draw, draw_without_replacement, scores_of
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._numerics.priors import prior_of

_Spent = tuple[Array, Array]  # the uniform numbers with which each class has been drawn so far
_WORTH_A_POOL = 7  # prevalences
# Larger stacks spend less of their time in Python, and take more memory.
_SCORES_PER_STACK, _ROWS_PER_STACK = 3 << 20, 4096


class Population(NamedTuple):
    classes: Pair  # after the distortions of all scores
    unit: bool  # as it was before them: a temperature that squeezes margins into [0, 1] makes no probabilities
    prior: float

    @classmethod
    def of(cls, classes: Pair, distortions: Distortions) -> "Population":
        return cls(distortions.on_classes(classes), on_unit_interval(*classes), prior_of(classes))

    def validation(self, pos: Array, neg: Array) -> Validation:
        return Validation(pos, neg, self.unit, self.classes, self.prior)


def most_items(scenario: Scenario, cell: Cell, with_base: bool) -> Array:
    """Return how many positives and negatives a cell's sets may take. One with random counts may be of one class."""
    random_validation = scenario.val_sampling == "binomial" or Distortions.of(cell).wrong_labels > 0
    random_base = scenario.sampling == "binomial"
    random_test = random_base or cell["prevalence"] == UNIFORM
    sets = [
        (int(cell.get("n_train", 0)), cell["val_prevalence"], False),
        (cell["n_val"], cell["val_prevalence"], random_validation),
        (cell["n_test"], cell["prevalence"], random_test),
        (cell["n_test"] if with_base else 0, cell["val_prevalence"], random_base),
    ]
    counts = [
        (size, size) if is_random else (positives(share, size), size - positives(share, size))
        for size, share, is_random in sets
    ]
    return np.sum(counts, axis=0)


def true_shares(scenario: Scenario, seed: int, cell: Cell, replications: range) -> Array:
    """Return each replication's share of positives."""
    if cell["prevalence"] == UNIFORM:
        return uniform_truths(seed, cell["n_test"], scenario.sampling, replications)
    return np.full(len(replications), scenario.truth_of(cell))


class _TestSets(NamedTuple):
    """What test sets must have in common to share their scores."""

    size: int
    distortions: Distortions


@dataclass(frozen=True)
class ScoreSampler:
    scenario: Scenario
    population_of: Callable[[Cell], Population]
    seed: int
    replace: bool

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn]:
        """Draw cells that differ in their test sets alone, and so share their validation scores."""
        population = self.population_of(cells[0])
        classes, val_prevalence = population.classes, cells[0]["val_prevalence"]
        validations, spent = self._validations(population, cells[0], replications)
        groups: dict[_TestSets, dict[int, float]] = {}
        for place, cell in enumerate(cells):
            sets = _TestSets(cell["n_test"], Distortions.of(cell))
            groups.setdefault(sets, {})[place] = cell["prevalence"]
        for sets, shares in groups.items():
            tests = _Unlabelled(self, "test", classes, sets, replications, list(shares.values()))
            bases = _Unlabelled(self, "base", classes, sets, replications, [val_prevalence]) if with_base else None
            base = bases.drawn([val_prevalence])[0] if bases and self.replace else None
            for places in self._stacks(list(shares), sets.size, len(replications)):
                if self.replace:
                    stack = tests.drawn([shares[place] for place in places])
                else:
                    stack, spent_with_test = tests.disjoint(shares[places[0]], spent)
                    base = self._base(bases, cells[places[0]], spent_with_test) if bases else None
                truths = [true_shares(self.scenario, self.seed, cells[place], replications) for place in places]
                for rows, validation in validations:
                    test = np.ascontiguousarray(stack[:, rows]).reshape(-1, sets.size)
                    truth = np.concatenate([own[rows] for own in truths])
                    yield Drawn(places, rows, Batch(validation, test, None if base is None else base[rows], truth))

    def _base(self, bases: "_Unlabelled", cell: Cell, spent: _Spent) -> Array:
        """Whether the other sets are disjoint must not depend on Mixed. So its sample gives way if scores run out."""
        share, supplies = cell["val_prevalence"], [len(scores_of(own)) for own in bases.classes]
        if (most_items(self.scenario, cell, with_base=True) <= supplies).all():
            return bases.disjoint(share, spent)[0][0]
        return bases.drawn([share])[0]

    def _stacks(self, places: list[int], size: int, rows: int) -> list[list[int]]:
        """Group the cells that go to the quantifiers together. With disjoint sets, each has its own base sample."""
        most = max(min(_SCORES_PER_STACK // size, _ROWS_PER_STACK) // rows, 1) if self.replace else 1
        return cut(places, most)

    def _validations(
        self, population: Population, cell: Cell, replications: range
    ) -> tuple[list[tuple[Rows, Validation]], _Spent]:
        """Return the rows of each count of positives, with their scores."""
        classes = population.classes
        n_pos = positives(cell["val_prevalence"], cell["n_val"])
        for_pos = uniforms(self.seed, "pos", n_pos, replications)
        for_neg = uniforms(self.seed, "neg", cell["n_val"] - n_pos, replications)
        to_scores = draw if self.replace else draw_without_replacement
        if self.scenario.val_sampling == "fixed" and not Distortions.of(cell).wrong_labels:
            pos, neg = _sorted(to_scores(classes[0], for_pos)), _sorted(to_scores(classes[1], for_neg))
            return [(slice(None), population.validation(pos, neg))], (for_pos, for_neg)
        # Any place may now take either class. It keeps its uniform number, so only the places that change class move.
        numbers = np.hstack([for_pos, for_neg])
        labels = validation_labels(self.seed, cell, self.scenario.val_sampling, replications)
        scores = np.where(labels.from_positives, to_scores(classes[0], numbers), to_scores(classes[1], numbers))
        groups = rows_by_shape(labels.counts.tolist())
        validations: list[tuple[Rows, Validation]] = []
        for count, rows in groups.items():
            validation = population.validation(_sorted(scores[rows, :count]), _sorted(scores[rows, count:]))
            validations.append((rows if len(groups) > 1 else slice(None), validation))  # a slice copies no test set
        return validations, (numbers, numbers)


def _sorted(scores: Array) -> Array:
    scores.sort()
    return scores


class _Unlabelled:
    """Sets of one size at several prevalences. Each uniform number is inverted once per class, not once per cell.

    With fixed sampling, the first places of a set hold its positives and the rest its negatives. With binomial
    sampling, a further uniform number decides the class of each place.
    """

    def __init__(
        self,
        sampler: ScoreSampler,
        purpose: str,
        classes: Pair,
        sets: _TestSets,
        replications: range,
        shares: list[Any],
    ) -> None:
        self.classes, self.size, self.shares = classes, sets.size, shares
        self.distortions = sets.distortions
        self.uniforms = uniforms(sampler.seed, purpose, sets.size, replications)
        self.labels = None
        if shares == [UNIFORM]:  # any place may hold either class, as with binomial sampling
            self.labels = are_positive(sampler.seed, purpose, sets.size, sampler.scenario.sampling, replications)
        elif sampler.scenario.sampling == "binomial":
            self.labels = uniforms(sampler.seed, f"{purpose} labels", sets.size, replications)
        self.scores: tuple[Array, Array] | None = None

    def drawn(self, shares: list[Any]) -> Array:
        """Return the sets by share and replication."""
        if self.scores is None:
            for_pos = self.distortions.on_test_levels(self._for_positives(max(self.shares)), "pos")
            for_neg = self.distortions.on_test_levels(self._for_negatives(min(self.shares)), "neg")
            self.scores = draw(self.classes[0], for_pos), draw(self.classes[1], for_neg)
        return self._mixed(*self.scores, shares)

    def disjoint(self, share: float, spent: _Spent) -> tuple[Array, _Spent]:
        """Go on drawing after the numbers spent so far, and return a stack of one and all that is then spent."""
        for_pos = np.hstack([spent[0], self._for_positives(share)])
        for_neg = np.hstack([spent[1], self._for_negatives(share)])
        pos = draw_without_replacement(self.classes[0], for_pos)[:, spent[0].shape[1] :]
        neg = draw_without_replacement(self.classes[1], for_neg)[:, spent[1].shape[1] :]
        return self._mixed(pos, neg, [share]), (for_pos, for_neg)

    def _for_positives(self, share: float) -> Array:
        return self.uniforms if self.labels is not None else self.uniforms[:, : positives(share, self.size)]

    def _for_negatives(self, share: float) -> Array:
        return self.uniforms if self.labels is not None else self.uniforms[:, positives(share, self.size) :]

    def _mixed(self, pos: Array, neg: Array, shares: list[Any]) -> Array:
        if self.labels is None and len(shares) >= _WORTH_A_POOL:
            pooled = pooled_sets(pos, neg, self.size, np.array([positives(share, self.size) for share in shares]))
            if pooled is not None:
                return pooled
        sets = np.empty((len(shares), len(self.uniforms), self.size))
        for own, share in zip(sets, shares, strict=True):
            if self.labels is not None:
                own[:] = np.where(self.labels if share == UNIFORM else self.labels < share, pos, neg)
            else:
                n_pos = positives(share, self.size)
                first_negative = neg.shape[1] - (self.size - n_pos)
                own[:, :n_pos], own[:, n_pos:] = pos[:, :n_pos], neg[:, first_negative:]
            own.sort()
        return sets


def is_supplied(scenario: Scenario, scores: Mapping[str, Array], cell: Cell) -> bool:
    """Say whether a cell gets disjoint sets. Drift favours some scores, so it cannot do without replacement."""
    if Distortions.of(cell).with_role(Role.TEST):
        return False
    return bool((most_items(scenario, cell, with_base=False) <= [len(scores["pos"]), len(scores["neg"])]).all())


@dataclass(frozen=True)
class FileSampler:
    scores: Mapping[str, Array]
    disjoint: ScoreSampler
    smoothed: ScoreSampler

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn]:
        places: dict[bool, list[int]] = {}
        for place, cell in enumerate(cells):
            places.setdefault(is_supplied(self.disjoint.scenario, self.scores, cell), []).append(place)
        for supplied, own in places.items():
            sampler = self.disjoint if supplied else self.smoothed
            for drawn in sampler.batches([cells[place] for place in own], replications, with_base):
                yield drawn._replace(places=[own[place] for place in drawn.places])
