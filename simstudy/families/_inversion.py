"""Fast inversion of a distribution function, by a table of polynomials.

Each half of (0, 1) is cut into octaves of the distance to its end, and each octave into equal parts. That follows
heavy tails and infinite densities, and the bits of a float are the index. A part whose polynomial fails its check,
and the farthest tails, go to the exact quantile function.
"""

from collections.abc import Callable

import numpy as np

from simstudy._utils.errors import InputError
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array

LEAST_UNIFORM, GREATEST_UNIFORM = 2.0**-54, 1 - 2.0**-53  # in place of 0 and 1, whose quantiles may be infinite
_OCTAVES = 16
_PART_BITS = 4
_PARTS = _OCTAVES << _PART_BITS
_FRACTION_BITS = 52 - _PART_BITS
_FIRST_INDEX = (1022 - _OCTAVES) << _PART_BITS  # the exponent field of 2^-(_OCTAVES + 1)
_STRETCH = 512  # numbers at a time, which stay in the first cache
_TOLERANCE = 1e-8  # of a part's width
_TERMS = 6  # of each polynomial
_NODES = (1 - np.cos(np.pi * (np.arange(_TERMS) + 0.5) / _TERMS)) / 2  # Chebyshev's, as shares of a part
_CHECKS = np.array([0.0, 0.5, 1.0])
_FARTHEST = 2 * _PARTS  # the table's last row, after the parts of the lower half and those of the upper half


class QuantileTable:
    """Polynomials of degree five that stand in for a quantile function."""

    def __init__(self, ppf: Callable[[Array], Array], low: float, high: float) -> None:
        self.low, self.high = float(low), float(high)
        octave, part = np.divmod(np.arange(_PARTS)[:, None], 1 << _PART_BITS)
        tail = 2.0 ** (octave - _OCTAVES - 1) * (1 + (part + np.r_[_NODES, _CHECKS]) / (1 << _PART_BITS))
        with np.errstate(all="ignore"):
            exact = np.asarray(ppf(np.concatenate([tail, 1 - tail])), dtype=float)
            coefficients = _checked_polynomials(exact[:, :_TERMS], exact[:, _TERMS:])
        self.coefficients = np.vstack([coefficients, np.full(_TERMS, np.nan)])

    def invert(self, uniforms: Array, ppf: Callable[[Array], Array]) -> Array:
        flat = np.ascontiguousarray(uniforms).reshape(-1)
        scores, missed = _look_up(flat, self.coefficients, self.low, self.high)
        if missed:
            where = np.flatnonzero(np.isnan(scores))
            scores[where] = ppf(flat[where])
            if not np.isfinite(scores[where]).all():
                raise InputError("The family gave a score that is not finite. Give it less extreme parameters.")
        return scores.reshape(uniforms.shape)


def _checked_polynomials(at_nodes: Array, at_checks: Array) -> Array:
    """Return each part's polynomial through its nodes, or NaNs if it misses a check."""
    first = at_checks[:, :1]  # taken out meanwhile, so that rounding is relative to the part's rise
    to_powers = np.linalg.inv(np.vander(_NODES, increasing=True))
    coefficients = ((at_nodes - first)[:, None, :] * to_powers).sum(axis=2)
    coefficients[:, :1] += first
    error = np.abs(np.polynomial.polynomial.polyval(_CHECKS, coefficients.T) - at_checks).max(axis=1)
    passed = error <= _TOLERANCE * np.ptp(at_checks, axis=1)
    coefficients[~passed] = np.nan
    return coefficients


@kernel
def _look_up(uniforms: Array, coefficients: Array, low: float, high: float) -> tuple[Array, int]:
    """Return the scores, within [low, high], and how many of them are NaN because the table has no polynomial there.

    Take a number's distance to the nearer end of (0, 1). As a float, its exponent is the octave, its first fraction
    bits are the part, and the other bits are t, its place within the part. So there is no search and no logarithm.
    The work is split into four loops, of which all but the third vectorise.
    """
    scores = np.empty(len(uniforms))
    missed = 0
    tails = np.empty(_STRETCH)
    bits = tails.view(np.int64)
    starts = np.empty(_STRETCH, np.uint64)  # of each number's coefficients in `table`
    table = coefficients.ravel()
    for first in range(0, len(uniforms), _STRETCH):
        u, x = uniforms[first : first + _STRETCH], scores[first : first + _STRETCH]
        for i in range(len(u)):
            tails[i] = min(u[i], 1 - u[i])
        for i in range(len(u)):
            part = (bits[i] >> _FRACTION_BITS) - _FIRST_INDEX
            half = _PARTS if u[i] > 0.5 else 0
            starts[i] = _TERMS * (half + part if 0 <= part < _PARTS else _FARTHEST)
            x[i] = (bits[i] & ((1 << _FRACTION_BITS) - 1)) * 2.0**-_FRACTION_BITS
        for i in range(len(u)):  # Estrin's scheme: the three pairs of terms do not wait for each other
            k, t = starts[i], x[i]
            lowest = table[k] + t * table[k + np.uint64(1)]
            middle = table[k + np.uint64(2)] + t * table[k + np.uint64(3)]
            highest = table[k + np.uint64(4)] + t * table[k + np.uint64(5)]
            x[i] = lowest + t * t * (middle + t * t * highest)
        for i in range(len(u)):
            score = x[i]
            missed += np.isnan(score)
            if score < low:  # NaN fails both tests, and so stays
                score = low
            elif score > high:
                score = high
            x[i] = score
    return scores, missed
