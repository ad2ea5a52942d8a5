"""Comparisons that a quantifier cannot win by giving up, or by biases that cancel.

A mean over the defined estimates leaves out the hard cases. So where one quantifier is undefined more often than
another, it is charged the worst loss for that share of the cell.
"""

import json

import numpy as np
import xarray as xr

from simstudy._measures.class_axis import class_axis
from simstudy._measures.measure import DECISIVE, Simulated
from simstudy._measures.registry import simulated
from simstudy._utils.types import Array


def undefined_share(summary: xr.Dataset, over: list[str] | None = None) -> xr.DataArray:
    """Return the share of the computed estimates that are undefined, per cell or pooled over some dimensions."""
    undefined, defined = (counts.sum(over) if over else counts for counts in (summary.n_undefined, summary.n_ok))
    return undefined / np.maximum(undefined + defined, 1)


def ranking_measure(name: str) -> Simulated:
    """Return the measure whose losses rank the quantifiers for this one."""
    measures = simulated()
    return measures[measures[name].ranked_by or name]


def charged_losses(summary: xr.Dataset, name: str) -> xr.DataArray:
    """Return each quantifier's loss in each cell in which any of them has one. Less is better."""
    measure, axis = ranking_measure(name), class_axis(summary)
    cells = axis.over_classes(summary)
    loss, limit = measure.losses(cells), measure.worst(axis.largest_errors(cells))  # bare variables need no aligning
    computed = np.maximum(cells.variables["n_ok"] + cells.variables["n_undefined"], 1)
    share = (measure.answered(cells) / computed).where(loss.notnull(), 0)
    kept = share / share.max("quantifier")
    worst = np.maximum(loss.where(np.isfinite(loss), 0).max("quantifier"), limit)  # unclipped, a loss may be greater
    charged = (kept * loss.fillna(0) + (1 - kept) * worst).transpose(*loss.dims)
    return xr.DataArray(charged, summary.n_ok.coords)


def standings(summary: xr.Dataset, name: str) -> Array:
    """Return what ranks the quantifiers: the average of their charged losses, or NaN for one without any value."""
    measure, cells = ranking_measure(name), class_axis(summary).over_classes(summary)
    has_value = measure.losses(cells).notnull().any([dim for dim in cells.n_ok.dims if dim != "quantifier"])
    return measure.standings(charged_losses(cells, name), cells).variable.where(has_value).values


def ranking(summary: xr.Dataset) -> list[str]:
    return [str(summary.quantifier.values[q]) for q in np.argsort(standings(summary, "mse"), kind="stable")]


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


def tallies(summary: xr.Dataset) -> dict[str, list[int]]:
    """Count the cells in which each quantifier beats, ties with and loses to the baseline."""
    verdict = verdicts(summary)
    return {
        str(label): [int((verdict.sel(quantifier=label) == outcome).sum()) for outcome in (-1, 0, 1)]
        for label in summary.quantifier.values
    }
