"""Small dense linear algebra. BLAS and LAPACK would let the last bits depend on their threads."""

import math

import numpy as np

from simstudy._utils.jit import helper, kernel, summing
from simstudy._utils.types import Array

_SINGULAR = 1e-12  # as a pivot of a matrix whose entries are at most about 1


@summing
def dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@summing
def _four_dots(row: Array, a: Array, b: Array, c: Array, d: Array) -> tuple[float, float, float, float]:
    with_a = with_b = with_c = with_d = 0.0
    for i in range(len(row)):
        with_a += row[i] * a[i]
        with_b += row[i] * b[i]
        with_c += row[i] * c[i]
        with_d += row[i] * d[i]
    return with_a, with_b, with_c, with_d


@helper
def write_mean_products(rows: Array, products: Array) -> None:
    """Write the mean product of each two rows. Four at a time spare most of the reading."""
    count, length = rows.shape
    for j in range(count):
        for first in range(0, j + 1, 4):
            b, c, d = min(first + 1, j), min(first + 2, j), min(first + 3, j)
            totals = _four_dots(rows[j], rows[first], rows[b], rows[c], rows[d])
            for k in range(first, d + 1):
                products[j, k] = products[k, j] = totals[k - first] / length


@helper
def extend_factor(matrix: Array, chosen: Array, size: int, factor: Array) -> float:
    """Add the row of ``chosen[size]`` to the Cholesky factor of the first `size` chosen indices.

    Return the pivot: the squared distance of the new vector from the span of the others. The row is of use only if that
    is above 0.
    """
    new = chosen[size]
    pivot = matrix[new, new]
    for j in range(size):
        entry = matrix[new, chosen[j]]
        for k in range(j):
            entry -= factor[size, k] * factor[j, k]
        entry /= factor[j, j]
        factor[size, j] = entry
        pivot -= entry * entry
    factor[size, size] = math.sqrt(max(pivot, 0.0))
    return pivot


@helper
def solve_factored(factor: Array, size: int, values: Array) -> None:
    """Solve L Lᵀ x = values in place, for the first `size` rows of the factor L."""
    for j in range(size):
        rest = values[j]
        for k in range(j):
            rest -= factor[j, k] * values[k]
        values[j] = rest / factor[j, j]
    for j in range(size - 1, -1, -1):
        solved = values[j] / factor[j, j]
        values[j] = solved
        for k in range(j):
            values[k] -= factor[j, k] * solved


@kernel
def inverses(matrices: Array) -> Array:
    """Invert each matrix by Gauss-Jordan elimination with row exchanges. A singular one gives NaN."""
    size = matrices.shape[1]
    found = np.empty(matrices.shape)
    both = np.empty((size, 2 * size))  # the matrix becomes the identity, while the identity becomes the inverse
    for row in range(len(matrices)):
        for j in range(size):
            for k in range(size):
                both[j, k], both[j, size + k] = matrices[row, j, k], j == k
        for j in range(size):
            largest = j
            for k in range(j + 1, size):
                if abs(both[k, j]) > abs(both[largest, j]):
                    largest = k
            pivot = both[largest, j] if abs(both[largest, j]) > _SINGULAR else np.nan
            for i in range(2 * size):
                scaled = both[largest, i] / pivot
                both[largest, i] = both[j, i]
                both[j, i] = scaled
            for k in range(size):
                if k != j:
                    multiple = both[k, j]
                    for i in range(2 * size):
                        both[k, i] -= multiple * both[j, i]
        for j in range(size):
            for k in range(size):
                found[row, j, k] = both[j, size + k]
    return found


@kernel
def products_of_rows(first: Array, second: Array) -> Array:
    """Multiply two stacks of matrices, row by row. Either may have one matrix for all."""
    found = np.zeros((max(len(first), len(second)), first.shape[1], second.shape[2]))
    for row in range(len(found)):
        left, right = first[row % len(first)], second[row % len(second)]
        for j in range(left.shape[0]):
            target = found[row, j]
            for k in range(left.shape[1]):
                weight, source = left[j, k], right[k]
                for i in range(len(target)):
                    target[i] += weight * source[i]
    return found
