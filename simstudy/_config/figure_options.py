"""The `figures.*` keys. They live apart from the figures, so that checking them does not load matplotlib."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from simstudy._measures.registry import MEASURES
from simstudy._utils.errors import InputError, is_number, one_of

KINDS = (
    "overview", "surfaces", "curves", "wins", "ranks", "mse_split", "nested_loop", "errors", "zip", "theory",
    "efficiency", "weights", "triangle", "shift",
)  # fmt: skip
FORMATS = ("pdf", "png", "svg")
WIDTHS = {"single": 3.4, "double": 7.0}  # inches: one and two journal columns
VIEWS = ("map", "3d")
MAX_PANELS = 120
_LONGEST_LABEL = 120


@dataclass
class FigureOptions:
    include: Sequence[str] = KINDS
    measures: Sequence[str] | None = None
    quantifiers: Sequence[str] | None = None
    x: str | None = None
    y: str | None = None
    facets: Sequence[str] | None = None
    slice: dict[str, float | str] = field(default_factory=dict)
    formats: Sequence[str] = ("pdf", "png")
    width: str = "double"
    view: str = "map"
    paper: bool = False
    average: bool = False
    labels: dict[str, str] = field(default_factory=dict)
    style: str | None = None


def check_labels(key: str, given: Any, names: Iterable[str]) -> dict[str, str]:
    """Check the user's own words for measures, and for these names of factors, options and quantifiers."""
    if not isinstance(given, Mapping):
        raise InputError(f"{key}={given!r:.60} is not allowed. Give a name its text, as in {key}={{n_test: Size}}.")
    choices = list(dict.fromkeys([*names, *MEASURES]))
    labels = {}
    for name, text in given.items():
        one_of(f"name in {key}", str(name), choices)
        text = str(text) if is_number(text) else text
        if not isinstance(text, str) or not text.strip() or not text.isprintable() or len(text) > _LONGEST_LABEL:
            raise InputError(f"{key}.{name}={text!r:.60} is no label. Give 1 to {_LONGEST_LABEL} printable characters.")
        labels[str(name)] = text
    shown = [labels.get(name, name) for name in choices if name not in MEASURES]
    if repeated := [text for text in labels.values() if shown.count(text) > 1]:
        raise InputError(f"{key} makes {repeated[0]!r} the name of two things. Give each its own.")
    return labels
