"""Estimates that were computed elsewhere, on a study's exported draws."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy._design.factors import Cell
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status

ESTIMATES = "estimates"  # the key of such an entry in a set, and its target in a folder
ONLY_IN_STUDY = "a file of estimates belongs to the draws of a study. Give a method here, or remove it."


def is_given(entry: Any) -> bool:
    return isinstance(entry, Mapping) and ESTIMATES in entry and "_target_" not in entry


def no_method(*samples: Array, **options: Any) -> float:
    """Stand in for the method, wherever a study asks what its quantifiers need."""
    raise InputError(ONLY_IN_STUDY)


@dataclass(frozen=True, eq=False)
class GivenEstimates:
    dimensions: tuple[str, ...]
    rows: dict[tuple[Any, ...], slice]  # of each cell, by its values along those dimensions
    replications: Array  # rising within a cell
    values: Array  # the estimates, and perhaps their lower and upper ends, by row and perhaps class

    def of(self, cells: Sequence[Cell], replications: Sequence[int]) -> tuple[Array, Array]:
        """Return estimates and both ends, by cell and replication, and their status."""
        values = np.full((3, len(cells), len(replications), *self.values.shape[2:]), np.nan)
        status = np.full((len(cells), len(replications)), Status.MISSING, np.uint8)
        for place, cell in enumerate(cells):
            if rows := self.rows.get(tuple(cell[name] for name in self.dimensions)):
                found = np.minimum(rows.start + self.replications[rows].searchsorted(replications), rows.stop - 1)
                is_there = self.replications[found] == replications
                own = self.values[:, found[is_there]]
                values[: len(own), place, is_there] = own
                is_undefined = np.isnan(own[0]).any(axis=tuple(range(1, own.ndim - 1)))
                status[place, is_there] = np.where(is_undefined, Status.NO_VALUE, Status.OK)
        return values, status

    def digest(self) -> str:
        """Hash the numbers, so that neither the file's form nor the order of its rows or of the factors counts."""

        def named(cell: tuple[Any, ...]) -> str:
            levels = (value if isinstance(value, str) else float(value) for value in cell)
            return repr(sorted(zip(self.dimensions, levels, strict=True)))

        digest = hashlib.sha256()
        for name, rows in sorted((named(cell), rows) for cell, rows in self.rows.items()):
            digest.update(name.encode() + self.replications[rows].astype("<i8").tobytes())
            digest.update(np.nan_to_num(self.values[:, rows] + 0.0, nan=np.inf).astype("<f8").tobytes())
        return f"{ESTIMATES}-{digest.hexdigest()[:12]}"
