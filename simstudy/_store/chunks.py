"""The chunks in which estimates are stored."""

import itertools
import math
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from simstudy._design.factors import Grid

Chunk = tuple[int, ...]  # its number along each axis
Region = tuple[slice, ...]
VALUES_PER_CHUNK = 1 << 17
_LEAST_SHARING_CELLS = 64  # kept together however many quantifiers there are, or shared work would be repeated
_LEAST_COSTLY_CELLS = 4096  # the same, where that work is a training
_SHORTEST, _BATCH, _LONG, _ROOM_TO_GROW = 32, 256, 2048, 4096  # in replications


def region_of(chunk: Chunk, lengths: tuple[int, ...], shape: tuple[int, ...]) -> Region:
    return tuple(slice(k * size, min((k + 1) * size, end)) for k, size, end in zip(chunk, lengths, shape, strict=True))


def overlaps(region: Region, lengths: tuple[int, ...]) -> Iterator[tuple[Chunk, Region, Region]]:
    """Yield each chunk that a region touches, with the common part: as it lies in the chunk, and in the region."""
    axes = []
    for part, size in zip(region, lengths, strict=True):
        along = []
        for k in range(part.start // size, (part.stop - 1) // size + 1):
            first, end = max(part.start, k * size), min(part.stop, (k + 1) * size)
            along.append((k, slice(first - k * size, end - k * size), slice(first - part.start, end - part.start)))
        axes.append(along)
    for combination in itertools.product(*axes):
        chunk, in_chunk, in_region = zip(*combination, strict=True)
        yield chunk, in_chunk, in_region


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)


def with_classes(chunk: Chunk, array: Any) -> Chunk:
    """Number a chunk in an array that may have a further axis for the classes, which is never cut."""
    return chunk + (0,) * (array.ndim - len(chunk))


def file_of(array: Path, chunk: Chunk) -> Path:
    return array / ".".join(map(str, ("c", *chunk)))


def chunk_shape(
    grid: Grid, sharing: Collection[str], quantifiers: int, replications: int, costly: bool = False, classes: int = 1
) -> tuple[int, ...]:
    """Return a chunk's length along each factor, the quantifiers and the replications.

    A chunk holds all quantifiers and enough replications for a batch. Its room goes first to the cells that share
    work, then to more replications, and then to other cells. The replications are a power of two, so that the sums
    of chunks merge alike in any folder.
    """
    rounded_up = 1 << (replications - 1).bit_length()
    per_replication = quantifiers * classes  # of one cell
    least = _SHORTEST if costly or classes > 1 else min(max(rounded_up, _SHORTEST), _BATCH)
    room = max(
        VALUES_PER_CHUNK // (per_replication * least),
        _LEAST_COSTLY_CELLS // classes if costly else _LEAST_SHARING_CELLS,
    )
    lengths = _lengths(grid, [name for name in grid if name in sharing], room)

    preferred = max(least, min(rounded_up, _LONG))
    room = max(VALUES_PER_CHUNK // (per_replication * math.prod(lengths.values()) * preferred), 1)
    if costly:  # a task has time for few trainings, and its batches should not be cut shorter still
        room = 1
    lengths |= _lengths(grid, [name for name in grid if name not in sharing], room)

    fitting = max(VALUES_PER_CHUNK // (per_replication * math.prod(lengths.values())), 1)
    rounded_down = 1 << (fitting.bit_length() - 1)
    along_replications = max(least, min(rounded_down, max(rounded_up, _ROOM_TO_GROW)))
    return (*(lengths[name] for name in grid), quantifiers, along_replications)


def _lengths(grid: Grid, dimensions: list[str], room: int) -> dict[str, int]:
    """Give room for so many cells to these dimensions in turn, and cut each into parts of about one length."""
    lengths = {}
    for name in dimensions:
        parts = math.ceil(len(grid[name]) / room)
        lengths[name] = math.ceil(len(grid[name]) / parts)
        room = max(room // lengths[name], 1)
    return lengths
