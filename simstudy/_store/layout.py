"""The arrays of ``estimates.zarr``: creating them, and growing them.

Values are only ever appended, and the root's metadata is written last. Until then, readers see the study as it was.
"""

import json
import math
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from simstudy._design.design import Design
from simstudy._design.factors import CATEGORY
from simstudy._store.attributes import attributes_for
from simstudy._store.chunks import chunk_shape
from simstudy._store.stored_request import StoredRequest
from simstudy._utils.errors import InputError
from simstudy._utils.open_files import patient
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status

DAMAGE = (ValueError, RuntimeError, IndexError)  # what the codecs raise for a truncated or altered chunk
BROKEN_METADATA = (ValueError, LookupError, TypeError, AttributeError, RecursionError)  # from such a zarr.json
_REPLICATIONS_PER_COORDINATE_CHUNK = 1 << 16
_VALUES_PER_DATA_CHUNK = 1 << 20
STATUS_FLAGS: dict[str, Any] = {
    "flag_values": [int(status) for status in Status],
    "flag_meanings": " ".join(status.name.lower() for status in Status),
}


def dimensions(design: Design) -> tuple[str, ...]:
    return (*design.grid, "quantifier", "replication")


def class_dimensions(design: Design) -> tuple[str, ...]:
    """Name the axes that values and truths have after those."""
    return (CATEGORY,) * len(design.estimate_shape)


def without_quantifier(per_axis: tuple[Any, ...]) -> tuple[Any, ...]:
    """Turn what describes the axes of the estimates into the same for truths that vary by replication."""
    return (*per_axis[:-2], per_axis[-1])


def value_names(design: Design) -> tuple[str, ...]:
    return ("estimate", "low", "high") if design.intervals else ("estimate",)


def coordinates(design: Design) -> dict[str, tuple[str, Array]]:
    """Return the dimension and the values of each coordinate but the replications."""
    found = design.grid.coordinates() | {"quantifier": ("quantifier", np.array(list(design.quantifiers), dtype=object))}
    return found | design.scenario.class_coordinates()


def damaged(node: Path) -> InputError:
    return InputError(f"{node / 'zarr.json'} is missing or damaged. Restore it from a copy, or choose another output.")


def open_array(group: zarr.Group, path: Path, name: str) -> Any:
    try:
        array = group[name]
    except BROKEN_METADATA:
        raise damaged(path / name) from None
    if not isinstance(array, zarr.Array):
        raise damaged(path / name)
    return array


def _add(group: zarr.Group, name: str, dims: tuple[str, ...], chunks: tuple[int, ...], dtype: Any, **more: Any) -> Any:
    return group.create_array(
        name,
        shape=more.pop("shape", (0,) * len(dims)),
        chunks=chunks,
        dtype=dtype,
        dimension_names=dims,
        compressors=[BloscCodec(cname="lz4", clevel=1, shuffle="noshuffle"), Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
        **more,
    )


def add_like(group: zarr.Group, name: str, array: Any, chunks: tuple[int, ...]) -> Any:
    """Add an empty array that differs from a stored one in its chunks alone. It writes chunks of NaN too."""
    chunks += array.chunks[len(chunks) :]  # those along the classes
    like = {"shape": array.shape, "fill_value": array.fill_value, "attributes": dict(array.attrs)}
    added = _add(group, name, array.metadata.dimension_names, chunks, array.dtype, **like)
    return added.with_config({"write_empty_chunks": True})


def fitting_chunks(design: Design) -> tuple[int, ...]:
    sharing = design.scenario.sharing(design.grid)
    if design.scenario.repeated:  # one training, with all its test sets, is work enough for a chunk
        return (
            *(len(values) if name in sharing else 1 for name, values in design.grid.items()),
            len(design.quantifiers),
            1,
        )
    costly, classes = design.scenario.costly, math.prod(design.estimate_shape)
    return chunk_shape(design.grid, sharing, len(design.quantifiers), design.replications, costly, classes)


def fixed_truth_chunks(design: Design) -> tuple[int, ...]:
    return tuple(min(size, 256) for size in design.grid.shape)


def create(path: Path, design: Design, request: StoredRequest) -> None:
    group = zarr.create_group(path, zarr_format=3)
    add_estimates(group, design, fitting_chunks(design))
    _add(group, "replication", ("replication",), (_REPLICATIONS_PER_COORDINATE_CHUNK,), "int64")
    for name, (dim, values) in coordinates(design).items():
        add_coordinate(group, name, dim, values)
    add_data(path, design, design.scenario.data())
    extend(path, design, request)


def add_estimates(group: zarr.Group, design: Design, chunks: tuple[int, ...]) -> None:
    """Add the empty arrays of the values, their status and their truths."""
    grid, dims = design.grid, dimensions(design)
    tied = {"coordinates": " ".join(grid.ties)} if grid.ties else {}
    of_classes, classes = class_dimensions(design), design.estimate_shape
    for name in value_names(design):
        _add(group, name, dims + of_classes, chunks + classes, "float64", fill_value=np.nan, attributes=tied)
    _add(group, "status", dims, chunks, "uint8", fill_value=0, attributes=STATUS_FLAGS | tied)
    if design.truth_varies:
        truth_dims, truth_chunks = without_quantifier(dims) + of_classes, without_quantifier(chunks) + classes
        _add(group, "truth", truth_dims, truth_chunks, "float64", fill_value=np.nan)
    else:
        _add(group, "truth", tuple(grid), fixed_truth_chunks(design), "float64", fill_value=np.nan)


def add_coordinate(group: zarr.Group, name: str, dim: str, values: Array) -> None:
    _add(group, name, (dim,), (1024,), str if values.dtype == object else values.dtype)


@patient
def add_data(path: Path, design: Design, names: Iterable[str]) -> None:
    """Copy some of a scenario's arrays into the store, one at a time, in place of what a killed run has left."""
    group, data = zarr.open_group(path, mode="r+", use_consolidated=False), design.scenario.data()
    for name in names:
        values = data[name]
        axes = tuple(f"{name.rpartition('/')[2]}{'_columns' * axis}" for axis in range(values.ndim))
        chunks = max(_VALUES_PER_DATA_CHUNK // values[0].size, 1), *values.shape[1:]
        _add(group, name, axes, chunks, values.dtype, shape=values.shape, overwrite=True)[:] = values


@patient
def extend(path: Path, design: Design, request: StoredRequest) -> None:
    """Bring the store to today's format and to a design that holds the stored one, and mend what the design gives.

    Earlier formats are a part of today's. So a store that a kill has left between the two is valid in either.
    """
    group = zarr.open_group(path, mode="r+", use_consolidated=False)
    names = [*value_names(design), "status", "truth", "replication", *coordinates(design), *design.scenario.data()]
    arrays = {name: open_array(group, path, name) for name in names}
    if group.attrs and zarr.open_group(path, mode="r").metadata.consolidated_metadata is None:
        consolidate(path)  # a run died in its last step
    shape = (*design.grid.shape, len(design.quantifiers), design.replications)
    for name in value_names(design):
        _resize(arrays[name], shape + design.estimate_shape)
    _resize(arrays["status"], shape)
    for name in design.details:
        if name not in group:  # a tuned quantifier may join at any time
            _add(group, name, dimensions(design), arrays["status"].chunks, "float64", fill_value=np.nan)
        _resize(open_array(group, path, name), shape)
    if any(arrays["status"].attrs.get(name) != flags for name, flags in STATUS_FLAGS.items()):
        arrays["status"].attrs.update(STATUS_FLAGS)
    small = {name: values for name, (_, values) in coordinates(design).items()}
    if design.truth_varies:
        _resize(arrays["truth"], without_quantifier(shape) + design.estimate_shape)
    else:
        small["truth"] = design.truths()
    for name, values in small.items():
        _resize(arrays[name], values.shape)
        _ensure(arrays[name], path / name, ..., values)
    _resize(arrays["replication"], (design.replications,))
    for chunk, first in enumerate(range(0, design.replications, _REPLICATIONS_PER_COORDINATE_CHUNK)):
        numbers = np.arange(first, min(first + _REPLICATIONS_PER_COORDINATE_CHUNK, design.replications))
        _ensure(arrays["replication"], path / "replication", slice(first, numbers[-1] + 1), numbers, f"c.{chunk}")
    attributes = attributes_for(design, request, dict(group.attrs))
    if attributes != dict(group.attrs):
        group.attrs.update(attributes)
        consolidate(path)


@patient
def write_request(path: Path, request: StoredRequest) -> None:
    """Replace the latest request by one for the same estimates."""
    zarr.open_group(path, mode="r+", use_consolidated=False).attrs["request"] = json.dumps(request)
    consolidate(path)


def _resize(array: Any, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        array.resize(shape)


def _ensure(array: Any, folder: Path, where: Any, values: Array, chunks: str = "c.*") -> None:
    """Write values only if they are not there, so that a finished folder stays untouched."""
    try:
        if np.array_equal(array[where], values):
            return
    except DAMAGE:
        for chunk in folder.glob(chunks):
            chunk.unlink()
    array[where] = values


def consolidate(path: Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        zarr.consolidate_metadata(path)
