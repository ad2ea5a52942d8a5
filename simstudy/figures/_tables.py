"""Tables of a study's averages, over all cells or by one or two factors."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from simstudy._measures.class_axis import class_axis
from simstudy._measures.comparison import is_paired, undefined_share
from simstudy._measures.measure import decisive
from simstudy._measures.own_losses import own_losses_in
from simstudy._measures.registry import PREDICTED, losses_in, measure_named, ranked_by, simulated
from simstudy._results.pairwise import datasets_in, dimension_named
from simstudy._results.wording import CHARGE_NOTE, cells_in, combined_note, random_shares_note
from simstudy._utils.errors import InputError, one_of
from simstudy._utils.text import counted
from simstudy._utils.types import Array
from simstudy.figures import _notes as notes
from simstudy.figures._captions import caption_part, general, joined
from simstudy.figures._numbers import listing, number
from simstudy.figures._option_axes import NOT_TRIED, OptionAxes
from simstudy.figures._presentation import presentation_of
from simstudy.figures._table_cells import IN_BRACKETS, UNDEFINED_SHARE, Entry, Heading
from simstudy.figures._table_columns import TALLIES, column_of, is_simulated, rank_entries, table_measures
from simstudy.figures._table_formats import Table
from simstudy.figures._view import (
    StudyOrSummary,
    auc_factors,
    check_axis,
    factors_of,
    is_by_class,
    part_of,
    selected,
    summary_of,
    varying,
)
from simstudy.figures._words import Labels, Words

MAX_COLUMNS = 400
BIAS_NOTE = general("Biases of opposite sign cancel in the average, so bold goes by the mean of their sizes.")
_ON_ENDS = general(
    "At a prevalence of 0 or 1, clipping can all but remove an error; such cells weigh heavily in the geometric mean."
)
_OF_ONE_CLASS = ("bias", "abs_bias", "variance", "coverage", "width")
_BLANK = Entry(np.nan, missing="")
_Setting = Mapping[str, Any]


def key_note(errors: float) -> str:
    bold = f"the best, and those whose paired difference from it is within {errors} standard errors."
    explained = caption_part(f"Bold: {bold}", "Bold: the best, and its ties.", [f"In tables, bold marks {bold}"])
    return joined(IN_BRACKETS, explained)


def with_undefined(table: Table, shares: Array, place: int) -> Table:
    """Show the share of each row's estimates that its numbers leave out."""
    if not shares.any():
        table._extend_caption(caption_part("No estimate is undefined."))
        return table
    table.columns.insert(place, "Undefined share")
    table._headings["Undefined share"] = Heading(UNDEFINED_SHARE, "Undefined")
    for entries, share in zip(table.rows.values(), shares.tolist(), strict=True):
        entries.insert(place, Entry(share))
    # Without this, a bold entry that is the greatest of its column would look like a misprint.
    penalty = caption_part(
        CHARGE_NOTE, "Undefined estimates are left out, but count against being best.", [CHARGE_NOTE]
    )
    table._extend_caption(general("The averages leave out undefined estimates."), penalty)
    return table


def _default_measures(cells: xr.Dataset, by: list[str], by_class: bool) -> list[str]:
    if by:
        return ["bias" if by_class else ranked_by(cells)]
    if by_class:
        return [name for name in _OF_ONE_CLASS if name in cells]
    measures = ["bias", "mse", "coverage", "width"] if "coverage" in cells else ["bias", "variance", "mse", "mae"]
    biases = cells.truth.size * class_axis(cells).length
    measures += ["abs_bias"] if biases > 1 or random_shares_note(cells) else []
    return [*measures, ranked_by(cells), *own_losses_in(cells), *(["seconds"] if "seconds" in cells else [])]


def _with_average(name: str, summary: xr.Dataset) -> str:
    """Put the size of the bias in place of a bias that has no average, as those of the classes sum to 0."""
    measure = simulated().get(name)
    return measure.ranked_by if measure and not class_axis(summary).has_average(measure) else name


def _as_list(given: Sequence[str] | str | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or []))


def table(
    study: StudyOrSummary,
    measures: Sequence[str] | str | None = None,
    *,
    by: Sequence[str] | str | None = None,
    quantifiers: Sequence[str] | None = None,
    labels: Labels = None,
    **where: float,
) -> Table:
    """Tabulate measures, averaged over all cells or over those with some factors fixed.

    Parameters
    ----------
    study : Study or xarray.Dataset
        A study, or the summary that `combine_studies` returns.
    measures : list of str, optional
        Any measure of the summary; "mse_ratio" gets the geometric mean. Also "relative_mse", the mean MSE over the
        baseline's; "rank", the mean rank by the study's ``rank_by``; and "beats", "ties" and "loses", which count cells
        against the baseline. With many classes "bias" stands for "abs_bias", unless ``category`` is fixed or in `by`.
    by : str or list of str, optional
        One or two factors, whose values each get a column. An option that varies, or "auc", can stand for one. One
        measure by "dataset" is printed as papers have it, with a row per dataset and the mean ranks below.
    quantifiers : list of str, optional
        The labels to show. A base label stands for all its variants.
    labels : dict, optional
        Your own text for factors, options, measures and quantifiers, by their names.
    **where : float
        Values of factors or options to fix.

    Returns
    -------
    Table
        With the methods ``to_latex``, ``to_markdown``, ``to_csv`` and ``to_frame``.

    Notes
    -----
    Entries have only the digits that their standard error justifies. The best of a column is bold, with those whose
    paired difference from it is within 1.96 standard errors. "Best" allows for undefined estimates, so it need not be
    the least number shown. A mean rank has no standard error, so only the least is bold.
    """
    by_class = is_by_class(summary_of(study, by_class=True), _as_list(measures), [*_as_list(by), *where])
    source, shown, where = selected(study, quantifiers, where, by_class)
    summary = summary_of(source, by_class)
    by = [check_axis(summary, dimension_named(summary, name)) for name in _as_list(by)]
    if len(by) > 2:
        raise InputError(f"by={by} has too many factors. Give one or two, and fix the others.")
    if both := where.keys() & by:
        raise InputError(f"{min(both)} is both fixed and given as by. Choose one.")
    cells = summary.sel({name: [value] for name, value in where.items()})
    words = Words(summary_of(study, by_class).assign_attrs(summary.attrs), labels).given(notes.fixed_values(cells))
    if measures is None:
        measures = _default_measures(cells, by, by_class)
    if not by_class:
        measures = [_with_average(name, summary) for name in _as_list(measures)]
    known = [*table_measures(summary), *(["bias"] if by_class else [])]
    measures = [one_of("measure", name, known) for name in _as_list(measures)]
    if not measures:
        raise InputError(f"measures is empty. Choose from: {', '.join(table_measures(summary))}.")
    options = OptionAxes(summary, shown, [name for name in by if name not in (*factors_of(summary), "auc")])
    levels = {name: _levels(cells, name, by, options) for name in by}
    if (count := len(measures) * math.prod(map(len, levels.values()))) > MAX_COLUMNS:
        raise InputError(f"That makes {count:,} columns; the limit is {MAX_COLUMNS}. Fix a factor instead.")

    @cache
    def part(fixed: tuple[tuple[str, Any], ...], unclipped: bool) -> xr.Dataset:
        return part_of(source, dict(fixed), unclipped)

    @cache
    def entries(fixed: tuple[tuple[str, Any], ...], measure: str) -> dict[str, Entry]:
        column = column_of(part(fixed, measure_named(measure).is_unclipped), measure, shown)
        return dict(zip(shown, column, strict=True)) | {NOT_TRIED: _BLANK}

    headings, columns = {}, []
    for values in itertools.product(*levels.values()):
        setting, fixed = dict(zip(by, values, strict=True)), dict(where)
        for name, value in setting.items():
            fixed |= levels[name][value]
        of_options = {name: setting[name] for name in options.levels}
        sources = [own.sel(of_options).item() for own in options.sources.values()]
        for measure in measures:
            headings[_column_name(measure, setting, len(measures))] = _heading(measure, setting, words)
            columns.append([entries(tuple(fixed.items()), measure)[label] for label in sources])
    is_turned = by == [datasets_in(summary)] and len(measures) == 1 and _can_rank(measures[0]) and not by_class
    if is_turned:
        headings[words.measure("rank")] = _heading("rank", {}, words)
        columns.append(rank_entries(cells, shown, measures[0], by[0]))
    rows = {line: [column[i] for column in columns] for i, line in enumerate(options.sources)}
    averaged = [name for name in varying(cells) if name not in fixed]
    caption = _caption(cells, measures, by, averaged, options, words, shown)
    names = {line: words.quantifier(line) for line in rows}
    of_measures = (
        entry
        for own, column in zip(headings.values(), columns, strict=True)
        if is_simulated(own.measure)
        for entry in column
    )
    if len({math.isnan(entry.error) for entry in of_measures if math.isfinite(entry.value)}) > 1:
        single = "An entry has no standard error if some of its estimates come from a single replication."
        caption = joined(caption, general(single))
    if is_turned:
        caption = joined(caption, "Ranks are within each dataset, from 1 for the best.")
    made = Table(list(headings), rows, caption, _headings=headings, _names=names, _is_turned=is_turned)
    return with_undefined(made, _undefined_shares(cells, options), len(columns))


def _can_rank(name: str) -> bool:
    return is_simulated(name) and not (measure_named(name).paired or measure_named(name).is_ratio)


def _levels(cells: xr.Dataset, name: str, by: list[str], options: OptionAxes) -> dict[Any, _Setting]:
    """Map each value of one of `by` to the factors that it fixes."""
    if name in options.levels:
        return {value: {} for value in options.levels[name]}
    if name in cells.dims:
        return {value: {name: value} for value in cells[name].values.tolist()}
    factor, *others = auc_factors(cells, {})
    if others or factor in by:
        raise InputError(f"auc cannot head the columns, as it varies with {[factor, *others][-1]}. Fix that factor.")
    values = cells[factor].values.tolist()
    areas = cells.auc.values.ravel().tolist()
    if len({number(area, 3) for area in areas}) < len(areas):
        raise InputError(f"auc cannot head the columns, as values of {factor} share one AUC. Use {factor} itself.")
    return {area: {factor: value} for area, value in sorted(zip(areas, values, strict=True))}


def _column_name(measure: str, setting: _Setting, measures: int) -> str:
    """Name a column for programs, by the keys that they know."""
    title = "" if setting and measures == 1 else measure_named(measure).title
    values = ", ".join(
        f"{name} = {value if isinstance(value, str) else f'{value:.12g}'}" for name, value in setting.items()
    )
    return f"{title} {values.replace('= -', '= −')}".strip()


def _heading(measure: str, setting: _Setting, words: Words) -> Heading:
    title = words.measure(measure, with_baseline=False)
    if not setting:
        return Heading(measure, title, group=f"Cells against {words.baseline}" if measure in TALLIES else "")
    phrases = tuple(words.title({name: value}) for name, value in setting.items())
    return Heading(measure, title, setting, phrases, words.axis(list(setting)[-1]))


def _caption(
    cells: xr.Dataset,
    measures: list[str],
    by: list[str],
    averaged: list[str],
    options: OptionAxes,
    words: Words,
    shown: list[str],
) -> str:
    what = words.measure_in_full(measures[0]) if len(measures) == 1 else "The quantifiers' performance"
    if len(measures) > 1 and set(measures) <= set(losses_in(cells)):
        what = "The quantifiers' mean losses"
    if len(measures) > 1 and set(TALLIES) & set(measures):
        what += f" against {words.baseline}"
    if by:
        what += f" by {listing(map(words.the, by))}"
    brief = what
    if averaged:
        count = math.prod(cells.sizes[name] for name in averaged)
        count = cells_in(cells) if "runs" in cells.attrs and not by else count
        brief += f", averaged over {counted(count, 'cell')}"
        what = f"{brief} that differ in {listing(map(words.the, averaged))}"
    baseline = words.baseline
    without_zeros = _without_zeros(cells, shown, words) if "mse_ratio" in measures else ""
    sentences: list[str] = [caption_part(f"{what}.", f"{brief}.")]
    for name in measures:
        if explanation := measure_named(name).explained(alone=len(measures) == 1, averaged=bool(averaged)):
            explanation = words.filled(explanation, without_zeros=without_zeros)
            sentences.append(general(f"{words.measure(name, False)}: {explanation}."))
    if "mse_ratio" in measures and "prevalence" in averaged and notes.has_clipped_ends(cells):
        sentences.append(_ON_ENDS)
    if set(TALLIES) & set(measures):
        on_wins = (
            f"A quantifier beats {baseline} in a cell, or loses, if their {_compared(cells, words)} differ by more "
            f"than {decisive(cells)} standard errors."
        )
        sentences += [general(on_wins), notes.tie_note(cells)]
    if any(map(is_simulated, measures)):
        sentences += [key_note(decisive(cells)), general(combined_note(cells))]
    sentences.append(notes.shares_note(cells, *measures))
    if "bias" in measures and averaged:
        sentences.append(BIAS_NOTE)
    if any(measure_named(name).from_theory for name in measures):
        sentences += map(
            general, ["Theory is averaged over the cells that have it.", presentation_of(cells).theory_note()]
        )
    for name in options.levels:
        sentences.append(
            f"All values of {words.the(name)} compete, and a row for which it does not vary repeats one number."
        )
    sentences += [
        notes.class_note(cells, measures[0]),
        notes.setting_note(cells, words),
        notes.state_note(cells) if any(own not in PREDICTED for own in map(measure_named, measures)) else "",
        words.glossary(shown),
    ]
    return joined(*sentences)


def _compared(cells: xr.Dataset, words: Words) -> str:
    values = "MSEs" if ranked_by(cells) == "mse" else f"values of the {words.ranked}"
    return f"paired {values}" if is_paired(cells) else values


def _without_zeros(cells: xr.Dataset, shown: list[str], words: Words) -> str:
    """Count the cells that a geometric mean leaves out, which may be a quantifier's best."""
    is_zero = cells.mse == 0
    either = is_zero | is_zero.sel(quantifier=cells.attrs["baseline"], drop=True)
    counts = either.sel(quantifier=shown).sum(factors_of(cells)).to_series()
    named = [f"{count:,} for {words.quantifier(label)}" for label, count in counts[counts > 0].items()]
    return f", without the cells where either is 0 ({listing(named, 6)})" if named else ""


def _undefined_shares(summary: xr.Dataset, options: OptionAxes) -> Array:
    """Pool each row's estimates."""
    counts, everything = summary[["n_undefined", "n_ok"]], [*factors_of(summary), "quantifier"]
    of_rows = (sorted(set(sources.values.flat) - {NOT_TRIED}) for sources in options.sources.values())
    return np.array([undefined_share(counts.sel(quantifier=labels), everything).item() for labels in of_rows])
