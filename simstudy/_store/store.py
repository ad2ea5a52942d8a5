"""Reading and writing the estimates, a chunk at a time. What is missing or damaged reads as not computed."""

import itertools
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

from simstudy._design.corrections import corrected
from simstudy._design.design import Design
from simstudy._design.growth import grown
from simstudy._design.variants import Variant
from simstudy._scenarios.records import design_from_record
from simstudy._scenarios.streams import DRAW_SCHEME
from simstudy._store.chunks import Chunk, file_of, region_of
from simstudy._store.folder import CUBE
from simstudy._store.layout import (
    BROKEN_METADATA,
    DAMAGE,
    FORMAT_VERSION,
    damaged,
    open_array,
    value_names,
    without_quantifier,
)
from simstudy._store.pieces import Outcome, Piece
from simstudy._store.stored_request import StoredRequest
from simstudy._store.truths import StoredTruths
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status


class Block(NamedTuple):
    """The requested cells within one chunk's reach."""

    chunk: Chunk  # along the factors
    cells: Array  # one row of stored indices per cell
    places: Array  # each cell's place in the flattened requested grid


class Store:
    """A study as it is stored: `design` is all that was ever asked for, and `requested` the latest request."""

    def __init__(self, folder: Path, writable: bool = False) -> None:
        self.folder, self.path = folder, folder / CUBE
        if not (self.path / "zarr.json").exists():
            raise InputError(f"{folder} holds no study. Give the result folder that holds {CUBE}.")
        try:
            self._group = zarr.open_group(self.path, mode="r+" if writable else "r", use_consolidated=False)
        except BROKEN_METADATA:
            raise damaged(self.path) from None
        self.attrs: dict[str, Any] = dict(self._group.attrs)
        if "format_version" not in self.attrs:
            raise InputError(f"{self.path} was not written by simstudy. Give another folder.")
        if self.attrs["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {self.attrs['format_version']}, which is newer than this simstudy "
                f"reads ({FORMAT_VERSION}). Upgrade simstudy."
            )
        self.request: StoredRequest = json.loads(self.attrs["request"])
        self.design = design_from_record(json.loads(self.attrs["design"]))
        self.names = value_names(self.design)
        opened = {name: open_array(self._group, self.path, name) for name in (*self.names, "status")}
        self._arrays = {name: array.with_config({"write_empty_chunks": True}) for name, array in opened.items()}
        self.chunks: Chunk = opened["status"].chunks
        self.shape = (*self.design.grid.shape, len(self.design.quantifiers), self.design.replications)
        varies = self.design.scenario.truth_varies
        self.truths = StoredTruths(self._group, self.path, self.chunks, self.shape) if varies else None

    @cached_property
    def drawable(self) -> Design:
        """The design with the folder's copy of its data, for drawing from."""
        self.check_scheme()
        try:
            scenario = self.design.scenario.with_data(lambda name: open_array(self._group, self.path, name)[:])
        except InputError:
            raise
        except DAMAGE:
            raise InputError(
                f"The copy of the data in {self.path} is damaged. Restore it, or run into a new folder."
            ) from None
        return replace(self.design, scenario=scenario)

    def grown(self, requested: Design) -> Design:
        """Return the design that holds the stored one and this request, if stored numbers allow it."""
        return grown(self.design, requested, json.loads(self.attrs["quantifier_options"]), self.folder)

    def corrected(self, drawable: Design, labels: Collection[str], intervals: bool = True) -> dict[str, str]:
        """Say why a correction has outdated the numbers of some of these labels. `drawable` lends its scenario."""
        known = json.loads(self.attrs.get("corrections", "{}"))
        level = self.design.intervals if intervals else None
        return corrected(replace(self.design, scenario=drawable.scenario, intervals=level), known, labels)

    def check_scheme(self) -> None:
        if self.attrs["draw_scheme"] != DRAW_SCHEME:
            raise InputError(
                f"{self.folder} was drawn by scheme {self.attrs['draw_scheme']}, and this simstudy draws by scheme "
                f"{DRAW_SCHEME}. It can be read; to replay or extend it, use the release that made it."
            )

    @property
    def requested(self) -> Design:
        quantifiers = {label: self.design.quantifiers[label] for label in self.request["quantifiers"]}
        for label, fields in self.request.get("variants", {}).items():
            quantifiers[label] = replace(quantifiers[label], variant=Variant(**fields))
        return replace(
            self.design,
            grid=self.design.grid.with_levels(self.request["factors"]),
            quantifiers=quantifiers,
            replications=self.request["replications"],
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

    def missing(self) -> Iterator[Piece]:
        """Yield what the latest request lacks, the lowest replications first. A chunk is read on reaching it."""
        part = self.requested
        blocks, columns = self.blocks(part), self.columns(part)
        for stretch in self.stretches(part.replications):
            for block in blocks:
                lacking = self.read(block, columns, stretch)[1] == Status.NOT_COMPUTED.value
                # A piece ends wherever the next replication lacks other estimates.
                differs = (lacking[:, :, 1:] != lacking[:, :, :-1]).any(axis=(0, 1))
                for first, end in itertools.pairwise([0, *(np.flatnonzero(differs) + 1), len(stretch)]):
                    wanted = np.zeros((len(block.cells), len(self.design.quantifiers)), dtype=bool)
                    wanted[:, columns] = lacking[:, :, first]
                    needed = wanted.any(axis=1)
                    if needed.any():
                        yield Piece(block.cells[needed], wanted[needed], stretch[first:end])

    def read(self, block: Block, columns: Sequence[int], stretch: range) -> tuple[Array, Array]:
        """Return values and status by cells, quantifiers and replications. The values have a first axis, by name."""
        shape = (len(block.cells), len(columns), len(stretch))
        values, status = np.empty((len(self.names), *shape)), np.empty(shape, np.uint8)
        for chunk, chosen, where in self._spread(block.cells, np.array(columns), stretch):
            stored_values, stored_status = self.read_chunk(chunk)
            values[:, :, chosen], status[:, chosen] = stored_values[(slice(None), *where)], stored_status[where]
        return values, status

    def read_truths(self, block: Block, stretch: range) -> Array:
        """Return the truths by cells and replications. Read them after the status, as they are written before it."""
        if self.truths is not None:
            return self.truths.read(block.cells, stretch)
        return np.repeat(self._fixed_truths[tuple(block.cells.T)][:, None], len(stretch), axis=1)

    @cached_property
    def _fixed_truths(self) -> Array:
        return self.design.truths().astype(float)

    def write(self, outcome: Outcome) -> None:
        """Store what a task computed. One writer at a time."""
        if self.truths is not None:
            self.truths.write(outcome.piece, outcome.truths)
        columns = np.flatnonzero(outcome.status.any(axis=(0, 2)))
        for chunk, chosen, where in self._spread(outcome.piece.cells, columns, outcome.piece.replications):
            values, status = self.read_chunk(chunk)
            new_status = outcome.status[:, columns[chosen]]
            everywhere = (slice(None), *where)
            values[everywhere] = np.where(new_status > 0, outcome.values[:, :, columns[chosen]], values[everywhere])
            status[where] = np.where(new_status > 0, new_status, status[where])
            # The status goes last: a run that dies in between has claimed nothing that it did not store.
            for name, data in zip(self._arrays, [*values, status], strict=True):
                try:
                    self._arrays[name][self._region(chunk)] = data
                except DAMAGE:  # zarr first reads a chunk that the array's edge cuts
                    self._file(name, chunk).unlink()
                    self._arrays[name][self._region(chunk)] = data

    def read_chunk(self, chunk: Chunk) -> tuple[Array, Array]:
        region = self._region(chunk)
        if all(self._file(name, chunk).exists() for name in self._arrays):
            try:
                # In the opposite order to `write`, so that a status never belongs to newer values than those read.
                status = self._arrays["status"][region]
                values = np.array([self._arrays[name][region] for name in self.names])
            except DAMAGE:
                pass
            else:
                status[(status == Status.OK.value) & np.isnan(values[0])] = 0
                if self.truths is not None:
                    lost = np.isnan(self.truths.read_chunk(without_quantifier(chunk)))[..., None, :]
                    status[lost & (status != Status.FAILED.value)] = 0
                values[:, status == 0] = np.nan
                return values, status
        shape = [part.stop - part.start for part in region]
        return np.full((len(self.names), *shape), np.nan), np.zeros(shape, np.uint8)

    def written_chunks(self) -> list[Chunk]:
        names = (file.name.split(".")[1:] for file in (self.path / "status").glob("c.*"))
        chunks = sorted(tuple(map(int, parts)) for parts in names if all(part.isdigit() for part in parts))
        return [chunk for chunk in chunks if len(chunk) == len(self.shape) and self._within(chunk)]

    def _within(self, chunk: Chunk) -> bool:
        return all(part.start < part.stop for part in self._region(chunk))

    def _region(self, chunk: Chunk) -> tuple[slice, ...]:
        return region_of(chunk, self.chunks, self.shape)

    def _file(self, name: str, chunk: Chunk) -> Path:
        return file_of(self.path / name, chunk)

    def _spread(self, cells: Array, columns: Array, stretch: range) -> Iterator[tuple[Chunk, Array, tuple[Any, ...]]]:
        """Yield each chunk that holds some of these columns, which of them, and their index within the chunk."""
        corner, within = np.divmod(cells, self.chunks[:-2])
        along, first = divmod(stretch.start, self.chunks[-1])
        for k in np.unique(columns // self.chunks[-2]):
            chosen = columns // self.chunks[-2] == k
            where = (*within.T[:, :, None], columns[chosen] % self.chunks[-2], slice(first, first + len(stretch)))
            yield (*map(int, corner[0]), int(k), along), chosen, where
