"""Bias and variance of the quantifiers that are functions of a few sample means."""

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._averages import OWS, PACC, PCC
from simstudy.quantifiers._batch import shared
from simstudy.quantifiers._counting import CC, Calibration, Mixed, calibrated, threshold_of
from simstudy.quantifiers._internals import calibration_of
from simstudy.quantifiers._numerics.logistic import fit_calibrator
from simstudy.quantifiers._numerics.optimal_weights import PILOT_RANGE
from simstudy.quantifiers._numerics.posteriors import Calibrating, log_density_ratio, posterior, ratio_from_log
from simstudy.quantifiers._numerics.rates import ROUNDING
from simstudy.theory._classes import Classes, NoTheory, Setting

_STEP = 1e-4  # in standard errors, for central differences
_MOST_ITEMS = 1e9  # stands in for an infinite validation set


def _sample_mean(means: Array, variances: Array, share: float, setting: Setting) -> tuple[float, float]:
    """Return the expectation and variance of a function's mean over an unlabelled set."""
    between = share * (1 - share) * (means[0] - means[1]) ** 2 if setting.binomial else 0.0
    mix = np.array([share, 1 - share])
    return mix @ means, (mix @ variances + between) / setting.n_test


def counted(quantifier: CC | Calibration | Mixed, classes: Classes, setting: Setting) -> tuple[float, float]:
    """Predict CC exactly, and Calibration and Mixed by the delta method."""
    rates = classes.rates_at(threshold_of(quantifier))
    spreads = rates * (1 - rates)
    count, count_variance = _sample_mean(rates, spreads, setting.alpha, setting)
    if isinstance(quantifier, CC):
        return count - setting.alpha, count_variance
    mixed = isinstance(quantifier, Mixed)
    if mixed:
        if abs(rates[0] - rates[1]) < ROUNDING:
            raise NoTheory("tpr equals fpr at the threshold")
        setting.check_denominator(rates[0] - rates[1], spreads)
    base, base_variance = _sample_mean(rates, spreads, setting.base_share, setting)
    of_rates = spreads[0] / setting.n_pos, spreads[1] / setting.n_neg
    errors = np.sqrt([count_variance, base_variance, *of_rates, setting.val_share_variance])
    # Eleven points: the five expectations, then each of them a step up, then each a step down.
    steps = _STEP * np.vstack([np.zeros(5), np.diag(errors), -np.diag(errors)])
    count, base, tpr, fpr, prior = (np.array([count, base, *rates, setting.val_share]) + steps).T
    if mixed:
        values = calibrated(base, tpr, fpr, prior) + (count - base) / (tpr - fpr)
    else:
        values = calibrated(count, tpr, fpr, prior)
    centre, up, down = values[0], values[1:6], values[6:]
    per_error = (up - down) / (2 * _STEP)
    return centre - setting.alpha, float((per_error**2).sum())


@shared
def _ratios(classes: Classes, how: Calibrating, sizes: tuple[float, float]) -> Array:
    """Return the true density ratio in each cell, or the one that the calibration tends to."""
    if how.method == "known":
        return ratio_from_log(log_density_ratio(*classes.families, classes.middles))
    scores = classes.middles[None]
    weights = (classes.masses * np.array(sizes)[:, None]).ravel()  # each class's expected items per cell
    if how.method == "ranks":
        pooled = np.array(sizes) @ classes.masses / sum(sizes)
        scores = (np.cumsum(pooled) - pooled / 2)[None]
    elif not all(map(classes.has_variance, classes.masses)):
        raise NoTheory("a few far scores decide the calibration, as the scores have no variance")
    calibrator = fit_calibrator(scores, scores, how.unit, how.method == "bcts", weights)
    return ratio_from_log(calibrator.log_ratio(scores))[0]


def averaged(quantifier: PCC | PACC | OWS, classes: Classes, setting: Setting) -> tuple[float, float]:
    """Predict PCC, PACC and OWS. To first order it does not matter that PACC's and OWS's function is estimated."""
    how = calibration_of(quantifier, classes.unit)
    if how.method == "isotonic":
        raise NoTheory("there is no theory for the isotonic calibration")
    g = classes.middles
    if how.method != "none":
        prior = setting.val_share
        if isinstance(quantifier, OWS):
            if not PILOT_RANGE[0] < setting.alpha < PILOT_RANGE[1]:
                raise NoTheory("near a prevalence of 0 or 1, the weights of OWS stay random")
            a, b = setting.weights()
            prior = a / (a + b)
        n_pos = min(setting.n_pos, _MOST_ITEMS * setting.val_share)
        n_neg = min(setting.n_neg, _MOST_ITEMS * (1 - setting.val_share))
        g = posterior(_ratios(classes, how, (n_pos, n_neg)), prior)
    means, variances = classes.moments(g)
    if isinstance(quantifier, PCC):
        if how.method in ("beta", "bcts"):
            raise NoTheory("there is no theory for PCC with an estimated calibration")
        if how.method == "known" and setting.val_share_variance:
            raise NoTheory("there is no theory for PCC with a random prior")
        mean, variance = _sample_mean(means, variances, setting.alpha, setting)
        return mean - setting.alpha, variance
    gap = means[0] - means[1]
    if abs(gap) < 1e-9:
        raise NoTheory("the classes' means are equal")
    setting.check_denominator(gap, variances)
    return 0.0, np.array(setting.weights()) @ variances / gap**2 + setting.count_variance
