"""A task of the simulation, wherever it runs: compute some work units, and store what can be stored there."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from simstudy._design.design import Design
from simstudy._engine.simulator import Simulator
from simstudy._store.store import Store
from simstudy._store.work_units import Outcome, WorkUnit, read_failures
from simstudy._store.writer import Writer, is_usable
from simstudy._utils.types import Array

Keep = Callable[[list[WorkUnit], list[Outcome]], None]  # takes the work units that are done, and what is left to store
_SENT = threading.local()  # the arrays that came with the task of this thread


class Computed(NamedTuple):
    unstored: list[Outcome]  # for the starting process to store
    seconds: float


class Task(NamedTuple):
    work_units: list[WorkUnit]
    data: dict[str, Array]  # the scenario's arrays for these, if the worker cannot read them in the folder


class DataNeeded(NamedTuple):
    """The answer of a worker that must be sent some arrays with its task."""

    names: list[str]


class Computing:
    first_outcome: Outcome | None = None  # which is small, as a plan starts with a single replication

    def __init__(self, design: Design, staging: Path) -> None:
        self._design, self._staging = design, staging

    @cached_property
    def simulator(self) -> Simulator:
        design = self._design
        if design.scenario.reads_data_late:
            design = replace(design, scenario=design.scenario.with_data(self.read_data))
        return Simulator(design)

    @cached_property
    def _store(self) -> Store:
        return Store(self._staging.parent)

    @cached_property
    def _writer(self) -> Writer:
        return Writer(self._store, self._staging)

    def read_data(self, name: str) -> Array:
        sent = getattr(_SENT, "data", {})
        return sent[name] if name in sent else self._store.read_data(name)

    def elsewhere(self, task: Task) -> Computed | DataNeeded:
        """Compute on a worker, which may not see the folder."""
        grid, scenario = self._design.grid, self._design.scenario
        needed = {name for own in task.work_units for name in scenario.data_needed(grid.cell(own.cells[0]))}
        if needed - task.data.keys() and not is_usable(self._staging):
            return DataNeeded(sorted(needed))
        _SENT.data = task.data
        try:
            return self(task.work_units)
        finally:
            del _SENT.data

    def __getstate__(self) -> dict[str, Any]:
        """Workers open the folder for themselves, if they can."""
        return {"_design": self._design, "_staging": self._staging}

    def __call__(self, work_units: list[WorkUnit]) -> Computed:
        simulator, started = self.simulator, time.perf_counter()
        unstored = []
        for work_unit in work_units:
            if simulator.stopped.is_set():
                break
            outcome = simulator.run(work_unit)
            self.first_outcome = self.first_outcome or outcome
            if work_unit.alone and is_usable(self._staging) and not self._has_new_failure(outcome):
                self._writer.write(outcome)
            else:
                unstored.append(outcome)
        return Computed(unstored, time.perf_counter() - started)

    def _has_new_failure(self, outcome: Outcome) -> bool:
        """The starting process notes a first exception, before it stores the estimates that failed with it."""
        return bool(outcome.failures and outcome.failures.keys() - read_failures(self._staging.parent).keys())
