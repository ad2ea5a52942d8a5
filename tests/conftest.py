"""Fixtures import what they need themselves, or the process that starts the workers would first spend seconds on it."""

import gc
import os
import sys
from functools import cache

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
gc.set_threshold(50_000)  # collecting as often as Python does by default takes a twentieth of the tests' time


def pytest_collection_modifyitems(items):
    """The second worker starts near the binary quantifiers. So the first compiles the other kernels meanwhile."""
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/multiclass", "tests/families")))


def pytest_collection_finish():
    gc.freeze()  # what the imports have made stays, so no collection need go through it
    threadpool_limits(1)  # each worker has one core, and idle threads of BLAS would spin on the other's


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Writing ``summary.nc`` takes most of a tiny study's time, so a quick test gets it only with the mark netcdf."""
    from simstudy._store.summary_files import write_summary, write_summary_csv
    from simstudy._workflows import presenting

    is_wanted = any(item.get_closest_marker(mark) for mark in ("netcdf", "slow", "system"))
    presenting.write_summary = write_summary if is_wanted else write_summary_csv


@pytest.fixture
def own_modules(tmp_path):
    """Forget the config folders and Python files that a test brought in."""
    yield
    sys.path[:] = [folder for folder in sys.path if not folder.startswith(str(tmp_path))]
    for name, module in sys.modules.copy().items():
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    from simstudy._engine.connection import quiet

    (tmp_path / "start").mkdir()
    monkeypatch.chdir(tmp_path / "start")
    with quiet():
        yield


@cache
def shared_key():
    """Making one takes longer than most of the queue's tests."""
    from simstudy._engine.run_key import new_key

    return new_key()


@pytest.fixture
def queue(tmp_path, monkeypatch):
    from mock_queue import MockQueue

    from simstudy._engine import connection, job_options, jobs

    if os.name == "nt":
        pytest.skip("Windows has no job queue")
    mock = MockQueue(tmp_path / "queue")
    monkeypatch.setenv("PATH", f"{mock.folder}:{os.environ['PATH']}")
    for module in (jobs, connection):
        monkeypatch.setattr(module, "monotonic", lambda: mock.now)
    monkeypatch.setattr(job_options, "new_key", shared_key)
    return mock
