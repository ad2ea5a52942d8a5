"""The area under the ROC curve of two families."""

from functools import cached_property

import numpy as np
from scipy import special

from simstudy._utils.types import Array
from simstudy.families._base import Family

_FINE = np.r_[0, special.ndtr(np.linspace(-6, 6, 321)), 1]
_COARSE = np.r_[0, _FINE[1:-1:2], 1]
_DECIMALS = 6


class Tabulated:
    """A family that keeps its quantiles, as it is paired with many others."""

    def __init__(self, family: Family) -> None:
        self.family = family

    @cached_property
    def edges(self) -> tuple[Array, Array]:
        return self.family._edges(_FINE), self.family._edges(_COARSE)


def auc(pos: Tabulated, neg: Tabulated) -> float:
    """Return the probability that a positive scores above a negative, with ties as half.

    The trapezoid rule on the ROC curve is exact for piles. Elsewhere its error falls with the square of the step, so
    two steps give the limit (Richardson).
    """
    edges = np.union1d(pos.edges[0], neg.edges[0])
    curve = np.array([own.family.cdf(edges) for own in (neg, pos)])
    on_coarse = np.isin(edges, np.r_[pos.edges[1], neg.edges[1]])
    fine, coarse = (np.trapezoid(*np.c_[[0, 0], points, [1, 1]]) for points in (curve, curve[:, on_coarse]))
    return round(float(np.clip(fine + (fine - coarse) / 3, 0, 1)), _DECIMALS)
