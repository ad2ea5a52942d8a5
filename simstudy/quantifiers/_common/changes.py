"""The interval of a change between two test sets that share a validation set.

Its error moves both estimates much alike. So it mostly cancels, and what is left of it grows with the change itself.
"""

from collections.abc import Sequence

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._batch import Batch
from simstudy.quantifiers._binary import Quantifier
from simstudy.quantifiers._common.intervals import IntervalSettings
from simstudy.quantifiers._numerics.linear import LinearEstimate, linear_estimate


@np.errstate(all="ignore")
def change_interval(quantifier: Quantifier, batches: Sequence[Batch], settings: IntervalSettings) -> Array:
    """Return the ends for the second prevalence less the first. Each batch is one row."""
    if min(batches[0].validation.counts) < 2:
        return np.full(2, np.nan)
    functions = [quantifier._score_function(batch) for batch in batches]
    first, second = (linear_estimate(g) for g in functions)
    change, z = (second.value - first.value).item(), settings.z
    # The variance at a true change d is constant + d² of_gap. The ends are the d that lie z standard errors away.
    # If the two sets have different g, the smaller variance of the gap is the part that they share.
    of_gap = min((own.pos.of_mean + own.neg.of_mean).item() for own in (first, second))
    of_validation = _of_validation(functions, [first.value, second.value])
    constant = max(of_validation - change**2 * of_gap, 0) + _of_test(first, settings) + _of_test(second, settings)
    # Unseen errors of either class make a change look smaller than it is, so only the end away from 0 allows for them.
    cautious = min(_cautious_gap_variance(own, z) for own in (first, second))
    of_gap_by_end = np.where([change < 0, change > 0], cautious, of_gap)
    shrinkage = 1 - z**2 * of_gap_by_end
    ends = (change + np.array([-z, z]) * np.sqrt(change**2 * of_gap_by_end + constant * shrinkage)) / shrinkage
    reach = max(first.least_reach(z), second.least_reach(z))
    ends = np.array([np.minimum(ends[0], change - reach), np.maximum(ends[1], change + reach)])
    # If the gap between the classes may be 0, nothing is ruled out.
    return np.where((shrinkage > 0) & np.isfinite(ends), ends, [-1.0, 1.0])


def _of_validation(functions: Sequence[Sequence[Array]], alphas: Sequence[Array]) -> float:
    """Take each set's g of the three samples. The sets' g may differ, so the validation items are followed singly."""
    of_pos, of_neg = [], []
    for (pos, neg, _), alpha in zip(functions, alphas, strict=True):
        gap = pos.mean() - neg.mean()
        of_pos.append(alpha * pos[0] / gap)
        of_neg.append((1 - alpha) * neg[0] / gap)
    return sum((after - before).var(ddof=1) / len(after) for before, after in (of_pos, of_neg))


def _of_test(estimate: LinearEstimate, settings: IntervalSettings) -> float:
    """Unseen errors add noise to both test sets, which can move the change either way."""
    # As in Agresti and Coull's interval, since a small set's estimate of 0 does not rule out positives.
    alpha = (estimate.n_test * estimate.value.clip(0, 1) + settings.z**2 / 2) / (estimate.n_test + settings.z**2)
    pos, neg = estimate.mirrored().cautious_neg(settings.z), estimate.cautious_neg(settings.z)
    per_item = alpha * pos.variance + (1 - alpha) * neg.variance
    if settings.binomial:
        per_item += alpha * (1 - alpha)
    return (per_item / estimate.n_test).item()


def _cautious_gap_variance(estimate: LinearEstimate, z: float) -> float:
    """Return the variance of the gap between the classes' means of g, with unseen errors in each class."""
    return (estimate.cautious_neg(z).of_mean + estimate.mirrored().cautious_neg(z).of_mean).item()
