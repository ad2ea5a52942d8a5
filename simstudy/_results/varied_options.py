"""The coordinates along `quantifier` that say which label is which variant."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from simstudy._design.design import Design
from simstudy._design.variants import Variant, option_levels, option_text
from simstudy._utils.errors import is_number


def variant_coordinates(labels: Iterable[str], variants: Mapping[str, Variant]) -> dict[str, Any]:
    """An option is numeric if all its values are, and otherwise text. Where it does not vary it is NaN, or empty."""
    if not variants:
        return {}
    rows = [variants.get(label, Variant(label, {})) for label in labels]
    coordinates = {"base_label": np.array([row.base_label for row in rows], dtype=object)}
    for name, values in option_levels(variants).items():
        if is_number(values[0]):
            coordinates[name] = np.array([row.values.get(name, np.nan) for row in rows], dtype=float)
        else:
            coordinates[name] = np.array([option_text(row.values.get(name, "")) for row in rows], dtype=object)
    return {name: ("quantifier", values) for name, values in coordinates.items()}


def with_variants(cube: xr.Dataset, design: Design) -> xr.Dataset:
    return cube.assign_coords(variant_coordinates(design.quantifiers, design.variants))


def option_names(cube: xr.Dataset) -> list[str]:
    if "base_label" not in cube.coords:
        return []
    along_labels = [str(name) for name, own in cube.coords.items() if own.dims == ("quantifier",)]
    return [name for name in along_labels if name not in ("quantifier", "base_label")]


def variants_in(cube: xr.Dataset) -> dict[str, Variant]:
    columns = {name: cube[name].values.tolist() for name in option_names(cube)}
    variants = {}
    for row, label in enumerate(map(str, cube.quantifier.values)):
        given = {name: column[row] for name, column in columns.items()}
        values = {name: value for name, value in given.items() if is_number(value) or _is_text(value)}
        if values:
            in_order = sorted(values, key=lambda name: label.rfind(f" {name}="))
            variants[label] = Variant(str(cube.base_label.values[row]), {name: values[name] for name in in_order})
    return variants


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and value != ""
