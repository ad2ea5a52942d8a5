"""Numbers as a paper prints them."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from simstudy._utils.text import with_error

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(_RAISED)


def scientific(value: float, digits: int = 6) -> str:
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{number(float(mantissa))} × {power_of_ten(int(exponent))}".removeprefix("1 × ")


def number(value: float | str, digits: int = 6) -> str:
    """Write at most so many significant digits, but all of a whole number."""
    if isinstance(value, str):  # an option's value, or a swept key of a combined cube
        return value
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "overflow"
    if value and not 1e-5 <= abs(value) < 1e10:
        return scientific(value, digits)
    if abs(value) >= 10**digits or float(value).is_integer():
        text = f"{round(value):,}" if abs(value) >= 10_000 else str(round(value))
    else:
        text = np.format_float_positional(value, digits, fractional=False, trim="-")
    return text.replace("-", "−")


def measured(value: float, error: float, like: float | None = None) -> str:
    """Write a value and its standard error, with a power of ten in place of a row of zeros: its own, or another's."""
    like = value if like is None else like
    exponent = exponent_for([like]) if abs(like) < 0.01 else 0
    text = with_error(value * 10.0**exponent, error * 10.0**exponent)
    return times(re.sub(r"^-", "−", text), -exponent)


def listing(parts: Iterable[str], most: int = 12, last: str = "and") -> str:
    """Join parts as "a, b and c". Of more than `most`, the rest are counted."""
    parts = list(parts)
    if len(parts) > most:
        parts[most - 1 :] = [f"{len(parts) - most + 1} others"]
    return f" {last} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def values_text(values: Sequence[float | str]) -> str:
    """List a factor's values, or give their range."""
    if len(values) <= 6 or isinstance(values[0], str):
        return listing(map(number, values))
    span, steps = f"{number(values[0])} to {number(values[-1])}", np.diff(np.array(values, dtype=float))
    if np.allclose(steps, steps[0], rtol=1e-6, atol=0):
        return f"{span} in steps of {number(steps[0])}"
    return listing(map(number, values)) if len(values) <= 12 else f"{len(values)} values from {span}"


def exponent_for(values: Iterable[float]) -> int:
    """Return the power of 1,000 that brings the typical value between 0.1 and 100, as an exponent of 10."""
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    if not sizes:
        return 0
    return min(max(3 * math.ceil((-1 - math.log10(np.median(sizes))) / 3), 0), 30)


def times(title: str, exponent: int) -> str:
    return f"{title} × {power_of_ten(exponent)}" if exponent else title
