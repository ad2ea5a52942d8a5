"""The bias of a median sweep, to order 1/n: five small departures from the median of a Gaussian process.

X is the first-order error of the adjusted count at some thresholds. Each departure is a mean over fixed paths of X.
Another Gaussian error E enters by its mean given the path, Cov(E, X) Y, with Y = Var(X)⁻¹ X.

Let w be the density of the threshold at which the median is taken, Δ the gap, and δΔ its error. The five terms are:

1. Own count. A score that serves as a threshold counts itself, so its sample's curve is half a step too high there. For
   MS that is ∫ w / (2nΔ) dθ, and most of its bias. Over validation scores, 1/n becomes -α/n⁺ at a positive and -(1 -
   α)/n⁻ at a negative. SORD has none.
2. Noisy gap. The error is divided by the estimated gap, which shares the validation scores with it. That is minus the
   mean of X δΔ/Δ at the median's threshold.
3. Noisy weights. The thresholds are scores, so they lie more densely where the curves are steeper by chance. That is
   the mean of ∫ sign(X - median) dν / (2p), for the error ν of the thresholds' weights and the density p of the path at
   its median.
4. Moving ends. The region grows where the estimated gap is too high. That is the same, with ν = δΔ g / abs(f⁺ - f⁻) at
   each end, for the density g of the swept scores.
5. Skew. A count is skewed, so its median is not its mean. That is the first term of the Edgeworth series, in which the
   third cumulant of the positives weighs α/n² - α³/(n⁺)², and likewise for the negatives.

The means are over 2,048 paths at 32 thresholds, which leaves noise of 1% or 2%.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from simstudy._utils.types import Array
from simstudy.theory._classes import Classes, NoTheory, Setting
from simstudy.theory._median import bridges, error_factor, fixed_normals
from simstudy.theory._median_thresholds import Thresholds
from simstudy.theory._sweeps import region_margin

_THRESHOLDS = 32
_PATHS = 2048
_LEAST_MARGIN = 3  # standard errors by which the greatest gap must exceed min_gap
_GAP = np.array([1.0, -1.0, 0.0])  # tpr - fpr, from tpr, fpr and the count


def median_bias(classes: Classes, setting: Setting, swept: Thresholds) -> float:
    if swept.has_random_gap:
        raise NoTheory("an optimal gap follows the samples' noise, which adds a bias of its own")
    if swept.min_gap is not None and region_margin(classes, setting, swept.min_gap) < _LEAST_MARGIN:
        raise NoTheory("the greatest gap is within three standard errors of min_gap, too near for the median's bias")
    paths = _Paths(classes, setting, swept)
    if swept.min_gap is None and swept.gaps is None and paths.gaps.min() < 0 < paths.gaps.max():
        raise NoTheory("the gap changes its sign among the thresholds, where the median's bias has no expansion")
    bias = paths.own_count() + paths.noisy_gap() + paths.noisy_weights() + paths.skew()
    if not np.isfinite(bias):
        raise NoTheory("an integral in the median's bias does not converge")
    return bias


class _Paths:
    def __init__(self, classes: Classes, setting: Setting, swept: Thresholds) -> None:
        self._classes, self._setting, self._swept = classes, setting, swept
        self._shares = np.array([setting.alpha, 1 - setting.alpha])
        self._sizes = np.array([setting.n_pos, setting.n_neg])
        self._thresholds = swept.standing_for(_THRESHOLDS)
        self._edges = swept.quantiles(np.linspace(0, 1, _THRESHOLDS + 1))  # of the cells that they stand for
        self.gaps = classes.gap(self._thresholds)
        normals, factor = fixed_normals(_PATHS, _THRESHOLDS), error_factor(classes, setting, self._thresholds)
        self._x = normals @ factor.T
        self._y = normals @ solve_triangular(factor, np.eye(_THRESHOLDS), lower=True)
        # The two thresholds whose mean is each path's median, and the path's values there.
        self._central = np.argsort(self._x)[:, _THRESHOLDS // 2 - 1 : _THRESHOLDS // 2 + 1]
        self._central_x = np.take_along_axis(self._x, self._central, axis=1)
        self._median_weights = np.bincount(self._central.ravel(), minlength=_THRESHOLDS) / self._central.size

    def _at_medians(self, factors: Array | float) -> sparse.csc_array:
        """Return, by threshold and path, the chance of that path with its median there, times some factors."""
        chances = np.broadcast_to(factors / self._central.size, self._central.shape).ravel()
        starts = np.arange(0, self._central.size + 1, 2)
        return sparse.csc_array((chances, self._central.ravel(), starts), shape=(_THRESHOLDS, _PATHS))

    def own_count(self) -> float:
        """A score that serves as a threshold counts itself, so its sample's curve is half a step too high there."""
        sources, steps = self._swept.sources, self._shares / self._sizes
        by_class = sources[:2, None] * np.diff([family.cdf(self._edges) for family in self._classes.families])
        of_validation = np.nan_to_num(steps @ by_class / by_class.sum(axis=0))
        errors = (sources[2] / self._setting.n_test - of_validation) / (2 * self.gaps)
        return float(self._median_weights @ errors)

    def noisy_gap(self) -> float:
        """The error is divided by the estimated gap, which shares the validation scores with it."""
        with_median = self._at_medians(self._central_x) @ self._y
        return -float((with_median * self._covariances(_GAP, self._thresholds)).sum(axis=1) @ (1 / self.gaps))

    def noisy_weights(self) -> float:
        """More weight in a cell pulls the median towards the path's value there, by half a place per whole cell."""
        swept = self._swept
        changes = self._changes_in_amounts() + self._changes_at_ends()
        if swept.gaps is not None:
            changes *= np.abs(self.gaps)[:, None]
            changes += self._covariances(_GAP, self._thresholds) / self.gaps[:, None] * swept.masses.sum() / _THRESHOLDS
        sides = np.sign(self._x - self._central_x.mean(axis=1, keepdims=True))
        pulls = sides.T @ (np.diff(self._central_x) / 2 * self._y) / _PATHS
        return float((pulls * changes).sum() * _THRESHOLDS / swept.masses.sum())

    def skew(self) -> float:
        """The first term of the Edgeworth series: counts are skewed, and so a median of them is off centre."""
        bias = 0.0
        thirds = self._shares / self._setting.n_test**2 - self._shares**3 / self._sizes**2
        # What an item adds to X depends only on how many of the thresholds it passes.
        passes = np.tri(_THRESHOLDS + 1, _THRESHOLDS, -1)
        chances = self._at_medians(1.0)
        for third, family in zip(thirds, self._classes.families, strict=True):
            below = family.cdf(self._thresholds)
            influences = (passes - (1 - below)) / self.gaps
            projections = self._y @ influences.T
            with_median = (chances @ np.square(projections, out=projections)).T
            with_median -= np.outer(with_median.sum(axis=1), self._median_weights)
            bias += third / 6 * np.diff(below, prepend=0, append=1) @ (influences * with_median).sum(axis=1)
        return bias

    def _covariances(self, mix: Array, thresholds: Array) -> Array:
        """Return those of X with the error of a weighted sum of tpr, fpr and the count, a row per threshold."""
        by_class = self._shares * (mix[2] / self._setting.n_test - mix[:2] / self._sizes)
        return np.tensordot(by_class, bridges(self._classes, thresholds, self._thresholds), 1) / self.gaps

    def _changes_in_amounts(self) -> Array:
        """Return the covariances of X with the share of the swept scores in each cell."""
        changes = np.zeros((_THRESHOLDS, _THRESHOLDS))
        for low, high in self._swept.parts():
            changes -= np.diff(self._covariances(self._swept.sources, self._edges.clip(low, high)), axis=0)
        return changes

    def _changes_at_ends(self) -> Array:
        """The same for the scores that a region takes in at its ends, where the estimated gap is too high."""
        changes, swept = np.zeros((_THRESHOLDS, _THRESHOLDS)), self._swept
        if swept.min_gap is None:
            return changes
        ends = swept.parts().ravel()
        pos, neg = (family.pdf(ends) for family in self._classes.families)
        share = swept.sources[0] + swept.sources[2] * self._setting.alpha
        amounts = (share * pos + (1 - share) * neg) / np.abs(pos - neg)  # per unit of the gap
        nearest = np.abs(ends[:, None] - self._thresholds).argmin(axis=1)
        np.add.at(changes, nearest, amounts[:, None] * self._covariances(_GAP, ends))
        return changes
