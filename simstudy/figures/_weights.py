"""The weight that each sweep gives to each threshold."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simstudy.figures import _style as style
from simstudy.theory import sweep_weights


@style.styled
def threshold_weights(
    pos: Any,
    neg: Any,
    *,
    prevalences: Sequence[float] = (0.1, 0.5, 0.9),
    n_test: int = 250,
    n_val: int | None = None,
    val_prevalence: float = 0.5,
    width: str = "double",
    note: str = "",
) -> Figure:
    """Draw the weights of six sweeps, beside those that give the least variance. MS, CS and SCS have a gap of 1/4.

    Parameters
    ----------
    pos, neg : Family or frozen scipy.stats distribution
    prevalences : list of float
        One panel each.
    n_test, n_val, val_prevalence
        As for `simstudy.theory.predict`.
    width : {"double", "single"}
    note : str
        A line above the figure.

    Returns
    -------
    matplotlib.figure.Figure
    """
    columns = 1 if width == "single" else style.columns_for(len(prevalences), width)
    rows = math.ceil(len(prevalences) / columns)
    row_height = 1.5 if columns == 1 else 2.4
    figure = style.new_figure(width, 0.4 + row_height * rows, note)
    axes = style.panel_grid(figure, len(prevalences), columns, sharex=True, sharey=True)
    styles = style.line_styles(["MS", "CS", "SCS", "SORD", "FMM", "EDy"]) | {
        "optimal": {"color": "black", "linewidth": 1.4}
    }
    drawn = []
    for panel, prevalence in zip(axes, prevalences, strict=True):
        weights = sweep_weights(
            pos, neg, prevalence=prevalence, n_test=n_test, n_val=n_val, val_prevalence=val_prevalence
        )
        for k, (name, look) in enumerate(styles.items()):
            panel.plot(weights["threshold"], weights[name], label=name, markevery=(7 * k, 50), **look)
            drawn.append(np.nan_to_num(weights[name]))
        panel.set_title(f"prevalence = {style.number(prevalence)}")
        if np.isnan(weights["SCS"]).all():
            panel.text(0.5, 0.5, "no region", transform=panel.transAxes, ha="center")
    top = 2 * np.quantile(drawn, 0.99, axis=1).max()
    if np.max(drawn) > top > 0:  # where a density jumps, the optimal weight is a point mass
        axes[0].set_ylim(max(np.min(drawn), -top) - 0.03 * top, top)
        style.set_note(figure, style.wrapped(f"{note} Spikes are cut off.".strip(), style.inches(width) - 0.1))
    style.label_axes(axes, columns, "threshold", "weight (density)")
    style.add_legend(figure, styles, width)
    return figure
