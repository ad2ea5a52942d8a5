"""A scheduler and worker processes on loopback, as `dask scheduler` and `dask worker` start them."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Self

import psutil
from distributed import Client

from simstudy._engine.connection import LESS_MONITORING

_LOOPBACK = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")
# Dask's profiler and timers take about 5% of a core per worker, so 32 workers would fill two cores with them.
_LESS_MONITORING = {
    "DASK_" + key.upper().replace(".", "__").replace("-", "_"): str(value) for key, value in LESS_MONITORING.items()
}


class OwnCluster:
    def __init__(self, workers: int, monitored: bool = True) -> None:
        self._wanted = workers
        self._settings = {"OPENBLAS_NUM_THREADS": "1"} | ({} if monitored else _LESS_MONITORING)
        self.workers: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory()
        file = Path(self._folder.name, "scheduler.json")
        self.scheduler = self._start("scheduler", "--port=0", f"--scheduler-file={file}")
        while not (file.exists() and file.read_text(encoding="utf-8").endswith("}")):
            time.sleep(0.1)
        self.address = json.loads(file.read_text(encoding="utf-8"))["address"]
        self.workers = [self._worker() for _ in range(self._wanted)]
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(self._wanted, timeout=300)
        return self

    def __exit__(self, *error: object) -> None:
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()
        self._folder.cleanup()

    def replace(self, worker: subprocess.Popen[bytes]) -> None:
        """Kill a worker outright, and start another."""
        worker.kill()
        worker.wait()
        self.workers[self.workers.index(worker)] = self._worker()

    def _worker(self) -> subprocess.Popen[bytes]:
        return self._start("worker", self.address, "--nthreads=1", "--no-nanny", "--memory-limit=0")

    def _start(self, *arguments: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *_LOOPBACK],
            cwd=self._folder.name,
            stderr=subprocess.DEVNULL,
            env=os.environ | self._settings | {"DASK_TEMPORARY_DIRECTORY": self._folder.name},
        )


def cpu_seconds(*processes: subprocess.Popen[bytes]) -> float:
    times = [psutil.Process(process.pid).cpu_times() for process in processes]
    return sum(own.user + own.system for own in times)
