"""A confidence interval for each class's share: from the variance of a linear method, or by the bootstrap.

Each class is set against the mixture of the others. That is a problem of two classes, so the binary intervals serve,
with their allowance for errors that a small validation set has missed.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simstudy._utils.rounding import class_counts
from simstudy._utils.types import Array
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch
from simstudy.quantifiers._batch import SCORES_PER_BATCH
from simstudy.quantifiers._common.intervals import UNSEEN_SCORES, IntervalSpec, Seeds, bootstrap_arm
from simstudy.quantifiers._numerics.linear import ClassSpread, LinearEstimate

if TYPE_CHECKING:
    from simstudy.multiclass._interface import Quantifier


class Influences(NamedTuple):
    """For each class a function g, whose mean is 1 in that class and 0 in every other. By row, class and item."""

    validation: Array
    test: Array


def class_intervals(
    quantifier: "Quantifier", batch: PosteriorBatch, shares: Array, spec: IntervalSpec, seeds: Seeds
) -> Array:
    """Return the lower ends and the upper ends, by row and class. They may pass 0 and 1."""
    bounds = np.full((2, *shares.shape), np.nan)
    if batch.validation.counts.min() < 2 or np.isnan(shares).all():
        return bounds
    if quantifier._analytic:
        low, high = _analytic(batch.validation, quantifier._influences(batch), shares, spec)
        unknown = ~(np.isfinite(low) & np.isfinite(high))  # without an inverse, nothing is ruled out
        low, high = np.where(unknown, 0, low), np.where(unknown, 1, high)
        return np.array([np.minimum(low, shares), np.maximum(high, shares)])
    for row in np.flatnonzero(np.isfinite(shares[:, 0])).tolist():
        bounds[:, row] = _bootstrap(quantifier, batch.row(row), shares[row], spec, np.random.default_rng(seeds[row]))
    return bounds


def _rest_weights(shares: Array, n_test: int) -> Array:
    """Return, for each class, the other classes' shares of the rest. Each is taken to have half an item more."""
    weights = (shares.clip(0, 1) + 0.5 / n_test)[..., None, :] * (1 - np.eye(shares.shape[-1]))
    return weights / weights.sum(axis=-1, keepdims=True)


def _rest_sizes(weights: Array, counts: Array) -> Array:
    """Return the size of a sample that would tell as much of each rest as its classes' samples do."""
    return 1 / (weights**2 / counts).sum(axis=-1)


@np.errstate(all="ignore")
def _analytic(validation: Labelled, g: Influences, shares: Array, spec: IntervalSpec) -> Array:
    counts, n_test = validation.counts, g.test.shape[2]
    variances, weights = validation.class_variances(g.validation), _rest_weights(shares, n_test)
    highest = np.maximum(g.validation.max(axis=2), g.test.max(axis=2))
    lowest = np.minimum(g.validation.min(axis=2), g.test.min(axis=2))
    # A small sample may hold none of its errors. So both sides are allowed one item at the far end of g.
    own = ClassSpread(variances.diagonal(axis1=1, axis2=2), np.maximum(1 - lowest, 1) ** 2 / counts, counts)
    sizes = _rest_sizes(weights, counts)
    variance, unseen = (weights * variances).sum(axis=2), np.maximum(highest, 1) ** 2 / sizes
    # The rest's size is that which gives its mean the variance that the classes' means give it.
    of_mean = (weights**2 * variances / counts).sum(axis=2) + unseen / sizes
    rest = ClassSpread(variance, unseen, (variance + unseen) / of_mean)
    return LinearEstimate(g.test.mean(axis=2), own, rest, n_test).bounds(spec.z, spec.binomial)


def _bootstrap(
    quantifier: "Quantifier", batch: PosteriorBatch, shares: Array, spec: IntervalSpec, rng: np.random.Generator
) -> Array:
    resamples = _resampled_estimates(quantifier, batch, shares, spec, rng)
    arms = np.array([bootstrap_arm(own, spec) for own in resamples.T])
    n_test, counts = batch.test.shape[2], batch.validation.counts
    own, rest = (
        ClassSpread(np.zeros(len(shares)), UNSEEN_SCORES / sizes, sizes)
        for sizes in (counts, _rest_sizes(_rest_weights(shares, n_test), counts))
    )
    unseen = LinearEstimate(shares, own, rest, n_test).bounds(spec.z, binomial=False)
    return shares + np.array([[-1], [1]]) * np.hypot(arms, unseen - shares)


def _resampled_estimates(
    quantifier: "Quantifier", batch: PosteriorBatch, shares: Array, spec: IntervalSpec, rng: np.random.Generator
) -> Array:
    """Repeat the experiment with the validation classes as the population, and test sets with these shares."""
    validation, n_test = batch.validation, batch.test.shape[2]
    (population,), counts = validation.posteriors, validation.counts
    shares = shares.clip(0, None) / shares.clip(0, None).sum()

    def drawn(sizes: Array) -> Array:
        labels = np.repeat(np.arange(len(counts)), sizes)
        return population.take(validation.ends[labels] - 1 - rng.integers(counts[labels]), axis=1)

    batch_size = max(SCORES_PER_BATCH // (population.size + batch.test.size), 1)
    fixed_sizes, parts = class_counts(shares, n_test), []
    for done in range(0, spec.resamples, batch_size):
        rows = range(min(batch_size, spec.resamples - done))
        resampled = validation.holding(np.array([drawn(counts) for _ in rows]))
        tests = np.array([drawn(rng.multinomial(n_test, shares) if spec.binomial else fixed_sizes) for _ in rows])
        parts.append(quantifier._estimate(PosteriorBatch(resampled, tests)).value)
    return np.concatenate(parts)
