"""A test of the assumption behind every quantifier: that the test posteriors mix those of the validation classes.

Some features of the posteriors, more than there are classes, have means that the right shares must all explain at once.
What the best shares leave, in generalised least squares, is referred to the chi-squared distribution.

A small validation set may lack a kind of error, so the covariance is held at no less than 0.8 of what the test set
shows. The test cannot notice a new class whose posteriors look like those of a known one. With hard predictions it
notices only impossible counts.
"""

import numpy as np
import scipy  # it loads scipy.linalg on first use
from scipy import special

from simstudy._utils.types import Array
from simstudy.multiclass._posterior_batch import Labelled
from simstudy.multiclass._solvers.simplex import best_shares
from simstudy.quantifiers._numerics.survey import Survey

_FALSE_ALARMS = 0.01
_FITS = 3  # the covariance depends on the shares, so the two are found in turn
# A small or confident validation set may lack a kind of error that the test set shows. So the classes are taken to
# spread at least this much of the test set's covariance. All of it would cost power, as an unseen class adds to it.
_LEAST_SPREAD = 0.8
_FLAT = 1e-12  # a variance that rounding can explain


def about_mixture(validation: Labelled, test: Array, survey: Survey | None = None) -> str | None:
    """Take one row of validation posteriors, and one test set by class and item."""
    if p_value(validation, test, survey) >= _FALSE_ALARMS:
        return None
    return (
        f"fits no mixture of the {len(validation.counts)} classes, so prior shift does not hold. It may have a class "
        "that the validation set lacks. Do not trust its estimates."
    )


def _features(posteriors: Array) -> Array:
    """Return the posteriors, which of them is the largest, and the largest itself."""
    is_largest = posteriors.argmax(axis=0) == np.arange(len(posteriors))[:, None]
    return np.vstack([posteriors, is_largest, posteriors.max(axis=0)])


def p_value(validation: Labelled, test: Array, survey: Survey | None = None) -> float:
    """With clusters it is cautious, as it takes the items of each to be all alike."""
    counts, classes = validation.counts, len(test)
    labelled, unlabelled = validation.survey or Survey.of(counts), survey or Survey.of([test.shape[1]])
    of_validation, of_test = _independent(_features(validation.posteriors[0]), _features(test))
    if not len(of_test):  # all items have the same posteriors
        return 1.0
    means = validation.class_means(of_validation)
    scales = np.sqrt(labelled.parts * (counts / np.maximum(counts - 1, 1)).repeat(counts))
    deviations = (of_validation - means.repeat(counts, axis=1)) * scales
    least_spread = _LEAST_SPREAD * np.atleast_2d(np.cov(of_test, bias=True, aweights=unlabelled.weights))
    misses = means - unlabelled.means(of_test)  # of each class alone; a mixture has their mixture
    shares = np.full(classes, 1 / classes)
    for _ in range(_FITS):
        covariance = np.zeros_like(least_spread)
        # For the noise of the test set, and of the labelled one.
        for weights in (shares / unlabelled.least_sizes, shares**2 / labelled.least_sizes):
            covariance += _larger((deviations * weights.repeat(counts)) @ deviations.T, weights.sum() * least_spread)
        products = misses.T @ np.linalg.solve(covariance, misses)
        (found,) = best_shares(np.array([products + products.T]) / 2, np.zeros((1, classes)), 0.0)
        shares = shares if np.isnan(found).any() else found
    freedom = len(means) - (np.count_nonzero(shares) - 1)  # a share that is held at 0 has taken none
    return float(special.chdtrc(freedom, max(shares @ products @ shares, 0))) if freedom > 0 else 1.0


def _independent(of_validation: Array, of_test: Array) -> list[Array]:
    """Combine the features into uncorrelated ones with a variance of 1, without those that the others determine."""
    variances, directions = np.linalg.eigh(np.cov(np.hstack([of_validation, of_test])))
    varies = variances > _FLAT
    return [(directions[:, varies] / np.sqrt(variances[varies])).T @ own for own in (of_validation, of_test)]


def _larger(first: Array, second: Array) -> Array:
    """Return a covariance that is at least as large as both, in every direction."""
    total = first + second + _FLAT * np.eye(len(first))
    parts, directions = scipy.linalg.eigh(first, total)
    back = total @ directions
    return (back * np.maximum(parts, 1 - parts)) @ back.T
