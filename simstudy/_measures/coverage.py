"""How often the intervals hold the truth, and how wide they are."""

from functools import partial

import numpy as np
import xarray as xr

from simstudy._measures.measure import ROUNDING, LargestErrors, Loss, Mean, Needs, WithError
from simstudy._measures.terms import CellSums, Term
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._common.loss_formulas import EstimateArrays, class_mean


def _has_interval(estimates: EstimateArrays) -> Array:
    return estimates.ends[0] <= estimates.ends[1]


def _of_intervals(estimates: EstimateArrays, width: bool) -> Array:
    truths = estimates.truths + np.zeros((estimates.ends.shape[3], 1))  # for each replication
    lows, highs, truths = (np.ascontiguousarray(own.swapaxes(2, 3)) for own in (*estimates.ends, truths))
    return _coverage_or_width(lows, highs, truths, estimates.clip, width).swapaxes(2, 3)


@kernel
def _coverage_or_width(lows: Array, highs: Array, truths: Array, clip: bool, width: bool) -> Array:
    """An estimate without an interval counts as a miss. It is compiled, as NumPy would take many passes."""
    found = np.empty(lows.shape)
    least, most = (0.0, 1.0) if clip else (-np.inf, np.inf)
    for cell, q, k in np.ndindex(lows.shape[:3]):
        own_lows, own_highs, truth, row = lows[cell, q, k], highs[cell, q, k], truths[cell, 0, k], found[cell, q, k]
        for r in range(len(row)):
            low, high = min(max(own_lows[r], least), most), min(max(own_highs[r], least), most)
            is_covered = (own_lows[r] <= own_highs[r]) & (low - ROUNDING <= truth[r]) & (truth[r] <= high + ROUNDING)
            row[r] = high - low if width else is_covered
    return found


class Coverage(Mean):
    """Its error is binomial, and its loss is its distance from the intervals' level."""

    def in_cells(self, sums: CellSums) -> WithError:
        covered = sums.of(self.terms[0])
        return covered.mean, np.sqrt(covered.mean * (1 - covered.mean) / covered.size)

    def reference_in(self, summary: xr.Dataset) -> float | None:
        return summary.attrs.get("interval_level")

    def losses(self, summary: xr.Dataset) -> xr.Variable:
        return abs(summary.variables[self.name] - summary.attrs["interval_level"])

    def signs(self, overall: Array, summary: xr.Dataset) -> Array:
        return np.sign(overall - summary.attrs["interval_level"])


COVERAGE = Coverage(
    name="coverage",
    title="Coverage",
    definition="The share of intervals that hold the truth. An estimate without an interval counts as a miss.",
    in_full="Coverage of the intervals",
    sentence="Coverage and width are those of $level% intervals.",
    terms=(Term("coverage", partial(_of_intervals, width=False), per_class=True),),
    worst=lambda largest: 1.0,
    needs=Needs.INTERVALS,
    per_class=True,
    most=1,
    scaled=False,
)


class Width(Mean):
    """Ranks charge for an estimate without an interval as for an undefined one."""

    def intervals(self, sums: CellSums) -> Array:
        """Count them by cell and quantifier. All classes have one, or none has."""
        return sums.of(self.terms[0]).size[..., 0].astype(np.int64)

    def answered(self, summary: xr.Dataset) -> xr.Variable:
        return summary.variables["n_ok"] - summary.variables["n_no_interval"]


WIDTH = Width(
    name="width",
    title="Interval width",
    definition="The mean width of the intervals.",
    in_full="Mean width of the intervals",
    terms=(Term("width", partial(_of_intervals, width=True), per_class=True, exists=_has_interval),),
    worst=lambda largest: 1.0,
    needs=Needs.INTERVALS,
    per_class=True,
    never_negative=True,
)


def _interval_score(estimates: EstimateArrays) -> Array:
    """An estimate without an interval is scored as one with all of [0, 1]."""
    lows, highs = estimates.ends.clip(0, 1) if estimates.clip else estimates.ends
    miss = np.maximum(lows - estimates.truths, 0) + np.maximum(estimates.truths - highs, 0)
    return class_mean(np.where(_has_interval(estimates), highs - lows + 2 / (1 - estimates.level) * miss, 1.0))


class IntervalScore(Loss):
    def limit(self, summary: xr.Dataset, largest: LargestErrors) -> float:
        return 2 / (1 - summary.attrs["interval_level"])


INTERVAL_SCORE = IntervalScore(
    name="interval_score",
    title="Interval score",
    definition="The mean of the width plus 2 / (1 - level) times the distance by which the interval misses. An "
    "estimate without an interval scores 1.",
    in_full="Mean interval score",
    explanation="the width, plus a penalty for the distance by which an interval misses",
    formula=_interval_score,
    worst=lambda largest: 1.0,
    needs=Needs.INTERVALS,
)
