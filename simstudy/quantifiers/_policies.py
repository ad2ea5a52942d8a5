"""Forman's policies: the adjusted count at one threshold, chosen on the validation scores.

TX, TMAX and T50 choose among the distinct validation scores at which tpr differs from fpr. A tie goes to the larger
gap, and then to the lower threshold.
"""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._binary import Quantifier
from simstudy.quantifiers._common.inputs import as_labels, split_classes
from simstudy.quantifiers._common.rate_based import RateBased
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._numerics.rates import EMPIRICAL, RateModel, adjusted, fit_failed, rate_table, share_at_least

CROSSING, GREATEST_GAP, HALF_TPR = range(3)


def evaluate_thresholds(y: ArrayLike, probabilities: ArrayLike, *, pos_label: Any = None) -> tuple[Array, Array, Array]:
    """Return every distinct score as a threshold, with its true and false positive rates.

    Parameters
    ----------
    y : array_like
        One of two labels per item.
    probabilities : array_like
        The items' scores, which need not be probabilities. A score counts when it is at or above the threshold.
    pos_label : optional
        The positive label. Not needed for 0/1, -1/1 and booleans.

    Returns
    -------
    thresholds, tprs, fprs : ndarray
        By increasing threshold.
    """
    pos, neg = split_classes(probabilities, as_labels(y, pos_label))
    table = rate_table(Validation(pos, neg, unit=False), EMPIRICAL)
    used = slice(table.count[0])
    return table.thresholds[0, used], table.tpr[0, used] / table.scale, table.fpr[0, used] / table.scale


def labelled(quantifier: Quantifier, y: ArrayLike, scores: ArrayLike) -> Validation:
    """Check scores as fitting would, and leave the quantifier as it is."""
    base = scores if quantifier._needs_base else None
    unfitted = type(quantifier)(**quantifier.get_params(deep=False))
    return unfitted.fit_scores(scores, y, base=base)._validation


@shared
def chosen_threshold(validation: Validation, model: RateModel, policy: int) -> Array:
    """Return the rows' thresholds, tprs and fprs; NaN where no threshold has a gap."""
    table = rate_table(validation, model)
    return np.where(fit_failed(validation, model), np.nan, _choose(*table, table.limit(0), policy))


def policy_estimates(batch: Batch, model: RateModel, policy: int) -> Estimates:
    threshold, tpr, fpr = chosen_threshold(batch.validation, model, policy)
    estimates = adjusted(share_at_least(batch.test, threshold), tpr, fpr)
    return estimates.unless(fit_failed(batch.validation, model), Status.FIT_FAILED)


@kernel
def _choose(thresholds: Array, count: Array, tpr: Array, fpr: Array, scale: float, zero: float, policy: int) -> Array:
    """Return each row's threshold, tpr and fpr where the policy's loss is least, among gaps of a size above `zero`.

    A tie goes to the larger gap and then, as the scan goes upwards, to the lower threshold. The losses are in the
    table's units, in which empirical rates are whole numbers and so tie exactly.
    """
    chosen = np.full((3, len(count)), np.nan)
    for row in range(len(count)):
        least, widest = np.inf, -np.inf
        for k in range(count[row]):
            t, f = tpr[row, k], fpr[row, k]
            if policy == CROSSING:
                loss = abs(f + t - scale)
            elif policy == GREATEST_GAP:
                loss = f - t
            else:
                loss = abs(2 * t - scale)
            if (loss < least or (loss == least and t - f > widest)) and abs(t - f) > zero:
                least, widest = loss, t - f
                chosen[0, row], chosen[1, row], chosen[2, row] = thresholds[row, k], t / scale, f / scale
    return chosen


class Policy(RateBased):
    _policy: ClassVar[int]
    _at_validation_scores = True

    def get_best_thresholds(self, y: ArrayLike, probabilities: ArrayLike) -> tuple[float, float, float]:
        """Return the chosen threshold, its tpr and its fpr, for labels `y` and their scores; NaN if there is none."""
        validation = labelled(self, y, probabilities)
        threshold, tpr, fpr = chosen_threshold(validation, self._rate_model(validation.unit), self._policy)[:, 0]
        return float(threshold), float(tpr), float(fpr)

    def _estimate(self, batch: Batch) -> Estimates:
        return policy_estimates(batch, self._rate_model(batch.validation.unit), self._policy)


@options
class TX(Policy):
    """The adjusted count where fpr is nearest to 1 - tpr. It takes the options of `TAC`, except `threshold`.

    References
    ----------
    Forman, G. (2008). Quantifying counts and costs via classification. Data Mining and Knowledge Discovery, 17(2),
    164-206.

    Examples
    --------
    >>> from simstudy.quantifiers import TX
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> TX().get_best_thresholds(labels, scores)  # the threshold, its tpr and its fpr
    (0.6, 0.75, 0.25)
    >>> round(TX().fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    description = Description("Adjusted Count where the two error rates are equal", [citations.FORMAN_2008])

    _policy = CROSSING


@options
class TMAX(Policy):
    """The adjusted count where tpr - fpr is greatest. It takes the options of `TAC`, except `threshold`.

    References
    ----------
    Forman, G. (2008). Quantifying counts and costs via classification. Data Mining and Knowledge Discovery, 17(2),
    164-206.

    Examples
    --------
    >>> from simstudy.quantifiers import TMAX
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> TMAX().get_best_thresholds(labels, scores)  # the threshold, its tpr and its fpr
    (0.4, 1.0, 0.25)
    >>> round(TMAX().fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    description = Description("Adjusted Count at the greatest gap", [citations.FORMAN_2008])

    _policy = GREATEST_GAP


@options
class T50(Policy):
    """The adjusted count where tpr is nearest to 1/2. It takes the options of `TAC`, except `threshold`.

    References
    ----------
    Forman, G. (2008). Quantifying counts and costs via classification. Data Mining and Knowledge Discovery, 17(2),
    164-206.

    Examples
    --------
    >>> from simstudy.quantifiers import T50
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> T50().get_best_thresholds(labels, scores)  # the threshold, its tpr and its fpr
    (0.8, 0.5, 0.0)
    >>> round(T50().fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    description = Description("Adjusted Count at a true positive rate of one half", [citations.FORMAN_2008])

    _policy = HALF_TPR
