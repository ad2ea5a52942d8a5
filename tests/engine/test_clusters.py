"""Schedulers, workers and Slurm that these tests start on loopback."""

import contextlib
import json
import logging
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys

import distributed
import pytest
import xarray as xr
from helpers import ROOT, assert_same_estimates, command, wait_for, write

import simstudy
from simstudy._engine.connection import quiet
from simstudy._results import summary

STUDY = ["--config-dir", "conf", "+experiment=smoke", "quantifiers=mine", "figures=false", "theory=false"]
SLURM = ["cluster=slurm", "cluster.workers=2", "cluster.host=127.0.0.1", "cluster.memory=1GB"]
PLUGIN = """
    import os
    import time
    from pathlib import Path

    from my_helper import middle

    def mine(val_pos, val_neg, test):
        if note := os.environ.get("NOTE_PID_IN"):
            Path(note, str(os.getpid())).touch()
            time.sleep(float(os.environ["PAUSE"]))
        return middle(test)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write(folder / "conf" / "my_plugin.py", PLUGIN)
    write(folder / "conf" / "my_helper.py", "def middle(scores):\n    return scores[len(scores) // 2]\n")
    entries = "defaults: [sweeps]\nmine: {_target_: my_plugin.mine}\n"
    write(folder / "conf" / "quantifiers" / "mine.yaml", entries)
    done = command(*STUDY, "output=threads", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder


@contextlib.contextmanager
def started(*arguments, **options):
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def scheduler(folder):
    file = folder / "scheduler.json"
    with started(
        "dask",
        "scheduler",
        "--host=127.0.0.1",
        "--port=0",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
        f"--scheduler-file={file}",
        cwd=folder,
    ) as process:
        yield json.loads(wait_for(lambda: file.exists() and file.read_text(encoding="utf-8")))["address"], process


def worker(address, folder, *more, name="node-7"):
    return started(
        "dask",
        "worker",
        address,
        "--host=127.0.0.1",
        "--no-dashboard",
        "--nthreads=2",
        f"--name={name}",
        *more,
        cwd=folder,
    )


def slowed(project, tmp_path, *arguments, pause=0.02):
    environment = os.environ | {"NOTE_PID_IN": str(tmp_path), "PAUSE": str(pause)}
    return started("simstudy", *STUDY, *arguments, cwd=project, env=environment, stderr=subprocess.PIPE)


def workers_seen(folder):
    return [int(path.name) for path in folder.iterdir() if path.name.isdecimal()]


def assert_as_on_threads(folder):
    assert_same_estimates(folder, folder.with_name("threads"))
    xr.testing.assert_equal(*(xr.load_dataset(own / "summary.nc") for own in (folder, folder.with_name("threads"))))


def assert_ends_with(done, message):
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_processes_survive_a_killed_worker(project, tmp_path):
    with slowed(project, tmp_path, "cluster=processes", "output=processes", pause=0.01) as run:
        os.kill(wait_for(lambda: workers_seen(tmp_path))[0], signal.SIGKILL)
        errors = run.communicate(timeout=200)[1]
    assert (run.returncode, "Traceback" in errors) == (0, False), errors
    assert_as_on_threads(project / "processes")


@pytest.mark.slow
def test_remote_workers_need_none_of_the_users_files(project, tmp_path):
    with scheduler(tmp_path) as (address, _), worker(address, tmp_path):
        done = command(*STUDY, "cluster=remote", f"cluster.address={address}", "output=remote", cwd=project)
    assert done.returncode == 0, done.stderr
    assert_as_on_threads(project / "remote")


# A worker's start-up script. It notes what the worker does, and can hide the result folder from it.
WATCHING = """
    import os
    from pathlib import Path

    from simstudy._measures import terms
    from simstudy._results import prediction
    from simstudy._store import writer

    for owner, name in [(writer.Writer, "write"), (terms, "sums_of"), (prediction._ScorePredictor, "predicted")]:
        def noting(*arguments, name=name, original=getattr(owner, name)):
            Path(f"{Path(__file__).stem}.{name}").touch()
            return original(*arguments)
        setattr(owner, name, noting)
    if "blind" in Path(__file__).name:
        os.access = lambda path, mode, access=os.access, **more: ".staging-" not in str(path) and access(path, mode)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("workers", "held_bytes"), [(["seeing", "blind"], 0), (["seeing"], summary.HELD_BYTES)])
def test_workers_store_and_sum_if_they_see_the_folder(tmp_path, monkeypatch, workers, held_bytes):
    monkeypatch.setattr(summary, "HELD_BYTES", held_bytes)
    monkeypatch.setattr(summary, "ESTIMATES_PER_TASK", 50_000)
    keys = {"n_test": [20, 30, 40], "n_val": 50, "family": {"pos": {"a": [3, 4, 5, 6]}}, "replications": 10_000}
    keys |= {"quantifiers": ["CC", "TAC", "MS"], "figures": False, "progress": False}
    expected = simstudy.run_study(output=tmp_path / "threads", **keys)
    with contextlib.ExitStack() as stack:
        address, _ = stack.enter_context(scheduler(tmp_path))
        for name in workers:
            script = write(tmp_path / f"{name}.py", WATCHING)
            stack.enter_context(worker(address, tmp_path, f"--preload={script}", name=name))
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=120)
        found = simstudy.run_study(output=tmp_path / "remote", cluster="remote", **{"cluster.address": address}, **keys)
    assert_same_estimates(found, expected)
    xr.testing.assert_equal(found.summary, expected.summary)
    assert found.summary.attrs["overall_covariances"] == expected.summary.attrs["overall_covariances"]
    done = {path.name for name in ("write", "sums_of", "predicted") for path in tmp_path.glob(f"*.{name}")}
    predicted = done & {"seeing.predicted", "blind.predicted"}
    assert predicted
    assert done - predicted - {"seeing.write"} == {"seeing.sums_of"}
    if "blind" not in workers:  # workers store only work units that were not cut, and Dask may give all those to one
        assert "seeing.write" in done


@pytest.mark.slow
def test_a_worker_with_another_version_is_refused_by_name(project, tmp_path):
    other = shutil.copytree(ROOT / "simstudy", tmp_path / "simstudy", ignore=shutil.ignore_patterns("__pycache__"))
    with (other / "_utils" / "version.py").open("a") as file:
        file.write('__version__ = "9.9"\n')
    with scheduler(tmp_path) as (address, _), worker(address, tmp_path):
        done = command(*STUDY, "cluster=remote", f"cluster.address={address}", "output=refused", cwd=project)
    assert_ends_with(done, "Worker node-7")
    assert "simstudy 9.9" in done.stderr


def test_no_logger_of_dask_prints_a_traceback_during_a_run():
    def speaking():
        names = [name for name in list(logging.root.manager.loggerDict) if name.startswith(("distributed", "tornado"))]
        return {name for name in names if logging.getLogger(name).isEnabledFor(logging.ERROR)}

    before = speaking()
    with quiet():
        assert not speaking()
    assert speaking() == before


@pytest.mark.slow
def test_no_scheduler_no_worker_and_a_dying_scheduler_end_in_a_message(project, tmp_path):
    remote = [*STUDY, "cluster=remote", "output=none"]
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        done = command(
            *remote, f"cluster.address=127.0.0.1:{silent.getsockname()[1]}", "cluster.timeout=2", cwd=project
        )
    assert_ends_with(done, "No scheduler answers")
    with scheduler(tmp_path) as (address, process):
        assert_ends_with(
            command(*remote, f"cluster.address={address}", "cluster.timeout=2", cwd=project), "gave no worker"
        )
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with started(
            "simstudy",
            *remote,
            f"cluster.address={address}",
            cwd=project,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            **pipes,
        ) as run:
            next(line for line in run.stdout if "Dashboard" in line)
            process.kill()
            errors = run.communicate(timeout=100)[1]
    assert_ends_with(subprocess.CompletedProcess([], run.returncode, "", errors), "no longer answers")


@pytest.mark.slow
def test_another_queue_needs_only_a_file(project, tmp_path):
    write(
        project / "conf" / "cluster" / "pbs.yaml",
        "defaults: [slurm]\n_target_: dask_jobqueue.PBSCluster\nqueue_command: null",
    )
    write(
        tmp_path / "qsub",
        '#!/bin/sh\ngrep -q "#PBS -q short" "$1" || exit 1\nsetsid sh -c "$(cat "$1")" >/dev/null 2>&1 &\necho $!.mock',
    ).chmod(0o755)
    write(tmp_path / "qdel", '#!/bin/bash\nfor job; do kill -- "-$job"; done').chmod(0o755)
    settings = ["cluster=pbs", "cluster.workers=1", "cluster.host=127.0.0.1", "cluster.partition=short", "output=pbs"]
    done = command(*STUDY, *settings, cwd=project, env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert done.returncode == 0, done.stderr
    assert_as_on_threads(project / "pbs")


def live_jobs():
    return subprocess.check_output(["squeue", "--noheader", "--states=PD,R", "--format=%i"], text=True).split()


@pytest.mark.system
def test_slurm_replaces_cancelled_jobs_and_leaves_none(project, tmp_path):
    with slowed(project, tmp_path, *SLURM, "output=slurm") as run:
        wait_for(lambda: workers_seen(tmp_path))
        subprocess.run(["scancel", *live_jobs()], check=True)
        errors = run.communicate(timeout=250)[1]
    assert (run.returncode, "Traceback" in errors) == (0, False), errors
    assert not live_jobs()
    assert_as_on_threads(project / "slurm")


@pytest.mark.system
def test_slurm_replaces_a_job_that_reaches_its_wall_time(project, tmp_path):
    with slowed(
        project, tmp_path, *SLURM, "cluster.workers=1", "cluster.walltime=00:01:00", "output=timed", pause=0.09
    ) as run:
        errors = run.communicate(timeout=400)[1]
    assert run.returncode == 0, errors
    assert len(workers_seen(tmp_path)) > 1
    assert_as_on_threads(project / "timed")


@pytest.mark.system
def test_no_slurm_job_outlives_an_interrupted_run(project, tmp_path):
    with slowed(project, tmp_path, *SLURM, "cluster.workers=5", "output=stopped") as run:
        wait_for(lambda: workers_seen(tmp_path))
        run.terminate()
        run.communicate(timeout=60)
    assert (run.returncode, live_jobs()) == (143, [])


@pytest.mark.system
def test_the_manuals_job_array_fills_a_folder_on_slurm(project):
    (script,) = re.findall(
        r"(?s)```bash\n(#!/bin/bash\n#SBATCH --array.*?)```",
        (ROOT / "docs/guides/clusters.md").read_text(encoding="utf-8"),
    )
    study = re.search(r"python -m simstudy (.*) parts=", script)[1]
    script = script.replace(study, shlex.join([*STUDY, "output=array"])).replace("python", sys.executable)
    write(project / "array.sh", script.replace("parts=100", "parts=3"))
    smaller = ["--array=0-2", "--cpus-per-task=1", "--mem=1G"]
    subprocess.run(["sbatch", "--wait", *smaller, "array.sh"], cwd=project, check=True, timeout=250)
    assert "Nothing to compute" in command(*STUDY, "output=array", cwd=project).stdout
    assert_as_on_threads(project / "array")


@pytest.mark.system
def test_a_refused_or_barren_job_ends_the_run(project):
    assert_ends_with(
        command(*STUDY, *SLURM, "cluster.partition=nowhere", "output=no", cwd=project), "invalid partition"
    )
    barren = command(*STUDY, *SLURM, "cluster.workers=1", "cluster.setup=['exit 1']", "output=no", cwd=project)
    assert_ends_with(barren, "ended without giving a worker")
    assert not live_jobs()
