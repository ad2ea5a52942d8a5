"""Finding the header in the first lines of a table. CleverCSV finds the dialect from there on."""

import csv
import re
import unicodedata
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from simstudy._utils.errors import InputError

NUMBER = re.compile(r"[-+−]?(\d+(?:[.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
NO_SEPARATOR = "\x1f"  # for a single column, in which a comma is a decimal mark
_SEPARATORS = ",;\t|"
_PADDING = _SEPARATORS + '" '
_BROKEN_NUMBER = re.compile(r"^([-+.\d]|#\w)|\d[.,]\d|^(na|nan|n/a|null|none|inf)$", re.IGNORECASE)  # so not a title
_SAMPLE_LINES = 20


class Header(NamedTuple):
    names: list[str]
    start: int  # the number of lines above the data
    separator: str = NO_SEPARATOR
    escape: str | None = None  # before a quote within a cell, where that is not written twice

    def split(self, lines: Sequence[str]) -> list[list[str]]:
        rows = csv.reader(lines, delimiter=self.separator, escapechar=self.escape, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in rows]


def plain(name: object) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFC", str(name))).casefold()


def holds(row: Sequence[str], wanted: Sequence[str]) -> bool:
    return set(map(plain, wanted)) <= set(map(plain, row))


def find_header(path: Path, lines: Sequence[str], wanted: Sequence[str], hint: str, may_be_bare: bool) -> Header:
    """Take the line that has the wanted names. If it `may_be_bare`, a single column of numbers needs no name."""
    filled = {place: line.strip(_PADDING) for place, line in enumerate(lines) if line.strip(_PADDING)}
    if not filled:
        raise InputError(f"{path} is empty. Give a file with data.")
    lines = lines[: max(filled) + 1]
    found: list[Header] = []
    for place, text in filled.items():
        if all(plain(name) in plain(text) for name in wanted):
            header = _as_header(lines, place)
            if not holds(header.names, wanted):  # its marks may be parts of names, between spaces
                header = _as_header(lines, place, separators="")
            if holds(header.names, wanted):
                follows_title = found and found[-1].start == place and _rank(found[-1], lines) == _rank(header, lines)
                found = [*found[: -1 if follows_title else None], header]
                continue
        # Cell by cell, as one pattern for the line would try every way to read its commas as decimal marks.
        if _numeric(re.split(f"[{_PADDING}]+", text)) and (may_be_bare or not text.isdecimal()):
            break  # the data have begun, unless this is a year in a title
    if found:
        return max(found, key=lambda header: _rank(header, lines))
    if may_be_bare and (bare := _single_column(path, lines, filled, wanted[0])):
        return bare
    raise no_header(path, [_as_header(lines, place).names for place in list(filled)[:5]], wanted, hint)


def _rank(header: Header, lines: Sequence[str]) -> tuple[bool, int]:
    """A title has fewer cells than the header. Or only spaces part its words, which are not as many as the columns."""
    if header.separator != " ":
        return True, sum(map(bool, header.names))
    return False, -abs(len(header.names) - len(header.split(lines[-1:])[0]))


def _as_header(lines: Sequence[str], place: int, separators: str = _SEPARATORS) -> Header:
    """Offer only this line's separators. In the data below, decimal commas can pass for one."""
    from clevercsv import Detector  # here, as it is slow to import

    line, header = lines[place], Header([], place + 1)
    unquoted = re.sub(r'"[^"]*"', "_", line)
    offered = [mark for mark in separators if mark in unquoted]
    if not offered and len(unquoted.split()) > 1 and len(lines[-1].split()) > 1:
        offered = [" "]  # the last resort, as it also parts the words of a name or a title
    if offered:
        dialect = Detector().detect("\n".join(lines[place : place + _SAMPLE_LINES]), delimiters=offered)
        separator = (dialect and dialect.delimiter) or offered[0]
        is_escaped = dialect is not None and (dialect.quotechar, dialect.escapechar) == ('"', "\\")
        header = header._replace(separator=separator, escape="\\" if is_escaped else None)
    return header._replace(names=header.split([line])[0])


def _single_column(path: Path, lines: Sequence[str], filled: dict[int, str], name: str) -> Header | None:
    """Recognise one column of numbers: bare, under another name, or beside R's or pandas' unnamed index."""
    top = _as_header(lines, next(iter(filled)))
    if len(top.names) == 2 and not top.names[0] and not re.search(r"\d[.,]\d", top.names[1]):
        return top._replace(names=["", renamed(path, top.names[1], name)])
    first = next((place for place, text in filled.items() if NUMBER.fullmatch(text)), None)
    if first is None:
        return None
    above = {place: text for place, text in filled.items() if place < first}
    titles, data = list(above.values()), list(filled.values())[len(above) :]
    if _may_be_two_columns(titles, data):
        return None
    for place, text in above.items():
        if _BROKEN_NUMBER.search(text):
            raise InputError(
                f"{path}, line {place + 1}: {text!r:.40} is not a number. Correct it, or write {name} above the scores."
            )
    if data[0] == "0" and not titles and len(data) > 1 and all("." in text for text in data[1:]):
        raise InputError(
            f"{path}, line {first + 1}: 0 may be a score or pandas' column name. Write {name} above the scores."
        )
    return Header([renamed(path, titles[-1], name) if titles else name], first)


def _may_be_two_columns(titles: list[str], data: list[str]) -> bool:
    """Say whether lines such as 3,17 are two numbers: they count up, end in labels, or have two names above."""
    wholes = [text.partition(",")[0] for text in data if re.fullmatch(r"\d+,\d+", text)]
    if not wholes:
        return False
    counting = len(wholes) > 2 and wholes == [str(int(wholes[0]) + k) for k in range(len(wholes))]
    labelled = all(re.fullmatch(r"\d+,[01]", text) for text in data)
    return counting or labelled or bool(titles and re.search(r"\S,\S", titles[-1]))


def renamed(path: Path, own: str, name: str) -> str:
    """Take a table's only column for the wanted one, and say so."""
    if plain(own) == "label" != plain(name):
        raise InputError(f"{path} has the column {own!r}, but none named {name!r}. Give a file with scores.")
    if plain(own) != plain(name):
        warnings.warn(f"{path}: read the column under {own!r} as {name}.", stacklevel=2)
    return name


def no_header(path: Path, rows: Sequence[Sequence[str]], wanted: Sequence[str], hint: str) -> InputError:
    """Show the row that is most like a header."""

    def likeness(row: Sequence[str]) -> tuple[int, bool, int]:
        matches = set(map(plain, row)) & set(map(plain, wanted))
        return len(matches), not _numeric(row), len(row)

    nearest = max(rows, key=likeness)
    if _numeric(nearest) and not _numeric(wanted):  # LeQua names its columns by numbers
        names = (" and " if len(wanted) < 3 else ", ").join(wanted[:8])
        return InputError(
            f"{path} has no header: its first rows are numbers. "
            f"Add a first line that names each column, with {names} among them."
        )
    missing = [name for name in wanted if plain(name) not in map(plain, nearest)] or list(wanted)
    shown = ", ".join(nearest[:8])
    if len(nearest) > 8:
        shown += ", ..."
    return InputError(
        f"{path} has no column {missing[0]!r} in a header above its data; found {shown!r:.120}. "
        f"{hint or 'Add that column.'}"
    )


def _numeric(row: Sequence[str]) -> bool:
    return any(row) and all(NUMBER.fullmatch(cell) for cell in row if cell)
