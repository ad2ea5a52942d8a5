"""A confidence interval for each class's share, from the variance of a linear method.

Each class is set against the mixture of the others. That is a problem of two classes, so the binary intervals serve,
with their allowance for errors that a small validation set has missed.

That mixture is itself estimated. If a class with few labels is underestimated, its items are credited to the others,
and its part in their variance is underrated too. So the one class that could add most to the variance enters the
mixture at the upper end of its own interval. OWS holds each class's weight at 0.4/K of the total or more.
"""

from typing import NamedTuple

import numpy as np

from simstudy._utils.types import Array
from simstudy.multiclass._posterior_batch import PosteriorBatch
from simstudy.quantifiers._common.intervals import IntervalSettings
from simstudy.quantifiers._numerics.linear import ClassSpread, LinearEstimate, unseen_items
from simstudy.quantifiers._numerics.survey_spreads import Spreads, survey_spreads


class Influences(NamedTuple):
    """For each class a function g, whose mean is 1 in that class and 0 in every other. By row, class and item."""

    validation: Array
    test: Array


def linear_shares(g: Influences, batch: PosteriorBatch, settings: IntervalSettings) -> LinearEstimate:
    """Return each class's linear estimate against its rest, by row and class."""
    counts, shares = batch.validation.counts, batch.test_means(g.test)
    classes, n_test = _spreads(g, batch, shares, settings)
    own = ClassSpread(*(np.diagonal(part, axis1=-2, axis2=-1) for part in classes))
    lowest = np.minimum(g.validation.min(axis=2), g.test.min(axis=2))
    highest = np.maximum(g.validation.max(axis=2), g.test.max(axis=2))

    others = _others(shares, n_test)
    rest_totals = others.sum(axis=2, keepdims=True)
    weights = others / rest_totals
    unseen = unseen_items(g.validation.reshape(-1, counts.sum())).reshape(-1, len(counts))
    first = LinearEstimate(shares, own, _rest(weights, classes), n_test, lowest, highest, unseen)

    # If a class with few labels is underestimated, its items are credited to the others, and its part in their
    # variance is underrated too. So the class that could add most to that variance is taken at its upper end.
    _, upper_ends = first.bounds(settings.z, settings.binomial)
    greatest = np.minimum(_others(upper_ends, n_test) / rest_totals, 1)
    added = (greatest**2 - weights**2) * (classes.of_mean + 1 / classes.labelled / classes.size)
    adds_most = np.arange(len(counts)) == added.argmax(axis=2, keepdims=True)
    return first._replace(neg=_rest(np.where(adds_most, greatest, weights), classes))


def _spreads(g: Influences, batch: PosteriorBatch, shares: Array, settings: IntervalSettings) -> Spreads:
    """The classes' arrays lie by any rows, by whose g it is, and by the items' class."""
    validation = batch.validation
    if validation.survey and batch.survey:
        samples = g.validation[0], validation.survey, g.test[0], batch.survey
        return survey_spreads(*samples, shares[0], settings.level, settings.binomial)
    variances, counts = validation.class_variances(g.validation), np.tile(validation.counts, (shares.shape[1], 1))
    return Spreads(ClassSpread(variances, variances / counts, counts, counts, 0 * counts), np.array(g.test.shape[2]))


def _others(shares: Array, n_test: Array) -> Array:
    """Return, for each class, the other classes' shares. Each is taken to have half an item more."""
    return (shares.clip(0, 1) + 0.5 / n_test)[:, None] * (1 - np.eye(shares.shape[1]))


def _rest(weights: Array, classes: ClassSpread) -> ClassSpread:
    """Mix the other classes with these weights. Its sizes are those of one sample that would tell as much as theirs."""
    labelled, size = (1 / (weights**2 / own).sum(axis=2) for own in (classes.labelled, classes.size))
    variance, of_mean = (weights * classes.variance).sum(axis=2), (weights**2 * classes.of_mean).sum(axis=2)
    return ClassSpread(variance, of_mean, labelled, size, (weights * classes.lightness).sum(axis=2))
