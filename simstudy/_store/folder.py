"""The result folder: what it holds, and replacing its files without a moment in which they are broken."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from simstudy._utils.errors import InputError
from simstudy._utils.open_files import move, remove
from simstudy._utils.text import write_csv

CUBE, CONFIG = "estimates.zarr", "config.yaml"
_ASIDE = ".partial-"  # before the name of a file on its way
_HYDRAS_FILES = ("simstudy.log", "multirun.yaml")  # which it may write before a run starts


class _Places(NamedTuple):
    """Where a cube is, where its replacement is built, and where it waits while that takes its place."""

    cube: Path
    incoming: Path
    outgoing: Path

    @classmethod
    def of(cls, cube: Path) -> "_Places":
        return cls(cube, cube.with_name(f"{_ASIDE}{cube.name}"), cube.with_name(f".previous-{cube.name}"))


def behind_link(folder: Path) -> Path:
    """Return the cube's own path. A user may keep it on another disk, and link to it."""
    return Path(os.path.realpath(folder / CUBE)) if (folder / CUBE).is_symlink() else folder / CUBE


def cube_of(folder: Path) -> Path:
    """Return where the estimates are: under another name, if a run was killed just as it replaced them by a copy."""
    outgoing = _Places.of(behind_link(folder)).outgoing
    return outgoing if not (folder / CUBE).exists() and outgoing.exists() else folder / CUBE


@contextmanager
def replacing_cube(folder: Path) -> Iterator[Path]:
    """Give a path at which to build a cube, which then appears whole. Replacing an older one takes two steps."""
    cube, incoming, outgoing = _Places.of(behind_link(folder))
    try:
        yield incoming
        if cube.exists():
            move(cube, outgoing)
        move(incoming, cube)
    finally:
        settle_cube(folder)


def settle_cube(folder: Path) -> None:
    """Clear up after a replacement, however far it got."""
    cube, incoming, outgoing = _Places.of(behind_link(folder))
    if outgoing.exists() and not cube.exists():
        move(outgoing, cube)
    for path in (incoming, outgoing):
        if path.is_symlink():
            path.unlink()
        shutil.rmtree(path, ignore_errors=True)


def remove_half_written(folder: Path) -> None:
    """Delete the files that killed runs were writing. Nobody else may be writing to the folder."""
    ours = [*folder.glob(f"{_ASIDE}*"), *folder.glob(f"*/{_ASIDE}*")]
    for path in [*ours, *(folder / CUBE).rglob("*.partial")]:  # the latter are zarr's
        if path.is_file():
            remove(path)


def fresh_stat(path: Path | str) -> os.stat_result | None:
    """Return None if the file cannot be opened. NFS tells the truth only of a file that is."""
    try:
        with open(path, "rb") as file:
            return os.fstat(file.fileno())
    except OSError:
        return None


def refuse_broken_link(folder: Path) -> None:
    if (folder / CUBE).is_symlink() and not cube_of(folder).exists():
        raise InputError(
            f"{folder / CUBE} is a link to {behind_link(folder)}, which is not there. "
            "Mount that disk, or put the estimates in the link's place."
        )


def refuse_foreign(folder: Path) -> None:
    """Keep a study out of a folder that holds other things."""
    try:
        names = os.listdir(folder) if folder.exists() else []
    except OSError as error:
        raise unwritable(folder, error) from None
    refuse_broken_link(folder)
    if cube_of(folder).exists():
        return
    for name in names:
        if not name.startswith(".") and name not in _HYDRAS_FILES:
            raise InputError(f"output={folder} holds {name!r} and no study. Give a new or empty folder.")


def unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(f"output={folder} cannot be written: {error.strerror}. Give a folder that can.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to, which then takes the place of `path` in one step."""
    aside = path.with_name(f"{_ASIDE}{path.name}")
    try:
        yield aside
        move(aside, path)
    finally:
        aside.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as aside:
        aside.write_bytes(content)


def save_table(frame: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as aside:
        write_csv(frame, aside)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as aside:
        aside.write_text(text, encoding="utf-8")
