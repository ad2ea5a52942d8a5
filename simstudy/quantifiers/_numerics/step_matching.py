"""The loops of the methods that match step curves. Each works on the empirical `RateTable`.

Between two neighbouring thresholds the curves are flat, with the values that they have at the upper one.
"""

import numpy as np

from simstudy._utils.jit import helper, kernel, summing
from simstudy._utils.types import Array
from simstudy.quantifiers._numerics.ranks import write_ranks

_TIE = 1e-12  # of the total weight. Widths such as 0.3 - 0.2 and 0.2 - 0.1 differ by rounding alone.


@summing
def _weights_around(values: Array, weights: Array, pivot: float) -> tuple[float, float]:
    """Return the weight of the values below the pivot, and that of those at or below it."""
    below = up_to = 0.0
    for i in range(len(values)):
        weight = weights[i]
        below += weight if values[i] < pivot else 0.0
        up_to += weight if values[i] <= pivot else 0.0
    return below, up_to


@helper
def _keep_side(values: Array, weights: Array, pivot: float, sign: float) -> int:
    """Move the values above the pivot or, with a negative sign, below it to the front, and count them."""
    kept, limit = np.uint64(0), sign * pivot
    for i in range(len(values)):
        value, weight = values[i], weights[i]
        values[kept], weights[kept] = value, weight  # it stays only where the counter moves on
        kept += np.uint64(sign * value > limit)
    return int(np.int64(kept))


@helper
def _weighted_median(values: Array, weights: Array) -> float:
    """Return the weighted median, or NaN without any weight. Values without weight must be infinite.

    Quickselect, which overwrites both arrays. `wanted` is how much of the remaining weight lies below the median, and
    `following` the least value that was dropped above. If a value ends at half the weight exactly, every number up to
    the next is a median, and the middle is taken.
    """
    count = len(values)
    total, _ = _weights_around(values, weights, np.inf)
    wanted, slack = total / 2, _TIE * total
    following = np.inf
    while total > 0:
        a, b, c = values[count // 4], values[count // 2], values[3 * count // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        below, up_to = _weights_around(values[:count], weights[:count], pivot)
        if below > 0 and below >= wanted - slack:
            count, following = _keep_side(values[:count], weights[:count], pivot, -1.0), pivot
        elif up_to > wanted + slack:
            return pivot
        else:
            count = _keep_side(values[:count], weights[:count], pivot, 1.0)
            if up_to >= wanted - slack or not count:
                for i in range(count):
                    following = min(following, values[i])
                return (pivot + following) / 2
            wanted -= up_to
    return np.nan


@kernel
def gap_weighted_medians(
    tests: Array, thresholds: Array, count: Array, tpr: Array, fpr: Array, scale: float, by_width: bool
) -> Array:
    """Return each row's median adjusted count over the thresholds, weighted by the size of the gap.

    With `by_width`, the test scores are thresholds too, and each weighs by the distance from the one before it as well.
    """
    rows, n = tests.shape
    medians = np.empty(rows)
    values, weights = np.empty(thresholds.shape[1] + n), np.empty(thresholds.shape[1] + n)
    ranks = np.empty(max(thresholds.shape[1], n), np.uint32)
    x = np.full(n + 1, -np.inf)  # the scores start at place 1, so that each has one before it
    per_score = scale / n
    for row in range(rows):
        own = row % len(count)
        at, t, f, used = thresholds[own], tpr[own], fpr[own], count[own]
        write_ranks(tests[row], at[:used], ranks)
        for k in range(used):
            values[k], weights[k] = ((n - np.float64(ranks[k])) * per_score - f[k]) / (t[k] - f[k]), abs(t[k] - f[k])
        if by_width:
            for j in range(n):
                x[j + 1] = tests[row, j]
            for k in range(1, used):  # the gap is 0 at the lowest threshold
                weights[k] *= at[k] - max(at[k - 1], x[ranks[k]])
            write_ranks(at[:used], tests[row], ranks)
            for j in range(n):
                upper = np.uint64(ranks[j])
                gap, width = t[upper] - f[upper], x[j + 1] - max(x[j], at[upper - np.uint64(upper > 0)])
                values[used + j] = ((n - j) * per_score - f[upper]) / gap
                weights[used + j] = abs(gap) * width if x[j + 1] < at[upper] else 0.0  # else a threshold stands for it
            used += n
        for k in range(used):
            values[k] = values[k] if weights[k] > 0 else np.inf
        medians[row] = _weighted_median(values[:used], weights[:used])
    return medians


@kernel
def gap_integrals(thresholds: Array, count: Array, tpr: Array, fpr: Array, scale: float) -> tuple[Array, Array]:
    """Return the integral of the gap up to each threshold, less that of gap * fpr; and that of the squared gap."""
    heights, squares = np.zeros(thresholds.shape), np.zeros(len(count))
    for row in range(len(count)):
        offset = 0.0
        for k in range(1, count[row]):
            gap = (tpr[row, k] - fpr[row, k]) / scale
            area = gap * (thresholds[row, k] - thresholds[row, k - 1])
            heights[row, k] = heights[row, k - 1] + area
            offset += area * (fpr[row, k] / scale)
            squares[row] += area * gap
        for k in range(count[row]):
            heights[row, k] -= offset
    return heights, squares


@kernel
def energy_scores(
    samples: Array, thresholds: Array, count: Array, tpr: Array, fpr: Array, scale: float, heights: Array
) -> Array:
    """Return, for each sorted score, the height from `gap_integrals`. It is linear between the thresholds."""
    g = np.empty((max(len(samples), len(count)), samples.shape[1]))
    ranks = np.empty(samples.shape[1], np.uint32)
    for row in range(len(g)):
        own, x = row % len(count), samples[row % len(samples)]
        write_ranks(thresholds[own, : count[own]], x, ranks)
        for i in range(len(x)):
            k = int(np.int64(ranks[i]))
            last = np.uint64(max(k - 1, 0))  # the gap is 0 at the lowest threshold, and in the padding
            gap = (tpr[own, np.uint64(k)] - fpr[own, np.uint64(k)]) / scale
            g[row, i] = heights[own, last] + gap * (x[i] - thresholds[own, last])
    return g
