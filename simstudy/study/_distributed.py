"""Running a plan through a ``distributed`` scheduler. Workers only compute; this process stores."""

import contextlib
import logging
import pickle
import queue
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import cloudpickle
import dask
from distributed import Client, KilledWorker, LocalCluster

from simstudy._errors import ClusterError, InputError
from simstudy._version import __version__, source_digest
from simstudy.study._cluster import Cluster
from simstudy.study._components import describe
from simstudy.study._design import Design
from simstudy.study._fingerprint import is_users
from simstudy.study._jobs import JobKeeper
from simstudy.study._plan import Plan
from simstudy.study._simulator import Outcome, Piece, Simulator

SECONDS_PER_THREAD = 0.02  # a task lasts this long for each worker thread, so the scheduler sees 50 tasks a second
_CONNECT_SECONDS = 10
_LEAVE_CTRL_C_TO_THE_CLIENT = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"


def run_distributed(
    design: Design, plan: Plan, cluster: Cluster, keep: Callable[[Outcome], None], say: Callable[[str], None]
) -> None:
    with _quiet(), _connected(cluster) as (client, tend):
        say(f"Dashboard: {client.dashboard_link}")
        _Session(client, design, plan, keep).run(cluster.timeout, tend, say)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Silence Dask's tracebacks about lost workers; what ends a run is reported in one message."""
    loggers = [logging.getLogger(name) for name in ("distributed", "tornado", "asyncio", "bokeh")]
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
def _connected(cluster: Cluster) -> Iterator[tuple[Client, Callable[[set[str]], None]]]:
    with contextlib.ExitStack() as stack:
        tend: Callable[[set[str]], None] = lambda names: None  # noqa: E731
        if cluster.kind == "processes":
            stack.enter_context(dask.config.set({"distributed.worker.profile.enabled": False}))
            scheduler = LocalCluster(
                n_workers=cluster.local_workers(),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:8787",
                silence_logs=logging.CRITICAL,
                preload=[_LEAVE_CTRL_C_TO_THE_CLIENT],
                memory_limit=0,
            )
            address = stack.enter_context(scheduler).scheduler_address
        elif cluster.kind == "jobqueue":
            keeper = stack.enter_context(JobKeeper(cluster))
            address, tend = keeper.address, keeper.tend
        else:
            address = cluster.address
        try:
            client = Client(address, timeout=min(_CONNECT_SECONDS, cluster.timeout), set_as_default=False)
        except (OSError, ValueError) as error:
            raise ClusterError(
                f"No scheduler answers at cluster.address={address} ({error}). Check the address, or start "
                "one with `dask scheduler`."
            ) from None
        stack.callback(client.close, timeout=3)
        yield client, tend


def _by_value(design: Design) -> bytes:
    """Pickle a design with the user's own modules inside, since workers may not have those files."""
    modules = [module for name, module in list(sys.modules.items()) if name != "__main__" and is_users(name)]
    modules = [module for module in modules if sys.modules.get(getattr(module, "__name__", "")) is module]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(design)
    except Exception as error:
        raise InputError(f"A plug-in cannot be sent to the workers: {describe(error)}. Use cluster=threads.") from None
    finally:
        for module in set(modules):
            cloudpickle.unregister_pickle_by_value(module)


def _remote_entry() -> Callable[..., Any]:
    """Build the function that workers run. It travels by value, so it can say which simstudy they have, if any."""
    expected = f"{__version__} (source {source_digest()})"

    def simulate(design: bytes | None = None, task: bytes | None = None, dask_worker: Any = None) -> bytes | str | None:
        from distributed import get_worker

        try:
            import simstudy
            from simstudy._version import source_digest

            found = f"simstudy {simstudy.__version__} (source {source_digest()})"
        except ImportError:
            found = "no usable simstudy"
        if found != f"simstudy {expected}":
            worker = dask_worker or get_worker()
            return (
                f"Worker {worker.name} at {worker.address} has {found}, and this run has {expected}. Install the same."
            )
        if design is None or task is None:
            return None
        from simstudy.study._distributed import _compute

        return _compute(design, task)

    return simulate


@lru_cache(maxsize=2)
def _simulator(design: bytes) -> Simulator:
    return Simulator(pickle.loads(design))


def _compute(design: bytes, task: bytes) -> bytes | str:
    """Return the outcomes and their time, or a message. Plain bytes spare the scheduler from importing anything."""
    try:
        simulator, started = _simulator(design), time.perf_counter()
        return pickle.dumps(([simulator.run(piece) for piece in pickle.loads(task)], time.perf_counter() - started))
    except Exception as error:
        return f"A worker could not run the study: {describe(error)}."


class _Session:
    def __init__(self, client: Client, design: Design, plan: Plan, keep: Callable[[Outcome], None]) -> None:
        self.client, self.plan, self.keep = client, plan, keep
        self.entry = _remote_entry()
        # The result of a task, unlike scattered data, can be made again when its worker dies.
        self.design = client.submit(bytes, _by_value(design), pure=False)
        self.running: dict[Any, tuple[list[Piece], int]] = {}
        self.finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.threads = 0

    def run(self, timeout: float, tend: Callable[[set[str]], None], say: Callable[[str], None]) -> None:
        for refusal in filter(None, self.client.run(self.entry, on_error="ignore").values()):
            raise ClusterError(refusal)
        looked, staffed, told = -1e9, time.monotonic(), False
        while True:
            if (now := time.monotonic()) - looked > 1:
                looked = now
                tend(self._workers())
                staffed = now if self.threads else staffed
                if now - staffed > timeout:
                    raise ClusterError(
                        f"The cluster gave no worker for {timeout:g} seconds. Check that workers start and can reach "
                        f"{self.client.scheduler.address}, or raise cluster.timeout."
                    )
                if now - staffed > 10 and not told:
                    say(f"Waiting for a worker, for up to {timeout:g} seconds (cluster.timeout).")
                    told = True
            while len(self.running) < 2 * max(self.threads, 1) and (task := self.plan.take(2 * max(self.threads, 1))):
                self._submit(task, 0)
            if not self.running:
                return
            with contextlib.suppress(queue.Empty):
                self._collect(self.finished.get(timeout=0.5))

    def _workers(self) -> set[str]:
        try:
            if self.client.status != "running":
                raise OSError
            info = self.client.sync(self.client.scheduler.identity, n_workers=-1, callback_timeout=30)
        except Exception:
            raise ClusterError("The scheduler no longer answers. Start it again.") from None
        self.threads = sum(worker["nthreads"] for worker in info["workers"].values())
        return {str(worker["name"]) for worker in info["workers"].values()}

    def _submit(self, task: list[Piece], losses: int) -> None:
        future = self.client.submit(self.entry, self.design, pickle.dumps(task), pure=False)
        self.running[future] = task, losses
        future.add_done_callback(self.finished.put)

    def _collect(self, future: Any) -> None:
        task, losses = self.running.pop(future)
        try:
            result = future.result(timeout=60)
        except Exception as error:
            self._workers()
            if losses >= (1 if isinstance(error, KilledWorker) else 5):
                raise ClusterError(
                    f"One task keeps failing or killing its worker ({type(error).__name__}). Give the workers more "
                    "memory or time, or try the study with cluster=threads."
                ) from None
            self._submit(task, losses + 1)
            return
        finally:
            future.release()
        if isinstance(result, str):
            raise ClusterError(result)
        outcomes, seconds = pickle.loads(result)
        self.plan.measured(task, seconds, max(1.0, SECONDS_PER_THREAD * self.threads))
        for outcome in outcomes:
            self.keep(outcome)
