"""A median sweep in large samples: the median of a Gaussian process over the swept thresholds.

The process is Z(θ) = (√A U(F⁺(θ)) + √B V(F⁻(θ))) / Δ(θ), for independent Brownian bridges U and V. Its median is
simulated on 4,096 fixed paths at 64 thresholds. SORD weighs the thresholds by abs(Δ) dθ, and FMM by abs(Δ) dG, where G
is the distribution of the validation scores.
"""

from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from simstudy._utils.types import Array
from simstudy.theory._classes import Classes, Setting
from simstudy.theory._median_thresholds import Thresholds

_THRESHOLDS = 64
_CENTRAL = slice(_THRESHOLDS // 2 - 1, _THRESHOLDS // 2 + 1)  # the two places whose mean is a sorted path's median
_PATHS = 4096
_COARSE_STEPS = 16  # the median's weights are interpolated between so many, as their counts are noisy


@cache
def fixed_normals(paths: int, count: int) -> Array:
    """Return normal numbers whose sample covariance is exactly the identity."""
    normals = np.random.default_rng(0).standard_normal((paths, count))
    return normals @ np.linalg.inv(np.linalg.cholesky(normals.T @ normals / paths)).T


def bridges(classes: Classes, first: Array, second: Array) -> Array:
    """Return, for one item of each class, the covariances of its being above these and above those thresholds."""
    below = [(family.cdf(first), family.cdf(second)) for family in classes.families]
    return np.array([np.minimum.outer(*pair) - np.outer(*pair) for pair in below])


def error_factor(classes: Classes, setting: Setting, thresholds: Array) -> Array:
    """Return the Cholesky factor of the errors of the adjusted count."""
    gap = classes.gap(thresholds)
    covariance = np.tensordot(setting.weights(), bridges(classes, thresholds, thresholds), 1) / np.outer(gap, gap)
    ridge = 1e-9 * covariance.max() + 1e-300  # thresholds with the same rates make the covariance singular
    return np.linalg.cholesky(covariance + np.eye(len(thresholds)) * ridge)


def median_variance(classes: Classes, setting: Setting, swept: Thresholds) -> float:
    factor = error_factor(classes, setting, swept.standing_for(_THRESHOLDS))
    # The best linear mean of the path is independent of the rest and shifts the median one for one. Its variance is
    # exact, so only the median of the rest is left to the paths.
    direction = np.linalg.solve(factor, np.ones(_THRESHOLDS))
    largest = np.abs(direction).max()
    length = np.linalg.norm(direction / largest) * largest  # scaled, or the squares might overflow
    rest = fixed_normals(_PATHS, _THRESHOLDS) @ (factor - direction / length / length).T
    rest.sort()
    medians = rest[:, _CENTRAL].mean(axis=1)
    return (1 / length) ** 2 + float(np.mean(medians**2)) + setting.count_variance


def median_below(classes: Classes, setting: Setting, swept: Thresholds, thresholds: Array) -> Array:
    """Return the probability that the median is taken below each of these rising thresholds.

    By Stein's lemma those probabilities are the weights of the mean that is nearest to the median.
    """
    paths = fixed_normals(8 * _PATHS, _THRESHOLDS) @ error_factor(classes, setting, swept.standing_for(_THRESHOLDS)).T
    central = np.argsort(paths)[:, _CENTRAL]
    totals = np.r_[0, np.cumsum(np.bincount(central.ravel(), minlength=_THRESHOLDS))] / central.size
    # A monotone interpolator would put a false notch into the peak of the density.
    smooth = CubicSpline(np.linspace(0, 1, _COARSE_STEPS + 1), totals[:: _THRESHOLDS // _COARSE_STEPS])
    return np.maximum.accumulate(smooth(swept.share_below(thresholds)).clip(0, 1))
