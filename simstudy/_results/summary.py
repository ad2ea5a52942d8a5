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
from simstudy._design.factors import CATEGORY
from simstudy._engine.cores import Spread
from simstudy._results.control_variates import note_on, obstacle
from simstudy._results.overall import QUANTITIES, RelativeMse, overall_measures, products_of
from simstudy._results.tallies import Measured, Summing, merged
from simstudy._results.vector_tallies import VectorSumming
from simstudy._store.layout import coordinates
from simstudy._store.store import Block, Store
from simstudy._utils.sequences import cut
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status

HELD_BYTES = 32 << 20  # per task: for a block's estimates, and for the replications' influences
ESTIMATES_PER_TASK = 1 << 24  # about half a second
_MOST_TASKS = 4096  # past that they grow, as the starting process pays for each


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
    classes = len(part.scenario.classes) if only_class is None else 0
    summing = (VectorSumming if classes else Summing)(
        store, store.columns(part), labels.index(baseline), bool(clip), part.replications, adjusting, only_class
    )
    found = _Found(part, (classes,) if classes else ())
    most_cells = max(len(block.cells) for block in blocks)
    bytes_per_value = 8 * (classes or 1)
    bytes_per_estimate = bytes_per_value * len(store.names) + (16 if adjusting else 0) + 1
    bytes_per_cell = len(labels) * bytes_per_estimate + bytes_per_value  # with its truth
    bytes_per_replication = most_cells * bytes_per_cell + 8 * QUANTITIES * len(labels)
    walk = _read_once if part.replications * bytes_per_replication <= HELD_BYTES else _read_twice
    products = walk(summing, part, blocks, found, spread)
    if control_variates and in_the_way:
        nowhere = np.zeros_like(found.measures["n_ok"], bool)
        found.measures |= {"control_variates_used": nowhere, "control_variates_gain": np.ones(nowhere.shape)}
    overall, covariances = overall_measures(found.measures, found.relative_mse(summing), products)
    grid, of_classes = part.grid, (CATEGORY,) if classes else ()
    truths = (
        found.mean_truths.reshape(*grid.shape, *found.mean_truths.shape[1:]) if store.truths else part.truths().copy()
    )
    coords = {name: own for name, own in coordinates(part).items() if own[0] in (*grid, *of_classes)}
    truth, dims = xr.DataArray(truths, coords, (*grid, *of_classes)), (*grid, "quantifier", *of_classes)
    variables: dict[str, Any] = {
        name: (dims[: len(grid) + data.ndim - 1], data.reshape(*grid.shape, *data.shape[1:]))
        for name, data in found.measures.items()
    }
    variables |= {name: ("quantifier", data) for name, data in overall.items()}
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
    }
    if classes:
        attrs["classes"] = classes
    if control_variates:
        attrs["control_variates_note"] = note_on(found.measures, labels, in_the_way)
    return xr.Dataset(variables | {"truth": truth}, {"quantifier": np.array(labels, dtype=object)}, attrs)


class _Found:
    """The blocks' measures, in their places in the grid."""

    def __init__(self, part: Design, truth_shape: tuple[int, ...]) -> None:
        self._cells = part.grid.size
        self.measures: dict[str, Array] = {}  # by cell, quantifier and any class
        self.statuses = np.zeros((len(part.quantifiers), len(Status)), np.int64)
        self.mean_truths = np.full((part.grid.size, *truth_shape), np.nan)  # if they vary

    def keep(self, block: Block, measured: Measured) -> None:
        for name, values in measured.measures.items():
            if name not in self.measures:
                self.measures[name] = np.empty((self._cells, *values.shape[1:]), values.dtype)
            self.measures[name][block.places] = values
        self.statuses += measured.statuses
        self.mean_truths[block.places] = measured.mean_truths

    def relative_mse(self, summing: Summing) -> RelativeMse:
        return RelativeMse.of(self.measures["mse"], summing.baseline)


def _read_once(summing: Summing, part: Design, blocks: list[Block], found: _Found, spread: Spread) -> Array:
    """Fill `found` from tasks of whole blocks, and return the products of the influences."""
    tasks = cut(blocks, math.ceil(len(blocks) / _task_count(part)))
    totals: list[Array] = []
    for task, (measured, influences) in zip(tasks, spread(summing.whole_blocks, tasks), strict=True):
        for block, own in zip(task, measured, strict=True):
            found.keep(block, own)
        totals = list(map(np.add, totals, influences)) if totals else influences
    relative = found.relative_mse(summing)
    return np.sum([products_of(influence, relative) for influence in totals], axis=0)


def _read_twice(summing: Summing, part: Design, blocks: list[Block], found: _Found, spread: Spread) -> Array:
    """Do the same from tasks of one block's stretches, and then tasks of all blocks' stretches."""
    stretches = list(summing.store.stretches(part.replications))
    wanted_length = math.ceil(len(stretches) * len(blocks) / _task_count(part))
    runs = cut(stretches, 1 << (wanted_length - 1).bit_length())  # whole branches of the sums' tree
    fits = list((spread if summing.control_variates or summing.store.truths else map)(summing.fitted, blocks))
    tallies = spread(summing.tally, list(itertools.product(fits, runs)))
    centred = []
    for fitted in fits:
        measured, settled = summing.measured(fitted, merged(itertools.islice(tallies, len(runs))))
        found.keep(fitted.block, measured)
        centred.append((fitted, settled))
    total = np.zeros((QUANTITIES, len(part.quantifiers), len(part.quantifiers)))
    runs = cut(stretches, math.ceil(len(stretches) / _task_count(part)))
    task = partial(summing.products, blocks=centred, relative=found.relative_mse(summing))
    for products in itertools.chain.from_iterable(spread(task, runs)):
        total += products
    return total


def _task_count(part: Design) -> int:
    estimates = part.shares_per_replication * part.replications
    return min(math.ceil(estimates / ESTIMATES_PER_TASK), _MOST_TASKS)
