"""The quantifiers' mean ranks, with lines that link those which cannot be told apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy._measures.comparison import ranking_measure
from simstudy._measures.rank_tests import LEVEL, ranks_of
from simstudy._results.pairwise import Compared, compared
from simstudy._results.wording import CHARGE_NOTE, combined_note
from simstudy._utils.types import Array
from simstudy.figures import _notes as notes
from simstudy.figures._captions import general
from simstudy.figures._critical_difference import draw_diagram, unjoined_pairs
from simstudy.figures._numbers import listing, number
from simstudy.figures._sheet import Sheet
from simstudy.figures._style import BLUE, SKY, Style, styled
from simstudy.figures._view import (
    StudyOrSummary,
    part_of,
    selected,
    summary_of,
    varying,
)
from simstudy.figures._words import Labels, Words

_MEAN = {"color": BLUE, "marker": "o", "linestyle": "none", "markersize": 4.5}
_SPREAD = {"color": SKY, "linewidth": 1.2}
_LINK: Any = {"color": "black", "linewidth": 0.6, "marker": "o", "markersize": 2.4}
_LINK_START: Any = _LINK | {"markersize": 4, "markerfacecolor": "white", "markeredgewidth": 0.7}
_ON_LINKS = (
    "A line from a quantifier's open circle has a dot at each later one with which its order is not established, "
    "because the two are too close or the criteria disagree."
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
    study: StudyOrSummary,
    measure: str | None = None,
    *,
    over: str | None = None,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    labels: Labels = None,
    style: Style = None,
    ax: Axes | None = None,
    **where: float,
) -> Figure:
    """Draw each quantifier's mean rank, with Holm-corrected paired comparisons at 5% for all pairs. See `surface`.

    The measure is by default that of ``rank_by``. With several datasets, this is the critical-difference diagram:
    ranks are within each dataset, and the tests are those of `Study.tests`. `over` can name another factor for that.

    Otherwise ranks are within each cell. Two quantifiers then differ if Wilcoxon's signed-rank test on the logarithms
    of the cells' losses says so, and their mean loss also differs beyond Monte Carlo error. For the MSE, that mean is
    of the RMSE. The greater p-value counts. The second test is needed because cells share their draws, so that one
    run of luck could pass the first in all of them. The result speaks of this grid, and not of problems outside it.
    """
    source, shown, where = selected(study, quantifiers, where)
    words, part = Words(summary_of(source), labels), part_of(source, where)
    comparison = compared(part, shown, measure, over)
    ranks = ranks_of(comparison.tests.losses)
    order = np.argsort(ranks.mean(axis=0), kind="stable")
    shown, apart = [shown[place] for place in order], comparison.tests.apart[np.ix_(order, order)]
    sheet = Sheet(width, style, ax, notes.unfinished_mark(part))
    over = comparison.over
    draw = _over_cells if over is None else _over_units
    sentences = draw(sheet, comparison, [words.quantifier(label) for label in shown], ranks[:, order], apart, words)
    averaged = [name for name in varying(part) if name != comparison.over] if over else []
    return sheet.finish(
        f"Mean rank by {words.within_sentence(comparison.measure, in_full=True)} over {comparison.units}.",
        "The numbers give the means.",
        f"Within each, losses are averaged over {listing(map(words.the, averaged))}." if averaged else "",
        *sentences,
        general(CHARGE_NOTE) if part.n_undefined.sel(quantifier=shown).any() else "",
        general(combined_note(source.summary)) if over is None else "",
        notes.setting_note(part, words),
        notes.state_note(part),
        words.glossary(shown),
    )


def _over_units(
    sheet: Sheet, comparison: Compared, names: list[str], ranks: Array, apart: Array, words: Words
) -> list[str]:
    draw_diagram(sheet, names, ranks.mean(axis=0), apart, f"Mean rank by {words.within_sentence(comparison.measure)}")
    friedman, unjoined = comparison.tests.friedman, [f"{names[i]} from {names[j]}" for i, j in unjoined_pairs(apart)]
    return [
        f"A bar joins quantifiers that Wilcoxon's signed-rank test does not tell apart, with Holm's correction at "
        f"{LEVEL:.0%} over all pairs.",
        f"Nor does it tell {listing(unjoined, 20)}." if unjoined else "",
        "" if np.isnan(friedman) else f"Friedman's test for all having one mean rank gives p = {number(friedman, 2)}.",
        comparison.power_note,
    ]


def _over_cells(
    sheet: Sheet, comparison: Compared, names: list[str], ranks: Array, apart: Array, words: Words
) -> list[str]:
    means, rows, title = ranks.mean(axis=0), np.arange(len(names)), words.within_sentence(comparison.measure)
    panel = sheet.rows(names)
    panel.hlines(rows, *np.quantile(ranks, [0.25, 0.75], axis=0), **_SPREAD)  # type: ignore[arg-type]
    panel.plot(means, rows, label="mean rank", **_MEAN)  # type: ignore[arg-type]
    links = _links(apart)
    lanes, unit = _lanes(links), len(names) / sheet.inches  # ranks per inch, roughly
    last_lane = max(lanes, default=0)
    lane_width = min(0.12, 0.5 * sheet.inches / (last_lane + 1))
    for row, mean in enumerate(means):
        panel.text(len(names) + 0.6 * unit, row, f"{mean:.2f}", ha="right", va="center")
    for link, lane in zip(links, lanes, strict=True):
        at = 1 - unit * (0.2 + lane_width * (last_lane - lane))
        panel.plot([at] * len(link), link, label="link", **_LINK)
        panel.plot(at, link[0], **_LINK_START)
    ticks = ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]).tick_values(1, len(names))
    panel.set_xticks([1, *(tick for tick in ticks if 1 < tick <= len(names))])
    panel.set_xlim(1 - unit * (0.35 + lane_width * last_lane), len(names) + 0.65 * unit)
    if not sheet.is_callers:
        panel.spines["bottom"].set_bounds(1, len(names))
    panel.hlines(rows, panel.get_xlim()[0], len(names), color="0.9", linewidth=0.5, zorder=0)
    panel.set_xlabel(f"Rank by {title} (1 is best)")
    entries = {words.measure("rank"): _MEAN, "Middle half of the cells": _SPREAD}
    sheet.legend(entries | ({"Order not established": _LINK} if links else {}))
    in_cells = f"log {title}" if ranking_measure(comparison.measure).never_negative else title
    averaged = f"root {title}" if comparison.measure == "mse" else title
    return [
        general(
            "The order of two mean ranks is established if it is borne out both by Wilcoxon's signed-rank test on the "
            f"cells' {in_cells} and by a paired test of their mean {averaged} against Monte Carlo error, with Holm's "
            f"correction at {LEVEL:.0%} over all pairs."
        ),
        _ON_LINKS if links else "The order of every pair is established.",
    ]
