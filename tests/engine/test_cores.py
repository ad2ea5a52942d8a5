"""Plain Python on several cores."""

import os
import signal
import sys
import warnings

import dask.array as da
import pytest
import xarray as xr

import simstudy
from simstudy._engine.cluster import Cluster
from simstudy._engine.cores import in_processes
from simstudy._results import prediction

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def test_results_and_warnings_come_back_in_order():
    def job(number):
        warnings.warn(f"number {number}", stacklevel=1)
        return number, os.getpid()

    with pytest.warns(UserWarning, match="number") as caught:
        numbers, processes = zip(*in_processes(job, range(20), 2), strict=True)
    assert [str(warning.message) for warning in caught] == [f"number {number}" for number in range(20)]
    assert numbers == tuple(range(20))
    assert os.getpid() not in processes


def test_the_work_of_a_killed_process_is_done_here():
    parent = os.getpid()

    def job(number):
        if number == 7 and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    assert list(in_processes(job, range(20), 2)) == list(range(20))


@pytest.mark.slow
def test_theory_is_the_same_in_any_tasks(monkeypatch):
    settings = {"family": {"pos": {"a": [3, 5]}}, "n_test": [50, 200], "n_val": [100, 400], "prevalence": [0, 0.4]}
    whole = simstudy.predict_study(**settings, **{"cluster.workers": 1})
    monkeypatch.setattr(prediction, "_MOST_CELLS", 3)
    monkeypatch.setattr(prediction, "_LEAST_CELLS", 1)
    xr.testing.assert_identical(simstudy.predict_study(**settings, **{"cluster.workers": 2}), whole)


@pytest.mark.parametrize(
    ("variables", "cores"),
    [
        ({}, 64),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "8"}, 4),
        ({"SLURM_CPUS_ON_NODE": "1"}, 1),
        ({"SLURM_CPUS_PER_TASK": "128"}, 64),
    ],
)
def test_a_slurm_job_uses_the_cores_that_it_was_given(monkeypatch, variables, cores):
    monkeypatch.setattr("dask.system.CPU_COUNT", 64)
    monkeypatch.setattr(os, "environ", variables)
    assert (Cluster().local_workers(), Cluster(workers=9).local_workers()) == (cores, 9)


def _lazy_sum(count):
    return int(da.arange(count, chunks=2).sum().compute())


def test_a_forked_process_can_read_lazily_after_its_parent_has():
    """The parent's pool of threads is gone there. The alarm turns a hang into a failure."""
    assert _lazy_sum(40) == 780
    previous = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("it hangs"))
    signal.alarm(60)
    try:
        assert list(in_processes(_lazy_sum, [4, 5], 2)) == [6, 10]
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)
