"""EDy as a sweep over all thresholds, with the weights Δ² dθ.

Its bias is (1 - α) P⁻/n⁻ - α P⁺/n⁺, where for each class P = ∫ F (1 - F) dθ / ∫ Δ² dθ - 2 Var g.
"""

import numpy as np
from scipy.interpolate import PchipInterpolator

from simstudy._utils.types import Array
from simstudy.quantifiers import EDy
from simstudy.quantifiers._numerics.rates import ROUNDING
from simstudy.theory._classes import Classes, Setting


def _cell_weights(classes: Classes) -> Array:
    classes.check_variances()
    classes.check_difference()
    weights = classes.gap(classes.middles) ** 2 * np.diff(classes.edges)
    return weights / weights.sum()


def energy_weight_below(classes: Classes, thresholds: Array) -> Array:
    totals = np.r_[0, np.cumsum(_cell_weights(classes))]
    return PchipInterpolator(classes.edges, totals)(thresholds.clip(classes.edges[0], classes.edges[-1]))


def energy_distance(quantifier: EDy, classes: Classes, setting: Setting) -> tuple[float, float]:
    """The weights come from the validation scores. To first order that adds no variance, but a bias."""
    gaps = classes.gap(classes.middles)
    divisors = np.where(np.abs(gaps) < ROUNDING, np.inf, gaps)
    rises = _cell_weights(classes) / divisors  # of g, whose class means differ by 1
    _, variances = classes.moments(np.cumsum(rises) - rises / 2)
    setting.check_denominator(1.0, variances)
    widths, rates = np.diff(classes.edges), np.array([classes.rate(side)(classes.middles) for side in range(2)])
    pos_pull, neg_pull = (rates * (1 - rates)) @ widths / (gaps**2 @ widths) - 2 * variances
    bias = (1 - setting.alpha) * neg_pull / setting.n_neg - setting.alpha * pos_pull / setting.n_pos
    return bias, np.array(setting.weights()) @ variances + setting.count_variance
