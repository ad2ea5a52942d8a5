"""The base of users' sweeps that are a weighted mean of the adjusted count."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Same
from simstudy.quantifiers._common.inputs import as_estimates
from simstudy.quantifiers._common.intervals import IntervalSettings, Seeds
from simstudy.quantifiers._common.inverted_intervals import widened
from simstudy.quantifiers._common.linear_based import ScoreFunction
from simstudy.quantifiers._common.status import OK, Estimates, Status
from simstudy.quantifiers._common.users_sweep import UsersSweep
from simstudy.quantifiers._continuous_sweeps import ContinuousSweep, integrals_over
from simstudy.quantifiers._numerics.curves import NARROWEST
from simstudy.quantifiers._numerics.integrals import FLAT, LENGTH, flat_scores
from simstudy.quantifiers._numerics.rates import fit_failed
from simstudy.quantifiers._numerics.region import Regions
from simstudy.quantifiers._numerics.weighted_region import CELLS, cell_middles, normalise, weighted_pieces

_ROUNDING = 1e-9  # of the greatest weight; a negative one that is smaller counts as 0


class WatchedCurve:
    """The arrays of a `Curve`, and `density`. It notes whether those that depend on the test set were read."""

    __slots__ = ("_adjusted", "_count", "fpr", "gap", "reads_adjusted", "reads_test", "threshold", "tpr")

    def __init__(self, threshold: Array, tpr: Array, fpr: Array, gap: Array, count: Array, adjusted: Array) -> None:
        self.threshold, self.tpr, self.fpr, self.gap = threshold, tpr, fpr, gap
        self._count, self._adjusted = count, adjusted
        self.reads_test = self.reads_adjusted = False

    @property
    def count(self) -> Array:
        self.reads_test = True
        return self._count

    @property
    def adjusted(self) -> Array:
        self.reads_test = self.reads_adjusted = True
        return self._adjusted

    @property
    def density(self) -> Array:
        """Minus the slope of the count, between each threshold's two neighbours."""
        counts, thresholds = (np.concatenate([own[:1], own, own[-1:]]) for own in (self.count, self.threshold))
        return np.maximum(counts[:-2] - counts[2:], 0) / (thresholds[2:] - thresholds[:-2])

    def __len__(self) -> int:
        return len(self.threshold)

    def __getitem__(self, name: str) -> Array:
        return getattr(self, name)


class Weights(NamedTuple):
    """A row for each curve."""

    values: Array  # with a mean of 1; flat where the status is not OK
    status: Array
    reads_test: Array
    reads_adjusted: Array


def weights_on(weigh: Callable[[WatchedCurve], Any], columns: Sequence[Array], usable: Array) -> Weights:
    """Call a user's function on each usable row of a curve's fields, and check what it returns."""
    rows = len(usable)
    _, tpr, fpr, _, count, _ = columns
    for shares in (tpr, fpr, count):  # rounding must not make a weight such as 1 - tpr negative
        shares.clip(0, 1, out=shares)
    values, status = np.ones((rows, CELLS)), np.full(rows, OK, np.uint8)
    reads_test, reads_adjusted = np.zeros((2, rows), bool)
    for row, (is_usable, curve) in enumerate(zip(usable.tolist(), map(WatchedCurve, *columns), strict=False)):
        if not is_usable:
            continue
        returned = weigh(curve)
        if type(returned) is not np.ndarray or returned.dtype.kind != "f":
            returned = as_estimates(returned)
        if returned.shape == (CELLS,):
            values[row] = returned
        else:
            status[row] = Status.WRONG_NUMBER_OF_WEIGHTS
        if curve.reads_test:
            reads_test[row], reads_adjusted[row] = True, curve.reads_adjusted
    least, greatest = normalise(values)
    status[greatest == 0] = Status.ZERO_WEIGHTS
    status[least < -_ROUNDING * greatest] = Status.NEGATIVE_WEIGHT
    status[~(np.isfinite(least) & np.isfinite(greatest))] = Status.WEIGHT_NOT_FINITE
    values[status != OK] = 1
    return Weights(values, status, reads_test, reads_adjusted)


@options
class WeightedSweep(UsersSweep, ContinuousSweep):
    """The base of your own weighted mean of the adjusted count: define `weights`.

    It gains all methods of `SCS`, which is the sweep with flat weights, and like that an analytic interval and a
    theory. A subclass with options of its own takes them in ``__init__``, keeps each under its name, and hands the rest
    on as ``**options``.

    Parameters
    ----------
    rates, counts, min_gap, pilot, rate_error, bandwidth, kernel, support, boundary
        As for `SCS`, with the same defaults.

    Notes
    -----
    The interval and the theory treat the weights as nearly fixed, so they suit weights that change gently with the
    curves. Weights that read ``curve.adjusted`` follow the very noise that they weigh. They get an inverted interval,
    and no predicted variance. Read that array in place of computing it yourself, so that simstudy notices.

    Each weight holds for a 256th of the region, so a narrower peak is not resolved.

    References
    ----------
    The manual, ``docs/tutorials/method.md``.

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy import theory
    >>> from simstudy.families import Beta
    >>> from simstudy.quantifiers import WeightedSweep
    >>> class GapWeighted(WeightedSweep):
    ...     def weights(self, curve):
    ...         return curve.gap**2
    >>> classes = Beta(4, 2), Beta(2, 4)
    >>> pos, neg = (family.ppf(np.linspace(0.005, 0.995, 100)) for family in classes)
    >>> test = np.r_[pos, neg, neg, neg]  # a quarter are positive
    >>> sweep = GapWeighted().fit_scores(np.r_[pos, neg], np.repeat([1, 0], 100))
    >>> round(sweep.aggregate(test), 2)
    0.25
    >>> round(theory.predict(sweep, *classes, prevalence=0.25, n_test=400, n_val=200).variance, 4)
    0.0025
    """

    rates: str = "kernel"  # a dataclass would take the default of its first base

    _hook = "weights"

    def weights(self, curve: WatchedCurve) -> ArrayLike:
        """Return how much the adjusted count weighs at each threshold.

        Parameters
        ----------
        curve
            Arrays at 256 increasing thresholds, evenly spaced over the region where the gap is above `min_gap`:
            ``threshold``, ``tpr``, ``fpr`` and ``gap``, and of the test scores ``count``, its downward slope
            ``density``, and ``adjusted``. Without the last three, this is called once per validation set.

        Returns
        -------
        array_like
            A density over ``curve.threshold``, of any scale. The estimate is undefined if a weight is negative or not
            finite, if all are 0, or if their number is wrong.
        """
        raise InputError(f"{type(self).__name__} must define weights(self, curve).")

    @property
    def _takes_stacks(self) -> bool:
        return False

    def _shown_thresholds(self, row: Batch) -> Array:
        regions = self._regions(row)
        return np.empty(0) if regions.empty[0] else cell_middles(*regions)[0]

    def _estimate(self, batch: Batch) -> Estimates:
        sweep, weights = self._sweep(batch), self._weights(batch)
        sums = integrals_over(self._weighted_regions(batch), batch, sweep.counts, False)
        estimates = self._ratio(batch, sweep, sums[FLAT], sums[LENGTH], NARROWEST)
        for status in np.unique(weights.status[weights.status != OK]):
            estimates = estimates.unless(weights.status == status, status)
        return estimates

    def _function(self, batch: Batch) -> ScoreFunction:
        return partial(flat_scores, *self._weighted_regions(batch))

    def _intervals(self, batch: Batch, values: Array, settings: IntervalSettings, seeds: Seeds) -> Array:
        """Weights that follow the adjusted count's own noise make no linear method, so those are inverted."""
        bounds, is_nonlinear = super()._intervals(batch, values, settings, seeds), self._weights(batch).reads_adjusted
        if not is_nonlinear.any() or np.isnan(bounds).all():
            return bounds
        inverted = widened(self._estimate, self._has_known_rates, batch, values, bounds, settings, seeds)
        return np.where(is_nonlinear, inverted, bounds)

    def _weighted_regions(self, batch: Batch) -> Regions:
        return Regions(*weighted_pieces(*self._regions(batch), self._weights(batch).values))

    def _weights(self, batch: Batch) -> Weights:
        """Keep them with the validation set, unless the test sets decide them. Other options give other weights."""
        key = (Same(self), *(Same(getattr(self, name, None)) for name in self._defaults()))
        for memo in (batch.validation.memo, batch.memo):
            if key in memo:
                return memo[key]
        weights = self._new_weights(batch)
        follows_test = weights.reads_test.any() or isinstance(self.min_gap, str)
        (batch if follows_test else batch.validation).memo[key] = weights
        return weights

    def _new_weights(self, batch: Batch) -> Weights:
        """If all test sets have one region, the first shows whether the others need weights of their own."""
        regions, validation = self._regions(batch), batch.validation
        usable = ~(regions.empty | fit_failed(validation, self._rate_model(validation.unit)))
        columns = self._columns(batch, cell_middles(*regions))
        first = weights_on(self.weights, columns, usable)
        if len(usable) == len(batch.test) or not first.reads_test.any():
            return first
        others = weights_on(self.weights, [column[1:] for column in columns], usable.repeat(len(batch.test) - 1))
        return Weights(*map(np.concatenate, zip(first, others, strict=True)))
