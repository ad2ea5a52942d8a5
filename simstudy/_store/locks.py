"""File locks that do not outlive their process, also on a file system without ``flock``."""

import errno
import os
import tempfile
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout, lock_descriptor

LEASE_SECONDS = 30.0  # without a sign of life, after which a holder on another machine counts as dead
_SIGNS_PER_LEASE = 15
_POLL_SECONDS = 0.2
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def lock_on(path: Path) -> BaseFileLock:
    """Return a lock of the system or, failing that, a lease: a file that its holder keeps touching."""
    if _has_flock(next(folder for folder in path.absolute().parents if folder.is_dir())):
        return FileLock(path)
    interval = LEASE_SECONDS / _SIGNS_PER_LEASE
    return SoftFileLease(path.with_suffix(".lease"), lease_duration=LEASE_SECONDS, heartbeat_interval=interval)


@cache
def _has_flock(folder: Path) -> bool:
    with tempfile.TemporaryFile(prefix=".partial-", dir=folder) as probe:
        try:
            lock_descriptor(probe.fileno())
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            return False
    return True


def any_is_held(paths: Iterable[Path]) -> bool:
    """Say whether a living process holds one of these locks. Leases are watched until one is touched or all run out."""
    taken = {lock: _last_touched(lock) for lock in map(lock_on, paths)}
    deadline = time.monotonic() + 2 * LEASE_SECONDS  # another user's lease may be impossible to take over
    while taken := {lock: touched for lock, touched in taken.items() if not _is_free(lock)}:
        is_alive = any(isinstance(lock, FileLock) or _last_touched(lock) != was for lock, was in taken.items())
        if is_alive or time.monotonic() > deadline:
            return True
        time.sleep(_POLL_SECONDS)
    return False


def _is_free(lock: BaseFileLock) -> bool:
    try:
        with lock.acquire(timeout=0):
            return True
    except Timeout:
        return False


def _last_touched(lock: BaseFileLock) -> int | None:
    try:
        with open(lock.lock_file, "rb") as file:  # NFS tells the true time only of a file that is opened
            return os.fstat(file.fileno()).st_mtime_ns
    except OSError:
        return None
