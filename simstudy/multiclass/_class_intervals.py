"""A confidence interval for each class's share, from the variance of a linear method.

Each class is set against the mixture of the others. That is a problem of two classes, so the binary intervals serve,
with their allowance for errors that a small validation set has missed.
"""

from typing import NamedTuple

import numpy as np

from simstudy._utils.types import Array
from simstudy.multiclass._posterior_batch import Labelled
from simstudy.quantifiers._common.intervals import IntervalSettings
from simstudy.quantifiers._numerics.linear import ClassSpread, LinearEstimate, unseen_items


class Influences(NamedTuple):
    """For each class a function g, whose mean is 1 in that class and 0 in every other. By row, class and item."""

    validation: Array
    test: Array


def linear_shares(g: Influences, validation: Labelled, settings: IntervalSettings) -> LinearEstimate:
    """Return each class's linear estimate against its rest, by row and class."""
    counts, n_test = validation.counts, g.test.shape[2]
    shares = g.test.mean(axis=2)
    variances = validation.class_variances(g.validation)  # by row, by whose g it is, and by the items' class
    of_own = variances.diagonal(axis1=1, axis2=2)
    own = ClassSpread(of_own, of_own / counts, counts, counts)
    lowest = np.minimum(g.validation.min(axis=2), g.test.min(axis=2))
    highest = np.maximum(g.validation.max(axis=2), g.test.max(axis=2))

    others = _others(shares, n_test)
    rest_totals = others.sum(axis=2, keepdims=True)
    weights = others / rest_totals
    unseen = unseen_items(g.validation.reshape(-1, counts.sum())).reshape(-1, len(counts))
    first = LinearEstimate(shares, own, _rest(weights, variances, counts), n_test, lowest, highest, unseen)

    # If a class with few labels is underestimated, its items are credited to the others, and its part in their
    # variance is underrated too. So the class that could add most to that variance is taken at its upper end.
    _, upper_ends = first.bounds(settings.z, settings.binomial)
    greatest = np.minimum(_others(upper_ends, n_test) / rest_totals, 1)
    added = (greatest**2 - weights**2) * (variances + 1 / counts) / counts
    adds_most = np.arange(len(counts)) == added.argmax(axis=2, keepdims=True)
    return first._replace(neg=_rest(np.where(adds_most, greatest, weights), variances, counts))


def _others(shares: Array, n_test: int) -> Array:
    """Return, for each class, the other classes' shares. Each is taken to have half an item more."""
    return (shares.clip(0, 1) + 0.5 / n_test)[:, None] * (1 - np.eye(shares.shape[1]))


def _rest(weights: Array, variances: Array, counts: Array) -> ClassSpread:
    """Mix the other classes with these weights."""
    size = 1 / (weights**2 / counts).sum(axis=2)  # of one sample that would tell as much as theirs do
    return ClassSpread((weights * variances).sum(axis=2), (weights**2 * variances / counts).sum(axis=2), size, size)
