"""What ``python -m simstudy.quantify`` prints."""

from collections.abc import Iterator

import numpy as np

from simstudy._estimating.quantifier_sets import NOT_LINEAR, Answer
from simstudy._estimating.quantifying import Change
from simstudy._estimating.results import Estimated, Results, of_class
from simstudy._utils.text import aligned, counted

_NO_ESTIMATE = "No quantifier has an estimate."
_IGNORES_LABELS = "trusts the scores as they are, so may be biased"


def lines_of(results: Results) -> Iterator[str]:
    title, unit = f"{100 * results.level:g}% interval", "items" if results.classes else "scores"
    if results.by is not None:
        yield f"{results.sets[0].path}: {sum(own.verdict.size for own in results.sets):,} {unit}"
        yield from _of_groups(results, results.by, title, unit)
        yield ""
        return
    for own in results.sets:
        yield f"{own.path}: {own.verdict.size:,} {unit}"
        yield from _by_class(results, own, title) if results.classes else _by_quantifier(own, title)
        if left_out := [label for label, row in own.verdict.rows.items() if row.status == NOT_LINEAR]:
            yield f"Undefined, as they cannot use weights or clusters: {', '.join(left_out)}."
        yield ""


def _interval(place: int, found: Answer | Change, sign: str = "") -> str:
    low, high = of_class(place, found.low, found.high)
    return f"{low:{sign}z.4f} to {high:{sign}z.4f}" if low <= high else ""


def _estimate(place: int, row: Answer) -> str:
    return f"{of_class(place, row.estimate)[0]:z.4f}" if row.status == "ok" else "undefined"


def _remarks(place: int, row: Answer) -> list[str]:
    bias = row.bias_of(place)
    about_bias = "biased" if bias else ""
    if row.uncorrected:
        about_bias = f"biased by {bias:+.2g}" if bias else _IGNORES_LABELS
    has_warning = row.warnings or place in row.outside
    return list(filter(None, [about_bias, row.remark, "see the warning" if has_warning else ""]))


def _by_quantifier(own: Estimated, title: str) -> list[str]:
    best, lead = own.verdict.recommended, _NO_ESTIMATE
    if best.status == "ok":
        interval = f"{title} {_interval(0, best)}" if best.low <= best.high else "no interval"
        remarks = [*_remarks(0, best), *(["see the warning"] if own.verdict.misfit else [])]
        details = "; ".join(dict.fromkeys([best.quantifier, *remarks]))
        lead = f"Recommended: {_estimate(0, best)}, {interval} ({details}). {own.basis}"
    cells = [["quantifier", "estimate", title, ""]]
    for row in own.verdict.rows.values():
        if row.status != NOT_LINEAR:
            remarks = ["recommended"] if row is best and row.status == "ok" else []
            cells.append([row.quantifier, _estimate(0, row), _interval(0, row), "; ".join(remarks + _remarks(0, row))])
    return [lead, "", aligned(cells, left=4)]


def _by_class(results: Results, own: Estimated, title: str) -> list[str]:
    best, rows = own.verdict.recommended, [row for row in own.verdict.rows.values() if row.status != NOT_LINEAR]
    lead = f"Recommended: {best.quantifier}. {own.basis}" if best.status == "ok" else _NO_ESTIMATE
    if best.uncorrected:
        lead += f" It {_IGNORES_LABELS}; its intervals allow for that."
    if own.verdict.misfit:
        lead += " See the warning: prior shift does not hold."
    elif best.outside or best.warnings:
        lead += " See the warning."
    others = [row for row in rows if row is not best]
    cells = [["class", best.quantifier, title, *(row.quantifier for row in others)]]
    for place, name in enumerate(results.classes):
        estimates = [_estimate(place, row) for row in others]
        cells.append([str(name), _estimate(place, best), _interval(place, best), *estimates])
    lines = [lead, "", aligned(cells)]
    if biased := [row.quantifier for row in rows if np.any(row.bias)]:
        lines.append(f"Biased: {', '.join(biased)}.")
    for row in rows:
        if row.remark:
            lines.append(f"{row.quantifier} {'has' if row.status == 'ok' else 'is undefined:'} {row.remark}.")
    return lines


def _of_groups(results: Results, column: str, title: str, unit: str) -> list[str]:
    sets = results.sets
    usual, class_title = sets[0].verdict.first_choice.quantifier, ["class"] if results.classes else []
    cells = [[*class_title, column, unit, "estimate", title, "change", title, ""]]
    for place in results.places:
        name = [str(results.classes[place])] if results.classes else []
        for before, own, change in zip([sets[0], *sets], sets, [None, *results.changes], strict=False):
            cells.append([*name, *_group_cells(place, usual, before, own, change)])
    has_estimates = any(own.verdict.recommended.status == "ok" for own in sets)
    lead = f"Recommended: {usual}. {sets[0].basis}" if has_estimates else _NO_ESTIMATE
    lines = [lead, "", aligned(cells, left=len(cells[0])), ""]
    counts = {label: sum(np.any(own.verdict.rows[label].bias) for own in sets) for label in sets[0].verdict.rows}
    if biased := [f"{label} in {count:,}" for label, count in counts.items() if count]:
        lines.append(
            f"Other quantifiers that are flagged as biased, in so many of the {len(sets)} groups: {', '.join(biased)}."
        )
    if own_labels := sum(own.has_own_labels for own in sets):
        lines.append(f"Estimated from their own labels: {own_labels:,} of {counted(len(sets), 'group')}.")
    if not results.binomial:
        lines.append("The intervals are for each group's own share. For that of its population, add sampling=binomial.")
    return lines


def _group_cells(place: int, usual: str, before: Estimated, own: Estimated, change: Change | None) -> list[str]:
    verdict, moved = own.verdict, ["", ""]
    row = verdict.recommended
    remarks = ([] if row.quantifier == usual else [f"by {row.quantifier}"]) + _remarks(place, row)
    if change is not None and not np.isnan(change.value).any():
        moved = [f"{of_class(place, change.value)[0]:+z.4f}", _interval(place, change, "+")]
        if {before.verdict.recommended.quantifier, row.quantifier} != {change.quantifier}:
            remarks.append(f"the change is by {change.quantifier} in both groups")
    if verdict.misfit or own.about_labels or row is not verdict.first_choice:
        remarks.append("see the warning")
    found = [_estimate(place, row), _interval(place, row), *moved]
    return [own.group, f"{verdict.size:,}", *found, "; ".join(dict.fromkeys(remarks))]
