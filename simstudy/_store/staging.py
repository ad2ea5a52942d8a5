"""A run's licence to write chunks: a folder of its own, in which they are written before they are moved into place.

A worker may outlive a run that was killed. The next run takes that folder away, after which no move can succeed.
"""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from simstudy._store.folder import CUBE, behind_link

_PREFIX = ".staging-"


@contextmanager
def staged(folder: Path, owner: str = "run") -> Iterator[Path]:
    staging = folder.absolute() / f"{_PREFIX}{owner}-{uuid.uuid4().hex}"
    try:
        if (folder / CUBE).is_symlink():  # a file moves in one step only within its disk
            _beside_cube(staging).mkdir()
            staging.symlink_to(_beside_cube(staging), target_is_directory=True)
        else:
            staging.mkdir()
        yield staging
    finally:
        _remove(staging)


def _beside_cube(staging: Path) -> Path:
    return behind_link(staging.parent).with_name(staging.name)


def is_usable(staging: Path) -> bool:
    """Say whether this process sees the run's result folder, and not another of that name, and may write to it."""
    return os.access(staging, os.W_OK)


def revoke(folder: Path, is_running: Callable[[str], bool] = lambda owner: False) -> None:
    """End the licences that killed runs have left."""
    for staging in folder.glob(f"{_PREFIX}*"):
        if not is_running(staging.name.removeprefix(_PREFIX).rpartition("-")[0]):
            _remove(staging)


def place(staging: Path, path: Path, content: bytes) -> None:
    aside = staging / uuid.uuid4().hex
    try:
        aside.write_bytes(content)
        os.replace(aside, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _remove(staging: Path) -> None:
    """Rename it first: that takes one step, and deleting would fail if a file arrived meanwhile."""
    if staging.is_symlink():
        staging.unlink(missing_ok=True)
        staging = _beside_cube(staging)
    revoked = staging.with_name(f"{_PREFIX}revoked-{uuid.uuid4().hex}")
    try:
        staging.rename(revoked)
    except OSError:  # it is gone or, on Windows, in use
        revoked = staging
    shutil.rmtree(revoked, ignore_errors=True)
