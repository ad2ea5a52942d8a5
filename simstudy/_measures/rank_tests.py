"""The quantifiers' mean ranks over the cells, and which of them can be told apart."""

import itertools

import numpy as np
import xarray as xr
from scipy import stats

from simstudy._measures.comparison import charged_losses, covariance_of, standings
from simstudy._utils.types import Array

LEVEL = 0.05  # for all pairs together
_DIGITS = 9  # of a loss's logarithm; what differs beyond them is rounding


def _log_losses(summary: xr.Dataset, labels: list[str]) -> Array:
    """Return the charged MSE by cells and quantifiers, without the cells in which none has an estimate."""
    losses = charged_losses(summary.sel(quantifier=labels), "mse").transpose(..., "quantifier").values
    losses = losses.reshape(-1, len(labels))
    limits = np.finfo(float)
    return np.log(losses[~np.isnan(losses).any(axis=1)].clip(limits.tiny, limits.max)).round(_DIGITS)


def cell_ranks(summary: xr.Dataset, labels: list[str]) -> Array:
    """Rank the quantifiers by MSE within each cell, from 1 for the best. Those that tie share their ranks."""
    return stats.rankdata(_log_losses(summary, labels), axis=1)


def holm(p_values: Array) -> Array:
    """Adjust p-values, so that the chance of any false finding among them is at most the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return adjusted.clip(max=1)


@np.errstate(all="ignore")
def told_apart(summary: xr.Dataset, labels: list[str]) -> Array:
    """Say for each pair whether it differs. The summary must not be a slice of one.

    Cells share their draws, so one run of luck can favour a quantifier in all of them, which Wilcoxon's test would take
    for a finding. So a pair must also differ in mean RMSE, beyond the Monte Carlo error of whole replications. Both
    tests must favour the one with the better mean rank.
    """
    losses = _log_losses(summary, labels)
    mean_ranks = stats.rankdata(losses, axis=1).mean(axis=0)
    means, covariance = standings(summary.sel(quantifier=labels), "rmse"), covariance_of(summary, "rmse", labels)
    pairs = list(itertools.combinations(range(len(labels)), 2))
    p_values = np.ones(len(pairs))
    for place, (i, j) in enumerate(pairs):
        differences = losses[:, i] - losses[:, j]
        direction = np.sign(mean_ranks[i] - mean_ranks[j])
        differences = direction * differences[differences != 0]
        if not differences.any():
            continue
        p_values[place] = 2 * stats.wilcoxon(differences, alternative="greater", method=_method(differences)).pvalue
        if np.isfinite(means[[i, j]]).all():  # otherwise one has no estimates, or overflows, which is no luck
            noise = np.sqrt(max(covariance[i, i] + covariance[j, j] - 2 * covariance[i, j], 0))
            beyond_noise = 2 * stats.norm.sf(direction * (means[i] - means[j]) / noise)
            p_values[place] = max(p_values[place], np.nan_to_num(beyond_noise, nan=1))
    apart = np.zeros((len(labels), len(labels)), dtype=bool)
    for (i, j), adjusted in zip(pairs, holm(p_values), strict=True):
        apart[i, j] = apart[j, i] = adjusted < LEVEL
    return apart


def _method(differences: Array) -> str:
    """SciPy's own choice is a slow permutation test for small samples with ties."""
    return "exact" if len(differences) <= 50 else "asymptotic"
