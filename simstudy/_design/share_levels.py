"""Vectors of shares as the values of a factor. They are text, so that one can stand in a coordinate or a key."""

import contextlib
import json
from typing import Any

import numpy as np

from simstudy._design.variants import option_text
from simstudy._utils.types import Array

UNIFORM = "uniform"  # a new vector in each replication, uniform on the simplex
EQUAL = "equal"


def share_level(given: Any) -> Any:
    """Write a vector, or a text of one, in the one form that a grid holds. Anything else is returned as it is."""
    if isinstance(given, str) and given.startswith("["):
        with contextlib.suppress(ValueError):
            given = json.loads(given)
    if not isinstance(given, list | tuple | np.ndarray):
        return given
    return f"[{', '.join(option_text(share) for share in np.asarray(given).tolist())}]"


def listed_levels(given: Any) -> list[Any]:
    """Return the entries of a list of vectors or names. A list of numbers is one vector."""
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if isinstance(given, list | tuple) and any(isinstance(own, str | list | tuple | np.ndarray) for own in given):
        return list(given)
    return [given]


def mean_shares(level: str, classes: int) -> Array:
    if level in (UNIFORM, EQUAL):
        return np.full(classes, 1 / classes)
    shares = np.array(json.loads(level), dtype=float)
    return shares / shares.sum()
