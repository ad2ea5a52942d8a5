"""The base of users' sweeps that combine the adjusted counts in any way."""

import contextlib
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from simstudy._utils.errors import InputError, is_number, whole_number
from simstudy._utils.types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import SCORES_PER_BATCH, Batch
from simstudy.quantifiers._common.gaps import optimal_gaps
from simstudy.quantifiers._common.inputs import as_one_estimate
from simstudy.quantifiers._common.options import check_gap, on_unit_support
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._common.thresholded import Curve, even_thresholds, validation_thresholds
from simstudy.quantifiers._common.users_sweep import UsersSweep
from simstudy.quantifiers._common.warning_signs import Unsmoothed
from simstudy.quantifiers._numerics.rates import ROUNDING, fit_failed

MAX_THRESHOLDS = 1_000_000
_MOST_AT_ONCE = 8 * SCORES_PER_BATCH  # thresholds, over the rows of a batch


@options
class Sweep(UsersSweep):
    """The base of your own sweep: define `combine`, and it gains all methods of a `Quantifier`, and `curve`.

    For a weighted mean, `WeightedSweep` is the better base, as it has a theory and an analytic interval.
    A subclass with options of its own takes them in ``__init__``, keeps each under its name, and hands the rest on as
    ``**options``.

    Parameters
    ----------
    thresholds : {"test", "validation"} or int
        Where the curve is taken. "test" is at the test scores, with their repeats, and "validation" at the distinct
        validation scores. A number gives so many evenly spaced thresholds, over [0, 1] or the range of real validation
        scores.
    min_gap : float or "optimal", optional
        If it is given, the curve holds only the thresholds where tpr - fpr is above it.
    rates, counts, pilot, rate_error, bandwidth, kernel, support, boundary
        As for `SCS`, but both rates and counts are empirical by default.

    Notes
    -----
    To give an inherited option another default, name it and hand it on, as in ``super().__init__(min_gap=min_gap,
    **options)``. A `min_gap` that you only keep is your own: `combine` then gets the whole curve, and must apply it. If
    no threshold is left, the estimate is undefined and `combine` is not called.

    References
    ----------
    The manual, ``docs/tutorials/method.md``.

    Examples
    --------
    >>> from scipy.stats import trim_mean
    >>> from simstudy.quantifiers import Sweep
    >>> class TrimmedSweep(Sweep):
    ...     def __init__(self, trim=0.1, **options):
    ...         super().__init__(**options)
    ...         self.trim = trim
    ...
    ...     def combine(self, curve):
    ...         return trim_mean(curve.adjusted[curve.gap > 0.25], self.trim)
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> sweep = TrimmedSweep(0.2, thresholds="validation").fit_scores(pos + neg, [1, 1, 1, 1, 0, 0, 0, 0])
    >>> sweep.aggregate(test)
    0.25
    >>> sweep.curve(test).gap.tolist()
    [0.0, 0.25, 0.5, 0.75, 0.5, 0.75, 0.5, 0.25]
    """

    thresholds: str | int = "test"
    min_gap: float | str | None = None
    pilot: str = "TMAX"
    rate_error: str = "empirical"
    counts: str = "empirical"

    _hook = "combine"
    _was_given_gap = False

    def __post_init__(self) -> None:
        super().__post_init__()
        # A subclass that sets a `min_gap` of its own afterwards must still get the whole curve.
        self._was_given_gap = self.min_gap is not None

    def combine(self, curve: Curve) -> float:
        """Turn one test set's curve into its estimate.

        Parameters
        ----------
        curve
            It has the arrays ``threshold``, ``tpr``, ``fpr``, ``gap``, ``count`` and ``adjusted``, by increasing
            threshold. ``adjusted`` is (count - fpr) / gap, and NaN where the gap is 0. You may change them.

        Returns
        -------
        float
            The unclipped estimate; NaN if it is undefined.
        """
        raise InputError(f"{type(self).__name__} must define combine(self, curve).")

    def set_params(self, **params: Any) -> Self:
        """Change options, as for any `Quantifier`."""
        super().set_params(**params)
        self._was_given_gap = type(self)(**self.get_params(deep=False))._was_given_gap
        return self

    def _check_options(self) -> None:
        super()._check_options()
        if is_number(self.thresholds):
            whole_number("thresholds", self.thresholds, 2, MAX_THRESHOLDS)
        elif not (isinstance(self.thresholds, str) and self.thresholds in ("test", "validation")):
            raise InputError(f"thresholds={self.thresholds!r} is not allowed. Give test, validation or a whole number.")
        if isinstance(self.min_gap, str) and self.min_gap.lower() == "none":
            raise InputError(f"min_gap={self.min_gap!r} is text. For no least gap, write null, or in Python None.")
        check_gap(0.25 if self.min_gap is None else self.min_gap, self.pilot, self.rate_error, self.rates)

    @property
    def _at_validation_scores(self) -> bool:  # type: ignore[override]
        return self.thresholds != "test"

    def _thresholds(self, batch: Batch) -> tuple[Array, Array]:
        """Return the sorted thresholds, and how many of them are in use. Either may have one row for all."""
        if self.thresholds == "test":
            return batch.test, np.array([batch.test.shape[1]])
        if self.thresholds == "validation":
            return validation_thresholds(batch.validation)
        low, high = (0.0, 1.0) if on_unit_support(self.support, batch.validation.unit) else batch.validation.range
        return even_thresholds(low, high, int(self.thresholds)), np.array([int(self.thresholds)])

    def _least_gaps(self, batch: Batch) -> Array:
        if self.min_gap == "optimal":
            return optimal_gaps(batch, self._rate_model(batch.validation.unit), self.pilot, self.rate_error)
        return np.array([self.min_gap])

    def _each_curve(self, batch: Batch) -> Iterator[Curve]:
        rows = len(batch.test)
        if rows > 1 and not isinstance(self.thresholds, str) and rows * self.thresholds > _MOST_AT_ONCE:
            for row in range(rows):
                yield from self._each_curve(batch.row(row))
            return
        thresholds, sizes = self._thresholds(batch)
        columns = self._columns(batch, thresholds)
        used = np.arange(thresholds.shape[1]) < sizes[:, None]
        if self._was_given_gap:
            used = used & (Curve(*columns).gap > self._least_gaps(batch)[:, None] + ROUNDING)
        if used.all():
            yield from map(Curve, *columns)
            return
        for kept, *arrays in zip(np.broadcast_to(used, columns[0].shape), *columns, strict=True):
            yield Curve(*[array[kept] for array in arrays])

    def _shown_curve(self, row: Batch) -> Curve:
        return next(self._each_curve(row))

    def _estimate(self, batch: Batch) -> Estimates:
        rows = len(batch.test)
        failed = np.broadcast_to(fit_failed(batch.validation, self._rate_model(batch.validation.unit)), rows)
        values, empty = np.full(rows, np.nan), np.zeros(rows, bool)
        for row, (curve, has_no_rates) in enumerate(zip(self._each_curve(batch), failed.tolist(), strict=True)):
            if not len(curve.threshold):
                empty[row] = True
            elif not has_no_rates:
                values[row] = as_one_estimate(self.combine(curve), "combine")
        estimates = Estimates.of(values, Status.NO_VALUE).unless(empty, Status.EMPTY_REGION)
        return estimates.unless(failed, Status.FIT_FAILED)

    def _unsmoothed(self, batch: Batch) -> Unsmoothed | None:
        with contextlib.suppress(Exception):  # `combine` need not cope with the step curves that were not asked for
            if self.counts == "kernel":
                return self._with_steps(batch)._replace(advice="Set rates=empirical and counts=empirical.")
            return super()._unsmoothed(batch)
        return None
