"""Medians of the adjusted count over many thresholds."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy._utils.errors import InputError, share
from simstudy._utils.types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._common.gaps import optimal_gaps
from simstudy.quantifiers._common.options import check_gap
from simstudy.quantifiers._common.rate_based import RateBased
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._numerics.medians import (
    median_on_curves,
    median_on_steps,
    median_over_thresholds,
    region_spans,
    with_large_gap,
)
from simstudy.quantifiers._numerics.rates import EMPIRICAL, ROUNDING, RateModel, fit_failed, rate_curves, rate_table
from simstudy.quantifiers._numerics.region import find_regions
from simstudy.quantifiers._policies import labelled


@shared
def _span(validation: Validation, limit: float) -> Array:
    table = rate_table(validation, EMPIRICAL)
    return region_spans(table.tpr, table.fpr, np.array([limit]))


@shared
def _swept_thresholds(validation: Validation, model: RateModel, min_gap: float) -> tuple[Array, Array, float]:
    table = rate_table(validation, model)
    swept, sizes = with_large_gap(table.thresholds, table.count, table.tpr, table.fpr, table.limit(min_gap))
    return swept, sizes, table.scale


@shared
def _smooth_rates(batch: Batch, model: RateModel) -> tuple[Array, ...]:
    return tuple(curves.at(batch.test) for curves in rate_curves(batch.validation, model))


def _swept(quantifier: RateBased, y: ArrayLike, scores: ArrayLike, min_gap: float, signed: bool) -> tuple[Array, ...]:
    validation = labelled(quantifier, y, scores)
    model = quantifier._rate_model(validation.unit)
    table = rate_table(validation, model)
    gap = table.tpr[0] - table.fpr[0]
    if not signed:
        gap = np.abs(gap)
    kept = (gap > table.limit(min_gap)) & ~fit_failed(validation, model)
    return table.thresholds[0, kept], table.tpr[0, kept] / table.scale, table.fpr[0, kept] / table.scale


@options
class MS(RateBased):
    """Median Sweep as in Kloos, Meertens and Karch: the median adjusted count over the *test* scores with a large gap.

    Other libraries' "MS" is `MSAll`.

    Parameters
    ----------
    min_gap, pilot, rate_error, rates, bandwidth, kernel, support, boundary
        As for `SCS`, but the rates are empirical by default.

    References
    ----------
    Kloos, Meertens and Karch (2022). UniLeiden at LeQua 2022: The first step in understanding the behaviour of the
    median sweep quantifier using continuous sweep. CLEF 2022.

    Forman, G. (2008). Quantifying counts and costs via classification. Data Mining and Knowledge Discovery, 17(2),
    164-206.

    Examples
    --------
    >>> from simstudy.quantifiers import MS
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> round(MS().fit_scores(scores, labels).aggregate(test), 2)
    0.25

    A test score is swept if it lies where the gap is large, as these validation scores do:

    >>> thresholds, tprs, fprs = MS().get_best_thresholds(labels, scores)
    >>> thresholds.tolist()
    [0.3, 0.4, 0.6, 0.7, 0.8]
    """

    description = Description(
        "Median Sweep",
        [citations.FORMAN_2008, citations.KLOOS_2022],
        "takes the median of the adjusted counts at the test scores",
    )

    min_gap: float | str = 0.25
    pilot: str = "TMAX"
    rate_error: str = "empirical"

    def _check_options(self) -> None:
        super()._check_options()
        check_gap(self.min_gap, self.pilot, self.rate_error, self.rates)

    def get_best_thresholds(self, y: ArrayLike, probabilities: ArrayLike) -> tuple[Array, ...]:
        """Return the validation scores that lie in the swept region, with their tprs and fprs."""
        if isinstance(self.min_gap, str):
            raise InputError("With min_gap='optimal' the thresholds depend on the test set. Give min_gap a number.")
        return _swept(self, y, probabilities, self.min_gap, signed=True)

    @property
    def _takes_stacks(self) -> bool:
        return self.rates == "empirical" and not isinstance(self.min_gap, str)

    def _shown_thresholds(self, row: Batch) -> Array:
        return row.test[0]

    def _estimate(self, batch: Batch) -> Estimates:
        model = self._rate_model(batch.validation.unit)
        if model == EMPIRICAL:
            values, empty = self._medians_on_steps(batch)
        else:
            values, empty = self._medians_on_curves(batch, model)
        estimates = Estimates.of(values, Status.NO_TEST_SCORES_IN_REGION).unless(empty, Status.EMPTY_REGION)
        return estimates.unless(fit_failed(batch.validation, model), Status.FIT_FAILED)

    def _medians_on_steps(self, batch: Batch) -> tuple[Array, Array]:
        """Return the medians, and the rows that have no region."""
        table = rate_table(batch.validation, EMPIRICAL)
        if isinstance(self.min_gap, str):
            limits = optimal_gaps(batch, EMPIRICAL, self.pilot, self.rate_error) * table.scale
            spans = region_spans(table.tpr, table.fpr, limits)
        else:
            limits = np.array([table.limit(self.min_gap)])
            spans = _span(batch.validation, limits[0])
        values = median_on_steps(batch.test, table.thresholds, table.tpr, table.fpr, table.scale, spans, limits)
        return values, spans[:, 0] == spans[:, 1]

    def _medians_on_curves(self, batch: Batch, model: RateModel) -> tuple[Array, Array]:
        """Return the medians, and the rows that have no region."""
        gaps = (
            optimal_gaps(batch, model, self.pilot, self.rate_error)
            if isinstance(self.min_gap, str)
            else np.array([self.min_gap])
        )
        values = median_on_curves(batch.test, *_smooth_rates(batch, model), gaps + ROUNDING)
        empty = np.isnan(values)
        if empty.any():  # the region is needed only to say why a median is missing
            empty &= find_regions(*rate_curves(batch.validation, model), gaps.astype(float)).empty
        return values, empty


@options
class MSAll(RateBased):
    """Forman's Median Sweep: the median adjusted count over the distinct *validation* scores where tpr is not fpr.

    It takes the options of `TAC`, except `threshold`.

    References
    ----------
    Forman, G. (2008). Quantifying counts and costs via classification. Data Mining and Knowledge Discovery, 17(2),
    164-206.

    Examples
    --------
    >>> from simstudy.quantifiers import MSAll
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> thresholds, tprs, fprs = MSAll().get_best_thresholds(labels, scores)
    >>> thresholds.tolist()
    [0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9]
    >>> round(MSAll().fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    description = Description("Median Sweep over all validation scores", [citations.FORMAN_2008])

    _at_validation_scores = True

    def _least_gap(self) -> float:
        return 0.0

    def get_best_thresholds(self, y: ArrayLike, probabilities: ArrayLike) -> tuple[Array, ...]:
        """Return the swept thresholds, with their tprs and fprs, for labels `y` and their scores."""
        return _swept(self, y, probabilities, self._least_gap(), signed=False)

    def _estimate(self, batch: Batch) -> Estimates:
        model = self._rate_model(batch.validation.unit)
        values = median_over_thresholds(batch.test, *_swept_thresholds(batch.validation, model, self._least_gap()))
        estimates = Estimates.of(values, Status.EMPTY_REGION if self._least_gap() else Status.ZERO_GAP)
        return estimates.unless(fit_failed(batch.validation, model), Status.FIT_FAILED)


@options
class MS2(MSAll):
    """`MSAll` over the thresholds where the size of tpr - fpr is above `min_gap`.

    Parameters
    ----------
    min_gap : float
        As for `SCS`, but it must be a number.

    References
    ----------
    Forman, G. (2008). Quantifying counts and costs via classification. Data Mining and Knowledge Discovery, 17(2),
    164-206.

    Examples
    --------
    >>> from simstudy.quantifiers import MS2
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> thresholds, tprs, fprs = MS2(min_gap=0.5).get_best_thresholds(labels, scores)
    >>> thresholds.tolist()
    [0.4, 0.7]
    >>> round(MS2(min_gap=0.5).fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    description = Description(
        "Median Sweep over the validation scores with a wide gap",
        [citations.FORMAN_2008],
        "takes the median of the adjusted counts at the validation scores",
    )

    min_gap: float = 0.25

    def _check_options(self) -> None:
        super()._check_options()
        share("min_gap", self.min_gap)

    def _least_gap(self) -> float:
        return self.min_gap
