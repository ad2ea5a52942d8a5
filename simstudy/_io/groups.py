"""The groups of a file, in the order in which people count them."""

import calendar
import re
import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from simstudy._io.header import NUMBER
from simstudy._io.labels import first_spellings, mapped, plain_label, plain_words
from simstudy._io.text_table import MISSING, TextTable
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array

MAX_GROUPS = 10_000
_MIDNIGHT = " 00:00:00"  # which a spreadsheet's dates carry
_TOTALS = {"total", "grand total", "sum"}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")
# Dates that text would not sort, with spaces for all separators and three letters for a month's name.
_DATES = ["%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%Y %b", "%b %Y", "%b %y"]
_DATES += ["%d %b", "%b %d", "%b"]
_SHORT_DATES = ["%d %m %y", "%m %d %y", "%m %y", "%d %m", "%m %d"]
_LOOKS_SHORT = re.compile(r"\d\d?/\d\d?(/\d\d)?\b|\d\d\.\d\d\.\d\d\b")  # but 1.2.10 is a version
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_LEAP_YEAR = "2000"  # for dates without a year
_MONTH = re.compile(rf"\b({'|'.join(calendar.month_name[1:])}|sept)\b", re.IGNORECASE)
_WEEKDAYS = {name.casefold(): day for names in (calendar.day_name, calendar.day_abbr) for day, name in enumerate(names)}
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")


def grouping(table: TextTable, column: str, natural: bool) -> dict[str, Array]:
    """Return the places of each group's rows, in natural order or the file's. Its name is the first written for it."""
    texts = table.column(column).str.removesuffix(_MIDNIGHT)
    if (count := texts.nunique()) > MAX_GROUPS:
        raise InputError(f"by={column} makes {count:,} groups; the limit is {MAX_GROUPS:,}. Choose a coarser column.")
    keys = mapped(texts, plain_group)
    missing = keys.isin(MISSING)
    if missing.any():
        line = missing.idxmax()
        raise table.error(line, f"{texts[line]!r} in column {column!r} reads as missing. Give the group a name.")
    if keys.iloc[-1] in _TOTALS and (keys == keys.iloc[-1]).sum() == 1:
        raise table.error(
            texts.index[-1], f"{texts.iloc[-1]!r} looks like a total, not a score. Delete the {table.unit}."
        )
    indices = keys.groupby(keys, observed=True).indices
    places = {name: indices[key] for key, name in first_spellings(texts, keys).items()}
    if not natural:
        return places
    given = table.as_given(column)
    if isinstance(given.dtype, pd.CategoricalDtype) and given.cat.ordered:
        return dict(sorted(places.items(), key=lambda group: given.cat.codes.iloc[group[1][0]]))
    in_blocks = all(own[-1] - own[0] == len(own) - 1 for own in places.values())
    return {name: places[name] for name in checked_order(list(places), f"{table.path}: column {column!r}", in_blocks)}


def plain_group(text: str) -> str:
    """Return the form in which a group's spellings are one. 1.0 is 1, but 1,000 and 1.000 may be a thousand."""
    return plain_words(text) if _THOUSANDS.fullmatch(text) else plain_label(text)


def padded_numbers(text: str) -> str:
    """Return a key by which "week 2" sorts before "week 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)


def checked_order(written: list[str], source: str, in_blocks: bool) -> list[str]:
    """Sort the groups. No rule knows every calendar, so say if the file itself suggests another order."""
    order = in_natural_order(written, source, in_blocks)
    is_latest_first = len(order) > 2 and written == order[::-1]
    if in_blocks and written != order and not is_latest_first:
        place = next(place for place, pair in enumerate(zip(order, written, strict=True)) if pair[0] != pair[1])
        warnings.warn(
            f"{source} has {written[place]!r} before {order[place]!r}, but they are sorted the other way round. "
            "Add order=file to keep the file's order.",
            stacklevel=3,
        )
    return order


def in_natural_order(names: Sequence[str], source: str, in_blocks: bool = False) -> list[str]:
    """Sort dates by time, numbers by size, and other text by its letters and the numbers in it.

    If a file holds its groups `in_blocks`, their order there decides between two readings of its dates.
    """
    readings = {tuple(_sorted_by(ranks, names)) for ranks in _readings_as_dates(names)}
    if in_blocks and tuple(names) in readings:
        return list(names)
    if len(readings) > 1:
        raise InputError(
            f"{source} holds dates such as {names[0]!r}, whose order depends on which number is the day. "
            "Write them as year-month-day, or sort the rows and add order=file."
        )
    return list(readings.pop()) if readings else _sorted_by(_keys(names), names)


def _sorted_by(keys: Sequence[Any], names: Sequence[str]) -> list[str]:
    return [name for _, name in sorted(zip(keys, names, strict=True))]


def _keys(names: Sequence[str]) -> Sequence[Any]:
    lowered = [name.casefold() for name in names]
    if all(name in _WEEKDAYS for name in lowered):
        return [_WEEKDAYS[name] for name in lowered]
    years = [_YEAR.findall(name) for name in lowered]
    if all(len(found) == 1 for found in years) and len({re.sub(r"\d+", "0", name) for name in lowered}) == 1:
        return [(found, padded_numbers(name)) for found, name in zip(years, lowered, strict=True)]  # as in Q1 2024
    has_thousands = any(name.endswith((",000", ".000")) for name in names)
    if has_thousands and all(name.isdecimal() or _THOUSANDS.fullmatch(name) for name in names):
        return [int(re.sub("[.,]", "", name)) for name in names]
    if all(NUMBER.fullmatch(name) for name in names):
        return [float(name.replace(",", ".").replace("−", "-")) for name in names]
    return [padded_numbers(name) for name in lowered]


def _readings_as_dates(names: Sequence[str]) -> list[list[Any]]:
    """Return the names as times, for each form that they all have."""
    plain = pd.Series([_plain_date(name) for name in names])
    readings = []
    for date in _DATES + _SHORT_DATES if _LOOKS_SHORT.match(names[0]) else _DATES:
        texts, form = (plain, date) if "%y" in date.lower() else (f"{_LEAP_YEAR} " + plain, f"%Y {date}")
        for time in _TIMES:
            times = pd.to_datetime(texts, format=form + time, errors="coerce")
            if times.notna().all():
                readings.append(times.tolist())
    return readings


def _plain_date(name: str) -> str:
    name = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", name)
    words = re.findall(r"[\d:]+|[^\W\d]+", name)
    return " ".join(_MONTH.sub(lambda month: month[0][:3], word) for word in words if word.casefold() not in _WEEKDAYS)
