"""A table as people save it, turned into named columns of text that remember their line numbers."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy._io.header import NUMBER, find_header, holds, no_header, plain, renamed
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array

MAX_BYTES = 2**31
COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_HEAD_LINES = 100  # the header lies within these
_SEPARATORS = (",", ";", "\t", "|", " ")
_NO_SEPARATOR = "\x1f"
_COMMENT_MARK = re.compile(r"^# +(?=[^\W\d])")  # np.savetxt writes it before the header


@dataclass
class TextTable:
    """`cells` has one column per name and no blank rows. Its index is the number of each line or row."""

    path: Path
    names: list[str]
    cells: pd.DataFrame
    unit: str = "line"

    def error(self, number: object, problem: str) -> InputError:
        return InputError(f"{self.path}, {self.unit} {number}: {problem}")

    def column(self, name: str) -> pd.Series:
        places = [i for i, own in enumerate(self.names) if plain(own) == plain(name)]
        if len(places) > 1:
            raise InputError(f"{self.path} has {len(places)} columns named {name!r}. Rename all but one.")
        texts = self.cells[self.cells.columns[places[0]]]
        empty = texts == ""
        if empty.any():
            raise self.error(empty.idxmax(), f"column {name!r} is empty. Fill it in, or delete the {self.unit}.")
        return texts

    def numbers(self, name: str) -> Array:
        texts = self.column(name)
        commas, points = (texts.str.contains(mark, regex=False) for mark in ",.")
        if commas.any() and points.any():
            rarer = commas if commas.sum() <= points.sum() else points
            odd = rarer.idxmax()
            raise self.error(odd, f"{texts[odd]!r} in column {name!r} has another decimal mark than the rest. Use one.")
        bad = ~texts.str.fullmatch(NUMBER.pattern)
        values = texts.mask(bad, "nan").str.replace(",", ".").str.replace("−", "-").astype(float).to_numpy()
        if not np.isfinite(values).all():
            first = texts.index[np.isfinite(values).argmin()]
            raise self.error(
                first,
                f"{texts[first]!r:.40} in column {name!r} is not a finite number. "
                f"Correct it, or delete the {self.unit}.",
            )
        return values


def read_frame(path: Path) -> pd.DataFrame | None:
    """Return a table whose columns have types of their own; None for another kind of file."""
    if path.suffix.lower() not in _PARQUET or not path.is_file():
        return None
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    return _read_binary(path, pd.read_parquet)


def read_table(path: Path, wanted: Sequence[str], encoding: str = "utf-8-sig", hint: str = "") -> TextTable:
    """Find the header that holds the wanted names. One wanted column may also stand alone, without that name."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(path)
        if not path.stat().st_size:
            raise InputError(f"{path} is empty. Give a file with data.")
        suffix = path.suffix.lower()
        if suffix in _PARQUET:
            return from_frame(path, _read_binary(path, pd.read_parquet), wanted, hint)
        if suffix in _WORKBOOKS:
            return _from_workbook(path, wanted, hint)
        text = _unpacked(path, encoding) if suffix in COMPRESSED else path.read_text(encoding=encoding)
    except UnicodeError as error:
        line = ""
        if isinstance(error, UnicodeDecodeError):
            number = error.object[: error.start].count(b"\n") + 1
            line = f", line {number}"
        raise InputError(
            f"{path}{line}: the encoding is not {encoding.removesuffix('-sig')}. Save the file as UTF-8."
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except LookupError as error:
        raise InputError(f"{path}: {error}. Give encoding a name such as utf-8 or cp1252.") from None
    if "\0" in text:
        raise InputError(f"{path} is not text in the encoding {encoding.removesuffix('-sig')}. Save it as UTF-8 CSV.")
    return _from_text(path, text, wanted, hint)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} is larger than the limit of 2 GiB. Keep only the needed columns or rows.")


def _unpacked(path: Path, encoding: str) -> str:
    with path.open("rb") as packed, COMPRESSED[path.suffix.lower()](packed) as stream:
        try:
            if stream.seek(MAX_BYTES + 1) > MAX_BYTES:  # seeking unpacks without keeping anything
                raise _too_large(path)
            stream.seek(0)
            return io.TextIOWrapper(stream, encoding).read()
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{path} cannot be unpacked ({error}). Copy it again, or give it unpacked.") from None


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype("string").fillna("").apply(lambda column: column.str.strip())


def from_frame(path: Path, frame: pd.DataFrame, wanted: Sequence[str], hint: str) -> TextTable:
    """Take a table whose columns have their names already."""
    if not frame.size:
        raise InputError(f"{path} is empty. Give one with data.")
    if any(name is not None and plain(str(name)) in map(plain, wanted) for name in frame.index.names):
        frame = frame.reset_index(drop=holds(list(map(str, frame.columns)), wanted), allow_duplicates=True)
    names = list(map(str, frame.columns))
    if len(names) == len(wanted) == 1:
        names = [renamed(path, names[0], wanted[0])]
    if not holds(names, wanted):
        raise no_header(path, [names], wanted, hint)
    places = [place for place, name in enumerate(names) if plain(name) in map(plain, wanted)]
    cells = frame.iloc[:, places].set_axis(places, axis=1).set_axis(range(1, len(frame) + 1))
    return TextTable(path, [names[place] for place in places], _as_text(cells), "row")


def _read_binary(path: Path, read: Callable[..., Any], **options: Any) -> Any:
    try:
        return read(path, **options)
    except Exception as error:  # each engine has its own exceptions
        raise InputError(
            f"{path} cannot be read as {path.suffix} ({error!s:.80}). Save it again as .xlsx or CSV."
        ) from None


def _from_workbook(path: Path, wanted: Sequence[str], hint: str) -> TextTable:
    sheets = _read_binary(path, pd.read_excel, sheet_name=None, header=None, dtype=object, na_filter=False)
    grids = {name: _as_text(sheet) for name, sheet in sheets.items() if sheet.size}
    if not grids:
        raise InputError(f"{path} is empty. Give a file with data.")
    heads = {name: grid[:_HEAD_LINES].to_numpy().tolist() for name, grid in grids.items()}
    found = [name for name, head in heads.items() if any(holds(row, wanted) for row in head)] or list(grids)
    if len(found) > 1:
        raise InputError(
            f"{path} has the sheets {found}, and it is unclear which holds {' and '.join(wanted)}. Keep one."
        )
    (sheet,) = found
    _, start, names = find_header(path, {"": heads[sheet]}, wanted, hint)
    numbered = grids[sheet].set_axis(grids[sheet].index + 1)
    return _body(TextTable(path, names, numbered[start:], "row"))


def _from_text(path: Path, text: str, wanted: Sequence[str], hint: str) -> TextTable:
    stream = io.BytesIO(text.encode())
    head = [line.decode().rstrip("\n") for line in itertools.islice(stream, _HEAD_LINES)]
    head = [_COMMENT_MARK.sub("", line) for line in head]
    try:
        heads = {sep: [_split(line, sep) for line in head] for sep in _SEPARATORS}
    except csv.Error:
        raise InputError(f"{path} has a line that is too long for a table. Put each score on its own line.") from None
    separator, start, names = find_header(path, heads, wanted, hint)
    width = max(len(row) for row in [names, *heads[separator][start:]])
    trailing = all(line.rstrip().endswith(",") for line in head[start:] if line.strip())
    if len(names) == 1 and separator == "," and not trailing:  # in a single column, a comma is a decimal mark
        separator, width = _NO_SEPARATOR, 1
    if len(names) == 1:
        _refuse_quoted_blanks(path, text, head[:start])
    stream.seek(0)
    for _ in range(start):
        stream.readline()
    try:
        cells = pd.read_csv(
            stream,
            sep=separator,
            header=None,
            names=range(width),
            dtype="string",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise _unparsable(path, error, start) from None
    cells = cells.fillna("").apply(lambda column: column.str.strip()).set_axis(cells.index + start + 1)
    starts_quoted = "".join(head[start:]).lstrip().startswith('"')
    return _body(TextTable(path, names, cells), bare_commas=separator == "," and not starts_quoted)


def _refuse_quoted_blanks(path: Path, text: str, above_data: list[str]) -> None:
    """pandas writes a missing value in a single column as "". Under a title, that is just a blank row."""
    has_title = bool("".join(above_data).strip('"'))
    for blank in re.finditer(r'^""$', text, re.MULTILINE):
        number = text.count("\n", 0, blank.start()) + 1
        if number > len(above_data) or not has_title:
            raise InputError(f"{path}, line {number}: the value is missing. Fill it in, or delete the line.")


def _unparsable(path: Path, error: Exception, skipped: int) -> InputError:
    line = ""
    place = re.search(r"(line|row) (\d+)", str(error))
    if place:
        number = skipped + int(place[2])
        if place[1] == "row":  # pandas counts lines from 1, but rows from 0
            number += 1
        line = f", line {number}"
    return InputError(f"{path}{line}: more fields than the header has, or an unclosed quote. Correct the line.")


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _body(table: TextTable, bare_commas: bool = False) -> TextTable:
    """Drop blank rows and R's row names, and refuse cells that have no column."""
    while len(table.names) > 1 and not table.names[-1]:
        table.names.pop()
    width = len(table.names)
    cells = table.cells[(table.cells != "").any(axis=1)]
    if cells.empty:
        raise InputError(f"{table.path} has a header but no rows. Give a file with data.")
    if cells.shape[1] == width + 1 and (cells[width] != "").all() and cells[0].is_unique and table.unit == "line":
        counting = cells[0].tolist() == list(map(str, range(1, len(cells) + 1)))
        if counting or not bare_commas:  # otherwise a decimal comma may have made the further field
            cells = cells.drop(columns=0)
    surplus = (cells.iloc[:, width:] != "").any(axis=1)
    if table.unit == "line" and surplus.any():
        raise table.error(
            surplus.idxmax(), "more fields than the header has. With decimal commas, separate by semicolons."
        )
    table.cells = cells.iloc[:, :width]
    return table
