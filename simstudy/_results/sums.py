"""Sums over replications that merge, so that any stretch of them can be summed apart.

Powers are summed around a stretch's own mean, which loses no digits to a large bias, and are moved to the joint mean
on merging (Chan, Golub and LeVeque 1979; Pébay 2008). Stretches merge along one binary tree over the replications'
numbers, so a cell's sums are the same to the bit however the cube is chunked.
"""

import numpy as np

from simstudy._results.terms import BASELINE, ERROR, SQUARE, TERMS, Scoring, write_terms
from simstudy._utils.jit import helper, inline, kernel
from simstudy._utils.types import Array

# The sums of one cell and quantifier have a row for each of these, and a column per term.
COUNT, TOTAL, SQUARES = range(3)
WITH_BASELINE = 3  # products with the deviations of BASELINE; they mean something for the paired terms only
HIGHER = 4  # this row holds the error's third and fourth powers instead, and its products with SQUARE
CUBES, FOURTHS, WITH_SQUARE = range(3)
_ROWS = 5
LEAF = 32  # replications that are summed directly; a chunk holds this times a power of two


@helper
def _sum_leaf(terms: Array, present: Array, leaf: int, sums: Array) -> None:
    """Sum one leaf: first for the means, then around them.

    The sums run in order. As `summing`, their last bits differed between the process that compiles and later ones.
    """
    first = np.uint64(leaf * LEAF)  # unsigned, so that no index is checked for wrapping around
    for k in range(len(terms)):
        count, total = 0, 0.0
        for i in range(LEAF):
            r = first + np.uint64(i)
            count += present[k, r]
            total += terms[k, r] if present[k, r] else 0.0
        sums[COUNT, k], sums[TOTAL, k] = count, total
    baseline_mean = sums[TOTAL, BASELINE] / sums[COUNT, BASELINE]
    for k in range(len(terms)):
        mean = sums[TOTAL, k] / sums[COUNT, k]
        squares, products = 0.0, 0.0
        for i in range(LEAF):
            r = first + np.uint64(i)
            deviation = terms[k, r] - mean if present[k, r] else 0.0
            baseline = terms[BASELINE, r] - baseline_mean if present[BASELINE, r] else 0.0
            squares += deviation * deviation
            products += deviation * baseline
        sums[SQUARES, k], sums[WITH_BASELINE, k], sums[HIGHER, k] = squares, products, 0.0
    mean = sums[TOTAL, ERROR] / sums[COUNT, ERROR]
    mean_square = sums[TOTAL, SQUARE] / sums[COUNT, SQUARE]
    cubes, fourths, products = 0.0, 0.0, 0.0
    for i in range(LEAF):
        r = first + np.uint64(i)
        deviation = terms[ERROR, r] - mean if present[ERROR, r] else 0.0
        cubes += deviation * deviation * deviation
        fourths += deviation * deviation * deviation * deviation
        products += deviation * (terms[SQUARE, r] - mean_square) if present[ERROR, r] else 0.0
    sums[HIGHER, CUBES], sums[HIGHER, FOURTHS], sums[HIGHER, WITH_SQUARE] = cubes, fourths, products


@inline
def _step(first: Array, second: Array, k: int) -> float:
    """Return how far a term's second mean lies above its first; 0 if either has no replication."""
    if first[COUNT, k] == 0 or second[COUNT, k] == 0:
        return 0.0
    return second[TOTAL, k] / second[COUNT, k] - first[TOTAL, k] / first[COUNT, k]


@helper
def _merge(first: Array, second: Array) -> None:
    """Add the sums of later replications to `first`. High powers go first, as they need the lower ones unmerged."""
    count = max(first[COUNT, ERROR] + second[COUNT, ERROR], 1.0)
    a, b = first[COUNT, ERROR] / count, second[COUNT, ERROR] / count  # the two shares
    step = _step(first, second, ERROR)
    square = step * step
    first[HIGHER, FOURTHS] += (
        second[HIGHER, FOURTHS]
        + square * square * count * a * b * (a * a - a * b + b * b)
        + 6 * square * (a * a * second[SQUARES, ERROR] + b * b * first[SQUARES, ERROR])
        + 4 * step * (a * second[HIGHER, CUBES] - b * first[HIGHER, CUBES])
    )
    first[HIGHER, CUBES] += (
        second[HIGHER, CUBES]
        + square * step * count * a * b * (a - b)
        + 3 * step * (a * second[SQUARES, ERROR] - b * first[SQUARES, ERROR])
    )
    first[HIGHER, WITH_SQUARE] += second[HIGHER, WITH_SQUARE] + count * a * b * step * _step(first, second, SQUARE)
    baseline_step = _step(first, second, BASELINE)
    for k in range(first.shape[1]):
        step = _step(first, second, k)
        count = first[COUNT, k] + second[COUNT, k]
        weight = first[COUNT, k] * second[COUNT, k] / max(count, 1.0)
        first[SQUARES, k] += second[SQUARES, k] + weight * step * step
        first[WITH_BASELINE, k] += second[WITH_BASELINE, k] + weight * step * baseline_step
        first[TOTAL, k] += second[TOTAL, k]
        first[COUNT, k] = count


@helper
def _write_sums(terms: Array, present: Array, stack: Array, sums: Array) -> None:
    """Sum whole leaves of replications.

    The stack holds whole subtrees, the largest first: one for each binary 1 in the number of leaves so far. A new leaf
    merges with them as a carry runs through those digits, and what is left at the end merges from the top.
    """
    leaves, depth = terms.shape[1] // LEAF, 0
    for leaf in range(leaves):
        _sum_leaf(terms, present, leaf, stack[depth])
        depth += 1
        digits = leaf + 1
        while depth > 1 and (digits % 2 == 0 or leaf == leaves - 1):
            _merge(stack[depth - 2], stack[depth - 1])
            depth -= 1
            digits //= 2
    for row in range(_ROWS):
        for k in range(len(terms)):
            sums[row, k] = stack[0, row, k]


@kernel
def sums_of(values: Array, status: Array, scoring: Scoring) -> Array:
    """Return the sums of a stretch of replications, by cell and quantifier."""
    cells, quantifiers, length = status.shape
    sums = np.empty((cells, quantifiers, _ROWS, TERMS))
    stack = np.empty((64, _ROWS, TERMS))
    leaves = (length + LEAF - 1) // LEAF
    terms = np.zeros((TERMS, leaves * LEAF))
    present = np.zeros((TERMS, leaves * LEAF), np.bool_)
    for cell in range(cells):
        for q in range(quantifiers):
            write_terms(values, status, scoring, cell, q, terms, present)
            _write_sums(terms, present, stack, sums[cell, q])
    return sums


def sums_of_terms(terms: Array, present: Array) -> Array:
    """Do the same for terms that are given, by cell, quantifier, term and replication."""
    to_whole_leaves = [(0, 0)] * 3 + [(0, -terms.shape[3] % LEAF)]
    return _sums_of_leaves(np.pad(terms, to_whole_leaves), np.pad(present, to_whole_leaves))


@kernel
def _sums_of_leaves(terms: Array, present: Array) -> Array:
    cells, quantifiers, count, _ = terms.shape
    sums, stack = np.empty((cells, quantifiers, _ROWS, count)), np.empty((64, _ROWS, count))
    for cell in range(cells):
        for q in range(quantifiers):
            _write_sums(terms[cell, q], present[cell, q], stack, sums[cell, q])
    return sums


def no_sums(cells: int, quantifiers: int, terms: int = TERMS) -> Array:
    """Return the sums of a stretch without any estimate."""
    return np.zeros((cells, quantifiers, _ROWS, terms))


@kernel
def merge(first: Array, second: Array) -> None:
    """Add the sums of later replications to those of earlier ones, in place."""
    for cell in range(first.shape[0]):
        for q in range(first.shape[1]):
            _merge(first[cell, q], second[cell, q])


class RunningSums:
    """Takes the sums of equally long stretches in their order, and carries on the tree of `sums_of` above them."""

    def __init__(self) -> None:
        self._stack: list[Array] = []
        self._stretches = 0

    def add(self, sums: Array) -> None:
        self._stack.append(sums)
        self._stretches += 1
        while len(self._stack) > self._stretches.bit_count():
            self._merge_top()

    def total(self) -> Array:
        while len(self._stack) > 1:
            self._merge_top()
        return self._stack[0]

    def _merge_top(self) -> None:
        later = self._stack.pop()
        merge(self._stack[-1], later)
