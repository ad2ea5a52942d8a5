"""Sums over all pairs of a validation item and another item: mean distances, and kernel densities.

The items go in blocks that stay in the cache. All inner loops run along a block, so they vectorise, and each item's
terms are added in the order of the validation set.
"""

import math

import numpy as np

from simstudy._utils.jit import helper, inline, kernel
from simstudy._utils.types import Array

_BLOCK, _TILE = 128, 32  # the other items and the validation items that are taken at a time
_NEGLIGIBLE = 40.0  # a kernel that is exp(-40) of the nearest adds less than rounding does
_HALVINGS = 7
_TAYLOR = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@inline
def _decay(x: float) -> float:
    """Return exp(-x) to 13 digits for x ≥ 0, or 0 if that is negligible. Unlike the library's, this vectorises."""
    small, value = -min(x, _NEGLIGIBLE) / (1 << _HALVINGS), 0.0
    for power in range(len(_TAYLOR)):
        value = value * small + _TAYLOR[power]
    for _ in range(_HALVINGS):
        value *= value
    return value if x < _NEGLIGIBLE else 0.0


@helper
def _fill_block(items: Array, first: int, block: Array) -> int:
    """Copy the next items, and return how many they are."""
    size = min(_BLOCK, items.shape[1] - first)
    for k in range(len(items)):
        for i in range(size):
            block[k, i] = items[k, first + i]
    return size


@inline
def _write_squares(block: Array, members: Array, member: int, squares: Array, place: int) -> None:
    """Write the block's squared distances from one member. Three coordinates at a time spare most of the writing."""
    whole = len(block) - len(block) % 3
    for i in range(_BLOCK):
        squares[place, i] = 0.0
    for k in range(0, whole, 3):
        x, y, z = members[k, member], members[k + 1, member], members[k + 2, member]
        for i in range(_BLOCK):
            a, b, c = block[k, i] - x, block[k + 1, i] - y, block[k + 2, i] - z
            squares[place, i] += a * a + b * b + c * c
    for k in range(whole, len(block)):
        x = members[k, member]
        for i in range(_BLOCK):
            squares[place, i] += (block[k, i] - x) * (block[k, i] - x)


@kernel
def mean_distances(validation: Array, ends: Array, others: Array, manhattan: bool) -> Array:
    """Return, by row, class and other item, its mean distance from the class, whose members lie up to its end."""
    rows, classes, n = others.shape
    found = np.empty(others.shape)
    block, squares, totals = np.zeros((classes, _BLOCK)), np.empty((1, _BLOCK)), np.empty(_BLOCK)
    for row in range(rows):
        members = validation[row % len(validation)]
        for first in range(0, n, _BLOCK):
            size, start = _fill_block(others[row], first, block), 0
            for label in range(classes):
                for i in range(_BLOCK):
                    totals[i] = 0.0
                for member in range(start, ends[label]):
                    if manhattan:
                        for k in range(classes):
                            x = members[k, member]
                            for i in range(_BLOCK):
                                totals[i] += abs(block[k, i] - x)
                    else:
                        _write_squares(block, members, member, squares, 0)
                        for i in range(_BLOCK):
                            totals[i] += math.sqrt(squares[0, i])
                for i in range(size):
                    found[row, label, first + i] = totals[i] / (ends[label] - start)
                start = ends[label]
    return found


@kernel
def log_densities(validation: Array, ends: Array, others: Array, bandwidth: float) -> Array:
    """Return, in the same shape, the logarithm of the class's Gaussian kernel density, less a constant.

    Kernels are summed relative to that of the nearest member so far, so the sum is at least 1 and nothing underflows.
    """
    rows, classes, n = others.shape
    found, rate = np.empty(others.shape), 0.5 / (bandwidth * bandwidth)
    block, squares = np.zeros((classes, _BLOCK)), np.empty((_TILE, _BLOCK))
    totals, nearest, before = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    for row in range(rows):
        members = validation[row % len(validation)]
        for first in range(0, n, _BLOCK):
            size, start = _fill_block(others[row], first, block), 0
            for label in range(classes):
                for i in range(_BLOCK):
                    totals[i], nearest[i] = 0.0, np.inf
                for tile in range(start, ends[label], _TILE):
                    count = min(_TILE, ends[label] - tile)
                    for i in range(_BLOCK):
                        before[i] = nearest[i]
                    for place in range(count):
                        _write_squares(block, members, tile + place, squares, place)
                        for i in range(_BLOCK):
                            nearest[i] = squares[place, i] if squares[place, i] < nearest[i] else nearest[i]
                    for i in range(_BLOCK):
                        totals[i] *= _decay(rate * (before[i] - nearest[i]))
                    for place in range(count):
                        for i in range(_BLOCK):
                            totals[i] += _decay(rate * (squares[place, i] - nearest[i]))
                for i in range(size):
                    found[row, label, first + i] = math.log(totals[i] / (ends[label] - start)) - rate * nearest[i]
                start = ends[label]
    return found
