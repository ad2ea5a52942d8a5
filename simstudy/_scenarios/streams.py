"""Random numbers that depend on a seed, a purpose and a replication's number, and on nothing else."""

from collections.abc import Iterable

import numpy as np

from simstudy._utils.types import Array
from simstudy.families._inversion import LEAST_UNIFORM

DRAW_SCHEME = 1  # raise it with any change that alters a drawn score
# The numbers are part of the scheme: only ever add to them.
_PURPOSES = {"pos": 0, "neg": 1, "test": 2, "base": 3, "test labels": 4, "base labels": 5, "interval": 6}
_PURPOSES |= {"validation labels": 7, "label noise": 8, "scenario": 9, "items": 10, "training": 11}
_PURPOSES |= {"shares": 12, "test order": 13, "wrong classes": 14, "validation noise": 15, "test noise": 16}


def uniforms(seed: int, purpose: str, size: int, replications: range) -> Array:
    """Return a row of numbers in (0, 1) per replication. Replication r takes the r-th stretch of its size's stream."""
    stream = np.random.PCG64DXSM(np.random.SeedSequence(seed, spawn_key=(_PURPOSES[purpose], int(size))))
    stream.advance(replications.start * int(size))  # one step per number
    numbers = np.random.Generator(stream).random((len(replications), size))
    return numbers if numbers.min(initial=1) > 0 else np.maximum(numbers, LEAST_UNIFORM)


def generator(seed: int, purpose: str, replication: int) -> np.random.Generator:
    """Return one replication's own generator, for draws whose number is not known beforehand."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_PURPOSES[purpose], replication)))


def interval_seeds(seed: int, replications: Iterable[int]) -> list[list[int]]:
    return [[_PURPOSES["interval"], replication, seed] for replication in replications]
