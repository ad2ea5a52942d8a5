"""A loss against the baseline's: their difference and, for the MSE, their ratio in each cell and on average."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np
import xarray as xr

from simstudy._measures.losses import MSE, NO_ERROR
from simstudy._measures.measure import (
    CANCELLED,
    ROUNDING,
    CellValues,
    Loss,
    Mean,
    Simulated,
    WithError,
    beyond,
    mean_over_cells,
)
from simstudy._measures.sums import Moments
from simstudy._measures.terms import SQUARED_ERROR, CellSums, Term, TermValues
from simstudy._utils.types import Array
from simstudy.quantifiers._common.loss_formulas import EstimateArrays, Formula


def _of_baseline(estimates: EstimateArrays) -> Array:
    return estimates.of_baseline(estimates.squared_error)


def _difference(estimates: EstimateArrays) -> Array:
    return estimates.squared_error - _of_baseline(estimates)


_BASELINE = Term("baseline's squared error", _of_baseline, paired=True, adjustable=True)
_OWN = Term("own squared error", SQUARED_ERROR.formula, paired=True, adjustable=True, partner=_BASELINE)
_DIFFERENCE = Term("difference of squared errors", _difference, paired=True, adjustable=True, partner=_BASELINE)


def _rounding_of_squares(sums: CellSums) -> Array:
    return ROUNDING * (ROUNDING + np.sqrt(np.minimum(sums.of(_OWN).mean, sums.of(_BASELINE).mean)))


class MseDifference(Mean):
    def in_cells(self, sums: CellSums) -> WithError:
        own, noise = sums.of(_DIFFERENCE), _rounding_of_squares(sums)
        return beyond(own.mean, noise), beyond(own.standard_error(), noise)


MSE_DIFF = MseDifference(
    name="mse_diff",
    title="MSE difference",
    definition="The MSE less the baseline's, on the replications where both are defined. Another `rank_by` adds its "
    "own difference, such as `mae_diff`.",
    in_full="Mean squared error (MSE) less that of $baseline",
    explanation="the MSE minus that of $baseline",
    sentence="Comparisons with $baseline are paired.",
    terms=(_DIFFERENCE, _OWN, _BASELINE),
    worst=attrgetter("squared"),
    ranked_by="mse",
    reference=0,
    paired=True,
)


@dataclass(frozen=True)
class _DifferenceOf:
    formula: Formula

    def __call__(self, estimates: EstimateArrays) -> Array:
        losses = self.formula(estimates)
        return losses - estimates.of_baseline(losses)


def difference_in(loss: Loss) -> Mean:
    """Return the paired difference from the baseline, which decides wins in a study that is ranked by this loss."""
    return Mean(
        name=f"{loss.name}_diff",
        title=f"{loss.title} difference",
        in_full=f"{loss.title} less that of $baseline",
        explanation=f"the {loss.title} minus that of $baseline",
        terms=(Term(f"{loss.name}_diff", _DifferenceOf(loss.formula), paired=True),),
        worst=loss.worst,
        ranked_by=loss.name,
        class_mean=loss.class_mean,
        reference=0,
        paired=True,
    )


def _residuals(own: Moments, baseline: Moments) -> Array:
    """Return the sum of (own - ratio * baseline)², which the delta method needs."""
    ratio = own.total / baseline.total
    positive_parts = own.squares + ratio**2 * baseline.squares
    return beyond(positive_parts - 2 * ratio * own.products, CANCELLED * positive_parts)


class MseRatio(Simulated):
    """Its average is the geometric mean, over the cells where neither MSE is 0. Covariances are of the logarithm."""

    parts = 2  # its own MSE and the baseline's, which cancel exactly if they are equal

    def in_cells(self, sums: CellSums) -> WithError:
        own, baseline, difference = sums.of(_OWN), sums.of(_BASELINE), sums.of(_DIFFERENCE)
        divisor = np.where(baseline.mean > NO_ERROR, baseline.mean, np.nan)
        ratio = np.where(MSE_DIFF.in_cells(sums)[0] == 0, divisor, own.mean) / divisor
        # Both terms leave the same residuals. The one with the smaller ratio cancels fewer digits.
        far_below_one = own.total < baseline.total / 2
        residuals = np.where(far_below_one, _residuals(own, baseline), _residuals(difference, baseline))
        return ratio, beyond(own.standard_error(np.maximum(residuals, 0)), _rounding_of_squares(sums)) / divisor

    def add_influence(self, values: TermValues, sums: CellSums, parts: Array) -> None:
        own, baseline = sums.of(_OWN).mean, sums.of(_BASELINE).mean
        of_own, of_baseline = np.where((own > NO_ERROR) & (baseline > NO_ERROR), [1 / own, 1 / baseline], 0.0)
        values.add_influence(parts[0], _OWN, sums, of_own)
        values.add_influence(parts[1], _BASELINE, sums, of_baseline)

    def slopes(self, cells: CellValues, baseline: int) -> Array:
        return np.array([[1.0], [-1.0]])

    def to_average(self, cells: CellValues, baseline: int) -> Array:
        return np.log(np.where(cells[MSE.name] > 0, cells[self.name], np.nan))[..., 0]

    def overall(self, mean: Array, error: Array) -> WithError:
        return np.exp(mean), error * np.exp(mean)

    def mean(self, values: Array) -> Array:
        return np.exp(np.log(np.where(values == 0, 1, values)).sum(axis=-1) / (values != 0).sum(axis=-1))

    def losses(self, summary: xr.Dataset) -> xr.Variable:
        return MSE.losses(summary)

    def standings(self, charged: xr.DataArray, summary: xr.Dataset) -> xr.DataArray:
        logs = xr.ufuncs.log(charged.where(charged > 0))
        return mean_over_cells(logs - logs.sel(quantifier=summary.attrs["baseline"], drop=True))


MSE_RATIO = MseRatio(
    name="mse_ratio",
    title="MSE ratio",
    definition="The MSE over the baseline's, on the same replications. Its average is a geometric mean, in which cells "
    "with tiny errors weigh heavily.",
    in_full="Ratio of the mean squared error (MSE) to that of $baseline",
    explanation="the geometric mean of the ratios to the MSE of $baseline$without_zeros",
    terms=MSE_DIFF.terms,
    worst=attrgetter("squared"),
    reference=1,
    paired=True,
    is_ratio=True,
    scaled=False,
)


def _are_shared(mse: Array, baseline: int) -> Array:
    return ~np.isnan(mse + mse[:, [baseline]])


class RelativeMse(Simulated):
    """The mean MSE over the baseline's, on the cells that both have."""

    parts = 2  # its own MSE and the baseline's

    def in_cells(self, sums: CellSums) -> None:
        return None

    def add_influence(self, values: TermValues, sums: CellSums, parts: Array) -> None:
        shared = _are_shared(sums.of(SQUARED_ERROR).mean, sums.baseline)
        values.add_influence(parts[0], SQUARED_ERROR, sums, shared)
        values.add_influence(parts[1], SQUARED_ERROR, sums, shared, of_baseline=True)

    def slopes(self, cells: CellValues, baseline: int) -> Array:
        own, of_baseline = self._totals(cells, baseline)
        return np.array([1 / of_baseline, -(own / of_baseline) / of_baseline])

    def to_average(self, cells: CellValues, baseline: int) -> Array:
        return np.divide(*self._totals(cells, baseline))[None]

    def losses(self, summary: xr.Dataset) -> xr.Variable:
        return MSE.losses(summary)

    def standings(self, charged: xr.DataArray, summary: xr.Dataset) -> xr.DataArray:
        return mean_over_cells(charged) / summary.overall_mse.sel(quantifier=summary.attrs["baseline"], drop=True)

    @staticmethod
    def _totals(cells: CellValues, baseline: int) -> tuple[Array, Array]:
        mse = cells[MSE.name][..., 0]
        own, other = (np.where(_are_shared(mse, baseline), each, 0.0).sum(axis=0) for each in (mse, mse[:, [baseline]]))
        return own, np.where(other > 0, other, np.nan)


RELATIVE_MSE = RelativeMse(
    name="relative_mse",
    title="Relative MSE",
    definition="The mean MSE over the baseline's mean MSE. The summary has it only as `overall_relative_mse`, "
    "which is the usual figure to quote.",
    in_full="Mean squared error (MSE) relative to that of $baseline",
    explanation="the mean MSE over that of $baseline, on the cells that both have",
    terms=(SQUARED_ERROR,),
    worst=attrgetter("squared"),
    is_ratio=True,
    scaled=False,
)
