"""Quantifiers that maximise the likelihood of the test scores."""

import math
from typing import NamedTuple

import numpy as np

from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy._utils.errors import InputError, is_number
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._common.inputs import LARGEST_SCORE
from simstudy.quantifiers._common.options import on_unit_support
from simstudy.quantifiers._common.posterior_based import PosteriorBased
from simstudy.quantifiers._common.rate_based import RateBased
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._common.warning_signs import Unsmoothed
from simstudy.quantifiers._numerics.curves import Curves
from simstudy.quantifiers._numerics.densities import from_densities
from simstudy.quantifiers._numerics.mixing_weight import LIKELIHOOD, best_weight
from simstudy.quantifiers._numerics.optimal_weights import optimal_estimate
from simstudy.quantifiers._numerics.posteriors import (
    Calibrating,
    class_posteriors,
    log_density_ratio,
    posterior,
    ratio_from_log,
    unlabelled_posteriors,
)
from simstudy.quantifiers._numerics.priors import ESTIMATE, estimated_prior, of_both_classes, refutes_prior
from simstudy.quantifiers._numerics.rates import RateModel, class_bandwidths, class_models, rate_curves
from simstudy.quantifiers._numerics.smoothing import density_curves, resolvable

_ROUNDING = 1e-12  # of the prior


@options
class SLD(PosteriorBased):
    """The prevalence that maximises the likelihood, given posteriors (Saerens, Latinne and Decaestecker).

    It is the limit of their EM algorithm, found as a root. `EMQ` is another name for it.

    Parameters
    ----------
    prior : float or "estimate", optional
        The share of positives that the classifier assumed, if `calibrate` is "none". ``"estimate"`` finds the one at
        which SLD gives the validation share on the validation scores. After `fit`, the default is the training share,
        or the estimate if the classifier came fitted or may weigh its classes. After `fit_scores`, it is the validation
        share.
    calibrate, support
        As for `PCC`.

    Notes
    -----
    For posteriors s under the prior π, it is the α in [0, 1] that maximises Σ log(α s / π + (1 - α)(1 - s) / (1 - π)).
    The prior belongs to whatever made the scores, so in studies and in ``quantify`` the default depends on their
    source:

    - A classifier: its training shares. The prior is estimated if the classifier came fitted; if any part of it has
      class weights, set priors or resampling; or if it is from another package than scikit-learn, XGBoost, LightGBM and
      CatBoost.
    - A family: 1/2, unless both classes have the attribute ``prior``.
    - A file: its class shares. The prior is estimated if the scores contradict those, as when the file has a fixed
      number of items per class.
    - ``scenario=gaussian``, your own scenario, or a fitted calibration: the validation shares.

    Estimating the prior is BCTS with its slope held at 1. Scores that are too confident, or not confident enough, still
    bias SLD, and `calibrate` corrects those.

    References
    ----------
    Saerens, M., Latinne, P. and Decaestecker, C. (2002). Adjusting the outputs of a classifier to new a priori
    probabilities: a simple procedure. Neural Computation, 14(1), 21-41.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import beta
    >>> from simstudy.quantifiers import SLD
    >>> pos = beta(4, 2).ppf(np.linspace(0.005, 0.995, 100))
    >>> neg = beta(2, 4).ppf(np.linspace(0.005, 0.995, 100))
    >>> scores, labels = np.r_[pos, neg], np.repeat([1, 0], 100)
    >>> test = np.r_[pos, neg, neg, neg]  # a quarter are positive

    These scores are not posteriors, so SLD is off until they are calibrated:

    >>> round(SLD().fit_scores(scores, labels).aggregate(test), 2)
    0.16
    >>> round(SLD(calibrate="beta").fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    description = Description("expectation maximisation of the prior", [citations.SAERENS_2002])

    support: str | None = None
    calibrate: str = "none"
    prior: float | str | None = None

    def _check_options(self) -> None:
        super()._check_options()
        if self.prior is None:
            return
        if self.prior != ESTIMATE and not (is_number(self.prior) and 0 < float(self.prior) < 1):
            raise InputError(f"prior={self.prior!r:.60} is not allowed. Give a number in (0, 1), or {ESTIMATE}.")
        if self.calibrate != "none":
            raise InputError("prior has no effect on calibrated scores. Remove it, or set calibrate='none'.")

    def _prior_for(self, validation: Validation) -> float | str:
        """Return the prevalence under which the scores, once calibrated, are posteriors, or ESTIMATE."""
        if self.calibrate != "none":
            return validation.share
        return self.prior or validation.prior or validation.share

    def _needs_all_classes(self, validation: Validation) -> bool:
        return self._prior_for(validation) in (ESTIMATE, 0, 1)

    def _prior_is_refuted(self, validation: Validation) -> bool:
        prior = self._prior_for(validation)
        if self.prior is not None or self.calibrate != "none" or isinstance(prior, str):
            return False
        counts = np.array([validation.pos.size, validation.neg.size])
        return refutes_prior(
            of_both_classes(validation.pos[0], validation.neg[0]), counts, np.array([prior, 1 - prior])
        )

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        prior = self._prior_for(batch.validation)
        priors = _estimated_prior(batch.validation) if isinstance(prior, str) else float(prior)
        return _most_likely(unlabelled_posteriors(batch, how), priors)


@shared
def _estimated_prior(validation: Validation) -> Array:
    posteriors = of_both_classes(validation.pos, validation.neg)
    return estimated_prior(posteriors, np.array([validation.share, 1 - validation.share]))[:, 0]


@options
class ML(RateBased):
    """The prevalence that maximises the likelihood, given the two class densities.

    Parameters
    ----------
    rates, bandwidth, kernel, support, boundary
        As for `SCS`, except that step curves have no density.

    References
    ----------
    The manual, ``docs/reference/quantifiers.md``.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import beta
    >>> from simstudy.quantifiers import ML
    >>> pos = beta(4, 2).ppf(np.linspace(0.005, 0.995, 100))
    >>> neg = beta(2, 4).ppf(np.linspace(0.005, 0.995, 100))
    >>> scores, labels = np.r_[pos, neg], np.repeat([1, 0], 100)
    >>> test = np.r_[pos, neg, neg, neg]  # a quarter are positive
    >>> round(ML().fit_scores(scores, labels).aggregate(test), 2)
    0.24
    >>> round(ML(rates="beta").fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    description = Description("maximum likelihood on class densities", [citations.SIMSTUDY])

    rates: str = "kernel"

    _inverted = False  # it comes close to OWS, and has its interval

    def _check_options(self) -> None:
        if self.rates == "empirical":
            raise InputError("rates='empirical' has no density. Give ML kernel, a family name or known.")
        super()._check_options()

    def _estimate(self, batch: Batch) -> Estimates:
        model = self._rate_model(batch.validation.unit)
        if model.smoothing is None:
            pos, neg, fitted = class_models(batch.validation, model.name)
            posteriors = posterior(ratio_from_log(log_density_ratio(pos, neg, batch.test)), 0.5)
        else:
            posteriors, fitted = _kernel_posteriors(batch, model)
        return _most_likely(posteriors, 0.5).unless(~fitted, Status.FIT_FAILED)

    def _with_steps(self, batch: Batch) -> Unsmoothed:
        linear = optimal_estimate(batch, on_unit_support(self.support, batch.validation.unit))
        return Unsmoothed(linear.value.clip(0, 1), linear.standard_error(), "Use OWS.")


@options
class KDEy(PosteriorBased):
    """KDEy-ML: the prevalence that maximises the likelihood, given a kernel density of each class's probabilities.

    Parameters
    ----------
    bandwidth : float
        The bandwidth of a Gaussian kernel on the pair of probabilities (1 - s, s), as in QuaPy. On the score s alone,
        the kernel's standard deviation is `bandwidth` / √2. It is not cut off at 0 and 1.
    calibrate, support
        As for `PCC`. With ``support="real"`` it takes any scores; choose a bandwidth on their scale.

    Notes
    -----
    The bandwidth stays the same however large the samples are, so KDEy keeps a slight bias. Those of `ML` shrink. The
    densities are computed on a lattice, which moves an estimate by up to 5 × 10⁻⁴.

    References
    ----------
    Moreo, A., González, P. and del Coz, J. J. Kernel density estimation for multiclass quantification.
    arXiv:2401.00490.

    Examples
    --------
    >>> from simstudy.quantifiers import KDEy
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> round(KDEy(bandwidth=0.05).fit_scores(pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]).aggregate(test), 2)
    0.25
    """

    description = Description("maximum likelihood on kernel densities", [citations.MOREO_2024])

    support: str | None = None
    calibrate: str = "none"
    bandwidth: float = 0.1

    def _check_options(self) -> None:
        super()._check_options()
        if not (is_number(self.bandwidth) and 0 < self.bandwidth < LARGEST_SCORE):
            raise InputError(f"bandwidth={self.bandwidth!r} is not allowed. Give a number above 0, such as 0.1.")

    def _needs_unit(self, unit: bool) -> bool:
        return self.support != "real" and super()._needs_unit(unit)

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        pos, neg = _class_densities(batch.validation, how, self.bandwidth / math.sqrt(2))
        test = _in_order(unlabelled_posteriors(batch, how), how)
        f_pos, f_neg = (own.curves.at(test, density=True) for own in (pos, neg))
        posteriors = from_densities(test, f_pos, f_neg, pos.scores, neg.scores, pos.widths, neg.widths, True)
        return _most_likely(posteriors, 0.5).unless((pos.widths == 0) | (neg.widths == 0), Status.FIT_FAILED)


class _Density(NamedTuple):
    scores: Array
    widths: Array  # 0 where the bandwidth is lost in the rounding of the scores
    curves: Curves


def _in_order(posteriors: Array, how: Calibrating) -> Array:
    """Sort calibrated scores. Those of a failed fit become 0, as the kernels cannot take NaN."""
    return posteriors if how.method == "none" else np.sort(np.nan_to_num(posteriors))


@shared
def _class_densities(validation: Validation, how: Calibrating, width: float) -> list[_Density]:
    densities = []
    for posteriors in class_posteriors(validation, how):
        scores = _in_order(posteriors, how)
        widths = resolvable(scores, np.full(len(scores), width))
        densities.append(_Density(scores, widths, density_curves(scores, widths)))
    return densities


def _kernel_posteriors(batch: Batch, model: RateModel) -> tuple[Array, Array]:
    """Return the test scores' posteriors under a prior of 1/2, and the rows in which both classes have a density."""
    assert model.smoothing is not None
    validation = batch.validation
    h_pos, h_neg = class_bandwidths(validation, model.smoothing)
    f_pos, f_neg = (curves.at(batch.test, density=True) for curves in rate_curves(validation, model))
    gaussian = model.smoothing.kernel == "gaussian"
    posteriors = from_densities(batch.test, f_pos, f_neg, validation.pos, validation.neg, h_pos, h_neg, gaussian)
    return posteriors, (h_pos > 0) & (h_neg > 0)


def _most_likely(posteriors: Array, prior: float | Array) -> Estimates:
    """Take one prior for all rows, or one for each."""
    return Estimates.of(_best_prevalences(posteriors, np.full(len(posteriors), prior)), Status.FLAT_OBJECTIVE)


@kernel
def _best_prevalences(posteriors: Array, priors: Array) -> Array:
    """Return each row's α in [0, 1] that maximises Σ log(α s / prior + (1 - α)(1 - s) / (1 - prior)).

    Times prior (1 - prior), each term is ``base + α * difference``. If every posterior s equals the prior, the
    likelihood is flat, and the estimate is NaN.
    """
    rows, n = posteriors.shape
    estimates = np.full(rows, np.nan)
    base, difference = np.empty(n), np.empty(n)
    no_target = base[:0]
    for row in range(rows):
        s, prior = posteriors[row], priors[row]
        informative = 0
        for i in range(n):
            base[i] = (1 - s[i]) * prior
            difference[i] = s[i] * (1 - prior) - base[i]
            informative += abs(s[i] - prior) > _ROUNDING * prior
        if informative:
            estimates[row] = best_weight(LIKELIHOOD, base, difference, no_target, 0.5)
    return estimates
