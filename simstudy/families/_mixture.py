"""Mixtures of families."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from simstudy._utils.errors import InputError, is_number, share
from simstudy._utils.types import Array
from simstudy.families._base import Family
from simstudy.families._beta import Beta
from simstudy.families._scipy import as_family

# From the least uniform number to the greatest, so that the components' quantiles enclose all of the mixture's.
_LEVELS = np.r_[0, special.ndtr(np.linspace(-8.3, 8.2, 1001)), 1]


class Mixture(Family):
    """Scores from one of several distributions, chosen at random.

    Parameters
    ----------
    components : sequence of Family or frozen scipy.stats distributions
        An `Empirical` among them puts piles on its scores.
    weights : sequence of float, optional
        Each component's share, summing to 1. By default they are equal.

    References
    ----------
    The manual, ``docs/reference/config.md``, under "Families".

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy.families import Beta, Empirical, Mixture
    >>> piled = Mixture([Beta(4, 2), Empirical([1.0])], weights=[0.8, 0.2])
    >>> piled.ppf(np.array([0.15, 0.9])).round(2).tolist()
    [0.5, 1.0]
    """

    def __init__(self, components: Sequence[Any], weights: Sequence[float] | None = None) -> None:
        if not isinstance(components, list | tuple) or not components:
            raise InputError(f"components={components!r:.60} is not allowed. Give a list of distributions.")
        given = [1 / len(components)] * len(components) if weights is None else np.ravel(weights).tolist()
        are_shares = all(is_number(weight) and weight >= 0 for weight in given) and abs(sum(given) - 1) < 1e-9
        if len(given) != len(components) or not are_shares:
            raise InputError(f"weights={given!s:.60} is not allowed. Give {len(components)} shares that sum to 1.")
        families = [as_family(component) for component in components]
        self._parts = [(weight / sum(given), own) for weight, own in zip(given, families, strict=True) if weight]
        self._continuous = all(family._continuous for _, family in self._parts)

    def cdf(self, x: Array) -> Array:
        return np.minimum(sum(weight * family.cdf(x) for weight, family in self._parts), 1)

    def pdf(self, x: Array) -> Array:
        return np.sum([weight * family.pdf(x) for weight, family in self._parts], axis=0)

    def logpdf(self, x: Array) -> Array:
        return np.logaddexp.reduce([np.log(weight) + family.logpdf(x) for weight, family in self._parts])

    def ppf(self, u: Array) -> Array:
        from scipy.optimize.elementwise import find_root

        levels = np.ravel(u).astype(float)
        knots, below = self._brackets
        upper = np.searchsorted(below, levels).clip(1, len(knots) - 1)
        low, scores = knots[upper - 1], knots[upper]
        # Neighbouring floats enclose a pile, and the upper one is its score.
        between = (np.nextafter(low, np.inf) < scores) & (below[upper - 1] < levels) & (levels < below[upper])
        if between.any():
            ends = low[between], scores[between]
            roots = find_root(lambda x, level: self.cdf(x) - level, ends, args=(levels[between],)).x
            scores[between] = np.where(np.isnan(roots), ends[1], roots)  # rounding has spoilt the bracket
        least, greatest = self.support()
        scores = np.select([levels <= 0, levels >= 1, levels <= below[0]], [least, greatest, knots[0]], scores)
        return scores.reshape(np.shape(u))

    def support(self) -> tuple[float, float]:
        lows, highs = zip(*(family.support() for _, family in self._parts), strict=True)
        return min(lows), max(highs)

    def _edges(self, levels: Array) -> Array:
        return np.unique(np.concatenate([family._edges(levels) for _, family in self._parts]))

    @cached_property
    def _brackets(self) -> tuple[Array, Array]:
        """Close scores, and the distribution function at each."""
        knots = self._edges(_LEVELS)
        return knots, np.maximum.accumulate(self.cdf(knots))


def beta_mixture(a1: float, b1: float, a2: float, b2: float, weight: float) -> Mixture:
    """Return a mixture of two beta distributions, such as easy and hard items of one class.

    Parameters
    ----------
    a1, b1, a2, b2 : float
        The shapes of the first and the second component, all above 0.
    weight : float
        The share of the first.

    Returns
    -------
    Mixture

    References
    ----------
    The manual, ``docs/reference/config.md``, under "Families".

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy.families import beta_mixture
    >>> beta_mixture(8, 2, 2, 3, weight=0.7).cdf(np.array([0.5])).round(2).tolist()
    [0.22]
    """
    for name, shape in {"a1": a1, "b1": b1, "a2": a2, "b2": b2}.items():
        if not is_number(shape) or shape <= 0:
            raise InputError(f"{name}={shape} is impossible. Give a number above 0.")
    first = share("weight", weight, ends=True)
    return Mixture([Beta(a1, b1), Beta(a2, b2)], [first, 1 - first])
