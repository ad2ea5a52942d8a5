"""Users' vectors of shares: in the classes' order, or by their names."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simstudy._utils.errors import InputError, is_number
from simstudy._utils.types import Array
from simstudy.multiclass._checks import shown

_SUM_TOLERANCE = 0.0011  # enough for three times 0.333


def is_named(shares: Any) -> bool:
    """Say whether shares come with their classes' names, as those of ``value_counts`` do."""
    if isinstance(shares, pd.Series):
        return not shares.index.equals(pd.RangeIndex(len(shares)))
    return isinstance(shares, Mapping)


def shares_in_order(key: str, given: Any, classes: Sequence[Any]) -> Any:
    """Put named shares in the order of the classes, with 0 for one that is left out. Others stay as they are."""
    if not is_named(given):
        return given
    places = {str(name): place for place, name in enumerate(classes)}
    shares = [0.0] * len(classes)
    for name, share in given.items():
        if name not in classes and str(name) not in places:
            raise InputError(
                f"{key} has a share for {name!r}, which is none of the classes {shown(classes)}. Rename it."
            )
        shares[classes.index(name) if name in classes else places[str(name)]] = share
    return shares


def as_shares(key: str, given: Any, classes: int | None = None) -> Array:
    """Check a vector with one share per class, and make its sum exactly 1."""
    values = np.asarray(given).tolist() if hasattr(given, "__array__") else given
    if not isinstance(values, list | tuple) or not all(is_number(value) and 0 <= value <= 1 for value in values):
        raise InputError(f"{key}={given!s:.60} is not allowed. Give a list with a share in [0, 1] for each class.")
    if classes is not None and len(values) != classes:
        raise InputError(f"{key}={values!s:.60} has {len(values)} shares, for {classes} classes. Give one per class.")
    total = math.fsum(values)
    if abs(total - 1) > _SUM_TOLERANCE:
        raise InputError(f"{key}={values!s:.60} sums to {total:.4g}. Give shares that sum to 1.")
    return np.array(values, dtype=float) / total
