"""What a figure's function draws on: a new figure of a journal's width, or the caller's axes."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any, cast

import matplotlib as mpl
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simstudy._config.figure_options import WIDTHS
from simstudy._utils.errors import InputError, one_of
from simstudy.figures._captions import Caption, joined
from simstudy.figures._style import Style, scaled, settings_of, text_height, text_width, wrapped

_LEGEND_ROOM = 2.6  # inches; a longer entry wraps
_ABOVE: Any = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2}
_HANDLE = 0.55  # inches that a legend's entry takes beside its text


class PaperFigure(Figure):
    """Keeps the style also when it is drawn or saved later, which is when ticks are made and fonts embedded."""

    settings: Any = None
    caption = ""

    def draw(self, renderer: Any) -> None:
        with mpl.rc_context(self.settings):
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context(self.settings):
            super().savefig(*arguments, **options)

    def settle(self) -> None:
        """Find the layout once, for all formats."""
        with mpl.rc_context(self.settings):
            if mpl.rcParams["savefig.dpi"] != "figure":
                self.set_dpi(mpl.rcParams["savefig.dpi"])  # so that the PNG reuses the texts' measurements
            cast(Any, self.get_layout_engine()).execute(self)
            self.set_layout_engine(None)

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


def with_note(figure: Any, *sentences: str) -> Figure:
    """Add to a figure's caption."""
    return _with_caption(figure, joined(figure.caption_parts, *sentences))


def _with_caption(figure: Any, caption: Caption) -> Figure:
    figure.caption, figure.caption_parts = str(caption), caption
    return figure


def rendered(figure: Figure, suffix: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix)
    return buffer.getvalue()


class Sheet:
    """Lays out panels, their labels and a legend. `note` is printed above them."""

    def __init__(self, width: str, style: Style, ax: Axes | None = None, note: str = "") -> None:
        self.inches = WIDTHS[one_of("width", width, WIDTHS)]
        self.is_callers = ax is not None
        self._ax, self._note = ax, note
        self.axes: list[Any] = []
        self._places: Sequence[int] = []
        self._columns, self._row_height = 1, 0.0
        self._has_rows = False  # which leave no room for a legend among them
        if ax is None:
            self.figure: Any = PaperFigure(figsize=(self.inches, 1), layout="constrained")
            self.figure.settings = settings_of(style)
            FigureCanvasAgg(self.figure)
        elif isinstance(ax, Axes):
            self.figure = ax.get_figure(root=True)
            self.inches = ax.bbox.width / self.figure.dpi + scaled(0.6)
        else:
            raise InputError(f"ax={ax!r:.60} is not one matplotlib Axes. Give one, such as axes[0].")
        self.is_narrow = self.inches < scaled(4.5)

    def columns_for(self, count: int, most: int = 4) -> int:
        """Return the fewest columns that need no more rows than `most` would."""
        rows = math.ceil(count / (min(most, 2) if self.is_narrow else most))
        return math.ceil(count / rows)

    def panels(self, places: int | Sequence[int], columns: int, row_height: float, **options: Any) -> list[Any]:
        """Return so many axes, or those at some places of a grid. Those above a gap keep their tick labels."""
        self._places = range(places) if isinstance(places, int) else places
        self._columns, self._row_height = columns, row_height
        if self._ax is not None:
            if len(self._places) > 1:
                raise InputError(
                    f"ax holds one panel, and this figure has {len(self._places)}. "
                    "Choose fewer quantifiers or facets, or leave out ax."
                )
            self._row_height = self._ax.bbox.height / self.figure.dpi
            self.axes = [self._ax]
            return self.axes
        rows = self._places[-1] // columns + 1
        self.figure.set_figheight(rows * row_height + scaled(0.42))
        grid = self.figure.subplots(rows, columns, squeeze=False, **options).ravel()
        for place in set(range(len(grid))) - set(self._places):
            grid[place].remove()
            grid[place - columns].tick_params(labelbottom=True)
        self.axes = [grid[place] for place in self._places]
        return self.axes

    def rows(self, labels: Sequence[str], row_height: float = 0.2) -> Axes:
        """Return one panel with named rows at 0, 1, ... from the top down."""
        names = [wrapped(label, self.inches / 2.3) for label in labels]
        height = max(scaled(row_height), *(text_height(name) + 0.03 for name in names))
        self._has_rows = True
        (panel,) = self.panels(1, 1, 0.2 + height * len(labels))
        panel.set_yticks(range(len(labels)), names, parse_math=False, usetex=False)
        panel.set_ylim(len(labels) - 0.4, -0.7)
        panel.xaxis.set_major_locator(ticker.MaxNLocator(4 if self.is_narrow else 8, steps=[1, 2, 5, 10]))
        return panel

    @property
    def panel_width(self) -> float:
        return (self.inches - scaled(0.6)) / self._columns

    def label_axes(self, x: str, y: str) -> None:
        """Label the outer panels. A label that is too long for one row stands beside them all."""
        beside_each = wrapped(y, self._row_height + (-0.15 if self._places[-1] >= self._columns else 0.1))
        if beside_each.count("\n") > 1 and self._places[-1] >= self._columns:
            self.figure.supylabel(wrapped(y, self.figure.get_figheight() - 0.5))
            beside_each = ""
        for place, panel in zip(self._places, self.axes, strict=True):
            if place + self._columns not in self._places:
                panel.set_xlabel(wrapped(x, self.panel_width - 0.1))
            if place % self._columns == 0:
                panel.set_ylabel(beside_each)

    def legend(self, entries: Mapping[str, Any]) -> None:
        """Put a legend under the figure, which grows to hold it. An entry is an artist, or a line's style."""
        labels = [wrapped(label, min(scaled(_LEGEND_ROOM), self.inches - scaled(0.9))) for label in entries]
        if self._ax is not None:
            self._ax.legend(handles_of(entries), labels, fontsize="small", **_ABOVE if self._has_rows else {})
            return
        entry_width = scaled(_HANDLE) + max(map(text_width, labels))
        rows = math.ceil(len(labels) / max(int(self.inches / entry_width), 1))
        self.grow(0.1 + rows * (max(map(text_height, labels)) + 0.03))
        columns = math.ceil(len(labels) / rows)
        self.figure.legend(
            handles_of(entries), labels, loc="outside lower center", ncols=columns, columnspacing=1.2, handlelength=2.4
        )

    def grow(self, inches: float) -> None:
        self.figure.set_figheight(self.figure.get_figheight() + inches)

    def finish(self, *sentences: str) -> Figure:
        """Return the figure, with these sentences as its `caption`."""
        note = wrapped(self._note, self.inches - 0.1)
        if self._ax is not None:
            if note:
                self._ax.set_title("\n".join(filter(None, [note, self._ax.get_title()])))
            for text in (self._ax.title, self._ax.xaxis.label, self._ax.yaxis.label):  # made before our settings
                text.set(parse_math=False, usetex=False, fontfamily=mpl.rcParams["font.family"])
        elif note:
            self.grow(text_height(note))
            self.figure.suptitle(note, x=0.005, ha="left")
        return _with_caption(self.figure, joined(*sentences))


def handles_of(entries: Mapping[str, Any]) -> list[Any]:
    return [Line2D([], [], **entry) if isinstance(entry, dict) else entry for entry in entries.values()]
