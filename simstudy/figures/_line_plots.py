"""A measure against one factor: the simulated curves, and theory beside them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from simstudy._measures.registry import measure_named
from simstudy._utils.errors import InputError, one_of, true_or_false
from simstudy._utils.sequences import cut
from simstudy._utils.types import Array
from simstudy.figures._captions import general
from simstudy.figures._notes import unfinished_mark
from simstudy.figures._numbers import exponent_for, times
from simstudy.figures._presentation import presentation_of
from simstudy.figures._scales import FactorAxis, MeasureScale
from simstudy.figures._sheet import Sheet, handles_of
from simstudy.figures._style import GREY, Style, line_style, scaled, styled, text_height, text_width, wrapped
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
from simstudy.figures._words import Labels

_MOST_TOGETHER = 12  # lines in one panel; more are shared among rows
_LINES_PER_ROW = 6
_MOST_MARKERS = 15
_ANCHOR = {"color": "black", "marker": "", "linestyle": "-"}
_BACKDROP: Any = {"colors": "0.86", "linewidths": 0.5, "zorder": 0.5}
_BELOW: Any = {"marker": "v", "markerfacecolor": "white", "linestyle": "none", "markersize": 5}
_ON_BOUND = (
    "Relative variance is the variance divided by its bound: the least that an unbiased weighted mean of adjusted "
    "counts can have in large samples. A biased quantifier can lie below 1."
)
_NO_BOUND = "There is no point where the bound is 0 or unknown."
_UNSEEN_BIAS = "The predicted bias leaves out what comes from fitting a threshold or weights to the validation set."
_Looks = dict[str, dict[str, Any]]  # by label


class _Line(NamedTuple):
    """One line in one facet, at the places where it was tried."""

    at: Array
    values: Array
    margins: Array
    crossed: Array

    def within(self, scale: MeasureScale) -> Array:
        return np.where(scale.is_below(self.values), np.nan, self.values)


def _line_of(view: View, measure: str, label: str, facet: dict[str, Any], axis: FactorAxis) -> _Line:
    parts = (view.values, view.margins, view.often_undefined)
    tried = view.tried(label, facet)
    return _Line(axis.places[tried], *(part(measure, label, facet)[tried] for part in parts))


def _rows(view: View, references: list[str], sheet: Sheet) -> list[_Looks]:
    """Say which lines each row of panels brings out. Each row has the baseline, or the few lines along an option."""
    if len(view.labels) <= _MOST_TOGETHER or sheet.is_callers:
        return [{label: view.styles[label] for label in view.labels}]
    tuned = [label for label in view.labels if label not in references]
    baseline = [label for label in view.labels if label == view.cells.attrs.get("baseline")]
    anchors = tuned if references and len(tuned) <= 3 else baseline
    others = [label for label in view.labels if label not in anchors]
    rows = []
    for places in np.array_split(range(len(others)), math.ceil(len(others) / _LINES_PER_ROW)):
        group = [others[place] for place in places]
        if anchors == baseline:
            rows.append(dict.fromkeys(anchors, _ANCHOR) | {label: line_style(k) for k, label in enumerate(group)})
        else:
            rows.append({label: line_style(k) for k, label in enumerate(anchors + group)})
    return rows


@styled
def curves(
    study: StudyOrSummary,
    measure: str = "mse",
    x: str | None = None,
    *,
    facets: Sequence[str] | None = None,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    average: bool = False,
    labels: Labels = None,
    style: Style = None,
    ax: Axes | None = None,
    **where: float,
) -> Figure:
    """Draw a measure against one factor, with 95% Monte Carlo bands. See `surface`.

    The measure "over_bound" is the variance of the unclipped estimates, divided by the bound. A study of one cell gets
    a point per quantifier. Against an option, the quantifiers for which it does not vary are reference lines. With
    `average`, the values and their errors are those of `table`.
    """
    summary = summary_of(study)
    check_measure(study, measure)
    sheet = Sheet(width, style, ax, unfinished_mark(summary))
    room = 1 if sheet.is_callers else 2 if sheet.is_narrow else 4
    average = true_or_false("average", average)
    view = view_of(
        study, [x], facets, quantifiers, where, labels, room=room, measure=measure, average=average, as_in_tables=True
    )
    (x,), words = view.axes, view.words
    axis = FactorAxis(view.levels(x))
    if len(axis.places) == len(view.facets) == 1:
        return _one_cell(sheet, view, measure)
    lines = [{label: _line_of(view, measure, label, facet, axis) for label in view.labels} for facet in view.facets]
    references = [label for label in view.labels if view.options.is_reference(label, x)]
    rows = [
        {label: look | {"marker": ""} if label in references else look for label, look in looks.items()}
        for looks in _rows(view, references, sheet)
    ]
    # An option often does so little that the facets' differences would flatten it on one scale.
    scale_per_facet = x in view.options.levels and len(view.facets) > 1
    scales = (
        [_scale_of(view, measure, [own]) for own in lines] if scale_per_facet else [_scale_of(view, measure, lines)]
    )

    grid, (panel_width, panel_height) = _lay_out(sheet, view, rows, sharey=not scale_per_facet)
    for looks, panels in zip(rows, grid, strict=True):
        for place, panel in enumerate(panels):
            scale = scales[place if scale_per_facet else 0]
            if len(rows) > 1:
                others = [own for label, own in lines[place].items() if label not in looks]
                panel.add_collection(LineCollection([np.c_[own.at, own.within(scale)] for own in others], **_BACKDROP))
            for label, look in looks.items():
                _draw_line(panel, label, lines[place][label], look, scale, with_band=label not in references)
    for panels in grid:
        for place, panel in enumerate(panels):
            scales[place if scale_per_facet else 0].apply(panel, panel_height)
    axis.apply(grid[0][0], "x", panel_width)
    sheet.label_axes(words.axis(x), words.measure(measure))
    if len(rows) == 1:
        sheet.legend({words.quantifier(label): look for label, look in rows[0].items()})

    missing = _NO_BOUND if measure == "over_bound" else f"Missing points are {view.reason_for_gaps(measure)}."
    every_line = [line for own in lines for line in own.values()]
    return sheet.finish(
        f"{words.measure_in_full(measure)} {view.against()}.",
        "Bands show the 95% Monte Carlo error." if f"{measure}_mcse" in view.cells else "",
        view.margin_note(measure),
        "Each row brings out some of the quantifiers, with the others in grey behind them." if len(rows) > 1 else "",
        "Each panel has its own scale." if scale_per_facet else scales[0].note,
        "Open triangles mark values below it." if any(own.overrun in ("min", "both") for own in scales) else "",
        general(_ON_BOUND) if measure == "over_bound" else "",
        f"Lines without markers do not vary with {words.the(x)}, and have no band." if references else "",
        missing if any(np.isnan(line.values).any() for line in every_line) else "",
        f"Crosses: {OFTEN_UNDEFINED.lower()}." if any(line.crossed.any() for line in every_line) else "",
        view.context(measure),
    )


def _scale_of(view: View, measure: str, lines: list[dict[str, _Line]]) -> MeasureScale:
    series = [np.concatenate([own[label].values for own in lines]) for label in view.labels]
    margins = [line.margins for own in lines for line in own.values()]
    return MeasureScale(measure, series, measure_named(measure).reference_in(view.cells), margins)


def _lay_out(sheet: Sheet, view: View, rows: list[_Looks], sharey: bool) -> tuple[list[list[Any]], tuple[float, float]]:
    """Return each row's panels, and their size in inches. Several rows each get a legend of their own."""
    facets = len(view.facets)
    columns = sheet.columns_for(facets)
    stride = columns * math.ceil(facets / columns)
    places = [row * stride + facet for row in range(len(rows)) for facet in range(facets)]
    legend_room = scaled(0.7 if sheet.is_narrow else 1.9)
    names = [[wrapped(view.words.quantifier(label), legend_room) for label in looks] for looks in rows]
    height, width = (2.2 if places[-1] < columns else 1.55), sheet.inches - scaled(0.7)
    if len(rows) > 1:
        height = max(1.4, *(0.25 + sum(0.95 * text_height(name) for name in own) for own in names))
        width -= scaled(0.5) + max(text_width(name) for own in names for name in own)
    axes = sheet.panels(places, columns, height, sharex=True, sharey=sharey)
    grid = cut(axes, facets)
    for row, (looks, panels) in enumerate(zip(rows, grid, strict=True)):
        if row == 0 or stride > columns:
            for panel, facet in zip(panels, view.facets, strict=True):
                if facet:
                    panel.set_title(wrapped(view.words.title(facet), width / columns - 0.1))
        if len(rows) > 1:
            beside = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "fontsize": "small", "labelspacing": 0.3}
            panels[columns - 1].legend(handles_of(looks), names[row], handlelength=2.6, **beside)
    return grid, (0.9 * width / columns - 0.1, height - 0.2)


def _draw_line(
    panel: Axes, label: str, line: _Line, look: dict[str, Any], scale: MeasureScale, with_band: bool
) -> None:
    at, values, margins, crossed = line._replace(values=line.within(scale))
    if not len(at):
        return
    if (below := scale.is_below(line.values)).any():
        panel.plot(at[below], np.full(below.sum(), scale.low), color=look["color"], **_BELOW)
    if with_band:  # those of reference lines would pile up into one block
        panel.fill_between(at, values - margins, values + margins, color=look["color"], alpha=0.18, linewidth=0)
    panel.plot(at, values, label=label, markevery=math.ceil(len(at) / _MOST_MARKERS), **look)
    if crossed.any():
        panel.plot(at[crossed], values[crossed], **CROSS)


def _one_cell(sheet: Sheet, view: View, measure: str) -> Figure:
    panel = sheet.rows([view.words.quantifier(label) for label in view.labels])
    for place, label in enumerate(view.labels):
        value, margin = view.values(measure, label, view.facets[0]), view.margins(measure, label, view.facets[0])
        look: Any = view.styles[label] | {"linestyle": "none"}
        panel.errorbar(value, [place], xerr=margin, **look)
    if (centre := measure_named(measure).reference_in(view.cells)) is not None:
        panel.axvline(centre, color="0.6", linewidth=0.6, zorder=0)
    panel.set_xlabel(view.words.measure(measure))
    bars = ", with its 95% Monte Carlo error" if f"{measure}_mcse" in view.cells else ""
    return sheet.finish(
        f"{view.words.measure_in_full(measure)} of each quantifier{bars}.",
        view.margin_note(measure),
        view.context(measure),
    )


@styled
def theory_curves(
    study: StudyOrSummary,
    measure: str = "variance",
    x: str | None = None,
    *,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    labels: Labels = None,
    style: Style = None,
    ax: Axes | None = None,
    **where: float,
) -> Figure:
    """Draw the predicted "bias", "variance" or "mse" as lines over the simulated points. See `surface`.

    Theory describes unclipped estimates, so those of a study are summarised anew without clipping. A summary alone can
    only be shown as it is.
    """
    one_of("measure", measure, ("bias", "variance", "mse"))
    check_measure(study, measure)
    summary = summary_of(study, by_class=True)
    predicted, chosen = f"{measure}_theory", chosen_labels(summary, quantifiers)
    with_theory = [
        label for label in chosen if predicted in summary and summary[predicted].sel(quantifier=label).notnull().any()
    ]
    without = [label for label in chosen if label not in with_theory]
    if not with_theory:
        raise InputError(f"The study has no predicted {measure} for these quantifiers. Run it with theory=true.")
    view = view_of(study, [x], [], with_theory, where, labels, measure=measure, unclipped=True)
    axis, words = FactorAxis(view.levels(view.axes[0])), view.words
    sheet = Sheet(width, style, ax, unfinished_mark(summary))
    columns = sheet.columns_for(len(view.labels))
    titles = [wrapped(words.quantifier(label), sheet.inches / columns - 0.5) for label in view.labels]
    height = (1.7 if len(titles) == columns else 1.2) + max(map(text_height, titles))
    axes = sheet.panels(len(titles), columns, height, sharex=True)
    simulated = {label: view.values(measure, label, {}) for label in view.labels}
    exponent = exponent_for(np.concatenate(list(simulated.values())))
    factor = 10.0**exponent
    points: Any = {"color": GREY, "marker": "o", "linestyle": "none", "markersize": 3 if len(axis.places) < 20 else 1.5}
    for panel, label, title in zip(axes, view.labels, titles, strict=True):
        margins = view.margins(measure, label, {})
        panel.errorbar(axis.places, factor * simulated[label], factor * margins, elinewidth=0.7, **points)
        theory = factor * view.values(predicted, label, {})
        known = np.pad(~np.isnan(theory), 1)
        alone = known[1:-1] & ~known[:-2] & ~known[2:]  # which makes no line
        panel.plot(axis.places, theory, color="black", marker="_", markevery=alone, markersize=8, label=label)
        panel.set_title(title)
        panel.yaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
    axis.apply(axes[0], "x", sheet.panel_width - 0.4)
    sheet.label_axes(words.axis(view.axes[0]), times(words.measure(measure), exponent))
    presentation = presentation_of(view.cells)
    sheet.legend({"Theory": {"color": "black"}, presentation.simulation(): points})
    return sheet.finish(
        f"{words.measure_in_full(measure)} as predicted and as simulated, {view.against()}.",
        "Bars show the 95% Monte Carlo error.",
        general("The points of a figure share their random numbers, so they err together."),
        view.margin_note(measure),
        general("Theory is a large-sample approximation."),
        general(_UNSEEN_BIAS) if measure == "bias" else "",
        "Each panel has its own scale." if len(axes) > 1 else "",
        f"There is no prediction for {words.quantifiers(without)}." if without else "",
        general(presentation.theory_note()),
        view.context(measure),
    )
