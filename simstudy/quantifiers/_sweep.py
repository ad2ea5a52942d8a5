"""The base of users' own sweeps."""

import contextlib
import inspect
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
from simstudy.quantifiers._common.rate_based import CountBased
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._common.thresholded import Curve, even_thresholds, validation_thresholds
from simstudy.quantifiers._common.warning_signs import Unsmoothed
from simstudy.quantifiers._numerics.rates import ROUNDING, fit_failed

_MOST_THRESHOLDS = 1_000_000
_MOST_AT_ONCE = 8 * SCORES_PER_BATCH  # thresholds, over the rows of a batch


@options
class Sweep(CountBased):
    """The base of your own sweep: define `combine`, and it gains all methods of a `Quantifier`, and `curve`.

    A subclass with options of its own takes them in ``__init__``, keeps each under its name, and hands the rest on as
    ``**options``.

    Parameters
    ----------
    thresholds : {"test", "validation"} or int
        The test scores, repeats included; the distinct validation scores; or so many evenly spaced ones, over [0, 1]
        or, for real scores, over the range of the validation scores.
    min_gap : float or "optimal", optional
        If it is given, the curve holds only the thresholds where tpr - fpr is above it.
    rates, counts, pilot, bandwidth, kernel, support, boundary
        As for `SCS`, but both rates and counts are empirical by default.

    References
    ----------
    The manual, ``docs/lab.md``.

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
    support: str | None = None
    rates: str = "empirical"
    bandwidth: float | str = "plugin"
    kernel: str = "gaussian"
    boundary: str = "truncate"
    min_gap: float | str | None = None
    pilot: str = "TMAX"
    counts: str = "empirical"

    _was_given_gap = False

    def __post_init__(self) -> None:
        super().__post_init__()
        defaults = self._defaults()
        for name, usual in Sweep._defaults().items():
            in_class = getattr(type(self), name)
            if in_class != usual and in_class != defaults.get(name):  # `__init__` has just replaced it
                raise InputError(
                    f"{name} = {in_class!r} in the body of {type(self).__name__} has no effect. "
                    f"Write super().__init__({name}={in_class!r}, **options) in its __init__."
                )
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

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the options by name, with those inherited through ``**options`` that ``__init__`` does not fix."""
        params = super().get_params(deep)
        for name in self._fixed_options({name: params[name] for name in self._defaults()}):
            del params[name]
        return params

    def set_params(self, **params: Any) -> Self:
        """Change options, as for any `Quantifier`."""
        super().set_params(**params)
        self._was_given_gap = type(self)(**self.get_params(deep=False))._was_given_gap
        return self

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        """Follow ``**options`` from each ``__init__`` to the next."""
        defaults: dict[str, Any] = {}
        for kind in (kind for kind in cls.__mro__ if "__init__" in vars(kind)):
            _, *parameters = inspect.signature(vars(kind)["__init__"]).parameters.values()
            for parameter in parameters:
                if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                    defaults.setdefault(parameter.name, parameter.default)
            if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
                break
        return defaults

    def _fixed_options(self, params: dict[str, Any]) -> list[str]:
        """Name what a subclass sets itself, as in ``super().__init__(rates="kernel", **options)``."""

        def is_refused(given: dict[str, Any]) -> bool:
            try:
                type(self)(**given)
            except (TypeError, InputError) as error:
                return isinstance(error, TypeError)
            return False

        if not is_refused(params):
            return []
        named = {name: params[name] for name in inspect.signature(type(self)).parameters if name in params}
        return [name for name in params if name not in named and is_refused(named | {name: params[name]})]

    def _check_options(self) -> None:
        super()._check_options()
        if is_number(self.thresholds):
            whole_number("thresholds", self.thresholds, 2, _MOST_THRESHOLDS)
        elif not (isinstance(self.thresholds, str) and self.thresholds in ("test", "validation")):
            raise InputError(f"thresholds={self.thresholds!r} is not allowed. Give test, validation or a whole number.")
        if isinstance(self.min_gap, str) and self.min_gap.lower() == "none":
            raise InputError(f"min_gap={self.min_gap!r} is text. For no least gap, write null, or in Python None.")
        check_gap(0.25 if self.min_gap is None else self.min_gap, self.pilot)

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
            return optimal_gaps(batch, self._rate_model(batch.validation.unit), self.pilot)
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
