"""Ranks and medians without branches on the data, which a processor could not predict."""

import numpy as np

from simstudy._jit import helper, kernel
from simstudy._types import Array


@helper
def write_ranks(ordered: Array, values: Array, ranks: Array) -> None:
    """Count the ordered numbers below each value, by binary searches that advance together."""
    ranks[:] = 0
    size = len(ordered)
    while size > 1:
        half = np.uint32(size // 2)
        probes = ordered[size // 2 - 1 :]
        for i in range(len(values)):
            ranks[i] += half if probes[ranks[i]] < values[i] else np.uint32(0)
        size -= size // 2
    for i in range(len(values)):
        ranks[i] += np.uint32(ordered[ranks[i]] < values[i])


@kernel
def row_ranks(ordered: Array, values: Array) -> Array:
    """Rank each row of values in its ordered row. Either may have one row for all."""
    ranks = np.empty((max(len(ordered), len(values)), values.shape[1]), np.uint32)
    for row in range(len(ranks)):
        write_ranks(ordered[row % len(ordered)], values[row % len(values)], ranks[row])
    return ranks


@helper
def median(values: Array, count: int, spare: Array) -> float:
    """Return the median of the first `count` values, or NaN for none. Both arrays are overwritten."""
    first, second = (count - 1) // 2, count // 2
    while count > 0:
        a, b, c = values[count // 4], values[count // 2], values[3 * count // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        less = more = np.uint64(0)
        for i in range(count):
            value = values[i]
            values[less], spare[more] = value, value
            less, more = less + np.uint64(value < pivot), more + np.uint64(value > pivot)
        below, above = np.int64(less), np.int64(more)
        if second < below:
            count = below
        elif first >= count - above:
            first, second, count = first - (count - above), second - (count - above), above
            values, spare = spare, values
        else:
            low, high = (-np.inf if first < below else pivot), (np.inf if second >= count - above else pivot)
            for i in range(below if first < below else 0):
                low = max(low, values[i])
            for i in range(above if second >= count - above else 0):
                high = min(high, spare[i])
            return (low + high) / 2
    return np.nan
