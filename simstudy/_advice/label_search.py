"""The least validation size at which most estimates lie within a half-width of the truth.

The search starts at the size that theory gives for the best sweep. It then interpolates between simulated sizes as
theory has it: the squared error is linear in 1/n_val, and at 0 it is that of a flawless validation set.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from simstudy._advice.trials import IdealValidationScenario, run_trials
from simstudy._design.design import Design
from simstudy._design.scenario import Drawn
from simstudy._scenarios.scores import ScoreScenario
from simstudy._store.work_units import Failure
from simstudy._utils.progress import progress_bar
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import Batch
from simstudy.quantifiers._numerics.optimal_weights import optimal_estimate

_LEAST_PER_CLASS = 2
_RUNG = 4  # the factor between the sizes that all quantifiers are tried at
# The factors by which an answer may exceed the interpolated size, and the next smaller one that was tried.
_CLOSE_ENOUGH, _PROVEN = 1.05, 1.25
_LEAST_STEP = 0.2  # of the way between two sizes, on a logarithmic scale
_NOTABLE = 0.25  # a bias, as a share of a half-width
_THEORY_SIZE = 4000  # of the flawless validation set that gives the variances
_ROUNDING = 1e-12


class Goal(NamedTuple):
    half_width: float
    level: float  # the share of estimates that must lie within it
    max_n_val: int
    clip: bool


class Errors(NamedTuple):
    """Of one quantifier at one size, in the cell where it does worst. An undefined estimate is a miss."""

    half_width: float  # that holds the goal's share of the errors
    within: float  # the share that the goal's half-width holds
    bias: float  # the median error
    noise: float  # the half-width around that

    @classmethod
    def of(cls, errors: Array, goal: Goal) -> "Errors":
        """Take the errors by cells and replications."""
        worst = errors[_half_widths(errors, goal.level).argmax()]
        defined = worst[~np.isnan(worst)]
        bias = float(np.median(defined)) if defined.size else 0.0
        within = (np.abs(errors) <= goal.half_width + _ROUNDING).mean(axis=1).min()
        return cls(float(_half_widths(worst, goal.level)), within, bias, float(_half_widths(worst - bias, goal.level)))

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
    flawless: Errors
    tried: dict[int, Errors] = field(default_factory=dict)
    failure: Failure | None = None  # a plug-in's first exception

    @property
    def least_size(self) -> int | None:
        return min((size for size, errors in self.tried.items() if errors.meets(self.goal)), default=None)

    @property
    def best_half_width(self) -> float:
        return min(errors.half_width for errors in (self.flawless, *self.tried.values()))

    def next_size(self) -> int | None:
        """Return the size to try next, or None if the search is over."""
        high = self.least_size
        low = max((size for size in self.tried if high is None or size < high), default=None)
        if low is None:
            return None
        if high is None:
            if not self.flawless.meets(self.goal):
                return self._towards_least_error(low)
            if low >= self.goal.max_n_val:
                return None
            guess = self._crossing(low, math.inf, self.flawless) * _CLOSE_ENOUGH
            return min(_rounded_up(min(max(guess, low * _RUNG**_LEAST_STEP), low * _RUNG)), self.goal.max_n_val)
        guess = self._crossing(low, high, self.tried[high])
        size = _rounded_up(max(guess * math.sqrt(_CLOSE_ENOUGH), low * (high / low) ** _LEAST_STEP))
        if size >= high or guess * _CLOSE_ENOUGH >= high:
            size = _rounded_up(high / _PROVEN)  # where errors take few values, the curve has steps
        return size if low < size < high else None

    def _towards_least_error(self, largest: int) -> int | None:
        """Where the bias depends on the size, as smoothing makes it, some size may beat a flawless validation set."""
        flawless, sizes = self.flawless, sorted(self.tried)
        if not flawless.is_biased:
            return None
        has_settled = abs(self.tried[largest].bias - flawless.bias) <= _NOTABLE * flawless.noise
        if largest < self.goal.max_n_val and not has_settled:
            return min(_rounded_up(largest * _RUNG), self.goal.max_n_val)
        best = min(sizes, key=lambda size: self.tried[size].half_width)
        if self.tried[best].half_width * _CLOSE_ENOUGH >= flawless.half_width:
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


def smallest_size(shares: Sequence[float]) -> int:
    """Return the validation size that holds two items of each class, at any of these shares of positives."""
    return max(math.ceil(_LEAST_PER_CLASS / min(share, 1 - share) - _ROUNDING) for share in shares)


def search_sizes(design: Design, goal: Goal, cores: int, progress: bool) -> dict[str, Search]:
    """Search for each quantifier of a design, whose own `n_val` does not count. The answer holds in all its cells."""
    assert isinstance(design.scenario, ScoreScenario)
    flawless = replace(design, scenario=IdealValidationScenario.like(design.scenario))
    labels, rungs = list(design.quantifiers), _rungs(flawless, goal)
    failures: dict[str, Failure] = {}

    def errors_at(source: Design, size: int, wanted: Sequence[str]) -> Mapping[str, Errors]:
        quantifiers = {label: design.quantifiers[label] for label in wanted}
        trials = run_trials(replace(_sized(source, size), quantifiers=quantifiers), cores)
        failures.update(trials.failures | failures)
        errors = trials.errors(goal.clip)
        return {label: Errors.of(errors[:, q], goal) for q, label in enumerate(wanted)}

    with progress_bar("Searching", 2 * len(labels), progress, steady=False) as bar:
        searches = {label: Search(goal, own) for label, own in errors_at(flawless, goal.max_n_val, labels).items()}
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


def _rungs(flawless: Design, goal: Goal) -> list[int]:
    """Return the start and smaller sizes. Those cost little, and a biased method may do best at one of them."""
    grid = flawless.grid
    least = smallest_size(grid["val_prevalence"])
    start = _size_in_theory(_sized(flawless, max(_THEORY_SIZE, 10 * least)), goal)
    if math.isinf(start):  # then show how the error levels off
        start = _RUNG * max(grid["n_test"])
    rungs = [min(_rounded_up(max(start, least)), goal.max_n_val)]
    while rungs[0] > least:
        rungs.insert(0, _rounded_up(rungs[0] / _RUNG) if rungs[0] > 2 * _RUNG * least else least)
    return rungs


def _size_in_theory(flawless: Design, goal: Goal) -> float:
    """Solve z²(A Var⁺g + B Var⁻g) = half-width² for n_val, with the g of OWS, in the hardest cell."""
    sampler, grid, sizes = flawless.scenario.sampler(flawless.seed), flawless.grid, []
    for cell in grid.cells_over(list(grid)):
        drawn = next(sampler.batches([cell], range(1), with_base=False))
        assert isinstance(drawn, Drawn) and isinstance(drawn.batch, Batch)
        linear = optimal_estimate(drawn.batch, drawn.batch.validation.unit)
        of_pos, of_neg = linear.pos.variance.item(), linear.neg.variance.item()
        alpha, share = cell["prevalence"], cell["val_prevalence"]
        of_test = alpha * of_pos + (1 - alpha) * of_neg
        if flawless.scenario.sampling == "binomial":
            of_test += alpha * (1 - alpha)
        room = (goal.half_width / special.ndtri((1 + goal.level) / 2)) ** 2 - of_test / cell["n_test"]
        per_label = alpha**2 * of_pos / share + (1 - alpha) ** 2 * of_neg / (1 - share)
        sizes.append(per_label / room if room > 0 else math.inf)
    return max(sizes)
