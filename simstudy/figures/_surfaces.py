"""A measure over two factors: heat maps, 3-D surfaces, and the map of wins."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps, colors, ticker
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from simstudy._config.figure_options import VIEWS
from simstudy._results.comparison import verdicts
from simstudy._results.varied_options import variants_in
from simstudy._utils.errors import InputError, one_of
from simstudy._utils.types import Array
from simstudy.figures import _style as style
from simstudy.figures._view import (
    CROSS,
    MAX_PANELS,
    OFTEN_UNDEFINED,
    PAIRED,
    POSITIVE,
    StudyOrSummary,
    View,
    chosen_labels,
    measure_title,
    reference_value,
    setting_text,
    summary_of,
    view_of,
)

_UNDEFINED: Any = {"facecolor": "white", "edgecolor": "0.45", "hatch": "xxxxx", "linewidth": 0}
_STRIPES: Any = {"facecolor": (1, 1, 1, 0.45), "edgecolor": "0.1", "hatch": "//////", "linewidth": 0}
_LARGEST_RATIO = 20.001  # beyond it the colours are saturated
_VERDICTS = {"beats": "#08457E", "undecided": "#EEEEEE", "loses to": style.ORANGE}


def _rivals(summary: xr.Dataset, quantifiers: Sequence[str] | None, paired: bool) -> list[str]:
    """Leave out the baseline of a paired measure, unless it is a variant, which an axis may need among the others."""
    labels = chosen_labels(summary, quantifiers)
    if not paired or summary.attrs["baseline"] in variants_in(summary):
        return labels
    return [label for label in labels if label != summary.attrs["baseline"]] or labels


def _most_columns(width: str, flat: bool) -> int:
    if width == "single":
        return 2 if flat else 1
    return 5 if flat else 3


def _facet_room(labels: list[str], width: str, flat: bool) -> int:
    """Facet by default only where each facet gets a row of its own."""
    if len(labels) > _most_columns(width, flat):
        return 1
    return 4 if flat else 2


def _set_ticks(axis: Any, texts: list[str], fitting: float) -> None:
    """Thin the labels evenly to about `fitting`, by a step that keeps the last one if there is such a step."""
    least = math.ceil(len(texts) / max(int(fitting), 2))
    step = next((step for step in range(least, 2 * least) if (len(texts) - 1) % step == 0), least)
    axis.set_ticks(range(0, len(texts), step), texts[::step])


def _panels(
    view: View, variable: Any, width: str, note: str, flat: bool = True
) -> tuple[Figure, list[Any], list[Array]]:
    """Lay out a panel per quantifier and facet, and return each one's values by y and x."""
    pairs = [(label, facet) for facet in view.facets for label in view.labels]
    if len(pairs) > 2 * MAX_PANELS:
        raise InputError(
            f"That makes {len(pairs)} panels; the limit is {2 * MAX_PANELS}. Choose fewer quantifiers or facets."
        )
    most = _most_columns(width, flat)
    columns = len(view.labels) if 1 < len(view.labels) <= most else style.columns_for(len(pairs), width, most)
    room = (style.inches(width) - 1.1) / columns
    titles = [style.wrapped(f"{label}\n{setting_text(facet)}", room) for label, facet in pairs]
    x, y = view.axes
    plot_height = min(0.8 * room, 0.2 + 0.3 * len(view.levels(y)), 1.8) if flat else min(room, 2.8)
    title_lines = max(title.count("\n") for title in titles) + 1
    row_height = plot_height + 0.13 * title_lines + 0.12
    figure = style.new_figure(width, max(math.ceil(len(pairs) / columns) * row_height + 0.45, 1.5), note)
    options = {"sharex": True, "sharey": True} if flat else {"subplot_kw": {"projection": "3d"}}
    axes = style.panel_grid(figure, len(pairs), columns, **options)
    x_texts, y_texts = ([style.number(value) for value in view.levels(name)] for name in (x, y))
    # How many labels fit: a character is 0.075 inches wide, and a label needs three times 0.06 inches of height.
    x_fitting = room / 0.075 / (max(map(len, x_texts)) + 1.5)
    y_fitting = plot_height / 0.06 / 3
    foreshortening = 1 if flat else 1.6
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title)
        _set_ticks(panel.xaxis, x_texts, x_fitting / foreshortening)
        _set_ticks(panel.yaxis, y_texts, y_fitting / foreshortening)
    style.label_axes(axes, columns, x, y)
    return figure, axes, [view.values(variable, *pair).T for pair in pairs]


def _heat_map(panel: Any, values: Array, **colouring: Any) -> None:
    if np.isnan(values).any():
        panel.add_patch(Rectangle((0, 0), 1, 1, transform=panel.transAxes, zorder=0, **_UNDEFINED))
    edges = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
    panel.pcolormesh(*edges, np.ma.masked_invalid(values), **colouring)
    panel.spines[:].set_visible(True)


def _mark_often_undefined(axes: list[Any], panels: list[Array], view: View, measure: str, flat: bool) -> dict[str, Any]:
    """Mark the cells whose value leaves out many estimates, and return the legend's entry if there are any."""
    entry = {}
    pairs = [(label, facet) for facet in view.facets for label in view.labels]
    for panel, values, pair in zip(axes, panels, pairs, strict=True):
        rows, columns = np.nonzero(view.often_undefined(measure, *pair).T)
        if not len(rows):
            continue
        if flat:
            corners = np.c_[columns, rows][:, None] + np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
            panel.add_collection(PolyCollection(list(corners), **_STRIPES), autolim=False)
        else:
            panel.plot(columns, rows, values[rows, columns], **CROSS)
        entry = {OFTEN_UNDEFINED: Patch(**_STRIPES) if flat else CROSS}
    return entry


def _gap_title(view: View, measure: str) -> str:
    title = f"it or {view.summary.attrs['baseline']} undefined" if measure in PAIRED else "undefined"
    return f"not run, or {title}" if view.options.has_untried else title


def _scale(measure: str, panels: list[Array], centre: float | None) -> tuple[colors.Normalize, str, list[float]]:
    """Return the shared scale, its colour map and its contour levels."""
    ratio = measure in ("mse_ratio", "over_bound")
    usable = [values[np.isfinite(values)] for values in panels]
    if ratio or measure in POSITIVE:
        usable = [values[values > 0] for values in usable]
    usable = [values for values in usable if values.size] or [np.ones(1)]
    if centre is None:
        low, high = min(values.min() for values in usable), max(values.max() for values in usable)
        if measure in POSITIVE:
            low, high = max(low, high * 1e-4) / 1.001, high * 1.001
            return colors.LogNorm(low, high, clip=True), "viridis", style.log_ticks(low, high)
        return colors.Normalize(0, max(high, 1)), "viridis", list(ticker.MaxNLocator(5).tick_values(0, max(high, 1)))
    reaches = np.array([np.abs(np.log(values) if ratio else values - centre).max() for values in usable])
    tame = reaches[reaches <= 4 * np.median(reaches)]  # one wild quantifier must not wash out the rest
    reach = max(tame.max(), 1e-6)
    if ratio:
        reach = min(reach, math.log(_LARGEST_RATIO))
        upper = [tick for tick in style.log_ticks(1, math.exp(reach), 4) if tick > 1]
        lower = [_reciprocal(tick) for tick in upper[::-1]]
        return colors.LogNorm(math.exp(-reach), math.exp(reach)), "RdBu_r", [*lower, 1, *upper]
    steps = ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(-reach, reach)
    levels = [centre + round(step, 12) for step in steps if abs(step) <= reach]
    return colors.Normalize(centre - reach, centre + reach), "RdBu_r", levels


def _reciprocal(tick: float) -> float:
    """Round 1 / tick to two digits, unless it could then not be told from its neighbours near 1."""
    digits = 2 if tick >= 1.1 else 6
    return float(f"{1 / tick:.{digits}g}")


def _contours(panel: Any, values: Array, levels: list[float], centre: float | None, rounding: float) -> None:
    crossed = [level for level in levels if (values < level - rounding).any() and (values > level + rounding).any()]
    if min(values.shape) > 1 and crossed:
        dashes = ["--" if centre is not None and level < centre else "-" for level in crossed]
        colour = "white" if centre is None else "0.15"
        panel.contour(values, crossed, colors=colour, linewidths=0.45, linestyles=dashes)


def _pointed_ends(known: Array, low: float, high: float) -> str:
    """Name the ends of the colour bar past which there are values."""
    below = (known < low - 1e-9 * abs(low)).any()
    above = (known > high + 1e-9 * abs(high)).any()
    if below:
        return "both" if above else "min"
    return "max" if above else "neither"


@style.styled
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
        The factors on the axes. Their values are spaced evenly. Here and below, a quantifier's option that varies can
        stand for a factor.
    facets : list of str, optional
        Factors that get a panel per value. By default one is, if it fits.
    quantifiers : list of str, optional
        The labels to show. A base label stands for all its variants.
    width : {"double", "single"}
        Two journal columns, or one.
    view : {"map", "3d"}
        Heat maps with contours, or surfaces in perspective.
    **where : float
        Values for the remaining factors. By default each is fixed at its middle value.

    Returns
    -------
    matplotlib.figure.Figure
    """
    summary = summary_of(study)
    title = measure_title(summary, measure)
    labels = _rivals(summary, quantifiers, paired=measure in PAIRED)
    flat = one_of("view", view, VIEWS) == "map"
    shown = view_of(study, [x, y], facets, labels, where, _facet_room(labels, width, flat))
    figure, axes, panels = _panels(shown, measure, width, shown.note_for(measure), flat)
    centre = reference_value(summary, measure)
    norm, name, levels = _scale(measure, panels, centre)
    low, high = norm.vmin or 0, norm.vmax or 0
    known = np.concatenate([values[np.isfinite(values)] for values in panels])
    for panel, values in zip(axes, panels, strict=True):
        if not flat:
            _perspective(panel, values, shown, known, cmap=colormaps[name], norm=norm)
            continue
        coloured = values
        if isinstance(norm, colors.LogNorm):  # it would leave a 0 blank, like an undefined value
            coloured = np.where(values == 0, low / 2, values)
        _heat_map(panel, coloured, cmap=name, norm=norm)
        _contours(panel, values, levels, centre, rounding=1e-9 * (high - low))
    height = figure.get_figheight()
    bar = figure.colorbar(
        ScalarMappable(norm, name),
        ax=axes,
        extend=_pointed_ends(known, low, high),
        shrink=min(3.5 / height, 1),
        aspect=7 * min(height, 3.5),
        pad=0.02 if flat else 0.08,
    )
    bar.set_label(style.wrapped(title, min(height - 0.8, 3)))
    style.plain_log_axis(bar.ax.yaxis, [level for level in levels if low <= level <= high])
    entries = _mark_often_undefined(axes, panels, shown, measure, flat)
    if len(known) < sum(values.size for values in panels):
        if flat:
            entries[_gap_title(shown, measure)] = Patch(**_UNDEFINED)
        else:
            entries["gaps: undefined"] = Patch(fill=False)
    if entries:
        style.add_legend(figure, entries, width)
    return figure


def _perspective(panel: Any, values: Array, view: View, known: Array, **colouring: Any) -> None:
    if min(values.shape) < 2:
        raise InputError("view='3d' needs two factors with several values each. Use view='map'.")
    rows, columns = np.indices(values.shape)
    panel.plot_surface(columns, rows, values, edgecolor="0.2", linewidth=0.2, **colouring)
    panel.set(xlabel=view.axes[0], ylabel=view.axes[1])
    if known.size and np.ptp(known):
        panel.set_zlim(known.min(), known.max())
    panel.zaxis.set_major_locator(ticker.MaxNLocator(4))
    panel.set_box_aspect(None, zoom=0.82)
    panel.tick_params(pad=-1)
    panel.tick_params(axis="z", pad=4)
    panel.xaxis.labelpad = panel.yaxis.labelpad = -3


@style.styled
def wins(
    study: StudyOrSummary,
    x: str | None = None,
    y: str | None = None,
    *,
    facets: Sequence[str] | None = None,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    **where: float,
) -> Figure:
    """Map where each quantifier's MSE beats the baseline's by over 1.96 standard errors. See `surface`."""
    summary = summary_of(study)
    baseline = summary.attrs["baseline"]
    labels = _rivals(summary, quantifiers, paired=True)
    shown = view_of(study, [x, y], facets, labels, where, _facet_room(labels, width, flat=True))
    note = f"MSE against {baseline}. {shown.note_for('mse_diff')}"
    figure, axes, panels = _panels(shown, verdicts(summary), width, note)
    for panel, values in zip(axes, panels, strict=True):
        _heat_map(panel, values, cmap=colors.ListedColormap(list(_VERDICTS.values())), vmin=-1.5, vmax=1.5)
    entries = {}
    for word, colour in _VERDICTS.items():
        text = word if word == "undecided" else f"{word} {baseline}"
        entries[text] = Patch(facecolor=colour, edgecolor="0.5", linewidth=0.4)
    entries |= _mark_often_undefined(axes, panels, shown, "mse_diff", flat=True)
    if any(np.isnan(values).any() for values in panels):
        entries[_gap_title(shown, "mse_diff")] = Patch(**_UNDEFINED)
    style.add_legend(figure, entries, width)
    return figure
