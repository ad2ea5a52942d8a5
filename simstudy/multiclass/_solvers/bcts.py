"""Bias-corrected temperature scaling: the a and b that give softmax(a log s + b) the least log loss."""

import math

import numpy as np

from simstudy._utils.jit import helper, kernel
from simstudy._utils.types import Array
from simstudy.multiclass._solvers.matrices import dot, extend_factor, solve_factored, write_mean_products
from simstudy.quantifiers._numerics.logistic import RIDGE
from simstudy.quantifiers._numerics.row_mean import mean_of

_DAMPING = 1e-12  # of the mean loss's Hessian, which is all but flat in the bias of a class that lies far from the rest
_LAST_GAIN = 1e-13  # in the mean loss; the step that promises no more is the last
_NO_GAIN = 1e-24  # if the first step promises no more, the scores say nothing and the slope stays exactly 0
_ROUNDING = 1e-12  # of a logarithm
_MOST_TRIALS = 300


@helper
def _standardise_logs(logs: Array) -> float:
    """Take out what the softmax and the biases make idle, and scale the rest, in place. Return the factor.

    With two classes, the difference of the two rows then has a variance of 1, as the logit has in the binary fit.
    """
    classes, m = logs.shape
    for i in range(m):
        mean = 0.0
        for k in range(classes):
            mean += logs[k, i] / classes
        for k in range(classes):
            logs[k, i] -= mean
    variance = 0.0
    for k in range(classes):
        mean = mean_of(logs[k])
        for i in range(m):
            variance += 2 * (logs[k, i] - mean) * (logs[k, i] - mean) / (m * (classes - 1))
    factor = 1 / math.sqrt(variance) if variance > _ROUNDING * _ROUNDING else 0.0
    for k in range(classes):
        for i in range(m):
            logs[k, i] *= factor
    return factor


@helper
def _is_separable(logs: Array, labels: Array, sign: float) -> bool:
    """Say whether some biases put every item's own class first, with a slope of this sign. The loss then has no least.

    That asks for b[k] - b[j] ≤ margins[j, k] for all j and k, which can be met unless the margins have a cycle with a
    negative sum. Floyd and Warshall's shortest paths find one.
    """
    classes = len(logs)
    margins = np.full((classes, classes), np.inf)
    for k in range(classes):
        for i in range(len(labels)):
            margins[labels[i], k] = min(margins[labels[i], k], sign * (logs[labels[i], i] - logs[k, i]))
    for via in range(classes):
        for j in range(classes):
            for k in range(classes):
                margins[j, k] = min(margins[j, k], margins[j, via] + margins[via, k])
            if margins[j, j] < -_ROUNDING:
                return False
    return True


@helper
def _loss(logs: Array, labels: Array, weights: Array, ridge: float, point: Array, fitted: Array) -> float:
    """Return the mean penalised loss at the biases and, last, the slope in `point`. Write the fitted posteriors."""
    classes, m = logs.shape
    slope, loss = point[classes], 0.0
    for i in range(m):
        largest, total = -np.inf, 0.0
        for k in range(classes):
            largest = max(largest, slope * logs[k, i] + point[k])
        for k in range(classes):
            fitted[k, i] = math.exp(slope * logs[k, i] + point[k] - largest)
            total += fitted[k, i]
        for k in range(classes):
            fitted[k, i] /= total
        loss += weights[i] * (math.log(total) + largest - slope * logs[labels[i], i] - point[labels[i]])
    return (loss + ridge * slope * slope / 2) / m


@helper
def _newton_step(
    logs: Array, labels: Array, weights: Array, ridge: float, slope: float, fitted: Array, step: Array
) -> float:
    """Write the step from the point that gave `fitted`, which is overwritten, and return twice the gain it promises."""
    classes, m = logs.shape
    hessian, descent = np.zeros((classes + 1, classes + 1)), np.zeros(classes + 1)
    descent[classes], hessian[classes, classes] = -ridge * slope / m, ridge / m + _DAMPING
    for i in range(m):
        weight, root, expected = weights[i] / m, math.sqrt(weights[i]), 0.0
        for k in range(classes):
            expected += fitted[k, i] * logs[k, i]
        descent[labels[i]] += weight
        descent[classes] += weight * (logs[labels[i], i] - expected)
        for k in range(classes):
            mass, deviation = weight * fitted[k, i], logs[k, i] - expected
            descent[k] -= mass
            hessian[k, k] += mass
            hessian[classes, k] += mass * deviation
            hessian[classes, classes] += mass * deviation * deviation
            fitted[k, i] *= root
    products = np.empty((classes, classes))
    write_mean_products(fitted, products)
    for j in range(classes):
        for k in range(j + 1):
            hessian[j, k] += 1 - products[j, k]  # the 1 holds the biases' sum, which the loss ignores
        hessian[j, j] += _DAMPING
    order, factor = np.arange(classes + 1), np.empty(hessian.shape)
    for j in range(classes + 1):
        extend_factor(hessian, order, j, factor)
        step[j] = descent[j]
    solve_factored(factor, classes + 1, step)
    return dot(step, descent)


@kernel
def fit_scaling(all_logs: Array, labels: Array, weights: Array) -> Array:
    """Return each row's biases and then its slope, or NaN if the fit does not settle. The logs are overwritten.

    Newton's method starts without a slope, and a step is halved until the loss falls. The items' `weights` average 1.
    """
    rows, classes, m = all_logs.shape
    found = np.full((rows, classes + 1), np.nan)
    start, fitted = np.zeros(classes + 1), np.empty((classes, m))
    for i in range(m):
        start[labels[i]] += weights[i] / m
    for k in range(classes):
        start[k] = math.log(start[k])
    trial, step = np.empty(classes + 1), np.zeros(classes + 1)
    for row in range(rows):
        logs, point = all_logs[row], start.copy()
        factor = _standardise_logs(logs)
        ridge = RIDGE if _is_separable(logs, labels, 1.0) or _is_separable(logs, labels, -1.0) else 0.0
        best, length, promised = np.inf, 0.0, np.inf
        for _ in range(_MOST_TRIALS):
            for k in range(classes + 1):
                trial[k] = point[k] + length * step[k] if length else point[k]
            if length * promised < _LAST_GAIN:
                for k in range(classes):
                    found[row, k] = trial[k]
                found[row, classes] = trial[classes] * factor if promised > _NO_GAIN or point[classes] else 0.0
                break
            loss = _loss(logs, labels, weights, ridge, trial, fitted)
            if loss < best:
                point, trial = trial, point
                best, length = loss, 1.0
                promised = _newton_step(logs, labels, weights, ridge, point[classes], fitted, step)
            else:
                length /= 2
    return found
