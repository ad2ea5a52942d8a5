"""Comparisons that a quantifier cannot win by giving up, or by biases that cancel.

A mean over the defined estimates leaves out the hard cases. So where one quantifier is undefined more often than
another, it is charged the worst loss for that share of the cell.
"""

import json

import numpy as np
import xarray as xr

from simstudy._results.class_views import over_classes
from simstudy._results.measures import DECISIVE
from simstudy._utils.types import Array


def undefined_share(summary: xr.Dataset, over: list[str] | None = None) -> xr.DataArray:
    """Return the share of the computed estimates that are undefined, per cell or pooled over some dimensions."""
    undefined, defined = (counts.sum(over) if over else counts for counts in (summary.n_undefined, summary.n_ok))
    return undefined / np.maximum(undefined + defined, 1)


def _cell_losses(summary: xr.Dataset, measure: str) -> tuple[xr.Variable, xr.Variable | float]:
    """Return the loss, and the most that it can be for clipped estimates. Bare variables spare aligning them."""
    summary = over_classes(summary)
    own, truth = summary.variables, summary.variables["truth"]
    farthest = xr.ufuncs.maximum(truth, 1 - truth)
    if measure == "coverage":
        return abs(own["coverage"] - summary.attrs["interval_level"]), 1.0
    if measure == "width":
        return own["width"], 1.0
    if "classes" in summary.attrs:
        return _vector_losses(summary, measure)
    if measure == "rae":
        smoothing = 0.5 / own["n_test"].to_base_variable()
        return own["rae"], farthest * (1 / (truth + smoothing) + 1 / (1 - truth + smoothing)) / 2
    if measure in ("bias", "abs_bias"):
        return own["abs_bias"], farthest
    if measure in ("mae", "rmse"):
        return own[measure], farthest
    squared = {"variance": "variance", "mse": "mse", "mse_diff": "mse"}
    return own[squared[measure]], farthest**2


def _vector_losses(summary: xr.Dataset, measure: str) -> tuple[xr.Variable, xr.Variable | float]:
    """Two vectors of shares differ by at most 2 in all, and a smoothed share is at least about 1/(2n)."""
    own, classes = summary.variables, summary.attrs["classes"]
    name = {"bias": "abs_bias", "mse_diff": "mse"}.get(measure, measure)
    twice_n = 2 * own["n_test"].to_base_variable()
    limits = {"rmse": (2 / classes) ** 0.5, "nmd": 1.0, "kld": np.log(twice_n + 1), "rae": twice_n / classes + 1}
    return own[name], limits.get(name, 2 / classes)


def charged_losses(summary: xr.Dataset, measure: str) -> xr.DataArray:
    """Return each quantifier's loss in each cell in which any of them has one. Less is better."""
    loss, limit = _cell_losses(summary, measure)
    defined, undefined = summary.variables["n_ok"], summary.variables["n_undefined"]
    answered = defined - summary.variables["n_no_interval"] if measure == "width" else defined
    share = (answered / np.maximum(defined + undefined, 1)).where(loss.notnull(), 0)
    kept = share / share.max("quantifier")
    worst = np.maximum(loss.where(np.isfinite(loss), 0).max("quantifier"), limit)  # unclipped, a loss may be greater
    charged = (kept * loss.fillna(0) + (1 - kept) * worst).transpose(*loss.dims)
    return xr.DataArray(charged, summary.n_ok.coords)


def standings(summary: xr.Dataset, measure: str) -> Array:
    """Return what ranks the quantifiers: the mean charged loss, or NaN for one without any value."""
    cells = [dim for dim in summary.n_ok.dims if dim != "quantifier"]
    has_value = _cell_losses(summary, measure)[0].notnull().any(cells)
    charged = charged_losses(summary, measure).variable
    return (charged.sum(cells) / charged.count(cells)).clip(min=0).where(has_value).values


def log_standings(summary: xr.Dataset) -> xr.DataArray:
    """Return what ranks MSE ratios: the mean logarithm of the charged ratio, over the cells where neither is 0."""
    charged = charged_losses(summary, "mse")
    logs = xr.ufuncs.log(charged.where(charged > 0))
    logs = logs - logs.sel(quantifier=summary.attrs["baseline"], drop=True)
    cells = [dim for dim in logs.dims if dim != "quantifier"]
    return logs.sum(cells) / logs.count(cells)


def relative_standings(summary: xr.Dataset) -> xr.DataArray:
    """Return what ranks relative MSEs: the mean charged MSE, over the baseline's mean MSE."""
    charged = charged_losses(summary, "mse")
    cells = [dim for dim in charged.dims if dim != "quantifier"]
    baseline = summary.overall_mse.sel(quantifier=summary.attrs["baseline"], drop=True)
    return charged.sum(cells) / charged.count(cells) / baseline


def covariance_of(summary: xr.Dataset, measure: str, labels: list[str]) -> Array:
    """Return the Monte Carlo covariance of some quantifiers' averages. The summary must not be a slice of one."""
    rows = [list(summary.quantifier.values).index(label) for label in labels]
    return np.array(json.loads(summary.attrs["overall_covariances"])[measure], dtype=float)[np.ix_(rows, rows)]


def verdicts(summary: xr.Dataset) -> xr.DataArray:
    """Return -1 where a quantifier's MSE is below the baseline's beyond Monte Carlo error, 1 where above, else 0.

    The replications in which both are defined decide. If the charged losses disagree with them, it is a tie.
    """
    signs = np.sign(summary.mse_diff)
    decided = (abs(summary.mse_diff) > DECISIVE * summary.mse_diff_mcse) | np.isinf(summary.mse_diff)
    if summary.attrs["baseline"] in summary.indexes.get("quantifier", ()):  # a user's slice may lack it
        charged = charged_losses(summary, "mse")
        decided &= np.sign(charged - charged.sel(quantifier=summary.attrs["baseline"], drop=True)) == signs
    return (decided * signs).where(summary.mse_diff.notnull())
