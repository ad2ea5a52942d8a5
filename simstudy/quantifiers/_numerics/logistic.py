"""The beta calibration and BCTS: logistic regressions on functions of the score, with a slight ridge."""

import math
from typing import NamedTuple

import numpy as np

from simstudy._utils.jit import helper, kernel
from simstudy._utils.types import Array

RIDGE = 1e-3  # on standardised features, against the whole log likelihood; it keeps separable classes finite
_NO_RIDGE = 1e-10  # only keeps a constant feature from making the Hessian singular
EDGE = 1e-12  # scores nearer to 0 or 1 count as this far from it
_TINY = 1e-290  # a spread or a variance below it counts as none
_MAX_TRIALS = 200
_LAST_STEP = 1e-5  # Newton's method leaves an error of about its square
_ROUNDING = 1e-12


class Calibrator(NamedTuple):
    """Per row: the centre and the scale of real scores, and the coefficients of the log density ratio."""

    unit: bool
    logit_only: bool
    centre: Array
    scale: Array
    coefficients: Array

    def log_ratio(self, scores: Array) -> Array:
        constant, first_slope, second_slope = self.coefficients.T[:, :, None]
        if self.logit_only:
            return _logit(scores) * first_slope + constant
        first, second = _features(scores, self.unit, self.centre, self.scale)
        return first * first_slope + second * second_slope + constant


@kernel
def _odds(scores: Array) -> Array:
    odds = np.empty(scores.shape)
    for row in range(len(scores)):
        for i in range(scores.shape[1]):
            odds[row, i] = max(scores[row, i], EDGE) / max(1 - scores[row, i], EDGE)
    return odds


def _logit(scores: Array) -> Array:
    odds = _odds(scores)
    return np.log(odds, out=odds)  # NumPy's logarithm is vectorised, and numba's is not


def _features(scores: Array, unit: bool, centre: Array, scale: Array) -> tuple[Array, Array]:
    if unit:
        return np.log(np.maximum(scores, EDGE)), np.log(np.maximum(1 - scores, EDGE))
    standard = (scores - centre) * scale
    return standard, standard * standard


def fit_calibrator(pos: Array, neg: Array, unit: bool, logit_only: bool, weights: Array | None = None) -> Calibrator:
    """Fit each row. With `weights`, each score stands for so many items.

    BCTS has the logit as its only feature, and the ridge only where one cut parts the classes.
    """
    scores = np.hstack([pos, neg])
    weights = np.ones(scores.shape[1]) if weights is None else weights
    centre = scores.mean(axis=1, keepdims=True)
    spread = np.ptp(scores, axis=1, keepdims=True)
    scale = 1 / np.where(spread > _TINY, spread, 1)
    first, second = (_logit(scores), np.zeros(scores.shape)) if logit_only else _features(scores, unit, centre, scale)
    ridges = np.full(len(scores), RIDGE)
    if logit_only:
        of_pos, of_neg = np.hsplit(first, [pos.shape[1]])
        overlap = (of_pos.min(axis=1) < of_neg.max(axis=1)) & (of_neg.min(axis=1) < of_pos.max(axis=1))
        ridges[overlap] = _NO_RIDGE
    return Calibrator(unit, logit_only, centre, scale, _fit_rows(first, second, weights, pos.shape[1], ridges))


@helper
def _standardise(x: Array, weights: Array, total: float) -> tuple[float, float]:
    """Standardise in place, and return the mean and the factor.

    The mean is taken of the distances from the first value, so a constant feature becomes exactly 0.
    """
    origin = x[0]
    mean = squares = 0.0
    for i in range(len(x)):
        mean += weights[i] * (x[i] - origin) / total
    for i in range(len(x)):
        x[i] = x[i] - origin - mean
        squares += weights[i] * x[i] ** 2 / total
    factor = 1 / math.sqrt(squares) if squares > _TINY else 0.0
    for i in range(len(x)):
        x[i] *= factor
    return origin + mean, factor


@helper
def _newton(
    x: Array, y: Array, weights: Array, n_pos: int, ridge: float, c: float, a: float, b: float
) -> tuple[float, ...]:
    """Return the penalised loss of the log odds c + a x + b y, and the Newton step in c, a and b.

    The first `n_pos` items are the positives. One pass sums g, minus the gradient, and the upper half of the Hessian h.
    The ridge spares the intercept.
    """
    loss = ridge * (a * a + b * b) / 2
    g0, g1, g2 = 0.0, -ridge * a, -ridge * b
    h00, h11, h22 = 1e-12, ridge, ridge  # h00 is a divisor below, so it must not be 0
    h01 = h02 = h12 = 0.0
    for i in range(len(x)):
        sign = 1.0 if i < n_pos else -1.0
        margin = sign * (c + a * x[i] + b * y[i])
        # The two classes have the probabilities `large` and `small * large`. In this form nothing overflows.
        small = math.exp(-abs(margin))
        large = 1 / (1 + small)
        loss += weights[i] * (max(-margin, 0.0) - math.log(large))
        residual = weights[i] * sign * large * (small if margin > 0 else 1.0)
        bend = weights[i] * small * large * large
        g0, g1, g2 = g0 + residual, g1 + residual * x[i], g2 + residual * y[i]
        h00, h01, h02 = h00 + bend, h01 + bend * x[i], h02 + bend * y[i]
        h11, h12, h22 = h11 + bend * x[i] * x[i], h12 + bend * x[i] * y[i], h22 + bend * y[i] * y[i]
    # Eliminate the intercept, and solve for the two slopes by Cramer's rule.
    h11, h12, h22 = h11 - h01 * h01 / h00, h12 - h01 * h02 / h00, h22 - h02 * h02 / h00
    g1, g2 = g1 - h01 * g0 / h00, g2 - h02 * g0 / h00
    determinant = h11 * h22 - h12 * h12
    step_a = (h22 * g1 - h12 * g2) / determinant
    step_b = (h11 * g2 - h12 * g1) / determinant
    step_c = (g0 - h01 * step_a - h02 * step_b) / h00
    return loss, step_c, step_a, step_b


@kernel
def _fit_rows(first: Array, second: Array, weights: Array, n_pos: int, ridges: Array) -> Array:
    """Return each row's constant and two slopes of the log density ratio, or NaN if the fit does not settle.

    Newton's method starts with no slopes, and a step is halved until the loss does not rise. So (c, a, b) is always
    the best point so far. Both features are overwritten.
    """
    total = positive = 0.0
    for i in range(len(weights)):
        total += weights[i]
        positive += weights[i] * (i < n_pos)
    log_odds = math.log(positive / (total - positive))
    coefficients = np.full((len(first), 3), np.nan)
    for row in range(len(first)):
        x, y = first[row], second[row]
        x_mean, x_factor = _standardise(x, weights, total)
        y_mean, y_factor = _standardise(y, weights, total)
        c, a, b = log_odds, 0.0, 0.0
        length = 1.0
        best, step_c, step_a, step_b = _newton(x, y, weights, n_pos, ridges[row], c, a, b)
        for _ in range(_MAX_TRIALS):
            size = length * (abs(step_c) + abs(step_a) + abs(step_b))
            trial_c, trial_a, trial_b = c + length * step_c, a + length * step_a, b + length * step_b
            if size < _LAST_STEP:
                if size > _ROUNDING:  # otherwise slopes of exactly 0 stay so
                    a, b = trial_a, trial_b
                # Undo the standardising. Less the prior log odds, the log odds are the log density ratio.
                a, b = a * x_factor, b * y_factor
                coefficients[row, 0] = trial_c - log_odds - a * x_mean - b * y_mean
                coefficients[row, 1], coefficients[row, 2] = a, b
                break
            reached = _newton(x, y, weights, n_pos, ridges[row], trial_c, trial_a, trial_b)
            if reached[0] <= best:
                c, a, b = trial_c, trial_a, trial_b
                length = 1.0
                best, step_c, step_a, step_b = reached
            else:
                length /= 2
    return coefficients
