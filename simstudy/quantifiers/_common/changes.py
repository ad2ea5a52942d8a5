"""The interval of a change between two test sets, for each class.

If they share a validation set, its error moves both estimates much alike. So it mostly cancels, and what is left of it
grows with the change itself.

With the functions g of a linear method, the variance of the change is that of the two test sets, plus Var⁺(α₂g₂ - α₁g₁)
/ n⁺ + Var⁻((1 - α₂)g₂ - (1 - α₁)g₁) / n⁻. The interval holds every change within z standard errors of the estimated
one, with the variance taken at that change. Unseen errors make a change look smaller than it is, so the end away from 0
allows for them. Each end lies at least 1.5 items of the smaller set from the estimate. A method that is not linear
takes the interval that it borrows for one set, or else that of OWS, widened to hold its own estimate.

Sets that use different labels share no error, so the half-widths of their own intervals are added as variances are.
That is also done for more than two classes with weighted labels, where the formula would miss a third class's unseen
errors.
"""

from collections.abc import Sequence

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._base import BaseQuantifier
from simstudy.quantifiers._batch import AnyBatch, AnyValidation
from simstudy.quantifiers._common.intervals import IntervalSettings
from simstudy.quantifiers._numerics.linear import LinearEstimate
from simstudy.quantifiers._numerics.survey import Survey

_LEAST_SCALE = 0.02  # of a class's part in the change


def independent_change(before: Array, after: Array) -> Array:
    """Take each set's estimate and its interval's ends. The half-widths add as variances do (Newcombe, 1998)."""
    (first, first_low, first_high), (second, second_low, second_high) = before, after
    down = np.hypot(second - second_low, first_high - first)
    up = np.hypot(second_high - second, first - first_low)
    return np.array([second - first - down, second - first + up])


@np.errstate(all="ignore")
def change_interval(quantifier: BaseQuantifier, rows: Sequence[AnyBatch], settings: IntervalSettings) -> Array:
    """Return the ends for the second prevalence less the first, where the two rows have one validation set."""
    validation, shape = rows[0].validation, (2, *rows[0].test.shape[1:-1])
    if min(validation.counts) < 2:
        return np.full(shape, np.nan)
    first, second = (quantifier._linear_part(row, settings) for row in rows)
    change, z = second.value - first.value, settings.z
    # The variance at a true change d is constant + d² of_gap. The ends are the d that lie z standard errors away.
    # If the two sets have different g, the smaller variance of the gap is the part that they share.
    of_gap = np.minimum(*(own.pos.of_mean + own.neg.of_mean for own in (first, second)))
    of_validation = _of_validation(validation, [quantifier._validation_values(row) for row in rows], settings)
    constant = (
        np.maximum(of_validation - change**2 * of_gap, 0) + _of_test(first, settings) + _of_test(second, settings)
    )
    # Unseen errors of either class make a change look smaller than it is, so only the end away from 0 allows for them.
    cautious = np.minimum(*(_cautious_gap_variance(own, z) for own in (first, second)))
    of_gap_by_end = np.where([change < 0, change > 0], cautious, of_gap)
    shrinkage = 1 - z**2 * of_gap_by_end
    signs = np.multiply.outer([-1.0, 1.0], np.ones(change.shape))
    ends = (change + signs * z * np.sqrt(change**2 * of_gap_by_end + constant * shrinkage)) / shrinkage
    reach = np.maximum(first.least_reach(z), second.least_reach(z))
    ends = np.array([np.minimum(ends[0], change - reach), np.maximum(ends[1], change + reach)])
    # If the gap between the classes may be 0, nothing is ruled out.
    return np.where((shrinkage > 0) & np.isfinite(ends), ends, signs).reshape(shape)


def _of_validation(
    validation: AnyValidation, values: Sequence[tuple[Array, Array]], settings: IntervalSettings
) -> Array:
    """Take each set's g of the validation items, and its shares. The two g may differ, so items count singly."""
    survey = validation.survey or Survey.of(validation.counts)
    (first, first_shares), (second, second_shares) = values
    moved = second * second_shares[survey.strata] - first * first_shares[survey.strata]
    variance = survey.of_means(moved).sum(axis=1)
    if validation.survey is None:
        return variance
    scales = np.abs(second_shares - first_shares) + _LEAST_SCALE
    return variance * survey.cluster_effect(moved / scales[survey.strata], scales, settings.level)


def _of_test(estimate: LinearEstimate, settings: IntervalSettings) -> Array:
    """Unseen errors add noise to both test sets, which can move the change either way."""
    # As in Agresti and Coull's interval, since a small set's estimate of 0 does not rule out positives.
    alpha = (estimate.n_test * estimate.value.clip(0, 1) + settings.z**2 / 2) / (estimate.n_test + settings.z**2)
    pos, neg = estimate.mirrored().cautious_neg(settings.z), estimate.cautious_neg(settings.z)
    per_item = alpha * pos.variance + (1 - alpha) * neg.variance
    if settings.binomial:
        per_item += alpha * (1 - alpha)
    return per_item / estimate.n_test


def _cautious_gap_variance(estimate: LinearEstimate, z: float) -> Array:
    """Return the variance of the gap between the classes' means of g, with unseen errors in each class."""
    return estimate.cautious_neg(z).of_mean + estimate.mirrored().cautious_neg(z).of_mean
