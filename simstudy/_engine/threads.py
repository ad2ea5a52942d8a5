"""Running a plan on Dask's threaded scheduler."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask.threaded

from simstudy._engine.computing import Computing, Keep
from simstudy._engine.work_plan import Plan

_TASKS_PER_WORKER = 200  # in one graph; graphs follow each other until the plan is done
_STOP_SECONDS = 2.0


def run_on_threads(computing: Computing, plan: Plan, workers: int, keep: Keep, task_seconds: float) -> None:
    simulator = computing.simulator
    lock = threading.Lock()  # for the plan, and for the chunks that tasks share
    exhausted = threading.Event()
    closed = threading.Event()  # once set, nothing more may be kept
    busy = threading.Semaphore(workers)

    def task() -> None:
        """Take work only on starting, so that its size follows the latest measurement."""
        with busy:
            with lock:
                work_units = [] if simulator.stopped.is_set() else plan.take(workers)
            if not work_units:
                exhausted.set()
                return
            unstored, seconds = computing(work_units)
            with lock:
                plan.measured(work_units, seconds, task_seconds)
                if not closed.is_set():
                    keep([] if simulator.stopped.is_set() else work_units, unstored)  # a stop may have cut them short

    pool = ThreadPoolExecutor(workers)
    try:
        while not exhausted.is_set():
            graph = {("task", i): (task,) for i in range(_TASKS_PER_WORKER * workers)}
            dask.threaded.get(graph, list(graph), pool=pool)
    finally:
        simulator.stopped.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for _ in range(workers):  # let the tasks store what they have; one that is stuck may write no more
            busy.acquire(timeout=max(deadline - time.monotonic(), 0))
        with lock:
            closed.set()
        busy.release(workers)
        pool.shutdown(wait=False, cancel_futures=True)
