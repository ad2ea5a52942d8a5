"""A study in words and short tables, for the terminal and the report."""

import json
from collections.abc import Callable, Iterable

import xarray as xr

from simstudy._design.design import Design
from simstudy._design.variants import Variant
from simstudy._measures.class_axis import class_axis
from simstudy._measures.comparison import ranking, tallies
from simstudy._results.reader import Reader
from simstudy._results.varied_options import variants_in
from simstudy._utils.text import aligned, with_error
from simstudy.quantifiers._common.status import REASONS, Status

CHARGE_NOTE = "An estimate that is undefined where another quantifier has one is ranked as the worst possible."
_MOST_LISTED = 12
_IN_STANDINGS = {
    "bias": "bias",
    "abs_bias": "abs(bias)",
    "variance": "variance",
    "mse": "MSE",
    "coverage": "coverage",
    "width": "width",
}


def listed(values: Iterable[float]) -> str:
    texts = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
    if len(texts) > _MOST_LISTED:
        return f"{', '.join(texts[:3])}, ..., {texts[-1]} ({len(texts)} values)"
    return ", ".join(texts)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size_line(design: Design, capped: bool = False) -> str:
    replications = ("at most " if capped else "") + counted(design.replications, "replication")
    return (
        f"{counted(design.grid.size, 'cell')} x {replications} = "
        f"{design.grid.size * design.replications:,} in all, {counted(len(design.quantifiers), 'quantifier')}"
    )


def grid_rows(design: Design) -> list[list[str]]:
    rows = [[name, listed(values)] for name, values in design.grid.items()]
    for name, tie in design.grid.ties.items():
        scale = f"{tie.scale:g} x " if tie.scale != 1 else ""
        sign = "+" if tie.offset > 0 else "-"
        offset = f" {sign} {abs(tie.offset):g}" if tie.offset else ""
        rows.append([name, scale + tie.source + offset])
    return rows


def percent(share: float) -> str:
    """Never round some to none, or most to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}"


def undefined_lines(summary: xr.Dataset, name_of: Callable[[str], str] = str) -> list[str]:
    lines, worded = [], dict(REASONS)
    if "scenario" in summary.attrs:
        worded[Status.FAILED] = "it or the scenario failed"
    for label, reasons in json.loads(summary.attrs["undefined_reasons"]).items():
        lines += [
            f"{name_of(label)}: {count:,} undefined, as {worded[Status[name.upper()]]}."
            for name, count in reasons.items()
        ]
        if empty := int(((summary.n_ok == 0) & (summary.n_undefined > 0)).sel(quantifier=label).sum()):
            lines.append(f"{name_of(label)}: no estimate in {counted(empty, 'cell')}, which its averages leave out.")
        if "n_no_interval" in summary and (count := int(summary.n_no_interval.sel(quantifier=label).sum())):
            lines.append(f"{name_of(label)}: no interval for {counted(count, 'estimate')}. Each counts as a miss.")
    return lines


def idle_option_lines(summary: xr.Dataset) -> list[str]:
    """Name the options whose values all gave the same results, as when a plug-in never uses one."""
    measures = [name for name in ("bias", "mse", "width") if name in summary]
    along: dict[tuple[str, str], list[str]] = {}  # the labels that differ in one option alone
    for label, (base_label, values) in variants_in(summary).items():
        for name in values:
            others = {key: value for key, value in values.items() if key != name}
            along.setdefault((Variant(base_label, others).label, name), []).append(label)
    lines = []
    for (line, name), labels in along.items():
        first, *rest = (summary[measures].sel(quantifier=label).reset_coords(drop=True) for label in labels)
        if rest and first.bias.notnull().any() and all(map(first.equals, rest)):
            lines.append(f"{line}: every value of {name} gave the same results. Check that it uses that option.")
    return lines


def unfinished(summary: xr.Dataset) -> str:
    missing, planned = int(summary.n_missing.sum()), summary.n_missing.size * summary.attrs["replications"]
    advice = "Run the same command again to go on."
    if parts := summary.attrs.get("unfinished_parts"):
        advice = f"{parts} Run these, or the same command without parts and part."
    return f"{missing:,} of {planned:,} estimates are missing. {advice}"


def unfinished_lines(summary: xr.Dataset) -> list[str]:
    return [] if summary.attrs["complete"] else [f"This study is unfinished: {unfinished(summary)}"]


def failure_lines(reader: Reader) -> list[str]:
    lines, trust = [], ", trust=True" if reader.stored.has_own_scenario else ""
    for label, failure in reader.failures().items():
        cell = "".join(f", {name}={failure['cell'][name]!r}" for name in reader.stored.grid.varying())
        study = f"simstudy.open_study({str(reader.folder)!r}{trust})"
        replay = f"{study}.replay(replication={failure['replication']}{cell})"
        lines.append(f"{label} failed with {failure['message']}\n  To see one such replication: {replay}")
    return lines


def correction_lines(reader: Reader) -> list[str]:
    reasons = reader.corrected()
    return [
        f"{', '.join(label for label in reasons if reasons[label] == reason)}: stored before a correction ({reason}). "
        "Compute them anew in another folder."
        for reason in dict.fromkeys(reasons.values())
    ]


def standings_rows(summary: xr.Dataset) -> list[list[str]]:
    """Return a header, and a row per quantifier in the order of rank."""
    baseline = summary.attrs["baseline"]
    titles = {name: title for name, title in _IN_STANDINGS.items() if f"overall_{name}" in summary}
    if summary.truth.size == 1 and not random_shares_note(summary):  # no biases can cancel
        del titles["abs_bias"]
    rows = [["rank", "quantifier", *titles.values(), "beats", "ties", "loses", "undefined"]]
    counts = tallies(summary)
    for rank, label in enumerate(ranking(summary), 1):
        own = summary.sel(quantifier=label)
        averages = [with_error(float(own[f"overall_{name}"]), float(own[f"overall_{name}_mcse"])) for name in titles]
        against = ["-"] * 3 if label == baseline else map(str, counts[label])
        undefined, defined = int(own.n_undefined.sum()), int(own.n_ok.sum())
        share = f"{undefined:,} ({percent(undefined / (undefined + defined))})" if undefined else "0"
        rows.append([str(rank) if defined else "-", label, *averages, *against, share])
    return rows


def random_shares_note(summary: xr.Dataset) -> str:
    if "random_shares" not in summary or not summary.random_shares.any():
        return ""
    note = (
        "Where the true shares are random, the errors are regressed on them: the absolute bias is the mean size of "
        "the fit, and the variance is that of the residuals."
    )
    if "variance" in summary and (summary.variance.isnull() & (summary.n_ok > 1)).any():
        note += " Both need more estimates in a cell than there are classes."
    return note


def standings_notes(summary: xr.Dataset) -> list[str]:
    baseline = summary.attrs["baseline"]
    kind = "clipped" if summary.attrs["clip"] else "unclipped"
    cells = class_axis(summary).counted(counted(summary.n_ok.size // summary.sizes["quantifier"], "cell"))
    lines = [
        f"Averages over {cells} of {kind} estimates, with Monte Carlo standard errors.",
        "beats, ties, loses: cells in which the MSE is below, within Monte Carlo error of, or above that of "
        f"{baseline}.",
    ]
    if note := random_shares_note(summary):
        lines.append(note)
    if summary.n_undefined.any():
        lines.append(f"The averages leave out undefined estimates. {CHARGE_NOTE}")
    return lines + [
        summary.attrs[name]
        for name in ("draws_note", "control_variates_note", "precision_note")
        if name in summary.attrs
    ]


def closing_table(summary: xr.Dataset) -> str:
    return "\n".join([*standings_notes(summary), "", aligned(standings_rows(summary), left=2)])
