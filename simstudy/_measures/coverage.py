"""How often the intervals hold the truth, and how wide they are."""

from operator import attrgetter

import numpy as np
import xarray as xr

from simstudy._measures.measure import ROUNDING, Mean, Needs, WithError
from simstudy._measures.terms import CellSums, EstimateArrays, Term
from simstudy._utils.types import Array


def _is_covered(estimates: EstimateArrays) -> Array:
    """An estimate without an interval counts as a miss."""
    low, high = estimates.ends
    return (low <= estimates.truths + ROUNDING) & (estimates.truths - ROUNDING <= high) & estimates.has_interval


def _width(estimates: EstimateArrays) -> Array:
    low, high = estimates.ends
    return high - low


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
    in_full="Coverage of the intervals",
    sentence="Coverage and width are those of $level% intervals.",
    terms=(Term("coverage", _is_covered, per_class=True),),
    worst=lambda largest: 1.0,
    needs=Needs.INTERVALS,
    per_class=True,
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
    in_full="Mean width of the intervals",
    terms=(Term("width", _width, per_class=True, exists=attrgetter("has_interval")),),
    worst=lambda largest: 1.0,
    needs=Needs.INTERVALS,
    per_class=True,
    never_negative=True,
)
