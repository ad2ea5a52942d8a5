"""The least validation size at which most estimates lie within a half-width of the truth.

The search starts at the size that theory gives for the best sweep. It then interpolates between simulated sizes as
theory has it: the squared error is linear in 1/n_val, and at 0 it is that of an ideal validation set.

An ideal validation set has `max_n_val` evenly spaced quantiles of the classes. If that misses the target through a bias
that changes with the size, as smoothing gives, the search looks for the size with the least error. It ends once a size
suffices that is within 5% of the interpolated one, and one that is a fifth smaller does not.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from simstudy import multiclass
from simstudy._advice.posterior_trials import ResampledPosteriors
from simstudy._advice.trials import IdealValidationScenario, run_trials
from simstudy._design.design import Design
from simstudy._design.scenario import Drawn
from simstudy._design.share_levels import mean_shares
from simstudy._scenarios.scores import ScoreScenario
from simstudy._store.work_units import Failure
from simstudy._utils.progress import progress_bar
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import Batch
from simstudy.quantifiers._common.intervals import IntervalSettings
from simstudy.quantifiers._numerics.optimal_weights import optimal_estimate
from simstudy.quantifiers._runner import Runner

_LEAST_PER_CLASS = 2
_RUNG = 4  # the factor between the sizes that all quantifiers are tried at
# The factors by which an answer may exceed the interpolated size, and the next smaller one that was tried.
_CLOSE_ENOUGH, _PROVEN = 1.05, 1.25
_LEAST_STEP = 0.2  # of the way between two sizes, on a logarithmic scale
_NOTABLE = 0.25  # a bias, as a share of a half-width
_THEORY_SIZE = 4000  # of the ideal validation set that gives the variances
_ROUNDING = 1e-12


class Goal(NamedTuple):
    half_width: float
    level: float  # the share of estimates that must lie within it
    max_n_val: int
    clip: bool


class Errors(NamedTuple):
    """Of one quantifier at one size, in the cell and the class where it does worst. An undefined estimate is a miss."""

    half_width: float  # that holds the goal's share of the errors
    within: float  # the share that the goal's half-width holds
    bias: float  # the median error or, if the true share varies, the mean size of the error that goes with it
    noise: float  # the half-width around that

    @classmethod
    def of(cls, errors: Array, truths: Array, goal: Goal) -> "Errors":
        """Take the errors and the true shares by cells, replications and any classes."""
        errors, truths = (np.moveaxis(own, 1, -1).reshape(-1, own.shape[1]) for own in (errors, truths))
        place = _half_widths(errors, goal.level).argmax()
        worst, truth, is_defined = errors[place], truths[place], ~np.isnan(errors[place])
        bias = float(np.median(worst[is_defined])) if is_defined.any() else 0.0
        centres = np.full(len(worst), bias)
        if is_defined.any() and np.ptp(truth[is_defined]):  # a bias that changes with the share would cancel
            centres = np.polyval(np.polyfit(truth[is_defined], worst[is_defined], 1), truth)
            bias = math.copysign(np.abs(centres).mean(), bias)
        within = (np.abs(errors) <= goal.half_width + _ROUNDING).mean(axis=1).min()
        return cls(
            float(_half_widths(worst, goal.level)), within, bias, float(_half_widths(worst - centres, goal.level))
        )

    @property
    def is_biased(self) -> bool:
        return abs(self.bias) > _NOTABLE * self.half_width

    def meets(self, goal: Goal) -> bool:
        return self.half_width <= goal.half_width + _ROUNDING


def _half_widths(errors: Array, level: float) -> Array:
    return np.quantile(np.where(np.isnan(errors), np.inf, np.abs(errors)), level, axis=-1, method="inverted_cdf")


@dataclass
class Search:
    """What is known of one quantifier."""

    goal: Goal
    ideal: Errors
    tried: dict[int, Errors] = field(default_factory=dict)
    failure: Failure | None = None  # a plug-in's first exception

    @property
    def least_size(self) -> int | None:
        return min((size for size, errors in self.tried.items() if errors.meets(self.goal)), default=None)

    @property
    def best_half_width(self) -> float:
        return min(errors.half_width for errors in (self.ideal, *self.tried.values()))

    def next_size(self) -> int | None:
        """Return the size to try next, or None if the search is over."""
        high = self.least_size
        low = max((size for size in self.tried if high is None or size < high), default=None)
        if low is None:
            return None
        if high is None:
            if not self.ideal.meets(self.goal):
                return self._towards_least_error(low)
            if low >= self.goal.max_n_val:
                return None
            guess = self._crossing(low, math.inf, self.ideal) * _CLOSE_ENOUGH
            return min(_rounded_up(min(max(guess, low * _RUNG**_LEAST_STEP), low * _RUNG)), self.goal.max_n_val)
        guess = self._crossing(low, high, self.tried[high])
        size = _rounded_up(max(guess * math.sqrt(_CLOSE_ENOUGH), low * (high / low) ** _LEAST_STEP))
        if size >= high or guess * _CLOSE_ENOUGH >= high:
            size = _rounded_up(high / _PROVEN)  # where errors take few values, the curve has steps
        return size if low < size < high else None

    def _towards_least_error(self, largest: int) -> int | None:
        """Where the bias depends on the size, as smoothing makes it, some size may beat an ideal validation set."""
        ideal, sizes = self.ideal, sorted(self.tried)
        if not ideal.is_biased:
            return None
        has_settled = abs(self.tried[largest].bias - ideal.bias) <= _NOTABLE * ideal.noise
        if largest < self.goal.max_n_val and not has_settled:
            return min(_rounded_up(largest * _RUNG), self.goal.max_n_val)
        best = min(sizes, key=lambda size: self.tried[size].half_width)
        if self.tried[best].half_width * _CLOSE_ENOUGH >= ideal.half_width:
            return None
        for low, high in itertools.pairwise(sizes):
            middle = _rounded_up(math.sqrt(low * high))
            if best in (low, high) and high > _PROVEN * low and low < middle < high:
                return middle
        return None

    def _crossing(self, low: int, high: float, at_high: Errors) -> float:
        """Estimate the least size, between one that fails and one that suffices."""
        above, below = self.tried[low].half_width ** 2, at_high.half_width**2
        if math.isinf(above):  # too many estimates are undefined
            return math.sqrt(low * high)
        weight = min((above - self.goal.half_width**2) / (above - below), 1)
        inverse = (1 - weight) / low + weight / high
        return 1 / inverse if inverse else math.inf


def _rounded_up(size: float) -> int:
    """Keep three digits."""
    step = 10 ** max(math.floor(math.log10(size)) - 2, 0)
    return step * math.ceil(size / step)


def smallest_size(design: Design) -> int:
    """Return the validation size that holds two items of each class, at any of the design's shares."""
    classes, levels = len(design.scenario.classes), design.grid["val_prevalence"]
    rarest = min(mean_shares(level, classes).min() if classes else min(level, 1 - level) for level in levels)
    return math.ceil(_LEAST_PER_CLASS / rarest - _ROUNDING)


def _with_ideal_validation(design: Design) -> Design:
    scenario = design.scenario
    if isinstance(scenario, ResampledPosteriors):
        return replace(design, scenario=scenario.as_ideal())
    assert isinstance(scenario, ScoreScenario)
    return replace(design, scenario=IdealValidationScenario.like(scenario))


def search_sizes(design: Design, goal: Goal, cores: int, progress: bool) -> dict[str, Search]:
    """Search for each quantifier of a design, whose own `n_val` does not count. The answer holds in all its cells."""
    ideal = _with_ideal_validation(design)
    labels, rungs = list(design.quantifiers), _rungs(ideal, goal)
    failures: dict[str, Failure] = {}

    def errors_at(source: Design, size: int, wanted: Sequence[str]) -> Mapping[str, Errors]:
        quantifiers = {label: design.quantifiers[label] for label in wanted}
        trials = run_trials(replace(_sized(source, size), quantifiers=quantifiers), cores)
        failures.update(trials.failures | failures)
        errors = trials.errors(goal.clip)
        return {label: Errors.of(errors[:, q], trials.truths[:, 0], goal) for q, label in enumerate(wanted)}

    with progress_bar("Searching", 2 * len(labels), progress, steady=False) as bar:
        searches = {label: Search(goal, own) for label, own in errors_at(ideal, goal.max_n_val, labels).items()}
        for size in rungs:
            for label, errors in errors_at(design, size, labels).items():
                searches[label].tried[size] = errors
        bar.update(len(labels))
        for label, search in searches.items():
            while (next_size := search.next_size()) is not None:
                search.tried[next_size] = errors_at(design, next_size, [label])[label]
            search.failure = failures.get(label)
            bar.update()
    return searches


def _sized(design: Design, n_val: int) -> Design:
    return replace(design, grid=design.grid.with_levels({"n_val": [n_val]}))


def _rungs(ideal: Design, goal: Goal) -> list[int]:
    """Return the start and smaller sizes. Those cost little, and a biased method may do best at one of them."""
    grid = ideal.grid
    least = smallest_size(ideal)
    start = _size_in_theory(_sized(ideal, max(_THEORY_SIZE, 10 * least)), goal)
    if math.isinf(start):  # then show how the error levels off
        start = _RUNG * max(grid["n_test"])
    rungs = [min(_rounded_up(max(start, least)), goal.max_n_val)]
    while rungs[0] > least:
        rungs.insert(0, _rounded_up(rungs[0] / _RUNG) if rungs[0] > 2 * _RUNG * least else least)
    return rungs


def _size_in_theory(ideal: Design, goal: Goal) -> float:
    """Solve z²(A Var⁺g + B Var⁻g) = half-width² for n_val, with the g of OWS, in the hardest cell and class."""
    sampler, grid, sizes = ideal.scenario.sampler(ideal.seed), ideal.grid, []
    for cell in grid.cells_over(list(grid)):
        drawn = next(sampler.batches([cell], range(1), with_base=False))
        assert isinstance(drawn, Drawn) and drawn.batch.truth is not None
        if isinstance(drawn.batch, Batch):
            linear = optimal_estimate(drawn.batch, drawn.batch.validation.unit)
        else:
            linear = Runner(multiclass.OWS()).linear_part(drawn.batch, IntervalSettings(goal.level, binomial=False))
        alpha = drawn.batch.truth
        of_test = alpha * linear.pos.variance + (1 - alpha) * linear.neg.variance
        if ideal.scenario.sampling == "binomial":
            of_test += alpha * (1 - alpha)
        room = (goal.half_width / special.ndtri((1 + goal.level) / 2)) ** 2 - of_test / cell["n_test"]
        per_label = (alpha**2 * linear.pos.of_mean + (1 - alpha) ** 2 * linear.neg.of_mean) * cell["n_val"]
        sizes.append((per_label / room).max() if (room > 0).all() else math.inf)
    return max(sizes)
