"""Sorted test sets at many prevalences, from one sort.

With fixed sampling, a set with k positives takes the first k scores of one row and all but the first k of another.
So the two rows are sorted together once, as a pool, and each set is what a filter keeps of that.
"""

import numpy as np

from simstudy._utils.jit import helper, kernel
from simstudy._utils.types import Array

_MOVES_PER_SCORE = 4  # in mending a pool's order; past that, sorting each set is quicker


def pooled_sets(pos: Array, neg: Array, size: int, counts: Array) -> Array | None:
    """Return the sets by count of positives and replication, or None if the scores lie too close for this way.

    `pos` holds the first places of a set, and `neg` the last.
    """
    pool = np.hstack([pos, neg], dtype=float)
    # Sorting scores whose last bits are their places is about three times as fast as argsort.
    mask = np.uint64((1 << pool.shape[1].bit_length()) - 1)
    tagged = _tagged(pool.view(np.uint64), mask)
    tagged.view(np.float64).sort()
    sets = np.empty((len(counts), len(pool), size))
    return sets if _write_sets(pool, tagged, mask, counts, sets) else None


@kernel
def _tagged(bits: Array, mask: np.uint64) -> Array:
    tagged = np.empty_like(bits)
    for row in range(len(bits)):
        for place in range(bits.shape[1]):
            tagged[row, place] = (bits[row, place] & ~mask) | np.uint64(place)
    return tagged


@helper
def _write_order(scores: Array, tagged: Array, mask: np.uint64, ordered: Array, places: Array) -> bool:
    """Write the scores in order, with their places. Insertion mends where the last bits would have decided."""
    moves = 0
    for i in range(len(scores)):
        place = tagged[i] & mask
        score, at = scores[place], np.uint64(i)
        while at and ordered[at - np.uint64(1)] > score:
            ordered[at], places[at] = ordered[at - np.uint64(1)], places[at - np.uint64(1)]
            at -= np.uint64(1)
            moves += 1
        ordered[at], places[at] = score, place
        if moves > _MOVES_PER_SCORE * len(scores):
            return False
    return True


@kernel
def _write_sets(pool: Array, tagged: Array, mask: np.uint64, counts: Array, sets: Array) -> bool:
    """Filter each row's pool once per count."""
    width, size = pool.shape[1], sets.shape[2]
    ordered, places, steps = np.empty(width), np.empty(width, np.int32), np.empty(width, np.uint8)
    for row in range(len(pool)):
        if not _write_order(pool[row], tagged[row], mask, ordered, places):
            return False
        for cell in range(len(counts)):
            # The set leaves out one run of places: the positives after its own, and the negatives before its own.
            first_left_out, first_negative = np.int32(counts[cell]), np.int32(width - size + counts[cell])
            for i in range(width):
                steps[i] = (places[i] < first_left_out) | (places[i] >= first_negative)
            end = width
            while not steps[end - 1]:
                end -= 1
            out, kept = sets[cell, row], np.uint64(0)
            for i in range(end):
                out[kept] = ordered[i]  # it stays only where the counter moves on
                kept += np.uint64(steps[i])
    return True
