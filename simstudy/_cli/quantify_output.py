"""What ``python -m simstudy.quantify`` prints, and the rows of its files."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from simstudy._advice.recommendation import LEAST_PER_CLASS
from simstudy._results.wording import counted
from simstudy._utils.text import aligned
from simstudy._workflows.quantifier_sets import Answer
from simstudy._workflows.quantifying import Change, Verdict

_NO_ESTIMATE = "No quantifier has an estimate."


def basis_of(simulates: bool, trials: int) -> str:
    if simulates:
        return "Chosen by a simulation on the validation scores."
    reason = f"a class has fewer than {LEAST_PER_CLASS} validation scores" if trials else "trials=0"
    return f"Chosen without a simulation, and no bias is checked, as {reason}."


def _interval(low: float, high: float, sign: str = "") -> str:
    return f"{low:{sign}.4f} to {high:{sign}.4f}" if low <= high else ""


def _estimate(row: Answer) -> str:
    return f"{row.estimate:.4f}" if row.status == "ok" else "undefined"


def _remarks(row: Answer) -> list[str]:
    about_bias = "biased" if row.bias else ""
    if row.uncorrected:
        about_bias = f"biased by {row.bias:+.2g}" if row.bias else "ignores the labels, so may be biased"
    return list(filter(None, [about_bias, row.remark, "see the warning" if row.warnings or row.outside else ""]))


def lines_of_one(verdict: Verdict, level: float, basis: str) -> list[str]:
    best, title = verdict.recommended, f"{100 * level:g}% interval"
    lead = _NO_ESTIMATE
    if best.status == "ok":
        interval = f"{title} {_interval(best.low, best.high)}" if best.low <= best.high else "no interval"
        remarks = [*_remarks(best), *(["see the warning"] if verdict.misfit else [])]
        details = "; ".join(dict.fromkeys([best.quantifier, *remarks]))
        lead = f"Recommended: {_estimate(best)}, {interval} ({details}). {basis}"
    cells = [["quantifier", "estimate", title, ""]]
    for row in verdict.rows.values():
        remarks = ["recommended"] if row is best and row.status == "ok" else []
        cells.append([row.quantifier, _estimate(row), _interval(row.low, row.high), "; ".join(remarks + _remarks(row))])
    return [lead, "", aligned(cells, left=4)]


def lines_of_groups(
    column: str, verdicts: Mapping[str, Verdict], changes: Sequence[Change], level: float, basis: str
) -> list[str]:
    first, title = next(iter(verdicts.values())), f"{100 * level:g}% interval"
    usual = first.first_choice.quantifier
    cells = [[column, "scores", "estimate", title, "change", title, ""]]
    before = first.recommended
    for (name, verdict), change in zip(verdicts.items(), [None, *changes], strict=True):
        row, moved = verdict.recommended, ["", ""]
        remarks = ([] if row.quantifier == usual else [f"by {row.quantifier}"]) + _remarks(row)
        if change is not None and not np.isnan(change.value):
            moved = [f"{change.value:+.4f}", _interval(change.low, change.high, "+")]
            if {before.quantifier, row.quantifier} != {change.quantifier}:
                remarks.append(f"the change is by {change.quantifier} in both groups")
        if verdict.misfit or row is not verdict.first_choice:
            remarks.append("see the warning")
        found = [_estimate(row), _interval(row.low, row.high), *moved]
        cells.append([name, f"{verdict.size:,}", *found, "; ".join(dict.fromkeys(remarks))])
        before = row
    has_estimates = any(verdict.recommended.status == "ok" for verdict in verdicts.values())
    lines = [f"Recommended: {usual}. {basis}" if has_estimates else _NO_ESTIMATE, "", aligned(cells, left=7), ""]
    counts = {label: sum(bool(verdict.rows[label].bias) for verdict in verdicts.values()) for label in first.rows}
    if biased := [f"{label} in {count:,}" for label, count in counts.items() if count]:
        lines.append(f"Biased, of {counted(len(verdicts), 'group')}: {', '.join(biased)}.")
    return lines


def about_misfit(group: str, verdict: Verdict) -> list[str]:
    return [f"Group {group} {verdict.misfit}"] if verdict.misfit else []


def cautions_of_groups(verdicts: Mapping[str, Verdict]) -> list[str]:
    """Word what concerns the recommended estimates, and each plug-in's first exception."""
    lines = []
    failed: dict[str, str] = {}
    for name, verdict in verdicts.items():
        row, wanted = verdict.recommended, verdict.first_choice
        lines += about_misfit(name, verdict)
        if row is not wanted:
            lines.append(
                f"Group {name}: {row.quantifier} stands in, as {wanted.quantifier} is undefined: {wanted.remark}."
            )
        lines += [f"Group {name}, {line}" for line in cautions_of([row])]
        for label, own in verdict.rows.items():
            if own.status == "failed":
                failed.setdefault(label, f"Group {name}: {label} failed with {own.remark}")
    return [*lines, *failed.values()]


def cautions_of(rows: Iterable[Answer]) -> list[str]:
    """Word the rows' cautions for the terminal. Many intervals may lie outside [0, 1] at once: those get one line."""
    lines, outside = [], []
    for row in rows:
        lines += [f"{row.quantifier}: {caution}" for caution in row.warnings]
        if row.outside:
            outside.append(row)
    if outside:
        others = ", ".join(row.quantifier for row in outside[1:])
        lines.append(f"{outside[0].quantifier}: {outside[0].outside[0]}" + (f" So too for {others}." if others else ""))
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
        own += about_misfit(name, verdict)
        own += [f"Group {name}: {note}" for note in verdict.rows[change.quantifier].notes()]
    return (test, change.quantifier, *pair, change.value, change.low, change.high, " ".join([*notes, *own]))
