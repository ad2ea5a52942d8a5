"""The signals that stop a run, and how to clean up in spite of them."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def stop_signals() -> list[int]:
    """Return Ctrl-C, SIGTERM and SIGHUP. Windows lacks the last, and under ``nohup`` it must stay ignored."""
    hangup = getattr(signal, "SIGHUP", None)
    if hangup is None or signal.getsignal(hangup) == signal.SIG_IGN:
        return [signal.SIGINT, signal.SIGTERM]
    return [signal.SIGINT, signal.SIGTERM, hangup]


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back the signals until the block has ended, and then restore their handlers."""
    held: list[int] = []
    try:
        with _handled(stop_signals(), lambda number, _: held.append(number)):
            yield
    finally:
        if held:
            signal.raise_signal(held[0])


@contextlib.contextmanager
def children_deaf_to_ctrl_c() -> Iterator[None]:
    """Keep Ctrl-C from the threads and processes that the block starts, from their first moment. Windows cannot."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker  # only now, as every command imports this module

    with _blocked(signal.SIGHUP):  # the tracker shields itself from the other two signals only
        resource_tracker.ensure_running()  # now, as its start would unblock Ctrl-C
    with _blocked(signal.SIGINT):
        yield


@contextlib.contextmanager
def _blocked(number: int) -> Iterator[None]:
    former = signal.pthread_sigmask(signal.SIG_BLOCK, [number])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, former)


def before_dying(clean_up: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
    """Clean up if a signal is about to end the process outright. A program's own handlers are left alone."""
    owner = os.getpid()

    def die(number: int, _: Any) -> None:
        try:
            if os.getpid() == owner:  # a forked child inherits the handler
                clean_up()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    return _handled([number for number in stop_signals() if signal.getsignal(number) == signal.SIG_DFL], die)


@contextlib.contextmanager
def _handled(numbers: Iterable[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # no other may set handlers
            for number in numbers:
                if signal.getsignal(number) is not None:  # one from outside Python could not be put back
                    restore.callback(signal.signal, number, signal.signal(number, handler))
        yield
