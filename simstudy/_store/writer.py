"""Adding outcomes to the stored chunks. Threads and processes may write at once, but each to chunks of its own.

A run writes each chunk in a temporary folder, its staging folder, and then moves it into the store. A worker may
outlive a run that was killed. The next run takes that folder away, and then no move from it can succeed.
"""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from simstudy._store.chunks import Chunk, file_of, region_of, with_classes
from simstudy._store.folder import CUBE, behind_link
from simstudy._store.store import Store, StoredTruths
from simstudy._store.work_units import Outcome
from simstudy._utils.errors import InputError
from simstudy._utils.open_files import move
from simstudy._utils.types import Array

_PREFIX = ".staging-"
_ROUNDING = 1e-7  # by which another processor may move a truth


@contextmanager
def staged(folder: Path, owner: str = "run") -> Iterator[Path]:
    staging = folder.absolute() / f"{_PREFIX}{owner}-{uuid.uuid4().hex}"
    try:
        if (folder / CUBE).is_symlink():  # a file moves in one step only within its disk
            _beside_cube(staging).mkdir()
            staging.symlink_to(_beside_cube(staging), target_is_directory=True)
        else:
            staging.mkdir()
        yield staging
    finally:
        _remove(staging)


def _beside_cube(staging: Path) -> Path:
    return behind_link(staging.parent).with_name(staging.name)


def is_usable(staging: Path) -> bool:
    """Say whether this process sees the run's result folder, and not another of that name, and may write to it."""
    return os.access(staging, os.W_OK)


def revoke(folder: Path, is_running: Callable[[str], bool] = lambda owner: False) -> None:
    """Remove the staging folders of killed runs, so that their workers can no longer write."""
    for staging in folder.glob(f"{_PREFIX}*"):
        if not is_running(staging.name.removeprefix(_PREFIX).rpartition("-")[0]):
            _remove(staging)


def place(staging: Path, path: Path, content: bytes) -> None:
    aside = staging / uuid.uuid4().hex
    try:
        aside.write_bytes(content)
        move(aside, path)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None


def _remove(staging: Path) -> None:
    """Rename it first: that takes one step, and deleting would fail if a file arrived meanwhile."""
    if staging.is_symlink():
        staging.unlink(missing_ok=True)
        staging = _beside_cube(staging)
    revoked = staging.with_name(f"{_PREFIX}revoked-{uuid.uuid4().hex}")
    try:
        staging.rename(revoked)
    except OSError:  # it is gone or, on Windows, in use
        revoked = staging
    shutil.rmtree(revoked, ignore_errors=True)


class Writer:
    def __init__(self, store: Store, staging: Path) -> None:
        self._store, self._staging = store, staging
        arrays = store.arrays | store.details | ({"truth": store.truths.array} if store.truths else {})
        self._encoders = {name: _Encoder(array) for name, array in arrays.items()}

    def write(self, *outcomes: Outcome) -> None:
        """Store outcomes of one block and stretch. Each chunk is read and written once."""
        store = self._store
        store.refresh()
        if store.truths is not None:
            self._write_truths(store.truths, outcomes)
        chunks: dict[Chunk, tuple[Array, Array]] = {}
        details: dict[tuple[str, Chunk], Array] = {}
        for outcome in outcomes:
            columns = np.flatnonzero(outcome.status.any(axis=(0, 2)))
            for chunk, chosen, where in store.locate(outcome.work_unit.cells, columns, outcome.work_unit.replications):
                if chunk not in chunks:
                    chunks[chunk] = store.read_chunk(chunk)
                values, status = chunks[chunk]
                new_values, new_status = outcome.values[:, :, columns[chosen]], outcome.status[:, columns[chosen]]
                is_new = (new_status > 0).reshape(new_status.shape + (1,) * len(store.design.estimate_shape))
                values[:, *where] = np.where(is_new, new_values, values[:, *where])
                status[where] = np.where(new_status > 0, new_status, status[where])
                for name, new in outcome.details.items():
                    if (name, chunk) not in details:
                        details[name, chunk] = store.read_detail_region(name, store.region(chunk))
                    stored = details[name, chunk]
                    stored[where] = np.where(new_status > 0, new[:, columns[chosen]], stored[where])
        for (name, chunk), data in details.items():
            self._place(name, chunk, data)
        for chunk, (values, status) in chunks.items():
            # The status goes last: a run that dies in between has claimed nothing that it did not store.
            for name, data in zip(store.arrays, [*values, status], strict=True):
                self._place(name, chunk, data)

    def _write_truths(self, truths: StoredTruths, outcomes: Sequence[Outcome]) -> None:
        located = [truths.locate(outcome.work_unit.cells, outcome.work_unit.replications) for outcome in outcomes]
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
