"""Kernel estimates of the share of scores at or above each threshold."""

import math
import re
from typing import NamedTuple

import numpy as np
from scipy import special

from simstudy._utils.errors import InputError, is_number
from simstudy._utils.jit import helper, kernel, summing
from simstudy._utils.types import Array
from simstudy.quantifiers._numerics.bandwidth import distribution_bandwidths, normal_derivative
from simstudy.quantifiers._numerics.binning import cluster_end, lattice_weights
from simstudy.quantifiers._numerics.curves import Curves, cubic_before, density_of, value_of, with_room, write_steps

_LEAST_WIDTH = 2e-14  # of the largest score's size: about a hundred units in its last place
_USUAL_KNOTS = 160  # per row; the buffer grows if there are more


class Smoothing(NamedTuple):
    """How scores are smoothed. `bandwidth` multiplies the plug-in value, unless it is `fixed`."""

    unit: bool
    bandwidth: float = 1.0
    fixed: bool = False
    kernel: str = "gaussian"
    reflect: bool = False


def parse_bandwidth(option: object) -> tuple[float, bool]:
    """Read ``"plugin"``, ``0.05`` or ``"2x"`` as a number, and whether that is the bandwidth itself."""
    if is_number(option) and option > 0:  # type: ignore[operator]
        return float(option), True  # type: ignore[arg-type]
    if option == "plugin":
        return 1.0, False
    multiple = re.fullmatch(r"(\d*\.?\d+) ?(x|\* ?plugin)", str(option))
    if multiple and float(multiple[1]) > 0:
        return float(multiple[1]), False
    raise InputError(f"bandwidth={option!r} is not allowed. Give plugin, a number above 0, or a multiple such as 0.5x.")


def kernel_cdf(name: str, z: Array) -> Array:
    """Return the distribution function of a kernel with standard deviation 1."""
    if name == "gaussian":
        return special.ndtr(z)
    u = np.clip(z / math.sqrt(5), -1, 1)
    return 0.5 + 0.75 * u - 0.25 * u**3


def _taps(name: str, z: Array) -> tuple[Array, Array]:
    density = normal_derivative(0, z) if name == "gaussian" else 0.75 * np.maximum(1 - z * z / 5, 0) / math.sqrt(5)
    return kernel_cdf(name, z), density


# The step in bandwidths, and the steps to each side. Epanechnikov's corners need the finer lattice.
# Each kernel has a multiple of five taps.
_LATTICES = {"gaussian": (0.42, 12), "epanechnikov": (math.sqrt(5) / 22, 22)}
_TAPS = {name: _taps(name, step * np.arange(-reach, reach + 1)) for name, (step, reach) in _LATTICES.items()}
_FINE_STEP, _FINE_REACH = 0.15, 42
_FINE_TAPS = _taps("gaussian", _FINE_STEP * np.arange(-_FINE_REACH, _FINE_REACH + 1))


def bandwidths(samples: Array, smoothing: Smoothing) -> Array:
    """Return each sorted row's bandwidth: 0 for a row that keeps its step curve."""
    if smoothing.fixed:
        return resolvable(samples, np.where(samples[:, -1] > samples[:, 0], smoothing.bandwidth, 0.0))
    return resolvable(samples, smoothing.bandwidth * distribution_bandwidths(samples))


def resolvable(samples: Array, widths: Array) -> Array:
    """Set to 0 the bandwidths that are lost in the rounding of the scores."""
    largest = np.maximum(np.abs(samples[:, 0]), np.abs(samples[:, -1]))
    return np.where(widths > _LEAST_WIDTH * largest, widths, 0.0)


def kernel_curves(samples: Array, widths: Array, smoothing: Smoothing) -> Curves:
    step, _ = _LATTICES[smoothing.kernel]
    cdf_taps, pdf_taps = _TAPS[smoothing.kernel]
    reflect = smoothing.unit and smoothing.reflect
    return Curves(*_kernel_knots(samples, widths, step, cdf_taps, pdf_taps, smoothing.unit, reflect))


def density_curves(samples: Array, widths: Array) -> Curves:
    """Return Gaussian curves on the real line whose slopes, too, are accurate for a few tied scores."""
    return Curves(*_kernel_knots(samples, widths, _FINE_STEP, *_FINE_TAPS, False, False))


@summing
def _correlate(weights: Array, cdf_taps: Array, pdf_taps: Array, shares: Array, densities: Array) -> None:
    """Add the sum of ``cdf_taps[tap] * weights[i + tap]`` to each ``shares[i]``, and likewise for the densities.

    It takes five taps at a time, so that the sums are loaded and stored less often.
    """
    for tap in range(0, len(cdf_taps), 5):
        c0, c1, c2, c3, c4 = cdf_taps[tap], cdf_taps[tap + 1], cdf_taps[tap + 2], cdf_taps[tap + 3], cdf_taps[tap + 4]
        p0, p1, p2, p3, p4 = pdf_taps[tap], pdf_taps[tap + 1], pdf_taps[tap + 2], pdf_taps[tap + 3], pdf_taps[tap + 4]
        w = weights[tap:]
        for i in range(len(shares)):
            w0, w1, w2, w3, w4 = w[i], w[i + 1], w[i + 2], w[i + 3], w[i + 4]
            shares[i] += c0 * w0 + c1 * w1 + c2 * w2 + c3 * w3 + c4 * w4
            densities[i] += p0 * w0 + p1 * w1 + p2 * w2 + p3 * w3 + p4 * w4


@helper
def _write_smooth(
    x: Array, width: float, step: float, cdf_taps: Array, pdf_taps: Array, knots: Array, used: int
) -> tuple[Array, int]:
    """Append the kernel curve of sorted scores, and return the buffer, which may have grown, and its new length.

    Each cluster of scores gets a knot at every node within the kernel's reach of it. The taps weigh the nodes within
    reach of a knot. All weight farther up counts in full: `beyond` sums it, as the knots are written from the top down.
    """
    reach = len(cdf_taps) // 2
    per_score = 1 / len(x)
    first = 0
    while first < len(x):
        last = cluster_end(x, first, step, 2 * reach + 8)  # so far apart, two clusters' knots cannot overlap
        weights = lattice_weights(x[first:last], step, 2 * reach + 2)
        count = len(weights) - 2 * reach
        shares, densities = np.zeros(count), np.zeros(count)
        _correlate(weights, cdf_taps, pdf_taps, shares, densities)
        knots = with_room(knots, used + count + 2)
        out = knots[used : used + count]
        beyond = float(len(x) - last)
        to_slope = -per_score / width
        for i in range(count - 1, -1, -1):
            out[i, 0] = x[first] + (i - reach - 2) * step
            out[i, 1], out[i, 2] = (shares[i] + beyond) * per_score, densities[i] * to_slope
            beyond += weights[i + 2 * reach]
        out[0, 1] = (len(x) - first) / len(x)  # exact, so that the curve is flat between clusters
        used += count
        first = last
    return knots, used


@helper
def _mirrored(x: Array, reach: float) -> Array:
    """Add the images in 0 and in 1 of the scores that lie within reach of them.

    A mirror reverses the order, so both sets of images are written backwards, and the result is sorted too.
    """
    out = np.empty(3 * len(x))
    used = 0
    for i in range(len(x) - 1, -1, -1):
        if x[i] < reach:
            out[used] = -x[i]
            used += 1
    for i in range(len(x)):
        out[used] = x[i]
        used += 1
    for i in range(len(x) - 1, -1, -1):
        if 1 - x[i] < reach:
            out[used] = 2 - x[i]
            used += 1
    return out[:used]


@helper
def _truncate(knots: Array, count: int) -> int:
    """Cut the first `count` knots to [0, 1], rescale the curve to fall from 1 to 0, and return the new count.

    ``knots[low:high]`` lie inside. Where knots are cut off, one at 0 or 1 takes their place, so the curve can be
    rewritten in place: no write gets ahead of the reads.
    """
    low, high = 0, count
    while knots[low, 0] <= 0:
        low += 1
    while knots[high - 1, 0] >= 1:
        high -= 1
    left, right = cubic_before(knots[:count], low), cubic_before(knots[:count], high)
    bottom = value_of(right, 1.0)
    scale = 1 / (value_of(left, 0.0) - bottom)
    used = 0
    if low > 0:
        knots[0, 0], knots[0, 1], knots[0, 2] = 0.0, 1.0, -density_of(left, 0.0) * scale
        used = 1
    for i in range(low, high):
        x, value, slope = knots[i, 0], (knots[i, 1] - bottom) * scale, knots[i, 2] * scale
        knots[used, 0], knots[used, 1], knots[used, 2] = x, value, slope
        used += 1
    if high < count:
        knots[used, 0], knots[used, 1], knots[used, 2] = 1.0, 0.0, -density_of(right, 1.0) * scale
        used += 1
    knots[0, 1] = 1.0
    return used


@kernel
def _kernel_knots(
    samples: Array, widths: Array, step: float, cdf_taps: Array, pdf_taps: Array, unit: bool, reflect: bool
) -> tuple[Array, Array]:
    """Write the rows' curves one after another, and return the fields of `Curves`. `step` is in bandwidths."""
    start = np.zeros(len(samples) + 1, np.int64)
    knots = np.empty((_USUAL_KNOTS * len(samples), 3))
    for row in range(len(samples)):
        x, width, begin = samples[row], widths[row], start[row]
        if width == 0:
            knots = with_room(knots, begin + 2 * len(x))
            start[row + 1] = write_steps(x, knots, begin)
            continue
        if reflect:
            x = _mirrored(x, width * step * len(cdf_taps) / 2)
        knots, end = _write_smooth(x, width, width * step, cdf_taps, pdf_taps, knots, begin)
        if unit:
            end = begin + _truncate(knots[begin:], end - begin)
        start[row + 1] = end
    return start, knots[: start[-1]]
