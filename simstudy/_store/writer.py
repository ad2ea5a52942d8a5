"""Adding outcomes to the stored chunks. Threads and processes may write at once, but each to chunks of its own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from simstudy._store.chunks import Chunk, file_of, region_of, with_classes
from simstudy._store.pieces import Outcome
from simstudy._store.staging import place
from simstudy._store.store import Store
from simstudy._store.truths import StoredTruths
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array

_ROUNDING = 1e-7  # by which another processor may move a truth


class Writer:
    def __init__(self, store: Store, staging: Path) -> None:
        self._store, self._staging = store, staging
        arrays = store.arrays | ({"truth": store.truths.array} if store.truths else {})
        self._encoders = {name: _Encoder(array) for name, array in arrays.items()}

    def write(self, *outcomes: Outcome) -> None:
        """Store outcomes of one block and stretch. Each chunk is read and written once."""
        store = self._store
        store.refresh()
        if store.truths is not None:
            self._write_truths(store.truths, outcomes)
        chunks: dict[Chunk, tuple[Array, Array]] = {}
        for outcome in outcomes:
            columns = np.flatnonzero(outcome.status.any(axis=(0, 2)))
            for chunk, chosen, where in store.locate(outcome.piece.cells, columns, outcome.piece.replications):
                if chunk not in chunks:
                    chunks[chunk] = store.read_chunk(chunk)
                values, status = chunks[chunk]
                new_values, new_status = outcome.values[:, :, columns[chosen]], outcome.status[:, columns[chosen]]
                is_new = (new_status > 0).reshape(new_status.shape + (1,) * len(store.design.estimate_shape))
                values[:, *where] = np.where(is_new, new_values, values[:, *where])
                status[where] = np.where(new_status > 0, new_status, status[where])
        for chunk, (values, status) in chunks.items():
            # The status goes last: a run that dies in between has claimed nothing that it did not store.
            for name, data in zip(store.arrays, [*values, status], strict=True):
                self._place(name, chunk, data)

    def _write_truths(self, truths: StoredTruths, outcomes: Sequence[Outcome]) -> None:
        located = [truths.locate(outcome.piece.cells, outcome.piece.replications) for outcome in outcomes]
        (chunk,) = {chunk for chunk, _ in located}
        stored = truths.read_chunk(chunk)
        for outcome, (_, where) in zip(outcomes, located, strict=True):
            if (np.abs(stored[where] - outcome.truths) > _ROUNDING).any():
                raise InputError(
                    "The scenario now gives another truth for a stored replication, so the new estimates would not "
                    "belong with the stored ones. Draw all its randomness from rng, and choose another output."
                )
            stored[where] = np.where(np.isnan(stored[where]), outcome.truths, stored[where])
        self._place("truth", chunk, stored)

    def _place(self, name: str, chunk: Chunk, data: Array) -> None:
        chunk = with_classes(chunk, data)
        place(self._staging, file_of(self._store.path / name, chunk), self._encoders[name].encoded(chunk, data))


class _Encoder:
    """A stored array's twin in memory, so that zarr makes a chunk's bytes and the writer decides how they arrive."""

    def __init__(self, array: Any) -> None:
        self._files: dict[str, Any] = {}
        twin = zarr.Array.from_dict(
            zarr.storage.StorePath(zarr.storage.MemoryStore(self._files)), array.metadata.to_dict()
        )
        self._twin = twin.with_config({"write_empty_chunks": True})

    def encoded(self, chunk: Chunk, data: Array) -> bytes:
        self._twin[region_of(chunk, self._twin.chunks, self._twin.shape)] = data
        return self._files.pop(self._twin.metadata.encode_chunk_key(chunk)).to_bytes()
