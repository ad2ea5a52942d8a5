"""Each class's bias, the size of that bias, and the variance around it.

The size of a simulated bias is above 0 even for an unbiased method. So each error is multiplied by the sign that the
bias has in other replications: the odd ones for the even ones, and the reverse. Without a bias the mean of that is 0,
and a cell's value is often negative; averages and figures show it as 0. A bias of less than about three standard errors
is understated, which more replications cure.
"""

from operator import attrgetter
from typing import Any

import numpy as np

from simstudy._measures.measure import CANCELLED, ROUNDING, Mean, Simulated, WithError, beyond
from simstudy._measures.sums import Moments
from simstudy._measures.terms import ERROR, SQUARED_ERROR, CellSums, TermValues
from simstudy._utils.types import Array

BIAS = Mean(
    name="bias",
    title="Bias",
    definition="The mean error.",
    terms=(ERROR,),
    worst=attrgetter("absolute"),
    ranked_by="abs_bias",
    per_class=True,
    signed=True,
    reference=0,
)


def plain_variance(errors: Moments) -> WithError:
    """Its error is that of a mean of squared deviations, as normal theory is wrong for clipped estimates."""
    variance = np.where(errors.size > 1, errors.squares / (errors.size - 1), np.nan)
    spread = beyond(errors.fourths - errors.squares**2 / errors.size, CANCELLED * errors.fourths)
    return beyond(variance, ROUNDING**2), beyond(errors.standard_error(np.maximum(spread, 0)), ROUNDING**2)


def adjusted_variance(errors: Moments, squares: Moments) -> WithError:
    """Take the MSE less the squared bias, which is too great on average by the variance of the bias."""
    bias = errors.mean
    spread = squares.squares - 4 * bias * errors.products + 4 * bias**2 * errors.squares
    return squares.mean - bias**2 + errors.standard_error() ** 2, errors.standard_error(np.maximum(spread, 0))


class Variance(Simulated):
    """With control variates it comes from the MSE and the bias. Otherwise the deviations keep more digits."""

    def in_cells(self, sums: CellSums) -> WithError:
        errors, squares = sums.of(ERROR), sums.of(SQUARED_ERROR)
        variance, error = np.where(sums.is_adjusted(ERROR), adjusted_variance(errors, squares), plain_variance(errors))
        return variance, error

    def add_influence(self, values: TermValues, sums: CellSums, parts: Array) -> None:
        adjusted = sums.is_adjusted(ERROR)
        values.add_influence(parts[0], ERROR, sums, sums.has_one_bias[:, None, None] & ~adjusted, squared=True)
        if adjusted.any():
            values.add_influence(parts[0], SQUARED_ERROR, sums, adjusted)
            values.add_influence(parts[0], ERROR, sums, np.where(adjusted, -2 * sums.of(ERROR).mean, 0.0))


VARIANCE = Variance(
    name="variance",
    title="Variance",
    definition="The variance of the errors. Where the true shares are random, a bias that changes with them "
    "would add to it, so it is that of the residuals after the errors are regressed on the shares.",
    terms=(ERROR, SQUARED_ERROR),
    worst=attrgetter("squared"),
    per_class=True,
    never_negative=True,
)


class AbsoluteBias(Simulated):
    """The mean of the errors, each times the sign of the bias as the other half of the replications shows it.

    With their own sign, errors that are mere noise would have a mean above 0.
    """

    def in_cells(self, sums: CellSums) -> WithError:
        totals, signs = self._halves(sums)
        return beyond((signs * totals).sum(axis=0) / sums.of(ERROR).size, ROUNDING), BIAS.in_cells(sums)[1]

    def add_influence(self, values: TermValues, sums: CellSums, parts: Array) -> None:
        signs = np.where(sums.has_one_bias[:, None, None], self._halves(sums)[1], 0.0)
        values.add_influence(parts[0], ERROR, sums, signs)

    def shown(self, values: Any) -> Any:
        """Chance puts it on either side of a true 0."""
        return values.clip(min=0)

    @staticmethod
    def _halves(sums: CellSums) -> tuple[Array, Array]:
        """Return the total errors of the even and odd replications, and their signs. A lone half takes its own."""
        errors = sums.of(ERROR)
        totals = np.array([errors.even_total, errors.total - errors.even_total])
        signs = np.sign(totals)
        return totals, np.where((errors.even_size > 0) & (errors.even_size < errors.size), signs[::-1], signs)


ABS_BIAS = AbsoluteBias(  # a logarithmic scale would magnify its noise near 0
    name="abs_bias",
    title="Absolute bias",
    definition="The size of the bias, without Monte Carlo noise. A cell's value can be negative by chance, and an "
    "average is shown as at least 0. It comes out too small if the bias is below about three standard errors, as is "
    "common in a benchmark with few splits. Read it in place of `bias` where the true shares are random.",
    explanation="the mean of the sizes of the $units' biases, corrected so that Monte Carlo noise does not count as "
    "bias",
    terms=(ERROR,),
    worst=attrgetter("absolute"),
    per_class=True,
)
