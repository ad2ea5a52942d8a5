"""Going through the stored estimates, and putting their measures into a cube.

The errors of the averages over cells need each estimate again, once its cell's means are known. If a block's estimates
fit in `HELD_BYTES` they wait for that, and otherwise all are read twice. The tasks follow from the study alone, and
their results merge in order, so a summary is the same to the bit wherever they ran.
"""

import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from simstudy._design.design import Design
from simstudy._engine.cores import Spread
from simstudy._measures.accumulator import Accumulator, Influences, Measured, Products, add_to, merged, products_of
from simstudy._measures.against_baseline import difference_in
from simstudy._measures.class_axis import ClassAxis, class_axis, offered_by
from simstudy._measures.control_variates import note_on, obstacle
from simstudy._measures.losses import MSE
from simstudy._measures.measure import Loss, Needs, average_of
from simstudy._measures.own_losses import worst_losses
from simstudy._measures.registry import measure_named, simulated
from simstudy._measures.splits import of_training, trainings_of
from simstudy._store.layout import coordinates
from simstudy._store.store import Store
from simstudy._utils.sequences import cut
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status

HELD_BYTES = 32 << 20  # per task: for a block's estimates, and for the replications' influences
ESTIMATES_PER_TASK = 1 << 24  # about half a second
_FOR_TERMS = 4  # about so many cells' estimates take the room of one cell's terms for each class
_FEW_TASKS = 8  # into which less than that is cut, so that a few cores can share it
_MOST_TASKS = 4096  # past that they grow, as the starting process pays for each

Covariances = dict[str, list[list[float | None]]]  # per measure, among the quantifiers, as JSON can hold it


class Wanted(NamedTuple):
    """What a summary is to hold."""

    baseline: str
    clip: bool
    control_variates: bool = False
    rank_by: str = MSE.name
    own_losses: Sequence[Loss] = ()


def summarise(
    store: Store, part: Design, wanted: Wanted, spread: Spread = map, only_class: int | None = None
) -> xr.Dataset:
    """Summarise some of a store's cells, quantifiers and replications, as far as they are computed.

    With `only_class`, that one of many is summarised as a binary study's positives are.
    """
    baseline, clip, control_variates = wanted.baseline, wanted.clip, wanted.control_variates
    labels = list(part.quantifiers)
    in_the_way = obstacle(part, store.attrs["draw_scheme"])
    axis = class_axis(part) if only_class is None else ClassAxis()
    accumulator = accumulator_of(store, part, wanted, only_class)
    ranking = next((own for own in accumulator.measures if own.name == wanted.rank_by), None)
    found = _Found(replace(part, grid=part.cells), accumulator, axis)
    walk = _by_splits
    if not part.scenario.repeated:
        walk = _read_once if _can_hold(accumulator, part, axis) else _read_twice
    products = walk(accumulator, part, found, spread)
    found.drop_intervals([spec.is_given and "intervals" in spec.options for spec in part.quantifiers.values()])
    overall, covariances = found.overall(products)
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
    if ranking and ranking is not MSE:
        attrs["rank_by"] = ranking.ranked_by or ranking.name
    if wanted.own_losses:
        attrs["own_measures"] = json.dumps({own.name: worst_losses(own, part) for own in wanted.own_losses})
    if part.scenario.repeated:
        attrs |= {"splits": int(found.replications.max()), "test_sets": part.test_sets}
    if control_variates:
        attrs["control_variates_note"] = note_on(found.counts, labels, in_the_way)
    variables = found.variables() | {name: ("quantifier", data) for name, data in overall.items()}
    return xr.Dataset(variables | {"truth": found.truth()}, {"quantifier": np.array(labels, dtype=object)}, attrs)


def accumulator_of(store: Store, part: Design, wanted: Wanted, only_class: int | None = None) -> Accumulator:
    axis, classes = class_axis(part), slice(None)
    if only_class is not None:
        axis, classes = ClassAxis(), slice(only_class, only_class + 1)
    measures = simulated(offered_by(part, axis)) | {own.name: own for own in wanted.own_losses}
    if isinstance(ranking := measures.get(wanted.rank_by), Loss) and ranking is not MSE:
        measures[f"{ranking.name}_diff"] = difference_in(ranking)
    columns, baseline = store.columns(part), list(part.quantifiers).index(wanted.baseline)
    adjusting = wanted.control_variates and not obstacle(part, store.attrs["draw_scheme"])
    return Accumulator(
        store, tuple(measures.values()), columns, classes, baseline, bool(wanted.clip), part.replications, adjusting
    )


def inflation_for(counts: Array, part: Design) -> Array:
    """Return what makes the sums of so many replications' squared influences unbiased, or NaN for too few."""
    # The influences of a benchmark's splits already allow for their number.
    return np.where(counts > 1, 1 if part.scenario.repeated else counts / (counts - 1), np.nan)


def storable(covariance: Array) -> list[list[float | None]]:
    """JSON has no NaN or infinity."""
    return np.where(np.isfinite(covariance), covariance, np.array(None)).tolist()


def _can_hold(accumulator: Accumulator, part: Design, axis: ClassAxis) -> bool:
    store, quantifiers = accumulator.store, len(part.quantifiers)
    most_cells = max(len(block.cells) for block in store.blocks(part)) + _FOR_TERMS
    bytes_per_value = 8 * axis.length
    bytes_per_estimate = bytes_per_value * len(store.names) + 16 * accumulator.control_variates + 8 * part.timing + 1
    bytes_per_cell = quantifiers * bytes_per_estimate + bytes_per_value  # with its truth
    for_influences = 8 * sum(own.parts for own in accumulator.measures) * quantifiers
    return part.replications * (most_cells * bytes_per_cell + for_influences) <= HELD_BYTES


class _Found:
    """The blocks' measures, in their places in the grid."""

    def __init__(self, part: Design, accumulator: Accumulator, axis: ClassAxis) -> None:
        self._part, self._accumulator, self._axis = part, accumulator, axis
        self.measures: dict[str, Array] = {}  # by cell, quantifier and class
        self.counts: dict[str, Array] = {}  # by cell and quantifier
        self.statuses = np.zeros((len(part.quantifiers), len(Status)), np.int64)
        self._mean_truths = np.full((part.grid.size, axis.length), np.nan)  # if they vary
        self.replications = np.zeros(len(part.quantifiers), np.int64)  # the most that a cell has estimates in

    def keep(self, places: Array, measured: Measured) -> None:
        for kept, own in ((self.measures, measured.measures), (self.counts, measured.counts)):
            for name, values in own.items():
                if name not in kept:
                    kept[name] = np.empty((self._part.grid.size, *values.shape[1:]), values.dtype)
                kept[name][places] = values
        self.statuses += measured.statuses
        units = measured.counts["n_ok"] if measured.units is None else measured.units
        self.replications = np.maximum(self.replications, units.max(axis=0))
        self._mean_truths[places] = measured.mean_truths

    def drop_intervals(self, lacking: list[bool]) -> None:
        """A file of estimates that offers no intervals has no coverage, rather than one of 0."""
        for name in (own.name for own in self._accumulator.measures if Needs.INTERVALS in own.needs):
            for kept in self.measures.keys() & {name, f"{name}_mcse"}:
                self.measures[kept][:, lacking] = np.nan

    @np.errstate(all="ignore")
    def slopes(self) -> dict[str, Array]:
        return {own.name: own.slopes(self.measures, self._accumulator.baseline) for own in self._accumulator.measures}

    @np.errstate(all="ignore")
    def overall(self, products: Products) -> tuple[dict[str, Array], Covariances]:
        """Average each measure over the cells that have it. Its covariance is that of the replications' influences."""
        overall, covariances = {}, {}
        for measure in filter(self._axis.has_average, self._accumulator.measures):
            name, baseline = f"overall_{measure.name}", self._accumulator.baseline
            inflation = inflation_for(measure.replications_behind(self.replications, baseline), self._part)
            average = average_of(measure, self.measures, baseline, products[measure.name], inflation)
            overall[name], overall[f"{name}_mcse"], covariance = average
            covariances[measure.name] = storable(covariance)
        return overall, covariances

    def variables(self) -> dict[str, Any]:
        """Lay the cells out as the grid. The axis of the classes stays only where a summary has it."""
        grid, per_class = self._part.grid, dict(zip(self._axis.dims, self._axis.shape, strict=True))
        sizes = {**dict(zip(grid, grid.shape, strict=True)), "quantifier": len(self._part.quantifiers)}
        variables: dict[str, Any] = {}
        for name, values in (self.measures | self.counts).items():
            is_per_class = name in self.measures and measure_named(name.removesuffix("_mcse")).per_class
            own = sizes | per_class if is_per_class else sizes
            variables[name] = tuple(own), values.reshape(tuple(own.values()))
        if self._part.scenario.repeated:
            classes = [max(len(self._part.scenario.classes_in(cell)), 2) for cell in grid.cells_over(["dataset"])]
            variables["n_classes"] = "dataset", classes
        return variables

    def truth(self) -> xr.DataArray:
        part, dims = self._part, (*self._part.grid, *self._axis.dims)
        truths = self._mean_truths if self._accumulator.store.truths else part.truths().copy()
        coords = {name: own for name, own in coordinates(part).items() if own[0] in dims}
        return xr.DataArray(truths.reshape(*part.grid.shape, *self._axis.shape), coords, dims)


def _by_splits(accumulator: Accumulator, part: Design, found: _Found, spread: Spread) -> Products:
    """Fill `found` for a benchmark. Splits of different datasets are independent, so their products add."""
    trainings, by_data = trainings_of(part), dict[str, Influences]()
    tasks = [own.grid for own in trainings]
    for training, (cells, influences) in zip(trainings, spread(partial(of_training, accumulator), tasks), strict=True):
        for place, measured in zip(training.places, cells, strict=True):
            found.keep(np.array([place]), measured)
        add_to(by_data.setdefault(training.data, {}), influences)
    total: Products = {}
    slopes = found.slopes()
    for influences in by_data.values():
        add_to(total, products_of(influences, slopes))
    return total


def _read_once(accumulator: Accumulator, part: Design, found: _Found, spread: Spread) -> Products:
    """Fill `found` from tasks of whole blocks, and return the products of the influences."""
    blocks = accumulator.store.blocks(part)
    tasks = cut(blocks, math.ceil(len(blocks) / _task_count(part)))
    total: Influences = {}
    for task, (measured, influences) in zip(tasks, spread(accumulator.whole_blocks, tasks), strict=True):
        for block, own in zip(task, measured, strict=True):
            found.keep(block.places, own)
        add_to(total, influences)
    return products_of(total, found.slopes())


def _read_twice(accumulator: Accumulator, part: Design, found: _Found, spread: Spread) -> Products:
    """Do the same from tasks of one block's stretches, and then tasks of all blocks' stretches."""
    blocks, stretches = accumulator.store.blocks(part), list(accumulator.store.stretches(part.replications))
    wanted_length = math.ceil(len(stretches) * len(blocks) / _task_count(part))
    runs = cut(stretches, 1 << (wanted_length - 1).bit_length())  # whole branches of the sums' tree
    fits = list(spread(accumulator.fitted, blocks))
    tallies = spread(accumulator.tally, list(itertools.product(fits, runs)))
    settled = []
    for fitted in fits:
        measured, own = accumulator.measured(fitted, merged(itertools.islice(tallies, len(runs))))
        found.keep(fitted.block.places, measured)
        settled.append((fitted, own))
    total: Products = {}
    runs = cut(stretches, math.ceil(len(stretches) / _task_count(part)))
    task = partial(accumulator.products, blocks=settled, slopes=found.slopes())
    for products in itertools.chain.from_iterable(spread(task, runs)):
        add_to(total, products)
    return total


def _task_count(part: Design) -> int:
    estimates = part.shares_per_replication * part.replications
    for_a_laptop = min(math.ceil(estimates * _FEW_TASKS / ESTIMATES_PER_TASK), _FEW_TASKS)
    return min(max(math.ceil(estimates / ESTIMATES_PER_TASK), for_a_laptop), _MOST_TASKS)
