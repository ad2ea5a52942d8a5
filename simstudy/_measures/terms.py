"""The terms that measures are made of: one value of each per replication, computed from the estimates."""

import copy
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from simstudy._measures.sums import Moments, SumsByTerm, row_of, sums_of
from simstudy._utils.errors import InputError
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array

_NO_ENDS = np.empty(0)


class EstimateArrays:
    """What a formula is given. The classes lie along the last axis, where two classes have the positive one alone.

    In a summary, the other axes are the cells, the quantifiers and the replications, and all arrays broadcast.

    Attributes
    ----------
    truths, n_test : array
    clipped : array
        The estimates, clipped to [0, 1]. They are NaN where they are undefined.
    errors, absolute_errors : array
        The estimates less the truths. The estimates are clipped first if the study says so.
    squared_error : array
        The mean of the squared errors over the classes, without their axis.
    ends : array
        The intervals' lows and highs along a first axis, unclipped. It is empty if the study has none.
    """

    def __init__(
        self, values: Array, truths: Array, n_test: Array | int, clip: bool, ends: Array = _NO_ENDS, baseline: int = 0
    ) -> None:
        self.truths, self.n_test, self.clip, self.ends, self.baseline = truths, n_test, clip, ends, baseline
        self.clipped = values.clip(0, 1)
        self.errors = (self.clipped if clip else values) - truths
        self.absolute_errors = np.abs(self.errors)
        self.squared_error = class_mean(self.errors**2)

    def of_baseline(self, values: Array) -> Array:
        """Take the baseline's values, so that they broadcast against every quantifier's."""
        return values[:, self.baseline, None]

    def without(self, noise: Array) -> "EstimateArrays":
        """Subtract what control variates predict of the errors, and of their squares."""
        adjusted = copy.copy(self)
        adjusted.errors, adjusted.squared_error = self.errors - noise[0, ..., None], self.squared_error - noise[1]
        return adjusted


def class_mean(values: Array) -> Array:
    """Average over the last axis, in an order that does not depend on the lengths of the others."""
    first, *others = (values[..., k] for k in range(values.shape[-1]))
    return sum(others, first) / values.shape[-1] if others else first


def of_all_classes(shares: Array) -> Array:
    """Add the negatives' share to that of the positives. The shares of many classes are whole as they are."""
    if shares.shape[-1] > 1:
        return shares
    return np.stack([shares[..., 0], 1 - shares[..., 0]], axis=-2).swapaxes(-1, -2)  # fast along the replications


Formula = Callable[[EstimateArrays], Array]


class Term(NamedTuple):
    """A value per replication, which is summed where the estimate is defined."""

    name: str
    formula: Formula
    per_class: bool = False  # whether the formula keeps the axis of the classes
    exists: Formula | None = None  # where else it must hold, with that axis
    paired: bool = False  # whether the baseline must be defined too
    adjustable: bool = False  # whether control variates apply, as it is linear in the errors and the squared error
    partner: "Term | None" = None  # with which its products are summed
    high_powers: bool = False  # whether its third and fourth powers are summed


SQUARED_ERROR = Term("mse", attrgetter("squared_error"), adjustable=True)
ERROR = Term("error", attrgetter("errors"), per_class=True, adjustable=True, partner=SQUARED_ERROR, high_powers=True)


class CellSums(NamedTuple):
    """The sums over all replications of some cells."""

    by_term: SumsByTerm
    baseline: int
    adjusted: Array  # whether control variates are used, by cell and quantifier
    has_one_bias: Array  # by cell; False where the bias is a function of random shares

    def of(self, term: Term) -> Moments:
        return Moments.of(self.by_term[term.name])

    def of_cells(self, cells: slice) -> "CellSums":
        by_term = {name: sums[cells] for name, sums in self.by_term.items()}
        return CellSums(by_term, self.baseline, self.adjusted[cells], self.has_one_bias[cells])

    def is_adjusted(self, term: Term) -> Array:
        """A pair is adjusted on both sides or on neither, or it would lose what the pairing removes."""
        adjusted = self.adjusted & term.adjustable
        return (adjusted & adjusted[:, [self.baseline]] if term.paired else adjusted)[..., None]


class TermValues:
    """The terms of some cells in a stretch of replications, each computed once.

    `defined` is by cell, quantifier and replication. The stretch starts at an even replication.
    """

    def __init__(self, estimates: EstimateArrays, defined: Array, noise: Array | None = None) -> None:
        self._plain, self._adjusted = estimates, estimates if noise is None else estimates.without(noise)
        self._defined = defined
        self._found: dict[tuple[str, bool], Array] = {}
        self._paired = defined & estimates.of_baseline(defined)

    def sums(self, terms: Iterable[Term], adjusted: bool = False) -> SumsByTerm:
        found = {}
        for term in terms:
            values = self._values(term, adjusted)
            partner = self._values(term.partner, adjusted) if term.partner else values[..., :0]
            found[term.name] = sums_of(values, self._present(term), partner, term.high_powers)
        return found

    def add_influence(
        self,
        to: Array,
        term: Term,
        sums: CellSums,
        slopes: Array | float = 1.0,
        *,
        squared: bool = False,
        of_baseline: bool = False,
    ) -> None:
        """Add how far each replication moves the term's means, times their slopes, by quantifier and replication.

        That is summed over the cells and averaged over the classes. The slopes are by cell, quantifier and class, and
        may have a first axis for the even and the odd replications. With `squared`, the means are those of the term's
        squared deviations. With `of_baseline`, they are the baseline's for every quantifier.
        """

        def chosen(values: Array) -> Array:
            return np.ascontiguousarray(self._plain.of_baseline(values) if of_baseline else values)

        moments, present = sums.of(term), chosen(self._present(term))
        weights = np.empty((2, *moments.size.shape))
        weights[:] = slopes / chosen(moments.size * moments.size.shape[2])
        centres = chosen(moments.mean), squared, chosen(moments.squares / moments.size)
        if term.adjustable and self._adjusted is not self._plain:
            is_adjusted = chosen(sums.is_adjusted(term))
            _add_influence(chosen(self._values(term, True)), present, np.where(is_adjusted, weights, 0.0), *centres, to)
            weights = np.where(is_adjusted, 0.0, weights)
        _add_influence(chosen(self._values(term, False)), present, weights, *centres, to)

    def _values(self, term: Term, adjusted: bool) -> Array:
        if (term.name, adjusted) not in self._found:
            values = term.formula(self._adjusted if adjusted else self._plain)
            shape = self._plain.errors.shape if term.per_class else self._defined.shape
            if np.shape(values) not in (shape, (shape[0], 1, *shape[2:])):  # the kernels check no index
                raise InputError(f"The formula of {term.name} gives the shape {np.shape(values)}, and not {shape}.")
            values = values if term.per_class else values[..., None]
            self._found[term.name, adjusted] = np.ascontiguousarray(values.swapaxes(2, 3), float)
        return self._found[term.name, adjusted]

    def _present(self, term: Term) -> Array:
        present = (self._paired if term.paired else self._defined)[:, :, None]
        return np.ascontiguousarray(present & term.exists(self._plain).swapaxes(2, 3) if term.exists else present)


@kernel
def _add_influence(
    values: Array, present: Array, weights: Array, means: Array, squared: bool, offsets: Array, influence: Array
) -> None:
    """Add each value's distance from its mean, times its weight in it. Where there is none, it moves nothing."""
    for cell, q, k in np.ndindex(weights.shape[1:]):
        mean, offset = row_of(means, cell, q, k), row_of(offsets, cell, q, k)
        of_even, of_odd = weights[0, cell, q, k], weights[1, cell, q, k]
        row, where, moved = row_of(values, cell, q, k), row_of(present, cell, q, k), influence[q]
        for r in range(len(moved) if of_even or of_odd else 0):
            distance = row[r] - mean
            distance = distance * distance - offset if squared else distance
            moved[r] += distance * (of_odd if r & 1 else of_even) if where[r] else 0.0
