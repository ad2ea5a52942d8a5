"""Each cell's performance measures and their Monte Carlo standard errors, from its sums."""

import numpy as np

from simstudy._results.sums import COUNT, FOURTHS, HIGHER, SQUARES, TOTAL, WITH_BASELINE, WITH_SQUARE
from simstudy._results.terms import (
    ABSOLUTE,
    BASELINE,
    COVERED,
    DIFFERENCE,
    ERROR,
    EVEN,
    KLD,
    NMD,
    OWN,
    RELATIVE,
    SQUARE,
    WIDTH,
)
from simstudy._utils.types import Array

MEASURES = {
    "bias": "Bias",
    "variance": "Variance",
    "mse": "MSE",
    "rmse": "RMSE",
    "mae": "MAE",
    "rae": "RAE",
    "kld": "KLD",
    "nmd": "NMD",
    "mse_diff": "MSE difference",
    "mse_ratio": "MSE ratio",
    "coverage": "Coverage",
    "width": "Interval width",
    "abs_bias": "Absolute bias",
}
OF_VECTORS = ("kld", "nmd")  # only studies of many classes have these
# There, these have a value per class.
BY_CLASS = ("bias", "abs_bias", "variance", "coverage", "width", "bias_theory", "variance_theory")
THEORY = ("bias_theory", "variance_theory", "mse_theory", "variance_bound")
# All that a figure can show, and then what only tables have.
TITLES = MEASURES | {
    "bias_theory": "Predicted bias",
    "variance_theory": "Predicted variance",
    "mse_theory": "Predicted MSE",
    "variance_bound": "Variance bound",
    "over_bound": "Variance / bound",
    "n_undefined": "Undefined estimates",
    "relative_mse": "Relative MSE",
    "rank": "Mean rank",
    "beats": "Beats",
    "ties": "Ties",
    "loses": "Loses",
}
DECISIVE = 1.96  # standard errors beyond which a difference counts
ROUNDING = 1e-12  # of an estimate
_CANCELLED = 1e-14  # a difference of two sums that is below this share of them is rounding
_LEAST_VARIANCE = 1e-9  # as a share of the MSE, from which an adjusted one is found by subtraction

_WithError = tuple[Array, Array]


def beyond(values: Array, noise: Array | float) -> Array:
    """Make 0 of what rounding alone explains, so that it is not shown as a result."""
    return np.where(np.abs(values) < noise, 0.0, values)


@np.errstate(all="ignore")
def cell_measures(
    sums: Array, intervals: bool, adjusted: Array | None = None, of_vectors: bool = False
) -> dict[str, Array]:
    """Return each measure and its ``_mcse``, in the order of `MEASURES`. Some sums may be of `adjusted` terms."""
    counts, squares = sums[..., COUNT, :], sums[..., SQUARES, :]
    means = sums[..., TOTAL, :] / counts

    def mean_of(term: int, noise: Array | float = ROUNDING) -> _WithError:
        return beyond(means[..., term], noise), beyond(_standard_error(squares[..., term], counts[..., term]), noise)

    noise_of_squares = ROUNDING * (ROUNDING + np.sqrt(np.minimum(means[..., OWN], means[..., BASELINE])))
    found = {
        "bias": mean_of(ERROR),
        "variance": _variance(sums),
        "mse": mean_of(SQUARE, ROUNDING**2),
        "mae": mean_of(ABSOLUTE),
        "rae": mean_of(RELATIVE),
        "mse_diff": mean_of(DIFFERENCE, noise_of_squares),
    }
    signed_total = (signs_of_bias(sums) * _halves(sums)).sum(axis=-1)
    found["abs_bias"] = beyond(signed_total / counts[..., ERROR], ROUNDING), found["bias"][1]
    if of_vectors:
        found |= {"kld": mean_of(KLD), "nmd": mean_of(NMD)}
    if adjusted is not None:
        variance, error = np.where(adjusted, _adjusted_variance(sums), found["variance"])
        found["variance"] = variance, error
    mse, mse_error = found["mse"]
    found["rmse"] = np.sqrt(mse), np.where(mse == 0, mse_error, mse_error / (2 * np.sqrt(mse)))

    baseline = np.where(means[..., BASELINE] > ROUNDING**2, means[..., BASELINE], np.nan)
    own = np.where(found["mse_diff"][0] == 0, baseline, means[..., OWN])
    residual_error = _standard_error(_ratio_residuals(sums), counts[..., OWN])
    found["mse_ratio"] = own / baseline, beyond(residual_error, noise_of_squares) / baseline

    if intervals:
        coverage = means[..., COVERED]
        found["coverage"] = coverage, np.sqrt(coverage * (1 - coverage) / counts[..., COVERED])
        found["width"] = mean_of(WIDTH)
    measures = {}
    for name in MEASURES:
        if name in found:
            measures[name], measures[f"{name}_mcse"] = found[name]
    return measures


def _halves(sums: Array) -> Array:
    """Return the total error of the even replications and of the odd ones, along a last axis."""
    even = sums[..., TOTAL, EVEN]
    return np.stack([even, sums[..., TOTAL, ERROR] - even], axis=-1)


def signs_of_bias(sums: Array) -> Array:
    """Return the sign of the bias for each half of the replications, as the other half shows it.

    With their own sign, errors that are mere noise would have a mean above 0. A half that is alone takes its own.
    """
    signs, even = np.sign(_halves(sums)), sums[..., COUNT, EVEN]
    has_both = (even > 0) & (even < sums[..., COUNT, ERROR])
    return np.where(has_both[..., None], signs[..., ::-1], signs)


def _standard_error(squares: Array, count: Array) -> Array:
    return np.where(count > 1, np.sqrt(squares / (count - 1) / count), np.nan)


def _variance(sums: Array) -> _WithError:
    """Its error is that of a mean of squared deviations, as normal theory is wrong for clipped estimates."""
    count, squares, fourths = sums[..., COUNT, ERROR], sums[..., SQUARES, ERROR], sums[..., HIGHER, FOURTHS]
    variance = np.where(count > 1, squares / (count - 1), np.nan)
    spread = beyond(fourths - squares**2 / count, _CANCELLED * fourths)
    return beyond(variance, ROUNDING**2), beyond(_standard_error(np.maximum(spread, 0), count), ROUNDING**2)


def _adjusted_variance(sums: Array) -> _WithError:
    """Take the MSE less the squared bias, which is too great on average by the variance of the bias."""
    count, of_errors, of_squares = sums[..., COUNT, ERROR], sums[..., SQUARES, ERROR], sums[..., SQUARES, SQUARE]
    bias, mse = sums[..., TOTAL, ERROR] / count, sums[..., TOTAL, SQUARE] / count
    spread = of_squares - 4 * bias * sums[..., HIGHER, WITH_SQUARE] + 4 * bias**2 * of_errors
    return mse - bias**2 + _standard_error(of_errors, count) ** 2, _standard_error(np.maximum(spread, 0), count)


@np.errstate(all="ignore")
def is_adjustable(plain: Array, adjusted: Array, replications: int) -> Array:
    """Say where the adjusted sums hold. Over only some replications, the controls' mean is not 0."""
    variance, error = _adjusted_variance(adjusted)
    mse = adjusted[..., TOTAL, SQUARE] / replications
    is_whole = plain[..., COUNT, ERROR] == replications
    return is_whole & (_variance(plain)[0] > 0) & (variance > _LEAST_VARIANCE * mse) & (mse > 0) & np.isfinite(error)


@np.errstate(all="ignore")
def gain(plain: Array, chosen: Array) -> Array:
    """Return how many plain replications one is worth for the MSE."""
    before, after = plain[..., SQUARES, SQUARE], chosen[..., SQUARES, SQUARE]
    return np.where(before == after, 1.0, before / after)


def _ratio_residuals(sums: Array) -> Array:
    """Return the sum of (own - ratio * baseline)², which the delta method needs."""
    totals, squares, products = sums[..., TOTAL, :], sums[..., SQUARES, :], sums[..., WITH_BASELINE, :]

    def residuals(term: int) -> Array:
        slope = totals[..., term] / totals[..., BASELINE]
        positive_parts = squares[..., term] + slope**2 * squares[..., BASELINE]
        return beyond(positive_parts - 2 * slope * products[..., term], _CANCELLED * positive_parts)

    # OWN and DIFFERENCE leave the same residuals. The one with the smaller slope cancels fewer digits.
    far_below_one = totals[..., OWN] < totals[..., BASELINE] / 2
    return np.maximum(np.where(far_below_one, residuals(OWN), residuals(DIFFERENCE)), 0)
