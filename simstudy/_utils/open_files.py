"""Windows cannot replace, move or delete a file that another program holds open."""

import errno
import os
import sys
import time
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from simstudy._utils.errors import FileInUseError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
CLASHES = sys.platform == "win32"
PATIENCE_SECONDS = 5.0  # a reader of a chunk, a virus scanner or a backup has let go by then
_POLL_SECONDS = 0.05


def patient(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Wait out a passing clash, and name the file of a lasting one. The function must be safe to repeat."""

    @wraps(function)
    def repeated(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return function(*arguments, **options)
            except PermissionError as error:
                if not CLASHES or isinstance(error, FileInUseError):
                    raise
                if time.monotonic() > deadline:
                    is_replacing = error.filename2 and os.path.exists(error.filename2)
                    path = error.filename2 if is_replacing else error.filename
                    raise FileInUseError(errno.EACCES, error.strerror, path and str(path)) from None
            time.sleep(_POLL_SECONDS)

    return repeated


@patient
def move(source: Path, target: Path) -> Path:
    """Give a file or a folder another name, in one step. A file of that name is replaced."""
    os.replace(source, target)
    return target


@patient
def remove(path: Path) -> None:
    path.unlink(missing_ok=True)
