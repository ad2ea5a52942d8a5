"""The workers of one run: a cluster, which is reached on first need and then kept, or this machine's cores."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from simstudy._design.design import Design
from simstudy._engine.cluster import IN_THIS_PROCESS, ON_THIS_MACHINE, Cluster
from simstudy._engine.computing import Computing, Keep
from simstudy._engine.cores import in_processes, on_threads
from simstudy._engine.work_plan import Plan
from simstudy._utils.progress import say

if TYPE_CHECKING:
    from simstudy._engine.connection import Connection

_MOST_READING_THREADS = 4  # zarr's own code holds the GIL
_MOST_CORES_OF_A_LOGIN_NODE = 4
_CELLS_WORTH_A_CLUSTER = 50_000  # for their theory alone, which then takes minutes


def cores_for_python(cluster: Cluster, design: Design) -> int:
    """Count those for theory and figures. A user's family or scenario may hold what a fork breaks, such as a GPU."""
    return 1 if design.has_own_scenario else _own_cores(cluster)


def _own_cores(cluster: Cluster) -> int:
    if cluster.kind in ON_THIS_MACHINE:
        return cluster.local_workers()
    return min(Cluster().local_workers(), _MOST_CORES_OF_A_LOGIN_NODE)


class Executor:
    def __init__(self, cluster: Cluster, design: Design, staging: Path, progress: bool) -> None:
        self.design, self.staging = design, staging
        self._cluster, self._say = cluster, say if progress else lambda text: None
        self._exits = contextlib.ExitStack()
        self._connection: Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._exits.__exit__(*error)

    def simulate(self, plan: Plan, keep: Keep, task_seconds: float) -> None:
        design, cluster = self.design, self._cluster
        computing = Computing(design, self.staging)
        if cluster.kind in IN_THIS_PROCESS:
            from simstudy._engine.threads import Workers, run_on_threads

            count = cluster.local_workers()
            # A process trains one classifier at a time. Further threads get in its way, unless they find intervals.
            alone = design.scenario.costly and cluster.workers is None and not design.intervals
            may_start_children = cluster.kind == "local" and design.runs_plain_python
            workers = Workers(computing, count, 1 if alone else count, may_start_children)
            run_on_threads(workers, plan, keep, task_seconds)
            if workers.refusal:
                self._say(f"Further processes were not used, as {workers.refusal}.")
        else:
            from simstudy._engine.distributed import run_distributed

            run_distributed(computing, plan, self._connected(), keep, task_seconds)

    def spread_summary(self, job: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Spread work that reads the folder."""
        if self._connection is not None and len(items) > 1:
            return self._on_cluster(job, items, self.staging)
        return on_threads(job, items, min(_own_cores(self._cluster), _MOST_READING_THREADS))

    def spread_theory(self, job: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Spread the theory, which needs no folder."""
        is_long = self._cluster.kind not in IN_THIS_PROCESS and self.design.grid.size >= _CELLS_WORTH_A_CLUSTER
        if self._connection is None and is_long:
            connection = self._connected()
            while not connection.threads:
                connection.watch()
                time.sleep(0.5)
        if self._connection is not None and len(items) > 1:
            return self._on_cluster(job, items, None)
        return in_processes(job, items, cores_for_python(self._cluster, self.design))

    def _on_cluster(self, job: Callable[[Any], Any], items: Sequence[Any], needs: Path | None) -> Iterator[Any]:
        from simstudy._engine.distributed import on_cluster

        return on_cluster(self._connected(), job, items, needs)

    def _connected(self) -> "Connection":
        if self._connection is None:
            from simstudy._engine.connection import connected, quiet
            from simstudy._engine.distributed import check_workers

            self._exits.enter_context(quiet())
            self._connection = self._exits.enter_context(connected(self._cluster, self._say))
            self._say(f"Dashboard: {self._connection.client.dashboard_link}")
            check_workers(self._connection)
        return self._connection
