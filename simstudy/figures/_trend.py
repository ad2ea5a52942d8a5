"""The prevalence from group to group."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from simstudy._utils.types import Array
from simstudy.figures._sheet import Sheet
from simstudy.figures._style import BLUE, GREY, RING, VERMILION, styled, text_width, wrapped
from simstudy.figures._view import CROSS

_MOST_TICKS = 24
_LONGEST_NAME = 24  # characters
_MOST_CLASSES = 12  # that are drawn
_CHANGE = "Change from the group before"
_MANY = 60  # groups, whose marks are then drawn finer


class Trend(NamedTuple):
    column: str
    groups: Sequence[str]
    classes: Sequence[str]  # empty where there is one share, that of the positives
    estimates: Array  # by group, by the value and its interval's ends, and by class
    changes: Array  # the same, from each group to the next
    stand_ins: Array  # whether a group has another quantifier's estimate
    misfits: Array  # whether its scores fit no mixture of the classes
    level: float


@styled
def trend_figure(trend: Trend, note: str = "") -> Figure:
    """One share has its changes below it. Of many, each has a row, with its changes on the right."""
    count, commonest = len(trend.groups), np.argsort(-np.nansum(trend.estimates[:, 0], axis=0), kind="stable")
    shown, per_class = np.sort(commonest[:_MOST_CLASSES]), min(count, 2)
    if len(shown) < len(commonest):
        note += f". These are the {len(shown)} commonest of {len(commonest)} classes."
    sheet, columns = Sheet("double", None, note=note), per_class if trend.classes else 1
    panels = sheet.panels(per_class * len(shown), columns, 1.2 if trend.classes else 1.9, sharex=True)
    entries: dict[str, Any] = {}
    for row, place in enumerate(shown):
        of_shares, *of_changes = panels[row * per_class : (row + 1) * per_class]
        entries |= _draw_shares(of_shares, trend, trend.estimates[:, :, place])
        of_shares.set_ylabel(wrapped(_shortened(trend.classes[place]), 1.1) if trend.classes else "Share of positives")
        for panel in of_changes:
            entries |= _draw_changes(panel, trend, trend.changes[:, :, place])
    if trend.classes:
        for panel, title in zip(panels[:columns], ["Share of the class", _CHANGE], strict=False):
            panel.set_title(title)
    elif count > 1:
        panels[1].set_ylabel(_CHANGE)
    ticks = range(0, count, math.ceil(count * columns / _MOST_TICKS))
    names = [_shortened(trend.groups[place]) for place in ticks]
    widest = max(map(text_width, names))
    is_crowded = len(ticks) * (widest + 0.08) > sheet.panel_width
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    for panel in panels[-columns:]:
        panel.set_xticks(ticks, names, **slant)
        panel.set(xlabel=_shortened(trend.column), xlim=(-0.5, count - 0.5))
    sheet.grow(0.7 * widest if is_crowded else 0)
    sheet.legend(entries)
    return sheet.finish()


def _draw_shares(panel: Any, trend: Trend, estimates: Array) -> dict[str, Any]:
    """Return the entries for the legend."""
    places = np.arange(len(estimates))
    panel.errorbar(places, *_bars(estimates), color=BLUE, marker="o", linewidth=0.6, **_fineness(trend))
    entries: dict[str, Any] = {f"Estimate, with its {100 * trend.level:g}% interval": {"color": BLUE, "marker": "o"}}
    marks = {"By another quantifier": (trend.stand_ins, RING), "Fits no mixture: do not trust": (trend.misfits, CROSS)}
    for name, (chosen, mark) in marks.items():
        if chosen.any():
            panel.plot(places[chosen], estimates[chosen, 0], **mark)
            entries[name] = mark
    return entries


def _draw_changes(panel: Any, trend: Trend, changes: Array) -> dict[str, Any]:
    """Return the entries for the legend."""
    places, doubtful = np.arange(len(changes)) + 1, trend.misfits[1:] | trend.misfits[:-1]
    panel.plot(places[doubtful], changes[doubtful, 0], **CROSS)
    is_clear = (changes[:, 1] > 0) | (changes[:, 2] < 0)
    kinds = {
        "Change whose interval leaves out 0": (is_clear, {"color": VERMILION, "marker": "s"}),
        "Change whose interval holds 0": (~is_clear, {"color": GREY, "marker": "s", "markerfacecolor": "white"}),
    }
    entries = {}
    for name, (chosen, look) in kinds.items():
        if chosen.any():
            entries[name] = look | {"linestyle": "none"}
            panel.errorbar(places[chosen], *_bars(changes[chosen]), **entries[name], **_fineness(trend))
    panel.axhline(0, color="black", linewidth=0.5, zorder=1)
    return entries


def _fineness(trend: Trend) -> dict[str, Any]:
    return {"markersize": 1.5, "elinewidth": 0.4} if len(trend.groups) > _MANY else {"elinewidth": 0.9}


def _bars(rows: Array) -> tuple[Array, Array]:
    """Return the values and how far their intervals reach. A plug-in's own interval need not hold its estimate."""
    values, lows, highs = rows.T
    return values, np.maximum([values - lows, highs - values], 0)


def _shortened(name: str) -> str:
    name = " ".join(name.split())
    kept = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:kept]}…{name[-kept:]}"
