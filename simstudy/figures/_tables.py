"""Tables of a study's averages, with the best entries and those that tie with them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from simstudy._errors import InputError, one_of
from simstudy._types import Array
from simstudy._wording import counted
from simstudy.analysis._summary import DECISIVE, MEASURES, OVERALL
from simstudy.figures._table_formats import Entry, Table
from simstudy.figures._view import checked_slice, chosen_labels, factors_of, setting_text, state_note, summary_of

_KEY = "Monte Carlo standard errors are in brackets. Bold: the best, and those within Monte Carlo error of it."
_PUBLISHED = {
    "MS": (0.00650, 0.00129, 0.0289),
    "SCS": (-0.00916, 0.00151, 0.0317),
    "CS (kde)": (0.02565, 0.00302, 0.0473),
}


def _marked(values: Array, covariance: Array, ideal: float | None) -> list[Entry]:
    """Mark the value that is least, or nearest the ideal, and those whose paired difference from it is noise."""
    losses, signs = (
        (values, np.ones(len(values))) if ideal is None else (np.abs(values - ideal), np.sign(values - ideal))
    )
    best, variances = np.nan_to_num(losses, nan=np.inf).argmin(), covariance.diagonal()
    noise = np.sqrt(np.maximum(variances + variances[best] - 2 * signs * signs[best] * covariance[best], 0))
    ties = losses - losses[best] <= DECISIVE * np.nan_to_num(noise) + 1e-15
    return [Entry(*entry) for entry in zip(values.tolist(), np.sqrt(variances).tolist(), ties.tolist(), strict=True)]


def _column(summary: xr.Dataset, measure: str, labels: list[str]) -> list[Entry]:
    rows = [list(summary.quantifier.values).index(label) for label in labels]
    covariance = np.array(json.loads(summary.attrs["overall_covariances"])[measure], dtype=float)[np.ix_(rows, rows)]
    ideal = {"bias": 0, "coverage": summary.attrs.get("interval_level")}.get(measure)
    return _marked(summary[f"overall_{measure}"].values[rows], covariance, ideal)


def table(
    study: Any,
    measures: Sequence[str] | str | None = None,
    *,
    by: str | None = None,
    quantifiers: Sequence[str] | None = None,
    **where: float,
) -> Table:
    """Tabulate measures, averaged over all cells or over those with some factors fixed.

    Parameters
    ----------
    study : Study
    measures : list of str, optional
        Among bias, variance, mse, mae, rae, mse_diff, coverage and width.
    by : str, optional
        A factor whose values each get a column.
    quantifiers : list of str, optional
        The labels to show.
    **where : float
        Values of factors to fix.

    Returns
    -------
    Table
        With the methods ``to_latex``, ``to_markdown`` and ``to_csv``.
    """
    if not hasattr(study, "estimates"):
        raise InputError("A table needs the estimates. Give it what simstudy.open_study returns.")
    summary = summary_of(study)
    where, labels = checked_slice(summary, where), chosen_labels(summary, quantifiers)
    if by in where:
        raise InputError(f"{by} is both fixed and given as by. Choose one.")
    available = [name for name in OVERALL if name in summary]
    if measures is None:
        measures = ["mse"] if by else ["bias", "mse", "coverage", "width"] if "coverage" in summary else available[:4]
    measures = [one_of("measure", name, available) for name in ([measures] if isinstance(measures, str) else measures)]
    levels = (
        [{}]
        if by is None
        else [{by: value} for value in summary[one_of("dimension", by, factors_of(summary))].values.tolist()]
    )
    columns, gaps = {}, set()
    for level in levels:
        part = study._summarise(study._restricted(study._store.requested, where | level)) if where or level else summary
        gaps |= {label for label in labels if part.mse.sel(quantifier=label).isnull().any()}
        for measure in measures:
            name = f"{MEASURES[measure] * (not level or len(measures) > 1)} {setting_text(level)}".strip()
            columns[name] = _column(part, measure, labels)
    what = MEASURES[measures[0]] if len(measures) == 1 else "Measures"
    caption = f"{what} averaged over {counted(part.truth.size, 'cell')}" + f" with {setting_text(where)}" * bool(where)
    caption += f", from {counted(summary.attrs['replications'], 'replication')}. {state_note(summary)} {_KEY}"
    caption += " Biases of opposite sign cancel in the average." * ("bias" in measures and part.truth.size > 1)
    caption += f" Cells without an estimate are left out for {', '.join(sorted(gaps))}." * bool(gaps)
    return Table(
        list(columns), {label: [column[i] for column in columns.values()] for i, label in enumerate(labels)}, caption
    )


def paper_table(errors: Mapping[str, Array], note: str) -> Table:
    """Pool the errors of all test sets as Table 1 does, from a row per prevalence and a column per replication."""
    stack = np.array(list(errors.values()))
    counts = np.isfinite(stack).sum(axis=(1, 2))[:, None]
    columns = []
    with np.errstate(invalid="ignore"):
        centred = stack - (np.nansum(stack, axis=(1, 2))[:, None] / counts)[:, :, None]
        for terms, ideal in ((stack, 0), (centred**2, None), (np.abs(stack), None)):
            means = np.nansum(terms, axis=(1, 2))[:, None] / counts
            influence = (
                np.nansum(terms - means[:, :, None], axis=1) / counts
            )  # a replication's sets share their validation scores
            columns.append(
                _marked(means[:, 0], influence @ influence.T * stack.shape[2] / np.float64(stack.shape[2] - 1), ideal)
            )
    rows = {}
    for i, label in enumerate(errors):
        published = [Entry(value, missing="") for value in _PUBLISHED.get(label, [np.nan] * 3)]
        rows[label] = [*(column[i] for column in columns), *published]
    caption = f"{note} Errors pooled over {stack[0].size:,} test sets. {_KEY} "
    caption += "Publ.: Table 1 of Kloos, Meertens and Karch (2022), on LeQua's reviews; their CS is CS (kde)."
    return Table(["Bias", "Variance", "MAE", "Publ. bias", "Publ. var.", "Publ. MAE"], rows, caption)
