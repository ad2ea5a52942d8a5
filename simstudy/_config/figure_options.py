"""The `figures.*` keys. They live apart from the figures, so that checking them does not load matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, field

KINDS = ("surfaces", "curves", "wins", "mse_split", "nested_loop", "errors", "zip", "theory", "efficiency", "weights")
FORMATS = ("pdf", "png", "svg")
WIDTHS = {"single": 3.4, "double": 7.0}  # inches: one and two journal columns
VIEWS = ("map", "3d")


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
