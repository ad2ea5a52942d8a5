"""Averages over all cells, with their Monte Carlo covariances.

Cells share draws, so their errors do not add as if independent. Each replication's influence on the average is summed
over the cells instead, and the covariance is that of those influences. They need the cells' final means.
"""

from typing import NamedTuple

import numpy as np

from simstudy._results import terms
from simstudy._results.measures import ROUNDING, beyond
from simstudy._results.sums import COUNT, SQUARES, TOTAL
from simstudy._results.terms import BASELINE, ERROR, OWN, SQUARE, TERMS, Scoring, is_adjusted, write_terms
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array

# Beside the terms, quantities that are derived from them.
_DEVIATION = TERMS  # the error's squared distance from the cell's mean
_SIZE_OF_BIAS = TERMS + 1  # the error, with the sign that makes its mean in the cell positive
ROOT = TERMS + 2  # the cell's RMSE, to first order
LOG_RATIO = TERMS + 3  # the logarithm of its MSE ratio, likewise
OF_KLD, OF_NMD = TERMS + 4, TERMS + 5  # with many classes
QUANTITIES = TERMS + 6
NO_ERROR = ROUNDING**2  # an MSE up to this is 0
OVERALL = {
    "bias": terms.ERROR,
    "variance": _DEVIATION,
    "mse": terms.SQUARE,
    "mae": terms.ABSOLUTE,
    "rae": terms.RELATIVE,
    "kld": OF_KLD,
    "nmd": OF_NMD,
    "mse_diff": terms.DIFFERENCE,
    "coverage": terms.COVERED,
    "width": terms.WIDTH,
    "abs_bias": _SIZE_OF_BIAS,
    "rmse": ROOT,
    "mse_ratio": LOG_RATIO,
}
Covariances = dict[str, list[list[float | None]]]  # per measure, among the quantifiers, as JSON can hold it


class Centres(NamedTuple):
    """What influences are measured from, by cell and quantifier."""

    means: Array  # per term
    weights: Array  # of one replication in each mean
    mean_deviation: Array

    @classmethod
    def of(cls, sums: Array) -> "Centres":
        counts = sums[..., COUNT, :]
        with np.errstate(all="ignore"):
            return cls(sums[..., TOTAL, :] / counts, 1 / counts, sums[..., SQUARES, ERROR] / counts[..., ERROR])


@kernel
def add_influence(values: Array, status: Array, scoring: Scoring, centres: Centres, influence: Array) -> None:
    """Add how far each replication moves these cells' means to `influence`: quantifiers by quantities by replications.

    That is its term's distance from the mean, times its weight in it. Where it has no term, it moves nothing.
    """
    cells, quantifiers, length = status.shape
    found = np.zeros((TERMS, length))
    present = np.zeros((TERMS, length), np.bool_)
    for cell in range(cells):
        for q in range(quantifiers):
            write_terms(values, status, scoring, cell, q, found, present)
            for k in range(TERMS):
                mean, weight = centres.means[cell, q, k], centres.weights[cell, q, k]
                for r in range(length):
                    moved = (found[k, r] - mean) * weight
                    influence[q, k, r] += moved if present[k, r] else 0.0
            bias, weight = centres.means[cell, q, ERROR], centres.weights[cell, q, ERROR]
            mean_deviation, sign = centres.mean_deviation[cell, q], np.sign(bias)
            mse, adjusted = centres.means[cell, q, SQUARE], is_adjusted(scoring, cell, q)
            for r in range(length):
                centred = found[ERROR, r] - bias
                # The two are equal for plain terms, of which the second keeps more digits.
                from_square = found[SQUARE, r] - mse - 2 * bias * centred
                moved_deviation = (from_square if adjusted else centred * centred - mean_deviation) * weight
                moved_size = sign * centred * weight
                influence[q, _DEVIATION, r] += moved_deviation if present[ERROR, r] else 0.0
                influence[q, _SIZE_OF_BIAS, r] += moved_size if present[ERROR, r] else 0.0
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


@np.errstate(all="ignore")
def products_of(influence: Array) -> Array:
    """Sum the products of each two quantifiers' influences over the replications. Those of further ones add to it."""
    return np.einsum("qkr,pkr->kqp", influence, influence)


@np.errstate(all="ignore")
def overall_measures(measures: dict[str, Array], products: Array) -> tuple[dict[str, Array], Covariances]:
    """Average each measure over the cells that have it. `measures` holds arrays by cell, quantifier and any class.

    The MSE ratio gets the geometric mean, over the cells where neither MSE is 0. Its covariance is of the logarithm.
    """
    log_ratios = np.log(np.where(measures["mse"] > 0, measures["mse_ratio"], np.nan))
    measures = measures | {"abs_bias": np.abs(measures["bias"]), "mse_ratio": log_ratios}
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
    overall["overall_mse_ratio"] = np.exp(overall["overall_mse_ratio"])
    overall["overall_mse_ratio_mcse"] *= overall["overall_mse_ratio"]
    return overall, covariances
