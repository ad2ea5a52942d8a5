"""Means of the adjusted count over a region of thresholds."""

from functools import partial
from typing import NamedTuple

import numpy as np

from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._common.gaps import optimal_gaps
from simstudy.quantifiers._common.linear_based import LinearBased, ScoreFunction
from simstudy.quantifiers._common.options import check_choice, check_gap, on_unit_support
from simstudy.quantifiers._common.rate_based import CountBased
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._common.thresholded import even_thresholds
from simstudy.quantifiers._common.warning_signs import Unsmoothed
from simstudy.quantifiers._numerics.bandwidth import density_bandwidths
from simstudy.quantifiers._numerics.curves import NARROWEST, Curves
from simstudy.quantifiers._numerics.integrals import (
    FLAT,
    LENGTH,
    MASS,
    WEIGHTED,
    flat_scores,
    integrate_smooth,
    integrate_steps,
    weighted_scores,
)
from simstudy.quantifiers._numerics.rates import RateModel, count_curves, count_widths, fit_failed, rate_curves
from simstudy.quantifiers._numerics.region import Regions, find_regions
from simstudy.quantifiers._numerics.smoothing import Smoothing, kernel_curves, resolvable

LEAST_MASS = 1e-6  # with a smaller share of the test scores in the region, CS is undefined
_SHOWN_THRESHOLDS = 1001


class SweptCurves(NamedTuple):
    tpr: Curves
    fpr: Curves
    count: Curves  # type: ignore[assignment]
    regions: Regions


class _Settings(NamedTuple):
    """All that the integrals depend on, so that CS and SCS share them."""

    model: RateModel
    min_gap: float | str
    pilot: str
    rate_error: str
    counts: Smoothing | None


@shared
def _fixed_regions(validation: Validation, model: RateModel, min_gap: float) -> Regions:
    return find_regions(*rate_curves(validation, model), np.array([min_gap], dtype=float))


@shared
def _regions(batch: Batch, sweep: _Settings) -> Regions:
    if isinstance(sweep.min_gap, str):
        gaps = optimal_gaps(batch, sweep.model, sweep.pilot, sweep.rate_error)
        return find_regions(*rate_curves(batch.validation, sweep.model), gaps)
    return _fixed_regions(batch.validation, sweep.model, sweep.min_gap)


@shared
def _integrals(batch: Batch, sweep: _Settings, weigh: bool) -> Array:
    return integrals_over(_regions(batch, sweep), batch, sweep.counts, weigh)


def integrals_over(regions: Regions, batch: Batch, smoothing: Smoothing | None, weigh: bool) -> Array:
    if smoothing is None:
        return integrate_steps(*regions, batch.test, weigh)
    counts = count_curves(batch, smoothing)
    sums = integrate_smooth(*regions, *counts, *counts)
    stepped = count_widths(batch, smoothing) == 0
    if stepped.any():  # a test set without spread keeps its step curve
        return np.where(stepped, integrate_steps(*regions, batch.test, True), sums)
    return sums


@options
class ContinuousSweep(LinearBased, CountBased):
    rates: str = "kernel"
    min_gap: float | str = 0.25
    pilot: str = "TMAX"
    rate_error: str = "empirical"
    counts: str = "kernel"

    def _check_options(self) -> None:
        super()._check_options()
        check_gap(self.min_gap, self.pilot, self.rate_error, self.rates)

    @property
    def _takes_stacks(self) -> bool:
        # Curves of other bandwidths can be much longer, and a stack would keep them all in memory.
        return self.bandwidth == "plugin" and not isinstance(self.min_gap, str)

    def _shown_thresholds(self, row: Batch) -> Array:
        low, high = (0.0, 1.0) if on_unit_support(self.support, row.validation.unit) else self._around_region(row)
        return even_thresholds(low, high, _SHOWN_THRESHOLDS)[0]

    def _around_region(self, row: Batch) -> tuple[float, float]:
        """Reach half the region's length past each end. The scores' own range might be that of a few outliers."""
        parts = self._regions(row).parts(0)
        if not len(parts):
            low, high = row.validation.range
            return low.item(), high.item()
        margin = np.ptp(parts) / 2
        return parts.min() - margin, parts.max() + margin

    def _sweep(self, batch: Batch) -> _Settings:
        unit = batch.validation.unit
        return _Settings(self._rate_model(unit), self.min_gap, self.pilot, self.rate_error, self._count_smoothing(unit))

    def _regions(self, batch: Batch) -> Regions:
        return _regions(batch, self._sweep(batch))

    def _curves(self, batch: Batch) -> SweptCurves:
        sweep = self._sweep(batch)
        tpr, fpr = rate_curves(batch.validation, sweep.model)
        return SweptCurves(tpr, fpr, count_curves(batch, sweep.counts), _regions(batch, sweep))

    def _unsmoothed(self, batch: Batch) -> Unsmoothed | None:
        # Its own g on step curves shares its noise, so the difference is the smoothing alone.
        linear = self._linear_part(batch)
        advice = "Use SCS with rates=empirical and counts=empirical, or OWS."
        cause = "Taking the middle of each jump" if self.rates == self.counts == "empirical" else "Smoothing"
        return Unsmoothed(linear.value, linear.standard_error(), advice, cause)

    def _ratio(self, batch: Batch, sweep: _Settings, total: Array, weight: Array, least: float) -> Estimates:
        estimates = Estimates.of(total / np.where(weight >= least, weight, np.nan), Status.NO_TEST_SCORES_IN_REGION)
        estimates = estimates.unless(_regions(batch, sweep).empty, Status.EMPTY_REGION)
        return estimates.unless(fit_failed(batch.validation, sweep.model), Status.FIT_FAILED)


@options
class SCS(ContinuousSweep):
    """Simplified Continuous Sweep: the mean adjusted count over the thresholds where tpr - fpr is above `min_gap`.

    Parameters
    ----------
    rates : {"kernel", "empirical", "beta", "logitnormal", "normal", "skewnormal", "uniform", "known"}
        How tpr and fpr are estimated. "kernel" smooths them, and "empirical" takes their step curves. The name of a
        family fits that by maximum likelihood. "known" takes the true rates, in a study.
    counts : {"kernel", "empirical"}
        Whether the curve of the test scores is smoothed, or is its step curve.
    min_gap : float or "optimal"
        Only thresholds at which tpr - fpr is above this number are used. "optimal" takes the number that gives SCS with
        empirical counts its least variance.
    pilot : {"TMAX", "truth"}
        The optimal gap depends on the prevalence. This says whether to take the estimate of TMAX for it or, in a study,
        the truth.
    rate_error : {"empirical", "fitted", "none"}
        Which error of the rates the optimal gap allows for. "empirical" is that of step curves. "fitted" is that of the
        family that `rates` fits, like "advanced" in the R package contisweep. "none" is like its "basic".
    bandwidth : "plugin", float or str
        The standard deviation of the kernel. "plugin" is the two-stage plug-in value, and ``"0.5x"`` is half of that.
    kernel : {"gaussian", "epanechnikov"}
        The shape of the kernel.
    support : {"unit", "real"}, optional
        Whether the scores are probabilities ("unit") or any numbers. By default they are probabilities if all
        validation scores lie in [0, 1].
    boundary : {"truncate", "reflect"}
        Whether a kernel's mass outside [0, 1] is cut off, or is reflected back.

    Notes
    -----
    Where the thresholds with a large gap form several stretches, all of them are used, and nothing between them.

    Kernel curves follow ``kcde`` of the R package ks. With K(t) = mean Φ((t - x) / h), a curve is 1 - K(θ), or (K(1) -
    K(θ)) / (K(1) - K(0)) on [0, 1]. Each sample has its own bandwidth h, and a sample without spread keeps its step
    curve. The curves are computed on a lattice, which moves an estimate by about 10⁻⁴. Smoothing biases the estimate
    where scores pile up, as those of confident classifiers do at 0 and 1. Empirical rates and counts avoid that.

    Beta and logit-normal rates cannot be fitted to scores of exactly 0 or 1.

    The optimal gap is at least 0.005. With empirical rates it is found on kernel curves, because the optimum of step
    curves is mostly noise. The choice of `rate_error` matters most where the validation set is small beside the test
    set.

    References
    ----------
    Kloos, Meertens and Karch (2022). UniLeiden at LeQua 2022: The first step in understanding the behaviour of the
    median sweep quantifier using continuous sweep. CLEF 2022.

    Kloos, Karch, Meertens, Scholtus and de Rooij (2023). Continuous Sweep for binary quantification learning.
    arXiv:2308.08387. There, SCS is called CS.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import beta
    >>> from simstudy.quantifiers import SCS
    >>> pos = beta(4, 2).ppf(np.linspace(0.005, 0.995, 100))
    >>> neg = beta(2, 4).ppf(np.linspace(0.005, 0.995, 100))
    >>> scores, labels = np.r_[pos, neg], np.repeat([1, 0], 100)
    >>> test = np.r_[pos, neg, neg, neg]  # a quarter are positive
    >>> sweep = SCS().fit_scores(scores, labels)
    >>> round(sweep.aggregate(test), 2)
    0.25
    >>> [round(end, 2) for end in sweep.interval(test)]
    [0.14, 0.34]

    With fitted rates, step counts and the gap that gives the least variance:

    >>> sweep = SCS(rates="beta", counts="empirical", min_gap="optimal")
    >>> round(sweep.fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    description = Description(
        "Simplified Continuous Sweep",
        [citations.KLOOS_2022, citations.KLOOS_2023],
        "averages the adjusted count over thresholds, with equal weights",
    )

    def _estimate(self, batch: Batch) -> Estimates:
        sweep = self._sweep(batch)
        weigh = sweep.counts is not None  # smooth curves give CS's integrals anyway, so the two share one result
        sums = _integrals(batch, sweep, weigh)
        return self._ratio(batch, sweep, sums[FLAT], sums[LENGTH], NARROWEST)

    def _function(self, batch: Batch) -> ScoreFunction:
        return partial(flat_scores, *self._regions(batch))


@options
class CS(ContinuousSweep):
    """Continuous Sweep: as `SCS`, with each threshold weighted by the density of the test scores.

    Parameters
    ----------
    weights : {"curve", "kde"}
        "curve" weighs by the slope of the test scores' curve. "kde" weighs by a separate density estimate, as the
        experiment of Kloos, Meertens and Karch did. Those weights do not sum to one, which adds error.
    rates, counts, min_gap, pilot, rate_error, bandwidth, kernel, support, boundary
        As for `SCS`.

    Notes
    -----
    With empirical counts, each jump of the count weighs by its height, and the count is taken at its middle. The
    estimate is undefined if less than a millionth of the test scores' weight lies in the swept region.

    References
    ----------
    Kloos, Meertens and Karch (2022). UniLeiden at LeQua 2022: The first step in understanding the behaviour of the
    median sweep quantifier using continuous sweep. CLEF 2022.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import beta
    >>> from simstudy.quantifiers import CS
    >>> pos = beta(4, 2).ppf(np.linspace(0.005, 0.995, 100))
    >>> neg = beta(2, 4).ppf(np.linspace(0.005, 0.995, 100))
    >>> scores, labels = np.r_[pos, neg], np.repeat([1, 0], 100)
    >>> test = np.r_[pos, neg, neg, neg]  # a quarter are positive
    >>> round(CS().fit_scores(scores, labels).aggregate(test), 2)
    0.24
    >>> round(CS(weights="kde").fit_scores(scores, labels).aggregate(test), 2)
    0.24
    """

    description = Description(
        "Continuous Sweep",
        [citations.KLOOS_2022, citations.KLOOS_2023],
        "averages the adjusted count over thresholds, weighted by the density of the test scores",
    )

    weights: str = "curve"

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("weights", self.weights)
        if self.weights == "kde" and self.counts != "kernel":
            raise InputError("weights='kde' needs counts='kernel'. Remove one of the two options.")

    def _estimate(self, batch: Batch) -> Estimates:
        sweep = self._sweep(batch)
        sums = _integrals(batch, sweep, True)
        total = sums[WEIGHTED]
        if self.weights == "kde":
            widths = resolvable(batch.test, density_bandwidths(batch.test))
            density = kernel_curves(batch.test, widths, Smoothing(unit=False))
            smooth = integrate_smooth(*_regions(batch, sweep), *count_curves(batch, sweep.counts), *density)
            total = np.where(widths > 0, smooth[WEIGHTED], total)
        return self._ratio(batch, sweep, total, sums[MASS], LEAST_MASS)

    def _function(self, batch: Batch) -> ScoreFunction:
        sweep = self._sweep(batch)
        return partial(weighted_scores, *_regions(batch, sweep), *count_curves(batch, sweep.counts))
