"""Bias and variance of a weighted mean of adjusted counts: SCS, CS, a `WeightedSweep`, and a single threshold."""

from typing import Any

import numpy as np
from scipy import optimize

from simstudy._utils.types import Array
from simstudy.families import Uniform
from simstudy.families._base import Parametric
from simstudy.quantifiers import FM, MS, MS2, TAC, WeightedSweep
from simstudy.quantifiers._batch import shared
from simstudy.quantifiers._continuous_sweeps import CS, LEAST_MASS, ContinuousSweep
from simstudy.quantifiers._counting import threshold_of
from simstudy.quantifiers._internals import count_smoothing_of, policy_of, rate_model_of
from simstudy.quantifiers._numerics.curves import family_curves
from simstudy.quantifiers._numerics.optimal_gap import POS_VARIANCES, best_gaps, fitted_ladders, variance_ladders
from simstudy.quantifiers._numerics.rates import EMPIRICAL, FITTED, ROUNDING, TRUE_CURVE_TOLERANCE, RateModel
from simstudy.quantifiers._numerics.smoothing import Smoothing
from simstudy.quantifiers._policies import CROSSING, GREATEST_GAP, Policy
from simstudy.theory._classes import Classes, NoTheory, Setting
from simstudy.theory._limiting_curves import FittedCurve, KernelCurve, StepCurve, Swept
from simstudy.theory._true_region import cut, region_parts, root
from simstudy.theory._users_weights import check_noise, own_weights


class Rates:
    """The limits of the estimated tpr and fpr."""

    def __init__(self, classes: Classes, model: RateModel, sizes: tuple[float, float]) -> None:
        self.classes = classes
        self.grid = classes.edges
        self.memo: dict[Any, Any] = {}
        self.curves: list[StepCurve] = [StepCurve(classes, 1), StepCurve(classes, 0)]
        if model.smoothing is not None and np.isfinite(sizes[0]):
            smooth = [KernelCurve(classes, 1 - side, sizes[side], model.smoothing) for side in range(2)]
            self.curves = [*smooth]
            # Smooth curves need fewer points, but reach some bandwidths past the scores.
            reach = max(curve.width for curve in smooth) * np.arange(1, 13) / 2
            self.grid = np.r_[self.grid[0] - reach[::-1], self.grid[::2], self.grid[-1] + reach]
        elif model.name in FITTED:
            self.curves = [FittedCurve(classes, side, FITTED[model.name]) for side in range(2)]
        self.on_grid = [curve.at(self.grid) for curve in self.curves]

    def gap(self, thresholds: Array) -> Array:
        return self.curves[0].at(thresholds) - self.curves[1].at(thresholds)


@shared
def _rates(classes: Classes, model: RateModel, sizes: tuple[float, float]) -> Rates:
    return Rates(classes, model, sizes)


def rates_of(classes: Classes, model: RateModel, setting: Setting) -> Rates:
    return _rates(classes, model, (setting.n_pos, setting.n_neg))


@shared
def stretches(rates: Rates, min_gap: float) -> tuple[Array, Array]:
    tpr, fpr = rates.on_grid
    parts = region_parts(rates.gap, rates.grid, min_gap, on_grid=tpr - fpr)
    return cut(parts, rates.grid)


@shared
def _ladder(classes: Classes) -> Array:
    return variance_ladders(*(family_curves(family, TRUE_CURVE_TOLERANCE) for family in classes.families))


@shared
def _fitted_ladder(classes: Classes) -> Array:
    pos, neg = classes.families
    if not (isinstance(pos, Parametric) and isinstance(neg, Parametric)) or Uniform in (type(pos), type(neg)):
        raise NoTheory("the delta method needs a regular fit of the classes' own family")
    return fitted_ladders(_ladder(classes), pos, neg)


def best_gap(classes: Classes, setting: Setting, rate_error: str) -> float:
    ladder = _ladder(classes)
    if not np.isfinite(ladder[0, POS_VARIANCES]).any():
        raise NoTheory("no threshold has a gap tpr - fpr above 0")
    of_rates = _fitted_ladder(classes) if rate_error == "fitted" else ladder
    sizes = (np.inf, np.inf) if rate_error == "none" else (setting.n_pos, setting.n_neg)
    return float(best_gaps(ladder, of_rates, np.array([setting.alpha]), setting.n_test, sizes)[0])


def least_gap(quantifier: MS | MS2 | ContinuousSweep, classes: Classes, setting: Setting) -> float:
    if isinstance(quantifier, MS2) or not isinstance(quantifier.min_gap, str):
        return float(quantifier.min_gap)
    return best_gap(classes, setting, quantifier.rate_error)


def region_margin(classes: Classes, setting: Setting, min_gap: float) -> float:
    """Return by how many of its standard errors the greatest gap lies above `min_gap`."""
    rates = classes.masses[:, ::-1].cumsum(axis=1).clip(0, 1)  # tpr and fpr, from the highest threshold down
    gaps = rates[0] - rates[1]
    at_greatest = rates[:, gaps.argmax()]
    with np.errstate(divide="ignore", invalid="ignore"):
        return (gaps.max() - min_gap) / setting.gap_error(at_greatest * (1 - at_greatest))


def check_region(classes: Classes, setting: Setting, min_gap: float) -> None:
    if 0 < region_margin(classes, setting, min_gap) < 1:
        raise NoTheory("the greatest gap is within a standard error of min_gap, so the region is mostly chance")


def _weighted(swept: Swept, setting: Setting, weights: Array) -> tuple[float, float]:
    """Put the limiting curves into the estimator, and add up the three samples' influences."""
    rates, count, lows, highs = swept
    middles = (lows + highs) / 2
    tpr, fpr = (curve.at(middles) for curve in rates)
    gap = tpr - fpr
    if np.abs(gap).min() < ROUNDING:
        raise NoTheory("tpr equals fpr at the threshold")
    adjusted = (count.at(middles) - fpr) / gap
    # The estimate's slopes in C. Those in tpr and fpr are, but for the sign, the shares AC and 1 - AC of these.
    slopes = weights / gap
    means, variances = count.moments(lows, highs, slopes)
    _, (pos_variance, _) = rates[0].moments(lows, highs, slopes * adjusted)
    _, (_, neg_variance) = rates[1].moments(lows, highs, slopes * (1 - adjusted))
    variance = (setting.alpha * variances[0] + (1 - setting.alpha) * variances[1]) / setting.n_test
    variance += setting.count_variance * (means[0] - means[1]) ** 2
    variance += pos_variance / setting.n_pos
    variance += neg_variance / setting.n_neg
    bias = weights @ adjusted - setting.alpha
    return (bias if abs(bias) > 1e-10 else 0.0), variance


def _count_curve(classes: Classes, setting: Setting, smoothing: Smoothing | None) -> StepCurve:
    """Return the curve of the test scores. Only the latest is kept: CS and SCS ask for it in turn."""
    key = (setting.alpha, setting.n_test, smoothing)
    latest_key, curve = classes.memo.get("count", (None, None))
    if latest_key != key:
        curve = StepCurve(classes, setting.alpha)
        if smoothing is not None and setting.n_test > 1:
            curve = KernelCurve(classes, setting.alpha, setting.n_test, smoothing)
        classes.memo["count"] = key, curve
    return curve


def _swept_by(quantifier: ContinuousSweep, classes: Classes, setting: Setting) -> Swept:
    rates = rates_of(classes, rate_model_of(quantifier, classes.unit), setting)
    lows, highs = stretches(rates, least_gap(quantifier, classes, setting))
    return Swept(
        rates.curves, _count_curve(classes, setting, count_smoothing_of(quantifier, classes.unit)), lows, highs
    )


def _stretch_weights(quantifier: ContinuousSweep, swept: Swept) -> Array:
    """Return each stretch's share of the sweep's weight."""
    _, count, lows, highs = swept
    weights = highs - lows
    if isinstance(quantifier, WeightedSweep):
        weights = own_weights(quantifier, swept)
    elif isinstance(quantifier, CS):
        edges = np.union1d(lows, highs)
        above = count.at(edges)
        weights = above[edges.searchsorted(lows)] - above[edges.searchsorted(highs)]
        if weights.sum() < LEAST_MASS:
            raise NoTheory("no test scores lie in the region")
    return weights / weights.sum()


def weight_below(quantifier: ContinuousSweep, classes: Classes, setting: Setting, thresholds: Array) -> Array:
    """Cut the region at these thresholds too, so that the weight between them is exact."""
    swept = _swept_by(quantifier, classes, setting)
    is_inside = swept.lows.searchsorted(thresholds) > swept.highs.searchsorted(thresholds, "right")
    lows, highs = (np.union1d(ends, thresholds[is_inside]) for ends in (swept.lows, swept.highs))
    weights = _stretch_weights(quantifier, swept._replace(lows=lows, highs=highs))
    return np.r_[0, np.cumsum(weights)][highs.searchsorted(thresholds, "right")]


def continuous_sweep(quantifier: ContinuousSweep, classes: Classes, setting: Setting) -> tuple[float, float]:
    if isinstance(quantifier, CS) and quantifier.weights != "curve":
        raise NoTheory("there is no theory for weights='kde'")
    check_region(classes, setting, least_gap(quantifier, classes, setting))
    swept = _swept_by(quantifier, classes, setting)
    bias, variance = _weighted(swept, setting, _stretch_weights(quantifier, swept))
    if isinstance(quantifier, WeightedSweep):
        check_noise(quantifier, swept, setting, variance)
    return bias, variance


def _greatest_gap_threshold(rates: Rates) -> float:
    tpr, fpr = rates.on_grid
    gaps = tpr - fpr
    best = int(gaps.argmax())
    top = np.flatnonzero(gaps > gaps[best] - ROUNDING)
    flat_top = tpr[top[0]] - tpr[top[-1]] > 1e-3
    if flat_top or best in (0, len(tpr) - 1):
        raise NoTheory("the gap has no single greatest value")
    low, high = rates.grid[best - 1], rates.grid[best + 1]
    found = optimize.minimize_scalar(lambda t: -rates.gap(np.array([low + t * (high - low)]))[0], bounds=(0, 1))
    return low + found.x * (high - low)


@shared
def _policy_threshold(rates: Rates, policy: int) -> float:
    if policy == GREATEST_GAP:
        return _greatest_gap_threshold(rates)
    of_tpr, of_fpr = (1, 1) if policy == CROSSING else (2, 0)  # tpr + fpr = 1, or 2 tpr = 1

    def excess(thresholds: Array) -> Array:
        return of_tpr * rates.curves[0].at(thresholds) + of_fpr * rates.curves[1].at(thresholds) - 1

    tpr, fpr = rates.on_grid
    after = int(np.argmax(of_tpr * tpr + of_fpr * fpr <= 1))
    return root(excess, rates.grid[after - 1], rates.grid[after])


def one_threshold(quantifier: TAC | Policy, classes: Classes, setting: Setting) -> tuple[float, float]:
    """Predict TAC or, with the threshold that it tends to, a policy."""
    rates = rates_of(classes, rate_model_of(quantifier, classes.unit), setting)
    if isinstance(quantifier, Policy):
        threshold = _policy_threshold(rates, policy_of(quantifier))
    else:
        threshold = threshold_of(quantifier)
    at = np.array([float(threshold)])
    prediction = _weighted(Swept(rates.curves, StepCurve(classes, setting.alpha), at, at), setting, np.ones(1))
    true_rates = classes.rates_at(threshold)
    setting.check_denominator(true_rates[0] - true_rates[1], true_rates * (1 - true_rates))
    return prediction


def at_validation_share(quantifier: FM, classes: Classes, setting: Setting) -> tuple[float, float]:
    """A threshold that varies with the validation counts adds nothing to first order: none has a bias."""
    return one_threshold(TAC(threshold=setting.val_share), classes, setting)


def true_stretches(classes: Classes, min_gap: float) -> tuple[Array, Array]:
    return stretches(_rates(classes, EMPIRICAL, (np.inf, np.inf)), min_gap)
