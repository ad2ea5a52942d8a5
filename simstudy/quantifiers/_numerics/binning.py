"""Sorted scores as weights on an even lattice, so that sums over scores become short convolutions."""

import numpy as np

from simstudy._utils.jit import helper
from simstudy._utils.types import Array

_DENSE_NODES = 1024  # scores within so many steps share one lattice, whatever their gaps


@helper
def cluster_end(x: Array, first: int, step: float, reach: int) -> int:
    """Return where the run of scores from `first` ends: at a gap of more than `reach` steps.

    Each run gets a lattice of its own, so outliers cost no empty nodes and the step never has to grow.
    """
    if x[-1] - x[first] < _DENSE_NODES * step:
        return len(x)
    last = first + 1
    while last < len(x) and x[last] - x[last - 1] <= reach * step:
        last += 1
    return last


@helper
def lattice_weights(x: Array, step: float, pad: int) -> Array:
    """Spread each score over its four nearest nodes, by cubic interpolation. Node `pad` is at x[0].

    The error falls with the fourth power of the step, also for tied scores; that of linear binning only with the
    second.

    A score's four weights are cubics in t, its place within its cell. So a cell needs only its sums of 1, t, t² and t³.
    The first loop, which vectorises, places the scores. The second leaves in each cell the running sums up to its last
    score, and the third takes their differences. The weights add up to the number of scores, and some may be negative.
    """
    origin, scale = x[0], 1 / step
    cells = int((x[-1] - origin) * scale) + 1
    within, cell_of = np.empty(len(x)), np.empty(len(x), np.uint32)
    for i in range(len(x)):
        position = (x[i] - origin) * scale
        floor = np.floor(position)
        within[i], cell_of[i] = position - floor, np.int32(floor)
    running = np.zeros((cells, 4))
    s0 = s1 = s2 = s3 = 0.0
    for i in range(len(x)):  # storing running sums needs no branch, and never waits for the last store
        t, cell = within[i], cell_of[i]
        s0, s1, s2, s3 = s0 + 1, s1 + t, s2 + t * t, s3 + t * t * t
        running[cell, 0], running[cell, 1], running[cell, 2], running[cell, 3] = s0, s1, s2, s3
    weights = np.zeros(cells + 1 + 2 * pad)
    s0 = s1 = s2 = s3 = 0.0
    for k in range(cells):
        # Running sums never fall, so max() passes over the zeros of an empty cell.
        m0, m1 = max(running[k, 0] - s0, 0.0), max(running[k, 1] - s1, 0.0)
        m2, m3 = max(running[k, 2] - s2, 0.0), max(running[k, 3] - s3, 0.0)
        s0, s1, s2, s3 = max(running[k, 0], s0), max(running[k, 1], s1), max(running[k, 2], s2), max(running[k, 3], s3)
        node = np.uint64(pad + k - 1)  # Lagrange's polynomials for the nodes at t = -1, 0, 1 and 2 follow
        weights[node] += (3 * m2 - m3 - 2 * m1) * (1 / 6)
        weights[node + np.uint64(1)] += m0 - m2 + (m3 - m1) * 0.5
        weights[node + np.uint64(2)] += m1 + (m2 - m3) * 0.5
        weights[node + np.uint64(3)] += (m3 - m1) * (1 / 6)
    return weights
