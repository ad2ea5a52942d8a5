"""What the errors consist of: their split into bias and variance, their distributions, and their intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from simstudy._results.study import Study, reader_of
from simstudy._results.wording import percent, random_shares_note
from simstudy._utils.errors import InputError
from simstudy._utils.text import counted
from simstudy._utils.types import Array
from simstudy.figures import _notes as notes
from simstudy.figures._captions import general
from simstudy.figures._numbers import exponent_for, listing, number, times
from simstudy.figures._sheet import Sheet
from simstudy.figures._style import BLUE, ORANGE, SKY, WINE, Style, styled, text_height, wrapped
from simstudy.figures._view import (
    StudyOrSummary,
    View,
    check_has_estimates,
    check_measure,
    selection,
    summary_of,
    varying,
    view_of,
)
from simstudy.figures._words import Labels, Words

_MOST_ERRORS = 100_000
_MOST_INTERVALS = 500
_WILD = 4  # times the median MSE; a longer bar is cut off
_VARIANCE_BAR: Any = {"color": BLUE, "linewidth": 0}
_BIAS_BAR: Any = {"color": ORANGE, "linewidth": 0}
_MEAN: Any = {"color": "black", "marker": "^", "linestyle": "none", "markersize": 4}


def _bar_text(mse: float, squared_bias: float, is_cut: bool, undefined_cells: int) -> str:
    text = f"{mse:#.3g}".rstrip(".") if 0.01 < mse < 999 else number(mse, 3)
    if is_cut:
        text = f"→ {text}, {percent(squared_bias / mse)} of it bias"
    return f"{text} ({counted(undefined_cells, 'cell')} undefined)" if undefined_cells and not np.isnan(mse) else text


@styled
def mse_split(
    study: StudyOrSummary,
    *,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    labels: Labels = None,
    style: Style = None,
    ax: Axes | None = None,
    **where: float,
) -> Figure:
    """Split the MSE into variance and squared bias, averaged over the factors not fixed. See `surface`.

    Cells in which one of the quantifiers has no estimate are left out for all.
    """
    summary = summary_of(study)
    check_measure(summary, "mse")
    words = Words(summary, labels)
    shown, where = selection(summary, quantifiers, where)
    cells = summary.sel(where).sel(quantifier=shown)
    over = [dim for dim in cells.mse.dims if dim != "quantifier"]
    # Averages over different cells would favour a quantifier that has no estimate in the hard ones.
    shared = (cells.mse.notnull() | cells.mse.isnull().all(over)).all("quantifier")
    squared_biases = cells.squared_bias if "squared_bias" in cells else cells.bias**2
    if "random_shares" in cells:  # the bias then changes with the shares, and its mean leaves most of it out
        squared_biases = xr.where(cells.random_shares, (cells.mse - cells.variance).clip(min=0), squared_biases)
    mse, squared_bias = (part.where(shared).mean(over).values for part in (cells.mse, squared_biases))
    exponent = exponent_for(mse)
    mse, squared_bias = mse * 10.0**exponent, squared_bias * 10.0**exponent
    lengths, bias_lengths = (np.where(np.isfinite(mse), part, 0) for part in (mse, squared_bias))
    is_cut = lengths > _WILD * np.median(lengths[lengths > 0]) if lengths.any() else lengths > 0
    end = (lengths[~is_cut].max() or 1) * 1.2
    rows = np.argsort(np.argsort(mse, kind="stable"))

    sheet = Sheet(width, style, ax, notes.unfinished_mark(summary))
    panel = sheet.rows([words.quantifier(shown[place]) for place in np.argsort(rows)])
    variances = (lengths - bias_lengths).clip(max=end)
    panel.barh(rows, variances, 0.7, **_VARIANCE_BAR)
    panel.barh(rows, np.minimum(bias_lengths, end - variances), 0.7, left=variances, **_BIAS_BAR)
    for place, gaps in enumerate(cells.mse.isnull().sum(over).values):
        text = _bar_text(mse[place], squared_bias[place], is_cut[place], gaps)
        at = min(lengths[place], end), rows[place]
        panel.annotate(text, at, (3, 0), textcoords="offset points", va="center", fontsize="small")
    panel.set(xlabel=times(words.measure("mse"), exponent), xlim=(0, end))
    sheet.legend({words.measure("variance"): Patch(**_VARIANCE_BAR), "Squared bias": Patch(**_BIAS_BAR)})
    averaged = [name for name in varying(summary) if name not in where]
    return sheet.finish(
        "Mean squared error (MSE), split into variance and squared bias.",
        f"Values are means over {listing(map(words.the, averaged))}." if averaged else "",
        ""
        if shared.all()
        else f"Only the {int(shared.sum())} of {shared.size} cells where each has an estimate count.",
        general(random_shares_note(cells)),
        "Bars with an arrow are cut off." if is_cut.any() else "",
        notes.setting_note(cells, words),
        notes.state_note(cells),
        notes.undefined_note(cells, shown, words),
        words.glossary(shown),
    )


def _replications(study: Study, view: View, most: int) -> tuple[Array, Array]:
    check_has_estimates(study)
    values, truth = reader_of(study).cell_values(view.fixed, most)
    if truth.ndim > 1:
        raise InputError(
            "This figure is for one class, and that dataset has many. Choose another, or draw the diagonal."
        )
    shown = values[:, [list(view.cells.quantifier.values).index(label) for label in view.labels]]
    if view.cells.attrs.get("complete", 1):
        return shown, truth
    is_there = ~np.isnan(values[0]).all(axis=0)  # so that captions count no replication that is still to come
    return (shown[..., is_there], truth[is_there]) if is_there.any() else (shown, truth)


@styled
def error_distributions(
    study: Study,
    *,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    labels: Labels = None,
    style: Style = None,
    ax: Axes | None = None,
    **where: float,
) -> Figure:
    """Draw a histogram of each quantifier's errors in one cell, with a marker at their mean. See `surface`."""
    view = view_of(study, [], [], quantifiers, where, labels, measure="bias")
    values, truth = _replications(study, view, _MOST_ERRORS)
    errors = [row[np.isfinite(row)] for row in values[0] - truth]
    edges = _bin_edges(errors, step=1 / view.fixed["n_test"])
    sheet = Sheet(width, style, ax, notes.unfinished_mark(view.cells))
    panel = sheet.rows([view.words.quantifier(label) for label in view.labels], 0.42 if len(errors) < 9 else 0.24)
    for place, (label, row) in enumerate(zip(view.labels, errors, strict=True)):
        if not row.size:
            panel.text(0.02, place, "undefined", transform=panel.get_yaxis_transform(), va="center", fontsize="small")
            continue
        counts, base = np.histogram(row.clip(edges[0], edges[-1]), edges)[0], place + 0.3
        panel.stairs(base - 0.85 * counts / counts.max(), edges, baseline=base, fill=True, color=SKY)
        panel.plot([row.mean().clip(edges[0], edges[-1])], [base], label=label, **_MEAN)
    panel.axvline(0, color="0.3", linewidth=0.6)
    panel.set_xlabel("Estimate − true prevalence")
    return sheet.finish(
        f"The distribution of each quantifier's errors in one cell, from {counted(values.shape[2], 'replication')}.",
        "Triangles mark the means. Each histogram is scaled to its peak, and its end bins are open.",
        view.context("bias"),
    )


def _bin_edges(errors: list[Array], step: float) -> Array:
    """Make about 50 bins. A count's errors come in steps, so a bin holds a whole number of those, or it would comb."""
    ends = [0.0, *(end for row in errors if row.size for end in np.quantile(row, [0.002, 0.998]))]
    low, high = max(min(ends), -10) - 1e-3, min(max(ends), 10) + 1e-3
    size = (high - low) / 50
    if size > step / 3:
        size = step * max(round(size / step), 1)
    first, last = np.floor(low / size), np.ceil(high / size)
    return size * np.arange(first, last + 2) - min(step, size) / 2


@styled
def zip_plot(
    study: Study,
    *,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    labels: Labels = None,
    style: Style = None,
    ax: Axes | None = None,
    **where: float,
) -> Figure:
    """Draw one cell's intervals, ranked by how far they are from the truth for their width. See `surface`."""
    view = view_of(study, [], [], quantifiers, where, labels, measure="bias")
    if "coverage" not in view.cells:
        raise InputError("The study recorded no intervals. Run it with intervals=0.95.")
    (_, lows, highs), truth = _replications(study, view, _MOST_INTERVALS)
    sheet = Sheet(width, style, ax, notes.unfinished_mark(view.cells))
    columns, level = sheet.columns_for(len(view.labels)), 100 * view.cells.attrs["interval_level"]
    titles = []
    for label in view.labels:
        coverage = float(view.values("coverage", label, {}))
        title = f"{view.words.quantifier(label)}: {'undefined' if np.isnan(coverage) else f'{coverage:.1%}'}"
        titles.append(wrapped(title, sheet.inches / columns - 0.4))
    height = (1.6 if len(titles) <= 12 else 1.0) + max(map(text_height, titles))
    axes = sheet.panels(len(titles), columns, height, sharex=True, sharey=True)
    for panel, title, low, high in zip(axes, titles, lows - truth, highs - truth, strict=True):
        _draw_intervals(panel, low[low <= high], high[low <= high])
        panel.axvline(0, color="black", linewidth=0.6)
        panel.axhline(level, color="black", linewidth=0.6, linestyle="--")
        panel.set(title=title, ylim=(0, 100))
        panel.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
        panel.autoscale(axis="x")
    sheet.label_axes("Interval − truth", "Rank (%)")
    nominal = {"color": "black", "linestyle": "--"}
    sheet.legend({"Holds the truth": {"color": SKY}, "Misses": {"color": WINE}, "Nominal level": nominal})
    return sheet.finish(
        f"The {number(level)}% intervals of one cell's first {counted(lows.shape[1], 'replication')}, ranked by "
        "how far they are from the truth for their width.",
        "The titles give the coverage in all replications.",
        view.context("coverage"),
    )


def _draw_intervals(panel: Axes, low: Array, high: Array) -> None:
    order = np.argsort(np.abs(low + high) / np.maximum(high - low, 1e-12))
    ranks = 100 * (np.arange(len(order)) + 0.5) / max(len(order), 1)
    missed = ((low > 1e-12) | (high < -1e-12))[order]
    segments = np.stack([np.c_[low[order], ranks], np.c_[high[order], ranks]], axis=1)
    panel.add_collection(LineCollection(list(segments), colors=np.where(missed, WINE, SKY), linewidths=0.35))
