"""What theory and figures need to know of how a built-in quantifier works inside.

`unit` says whether the validation scores lie in [0, 1].
"""

import copy

from numpy.typing import ArrayLike

from simstudy.quantifiers._batch import Batch
from simstudy.quantifiers._binary import Quantifier
from simstudy.quantifiers._common.options import SMOOTHING_DEFAULTS
from simstudy.quantifiers._common.posterior_based import PosteriorBased
from simstudy.quantifiers._common.rate_based import RateBased
from simstudy.quantifiers._continuous_sweeps import CS, ContinuousSweep, SweptCurves
from simstudy.quantifiers._likelihood import ML
from simstudy.quantifiers._numerics.posteriors import Calibrating
from simstudy.quantifiers._numerics.rates import RateModel
from simstudy.quantifiers._numerics.smoothing import Smoothing
from simstudy.quantifiers._policies import Policy


def rate_model_of(quantifier: RateBased, unit: bool) -> RateModel:
    return quantifier._rate_model(unit)


def count_smoothing_of(sweep: ContinuousSweep, unit: bool) -> Smoothing | None:
    """Return how the curve of the test scores is smoothed; None for steps."""
    return sweep._count_smoothing(unit)


def uses_kernels(quantifier: Quantifier) -> bool:
    return isinstance(quantifier, RateBased) and quantifier._smooths()


def with_vanishing_kernels(quantifier: Quantifier) -> Quantifier:
    """Return what a quantifier becomes as its samples grow and its bandwidths shrink to 0: one with step curves."""
    if not isinstance(quantifier, RateBased) or not uses_kernels(quantifier) or quantifier._smoothing(False).fixed:
        return quantifier
    if isinstance(quantifier, ML):  # steps have no density
        return quantifier
    steps = {name: "empirical" for name in ("rates", "counts") if getattr(quantifier, name, None) == "kernel"}
    if isinstance(quantifier, CS):
        steps["weights"] = "curve"
    stepped = copy.copy(quantifier)  # a user's subclass may have any __init__
    vars(stepped).update(steps, **SMOOTHING_DEFAULTS)
    return stepped


def calibration_of(quantifier: PosteriorBased, unit: bool) -> Calibrating:
    return quantifier._calibrating(unit)


def policy_of(quantifier: Policy) -> int:
    return quantifier._policy


def batch_of(fitted: Quantifier, test_scores: ArrayLike) -> Batch:
    """Check and sort one test set, and put it beside the validation scores."""
    return fitted._one_set(test_scores)


def curves_of(sweep: ContinuousSweep, batch: Batch) -> SweptCurves:
    return sweep._curves(batch)
