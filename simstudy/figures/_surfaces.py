"""A measure over two factors: heat maps, 3-D surfaces, and the map of wins."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from simstudy._config.figure_options import MAX_PANELS, VIEWS
from simstudy._measures.comparison import is_paired, verdicts
from simstudy._measures.measure import decisive
from simstudy._measures.registry import measure_named, ranked_by
from simstudy._results.varied_options import variants_in
from simstudy._utils.errors import InputError, one_of, true_or_false
from simstudy._utils.types import Array
from simstudy.figures._captions import general
from simstudy.figures._contours import draw_contours, is_fine_enough
from simstudy.figures._notes import tie_note, unfinished_mark
from simstudy.figures._numbers import number
from simstudy.figures._scales import FactorAxis, MeasureScale
from simstudy.figures._sheet import Sheet
from simstudy.figures._style import (
    DIVERGING,
    ORANGE,
    SEQUENTIAL,
    Style,
    scaled,
    styled,
    text_height,
    text_width,
    wrapped,
)
from simstudy.figures._view import (
    CROSS,
    OFTEN_UNDEFINED,
    StudyOrSummary,
    View,
    check_measure,
    chosen_labels,
    summary_of,
    view_of,
)
from simstudy.figures._words import Labels, capitalised

_UNDEFINED: Any = {"facecolor": "white", "edgecolor": "0.45", "hatch": "xxxxx", "linewidth": 0}
_STRIPES: Any = {"facecolor": "none", "edgecolor": "0.1", "hatch": "////", "linewidth": 0}
_MESH = {"edgecolor": "0.2", "linewidth": 0.2}
_VERDICT_COLOURS = ["#08457E", "#EEEEEE", ORANGE]
MAX_ALL_PANELS = 2 * MAX_PANELS  # for all facets and quantifiers
_MOST_VECTOR_CELLS = 2500  # in a panel; more would make a PDF slow to open


def _rivals(summary: xr.Dataset, quantifiers: Sequence[str] | None, paired: bool) -> list[str]:
    """Leave out the baseline of a paired measure, unless it is a variant, which an axis may need among the others."""
    labels = chosen_labels(summary, quantifiers)
    if not paired or summary.attrs["baseline"] in variants_in(summary):
        return labels
    return [label for label in labels if label != summary.attrs["baseline"]] or labels


def _most_columns(sheet: Sheet, flat: bool) -> int:
    if sheet.is_narrow:
        return 2 if flat else 1
    return 5 if flat else 3


def _facet_room(labels: list[str], sheet: Sheet, flat: bool) -> int:
    """Facet by default only where each facet gets a row of its own."""
    if sheet.is_callers or len(labels) > _most_columns(sheet, flat):
        return 1
    return 4 if flat else 2


class _Maps:
    """A panel per quantifier and facet, over the view's two axes."""

    def __init__(self, sheet: Sheet, view: View, flat: bool = True, with_bar: bool = True) -> None:
        self._view, self._flat = view, flat
        self._pairs = [(label, facet) for facet in view.facets for label in view.labels]
        if len(self._pairs) > MAX_ALL_PANELS:
            raise InputError(
                f"That makes {len(self._pairs)} panels; the limit is {MAX_ALL_PANELS}. "
                "Choose fewer quantifiers or facets."
            )
        self.x, self.y = (FactorAxis(view.levels(name)) for name in view.axes)
        most = _most_columns(sheet, flat)
        columns = len(view.labels) if 1 < len(view.labels) <= most else sheet.columns_for(len(self._pairs), most)
        room = (sheet.inches - scaled(1.35 if with_bar else 0.7)) / columns
        titles = [self._title(*pair, room) for pair in self._pairs]
        plot_height = self._plot_height(room, rows=math.ceil(len(titles) / columns))
        row_height = plot_height + max(map(text_height, titles)) + 0.14
        options: Any = {"sharex": True, "sharey": True} if flat else {"subplot_kw": {"projection": "3d"}}
        self.panels = sheet.panels(len(titles), columns, row_height, **options)
        self.size = (room - 0.1, plot_height)
        if sheet.is_callers:
            self.size = (0.8 * sheet.panel_width, self.panels[0].bbox.height / sheet.figure.dpi)
        for panel, title in zip(self.panels, titles, strict=True):
            panel.set_title(title)
        if flat:
            self.x.apply(self.panels[0], "x", self.size[0] * (1 - 1 / max(len(self.x.places), 2)))
            self.y.apply(self.panels[0], "y", self.size[1] * (1 - 1 / max(len(self.y.places), 2)))
            sheet.label_axes(*map(view.words.axis, view.axes))

    def _plot_height(self, room: float, rows: int) -> float:
        if not self._flat:
            return min(room, 2.8)
        for_names = 0 if self.y.is_numeric else 0.14 * len(self.y.places)  # every name gets a tick
        return max(min(0.85 * room, 0.3 + 0.35 * len(self.y.places), 2.4, 5.6 / rows), scaled(max(0.75, for_names)))

    def _title(self, label: str, facet: dict[str, Any], room: float) -> str:
        words = self._view.words
        one_line = ", ".join([words.quantifier(label), *words.phrases(facet, brief=True)])
        if text_width(one_line) < room - 0.1:
            return one_line
        return wrapped(f"{words.quantifier(label)}\n{words.title(facet)}", room - 0.1)

    def values(self, variable: Any) -> list[Array]:
        """Return each panel's values by y and x."""
        return [self._view.values(variable, *pair).T for pair in self._pairs]

    def margins(self, measure: str) -> list[Array]:
        return [self._view.margins(measure, *pair).T for pair in self._pairs]

    def paint(self, panel: Any, values: Array, **colouring: Any) -> None:
        if np.isnan(values).any():
            panel.add_patch(Rectangle((0, 0), 1, 1, transform=panel.transAxes, zorder=0, **_UNDEFINED))
        x_edges, y_edges = self.x.edges(), self.y.edges()
        # Without edges, PDF viewers show seams between the cells.
        look = {"edgecolors": "face", "linewidth": 0.45, "antialiased": True}
        if values.size > _MOST_VECTOR_CELLS:
            look = {"rasterized": True}
        panel.pcolormesh(x_edges, y_edges, np.ma.masked_where(np.isnan(values), values), **colouring, **look)
        panel.set(xlim=(x_edges.min(), x_edges.max()), ylim=(y_edges.min(), y_edges.max()))
        panel.spines[:].set_visible(True)
        panel.grid(False)

    def mark_undefined(self, measure: str, panels: list[Array]) -> dict[str, Any]:
        """Mark the cells whose value leaves out many estimates. Return the legend's entries for them, and for gaps."""
        entries: dict[str, Any] = {}
        x_edges, y_edges = self.x.edges(), self.y.edges()
        for panel, values, pair in zip(self.panels, panels, self._pairs, strict=True):
            rows, columns = np.nonzero(self._view.often_undefined(measure, *pair).T)
            if not len(rows):
                continue
            if self._flat:
                left, right, bottom, top = x_edges[columns], x_edges[columns + 1], y_edges[rows], y_edges[rows + 1]
                corners = np.dstack([np.c_[left, right, right, left], np.c_[bottom, bottom, top, top]])
                halo = PolyCollection(list(corners), **_STRIPES | {"edgecolor": "white"})  # for the dark cells
                halo.set_hatch_linewidth(1.2)
                for stripes in (halo, PolyCollection(list(corners), **_STRIPES)):
                    panel.add_collection(stripes, autolim=False)
            else:
                at = self.x.forward(self.x.places)[columns], self.y.forward(self.y.places)[rows]
                panel.plot(*at, values[rows, columns], **CROSS | {"markersize": 3})
            entries[self._of_cells(OFTEN_UNDEFINED)] = Patch(**_STRIPES) if self._flat else CROSS
        if any(np.isnan(values).any() for values in panels):
            entries[self._gap_title(measure)] = Patch(**_UNDEFINED) if self._flat else Patch(fill=False)
        return entries

    def _of_cells(self, title: str) -> str:
        return f"{title} in some cell" if self._view.averaged else title

    def _gap_title(self, measure: str) -> str:
        reason = capitalised(self._view.reason_for_gaps(measure))
        title = self._of_cells(
            f"{reason}, or {self._view.words.baseline} is" if measure_named(measure).paired else reason
        )
        if self._view.options.has_untried:
            title += ", or not run"
        return title if self._flat else f"{title} (gaps)"

    def in_perspective(self, panel: Any, heights: Array, scale: MeasureScale, colouring: ScalarMappable) -> None:
        if min(heights.shape) < 2:
            raise InputError("view='3d' needs two factors with several values each. Use view='map'.")
        if panel.name != "3d":
            raise InputError("view='3d' needs an ax with projection='3d'. Make it so, or use view='map'.")
        places = np.meshgrid(self.x.forward(self.x.places), self.y.forward(self.y.places))
        norm = colors.Normalize(*scale.forward(np.array([colouring.norm.vmin, colouring.norm.vmax])))
        panel.plot_surface(*places, heights, cmap=colouring.cmap, norm=norm, **_MESH)
        for axis, factor, name in zip((panel.xaxis, panel.yaxis), (self.x, self.y), self._view.axes, strict=True):
            ticks, texts = factor.ticks(self.size[0] / 2)
            axis.set_ticks(factor.forward(ticks), texts)
            axis.set_label_text(wrapped(self._view.words.axis(name), self.size[0] * 0.8), fontsize="small")
            axis.labelpad = -3
        z_ticks = scale.ticks(4)
        panel.zaxis.set_ticks(scale.forward(np.array(z_ticks)), [number(tick) for tick in z_ticks])
        panel.set_zlim(*scale.forward(np.array([scale.low, scale.high])))
        panel.set_box_aspect(None, zoom=0.82)
        panel.tick_params(pad=-1, labelsize="small")
        panel.tick_params(axis="z", pad=4)


@styled
def surface(
    study: StudyOrSummary,
    measure: str = "mse",
    x: str | None = None,
    y: str | None = None,
    *,
    facets: Sequence[str] | None = None,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    view: str = "map",
    average: bool = False,
    labels: Labels = None,
    style: Style = None,
    ax: Axes | None = None,
    **where: float,
) -> Figure:
    """Draw a measure over two factors, with a panel per quantifier on one shared scale.

    Parameters
    ----------
    study : Study or xarray.Dataset
        A study, or its summary.
    measure : str
        A variable of the summary, such as "bias" or "mse_ratio".
    x, y : str, optional
        The factors on the axes. Here and in `facets`, a quantifier's option that varies can stand for a factor. So can
        "auc", for one parameter of the classes; their other parameters are then fixed.
    facets : list of str, optional
        Factors that get a panel per value. By default one is, if it fits.
    quantifiers : list of str, optional
        The labels to show. A base label stands for all its variants.
    width : {"double", "single"}
        Two journal columns, or one.
    view : {"map", "3d"}
        Heat maps, with labelled contours if the grid is fine enough, or surfaces in perspective.
    average : bool
        Whether to average over the remaining factors. The MSE ratio gets the geometric mean.
    labels : dict, optional
        Your own text for factors, options, measures and quantifiers, by their names.
    style : str or path, optional
        A matplotlib style, or its file.
    ax : matplotlib.axes.Axes, optional
        Axes of your own to draw into, in your own style. The figure must have one panel.
    **where : float
        Values for the remaining factors. By default each is fixed at its middle value.

    Returns
    -------
    matplotlib.figure.Figure
        Its attribute ``caption`` says what it shows and what is held fixed.

    Notes
    -----
    Axes are true to scale, and logarithmic where the values step by ratios. Where one quantifier lies far from the
    rest, the scale is stretched near 0, or near 1 for a ratio. An arrow on a colour bar marks values beyond it. A
    contour that Monte Carlo noise would blur is left out.

    Undefined cells are cross-hatched, and those with more than 5% undefined estimates are striped. An average is
    undefined if one of its cells is. Colours grow lighter along each scale, so they survive printing in grey.
    """
    summary = summary_of(study)
    check_measure(study, measure)
    rivals = _rivals(summary, quantifiers, paired=measure_named(measure).paired)
    flat = one_of("view", view, VIEWS) == "map"
    sheet = Sheet(width, style, ax, unfinished_mark(summary))
    room, average = _facet_room(rivals, sheet, flat), true_or_false("average", average)
    shown = view_of(study, [x, y], facets, rivals, where, labels, room=room, measure=measure, average=average)
    maps = _Maps(sheet, shown, flat)
    panels, margins = maps.values(measure), maps.margins(measure)
    scale = MeasureScale(measure, panels, measure_named(measure).reference_in(summary), margins, as_colours=True)
    colouring = ScalarMappable(scale.norm(), SEQUENTIAL if scale.centre is None else DIVERGING)
    if not flat:  # height is on the colours' scale
        panels = [scale.forward(values.clip(scale.low, scale.high)) for values in panels]
    for panel, values in zip(maps.panels, panels, strict=True):
        if flat:
            maps.paint(panel, values, cmap=colouring.cmap, norm=colouring.norm)
        else:
            maps.in_perspective(panel, values, scale, colouring)
    levels = add_colour_bar(sheet, colouring, scale, shown.words.measure(measure), pad=0.02 if flat else 0.08)
    has_contours = False
    if flat and is_fine_enough(maps.x, maps.y):
        for panel, values, errors in zip(maps.panels, panels, margins, strict=True):
            has_contours |= draw_contours(panel, (maps.x, maps.y), maps.size, values, errors, levels, colouring)
    if entries := maps.mark_undefined(measure, panels):
        sheet.legend(entries)
    reading = ""
    if measure_named(measure).paired:
        reading = f"Below {scale.centre} (darker than grey), a quantifier is more accurate than {shown.words.baseline}."
    return sheet.finish(
        f"{shown.words.measure_in_full(measure)} {shown.against()}.",
        reading,
        scale.note,
        general("Contours that are noisy, or have no room for a label, are left out.") if has_contours else "",
        shown.context(measure),
    )


def add_colour_bar(sheet: Sheet, colouring: Any, scale: MeasureScale, title: str, pad: float) -> list[float]:
    """Show the part of the colours that the values take, and return the ticks."""
    height = sheet.axes[0].bbox.height / sheet.figure.dpi if sheet.is_callers else sheet.figure.get_figheight() - 0.6
    length = min(height, 3.2)
    bar = sheet.axes[0].figure.colorbar(
        colouring,
        ax=sheet.axes[0] if sheet.is_callers else sheet.axes,
        extend=scale.overrun,
        shrink=length / height,
        aspect=9 * length,
        pad=pad,
    )
    bar.set_label(wrapped(title, length + 0.3))
    scale.tick(bar.ax.yaxis, length)
    bar.ax.set_ylim(scale.low, scale.high)
    return list(bar.ax.get_yticks())


@styled
def wins(
    study: StudyOrSummary,
    x: str | None = None,
    y: str | None = None,
    *,
    facets: Sequence[str] | None = None,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    labels: Labels = None,
    style: Style = None,
    ax: Axes | None = None,
    **where: float,
) -> Figure:
    """Map where each quantifier beats the baseline by ``rank_by``, beyond Monte Carlo error. See `surface`."""
    summary = summary_of(study)
    check_measure(summary, "mse_diff")
    rivals = _rivals(summary, quantifiers, paired=True)
    sheet = Sheet(width, style, ax, unfinished_mark(summary))
    shown = view_of(
        study, [x, y], facets, rivals, where, labels, room=_facet_room(rivals, sheet, flat=True), measure="mse_diff"
    )
    maps, baseline = _Maps(sheet, shown, with_bar=False), shown.words.baseline
    panels = maps.values(verdicts(shown.cells))
    for panel, values in zip(maps.panels, panels, strict=True):
        maps.paint(panel, values, cmap=colors.ListedColormap(_VERDICT_COLOURS), vmin=-1.5, vmax=1.5)
    texts = [f"Beats {baseline}", "Tie", f"Loses to {baseline}"]
    entries = {
        text: Patch(facecolor=colour, edgecolor="0.5", linewidth=0.4)
        for text, colour in zip(texts, _VERDICT_COLOURS, strict=True)
    }
    sheet.legend(entries | maps.mark_undefined("mse_diff", panels))
    ranking = measure_named(ranked_by(summary))
    outcome = (
        f"a lower or a higher {ranking.long_name}" if ranking.long_name else f"a better or a worse {shown.words.ranked}"
    )
    return sheet.finish(
        f"Where each quantifier has {outcome} than {baseline}, {shown.against()}.",
        f"A cell is a tie if the {'paired difference' if is_paired(summary) else 'difference'} is within",
        f"{decisive(summary)} Monte Carlo standard errors.",
        tie_note(shown.cells),
        shown.context("mse_diff"),
    )
