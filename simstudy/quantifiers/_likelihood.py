"""Quantifiers that maximise the likelihood of the test scores."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError, share
from simstudy._utils.jit import helper, kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._averages import OWS
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._common.cautions import Unsmoothed
from simstudy.quantifiers._common.posterior_based import PosteriorBased
from simstudy.quantifiers._common.rate_based import RateBased
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._numerics.mixing_weight import best_weight
from simstudy.quantifiers._numerics.posteriors import (
    Calibrating,
    log_density_ratio,
    posterior,
    ratio_from_log,
    unlabelled_posteriors,
)
from simstudy.quantifiers._numerics.ranks import rank_of
from simstudy.quantifiers._numerics.rates import RateModel, class_bandwidths, class_models, rate_curves

_FAR_TAIL = 2e-3  # a kernel's height about 3.3 bandwidths from its score
_DECIDED = 60.0  # past this log ratio of the nearest kernels, the other scores cannot move a posterior off 0 or 1
_NEGLIGIBLE = 16  # a kernel whose log height is so far below that of the nearest is left out
_ROUNDING = 1e-12  # of the prior


@options
class SLD(PosteriorBased):
    """The prevalence that maximises the likelihood, given posteriors (Saerens, Latinne and Decaestecker).

    It is the limit of their EM algorithm, found as a root.

    Parameters
    ----------
    prior : float, optional
        The prevalence under which uncalibrated scores are posteriors. By default the validation share or, after
        `fit`, the training share.
    calibrate, support
        As for `PCC`.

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

    support: str | None = None
    calibrate: str = "none"
    prior: float | None = None

    def _check_options(self) -> None:
        super()._check_options()
        if self.prior is None:
            return
        share("prior", self.prior)
        if self.calibrate != "none":
            raise InputError("prior has no effect on calibrated scores. Remove it, or set calibrate='none'.")

    def fit(self, X: Any, y: ArrayLike, *, base: Any = None, groups: ArrayLike | None = None) -> Self:
        """Fit as any `Quantifier` does, and warn if the classifier's training share is unknown."""
        super().fit(X, y, base=base, groups=groups)
        if self._validation.training_share is None and self.prior is None and self.calibrate == "none":
            self._warn(
                f"SLD assumes that the classifier was trained at the validation share, {self._validation.share:.3g}. "
                "If it was not, the estimates are wrong: give its training share as prior."
            )
        return self

    def _needs_both_classes(self, validation: Validation) -> bool:
        return self.calibrate != "none" or not (self.prior or validation.training_share)

    def _prior_of(self, validation: Validation) -> float:
        """Return the prevalence under which the scores, once calibrated, are posteriors."""
        if self.calibrate != "none":
            return validation.share
        return float(self.prior or validation.training_share or validation.share)

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        values = _most_likely(unlabelled_posteriors(batch, how), self._prior_of(batch.validation))
        return Estimates.of(values, Status.FLAT_OBJECTIVE)


@options
class ML(RateBased):
    """The prevalence that maximises the likelihood, given the two class densities.

    Parameters
    ----------
    rates, bandwidth, kernel, support, boundary
        As for `SCS`, except that step curves have no density.

    References
    ----------
    The manual, ``docs/quantifiers.md``, under "Definitions".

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

    support: str | None = None
    rates: str = "kernel"
    bandwidth: float | str = "plugin"
    kernel: str = "gaussian"
    boundary: str = "truncate"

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
        return Estimates.of(_most_likely(posteriors, 0.5), Status.FLAT_OBJECTIVE).unless(~fitted, Status.FIT_FAILED)

    def _with_steps(self, batch: Batch) -> Unsmoothed:
        linear = OWS(support=self.support)._linear_estimate(batch)
        return Unsmoothed(linear.value.clip(0, 1), linear.standard_error(), "Use OWS.")


def _kernel_posteriors(batch: Batch, model: RateModel) -> tuple[Array, Array]:
    """Return the test scores' posteriors under a prior of 1/2, and the rows in which both classes have a density."""
    assert model.smoothing is not None
    validation = batch.validation
    h_pos, h_neg = class_bandwidths(validation, model.smoothing)
    f_pos, f_neg = (curves.at(batch.test, density=True) for curves in rate_curves(validation, model))
    gaussian = model.smoothing.kernel == "gaussian"
    posteriors = _from_densities(batch.test, f_pos, f_neg, validation.pos, validation.neg, h_pos, h_neg, gaussian)
    return posteriors, (h_pos > 0) & (h_neg > 0)


@helper
def _nearest(sample: Array, width: float, x: float) -> float:
    """Return the distance from x to the nearest of the sorted scores, in bandwidths: one of the two around its rank."""
    low = rank_of(sample, x)
    return min(abs(x - sample[max(low - 1, 0)]), abs(x - sample[min(low, len(sample) - 1)])) / width


@helper
def _tied_run(sample: Array, i: int, direction: int) -> int:
    """Count the scores from place i on, in one direction, that equal the one there.

    A look at the neighbour settles the usual case. Otherwise a bisection finds the end of the run, however long it is.
    """
    if not 0 <= i + direction < len(sample) or sample[i + direction] != sample[i]:
        return 1
    if direction < 0:
        return i + 1 - rank_of(sample, sample[i])
    return rank_of(sample, np.nextafter(sample[i], np.inf)) - i


@helper
def _relative_density(sample: Array, width: float, x: float, nearest: float) -> float:
    """Return the mean height at x of the scores' Gaussian kernels, over that of the nearest score's kernel.

    It walks outwards from x on both sides, a run of ties at a time, until the kernels are negligible. The nearest score
    adds 1 to the sum, which therefore cannot underflow.
    """
    low = rank_of(sample, x)
    total = 0.0
    for i, direction in ((low - 1, -1), (low, 1)):
        while 0 <= i < len(sample):
            excess = (((x - sample[i]) / width) ** 2 - nearest**2) / 2
            if not excess < _NEGLIGIBLE:
                break
            repeats = _tied_run(sample, i, direction)
            total += repeats * math.exp(-excess)
            i += direction * repeats
    return total / len(sample)


@helper
def _tail_log_ratio(pos: Array, h_pos: float, neg: Array, h_neg: float, x: float) -> float:
    """Return the log ratio of two Gaussian kernel densities, also where both would underflow.

    The ratio of each class's nearest kernel is taken in logs. The other scores add a moderate factor to it.
    """
    to_pos, to_neg = _nearest(pos, h_pos, x), _nearest(neg, h_neg, x)
    log_ratio = (to_neg**2 - to_pos**2) / 2 + math.log(h_neg) - math.log(h_pos)
    if abs(log_ratio) > _DECIDED:
        return log_ratio
    return log_ratio + math.log(_relative_density(pos, h_pos, x, to_pos) / _relative_density(neg, h_neg, x, to_neg))


@kernel
def _from_densities(
    tests: Array, f_pos: Array, f_neg: Array, pos: Array, neg: Array, h_pos: Array, h_neg: Array, gaussian: bool
) -> Array:
    """Return each test score's posterior under a prior of 1/2, from the densities `f_pos` and `f_neg` at it.

    The tabulated densities end a few bandwidths from the scores, so below `floor` their ratio is not used. There a
    Gaussian kernel's ratio is computed from the scores themselves. What neither way settles stays at 1/2.
    """
    posteriors = np.full(tests.shape, 0.5)
    for row in range(len(tests)):
        own = row % len(pos)
        if h_pos[own] == 0 or h_neg[own] == 0:
            continue
        floor = _FAR_TAIL * max(1 / (pos.shape[1] * h_pos[own]), 1 / (neg.shape[1] * h_neg[own]))
        for i in range(tests.shape[1]):
            a, b = max(f_pos[row, i], 0.0), max(f_neg[row, i], 0.0)
            if a + b > floor:
                posteriors[row, i] = a / (a + b)
            elif gaussian:  # far from both classes the curves are flat, but the ratio still tells them apart
                log_ratio = _tail_log_ratio(pos[own], h_pos[own], neg[own], h_neg[own], tests[row, i])
                posteriors[row, i] = 0.5 if math.isnan(log_ratio) else 1 / (1 + math.exp(-log_ratio))
    return posteriors


@kernel
def _most_likely(posteriors: Array, prior: float) -> Array:
    """Return each row's α in [0, 1] that maximises Σ log(α s / prior + (1 - α)(1 - s) / (1 - prior)).

    Times prior (1 - prior), each term is ``base + α * difference``. If every posterior s equals the prior, the
    likelihood is flat, and the estimate is NaN.
    """
    rows, n = posteriors.shape
    estimates = np.full(rows, np.nan)
    base, difference = np.empty(n), np.empty(n)
    no_roots = base[:0]
    for row in range(rows):
        s = posteriors[row]
        informative = 0
        for i in range(n):
            base[i] = (1 - s[i]) * prior
            difference[i] = s[i] * (1 - prior) - base[i]
            informative += abs(s[i] - prior) > _ROUNDING * prior
        if informative:
            estimates[row] = best_weight(base, difference, no_roots, 0.5)
    return estimates
