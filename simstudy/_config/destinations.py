"""The single files that a command is asked to write, checked before the work starts."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simstudy._config.figure_options import FORMATS
from simstudy._utils.errors import InputError

_LONGEST_HEADER = 200


def figure_file(given: Any) -> Path | None:
    return _destination("figure", given, FORMATS)


def table_file(given: Any, content: str, headers: Sequence[Sequence[str]]) -> Path | None:
    """Refuse to replace a file unless it has one of the headers that the command has ever written."""
    path = _destination("output", given, ("csv",))
    if path is None or not path.exists():
        return path
    with path.open("rb") as file:
        header = file.readline(_LONGEST_HEADER).strip()
    if header and header not in [",".join(columns).encode() for columns in headers]:
        raise InputError(f"output={path} holds something other than {content}. Give another name, or delete it.")
    return path


def _destination(key: str, given: Any, suffixes: tuple[str, ...]) -> Path | None:
    if given is None:
        return None
    path = Path(str(given)).expanduser()
    if path.suffix.lower()[1:] not in suffixes or path.is_dir():
        raise InputError(f"{key}={given} is not allowed. Give a file name that ends in .{' or .'.join(suffixes)}.")
    existing = next(parent for parent in path.absolute().parents if parent.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{key}={given} cannot be written. Give a file in a folder that can.")
    return path
