"""The theory for one pair of classes."""

import contextlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from simstudy._utils.errors import InputError, one_of, share, whole_number
from simstudy._utils.rounding import positives
from simstudy._utils.types import Array
from simstudy.families import Uniform
from simstudy.families._scipy import as_family
from simstudy.quantifiers import CS, FMM, MS, SCS, SORD, EDy, Quantifier, WeightedSweep
from simstudy.quantifiers._common.options import check_choice
from simstudy.quantifiers._continuous_sweeps import ContinuousSweep
from simstudy.theory._bound import bound, optimal_weights
from simstudy.theory._classes import Classes, NoTheory, Setting
from simstudy.theory._closed_forms import uniform_region
from simstudy.theory._dispatch import bias_and_variance, setting_of
from simstudy.theory._energy import energy_weight_below
from simstudy.theory._median import median_below
from simstudy.theory._median_thresholds import Median, thresholds_of
from simstudy.theory._sweeps import best_gap, weight_below
from simstudy.theory._true_region import region_parts

_WEIGHT_CELLS = 400


class Region(NamedTuple):
    """The thresholds with a large gap: their outer ends, and the ends of each stretch.

    Without a region the ends are NaN, and `reason` says why.

    References
    ----------
    Kloos, Meertens and Karch (2022). UniLeiden at LeQua 2022: The first step in understanding the behaviour of the
    median sweep quantifier using continuous sweep. CLEF 2022.

    Examples
    --------
    >>> from simstudy import theory
    >>> from simstudy.families import Beta
    >>> found = theory.region(Beta(5, 2), Beta(2, 5))
    >>> round(found.lower, 2), round(found.upper, 2), len(found.parts)
    (0.16, 0.84, 1)
    >>> theory.region(Beta(2, 2), Beta(2, 2)).reason
    'no threshold has a gap tpr - fpr above 0.25'
    """

    lower: float
    upper: float
    parts: tuple[tuple[float, float], ...]
    reason: str = ""


class Prediction(NamedTuple):
    """The bias, variance and MSE of an unclipped estimate. `reason` says why a value is NaN.

    References
    ----------
    The manual, ``docs/theory.md``, under "The formulas".

    Examples
    --------
    >>> from simstudy import theory
    >>> from simstudy.families import Beta
    >>> from simstudy.quantifiers import CC, MS
    >>> pos, neg = Beta(5, 2), Beta(2, 5)
    >>> counted = theory.predict(CC(), pos, neg, prevalence=0.3, n_test=250)
    >>> round(counted.bias, 3), round(counted.variance, 5)
    (0.044, 0.00039)
    >>> median = theory.predict(MS(), pos, neg, prevalence=0.3, n_test=250)
    >>> round(median.bias, 4), round(median.variance, 5)
    (0.0031, 0.00069)
    >>> theory.predict(MS(), pos, pos, prevalence=0.3, n_test=250).reason
    'no threshold has a gap tpr - fpr above 0.25'
    """

    bias: float
    variance: float
    mse: float
    reason: str = ""


class Value(NamedTuple):
    """A number, or NaN and the reason.

    References
    ----------
    The manual, ``docs/theory.md``, under "The formulas".

    Examples
    --------
    >>> from simstudy import theory
    >>> from simstudy.families import Beta
    >>> round(theory.variance_bound(Beta(5, 2), Beta(2, 5), prevalence=0.3, n_test=250).value, 5)
    0.00042
    >>> theory.variance_bound(Beta(2, 2), Beta(2, 2), prevalence=0.3, n_test=250)
    Value(value=nan, reason='the classes do not differ')
    """

    value: float
    reason: str = ""


def setting_for(
    prevalence: float, n_test: int, n_val: int | None, val_prevalence: float, sampling: str, val_sampling: str = "fixed"
) -> Setting:
    alpha = share("prevalence", prevalence, ends=True)
    n = whole_number("n_test", n_test)
    base = val_share = share("val_prevalence", val_prevalence)
    binomial = one_of("sampling", sampling, ("fixed", "binomial")) == "binomial"
    if not binomial:
        alpha, base = positives(alpha, n) / n, positives(base, n) / n
    if n_val is None:
        return Setting(alpha, n, np.inf, np.inf, binomial, val_share, base)
    if val_sampling == "binomial":
        sizes = val_share * n_val, (1 - val_share) * n_val
        return Setting(alpha, n, *sizes, binomial, val_share, base, val_share * (1 - val_share) / n_val)
    n_pos = positives(val_share, whole_number("n_val", n_val, 2))
    if n_pos in (0, n_val):
        raise InputError(f"n_val={n_val} with val_prevalence={val_share:g} leaves a class empty. Raise n_val.")
    return Setting(alpha, n, n_pos, n_val - n_pos, binomial, n_pos / n_val, base)


def _classes(pos: Any, neg: Any) -> Classes:
    return Classes(as_family(pos), as_family(neg))


def region(pos: Any, neg: Any, min_gap: float = 0.25) -> Region:
    """Find the thresholds at which tpr - fpr is above `min_gap`.

    Parameters
    ----------
    pos, neg : Family or frozen scipy.stats distribution
    min_gap : float

    Returns
    -------
    Region

    Examples
    --------
    >>> from simstudy.families import Uniform
    >>> round(region(Uniform(0.4, 1), Uniform(0, 0.6)).lower, 9)
    0.15
    """
    min_gap = share("min_gap", min_gap)
    try:
        if isinstance(pos, Uniform) and isinstance(neg, Uniform):
            parts = [uniform_region(pos, neg, min_gap)]
        else:
            classes = _classes(pos, neg)
            parts = [(low, high) for low, high in region_parts(classes.gap, classes.edges, min_gap).tolist()]
    except NoTheory as reason:
        return Region(np.nan, np.nan, (), str(reason))
    return Region(parts[0][0], parts[-1][1], tuple(parts))


def predict(
    quantifier: Quantifier,
    pos: Any,
    neg: Any,
    *,
    prevalence: float,
    n_test: int,
    n_val: int | None = None,
    val_prevalence: float = 0.5,
    sampling: str = "fixed",
) -> Prediction:
    """Predict the bias, variance and MSE of a quantifier's unclipped estimate.

    Parameters
    ----------
    quantifier : Quantifier
        With its options, such as ``SCS(rates="known", counts="empirical")``.
    pos, neg : Family or frozen scipy.stats distribution
    prevalence, n_test, n_val, val_prevalence, sampling
        As in a study. Without `n_val`, the rates are known.

    Returns
    -------
    Prediction

    Notes
    -----
    The prediction is NaN, with a reason, in these cases:

    - SLD, ML, KDEy, DyS, HDy, and plug-ins other than a `WeightedSweep`, have no theory. Neither have the isotonic
      calibration, ``weights="kde"``, MS with smooth rates, and files of scores.
    - Fitted rates need the classes' own family, and that must not be the uniform.
    - Kernel curves fail on piled scores: where 12% of a class lie within a hundredth of the range of its central 98%.
    - Kernel curves, SORD, EDy, and the beta calibration outside OWS need scores that have a variance.
    - A gap of less than four standard errors is too small to divide by.
    - The greatest gap of a sweep must exceed `min_gap` by a standard error, or by three for the bias of a median.
    - MS and MS2 have no predicted bias with an optimal gap, and MSAll none if the gap changes its sign.
    - Within 0.02 of a prevalence of 0 or 1, OWS has no prediction. Nor have MS2, MSAll and FMM, if fewer than five
      validation scores are expected on the wrong side of the best threshold.
    - The weights of a `WeightedSweep` must not read the adjusted count, or follow the curves' noise closely enough to
      bias it by a fifth of its standard deviation.
    """
    if not isinstance(quantifier, Quantifier):
        raise InputError(f"{quantifier!r} is not a quantifier. Give one first, such as SCS().")
    setting = setting_for(prevalence, n_test, n_val, val_prevalence, sampling)
    try:
        bias, variance, why_no_bias = bias_and_variance(quantifier, _classes(pos, neg), setting)
    except NoTheory as reason:
        return Prediction(np.nan, np.nan, np.nan, str(reason))
    return Prediction(bias, variance, bias**2 + variance, why_no_bias)


def variance_bound(
    pos: Any,
    neg: Any,
    *,
    prevalence: float,
    n_test: int,
    n_val: int | None = None,
    val_prevalence: float = 0.5,
    sampling: str = "fixed",
) -> Value:
    """Return the variance below which no weighted sweep can go. The parameters are those of `predict`."""
    try:
        classes = _classes(pos, neg)
        setting = setting_for(prevalence, n_test, n_val, val_prevalence, sampling)
        return Value(float(bound(classes, setting)))
    except NoTheory as reason:
        return Value(np.nan, str(reason))


def optimal_gap(
    pos: Any,
    neg: Any,
    *,
    prevalence: float,
    n_test: int,
    n_val: int | None = None,
    val_prevalence: float = 0.5,
    rate_error: str = "empirical",
) -> Value:
    """Return the `min_gap` that gives SCS with step counts its least variance.

    `rate_error` is that of `SCS`; "fitted" is for a fit of each class's own family. See `predict` for the rest.
    """
    check_choice("rate_error", rate_error)
    try:
        classes = _classes(pos, neg)
        setting = setting_for(prevalence, n_test, n_val, val_prevalence, "fixed")
        return Value(best_gap(classes, setting, rate_error))
    except NoTheory as reason:
        return Value(np.nan, str(reason))


def sweep_weights(
    pos: Any,
    neg: Any,
    *,
    prevalence: float,
    n_test: int,
    n_val: int | None = None,
    val_prevalence: float = 0.5,
    min_gap: float = 0.25,
    sweeps: Mapping[str, WeightedSweep] | None = None,
) -> dict[str, Array]:
    """Return the weight that each sweep gives to each threshold, as a density.

    `sweeps` are your own, by name, each with its own options. The other parameters are those of `predict` and `region`.

    Returns
    -------
    dict of ndarray
        ``threshold``, and the densities ``SCS``, ``CS``, ``MS``, ``SORD``, ``FMM``, ``EDy``, ``optimal`` and yours; NaN
        for one that does not exist. Those of MS, SORD and FMM say how often the median is taken at each threshold.
    """
    setting = setting_for(prevalence, n_test, n_val, val_prevalence, "fixed")
    ends = np.concatenate([as_family(family).ppf(np.array([0.001, 0.999])) for family in (pos, neg)])
    edges = np.linspace(ends.min(), ends.max(), _WEIGHT_CELLS + 1)
    min_gap = share("min_gap", min_gap)
    steps: dict[str, Any] = {"rates": "empirical", "counts": "empirical", "min_gap": min_gap}
    weighed: dict[str, Quantifier | None] = {
        "SCS": SCS(**steps),
        "CS": CS(**steps),
        "MS": MS(min_gap=min_gap),
        "optimal": None,
    }
    weighed |= {"SORD": SORD(), "FMM": FMM(), "EDy": EDy()} | _checked_sweeps(sweeps or {})
    densities = {name: np.full(_WEIGHT_CELLS, np.nan) for name in weighed}
    with contextlib.suppress(NoTheory):
        classes = _classes(pos, neg)
        for name, quantifier in weighed.items():
            with contextlib.suppress(NoTheory), np.errstate(all="ignore"):
                densities[name] = _cell_weights(quantifier, classes, setting, edges) / np.diff(edges)
    return {"threshold": (edges[1:] + edges[:-1]) / 2} | densities


def _checked_sweeps(sweeps: Mapping[str, WeightedSweep]) -> dict[str, WeightedSweep]:
    for name, sweep in sweeps.items():
        if name in ("threshold", "optimal"):
            raise InputError(f"A sweep cannot be called {name!r}, as another array is. Give it another name.")
        if not isinstance(sweep, WeightedSweep):
            raise InputError(f"{name} is {sweep!r}. Give an instance of a subclass of WeightedSweep.")
    return dict(sweeps)


def _cell_weights(quantifier: Quantifier | None, classes: Classes, setting: Setting, edges: Array) -> Array:
    """Return the share of its weight between each two edges. None stands for the optimal weights."""
    setting = setting_of(quantifier, setting)
    if isinstance(quantifier, ContinuousSweep):
        return np.diff(weight_below(quantifier, classes, setting, edges))
    if isinstance(quantifier, Median):
        return np.diff(median_below(classes, setting, thresholds_of(quantifier, classes, setting), edges))
    if isinstance(quantifier, EDy):
        return np.diff(energy_weight_below(classes, edges))
    return optimal_weights(classes, setting, edges)
