"""The weight that each sweep gives to each threshold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy._config.figure_options import check_labels
from simstudy._utils.errors import one_of
from simstudy.figures._captions import general
from simstudy.figures._numbers import listing, number
from simstudy.figures._sheet import Sheet
from simstudy.figures._style import Style, line_styles, styled
from simstudy.figures._words import Labels
from simstudy.quantifiers import WeightedSweep
from simstudy.theory import sweep_weights

WEIGHED = ("MS", "CS", "SCS", "SORD", "FMM", "EDy")
_DRAWN_OPTIONS = {"min_gap": 0.25, "weights": "curve"}
_WITH_GAP = ("MS", "CS", "SCS")
_MEDIANS = ("MS", "SORD", "FMM")


def has_drawn_weights(options: Mapping[str, Any]) -> bool:
    """Say whether one of `WEIGHED`, with these options, has the weights that the figure gives it."""
    return all(options.get(name, default) == default for name, default in _DRAWN_OPTIONS.items())


@styled
def threshold_weights(
    pos: Any,
    neg: Any,
    *,
    prevalences: Sequence[float] = (0.1, 0.5, 0.9),
    n_test: int = 250,
    n_val: int | None = None,
    val_prevalence: float = 0.5,
    quantifiers: Sequence[str] = WEIGHED,
    sweeps: Mapping[str, WeightedSweep] | None = None,
    width: str = "double",
    note: str = "",
    labels: Labels = None,
    style: Style = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the weights of sweeps, beside those that give the least variance. MS, CS and SCS have a gap of 1/4.

    Parameters
    ----------
    pos, neg : Family or frozen scipy.stats distribution
    prevalences : list of float
        One panel each.
    n_test, n_val, val_prevalence
        As for `simstudy.theory.predict`.
    quantifiers : list of str
        Some of the six that are drawn by default.
    sweeps : dict, optional
        Your own weighted sweeps, by name. Each is drawn with its own options.
    width : {"double", "single"}
    note : str
        A line above the figure.
    labels, style, ax
        As for `surface`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    own = dict(sweeps or {})
    built_in = [one_of("quantifier", name, WEIGHED) for name in quantifiers if name not in own]
    shown = [*built_in, *own]
    known = [*shown, *(name for name in WEIGHED if name in (labels or {})), "prevalence"]
    names = {name: name for name in shown} | check_labels("labels", labels or {}, known)
    sheet = Sheet(width, style, ax, note)
    columns = 1 if sheet.is_narrow else sheet.columns_for(len(prevalences))
    axes = sheet.panels(len(prevalences), columns, 1.5 if sheet.is_narrow else 2.3, sharex=True, sharey=True)
    looks = line_styles(shown) | {"optimal": {"color": "black", "linewidth": 1.4}}
    drawn, undrawn = [], set()
    for panel, prevalence in zip(axes, prevalences, strict=True):
        weights = sweep_weights(
            pos, neg, prevalence=prevalence, n_test=n_test, n_val=n_val, val_prevalence=val_prevalence, sweeps=own
        )
        for k, (name, look) in enumerate(looks.items()):
            panel.plot(weights["threshold"], weights[name], label=name, markevery=(7 * k, 50), **look)
            drawn.append(np.nan_to_num(weights[name]))
        undrawn |= {name for name in own if np.isnan(weights[name]).all()}
        panel.set_title(f"{names.get('prevalence', 'Prevalence 𝛼')} = {number(prevalence)}")
        if np.isnan(weights["SCS"]).all():
            panel.text(0.5, 0.5, "no region", transform=panel.transAxes, ha="center")
    top = 2 * np.quantile(drawn, 0.99, axis=1).max()
    has_spikes = np.max(drawn) > top > 0  # where a density jumps, the optimal weight is a point mass
    if has_spikes:
        axes[0].set_ylim(max(np.min(drawn), -top) - 0.03 * top, top)
    sheet.label_axes("Threshold 𝜃", "Weight (density)")
    sheet.legend({names.get(name, "Least variance"): look for name, look in looks.items()})
    with_gap, medians = (listing(names[name] for name in built_in if name in kind) for kind in (_WITH_GAP, _MEDIANS))
    return sheet.finish(
        "The weight that each sweep gives, in large samples, to the adjusted count at each threshold, beside the "
        "weights that give the least variance.",
        f"For {with_gap}, only thresholds count where the true and the false positive rate differ by over 1/4."
        if with_gap
        else "",
        *(f"For {names[name]}, the minimum gap is {number(sweep.min_gap)}." for name, sweep in own.items()),
        general(f"For {medians}, the weight is how often the median falls at a threshold.") if medians else "",
        f"Theory gives no weights for {listing(names[name] for name in sorted(undrawn))}." if undrawn else "",
        "Spikes are cut off." if has_spikes else "",
    )
