"""The thresholds over which each method takes its median of the adjusted count, and how much each weighs."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from simstudy._utils.types import Array
from simstudy.quantifiers import FMM, MS, MS2, SORD, MSAll
from simstudy.theory._classes import Classes, NoTheory, Setting
from simstudy.theory._limiting_curves import StepCurve
from simstudy.theory._sweeps import check_region, least_gap, true_stretches

Median = MS | MS2 | MSAll | SORD | FMM
_APART = 1e-9
_NEAR_END = 0.02
_LEAST_OVERLAP = 5  # validation scores on the wrong side of the best threshold
_NO_SCORES = np.zeros(3)
_TEST_SCORES = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Thresholds:
    """Small stretches of thresholds, in large samples."""

    lows: Array
    highs: Array
    amounts: Array  # the share of the swept scores that lie in each or, if no scores are swept, its width
    sources: Array  # the shares of the swept scores that are validation positives, validation negatives and test scores
    gaps: Array | None = None  # at their middles, if each threshold weighs by the size of its gap
    min_gap: float | None = None  # if they make up a region
    has_random_gap: bool = False  # whether the samples choose that

    @property
    def masses(self) -> Array:
        return self.amounts if self.gaps is None else self.amounts * np.abs(self.gaps)

    def _knots(self) -> tuple[Array, Array]:
        """Return both ends of each stretch, and the share of the weight below them."""
        masses = self.masses
        totals = np.r_[0, np.cumsum(masses)] / masses.sum()
        return np.c_[self.lows, self.highs].ravel(), np.c_[totals[:-1], totals[1:]].ravel()

    def quantiles(self, levels: Array) -> Array:
        ends, below = self._knots()
        return np.interp(levels, below, ends)

    def standing_for(self, count: int) -> Array:
        """Return thresholds that stand for equal shares of the weight."""
        return self.quantiles((np.arange(count) + 0.5) / count)

    def share_below(self, thresholds: Array) -> Array:
        """Smooth, so that its slope can be drawn."""
        ends, below = self._knots()
        scales = np.maximum(np.abs(ends[1:]), np.median(self.highs - self.lows))
        is_apart = np.r_[True, np.diff(ends) > _APART * scales]  # or rounding would decide the slope
        ends, below = ends[is_apart], below[is_apart]
        return PchipInterpolator(ends, below)(thresholds.clip(ends[0], ends[-1]))

    def parts(self) -> Array:
        """Return the ends of each run of stretches, a pair per row."""
        apart = self.lows[1:] > self.highs[:-1]
        return np.c_[self.lows[np.r_[True, apart]], self.highs[np.r_[apart, True]]]


def thresholds_of(quantifier: Median, classes: Classes, setting: Setting) -> Thresholds:
    if getattr(quantifier, "rates", "known") not in ("empirical", "known"):
        raise NoTheory("the median's theory is for empirical or known rates")
    if isinstance(quantifier, MS | MS2):
        return _within_region(quantifier, classes, setting)
    if isinstance(quantifier, SORD):
        classes.check_variances()
    classes.check_difference()
    lows, highs, gaps = classes.edges[:-1], classes.edges[1:], classes.gap(classes.middles)
    if isinstance(quantifier, SORD):
        return Thresholds(lows, highs, highs - lows, _NO_SCORES, gaps)
    sources = _validation_scores(setting)
    return Thresholds(lows, highs, sources[:2] @ classes.masses, sources, gaps if isinstance(quantifier, FMM) else None)


def check_sizes(classes: Classes, setting: Setting, swept: Thresholds) -> None:
    """Refuse samples that are too small for a prediction. The weights, which are a limit, exist all the same."""
    if swept.sources[:2].any() and min(setting.alpha, 1 - setting.alpha) < _NEAR_END:
        _check_overlap(classes, setting)
    if swept.min_gap is not None:
        check_region(classes, setting, swept.min_gap)
    else:
        rates = classes.rates_at(classes.edges[np.abs(classes.gap(classes.edges)).argmax()])
        setting.check_denominator(rates[0] - rates[1], rates * (1 - rates))


def _check_overlap(classes: Classes, setting: Setting) -> None:
    """Over validation scores, the median of one class's test scores is taken where the classes overlap."""
    errors = setting.n_pos * (1 - classes.rate(0)(classes.edges)) + setting.n_neg * classes.rate(1)(classes.edges)
    if errors.min() < _LEAST_OVERLAP:
        raise NoTheory("near a prevalence of 0 or 1, the few validation scores where the classes overlap decide it")


def _validation_scores(setting: Setting) -> Array:
    return np.array([setting.val_share, 1 - setting.val_share, 0.0])


def _within_region(quantifier: MS | MS2, classes: Classes, setting: Setting) -> Thresholds:
    min_gap = least_gap(quantifier, classes, setting)
    sources, share = _TEST_SCORES, setting.alpha
    if isinstance(quantifier, MS2):
        sources, share = _validation_scores(setting), setting.val_share
        if classes.gap(classes.edges).min() < -min_gap:
            raise NoTheory("the gap is also below -min_gap")
    lows, highs = true_stretches(classes, min_gap)
    curve = StepCurve(classes, share)
    amounts = np.maximum(curve.at(lows) - curve.at(highs), 0)
    if amounts.sum() < 1e-6:
        raise NoTheory("no scores lie in the region")
    is_random = False
    if isinstance(quantifier, MS) and quantifier.min_gap == "optimal":
        is_random = (quantifier.rates, quantifier.pilot) != ("known", "truth")
    return Thresholds(lows, highs, amounts, sources, min_gap=min_gap, has_random_gap=is_random)
