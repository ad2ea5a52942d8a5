"""Fast inversion of a distribution function, by a table of polynomials.

Each half of (0, 1) is cut into octaves of the distance to its end, and each octave into equal parts. That follows
heavy tails and infinite densities, and the bits of a float are the index. A part whose polynomial fails its check,
and the farthest tails, go to the exact quantile function.
"""

from collections.abc import Callable

import numpy as np

from simstudy._errors import InputError
from simstudy._jit import kernel
from simstudy._types import Array

_OCTAVES = 16
_PART_BITS = 4
_PARTS = _OCTAVES << _PART_BITS
_FRACTION_BITS = 52 - _PART_BITS
_FIRST_INDEX = (1022 - _OCTAVES) << _PART_BITS  # the exponent field of 2^-(_OCTAVES + 1)
_TOLERANCE = 1e-8  # of a part's width
_NODES = (1 - np.cos(np.pi * (np.arange(6) + 0.5) / 6)) / 2
_CHECKS = np.array([0.0, 0.5, 1.0])


class QuantileTable:
    """Polynomials of degree five that stand in for a quantile function."""

    def __init__(self, ppf: Callable[[Array], Array], low: float, high: float) -> None:
        self.low, self.high = float(low), float(high)
        octave, part = np.divmod(np.arange(_PARTS)[:, None], 1 << _PART_BITS)
        tail = 2.0 ** (octave - _OCTAVES - 1) * (1 + (part + np.r_[_NODES, _CHECKS]) / (1 << _PART_BITS))
        with np.errstate(all="ignore"):
            exact = np.asarray(ppf(np.concatenate([tail, 1 - tail])), dtype=float)
            at_nodes, at_checks = exact[:, :6], exact[:, 6:]
            to_powers = np.linalg.inv(np.vander(_NODES, increasing=True))
            self.coefficients = ((at_nodes - at_checks[:, :1])[:, None, :] * to_powers).sum(axis=2)
            self.coefficients[:, 0] += at_checks[:, 0]
            error = np.abs(np.polynomial.polynomial.polyval(_CHECKS, self.coefficients.T) - at_checks).max(axis=1)
            self.coefficients[~(error <= _TOLERANCE * np.ptp(at_checks, axis=1))] = np.nan

    def invert(self, uniforms: Array, ppf: Callable[[Array], Array]) -> Array:
        flat = np.ascontiguousarray(uniforms).reshape(-1)
        scores, missed = _look_up(flat, self.coefficients, self.low, self.high)
        if missed:
            where = np.flatnonzero(np.isnan(scores))
            scores[where] = ppf(flat[where])
            if not np.isfinite(scores[where]).all():
                raise InputError("The family gave a score that is not finite. Give it less extreme parameters.")
        return scores.reshape(uniforms.shape)


@kernel
def _look_up(uniforms: Array, coefficients: Array, low: float, high: float) -> tuple[Array, int]:
    scores = np.minimum(uniforms, 1 - uniforms)
    bits = scores.view(np.int64)
    missed = 0
    for i in range(len(uniforms)):
        part = (bits[i] >> _FRACTION_BITS) - _FIRST_INDEX
        t = (bits[i] & ((1 << _FRACTION_BITS) - 1)) * 2.0**-_FRACTION_BITS
        x = np.nan
        if 0 <= part < _PARTS:
            k = np.uint64(part + _PARTS * (uniforms[i] > 0.5))
            square = t * t
            x = (coefficients[k, 0] + t * coefficients[k, 1]) + square * (
                (coefficients[k, 2] + t * coefficients[k, 3]) + square * (coefficients[k, 4] + t * coefficients[k, 5])
            )
        missed += x != x
        scores[i] = low if x < low else high if x > high else x
    return scores, missed
