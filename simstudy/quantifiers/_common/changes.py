"""The interval of a change between two test sets that share a validation set.

Its error moves both estimates much alike. So it mostly cancels, and what is left of it grows with the change itself.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._batch import Batch
from simstudy.quantifiers._common.intervals import IntervalSpec, bootstrap_arm, resampled_estimates, unseen_spreads
from simstudy.quantifiers._numerics.linear import LinearEstimate, class_sizes, linear_estimate

if TYPE_CHECKING:
    from simstudy.quantifiers._base import Quantifier


def change_interval(
    quantifier: "Quantifier", batches: Sequence[Batch], values: Sequence[float], spec: IntervalSpec, seed: int
) -> Array:
    """Return the ends for the second prevalence less the first. Each batch is one row, with its unclipped estimate."""
    if min(class_sizes(batches[0].validation, None)) < 2:
        return np.full(2, np.nan)
    if quantifier._analytic:
        return _analytic([quantifier._score_function(batch) for batch in batches], spec)
    before, after = resampled_estimates(quantifier, batches, np.clip(values, 0, 1), spec, np.random.default_rng([seed]))
    pos, neg = unseen_spreads(quantifier, batches[0].validation)
    unseen = [
        LinearEstimate(np.array([value]), pos, neg, batch.test.size)
        for batch, value in zip(batches, values, strict=True)
    ]
    variance = _unshared_variance(unseen, spec._replace(binomial=False))  # the resamples hold the counts' variance
    arm = np.hypot(bootstrap_arm(after - before, spec), spec.z * np.sqrt(variance))
    return values[1] - values[0] + np.array([-arm, arm])


@np.errstate(all="ignore")
def _analytic(functions: Sequence[Sequence[Array]], spec: IntervalSpec) -> Array:
    """Take each set's g of the three samples. The sets' g may differ, so the validation items are followed singly."""
    estimates = [linear_estimate(g) for g in functions]
    of_pos, of_neg = [], []
    for (pos, neg, _), estimate in zip(functions, estimates, strict=True):
        gap = pos.mean() - neg.mean()
        of_pos.append(estimate.value * pos[0] / gap)
        of_neg.append((1 - estimate.value) * neg[0] / gap)
    shared = sum((after - before).var(ddof=1) / len(after) for before, after in (of_pos, of_neg))
    arm = spec.z * np.sqrt(shared + _unshared_variance(estimates, spec))
    ends = estimates[1].value - estimates[0].value + np.array([-arm, arm])
    return ends if np.isfinite(ends).all() else np.array([-1.0, 1.0])  # g does not part the classes


def _unshared_variance(estimates: Sequence[LinearEstimate], spec: IntervalSpec) -> float:
    """Return that of the two test sets, and of the errors that the validation set may lack."""
    first, second = estimates
    unseen = sum(own._replace(variance=np.zeros(1)).allowed(spec.z) / own.size for own in (second.pos, second.neg))
    variance = (second.value - first.value) ** 2 * unseen
    for own in estimates:
        # As in Agresti and Coull's interval, since a small set's estimate of 0 does not rule out positives.
        alpha = (own.n_test * own.value.clip(0, 1) + spec.z**2 / 2) / (own.n_test + spec.z**2)
        per_item = alpha * own.pos.allowed(spec.z) + (1 - alpha) * own.neg.allowed(spec.z)
        if spec.binomial:
            per_item += alpha * (1 - alpha)
        variance += per_item / own.n_test
    return variance.item()
