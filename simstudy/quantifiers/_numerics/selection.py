"""The median of unsorted values, without branches on the data."""

import math

import numpy as np

from simstudy._utils.jit import helper, summing
from simstudy._utils.types import Array

_FEW = 12  # values, among which quickselect is quicker than another count
_MOST_COUNTS = 8  # ties and long tails can keep a bracket wide


@helper
def median(values: Array, count: int, spare: Array) -> float:
    """Return the median of the first `count` values, or NaN for none. Both arrays are overwritten.

    Counting the values below a guess vectorises, and moving them does not. So counts first narrow a bracket
    [low, high) that holds both middle values, and only what lies in it is moved. The guesses decide the time alone.
    """
    first, second = (count - 1) // 2, count // 2
    if count <= _FEW:
        return _quickselect(values, count, first, second, spare)
    guess, deviation = _mean_and_deviation(values[:count])
    low, high, below_low, below_high = -np.inf, np.inf, 0, count
    for _ in range(_MOST_COUNTS):
        if not low < guess < high:
            break
        below = _count_below(values[:count], guess)
        if below <= first:
            low, below_low = guess, below
        elif below > second:
            high, below_high = guess, below
        else:  # it lies between the two middle values
            return _mean_of_neighbours(values[:count], guess)
        if below_high - below_low <= _FEW:
            break
        # Aim a little past the middle, so that the bracket's far end moves in too.
        aim = count / 2 + (_FEW / 3 if below <= first else -_FEW / 3)
        if low > -np.inf and high < np.inf:
            guess = low + (high - low) * (aim - below_low) / (below_high - below_low)
        else:
            guess += 3 * deviation * (aim - below) / count
    if low == -np.inf and high == np.inf:  # the mean overflowed
        return _quickselect(values, count, first, second, spare)
    kept = np.uint64(0)
    for i in range(count):
        value = values[i]
        spare[kept] = value  # it stays only where the counter moves on
        kept += np.uint64((low <= value) & (value < high))
    return _quickselect(spare, np.int64(kept), first - below_low, second - below_low, values)


@summing
def _mean_and_deviation(values: Array) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(len(values)):
        total += values[i]
        squares += values[i] * values[i]
    mean = total / len(values)
    return mean, math.sqrt(abs(squares / len(values) - mean * mean))


@helper
def _count_below(values: Array, limit: float) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] < limit
    return count


@helper
def _mean_of_neighbours(values: Array, between: float) -> float:
    """Return the mean of the greatest value below a number, and the least that is not."""
    low, high = -np.inf, np.inf
    for i in range(len(values)):
        value = values[i]
        low = max(low, value if value < between else -np.inf)
        high = min(high, np.inf if value < between else value)
    return (low + high) / 2


@helper
def _quickselect(values: Array, count: int, first: int, second: int, spare: Array) -> float:
    """Return the mean of two neighbouring places in the order of the first `count` values, or NaN for none.

    The places, `first` and `second`, always lie within ``values[:count]``. A round moves the values below the pivot to
    the front, copies those above it to `spare`, and goes on with the side that holds both places. Values equal to the
    pivot drop out, so ties only make it quicker.
    """
    while count > 0:
        a, b, c = values[count // 4], values[count // 2], values[3 * count // 4]
        pivot = max(min(a, b), min(max(a, b), c))  # the median of the three
        less = more = np.uint64(0)
        for i in range(count):
            value = values[i]
            values[less], spare[more] = value, value  # it stays only where the counter moves on
            less, more = less + np.uint64(value < pivot), more + np.uint64(value > pivot)
        below, above = int(np.int64(less)), int(np.int64(more))
        if second < below:
            count = below
        elif first >= count - above:
            dropped = count - above
            first, second = first - dropped, second - dropped
            count = above
            values, spare = spare, values
        else:  # each middle value is the pivot, or its neighbour on one side
            low = high = pivot
            if first < below:
                low = -np.inf
                for i in range(below):
                    low = max(low, values[i])
            if second >= count - above:
                high = np.inf
                for i in range(above):
                    high = min(high, spare[i])
            return (low + high) / 2
    return np.nan
