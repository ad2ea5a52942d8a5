"""Which places of a sample hold positives, and the batches that rows with unequal counts fall into."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from simstudy._design.distortions import Distortions
from simstudy._design.factors import Cell
from simstudy._scenarios.streams import uniforms
from simstudy._utils.rounding import positives
from simstudy._utils.types import Array

_Shape = TypeVar("_Shape", bound=Hashable)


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


def positive_counts(seed: int, sample: str, size: int, share: float, sampling: str, replications: range) -> Array:
    if sampling == "fixed":
        return np.full(len(replications), positives(share, size))
    return (uniforms(seed, f"{sample} labels", size, replications) < share).sum(axis=1)


def rows_by_shape(shapes: Iterable[_Shape | None]) -> dict[_Shape, Array]:
    """Gather the rows that can form one batch. Those without a shape are left out."""
    rows: dict[_Shape, list[int]] = {}
    for row, shape in enumerate(shapes):
        if shape is not None:
            rows.setdefault(shape, []).append(row)
    return {shape: np.array(own) for shape, own in rows.items()}
