"""A plan's figure: the error against the validation size."""

from collections.abc import Mapping

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from simstudy._advice.label_search import Search
from simstudy.figures._sheet import Sheet
from simstudy.figures._style import RING, line_styles, styled

_TARGET = {"color": "black", "linewidth": 0.7}
_LEAST_SHOWN = 100  # the axis reaches down to the target over this
_SPREAD = 0.1  # of the ideal points, which would otherwise hide each other


@styled
def error_by_size(searches: Mapping[str, Search], note: str = "") -> Figure:
    """Draw each size that was tried and, in a narrow panel beside them, the error with an ideal validation set."""
    goal = next(iter(searches.values())).goal
    sheet = Sheet("double", None, note=note)
    by_size, ideal = sheet.panels(2, 2, 3.0, sharey=True, width_ratios=[8, 1])
    entries, errors = {}, [goal.half_width]
    lowest = goal.half_width / _LEAST_SHOWN
    places = np.linspace(-_SPREAD, _SPREAD, len(searches) + 2)[1:-1]
    for (label, search), look, place in zip(searches.items(), line_styles(searches).values(), places, strict=True):
        sizes, least = sorted(search.tried), search.least_size
        half_widths = [max(search.tried[size].half_width, lowest) for size in sizes]
        at_best = max(search.ideal.half_width, lowest)
        by_size.plot(sizes, half_widths, **look)
        ideal.plot(place, at_best, **look)
        if least is not None:
            by_size.plot(least, half_widths[sizes.index(least)], **RING | {"color": look["color"]})
        entries[f"{label}: {'none' if least is None else f'{least:,}'}"] = look
        errors += [*half_widths, at_best]
    for panel in sheet.axes:
        panel.axhline(goal.half_width, zorder=1, **_TARGET)
    shown = [error for error in errors if error < np.inf]
    all_sizes = [size for search in searches.values() for size in search.tried]
    by_size.set(xlim=(min(all_sizes) / 1.5, max(10, 1.5 * max(all_sizes))))
    by_size.set(ylim=(min(shown) / 1.3, max(1.3 * max(shown), 3 * min(shown))))  # wide enough for two ticks
    by_size.set(xscale="log", yscale="log")
    by_size.set_xlabel("Labelled items in the validation set")
    by_size.set_ylabel(f"Half-width that holds {100 * goal.level:g}% of the errors")
    by_size.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    for axis in (by_size.xaxis, by_size.yaxis):
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
        axis.set_minor_formatter(ticker.NullFormatter())
    ideal.set(xlim=(-_SPREAD, _SPREAD), xticks=[0], xticklabels=["Ideal"])
    entries[f"Target, {goal.half_width:g}"] = _TARGET
    if any(search.least_size for search in searches.values()):
        entries["Least size"] = RING
    if lowest in errors:
        by_size.set_title(f"Smaller half-widths are drawn at {lowest:g}", loc="right")
    sheet.legend(entries)
    return sheet.finish()
