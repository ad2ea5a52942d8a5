"""The terms that measures are made of: one value of each per replication, computed from the estimates."""

from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from simstudy._measures.sums import Moments, SumsByTerm, row_of, sums_of
from simstudy._utils.errors import InputError
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._common.loss_formulas import EstimateArrays, Formula, absolute_error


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
    # By measure, then by cell and quantifier: its value, the slope there, the share up to it, and the errors' count.
    quantiles: dict[str, Array]

    def of(self, term: Term) -> Moments:
        return Moments.of(self.by_term[term.name])

    def of_cells(self, cells: slice) -> "CellSums":
        by_term = {name: sums[cells] for name, sums in self.by_term.items()}
        quantiles = {name: own[cells] for name, own in self.quantiles.items()}
        return CellSums(by_term, self.baseline, self.adjusted[cells], self.has_one_bias[cells], quantiles)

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

    @cached_property
    def absolute_errors(self) -> Array:
        """Their mean over the classes; NaN where the estimate is undefined."""
        return np.where(self._defined, absolute_error(self._plain), np.nan)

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

        That is summed over the cells and averaged over the classes, unless `to` is by cell, quantifier, class and
        replication. The slopes are by cell, quantifier and class, and may have a first axis for the even and the odd
        replications. With `squared`, the means are those of the term's squared deviations. With `of_baseline`, they
        are the baseline's for every quantifier.
        """

        def chosen(values: Array) -> Array:
            return np.ascontiguousarray(self._plain.of_baseline(values) if of_baseline else values)

        to = to if to.ndim == 4 else to[None, :, None]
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
        row, where = row_of(values, cell, q, k), row_of(present, cell, q, k)
        moved = row_of(influence, min(cell, len(influence) - 1), q, k)
        for r in range(len(moved) if of_even or of_odd else 0):
            distance = row[r] - mean
            distance = distance * distance - offset if squared else distance
            moved[r] += distance * (of_odd if r & 1 else of_even) if where[r] else 0.0


def rehearse_summing() -> None:
    """Call the kernels that every summary needs, so that they can be compiled ahead."""
    values, present = np.zeros((1, 1, 1, 2)), np.ones((1, 1, 1, 2), bool)
    sums_of(values, present, values, False)
    _add_influence(values, present, np.zeros((2, 1, 1, 1)), np.zeros((1, 1, 1)), False, np.zeros((1, 1, 1)), values)
