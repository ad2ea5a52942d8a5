"""The mean estimate against the truth, with the spread of the estimates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy._design.factors import CATEGORY
from simstudy._design.share_levels import UNIFORM
from simstudy._results.study import Study, reader_of
from simstudy._utils.errors import one_of
from simstudy.figures._notes import unfinished_mark
from simstudy.figures._replication_losses import cell_estimates, pooling_view
from simstudy.figures._sheet import Sheet
from simstudy.figures._style import Style, styled, text_height, wrapped
from simstudy.figures._words import Labels

_BINS = 10
_LEAST_PER_BIN = 5  # estimates
_MOST_POINTS = 101  # distinct truths; more are binned
_SPREAD = (0.05, 0.95)


@styled
def diagonal(
    study: Study,
    *,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    labels: Labels = None,
    style: Style = None,
    ax: Axes | None = None,
    **where: Any,
) -> Figure:
    """Draw each quantifier's mean estimate against the true share, with a band for 90% of its estimates. See `surface`.

    All prevalences are shown, and other factors are fixed, as with ``dataset="spam"``. Many classes are pooled, unless
    ``category`` names one.
    """
    category = where.pop(CATEGORY, None)
    view = pooling_view(study, ["prevalence"], quantifiers, where, labels)
    cells, note = cell_estimates(study, view)
    classes = reader_of(study).requested.scenario.classes_in(cells[0].cell)
    chosen = slice(None) if category is None else [classes.index(one_of(CATEGORY, category, classes))]
    truths = np.concatenate([own.truths[:, chosen].ravel() for own in cells])
    estimates = np.hstack([own.estimates[..., chosen].reshape(len(view.labels), -1) for own in cells])
    is_binned = any(own.cell["prevalence"] == UNIFORM for own in cells) or len(np.unique(truths)) > _MOST_POINTS
    points = np.minimum(truths * _BINS, _BINS - 1).astype(int) if is_binned else truths

    sheet = Sheet(width, style, ax, unfinished_mark(view.cells))
    columns = sheet.columns_for(len(view.labels), most=5)
    titles = [wrapped(view.words.quantifier(label), sheet.inches / columns - 0.3) for label in view.labels]
    height = min((sheet.inches - 0.5) / columns, 2.6) + max(map(text_height, titles))
    panels = sheet.panels(1 if sheet.is_callers else len(titles), columns, height, sharex=True, sharey=True)
    for place, (label, own) in enumerate(zip(view.labels, estimates, strict=True)):
        frame = pd.DataFrame({"truth": truths, "estimate": own, "point": points}).dropna()
        groups = frame[frame.groupby("point").truth.transform("size") >= _LEAST_PER_BIN * is_binned].groupby("point")
        panel, look, at = panels[place % len(panels)], view.styles[label], groups.truth.mean()
        # Within a bin the truths differ too, which is no spread of the estimates.
        errors = (frame.estimate - frame.truth).groupby(frame.point)
        reach = groups.estimate.min(), groups.estimate.max()
        band = [(at + errors.quantile(level)[at.index]).clip(*reach) for level in _SPREAD]
        panel.fill_between(at, *band, color=look["color"], alpha=0.2, linewidth=0)
        panel.plot(at, groups.estimate.mean(), label=label, markevery=max(len(at) // _BINS, 1), **look)
        if not sheet.is_callers:
            panel.set_title(titles[place])
            if at.empty:
                panel.text(0.05, 0.9, "undefined" if frame.empty else "too few", color="0.45")
    for panel in panels:
        panel.plot([0, 1], [0, 1], color="0.45", linewidth=0.6, zorder=0)
        panel.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), aspect="equal")
        panel.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        panel.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
    sheet.label_axes("True share", "Estimate")
    if sheet.is_callers:
        sheet.legend({view.words.quantifier(label): view.styles[label] for label in view.labels})
    of_classes = f"The {len(classes)} classes are pooled." if category is None else f"The class is {category}."
    return sheet.finish(
        "The mean estimate against the true share.",
        "An unbiased quantifier follows the grey diagonal, and the band holds the middle 90% of the errors.",
        f"True shares are sorted into {_BINS} bins of equal width." if is_binned else "",
        of_classes if len(classes) > 1 else "",
        note,
        view.context("kld", on_axes=False),  # a measure that is no mean over the classes
    )
