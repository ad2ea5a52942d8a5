"""The Monte Carlo noise in errors, as far as control variates predict it.

A regression of the errors on the controls c gives L = βᵀc and Q = L² - E L², both of mean 0. A second one, of the
errors and of their squares on L and Q, gives what to subtract. No replication is adjusted by coefficients that it
helped to fit, so the means stay unbiased and their usual standard errors hold.

The first 256 replications give the coefficients for all later ones, and the second 256 those for the first. The second
regression takes each replication's L and Q from the β of the others, so that an outlier does little harm. A cell stays
plain if an estimate is undefined or the estimates hardly vary; if that concerns the baseline, so do its comparisons.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simstudy._design.design import Design
from simstudy._measures.bias_and_variance import adjusted_variance, plain_variance
from simstudy._measures.class_axis import class_axis
from simstudy._measures.terms import ERROR, SQUARED_ERROR, CellSums
from simstudy._scenarios.controls import Controls
from simstudy._scenarios.streams import DRAW_SCHEME
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array

FOLD = 256  # the second so many replications fit the coefficients for the first, and the first for all others
LEAST_REPLICATIONS = 2 * FOLD
_RIDGE = 1.0  # the weight of one replication; it holds the coefficient of a control that is seldom present near 0
_FLAT = 1e-9  # of the product of two sums of squares; a determinant below that is rounding
_LEAST_VARIANCE = 1e-9  # as a share of the MSE, from which an adjusted one is found by subtraction
_UNFIT = "in part undefined or missing, or hardly ever vary"


class Coefficients(NamedTuple):
    """Both by fold, cell and quantifier first. They are NaN where an estimate of the fold is lacking."""

    of_controls: Array  # β
    of_predictors: Array  # for the error and for its square, of L and of Q


def obstacle(design: Design, draw_scheme: int) -> str:
    """Say why no cell of a study can be adjusted, if so."""
    if design.scenario.name != "scores":
        return class_axis(design).obstacle_to_control_variates or "they need scores from a family or a file"
    if design.truth_varies:
        return "they need a fixed prevalence"
    if draw_scheme != DRAW_SCHEME:
        return "another release drew the scores in another way"
    if design.replications < LEAST_REPLICATIONS:
        return f"they need at least {LEAST_REPLICATIONS} replications"
    return ""


def is_adjustable(plain: CellSums, adjusted: CellSums, replications: int) -> Array:
    """Say where the adjusted sums hold. Over only some replications, the controls' mean is not 0."""
    errors, mse = plain.of(ERROR), adjusted.of(SQUARED_ERROR).mean
    variance, error = adjusted_variance(adjusted.of(ERROR), adjusted.of(SQUARED_ERROR))
    varies = (plain_variance(errors)[0] > 0) & (variance > _LEAST_VARIANCE * mse) & (mse > 0)
    return ((errors.size == replications) & varies & np.isfinite(error))[..., 0]


def gain(plain: CellSums, chosen: CellSums) -> Array:
    """Return how many plain replications one is worth for the MSE."""
    before, after = plain.of(SQUARED_ERROR).squares, chosen.of(SQUARED_ERROR).squares
    return np.where(before == after, 1.0, before / after)[..., 0]


def note_on(measures: Mapping[str, Array], labels: Sequence[str], in_the_way: str) -> str:
    """Say what was adjusted, and what that gained. The measures are by cells and quantifiers."""
    if in_the_way:
        return f"Control variates are not used, as {in_the_way}."
    adjusted = measures["control_variates_used"]
    if not adjusted.any():
        return f"Control variates are not used, as each cell's estimates are {_UNFIT}."
    typical_gain = np.exp(np.log(measures["control_variates_gain"][adjusted]).mean())
    note = (
        "Bias, variance, MSE, RMSE and the comparisons use control variates. For the MSE, one replication is "
        f"worth about {typical_gain:.{0 if typical_gain >= 10 else 1}f} plain ones."
    )
    plain = [f"{label} in {count:,}" for label, count in zip(labels, (~adjusted).sum(axis=0), strict=True) if count]
    if plain:
        note += (
            f" Of the {len(adjusted):,} cells, plain values stay for {', '.join(plain)}: estimates there are {_UNFIT}."
        )
    return note


def coefficients_of(errors: Array, controls: Controls) -> Coefficients:
    """Take the first two folds' errors, by cells, quantifiers and replications."""
    cells, quantifiers, _ = errors.shape
    of_controls = np.empty((2, cells, quantifiers, controls.values.shape[1]))
    of_predictors = np.empty((2, cells, quantifiers, 2, 2))
    for fold, cell in np.ndindex(2, cells):
        own = np.s_[cell, :, fold * FOLD : (fold + 1) * FOLD]
        of_controls[fold, cell], of_predictors[fold, cell] = _fit(
            errors[own], controls.values[own], controls.present[own]
        )
    return Coefficients(of_controls, of_predictors)


@np.errstate(all="ignore")
def _fit(errors: Array, controls: Array, present: Array) -> tuple[Array, Array]:
    """Fit one fold of one cell. All three have a column per replication.

    The second regression takes each replication's L and Q from the β of the others. So where β is mostly noise, as
    after an outlier, little is subtracted.
    """
    x, y = _centred(controls), _centred(errors)
    pull = np.linalg.inv(x @ x.T + _RIDGE * np.eye(len(x))) @ x  # how a unit of each replication's error moves β
    beta = y @ pull.T
    leverage = (x * pull).sum(axis=0) + 1 / FOLD
    left_out = (y - beta @ x) / (1 - leverage)
    # Without one replication, β is less by its pull times its residual `left_out`.
    linear = beta @ controls - left_out * (pull * controls).sum(axis=0)
    mean_square = (
        beta**2 @ present - 2 * left_out * (beta @ (pull * present)) + left_out**2 * (pull**2 * present).sum(axis=0)
    )
    predictors = _centred(linear), _centred(linear**2 - mean_square)
    return beta, np.stack([_slopes(y, *predictors), _slopes(_centred(errors**2), *predictors)], axis=1)


def _centred(values: Array) -> Array:
    return values - values.mean(axis=-1, keepdims=True)


def _slopes(y: Array, first: Array, second: Array) -> Array:
    """Regress on two centred predictors, along the last axis. If they do not vary apart, the slopes are 0."""
    a, b, c = (first * first).sum(-1), (first * second).sum(-1), (second * second).sum(-1)
    with_first, with_second = (y * first).sum(-1), (y * second).sum(-1)
    determinant = a * c - b * b
    slopes = np.stack([c * with_first - b * with_second, a * with_second - b * with_first], axis=-1)
    return np.where((determinant <= _FLAT * a * c)[..., None], 0.0, slopes / determinant[..., None])


@kernel
def noise_of(coefficients: Coefficients, controls: Controls, first: int) -> Array:
    """Return what to subtract from errors, and from their squares, by cells, quantifiers and replications.

    The controls are those of the replications from number `first` on.
    """
    cells, count, length = controls.values.shape
    quantifiers = coefficients.of_controls.shape[2]
    noise = np.empty((2, cells, quantifiers, length))
    border = min(max(FOLD - first, 0), length)
    linear, mean_square = np.empty(length), np.empty(length)
    for cell in range(cells):
        for q in range(quantifiers):
            linear[:], mean_square[:] = 0.0, 0.0
            for fold, start, stop in ((1, 0, border), (0, border, length)):
                for j in range(count):
                    beta = coefficients.of_controls[fold, cell, q, j]
                    for r in range(np.uint64(start), np.uint64(stop)):
                        linear[r] += beta * controls.values[cell, j, r]
                        mean_square[r] += beta * beta * controls.present[cell, j, r]
                for power in range(2):
                    of_linear, of_quadratic = coefficients.of_predictors[fold, cell, q, power]
                    for r in range(np.uint64(start), np.uint64(stop)):
                        quadratic = linear[r] * linear[r] - mean_square[r]
                        noise[power, cell, q, r] = of_linear * linear[r] + of_quadratic * quadratic
    return noise
