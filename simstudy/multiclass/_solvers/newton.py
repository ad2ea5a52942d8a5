"""The shares p that maximise Σᵢ log Σₖ pₖ Lₖᵢ, by Newton's method on the simplex.

Let Uₖᵢ be the ratio of Lₖᵢ to item i's present mixture, less 1. Other shares p' change that mixture by the factor
1 + (Uᵀp')ᵢ. To second order, the best p' therefore solves a quadratic programme with H = mean UUᵀ and c = mean U.
"""

import numpy as np

from simstudy._utils.jit import helper, kernel
from simstudy._utils.types import Array
from simstudy.multiclass._solvers.matrices import dot, write_mean_products
from simstudy.multiclass._solvers.simplex import is_unique, minimise, standardise
from simstudy.quantifiers._common.status import OK, Status
from simstudy.quantifiers._numerics.mixing_weight import LIKELIHOOD, best_weight
from simstudy.quantifiers._numerics.row_mean import mean_of

_EM_STEPS = 10  # they are cheap, and bring Newton's method near
_MOST_STEPS = 200
# As the greatest relative change of an item's mixture:
_SAFE_STEP = 0.5  # up to this the logarithm is near enough to its parabola for the whole step to gain
_LAST_STEP = 1e-6  # it leaves an error of about its square
_NOISE = 1e-24  # a mean square of U that rounding can explain
_NOT_UNIQUE, _FIT_FAILED = int(Status.NOT_UNIQUE), int(Status.FIT_FAILED)


@helper
def _write_mixture(rows: Array, weights: Array, mixture: Array) -> None:
    for i in range(len(mixture)):
        mixture[i] = 0.0
    for k in range(len(rows)):
        weight, row = weights[k], rows[k]
        if weight > 0:
            for i in range(len(mixture)):
                mixture[i] += weight * row[i]


@helper
def _write_reciprocals(likelihoods: Array, scales: Array, shares: Array, reciprocals: Array) -> None:
    weights = np.empty(len(shares))
    for k in range(len(shares)):
        weights[k] = shares[k] * scales[k]
    _write_mixture(likelihoods, weights, reciprocals)
    for i in range(len(reciprocals)):
        reciprocals[i] = 1 / reciprocals[i]


@helper
def _maximise(likelihoods: Array, scales: Array, shares: Array, ratios: Array) -> int:
    """Write one row's best shares, and return their status. `ratios` is room for U."""
    classes, n = likelihoods.shape
    reciprocals, changes, ones = np.empty(n), np.empty(n), np.ones(n)
    hessian, linear = np.empty((classes, classes)), np.empty(classes)
    for k in range(classes):
        shares[k] = 1 / classes
    for _ in range(_EM_STEPS):
        _write_reciprocals(likelihoods, scales, shares, reciprocals)
        for k in range(classes):
            shares[k] *= scales[k] * dot(likelihoods[k], reciprocals) / n
    for _ in range(_MOST_STEPS):
        _write_reciprocals(likelihoods, scales, shares, reciprocals)
        for k in range(classes):
            scale, own, row = scales[k], likelihoods[k], ratios[k]
            for i in range(n):
                row[i] = scale * own[i] * reciprocals[i] - 1
            linear[k] = mean_of(row)
        write_mean_products(ratios, hessian)
        if not standardise(hessian, linear) > _NOISE:
            return _NOT_UNIQUE
        proposal = minimise(hessian, linear)
        _write_mixture(ratios, proposal, changes)
        largest = 0.0
        for i in range(n):
            changes[i] = max(changes[i], -1.0)  # which rounding may pass
            largest = max(largest, abs(changes[i]))
        reach = 1.0 if largest < _SAFE_STEP else best_weight(LIKELIHOOD, ones, changes, ones, 0.5)
        for k in range(classes):
            shares[k] = (1 - reach) * shares[k] + reach * proposal[k]
        if largest < _LAST_STEP:
            return OK if is_unique(hessian, linear, shares) else _NOT_UNIQUE
    return _FIT_FAILED


@kernel
def most_likely_shares(likelihoods: Array, scales: Array) -> tuple[Array, Array]:
    """Return each row's shares and their status. L is `likelihoods`, by row, class and item, times a class's scale."""
    rows, classes, n = likelihoods.shape
    shares, status, ratios = np.empty((rows, classes)), np.empty(rows, np.uint8), np.empty((classes, n))
    for row in range(rows):
        status[row] = _maximise(likelihoods[row], scales, shares[row], ratios)
        if status[row] != OK:
            for k in range(classes):
                shares[row, k] = np.nan
    return shares, status
