"""What travels to a worker, and what it runs there."""

import contextlib
import pickle
import sys
import uuid
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import cloudpickle

from simstudy._design.specs import describe
from simstudy._design.user_files import is_users, latest_folders, look_in
from simstudy._store.writer import is_usable
from simstudy._utils.errors import ClusterError, FileInUseError, InputError, is_disk_full
from simstudy._utils.version import __version__, source_digest


def by_value(job: Callable[[Any], Any], needs: Path | None) -> bytes:
    """Pickle a function of a task with the user's own modules inside, since workers may not have those files.

    If it `needs` a run's staging folder, only workers that see that folder will call it.
    """
    modules = [module for name, module in list(sys.modules.items()) if name != "__main__" and is_users(name)]
    modules = [module for module in modules if sys.modules.get(getattr(module, "__name__", "")) is module]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        # The folders are for imports inside functions. The id makes a worker that outlives a run look at them again.
        return pickle.dumps((cloudpickle.dumps(job), latest_folders(), needs, uuid.uuid4()))
    except Exception as error:
        raise InputError(f"A plug-in cannot be sent to the workers: {describe(error)}. Use cluster=threads.") from None
    finally:
        for module in set(modules):
            cloudpickle.unregister_pickle_by_value(module)


def remote_entry() -> Callable[..., Any]:
    """Build the function that workers run. It travels by value, so it can say which simstudy they have, if any."""
    expected = f"{__version__} (source {source_digest()})"

    def work(job: bytes | None = None, task: bytes | None = None, dask_worker: Any = None) -> bytes | str | None:
        from distributed import get_worker

        found = "no usable simstudy"
        with contextlib.suppress(ImportError):
            found = f"simstudy {import_module('simstudy').__version__}"  # an older one keeps its digest elsewhere
            from simstudy._utils.version import source_digest

            found += f" (source {source_digest()})"
        if found != f"simstudy {expected}":
            worker = dask_worker or get_worker()
            return (
                f"Worker {worker.name} at {worker.address} has {found}, and this run has {expected}. Install the same."
            )
        if job is None or task is None:
            return None
        from simstudy._engine.remote_task import run_task

        return run_task(job, task)

    return work


@lru_cache(maxsize=2)
def opened(sent: bytes) -> Callable[[Any], Any]:
    job, folders, needs, _ = pickle.loads(sent)
    if needs is not None and not is_usable(needs):
        raise FileNotFoundError(needs)
    look_in(folders)
    return pickle.loads(job)


def run_task(job: bytes, task: bytes) -> bytes:
    """Return the result, or the exception to raise. Plain bytes spare the scheduler from importing anything."""
    try:
        return pickle.dumps(opened(job)(pickle.loads(task)))
    except InputError as error:
        return pickle.dumps(InputError(str(error)))
    except Exception as error:
        if isinstance(error, FileInUseError) or (isinstance(error, OSError) and is_disk_full(error)):
            return pickle.dumps(type(error)(error.errno, error.strerror, error.filename))
        return pickle.dumps(ClusterError(f"A worker could not run the study: {describe(error)}."))
