"""The prevalence from group to group."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from simstudy._utils.types import Array
from simstudy.figures._sheet import Sheet
from simstudy.figures._style import BLUE, GREY, RING, VERMILION, styled, text_width
from simstudy.figures._view import CROSS

_MOST_TICKS = 24
_LONGEST_NAME = 24  # characters
_MANY = 60  # groups, whose marks are then drawn finer


class Trend(NamedTuple):
    column: str
    groups: Sequence[str]
    estimates: Array  # a row per group: the value, and its interval's ends
    changes: Array  # the same, from each group to the next
    stand_ins: Array  # whether a group has another quantifier's estimate
    misfits: Array  # whether its scores fit no mixture of the classes
    level: float


@styled
def trend_figure(trend: Trend, note: str = "") -> Figure:
    sheet = Sheet("double", None, note=note)
    count = len(trend.groups)
    panels = sheet.panels(min(count, 2), 1, 1.9, sharex=True)
    fine = {"markersize": 1.5, "elinewidth": 0.4} if count > _MANY else {"elinewidth": 0.9}
    places = np.arange(count)
    panels[0].errorbar(places, *_bars(trend.estimates), color=BLUE, marker="o", linewidth=0.6, **fine)
    panels[0].set_ylabel("Share of positives")
    entries: dict[str, Any] = {f"Estimate, with its {100 * trend.level:g}% interval": {"color": BLUE, "marker": "o"}}
    marks = {"By another quantifier": (trend.stand_ins, RING), "Fits no mixture: do not trust": (trend.misfits, CROSS)}
    for name, (chosen, mark) in marks.items():
        if chosen.any():
            panels[0].plot(places[chosen], trend.estimates[chosen, 0], **mark)
            entries[name] = mark
    if count > 1:
        doubtful = trend.misfits[1:] | trend.misfits[:-1]
        panels[1].plot(places[1:][doubtful], trend.changes[doubtful, 0], **CROSS)
        is_clear = (trend.changes[:, 1] > 0) | (trend.changes[:, 2] < 0)
        kinds = {
            "Change whose interval leaves out 0": (is_clear, {"color": VERMILION, "marker": "s"}),
            "Change whose interval holds 0": (~is_clear, {"color": GREY, "marker": "s", "markerfacecolor": "white"}),
        }
        for name, (chosen, look) in kinds.items():
            if chosen.any():
                panels[1].errorbar(places[1:][chosen], *_bars(trend.changes[chosen]), linestyle="none", **look, **fine)
                entries[name] = look | {"linestyle": "none"}
        panels[1].axhline(0, color="black", linewidth=0.5, zorder=1)
        panels[1].set_ylabel("Change from the group before")
    ticks = places[:: math.ceil(count / _MOST_TICKS)]
    names = [_shortened(trend.groups[place]) for place in ticks]
    widest = max(map(text_width, names))
    is_crowded = len(ticks) * (widest + 0.08) > sheet.panel_width
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    panels[-1].set_xticks(ticks, names, **slant)
    panels[-1].set(xlabel=_shortened(trend.column), xlim=(-0.5, count - 0.5))
    sheet.grow(0.7 * widest if is_crowded else 0)
    sheet.legend(entries)
    return sheet.finish()


def _bars(rows: Array) -> tuple[Array, Array]:
    """Return the values and their arms. A plug-in's own interval need not hold its estimate."""
    values, lows, highs = rows.T
    return values, np.maximum([values - lows, highs - values], 0)


def _shortened(name: str) -> str:
    name = " ".join(name.split())
    kept = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:kept]}…{name[-kept:]}"
