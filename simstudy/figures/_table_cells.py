"""A table's entries as they are printed: scaled by a power of ten, with one number of decimals per measure."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simstudy._measures.registry import MEASURES
from simstudy._results.wording import percent
from simstudy._utils.text import with_error
from simstudy.figures._markup import broken
from simstudy.figures._numbers import exponent_for, number, times

UNDEFINED_SHARE = "undefined_share"
IN_BRACKETS = "Monte Carlo standard errors are in brackets."
NAME_LINE, HEADER_LINE = 24, 16  # characters, after which a row's name or a column's header is broken on paper
_BETWEEN = 2  # characters, for the space between two columns
_LONGEST = 1e6  # a number from here on is written with a power of ten


class Entry(NamedTuple):
    value: float
    error: float = float("nan")
    best: bool = False
    missing: str = "undefined"

    @property
    def text(self) -> str:
        return with_error(self.value, self.error, self.missing)

    @property
    def is_blank(self) -> bool:
        return math.isnan(self.value) and not self.missing


class Heading(NamedTuple):
    """What a column holds. The columns of one measure are scaled alike."""

    measure: str
    title: str
    setting: Mapping[str, Any] = {}  # the values of the factors that the table is by
    phrases: tuple[str, ...] = ()  # each of those in words
    factor: str = ""  # the last one's name, as on an axis
    group: str = ""  # a header above the title


class Cell(NamedTuple):
    value: str
    error: str = ""  # with its brackets
    best: bool = False

    @property
    def text(self) -> str:
        return f"{self.value} {self.error}".strip()


class Printed(NamedTuple):
    titles: list[str]  # per column, in one line
    tiers: list[tuple[str, ...]]  # per column, its headers from the top down
    names: list[str]
    cells: list[list[Cell]]  # by rows
    corner: str = "Quantifier"  # above the names
    footer: int = 0  # so many last rows sum up the others


def printed(headings: list[Heading], names: list[str], rows: list[list[Entry]]) -> Printed:
    by_measure: dict[str, list[Entry]] = {}
    for place, heading in enumerate(headings):
        by_measure.setdefault(heading.measure, []).extend(row[place] for row in rows)
    formats = {measure: _Format(measure, entries) for measure, entries in by_measure.items()}
    has_one_measure = len({heading.measure for heading in headings if heading.phrases}) == 1
    titles = []
    tiers: list[tuple[str, ...]] = []
    for heading in headings:
        title = times(heading.title, formats[heading.measure].exponent)
        titles.append(f"{heading.group}: {title}" if heading.group else ", ".join([title, *heading.phrases]))
        if not heading.phrases:
            tiers.append((heading.group, title) if heading.group else (title,))
        elif has_one_measure:
            name, value = list(heading.setting.items())[-1]
            leaf = number(value, 3 if name == "auc" else 6)
            tiers.append((", ".join([title, *heading.phrases[:-1]]), heading.factor, leaf))
        else:
            tiers.append((", ".join(heading.phrases), title))
    depth = max(map(len, tiers), default=1)
    cells = [[formats[own.measure].cell(entry) for own, entry in zip(headings, row, strict=True)] for row in rows]
    return Printed(titles, [("",) * (depth - len(own)) + own for own in tiers], names, cells)


def turned(table: Printed, headings: list[Heading]) -> Printed:
    """Give each quantifier a column, and each value of the one factor a row. The other columns become a footer."""
    names = [
        tiers[-1] if heading.setting else title
        for heading, tiers, title in zip(headings, table.tiers, table.titles, strict=True)
    ]
    measure, footer = table.tiers[0][0], sum(not heading.setting for heading in headings)
    tiers = [(measure, name) for name in table.names]
    cells = [list(row) for row in zip(*table.cells, strict=True)]
    return Printed(table.names, [*tiers], names, cells, headings[0].factor, footer)


def spans(tiers: Sequence[tuple[str, ...]], tier: int) -> list[list[int]]:
    """Group the columns that share their headers down to this tier. In the last tier, each stands alone."""
    if tier == len(tiers[0]) - 1:
        return [[place] for place in range(len(tiers))]
    return [list(group) for _, group in itertools.groupby(range(len(tiers)), lambda place: tiers[place][: tier + 1])]


def column_sizes(table: Printed) -> list[int]:
    """Count the characters across each column, with its own header broken into lines."""
    columns = (
        [*broken(tiers[-1], HEADER_LINE), *(row[place].text for row in table.cells)]
        for place, tiers in enumerate(table.tiers)
    )
    return [_BETWEEN + max(map(len, texts), default=0) for texts in columns]


def split(table: Printed, most: int) -> list[Printed]:
    """Share the columns among the fewest parts of at most so many characters across. Long texts count as broken."""
    names = max(map(len, [table.corner, *table.names]))
    sizes, groups = column_sizes(table), list[list[int]]()

    def parts_within(room: float) -> list[list[int]]:
        parts: list[list[int]] = [[]]
        for group in groups:
            if parts[-1] and sum(sizes[place] for place in parts[-1] + group) > room:
                parts.append([])
            parts[-1] += group
        return parts

    room = most - min(names, NAME_LINE)
    for span in spans(table.tiers, 0) if table.tiers else []:  # columns under one header stay together if they fit
        groups += [span] if sum(sizes[place] for place in span) <= room else [[place] for place in span]
    count = len(parts_within(room))
    evenest = next(own for own in range(room + 1) if len(parts_within(own)) == count)
    return [
        table._replace(
            titles=[table.titles[place] for place in part],
            tiers=[table.tiers[place] for place in part],
            cells=[[row[place] for place in part] for row in table.cells],
        )
        for part in parts_within(evenest)
    ]


class _Format:
    def __init__(self, measure: str, entries: list[Entry]) -> None:
        self._is_share = measure == UNDEFINED_SHARE
        values = [entry.value for entry in entries if math.isfinite(entry.value)]
        known = MEASURES.get(measure)  # the undefined share and a paper's published figures are no measures
        is_scaled = known.scaled if known else not self._is_share
        self.exponent = exponent_for(values) if is_scaled else 0
        self._factor = 10.0**self.exponent
        errors = [entry.error * self._factor for entry in entries if 1e-15 < entry.error < math.inf]
        sizes = [abs(value) * self._factor for value in values if value]
        if known and known.decimals is not None:
            self._decimals = known.decimals
        elif errors:  # down to the first digit of the least error, but no further than the second of a typical one
            self._decimals = min(_first_digit(min(errors)), _first_digit(float(np.median(errors))) + 1)
        else:
            self._decimals = _first_digit(float(np.median(sizes))) + 2 if sizes else 0
        self._decimals = max(self._decimals, 0)

    def cell(self, entry: Entry) -> Cell:
        value, error = entry.value * self._factor, entry.error * self._factor
        if math.isnan(value):
            return Cell(entry.missing)
        if self._is_share:
            return Cell(percent(value))
        if not abs(value) < _LONGEST:
            return Cell(number(value, 2), f"({number(error, 1)})" if math.isfinite(error) else "", entry.best)
        least = 10.0**-self._decimals
        if not error > 0:
            return Cell(self._text(value), "", entry.best)
        bracketed = f"(<{self._text(least)})" if error < least / 2 else f"({self._text(error)})"
        return Cell(self._text(value), bracketed, entry.best)

    def _text(self, value: float) -> str:
        return f"{round(value, self._decimals) + 0.0:.{self._decimals}f}".replace("-", "−")


def _first_digit(value: float) -> int:
    """Return the decimal place of a positive number's first digit."""
    return -math.floor(math.log10(value))
