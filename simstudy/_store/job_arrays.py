"""What the parts of a job array leave in a result folder: how it is divided, their locks, and which are complete."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock

from simstudy._design.design import Design
from simstudy._store.folder import write_text
from simstudy._store.locks import any_is_held, lock_on
from simstudy._utils.open_files import patient

_PREFIX = ".parts-"


class Part(NamedTuple):
    number: int  # from 0
    parts: int


class JobArray(NamedTuple):
    folder: Path
    design: str  # what tells its request from others
    parts: int

    @classmethod
    def of(cls, folder: Path, requested: Design, parts: int) -> "JobArray":
        return cls(folder, f"{requested.digest()}x{requested.replications}", parts)

    @property
    def name(self) -> str:
        return f"{self.design}-{self.parts}"

    @property
    def path(self) -> Path:
        return self.folder / f"{_PREFIX}{self.name}"

    def is_for(self, requested: Design) -> bool:
        return self == self.of(self.folder, requested, self.parts)

    def owner(self, part: int) -> str:
        """Name a part among all that may write to the folder."""
        return f"{self.name}-{part}"

    def owns(self, owner: str) -> bool:
        return owner.startswith(f"{self.name}-")

    def lock(self, name: str) -> BaseFileLock:
        return lock_on(self.path / f"{name}.lock")

    def is_running(self, part: int | None = None) -> bool:
        """Say whether this part, or else any, holds its lock."""
        files = self.path.glob(f"part-{'*' if part is None else part}.*")
        return any_is_held({file.with_suffix(".lock") for file in files if file.suffix in (".lock", ".lease")})

    def borders(self, chunks: tuple[int, ...]) -> list[int] | None:
        """Return the positions at which the parts meet, if they were chosen for these chunks. See `Missing`."""
        try:
            division = json.loads((self.path / "borders.json").read_text(encoding="utf-8"))
            return division["borders"] if tuple(division["chunks"]) == chunks else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def divide(self, chunks: tuple[int, ...], borders: list[int]) -> None:
        self.path.mkdir(exist_ok=True)
        for mark in self.path.glob("*.done"):
            mark.unlink()
        write_text(self.path / "borders.json", json.dumps({"chunks": chunks, "borders": borders}))

    def mark_complete(self, part: int) -> None:
        (self.path / f"{part}.done").touch()

    def unfinished(self) -> list[int]:
        marks = {mark.stem for mark in self.path.glob("*.done")}
        return [part for part in range(self.parts) if str(part) not in marks]


def arrays_in(folder: Path) -> list[JobArray]:
    names = (path.name.removeprefix(_PREFIX).partition("-") for path in sorted(folder.glob(f"{_PREFIX}*")))
    return [JobArray(folder, design, int(parts)) for design, _, parts in names if parts.isdecimal()]


def latest_array(folder: Path, requested: Design) -> JobArray | None:
    """Return the array that has last worked on this request."""
    own = [array for array in arrays_in(folder) if array.is_for(requested)]
    return max(own, key=lambda array: array.path.stat().st_mtime, default=None)


def gate_of(folder: Path) -> BaseFileLock:
    return lock_on(folder / ".gate.lock")


@patient
def forget_arrays(folder: Path, requested: Design | None = None) -> None:
    """Clear up after a request's parts, or after all."""
    for array in arrays_in(folder):
        if requested is None or array.is_for(requested):
            shutil.rmtree(array.path)
