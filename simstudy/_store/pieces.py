"""The units in which estimates are missing, computed and stored."""

from typing import Any, NamedTuple, TypedDict

from simstudy._utils.types import Array


class Piece(NamedTuple):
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
    piece: Piece
    values: Array  # the estimate and perhaps the interval's ends, by cells, quantifiers, replications and any classes
    status: Array
    failures: dict[str, Failure]  # the first for each label
    truths: Array  # by cells, replications and any classes; NaN where nothing was drawn
