"""The units in which estimates are missing, computed and stored, and the exceptions that a folder notes of them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from simstudy._store.folder import write_text
from simstudy._utils.types import Array

_FILE = "failures.json"


class WorkUnit(NamedTuple):
    """Replications of cells that lie in one chunk of the store. Indices are those of the stored design."""

    cells: Array  # one row of factor indices per cell
    wanted: Array  # cells by quantifiers
    replications: range
    alone: bool = False  # whether nothing else is computed in its chunk, so that whoever computes it may store it


SCENARIO = "The scenario"  # in place of a label, among the failures


class Failure(TypedDict):
    """Where a plug-in or the scenario raised an exception."""

    message: str
    replication: int
    cell: dict[str, Any]


class Outcome(NamedTuple):
    work_unit: WorkUnit
    values: Array  # the estimate and perhaps the interval's ends, by cells, quantifiers, replications and any classes
    status: Array
    failures: dict[str, Failure]  # the first for each label
    truths: Array  # by cells, replications and any classes; NaN where nothing was drawn
    details: Mapping[str, Array] = {}  # those of the design, each laid out as the status

    def equals(self, other: "Outcome") -> bool:
        """Compare the numbers bit for bit, but not the details, which hold times."""
        pairs = (self.values, other.values), (self.status, other.status), (self.truths, other.truths)
        return all(np.array_equal(ours, theirs, equal_nan=True) for ours, theirs in pairs)


def read_failures(folder: Path) -> dict[str, Failure]:
    """The file holds messages only, so a damaged one counts as empty."""
    try:
        entries = json.loads((folder / _FILE).read_text(encoding="utf-8"))
        return {
            label: Failure(message=entry["message"], replication=entry["replication"], cell=entry["cell"])
            for label, entry in entries.items()
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}


def write_failures(folder: Path, failures: dict[str, Failure]) -> None:
    write_text(folder / _FILE, json.dumps(failures, indent=2))
