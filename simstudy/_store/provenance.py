"""``provenance.json``: what made a folder's estimates, summary and exhibits, and the checksums of its files."""

import hashlib
import json
import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from simstudy._store.folder import write_bytes, write_text
from simstudy._utils.version import commit, package_versions, source_digest

PROVENANCE = "provenance.json"
Run = dict[str, Any]  # a command, and the code that ran it
_TEXTS = ("command", "simstudy", "commit", "source", "machine")
UNKNOWN_RUN: Run = dict.fromkeys(_TEXTS) | {"packages": {}}


def this_run(command: str | None, further_packages: Iterable[str] = ()) -> Run:
    packages = package_versions(further_packages)
    return {
        "command": command,
        "simstudy": packages.pop("simstudy"),
        "commit": commit(),
        "source": source_digest(),
        "machine": f"{platform.system()} {platform.machine()}",
        "packages": packages,
    }


@dataclass
class Provenance:
    """Change it only while holding the folder."""

    estimates: list[Run] = field(default_factory=list)  # the runs that computed some
    summary: Run | None = None
    exhibits: Run | None = None
    sha256: dict[str, list[str]] = field(default_factory=dict)  # by file; two while it is being replaced

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Return None if the file is damaged, or missing as it is from the folders of release 0.1.0."""
        try:
            found = cls(**json.loads((folder / PROVENANCE).read_bytes()))
            are_lists = all(isinstance(own, list) for own in (found.estimates, *found.sha256.values()))
            runs = [*found.estimates, *(run for run in (found.summary, found.exhibits) if run is not None)]
            return found if are_lists and all(map(_is_run, runs)) else None
        except (OSError, ValueError, TypeError, AttributeError, KeyError):
            return None

    @classmethod
    def of(cls, folder: Path) -> Self:
        return cls.read(folder) or cls()

    @classmethod
    def from_attributes(cls, attrs: dict[str, Any]) -> Self:
        """Gather what the store's own attributes tell: each set of versions, and the latest command."""
        environments = json.loads(attrs["packages"])
        runs = [UNKNOWN_RUN | {"simstudy": own.pop("simstudy"), "packages": own} for own in environments]
        if runs:
            runs[-1]["command"] = json.loads(attrs["request"])["command"]
        return cls(runs)

    def write(self, folder: Path) -> None:
        write_text(folder / PROVENANCE, json.dumps(asdict(self), indent=2) + "\n")

    def vouches_for(self, name: str, content: bytes) -> bool:
        """Say whether a file is as simstudy wrote it."""
        return hashlib.sha256(content).hexdigest() in self.sha256.get(name, ())


def _is_run(run: Any) -> bool:
    texts = [run[key] for key in _TEXTS]
    return all(isinstance(text, str | None) for text in [*texts, *run["packages"].values()])


def note_computing(folder: Path, run: Run) -> None:
    provenance = Provenance.of(folder)
    if run not in provenance.estimates:
        provenance.estimates.append(run)
        provenance.write(folder)


def write_vouched(folder: Path, name: str, content: bytes | memoryview) -> None:
    """Write a file and note its checksum. Whenever this is killed, the file that is there has its checksum noted."""
    provenance, checksum = Provenance.of(folder), hashlib.sha256(content).hexdigest()
    earlier = [own for own in provenance.sha256.get(name, []) if own != checksum]
    provenance.sha256[name] = [*earlier, checksum]
    provenance.write(folder)
    write_bytes(folder / name, content)
    if earlier:
        provenance.sha256[name] = [checksum]
        provenance.write(folder)
