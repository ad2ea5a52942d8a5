"""A measure against one factor, or along the whole grid."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simstudy._results.measures import DECISIVE
from simstudy._utils.errors import InputError, one_of
from simstudy._utils.types import Array
from simstudy.figures import _style as style
from simstudy.figures._view import (
    CROSS,
    OFTEN_UNDEFINED,
    POSITIVE,
    StudyOrSummary,
    View,
    check_measure,
    chosen_labels,
    factors_of,
    is_simulated,
    measure_title,
    reference_value,
    setting_text,
    state_note,
    styles_of,
    summary_of,
    theory_note,
    undefined_note,
    varying,
    view_of,
)

_LINES_PER_PANEL = 6
_MARKERS_PER_LINE = 12  # of a nested loop
_GAPS = " Gaps are undefined."


def _groups(values: dict[str, Array]) -> list[list[str]]:
    """Share the quantifiers among panels. Those with far larger values go apart, or they would flatten the rest."""
    reaches = {label: np.nan_to_num(np.abs(own), posinf=0).max() for label, own in values.items()}
    typical = np.median([*reaches.values()])
    wild = [label for label, reach in reaches.items() if reach / 4 > typical > 0]
    tame = [label for label in values if label not in wild]
    groups = []
    for labels in (tame, wild):
        if labels:
            panels = math.ceil(len(labels) / _LINES_PER_PANEL)
            size = math.ceil(len(labels) / panels)
            groups += [labels[first : first + size] for first in range(0, len(labels), size)]
    return groups


def _groups_with(references: list[str], values: dict[str, Array]) -> list[list[str]]:
    """Keep each line along an option beside the reference lines. Many of those are shared among panels."""
    if len(references) <= _LINES_PER_PANEL:
        return [list(values)]
    tuned = [label for label in values if label not in references]
    return [tuned + group for group in _groups({label: values[label] for label in references})]


def _crowd_at_low_end(values: Array) -> bool:
    """Say whether a factor's values need a logarithmic axis."""
    return values.min() > 0 and values.max() >= 20 * values.min() and np.median(values) < values.max() / 3


def _factor_axis(panel: Axes, values: Array) -> None:
    numeric = values.dtype.kind in "if"
    if numeric and _crowd_at_low_end(values):
        panel.set_xscale("log")
        ticks = values if len(values) <= 4 else style.log_ticks(values.min(), values.max(), 4)
        style.plain_log_axis(panel.xaxis, ticks)
    elif len(values) == 1:
        panel.set_xticks(values)
    elif numeric:
        panel.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))


def _measure_axis(axes: Any, measure: str, values: Array, reference: float | None) -> None:
    """Scale panels that share their y axis."""
    if reference is not None:
        for panel in axes:
            panel.axhline(reference, color="0.6", linewidth=0.6, zorder=0)
    known = values[np.isfinite(values) & (values > 0)]
    if measure in (*POSITIVE, "mse_ratio", "over_bound") and known.size and known.max() > 8 * known.min():
        low = max(min(known.min(), reference or np.inf), known.max() * 1e-4) / 1.3
        high = max(known.max(), reference or 0) * 1.3
        axes[0].set(yscale="log", ylim=(low, high))
        style.plain_log_axis(axes[0].yaxis, style.log_ticks(low, high))


def _legends(figure: Figure, row_ends: Any, groups: list[list[str]], styles: dict[str, Any], width: str) -> None:
    """Name the lines beside their own row where there is room, and otherwise under the figure."""
    labels = [label for group in groups for label in group]
    if width == "single" or len(row_ends) < 2 or max(map(len, labels)) > 20:
        style.add_legend(figure, {label: styles[label] for label in styles if label in labels}, width)
        return
    for panel, group in zip(row_ends, groups, strict=True):
        handles = [Line2D([], [], **styles[label]) for label in group]
        panel.legend(handles, group, loc="center left", bbox_to_anchor=(1, 0.5))


def _errors(view: View, measure: str, label: str, facet: dict[str, Any]) -> Array:
    name = f"{measure}_mcse"
    if name in view.summary:
        return DECISIVE * view.values(name, label, facet)
    return 0 * view.values(measure, label, facet)  # NaN where the value is


@style.styled
def curves(
    study: StudyOrSummary,
    measure: str = "mse",
    x: str | None = None,
    *,
    facets: Sequence[str] | None = None,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    **where: float,
) -> Figure:
    """Draw a measure against one factor, with 95% Monte Carlo bands. See `surface`.

    The measure "over_bound" is the variance divided by the bound. A study of one cell gets a point per quantifier.
    Against an option, the quantifiers for which it does not vary are reference lines.
    """
    summary = summary_of(study)
    title = measure_title(summary, measure)
    view = view_of(study, [x], facets, quantifiers, where, 4 if width == "double" else 2)
    values = {
        (label, i): view.values(measure, label, facet) for label in view.labels for i, facet in enumerate(view.facets)
    }
    everything = np.array(list(values.values()))
    styles, (x,) = view.styles, view.axes
    at, note = view.levels(x), _curves_note(view, measure, values)
    if everything.size == len(view.labels):
        return _one_cell(view, measure, title, styles, width, f"{setting_text({x: at[0]})}. {note}")
    if any(view.often_undefined(measure, label, view.facets[i]).any() for label, i in values):
        note += f" Crosses: {OFTEN_UNDEFINED}."
    references = [label for label in view.labels if view.options.is_reference(label, x)]
    if references:
        note += f" Lines without markers do not vary with {x}, and have no band."
        styles |= {label: styles[label] | {"marker": ""} for label in references}
    by_label = dict(zip(view.labels, np.split(everything, len(view.labels)), strict=True))
    along_option = x in view.options.levels
    groups = _groups_with(references, by_label) if along_option else _groups(by_label)
    count = len(groups) * len(view.facets)
    columns = style.columns_for(len(view.facets), width)
    row_per_group = columns == len(view.facets)
    # How many panels share a y axis. An option often does so little that the facets' differences would flatten it.
    if along_option:
        sharing, sharey = 1, "none"
    elif row_per_group:
        sharing, sharey = columns, "row"
    else:
        sharing, sharey = count, "all"
    row_height = 2.0 if count <= columns else 1.55
    figure = style.new_figure(width, 0.4 + math.ceil(count / columns) * row_height, note)
    axes = style.panel_grid(figure, count, columns, sharex=True, sharey=sharey)
    shown = []
    for panel, (group, (i, facet)) in zip(axes, itertools.product(groups, enumerate(view.facets)), strict=True):
        panel.xaxis.update_units(at)  # text keeps its order, whichever values the first line has
        for label in group:
            _draw_line(panel, view, measure, label, facet, styles[label])
        panel.set_title(style.wrapped(setting_text(facet), style.inches(width) / columns - 0.4))
        _factor_axis(panel, at)
        shown.append([values[label, i] for label in group])
    for first in range(0, count, sharing):
        together = slice(first, first + sharing)
        _measure_axis(axes[together], measure, np.concatenate(shown[together]), reference_value(summary, measure))
    style.label_axes(axes, columns, x, style.wrapped(title, 1.4))
    _legends(figure, axes[columns - 1 :: columns] if row_per_group else [], groups, styles, width)
    return figure


def _curves_note(view: View, measure: str, values: dict[tuple[str, int], Array]) -> str:
    note = view.note_for(measure)
    if f"{measure}_mcse" in view.summary:
        note += " With 95% Monte Carlo error."
    if any(np.isnan(own[view.tried(label, view.facets[i])]).any() for (label, i), own in values.items()):
        note += _GAPS
    return note


def _draw_line(panel: Axes, view: View, measure: str, label: str, facet: dict[str, Any], look: dict[str, Any]) -> None:
    tried = view.tried(label, facet)
    if not tried.any():
        return
    at, middle = view.levels(view.axes[0])[tried], view.values(measure, label, facet)[tried]
    error, crossed = _errors(view, measure, label, facet)[tried], view.often_undefined(measure, label, facet)[tried]
    if not view.options.is_reference(label, view.axes[0]):  # their bands would pile up into one block
        panel.fill_between(at, middle - error, middle + error, color=look["color"], alpha=0.2, linewidth=0)
    panel.plot(at, middle, label=label, markevery=math.ceil(len(at) / 15), **look)
    if crossed.any():
        panel.plot(at[crossed], middle[crossed], **CROSS)


def _one_cell(view: View, measure: str, title: str, styles: dict[str, Any], width: str, note: str) -> Figure:
    figure = style.new_figure(width, 0.6 + 0.22 * len(view.labels), note)
    panel = figure.subplots()
    for place, label in enumerate(view.labels):
        value, error = view.values(measure, label, view.facets[0]), _errors(view, measure, label, view.facets[0])
        panel.errorbar(value, [place], xerr=error, **styles[label] | {"linestyle": "none"})
    style.label_rows(panel, view.labels, width)
    panel.set_xlabel(title)
    return figure


@style.styled
def theory_curves(
    study: StudyOrSummary,
    measure: str = "variance",
    x: str | None = None,
    *,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    **where: float,
) -> Figure:
    """Draw the predicted "bias", "variance" or "mse" as lines over the simulated points. See `surface`."""
    summary = summary_of(study)
    one_of("measure", measure, ("bias", "variance", "mse"))
    predicted = f"{measure}_theory"
    labels = [
        label
        for label in chosen_labels(summary, quantifiers)
        if predicted in summary and summary[predicted].sel(quantifier=label).notnull().any()
    ]
    if not labels:
        raise InputError(f"The study has no predicted {measure} for these quantifiers. Run it with theory=true.")
    view = view_of(study, [x], [], labels, where)
    labels, styles, at = view.labels, view.styles, view.levels(view.axes[0])
    columns = style.columns_for(len(labels), width)
    note = view.note_for(measure) + theory_note(summary)
    figure = style.new_figure(width, 0.4 + 1.45 * math.ceil(len(labels) / columns), note)
    axes = style.panel_grid(figure, len(labels), columns, sharex=True)
    for panel, label in zip(axes, labels, strict=True):
        points: Any = styles[label] | {"linestyle": "none", "elinewidth": 0.7, "markersize": 3 if len(at) < 20 else 1.5}
        panel.errorbar(at, view.values(measure, label, {}), _errors(view, measure, label, {}), **points)
        theory = view.values(predicted, label, {})
        known = np.pad(~np.isnan(theory), 1)
        panel.plot(
            at,
            theory,
            color="black",
            linewidth=0.8,
            marker="_",
            markevery=known[1:-1] & ~known[:-2] & ~known[2:],  # a lone value makes no line
            markersize=8,
            label=label,
        )
        panel.set_title(style.wrapped(label, style.inches(width) / columns - 0.5))
        panel.yaxis.set_major_locator(ticker.MaxNLocator(4))
        panel.yaxis.set_major_formatter(lambda value, _: style.number(round(value, 12)))
        _factor_axis(panel, at)
    style.label_axes(axes, columns, view.axes[0], check_measure(summary, measure))
    entries = {
        "theory": {"color": "black"},
        "simulated, 95% error": {"color": style.GREY, "marker": "o", "linestyle": "none"},
    }
    style.add_legend(figure, entries, width)
    return figure


@style.styled
def nested_loop(
    study: StudyOrSummary, measure: str = "mse", *, quantifiers: Sequence[str] | None = None, width: str = "double"
) -> Figure:
    """Draw a measure along every cell of the grid, above staircases that say which cell is which. See `surface`."""
    summary = summary_of(study)
    styles = styles_of(study)
    title = check_measure(summary, measure)
    labels = chosen_labels(summary, quantifiers)
    loops = varying(summary)[::-1]
    fixed = {name: summary[name].item() for name in factors_of(summary) if name not in loops}
    data = summary[measure].sel(fixed).transpose("quantifier", *loops)
    values = {label: data.sel(quantifier=label).values.ravel() for label in labels}
    groups = _groups(values)
    note = state_note(summary)
    if fixed:
        note += f" Fixed: {setting_text(fixed)}."
    if data.isnull().any():
        note += _GAPS
    if is_simulated(measure):
        note += undefined_note(summary.sel(quantifier=labels))
    panel_height = 2.2 if len(groups) == 1 else 1.4
    key_height = 0.36 * max(len(loops), 1)
    heights = [panel_height] * len(groups) + [key_height]
    figure = style.new_figure(width, sum(heights) + 0.4, note)
    *axes, key = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    cells = np.arange(len(values[labels[0]]))
    for panel, group in zip(axes, groups, strict=True):
        for k, label in enumerate(group):
            first = (k * len(cells)) // (_MARKERS_PER_LINE * len(group))  # staggered, so that none hides another
            marked = cells[first :: math.ceil(len(cells) / _MARKERS_PER_LINE)]
            panel.plot(
                cells + 1,
                values[label],
                drawstyle="steps-mid",
                color=styles[label]["color"],
                linewidth=0.6,
                label=label,
            )
            panel.plot(marked + 1, values[label][marked], **styles[label] | {"linestyle": "none"})
        _measure_axis([panel], measure, np.array([values[label] for label in group]), reference_value(summary, measure))
        panel.set_ylabel(title)
    _draw_staircases(key, {name: summary[name].values for name in loops})
    _legends(figure, axes, groups, {label: styles[label] | {"linestyle": "-"} for label in labels}, width)
    return figure


def _draw_staircases(key: Axes, loops: dict[str, Array]) -> None:
    """Draw a row per factor, the slowest first, that steps up with the factor's value in each cell."""
    shape = [len(values) for values in loops.values()]
    cells = np.arange(math.prod(shape))
    for row, (name, values) in enumerate(loops.items()):
        index = np.unravel_index(cells, shape)[row]
        key.plot(cells + 1, 0.4 * index / index.max() - row, drawstyle="steps-mid", color="0.3", linewidth=0.5)
        levels = [style.number(value) for value in values]
        text = ", ".join(levels if len(levels) <= 6 else [*levels[:2], "…", levels[-1]])
        key.text(0.5, 0.48 - row, f"{name}: {text}", fontsize=6.5, va="bottom")
    key.set(yticks=[], ylim=(0.85 - max(len(loops), 1), 1), xlim=(0.5, len(cells) + 0.5), xlabel="cell")
    key.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
    key.spines["left"].set_visible(False)
