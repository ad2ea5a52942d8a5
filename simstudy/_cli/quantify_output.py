"""What ``python -m simstudy.quantify`` prints, and the rows of its files."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from simstudy._advice.recommendation import LEAST_PER_CLASS
from simstudy._utils.text import aligned
from simstudy._workflows.panel import Row
from simstudy._workflows.quantifying import Change, Verdict


def basis_of(simulates: bool, trials: int) -> str:
    if simulates:
        return "Chosen by a simulation on the validation scores."
    reason = f"a class has fewer than {LEAST_PER_CLASS} validation scores" if trials else "trials=0"
    return f"Chosen without a simulation, and no bias is checked, as {reason}."


def _interval(low: float, high: float, sign: str = "") -> str:
    return f"{low:{sign}.4f} to {high:{sign}.4f}" if low <= high else ""


def _estimate(row: Row) -> str:
    return f"{row.estimate:.4f}" if row.status == "ok" else "undefined"


def _remarks(row: Row) -> list[str]:
    remarks = [f"biased by {row.bias:+.2g}" if row.bias else "", row.remark]
    return list(filter(None, [*remarks, "see the warning" if row.cautions or row.outside else ""]))


def lines_of_one(verdict: Verdict, level: float, basis: str, uncorrected: Collection[str]) -> list[str]:
    best, title = verdict.recommended, f"{100 * level:g}% interval"
    lead = "No quantifier has an estimate."
    if best.status == "ok":
        interval = f"{title} {_interval(best.low, best.high)}" if best.low <= best.high else "no interval"
        remarks = [*_remarks(best), *(["see the warning"] if verdict.misfit else [])]
        details = "; ".join(dict.fromkeys([best.quantifier, *remarks]))
        lead = f"Recommended: {_estimate(best)}, {interval} ({details}). {basis}"
    cells = [["quantifier", "estimate", title, ""]]
    for row in verdict.rows.values():
        remarks = ["recommended"] if row is best and row.status == "ok" else []
        if row.quantifier in uncorrected and row.status == "ok" and not row.bias:
            remarks.append("ignores the labels, so may be biased")
        cells.append([row.quantifier, _estimate(row), _interval(row.low, row.high), "; ".join(remarks + _remarks(row))])
    return [lead, "", aligned(cells, left=4)]


def usual_choice(verdicts: Iterable[Verdict]) -> str:
    chosen = [verdict.recommended.quantifier for verdict in verdicts]
    return max(dict.fromkeys(chosen), key=chosen.count)


def lines_of_groups(
    column: str, verdicts: Mapping[str, Verdict], changes: Sequence[Change], level: float, basis: str
) -> list[str]:
    usual, title = usual_choice(verdicts.values()), f"{100 * level:g}% interval"
    cells = [[column, "scores", "estimate", title, "change", title, ""]]
    for (name, verdict), change in zip(verdicts.items(), [None, *changes], strict=True):
        row, moved = verdict.recommended, ["", ""]
        remarks = ([] if row.quantifier == usual else [f"by {row.quantifier}"]) + _remarks(row)
        if verdict.misfit:
            remarks.append("see the warning")
        if change is not None and not np.isnan(change.value):
            moved = [f"{change.value:+.4f}", _interval(change.low, change.high, "+")]
            if change.quantifier != row.quantifier:
                remarks.append(f"the change is by {change.quantifier}")
        found = [_estimate(row), _interval(row.low, row.high), *moved]
        cells.append([name, f"{verdict.size:,}", *found, "; ".join(dict.fromkeys(remarks))])
    lines = [f"Recommended: {usual}. {basis}", "", aligned(cells, left=7)]
    labels = next(iter(verdicts.values())).rows
    counts = {label: sum(bool(verdict.rows[label].bias) for verdict in verdicts.values()) for label in labels}
    if biased := [f"{label} ({count})" for label, count in counts.items() if count]:
        lines += ["", f"Biased on these scores, in so many groups: {', '.join(biased)}."]
    return lines


def cautions_of(rows: Iterable[Row]) -> list[str]:
    """Word the rows' cautions for the terminal. Many intervals may lie outside [0, 1] at once: those get one line."""
    lines, outside = [], []
    for row in rows:
        lines += [f"{row.quantifier}: {caution}" for caution in row.cautions]
        if row.outside:
            outside.append(row)
    if outside:
        others = ", ".join(row.quantifier for row in outside[1:])
        lines.append(f"{outside[0].quantifier}: {outside[0].outside}" + (f" So too for {others}." if others else ""))
    return lines


def estimate_records(test: str, group: str, verdict: Verdict, notes: Mapping[str, list[str]]) -> list[tuple[Any, ...]]:
    """`notes` holds, by label, the warnings that are not a row's own."""
    records = []
    for label, row in verdict.rows.items():
        note = " ".join([*notes[label], *row.notes()])
        records.append(
            (test, label, row.estimate, row.low, row.high, row.status, group, row is verdict.recommended, note)
        )
    return records


def change_record(test: str, pair: Mapping[str, Verdict], change: Change, notes: Sequence[str]) -> tuple[Any, ...]:
    """A change rests on both its groups, so it takes over their warnings."""
    own = [f"There is {change.remark}."] if change.remark else []
    for name, verdict in pair.items():
        if verdict.misfit:
            own.append(f"Group {name} {verdict.misfit}")
        own += [f"Group {name}: {note}" for note in verdict.rows[change.quantifier].notes()]
    return (test, change.quantifier, *pair, change.value, change.low, change.high, " ".join([*notes, *own]))
