"""SORD, FMM and EDy as weighted sweeps over all thresholds."""

import numpy as np
from scipy.interpolate import PchipInterpolator

from simstudy._utils.types import Array
from simstudy.quantifiers import FMM, SORD, EDy
from simstudy.quantifiers._numerics.rates import ROUNDING
from simstudy.theory._classes import Classes, NoTheory, Setting
from simstudy.theory._median import Quantiles, median_below, median_variance


def _cell_weights(kind: type, classes: Classes, setting: Setting) -> Array:
    """Return the share of the method's weight in each cell of the grid: |Δ| dθ, |Δ| dG or Δ² dθ."""
    gap = np.abs(classes.gap(classes.middles))
    if kind is FMM:
        weights = gap * (np.array([setting.val_share, 1 - setting.val_share]) @ classes.masses)
    elif all(map(classes.has_variance, classes.masses)):
        weights = gap ** (2 if kind is EDy else 1) * np.diff(classes.edges)
    else:
        raise NoTheory("a few far scores decide the weights, as the scores have no variance")
    if gap.max() < 1e-9:
        raise NoTheory("the classes do not differ")
    return weights / weights.sum()


def _quantiles(kind: type, classes: Classes, setting: Setting) -> Quantiles:
    totals = np.r_[0, np.cumsum(_cell_weights(kind, classes, setting))]
    return lambda levels: np.interp(levels, totals, classes.edges)


def weight_below(kind: type, classes: Classes, setting: Setting, thresholds: Array) -> Array:
    """Return EDy's weight below each threshold or, for a median, the probability that it is taken there."""
    totals = np.r_[0, np.cumsum(_cell_weights(kind, classes, setting))]
    shares = PchipInterpolator(classes.edges, totals)(thresholds.clip(classes.edges[0], classes.edges[-1]))
    if kind is EDy:
        return shares
    return median_below(classes, setting, _quantiles(kind, classes, setting), shares)


def energy_distance(quantifier: EDy, classes: Classes, setting: Setting) -> tuple[float, float]:
    """The weights come from the validation scores. To first order that adds no variance, but a bias."""
    gaps = classes.gap(classes.middles)
    divisors = np.where(np.abs(gaps) < ROUNDING, np.inf, gaps)
    rises = _cell_weights(EDy, classes, setting) / divisors  # of g, whose class means differ by 1
    _, variances = classes.moments(np.cumsum(rises) - rises / 2)
    setting.check_denominator(1.0, variances)
    widths, rates = np.diff(classes.edges), np.array([classes.rate(side)(classes.middles) for side in range(2)])
    pos_pull, neg_pull = (rates * (1 - rates)) @ widths / (gaps**2 @ widths) - 2 * variances
    bias = (1 - setting.alpha) * neg_pull / setting.n_neg - setting.alpha * pos_pull / setting.n_pos
    return bias, np.array(setting.weights()) @ variances + setting.count_variance


def weighted_median(quantifier: SORD | FMM, classes: Classes, setting: Setting) -> tuple[float, float]:
    """Return no bias, as for MS, and the variance."""
    quantiles = _quantiles(type(quantifier), classes, setting)
    rates = classes.rates_at(classes.edges[np.abs(classes.gap(classes.edges)).argmax()])
    setting.check_denominator(rates[0] - rates[1], rates * (1 - rates))
    return np.nan, median_variance(classes, setting, quantiles)
