"""Tables of a study's averages, with the best entries and those that tie with them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from simstudy._results.comparison import standings, undefined_share
from simstudy._results.measures import DECISIVE, MEASURES
from simstudy._results.overall import OVERALL
from simstudy._results.study import Study, reader_of
from simstudy._results.wording import CHARGE_NOTE, counted
from simstudy._utils.errors import InputError, one_of
from simstudy._utils.types import Array
from simstudy.figures._option_axes import NOT_TRIED, OptionAxes
from simstudy.figures._table_formats import Entry, Table
from simstudy.figures._view import dimensions_of, factors_of, selection, setting_text, state_note, summary_of

_KEY = "Monte Carlo standard errors are in brackets. Bold: the best, and those within Monte Carlo error of it."
_TITLES = MEASURES | {"abs_bias": "Absolute bias"}
_RANKED_BY = {"bias": "abs_bias", "mse_diff": "mse"}
_BIAS_NOTE = " Biases of opposite sign cancel in the average, so bold goes by the mean of their sizes."
_BLANK = Entry(np.nan, missing="")
_PUBLISHED = {
    "MS": (0.00650, 0.00129, 0.0289),
    "SCS": (-0.00916, 0.00151, 0.0317),
    "CS (kde)": (0.02565, 0.00302, 0.0473),
}


def _marked(values: Array, losses: Array, covariance: Array, signs: Array | float = 1.0) -> list[bool]:
    """Mark the least loss, and those whose paired difference from it is noise. `signs` turn values into losses."""
    signs, variances = np.broadcast_to(signs, values.shape), covariance.diagonal()
    best = np.nan_to_num(losses, nan=np.inf, posinf=np.inf).argmin()
    with np.errstate(all="ignore"):
        noise = np.sqrt(np.maximum(variances + variances[best] - 2 * signs * signs[best] * covariance[best], 0))
        margin = DECISIVE * np.nan_to_num(noise, posinf=0) + 1e-15
        return ((losses - losses[best] <= margin) & np.isfinite(values)).tolist()


def _entries(values: Array, covariance: Array, marks: list[bool]) -> list[Entry]:
    errors = np.sqrt(covariance.diagonal())
    return [Entry(*entry) for entry in zip(values.tolist(), errors.tolist(), marks, strict=True)]


def _column(summary: xr.Dataset, measure: str, labels: list[str]) -> list[Entry]:
    rows = [list(summary.quantifier.values).index(label) for label in labels]
    covariances = json.loads(summary.attrs["overall_covariances"])
    own, ranked = (
        np.array(covariances[name], dtype=float)[np.ix_(rows, rows)]
        for name in (measure, _RANKED_BY.get(measure, measure))
    )
    values = summary[f"overall_{measure}"].values[rows]
    signs = np.sign(values - summary.attrs["interval_level"]) if measure == "coverage" else 1.0
    losses = standings(summary.isel(quantifier=rows), measure)
    return _entries(values, own, _marked(values, losses, ranked, signs))


def _with_undefined(table: Table, shares: Array, place: int) -> Table:
    """Show the share of each row's estimates that its numbers leave out."""
    if not shares.any():
        table.caption += " No estimate is undefined."
        return table
    table.columns.insert(place, "Undefined share")
    for entries, share in zip(table.rows.values(), shares.tolist(), strict=True):
        entries.insert(place, Entry(share))
    table.caption += f" The averages leave out undefined estimates. {CHARGE_NOTE}"
    return table


def _default_measures(summary: xr.Dataset) -> list[str]:
    measures = ["bias", "mse", "coverage", "width"] if "coverage" in summary else ["bias", "variance", "mse", "mae"]
    if summary.truth.size > 1:
        measures.append("abs_bias")
    return measures


def table(
    study: Study,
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
        Among bias, abs_bias (the mean over cells of its size), variance, mse, mae, rae, mse_diff, coverage and width.
    by : str, optional
        A factor, or a quantifier's option that varies, whose values each get a column.
    quantifiers : list of str, optional
        The labels to show. A base label stands for all its variants.
    **where : float
        Values of factors or options to fix.

    Returns
    -------
    Table
        With the methods ``to_latex``, ``to_markdown`` and ``to_csv``.
    """
    if not isinstance(study, Study):
        raise InputError("A table needs the estimates. Give it what simstudy.open_study returns.")
    summary = summary_of(study)
    if by in where:
        raise InputError(f"{by} is both fixed and given as by. Choose one.")
    labels, where = selection(summary, quantifiers, where)
    available = [name for name in OVERALL if f"overall_{name}" in summary]
    if measures is None:
        measures = ["mse"] if by else _default_measures(summary.sel(where))
    measures = [one_of("measure", name, available) for name in ([measures] if isinstance(measures, str) else measures)]
    is_by_option = by is not None and one_of("dimension", by, dimensions_of(summary)) not in factors_of(summary)
    options = OptionAxes(summary, labels, [by] if by and is_by_option else [])
    levels: list[dict[str, Any]] = [{}]
    if by is not None:
        levels = [{by: value} for value in options.levels.get(by) or summary[by].values.tolist()]
    columns, part = {}, None
    for level in levels:
        cells = where if is_by_option else where | level
        if part is None or not is_by_option:
            part = reader_of(study).summary(cells) if cells else summary
        sources = [own.sel(level if is_by_option else {}).item() for own in options.sources.values()]
        for measure in measures:
            entries = dict(zip(labels, _column(part, measure, labels), strict=True)) | {NOT_TRIED: _BLANK}
            title = "" if level and len(measures) == 1 else _TITLES[measure]
            columns[f"{title} {setting_text(level)}".strip()] = [entries[label] for label in sources]
    assert part is not None
    caption = _caption(summary, measures, part.truth.size, where)
    if by and is_by_option:
        caption += f" All values of {by} compete for it, and a row for which it does not vary repeats one number."
    if "bias" in measures and part.truth.size > 1:
        caption += _BIAS_NOTE
    rows = {line: [column[i] for column in columns.values()] for i, line in enumerate(options.sources)}
    shown = summary.sel({name: [value] for name, value in where.items()})
    return _with_undefined(Table(list(columns), rows, caption), _undefined_shares(shown, options), len(columns))


def _caption(summary: xr.Dataset, measures: Sequence[str], cells: int, where: Mapping[str, Any]) -> str:
    what = _TITLES[measures[0]] if len(measures) == 1 else "Measures"
    caption = f"{what} averaged over {counted(cells, 'cell')}"
    if where:
        caption += f" with {setting_text(where)}"
    return f"{caption}, from {counted(summary.attrs['replications'], 'replication')}. {state_note(summary)} {_KEY}"


def _undefined_shares(summary: xr.Dataset, options: OptionAxes) -> Array:
    """Pool each row's estimates."""
    counts, everything = summary[["n_undefined", "n_ok"]], [*factors_of(summary), "quantifier"]
    of_rows = (sorted(set(sources.values.flat) - {NOT_TRIED}) for sources in options.sources.values())
    return np.array([undefined_share(counts.sel(quantifier=labels), everything).item() for labels in of_rows])


def _pooled(terms: Array) -> tuple[Array, Array]:
    """Return each quantifier's mean, and the means' covariance. A replication's sets share their validation scores."""
    counts, replications = np.isfinite(terms).sum(axis=(1, 2)), terms.shape[2]
    means = np.nansum(terms, axis=(1, 2)) / counts
    influence = np.nansum(terms - means[:, None, None], axis=1) / counts[:, None]
    return means, influence @ influence.T * replications / np.float64(replications - 1)


@np.errstate(all="ignore")
def paper_table(errors: Mapping[str, Array], note: str) -> Table:
    """Pool the errors of all test sets as Table 1 does, from a row per prevalence and a column per replication."""
    stack = np.array(list(errors.values()))
    defined = np.isfinite(stack)
    counts = defined.sum(axis=(1, 2))
    given_up = (defined.sum(axis=2).max(axis=0).sum() - counts) / stack[0].size  # charged an error of 1
    signs = np.sign(np.nansum(stack, axis=2, keepdims=True))
    centred = stack - _pooled(stack)[0][:, None, None]
    columns = []
    for terms, ranked in ((stack, stack * signs), (centred**2, centred**2), (np.abs(stack), np.abs(stack))):
        (values, covariance), (losses, ranked_covariance) = _pooled(terms), _pooled(ranked)
        marks = _marked(values, (1 - given_up) * losses + given_up, ranked_covariance)
        columns.append(_entries(values, covariance, marks))
    rows = {}
    for i, label in enumerate(errors):
        published = [Entry(value, missing="") for value in _PUBLISHED.get(label, [np.nan] * 3)]
        rows[label] = [*(column[i] for column in columns), *published]
    on_bias = _BIAS_NOTE if stack.shape[1] > 1 else ""
    caption = f"{note} Errors pooled over {stack[0].size:,} test sets. {_KEY}{on_bias} "
    caption += "Publ.: Table 1 of Kloos, Meertens and Karch (2022), on LeQua's reviews; their CS is CS (kde)."
    table = Table(["Bias", "Variance", "MAE", "Publ. bias", "Publ. var.", "Publ. MAE"], rows, caption)
    return _with_undefined(table, 1 - counts / stack[0].size, len(columns))
