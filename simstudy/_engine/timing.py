"""How long a study's simulation will take, from timing a little of it on this machine."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from simstudy._design.design import Design
from simstudy._design.factors import Role
from simstudy._engine.simulator import Simulator
from simstudy._store.layout import fitting_chunks
from simstudy._store.work_units import WorkUnit
from simstudy._utils.types import Array

_LONG_ENOUGH = 0.02  # seconds, for overheads not to count
_QUICK_ROUND = 0.5  # seconds; after such a round of trials, there is time for a finer one
_ROUNDS = (3, 7)  # trials


def seconds_of(function: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def sampled(trial: Callable[[tuple[int, ...]], Any], shape: Sequence[int]) -> Array:
    """Return the mean result of some trials, at indices that cover each axis evenly."""
    rng, trial, started = np.random.default_rng(0), cache(trial), time.perf_counter()
    results = []
    for count in _ROUNDS:
        axes = [((rng.permutation(count) + 0.5) * size / count).astype(int).tolist() for size in shape]
        results += [trial(index) for index in zip(*axes, strict=True)]
        if time.perf_counter() - started > _QUICK_ROUND:
            break
    return np.mean(results, axis=0)


def simulation_seconds(design: Design) -> float:
    """Plug-ins are timed on single cells, as they may be slow. The rest is timed on cells that share work."""
    grid, trials = design.grid, _Trials(design)
    trials.warm_up()
    setup, seconds, work = sampled(trials.of_shared_work, grid.shape)
    all_work = design.work()
    per_replication = seconds * all_work / work
    if not trials.built_in.all():
        per_replication += sampled(trials.of_plugins, grid.shape) * grid.size
    populations = math.prod(len(grid[name]) for name in grid.with_role(Role.POPULATION))
    return float(setup * populations + per_replication * design.replications)


class _Trials:
    def __init__(self, design: Design) -> None:
        self._design, self._chunks = design, fitting_chunks(design)
        self.built_in = np.array([part.built_in for part in design.quantifiers.values()])

    def warm_up(self) -> None:
        """Load the compiled code and the libraries, which a run does only once."""
        design = self._design
        labels = list(itertools.compress(design.quantifiers, self.built_in))
        Simulator(design).run_cell([0] * len(design.grid), labels, range(min(2, design.replications)))

    def of_shared_work(self, index: tuple[int, ...]) -> tuple[float, float, float]:
        """Return the seconds to set up a population, and a replication's seconds and work, without the plug-ins."""
        grid, simulator = self._design.grid, Simulator(self._design)
        axes = [range(i, i + 1) for i in index]
        for axis in map(grid.axis, self._design.scenario.sharing(grid)):
            first = index[axis] - index[axis] % self._chunks[axis]
            axes[axis] = range(grid.shape[axis])[first : first + self._chunks[axis]]
        cells = np.array(list(itertools.product(*axes)))
        work_unit = WorkUnit(cells, np.tile(self.built_in, (len(cells), 1)), range(1))

        def seconds(count: int) -> float:
            return seconds_of(simulator.run, work_unit._replace(replications=range(count)))

        cold, warm = seconds(1), cache(seconds)
        # Work that cells share can cross populations, and then there is nothing to set up for each.
        setup = 0.0 if self._design.scenario.costly else max(cold - warm(1), 0)
        return setup, self._per_replication(warm), self._design.scenario.cost(grid, cells).work.sum()

    def of_plugins(self, index: tuple[int, ...]) -> float:
        """Return the seconds that they take for one replication of a cell, without its drawing."""
        simulator = _TimedSimulator(self._design)

        def seconds(count: int) -> float:
            simulator.seconds = 0.0
            simulator.run(WorkUnit(np.array([index]), ~self.built_in[None], range(count)))
            return simulator.seconds

        return seconds(1) if self._design.scenario.costly else self._per_replication(seconds)

    def _per_replication(self, seconds: Callable[[int], float]) -> float:
        """Lengthen the batch until it is as long as a run's, or its time is telling."""
        count, longest = 1, min(self._design.replications, self._chunks[-1])
        while (spent := seconds(count)) < _LONG_ENOUGH and count < longest:
            count = min(4 * count, longest)
        return spent / count


class _TimedSimulator(Simulator):
    seconds = 0.0  # in quantifiers

    def _apply(self, *arguments: Any) -> None:
        self.seconds += seconds_of(super()._apply, *arguments)
