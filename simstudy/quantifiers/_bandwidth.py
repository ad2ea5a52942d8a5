"""Two-stage plug-in bandwidths, for distribution functions and for densities."""

import math

import numpy as np
from numpy.polynomial import hermite_e

from simstudy._jit import helper, kernel, summing
from simstudy._types import Array
from simstudy.quantifiers._binning import cluster_end, lattice_weights

_ROOT_PI = math.sqrt(math.pi)


def normal_derivative(order: int, z: Array) -> Array:
    """Return an even derivative of the standard normal density."""
    return hermite_e.hermeval(z, [0] * order + [1]) * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)


# Higher derivatives wiggle more and reach farther, so they get more nodes per pilot bandwidth, and more lags.
_NODES_2, _NODES_4, _NODES_6 = 4, 5, 8
_TAPS_2 = normal_derivative(2, np.arange(6 * _NODES_2) / _NODES_2)
_TAPS_4 = normal_derivative(4, np.arange(7 * _NODES_4) / _NODES_4)
_TAPS_6 = normal_derivative(6, np.arange(8 * _NODES_6) / _NODES_6)


@summing
def _relative_sd(x: Array) -> float:
    """Return the standard deviation over the range, which neither overflows nor underflows."""
    origin, scale = x[0], 1 / (x[-1] - x[0])
    total = squares = 0.0
    for i in range(len(x)):
        total += (x[i] - origin) * scale
    mean = total / len(x)
    for i in range(len(x)):
        squares += ((x[i] - origin) * scale - mean) ** 2
    return math.sqrt(squares / (len(x) - 1))


@summing
def _lagged_product(weights: Array, lagged: Array, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += weights[i] * lagged[i]
    return total


@helper
def _pair_mean(x: Array, step: float, taps: Array) -> float:
    """Return the mean over all pairs of scores of an even function, given at whole steps."""
    total, first = 0.0, 0
    while first < len(x):
        last = cluster_end(x, first, step, len(taps))
        weights = lattice_weights(x[first:last], step, 1)
        for lag in range(min(len(taps), len(weights))):
            total += (2 if lag else 1) * taps[lag] * _lagged_product(weights, weights[lag:], len(weights) - lag)
        first = last
    return total / len(x) ** 2


@kernel
def distribution_bandwidths(samples: Array) -> Array:
    """Return each sorted row's bandwidth for its distribution function, or 0 where it has no spread."""
    rows, m = samples.shape
    bandwidths = np.zeros(rows)
    for row in range(rows):
        x = samples[row]
        if x[-1] - x[0] > 1e-290:
            # Each psi is kept times the power of its pilot bandwidth that frees it of the scores' scale.
            sd = _relative_sd(x) * (x[-1] - x[0])
            g4 = sd * (2 * _TAPS_4[0] * 16 * _ROOT_PI / (15 * m)) ** (1 / 7)
            g2 = g4 * (-2 * _TAPS_2[0] / (m * _pair_mean(x, g4 / _NODES_4, _TAPS_4))) ** (1 / 5)
            bandwidths[row] = g2 * (-1 / (_ROOT_PI * m * _pair_mean(x, g2 / _NODES_2, _TAPS_2))) ** (1 / 3)
    return bandwidths


def density_bandwidths(samples: Array) -> Array:
    """Return each sorted row's bandwidth for its density (Wand and Jones), or 0 where it has no spread."""
    lower, upper = np.quantile(samples, [0.25, 0.75], axis=1)
    return _density_bandwidths(samples, (upper - lower) / 1.349)


@kernel
def _density_bandwidths(samples: Array, robust_sd: Array) -> Array:
    rows, m = samples.shape
    bandwidths = np.zeros(rows)
    for row in range(rows):
        x = samples[row]
        if x[-1] - x[0] > 1e-290:
            sd = _relative_sd(x) * (x[-1] - x[0])
            scale = min(sd, robust_sd[row]) if robust_sd[row] > 1e-290 else sd
            g6 = scale * (-2 * _TAPS_6[0] * 32 * _ROOT_PI / (105 * m)) ** (1 / 9)
            g4 = g6 * (-2 * _TAPS_4[0] / (m * _pair_mean(x, g6 / _NODES_6, _TAPS_6))) ** (1 / 7)
            bandwidths[row] = g4 * (1 / (2 * _ROOT_PI * m * _pair_mean(x, g4 / _NODES_4, _TAPS_4))) ** (1 / 5)
    return bandwidths
