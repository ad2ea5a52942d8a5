"""One column of a table: each quantifier's average of a measure, with the best and those that tie with it."""

import numpy as np
import xarray as xr

from simstudy._measures.comparison import covariance_of, ranking_measure, standings, tallies
from simstudy._measures.measure import DECISIVE, mean_over_cells
from simstudy._measures.rank_tests import cell_ranks
from simstudy._measures.registry import MEASURES, simulated
from simstudy._utils.types import Array
from simstudy.figures._table_cells import Entry

TALLIES = ("beats", "ties", "loses")


def table_measures(summary: xr.Dataset) -> list[str]:
    """Those that are not simulated get a plain mean, without a standard error or a best."""
    averages = [name for name in simulated() if f"overall_{name}" in summary]
    return [*averages, "rank", *TALLIES, *(name for name in MEASURES if name in summary and name not in simulated())]


@np.errstate(all="ignore")
def marked(values: Array, losses: Array, covariance: Array, signs: Array | float = 1.0) -> list[bool]:
    """Mark the least loss, and those whose paired difference from it is noise. `signs` turn values into losses."""
    best = int(np.nan_to_num(losses, nan=np.inf, posinf=np.inf).argmin())
    variances = covariance.diagonal()
    signs = np.broadcast_to(signs, variances.shape)
    noise = np.sqrt(np.maximum(variances + variances[best] - 2 * signs * signs[best] * covariance[best], 0))
    margins = DECISIVE * np.nan_to_num(noise, posinf=0) + 1e-15
    return ((losses - losses[best] <= margins) & np.isfinite(values)).tolist()


def entries_of(values: Array, errors: Array, marks: list[bool]) -> list[Entry]:
    return [Entry(*entry) for entry in zip(values.tolist(), errors.tolist(), marks, strict=True)]


@np.errstate(all="ignore")
def column_of(summary: xr.Dataset, measure: str, labels: list[str]) -> list[Entry]:
    """The summary must be of the table's own cells, and no slice of a larger one."""
    shown = summary.sel(quantifier=labels)
    if measure in TALLIES:
        counts, baseline = tallies(summary), summary.attrs["baseline"]
        outcome = TALLIES.index(measure)
        return [Entry(np.nan, missing="") if label == baseline else Entry(counts[label][outcome]) for label in labels]
    if measure == "rank":
        return _rank_entries(shown, labels)
    if measure not in simulated():
        return [Entry(value) for value in mean_over_cells(shown[measure]).values.tolist()]
    values, errors = shown[f"overall_{measure}"].values, shown[f"overall_{measure}_mcse"].values
    ranked = ranking_measure(measure)
    covariance, signs = covariance_of(summary, ranked.name, labels), ranked.signs(values, summary)
    compared = summary if ranked.is_ratio else shown  # a ratio needs the baseline, which may not be shown
    losses = standings(compared, measure)[compared.indexes["quantifier"].get_indexer(labels)]
    return entries_of(values, errors, marked(values, losses, covariance, signs))


def _rank_entries(shown: xr.Dataset, labels: list[str]) -> list[Entry]:
    """A mean rank has no standard error, so only the least is marked."""
    ranks = cell_ranks(shown, labels)
    if not len(ranks):
        return [Entry(np.nan)] * len(labels)
    means = ranks.mean(axis=0)
    return entries_of(means, np.full(len(labels), np.nan), (means == means.min()).tolist())
