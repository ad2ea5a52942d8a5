"""The figures of Kloos, Meertens and Karch (2022), and Forman's threshold policies, for any scores."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.figures._captions import general
from simstudy.figures._sheet import Sheet
from simstudy.figures._style import BLUE, GREY, ORANGE, VERMILION, Style, line_styles, styled, wrapped
from simstudy.quantifiers import SCS, T50, TAC, TMAX, TX, evaluate_thresholds
from simstudy.quantifiers._batch import Batch
from simstudy.quantifiers._common.inputs import as_scores
from simstudy.quantifiers._internals import batch_of, curves_of
from simstudy.quantifiers._numerics.rates import EMPIRICAL, rate_table

_MOST_DOTS = 400
_MOST_POINTS = 6000
_SMOOTH: Any = {"color": "black", "linewidth": 0.9}
_KEPT: Any = {"color": BLUE, "marker": "o", "linestyle": "none", "markersize": 1.8, "markeredgewidth": 0}
_DISCARDED: Any = {"color": ORANGE, "marker": "x", "linestyle": "none", "markersize": 2.2, "markeredgewidth": 0.5}
_END: Any = {"color": GREY, "linestyle": "--", "linewidth": 0.7}
_NO_ERROR: Any = _END | {"color": "black"}
_BIAS: Any = {"color": "black", "linewidth": 1.2}
_TRUTH: Any = {"color": VERMILION, "linestyle": ":", "linewidth": 1.1}
_ADJUSTED_KEY = {
    "Smooth curve": _SMOOTH,
    "Kept by MS": _KEPT | {"markersize": 4},
    "Discarded": _DISCARDED | {"markersize": 4},
    "Ends of the region": _END,
}
_THRESHOLD = "Threshold 𝜃"
_ON_SWEEPS = (
    "Median Sweep (MS) takes the median of the kept values, where the true and the false positive rate differ by more "
    "than 1/4. The continuous sweeps average the smooth curve over the region where they do."
)


def _labelled(val_pos: ArrayLike, val_neg: ArrayLike) -> tuple[Array, Array]:
    pos, neg = as_scores(val_pos, "positives' scores"), as_scores(val_neg, "negatives' scores")
    return np.r_[pos, neg], np.arange(len(pos) + len(neg)) < len(pos)


def _thinned(scores: Array, most: int = _MOST_DOTS) -> Array:
    return scores[:: math.ceil(len(scores) / most)]


def _above(scores: Array, thresholds: Array) -> Array:
    return 1 - scores.searchsorted(thresholds) / len(scores)


def _smooth_curves(sweep: SCS, batch: Batch) -> tuple[Array, list[Array], Array]:
    """Return a grid of thresholds, tpr, fpr and C on it, and the parts of the region."""
    *curves, regions = curves_of(sweep, batch)
    low, high = 0, 1
    if not batch.validation.unit:
        low = min(scores.min() for scores in batch.samples)
        high = max(scores.max() for scores in batch.samples)
    grid = np.linspace(low, high, 501)
    return grid, [curve.at(grid[None])[0] for curve in curves], regions.parts(0)


def _draw_adjusted(panel: Axes, sweep: SCS, batch: Batch) -> None:
    grid, (tpr, fpr, count), parts = _smooth_curves(sweep, batch)
    table = rate_table(batch.validation, EMPIRICAL)
    at = _thinned(batch.test[0])
    places = table.thresholds[0].searchsorted(at)
    step_tpr, step_fpr = table.tpr[0, places], table.fpr[0, places]
    with np.errstate(all="ignore"):
        steps = (_above(batch.test[0], at) * table.scale - step_fpr) / (step_tpr - step_fpr)
        smooth = np.where(np.abs(tpr - fpr) > 1e-3, (count - fpr) / (tpr - fpr), np.nan)
    kept = step_tpr - step_fpr > table.limit(0.25)
    panel.plot(at[~kept], steps[~kept], label="discarded", **_DISCARDED)
    panel.plot(at[kept], steps[kept], label="kept", **_KEPT)
    panel.plot(grid, smooth, label="smooth", **_SMOOTH)
    for end in parts.ravel():
        panel.axvline(end, **_END)
    panel.set_ylim(-0.25, 1.25)


@styled
def sweep_anatomy(
    val_pos: ArrayLike,
    val_neg: ArrayLike,
    test: ArrayLike,
    *,
    width: str = "double",
    note: str = "",
    style: Style = None,
) -> Figure:
    """Draw Figure 1: tpr, fpr, the count and the adjusted count, as step values under smooth curves.

    Parameters
    ----------
    val_pos, val_neg, test : array_like
        The scores.
    width : {"double", "single"}
        Two journal columns, or one.
    note : str
        A line above the figure.
    style : str or path, optional
        A matplotlib style, or its file.

    Returns
    -------
    matplotlib.figure.Figure
    """
    sweep = SCS().fit_scores(*_labelled(val_pos, val_neg))
    batch = batch_of(sweep, test)
    sheet = Sheet(width, style, note=note)
    axes = sheet.panels(4, 2, 1.3 if sheet.is_narrow else 1.9, sharex=True)
    grid, curves, _ = _smooth_curves(sweep, batch)
    samples = (batch.validation.pos[0], batch.validation.neg[0], batch.test[0])
    names = ("True positive rate", "False positive rate", "Count")
    for panel, curve, scores, name in zip(axes, curves, samples, names, strict=False):
        panel.plot(_thinned(scores), _above(scores, _thinned(scores)), **_KEPT | {"color": "0.6", "markersize": 2.6})
        panel.plot(grid, curve, label="smooth", **_SMOOTH)
        panel.set_ylabel(name)
    _draw_adjusted(axes[3], sweep, batch)
    titles = ("(a) Positives", "(b) Negatives", "(c) Test scores", "(d) Sweep")
    for place, (panel, title) in enumerate(zip(axes, titles, strict=True)):
        panel.set(title=title, xlabel=_THRESHOLD if place > 1 else "", ylabel=panel.get_ylabel() or "Adjusted count")
    sheet.legend({"Step values": _KEPT | {"color": "0.6", "markersize": 4}} | _ADJUSTED_KEY)
    return sheet.finish(
        "How a sweep works.",
        "The share of scores at or above a threshold among (a) the validation positives, (b) the",
        "validation negatives and (c) the test scores, as step values and as a smooth curve, and (d) the adjusted",
        "count that follows from them.",
        general(_ON_SWEEPS),
    )


@styled
def adjusted_counts(
    val_pos: ArrayLike,
    val_neg: ArrayLike,
    tests: Sequence[ArrayLike],
    truths: Sequence[float] | None = None,
    *,
    width: str = "double",
    note: str = "",
    style: Style = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw Figure 3: the adjusted count of each of `tests`, with its true prevalence. See `sweep_anatomy`."""
    if not 0 < len(tests) <= 36 or (truths is not None and len(truths) != len(tests)):
        raise InputError("Give 1 to 36 test sets, and one true prevalence for each or none.")
    sweep = SCS().fit_scores(*_labelled(val_pos, val_neg))
    columns = min(len(tests), 3)
    sheet = Sheet(width, style, ax, note)
    axes = sheet.panels(len(tests), columns, 0.95 if sheet.is_narrow else 1.5, sharex=True, sharey=True)
    for place, (panel, test) in enumerate(zip(axes, tests, strict=True)):
        _draw_adjusted(panel, sweep, batch_of(sweep, test))
        if truths is not None:
            panel.axhline(truths[place], label="truth", **_TRUTH)
            panel.set_title(f"𝛼 = {truths[place]:.3g}")
    sheet.label_axes(_THRESHOLD, "Adjusted count")
    sheet.legend(_ADJUSTED_KEY | ({} if truths is None else {"True prevalence 𝛼": _TRUTH}))
    return sheet.finish("The adjusted count against the threshold, with a panel per test set.", general(_ON_SWEEPS))


def _local_line(x: Array, y: Array, grid: Array, bandwidth: float = 0.05) -> Array:
    """Smooth by local linear regression; NaN where there are no points near."""
    fitted = np.full(len(grid), np.nan)
    for place, centre in enumerate(grid):
        weights = np.exp(-0.5 * ((x - centre) / bandwidth) ** 2)
        if weights.sum() > 2:
            x_mean, y_mean = np.average(x, weights=weights), np.average(y, weights=weights)
            slope = weights @ ((x - x_mean) * y) / (weights @ (x - x_mean) ** 2 + 1e-9)
            fitted[place] = y_mean + slope * (centre - x_mean)
    return fitted


@styled
def estimates_against_truth(
    truth: ArrayLike, estimates: Mapping[str, ArrayLike], *, width: str = "double", note: str = "", style: Style = None
) -> Figure:
    """Draw Figure 2: per label, its estimates and its errors against the truth. See `sweep_anatomy`."""
    true = as_scores(truth, "true prevalences")
    if not estimates or any(np.shape(values) != true.shape for values in estimates.values()):
        raise InputError(f"Give each quantifier's label with {len(true)} estimates, one per true prevalence.")
    sheet = Sheet(width, style, note=note)
    axes = sheet.panels(2 * len(estimates), len(estimates), 1.0 if sheet.is_narrow else 1.75, sharex=True, sharey="row")
    top, bottom = axes[: len(estimates)], axes[len(estimates) :]
    grid = np.linspace(true.min(), true.max(), 51)
    styles = line_styles(estimates)
    shown = np.random.default_rng(0).permutation(len(true))[:_MOST_POINTS]
    for above, below, (label, given) in zip(top, bottom, estimates.items(), strict=True):
        values = np.asarray(given, dtype=float)
        dots = styles[label] | {
            "linestyle": "none",
            "markersize": 1.6,
            "markeredgewidth": 0,
            "alpha": 0.8 if len(true) < 500 else 0.35,
        }
        errors = values - true
        defined = np.isfinite(values)
        above.plot(true[shown], values[shown], **dots)
        above.plot([0, 1], [0, 1], **_NO_ERROR)
        below.plot(true[shown], errors[shown], **dots)
        below.axhline(0, **_NO_ERROR)
        below.plot(grid, _local_line(true[defined], errors[defined], grid), label="bias", **_BIAS)
        title = label if defined.all() else f"{label} ({(~defined).sum()} undefined)"
        above.set_title(wrapped(title, sheet.panel_width - 0.1))
        below.set_xlabel(wrapped("True prevalence", sheet.panel_width))
    top[0].set_ylabel("Estimate")
    bottom[0].set_ylabel("Error")
    sheet.legend({"No error": _NO_ERROR, "Smoothed bias": _BIAS})
    return sheet.finish(
        "Estimates (top) and their errors (bottom) against the true prevalence, with a dot per test set.",
        f"The dots are a random {_MOST_POINTS:,} of the {len(true):,} sets." if len(true) > _MOST_POINTS else "",
        "The bias is smoothed by local linear regression.",
    )


@styled
def threshold_policies(
    val_pos: ArrayLike,
    val_neg: ArrayLike,
    *,
    width: str = "double",
    note: str = "",
    style: Style = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw fpr and 1 - tpr against θ, and mark the choices of TAC, TX, TMAX and T50. See `sweep_anatomy`."""
    scores, labels = _labelled(val_pos, val_neg)
    thresholds, tprs, fprs = (_thinned(values, 2000) for values in evaluate_thresholds(labels, scores))
    sheet = Sheet(width, style, ax, note)
    (panel,) = sheet.panels(1, 1, 1.7 if sheet.is_narrow else 2.2)
    entries: dict[str, Any] = {
        "False positive rate": {"color": "black"},
        "False negative rate": {"color": "0.55", "linewidth": 1.6},
    }
    for values, look in zip((fprs, 1 - tprs), entries.values(), strict=True):
        panel.plot(thresholds, values, drawstyle="steps-pre", **look)
    policies = {"TAC": TAC(), "TX": TX(), "TMAX": TMAX(), "T50": T50()}
    for place, (name, look) in enumerate(line_styles(policies).items()):
        threshold = policies[name].get_best_thresholds(labels, scores)[0]  # type: ignore[attr-defined]
        panel.plot([threshold] * 2, [0, 1 - 0.07 * place], markevery=[1], label=name, **look)
        entries[f"{name} ({threshold:.3g})"] = look
    sheet.label_axes(_THRESHOLD, "Error rate")
    sheet.legend(entries)
    return sheet.finish(
        "The two error rates of a validation set against the threshold, and the threshold that each policy chooses.",
        "TAC takes 0.5, TX equal rates, TMAX their least sum, and T50 a false negative rate of one half.",
    )
