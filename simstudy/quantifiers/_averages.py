"""Quantifiers that average a function of the scores."""

import numpy as np

from simstudy._utils.errors import one_of
from simstudy._utils.jit import kernel, summing
from simstudy._utils.types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._common.options import on_unit_support
from simstudy.quantifiers._common.posterior_based import PosteriorBased
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._common.thresholded import Thresholded
from simstudy.quantifiers._numerics.linear import class_sizes, variance_weights
from simstudy.quantifiers._numerics.posteriors import (
    Calibrating,
    class_posteriors,
    class_ratios,
    cross_fitted,
    density_ratios,
    isotonic_posteriors,
    posterior,
    unlabelled_posteriors,
    unlabelled_ratios,
)

PILOT_RANGE = (0.02, 0.98)  # OWS holds the estimate within it, when it first updates its weights
END_RANGE = (0.002, 0.998)  # and within this, when it updates them once more
_ROUNDING = 1e-13  # of the larger class mean


def _between(test: Array, pos: Array, neg: Array) -> Estimates:
    """Place the test mean between the class means, unless those differ by rounding alone."""
    gap = np.where(np.abs(pos - neg) > _ROUNDING * np.maximum(pos, neg), pos - neg, np.nan)
    return Estimates.of((test - neg) / gap, Status.ZERO_GAP)


@shared
def _class_means(validation: Validation, how: Calibrating) -> list[Array]:
    return [scores.mean(axis=1) for scores in class_posteriors(validation, how)]


@options
class PCC(PosteriorBased):
    """Probabilistic classify and count: the mean test probability. Biased under shift.

    Parameters
    ----------
    calibrate : {"none", "beta", "bcts", "isotonic", "known"}
        Take the scores as probabilities; calibrate them by a logistic regression on log s and -log(1 - s), or on s
        and s² for real scores; by one on their logit (bias-corrected temperature scaling); by isotonic regression;
        or, in a study, use the true posteriors.
    support : {"unit", "real"}, optional
        By default "unit" if all validation scores lie in [0, 1].

    References
    ----------
    Bella, A., Ferri, C., Hernández-Orallo, J. and Ramírez-Quintana, M. J. (2010). Quantification via probability
    estimators. IEEE International Conference on Data Mining, 737-742.

    Kull, M., Silva Filho, T. and Flach, P. (2017). Beta calibration: a well-founded and easily implemented improvement
    on logistic calibration for binary classifiers. AISTATS, PMLR 54, 623-631.

    Examples
    --------
    >>> from simstudy.quantifiers import PCC
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> round(PCC().fit_scores(scores, labels).aggregate(test), 2)
    0.4

    The estimate is drawn towards the validation share of 1/2. `PACC` corrects that.
    """

    support: str | None = None
    calibrate: str = "none"

    def _needs_all_classes(self, validation: Validation) -> bool:
        return self.calibrate != "none"

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        return Estimates.of(unlabelled_posteriors(batch, how).mean(axis=1), Status.NO_VALUE)


@options
class PACC(PosteriorBased):
    """The mean test probability, placed between the two classes' means. It takes the options of `PCC`.

    `SMM` is another name for it.

    References
    ----------
    Bella, A., Ferri, C., Hernández-Orallo, J. and Ramírez-Quintana, M. J. (2010). Quantification via probability
    estimators. IEEE International Conference on Data Mining, 737-742.

    Examples
    --------
    >>> from simstudy.quantifiers import PACC
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> round(PACC().fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    support: str | None = None
    calibrate: str = "none"

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        return _between(unlabelled_posteriors(batch, how).mean(axis=1), *_class_means(batch.validation, how))

    def _score_function(self, batch: Batch) -> list[Array]:
        how = self._calibrating(batch.validation.unit)
        if how.method == "isotonic" and min(class_sizes(batch.validation, None)) > 1:  # it overfits, as OWS does
            folds, pos, neg = cross_fitted(batch.validation, how)
            return [pos, neg, np.mean([isotonic_posteriors(rest, batch.test) for rest in folds], axis=0)]
        return [*class_posteriors(batch.validation, how), unlabelled_posteriors(batch, how)]


@options
class OWS(PosteriorBased, Thresholded):
    """The optimally weighted sweep: `PACC` on the posterior that gives the least variance.

    It stays consistent when the calibration model is wrong.

    Parameters
    ----------
    calibrate : {"beta", "bcts", "known"}
        Where the density ratio comes from; see `PCC`. Real scores are calibrated by their ranks among the validation
        scores.
    support : {"unit", "real"}, optional
        As for `PCC`.

    References
    ----------
    The manual, ``docs/quantifiers.md``, under "Definitions", defines it. It is a ratio estimator, on the beta
    calibration:

    Vaz, A. F., Izbicki, R. and Stern, R. B. (2019). Quantification under prior probability shift: the ratio estimator
    and its extensions. Journal of Machine Learning Research, 20(79), 1-33.

    Kull, M., Silva Filho, T. and Flach, P. (2017). Beta calibration: a well-founded and easily implemented improvement
    on logistic calibration for binary classifiers. AISTATS, PMLR 54, 623-631.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import beta
    >>> from simstudy.quantifiers import OWS
    >>> pos = beta(4, 2).ppf(np.linspace(0.005, 0.995, 100))
    >>> neg = beta(2, 4).ppf(np.linspace(0.005, 0.995, 100))
    >>> scores, labels = np.r_[pos, neg], np.repeat([1, 0], 100)
    >>> test = np.r_[pos, neg, neg, neg]  # a quarter are positive
    >>> sweep = OWS().fit_scores(scores, labels)
    >>> round(sweep.aggregate(test), 2)
    0.25
    >>> [round(end, 2) for end in sweep.interval(test)]
    [0.15, 0.35]
    """

    support: str | None = None
    calibrate: str = "beta"

    def _check_options(self) -> None:
        one_of("calibrate", self.calibrate, ("beta", "bcts", "known"))
        super()._check_options()

    def _calibrating(self, unit: bool) -> Calibrating:
        # A parabola in the scores turns down in a long tail, and gives the highest scores to the negatives.
        on_ranks = self.calibrate == "beta" and not on_unit_support(self.support, unit)
        return Calibrating("ranks", unit=False) if on_ranks else super()._calibrating(unit)

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        _, estimates = _settled(batch, how)
        return estimates

    def _score_function(self, batch: Batch) -> list[Array]:
        validation = batch.validation
        how = self._calibrating(validation.unit)
        priors, _ = _settled(batch, how)
        prior = priors[:, None]
        if how.method == "known" or min(class_sizes(validation, None)) < 2:  # one score cannot be held out
            samples = *class_ratios(validation, how), unlabelled_ratios(batch, how)
            return [posterior(ratios, prior) for ratios in samples]
        # On the scores that it was fitted to, g parts the classes too well. So each fold gets the g of the others.
        folds, pos, neg = cross_fitted(validation, how)
        test = np.mean([posterior(density_ratios(rest, how, batch.test), prior) for rest in folds], axis=0)
        return [posterior(pos, prior), posterior(neg, prior), test]


def _best_prior(batch: Batch, alpha: Array) -> Array:
    a, b = variance_weights(alpha, batch.test_size, *class_sizes(batch.validation, None))
    return a / (a + b)


@shared
def _settled(batch: Batch, how: Calibrating) -> tuple[Array, Estimates]:
    """Return each row's last prior, and its estimate."""
    pilot = _weighted(batch, how, _best_prior(batch, np.array([0.5])))
    prior = _best_prior(batch, pilot.value.clip(*PILOT_RANGE))
    estimates = _weighted(batch, how, prior)
    # Near 0 and 1 the best weights change fast. Without a further update, the MSE there is half as large again.
    at_end = (estimates.value < PILOT_RANGE[0]) | (estimates.value > PILOT_RANGE[1])
    if at_end.any():
        prior = np.where(at_end, _best_prior(batch, estimates.value.clip(*END_RANGE)), prior)
        estimates = _weighted(batch, how, prior)
    return prior, estimates


def _weighted(batch: Batch, how: Calibrating, prior: Array) -> Estimates:
    """Return PACC on the posteriors under each row's prior."""
    odds_against = (1 - prior) / prior
    samples = unlabelled_ratios(batch, how), *class_ratios(batch.validation, how)
    test, pos, neg = (_mean_posteriors(ratios, odds_against) for ratios in samples)
    return _between(test, pos, neg)


@summing
def _mean_posterior(ratios: Array, odds_against: float) -> float:
    total = 0.0
    for i in range(len(ratios)):
        total += ratios[i] / (ratios[i] + odds_against)
    return total / len(ratios)


@kernel
def _mean_posteriors(ratios: Array, odds_against: Array) -> Array:
    """Return each row's mean posterior, without storing the posteriors. Either argument may have one row for all."""
    means = np.empty(max(len(ratios), len(odds_against)))
    for row in range(len(means)):
        means[row] = _mean_posterior(ratios[row % len(ratios)], odds_against[row % len(odds_against)])
    return means
