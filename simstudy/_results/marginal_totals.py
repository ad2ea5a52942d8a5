"""The Monte Carlo variance of a measure's total over any set of factors, for each value of the others.

Cells share their draws, so such a variance is the sum of squares of the replications' influences on the total. All
totals come from one further reading of the estimates. In the arrays, each dimension that has several values gets a
last place for the total along it.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from simstudy._design.design import Design
from simstudy._measures.accumulator import Accumulator, Influences
from simstudy._measures.bias_and_variance import ABS_BIAS, VARIANCE
from simstudy._measures.class_axis import class_axis
from simstudy._measures.coverage import WIDTH
from simstudy._measures.measure import Simulated
from simstudy._measures.splits import cells_of_training, trainings_of
from simstudy._results.summary import inflation_for
from simstudy._utils.types import Array

MOST_READ = 2_000_000_000  # estimates, which take some minutes
_HELD_VALUES = 12_000_000  # of the totals' influences, in single precision
_ALWAYS_SUMMED = (VARIANCE, ABS_BIAS, WIDTH)  # the accumulator's counts and fits rest on them
_READINGS = 3  # for the quantiles, the sums and the influences

_Cells = tuple[Array, Array]  # their places in the flattened grid; their influences by cell, series and replication


def with_totals(values: Array, axes: Iterable[int], total: Callable[..., Array] = np.sum) -> Array:
    for axis in axes:
        values = np.concatenate([values, total(values, axis=axis, keepdims=True)], axis=axis)
    return values


class _Squares:
    """Sums the squared influences of a grid's cells and totals. A series is a measure, a quantifier and a class."""

    def __init__(self, shape: Sequence[int], series: int) -> None:
        self._shape = tuple(shape)
        self.sums = np.zeros((*(size + 1 for size in shape), series))

    @property
    def replications_at_a_time(self) -> int:
        """An even number, as the absolute bias tells the odd replications from the even ones."""
        totals = self.sums.size - math.prod(self._shape) * self.sums.shape[-1]
        return 2 * max(_HELD_VALUES // (2 * totals + 1), 1)

    def add(self, batches: Iterable[_Cells]) -> None:
        """Take all the cells that share some replications. Only the totals along one factor are held meanwhile."""
        shape, totals = self._shape, list[Array]()
        for places, influences in batches:
            cells = list(zip(*np.unravel_index(places, shape), strict=True)) if shape else [()]
            totals = totals or [
                np.zeros((*shape[:axis], 1, *shape[axis + 1 :], *influences.shape[1:]), np.float32)
                for axis in range(len(shape))
            ]
            for cell, own, squares in zip(cells, influences, _squared(influences), strict=True):
                self.sums[cell] += squares
                for axis, along in enumerate(totals):
                    along[(*cell[:axis], 0, *cell[axis + 1 :])] += own
        for axis, along in enumerate(totals):  # each set of factors comes up once: with its first
            place = (*map(slice, shape[:axis]), slice(-1, None))
            self.sums[place] += _squared(with_totals(along, range(axis + 1, len(shape))))


def _squared(influences: Array) -> Array:
    return np.einsum("...r,...r->...", influences, influences)


@np.errstate(all="ignore")
def variances_of_totals(accumulator: Accumulator, part: Design, names: Collection[str]) -> dict[str, xr.Variable]:
    """Return those of the named measures that can be computed: none, if that would take too much reading.

    They are by the factors that vary and the quantifiers, and by the classes where a measure has those.
    """
    measures = [own for own in accumulator.measures if own.name in names]
    axis, factors = class_axis(part), {name: len(values) for name, values in part.cells.items() if len(values) > 1}
    classes = [axis.length + 1 if own.per_class and axis.dims else 1 for own in measures]
    squares = _Squares(list(factors.values()), len(part.quantifiers) * sum(classes))
    longest = len(next(accumulator.store.stretches(part.replications)))
    readings = _READINGS - 1 + math.ceil(longest / squares.replications_at_a_time)
    if not measures or readings * part.shares_per_replication * part.replications > MOST_READ:
        return {}
    walk = _by_splits if part.scenario.repeated else _by_stretches
    counts = walk(accumulator, part, measures, squares).reshape(*factors.values(), -1)
    counts = with_totals(counts, range(len(factors)), np.max)
    variances = squares.sums.reshape(*counts.shape, -1)
    found = {}
    for measure, own in zip(measures, np.split(variances, np.cumsum(classes)[:-1], axis=-1), strict=True):
        dims = [*factors, "quantifier", *(axis.dims if measure.per_class else ())]
        inflation = inflation_for(measure.replications_behind(counts, accumulator.baseline), part)
        found[measure.name] = xr.Variable(dims, (own * inflation[..., None]).reshape(own.shape[: len(dims)]))
    return found


def _as_series(influences: Influences, measures: list[Simulated], baseline: int) -> Array:
    """Take them by part, cell, quantifier, class and replication. The classes' add up to that of their mean."""
    series: list[Any] = []
    for measure in measures:
        parts, slopes = influences[measure.name], measure.slopes({}, baseline)  # which only an overall ratio varies
        own = parts[0] if len(parts) == 1 else np.tensordot(slopes.ravel(), parts, axes=1)
        series.append(with_totals(own * own.shape[2], [2]) if own.shape[2] > 1 else own)
    joined = np.concatenate(series, axis=2, dtype=np.float32)
    return joined.reshape(len(joined), -1, joined.shape[-1])


def _by_stretches(accumulator: Accumulator, part: Design, measures: list[Simulated], squares: _Squares) -> Array:
    """Fill `squares`, and return the replications that have an estimate, by cell and quantifier."""
    stretches = list(accumulator.store.stretches(part.replications))
    counts, blocks = np.zeros((part.grid.size, len(part.quantifiers))), []
    summed = [own for own in accumulator.measures if own in measures or own in _ALWAYS_SUMMED]
    accumulator = replace(accumulator, measures=tuple(summed))
    for fitted in map(accumulator.fitted, accumulator.store.blocks(part)):
        measured, settled = accumulator.measured(fitted, accumulator.tally((fitted, stretches)))
        counts[fitted.block.places] = measured.counts["n_ok"]
        blocks.append((fitted, settled))
    accumulator = replace(accumulator, measures=tuple(measures))

    def batches(stretch: range, within: slice) -> Iterator[_Cells]:
        for fitted, settled in blocks:
            influences = accumulator.cell_influences(fitted, settled, stretch, within)
            yield fitted.block.places, _as_series(influences, measures, accumulator.baseline)

    step = squares.replications_at_a_time
    for stretch in stretches:
        for first in range(0, len(stretch), step):
            squares.add(batches(stretch, slice(first, first + step)))
    return counts


def _by_splits(accumulator: Accumulator, part: Design, measures: list[Simulated], squares: _Squares) -> Array:
    """Do the same for a benchmark. Splits of different datasets are independent."""
    counts, trainings = np.zeros((part.cells.size, len(part.quantifiers))), trainings_of(part)

    def batches(data: str) -> Iterator[_Cells]:
        for training in (own for own in trainings if own.data == data):
            cells = cells_of_training(accumulator, training.grid)
            for place, (measured, influences) in zip(training.places, cells, strict=True):
                counts[place] = measured.units
                of_cell = {name: own[:, None, :, None] for name, own in influences.items()}
                yield np.array([place]), _as_series(of_cell, measures, accumulator.baseline)

    for data in dict.fromkeys(own.data for own in trainings):
        squares.add(batches(data))
    return counts
