"""Scores as density ratios and as posterior probabilities."""

from typing import NamedTuple

import numpy as np

from simstudy._utils.types import Array
from simstudy.families import Family
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._numerics.isotonic import interpolated, isotonic_knots
from simstudy.quantifiers._numerics.logistic import Calibrator, fit_calibrator
from simstudy.quantifiers._numerics.rates import EMPIRICAL, mid_ranks, rate_table

_FOLDS = 5
_LARGEST_LOG_RATIO = 200


class Calibrating(NamedTuple):
    """The `calibrate` option, or ``"ranks"``: a parabola in the mid-ranks among the validation scores."""

    method: str
    unit: bool


def log_density_ratio(pos: Family, neg: Family, scores: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return pos.logpdf(scores) - neg.logpdf(scores)


def ratio_from_log(log_ratio: Array) -> Array:
    """Return f⁺/f⁻, kept finite. A score that neither class can give says nothing, so its ratio is 1."""
    ratio = np.exp(log_ratio.clip(-_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO))
    ratio[np.isnan(ratio)] = 1
    return ratio


def posterior(ratio: Array, prior: float | Array) -> Array:
    return ratio / (ratio + (1 - prior) / prior)


def _predictor(validation: Validation, how: Calibrating, scores: Array) -> Array:
    return mid_ranks(validation, scores) if how.method == "ranks" else scores


@shared
def _calibrator(validation: Validation, how: Calibrating) -> Calibrator:
    pos, neg = (_predictor(validation, how, scores) for scores in (validation.pos, validation.neg))
    return fit_calibrator(pos, neg, how.unit, how.method == "bcts")


def calibration_failed(validation: Validation, how: Calibrating) -> Array:
    return np.isnan(_calibrator(validation, how).coefficients[:, 0])


def density_ratios(validation: Validation, how: Calibrating, scores: Array) -> Array:
    if how.method == "known":
        assert validation.known is not None
        return ratio_from_log(log_density_ratio(*validation.known, scores))
    return ratio_from_log(_calibrator(validation, how).log_ratio(_predictor(validation, how, scores)))


@shared
def class_ratios(validation: Validation, how: Calibrating) -> tuple[Array, Array]:
    return density_ratios(validation, how, validation.pos), density_ratios(validation, how, validation.neg)


def _fitted_values(validation: Validation, how: Calibrating, scores: Array) -> Array:
    if how.method == "isotonic":
        return isotonic_posteriors(validation, scores)
    return density_ratios(validation, how, scores)


@shared
def cross_fitted(validation: Validation, how: Calibrating) -> tuple[list[Validation], Array, Array]:
    """Return the validation set without each fold, and both classes' values from the fit that left them out.

    The values are density ratios or, for the isotonic calibration, posteriors.
    """
    pos, neg = validation.pos, validation.neg
    count = min(_FOLDS, pos.shape[1], neg.shape[1])
    # The scores are sorted, so assigning them in turn would make the folds more alike than chance does.
    rng = np.random.default_rng(0)
    pos_folds = rng.permutation(pos.shape[1]) % count
    neg_folds = rng.permutation(neg.shape[1]) % count
    rests = []
    pos_values, neg_values = np.empty(pos.shape), np.empty(neg.shape)
    for fold in range(count):
        held_pos, held_neg = pos_folds == fold, neg_folds == fold
        rest = Validation(pos.compress(~held_pos, axis=1), neg.compress(~held_neg, axis=1), validation.unit)
        pos_values[:, held_pos] = _fitted_values(rest, how, pos.compress(held_pos, axis=1))
        neg_values[:, held_neg] = _fitted_values(rest, how, neg.compress(held_neg, axis=1))
        rests.append(rest)
    return rests, pos_values, neg_values


@shared
def unlabelled_ratios(batch: Batch, how: Calibrating) -> Array:
    return density_ratios(batch.validation, how, batch.test)


@shared
def _isotonic(validation: Validation) -> tuple[Array, Array]:
    table = rate_table(validation, EMPIRICAL)
    n_pos, n_neg = validation.pos.shape[1], validation.neg.shape[1]
    return isotonic_knots(table.thresholds, table.count, table.tpr / n_neg, table.fpr / n_pos)


def isotonic_posteriors(validation: Validation, scores: Array) -> Array:
    return interpolated(*_isotonic(validation), scores)


@shared
def class_posteriors(validation: Validation, how: Calibrating) -> tuple[Array, Array]:
    """Return the calibrated scores of both classes, under the validation share. They need not be sorted."""
    if how.method in ("none", "isotonic"):
        return posteriors_of(validation, how, validation.pos), posteriors_of(validation, how, validation.neg)
    pos, neg = class_ratios(validation, how)
    return posterior(pos, validation.share), posterior(neg, validation.share)


def posteriors_of(validation: Validation, how: Calibrating, scores: Array) -> Array:
    if how.method == "isotonic":
        return isotonic_posteriors(validation, scores)
    return scores if how.method == "none" else posterior(density_ratios(validation, how, scores), validation.share)


@shared
def unlabelled_posteriors(batch: Batch, how: Calibrating) -> Array:
    if how.method in ("none", "isotonic"):
        return posteriors_of(batch.validation, how, batch.test)
    return posterior(unlabelled_ratios(batch, how), batch.validation.share)
