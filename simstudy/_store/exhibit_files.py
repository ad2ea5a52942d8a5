"""A folder's figures, tables and documents. A file is simstudy's to replace only while it has the noted checksum."""

import itertools
import re
import shutil
import warnings
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from simstudy._store.provenance import PROVENANCE, UNKNOWN_RUN, Provenance, write_vouched
from simstudy._utils.open_files import move, patient, remove

REPORT, _TEX = "report.html", "exhibits.tex"
_PATTERNS = ("figures/*", "tables/*", "report*.html", "exhibits*.tex")
_EARLIER = "earlier-exhibits"
_HIDDEN_LIST = ".exhibits"  # where release 0.1.0 named them, without checksums
_COPYING_SECONDS = 0.1
_REPORTS_TITLE = " study of quantifiers</title>"  # how it ends in every release
_NAME_IN_REPORT = re.compile(r"<figcaption><b>(\w+)\.</b>|<code>([\w.-]+)</code></figcaption>")
_TABLE = re.compile(r"summary|comparison|table1|mse_by_n_test")  # which the earliest reports do not name


def _possible_exhibits(folder: Path) -> dict[str, Path]:
    """The names come from the disk, so that no list in a folder can point outside it."""
    paths = [path for pattern in _PATTERNS for path in folder.glob(pattern) if path.is_file()]
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _is_exhibit(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in _PATTERNS)


def has_exhibits(folder: Path) -> bool:
    provenance = Provenance.read(folder)
    return bool(_listed_without_checksums(folder)) if provenance is None else provenance.exhibits is not None


def remove_exhibits(folder: Path) -> dict[str, bytes]:
    """Delete those that are as simstudy wrote them, and return them. An edited one is the user's from now on."""
    provenance, removed = Provenance.of(folder), dict[str, bytes]()
    if provenance.exhibits is None:
        return removed
    files = _possible_exhibits(folder)
    if adopted := {name: path for name, path in files.items() if provenance.sha256.get(name) == []}:
        _move_aside(folder, adopted)
    for name, path in files.items():
        if provenance.sha256.get(name) and provenance.vouches_for(name, content := path.read_bytes()):
            removed[name] = content
            remove(path)
    provenance.exhibits = None
    provenance.sha256 = {name: own for name, own in provenance.sha256.items() if not _is_exhibit(name)}
    provenance.write(folder)
    return removed


def write_exhibit(folder: Path, name: str, content: bytes) -> str:
    """Write a file under its name or, if a user's own has that, under one like ``report.new.html``. Return which."""
    path = PurePosixPath(name)
    tags = itertools.chain(["", ".new"], (f".new{number}" for number in itertools.count(2)))
    names = (str(path.with_stem(path.stem + tag)) for tag in tags)
    chosen = next(own for own in names if _is_free(folder / own, content))
    (folder / chosen).parent.mkdir(exist_ok=True)
    write_vouched(folder, chosen, content)
    return chosen


def _is_free(path: Path, content: bytes) -> bool:
    return not path.is_symlink() and (not path.exists() or (path.is_file() and path.read_bytes() == content))


def start_provenance(folder: Path, attrs: dict[str, Any]) -> None:
    """Give a folder that has none a provenance, from its store's attributes. Its exhibits get no checksum."""
    if Provenance.read(folder) is None:
        provenance = Provenance.from_attributes(attrs)
        if names := _listed_without_checksums(folder):
            provenance.sha256, provenance.exhibits = {name: [] for name in names}, UNKNOWN_RUN
        if (folder / PROVENANCE).exists():
            aside = move(folder / PROVENANCE, folder / f"{PROVENANCE}.damaged")
            warnings.warn(f"{PROVENANCE} cannot be read. It is kept as {aside}, and begun again.", stacklevel=1)
        provenance.write(folder)


def _listed_without_checksums(folder: Path) -> list[str]:
    """Take their names from the hidden list or, as a copy often lacks that, from the report."""
    files, listing = _possible_exhibits(folder), folder / _HIDDEN_LIST
    names = set(listing.read_text(encoding="utf-8", errors="replace").splitlines()) if listing.is_file() else set()
    page = files[REPORT].read_text(encoding="utf-8", errors="replace") if REPORT in files else ""
    if _REPORTS_TITLE in page:
        shown = {"".join(groups) for groups in _NAME_IN_REPORT.findall(page)}
        names |= {name for name, path in files.items() if path.stem in shown or _TABLE.fullmatch(path.stem)}
        names |= {REPORT, _TEX}
    else:
        names.discard(REPORT)
    if _TEX in files and _is_newest(files[_TEX], folder):
        names.discard(_TEX)
    return sorted(names & files.keys())


def _is_newest(path: Path, folder: Path) -> bool:
    """Tell an edit from a copying of the folder, in which each file closely follows another."""
    others = {*folder.glob("[!.]*"), *folder.glob("[!.]*/*")} - {path}
    latest = max(other.lstat().st_mtime for other in others)
    return path.stat().st_mtime > latest + _COPYING_SECONDS


def _move_aside(folder: Path, files: dict[str, Path]) -> None:
    """Without checksums, any of these may have been edited."""
    names = itertools.chain([_EARLIER], (f"{_EARLIER}-{number}" for number in itertools.count(2)))
    aside = next(folder / name for name in names if not (folder / name).exists())
    for name, path in files.items():
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        patient(shutil.move)(path, aside / name)
    (folder / _HIDDEN_LIST).unlink(missing_ok=True)
    warnings.warn(
        f"The folder's old exhibits were moved to {aside}, as it is not known whether you edited them.", stacklevel=1
    )
