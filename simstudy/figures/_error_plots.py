"""What the errors consist of: their split into bias and variance, their distributions, and their intervals."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from simstudy._results.study import Study, reader_of
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.figures import _style as style
from simstudy.figures._view import (
    StudyOrSummary,
    View,
    factors_of,
    selection,
    setting_text,
    state_note,
    styles_of,
    summary_of,
    undefined_note,
    varying,
    view_of,
)

_MOST_ERRORS = 100_000
_MOST_INTERVALS = 500
_BIAS_BAR: Any = {"facecolor": "white", "hatch": "//////", "linewidth": 0.6}


def _bar_text(mse: float, undefined_cells: int) -> str:
    if np.isnan(mse):
        return "undefined"
    text = "overflow" if np.isinf(mse) else f"{mse:.2g}"
    return f"{text} ({undefined_cells} cells undefined)" if undefined_cells else text


@style.styled
def mse_split(
    study: StudyOrSummary, *, quantifiers: Sequence[str] | None = None, width: str = "double", **where: float
) -> Figure:
    """Split the MSE into variance and squared bias, averaged over the factors not fixed. See `surface`.

    Cells in which one of the quantifiers has no estimate are left out for all.
    """
    summary, styles = summary_of(study), styles_of(study)
    labels, where = selection(summary, quantifiers, where)
    averaged = [name for name in varying(summary) if name not in where]
    fixed = {
        name: where[name] if name in where else summary[name].item()
        for name in factors_of(summary)
        if name not in averaged
    }
    cells = summary.sel(fixed).sel(quantifier=labels)
    # Averages over different cells would favour a quantifier that has no estimate in the hard ones.
    shared = (cells.mse.notnull() | cells.mse.isnull().all(averaged)).all("quantifier")
    mse, squared_bias = (part.where(shared).mean(averaged).values for part in (cells.mse, cells.bias**2))
    lengths, squared_bias = (np.where(np.isfinite(mse), part, 0) for part in (mse, squared_bias))
    note = state_note(summary)
    if averaged:
        note += f" Averaged over {', '.join(averaged)}."
    if not shared.all():
        note += f" Only the {int(shared.sum())} of {shared.size} cells where each has an estimate."
    if fixed:
        note += f" Fixed: {setting_text(fixed)}."
    note += undefined_note(cells)
    figure = style.new_figure(width, 0.6 + 0.22 * len(labels), note)
    panel = figure.subplots()
    colours = [styles[label]["color"] for label in labels]
    panel.barh(range(len(labels)), lengths - squared_bias, 0.7, color=colours, edgecolor=colours, linewidth=0.6)
    panel.barh(range(len(labels)), squared_bias, 0.7, left=lengths - squared_bias, edgecolor=colours, **_BIAS_BAR)
    for place, (value, gaps) in enumerate(zip(mse, cells.mse.isnull().sum(averaged).values, strict=True)):
        text = _bar_text(value, gaps)
        panel.annotate(text, (lengths[place], place), (3, 0), textcoords="offset points", va="center", fontsize=6.5)
    style.label_rows(panel, labels, width)
    panel.set(xlabel="MSE", xlim=(0, (lengths.max() or 1) * 1.12))
    style.add_legend(
        figure, {"variance": Patch(color=style.GREY), "squared bias": Patch(edgecolor=style.GREY, **_BIAS_BAR)}, width
    )
    return figure


def _replications(study: Study, view: View, most: int) -> tuple[Array, Array]:
    if not isinstance(study, Study):
        raise InputError("This figure needs the estimates. Give it what simstudy.open_study returns, not a summary.")
    values, truth = reader_of(study).cell_values(view.fixed, most)
    return values[:, [list(view.summary.quantifier.values).index(label) for label in view.labels]], truth


@style.styled
def error_distributions(
    study: Study, *, quantifiers: Sequence[str] | None = None, width: str = "double", **where: float
) -> Figure:
    """Draw a histogram of each quantifier's errors in one cell, with a marker at their mean. See `surface`."""
    view, styles = view_of(study, [], [], quantifiers, where), styles_of(study)
    values, truth = _replications(study, view, _MOST_ERRORS)
    errors = [row[np.isfinite(row)] for row in values[0] - truth]
    ends = [0.0, *(end for row in errors if row.size for end in np.quantile(row, [0.002, 0.998]))]
    edges = np.linspace(min(ends) - 1e-3, max(ends) + 1e-3, 51)
    note = f"{view.note_for('bias')} {values.shape[2]:,} replications; markers are means, and the end bins are open."
    figure = style.new_figure(width, 0.6 + (0.4 if len(errors) < 9 else 0.28) * len(errors), note)
    panel = figure.subplots()
    for place, (label, row) in enumerate(zip(view.labels, errors, strict=True)):
        if not row.size:
            panel.text(0.5, place, "undefined", transform=panel.get_yaxis_transform(), ha="center", va="center")
            continue
        counts, base = np.histogram(row.clip(edges[0], edges[-1]), edges)[0], place + 0.3
        panel.stairs(
            base - 0.85 * counts / counts.max(),
            edges,
            baseline=base,
            fill=True,
            color=styles[label]["color"],
            alpha=0.45,
        )
        panel.plot(
            [row.mean()],
            [base],
            label=label,
            markeredgecolor="black",
            markeredgewidth=0.4,
            markersize=4.5,
            **styles[label],
        )
    panel.axvline(0, color="0.3", linewidth=0.6)
    style.label_rows(panel, view.labels, width)
    panel.set_xlabel("estimate − truth")
    return figure


@style.styled
def zip_plot(
    study: Study, *, quantifiers: Sequence[str] | None = None, width: str = "double", **where: float
) -> Figure:
    """Draw one cell's intervals, ranked by how far they are from the truth for their width. See `surface`."""
    view = view_of(study, [], [], quantifiers, where)
    if "coverage" not in view.summary:
        raise InputError("The study recorded no intervals. Run it with intervals=0.95.")
    (_, lows, highs), truth = _replications(study, view, _MOST_INTERVALS)
    columns, level = style.columns_for(len(view.labels), width), 100 * view.summary.attrs["interval_level"]
    note = f"{view.note_for('coverage')} The first {lows.shape[1]:,} replications; the titles give the coverage in all."
    figure = style.new_figure(width, 0.4 + 1.7 * math.ceil(len(view.labels) / columns), note)
    axes = style.panel_grid(figure, len(view.labels), columns, sharex=True, sharey=True)
    for panel, label, low, high in zip(axes, view.labels, lows - truth, highs - truth, strict=True):
        low, high = low[low <= high], high[low <= high]
        order = np.argsort(np.abs(low + high) / np.maximum(high - low, 1e-12))
        ranks, missed = (
            100 * (np.arange(len(order)) + 0.5) / max(len(order), 1),
            ((low > 1e-12) | (high < -1e-12))[order],
        )
        segments = np.stack([np.c_[low[order], ranks], np.c_[high[order], ranks]], axis=1)
        panel.add_collection(
            LineCollection(list(segments), colors=np.where(missed, style.WINE, style.SKY), linewidths=0.35)
        )
        panel.axvline(0, color="black", linewidth=0.6)
        panel.axhline(level, color="black", linewidth=0.6, linestyle="--")
        coverage = float(view.values("coverage", label, {}))
        title = f"{label}: {'undefined' if np.isnan(coverage) else f'{coverage:.1%}'}"
        panel.set(title=style.wrapped(title, style.inches(width) / columns - 0.4), ylim=(0, 100))
        panel.autoscale(axis="x")
    style.label_axes(axes, columns, "interval − truth", "rank (%)")
    entries = {
        "holds the truth": {"color": style.SKY},
        "misses": {"color": style.WINE},
        "nominal level": {"color": "black", "linestyle": "--"},
    }
    style.add_legend(figure, entries, width)
    return figure
