"""Joining the runs of a sweep into one cube."""

import glob
import re
import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr

from simstudy._results.study import Study, open_study, reader_of
from simstudy._results.varied_options import option_names, variant_coordinates, variants_in
from simstudy._store.folder import cube_of
from simstudy._utils.errors import InputError, one_of

_COUNTS = {"status": 0, "n_ok": 0, "n_undefined": 0, "n_missing": 0, "n_no_interval": 0}
_UNADJUSTED = {"random_shares": False, "control_variates_used": False, "control_variates_gain": 1.0}
_SweptCube = tuple[dict[str, Any], xr.Dataset]


def combine_studies(
    runs: str | PathLike[str] | Iterable[str | PathLike[str]], cube: str = "summary", *, trust: bool = False
) -> xr.Dataset:
    """Join the runs of a ``--multirun`` along the swept keys.

    A swept factor or family parameter extends its own dimension. Any other key, such as ``seed``, becomes a new one.

    Parameters
    ----------
    runs : path or list of paths
        The result folders, the folder that holds them, or a pattern such as ``"outputs/smoke-*"``.
    cube : {"summary", "estimates"}
        Which cube to join.
    trust : bool
        As for `open_study`.

    Returns
    -------
    xarray.Dataset
    """
    one_of("cube", cube, ("summary", "estimates"))
    studies = _opened(runs, trust)
    if not studies:
        raise InputError(f"{runs} holds no run of a --multirun. Give the runs' folders.")
    keys = _swept(studies[0]).keys()
    for study in studies:
        if not _swept(study):
            raise InputError(f"{study.folder} is not a run of a --multirun. List one sweep's folders.")
        if _swept(study).keys() != keys:
            raise InputError(
                f"{study.folder} and {studies[0].folder} are not runs of one --multirun. List one sweep's folders."
            )
    cubes = _with_shared_dimensions([getattr(study, cube) for study in studies])
    # As a variable, it is joined like the measures. As a coordinate, the first run's would stand for all.
    cubes = [part.reset_coords("auc") if "auc" in part.coords and "auc" not in part.dims else part for part in cubes]
    variants = {label: variant for part in cubes for label, variant in variants_in(part).items()}
    cubes = [part.drop_vars(["base_label", *option_names(part)]) if option_names(part) else part for part in cubes]
    joined = _joined([(_swept(study), part) for study, part in zip(studies, cubes, strict=True)], list(keys))
    joined = joined.assign_coords(variant_coordinates(joined.quantifier.values, variants))
    if notes := dict.fromkeys(part.attrs["theory_note"] for part in cubes if "theory_note" in part.attrs):
        joined.attrs["theory_note"] = " ".join(notes)
    return joined.set_coords("auc") if "auc" in joined else joined


def _swept(study: Study) -> dict[str, Any]:
    return reader_of(study).request["swept"]


def _opened(runs: str | PathLike[str] | Iterable[str | PathLike[str]], trust: bool) -> list[Study]:
    if not isinstance(runs, str | PathLike):
        return [open_study(folder, trust=trust) for folder in runs]
    pattern = Path(runs).expanduser()
    found = pattern.iterdir() if pattern.is_dir() else map(Path, glob.glob(str(pattern)))
    studies = [open_study(folder, trust=trust) for folder in sorted(found) if cube_of(folder).exists()]
    for study in studies:
        if "=" in study.folder.name and not _swept(study):
            warnings.warn(f"{study.folder} is left out, as it no longer has the values of its sweep.", stacklevel=3)
    return [study for study in studies if _swept(study)]


def _with_shared_dimensions(cubes: list[xr.Dataset]) -> list[xr.Dataset]:
    """Drop the dimensions that only some runs have, such as one family's parameters."""
    unshared = {dim for part in cubes for dim in part.dims if any(dim not in other.dims for other in cubes)}
    for part in cubes:
        for dim in unshared:
            if part.sizes.get(dim, 1) > 1:
                raise InputError(f"Only some runs vary {dim}, so they make no one cube. Open them one by one.")
    squeezed = [part.squeeze(unshared & set(part.dims)) for part in cubes]
    return [
        part.drop_vars(_scalars(part) - _scalars(whole) - {"auc"}) for part, whole in zip(squeezed, cubes, strict=True)
    ]


def _scalars(cube: xr.Dataset) -> set[Any]:
    return {name for name, coordinate in cube.coords.items() if not coordinate.ndim}


def _joined(runs: list[_SweptCube], keys: list[str]) -> xr.Dataset:
    if not keys:
        if len(runs) > 1:
            raise InputError(f"Several runs have {runs[0][0]}. List one sweep's folders.")
        return runs[0][1]
    groups: dict[Any, list[_SweptCube]] = {}
    are_numbers = all(isinstance(swept[keys[0]], int | float) for swept, _ in runs)  # a mixture could not be sorted
    for swept, part in runs:
        groups.setdefault(swept[keys[0]] if are_numbers else str(swept[keys[0]]), []).append((swept, part))
    dim = re.sub(r"^family\.(pos|neg)\.", r"\1_", keys[0])
    parts = [_joined(group, keys[1:]) for group in groups.values()]
    if (bare := re.sub(r"^(family|scenario)\.", "", dim)) in parts[
        0
    ].dims:  # a shared parameter, or a scenario's factor
        dim = bare
    if dim in parts[0].dims:  # an average over one run's cells says nothing about the joined grid
        parts = [part.drop_vars([name for name in part if str(name).startswith("overall_")]) for part in parts]
    else:
        parts = [part.expand_dims({dim: [value]}) for part, value in zip(parts, groups, strict=True)]
    joined = xr.concat(
        parts,
        dim,
        "all",
        "minimal",
        "override",
        join="outer",
        fill_value=_COUNTS | _UNADJUSTED,
        combine_attrs="drop_conflicts",
    )
    if not joined.indexes[dim].is_unique:
        raise InputError(f"Several runs hold the same value of {dim}. List runs that do not overlap.")
    return joined.sortby(dim)
