"""Cancelling a run's jobs when a signal stops it."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest
from helpers import slow, wait_for

from simstudy._utils.stop_signals import before_dying, stop_signals, uninterrupted

pty = pytest.importorskip("pty", reason="Windows has neither such signals nor a job queue")
pytestmark = pytest.mark.usefixtures("own_folder")


@contextlib.contextmanager
def handler_for(number, handler):
    former = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, former)


def test_a_hangup_waits_for_a_submission_and_reaches_the_programs_own_handler():
    events = []
    with handler_for(signal.SIGHUP, lambda *_: events.append("handled")), before_dying(pytest.fail), uninterrupted():
        signal.raise_signal(signal.SIGHUP)
        events.append("submitted")
    assert events == ["submitted", "handled"]


def test_no_hangup_is_caught_under_nohup_or_on_windows(monkeypatch):
    with handler_for(signal.SIGHUP, signal.SIG_IGN):
        assert stop_signals() == [signal.SIGINT, signal.SIGTERM]
    monkeypatch.delattr(signal, "SIGHUP")
    assert stop_signals() == [signal.SIGINT, signal.SIGTERM]


COMMAND = ["-m", "simstudy", "+experiment=smoke", "cluster=slurm", "cluster.host=127.0.0.1", "cluster.workers=2"]
KEYS = "**{'cluster.host': '127.0.0.1', 'cluster.workers': 2}"
SCRIPT = ["-c", f"import simstudy; simstudy.run_study('smoke', cluster='slurm', {KEYS})"]
CATCHING_SCRIPT = ["-c", f"try: {SCRIPT[1]}\nexcept KeyboardInterrupt: raise SystemExit(7)"]


@pytest.mark.parametrize(
    ("arguments", "stop", "status"),
    [
        slow(COMMAND, signal.SIGINT, 130),
        slow(COMMAND, signal.SIGHUP, 129),
        slow(CATCHING_SCRIPT, signal.SIGINT, 7),
        slow(SCRIPT, signal.SIGHUP, -1),
        slow(SCRIPT, signal.SIGTERM, -15),
    ],
)
def test_a_stopped_run_cancels_its_jobs_even_without_a_terminal(queue, arguments, stop, status):
    window, terminal = pty.openpty()
    with handler_for(signal.SIGHUP, signal.SIG_DFL):  # the tests may run under nohup
        run = subprocess.Popen([sys.executable, *arguments], stdout=terminal, stderr=terminal)
    try:
        wait_for(lambda: queue.tries == 2 or run.poll() is not None)
        os.close(window)
        os.close(terminal)
        run.send_signal(stop)
        assert (run.wait(60), queue.cancelled) == (status, ["101", "102"])
    finally:
        run.kill()
