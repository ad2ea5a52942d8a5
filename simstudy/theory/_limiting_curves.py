"""What an estimated curve tends to, and how one score moves a weighted sum of its values.

``respond(lows, highs, weights)`` gives that influence for a score in each cell of the grid. Each weight is spread
evenly over its stretch of thresholds.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.families import Uniform
from simstudy.families._base import Parametric
from simstudy.families._operations import neighbours_of
from simstudy.quantifiers._numerics.bandwidth import normal_derivative
from simstudy.quantifiers._numerics.smoothing import Smoothing, kernel_cdf
from simstudy.theory._classes import FAR_TAIL, Classes, NoTheory

_MAX_NODES = 1 << 15
_NODES_PER_PILOT = 10
_REACH = 7 * _NODES_PER_PILOT  # of a pilot kernel, in nodes
_STEPS, _FARTHEST = 256, 9  # of the table of the normal distribution: per standard deviation, and its ends
_TABULATED = np.arange(-_FARTHEST * _STEPS, _FARTHEST * _STEPS + 1) / _STEPS
_NORMAL_TABLE = np.column_stack([kernel_cdf("gaussian", _TABULATED), normal_derivative(0, _TABULATED)])


class StepCurve:
    """The empirical curve of a sample with a given share of positives."""

    def __init__(self, classes: Classes, share: float) -> None:
        self.classes, self.share = classes, share
        self.masses = share * classes.masses[0] + (1 - share) * classes.masses[1]

    def at(self, thresholds: Array) -> Array:
        curve = np.zeros(np.shape(thresholds))
        for side, weight in enumerate((self.share, 1 - self.share)):
            if weight:
                curve += weight * self.classes.rate(side)(thresholds)
        return curve

    def respond(self, lows: Array, highs: Array, weights: Array) -> Array:
        totals = np.r_[0, np.cumsum(weights)]
        ends = np.c_[lows, highs].ravel()
        weight_below = np.c_[totals[:-1], totals[1:]].ravel()
        return np.interp(self.classes.middles, ends, weight_below)

    def moments(self, lows: Array, highs: Array, weights: Array) -> tuple[Array, Array]:
        """Return both classes' means and variances of the influence."""
        if type(self) is StepCurve and lows[0] == highs[-1]:  # one threshold: a binomial count, exactly
            rates = self.classes.rates_at(lows[0])
            return weights[0] * rates, weights[0] ** 2 * rates * (1 - rates)
        return self.classes.moments(self.respond(lows, highs, weights))


class FittedCurve(StepCurve):
    """A class's own family, fitted by maximum likelihood: the delta method with its Fisher information."""

    def __init__(self, classes: Classes, side: int, fitted: type[Parametric]) -> None:
        super().__init__(classes, 1 - side)
        family = classes.families[side]
        if type(family) is not fitted or fitted is Uniform:
            raise NoTheory("the delta method needs a regular fit of the classes' own family")
        assert isinstance(family, Parametric)
        self.neighbours = neighbours_of(family)
        # The steps' sizes cancel in the end, so differences can stand for derivatives.
        slopes = np.array([classes.masses_of(up) - classes.masses_of(down) for up, down in self.neighbours])
        scores = slopes / np.where(self.masses > 1e-11, self.masses, np.inf)
        information = scores @ slopes.T
        if np.linalg.cond(information) > 1e8:
            raise NoTheory("the Fisher information is singular")
        self.influence = np.linalg.solve(information, scores)

    def respond(self, lows: Array, highs: Array, weights: Array) -> Array:
        middles = (lows + highs) / 2
        slopes = np.array([weights @ (down.cdf(middles) - up.cdf(middles)) for up, down in self.neighbours])
        return slopes @ self.influence


class KernelCurve(StepCurve):
    """The true curve, smoothed at the bandwidth that a sample of a given size would get."""

    def __init__(self, classes: Classes, share: float, size: float, smoothing: Smoothing) -> None:
        super().__init__(classes, share)
        self.smoothing = smoothing
        self.width = smoothing.bandwidth * (1 if smoothing.fixed else self._plug_in(size))
        if classes.piled:
            raise NoTheory("the scores are piled, so the random bandwidth and region add much to a kernel's variance")
        self._latest: tuple[Array, Array] = np.empty(0), np.empty(0)  # the argument and the result of `_beyond`
        # Per cell, the share of a kernel above the support's lower end, and above its upper end.
        self.first: Any = np.ones(len(self.masses))
        self.last: Any = 0
        if smoothing.unit:
            self.first, self.last = self._beyond(np.array([0.0, 1.0]))
        self.total = (self.first - self.last) @ self.masses

    def _plug_in(self, m: float) -> float:
        """Follow the two-stage rule with each sum over pairs replaced by its expectation."""
        edges, middles = self.classes.edges, self.classes.middles
        below = np.r_[0, np.cumsum(self.masses)]
        squares = self.masses * (middles - self.masses @ middles) ** 2
        if not self.classes.has_variance(self.masses):
            raise NoTheory("the integral for the scores' variance, and so the bandwidth, does not converge")
        low, high = np.interp([FAR_TAIL, 1 - FAR_TAIL], below, edges)
        sd = math.sqrt(squares.sum())
        psi = -15 / (16 * math.sqrt(math.pi))  # for scores in units of sd
        for order in (4, 2):
            taps = normal_derivative(order, np.arange(-_REACH, _REACH + 1) / _NODES_PER_PILOT)
            at_zero = taps[_REACH]
            pilot = (-2 * at_zero / (m * psi)) ** (1 / (order + 3))
            step = sd * pilot / _NODES_PER_PILOT
            nodes = (high - low) / step
            if nodes > _MAX_NODES:
                raise NoTheory("the bandwidth is too small for the integrals to converge")
            lattice = low + step * np.arange(-1, nodes + 2)
            weights = np.diff(np.interp(lattice, edges, below))
            pairs = weights @ np.convolve(weights, taps)[_REACH:-_REACH]
            psi = (at_zero / m + (1 - 1 / m) * pairs) / pilot ** (order + 1)  # one pair in m is a score with itself
        return sd * (-1 / (math.sqrt(math.pi) * m * psi)) ** (1 / 3)

    def _beyond(self, thresholds: Array) -> Array:
        """Return, by threshold and cell, the share of a score's kernel that lies above the threshold."""
        latest_thresholds, shares = self._latest
        if not np.array_equal(thresholds, latest_thresholds):
            shares = self._unmirrored(thresholds)
            if self.smoothing.unit and self.smoothing.reflect:
                shares += 2 - self._unmirrored(-thresholds) - self._unmirrored(2 - thresholds)
            self._latest = thresholds, shares
        return shares

    def _unmirrored(self, thresholds: Array) -> Array:
        # A cell's own width adds to the kernel's, so that cells wider than the bandwidth make no ripples.
        spread = np.sqrt(self.width**2 + np.diff(self.classes.edges) ** 2 / 12)
        if self.smoothing.kernel == "gaussian":
            return normal_shares(self.classes.middles, spread, thresholds)
        return kernel_cdf(self.smoothing.kernel, (self.classes.middles - thresholds[:, None]) / spread)

    def at(self, thresholds: Array) -> Array:
        inside = thresholds.clip(0, 1) if self.smoothing.unit else thresholds
        return (self._beyond(inside) @ self.masses - np.sum(self.last * self.masses)) / self.total

    def respond(self, lows: Array, highs: Array, weights: Array) -> Array:
        middles = (lows + highs) / 2
        level = weights @ self.at(middles)
        _, beyond = self._latest  # `at` has just left them there
        return (weights @ beyond - weights.sum() * self.last - level * (self.first - self.last)) / self.total


def normal_shares(means: Array, deviations: Array, thresholds: Array) -> Array:
    """Return, by threshold and distribution, the share of a normal distribution that lies above the threshold."""
    return _normal_shares(means, 1 / deviations, np.ascontiguousarray(thresholds, float), _NORMAL_TABLE)


@kernel
def _normal_shares(means: Array, scales: Array, thresholds: Array, table: Array) -> Array:
    """Three terms of Taylor's series from the nearest tabulated value are within 10⁻¹², and quicker than SciPy."""
    shares = np.empty((len(thresholds), len(means)))
    for i in range(len(thresholds)):
        for j in range(len(means)):
            z = min(max((means[j] - thresholds[i]) * scales[j], -_FARTHEST), _FARTHEST)
            steps = np.rint(z * _STEPS)
            row, nearest = min(np.uint64(steps + _FARTHEST * _STEPS), np.uint64(len(table) - 1)), steps / _STEPS
            d = z - nearest
            rise = d * (1 + d * (-0.5 * nearest + d * (nearest * nearest - 1) * (1 / 6)))
            shares[i, j] = table[row, 0] + table[row, 1] * rise
    return shares


class Swept(NamedTuple):
    """The limiting curves of a sweep, and the small stretches that make up its region."""

    rates: Sequence[StepCurve]  # tpr and fpr
    test: StepCurve
    lows: Array
    highs: Array
