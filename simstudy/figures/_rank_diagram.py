"""The quantifiers' mean ranks, with lines that link those which cannot be told apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy._measures.rank_tests import LEVEL, cell_ranks, told_apart
from simstudy._results.study import Study
from simstudy._results.wording import CHARGE_NOTE, counted
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.figures import _notes as notes
from simstudy.figures._sheet import Sheet
from simstudy.figures._style import BLUE, SKY, Style, styled
from simstudy.figures._view import check_has_estimates, part_of, selection, summary_of
from simstudy.figures._words import Labels, Words

_MEAN = {"color": BLUE, "marker": "o", "linestyle": "none", "markersize": 4.5}
_SPREAD = {"color": SKY, "linewidth": 1.2}
_LINK: Any = {"color": "black", "linewidth": 0.6, "marker": "o", "markersize": 2.4}
_LINK_START: Any = _LINK | {"markersize": 4, "markerfacecolor": "white", "markeredgewidth": 0.7}
_ON_LINKS = (
    "A line from a quantifier's open circle has a dot at each later one for which it is not, because the two are too "
    "close or the criteria disagree."
)


def _links(apart: Array) -> list[list[int]]:
    """Return each place with the later ones that it is not told from, if any. These need not be its neighbours."""
    links = [[first, *(first + 1 + np.flatnonzero(~apart[first, first + 1 :])).tolist()] for first in range(len(apart))]
    return [link for link in links if len(link) > 1]


def _lanes(links: list[list[int]]) -> list[int]:
    """Put each link in the first lane where it overlaps no other."""
    ends: dict[int, int] = {}
    lanes = []
    for link in links:
        lanes.append(next(lane for lane in range(len(links)) if ends.get(lane, -1) < link[0]))
        ends[lanes[-1]] = link[-1]
    return lanes


@styled
def mean_ranks(
    study: Study,
    *,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    labels: Labels = None,
    style: Style = None,
    ax: Axes | None = None,
    **where: float,
) -> Figure:
    """Draw each quantifier's mean rank by MSE over the cells, with Holm-corrected paired comparisons. See `surface`.

    Two quantifiers differ if Wilcoxon's signed-rank test on the cells' log MSE says so, and their mean RMSE also
    differs beyond Monte Carlo error. The greater p-value counts, and the level is 5% for all pairs together.
    """
    check_has_estimates(study)
    words = Words(summary_of(study), labels)
    shown, where = selection(summary_of(study), quantifiers, where)
    if len(shown) < 2:
        raise InputError("Ranks need two quantifiers or more. Add one.")
    part = part_of(study, where)
    ranks = cell_ranks(part, shown)
    if not len(ranks):
        raise InputError("No quantifier has an estimate in these cells, so there are no ranks. Choose other cells.")
    order = np.argsort(ranks.mean(axis=0), kind="stable")
    ranks, shown = ranks[:, order], [shown[place] for place in order]
    means, rows = ranks.mean(axis=0), np.arange(len(shown))

    sheet = Sheet(width, style, ax, notes.unfinished_mark(part))
    panel = sheet.rows([words.quantifier(label) for label in shown])
    panel.hlines(rows, *np.quantile(ranks, [0.25, 0.75], axis=0), **_SPREAD)  # type: ignore[arg-type]
    panel.plot(means, rows, label="mean rank", **_MEAN)  # type: ignore[arg-type]
    links = _links(told_apart(part, shown))
    lanes, unit = _lanes(links), len(shown) / sheet.inches  # ranks per inch, roughly
    last_lane = max(lanes, default=0)
    lane_width = min(0.12, 0.5 * sheet.inches / (last_lane + 1))
    for row, mean in enumerate(means):
        panel.text(len(shown) + 0.6 * unit, row, f"{mean:.2f}", ha="right", va="center")
    for link, lane in zip(links, lanes, strict=True):
        at = 1 - unit * (0.2 + lane_width * (last_lane - lane))
        panel.plot([at] * len(link), link, label="link", **_LINK)
        panel.plot(at, link[0], **_LINK_START)
    ticks = ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]).tick_values(1, len(shown))
    panel.set_xticks([1, *(tick for tick in ticks if 1 < tick <= len(shown))])
    panel.set_xlim(1 - unit * (0.35 + lane_width * last_lane), len(shown) + 0.65 * unit)
    if not sheet.is_callers:
        panel.spines["bottom"].set_bounds(1, len(shown))
    panel.hlines(rows, panel.get_xlim()[0], len(shown), color="0.9", linewidth=0.5, zorder=0)
    panel.set_xlabel(f"Rank by {words.measure('mse')} (1 is best)")
    entries = {words.measure("rank"): _MEAN, "Middle half of the cells": _SPREAD}
    sheet.legend(entries | ({"Order not established": _LINK} if links else {}))
    return sheet.finish(
        f"Mean rank by mean squared error (MSE) over {counted(len(ranks), 'cell')}; the numbers give the means.",
        "The order of two is established if it is borne out both by Wilcoxon's signed-rank test on the cells' log MSE",
        "and by a paired test of their mean root MSE against Monte Carlo error, with Holm's correction at",
        f"{LEVEL:.0%} over all pairs.",
        _ON_LINKS if links else "That holds for every pair.",
        CHARGE_NOTE if part.n_undefined.sel(quantifier=shown).any() else "",
        notes.setting_note(part, words),
        notes.state_note(part),
        words.glossary(shown),
    )
