"""What a measure is: one object, from which summaries, tables, figures and reports take all that they say of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, ClassVar, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from simstudy._measures.terms import SQUARED_ERROR, CellSums, Term, TermValues
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.quantifiers._common.loss_formulas import EstimateArrays, Formula

DECISIVE = 1.96  # standard errors beyond which a difference counts
ROUNDING = 1e-12  # of an estimate
CANCELLED = 1e-14  # a difference of two sums that is below this share of them is rounding

WithError = tuple[Array, Array]  # values, and their Monte Carlo standard errors
CellValues = Mapping[str, Array]  # a summary's variables in all cells, by cell, quantifier and class


def decisive(summary: xr.Dataset) -> float:
    """Return the standard errors beyond which a difference counts. The few splits of a benchmark need Student's t."""
    if summary.attrs.get("splits", 0) < 2:
        return DECISIVE
    return round(float(special.stdtrit(summary.attrs["splits"] - 1, 0.975)), 2)


def beyond(values: Array, noise: Array | float) -> Array:
    """Make 0 of what rounding alone explains, so that it is not shown as a result."""
    return np.where(np.abs(values) < noise, 0.0, values)


class Needs(Flag):
    """What a study must have for a measure to apply."""

    NOTHING = 0
    INTERVALS = auto()
    TWO_CLASSES = auto()
    MANY_CLASSES = auto()
    TIMING = auto()


class LargestErrors(NamedTuple):
    """The most that a clipped estimate can be off, as a mean over the classes. Each is a number, or varies by cell."""

    absolute: Any
    squared: Any
    relative: Any
    n_test: xr.Variable


@dataclass(kw_only=True, eq=False)
class Measure:
    """Anything that a figure or a table can show.

    Its texts may hold ``$baseline``, and ``$level`` for that of the intervals in percent.

    Attributes
    ----------
    name : str
        In summaries, configs and calls.
    title : str
        On axes and above columns.
    definition : str
        What the manual's table says of it.
    long_name : str
        What the title abbreviates, as in "mean absolute error".
    in_full : str
        How a caption starts; by default with the long name and the title.
    explanation : str
        What a table's caption says of it; by default the long name.
    sentence : str
        What the report's methods section says of it.
    needs : Needs
    per_class : bool
        Whether each class has a value of its own.
    class_mean : bool
        Whether its one value for many classes is a mean over them, which captions then say.
    signed : bool
        Whether the classes' values sum to 0, so that they are shown one by one.
    never_negative : bool
        Whether it may get a logarithmic scale.
    is_ratio : bool
        Whether it always gets one.
    reference : float, optional
        The value that it is judged against.
    most : float, optional
        The greatest value that it can have.
    paired : bool
        Whether it compares with the baseline, on the replications that both have.
    from_estimates, from_theory : bool
        What it is computed from. With both, the estimates are not clipped, as theory describes them.
    scaled : bool
        Whether tables may multiply it by a power of ten.
    decimals : int, optional
        In tables; by default they follow from its standard errors.
    """

    name: str
    title: str
    definition: str = ""
    long_name: str = ""
    in_full: str = ""
    explanation: str = ""
    sentence: str = ""
    needs: Needs = Needs.NOTHING
    per_class: bool = False
    class_mean: bool = True
    signed: bool = False
    never_negative: bool = False
    is_ratio: bool = False
    reference: float | None = None
    most: float | None = None
    paired: bool = False
    from_estimates: bool = False
    from_theory: bool = False
    scaled: bool = True
    decimals: int | None = None

    @property
    def is_unclipped(self) -> bool:
        return self.from_estimates and self.from_theory

    def reference_in(self, summary: xr.Dataset) -> float | None:
        return self.reference

    def explained(self, alone: bool, averaged: bool) -> str:
        """Explain it in the caption of a table, which starts with it in full if it is `alone`."""
        return self.explanation or ("" if alone else self.long_name)

    def shown(self, values: Any) -> Any:
        """Turn values, or a mean of them, into what a reader sees."""
        return values

    def mean(self, values: Array) -> Array:
        """Average some cells along the last axis, for a figure."""
        return self.shown(values.mean(axis=-1))


@dataclass(kw_only=True, eq=False)
class Simulated(Measure, ABC):
    """A measure that is computed from the sums of some terms, with its Monte Carlo error.

    Attributes
    ----------
    terms : tuple of Term
    worst : callable
        Gives the worst loss of a clipped estimate from the `LargestErrors`. Ranks charge it for undefined estimates.
    ranked_by : str
        The measure that ranks in its place, if any.
    """

    terms: tuple[Term, ...] = ()
    worst: Callable[[LargestErrors], Any]
    ranked_by: str = ""
    from_estimates: bool = True
    parts: ClassVar[int] = 1  # of its influence

    # In each cell

    @abstractmethod
    def in_cells(self, sums: CellSums) -> WithError | None:
        """Return its values by cell, quantifier and class, or None if it only has an average over the cells."""

    # Averaged over the cells

    @abstractmethod
    def add_influence(self, values: TermValues, sums: CellSums, parts: Array) -> None:
        """Add how far each replication moves the total of these cells, by part, quantifier and replication.

        Cells share draws, so their errors do not add as if independent. The error of an average comes from these
        influences instead. Parts that are by cell, quantifier, class and replication keep the cells apart.
        """

    def slopes(self, cells: CellValues, baseline: int) -> Array:
        """Weigh the parts of the influence, by part and quantifier, once all cells are known."""
        return np.ones((1, 1))

    def to_average(self, cells: CellValues, baseline: int) -> Array:
        """Return the values to average, by cell and quantifier; NaN where a cell does not count."""
        return cells[self.name].mean(axis=2)

    def overall(self, mean: Array, error: Array) -> WithError:
        """Turn the mean of those values into the overall one."""
        return self.shown(mean), error

    # Ranked

    def losses(self, summary: xr.Dataset) -> xr.Variable:
        """Return what ranks the quantifiers in each cell. Less is better."""
        return summary.variables[self.name]

    def limit(self, summary: xr.Dataset, largest: LargestErrors) -> Any:
        """Return the worst loss in this summary's cells."""
        return self.worst(largest)

    def signs(self, overall: Array, summary: xr.Dataset) -> Array | float:
        """Say in which direction each quantifier's loss moves with its overall value."""
        return 1.0

    def answered(self, summary: xr.Dataset) -> xr.Variable:
        """Count the replications behind each cell's value."""
        return summary.variables["n_ok"]

    def standings(self, charged: xr.DataArray, summary: xr.Dataset) -> xr.DataArray:
        """Average the charged losses, which ranks the quantifiers over all cells."""
        return self.shown(mean_over_cells(charged))

    def replications_behind(self, counts: Array, baseline: int) -> Array:
        """Take those with an estimate, by quantifier in the last axis. A pair has no more than either of the two."""
        return np.minimum(counts, counts[..., [baseline]]) if self.paired else counts


@np.errstate(all="ignore")
def average_of(
    measure: Simulated, cells: CellValues, baseline: int, products: Any, inflation: Array | float = 1.0
) -> tuple[Array, Array, Array]:
    """Average over the cells that have a value. Return that, its errors, and their covariance among the quantifiers.

    `products` are those of the replications' influences on the cells' total. `inflation` makes their sums of squares
    unbiased, and is NaN for a quantifier with too few replications.
    """
    values = measure.to_average(cells, baseline)
    count = (~np.isnan(values)).sum(axis=0)
    mean, size = np.nansum(values, axis=0) / count, np.nansum(np.abs(values), axis=0) / count
    scale = np.where(np.isfinite(mean), np.sqrt(inflation) / count, np.nan)
    covariance = products * np.outer(scale, scale)
    return *measure.overall(*without_rounding(mean, np.sqrt(covariance.diagonal()), size)), covariance


def without_rounding(mean: Array, error: Array, size: Array) -> WithError:
    """Take the rounding out of a mean of values whose sizes have the mean `size`, and out of its error."""
    return beyond(mean, ROUNDING * size), np.where(size == 0, 0 * error, error)


def mean_over_cells(values: xr.DataArray) -> xr.DataArray:
    """Leave out those without a value."""
    cells = [dim for dim in values.dims if dim != "quantifier"]
    return values.sum(cells) / values.count(cells)


@dataclass(kw_only=True, eq=False)
class Mean(Simulated):
    """The mean of the first of its terms. What is smaller than `rounding` is stored as 0."""

    rounding: float = ROUNDING

    def in_cells(self, sums: CellSums) -> WithError:
        own = sums.of(self.terms[0])
        return beyond(own.mean, self.rounding), beyond(own.standard_error(), self.rounding)

    def add_influence(self, values: TermValues, sums: CellSums, parts: Array) -> None:
        values.add_influence(parts[0], self.terms[0], sums)


@dataclass(kw_only=True, eq=False)
class Loss(Mean):
    """The mean of a loss that each replication has, for all classes together.

    Attributes
    ----------
    formula : callable
        Gives the losses of some `EstimateArrays`, with all their axes but that of the classes. A replication's loss
        must not depend on the others.
    adjustable : bool
        Whether control variates apply. They do to the squared error alone.
    """

    formula: Formula
    adjustable: bool = False
    never_negative: bool = True

    def __post_init__(self) -> None:
        self.terms = (Term(self.name, self.formula, adjustable=self.adjustable),)

    def in_cells(self, sums: CellSums) -> WithError:
        """A cell whose losses are NaN would drop out of the averages unseen."""
        values, errors = super().in_cells(sums)
        if (np.isnan(values) & np.isfinite(sums.of(SQUARED_ERROR).mean)).any():
            raise InputError(f"The formula of {self.name} gives NaN for an estimate that is defined. Correct it.")
        return values, errors

    @np.errstate(all="ignore")
    def of(self, estimates: EstimateArrays) -> Array:
        """Return each replication's loss; NaN where its estimate is undefined."""
        return np.where(np.isnan(estimates.squared_error), np.nan, self.formula(estimates))
