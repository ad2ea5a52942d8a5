"""Running a plan on this machine: on Dask's threaded scheduler, whose threads may pass their work to processes."""

import contextlib
import queue
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import dask.threaded

from simstudy._engine import child_process
from simstudy._engine.child_process import Child, ChildFailedError, Children
from simstudy._engine.computing import Computed, Computing, Keep
from simstudy._engine.work_plan import Plan
from simstudy._store.work_units import Outcome, WorkUnit

_TASKS_PER_WORKER = 200  # in one graph; graphs follow each other until the plan is done
_STOP_SECONDS = 2.0
_Compute = Callable[[list[WorkUnit]], Computed]


class Workers:
    """Where tasks are computed. They start as threads of this process, and child processes may replace all but one.

    `count` is the most that work at once, and `threads` how many do so until there are children.
    """

    def __init__(self, computing: Computing, count: int, threads: int, may_start_children: bool) -> None:
        self.computing, self.count = computing, count
        self._may_start_children = may_start_children
        self._children = Children()
        self._childs_job = partial(_in_child, computing, list(warnings.filters))
        self._warned: set[str] = set()
        self._free: queue.SimpleQueue[_Compute] = queue.SimpleQueue()
        self._active = threads
        self._lock = threading.RLock()
        self._started = time.perf_counter()
        for _ in range(threads):
            self._free.put(computing)

    @contextlib.contextmanager
    def one(self) -> Iterator[_Compute]:
        """Wait for a free worker."""
        worker = self._free.get()
        try:
            yield worker
        finally:
            with self._lock:
                if worker is self.computing and self._active > self.count:
                    self._active -= 1
                else:
                    self._free.put(worker)

    def start_children_if_worth_it(self, seconds_left: float) -> None:
        """The first tasks are slowed by loading code, so they say little of the time that is left."""
        if time.perf_counter() - self._started < child_process.START_SECONDS / 4:
            return
        count = min(self.count - 1, int(seconds_left / child_process.START_SECONDS) - 1)
        with self._lock:
            if count < 1 or not self._may_start_children or self.computing.first_outcome is None:
                return
            self._may_start_children = False
            self._children.start(self._childs_job, count, False, partial(self._admit, self.computing.first_outcome))

    def _admit(self, known: Outcome, child: Child) -> None:
        """A user's code may be random, or have a setting that no module shows. So a child must repeat an outcome."""
        (repeated,), _ = child([known.work_unit._replace(alone=False)])[0]
        if not known.equals(repeated):
            child.refusal = "a replication gives other numbers there"
            raise ChildFailedError
        with self._lock:
            self._active += 1
        self._free.put(partial(self._through, child))

    def _through(self, child: Child, work_units: list[WorkUnit]) -> Computed:
        try:  # it stores nothing, as its answer may yet be refused
            computed, messages = child([own._replace(alone=False) for own in work_units])
        except ChildFailedError:
            return self.computing(work_units)
        for message in messages:
            if str(message) not in self._warned:
                self._warned.add(str(message))
                warnings.warn(message, stacklevel=1)
        return computed

    @property
    def refusal(self) -> str:
        return max((child.refusal for child in self._children), default="")

    def stop(self) -> None:
        self.computing.simulator.stopped.set()
        with self._lock:
            self._may_start_children = False
        self._children.stop()


def _in_child(computing: Computing, filters: list[Any], work_units: list[WorkUnit]) -> Computed:
    """A filter may make a plug-in's warning a failure."""
    warnings.filters = list(filters)
    warnings.filterwarnings("ignore", ".*parallel loops cannot be called")  # a classifier's n_jobs becomes 1
    return computing(work_units)


def run_on_threads(workers: Workers, plan: Plan, keep: Keep, task_seconds: float) -> None:
    stopped = workers.computing.simulator.stopped
    lock = threading.Lock()  # for the plan, and for the chunks that tasks share
    exhausted = threading.Event()
    closed = threading.Event()  # once set, nothing more may be kept
    busy = threading.Semaphore(workers.count)

    def task() -> None:
        """Take work only on starting, so that its size follows the latest measurement."""
        with busy, workers.one() as compute:
            with lock:
                work_units = [] if stopped.is_set() else plan.take(workers.count)
            if not work_units:
                exhausted.set()
                return
            unstored, seconds = compute(work_units)
            with lock:
                plan.measured(work_units, seconds, task_seconds)
                if not closed.is_set():
                    keep([] if stopped.is_set() else work_units, unstored)  # a stop may have cut them short
            workers.start_children_if_worth_it(plan.seconds_left)

    pool = ThreadPoolExecutor(workers.count)
    try:
        while not exhausted.is_set():
            graph = {("task", i): (task,) for i in range(_TASKS_PER_WORKER * workers.count)}
            dask.threaded.get(graph, list(graph), pool=pool)
    finally:
        workers.stop()
        deadline = time.monotonic() + _STOP_SECONDS
        for _ in range(workers.count):  # let the tasks store what they have; one that is stuck may write no more
            busy.acquire(timeout=max(deadline - time.monotonic(), 0))
        with lock:
            closed.set()
        busy.release(workers.count)
        pool.shutdown(wait=False, cancel_futures=True)
