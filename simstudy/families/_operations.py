"""What the rest of simstudy needs of a family, beyond its public methods.

`Family` keeps all this private, so that it is no promise to users and cannot clash with names in their subclasses.
"""

from typing import Any, TypeVar

import numpy as np

from simstudy._utils.types import Array
from simstudy.families._base import Family, Parametric
from simstudy.families._empirical import Empirical
from simstudy.families._scipy import Frozen

_Kind = TypeVar("_Kind", bound=Parametric)
_QUANTILES = 200_000
_STEP = 1e-4  # of a parameter's scale, for central differences


def draw(family: Family, uniforms: Array) -> Array:
    """Turn uniform numbers in (0, 1) into scores."""
    return family._draw(uniforms)


def draw_without_replacement(family: Family, uniforms: Array) -> Array:
    """Draw each row of a finite population without replacement. A row's first scores do not depend on its length."""
    assert isinstance(family, Empirical)
    return family._draw_without_replacement(uniforms)


def is_continuous(family: Family) -> bool:
    return family._continuous


def landmarks_of(family: Family, levels: Array) -> Array:
    """Return increasing scores that span the distribution: roughly its quantiles."""
    return family._landmarks(levels)


def scores_of(family: Family) -> Array:
    """Return the sorted population of a family with ties: all of it if it is finite, else close quantiles."""
    if isinstance(family, Empirical):
        return family._scores
    return np.sort(family._draw((np.arange(_QUANTILES) + 0.5) / _QUANTILES))


def unwrapped(distribution: Any) -> Any:
    """Return the SciPy object behind a family that wraps one, and anything else as it is."""
    return distribution._distribution if isinstance(distribution, Frozen) else distribution


def parameters_of(family: Parametric) -> dict[str, Any]:
    return family._parameters()


def neighbours_of(family: _Kind) -> list[tuple[_Kind, _Kind]]:
    """Return, for each parameter, the family with it a small step up and a small step down."""
    kind, parameters, pairs = type(family), family._parameters(), []
    for name, value in parameters.items():
        if name in family._positive:
            scale = value
        elif name == "mean":
            scale = parameters["sd"]
        else:
            scale = 1
        up, down = (kind(**parameters | {name: value + sign * _STEP * scale}) for sign in (1, -1))
        pairs.append((up, down))
    return pairs


def fit_rows(kind: type[_Kind], samples: Array) -> tuple[_Kind, Array]:
    """Fit each sorted row by maximum likelihood, and say in which rows that worked."""
    return kind._fit(samples)


def take_rows(family: _Kind, rows: Any) -> _Kind:
    """Index the parameters of a family that was fitted row by row."""
    return family._take(rows)
