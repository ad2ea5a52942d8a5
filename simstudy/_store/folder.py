"""The result folder: what it holds, and replacing its files without a moment in which they are broken."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from simstudy._utils.errors import InputError
from simstudy._utils.text import write_csv

CUBE = "estimates.zarr"
_INCOMING, _OUTGOING = f".partial-{CUBE}", f".previous-{CUBE}"
_EXHIBITS = ".exhibits"  # the figures and tables that were made here, as opposed to a user's own files
_HYDRAS_FILES = ("simstudy.log", "multirun.yaml")  # which it may write before a run starts


def cube_of(folder: Path) -> Path:
    """Return where the estimates are: under another name, if a run was killed just as it replaced them by a copy."""
    outgoing = folder / _OUTGOING
    return outgoing if not (folder / CUBE).exists() and outgoing.exists() else folder / CUBE


@contextmanager
def replacing_cube(folder: Path) -> Iterator[Path]:
    """Give a path at which to build a cube, which then appears whole. Replacing an older one takes two steps."""
    aside = folder / _INCOMING
    try:
        yield aside
        if (folder / CUBE).exists():
            (folder / CUBE).rename(folder / _OUTGOING)
        aside.rename(folder / CUBE)
    finally:
        settle_cube(folder)


def settle_cube(folder: Path) -> None:
    """Clear up after a replacement, however far it got."""
    if cube_of(folder).name == _OUTGOING:
        (folder / _OUTGOING).rename(folder / CUBE)
    for name in (_INCOMING, _OUTGOING):
        shutil.rmtree(folder / name, ignore_errors=True)


def refuse_foreign(folder: Path) -> None:
    """Keep a study out of a folder that holds other things."""
    try:
        names = os.listdir(folder) if folder.exists() else []
    except OSError as error:
        raise unwritable(folder, error) from None
    if CUBE in names or _OUTGOING in names:
        return
    for name in names:
        if not name.startswith(".") and name not in _HYDRAS_FILES:
            raise InputError(f"output={folder} holds {name!r} and no study. Give a new or empty folder.")


def unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(f"output={folder} cannot be written: {error.strerror}. Give a folder that can.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to, which then takes the place of `path` in one step."""
    aside = path.with_name(f".partial-{path.name}")
    try:
        yield aside
        os.replace(aside, path)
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


def remove_exhibits(folder: Path) -> None:
    listing = folder / _EXHIBITS
    if listing.exists():
        made = set(listing.read_text(encoding="utf-8").splitlines())
        for path in [
            *folder.glob("figures/*"),
            *folder.glob("tables/*"),
            folder / "report.html",
            folder / "exhibits.tex",
        ]:
            if path.relative_to(folder).as_posix() in made:
                path.unlink(missing_ok=True)
        listing.unlink()


def note_exhibits(folder: Path, names: Iterable[str]) -> None:
    with (folder / _EXHIBITS).open("a", encoding="utf-8") as listing:
        listing.writelines(f"{name}\n" for name in names)
