"""Averages over the cells of a combined summary, with their Monte Carlo errors.

Runs with different seeds are independent. Those with one seed share random numbers, to a degree that their summaries
do not tell. Their standard errors are therefore added, which is an upper bound.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from operator import add
from pathlib import PurePath
from typing import Any

import numpy as np
import xarray as xr

from simstudy._design.factors import CATEGORY
from simstudy._design.variants import option_text
from simstudy._measures.against_baseline import RELATIVE_MSE
from simstudy._measures.class_axis import class_axis
from simstudy._measures.comparison import common_cells, planned
from simstudy._measures.measure import Simulated, average_of
from simstudy._measures.registry import measures_in
from simstudy._results.combine import RUN_NUMBER, without_averages, without_paired
from simstudy._results.marginal_totals import with_totals
from simstudy._results.study import Study, reader_of
from simstudy._results.summary import storable
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array


class CombinedRuns:
    """What `combine_studies` returned, or a slice of that, with the runs behind it."""

    def __init__(self, cube: xr.Dataset, studies: Sequence[Study] | None = None) -> None:
        if "runs" not in cube.attrs or RUN_NUMBER not in cube or "quantifier" not in cube.dims:
            raise InputError("This needs the estimates. Give it what simstudy.open_study or combine_studies returns.")
        self.studies = list(studies or map(Study, json.loads(cube.attrs["runs"])))
        cube = _with_file_names(without_averages(cube)).assign_attrs(name=cube.attrs.get("name", "combined"))
        if cube.attrs.get("baseline") not in cube.indexes["quantifier"]:
            # Of the labels that were run in the most cells, prefer one that was a run's baseline.
            cells = _by_cell(planned(cube) > 0).sum(axis=0)
            fullest = [str(label) for label in cube.quantifier.values[cells == cells.max()]]
            baselines = [reader_of(study).request["baseline"] for study in self.studies]
            cube = without_paired(cube).assign_attrs(
                baseline=next(own for own in baselines + fullest if own in fullest)
            )
        self._cube = cube

    def among(self, labels: Sequence[str]) -> "CombinedRuns":
        """Keep these and the baseline, so that what others lack does not narrow the cells."""
        wanted = self._cube.quantifier.isin([*labels, self._cube.attrs["baseline"]])
        return CombinedRuns(self._cube.sel(quantifier=wanted), self.studies)

    @cached_property
    def summary(self) -> xr.Dataset:
        """All cells, with the averages over those that every quantifier was run in."""
        averaged = self.part({})
        overall = {name: own for name, own in averaged.items() if str(name).startswith("overall_")}
        return self._cube.assign(overall).assign_attrs(averaged.attrs)

    @cached_property
    def averaged_cells(self) -> xr.Dataset:
        """The cube, in which the cells that some quantifier lacks count as not run."""
        return _only_where(self._cube, common_cells(self._cube))

    def part(self, where: Mapping[str, Any]) -> xr.Dataset:
        """Fix some factors, and average over the cells that are left. Those that a quantifier lacks count for none."""
        axis = class_axis(self._cube)
        of_class = {name: value for name, value in where.items() if name in axis.dims}
        cells = self._cube.sel({name: value if name in of_class else [value] for name, value in where.items()})
        was_run, common = _by_cell(planned(cells) > 0), common_cells(cells)
        if was_run.any() and not common.any():
            shared = cells.quantifier.values[was_run[was_run.any(axis=1)].all(axis=0)]
            raise InputError(
                "No cell was run with all of these quantifiers, so they cannot be compared. Choose some with "
                f"quantifiers, or figures.quantifiers. All cells have: {', '.join(shared) or 'none'}."
            )
        cells = _only_where(cells, common)
        if of_class:
            cells.attrs.pop("classes")
        means = class_axis(cells).over_classes(cells)
        measures = [own for own in measures_in(means).values() if isinstance(own, Simulated)]
        measures = [own for own in measures if class_axis(cells).has_average(own) and (own.per_class or not of_class)]
        values = {own.name: _by_cell(means[own.name].broadcast_like(means.n_ok))[..., None] for own in measures}
        totals = self._covariances_of_totals(means, measures, values, of_class)
        baseline, covariances = cells.indexes["quantifier"].get_loc(cells.attrs["baseline"]), {}
        if "mse" in totals:
            measures.append(RELATIVE_MSE)
            totals[RELATIVE_MSE.name] = _of_ratios(values["mse"][..., 0], totals["mse"], baseline)
        for measure in measures:
            value, error, covariance = average_of(measure, values, baseline, totals.get(measure.name, np.nan))
            cells[f"overall_{measure.name}"] = "quantifier", value
            cells[f"overall_{measure.name}_mcse"] = "quantifier", error
            if measure.name in totals:
                covariances[measure.name] = storable(covariance)
        return cells.assign_attrs(overall_covariances=json.dumps(covariances))

    def variances_of_totals(self, measures: Collection[str]) -> dict[str, xr.Variable]:
        """Return those of `marginal_totals` that every run can give, over the cells that `part` averages."""
        numbers = self.averaged_cells[RUN_NUMBER]
        by_seed: dict[str, dict[int, xr.Variable]] = {name: {} for name in measures}  # the sums of standard errors
        for number in np.unique(numbers.values[numbers.values >= 0]).tolist():
            reader, used = reader_of(self.studies[number]), numbers == number
            design, where = reader.requested, _used_levels(self.studies[number], used)
            levels = {**design.cells, **where, "quantifier": list(design.quantifiers)}
            found = reader.variances_of_totals(list(by_seed), where)
            by_seed = {name: own for name, own in by_seed.items() if name in found}
            for name, errors in by_seed.items():
                variances = _in_cube(found[name], levels, used, has_classes=CATEGORY in self._cube.dims)
                errors[design.seed] = errors.get(design.seed, 0) + variances**0.5
        return {name: reduce(add, (own**2 for own in errors.values())) for name, errors in by_seed.items() if errors}

    def _covariances_of_totals(
        self, cells: xr.Dataset, measures: list[Simulated], values: dict[str, Array], of_class: dict[str, Any]
    ) -> dict[str, Array]:
        """Return, by measure, the covariance among the quantifiers of their sums over the cells."""
        numbers, labels = _by_cell(cells[RUN_NUMBER]), cells.indexes["quantifier"]
        by_seed: dict[str, dict[int, list[Array]]] = {own.name: {} for own in measures}
        for number in np.unique(numbers[numbers >= 0]).tolist():
            study = self.studies[number]
            where = of_class | _used_levels(study, cells[RUN_NUMBER] == number)
            own = reader_of(study).summary(where) if where else study.summary
            places, known = own.indexes["quantifier"].get_indexer(labels), json.loads(own.attrs["overall_covariances"])
            for measure in (measure for measure in measures if measure.name in by_seed):
                with np.errstate(all="ignore"):
                    counts = (~np.isnan(measure.to_average(values, 0)) & (numbers == number)).sum(axis=0)
                if measure.name in known:
                    covariance = np.array(known[measure.name], float)[np.ix_(places, places)] * np.outer(counts, counts)
                    covariance[counts == 0] = covariance[:, counts == 0] = 0
                    by_seed[measure.name].setdefault(reader_of(study).requested.seed, []).append(covariance)
                elif counts.any():  # a user's loss, whose code is not loaded
                    del by_seed[measure.name]
        nothing = np.zeros((len(labels), len(labels)))
        return {name: sum(map(_at_most, groups.values()), nothing) for name, groups in by_seed.items()}


def run_names(studies: Sequence[Study]) -> list[str]:
    """Name runs by their folders, or in a sweep over files, whose paths those spell out, by their swept values."""
    swept = [dict(reader_of(study).request["swept"]) for study in studies]
    file_keys = [key for key in swept[0] if key.endswith(".file") and all(key in own for own in swept)]
    if not file_keys:
        return [study.folder.name for study in studies]
    for key in file_keys:
        for own, name in zip(swept, file_names(own[key] for own in swept), strict=True):
            own[key] = name
    return [",".join(f"{key}={value}" for key, value in own.items()) for own in swept]


def by_file_name(cube: xr.Dataset, where: Mapping[str, Any]) -> dict[str, Any]:
    """Name the files that are fixed in a cube as `CombinedRuns` does."""
    named = dict(where)
    for key in where:
        if key.endswith(".file"):
            files = np.ravel(cube[key].values).tolist()
            named[key] = file_names(files)[files.index(where[key])]
    return named


def _with_file_names(cube: xr.Dataset) -> xr.Dataset:
    for key in [name for name in cube.coords if str(name).endswith(".file")]:
        names = np.array(file_names(np.ravel(cube[key].values)), object)
        cube = cube.assign_coords({key: (cube[key].dims, names.reshape(cube[key].shape))})
    return cube


def file_names(files: Iterable[Any]) -> list[str]:
    """Keep as little of their paths as tells them apart, as the documents go to other people."""
    paths = [PurePath(str(file)).parts for file in files]
    kept = 1
    while len({parts[-kept:] for parts in paths}) < len(set(paths)):
        kept += 1
    return ["/".join(parts[-kept:]) for parts in paths]


def _by_cell(values: xr.DataArray) -> Array:
    cells = sorted(set(values.dims) - {"quantifier"}, key=str)
    return values.transpose(*cells, "quantifier").values.reshape(-1, values.sizes["quantifier"])


def _only_where(cells: xr.Dataset, kept: xr.Variable) -> xr.Dataset:
    """Treat the other cells as not run."""
    cells = cells.copy()
    if (planned(cells).variable > 0).equals(kept):
        return cells
    for name, own in cells.data_vars.variables.items():
        if set(kept.dims) <= set(own.dims) and own.dtype != bool:
            cells[name] = own.where(kept, -1 if name == RUN_NUMBER else 0 if own.dtype.kind == "i" else np.nan)
    return cells


def _used_levels(study: Study, used: xr.DataArray) -> dict[str, Any]:
    """Narrow a run's factors to the values that are used. A combined cube may have those as text."""
    grid, where = reader_of(study).requested.cells, {}
    for name in grid.keys() & used.coords.keys():
        along = used.any([dim for dim in used.dims if dim != name])
        texts = set(map(option_text, np.ravel(used[name].values)[np.ravel(along.values)].tolist()))
        if len(levels := [value for value in grid[name] if option_text(value) in texts]) < len(grid[name]):
            where[name] = levels
    return where


def _in_cube(
    variances: xr.Variable, levels: Mapping[str, Sequence[Any]], used: xr.DataArray, has_classes: bool
) -> xr.Variable:
    """Move a run's variances of totals to their places among those of all runs. They are 0 where it has no part."""
    if CATEGORY in variances.dims and not has_classes:  # the runs differ in them, so the cube has their means
        variances = variances.isel({CATEGORY: -1}) / (variances.sizes[CATEGORY] - 1) ** 2
    spanned = xr.ones_like(used.variable)
    for dim in map(str, used.dims):
        is_used = used.any([other for other in used.dims if other != dim]).values
        total = [-1] if dim != "quantifier" and len(is_used) > 1 else []
        if dim in variances.dims:
            places = {option_text(value): place for place, value in enumerate(levels[dim])}
            texts = map(option_text, used[dim].values.tolist())
            variances = variances.isel({dim: [*(places.get(text, 0) for text in texts), *total]})
        spanned = spanned & xr.Variable(dim, is_used)
    # As in `part`, a run from which another has taken some cells counts by the share that it keeps.
    axes = [axis for axis, dim in enumerate(used.dims) if dim != "quantifier" and used.sizes[dim] > 1]
    kept, whole = (xr.Variable(used.dims, with_totals(own.values, axes)) for own in (used, spanned))
    return xr.where(kept > 0, variances * (kept / np.maximum(whole, 1)) ** 2, 0)


@np.errstate(invalid="ignore")
def _at_most(covariances: list[Array]) -> Array:
    """Add the standard errors of each total, and of each difference of two, as if the runs always erred together."""
    if len(covariances) == 1:
        return covariances[0]
    errors = sum(np.sqrt(own.diagonal()) for own in covariances)
    apart = sum(np.sqrt(np.maximum(np.add.outer(own.diagonal(), own.diagonal()) - 2 * own, 0)) for own in covariances)
    return (np.add.outer(errors**2, errors**2) - apart**2) / 2


@np.errstate(all="ignore")
def _of_ratios(cells: Array, covariance: Array, baseline: int) -> Array:
    """Apply the delta method to each total over the baseline's."""
    totals = np.nansum(cells, axis=0)
    slopes = np.eye(len(totals)) / totals[baseline]
    slopes[:, baseline] -= totals / totals[baseline] ** 2
    return slopes @ np.nan_to_num(covariance) @ slopes.T + 0 * covariance
