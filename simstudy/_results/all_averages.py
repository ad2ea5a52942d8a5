"""A measure's averages over every set of factors, as `figures.table` gives them one at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from simstudy._measures.class_axis import class_axis
from simstudy._measures.measure import Measure, Simulated, without_rounding
from simstudy._results.combined_runs import CombinedRuns
from simstudy._results.marginal_totals import with_totals
from simstudy._results.study import Study, reader_of
from simstudy._utils.types import Array


class Averages(NamedTuple):
    """By quantifier, and then by some dimensions. Each that has several values ends with the average along it."""

    values: Array
    errors: Array  # NaN where they are not known
    left_out: Array  # the share of an average's cells that have no value


def averages_of(
    source: Study | CombinedRuns, measures: Sequence[Measure], factors: Sequence[str]
) -> dict[str, Averages]:
    """The `factors` must hold all that vary. The classes follow them, for a measure that has those."""
    names = [own.name for own in measures]
    if isinstance(source, Study):
        averaged, variances = source.summary, reader_of(source).variances_of_totals(names, {})
    else:
        averaged, variances = source.averaged_cells, source.variances_of_totals(names)
    return {own.name: _averages(own, source.summary, averaged, factors, variances.get(own.name)) for own in measures}


def cells_alone(measure: Measure, summary: xr.Dataset, factors: Sequence[str]) -> Averages:
    """Return the same without the averages: each cell's value and error, as the summary has them."""
    dims, errors = dimensions_for(measure, summary, factors), f"{measure.name}_mcse"
    values = measure.shown(laid_out(summary.variables[measure.name], summary, dims))
    known = laid_out(summary.variables[errors], summary, dims) if errors in summary else np.full(values.shape, np.nan)
    return Averages(values, known, np.zeros(values.shape))


def dimensions_for(measure: Measure, summary: xr.Dataset, factors: Sequence[str]) -> list[str]:
    return ["quantifier", *factors, *(class_axis(summary).dims if measure.per_class else ())]


def laid_out(values: xr.Variable, summary: xr.Dataset, dims: Sequence[str]) -> Array:
    """Give a variable exactly these dimensions. Its others must have one value."""
    values = values.squeeze([dim for dim in values.dims if dim not in dims])
    return values.set_dims({dim: values.sizes.get(dim, summary.sizes[dim]) for dim in dims}).values.astype(float)


def with_all_totals(values: Array) -> Array:
    """Add the totals along all axes with several values, but not along the first, that of the quantifiers."""
    return with_totals(values, [axis for axis in range(1, values.ndim) if values.shape[axis] > 1])


@np.errstate(all="ignore")
def _averages(
    measure: Measure, summary: xr.Dataset, averaged: xr.Dataset, factors: Sequence[str], variances: xr.Variable | None
) -> Averages:
    """Of runs that were combined, `averaged` lacks the cells in which not all quantifiers were run."""
    dims = dimensions_for(measure, summary, factors)
    cells = laid_out(averaged.variables[measure.name], summary, dims)
    if isinstance(measure, Simulated):
        mse = laid_out(averaged.variables["mse"], summary, dims)
        flat = {"mse": mse.reshape(-1, 1, 1), measure.name: cells.reshape(-1, 1, 1)}
        cells = measure.to_average(flat, 0).reshape(cells.shape)
    has_value = ~np.isnan(cells)
    counts, cells = with_all_totals(has_value.astype(float)), np.where(has_value, cells, 0)
    sizes = with_all_totals(np.abs(cells)) / counts
    spread = np.nan if variances is None else np.sqrt(laid_out(variances, summary, dims))
    values, errors = without_rounding(with_all_totals(cells) / counts, spread / counts, sizes)
    if isinstance(measure, Simulated):
        values, errors = measure.overall(values, errors)
    left_out = 1 - counts / with_all_totals(np.ones(cells.shape))
    if measure.signed and class_axis(summary).dims:  # the classes' values sum to 0
        values[..., -1] = np.nan

    found = Averages(values, errors, left_out)
    for whole, of_cells in zip(found, cells_alone(measure, summary, factors), strict=True):
        whole[tuple(map(slice, of_cells.shape))] = of_cells
    return found
