"""A scenario in which no score is seen twice: validation and test sets come from disjoint parts of one labelled set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy._design.factors import Cell
from simstudy._design.scenario import Drawn, Sampler
from simstudy._scenarios.scores import ScoreScenario
from simstudy._scenarios.streams import generator, uniforms
from simstudy._utils.rounding import positives
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import Batch, Validation

SETS_PER_SPLIT = 2  # the difference between their errors shows the test set's noise alone


class Split(NamedTuple):
    """How to divide the labelled scores."""

    whole: Validation  # a single row
    n_pos: int  # in each of the two parts
    n_neg: int
    base_size: int  # of Mixed's further sample


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldOutScenario(ScoreScenario):
    """It is for trials in memory, and cannot be stored."""

    split: Split

    def sampler(self, seed: int) -> Sampler:
        return _HeldOutSampler(self, seed)


@dataclass(frozen=True)
class _HeldOutSampler:
    scenario: HeldOutScenario
    seed: int

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn]:
        split = self.scenario.split
        whole = split.whole
        numbers, rows = np.unique(np.array(replications) // SETS_PER_SPLIT, return_inverse=True)
        pos, neg = np.empty((len(numbers), 2 * split.n_pos)), np.empty((len(numbers), 2 * split.n_neg))
        for row, number in enumerate(numbers.tolist()):
            rng = generator(self.seed, "scenario", number)
            pos[row] = rng.choice(whole.pos[0], pos.shape[1], replace=False)
            neg[row] = rng.choice(whole.neg[0], neg.shape[1], replace=False)
        (val_pos, held_pos), (val_neg, held_neg) = np.hsplit(pos, 2), np.hsplit(neg, 2)
        validation = Validation(
            np.sort(val_pos)[rows], np.sort(val_neg)[rows], whole.unit, prior=whole.prior or whole.share
        )
        held_out = held_pos[rows], held_neg[rows]
        for place, cell in enumerate(cells):
            test = self._unlabelled("test", held_out, cell["n_test"], cell["prevalence"], replications)
            base = None
            if with_base:
                base = self._unlabelled("base", held_out, split.base_size, whole.share, replications)
            truth = np.array([self.scenario.truth_of(cell)])
            yield Drawn([place], slice(None), Batch(validation, test, base, truth))

    def _unlabelled(
        self, purpose: str, held_out: tuple[Array, Array], size: int, share: float, replications: range
    ) -> Array:
        """Draw with replacement, as a test set may be larger than the labelled one."""
        numbers = uniforms(self.seed, purpose, size, replications)
        pos, neg = (np.take_along_axis(own, (numbers * own.shape[1]).astype(np.intp), axis=1) for own in held_out)
        if self.scenario.sampling == "binomial":
            is_positive = uniforms(self.seed, f"{purpose} labels", size, replications) < share
        else:
            is_positive = np.arange(size) < positives(share, size)
        return np.sort(np.where(is_positive, pos, neg))
