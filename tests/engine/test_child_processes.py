"""The default cluster passes plain Python to processes of its own."""

import importlib
import os
import signal
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import psutil
import pytest
from helpers import assert_same_estimates, feature_table, posix_only, run, wait_for, write
from sklearn.ensemble import RandomForestClassifier

import simstudy
from simstudy._engine import child_process, threads

SMALL = {"replications": 60, "prevalence": 0.3, "cluster.workers": 2}


@pytest.fixture
def used(monkeypatch):
    """Start a child after the first task, and wait for its verdict. Give the tasks that it has computed."""
    start, through, tasks = threading.Thread.start, threads.Workers._through, []

    def start_or_run(thread):
        admits = thread._target is child_process._when_ready and isinstance(thread._args[1], partial)
        thread.run() if admits else start(thread)

    def noted(workers, child, work_units):
        tasks.append(work_units)
        return through(workers, child, work_units)

    monkeypatch.setattr(child_process, "START_SECONDS", 1e-9)
    monkeypatch.setattr(threading.Thread, "start", start_or_run)
    monkeypatch.setattr(threads.Workers, "_through", noted)
    monkeypatch.setattr("simstudy._engine.run.task_seconds", lambda sharers: 1e-6)  # one replication each
    monkeypatch.setattr("dask.system.CPU_COUNT", 2)
    return tasks


def test_a_classifier_gives_the_same_numbers_in_a_child(tmp_path, used):
    scenario = {"file": feature_table(2), "classifier": RandomForestClassifier(3, n_jobs=2), "n_train": 40}
    keys = {"scenario": scenario, "replications": 12, "n_val": 20, "n_test": 10, "quantifiers": ["CC", "MS"]}
    alone = run(tmp_path / "alone", cluster="threads", **keys)
    assert not used
    assert_same_estimates(run(tmp_path / "shared", **keys), alone)
    assert used


@pytest.mark.slow
def test_a_child_that_lacks_a_setting_of_this_process_is_not_used(tmp_path, used, monkeypatch, capsys):
    def by_setting(val_pos, val_neg, test):
        return getattr(os, "own_setting", 0.25)

    monkeypatch.setattr(os, "own_setting", 0.75, raising=False)
    monkeypatch.setattr(threads, "_TASKS_PER_WORKER", 1)  # so that no thread finishes the plan meanwhile
    assert (run(tmp_path, quantifiers={"own": by_setting}, progress=True, **SMALL).estimates.estimate == 0.75).all()
    assert not used
    assert "not used, as a replication gives other numbers there" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.usefixtures("own_modules")
@pytest.mark.parametrize("where", ["own module", "library"])
def test_a_setting_that_matters_only_in_later_replications_holds_there_too(tmp_path, used, monkeypatch, where):
    monkeypatch.syspath_prepend(write(tmp_path / "code" / "own_settings.py", "LIMITS = {'floor': 0}").parent)
    monkeypatch.setattr(threads, "_TASKS_PER_WORKER", 1)
    first = run(tmp_path / "first", quantifiers={"own": lambda pos, neg, test: test.mean()}, **SMALL)
    harmless = first.estimates.estimate.values.ravel()[:10].tolist()
    if where == "library":
        monkeypatch.setattr(np, "trapezoid", lambda _: 1)
    else:
        importlib.import_module("own_settings").LIMITS["floor"] = 1
    used.clear()

    def floored(val_pos, val_neg, test):
        if test.mean() in harmless:
            return 1
        import own_settings

        return np.trapezoid([0]) + own_settings.LIMITS["floor"]

    assert (run(tmp_path / "out", quantifiers={"own": floored}, **SMALL).estimates.estimate == 1).all()
    assert bool(used) == (where == "own module")  # which the child loads only after it was admitted


@pytest.mark.slow
def test_the_tasks_of_a_child_that_dies_are_computed_here(tmp_path, used, monkeypatch):
    parent, calls = os.getpid(), []

    def fragile(val_pos, val_neg, test):
        if os.getpid() != parent and len(calls.append(0) or calls) > 3:
            os._exit(1)
        return test.mean()

    monkeypatch.setattr(threads, "_TASKS_PER_WORKER", 1)
    study = run(tmp_path / "shared", quantifiers={"own": fragile}, **SMALL)
    assert len(used) > 3
    assert_same_estimates(study, run(tmp_path / "alone", quantifiers={"own": fragile}, cluster="threads", **SMALL))


def test_a_plugin_that_cannot_be_sent_stays_on_threads(tmp_path, used):
    lock = threading.Lock()

    def locked(val_pos, val_neg, test):
        with lock:
            return test.mean()

    assert run(tmp_path, quantifiers={"own": locked}, **SMALL).complete
    assert not used


def test_built_in_methods_and_short_runs_start_no_child(tmp_path, monkeypatch):

    class NoChildren(child_process.Children):  # only for simulating, as compiling may start some of its own
        def start(self, *_):
            pytest.fail("a child was started")

    monkeypatch.setattr(threads, "Children", NoChildren)
    monkeypatch.setattr(child_process, "START_SECONDS", 1e-9)
    assert run(tmp_path / "built-in", **SMALL).complete
    monkeypatch.setattr(child_process, "START_SECONDS", 1000)
    assert run(tmp_path / "short", quantifiers={"own": lambda pos, neg, test: 0.5}, **SMALL).complete


UNGUARDED = """
    import os, pathlib, sys, time
    import simstudy

    print("started", flush=True)
    deadline = time.monotonic() + 100

    def until_shared(val_pos, val_neg, test):
        pathlib.Path(f"{os.getpid()}.pid").touch()
        if len(list(pathlib.Path().glob("*.pid"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        return test.mean()

    keys = {"prevalence": 0.3, "theory": False, "figures": False, "progress": False, "cluster.workers": 2}
    simstudy.run_study(quantifiers={"own": until_shared}, replications=float(sys.argv[1]), output="out", **keys)
"""


def working(folder):
    return {int(path.stem) for path in folder.glob("*.pid")}


@pytest.mark.slow
def test_a_script_without_a_main_guard_runs_once(tmp_path):
    script = write(tmp_path / "script.py", UNGUARDED)
    done = subprocess.run([sys.executable, script, "2000"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "started\n", "")
    assert len(working(tmp_path)) == 2
    assert simstudy.open_study(tmp_path / "out").complete


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_child_ends_with_its_parent(tmp_path, name):
    script = write(tmp_path / "script.py", UNGUARDED)
    with subprocess.Popen([sys.executable, script, "2e5"], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as parent:
        (child,) = wait_for(lambda: working(tmp_path) - {parent.pid})
        child = psutil.Process(child)
        parent.send_signal(signal.Signals[name])
        errors = parent.communicate(timeout=60)[1]
    wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    assert errors.count("Traceback") == (name == "SIGINT")  # the script's own
