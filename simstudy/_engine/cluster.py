"""Where a study runs."""

import os
from dataclasses import dataclass, field
from typing import Any

IN_THIS_PROCESS = ("local", "threads")  # the kinds without a scheduler of their own
ON_THIS_MACHINE = (*IN_THIS_PROCESS, "processes")


@dataclass(frozen=True)
class Cluster:
    kind: str = "local"
    workers: int | None = None
    address: str | None = None
    timeout: float | None = 60.0  # seconds without any worker; None waits as long as jobs are queued
    target: str | None = None  # a dask-jobqueue cluster class
    options: dict[str, Any] = field(default_factory=dict)  # its keyword arguments
    queue_command: str | None = None  # prints the ids of the jobs that wait or run

    def local_workers(self) -> int:
        from dask.system import CPU_COUNT

        # Slurm sets no affinity by default, so a job may see all cores of its node and own only some.
        allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
        available = min(CPU_COUNT, int(allotted)) if allotted.isdecimal() else CPU_COUNT
        return self.workers or max(available, 1)
