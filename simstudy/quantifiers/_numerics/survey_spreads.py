"""What a linear method's interval needs to know of weighted or clustered samples, for any number of classes.

Function k has the weighted mean 1 in validation class k, and 0 in the others.

An unseen error gets the weight of the items that it would look like. If labels were drawn by prediction, a missed
positive weighs as much as the predicted negatives do. Such heavy errors add to the weight of their class, so that end
of the interval takes the bound of a Poisson count.

For the population's share, the test set has a design effect of its own. For the test set's own share only g - label
varies, so its correlation within clusters is taken from the validation set. If that has no clusters, the effect on g
itself serves as an upper bound. A cluster that is in both files, or in two groups, counts as two, which is cautious.
"""

from typing import NamedTuple

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._numerics.linear import ClassSpread
from simstudy.quantifiers._numerics.survey import Survey

_LEAST_SHARE = 0.1  # of 1/K. A class that seems absent still counts towards the effect of the clusters.
_ROUNDING = 1e-9


class Spreads(NamedTuple):
    classes: ClassSpread  # by function and class
    n_test: Array  # by function, the size of a plain test set that would tell as much


@np.errstate(all="ignore")
def survey_spreads(
    g: Array, validation: Survey, test_g: Array, test: Survey, shares: Array, level: float, binomial: bool
) -> Spreads:
    """Take the functions' values by function and item, and the estimated share of each class."""
    mixture = np.nan_to_num(shares).clip(0, 1) + _LEAST_SHARE / len(shares)
    mixture /= mixture.sum()
    variances, effect = validation.variances(g), validation.cluster_effect(g, mixture, level)[:, None]
    labelled, lightness = np.stack([_weight_of_errors(own, place, validation) for place, own in enumerate(g)], axis=1)
    classes = ClassSpread(variances, validation.of_means(g) * effect, labelled, labelled / effect, lightness)

    of_mean, test_effect = test.of_means(test_g)[:, 0], test.cluster_effect(test_g, np.ones(1), level)
    single = np.fmin(test.sizes, test.variances(test_g)[:, 0] / of_mean)  # weights may go with g
    if binomial:
        return Spreads(classes, single / test_effect)
    # For the set's own share only g less the label varies, and only labelled items show how that clusters. But it
    # cannot vary more than g itself does.
    modelled = single * test.size_at(validation.correlation(g, mixture, level)) / test.sizes
    least = np.where(of_mean > 0, variances @ mixture / (of_mean * test_effect), 0)
    return Spreads(classes, np.maximum(modelled, np.minimum(least, single / test_effect)))


def _weight_of_errors(g: Array, place: int, survey: Survey) -> Array:
    """Return each class's total weight over that of an error, and the share by which its typical item weighs less.

    If labels were drawn by prediction, a missed positive has the weight of the items that look negative, which can be
    many times that of the positives at hand. So the errors that a sample lacks are taken to weigh as those do.
    """
    is_own, squares = survey.strata == place, survey.weights**2
    is_drawn_by_class = np.allclose(survey.sizes, survey.counts) and g[is_own].min() < g[~is_own].max()
    if is_drawn_by_class or not np.isfinite(g).all():
        return np.array([survey.sizes, np.zeros(len(survey.counts))])
    looks_own, looks_other = g >= min(1 - _ROUNDING, g.max()), g <= max(_ROUNDING, g.min())  # past a class's mean
    is_error, is_typical = np.where(is_own, looks_other, looks_own), np.where(is_own, looks_own, looks_other)
    of_lookalikes = np.full(len(survey.counts), squares[looks_own].mean())
    of_lookalikes[place] = squares[looks_other].mean()
    # The errors at hand may be light ones, from just beside the heavy stratum. So one lookalike is counted with them.
    of_errors = np.sqrt((survey.sums(is_error * squares) + of_lookalikes) / (survey.sums(1.0 * is_error) + 1))
    of_typical = np.sqrt(survey.sums(is_typical * squares) / survey.sums(1.0 * is_typical))
    lightness = np.nan_to_num(1 - of_typical / of_errors).clip(0, 1)
    return np.array([np.minimum(survey.sums(survey.weights) / of_errors, survey.sizes), lightness])
