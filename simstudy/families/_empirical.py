"""A finite set of real scores as a population."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.families._base import Family


class Empirical(Family):
    """Each of the given scores with equal probability.

    Parameters
    ----------
    scores : array_like
        The scores of one class.

    Notes
    -----
    A study draws from two such classes as it does from a file of scores: its validation and test sets share no item. If
    the scores stand for exact distributions, add ``"replace": True`` beside ``pos`` and ``neg``.

    References
    ----------
    The manual, ``docs/reference/config.md``, under "Families".

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy.families import Empirical
    >>> family = Empirical([0.9, 0.2, 0.7, 0.7])
    >>> family.cdf(np.array([0.1, 0.7])).tolist()
    [0.0, 0.75]
    >>> family.ppf(np.array([0.1, 0.4, 0.6, 0.9])).tolist()
    [0.2, 0.7, 0.7, 0.9]
    """

    _continuous = False

    def __init__(self, scores: ArrayLike) -> None:
        self._scores = np.sort(np.asarray(scores, dtype=float).ravel())
        if not len(self._scores) or not np.isfinite(self._scores).all():
            raise InputError("An empirical family needs at least one score, and all must be finite.")

    def cdf(self, x: Array) -> Array:
        return np.searchsorted(self._scores, x, side="right") / len(self._scores)

    def pdf(self, x: Array) -> Array:
        raise InputError("Empirical scores have no density. Use an option other than 'known'.")

    def ppf(self, u: Array) -> Array:
        size = len(self._scores)
        places = np.multiply(u, size).astype(np.int64)
        return self._scores[np.minimum(places, size - 1)]

    def support(self) -> tuple[float, float]:
        return self._scores[0], self._scores[-1]

    def _draw(self, uniforms: Array) -> Array:
        return self.ppf(uniforms)

    def _edges(self, levels: Array) -> Array:
        return np.union1d(self._scores, np.nextafter(self._scores, -np.inf))

    def _draw_without_replacement(self, uniforms: Array) -> Array:
        """Draw each row without replacement. A row's first scores do not depend on its length."""
        return _shuffle_heads(self._scores.copy(), np.ascontiguousarray(uniforms))


@kernel
def _shuffle_heads(pool: Array, uniforms: Array) -> Array:
    """Draw each row by the first steps of a Fisher-Yates shuffle, so that a row costs its own length, not the pool's.

    Before step i, ``pool[:i]`` has been drawn and ``pool[i:]`` has not. The step swaps one of the latter into place i.
    """
    rows, size = uniforms.shape
    drawn = np.empty((rows, size))
    picks = np.empty(size, np.int64)
    for row in range(rows):
        for i in range(size):
            picks[i] = min(i + int(uniforms[row, i] * (len(pool) - i)), len(pool) - 1)
            pool[i], pool[picks[i]] = pool[picks[i]], pool[i]
            drawn[row, i] = pool[i]
        for i in range(size - 1, -1, -1):  # undo, so that the next row starts from the same order
            pool[i], pool[picks[i]] = pool[picks[i]], pool[i]
    return drawn
