"""The measures of a benchmark's cells, in which a replication is a split with many test sets.

A cell's measures are those of all its test sets. The sets of a split share a classifier and its test items, so they
err together. Each standard error therefore comes from the sets' influences, summed within each split, and the
variance allows for the splits being few.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simstudy._design.design import Design
from simstudy._design.factors import Grid
from simstudy._measures.accumulator import Accumulator, Influences, Measured, Stretch, add_to, products_of
from simstudy._measures.bias_and_variance import ABS_BIAS, VARIANCE
from simstudy._measures.measure import ROUNDING, average_of, beyond
from simstudy._measures.random_shares import variance_over_splits
from simstudy._store.store import Block
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status


class TrainedCells(NamedTuple):
    """The cells of one dataset and one classifier."""

    grid: Grid
    places: list[int]  # in the flattened grid of the summary
    data: str  # alike for all that are trained on the same splits


def trainings_of(part: Design) -> list[TrainedCells]:
    grid, cells = part.grid, part.cells
    places = np.arange(cells.size).reshape(cells.shape)
    trainings = []
    for cell in grid.cells_over([name for name in grid if name not in part.scenario.sharing(grid)]):
        own = places[tuple(cells[name].index(cell[name]) if name in cell else slice(None) for name in cells)]
        within = grid.with_levels({name: [value] for name, value in cell.items()})
        trainings.append(TrainedCells(within, own.ravel().tolist(), part.scenario.data_needed(cell)[0]))
    return trainings


def of_training(accumulator: Accumulator, grid: Grid) -> tuple[list[Measured], Influences]:
    """Measure a training's cells. Return their joint influences too, by split."""
    measured, total = [], Influences()
    for own, influences in cells_of_training(accumulator, grid):
        measured.append(own)
        add_to(total, influences)
    return measured, total


def cells_of_training(accumulator: Accumulator, grid: Grid) -> Iterator[tuple[Measured, Influences]]:
    store, splits = accumulator.store, accumulator.replications
    scenario = store.design.scenario
    accumulator = replace(accumulator, classes=slice(len(scenario.classes_in(grid.cell([0] * len(grid))))))
    indices, held = _read(accumulator, grid)
    test_sets = grid.size // grid.without(scenario.repeated).size
    for first in range(0, grid.size, test_sets):  # the test sets are the grid's last dimension
        block = Block((), indices[first : first + 1], np.zeros(1, int))
        yield _of_cell(accumulator, block, held.part(slice(first, first + test_sets)), splits)


def _read(accumulator: Accumulator, grid: Grid) -> tuple[Array, Stretch]:
    """Return the cells' stored indices, and all their splits.

    An odd number of splits gets a further one without estimates, for the sake of `_pooled`.
    """
    store, shares = accumulator.store, accumulator.classes.stop
    shape = grid.size, len(accumulator.columns), 2 * math.ceil(accumulator.replications / 2)
    held = Stretch(
        np.full((len(store.names), *shape, shares), np.nan),
        np.zeros(shape, np.uint8),
        np.full((*shape[::2], shares), np.nan),
        np.empty(grid.size),
        np.full(shape if store.design.timing else (*shape[:2], 0), np.nan),
    )
    indices = np.empty((grid.size, len(grid)), int)
    for block in store.blocks(replace(store.design, grid=grid)):
        indices[block.places] = block.cells
        for stretch in store.stretches(accumulator.replications):
            read, cells, splits = accumulator.read(block, stretch), block.places, slice(stretch.start, stretch.stop)
            held.values[:, cells, :, splits], held.status[cells, :, splits] = read.values, read.status
            held.truths[cells, splits], held.n_test[cells] = read.truths[..., :shares], read.n_test
            held.seconds[cells, :, splits] = read.seconds
    return indices, held


def _pooled(sets: Stretch) -> Stretch:
    """Make one cell of many, with one test set's splits after another's.

    Even places then hold even splits, so that `abs_bias` takes its signs from other splits.
    """
    (names, test_sets, quantifiers, splits, classes), n_test = sets.values.shape, sets.n_test[:1]
    values = sets.values.swapaxes(1, 2).reshape(names, 1, quantifiers, test_sets * splits, classes)
    status, seconds = (own.swapaxes(0, 1).reshape(1, quantifiers, -1) for own in (sets.status, sets.seconds))
    return Stretch(values, status, sets.truths.reshape(1, -1, classes), n_test, seconds)


def _inflation(splits: Array) -> Array:
    """Make up for the spread that the cell's own mean takes away. One split shows none."""
    return np.where(splits > 1, splits / (splits - 1), np.nan)


@np.errstate(all="ignore")
def _of_cell(accumulator: Accumulator, block: Block, sets: Stretch, splits: int) -> tuple[Measured, Influences]:
    test_sets, quantifiers, room = sets.status.shape
    influences = accumulator.no_influences(test_sets * room)
    measured = accumulator.of_held(block, {range(test_sets * room): _pooled(sets)}, influences)
    by_split = {name: own.reshape(-1, quantifiers, test_sets, room).sum(axis=2) for name, own in influences.items()}
    is_defined = sets.status == Status.OK.value
    has_estimates = is_defined.any(axis=0)  # by quantifier and split
    units = has_estimates.sum(axis=1)
    pairs = (is_defined & is_defined[:, [accumulator.baseline]]).any(axis=0).sum(axis=1)
    inflations = {own.name: _inflation(pairs if own.paired else units) for own in accumulator.measures}
    # Under random shares, the size of the bias needs a fit to the other half of the splits.
    lacks_a_half = ~(has_estimates[:, ::2].any(axis=1) & has_estimates[:, 1::2].any(axis=1))
    is_unknown = lacks_a_half & measured.counts["random_shares"][0]
    measured.measures[ABS_BIAS.name][0, is_unknown], by_split[ABS_BIAS.name][:, is_unknown] = np.nan, 0
    estimates = sets.values[0].clip(0, 1) if accumulator.clip else sets.values[0]
    variances = measured.measures[VARIANCE.name][0]
    for place in np.flatnonzero((units > 1) & (variances.sum(axis=1) > 0)):
        corrected = variance_over_splits(estimates[:, place] - sets.truths, sets.truths)
        by_split[VARIANCE.name][:, place] *= corrected.sum() / variances[place].sum()
        variances[place] = corrected

    has_many = sets.truths.shape[-1] > 1
    cell = {name: values.mean(axis=2, keepdims=True) for name, values in measured.measures.items()}
    products = products_of(by_split, {own.name: own.slopes(cell, accumulator.baseline) for own in accumulator.measures})
    for measure in (own for own in accumulator.measures if own.name in cell):
        inflation = inflations[measure.name]
        error = average_of(measure, cell, accumulator.baseline, products[measure.name], inflation)[1][None, :, None]
        cell[f"{measure.name}_mcse"] = beyond(error, ROUNDING * np.abs(cell[measure.name]))
        if has_many and measure.signed:  # the classes' values sum to 0
            cell[measure.name] = cell[f"{measure.name}_mcse"] = np.full(error.shape, np.nan)
    padding = test_sets * (room - splits)
    measured.statuses[:, Status.NOT_COMPUTED] -= padding
    counts = measured.counts | {"n_missing": measured.counts["n_missing"] - padding}
    truths = np.full((1, 1), np.nan) if has_many else measured.mean_truths
    influences = {name: own * np.sqrt(np.nan_to_num(inflations[name]))[:, None] for name, own in by_split.items()}
    return Measured(cell, counts, measured.statuses, truths, units[None]), influences
