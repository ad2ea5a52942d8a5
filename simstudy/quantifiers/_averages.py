"""Quantifiers that average a function of the scores."""

import numpy as np

from simstudy._errors import one_of
from simstudy._jit import kernel, summing
from simstudy._types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._intervals import class_sizes, variance_weights
from simstudy.quantifiers._posteriors import (
    Calibrating,
    WithCalibration,
    class_posteriors,
    class_ratios,
    posterior,
    unlabelled_posteriors,
    unlabelled_ratios,
)
from simstudy.quantifiers._status import Estimates, Status

PILOT_RANGE, END_RANGE = (0.02, 0.98), (0.002, 0.998)


def _between(test: Array, pos: Array, neg: Array) -> Estimates:
    """Place the test mean between the class means, unless those differ by rounding alone."""
    gap = np.where(np.abs(pos - neg) > 1e-13 * np.maximum(pos, neg), pos - neg, np.nan)
    return Estimates.of((test - neg) / gap, Status.ZERO_GAP)


def _with_unit_gap(pos: Array, neg: Array) -> tuple[Array, Array]:
    gap = (pos.mean(axis=1) - neg.mean(axis=1))[:, None]
    return pos / gap, neg / gap


@shared
def _class_means(validation: Validation, how: Calibrating) -> list[Array]:
    return [scores.mean(axis=1) for scores in class_posteriors(validation, how)]


@options
class PCC(WithCalibration):
    """Probabilistic classify and count: the mean test probability. Biased under shift.

    Parameters
    ----------
    calibrate : {"none", "beta", "known"}
        Take the scores as probabilities; calibrate them by a logistic regression on log s and -log(1 - s), or on s
        and s² for real scores; or, in a study, use the true posteriors.
    support : {"unit", "real"}, optional
        By default "unit" if all validation scores lie in [0, 1].
    """

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        return Estimates.of(unlabelled_posteriors(batch, how).mean(axis=1), Status.NO_VALUE)


@options
class PACC(WithCalibration):
    """The mean test probability, placed between the two classes' means. It takes the options of `PCC`."""

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        return _between(unlabelled_posteriors(batch, how).mean(axis=1), *_class_means(batch.validation, how))

    def _score_function(self, batch: Batch) -> tuple[Array, Array]:
        return _with_unit_gap(*class_posteriors(batch.validation, self._calibrating(batch.validation.unit)))


@options
class OWS(WithCalibration):
    """The optimally weighted sweep: `PACC` on the posterior that gives the least variance.

    It stays consistent when the calibration model is wrong.

    Parameters
    ----------
    calibrate : {"beta", "known"}
        Where the density ratio comes from; see `PCC`.
    support : {"unit", "real"}, optional
        As for `PCC`.
    """

    calibrate: str = "beta"
    # g is fitted to the validation scores, so where the classes barely overlap its spread there is too low. The
    # allowance was chosen by simulation: 0 gave 90% coverage in the worst beta cell, and 1 gave 97.6% in another.
    _unseen_scores = 0.75

    def _check_options(self) -> None:
        one_of("calibrate", self.calibrate, ("beta", "known"))
        super()._check_options()

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        return _settled(batch, how)[1]

    def _score_function(self, batch: Batch) -> tuple[Array, Array]:
        how = self._calibrating(batch.validation.unit)
        prior = _settled(batch, how)[0][:, None]
        return _with_unit_gap(*(posterior(ratios, prior) for ratios in class_ratios(batch.validation, how)))


def _best_prior(batch: Batch, alpha: Array) -> Array:
    a, b = variance_weights(alpha, batch.test.shape[1], *class_sizes(batch.validation, None))
    return a / (a + b)


@shared
def _settled(batch: Batch, how: Calibrating) -> tuple[Array, Estimates]:
    """Return each row's last prior, and its estimate."""
    prior = _best_prior(batch, _weighted(batch, how, _best_prior(batch, np.array([0.5]))).value.clip(*PILOT_RANGE))
    estimates = _weighted(batch, how, prior)
    # Near 0 and 1 the best weights change fast. Without a further update, the MSE there is half as large again.
    at_end = (estimates.value < PILOT_RANGE[0]) | (estimates.value > PILOT_RANGE[1])
    if at_end.any():
        prior = np.where(at_end, _best_prior(batch, estimates.value.clip(*END_RANGE)), prior)
        estimates = _weighted(batch, how, prior)
    return prior, estimates


def _weighted(batch: Batch, how: Calibrating, prior: Array) -> Estimates:
    samples = unlabelled_ratios(batch, how), *class_ratios(batch.validation, how)
    return _between(*(_mean_posteriors(ratios, (1 - prior) / prior) for ratios in samples))


@summing
def _mean_posterior(ratios: Array, odds_against: float) -> float:
    total = 0.0
    for i in range(len(ratios)):
        total += ratios[i] / (ratios[i] + odds_against)
    return total / len(ratios)


@kernel
def _mean_posteriors(ratios: Array, odds_against: Array) -> Array:
    means = np.empty(max(len(ratios), len(odds_against)))
    for row in range(len(means)):
        means[row] = _mean_posterior(ratios[row % len(ratios)], odds_against[row % len(odds_against)])
    return means
