"""The loops of the methods that match step curves. Each works on the empirical `RateTable`.

Between two neighbouring thresholds the curves are flat, with the values that they have at the upper one.
"""

import numpy as np

from simstudy._utils.jit import helper, kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._numerics.ranks import write_ranks

_TIE = 1e-12  # of the total weight. Widths such as 0.3 - 0.2 and 0.2 - 0.1 differ by rounding alone.
_VALUES, _WEIGHTS = 0, 1


@helper
def _weighted_median(items: Array, count: int, spare: Array) -> float:
    """Return the weighted median of the first `count` items, or NaN for none. Both arrays are overwritten.

    Quickselect, as in `ranks.median`. `wanted` is how much of the remaining items' weight lies below the median, and
    `following` the least value that was dropped above them. If a value ends at half the weight exactly, every number
    up to the next is a median, and the middle is taken.
    """
    total = 0.0
    for i in range(count):
        total += items[_WEIGHTS, i]
    wanted, slack = total / 2, _TIE * total
    following = np.inf
    while count > 0:
        values, weights = items[_VALUES], items[_WEIGHTS]
        high_values, high_weights = spare[_VALUES], spare[_WEIGHTS]
        a, b, c = values[count // 4], values[count // 2], values[3 * count // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        less = more = np.uint64(0)
        below = up_to = 0.0
        for i in range(count):
            value, weight = values[i], weights[i]
            values[less], weights[less] = value, weight
            high_values[more], high_weights[more] = value, weight
            less, more = less + np.uint64(value < pivot), more + np.uint64(value > pivot)
            below, up_to = below + weight * (value < pivot), up_to + weight * (value <= pivot)
        if less and below >= wanted - slack:
            count, following = int(np.int64(less)), pivot
        elif more and up_to < wanted - slack:
            count, wanted = int(np.int64(more)), wanted - up_to
            items, spare = spare, items
        elif up_to > wanted + slack:
            return pivot
        else:
            for i in range(np.int64(more)):
                following = min(following, high_values[i])
            return (pivot + following) / 2
    return np.nan


@kernel
def gap_weighted_medians(
    tests: Array, thresholds: Array, count: Array, tpr: Array, fpr: Array, scale: float, by_width: bool
) -> Array:
    """Return each row's median adjusted count, weighted by the size of the gap.

    It merges the thresholds, at place k, with the test scores, at place j. With `by_width`, each step ends a flat
    stretch that weighs by its width as well. Otherwise only the thresholds count. An item without weight is overwritten
    by the next.
    """
    rows, n = tests.shape
    medians = np.empty(rows)
    items, spare = np.empty((2, n + thresholds.shape[1])), np.empty((2, n + thresholds.shape[1]))
    x = np.full(n + 1, np.inf)  # the last score ends the merge
    per_score = scale / n
    for row in range(rows):
        own = row % len(count)
        at, t, f = thresholds[own], tpr[own], fpr[own]
        for i in range(n):
            x[i] = tests[row, i]
        j = k = kept = np.uint64(0)
        previous = at[0]
        while np.int64(k) < count[own]:
            is_score, end, gap = x[j] < at[k], min(x[j], at[k]), t[k] - f[k]
            weight = abs(gap) * (end - previous if by_width else 1.0 - is_score)
            items[_VALUES, kept], items[_WEIGHTS, kept] = ((n - np.float64(j)) * per_score - f[k]) / gap, weight
            kept += np.uint64(weight > 0)
            j, k, previous = j + np.uint64(is_score), k + np.uint64(not is_score), end
        medians[row] = _weighted_median(items, int(np.int64(kept)), spare)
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
