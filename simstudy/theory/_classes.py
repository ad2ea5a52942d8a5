"""A pair of classes on a grid that follows both, and the sizes of the samples drawn from them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from simstudy._types import Array
from simstudy.families import Family
from simstudy.families._base import on_unit_interval
from simstudy.quantifiers._intervals import variance_weights

_LEVELS = special.ndtr(np.linspace(-5.8, 5.8, 233))


class NoTheory(Exception):
    """There is no prediction. The message says why."""


class Setting(NamedTuple):
    """One cell. Infinite validation sizes stand for known rates."""

    alpha: float
    n_test: int
    n_pos: float
    n_neg: float
    binomial: bool
    val_share: float
    base_share: float

    def weights(self) -> tuple[float, float]:
        a, b = variance_weights(self.alpha, self.n_test, self.n_pos, self.n_neg)
        return float(a), float(b)

    def known(self) -> "Setting":
        return self._replace(n_pos=np.inf, n_neg=np.inf)

    @property
    def count_variance(self) -> float:
        """The variance of the test set's own share."""
        return self.binomial * self.alpha * (1 - self.alpha) / self.n_test


class Classes:
    """Cells between quantiles of both classes, with exact masses: infinite densities and heavy tails need no care."""

    def __init__(self, pos: Family, neg: Family) -> None:
        self.families = pos, neg
        if not (pos._continuous and neg._continuous):
            raise NoTheory("the theory is for continuous scores")
        self.unit = on_unit_interval(pos, neg)
        with np.errstate(all="ignore"):
            quantiles = np.concatenate([family.ppf(_LEVELS) for family in self.families])
            inner = np.concatenate([family.ppf(np.array([0.01, 0.99])) for family in self.families])
            edges = np.r_[quantiles, np.linspace(inner.min(), inner.max(), 33), pos.support(), neg.support()]
        self.edges = np.unique(edges[np.isfinite(edges)])
        self.middles = (self.edges[1:] + self.edges[:-1]) / 2
        self.masses = np.array([self.masses_of(family) for family in self.families])
        if not np.isfinite(self.masses).all():
            raise NoTheory("the distribution functions could not be evaluated")
        self.memo: dict[Any, Any] = {}

    def masses_of(self, family: Family) -> Array:
        return np.maximum(np.diff(np.r_[0, family.cdf(self.edges[1:-1]), 1]), 0)

    def rate(self, side: int) -> Callable[[Array], Array]:
        return lambda thresholds: 1 - self.families[side].cdf(thresholds)

    def gap(self, thresholds: Array) -> Array:
        return self.families[1].cdf(thresholds) - self.families[0].cdf(thresholds)

    def moments(self, g: Array) -> tuple[Array, Array]:
        """Return both classes' means and variances of a function, given per cell."""
        means = self.masses @ g
        return means, (self.masses * (g - means[:, None]) ** 2).sum(axis=1)
