"""The function g of the optimally weighted sweep: the posterior under the prior that gives the least variance."""

import numpy as np

from simstudy._utils.jit import kernel, summing
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import Batch, known_classes, shared
from simstudy.quantifiers._numerics.linear import (
    LinearEstimate,
    between,
    class_sizes,
    linear_estimate,
    variance_weights,
)
from simstudy.quantifiers._numerics.posteriors import (
    Calibrating,
    class_ratios,
    cross_fitted,
    density_ratios,
    posterior,
    unlabelled_ratios,
)

PILOT_RANGE = (0.02, 0.98)  # OWS holds the estimate within it, when it first updates its weights
_END_RANGE = (0.002, 0.998)  # and within this, when it updates them once more
# Of 1/K. Under a smaller prior g has a long tail, and one unseen item there would make the interval very wide.
LEAST_INTERVAL_PRIOR = 0.4


def usual_calibration(unit: bool) -> Calibrating:
    # On the real line, a parabola in the scores turns down in a long tail, and gives the highest to the negatives.
    return Calibrating("beta" if unit else "ranks", unit)


def _best_prior(batch: Batch, alpha: Array) -> Array:
    a, b = variance_weights(alpha, batch.test_size, *class_sizes(batch.validation, None))
    return a / (a + b)


@shared
def settled(batch: Batch, how: Calibrating) -> tuple[Array, Array]:
    """Return each row's last prior, and its estimate."""
    pilot = _weighted(batch, how, _best_prior(batch, np.array([0.5])))
    prior = _best_prior(batch, pilot.clip(*PILOT_RANGE))
    estimates = _weighted(batch, how, prior)
    # Near 0 and 1 the best weights change fast. Without a further update, the MSE there is half as large again.
    at_end = (estimates < PILOT_RANGE[0]) | (estimates > PILOT_RANGE[1])
    if at_end.any():
        prior = np.where(at_end, _best_prior(batch, estimates.clip(*_END_RANGE)), prior)
        estimates = _weighted(batch, how, prior)
    return prior, estimates


@shared
def interval_scores(batch: Batch, how: Calibrating) -> list[Array]:
    """Return the g that the interval rests on, of the batch's three samples."""
    priors, _ = settled(batch, how)
    least = LEAST_INTERVAL_PRIOR / 2
    return _held_out_scores(batch, how, priors.clip(least, 1 - least))


def scores_for_known_rates(batch: Batch, how: Calibrating) -> list[Array]:
    """Return that g with the true classes in place of the validation set, scaled to their means of 1 and 0."""
    pos, neg, test = interval_scores(Batch(known_classes(batch.validation), batch.test), how)
    of_pos, of_neg = pos.mean(axis=1, keepdims=True), neg.mean(axis=1, keepdims=True)
    return [between(g, of_pos, of_neg) for g in (pos, neg, test)]


def optimal_estimate(batch: Batch, unit: bool) -> LinearEstimate:
    """Return the estimate of OWS and its variances, under its own prior, with the usual calibration."""
    how = usual_calibration(unit)
    priors, _ = settled(batch, how)
    return linear_estimate(_held_out_scores(batch, how, priors))


def _held_out_scores(batch: Batch, how: Calibrating, priors: Array) -> list[Array]:
    """Return g of the batch's three samples, under each row's prior."""
    validation, prior = batch.validation, priors[:, None]
    if how.method == "known" or min(class_sizes(validation, None)) < 2:  # one score cannot be held out
        samples = *class_ratios(validation, how), unlabelled_ratios(batch, how)
        return [posterior(ratios, prior) for ratios in samples]
    # On the scores that it was fitted to, g parts the classes too well. So each fold gets the g of the others.
    folds, pos, neg = cross_fitted(validation, how)
    test = np.mean([posterior(density_ratios(rest, how, batch.test), prior) for rest in folds], axis=0)
    return [posterior(pos, prior), posterior(neg, prior), test]


def _weighted(batch: Batch, how: Calibrating, prior: Array) -> Array:
    """Return PACC on the posteriors under each row's prior."""
    odds_against = (1 - prior) / prior
    samples = unlabelled_ratios(batch, how), *class_ratios(batch.validation, how)
    test, pos, neg = (_mean_posteriors(ratios, odds_against) for ratios in samples)
    return between(test, pos, neg)


@summing
def _mean_posterior(ratios: Array, odds_against: float) -> float:
    total = 0.0
    for i in range(len(ratios)):
        total += ratios[i] / (ratios[i] + odds_against)
    return total / len(ratios)


@kernel
def _mean_posteriors(ratios: Array, odds_against: Array) -> Array:
    """Return each row's mean posterior, without storing the posteriors. Either argument may have one row for all."""
    means = np.empty(max(len(ratios), len(odds_against)))
    for row in range(len(means)):
        means[row] = _mean_posterior(ratios[row % len(ratios)], odds_against[row % len(odds_against)])
    return means
