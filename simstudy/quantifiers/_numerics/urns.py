"""Test sets drawn from populations that the validation classes leave possible.

Such a population gives a class's scores weights from a flat Dirichlet distribution. Pólya's urn draws from one without
forming the weights: each score that is drawn goes back into the urn with a copy of itself.
"""

import numpy as np

from simstudy._utils.jit import helper, inline, kernel
from simstudy._utils.types import Array


@inline
def _uniform(key: int, place: int) -> float:
    """Return a number of the SplitMix64 stream with this key. Any one can be had again without storing the stream."""
    bits = np.uint64(key) + np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / (1 << 53)


@helper
def _draw(scores: Array, copies: int, key: int, drawn: Array) -> None:
    for i in range(len(drawn)):
        place = int(_uniform(key, i) * (len(scores) + copies * i))
        drawn[i] = scores[place] if place < len(scores) else drawn[place - len(scores)]


@kernel
def drawn_sets(pos: Array, neg: Array, known: bool, keys: Array, size: int, share: float, binomial: bool) -> Array:
    """Return an unsorted test set for each row of three keys: for its positives, its negatives and their numbers.

    With the same keys and a higher share, the last negatives give way to further positives, and the rest stays.
    If the classes are `known`, their scores are the population itself, and the urns get no copies.
    """
    sets, copies = np.empty((len(keys), size)), 0 if known else 1
    for row in range(len(keys)):
        positives = round(share * size)
        if binomial:
            positives = 0
            for i in range(size):
                positives += _uniform(keys[row, 2], i) < share
        _draw(pos, copies, keys[row, 0], sets[row, :positives])
        _draw(neg, copies, keys[row, 1], sets[row, positives:])
    return sets
