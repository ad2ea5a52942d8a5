"""Joining studies into one cube: the runs of a sweep, or separate ones."""

import glob
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from simstudy._design.factors import CATEGORY
from simstudy._design.variants import option_text
from simstudy._measures.class_axis import MixedClasses, class_axis
from simstudy._measures.comparison import planned
from simstudy._measures.registry import PREDICTED
from simstudy._results.run_differences import differences_of
from simstudy._results.study import Study, open_study, reader_of
from simstudy._results.varied_options import option_names, variant_coordinates, variants_in
from simstudy._store.folder import cube_of
from simstudy._utils.errors import InputError, one_of

RUN_NUMBER = "run_number"  # in each cell, the place of its run's folder in the attribute `runs`
_COUNTS = {"status": 0, "n_ok": 0, "n_undefined": 0, "n_missing": 0, "n_no_interval": 0, RUN_NUMBER: -1}
_NOT_RUN = _COUNTS | {"random_shares": False, "control_variates_used": False, "control_variates_gain": 1.0}
_SweptCube = tuple[dict[str, Any], xr.Dataset]
_Folder = str | PathLike[str]
Runs = _Folder | Iterable[_Folder | Study]


def combine_studies(runs: Runs, cube: str = "summary", *, trust: bool = False) -> xr.Dataset:
    """Join studies into one xarray dataset. Figures, tables and ranks accept the combined summary.

    The runs of a ``--multirun`` are joined along the swept keys. A swept factor or family parameter extends its own
    dimension, and any other key, such as ``seed``, becomes a new one. Separate runs that differ only in their cells or
    quantifiers fill one grid. Otherwise they get a dimension ``seed``, ``dataset`` or ``run``, by what they differ in.

    Parameters
    ----------
    runs : path or list
        The result folders or studies, the folder that holds them, or a pattern such as ``"outputs/smoke-*"``. If a
        folder or pattern has runs of a sweep, only those are taken.
    cube : {"summary", "estimates"}
        Which cube to join.
    trust : bool
        As for `open_study`.

    Returns
    -------
    xarray.Dataset
        In a cell that no run has, the measures are NaN and the counts are 0. If the runs differ in their classes,
        each measure is a mean over a run's own.

    Notes
    -----
    Of several runs with one cell, that with the most replications counts. Tables and ranks use only the cells in which
    all shown quantifiers were run, which a plain ``cube.mae.mean()`` does not. They read the runs' folders again, so
    leave those in place. If the runs have different baselines, the comparisons are not paired.

    Runs with different seeds are independent. Those with one seed share random numbers, so their standard errors are
    added, which is an upper bound.
    """
    return joined_cube(opened_runs(runs, trust), one_of("cube", cube, ("summary", "estimates")))


def opened_runs(runs: Runs, trust: bool) -> list[Study]:
    if isinstance(runs, str | PathLike):
        studies = _within(Path(runs).expanduser(), trust)
    else:
        studies = [own if isinstance(own, Study) else open_study(own, trust=trust) for own in runs]
    if not studies:
        raise InputError(f"{runs} holds no study. Give result folders, or the folder that holds them.")
    for folder, count in Counter(study.folder.resolve() for study in studies).items():
        if count > 1:
            raise InputError(f"{folder} is listed twice. Give each run once.")
    return studies


def run_folders(pattern: Path) -> list[Path]:
    """Return the result folders that a path is, holds or matches."""
    is_holder = pattern.is_dir() and not cube_of(pattern).exists()
    found = pattern.iterdir() if is_holder else [pattern] if pattern.is_dir() else map(Path, glob.glob(str(pattern)))
    return [folder for folder in sorted(found) if cube_of(folder).exists()]


def _within(pattern: Path, trust: bool) -> list[Study]:
    studies = [open_study(folder, trust=trust) for folder in run_folders(pattern)]
    swept = [study for study in studies if _swept(study)]
    for study in studies if swept else ():
        if "=" in study.folder.name and not _swept(study):
            warnings.warn(f"{study.folder} is left out, as it no longer has the values of its sweep.", stacklevel=4)
    return swept or studies


def _swept(study: Study) -> dict[str, Any]:
    return reader_of(study).request["swept"]


def joined_cube(studies: Sequence[Study], cube: str) -> xr.Dataset:
    is_sweep = all(_swept(study) and _swept(study).keys() == _swept(studies[0]).keys() for study in studies)
    values = [_swept(study) for study in studies] if is_sweep else differences_of(studies)
    originals = cubes = [getattr(study, cube) for study in studies]
    if cube == "summary":
        cubes = [own.assign({RUN_NUMBER: xr.full_like(own.n_ok, place)}) for place, own in enumerate(cubes)]
        if len({(type(class_axis(own)), *own.indexes.get(CATEGORY, ())) for own in cubes}) > 1:
            cubes = [_without_classes(own) for own in cubes]
    cubes = _with_shared_dimensions(_with_shares_as_text(cubes))
    # As a variable, it is joined like the measures. As a coordinate, the first run's would stand for all.
    cubes = [part.reset_coords("auc") if "auc" in part.coords and "auc" not in part.dims else part for part in cubes]
    variants = {label: variant for part in cubes for label, variant in variants_in(part).items()}
    cubes = [part.drop_vars(["base_label", *option_names(part)]) if option_names(part) else part for part in cubes]
    joined = _joined(list(zip(values, cubes, strict=True)), list(values[0]), may_merge=not is_sweep)
    labels = list(dict.fromkeys(label for part in cubes for label in part.quantifier.values))
    joined = joined.sel(quantifier=labels).assign_coords(variant_coordinates(labels, variants))
    if notes := dict.fromkeys(part.attrs["theory_note"] for part in cubes if "theory_note" in part.attrs):
        joined.attrs["theory_note"] = " ".join(notes)
    if cube == "summary":
        joined.attrs |= _joint_attributes([own.attrs for own in originals])
        joined.attrs["runs"] = json.dumps([str(study.folder) for study in studies])
    return joined.set_coords("auc") if "auc" in joined else joined


def _joint_attributes(runs: list[Mapping[str, Any]]) -> dict[str, Any]:
    """Gather what describes the labels and the estimates, as runs that differ in it would lose it."""
    options, worst_losses, reasons = dict[str, Any](), dict[str, dict[str, float]](), dict[str, Counter[str]]()
    for attrs in reversed(runs):
        options |= json.loads(attrs["quantifier_options"])
        for name, by_classes in json.loads(attrs.get("own_measures", "{}")).items():
            worst_losses[name] = worst_losses.get(name, {}) | by_classes
    for attrs in runs:
        for label, counts in json.loads(attrs["undefined_reasons"]).items():
            reasons.setdefault(label, Counter()).update(counts)
    joint = {"quantifier_options": json.dumps(options), "undefined_reasons": json.dumps(reasons)}
    joint |= {"own_measures": json.dumps(worst_losses)} if worst_losses else {}
    splits = [attrs["splits"] for attrs in runs if "splits" in attrs]
    return joint | {"complete": min(attrs["complete"] for attrs in runs)} | ({"splits": min(splits)} if splits else {})


def _without_classes(summary: xr.Dataset) -> xr.Dataset:
    """Give each measure one value per cell, as a benchmark has it."""
    axis = class_axis(summary)
    lost = ["squared_bias", "nmd", "nmd_mcse", "auc", *(own.name for own in PREDICTED)]
    cells = axis.over_classes(summary).drop_vars(lost, errors="ignore")
    if axis.dims:
        unknown = xr.full_like(cells.mse, np.nan)
        cells = cells.assign(bias=unknown, bias_mcse=unknown, truth=unknown.isel(quantifier=0, drop=True))
    cells["n_classes"] = xr.full_like(cells.truth, max(axis.length, 2)) if "n_classes" not in cells else cells.n_classes
    cells.attrs = {name: own for name, own in cells.attrs.items() if name != "classes"} | MixedClasses().attrs
    return cells


def _with_shares_as_text(cubes: list[xr.Dataset]) -> list[xr.Dataset]:
    """Numbers cannot share an axis with names such as uniform."""
    for name in ("prevalence", "val_prevalence"):
        if len({part[name].dtype.kind in "if" for part in cubes if name in part.dims}) > 1:
            texts = [
                np.array([*map(option_text, part[name].values.tolist())], object) for part in cubes if name in part.dims
            ]
            cubes = [part.assign_coords({name: texts.pop(0)}) if name in part.dims else part for part in cubes]
    return cubes


def _with_shared_dimensions(cubes: list[xr.Dataset]) -> list[xr.Dataset]:
    """Drop the dimensions that only some runs have, such as one family's parameters."""
    unshared = {dim for part in cubes for dim in part.dims if any(dim not in other.dims for other in cubes)}
    for part in cubes:
        for dim in unshared:
            if part.sizes.get(dim, 1) > 1:
                raise InputError(f"Only some runs vary {dim}, so they cannot be combined. Open them one by one.")
    squeezed = [part.squeeze(unshared & set(part.dims)) for part in cubes]
    return [
        part.drop_vars(_scalars(part) - _scalars(whole) - {"auc"}) for part, whole in zip(squeezed, cubes, strict=True)
    ]


def _scalars(cube: xr.Dataset) -> set[Any]:
    return {name for name, coordinate in cube.coords.items() if not coordinate.ndim}


def without_averages(cube: xr.Dataset) -> xr.Dataset:
    return cube.drop_vars([name for name in cube if str(name).startswith("overall_")])


def _joined(runs: list[_SweptCube], keys: list[str], may_merge: bool) -> xr.Dataset:
    if not keys:
        if len(runs) > 1 and not may_merge:
            raise InputError(f"Several runs have {runs[0][0]}. List one sweep's folders.")
        return _merged([part for _, part in runs]) if len(runs) > 1 else runs[0][1]
    groups: dict[Any, list[_SweptCube]] = {}
    are_numbers = all(isinstance(swept[keys[0]], int | float) for swept, _ in runs)  # a mixture could not be sorted
    for swept, part in runs:
        groups.setdefault(swept[keys[0]] if are_numbers else str(swept[keys[0]]), []).append((swept, part))
    dim = re.sub(r"^family\.(pos|neg)\.", r"\1_", keys[0])
    parts = [_joined(group, keys[1:], may_merge) for group in groups.values()]
    bare = re.sub(r"^(family|scenario)\.", "", dim)  # a shared parameter, or a scenario's factor
    dim = bare if bare in parts[0].dims else dim
    if dim in parts[0].dims:  # an average over one run's cells says nothing about the joined grid
        parts = [without_averages(part) for part in parts]
    else:
        parts = [part.expand_dims({dim: [value]}) for part, value in zip(parts, groups, strict=True)]
    joined = xr.concat(
        parts, dim, "all", "minimal", "override", join="outer", fill_value=_NOT_RUN, combine_attrs="drop_conflicts"
    )
    if not joined.indexes[dim].is_unique:
        raise InputError(f"Several runs hold the same value of {dim}. List runs that do not overlap.")
    return joined.sortby(dim)


def _merged(parts: list[xr.Dataset]) -> xr.Dataset:
    """Fill one grid from runs with the same draws. Of several with one cell, the longest counts."""
    parts = sorted(parts, key=lambda part: -part.attrs.get("replications", 0))
    attrs = xr.merge([xr.Dataset(attrs=part.attrs) for part in parts], combine_attrs="drop_conflicts").attrs
    tied = [name for name in parts[0].coords if name not in parts[0].dims]
    merged, *others = xr.align(
        *(without_averages(part).reset_coords() for part in parts), join="outer", fill_value=_NOT_RUN
    )
    for other in others:
        is_there = merged.status > 0 if "status" in merged else planned(merged) > 0
        for name in map(str, other.data_vars):
            own = merged[name] if name in merged else xr.full_like(other[name], _NOT_RUN.get(name, np.nan))
            merged[name] = own.where(is_there if set(is_there.dims) <= set(own.dims) else own.notnull(), other[name])
    merged.attrs = attrs
    return (merged if "baseline" in attrs else without_paired(merged)).set_coords(tied)


def without_paired(cube: xr.Dataset) -> xr.Dataset:
    """Runs with different baselines have no common comparison."""
    return cube.drop_vars([name for name in cube if re.search(r"(_diff|mse_ratio|relative_mse)(_mcse)?$", str(name))])
