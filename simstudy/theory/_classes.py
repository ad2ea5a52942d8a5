"""A pair of classes on a grid that follows both, and the sizes of the samples drawn from them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from simstudy._utils.types import Array
from simstudy.families import Family
from simstudy.families._base import on_unit_interval
from simstudy.families._operations import is_continuous
from simstudy.quantifiers._numerics.linear import variance_weights

_LEVELS = special.ndtr(np.linspace(-5.8, 5.8, 233))
_LEAST_ERRORS = 4  # a gap of fewer standard errors gives about twice the first-order variance, or far more
FAR_TAIL = 1e-5  # the share of the scores in each of the farthest tails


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
    val_share_variance: float = 0.0  # if the validation set's counts are binomial

    def weights(self) -> tuple[float, float]:
        """Return A and B, the weights of Var⁺g and Var⁻g in a sweep's variance."""
        a, b = variance_weights(self.alpha, self.n_test, self.n_pos, self.n_neg)
        return float(a), float(b)

    def gap_error(self, variances: Array) -> float:
        """Return the standard error of the difference between the classes' validation means of a function."""
        return float(np.sqrt(variances[0] / self.n_pos + variances[1] / self.n_neg))

    def check_denominator(self, gap: float, variances: Array) -> None:
        if abs(gap) < _LEAST_ERRORS * self.gap_error(variances):
            raise NoTheory("the validation set is too small for the gap, so the denominator is often near 0")

    def known(self) -> "Setting":
        return self._replace(n_pos=np.inf, n_neg=np.inf)

    @property
    def count_variance(self) -> float:
        """The variance of the test set's own share."""
        return self.alpha * (1 - self.alpha) / self.n_test if self.binomial else 0.0


class Classes:
    """Cells between quantiles of both classes, with exact masses: infinite densities and heavy tails need no care."""

    def __init__(self, pos: Family, neg: Family, unit: bool | None = None) -> None:
        self.families = pos, neg
        if not (is_continuous(pos) and is_continuous(neg)):
            raise NoTheory("the theory is for continuous scores")
        self.unit = on_unit_interval(pos, neg) if unit is None else unit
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
        """Return each cell's probability. The two outer cells take the tails too."""
        return np.maximum(np.diff(np.r_[0, family.cdf(self.edges[1:-1]), 1]), 0)

    def rate(self, side: int) -> Callable[[Array], Array]:
        """Return tpr for side 0, the positives, and fpr for side 1."""
        return lambda thresholds: 1 - self.families[side].cdf(thresholds)

    def rates_at(self, threshold: float) -> Array:
        """Return tpr and fpr at one threshold."""
        at = np.array([float(threshold)])
        return np.array([self.rate(side)(at)[0] for side in range(2)])

    def gap(self, thresholds: Array) -> Array:
        return self.families[1].cdf(thresholds) - self.families[0].cdf(thresholds)

    def has_variance(self, masses: Array) -> bool:
        """Say whether the integral for a variance converges, rather than resting on the farthest tails."""
        below = np.r_[0, np.cumsum(masses)]
        squares = masses * (self.middles - masses @ self.middles) ** 2
        farthest = (below[1:] < FAR_TAIL) | (below[:-1] > 1 - FAR_TAIL)
        return self.unit or squares[farthest].sum() <= 0.1 * squares.sum()

    def check_variances(self) -> None:
        """For a method whose weights are per unit of the threshold."""
        if not all(map(self.has_variance, self.masses)):
            raise NoTheory("a few far scores decide the weights, as the scores have no variance")

    def check_difference(self) -> None:
        if np.abs(self.gap(self.middles)).max() < 1e-9:
            raise NoTheory("the classes do not differ")

    @cached_property
    def piled(self) -> bool:
        """Whether 12% of a class lie within a hundredth of the range of its central 98%."""
        percentiles = np.array([family.ppf(np.arange(1, 100) / 100) for family in self.families])
        narrowest = (percentiles[:, 12:] - percentiles[:, :-12]).min(axis=1)
        return bool((narrowest < np.ptp(percentiles, axis=1) / 100).any())

    def moments(self, g: Array) -> tuple[Array, Array]:
        """Return both classes' means and variances of a function, given per cell."""
        means = self.masses @ g
        return means, (self.masses * (g - means[:, None]) ** 2).sum(axis=1)
