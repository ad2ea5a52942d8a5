"""Going through the stored estimates, and putting their measures into a cube.

The errors of the averages over cells need each estimate again, once its cell's means are known. If a block's estimates
fit in `HELD_BYTES` they wait for that, and otherwise all are read twice. The tasks follow from the study alone, and
their results merge in order, so a summary is the same to the bit wherever they ran.
"""

import itertools
import json
import math
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from simstudy._design.design import Design
from simstudy._engine.cores import Spread
from simstudy._measures.accumulator import Accumulator, Influences, Measured, Products, add_to, merged, products_of
from simstudy._measures.class_axis import ClassAxis, class_axis, offered_by
from simstudy._measures.control_variates import note_on, obstacle
from simstudy._measures.measure import ROUNDING, beyond
from simstudy._measures.registry import MEASURES, simulated
from simstudy._store.layout import coordinates
from simstudy._store.store import Block, Store
from simstudy._utils.sequences import cut
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status

HELD_BYTES = 32 << 20  # per task: for a block's estimates, and for the replications' influences
ESTIMATES_PER_TASK = 1 << 24  # about half a second
_FOR_TERMS = 4  # about so many cells' estimates take the room of one cell's terms for each class
_MOST_TASKS = 4096  # past that they grow, as the starting process pays for each

Covariances = dict[str, list[list[float | None]]]  # per measure, among the quantifiers, as JSON can hold it


def summarise(
    store: Store,
    part: Design,
    baseline: str,
    clip: bool,
    spread: Spread = map,
    control_variates: bool = False,
    only_class: int | None = None,
) -> xr.Dataset:
    """Summarise some of a store's cells, quantifiers and replications, as far as they are computed.

    With `only_class`, that one of many is summarised as a binary study's positives are.
    """
    labels, blocks = list(part.quantifiers), store.blocks(part)
    in_the_way = obstacle(part, store.attrs["draw_scheme"])
    adjusting = control_variates and not in_the_way
    axis, classes = class_axis(part), slice(None)
    if only_class is not None:
        axis, classes = ClassAxis(), slice(only_class, only_class + 1)
    measures, columns = tuple(simulated(offered_by(part, axis)).values()), store.columns(part)
    accumulator = Accumulator(
        store, measures, columns, classes, labels.index(baseline), bool(clip), part.replications, adjusting
    )
    found = _Found(part, accumulator, axis)
    most_cells = max(len(block.cells) for block in blocks) + _FOR_TERMS
    bytes_per_value = 8 * axis.length
    bytes_per_estimate = bytes_per_value * len(store.names) + (16 if adjusting else 0) + 1
    bytes_per_cell = len(labels) * bytes_per_estimate + bytes_per_value  # with its truth
    bytes_per_replication = most_cells * bytes_per_cell + 8 * sum(own.parts for own in measures) * len(labels)
    walk = _read_once if part.replications * bytes_per_replication <= HELD_BYTES else _read_twice
    overall, covariances = found.overall(walk(accumulator, part, blocks, found, spread))
    if control_variates and in_the_way:
        nowhere = np.zeros_like(found.counts["n_ok"], bool)
        found.counts |= {"control_variates_used": nowhere, "control_variates_gain": np.ones(nowhere.shape)}
    reasons = {
        label: {status.name.lower(): int(row[status]) for status in Status if status > Status.OK and row[status]}
        for label, row in zip(labels, found.statuses, strict=True)
    }
    attrs = {
        "baseline": baseline,
        "clip": int(clip),
        "complete": int(not found.statuses[:, Status.NOT_COMPUTED].any()),
        "undefined_reasons": json.dumps(reasons),
        "overall_covariances": json.dumps(covariances),
        **axis.attrs,
    }
    if control_variates:
        attrs["control_variates_note"] = note_on(found.counts, labels, in_the_way)
    variables = found.variables() | {name: ("quantifier", data) for name, data in overall.items()}
    return xr.Dataset(variables | {"truth": found.truth()}, {"quantifier": np.array(labels, dtype=object)}, attrs)


class _Found:
    """The blocks' measures, in their places in the grid."""

    def __init__(self, part: Design, accumulator: Accumulator, axis: ClassAxis) -> None:
        self._part, self._accumulator, self._axis = part, accumulator, axis
        self.measures: dict[str, Array] = {}  # by cell, quantifier and class
        self.counts: dict[str, Array] = {}  # by cell and quantifier
        self.statuses = np.zeros((len(part.quantifiers), len(Status)), np.int64)
        self._mean_truths = np.full((part.grid.size, axis.length), np.nan)  # if they vary

    def keep(self, block: Block, measured: Measured) -> None:
        for kept, own in ((self.measures, measured.measures), (self.counts, measured.counts)):
            for name, values in own.items():
                if name not in kept:
                    kept[name] = np.empty((self._part.grid.size, *values.shape[1:]), values.dtype)
                kept[name][block.places] = values
        self.statuses += measured.statuses
        self._mean_truths[block.places] = measured.mean_truths

    @np.errstate(all="ignore")
    def slopes(self) -> dict[str, Array]:
        return {own.name: own.slopes(self.measures, self._accumulator.baseline) for own in self._accumulator.measures}

    @np.errstate(all="ignore")
    def overall(self, products: Products) -> tuple[dict[str, Array], Covariances]:
        """Average each measure over the cells that have it. Its covariance is that of the replications' influences."""
        replications = self.counts["n_ok"].max(axis=0)
        overall, covariances = {}, {}
        for measure in filter(self._axis.has_average, self._accumulator.measures):
            values = measure.to_average(self.measures, self._accumulator.baseline)
            cells = (~np.isnan(values)).sum(axis=0)
            mean, size = np.nansum(values, axis=0) / cells, np.nansum(np.abs(values), axis=0) / cells
            has_error = (replications > 1) & np.isfinite(mean)
            scale = np.where(has_error, np.sqrt(replications / (replications - 1)) / cells, np.nan)
            covariance = products[measure.name] * np.outer(scale, scale)
            error = np.where(size == 0, 0 * scale, np.sqrt(covariance.diagonal()))
            name = f"overall_{measure.name}"
            overall[name], overall[f"{name}_mcse"] = measure.overall(beyond(mean, ROUNDING * size), error)
            covariances[measure.name] = np.where(np.isfinite(covariance), covariance, np.array(None)).tolist()
        return overall, covariances

    def variables(self) -> dict[str, Any]:
        """Lay the cells out as the grid. The axis of the classes stays only where a summary has it."""
        grid, per_class = self._part.grid, dict(zip(self._axis.dims, self._axis.shape, strict=True))
        sizes = {**dict(zip(grid, grid.shape, strict=True)), "quantifier": len(self._part.quantifiers)}
        variables = {}
        for name, values in (self.measures | self.counts).items():
            own = (
                sizes | per_class if name in self.measures and MEASURES[name.removesuffix("_mcse")].per_class else sizes
            )
            variables[name] = tuple(own), values.reshape(tuple(own.values()))
        return variables

    def truth(self) -> xr.DataArray:
        part, dims = self._part, (*self._part.grid, *self._axis.dims)
        truths = self._mean_truths if self._accumulator.store.truths else part.truths().copy()
        coords = {name: own for name, own in coordinates(part).items() if own[0] in dims}
        return xr.DataArray(truths.reshape(*part.grid.shape, *self._axis.shape), coords, dims)


def _read_once(accumulator: Accumulator, part: Design, blocks: list[Block], found: _Found, spread: Spread) -> Products:
    """Fill `found` from tasks of whole blocks, and return the products of the influences."""
    tasks = cut(blocks, math.ceil(len(blocks) / _task_count(part)))
    total: Influences = {}
    for task, (measured, influences) in zip(tasks, spread(accumulator.whole_blocks, tasks), strict=True):
        for block, own in zip(task, measured, strict=True):
            found.keep(block, own)
        add_to(total, influences)
    return products_of(total, found.slopes())


def _read_twice(accumulator: Accumulator, part: Design, blocks: list[Block], found: _Found, spread: Spread) -> Products:
    """Do the same from tasks of one block's stretches, and then tasks of all blocks' stretches."""
    stretches = list(accumulator.store.stretches(part.replications))
    wanted_length = math.ceil(len(stretches) * len(blocks) / _task_count(part))
    runs = cut(stretches, 1 << (wanted_length - 1).bit_length())  # whole branches of the sums' tree
    fits = list(
        (spread if accumulator.control_variates or accumulator.store.truths else map)(accumulator.fitted, blocks)
    )
    tallies = spread(accumulator.tally, list(itertools.product(fits, runs)))
    settled = []
    for fitted in fits:
        measured, own = accumulator.measured(fitted, merged(itertools.islice(tallies, len(runs))))
        found.keep(fitted.block, measured)
        settled.append((fitted, own))
    total: Products = {}
    runs = cut(stretches, math.ceil(len(stretches) / _task_count(part)))
    task = partial(accumulator.products, blocks=settled, slopes=found.slopes())
    for products in itertools.chain.from_iterable(spread(task, runs)):
        add_to(total, products)
    return total


def _task_count(part: Design) -> int:
    estimates = part.shares_per_replication * part.replications
    return min(math.ceil(estimates / ESTIMATES_PER_TASK), _MOST_TASKS)
