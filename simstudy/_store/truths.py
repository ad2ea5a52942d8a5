"""Truths that vary by replication. They are chunked like the estimates, and what is missing or damaged reads as NaN."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr

from simstudy._store.chunks import Chunk, region_of, shape_of
from simstudy._store.layout import DAMAGE, open_array, without_quantifier
from simstudy._utils.types import Array


class StoredTruths:
    def __init__(self, group: zarr.Group, path: Path, chunks: tuple[int, ...], shape: tuple[int, ...]) -> None:
        """`chunks` and `shape` are those of the estimates."""
        self.array = open_array(group, path, "truth")
        self.chunks, self.shape = without_quantifier(chunks), without_quantifier(shape)

    def read_chunk(self, chunk: Chunk) -> Array:
        region = region_of(chunk, self.chunks, self.shape)
        try:
            return self.array[region]
        except DAMAGE:
            return np.full(shape_of(region) + self.array.shape[len(region) :], np.nan)

    def locate(self, cells: Array, replications: range) -> tuple[Chunk, tuple[Any, ...]]:
        """Return the one chunk that holds these cells and replications, and their index within it."""
        corner, within = np.divmod(cells, self.chunks[:-1])
        along, first = divmod(replications.start, self.chunks[-1])
        return (*map(int, corner[0]), along), (*within.T, slice(first, first + len(replications)))
