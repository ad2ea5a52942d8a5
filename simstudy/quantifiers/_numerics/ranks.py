"""Ranks without branches on the data, which a processor could not predict.

Here and in the other kernels, indices in hot loops are unsigned: numba tests a signed one for being negative.
"""

import numpy as np

from simstudy._utils.jit import helper, kernel
from simstudy._utils.types import Array

_ONE = np.uint64(1)
_BISECT_FROM = 24  # with more ordered numbers per value, bisecting for each beats a merge


@helper
def rank_of(ordered: Array, value: float) -> int:
    """Count the ordered numbers below a value. There must be at least one ordered number.

    A bisection that keeps the count within [low, low + size]. `size` halves whatever the comparison says, so only
    `low` depends on the data, and by arithmetic.
    """
    low, size = 0, len(ordered)
    while size > 1:
        low += size // 2 * (ordered[np.uint64(low + size // 2 - 1)] < value)
        size -= size // 2
    return low + (ordered[low] < value)


@helper
def _merged_after(ordered: Array, values: Array, steps: int) -> tuple[np.uint64, np.uint64]:
    """Return how many values and ordered numbers a merge has passed after so many steps.

    The merge passes an ordered number if it is below the next value, and otherwise that value. The two counts add up
    to `steps`, so one bisection finds both.
    """
    low, high = max(0, steps - len(ordered)), min(steps, len(values))
    while low < high:
        middle = (low + high) // 2
        if ordered[steps - middle - 1] < values[middle]:
            high = middle
        else:
            low = middle + 1
    return np.uint64(low), np.uint64(steps - low)


@helper
def write_ranks(ordered: Array, values: Array, ranks: Array) -> None:
    """Write into `ranks` how many ordered numbers lie below each of the sorted values.

    It merges the two, with i at a value and j at an ordered number. Each step writes j as the rank of i and moves one
    of them on, so the last write before i moves is its rank.
    """
    if len(ordered) > _BISECT_FROM * len(values):
        for i in range(len(values)):
            ranks[i] = rank_of(ordered, values[i])
        return
    # Values above all ordered numbers are settled first, so that the merge cannot run off the end of those.
    count = len(values)
    while count and values[count - 1] > ordered[-1]:
        count -= 1
        ranks[count] = len(ordered)
    if not count:
        return
    # A merge waits for each comparison, so three parts of it advance side by side. Where two parts meet within one
    # value, the first leaves too low a rank: the last loop sets those right.
    steps = count + rank_of(ordered, values[count - 1])
    i0 = j0 = np.uint64(0)
    i1, j1 = _merged_after(ordered, values, steps // 3)
    i2, j2 = _merged_after(ordered, values, steps // 3 * 2)
    for _ in range(steps // 3):
        ranks[i0], ranks[i1], ranks[i2] = j0, j1, j2
        c0 = np.uint64(ordered[j0] < values[i0])
        c1 = np.uint64(ordered[j1] < values[i1])
        c2 = np.uint64(ordered[j2] < values[i2])
        i0, j0 = i0 + _ONE - c0, j0 + c0
        i1, j1 = i1 + _ONE - c1, j1 + c1
        i2, j2 = i2 + _ONE - c2, j2 + c2
    # Dividing by three leaves up to two steps over, which may hold one more value.
    for last in (np.int64(i0), np.int64(i1), np.int64(i2), np.int64(i2) + 1):
        if last < count:
            ranks[last] = rank_of(ordered, values[last])


@kernel
def row_ranks(ordered: Array, values: Array) -> Array:
    """Count the ordered numbers below each of a row's sorted values. Either may have one row for all."""
    ranks = np.empty((max(len(ordered), len(values)), values.shape[1]), np.uint32)
    for row in range(len(ranks)):
        write_ranks(ordered[row % len(ordered)], values[row % len(values)], ranks[row])
    return ranks
