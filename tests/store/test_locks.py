"""Locks on a file system without flock."""

import errno
import multiprocessing
import os
import re
import signal
import socket
import time

import pytest
from helpers import run

from simstudy import InputError
from simstudy._store import locks
from simstudy._store.claims import claimed
from simstudy._store.job_arrays import JobArray

fcntl = pytest.importorskip("fcntl")
pytestmark = [pytest.mark.filterwarnings("ignore:.*use of fork")]


@pytest.fixture(autouse=True)
def without_flock(request, monkeypatch):
    number = getattr(request, "param", errno.ENOSYS)

    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.0)


def killed_holding(lock):
    def hold():
        with lock():
            os.kill(os.getpid(), signal.SIGKILL)

    process = multiprocessing.get_context("fork").Process(target=hold)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


@pytest.mark.parametrize("machine", [socket.gethostname(), "another-machine"])
def test_a_killed_run_does_not_lock_its_folder(tmp_path, machine):
    killed_holding(lambda: claimed(tmp_path))
    (lease,) = tmp_path.glob(".*.lease*")
    lease.write_text(re.sub(re.escape(socket.gethostname()), machine, lease.read_text(encoding="utf-8")))
    assert run(tmp_path, replications=2).complete


def test_a_living_run_keeps_its_folder_for_longer_than_a_lease(tmp_path):
    with claimed(tmp_path):
        time.sleep(1.2)
        with pytest.raises(InputError, match="in use by another run"):
            run(tmp_path, replications=2)


@pytest.mark.parametrize("without_flock", [errno.ENOSYS, errno.ENOLCK], indirect=True)
def test_living_parts_are_told_from_killed_ones(tmp_path):
    array = JobArray(tmp_path, "design", 3)
    killed_holding(lambda: array.lock("part-0"))
    with array.lock("part-1"):
        assert [array.is_running(part) for part in (0, 1, 2, None)] == [False, True, False, True]
    assert not array.is_running()
    for part in (0, 1):
        study = run(tmp_path, parts=2, part=part)
    assert study.complete
