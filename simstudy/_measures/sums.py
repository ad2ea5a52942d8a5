"""Sums over replications that merge, so that any stretch of them can be summed apart.

Powers are summed around a stretch's own mean, which loses no digits to a large bias, and are moved to the joint mean
on merging (Chan, Golub and LeVeque 1979; Pébay 2008). Stretches merge along one binary tree over the replications'
numbers, so a cell's sums are the same to the bit however the cube is chunked.
"""

from typing import NamedTuple

import numpy as np

from simstudy._utils.jit import helper, inline, kernel
from simstudy._utils.types import Array

LEAF = 32  # replications that are summed directly; a chunk holds this times a power of two
_FIELDS = 9
_COUNT, _TOTAL, _EVEN_COUNT, _EVEN_TOTAL, _SQUARES, _CUBES, _FOURTHS, _PARTNER_TOTAL, _PRODUCTS = range(_FIELDS)

SumsByTerm = dict[str, Array]  # each by cell, quantifier, class and the fields of `Moments`


class Moments(NamedTuple):
    """The sums of one term, each by cell, quantifier and class. Powers and products are of deviations from the mean."""

    size: Array  # the number of replications that have the term
    total: Array
    even_size: Array  # the same two of the even replications alone
    even_total: Array
    squares: Array
    cubes: Array  # these two are NaN unless the term asks for them
    fourths: Array
    partner_total: Array  # and these two unless it has a partner
    products: Array

    @classmethod
    def of(cls, sums: Array) -> "Moments":
        return cls(*sums.transpose(3, 0, 1, 2))

    @property
    def mean(self) -> Array:
        return self.total / self.size

    def standard_error(self, squares: Array | None = None) -> Array:
        """Return that of the mean, or of another mean over the same replications with these squared deviations."""
        squares = self.squares if squares is None else squares
        return np.where(self.size > 1, np.sqrt(squares / (self.size - 1) / self.size), np.nan)


# The functions up to `_sum_leaves` fill `sums`, which has a row per leaf. Where `present` is None, all values are.
# Their additions run in a fixed order: as `summing`, the last bits would differ between processes. Even and odd
# replications are added apart, so that an addition need not wait for the last.


@inline
def _pair(leaf: int, i: int) -> tuple[np.uint64, np.uint64]:
    """Return the places of an even replication and the next. They are unsigned, so none is checked for wrapping."""
    return np.uint64(leaf * LEAF + i), np.uint64(leaf * LEAF + i + 1)


@helper
def _sum_values(values: Array, present: Array | None, sums: Array, field: int) -> None:
    for leaf in range(len(sums)):
        evens, odds, even, odd = 0, 0, 0.0, 0.0
        for i in range(0, LEAF, 2):
            r, s = _pair(leaf, i)
            has_even, has_odd = (True, True) if present is None else (present[r], present[s])
            evens, even = evens + has_even, even + (values[r] if has_even else 0.0)
            odds, odd = odds + has_odd, odd + (values[s] if has_odd else 0.0)
        sums[leaf, _COUNT], sums[leaf, field] = evens + odds, even + odd
        sums[leaf, _EVEN_COUNT], sums[leaf, _EVEN_TOTAL] = evens, even


@helper
def _sum_products(values: Array, other: Array, present: Array | None, sums: Array, its_total: int, field: int) -> None:
    for leaf in range(len(sums)):
        mean, its_mean = sums[leaf, _TOTAL] / sums[leaf, _COUNT], sums[leaf, its_total] / sums[leaf, _COUNT]
        even = odd = 0.0
        for i in range(0, LEAF, 2):
            r, s = _pair(leaf, i)
            even += (values[r] - mean) * (other[r] - its_mean) if present is None or present[r] else 0.0
            odd += (values[s] - mean) * (other[s] - its_mean) if present is None or present[s] else 0.0
        sums[leaf, field] = even + odd


@helper
def _sum_high_powers(values: Array, present: Array | None, sums: Array) -> None:
    for leaf in range(len(sums)):
        mean, cubes, fourths = sums[leaf, _TOTAL] / sums[leaf, _COUNT], 0.0, 0.0
        for i in range(0, LEAF, 2):
            r, s = _pair(leaf, i)
            even = values[r] - mean if present is None or present[r] else 0.0
            odd = values[s] - mean if present is None or present[s] else 0.0
            cubes += (even * even) * even + (odd * odd) * odd
            fourths += (even * even) * (even * even) + (odd * odd) * (odd * odd)
        sums[leaf, _CUBES], sums[leaf, _FOURTHS] = cubes, fourths


@helper
def _sum_leaves(values: Array, present: Array | None, partner: Array, high_powers: bool, sums: Array) -> None:
    """Sum first for the means, and then around them."""
    if len(partner):  # before the term itself, whose even total must stay
        _sum_values(partner, present, sums, _PARTNER_TOTAL)
    _sum_values(values, present, sums, _TOTAL)
    _sum_products(values, values, present, sums, _TOTAL, _SQUARES)
    if len(partner):
        _sum_products(values, partner, present, sums, _PARTNER_TOTAL, _PRODUCTS)
    if high_powers:
        _sum_high_powers(values, present, sums)


@inline
def _merge(first: Array, i: int, second: Array, j: int) -> None:
    """Add a row of later sums to a row of `first`. High powers go first, as they need the lower ones unmerged."""
    earlier, later = first[i, _COUNT], second[j, _COUNT]
    step = partner_step = 0.0  # how far the later mean lies above the earlier
    if earlier and later:
        step = second[j, _TOTAL] / later - first[i, _TOTAL] / earlier
        partner_step = second[j, _PARTNER_TOTAL] / later - first[i, _PARTNER_TOTAL] / earlier
    count = max(earlier + later, 1.0)
    a, b, square = earlier / count, later / count, step * step
    weight = earlier * b
    if not np.isnan(first[i, _FOURTHS]):
        first[i, _FOURTHS] += (
            second[j, _FOURTHS]
            + square * square * weight * (a * a - a * b + b * b)
            + 6 * square * (a * a * second[j, _SQUARES] + b * b * first[i, _SQUARES])
            + 4 * step * (a * second[j, _CUBES] - b * first[i, _CUBES])
        )
        first[i, _CUBES] += (
            second[j, _CUBES]
            + square * step * weight * (a - b)
            + 3 * step * (a * second[j, _SQUARES] - b * first[i, _SQUARES])
        )
    first[i, _SQUARES] += second[j, _SQUARES] + weight * step * step
    first[i, _PRODUCTS] += second[j, _PRODUCTS] + weight * step * partner_step
    for field in (_COUNT, _TOTAL, _EVEN_COUNT, _EVEN_TOTAL, _PARTNER_TOTAL):
        first[i, field] += second[j, field]


@helper
def _merge_leaves(sums: Array) -> None:
    """Merge neighbours, then neighbouring pairs, and so on, until the first row holds all."""
    distance = 1
    while distance < len(sums):
        for row in range(0, len(sums) - distance, 2 * distance):
            _merge(sums, row, sums, row + distance)
        distance *= 2


@inline
def row_of(values: Array, cell: int, q: int, k: int) -> Array:
    """Index the first three axes, and broadcast along the quantifiers and the classes."""
    return values[cell, min(q, values.shape[1] - 1), min(k, values.shape[2] - 1)]


@kernel
def sums_of(values: Array, present: Array, partner: Array, high_powers: bool) -> Array:
    """Sum a term over a stretch of replications. The arrays are by cell, quantifier, class and replication.

    They may have one quantifier or one class for all. A partner without any replication is none.
    """
    cells, quantifiers, classes, length = len(values), present.shape[1], values.shape[2], values.shape[3]
    sums = np.empty((cells, quantifiers, classes, _FIELDS))
    leaves = np.full(((length + LEAF - 1) // LEAF, _FIELDS), np.nan)
    # A last leaf that is not whole is filled up with replications that are absent.
    last, last_present, last_partner = np.zeros(LEAF), np.zeros(LEAF, np.bool_), np.zeros(LEAF if partner.size else 0)
    whole_leaves, last_leaf, left = leaves[: length // LEAF], leaves[length // LEAF :], length % LEAF
    for cell, q, k in np.ndindex(cells, quantifiers, classes):
        own, where, beside = row_of(values, cell, q, k), row_of(present, cell, q, k), row_of(partner, cell, q, k)
        absent = 0
        for r in range(length):
            absent |= not where[r]
        if absent:
            _sum_leaves(own, where, beside, high_powers, whole_leaves)
        else:  # the same sums, in two thirds of the time
            _sum_leaves(own, None, beside, high_powers, whole_leaves)
        if left:
            for i in range(left):
                last[i], last_present[i] = own[length - left + i], where[length - left + i]
            for i in range(left if partner.size else 0):
                last_partner[i] = beside[length - left + i]
            _sum_leaves(last, last_present, last_partner, high_powers, last_leaf)
        _merge_leaves(leaves)
        for field in range(_FIELDS):
            sums[cell, q, k, field] = leaves[0, field]
    return sums


def no_sums(cells: int, quantifiers: int, classes: int) -> Array:
    """Return the sums of a stretch without any estimate."""
    return np.zeros((cells, quantifiers, classes, _FIELDS))


@kernel
def _merge_rows(first: Array, second: Array) -> None:
    for row in range(len(first)):
        _merge(first, row, second, row)


class RunningSums:
    """Takes the sums of equally long stretches in their order, and carries on the tree of `sums_of` above them."""

    def __init__(self) -> None:
        self._stack: list[SumsByTerm] = []
        self._stretches = 0

    def add(self, sums: SumsByTerm) -> None:
        self._stack.append(sums)
        self._stretches += 1
        while len(self._stack) > self._stretches.bit_count():
            self._merge_top()

    def total(self) -> SumsByTerm:
        while len(self._stack) > 1:
            self._merge_top()
        return self._stack[0]

    def _merge_top(self) -> None:
        for name, later in self._stack.pop().items():
            _merge_rows(self._stack[-1][name].reshape(-1, _FIELDS, copy=False), later.reshape(-1, _FIELDS))
