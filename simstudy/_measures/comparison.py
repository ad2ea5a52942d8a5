"""Comparisons that a quantifier cannot win by giving up, or by biases that cancel.

A mean over the defined estimates leaves out the hard cases. So where one quantifier is undefined more often than
another, it is charged the worst loss for that share of the cell.

The worst loss is the greatest that an estimate in [0, 1] can have, or the cell's greatest if that is more. For a user's
loss, it is the greatest that it gives to an estimate of all for one class. Measures without a paired difference treat
the errors of two quantifiers as independent, which makes more ties.
"""

import json

import numpy as np
import xarray as xr

from simstudy._measures.class_axis import class_axis
from simstudy._measures.measure import Simulated, decisive
from simstudy._measures.registry import measure_named, ranked_by
from simstudy._utils.errors import UntrustedError
from simstudy._utils.types import Array


def undefined_share(summary: xr.Dataset, over: list[str] | None = None) -> xr.DataArray:
    """Return the share of the computed estimates that are undefined, per cell or pooled over some dimensions."""
    undefined, defined = (counts.sum(over) if over else counts for counts in (summary.n_undefined, summary.n_ok))
    return undefined / np.maximum(undefined + defined, 1)


def planned(summary: xr.Dataset) -> xr.DataArray:
    """Count the estimates that were asked for. Only runs that were combined leave cells without any."""
    return summary.n_ok + summary.n_undefined + summary.n_missing


def common_cells(summary: xr.Dataset) -> xr.Variable:
    """Say in which cells every quantifier was run. One that was run in none does not count."""
    was_run = planned(summary).variable > 0
    takes_part = was_run.any([dim for dim in was_run.dims if dim != "quantifier"])
    return (was_run | ~takes_part).all("quantifier") & was_run


def ranking_measure(name: str) -> Simulated:
    """Return the measure whose losses rank the quantifiers for this one."""
    measure = measure_named(name)
    assert isinstance(measure, Simulated)
    return ranking_measure(measure.ranked_by) if measure.ranked_by else measure


def charged_losses(summary: xr.Dataset, name: str | None = None) -> xr.DataArray:
    """Return each quantifier's loss in each cell in which all were run, and any has one. Less is better."""
    measure, axis = ranking_measure(name or ranked_by(summary)), class_axis(summary)
    cells = axis.over_classes(summary)
    loss = measure.losses(cells)  # bare variables need no aligning
    limit = measure.limit(cells, axis.largest_errors(cells))
    computed = np.maximum(cells.variables["n_ok"] + cells.variables["n_undefined"], 1)
    share = (measure.answered(cells) / computed).where(loss.notnull(), 0)
    kept = share / share.max("quantifier")
    worst = np.maximum(loss.where(np.isfinite(loss), 0).max("quantifier"), limit)  # unclipped, a loss may be greater
    charged = (kept * loss.fillna(0) + (1 - kept) * worst).where(common_cells(cells)).transpose(*loss.dims)
    return xr.DataArray(charged, summary.n_ok.coords)


def standings(summary: xr.Dataset, name: str) -> Array:
    """Return what ranks the quantifiers: the average of their charged losses, or NaN for one without any value."""
    measure, cells = ranking_measure(name), class_axis(summary).over_classes(summary)
    has_value = measure.losses(cells).notnull().any([dim for dim in cells.n_ok.dims if dim != "quantifier"])
    return measure.standings(charged_losses(cells, name), cells).variable.where(has_value).values


def ranking(summary: xr.Dataset) -> list[str]:
    order = np.argsort(standings(summary, ranked_by(summary)), kind="stable")
    return [str(summary.quantifier.values[place]) for place in order]


def covariance_of(summary: xr.Dataset, measure: str, labels: list[str]) -> Array:
    """Return the Monte Carlo covariance of some quantifiers' averages. The summary must not be a slice of one."""
    rows = [list(summary.quantifier.values).index(label) for label in labels]
    covariances = json.loads(summary.attrs["overall_covariances"])
    if measure not in covariances:
        raise UntrustedError.of([measure])
    return np.array(covariances[measure], dtype=float)[np.ix_(rows, rows)]


def _paired_difference(summary: xr.Dataset) -> str:
    return "mse_diff" if ranked_by(summary) == "rmse" else f"{ranked_by(summary)}_diff"


def is_paired(summary: xr.Dataset) -> bool:
    return _paired_difference(summary) in summary


def differences(summary: xr.Dataset) -> tuple[xr.DataArray, xr.DataArray]:
    """Return the ranking loss less the baseline's, with its standard error.

    A mean of losses is paired. For the other measures the two errors count as independent, which makes more ties.
    """
    name, paired = ranked_by(summary), _paired_difference(summary)
    if paired in summary:
        return summary[paired], summary[f"{paired}_mcse"]
    cells, baseline = class_axis(summary).over_classes(summary), {"quantifier": summary.attrs["baseline"]}
    losses, errors = xr.DataArray(ranking_measure(name).losses(cells), cells.n_ok.coords), cells[f"{name}_mcse"]
    return losses - losses.sel(baseline, drop=True), np.hypot(errors, errors.sel(baseline, drop=True))  # type: ignore[return-value]


def verdicts(summary: xr.Dataset) -> xr.DataArray:
    """Return -1 where a quantifier's loss is below the baseline's beyond Monte Carlo error, 1 where above, else 0.

    The replications in which both are defined decide. If the charged losses disagree with them, it is a tie.
    """
    difference, error = differences(summary)
    signs = np.sign(difference)
    decided = (abs(difference) > decisive(summary) * error) | np.isinf(difference)
    if summary.attrs["baseline"] in summary.indexes.get("quantifier", ()):  # a user's slice may lack it
        charged = charged_losses(summary)
        decided &= np.sign(charged - charged.sel(quantifier=summary.attrs["baseline"], drop=True)) == signs
    return (decided * signs).where(difference.notnull() & (error.notnull() | np.isinf(difference)))


def tallies(summary: xr.Dataset) -> dict[str, list[int]]:
    """Count the cells in which each quantifier beats, ties with and loses to the baseline."""
    verdict = verdicts(summary)
    return {
        str(label): [int((verdict.sel(quantifier=label) == outcome).sum()) for outcome in (-1, 0, 1)]
        for label in summary.quantifier.values
    }
