"""Where a study runs."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Cluster:
    kind: str = "threads"
    workers: int | None = None
    address: str | None = None
    timeout: float | None = 60.0  # seconds without any worker; None waits as long as jobs are queued
    target: str | None = None  # a dask-jobqueue cluster class
    options: dict[str, Any] = field(default_factory=dict)  # its keyword arguments
    queue_command: str | None = None  # prints the ids of the jobs that wait or run

    def local_workers(self) -> int:
        from dask.system import CPU_COUNT

        return self.workers or CPU_COUNT
