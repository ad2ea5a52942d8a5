"""Averages over all cells, with their Monte Carlo covariances.

Cells share draws, so their errors do not add as if independent. Each replication's influence on the average is summed
over the cells instead, and the covariance is that of those influences. They need the cells' final means.
"""

from typing import NamedTuple

import numpy as np

from simstudy._results import terms
from simstudy._results.measures import ROUNDING, beyond, signs_of_bias
from simstudy._results.sums import COUNT, SQUARES, TOTAL
from simstudy._results.terms import BASELINE, ERROR, EVEN, OWN, SQUARE, TERMS, Scoring, is_adjusted, write_terms
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array

# Beside the terms, quantities that are derived from them.
DEVIATION = TERMS  # the error's squared distance from the bias
SIZE_OF_BIAS = TERMS + 1  # the error, times the sign of the bias
ROOT = TERMS + 2  # the cell's RMSE, to first order
LOG_RATIO = TERMS + 3  # the logarithm of its MSE ratio, likewise
OF_KLD, OF_NMD = TERMS + 4, TERMS + 5  # with many classes
_SHARED, _OF_BASELINE = TERMS + 6, TERMS + 7  # its MSE and the baseline's, in the cells that have both
QUANTITIES = TERMS + 8
NO_ERROR = ROUNDING**2  # an MSE up to this is 0
OVERALL = {
    "bias": terms.ERROR,
    "variance": DEVIATION,
    "mse": terms.SQUARE,
    "mae": terms.ABSOLUTE,
    "rae": terms.RELATIVE,
    "kld": OF_KLD,
    "nmd": OF_NMD,
    "mse_diff": terms.DIFFERENCE,
    "coverage": terms.COVERED,
    "width": terms.WIDTH,
    "abs_bias": SIZE_OF_BIAS,
    "rmse": ROOT,
    "relative_mse": _SHARED,
    "mse_ratio": LOG_RATIO,
}
Covariances = dict[str, list[list[float | None]]]  # per measure, among the quantifiers, as JSON can hold it


class Centres(NamedTuple):
    """What influences are measured from, by cell and quantifier."""

    means: Array  # per term
    weights: Array  # of one replication in each mean
    mean_deviation: Array
    signs: Array  # of the bias, for the even replications and the odd ones
    has_one_bias: Array  # False where it is a function of random shares, whose influences are added apart

    @classmethod
    def of(cls, sums: Array, has_one_bias: Array) -> "Centres":
        counts = sums[..., COUNT, :]
        with np.errstate(all="ignore"):
            mean_deviation = sums[..., SQUARES, ERROR] / counts[..., ERROR]
            return cls(sums[..., TOTAL, :] / counts, 1 / counts, mean_deviation, signs_of_bias(sums), has_one_bias)


@kernel
def add_influence(values: Array, status: Array, scoring: Scoring, centres: Centres, influence: Array) -> None:
    """Add how far each replication moves these cells' means to `influence`: quantifiers by quantities by replications.

    That is its term's distance from the mean, times its weight in it. Where it has no term, it moves nothing.
    """
    cells, quantifiers, length = status.shape
    found = np.zeros((TERMS, length))
    present = np.zeros((TERMS, length), np.bool_)
    moved_mse = np.zeros((quantifiers, length))
    for cell in range(cells):
        for q in range(quantifiers):
            write_terms(values, status, scoring, cell, q, found, present)
            for k in range(EVEN):
                mean, weight = centres.means[cell, q, k], centres.weights[cell, q, k]
                for r in range(length):
                    moved = (found[k, r] - mean) * weight
                    influence[q, k, r] += moved if present[k, r] else 0.0
            bias, weight = centres.means[cell, q, ERROR], centres.weights[cell, q, ERROR]
            mean_deviation, signs = centres.mean_deviation[cell, q], centres.signs[cell, q]
            mse, adjusted = centres.means[cell, q, SQUARE], is_adjusted(scoring, cell, q)
            for r in range(length):
                moved_mse[q, r] = (found[SQUARE, r] - mse) * weight if present[SQUARE, r] else 0.0
            for r in range(length if centres.has_one_bias[cell] else 0):
                centred = found[ERROR, r] - bias
                # The two are equal for plain terms, of which the second keeps more digits.
                from_square = found[SQUARE, r] - mse - 2 * bias * centred
                moved_deviation = (from_square if adjusted else centred * centred - mean_deviation) * weight
                moved_size = signs[r % 2] * centred * weight
                influence[q, DEVIATION, r] += moved_deviation if present[ERROR, r] else 0.0
                influence[q, SIZE_OF_BIAS, r] += moved_size if present[ERROR, r] else 0.0
            if mse > NO_ERROR:
                slope = weight / (2 * np.sqrt(mse))
                for r in range(length):
                    moved = (found[SQUARE, r] - mse) * slope
                    influence[q, ROOT, r] += moved if present[SQUARE, r] else 0.0
            own, baseline = centres.means[cell, q, OWN], centres.means[cell, q, BASELINE]
            if own > NO_ERROR and baseline > NO_ERROR:
                weight = centres.weights[cell, q, OWN]
                for r in range(length):
                    moved = (found[OWN, r] / own - found[BASELINE, r] / baseline) * weight
                    influence[q, LOG_RATIO, r] += moved if present[OWN, r] else 0.0
        for q in range(quantifiers):
            if not np.isnan(centres.means[cell, q, SQUARE] + centres.means[cell, scoring.baseline, SQUARE]):
                for r in range(length):
                    influence[q, _SHARED, r] += moved_mse[q, r]
                    influence[q, _OF_BASELINE, r] += moved_mse[scoring.baseline, r]


class RelativeMse(NamedTuple):
    """Each quantifier's mean MSE over the baseline's, on the cells that both have."""

    ratios: Array
    baseline_totals: Array  # over those cells

    @classmethod
    def of(cls, mse: Array, baseline: int) -> "RelativeMse":
        """Take the MSE by cell and quantifier."""
        is_shared = ~np.isnan(mse) & ~np.isnan(mse[:, [baseline]])
        own, totals = (np.where(is_shared, values, 0.0).sum(axis=0) for values in (mse, mse[:, [baseline]]))
        totals = np.where(totals > 0, totals, np.nan)
        return cls(own / totals, totals)


@np.errstate(all="ignore")
def products_of(influence: Array, relative: RelativeMse) -> Array:
    """Sum the products of each two quantifiers' influences over the replications. Those of further ones add to it.

    The influence on the relative MSE is made here, in place and by the delta method, as it needs all cells' means.
    """
    influence[:, _SHARED] -= relative.ratios[:, None] * influence[:, _OF_BASELINE]
    influence[:, _SHARED] /= relative.baseline_totals[:, None]
    return np.einsum("qkr,pkr->kqp", influence, influence)


@np.errstate(all="ignore")
def overall_measures(
    measures: dict[str, Array], relative: RelativeMse, products: Array
) -> tuple[dict[str, Array], Covariances]:
    """Average each measure over the cells that have it. `measures` holds arrays by cell, quantifier and any class.

    The MSE ratio gets the geometric mean, over the cells where neither MSE is 0. Its covariance is of the logarithm.
    """
    log_ratios = np.log(np.where(measures["mse"] > 0, measures["mse_ratio"], np.nan))
    measures = measures | {"mse_ratio": log_ratios, "relative_mse": relative.ratios[None]}
    if measures["bias"].ndim == 3:  # the classes' biases sum to 0
        measures = {
            name: own.mean(axis=2) if own.ndim == 3 else own for name, own in measures.items() if name != "bias"
        }
    replications = measures["n_ok"].max(axis=0)
    overall, covariances = {}, {}
    for name, quantity in OVERALL.items():
        if name not in measures:
            continue
        cells = (~np.isnan(measures[name])).sum(axis=0)
        scale = np.where(replications > 1, np.sqrt(replications / (replications - 1)) / cells, np.nan)
        covariance = products[quantity] * np.outer(scale, scale)
        mean = np.nansum(measures[name], axis=0) / cells
        size = np.nansum(np.abs(measures[name]), axis=0) / cells
        overall[f"overall_{name}"] = beyond(mean, ROUNDING * size)
        overall[f"overall_{name}_mcse"] = np.where(size == 0, 0 * scale, np.sqrt(covariance.diagonal()))
        covariances[name] = [[value if np.isfinite(value) else None for value in row] for row in covariance.tolist()]
    overall["overall_abs_bias"] = overall["overall_abs_bias"].clip(min=0)  # chance puts it on either side of a true 0
    overall["overall_mse_ratio"] = np.exp(overall["overall_mse_ratio"])
    overall["overall_mse_ratio_mcse"] *= overall["overall_mse_ratio"]
    return overall, covariances
