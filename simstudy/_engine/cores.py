"""Applying a function to some items on this machine's cores, with the results in the items' order."""

import contextlib
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from simstudy._engine import child_process
from simstudy._engine.child_process import Child, ChildFailedError, Job, start_children, with_warnings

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
    """For work in plain Python. This process works too, so nothing waits for the others to start."""
    shared = _SharedItems(job, items, cores)
    try:
        for number in range(len(items)):
            result, messages = shared.result(number)
            for message in messages:
                warnings.warn(message, stacklevel=1)
            yield result
    finally:
        for child in shared.children:
            child.stop()


class _SharedItems:
    """This process and its children each take the next item when they are free."""

    def __init__(self, job: Job, items: Sequence[Any], cores: int) -> None:
        self._job, self._items, self._cores = job, items, cores
        self._waiting = deque(range(len(items)))
        self._results: dict[int, Future[Any]] = {number: Future() for number in self._waiting}
        self._started = time.perf_counter()
        self.children: list[Child] = []

    def result(self, number: int) -> tuple[Any, list[Any]]:
        while not self._results[number].done() and (own := self._take()) is not None:
            self._start_children_if_worth_it(done=own)
            self._results[own].set_result(with_warnings(self._job, self._items[own]))
        answer = self._results[number].result()
        del self._results[number]
        return answer or with_warnings(self._job, self._items[number])

    def _take(self) -> int | None:
        try:
            return self._waiting.popleft()
        except IndexError:
            return None

    def _start_children_if_worth_it(self, done: int) -> None:
        """A fork costs next to nothing. A fresh process must find work left when it has started."""
        count = min(self._cores - 1, len(self._waiting))
        if not child_process.FORKS:
            seconds_left = (time.perf_counter() - self._started) / done * len(self._waiting) if done else 0
            count = min(count, int(seconds_left / child_process.START_SECONDS))
        if count > 0:
            self._cores = 1  # they are started once
            self.children = start_children(self._job, count, child_process.FORKS)
            for child in self.children:
                threading.Thread(target=self._keep_busy, args=(child,), daemon=True).start()

    def _keep_busy(self, child: Child) -> None:
        with contextlib.suppress(ChildFailedError):
            child.wait_until_ready()
            while (number := self._take()) is not None:
                answer = None
                try:
                    answer = child(self._items[number])
                finally:
                    self._results[number].set_result(answer)
