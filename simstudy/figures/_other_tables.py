"""The tables that hold no measure: the p-values of all pairs, and the values that tuning chose."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simstudy._design.variants import Variant, option_levels, option_text
from simstudy._measures.rank_tests import LEVEL
from simstudy._results.pairwise import compared
from simstudy._results.study import Study
from simstudy._utils.errors import InputError
from simstudy.figures import _notes as notes
from simstudy.figures._captions import joined
from simstudy.figures._numbers import listing
from simstudy.figures._table_cells import Entry, Heading
from simstudy.figures._table_formats import Table
from simstudy.figures._view import StudyOrSummary, check_has_estimates, part_of, selected, summary_of
from simstudy.figures._words import Labels, Words

_BLANK = Entry(np.nan, missing="")


def p_value_table(
    study: StudyOrSummary,
    measure: str | None = None,
    *,
    over: str | None = None,
    quantifiers: Sequence[str] | None = None,
    labels: Labels = None,
    **where: Any,
) -> Table:
    """Tabulate the Holm-adjusted p-value of each pair of quantifiers. See `table`, and `Study.tests` for the tests."""
    source, shown, where = selected(study, quantifiers, where)
    part = part_of(source, where)
    comparison, words = compared(part, shown, measure, over), Words(summary_of(source), labels)
    rows = {label: [_BLANK] * (len(shown) - 1) for label in shown[1:]}
    for (i, j), p in zip(comparison.tests.pairs, comparison.tests.p_holm.tolist(), strict=True):
        rows[shown[j]][i] = Entry(p, best=p < LEVEL)
    headings = {label: Heading("p_holm", words.quantifier(label), {"against": label}) for label in shown[:-1]}
    also = "" if comparison.over else " or, if greater, from a test against Monte Carlo error"
    caption = [
        f"The p-values of the differences in {words.measure(comparison.measure)}, across {comparison.units}.",
        f"They are from Wilcoxon's signed-rank test{also},",
        f"with Holm's correction for all pairs. Bold: below {LEVEL}.",
        comparison.power_note,
        notes.setting_note(part, words),
    ]
    names = {label: words.quantifier(label) for label in rows}
    return Table(list(headings), rows, joined(*caption), _headings=headings, _names=names)


def choice_table(
    study: Study, *, quantifiers: Sequence[str] | None = None, labels: Labels = None, **where: Any
) -> Table:
    """Tabulate how often tuning chose each value, over the factors that are not fixed. See `table`.

    `Study.choices` has each single choice.
    """
    check_has_estimates(study)
    _, shown, where = selected(study, quantifiers, where)
    choices = study.choices(**where)
    choices = choices[choices.quantifier.isin(shown)]
    if choices.empty:
        raise InputError("Nothing was tuned here. Write an option as {tune: [...]}, or wrap a quantifier in Tuned.")
    cells = study.summary.sel({name: [value] for name, value in where.items()})
    words, tried = Words(study.summary, labels), choices.assign(text=choices.value.map(option_text))
    levels = option_levels(
        {
            str(row): Variant("", {own.option: own.value})
            for row, own in tried.drop_duplicates(["option", "text"]).iterrows()
        }
    )
    columns = [(option, option_text(value)) for option, values in levels.items() for value in values]
    shares = tried.groupby(["quantifier", "option"]).text.value_counts(normalize=True)
    rows = {
        label: [
            Entry(shares[label][option].get(text, 0.0)) if option in shares[label] else _BLANK
            for option, text in columns
        ]
        for label in shown
        if label in shares
    }
    headings = {
        f"{option} = {text}": Heading("chosen", text, {"option": option, "chosen": text}, group=option)
        for option, text in columns
    }
    over = [name for name in choices.columns[:-4] if choices[name].nunique() > 1]
    caption = [
        "The share of the replications in which tuning chose each value"
        + (f", over {listing(map(words.the, over))}." if over else "."),
        "Values that were never chosen are left out.",
        notes.setting_note(cells, words),
    ]
    names = {label: words.quantifier(label) for label in rows}
    return Table(list(headings), rows, joined(*caption), _headings=headings, _names=names)
