"""A task of the simulation, wherever it runs: compute some work units, and store what can be stored there."""

import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from simstudy._design.design import Design
from simstudy._engine.simulator import Simulator
from simstudy._store.store import Store
from simstudy._store.work_units import Outcome, WorkUnit, read_failures
from simstudy._store.writer import Writer, is_usable

Keep = Callable[[list[WorkUnit], list[Outcome]], None]  # takes the work units that are done, and what is left to store


class Computed(NamedTuple):
    unstored: list[Outcome]  # for the starting process to store
    seconds: float


class Computing:
    def __init__(self, design: Design, staging: Path) -> None:
        self._design, self._staging = design, staging

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self._design)

    @cached_property
    def _writer(self) -> Writer:
        return Writer(Store(self._staging.parent), self._staging)

    def __call__(self, work_units: list[WorkUnit]) -> Computed:
        simulator, started = self.simulator, time.perf_counter()
        unstored = []
        for work_unit in work_units:
            outcome = simulator.run(work_unit)
            if work_unit.alone and is_usable(self._staging) and not self._has_new_failure(outcome):
                self._writer.write(outcome)
            else:
                unstored.append(outcome)
            if simulator.stopped.is_set():
                break
        return Computed(unstored, time.perf_counter() - started)

    def _has_new_failure(self, outcome: Outcome) -> bool:
        """The starting process notes a first exception, before it stores the estimates that failed with it."""
        return bool(outcome.failures and outcome.failures.keys() - read_failures(self._staging.parent).keys())
