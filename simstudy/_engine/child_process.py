"""A further process on this machine, which applies one function to the items that it is sent.

Unlike those that ``multiprocessing`` spawns, it does not run the user's main script again. So it can be started from
a notebook, and from a script without ``if __name__ == "__main__"``.
"""

import contextlib
import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any

import psutil

from simstudy._engine.module_state import differences, state_of
from simstudy._engine.remote_task import by_value, opened
from simstudy._utils.stop_signals import children_deaf_to_ctrl_c, stop_signals

Job = Callable[[Any], Any]
FORKS = sys.platform == "linux"  # Windows cannot, and the libraries of macOS do not survive it
START_SECONDS = 3.0  # that a fresh process spends on its imports


class ChildFailedError(Exception):
    """The child has ended, its function has raised, or its modules differ from ours. Do the item here instead."""


def room_for_children(wanted: int) -> int:
    """Return how many of them to start. Each may take as much memory as this process, and half must stay free."""
    if wanted < 1 or multiprocessing.current_process().daemon:  # such as a worker, which may have none
        return 0
    return min(wanted, psutil.virtual_memory().available // (2 * psutil.Process().memory_info().rss))


class Child:
    """`job` is a function, which a forked child inherits, or the bytes of `by_value`, which a fresh one is sent."""

    def __init__(self, job: Job | bytes) -> None:
        self.refusal = ""  # why its answers are no longer taken, if a user should know
        self._unsent = job if isinstance(job, bytes) else None
        if self._unsent:
            from joblib.externals.loky.backend import get_context

            context = get_context("loky")
            with children_deaf_to_ctrl_c():
                self._start(context, None)
        else:
            with warnings.catch_warnings():
                # The other threads are idle, and zarr starts its own anew in a child.
                warnings.filterwarnings("ignore", ".*multi-threaded, use of fork", DeprecationWarning)
                self._start(multiprocessing.get_context("fork"), job)

    def _start(self, context: Any, job: Any) -> None:
        self._pipe, theirs = context.Pipe()
        inherited = self._pipe if job else None
        self._process = context.Process(target=_serve, args=(theirs, job, inherited), daemon=True)
        with theirs:
            self._process.start()

    def wait_until_ready(self) -> None:
        if self._unsent:
            self(self._unsent)
            self._unsent = None

    def __call__(self, item: Any) -> tuple[Any, list[Warning]]:
        """Return the item's result, and the warnings that it gave."""
        try:
            self._pipe.send(item)
            answer, state = self._pipe.recv()
            if changed := differences(state):
                self.stop()
                self.refusal, answer = f"{min(changed)} has another value there", None
        except Exception as error:
            raise ChildFailedError from error
        if answer is None:
            raise ChildFailedError
        return answer

    def stop(self) -> None:
        with contextlib.suppress(psutil.Error):  # loky's processes have no `kill`, and a user's code may catch SIGTERM
            if self._process.is_alive():
                psutil.Process(self._process.pid).kill()
        self._process.join()


class Children(list[Child]):
    """The children of one job. Each has a thread here that hands it work."""

    def start(self, job: Job, count: int, fork: bool, keep_busy: Callable[[Child], object]) -> None:
        """Start as many as there is room for. There are none if the function cannot be sent, or the system refuses."""
        with contextlib.suppress(Exception):
            if count := room_for_children(count):
                sent = job if fork else by_value(job, None)
                self.extend(Child(sent) for _ in range(count))
        for child in self:  # only now, as a fork must not happen while another thread works
            threading.Thread(target=_when_ready, args=(child, keep_busy), daemon=True).start()

    def stop(self) -> None:
        for child in self:
            child.stop()


def _when_ready(child: Child, keep_busy: Callable[[Child], object]) -> None:
    try:
        child.wait_until_ready()
        keep_busy(child)
    except ChildFailedError:
        child.stop()


def with_warnings(job: Job, item: Any) -> tuple[Any, list[Any]]:
    with warnings.catch_warnings(record=True) as caught:
        return job(item), [warning.message for warning in caught]


def _serve(pipe: Any, job: Job | None, parents_end: Any) -> None:
    """The parent answers Ctrl-C. The child must not outlive it, as a forked one shares the folder's lock."""
    for number in stop_signals():
        signal.signal(number, signal.SIG_IGN if number == signal.SIGINT else signal.SIG_DFL)
    if parents_end:
        parents_end.close()
    if sys.platform != "win32":  # with any other method, a library's lock would be reported as leaked at the end
        multiprocessing.set_start_method("fork", force=True)
    if dask := sys.modules.get("dask"):  # its pool would wait for threads that only the parent has
        dask.config.set(scheduler="synchronous")
    items: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(pipe, items), daemon=True).start()
    is_fresh, known = job is None, set[str]()

    def send(answer: Any) -> None:
        """Each module is described with the first answer that may have used it. A fork has its parent's."""
        loaded = sys.modules.keys() - known if is_fresh else set()
        known.update(loaded)
        print(end="", flush=True)  # what a user's code has printed would be lost when the child is stopped
        pipe.send((answer, state_of(loaded)))

    try:
        if job is None:
            job = opened(pickle.loads(items.get()))
            send((None, []))
        while True:
            item, answer = items.get(), None
            with contextlib.suppress(Exception):
                answer = with_warnings(job, pickle.loads(item))
            send(answer)
    finally:
        os._exit(1)


def _receive(pipe: Any, items: "queue.SimpleQueue[Any]") -> None:
    """Listen even while the child works, so that it ends as soon as its parent has."""
    try:
        while True:
            items.put(pipe.recv_bytes())
    finally:
        os._exit(1)
