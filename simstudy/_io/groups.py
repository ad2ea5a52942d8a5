"""The groups of a test file, in the order in which people count them."""

import calendar
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from simstudy._io.header import NUMBER
from simstudy._utils.errors import InputError

# Dates that do not start with their year. Any separator reads as a space, and a month's name as its first letters.
_DATES = ("%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %b %y", "%Y %b", "%b %Y", "%b %y", "%b")
_SHORT_DATES = ("%d %m %y", "%m %d %y")  # tried for slashes only, as 1.2.10 is a version
_MONTH = re.compile(rf"\b({'|'.join(calendar.month_name[1:])}|sept)\b", re.IGNORECASE)
_WEEKDAYS = {name.casefold(): day for names in (calendar.day_name, calendar.day_abbr) for day, name in enumerate(names)}
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")


def padded_numbers(text: str) -> str:
    """Return a key by which "week 2" sorts before "week 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)


def in_natural_order(names: Sequence[str], source: str) -> list[str]:
    """Sort dates by time, numbers by size, and other text by its letters and the numbers in it."""
    keys = dict(zip(names, _keys(names, source), strict=True))
    return sorted(names, key=lambda name: (keys[name], name))


def _keys(names: Sequence[str], source: str) -> Sequence[Any]:
    lowered = [name.casefold() for name in names]
    if dates := _dates(names, source):
        return dates
    if all(name in _WEEKDAYS for name in lowered):
        return [_WEEKDAYS[name] for name in lowered]
    years = [_YEAR.findall(name) for name in lowered]
    if all(len(found) == 1 for found in years) and len({re.sub(r"\d+", "0", name) for name in lowered}) == 1:
        return [(found, padded_numbers(name)) for found, name in zip(years, lowered, strict=True)]  # as in Q1 2024
    if all(NUMBER.fullmatch(name) for name in names):
        return [float(name.replace(",", ".").replace("−", "-")) for name in names]
    return [padded_numbers(name) for name in lowered]


def _dates(names: Sequence[str], source: str) -> list[int]:
    """Return each name's rank in time, if all are dates of one form."""
    plain = [re.sub(r"[\s,./-]+", " ", _MONTH.sub(lambda month: month[0][:3], name)).strip() for name in names]
    forms = (*_DATES, *_SHORT_DATES) if "/" in names[0] else _DATES
    readings = [pd.to_datetime(pd.Series(plain), format=form, errors="coerce") for form in forms]
    ranks = {tuple(dates.rank(method="min")) for dates in readings if dates.notna().all()}
    if len(ranks) > 1:
        raise InputError(
            f"{source} holds dates such as {names[0]!r}, whose order depends on whether the day or the month comes "
            "first. Write them as year-month-day."
        )
    return list(ranks.pop()) if ranks else []
