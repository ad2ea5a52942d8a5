"""Reading the estimates, a chunk at a time. What is missing or damaged reads as not computed."""

import contextlib
import itertools
import json
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

from simstudy._design.corrections import CORRECTIONS, corrected
from simstudy._design.design import Design
from simstudy._design.growth import grown, has_grown_from
from simstudy._scenarios.streams import DRAW_SCHEME
from simstudy._store.attributes import FORMAT_VERSION, read_attributes
from simstudy._store.chunks import Chunk, Region, file_of, overlaps, region_of, shape_of, with_classes
from simstudy._store.folder import CUBE, cube_of, fresh_stat, refuse_broken_link
from simstudy._store.layout import (
    BROKEN_METADATA,
    DAMAGE,
    damaged,
    open_array,
    value_names,
    without_quantifier,
)
from simstudy._utils.errors import InputError
from simstudy._utils.open_files import patient
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status


class StoredTruths:
    def __init__(self, group: zarr.Group, path: Path, chunks: tuple[int, ...], shape: tuple[int, ...]) -> None:
        """`chunks` and `shape` are those of the estimates."""
        self.array = open_array(group, path, "truth")
        self.chunks, self.shape = without_quantifier(chunks), without_quantifier(shape)

    @patient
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


class Block(NamedTuple):
    """The requested cells within one chunk's reach."""

    chunk: Chunk  # along the factors
    cells: Array  # one row of stored indices per cell
    places: Array  # each cell's place in the flattened requested grid


class Store:
    """A study as it is stored: `design` is all that was ever asked for, and `requested` the latest request."""

    @patient
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, cube_of(folder)
        refuse_broken_link(folder)
        if not (self.path / "zarr.json").exists():
            raise InputError(f"{folder} holds no study. Give the result folder that holds {CUBE}.")
        self._stamp = self._stamp_of_root()
        try:
            self._group = zarr.open_group(self.path, mode="r", use_consolidated=False)
            self.attrs: dict[str, Any] = dict(self._group.attrs)
            self._check_format()
            self.design, self.request, self.requested = read_attributes(self.attrs)
        except InputError:
            raise
        except BROKEN_METADATA:
            raise damaged(self.path) from None
        self.names = value_names(self.design)
        self.arrays = {name: open_array(self._group, self.path, name) for name in (*self.names, "status")}
        self.details = {name: open_array(self._group, self.path, name) for name in self.design.details}
        self.chunks: Chunk = self.arrays["status"].chunks
        self.shape = (*self.design.grid.shape, len(self.design.quantifiers), self.design.replications)
        self._check_shapes()
        varies = self.design.truth_varies
        self.truths = StoredTruths(self._group, self.path, self.chunks, self.shape) if varies else None
        self._later: Store | None = None
        self.refresh()

    def _check_format(self) -> None:
        if "design" not in self.attrs and "format_version" not in self.attrs:
            raise InputError(f"{self.path} was not written by simstudy. Give another folder.")
        if self.attrs["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{self.folder} has format version {self.attrs['format_version']}, which is newer than this simstudy "
                f"reads ({FORMAT_VERSION}). Upgrade simstudy."
            )

    def _check_shapes(self) -> None:
        """The arrays may be longer than the design, as they grow first. They are never shorter."""
        for name, array in self.arrays.items():
            own, of_classes = array.shape[: len(self.shape)], array.shape[len(self.shape) :]
            has_classes = of_classes == (() if name == "status" else self.design.estimate_shape)
            if not has_classes or len(own) != len(self.shape) or np.less(own, self.shape).any():
                raise damaged(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the folder for itself."""
        return _reopened, (self.folder.absolute(), self.attrs.get("study_id"))

    @cached_property
    def drawable(self) -> Design:
        """The design with the folder's copy of its data, for drawing from."""
        self.check_scheme()
        self.check_unreplaced()
        try:
            return replace(self.design, scenario=self.design.scenario.with_data(self.read_data))
        except InputError:
            raise
        except ValueError:
            raise self._damaged_data() from None

    def read_data(self, name: str) -> Array:
        """Return the folder's copy of one of the scenario's arrays."""
        array = open_array(self._group, self.path, name)
        try:
            return array[:]
        except DAMAGE:
            raise self._damaged_data() from None

    def _damaged_data(self) -> InputError:
        return InputError(f"The copy of the data in {self.path} is damaged. Restore it, or run into a new folder.")

    def grown(self, requested: Design) -> Design:
        """Return the design that holds the stored one and this request, if stored numbers allow it."""
        return grown(self.design, requested, json.loads(self.attrs["quantifier_options"]), self.folder)

    def corrected(
        self, drawable: Design, labels: Collection[str], intervals: bool = True, reading: bool = False
    ) -> dict[str, str]:
        """Say why a correction has outdated the numbers of some of these labels. `drawable` lends its scenario."""
        known = json.loads(self.attrs.get("corrections", "{}"))
        level = self.design.intervals if intervals else None
        return corrected(replace(self.design, scenario=drawable.scenario, intervals=level), known, labels, reading)

    def predates_corrections(self, labels: Collection[str]) -> bool:
        known = json.loads(self.attrs.get("corrections", "{}"))
        return any(known.get(label, 0) < len(CORRECTIONS) for label in labels)

    def check_scheme(self) -> None:
        if self.attrs["draw_scheme"] != DRAW_SCHEME:
            raise InputError(
                f"{self.folder} was drawn by scheme {self.attrs['draw_scheme']}, and this simstudy draws by scheme "
                f"{DRAW_SCHEME}. It can be read; to replay or extend it, use the release that made it."
            )

    def columns(self, part: Design) -> list[int]:
        return [list(self.design.quantifiers).index(label) for label in part.quantifiers]

    def blocks(self, part: Design) -> list[Block]:
        """Divide some of the stored cells by the chunk that they lie in."""
        axes = []  # per factor and chunk along it, pairs of a value's stored index and its index in the part
        for (name, values), length in zip(self.design.grid.items(), self.chunks[:-2], strict=True):
            stored = {value: index for index, value in enumerate(values)}
            by_chunk: dict[int, list[tuple[int, int]]] = {}
            for index, value in enumerate(part.grid[name]):
                by_chunk.setdefault(stored[value] // length, []).append((stored[value], index))
            axes.append(by_chunk)
        blocks = []
        for chunk in itertools.product(*axes):
            pairs = np.array(list(itertools.product(*(axis[k] for axis, k in zip(axes, chunk, strict=True)))))
            stored_indices, part_indices = pairs[:, :, 0], pairs[:, :, 1]
            blocks.append(Block(chunk, stored_indices, np.ravel_multi_index(tuple(part_indices.T), part.grid.shape)))
        return blocks

    def stretches(self, replications: int) -> Iterator[range]:
        """Cut the replications at the chunks' borders."""
        length = self.chunks[-1]
        for first in range(0, replications, length):
            yield range(first, min(first + length, replications))

    def read(self, block: Block, columns: Sequence[int], stretch: range) -> tuple[Array, Array]:
        """Return values and status by cells, quantifiers and replications. The values have a first axis, by name."""
        shape = (len(block.cells), len(columns), len(stretch))
        values, status = np.empty((len(self.names), *shape, *self.design.estimate_shape)), np.empty(shape, np.uint8)
        for chunk, chosen, where in self.locate(block.cells, np.array(columns), stretch):
            stored_values, stored_status = self.read_chunk(chunk)
            values[:, :, chosen], status[:, chosen] = stored_values[(slice(None), *where)], stored_status[where]
        return values, status

    def read_detail(self, name: str, block: Block, columns: Sequence[int], stretch: range) -> Array:
        """Return one of the design's details, laid out as `read` gives the status."""
        found = np.empty((len(block.cells), len(columns), len(stretch)))
        for chunk, chosen, where in self.locate(block.cells, np.array(columns), stretch):
            found[:, chosen] = self.read_detail_region(name, self.region(chunk))[where]
        return found

    @patient
    def read_detail_region(self, name: str, region: Region) -> Array:
        """What is damaged reads as NaN."""
        try:
            found = self.details[name][region]
        except DAMAGE:
            found = np.full(shape_of(region), np.nan)
        successor = self._successor()
        return successor.read_detail_region(name, region) if successor else found

    def may_hold(self, block: Block, columns: Sequence[int], stretch: range) -> bool:
        """Return False if `read` would surely find nothing."""
        chunks = (chunk for chunk, _, _ in self.locate(block.cells, np.array(columns), stretch))
        return any(file_of(self.path / "status", chunk).exists() for chunk in chunks) or self._successor() is not None

    def read_truths(self, block: Block, stretch: range) -> Array:
        """Return the truths by cells and replications. Read them after the status, as they are written before it."""
        if self.truths is not None:
            chunk, where = self.truths.locate(block.cells, stretch)
            return self.read_truth_chunk(chunk)[where]
        return np.repeat(self._fixed_truths[tuple(block.cells.T)][:, None], len(stretch), axis=1)

    @cached_property
    def _fixed_truths(self) -> Array:
        return self.design.truths().astype(float)

    def read_chunk(self, chunk: Chunk) -> tuple[Array, Array]:
        """Return the values, by name, and the status. The chunks are those that the folder had when it was opened."""
        found = self._read_file(chunk)
        if successor := self._successor():
            return successor.read_region(self.region(chunk))
        return found

    def read_truth_chunk(self, chunk: Chunk) -> Array:
        assert self.truths is not None
        found = self.truths.read_chunk(chunk)
        if successor := self._successor():
            return successor.read_truth_region(region_of(chunk, self.truths.chunks, self.truths.shape))
        return found

    def read_region(
        self, region: Region, read: Callable[[Chunk], tuple[Array, Array]] | None = None
    ) -> tuple[Array, Array]:
        """Return what `read_chunk` would, for any box of the cube. `read` may be a cache around it."""
        values, status = self._nothing(region)
        for chunk, in_chunk, in_region in overlaps(region, self.chunks):
            own_values, own_status = (read or self.read_chunk)(chunk)
            values[:, *in_region], status[in_region] = own_values[:, *in_chunk], own_status[in_chunk]
        return values, status

    def read_truth_region(self, region: Region) -> Array:
        truths = np.empty(shape_of(region) + self.design.estimate_shape)
        for chunk, in_chunk, in_region in overlaps(region, without_quantifier(self.chunks)):
            truths[in_region] = self.read_truth_chunk(chunk)[in_chunk]
        return truths

    def check_unreplaced(self) -> None:
        """Refuse to go on if the folder no longer holds the study that was opened. Call it after reading a file."""
        self._successor()

    def _successor(self) -> "Store | None":
        """Open the folder again if a later run has moved the files, or cut them into other chunks."""
        stamp = self._stamp_of_root()
        if stamp is None or stamp != self._stamp:
            if not cube_of(self.folder).exists():
                raise _replaced(self.folder)
            later = _reopened(self.folder, self.attrs.get("study_id"))
            if not has_grown_from(later.design, self.design):
                raise _replaced(self.folder)
            self._later = None if (later.path, later.chunks) == (self.path, self.chunks) else later
            self._stamp = stamp
        return self._later

    def _stamp_of_root(self) -> tuple[int, ...] | None:
        """Every change to the design or the chunks ends with a new root."""
        status = fresh_stat(self.path / "zarr.json")
        return None if status is None else (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    @patient
    def _read_file(self, chunk: Chunk) -> tuple[Array, Array]:
        region = self.region(chunk)
        if not all(file_of(self.path / name, with_classes(chunk, own)).exists() for name, own in self.arrays.items()):
            return self._nothing(region)
        try:
            # In the opposite order to writing, so that a status never belongs to newer values than those read.
            status = self.arrays["status"][region]
            values = np.array([self.arrays[name][region] for name in self.names])
        except DAMAGE:
            return self._nothing(region)
        status[(status == Status.OK.value) & self._is_nan(values[0])] = 0
        if self.truths is not None:
            lost = self._is_nan(self.truths.read_chunk(without_quantifier(chunk)))[..., None, :]
            status[lost & (status != Status.FAILED.value)] = 0
        values[:, status == 0] = np.nan
        return values, status

    def _is_nan(self, values: Array) -> Array:
        of_classes = tuple(range(-len(self.design.estimate_shape), 0))
        return np.isnan(values.sum(axis=of_classes))

    def _nothing(self, region: Region) -> tuple[Array, Array]:
        shape = shape_of(region)
        return np.full((len(self.names), *shape, *self.design.estimate_shape), np.nan), np.zeros(shape, np.uint8)

    def refresh(self) -> None:
        """See the chunks that other machines have written. NFS may deny them until their folder is opened again."""
        for name in (*self.arrays, *self.details, "truth"):
            with contextlib.suppress(OSError):
                os.scandir(self.path / name).close()

    def written_chunks(self) -> list[Chunk]:
        names = (file.name.split(".")[1:] for file in (self.path / "status").glob("c.*"))
        chunks = sorted(tuple(map(int, parts)) for parts in names if all(part.isdigit() for part in parts))
        return [chunk for chunk in chunks if len(chunk) == len(self.shape) and self._within(chunk)]

    def _within(self, chunk: Chunk) -> bool:
        return all(part.start < part.stop for part in self.region(chunk))

    def region(self, chunk: Chunk) -> Region:
        return region_of(chunk, self.chunks, self.shape)

    def locate(self, cells: Array, columns: Array, stretch: range) -> Iterator[tuple[Chunk, Array, tuple[Any, ...]]]:
        """Yield each chunk that holds some of these columns, which of them, and their index within the chunk."""
        corner, within = np.divmod(cells, self.chunks[:-2])
        along, first = divmod(stretch.start, self.chunks[-1])
        for k in np.unique(columns // self.chunks[-2]):
            chosen = columns // self.chunks[-2] == k
            where = (*within.T[:, :, None], columns[chosen] % self.chunks[-2], slice(first, first + len(stretch)))
            yield (*map(int, corner[0]), int(k), along), chosen, where


def _reopened(folder: Path, study_id: str | None) -> Store:
    store = Store(folder)
    if store.attrs.get("study_id") != study_id:
        raise _replaced(folder)
    return store


def _replaced(folder: Path) -> InputError:
    return InputError(f"{folder} no longer holds the study that was opened. Open it again with open_study.")
