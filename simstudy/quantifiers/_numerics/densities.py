"""Posteriors from two kernel densities, also far from all scores."""

import math

import numpy as np

from simstudy._utils.jit import helper, kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._numerics.ranks import rank_of

_FAR_TAIL = 2e-3  # a kernel's height about 3.3 bandwidths from its score
_DECIDED = 60.0  # past this log ratio of the nearest kernels, the other scores cannot move a posterior off 0 or 1
_NEGLIGIBLE = 16  # a kernel whose log height is so far below that of the nearest is left out


@helper
def _nearest(sample: Array, width: float, x: float) -> float:
    """Return the distance from x to the nearest of the sorted scores, in bandwidths: one of the two around its rank."""
    low = rank_of(sample, x)
    return min(abs(x - sample[max(low - 1, 0)]), abs(x - sample[min(low, len(sample) - 1)])) / width


@helper
def _tied_run(sample: Array, i: int, direction: int) -> int:
    """Count the scores from place i on, in one direction, that equal the one there.

    A look at the neighbour settles the usual case. Otherwise a bisection finds the end of the run, however long it is.
    """
    if not 0 <= i + direction < len(sample) or sample[i + direction] != sample[i]:
        return 1
    if direction < 0:
        return i + 1 - rank_of(sample, sample[i])
    return rank_of(sample, np.nextafter(sample[i], np.inf)) - i


@helper
def _relative_density(sample: Array, width: float, x: float, nearest: float) -> float:
    """Return the mean height at x of the scores' Gaussian kernels, over that of the nearest score's kernel.

    It walks outwards from x on both sides, a run of ties at a time, until the kernels are negligible. The nearest score
    adds 1 to the sum, which therefore cannot underflow.
    """
    low = rank_of(sample, x)
    total = 0.0
    for i, direction in ((low - 1, -1), (low, 1)):
        while 0 <= i < len(sample):
            excess = (((x - sample[i]) / width) ** 2 - nearest**2) / 2
            if not excess < _NEGLIGIBLE:
                break
            repeats = _tied_run(sample, i, direction)
            total += repeats * math.exp(-excess)
            i += direction * repeats
    return total / len(sample)


@helper
def _tail_log_ratio(pos: Array, h_pos: float, neg: Array, h_neg: float, x: float) -> float:
    """Return the log ratio of two Gaussian kernel densities, also where both would underflow.

    The ratio of each class's nearest kernel is taken in logs. The other scores add a moderate factor to it.
    """
    to_pos, to_neg = _nearest(pos, h_pos, x), _nearest(neg, h_neg, x)
    log_ratio = (to_neg**2 - to_pos**2) / 2 + math.log(h_neg) - math.log(h_pos)
    if abs(log_ratio) > _DECIDED:
        return log_ratio
    return log_ratio + math.log(_relative_density(pos, h_pos, x, to_pos) / _relative_density(neg, h_neg, x, to_neg))


@kernel
def from_densities(
    tests: Array, f_pos: Array, f_neg: Array, pos: Array, neg: Array, h_pos: Array, h_neg: Array, gaussian: bool
) -> Array:
    """Return each test score's posterior under a prior of 1/2, from the densities `f_pos` and `f_neg` at it.

    The tabulated densities end a few bandwidths from the scores, so below `floor` their ratio is not used. There a
    Gaussian kernel's ratio is computed from the scores themselves. What neither way settles stays at 1/2.
    """
    posteriors = np.full(tests.shape, 0.5)
    for row in range(len(tests)):
        own = row % len(pos)
        if h_pos[own] == 0 or h_neg[own] == 0:
            continue
        floor = _FAR_TAIL * max(1 / (pos.shape[1] * h_pos[own]), 1 / (neg.shape[1] * h_neg[own]))
        for i in range(tests.shape[1]):
            a, b = max(f_pos[row, i], 0.0), max(f_neg[row, i], 0.0)
            if a + b > floor:
                posteriors[row, i] = a / (a + b)
            elif gaussian:  # far from both classes the curves are flat, but the ratio still tells them apart
                log_ratio = _tail_log_ratio(pos[own], h_pos[own], neg[own], h_neg[own], tests[row, i])
                posteriors[row, i] = 0.5 if math.isnan(log_ratio) else 1 / (1 + math.exp(-log_ratio))
    return posteriors
