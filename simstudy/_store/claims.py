"""Who may write to a result folder: one run, or the parts of one job array."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import BaseFileLock, Timeout

from simstudy._design.design import Design
from simstudy._design.growth import refuse_any
from simstudy._store.folder import refuse_foreign, settle_cube, unwritable
from simstudy._store.job_arrays import JobArray, arrays_in, gate_of
from simstudy._store.locks import any_is_held, lock_on
from simstudy._store.store import Store
from simstudy._store.writer import revoke
from simstudy._utils.errors import InputError

_POLL_SECONDS = 0.2  # a thousand parts may be waiting, on a shared file system


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold a folder for one run."""
    with _locked(folder):
        for array in arrays_in(folder):
            if array.is_running():
                raise InputError(
                    f"{folder} is in use by a job array with parts={array.parts}. Wait until its parts have ended, "
                    "or choose another output."
                )
        revoke(folder)
        settle_cube(folder)
        yield


@contextmanager
def borrowed(folder: Path) -> Iterator[None]:
    """Hold a folder without changing its request. Parts that start meanwhile wait, instead of being refused."""
    with gate_of(folder) if arrays_in(folder) else nullcontext(), claimed(folder):
        yield


@contextmanager
def entering(array: JobArray, part: int, requested: Design) -> Iterator[BaseFileLock]:
    """Hold the folder while a part joins it, which parts do in turn. Give the part's lock, for the caller to take."""
    folder = array.folder
    refuse_foreign(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        gate = gate_of(folder).acquire(poll_interval=_POLL_SECONDS)
    except OSError as error:
        raise unwritable(folder, error) from None
    with gate, _locked(folder):
        for other in arrays_in(folder):
            if other != array and other.is_running():
                _refuse_beside(other, array, requested)
        if array.is_running(part):
            raise InputError(f"part={part} is already running in {folder}. Wait for it, or give another part.")
        revoke(folder, lambda owner: array.owns(owner) and owner != array.owner(part))
        settle_cube(folder)
        yield array.lock(f"part-{part}")


def _refuse_beside(running: JobArray, array: JobArray, requested: Design) -> None:
    if running.parts != array.parts:
        raise InputError(
            f"parts={array.parts} differs from the parts={running.parts} of the jobs that are running in "
            f"{array.folder}. Give parts={running.parts}, or wait until they have ended."
        )
    store = Store(array.folder)
    store.grown(requested)  # names what no waiting would mend, such as another seed
    theirs, ours = _extent(store.requested), _extent(requested)
    differences = [f"{key}: running {theirs[key]}, requested {ours[key]}" for key in ours if theirs[key] != ours[key]]
    refuse_any(
        f"The parts that are running in {array.folder} have another design:",
        differences or ["a quantifier's options or a factor's values are written differently"],
        "Give all parts the same keys, or wait until those have ended.",
    )


def _extent(design: Design) -> dict[str, object]:
    factors = {name: list(values) for name, values in design.grid.items()}
    return {**factors, "quantifiers": list(design.quantifiers), "replications": design.replications}


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    refuse_foreign(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = lock_on(folder / ".lock")
        if any_is_held([folder / ".lock"]):
            raise Timeout(lock.lock_file)
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"{folder} is in use by another run. Wait for it, or choose another output.") from None
    except OSError as error:
        raise unwritable(folder, error) from None
    try:
        yield
    finally:
        lock.release()
