"""Which theory belongs to which quantifier."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simstudy import quantifiers as q
from simstudy.families import Uniform
from simstudy.quantifiers._runner import Runner
from simstudy.theory._classes import Classes, NoTheory, Setting
from simstudy.theory._closed_forms import uniform_variances
from simstudy.theory._gap_weighted import energy_distance, weighted_median
from simstudy.theory._means import averaged, counted
from simstudy.theory._median import median_sweep
from simstudy.theory._sweeps import at_validation_share, continuous_sweep, least_gap, one_threshold

NO_MEDIAN_BIAS = "the median's bias, of order 1/n, has no known formula"


def _flat_sweep(quantifier: q.SCS, classes: Classes, setting: Setting) -> tuple[float, float]:
    pos, neg = classes.families
    unsmoothed = quantifier.rates in ("known", "empirical") and quantifier.counts == "empirical"
    if unsmoothed and isinstance(pos, Uniform) and isinstance(neg, Uniform):
        variances = uniform_variances(pos, neg, least_gap(quantifier, classes, setting))
        return 0.0, np.dot(setting.weights(), variances) + setting.count_variance
    return continuous_sweep(quantifier, classes, setting)


# By exact type: a subclass may estimate in any other way.
_THEORIES: dict[type, Callable[[Any, Classes, Setting], tuple[float, float]]] = {
    q.SCS: _flat_sweep,
    q.CS: continuous_sweep,
    **dict.fromkeys((q.CC, q.Calibration, q.Mixed), counted),
    **dict.fromkeys((q.TAC, q.TX, q.TMAX, q.T50), one_threshold),
    **dict.fromkeys((q.MS, q.MS2), median_sweep),
    **dict.fromkeys((q.SORD, q.FMM), weighted_median),
    q.EDy: energy_distance,
    q.FM: at_validation_share,
    **dict.fromkeys((q.PCC, q.PACC, q.OWS), averaged),
}


def setting_of(quantifier: q.Quantifier | None, setting: Setting) -> Setting:
    """Drop the validation terms for a quantifier that learns nothing from the validation scores."""
    known_rates = getattr(quantifier, "rates", None) == "known"
    known_posteriors = type(quantifier) is q.SLD and quantifier.calibrate == "known"
    return setting.known() if known_rates or known_posteriors else setting


def bias_and_variance(quantifier: q.Quantifier | None, classes: Classes, setting: Setting) -> tuple[float, float]:
    if quantifier is None or type(quantifier) not in _THEORIES:
        raise NoTheory("there is no theory for this quantifier")
    if not classes.unit and Runner(quantifier).needs_unit():
        raise NoTheory("it needs scores in [0, 1]")
    needs_spread = getattr(quantifier, "rates", "known") not in ("known", "empirical")
    if needs_spread and min(setting.n_pos, setting.n_neg) < 2:
        raise NoTheory("a class has a single validation score")
    with np.errstate(all="ignore"):
        try:
            bias, variance = _THEORIES[type(quantifier)](quantifier, classes, setting_of(quantifier, setting))
        except np.linalg.LinAlgError:
            bias = variance = np.nan
    if not np.isfinite(variance):
        raise NoTheory("an integral does not converge")
    return float(bias), max(float(variance), 0.0)
