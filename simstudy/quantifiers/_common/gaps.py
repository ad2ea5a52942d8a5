"""``min_gap="optimal"``: the least gap that suits each replication's curves and pilot estimate."""

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._numerics.linear import class_sizes, variance_weights
from simstudy.quantifiers._numerics.optimal_gap import best_gaps, variance_ladders
from simstudy.quantifiers._numerics.rates import EMPIRICAL, RateModel, rate_curves
from simstudy.quantifiers._numerics.smoothing import Smoothing
from simstudy.quantifiers._policies import GREATEST_GAP, policy_estimates


@shared
def _ladders(validation: Validation, model: RateModel) -> Array:
    if model == EMPIRICAL:  # on step curves the best gap is a noisy peak, with hardly a score in its region
        model = RateModel("kernel", Smoothing(validation.unit))
    return variance_ladders(*rate_curves(validation, model))


@shared
def optimal_gaps(batch: Batch, model: RateModel, pilot: str) -> Array:
    if pilot == "truth":
        assert batch.truth is not None
        alpha = batch.truth
    else:
        tmax = policy_estimates(batch, EMPIRICAL, GREATEST_GAP).value
        alpha = np.nan_to_num(tmax, nan=0.5).clip(0, 1)
    a, b = variance_weights(alpha, batch.test_size, *class_sizes(batch.validation, model.name))
    return best_gaps(_ladders(batch.validation, model), a, b)
