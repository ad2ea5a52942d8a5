"""Quantifiers that match a mixture of the classes' step curves to that of the test scores.

The mismatch at a threshold is α tpr + (1 - α) fpr - C = gap (α - AC). So each is a weighted sweep, and needs no solver.
"""

from functools import partial
from typing import ClassVar

import numpy as np

from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy._utils.types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._common.linear_based import LinearBased, ScoreFunction
from simstudy.quantifiers._common.options import check_support, on_unit_support
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._common.thresholded import Thresholded
from simstudy.quantifiers._numerics.rates import EMPIRICAL, rate_table
from simstudy.quantifiers._numerics.step_matching import energy_scores, gap_integrals, gap_weighted_medians


class StepMatching(Thresholded):
    support: str | None

    _by_width: ClassVar[bool] = True  # whether it integrates over all thresholds, or sums over the validation scores

    def _check_options(self) -> None:
        super()._check_options()
        check_support(self.support)

    def _needs_unit(self, unit: bool) -> bool:
        return on_unit_support(self.support, by_default=False)

    def _shown_thresholds(self, row: Batch) -> Array:
        of_validation = super()._shown_thresholds(row)
        return np.union1d(of_validation, row.test) if self._by_width else of_validation

    def _weighted_medians(self, batch: Batch) -> Estimates:
        values = gap_weighted_medians(batch.test, *rate_table(batch.validation, EMPIRICAL), self._by_width)
        return Estimates.of(values, Status.ZERO_GAP)


@options
class SORD(StepMatching):
    """The mixture with the least area between its step curve and that of the test scores.

    That is the median adjusted count, with each stretch of thresholds weighted by its width and by the size of
    tpr - fpr. Where the least area is reached on an interval, it takes the middle.

    Parameters
    ----------
    support : {"unit", "real"}, optional
        With "unit", a score outside [0, 1] is an error. It does not change the estimate.

    Notes
    -----
    SORD and `EDy` weigh by distances between scores, so on heavy tails a few far scores can decide them. `FMM` depends
    on ranks alone.

    References
    ----------
    Maletzke, A., dos Reis, D., Cherman, E. and Batista, G. (2019). DyS: a framework for mixture models in
    quantification. AAAI, 33, 4552-4560.

    Examples
    --------
    >>> from simstudy.quantifiers import SORD
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> SORD().fit_scores(pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]).aggregate(test)
    0.25
    """

    description = Description("Sample Ordinal Distance", [citations.MALETZKE_2019])

    support: str | None = None

    def _estimate(self, batch: Batch) -> Estimates:
        return self._weighted_medians(batch)


@options
class FMM(StepMatching):
    """Forman's mixture model: as `SORD`, with the mismatch summed over the distinct validation scores.

    That is the median adjusted count over them, weighted by the size of tpr - fpr. It takes the option of `SORD`.

    References
    ----------
    Forman, G. (2008). Quantifying counts and costs via classification. Data Mining and Knowledge Discovery, 17(2),
    164-206.

    Examples
    --------
    >>> from simstudy.quantifiers import FMM
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> FMM().fit_scores(pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]).aggregate(test)
    0.25
    """

    description = Description("Forman's mixture model", [citations.FORMAN_2008])

    support: str | None = None

    _by_width = False

    def _estimate(self, batch: Batch) -> Estimates:
        return self._weighted_medians(batch)


@shared
def _gap_integrals(validation: Validation) -> tuple[Array, Array]:
    return gap_integrals(*rate_table(validation, EMPIRICAL))


@np.errstate(all="ignore")
def _energy(validation: Validation, scores: Array) -> Array:
    """Return EDy's function g of sorted scores. Its means are 1 and 0 in the validation classes."""
    heights, squares = _gap_integrals(validation)
    return energy_scores(scores, *rate_table(validation, EMPIRICAL), heights) / squares[:, None]


@options
class EDy(LinearBased, StepMatching):
    """The mixture with the least energy distance from the test scores.

    That is the mean adjusted count, weighted by the square of tpr - fpr. It takes the option of `SORD`, and has an
    analytic interval.

    References
    ----------
    Kawakubo, H., du Plessis, M. C. and Sugiyama, M. (2016). Computationally efficient class-prior estimation under
    class balance change using energy distance. IEICE Transactions on Information and Systems, 99(1), 176-186.

    Examples
    --------
    >>> from simstudy.quantifiers import EDy
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> round(EDy().fit_scores(pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]).aggregate(test), 2)
    0.25
    """

    description = Description("matching by energy distance", [citations.KAWAKUBO_2016])

    support: str | None = None

    @np.errstate(all="ignore")
    def _estimate(self, batch: Batch) -> Estimates:
        return Estimates.of(_energy(batch.validation, batch.test).mean(axis=1), Status.ZERO_GAP)

    def _function(self, batch: Batch) -> ScoreFunction:
        return partial(_energy, batch.validation)
