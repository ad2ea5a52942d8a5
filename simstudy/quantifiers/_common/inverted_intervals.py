"""The interval of any method whose estimate rises with the prevalence, from test sets simulated at other prevalences.

A prevalence is too low if hardly any of its test sets give an estimate as high as the real one, and too high if hardly
any give one as low. Whatever bias the method has is in both, so it cancels. The method is not fitted again.

Each simulated set comes from a population of its own, which gives a class's validation scores weights from a flat
Dirichlet distribution. With known rates, the true classes take the place of the validation set.

The search starts from the interval of OWS, widened to hold the estimate, and only moves outwards. A method does too
well on sets that are drawn from the scores that it was fitted to, so it would otherwise cover too seldom. This start
also keeps the interval valid for an estimate that does not rise with the prevalence.

Each end rests on a third of the `resamples`, so it moves a little with the seed. Levels above 0.99 take more sets. A
level above 0.99998 would need too many, and its interval is [0, 1] unless `resamples` provides them.

For a test set of more than 65,536 items, ``quantify`` simulates smaller ones. The bias then comes from one large set of
evenly spaced quantiles, and the noise from samples that are thinned by one factor and scaled back by its square root.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._batch import SCORES_PER_BATCH, Batch, known_classes, quantiles_of
from simstudy.quantifiers._common.intervals import IntervalSettings, Seeds
from simstudy.quantifiers._common.status import Estimates
from simstudy.quantifiers._numerics.urns import drawn_sets

_Method = Callable[[Batch], Estimates]
_MOST_SETS = 100_000  # that a high level may add, for each end
_FIRST_STEP, _PRECISION = 1 / 6, 1 / 40  # of the interval's width
_ROUNDING = 1e-12
# Smaller sets stand in for a test set above this size. They have a quarter of it, unless a class would get too small.
_LARGE_SET, _LEAST_CLASS = 1 << 16, 500
_AMPLE = 32  # test items per labelled one. Further ones would take under 3% off the variance.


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
        simulation = _Simulation(method, known_rates, single, single.test.size, settings.binomial)
        if settings.thins and single.test.size > _LARGE_SET:
            simulation = _ThinnedSimulation.like(simulation)
        test = _MonteCarloTest(simulation, values[row], needed)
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
class _Simulation:
    """Test sets of one size, from a row's validation scores. Each row of `keys` stands for one set."""

    method: _Method
    known_rates: bool
    row: Batch
    size: int
    binomial: bool

    def estimates(self, share: float, keys: Array) -> Array:
        row, estimates = self.row, []
        source = known_classes(row.validation) if self.known_rates else row.validation
        pos, neg = source.pos[0].copy(), source.neg[0].copy()  # the kernel takes writable arrays
        batch_size = max(SCORES_PER_BATCH // (sum(row.validation.counts) + self.size), 1)
        for first in range(0, len(keys), batch_size):
            own_keys = keys[first : first + batch_size]
            tests = drawn_sets(pos, neg, self.known_rates, own_keys, self.size, share, self.binomial)
            tests.sort()
            estimates.append(self.method(Batch(row.validation, tests, row.base, row.truth)).value)
        return np.concatenate(estimates)

    def without_noise(self, share: float) -> Array:
        """Return the estimate for a set that holds evenly spaced quantiles of each class."""
        validation, positives = self.row.validation, round(share * self.size)
        test = np.r_[quantiles_of(validation.pos[0], positives), quantiles_of(validation.neg[0], self.size - positives)]
        test.sort(kind="stable")  # which merges the two sorted runs
        return self.method(Batch(validation, test[None], self.row.base, self.row.truth)).value


@dataclass
class _ThinnedSimulation(_Simulation):
    """Takes the method's bias from one set of full size, and its noise from smaller samples, scaled by their size."""

    thinned: _Simulation

    @classmethod
    def like(cls, full: _Simulation) -> "_ThinnedSimulation":
        validation = full.row.validation
        size = min(full.size, max(_AMPLE * sum(validation.counts), _LARGE_SET))
        factor = max(min(4 * size / _LARGE_SET, min(validation.counts) / _LEAST_CLASS), 1)
        pos, neg = (quantiles_of(own[0], round(own.size / factor))[None] for own in (validation.pos, validation.neg))
        row = replace(full.row, validation=validation.holding(pos, neg), memo={})
        thinned = replace(full, row=row, size=round(size / factor))
        return cls(full.method, full.known_rates, full.row, size, full.binomial, thinned)

    def estimates(self, share: float, keys: Array) -> Array:
        noise = self.thinned.estimates(share, keys) - self.thinned.without_noise(share)
        return self.without_noise(share) + noise * math.sqrt(self.thinned.size / self.size)


@dataclass
class _MonteCarloTest:
    """Tests prevalences against the estimate for one real test set."""

    simulation: _Simulation
    value: float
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
        return outwards * (self.simulation.estimates(share, keys) - self.value) <= _ROUNDING
