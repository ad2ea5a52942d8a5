"""The interval of any method whose estimate rises with the prevalence, from test sets simulated at other prevalences.

A prevalence is too low if hardly any of its test sets give an estimate as high as the real one, and too high if hardly
any give one as low. Whatever bias the method has is in both, so it cancels. The method is not fitted again.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._batch import SCORES_PER_BATCH, Batch, known_classes
from simstudy.quantifiers._common.intervals import IntervalSettings, Seeds
from simstudy.quantifiers._common.status import Estimates
from simstudy.quantifiers._numerics.urns import drawn_sets

_Method = Callable[[Batch], Estimates]
_MOST_SETS = 100_000  # that a high level may add, for each end
_FIRST_STEP, _PRECISION = 1 / 6, 1 / 40  # of the interval's width
_ROUNDING = 1e-12


def widened(
    method: _Method,
    known_rates: bool,
    batch: Batch,
    values: Array,
    bounds: Array,
    settings: IntervalSettings,
    seeds: Seeds,
) -> Array:
    """Move each row's ends outwards, until the method's own estimate rules out what lies beyond them."""
    bounds = bounds.copy()
    sets, needed = _set_counts(settings)
    for row in np.flatnonzero(np.isfinite(values)).tolist():
        single, rng = batch.row(row), np.random.default_rng(seeds[row])
        source = known_classes(batch.validation) if known_rates else single.validation
        classes = source.pos[0].copy(), source.neg[0].copy()  # the kernel takes writable arrays
        test = _MonteCarloTest(method, known_rates, single, values[row], classes, settings.binomial, needed)
        width = max(np.ptp(bounds[:, row].clip(0, 1)), 1 / math.sqrt(single.test.size))
        for end, outwards in enumerate((-1, 1)):
            keys = rng.integers(1 << 63, size=(sets, 3))
            bounds[end, row] = test.furthest_allowed(bounds[end, row], outwards, width, keys)
    return bounds


def _set_counts(settings: IntervalSettings) -> tuple[int, int]:
    """Return the number of test sets for each end, and how many of them must allow a prevalence for it to be kept.

    The real set counts as one more, so the chance of ruling out the truth at this end is needed / (sets + 1).
    """
    tail = (1 - settings.level) / 2
    needed = max(math.floor(tail * settings.resamples / 3), 1)  # a third for each end, and the rest for the searches
    sets = math.ceil(round(needed / tail, 6)) - 1
    return (sets, needed) if sets <= max(_MOST_SETS, settings.resamples) else (0, 0)  # then nothing is ruled out


@dataclass
class _MonteCarloTest:
    """Tests prevalences against the estimate for one real test set. Each row of `keys` stands for a simulated one."""

    method: _Method
    known_rates: bool
    row: Batch
    value: float
    classes: Sequence[Array]  # the scores of the positives and of the negatives
    binomial: bool
    needed: int

    def furthest_allowed(self, start: float, outwards: int, width: float, keys: Array) -> float:
        """Search from `start` towards 0 or 1, by steps that double and then by bisection.

        A set that rules out a prevalence also rules out those beyond it, and one that allows it allows those before it.
        So each trial settles some of the sets for good, and only the first trial needs them all.
        """
        inner, outer, needed = min(max(start, 0.0), 1.0), float(outwards > 0), self.needed
        if inner == outer:
            return start
        if not needed:
            return outer
        keys = keys[self._allows(inner, outwards, keys)]
        if len(keys) < needed:
            return start
        step = _FIRST_STEP * width
        while (left := abs(outer - inner)) > _PRECISION * width:
            share = inner + outwards * min(step, left / 2)
            allows = self._allows(share, outwards, keys)
            if allows.sum() >= needed:
                inner, keys, step = share, keys[allows], 2 * step
            else:
                outer, keys, needed = share, keys[~allows], needed - allows.sum()
        return outer

    def _allows(self, share: float, outwards: int, keys: Array) -> Array:
        """Say which sets, drawn at this prevalence, give an estimate that lies as far inwards as the real one.

        An undefined estimate does not, or a method that is now and then undefined could rule out nothing.
        """
        row, estimates = self.row, []
        batch_size = max(SCORES_PER_BATCH // sum(scores.size for scores in row.samples), 1)
        for first in range(0, len(keys), batch_size):
            own_keys = keys[first : first + batch_size]
            tests = drawn_sets(*self.classes, self.known_rates, own_keys, row.test.size, share, self.binomial)
            tests.sort()
            estimates.append(self.method(Batch(row.validation, tests, row.base, row.truth)).value)
        return outwards * (np.concatenate(estimates) - self.value) <= _ROUNDING
