"""Plain Python on several cores."""

import os
import time
import warnings

import dask.array as da
import psutil
import pytest
import xarray as xr
from helpers import run, slow, snapshot, wait_for

import simstudy
from simstudy._engine import child_process
from simstudy._engine.cluster import Cluster
from simstudy._engine.cores import in_processes
from simstudy._results import prediction


@pytest.fixture(params=["forked", slow("fresh")])
def children(request, monkeypatch):
    if request.param == "fresh":
        monkeypatch.setattr(child_process, "FORKS", False)
        monkeypatch.setattr(child_process, "START_SECONDS", 1e-9)
    elif not child_process.FORKS:
        pytest.skip("only Linux forks")


def shared_with_a_child(job, mark):
    """Hold this process up at its second item, until a child has taken one."""
    parent = os.getpid()

    def held_up(number):
        if os.getpid() != parent:
            mark.write_text(str(os.getpid()))
        elif number:
            wait_for(mark.exists)
        return job(number)

    return list(in_processes(held_up, range(20), 2))


@pytest.mark.usefixtures("children")
def test_results_and_warnings_come_back_in_order(tmp_path):
    def job(number):
        warnings.warn(f"number {number}", stacklevel=1)
        return number, os.getpid()

    with pytest.warns(UserWarning, match="number") as caught:
        numbers, processes = zip(*shared_with_a_child(job, tmp_path / "mark"), strict=True)
    assert [str(warning.message) for warning in caught] == [f"number {number}" for number in range(20)]
    assert numbers == tuple(range(20))
    others = set(processes) - {os.getpid()}
    assert others
    assert not any(map(psutil.pid_exists, others))


@pytest.mark.usefixtures("children")
@pytest.mark.parametrize("fail", [lambda: os._exit(1), lambda: 1 / 0])
def test_the_work_of_a_child_that_fails_is_done_here(tmp_path, fail):
    parent = os.getpid()
    found = shared_with_a_child(lambda number: number if os.getpid() == parent else fail(), tmp_path / "mark")
    assert found == list(range(20))


@pytest.mark.usefixtures("children")
def test_a_child_can_read_lazily_after_its_parent_has(tmp_path):
    """The parent's pool of threads is gone in a fork."""

    def lazy_sum(count):
        return int(da.arange(count, chunks=2).sum().compute())

    assert lazy_sum(40) == 780
    assert shared_with_a_child(lazy_sum, tmp_path / "mark") == [sum(range(count)) for count in range(20)]


def test_short_work_starts_no_fresh_process(monkeypatch):
    monkeypatch.setattr(child_process, "FORKS", False)
    monkeypatch.setattr(child_process.Children, "start", pytest.fail)
    assert list(in_processes(time.sleep, [0.001] * 5, 4)) == [None] * 5


@pytest.mark.slow
def test_fresh_processes_give_the_same_theory_and_exhibits(tmp_path, monkeypatch):
    def made(name, workers):
        keys = {"family": {"pos": {"a": [3, 4, 5, 6, 7, 8]}}, "n_test": [50, 100, 200], "prevalence": [0.1, 0.3, 0.5]}
        study = run(tmp_path / name, theory=True, figures={"formats": ["png"]}, cluster={"workers": workers}, **keys)
        files = [snapshot(study.folder / kind) for kind in ("figures", "tables")]
        return study.summary, {path.name: content for own in files for path, content in own.items()}

    summary, files = made("alone", 1)
    answers, call, start = [], child_process.Child.__call__, child_process.Child.__init__

    def noted(child, item):
        answer = call(child, item)
        answers.append(type(answer[0]).__name__)
        return answer

    def start_and_wait(child, job):
        start(child, job)
        child.wait_until_ready()

    monkeypatch.setattr(prediction, "_LEAST_CELLS", 1)
    monkeypatch.setattr(child_process, "FORKS", False)
    monkeypatch.setattr(child_process, "START_SECONDS", 1e-9)
    monkeypatch.setattr(child_process.Child, "__call__", noted)
    monkeypatch.setattr(child_process.Child, "__init__", start_and_wait)
    shared_summary, shared_files = made("shared", 2)
    assert set(answers) == {"NoneType", "tuple", "_Made"}  # ready, some theory, and some exhibits
    xr.testing.assert_equal(shared_summary, summary)
    assert shared_files == files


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
