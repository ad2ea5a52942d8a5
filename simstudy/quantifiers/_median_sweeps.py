"""Medians of the adjusted count over many thresholds."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy._errors import InputError, share
from simstudy._jit import kernel
from simstudy._types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._gap_options import WithGap, optimal_gaps
from simstudy.quantifiers._policies import labelled
from simstudy.quantifiers._ranks import median, row_ranks
from simstudy.quantifiers._rate_options import WithRates
from simstudy.quantifiers._rates import EMPIRICAL, ROUNDING, RateModel, fit_failed, rate_curves, rate_table
from simstudy.quantifiers._region import find_regions
from simstudy.quantifiers._status import Estimates, Status


@shared
def _places(batch: Batch) -> Array:
    """Return, for each test score, the index of the first distinct validation score at or above it."""
    return row_ranks(rate_table(batch.validation, EMPIRICAL).thresholds, batch.test)


@shared
def _smooth_rates(batch: Batch, model: RateModel) -> tuple[Array, ...]:
    return tuple(curves.at(batch.test) for curves in rate_curves(batch.validation, model))


@shared
def _greatest_gap(validation: Validation) -> Array:
    table = rate_table(validation, EMPIRICAL)
    return (table.tpr - table.fpr).max(axis=1)


def _swept(quantifier: WithRates, y: ArrayLike, scores: ArrayLike, min_gap: float, signed: bool) -> tuple[Array, ...]:
    validation = labelled(quantifier, y, scores)
    model = quantifier._rate_model(validation.unit)
    table = rate_table(validation, model)
    gap = table.tpr[0] - table.fpr[0]
    kept = ((gap if signed else np.abs(gap)) > table.limit(min_gap)) & ~fit_failed(validation, model)
    return table.thresholds[0, kept], table.tpr[0, kept] / table.scale, table.fpr[0, kept] / table.scale


@options
class MS(WithGap):
    """Median Sweep as in Kloos, Meertens and Karch: the median adjusted count over the *test* scores with a large gap.

    Other libraries' "MS" is `MSAll`.

    Parameters
    ----------
    min_gap, pilot, rates, bandwidth, kernel, support, boundary
        As for `SCS`, but the rates are empirical by default.

    Examples
    --------
    >>> MS().fit_scores([0.1, 0.2, 0.8, 0.9], [0, 0, 1, 1]).aggregate([0.1, 0.15, 0.1, 0.8])
    0.25
    """

    def get_best_thresholds(self, y: ArrayLike, probabilities: ArrayLike) -> tuple[Array, ...]:
        """Return the validation scores that lie in the swept region, with their tprs and fprs."""
        if isinstance(self.min_gap, str):
            raise InputError("With min_gap='optimal' the thresholds depend on the test set. Give min_gap a number.")
        return _swept(self, y, probabilities, self.min_gap, signed=True)

    def _estimate(self, batch: Batch) -> Estimates:
        validation = batch.validation
        model = self._rate_model(validation.unit)
        gaps = optimal_gaps(batch, model, self.pilot) if isinstance(self.min_gap, str) else np.array([self.min_gap])
        if model == EMPIRICAL:
            table = rate_table(validation, model)
            limits = gaps * table.scale if isinstance(self.min_gap, str) else np.array([table.limit(self.min_gap)])
            values = _over_test_scores(batch.test, _places(batch), table.tpr, table.fpr, table.scale, limits)
        else:
            in_order = np.arange(batch.test.shape[1], dtype=np.uint32)[None]
            values = _over_test_scores(batch.test, in_order, *_smooth_rates(batch, model), 1.0, gaps + ROUNDING)
        estimates = Estimates.of(values, Status.NO_TEST_SCORES_IN_REGION)
        if np.isnan(values).any():
            if model == EMPIRICAL:
                empty = _greatest_gap(validation) <= limits
            else:
                empty = find_regions(*rate_curves(validation, model), gaps.astype(float)).empty
            estimates = estimates.unless(empty & np.isnan(values), Status.EMPTY_REGION)
        return estimates.unless(fit_failed(validation, model), Status.FIT_FAILED)


@options
class MSAll(WithRates):
    """Forman's Median Sweep: the median adjusted count over the distinct *validation* scores where tpr is not fpr.

    It takes the options of `TAC`, except `threshold`.
    """

    def _least_gap(self) -> float:
        return 0.0

    def get_best_thresholds(self, y: ArrayLike, probabilities: ArrayLike) -> tuple[Array, ...]:
        """Return the swept thresholds, with their tprs and fprs, for labels `y` and their scores."""
        return _swept(self, y, probabilities, self._least_gap(), signed=False)

    def _estimate(self, batch: Batch) -> Estimates:
        model = self._rate_model(batch.validation.unit)
        table = rate_table(batch.validation, model)
        values = _over_validation_scores(batch.test, _places(batch), *table, table.limit(self._least_gap()))
        estimates = Estimates.of(values, Status.EMPTY_REGION if self._least_gap() else Status.ZERO_GAP)
        return estimates.unless(fit_failed(batch.validation, model), Status.FIT_FAILED)


@options
class MS2(MSAll):
    """`MSAll` over the thresholds where the size of tpr - fpr is above `min_gap`.

    Parameters
    ----------
    min_gap : float
        A number in (0, 1).
    """

    min_gap: float = 0.25

    def _check_options(self) -> None:
        super()._check_options()
        share("min_gap", self.min_gap)

    def _least_gap(self) -> float:
        return self.min_gap


@kernel
def _over_test_scores(tests: Array, places: Array, tprs: Array, fprs: Array, scale: float, limits: Array) -> Array:
    rows, n = tests.shape
    medians, excess, gaps = np.empty(rows), np.empty(n), np.empty(n)
    for row in range(rows):
        x, place, limit = tests[row], places[row % len(places)], limits[row % len(limits)]
        tpr, fpr = tprs[row % len(tprs)], fprs[row % len(fprs)]
        kept, first, previous, per_score = np.uint64(0), 0, np.nan, scale / n
        for i in range(n):
            first, previous = (first if x[i] == previous else i), x[i]
            f = fpr[place[i]]
            gap = tpr[place[i]] - f
            excess[kept], gaps[kept] = (n - first) * per_score - f, gap
            kept += np.uint64(gap > limit)
        for i in range(np.int64(kept)):
            excess[i] /= gaps[i]
        medians[row] = median(excess, np.int64(kept), gaps)
    return medians


@kernel
def _over_validation_scores(
    tests: Array, places: Array, thresholds: Array, count: Array, tprs: Array, fprs: Array, scale: float, limit: float
) -> Array:
    (rows, n), size = tests.shape, thresholds.shape[1]
    medians, excess, gaps, passed = np.empty(rows), np.empty(size), np.empty(size), np.empty(size + 1, np.uint32)
    for row in range(rows):
        own = row % len(count)
        x, place, threshold, tpr, fpr = tests[row], places[row], thresholds[own], tprs[own], fprs[own]
        passed[:] = 0  # at the first threshold above a test score: how many test scores lie below it
        for i in range(n):
            passed[np.uint64(place[i]) + np.uint64(threshold[place[i]] == x[i])] = i + 1
        kept, below, per_score = np.uint64(0), np.uint32(0), scale / n
        for k in range(count[own]):
            below, gap = max(below, passed[k]), tpr[k] - fpr[k]
            excess[kept], gaps[kept] = (n - np.int64(below)) * per_score - fpr[k], gap
            kept += np.uint64(abs(gap) > limit)
        for k in range(np.int64(kept)):
            excess[k] /= gaps[k]
        medians[row] = median(excess, np.int64(kept), gaps)
    return medians
