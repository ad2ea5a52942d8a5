"""Starting or reaching a ``distributed`` scheduler."""

import contextlib
import logging
import math
import warnings
from collections.abc import Callable, Iterator
from time import monotonic
from typing import TYPE_CHECKING

import dask
from distributed import Client, LocalCluster

from simstudy._engine.cluster import Cluster
from simstudy._engine.run_key import dask_config_decides, new_key, security_of
from simstudy._utils.errors import ClusterError
from simstudy._utils.stop_signals import children_deaf_to_ctrl_c, uninterrupted

if TYPE_CHECKING:
    from simstudy._engine.jobs import JobKeeper

_CONNECT_SECONDS = 10
_UNQUEUED_SECONDS = 1800  # the patience without cluster.timeout, while there is neither a worker nor a job in the queue
_WORKERS_PER_SECOND = 200  # a larger cluster is counted less often, so that watching it costs no more
LESS_MONITORING = {  # which would cost each worker process a twentieth of a core
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
}
_LOGGERS = ("distributed", "tornado", "asyncio", "bokeh")
_LOGGERS_WITH_OWN_LEVELS = ("distributed.client", "distributed.gc", "tornado.application")  # which Dask sets on import
_LEAVE_CTRL_C_TO_THE_CLIENT = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Silence Dask's tracebacks about lost workers; what ends a run is reported in one message."""
    loggers = [logging.getLogger(name) for name in (*_LOGGERS, *_LOGGERS_WITH_OWN_LEVELS)]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Port .* is already in use|Sending large graph")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@contextlib.contextmanager
def reachable() -> Iterator[None]:
    try:
        yield
    except Exception:  # the client's exception depends on how far it got in noticing
        raise ClusterError("The scheduler no longer answers. Start it again.") from None


class Connection:
    """A client, and the watch on its workers."""

    def __init__(
        self, client: Client, timeout: float | None, keeper: "JobKeeper | None", say: Callable[[str], None]
    ) -> None:
        self.client, self._timeout, self._keeper, self._say = client, timeout, keeper, say
        self.threads = 0  # of all workers, when they were last counted
        self._names: dict[str, str] = {}  # of the workers, by address
        self._look_at = -math.inf
        self._staffed = self._queued = monotonic()  # when there last was a worker, and a job in the queue
        self._told = False

    def watch(self) -> None:
        """Count the workers and replace ended jobs, once a second at most. Give up after too long without a worker."""
        if monotonic() < self._look_at:
            return
        names = self.count_workers()
        if self._keeper:
            self._keeper.tend(names)
        now = monotonic()
        self._look_at = now + max(1, len(names) / _WORKERS_PER_SECOND)
        if self._keeper and self._keeper.queued:
            self._queued = now
        if self.threads:
            self._staffed = now
        else:
            self._wait_or_give_up(now)

    def count_workers(self) -> set[str]:
        """Update `threads`, and return the workers' names."""
        with reachable():
            threads = self.client.sync(self.client.scheduler.ncores, callback_timeout=30)
            if threads.keys() - self._names.keys():  # names come only with all the metrics, at many times the cost
                info = self.client.sync(self.client.scheduler.identity, n_workers=-1, callback_timeout=30)
                self._names = {address: str(worker["name"]) for address, worker in info["workers"].items()}
                threads = {address: worker["nthreads"] for address, worker in info["workers"].items()}
        self._names = {address: self._names[address] for address in threads}
        self.threads = sum(threads.values())
        return set(self._names.values())

    def _wait_or_give_up(self, now: float) -> None:
        limit = self._timeout or _UNQUEUED_SECONDS
        since = self._staffed if self._timeout else max(self._staffed, self._queued)
        if now - since > limit:
            raise ClusterError(f"The cluster gave no worker for {limit:g} seconds. {self._advice()}")
        if now - self._staffed > 10 and not self._told:
            span = f"for up to {limit:g} seconds" if self._timeout else "as long as jobs are queued"
            self._say(f"Waiting for a worker, {span} (cluster.timeout).")
            self._told = True

    def _advice(self) -> str:
        address = self.client.scheduler.address
        if self._keeper and self._keeper.queued:
            return (
                "Its jobs were still in the queue. Raise cluster.timeout, or check that a node has the cores and "
                f"memory that they ask for, and can reach {address}."
            )
        if self._keeper and self._keeper.refusal:
            return f"Check the cluster keys, or raise cluster.timeout. {self._keeper.refusal}"
        return f"Check that workers start and can reach {address}, or raise cluster.timeout."


@contextlib.contextmanager
def connected(cluster: Cluster, say: Callable[[str], None]) -> Iterator[Connection]:
    with contextlib.ExitStack() as stack:
        keeper = security = None
        if cluster.kind == "processes":
            stack.enter_context(dask.config.set(LESS_MONITORING))
            security = None if dask_config_decides() else security_of(new_key())  # loopback is open to every user
            with uninterrupted(), children_deaf_to_ctrl_c():  # half a cluster cannot be closed quietly
                scheduler = LocalCluster(
                    n_workers=cluster.local_workers(),
                    threads_per_worker=1,
                    host="127.0.0.1",
                    security=security,
                    dashboard_address="127.0.0.1:8787",
                    silence_logs=logging.CRITICAL,
                    preload=[_LEAVE_CTRL_C_TO_THE_CLIENT],
                    memory_limit=0,
                )
                address = stack.enter_context(scheduler).scheduler_address
        elif cluster.kind == "jobqueue":
            # Importing dask-jobqueue writes to the user's Dask config, and makes Ctrl-C exit with status 0.
            with uninterrupted():  # which puts the former handler back
                from simstudy._engine.jobs import JobKeeper

            keeper = stack.enter_context(JobKeeper(cluster, say))
            address, security = keeper.address, keeper.security
        else:
            address = cluster.address
        try:
            seconds = min(_CONNECT_SECONDS, cluster.timeout or math.inf)
            client = Client(address, timeout=seconds, set_as_default=False, security=security)
        except (OSError, ValueError) as error:
            raise ClusterError(
                f"No scheduler answers at cluster.address={address} ({error}). Check the address, or start "
                "one with `dask scheduler`."
            ) from None
        stack.callback(client.close, timeout=3)
        yield Connection(client, cluster.timeout, keeper, say)
