"""Ranks through a guide table (Chen and Asau 1974), which beats a merge where many rows share the ordered numbers."""

from typing import NamedTuple

import numpy as np

from simstudy._utils.jit import helper
from simstudy._utils.types import Array

_ONE, _TWO = np.uint64(1), np.uint64(2)
_BUCKETS_PER_NUMBER = 3
_NARROWEST_RANGE = 1e-290  # much below it, the buckets per unit overflow


class Guide(NamedTuple):
    """The range of some ordered numbers, cut into equal buckets."""

    ordered: Array  # followed by two infinities, so that a search may look ahead
    before: Array  # how many lie in the buckets before each
    origin: float
    scale: float


@helper
def _write_buckets(values: Array, origin: float, scale: float, buckets: Array) -> None:
    """A greater value never gets a lower bucket. Halving first keeps the difference finite."""
    for i in range(len(values)):
        buckets[i] = np.int32((0.5 * values[i] - origin) * scale)


@helper
def guide_of(ordered: Array) -> Guide:
    count = _BUCKETS_PER_NUMBER * len(ordered)
    origin = 0.5 * ordered[0]
    scale = count / max(0.5 * ordered[-1] - origin, _NARROWEST_RANGE)
    buckets, before = np.empty(len(ordered), np.uint32), np.zeros(count + 2, np.uint32)
    _write_buckets(ordered, origin, scale, buckets)
    padded = np.full(len(ordered) + 2, np.inf)
    for i in range(len(ordered)):
        padded[i] = ordered[i]
        before[buckets[i] + _ONE] += 1
    total = 0
    for bucket in range(len(before)):
        total += before[bucket]
        before[bucket] = total
    return Guide(padded, before, origin, scale)


@helper
def write_guided_ranks(guide: Guide, values: Array, ranks: Array) -> None:
    """Write how many ordered numbers lie below each of the sorted values, which must be within their range.

    A value's bucket mostly leaves two steps at most, so no value waits for the one before. Where numbers pile up in
    one bucket, the search goes on from the last rank, as a merge would.
    """
    ordered, before = guide.ordered, guide.before
    _write_buckets(values, guide.origin, guide.scale, ranks)
    for i in range(len(values)):
        value, start = values[i], np.uint64(before[ranks[i]])
        rank = start + np.uint64(ordered[start] < value) + np.uint64(ordered[start + _ONE] < value)
        if ordered[start + _TWO] < value:
            if i:
                rank = max(rank, np.uint64(ranks[i - 1]))
            while ordered[rank] < value:
                rank += _ONE
        ranks[i] = rank
