"""``min_gap="optimal"``: the least gap that suits each replication's curves and pilot estimate."""

import numpy as np

from simstudy._utils.types import Array
from simstudy.families._base import Parametric
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._numerics.linear import class_sizes
from simstudy.quantifiers._numerics.optimal_gap import best_gaps, fitted_ladders, variance_ladders
from simstudy.quantifiers._numerics.rates import EMPIRICAL, RateModel, class_models, rate_curves
from simstudy.quantifiers._numerics.smoothing import Smoothing
from simstudy.quantifiers._policies import GREATEST_GAP, policy_estimates


@shared
def _ladders(validation: Validation, model: RateModel) -> Array:
    if model == EMPIRICAL:  # on step curves the best gap is a noisy peak, with hardly a score in its region
        model = RateModel("kernel", Smoothing(validation.unit))
    return variance_ladders(*rate_curves(validation, model))


@shared
def _fitted_ladders(validation: Validation, model: RateModel) -> Array:
    pos, neg, _ = class_models(validation, model.name)
    assert isinstance(pos, Parametric) and isinstance(neg, Parametric)
    return fitted_ladders(_ladders(validation, model), pos, neg)


@shared
def optimal_gaps(batch: Batch, model: RateModel, pilot: str, rate_error: str) -> Array:
    if pilot == "truth":
        assert batch.truth is not None
        alpha = batch.truth
    else:
        tmax = policy_estimates(batch, EMPIRICAL, GREATEST_GAP).value
        alpha = np.nan_to_num(tmax, nan=0.5).clip(0, 1)
    ladders = _ladders(batch.validation, model)
    of_rates = _fitted_ladders(batch.validation, model) if rate_error == "fitted" else ladders
    sizes = class_sizes(batch.validation, "known" if rate_error == "none" else model.name)
    return best_gaps(ladders, of_rates, alpha, batch.test_size, sizes)
