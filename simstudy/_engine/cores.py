"""Applying a function to some items on this machine's cores, with the results in the items' order."""

import contextlib
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from simstudy._engine import child_process
from simstudy._engine.child_process import Child, ChildFailedError, Children, Job, with_warnings

Spread = Callable[[Job, Sequence[Any]], Iterator[Any]]  # like `map`, but perhaps side by side
_WINDOW = 4  # items in flight per thread, which bounds the results that wait for their turn


def on_threads(job: Job, items: Sequence[Any], cores: int) -> Iterator[Any]:
    """For work that frees the GIL."""
    if min(cores, len(items)) < 2:
        yield from map(job, items)
        return
    pool, running = ThreadPoolExecutor(cores), deque[Future[Any]]()
    try:
        for item in items:
            running.append(pool.submit(job, item))
            if len(running) == _WINDOW * cores:
                yield _first_result(running)
        while running:
            yield _first_result(running)
    finally:
        pool.shutdown(wait=not running, cancel_futures=True)


def _first_result(running: deque[Future[Any]]) -> Any:
    """It counts as running until it has ended, so that a stop does not wait for it."""
    result = running[0].result()
    running.popleft()
    return result


def in_processes(job: Job, items: Sequence[Any], cores: int) -> Iterator[Any]:
    """For work in plain Python. What a child fails at is done here, where its errors are the usual ones."""
    cores, shared = min(cores, len(items)), _SharedItems(job, items)
    try:
        if child_process.FORKS and cores > 1:
            shared.start_children(cores, fork=True)
        is_working, started = not shared.children, time.perf_counter()
        for number, item in enumerate(items):
            # A fresh process is slow to start. So this one works too, and starts others only if enough work is left.
            while is_working and not shared.results[number].done() and (own := shared.take()) is not None:
                seconds_left = (time.perf_counter() - started) / own * (len(items) - own) if own else 0
                if count := min(cores - 1, int(seconds_left / child_process.START_SECONDS)):
                    shared.start_children(count, fork=False)
                    cores = 1
                shared.results[own].set_result(with_warnings(job, items[own]))
            result, messages = shared.results[number].result() or with_warnings(job, item)
            del shared.results[number]
            for message in messages:
                warnings.warn(message, stacklevel=1)
            yield result
    finally:
        shared.children.stop()


class _SharedItems:
    """Each process takes the next item when it is free. The result of one that has failed is None."""

    def __init__(self, job: Job, items: Sequence[Any]) -> None:
        self._job, self._items = job, items
        self._waiting = deque(range(len(items)))
        self.results: dict[int, Future[Any]] = {number: Future() for number in self._waiting}
        self.children = Children()

    def take(self) -> int | None:
        try:
            return self._waiting.popleft()
        except IndexError:
            return None

    def start_children(self, count: int, fork: bool) -> None:
        self.children.start(self._job, count, fork, self._keep_busy)

    def _keep_busy(self, child: Child) -> None:
        while (number := self.take()) is not None:
            answer = None
            with contextlib.suppress(ChildFailedError):
                answer = child(self._items[number])
            self.results[number].set_result(answer)
