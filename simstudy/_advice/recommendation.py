"""Ranking quantifiers by a short simulation on a user's own validation scores.

Each split gives one half to the quantifiers, and draws test sets from the other. Errors then vary within a split by
the test set's noise, and between splits by that of both halves. Each part is scaled to the sizes of the real samples.
"""

import math
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simstudy._advice.trials import SETS_PER_SPLIT, HeldOutScenario, Split, run_trials
from simstudy._design.design import Design
from simstudy._design.factors import COMMON_ROLES, Grid
from simstudy._design.specs import Spec
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._common.inputs import within_unit
from simstudy.quantifiers._numerics.linear import variance_weights
from simstudy.quantifiers._numerics.optimal_weights import optimal_estimate

LEAST_PER_CLASS = 4  # two for each half
# Simulated samples are cut down to about these sizes, but a rare class is not cut below the last.
_LARGEST_TEST, _LARGEST_HALF, _SMALL_CLASS = 4096, 2500, 250
# The shares that are simulated. They lie closer near 0 and 1, where estimates are clipped.
_SHARES = np.sin(np.linspace(0, np.pi / 2, 33)) ** 2
_REACH = 2  # standard errors on each side of the likely share. At that share alone, not responding would pay.
# The least of many rough losses is too low. So OWS, which theory favours, gives way only to a clear gain, and each
# loss allows for some errors that the validation set may lack. Both were set on simulated and real scores.
_CLEAR_GAIN, _UNSEEN_ERRORS = 1.15, 10
_MATERIAL = 0.5  # a bias of so many standard deviations adds a quarter to the MSE
_SIGNIFICANT = 2.5  # standard errors
_ERROR_OF_MEDIAN = math.pi / 2  # its variance, over that of a mean
_OFTEN_BIASED = 0.25  # of several test sets, each weighed by its size
_ROUNDING = 1e-9


class SelectionOptions(NamedTuple):
    """How the simulation that selects a quantifier is run."""

    trials: int  # test sets at each share; with 0, nothing is simulated
    seed: int
    sampling: str
    clip: bool
    cores: int


class Assessment(NamedTuple):
    """Of each quantifier, for one test set."""

    size: int
    loss: Array  # about its MSE
    bias: Array  # where that is beyond doubt and matters; otherwise 0


class _Spread(NamedTuple):
    """Of each quantifier's errors at one share, at the simulated sizes."""

    median: Array  # unclipped. Neither outliers nor a method's own bounds move it.
    mean: Array  # unclipped. It is the better guide where estimates take few values.
    within_splits: Array
    between_splits: Array
    undefined: Array  # as a share


class Adviser:
    """`uncorrected` names the quantifiers that ignore the labels. Their bias is known only as well as those tell."""

    def __init__(
        self,
        specs: Mapping[str, Spec],
        validation: Validation,
        uncorrected: Collection[str],
        base_size: int,
        selection: SelectionOptions,
    ) -> None:
        self.labels = list(specs)
        self._specs, self._validation = dict(specs), validation
        self._base_size, self._selection = base_size, selection
        self._uncorrected = np.array([label in uncorrected for label in specs])
        self._favoured = np.array([part.built_in and part.name == "OWS" for part in specs.values()])
        self._sizes = validation.pos.size, validation.neg.size
        self.simulates = selection.trials > 0 and min(self._sizes) >= LEAST_PER_CLASS
        self._half = min(max(_LARGEST_HALF / sum(self._sizes), _SMALL_CLASS / min(self._sizes)), 0.5)  # as a share
        self._spreads: dict[tuple[int, float], _Spread] = {}

    def assess(self, test: Array) -> Assessment:
        """Take sorted test scores. Sets of like size and share get the same simulation."""
        if not self.simulates:
            return Assessment(len(test), np.ones(len(self.labels)), np.zeros(len(self.labels)))
        likely, low, high = self._likely_shares(test)
        size = min(2 ** round(math.log2(len(test))), _LARGEST_TEST)
        ends = [self._spread(size, share) for share in (low, high)]
        loss = np.mean([self._loss(end, size / len(test)) for end in ends], axis=0)
        (n_pos, n_neg), (a, b) = self._sizes, variance_weights(likely, len(test), *self._sizes)
        weight = (likely - low) / (high - low)
        at_likely = _Spread(*((1 - weight) * below + weight * above for below, above in zip(*ends, strict=True)))
        loss += _UNSEEN_ERRORS * (a / n_pos + b / n_neg)
        return Assessment(len(test), loss, self._clear_bias(at_likely, size / len(test)))

    def ranking(self, assessments: Sequence[Assessment]) -> list[str]:
        """Order the labels for some test sets together, the best first. Those that may be biased come last."""
        losses = np.array([assessment.loss for assessment in assessments])
        losses /= np.where(self._favoured, _CLEAR_GAIN, 1)
        sizes = [assessment.size for assessment in assessments]
        relative = np.average(losses / losses.min(axis=1, keepdims=True), axis=0, weights=sizes)
        biased = np.average([assessment.bias != 0 for assessment in assessments], axis=0, weights=sizes)
        may_be_biased = self._uncorrected | (biased > _OFTEN_BIASED)
        return [self.labels[q] for q in np.lexsort((relative, may_be_biased))]

    def _likely_shares(self, test: Array) -> tuple[float, float, float]:
        """Return the estimate of OWS, and the simulated shares that lie just outside its reach."""
        batch = Batch(self._validation, test[None])
        linear = optimal_estimate(batch, self._validation.unit and within_unit(batch.test))
        likely, reach = linear.value.item(), _REACH * linear.standard_error().item()
        if not math.isfinite(likely + reach):
            likely, reach = 0.5, 0.5
        likely = min(max(likely, 0.0), 1.0)
        low = np.clip(np.searchsorted(_SHARES, likely - reach, "right") - 1, 0, len(_SHARES) - 2)
        high = np.clip(np.searchsorted(_SHARES, likely + reach), low + 1, len(_SHARES) - 1)
        return likely, float(_SHARES[low]), float(_SHARES[high])

    def _spread(self, size: int, share: float) -> _Spread:
        if (size, share) not in self._spreads:
            self._spreads[size, share] = self._simulated(size, share)
        return self._spreads[size, share]

    def _simulated(self, size: int, share: float) -> _Spread:
        selection = self._selection
        n_pos, n_neg = (int(self._half * own) for own in self._sizes)
        split = Split(self._validation, n_pos, n_neg, min(self._base_size, _LARGEST_TEST))
        levels = {"prevalence": share, "n_test": size, "n_val": n_pos + n_neg, "val_prevalence": split.whole.share}
        grid = Grid({name: [value] for name, value in levels.items()}, COMMON_ROLES)
        scenario = HeldOutScenario({}, selection.sampling, {}, split=split)
        replications = SETS_PER_SPLIT * math.ceil(selection.trials / SETS_PER_SPLIT)
        trials = run_trials(Design(grid, scenario, self._specs, replications, selection.seed), selection.cores)
        errors, unclipped = trials.errors(selection.clip)[0], trials.errors(clip=False)[0]
        by_split = errors.reshape(len(errors), -1, SETS_PER_SPLIT)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a method may never be defined
            within = np.nanmean(by_split.var(axis=2, ddof=1), axis=1)
            between = np.maximum(np.nanvar(errors, axis=1) - within, 0)
            median, mean = np.nanmedian(unclipped, axis=1), np.nanmean(unclipped, axis=1)
        return _Spread(median, mean, within, between, np.isnan(errors).mean(axis=1))

    def _validation_variance(self, spread: _Spread) -> Array:
        """Return what the whole validation set's noise leaves: in the estimate or, if uncorrected, in its known bias.

        Between splits, the difference of two halves varies by 2/half times that, and one alone by 1/half - 1 times.
        """
        return spread.between_splits / np.where(self._uncorrected, 1 / self._half - 1, 2 / self._half)

    def _loss(self, spread: _Spread, test_scale: float) -> Array:
        """An undefined estimate is charged 1, as is a method of which too few are defined to tell."""
        mse = spread.median**2 + test_scale * spread.within_splits + self._validation_variance(spread)
        return spread.undefined + (1 - spread.undefined) * np.where(np.isfinite(mse), mse, 1)

    def _clear_bias(self, spread: _Spread, test_scale: float) -> Array:
        """Halves have more bias than the whole, so it is held against the variance between halves too."""
        of_validation = self._validation_variance(spread)
        variance = test_scale * spread.within_splits + np.where(self._uncorrected, 0, 4 * of_validation)
        doubt = (
            _ERROR_OF_MEDIAN * (spread.within_splits + SETS_PER_SPLIT * spread.between_splits) / self._selection.trials
        )
        doubt += np.where(self._uncorrected, of_validation, 0)
        least = np.maximum(_MATERIAL * np.sqrt(variance), _SIGNIFICANT * np.sqrt(doubt)) + _ROUNDING
        is_clear = (np.minimum(spread.median, spread.mean) > least) | (np.maximum(spread.median, spread.mean) < -least)
        return np.where(is_clear, spread.median, 0.0)
