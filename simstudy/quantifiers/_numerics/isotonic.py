"""Isotonic regression of the labels on the scores, interpolated linearly and constant past the ends."""

import numpy as np

from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._numerics.ranks import write_ranks


@kernel
def isotonic_knots(thresholds: Array, count: Array, pos_above: Array, neg_above: Array) -> tuple[Array, Array]:
    """Return each row's knots, as scores and their shares of positives, and how many there are.

    It takes each class's number of scores at or above the distinct thresholds, and pools adjacent violators. A block
    is known by its first threshold, and ends where the next begins. Its two outer scores are its knots.
    """
    knots, sizes = np.empty((len(count), 2, thresholds.shape[1])), np.empty(len(count), np.int64)
    firsts = np.empty(thresholds.shape[1], np.int64)
    for row in range(len(count)):
        pos, neg = pos_above[row], neg_above[row]
        blocks = 0
        for end in range(1, count[row] + 1):
            first = end - 1
            while blocks:
                before = firsts[blocks - 1]
                # The odds of the block before, and of this one, times both their numbers of negatives.
                odds_before = (pos[before] - pos[first]) * (neg[first] - neg[end])
                odds = (pos[first] - pos[end]) * (neg[before] - neg[first])
                if odds_before < odds:
                    break
                first, blocks = before, blocks - 1
            firsts[blocks] = first
            blocks += 1
        firsts[blocks] = count[row]
        used = 0
        for block in range(blocks):
            first, end = firsts[block], firsts[block + 1]
            positives = pos[first] - pos[end]
            share = positives / (positives + neg[first] - neg[end])
            knots[row, 0, used], knots[row, 1, used] = thresholds[row, first], share
            knots[row, 0, used + 1], knots[row, 1, used + 1] = thresholds[row, end - 1], share
            used += 2 if end - 1 > first else 1
        sizes[row] = used
    return knots, sizes


@kernel
def interpolated(knots: Array, sizes: Array, samples: Array) -> Array:
    """Evaluate each row's knots at its sorted scores. Either may have one row for all."""
    values = np.empty((max(len(samples), len(sizes)), samples.shape[1]))
    ranks = np.empty(samples.shape[1], np.uint32)
    for row in range(len(values)):
        own, x = row % len(sizes), samples[row % len(samples)]
        at, shares = knots[own, 0, : sizes[own]], knots[own, 1, : sizes[own]]
        write_ranks(at, x, ranks)
        for i in range(len(x)):
            rank = int(np.int64(ranks[i]))
            low, high = max(rank - 1, 0), min(rank, len(at) - 1)
            # From the upper knot, so that a score on a knot gets its share exactly.
            back = (at[high] - x[i]) / (at[high] - at[low]) if low < high else 0.0
            values[row, i] = shares[high] - back * (shares[high] - shares[low])
    return values
