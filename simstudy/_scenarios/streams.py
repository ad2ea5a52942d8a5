"""Random numbers that depend on a seed, a purpose and a replication's number alone, and the labels drawn from them."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from simstudy._design.distortions import Distortions
from simstudy._design.factors import Cell
from simstudy._design.share_levels import UNIFORM
from simstudy._utils.rounding import positives
from simstudy._utils.types import Array
from simstudy.families._inversion import LEAST_UNIFORM

DRAW_SCHEME = 1  # raise it with any change that alters a drawn score
# The numbers are part of the scheme: only ever add to them.
_PURPOSES = {"pos": 0, "neg": 1, "test": 2, "base": 3, "test labels": 4, "base labels": 5, "interval": 6}
_PURPOSES |= {"validation labels": 7, "label noise": 8, "scenario": 9, "items": 10, "training": 11}
_PURPOSES |= {"shares": 12, "test order": 13, "wrong classes": 14, "validation noise": 15, "test noise": 16}
_Shape = TypeVar("_Shape", bound=Hashable)


def uniforms(seed: int, purpose: str, size: int, replications: range) -> Array:
    """Return a row of numbers in (0, 1) per replication. Replication r takes the r-th stretch of its size's stream."""
    stream = np.random.PCG64DXSM(np.random.SeedSequence(seed, spawn_key=(_PURPOSES[purpose], int(size))))
    stream.advance(replications.start * int(size))  # one step per number
    numbers = np.random.Generator(stream).random((len(replications), size))
    return numbers if numbers.min(initial=1) > 0 else np.maximum(numbers, LEAST_UNIFORM)


def generator(seed: int, purpose: str, replication: int, *within: int) -> np.random.Generator:
    """Return the generator of a replication, or of a part `within` it, for draws whose number is not known yet."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_PURPOSES[purpose], replication, *within)))


def interval_seeds(seed: int, replications: Iterable[int]) -> list[list[int]]:
    return [[_PURPOSES["interval"], replication, seed] for replication in replications]


class ValidationLabels(NamedTuple):
    counts: Array  # per replication, how many places are labelled positive: the first ones
    from_positives: Array  # per replication and place, whether its item comes from the positive class


def validation_labels(seed: int, cell: Cell, val_sampling: str, replications: range) -> ValidationLabels:
    size = cell["n_val"]
    counts = positive_counts(seed, "validation", size, cell["val_prevalence"], val_sampling, replications)
    from_positives = np.arange(size) < counts[:, None]
    if noise := Distortions.of(cell).wrong_labels:
        from_positives ^= uniforms(seed, "label noise", size, replications) < noise
    return ValidationLabels(counts, from_positives)


def positive_counts(seed: int, sample: str, size: int, share: Any, sampling: str, replications: range) -> Array:
    if share == UNIFORM:
        return are_positive(seed, sample, size, sampling, replications).sum(axis=1)
    if sampling == "fixed":
        return np.full(len(replications), positives(share, size))
    return (uniforms(seed, f"{sample} labels", size, replications) < share).sum(axis=1)


def uniform_truths(seed: int, size: int, sampling: str, replications: range) -> Array:
    """Return each replication's true share of positives under prevalence=uniform."""
    shares = uniforms(seed, "shares", 1, replications)[:, 0]
    return (shares * size).round() / size if sampling == "fixed" else shares


def are_positive(seed: int, sample: str, size: int, sampling: str, replications: range) -> Array:
    """Say which places of each replication's set hold positives under prevalence=uniform."""
    places = (np.arange(size) + 0.5) / size
    numbers = places if sampling == "fixed" else uniforms(seed, f"{sample} labels", size, replications)
    return numbers < uniform_truths(seed, size, sampling, replications)[:, None]


def rows_by_shape(shapes: Iterable[_Shape | None]) -> dict[_Shape, Array]:
    """Gather the rows that can form one batch. Those without a shape are left out."""
    rows: dict[_Shape, list[int]] = {}
    for row, shape in enumerate(shapes):
        if shape is not None:
            rows.setdefault(shape, []).append(row)
    return {shape: np.array(own) for shape, own in rows.items()}
