"""Applying a function to some items on this machine's cores, with the results in the items' order."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]  # like `map`, but perhaps side by side
_WINDOW = 4  # items in flight per core, which bounds the results that wait for their turn
_job: Callable[[Any], Any]  # in a forked process


def on_threads(job: Callable[[Any], Any], items: Sequence[Any], cores: int) -> Iterator[Any]:
    """For work that frees the GIL."""
    if min(cores, len(items)) < 2:
        return map(job, items)
    return _in_order(ThreadPoolExecutor(cores), job, items, cores)


def in_processes(job: Callable[[Any], Any], items: Sequence[Any], cores: int) -> Iterator[Any]:
    """For work in plain Python. A fresh process would spend seconds on imports, so this forks, where that is safe."""
    cores = min(cores, len(items))
    if cores < 2 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        yield from map(job, items)
        return
    pool = ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _adopt, (job,))
    done = 0
    try:
        with warnings.catch_warnings():
            # The other threads are idle, and zarr starts its own anew in a child.
            warnings.filterwarnings("ignore", ".*multi-threaded, use of fork", DeprecationWarning)
            pool.submit(int).result()  # the first task forks them all
        for result, messages in _in_order(pool, _call, items, cores):
            for message in messages:
                warnings.warn(message, stacklevel=1)
            yield result
            done += 1
    except (BrokenExecutor, OSError):  # the system has refused or ended a process, as for lack of memory
        yield from map(job, items[done:])


def _in_order(pool: Executor, job: Callable[[Any], Any], items: Sequence[Any], cores: int) -> Iterator[Any]:
    running: deque[Future[Any]] = deque()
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


def _adopt(job: Callable[[Any], Any]) -> None:
    """Start a forked process. Its parent answers Ctrl-C. It must not outlive that, as it shares the folder's lock."""
    global _job
    _job = job
    if dask := sys.modules.get("dask"):  # its pool would wait for threads that only the parent has
        dask.config.set(scheduler="synchronous")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)


def _call(item: Any) -> tuple[Any, list[Any]]:
    with warnings.catch_warnings(record=True) as caught:
        return _job(item), [warning.message for warning in caught]
