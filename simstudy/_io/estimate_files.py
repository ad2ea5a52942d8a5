"""Reading a table of estimates that were computed elsewhere, and placing its rows in a study's cells."""

import io
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from simstudy._design.design import Design
from simstudy._design.factors import CATEGORY, Grid
from simstudy._design.given_estimates import GivenEstimates
from simstudy._design.share_levels import share_level
from simstudy._io.labels import plain_label
from simstudy._io.table_files import Source, read_table
from simstudy._io.text_table import TextTable
from simstudy._utils.errors import InputError
from simstudy._utils.text import inert
from simstudy._utils.types import Array
from simstudy.multiclass._many_classes import OWN_SUM_TOLERANCE

_ENDS = ("low", "high")
_INFINITE = r"(?i)[-+]?inf(inity)?"
_SAME_LEVEL = 1e-9  # relative; R writes 15 digits, and a spreadsheet may keep only 10
_NO_SHARE = 3  # an unclipped estimate may leave [0, 1], but seldom by so much
_SHOWN_LEVELS = 12


class EstimateFile(NamedTuple):
    given: GivenEstimates
    copy: bytes  # a plain CSV that reads as the same estimates, with all factors


def read_estimates(source: Source, encoding: str, design: Design) -> EstimateFile:
    grid, shape = design.grid, design.estimate_shape
    wanted = [*grid.varying(), "replication", *([CATEGORY] if shape else []), "estimate"]
    table = read_table(source, wanted, encoding, f"A file of estimates for this study has: {', '.join(wanted)}.")
    codes, cells = pd.factorize(_cell_numbers(table, grid), sort=True)
    levels = [grid.cell(index) for index in zip(*np.unravel_index(cells, grid.shape), strict=True)]
    replications = _replications(table, design.replications)
    names = [design.scenario.classes_in(cell) if shape else (None,) for cell in levels]
    classes = _class_places(table, codes, names) if shape else np.zeros(len(codes), int)
    values = _values(table)
    _check_seed(table, design.seed)

    order = np.lexsort((classes, replications, codes))
    lines, codes, replications, classes = (own[order] for own in (table.cells.index, codes, replications, classes))
    is_first = np.r_[True, (np.diff(codes) != 0) | (np.diff(replications) != 0)]  # of an estimate's rows
    if (repeats := np.flatnonzero(~is_first[1:] & (np.diff(classes) == 0))).size:
        earlier = repeats[lines[repeats + 1].argmin()]
        raise table.error(
            lines[earlier + 1], f"it repeats the cell and replication of {table.unit} {lines[earlier]}. Keep one."
        )
    shares = np.zeros((len(values), is_first.sum(), *(shape or (1,))))  # what a dataset lacks has the share 0
    shares[:, is_first.cumsum() - 1, classes] = values[:, order]
    class_counts = np.array([len(own) for own in names])[codes[is_first]]
    _check_shares(table, shares[0], np.flatnonzero(is_first), class_counts, lines)
    shares[:, np.isnan(shares[0]).any(axis=1)] = np.nan
    shares[1:, np.isnan(shares[1:]).any(axis=(0, 2))] = np.nan

    starts = codes[is_first].searchsorted(np.arange(len(levels) + 1)).tolist()
    rows = {tuple(cell[name] for name in grid): slice(*starts[k : k + 2]) for k, cell in enumerate(levels)}
    given = GivenEstimates(tuple(grid), rows, replications[is_first], shares if shape else shares[..., 0])
    columns: dict[str, Any] = {name: pyarrow.array([inert(cell[name]) for cell in levels]).take(codes) for name in grid}
    columns["replication"] = replications
    if shape:
        columns[CATEGORY] = [inert(str(names[code][k])) for code, k in zip(codes, classes, strict=True)]
    return EstimateFile(given, _as_csv(columns | dict(zip(("estimate", *_ENDS), values[:, order], strict=False))))


def _as_csv(columns: dict[str, Any]) -> bytes:
    stream = io.BytesIO()
    pyarrow.csv.write_csv(pyarrow.table(columns), stream)
    return stream.getvalue()


def _cell_numbers(table: TextTable, grid: Grid) -> Array:
    """A factor that is constant or tied needs no column, but one that it has must agree with the study."""
    unnamed = np.zeros(len(table.cells), int)
    places = {name: _level_places(table, name, grid) if table.has(name) else unnamed for name in grid}
    for name, tie in grid.ties.items():
        if table.has(name):
            expected = np.array(grid.values_of(name))[places[tie.source]]
            if (is_off := ~np.isclose(table.numbers(name), expected, _SAME_LEVEL, 0)).any():
                first = is_off.argmax()
                problem = f"the study's cell has {name}={expected[first]:g}. Give estimates for this study's draws."
                raise table.error(table.cells.index[first], problem)
    return np.ravel_multi_index(tuple(places.values()), grid.shape)


def _level_places(table: TextTable, name: str, grid: Grid) -> Array:
    levels = grid[name]
    if grid.is_text(name):
        codes, found = pd.factorize(table.column(name))
        places = np.array([_place_of_name(share_level(text), levels) for text in found])
    else:
        is_size = name in ("n_test", "n_val", "n_train")  # which may have separators between the thousands
        codes, found = pd.factorize(table.amounts(name, whole=True) if is_size else table.numbers(name))
        nearest = pd.Index(sorted(levels), float).get_indexer(found, "nearest")
        places = np.argsort(levels)[nearest]
        places[~np.isclose(found, np.array(levels)[places], _SAME_LEVEL, 0)] = -1
    if (is_unknown := places[codes] < 0).any():
        first = table.cells.index[is_unknown.argmax()]
        shown = ", ".join(map(str, sorted(levels)[:_SHOWN_LEVELS])) + ", ..." * (len(levels) > _SHOWN_LEVELS)
        raise table.error(
            first,
            f"the study has no cell with {name}={table.texts(name)[first]:.60}; its values are {shown}. "
            f"Correct or delete the {table.unit}, or add that value to the study.",
        )
    return places[codes]


def _place_of_name(text: str, names: tuple[Any, ...]) -> int:
    """Take the name as it is or as it was exported, or else the only one that is the same but for its spelling."""
    for spelled in (str, plain_label):
        places = [k for k, name in enumerate(names) if spelled(text) in map(spelled, (name, inert(str(name))))]
        if len(places) == 1:
            return places[0]
    return -1


def _replications(table: TextTable, count: int) -> Array:
    numbers = table.amounts("replication", whole=True)
    if (is_off := (numbers != numbers.round()) | (numbers < 0) | (numbers >= count)).any():
        raise table.error(
            table.cells.index[is_off.argmax()],
            f"the study has no replication {numbers[is_off][0]:.12g}; they are numbered from 0 to {count - 1}. "
            "Keep the numbers of the exported draws, or raise replications.",
        )
    return numbers.astype(np.int64)


def _check_seed(table: TextTable, seed: int) -> None:
    if table.has("seed") and (is_other := table.numbers("seed") != seed).any():
        problem = f"the study has seed={seed}, and so other draws. Give estimates for those, or use this file's seed."
        raise table.error(table.cells.index[is_other.argmax()], problem)


def _class_places(table: TextTable, codes: Array, names: list[tuple[Any, ...]]) -> Array:
    """Take each row's cell as a place among the `names`, which are those of each cell's classes."""
    kinds, distinct = pd.factorize(pd.Series(names))
    texts = table.texts(CATEGORY).mask(table.is_blank(CATEGORY), "")
    pairs, found = pd.MultiIndex.from_arrays([kinds[codes], texts]).factorize()
    # A dataset of two classes has the positives' share alone, which needs no name.
    places = np.array(
        [0 if not text and len(distinct[kind]) == 1 else _place_of_name(text, distinct[kind]) for kind, text in found]
    )[pairs]
    if (places < 0).any():
        first = places.argmin()
        known = ", ".join(map(str, names[codes[first]][:_SHOWN_LEVELS]))
        problem = f"{texts.iloc[first]!r:.60} is not a class whose share is estimated there. Choose from: {known}."
        raise table.error(table.cells.index[first], problem)
    return places


def _values(table: TextTable) -> Array:
    """Return the estimates and, if the table has them, both ends. An estimate that is blank or infinite is NaN."""
    ends = [name for name in _ENDS if table.has(name)]
    if len(ends) == 1:
        raise InputError(f"{table.path} has the column {ends[0]!r} alone. Give both low and high, or neither.")
    values = np.full((1 + len(ends), len(table.cells)), np.nan)
    for row, name in zip(values, ["estimate", *ends], strict=True):
        texts = table.texts(name)
        is_infinite = texts.str.fullmatch(_INFINITE).to_numpy(bool)
        is_finite = ~(table.is_blank(name).to_numpy(bool) | is_infinite)
        row[is_finite] = table.where(is_finite).numbers(name)
        if name in ends:
            row[is_infinite] = np.where(texts[is_infinite].str.startswith("-"), -np.inf, np.inf)
    if (np.abs(values[0]) > _NO_SHARE).mean() > 0.5:
        problem = f"most estimates lie beyond ±{_NO_SHARE}, as percentages do. Give shares, such as 0.25."
        raise table.error(table.cells.index[(np.abs(values[0]) > _NO_SHARE).argmax()], problem)
    if ends and (is_reversed := values[1] > values[2]).any():
        raise table.error(table.cells.index[is_reversed.argmax()], "low is above high. Correct them.")
    return values


def _check_shares(table: TextTable, shares: Array, starts: Array, class_counts: Array, lines: Array) -> None:
    """Take each estimate's shares, the place of its first row among the `lines`, and its cell's number of classes."""
    row_counts, sums = np.diff(starts, append=len(lines)), shares.sum(axis=1)
    if (is_short := row_counts < class_counts).any():
        first = is_short.argmax()
        raise table.error(
            lines[starts[first]],
            f"this cell and replication have rows for {row_counts[first]} of the {class_counts[first]} classes. "
            "Give a row for each class, or for none.",
        )
    if (is_off := (class_counts > 1) & (np.abs(sums - 1) > OWN_SUM_TOLERANCE)).any():
        problem = f"the shares of this cell and replication sum to {sums[is_off][0]:.4g}. Rescale them to sum to 1."
        raise table.error(lines[starts[is_off.argmax()]], problem)
