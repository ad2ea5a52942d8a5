"""Integrals of the adjusted count over a region, where it is C u - v. See `region` for the pieces, u and v."""

import math

import numpy as np

from simstudy._utils.jit import kernel, summing
from simstudy._utils.types import Array
from simstudy.quantifiers._numerics.curves import NARROWEST, cubic_before, density_of, row_of, value_of
from simstudy.quantifiers._numerics.region import HIGH, LOW, U, V, integral, quadratic

# The rows of a result: the integrals of AC, of 1, of AC times the weight, and of the test density.
FLAT, LENGTH, WEIGHTED, MASS = range(4)
_GAUSS = (0.5 - 0.5 / math.sqrt(3), 0.5 + 0.5 / math.sqrt(3))  # Gauss's two nodes on [0, 1]; each weighs 1/2


@summing
def _smooth_integrals(pieces: Array, counts: Array, weights: Array, same: bool) -> tuple[float, float, float, float]:
    """Each piece is cut at the knots of both curves. If they are the `same`, one walk serves both.

    On a stretch (a, b) the integrands are then polynomials, and two Gauss nodes take their integrals. `count` and
    `weight` are the cubics that hold from a up to `change`.
    """
    flat = length = weighted = mass = 0.0
    i = j = 0
    count = weight = cubic_before(counts, 0)
    change = -np.inf  # the next knot of either curve
    for k in range(len(pieces)):
        low, high = pieces[k, LOW], pieces[k, HIGH]
        a = low
        scale = 1 / max(high - low, NARROWEST)
        length += high - low
        while a < high:
            if change <= a:
                while i < len(counts) and counts[i, 0] <= a:
                    i += 1
                count = weight = cubic_before(counts, i)
                change = counts[i, 0] if i < len(counts) else np.inf
                if not same:
                    while j < len(weights) and weights[j, 0] <= a:
                        j += 1
                    weight = cubic_before(weights, j)
                    change = min(change, weights[j, 0]) if j < len(weights) else change
            b = min(high, change)
            for node in _GAUSS:
                x = a + (b - a) * node
                t = (x - low) * scale
                adjusted = value_of(count, x) * quadratic(pieces, k, U, t) - quadratic(pieces, k, V, t)
                density = density_of(weight, x) * (b - a)
                flat += adjusted * (b - a)
                weighted += adjusted * density
                mass += density
            a = b
    return flat / 2, length, weighted / 2, mass / 2


@kernel
def integrate_smooth(
    start: Array, all_pieces: Array, count_start: Array, all_counts: Array, weight_start: Array, all_weights: Array
) -> Array:
    """Integrate with a curve C, and weights that are minus the slope of a continuous curve, which may be C."""
    sums = np.empty((4, len(count_start) - 1))
    same = all_counts.ctypes.data == all_weights.ctypes.data
    for row in range(sums.shape[1]):
        pieces = row_of(start, all_pieces, row)
        counts, weights = row_of(count_start, all_counts, row), row_of(weight_start, all_weights, row)
        found = _smooth_integrals(pieces, counts, weights, same)
        sums[FLAT, row], sums[LENGTH, row], sums[WEIGHTED, row], sums[MASS, row] = found
    return sums


@kernel
def integrate_steps(start: Array, all_pieces: Array, tests: Array, weigh: bool) -> Array:
    """Integrate with the step curve C. A jump weighs its height, and takes C at its middle.

    C u is the mean over the test scores of u up to that score. So a score within a piece adds the integral of u up to
    itself, and each of the n - i scores above the piece adds the whole. Only with `weigh` are WEIGHTED and MASS summed.
    """
    rows, n = tests.shape
    sums = np.zeros((4, rows))
    for row in range(rows):
        pieces, x = row_of(start, all_pieces, row), tests[row]
        flat = length = weighted = mass = 0.0
        i = 0
        for k in range(len(pieces)):
            low, high = pieces[k, LOW], pieces[k, HIGH]
            scale = 1 / max(high - low, NARROWEST)
            partial = 0.0
            while i < n and x[np.uint64(i)] <= low:
                i += 1
            while i < n and x[np.uint64(i)] <= high:
                t = (x[np.uint64(i)] - low) * scale
                partial += integral(pieces, k, U, t)
                if weigh:  # over tied scores, these counts average to the middle of their jump
                    weighted += (n - i - 0.5) / n * quadratic(pieces, k, U, t) - quadratic(pieces, k, V, t)
                    mass += 1
                i += 1
            flat += (partial + (n - i) * integral(pieces, k, U, 1.0)) / n - integral(pieces, k, V, 1.0)
            length += high - low
        sums[FLAT, row], sums[LENGTH, row] = flat, length
        sums[WEIGHTED, row], sums[MASS, row] = weighted / n, mass / n
    return sums


@kernel
def flat_scores(start: Array, all_pieces: Array, samples: Array) -> Array:
    """Return SCS's function g of each score: the mean over the region of (1{score >= θ} - fpr) / gap.

    That is the integral of u up to the score, less the whole integral of v, over the region's length. As the walk goes
    up the sorted scores, `below` holds the integral of u over the pieces that it has passed, less that of v.
    """
    g = np.empty((max(len(samples), len(start) - 1), samples.shape[1]))
    for row in range(len(g)):
        pieces, x = row_of(start, all_pieces, row), samples[row % len(samples)]
        length = below = 0.0
        for k in range(len(pieces)):
            length += pieces[k, HIGH] - pieces[k, LOW]
            below -= integral(pieces, k, V, 1.0)
        k = 0
        for i in range(len(x)):
            while k < len(pieces) and pieces[k, HIGH] <= x[i]:
                below += integral(pieces, k, U, 1.0)
                k += 1
            part = 0.0
            if k < len(pieces) and x[i] > pieces[k, LOW]:
                part = integral(pieces, k, U, (x[i] - pieces[k, LOW]) / (pieces[k, HIGH] - pieces[k, LOW]))
            g[row, i] = (below + part) / length
    return g


@kernel
def weighted_scores(start: Array, all_pieces: Array, weight_start: Array, all_weights: Array, samples: Array) -> Array:
    """Return CS's function g of each score, with weights from the drop of a curve.

    As `flat_scores`, but the walk stops at each sorted score, and a stretch (a, b) weighs what the curve drops over it,
    with u and v taken at its middle. `below` sums u up to a, `offset` sums v, and `mass` sums the weights.
    """
    g = np.empty((len(weight_start) - 1, samples.shape[1]))
    for row in range(len(g)):
        pieces, x = row_of(start, all_pieces, row), samples[row % len(samples)]
        weights = row_of(weight_start, all_weights, row)
        i = j = 0
        below = offset = mass = 0.0
        for k in range(len(pieces)):
            low, high = pieces[k, LOW], pieces[k, HIGH]
            a = low
            while j < len(weights) and weights[j, 0] <= a:
                j += 1
            level = value_of(cubic_before(weights, j), a)
            while a < high:
                while i < len(x) and x[i] <= a:
                    g[row, i] = below
                    i += 1
                b = min(high, x[i]) if i < len(x) else high
                while j < len(weights) and weights[j, 0] <= b:
                    j += 1
                drop = level - value_of(cubic_before(weights, j), b)
                t = ((a + b) / 2 - low) / (high - low)
                below += drop * quadratic(pieces, k, U, t)
                offset += drop * quadratic(pieces, k, V, t)
                level -= drop
                mass += drop
                a = b
        for rest in range(len(x)):  # the scores from i on have the whole region below them
            g[row, rest] = ((g[row, rest] if rest < i else below) - offset) / mass
    return g
