"""File locks that do not outlive their process, also on a file system without ``flock``.

There the holder keeps touching a hidden file instead. After a kill, the next run on the same machine takes that over at
once. A run on another machine first waits 30 seconds, to see that nobody touches it.
"""

import errno
import tempfile
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout, lock_descriptor

from simstudy._store.folder import fresh_stat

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
    leases = {}
    for lock in map(lock_on, paths):
        if isinstance(lock, SoftFileLease):
            leases[lock] = _last_touched(lock)
        elif not _is_free(lock):
            return True
    deadline = time.monotonic() + 2 * LEASE_SECONDS  # another user's lease may be impossible to take over
    while leases := {lease: touched for lease, touched in leases.items() if not _is_free(lease)}:
        if any(_last_touched(lease) != touched for lease, touched in leases.items()) or time.monotonic() > deadline:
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
    status = fresh_stat(lock.lock_file)
    return None if status is None else status.st_mtime_ns
