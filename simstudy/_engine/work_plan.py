"""Handing out what is missing, in tasks that take about a given time."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from simstudy._design.design import Design
from simstudy._store.work_units import WorkUnit
from simstudy._utils.types import Array

_FIRST_TASK = 1.0  # in units of work, so one replication: nothing says yet how slow a plug-in is
MOST_VALUES = 1 << 22  # per task, to bound its result
_MOST_GROWTH = 16  # from one task to the next, as a tiny task's time says little
_MOST_SHRINKING = 8  # near the end, below which overheads would count
_SHORTEST_SECONDS = 1e-4
_SECONDS_PER_THREAD = 0.02  # so a scheduler sees about 50 tasks a second, whatever its size
_MOST_REMEMBERED = 1024


class Pricing:
    """The work of a work unit. `price` gives that of one estimate in each of some cells."""

    def __init__(self, price: Callable[[Array], Array]) -> None:
        self._price = price
        self._known: dict[tuple[bytes, bytes], int] = {}  # a block comes back in every stretch of replications

    @classmethod
    def of(cls, design: Design) -> "Pricing":
        return cls(lambda cells: design.scenario.cost(design.grid, cells).work)

    def __call__(self, work_unit: WorkUnit) -> int:
        key = work_unit.cells.tobytes(), work_unit.wanted.tobytes()
        if key not in self._known:
            if len(self._known) == _MOST_REMEMBERED:
                self._known.clear()
            self._known[key] = int((self._price(work_unit.cells) * work_unit.wanted.sum(axis=1)).sum())
        return self._known[key] * len(work_unit.replications)


def task_seconds(threads: int) -> float:
    """Return how long tasks should take if so many threads report to one place, or write to one chunk."""
    return max(1.0, _SECONDS_PER_THREAD * threads)


class Plan:
    """Tasks start small and follow the measured speed, so slow plug-ins and fast kernels both get fitting ones.

    `missing` is gone through twice, to count and to hand out, so that the work units need not be held.
    """

    def __init__(self, missing: Iterable[WorkUnit], work_of: Pricing) -> None:
        self.work_of = work_of
        self.work = 0
        self.estimates = 0
        for work_unit in missing:
            self.work += work_of(work_unit)
            self.estimates += int(np.count_nonzero(work_unit.wanted)) * len(work_unit.replications)
        self._work_units = iter(missing)
        self._held_over: WorkUnit | None = None  # what the last task had no room for
        self._work_left = self.work
        self._task_size = _FIRST_TASK
        self.seconds_left = 0.0  # for one worker, at the latest task's speed

    def take(self, workers: int) -> list[WorkUnit]:
        """Return the next task; an empty one when nothing is left. Near the end tasks shrink, to keep all busy."""
        fair_share = max(self._work_left / workers, self._task_size / _MOST_SHRINKING)
        room = min(self._task_size, fair_share)
        values = 0
        task: list[WorkUnit] = []
        while room > 0 and values < MOST_VALUES:
            work_unit, self._held_over = self._held_over or next(self._work_units, None), None
            if work_unit is None:
                break
            parts = round(self.work_of(work_unit) / room)
            if parts > 1 and task:  # a work unit is cut only at the start of a task, which keeps batches long
                self._held_over = work_unit
                break
            count = math.ceil(len(work_unit.replications) / max(parts, 1))
            if count < len(work_unit.replications):
                self._held_over = work_unit._replace(replications=work_unit.replications[count:], alone=False)
                work_unit = work_unit._replace(replications=work_unit.replications[:count], alone=False)
            task.append(work_unit)
            work = self.work_of(work_unit)
            room -= work
            self._work_left -= work
            values += work_unit.wanted.size * count
        return task

    def measured(self, task: list[WorkUnit], seconds: float, target: float) -> None:
        """Size the following tasks so that they take `target` seconds at this one's speed."""
        work = sum(self.work_of(work_unit) for work_unit in task)
        self.seconds_left = self._work_left * seconds / work
        fitting = work * target / max(seconds, _SHORTEST_SECONDS)
        self._task_size = min(fitting, max(_MOST_GROWTH * work, self._task_size))
