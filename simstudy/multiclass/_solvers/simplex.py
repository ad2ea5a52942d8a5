"""The least of ½ pᵀHp - cᵀp over the vectors p of shares, and whether no other vector attains it.

Every use is a search for the mixture of some points, one per class, that lies nearest to a target: H holds the points'
products with each other, and c those with the target. This is Wolfe's (1976) active-set method for that. It ends after
finitely many steps, at the exact optimum.
"""

import numpy as np

from simstudy._utils.jit import helper, kernel
from simstudy._utils.types import Array
from simstudy.multiclass._solvers.matrices import dot, extend_factor, solve_factored
from simstudy.quantifiers._numerics.row_mean import mean_of

# As shares of the greatest squared distance of a point from the points' centre:
_DEPENDENT = 1e-12  # a point whose squared distance from the others' plane is less lies in that plane
_NO_SLOPE = 1e-15
_NEARLY_FLAT = 1e-5  # a slope up to this may belong to a direction in which the objective is constant
_NO_SHARE = 1e-10
_MOST_STEPS_PER_CLASS = 30  # far above need; only rounding could make it cycle


@helper
def standardise(hessian: Array, linear: Array) -> float:
    """Change H and c in place to ones with the same optimum, and return the scale that they were divided by.

    The points are centred and scaled. Then all get a further coordinate of 1, so that they are linearly independent
    whenever none lies in the plane through the others.
    """
    classes = len(linear)
    means = np.empty(classes)
    for j in range(classes):
        means[j] = mean_of(hessian[j])
    centre, scale = mean_of(means), 0.0
    for j in range(classes):
        scale = max(scale, hessian[j, j] - 2 * means[j] + centre)
    offset = mean_of(linear) - centre
    for j in range(classes):
        linear[j] = (linear[j] - means[j] - offset) / scale
        for k in range(classes):
            hessian[j, k] = (hessian[j, k] - means[j] - means[k] + centre) / scale + 1
    return scale


@helper
def _write_best_in_plane(linear: Array, support: Array, size: int, factor: Array, best: Array, spare: Array) -> None:
    """Minimise over the support, with shares that sum to 1 but may be negative."""
    for j in range(size):
        best[j], spare[j] = linear[support[j]] - linear[support[0]], 1.0
    solve_factored(factor, size, best)
    solve_factored(factor, size, spare)
    multiplier = (1 / size - mean_of(best[:size])) / mean_of(spare[:size])
    for j in range(size):
        best[j] += multiplier * spare[j]


@helper
def minimise(hessian: Array, linear: Array) -> Array:
    """Return an optimum of a standardised problem.

    From the best vertex on, the class with the steepest descent joins the support. The shares then move towards the
    best point in the support's plane, and a class whose share reaches 0 on the way leaves. `factor` is always the
    Cholesky factor of H on the support.
    """
    classes = len(linear)
    shares, best, spare = np.zeros(classes), np.empty(classes), np.empty(classes)
    support, factor = np.zeros(classes, np.int64), np.empty((classes, classes))
    for k in range(classes):
        if hessian[k, k] / 2 - linear[k] < hessian[support[0], support[0]] / 2 - linear[support[0]]:
            support[0] = k
    shares[support[0]], size = 1.0, 0
    extend_factor(hessian, support, size, factor)
    size += 1
    for _ in range(_MOST_STEPS_PER_CLASS * classes):
        joining, least = -1, dot(hessian[support[0]], shares) - linear[support[0]] - _NO_SLOPE
        for k in range(classes):
            if shares[k] == 0 and size < classes:
                slope, support[size] = dot(hessian[k], shares) - linear[k], k
                if slope < least and extend_factor(hessian, support, size, factor) > _DEPENDENT:
                    joining, least = k, slope
        if joining < 0:
            break
        support[size] = joining
        extend_factor(hessian, support, size, factor)
        size += 1
        _write_best_in_plane(linear, support, size, factor, best, spare)
        if best[size - 1] <= 0:  # its slope was rounding
            break
        while True:
            leaving, reach = -1, np.inf
            for j in range(size):
                own = shares[support[j]]
                if best[j] <= 0 and own / (own - best[j]) < reach:
                    leaving, reach = j, own / (own - best[j])
            if leaving < 0:
                break
            kept = 0
            for j in range(size):
                k = support[j]
                shares[k] = 0.0 if j == leaving else max(shares[k] + reach * (best[j] - shares[k]), 0.0)
                if shares[k] > 0:
                    support[kept] = k
                    if kept < j:  # the rows above the first that left still hold
                        extend_factor(hessian, support, kept, factor)
                    kept += 1
            size = kept
            _write_best_in_plane(linear, support, size, factor, best, spare)
        for j in range(size):
            shares[support[j]] = best[j]
    return shares


@helper
def is_unique(hessian: Array, linear: Array, shares: Array) -> bool:
    """Say whether an optimum of a standardised problem is the only one.

    Another exists if a class with a share lies in the plane through the others with one, or if some mixture of the
    classes without a share does. The least distance of such a mixture from that plane is a problem of the same kind.
    """
    classes = len(linear)
    support, factor = np.empty(classes, np.int64), np.empty((classes, classes))
    size = 0
    for k in range(classes):
        if shares[k] > _NO_SHARE:
            support[size] = k
            if not extend_factor(hessian, support, size, factor) > _DEPENDENT:
                return False
            size += 1
    level = dot(hessian[support[0]], shares) - linear[support[0]]
    idle, projections = np.empty(classes, np.int64), np.empty((classes, size))
    count = 0
    for k in range(classes):
        if shares[k] <= _NO_SHARE and dot(hessian[k], shares) - linear[k] < level + _NEARLY_FLAT:
            support[size] = idle[count] = k
            extend_factor(hessian, support, size, factor)
            for j in range(size):
                projections[count, j] = factor[size, j]
            count += 1
    if count == 0:
        return True
    residuals, lifted = np.empty((count, count)), np.empty((count, count))
    scale = _DEPENDENT
    for j in range(count):
        for k in range(count):
            residuals[j, k] = hessian[idle[j], idle[k]] - dot(projections[j], projections[k])
        scale = max(scale, residuals[j, j])
    for j in range(count):
        for k in range(count):
            lifted[j, k] = residuals[j, k] / scale + 1
    mixture = minimise(lifted, np.zeros(count))
    distance = 0.0
    for j in range(count):
        distance += mixture[j] * dot(residuals[j], mixture)
    return distance > _DEPENDENT


@kernel
def best_shares(hessians: Array, linears: Array, noise: float) -> Array:
    """Solve each row's problem; NaN where the optimum is not unique. One H may serve all rows.

    Points whose squared distances from their centre are within `noise` differ by rounding alone.
    """
    found = np.full(linears.shape, np.nan)
    for row in range(len(linears)):
        hessian, linear = hessians[row % len(hessians)].copy(), linears[row].copy()
        if standardise(hessian, linear) > noise:
            shares = minimise(hessian, linear)
            if is_unique(hessian, linear, shares):
                for k in range(len(shares)):
                    found[row, k] = shares[k]
    return found
