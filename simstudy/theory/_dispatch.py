"""Which theory belongs to which quantifier."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simstudy import quantifiers as q
from simstudy.families import Uniform
from simstudy.quantifiers._runner import Runner
from simstudy.theory._classes import Classes, NoTheory, Setting
from simstudy.theory._closed_forms import uniform_variances
from simstudy.theory._energy import energy_distance
from simstudy.theory._means import averaged, counted
from simstudy.theory._median import median_variance
from simstudy.theory._median_bias import median_bias
from simstudy.theory._median_thresholds import Median, check_sizes, thresholds_of
from simstudy.theory._sweeps import at_validation_share, continuous_sweep, least_gap, one_threshold


class BiasAndVariance(NamedTuple):
    bias: float
    variance: float
    why_no_bias: str = ""


def _median_sweep(quantifier: Median, classes: Classes, setting: Setting) -> BiasAndVariance:
    swept = thresholds_of(quantifier, classes, setting)
    check_sizes(classes, setting, swept)
    variance = median_variance(classes, setting, swept)
    try:
        return BiasAndVariance(median_bias(classes, setting, swept), variance)
    except NoTheory as reason:
        return BiasAndVariance(np.nan, variance, str(reason))


def _flat_sweep(quantifier: q.SCS, classes: Classes, setting: Setting) -> tuple[float, float]:
    pos, neg = classes.families
    unsmoothed = quantifier.rates in ("known", "empirical") and quantifier.counts == "empirical"
    if unsmoothed and isinstance(pos, Uniform) and isinstance(neg, Uniform):
        variances = uniform_variances(pos, neg, least_gap(quantifier, classes, setting))
        return 0.0, np.dot(setting.weights(), variances) + setting.count_variance
    return continuous_sweep(quantifier, classes, setting)


_THEORIES: dict[type, Callable[[Any, Classes, Setting], tuple[float, float] | BiasAndVariance]] = {
    q.SCS: _flat_sweep,
    **dict.fromkeys((q.CS, q.WeightedSweep), continuous_sweep),
    **dict.fromkeys((q.CC, q.Calibration, q.Mixed), counted),
    **dict.fromkeys((q.TAC, q.TX, q.TMAX, q.T50), one_threshold),
    **dict.fromkeys((q.MS, q.MS2, q.MSAll, q.SORD, q.FMM), _median_sweep),
    q.EDy: energy_distance,
    q.FM: at_validation_share,
    **dict.fromkeys((q.PCC, q.PACC, q.OWS), averaged),
}


def _kind(quantifier: q.Quantifier | None) -> type:
    """A subclass may estimate in any other way, unless it is a weighted sweep that leaves the estimate to us."""
    kind = type(quantifier)
    is_weighted = issubclass(kind, q.WeightedSweep) and kind.estimate_batch is q.WeightedSweep.estimate_batch
    return q.WeightedSweep if is_weighted else kind


def setting_of(quantifier: q.Quantifier | None, setting: Setting) -> Setting:
    """Drop the validation terms for a quantifier that learns nothing from the validation scores."""
    known_rates = getattr(quantifier, "rates", None) == "known"
    known_posteriors = type(quantifier) is q.SLD and quantifier.calibrate == "known"
    return setting.known() if known_rates or known_posteriors else setting


def bias_and_variance(quantifier: q.Quantifier | None, classes: Classes, setting: Setting) -> BiasAndVariance:
    if quantifier is None or _kind(quantifier) not in _THEORIES:
        raise NoTheory("there is no theory for this quantifier")
    if not classes.unit and Runner(quantifier).needs_unit():
        raise NoTheory("it needs scores in [0, 1]")
    needs_spread = getattr(quantifier, "rates", "known") not in ("known", "empirical")
    if needs_spread and min(setting.n_pos, setting.n_neg) < 2:
        raise NoTheory("a class has a single validation score")
    with np.errstate(all="ignore"):
        try:
            found = BiasAndVariance(*_THEORIES[_kind(quantifier)](quantifier, classes, setting_of(quantifier, setting)))
        except np.linalg.LinAlgError:
            found = BiasAndVariance(np.nan, np.nan)
    if not np.isfinite(found.variance):
        raise NoTheory("an integral does not converge")
    return BiasAndVariance(float(found.bias), max(float(found.variance), 0.0), found.why_no_bias)
