"""Finding the header and the separator in the first rows of a table."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from simstudy._utils.errors import InputError

NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_BROKEN_NUMBER = re.compile(r"^([-+.\d]|#\w)|\d[.,]\d|^(na|nan|n/a|null|none|inf)$", re.IGNORECASE)  # so not a title
Rows = list[list[str]]


def plain(name: object) -> str:
    return re.sub(r"[\s_]+", "", str(name)).casefold()


def holds(row: Sequence[str], wanted: Sequence[str]) -> bool:
    return len(row) >= len(wanted) and set(map(plain, wanted)) <= set(map(plain, row))


def _numeric(row: Sequence[str]) -> bool:
    return any(row) and all(NUMBER.fullmatch(cell) for cell in row if cell)


def find_header(path: Path, heads: dict[str, Rows], wanted: Sequence[str], hint: str) -> tuple[str, int, list[str]]:
    """Return the separator, the first line after the header, and the names, from the head split in several ways."""
    first_split = next(iter(heads.values()))
    filled = [i for i, row in enumerate(first_split) if any(cell.strip(";") for cell in row)]
    if not filled:
        raise InputError(f"{path} is empty. Give a file with data.")
    for i, following in zip(filled, [*filled[1:], None], strict=True):
        widths = {sep: len(heads[sep][i]) for sep in _header_separators(heads, i, wanted)}
        # If the next line has the wanted names too, this one is a title.
        if widths and not (following and _header_separators(heads, following, wanted)):
            separator = _widest(widths)
            return separator, i + 1, heads[separator][i]
        if any(_numeric(rows[i]) and len(rows[i]) >= len(wanted) for rows in heads.values()):
            break  # the data have begun
    if len(wanted) == 1:
        alone = _beside_index(path, heads, filled[0], wanted[0]) or _lone_column(path, heads, filled, wanted[0])
        if alone:
            return alone
    separator = _widest({sep: max(len(rows[i]) for i in filled) for sep, rows in heads.items()})
    raise no_header(path, [heads[separator][i] for i in filled], wanted, hint)


def _header_separators(heads: dict[str, Rows], i: int, wanted: Sequence[str]) -> list[str]:
    """Return the separators with which line i holds the wanted names."""
    found = [sep for sep, rows in heads.items() if holds(rows[i], wanted)]
    if " " in found and len(wanted) == 1:
        spaced_data = any(len(row) > 1 and any(map(NUMBER.fullmatch, row)) for row in heads[" "][i + 1 :])
        if not spaced_data:  # "Test score export" is a title
            found.remove(" ")
    return found


def _widest(widths: dict[str, int]) -> str:
    """Return the separator that gives the most columns. A space is the last resort, as it also parts words."""
    return max(widths, key=lambda sep: 0 if sep == " " else widths[sep])


def _beside_index(path: Path, heads: dict[str, Rows], top: int, name: str) -> tuple[str, int, list[str]] | None:
    """Recognise one column, under any name, beside R's or pandas' unnamed index."""
    for separator, rows in heads.items():
        if separator == " " or len(rows[top]) != 2:
            continue
        index_name, own = rows[top]
        if not index_name and not re.search(r"\d[.,]\d", own):
            return separator, top + 1, ["", renamed(path, own, name)]
    return None


def _lone_column(path: Path, heads: dict[str, Rows], filled: list[int], name: str) -> tuple[str, int, list[str]] | None:
    """Recognise one column of numbers: bare, or under another name."""
    separator = next(iter(heads))
    lines = {i: ",".join(heads[separator][i]).rstrip(",;") for i in filled}
    first = next((i for i, line in lines.items() if NUMBER.fullmatch(line)), None)
    if first is None:
        return None
    above = [line for i, line in lines.items() if i < first]
    data = [line for i, line in lines.items() if i >= first]
    if all(re.fullmatch(r"\d+,[01]", line) for line in data):
        return None  # these may as well be whole scores beside labels
    for i, line in lines.items():
        if i < first and _BROKEN_NUMBER.search(line):
            raise InputError(
                f"{path}, line {i + 1}: {line!r:.40} is not a number. Correct it, or write {name} above the scores."
            )
    if heads[separator][first][-1].endswith(";"):
        separator = ";"
    if data[0] == "0" and not above and len(data) > 1 and all("." in line for line in data[1:]):
        raise InputError(
            f"{path}, line {first + 1}: 0 may be a score or pandas' column name. Write {name} above the scores."
        )
    if _two_whole_columns(above, data):
        return None
    return separator, first, [renamed(path, above[-1], name) if above else name]


def _two_whole_columns(above: list[str], data: list[str]) -> bool:
    """Say whether lines such as 3,17 are two numbers rather than one: the first count up, or two names stand above."""
    wholes = [line.partition(",")[0] for line in data if re.fullmatch(r"\d+,\d+", line)]
    if not wholes:
        return False
    counting = len(wholes) > 2 and wholes == [str(int(wholes[0]) + k) for k in range(len(wholes))]
    two_names = bool(above and re.search(r"\S,\S", above[-1]))
    return counting or two_names


def renamed(path: Path, own: str, name: str) -> str:
    """Take a table's only column for the wanted one, and say so."""
    if plain(own) == "label" != plain(name):
        raise InputError(f"{path} has the column {own!r}, but none named {name!r}. Give a file with scores.")
    if plain(own) != plain(name):
        warnings.warn(f"{path}: read the column under {own!r} as {name}.", stacklevel=2)
    return name


def no_header(path: Path, rows: Rows, wanted: Sequence[str], hint: str) -> InputError:
    def likeness(row: Sequence[str]) -> tuple[int, bool, int]:
        matches = set(map(plain, row)) & set(map(plain, wanted))
        return len(matches), not _numeric(row), len(row)

    nearest = max(rows[:5], key=likeness)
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
