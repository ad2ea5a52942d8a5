"""Quantifiers that count the scores at or above one given threshold."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy._utils.errors import finite_number
from simstudy._utils.types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation, per_row
from simstudy.quantifiers._common.linear_based import LinearBased, ScoreFunction
from simstudy.quantifiers._common.rate_based import RateBased
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._common.thresholded import Thresholded
from simstudy.quantifiers._numerics.rates import adjusted, fit_failed, rates_at, share_at_least
from simstudy.quantifiers._policies import labelled

USUAL_THRESHOLD = 0.5
AT_THRESHOLD = ("CC", "TAC", "Calibration", "Mixed")  # the names of those that take it


class _AtThreshold(LinearBased, Thresholded):
    threshold: float | None

    def _check_options(self) -> None:
        super()._check_options()
        if self.threshold is not None:
            finite_number("threshold", self.threshold)

    def _threshold_for(self, validation: Validation) -> float:
        return threshold_of(self, validation.margins)

    def _shown_thresholds(self, row: Batch) -> Array:
        return np.union1d(super()._shown_thresholds(row), [self._threshold_for(row.validation)])

    def _rates(self, validation: Validation) -> tuple[Array, Array]:
        return rates_at(validation, self._rate_model(validation.unit), self._threshold_for(validation))

    def _count(self, batch: Batch, scores: Array) -> Array:
        return share_at_least(scores, self._threshold_for(batch.validation))

    def _function(self, batch: Batch) -> ScoreFunction:
        tpr, fpr = (rate[:, None] for rate in self._rates(batch.validation))
        threshold = self._threshold_for(batch.validation)
        return lambda scores: ((scores >= threshold) - fpr) / (tpr - fpr)

    def get_best_thresholds(self, y: ArrayLike, probabilities: ArrayLike) -> tuple[float, float, float]:
        """Return the threshold, and its tpr and fpr, for labels `y` and their scores."""
        validation = labelled(self, y, probabilities)
        validation.margins = self.__sklearn_is_fitted__() and self._validation.margins
        failed = fit_failed(validation, self._rate_model(validation.unit))
        tpr, fpr = np.where(failed, np.nan, self._rates(validation))
        return float(self._threshold_for(validation)), float(tpr[0]), float(fpr[0])


def threshold_of(quantifier: _AtThreshold, margins: bool = False) -> float:
    """Return the threshold that is set or, by default, the one at which a classifier's prediction changes."""
    if quantifier.threshold is not None:
        return quantifier.threshold
    return 0.0 if margins else USUAL_THRESHOLD


@options
class CC(_AtThreshold):
    """Classify and count: the share of test scores at or above a threshold. Biased under shift.

    Parameters
    ----------
    threshold : float, optional
        A score at or above it counts as positive. By default it is 0.5, or 0 for the margins of a classifier's
        ``decision_function``.

    Notes
    -----
    The threshold belongs to the quantifier. It does not follow a wrapper such as ``TunedThresholdClassifierCV``, which
    changes a classifier's predictions but not its scores. Scores from a file or from `fit_scores` do not say that they
    are margins, so set ``threshold=0`` for those.

    References
    ----------
    Forman, G. (2008). Quantifying counts and costs via classification. Data Mining and Knowledge Discovery, 17(2),
    164-206.

    Examples
    --------
    >>> from simstudy.quantifiers import CC
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> CC().fit_scores(scores, labels).aggregate(test)
    0.375
    >>> CC(threshold=0.75).fit_scores(scores, labels).aggregate(test)
    0.125
    """

    description = Description("Classify and Count", [citations.FORMAN_2008])

    threshold: float | None = None

    @property
    def _takes_stacks(self) -> bool:
        return True

    def _needs_all_classes(self, validation: Validation) -> bool:
        return False

    def _estimate(self, batch: Batch) -> Estimates:
        return Estimates.of(self._count(batch, batch.test), Status.NO_VALUE)

    def _weighted_estimate(self, row: Batch) -> Estimates:
        assert row.survey is not None
        return Estimates.of(row.survey.means(row.test[0] >= self._threshold_for(row.validation)), Status.NO_VALUE)


@options
class TAC(RateBased, _AtThreshold):
    """The adjusted count (C - fpr) / (tpr - fpr) at one threshold. `AC`, `ACC` and `BBSE` are other names for it.

    Parameters
    ----------
    threshold : float, optional
        As for `CC`.
    rates, bandwidth, kernel, support, boundary
        As for `SCS`, but the rates are empirical by default.

    References
    ----------
    Forman, G. (2008). Quantifying counts and costs via classification. Data Mining and Knowledge Discovery, 17(2),
    164-206.

    Examples
    --------
    >>> from simstudy.quantifiers import TAC
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> TAC().get_best_thresholds(labels, scores)  # the threshold, its tpr and its fpr
    (0.5, 0.75, 0.25)
    >>> round(TAC().fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    description = Description("Adjusted Count at a fixed threshold", [citations.FORMAN_2008])

    threshold: float | None = None

    @property
    def _takes_stacks(self) -> bool:
        return True

    def _estimate(self, batch: Batch) -> Estimates:
        validation = batch.validation
        tpr, fpr = (per_row(rate, len(batch.test)) for rate in self._rates(validation))
        estimates = adjusted(self._count(batch, batch.test), tpr, fpr)
        return estimates.unless(fit_failed(validation, self._rate_model(validation.unit)), Status.FIT_FAILED)


@options
class FM(LinearBased, Thresholded):
    """Friedman's method: the adjusted count with the validation share of positives as its threshold.

    A probability that equals the threshold counts for both classes, and the two counts are fitted by least squares.

    References
    ----------
    Friedman, J. (2015). Detecting and dealing with concept drift. Technical report.

    Examples
    --------
    >>> from simstudy.quantifiers import FM
    >>> pos, neg = [0.3, 0.7], [0.1, 0.1, 0.2, 0.2, 0.2, 0.4]  # so the threshold is 1/4
    >>> test = 3 * pos + neg  # half are positive
    >>> round(FM().fit_scores(pos + neg, [1, 1, 0, 0, 0, 0, 0, 0]).aggregate(test), 2)
    0.5
    """

    description = Description("Friedman's method", [citations.FRIEDMAN_2015])

    def _needs_unit(self, unit: bool) -> bool:
        return True

    def _shown_thresholds(self, row: Batch) -> Array:
        return np.union1d(super()._shown_thresholds(row), [row.validation.share])

    def _sides(self, validation: Validation) -> list[tuple[float, Array, Array]]:
        """Return a threshold, fpr and gap for each class's count. The negatives' is that of the scores not above."""
        sides = []
        for threshold in (validation.share, float(np.nextafter(validation.share, 1))):
            tpr, fpr = rates_at(validation, self._rate_model(validation.unit), threshold)
            sides.append((threshold, fpr, tpr - fpr))
        return sides

    @np.errstate(invalid="ignore")
    def _estimate(self, batch: Batch) -> Estimates:
        sides = self._sides(batch.validation)
        total = sum(gap * (share_at_least(batch.test, threshold) - fpr) for threshold, fpr, gap in sides)
        return Estimates.of(np.divide(total, sum(gap**2 for _, _, gap in sides)), Status.ZERO_GAP)

    def _function(self, batch: Batch) -> ScoreFunction:
        sides = self._sides(batch.validation)
        return lambda scores: np.sum([gap[:, None] * (scores >= at) for at, _, gap in sides], axis=0)


@options
class Calibration(_AtThreshold):
    """The counts on both sides of a threshold, each times the validation share of positives there. Biased under shift.

    Parameters
    ----------
    threshold : float, optional
        As for `CC`.

    References
    ----------
    Kloos, Meertens, Scholtus and Karch (2020). Comparing correction methods to reduce misclassification bias.
    BNAIC/Benelearn 2020.

    Examples
    --------
    >>> from simstudy.quantifiers import Calibration
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> round(Calibration().fit_scores(scores, labels).aggregate(test), 2)
    0.44

    The estimate is drawn towards the validation share of 1/2.
    """

    description = Description("the calibration estimator", [citations.KLOOS_2020])

    threshold: float | None = None

    _takes_surveys = False

    def _estimate(self, batch: Batch) -> Estimates:
        count = self._count(batch, batch.test)
        tpr, fpr = self._rates(batch.validation)
        return Estimates.of(calibrated(count, tpr, fpr, batch.validation.share), Status.EMPTY_SIDE)


@options
class Mixed(_AtThreshold):
    """Calibration(base) + TAC(test) - TAC(base), for a further sample passed as ``fit_scores(..., base=)``.

    Parameters
    ----------
    threshold : float, optional
        As for `CC`.

    References
    ----------
    Kloos, K. A new generic method to improve machine learning applications in official statistics.

    Examples
    --------
    >>> from simstudy.quantifiers import Mixed
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> base = 5 * scores  # unlabelled, and half are positive, as in the validation set
    >>> round(Mixed().fit_scores(scores, labels, base=base).aggregate(test), 2)
    0.25
    """

    description = Description("the mixed estimator", [citations.KLOOS_2021])

    threshold: float | None = None

    _needs_base = True
    _takes_surveys = False

    def _estimate(self, batch: Batch) -> Estimates:
        assert batch.base is not None
        tpr, fpr = self._rates(batch.validation)
        test, base = (self._count(batch, scores) for scores in (batch.test, batch.base))
        shift = adjusted(test, tpr, fpr).value - adjusted(base, tpr, fpr).value
        return Estimates.of(calibrated(base, tpr, fpr, batch.validation.share) + shift, Status.ZERO_GAP)


def calibrated(count: Array, tpr: Array, fpr: Array, prior: float | Array) -> Array:
    """Return the calibration estimate. A side without test scores needs no validation scores."""
    with np.errstate(invalid="ignore", divide="ignore"):
        above = prior * tpr / (prior * tpr + (1 - prior) * fpr)
        below = prior * (1 - tpr) / (prior * (1 - tpr) + (1 - prior) * (1 - fpr))
        return np.where(count == 0, 0, count * above) + np.where(count == 1, 0, (1 - count) * below)
