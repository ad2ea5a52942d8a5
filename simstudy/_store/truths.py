"""Truths that vary by replication. They are chunked like the estimates, and what is missing or damaged reads as NaN."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr

from simstudy._store.chunks import Chunk, file_of, region_of
from simstudy._store.layout import DAMAGE, open_array, without_quantifier
from simstudy._store.pieces import Piece
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array

_ROUNDING = 1e-7  # by which another processor may move a truth


class StoredTruths:
    def __init__(self, group: zarr.Group, path: Path, chunks: tuple[int, ...], shape: tuple[int, ...]) -> None:
        """`chunks` and `shape` are those of the estimates."""
        self._array, self._path = open_array(group, path, "truth"), path / "truth"
        self.chunks, self.shape = without_quantifier(chunks), without_quantifier(shape)

    def read_chunk(self, chunk: Chunk) -> Array:
        region = region_of(chunk, self.chunks, self.shape)
        try:
            return self._array[region]
        except DAMAGE:
            return np.full([part.stop - part.start for part in region], np.nan)

    def read(self, cells: Array, replications: range) -> Array:
        """Return them by cells and replications, which all lie in one chunk."""
        chunk, where = self._locate(cells, replications)
        return self.read_chunk(chunk)[where]

    def write(self, piece: Piece, truths: Array) -> None:
        chunk, where = self._locate(piece.cells, piece.replications)
        stored = self.read_chunk(chunk)
        if (np.abs(stored[where] - truths) > _ROUNDING).any():
            raise InputError(
                "The scenario now gives another truth for a stored replication, so the new estimates would not belong "
                "with the stored ones. Draw all its randomness from rng, and choose another output."
            )
        stored[where] = np.where(np.isnan(stored[where]), truths, stored[where])
        region = region_of(chunk, self.chunks, self.shape)
        try:
            self._array[region] = stored
        except DAMAGE:  # zarr first reads a chunk that the array's edge cuts
            file_of(self._path, chunk).unlink()
            self._array[region] = stored

    def _locate(self, cells: Array, replications: range) -> tuple[Chunk, tuple[Any, ...]]:
        corner, within = np.divmod(cells, self.chunks[:-1])
        along, first = divmod(replications.start, self.chunks[-1])
        return (*map(int, corner[0]), along), (*within.T, slice(first, first + len(replications)))
