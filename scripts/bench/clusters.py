"""What limits a run with many threads or workers."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from bench.own_cluster import OwnCluster, cpu_seconds

import simstudy
from simstudy._cli.runs import runs_of
from simstudy._engine import distributed, executor
from simstudy._engine.computing import Computed, Computing
from simstudy._engine.work_plan import task_seconds

_QUIET = {"figures": False, "theory": False, "progress": False}
_SAMPLES_PER_SECOND, _SAMPLED_SECONDS = 250, 40
_SLEEP, _SLEEPERS = 0.1, 32


class Spent(NamedTuple):
    """CPU seconds per further replication of beta_grid."""

    starting_process: float
    scheduler: float
    workers: float


def gil_share(env: dict[str, str]) -> float:
    """Return the share of the time in which any thread holds the GIL, while one simulates and stores beta_grid."""
    with tempfile.TemporaryDirectory() as folder:
        study = ["+experiment=beta_grid", "replications=1e5", "cluster.workers=1", f"output={folder}/study"]
        run = subprocess.Popen(
            [sys.executable, "-m", "simstudy", *study],
            cwd=folder,
            env=os.environ | env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
        )
        try:
            while len(list(Path(folder).glob("study/estimates.zarr/status/c.*"))) < 16:  # each population is set up
                if run.poll() is not None:
                    raise subprocess.CalledProcessError(run.returncode, run.args)
                time.sleep(0.5)
            sampling = ["--gil", "--idle", "--nonblocking", f"-r{_SAMPLES_PER_SECOND}", f"-d{_SAMPLED_SECONDS}"]
            spy = [Path(sys.executable).with_name("py-spy"), "record", *sampling, "-fraw", f"-o{folder}/stacks"]
            report = subprocess.run([*spy, f"-p{run.pid}"], capture_output=True, text=True, check=True).stdout
        finally:
            run.kill()
            run.wait()
    # A sample fails if the stack changes while it is read, which takes the GIL.
    samples, errors = (int(report.rpartition(word)[2].split()[0]) for word in ("Samples:", "Errors:"))
    return (samples + errors) / (_SAMPLES_PER_SECOND * _SAMPLED_SECONDS)


def _run(cluster: OwnCluster, experiment: str | None, **settings: Any) -> None:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        remote = {"cluster": "remote", "cluster.address": cluster.address}
        simstudy.run_study(experiment, output=folder, **remote, **_QUIET, **settings)


def _per_further_replication(cluster: OwnCluster, few: int, many: int) -> Spent:
    def clocks() -> tuple[float, ...]:
        return time.process_time(), cpu_seconds(cluster.scheduler), cpu_seconds(*cluster.workers)

    _run(cluster, "beta_grid", replications=100)  # loads the code everywhere
    marks = [clocks()]
    for replications in (few, many):
        _run(cluster, "beta_grid", replications=replications)
        marks.append(clocks())
    return Spent(*(((c - b) - (b - a)) / (many - few) for a, b, c in zip(*marks, strict=True)))


def with_two_workers() -> Spent:
    with OwnCluster(2) as cluster:
        return _per_further_replication(cluster, 2000, 32_000)


def with_many_workers(count: int, seconds_per_replication: float) -> Spent:
    """Hand out the tasks of so many workers. Two take them, and report their time without simulating; they do sum."""
    design = runs_of(["+experiment=beta_grid"]).requests[0].design
    per_estimate = seconds_per_replication / (design.grid.size * len(design.quantifiers))

    class Pretending(Computing):
        def __call__(self, work_units: list[Any]) -> Computed:
            return Computed([], per_estimate * sum(own.wanted.sum() * len(own.replications) for own in work_units))

    with (
        OwnCluster(2) as cluster,
        mock.patch.object(executor, "Computing", Pretending),
        mock.patch.object(distributed, "task_seconds", lambda _: task_seconds(count)),
    ):
        return _per_further_replication(cluster, 100_000, 1_100_000)._replace(workers=seconds_per_replication)


def sleeping(val_pos: Any, val_neg: Any, test: Any) -> float:
    time.sleep(_SLEEP)
    return test.mean()


def share_of_ideal_throughput() -> float:
    """Time a whole run, summary included, on running workers that have served a study before."""
    cells, replications = 5, 4000
    with OwnCluster(_SLEEPERS, monitored=False) as cluster:
        _run(cluster, None, quantifiers={"sleeping": sleeping}, replications=400)
        started = time.perf_counter()
        _run(cluster, None, quantifiers={"sleeping": sleeping}, replications=replications)
        return cells * replications * _SLEEP / _SLEEPERS / (time.perf_counter() - started)
