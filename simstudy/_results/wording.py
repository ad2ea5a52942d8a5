"""A study in words and short tables, for the terminal and the report."""

import json
from collections.abc import Callable, Iterable

import numpy as np
import xarray as xr

from simstudy._design.design import Design
from simstudy._design.variants import Variant
from simstudy._measures.class_axis import class_axis
from simstudy._measures.comparison import common_cells, planned, ranking, tallies
from simstudy._measures.own_losses import own_losses_in
from simstudy._measures.rank_tests import ranks_of, unit_losses
from simstudy._measures.registry import measure_named, ranked_by
from simstudy._results.pairwise import datasets_in
from simstudy._results.reader import Reader
from simstudy._results.varied_options import variants_in
from simstudy._utils.text import aligned, counted, with_error
from simstudy.quantifiers._common.status import REASONS, Status

CHARGE_NOTE = (
    "In deciding which is better, each undefined estimate beyond the fewest that any quantifier has counts as the "
    "worst possible."
)
_MOST_LISTED = 12
_IN_STANDINGS = {
    "bias": "bias",
    "abs_bias": "abs(bias)",
    "variance": "variance",
    "mse": "MSE",
    "coverage": "coverage",
    "width": "width",
    "seconds": "seconds",
}


def listed(values: Iterable[float]) -> str:
    texts = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
    if len(texts) > _MOST_LISTED:
        return f"{', '.join(texts[:3])}, ..., {texts[-1]} ({len(texts)} values)"
    return ", ".join(texts)


def size_line(design: Design, capped: bool = False) -> str:
    unit = "split" if design.scenario.repeated else "replication"
    replications = ("at most " if capped else "") + counted(design.replications, unit)
    test_sets = f" x {counted(design.test_sets, 'test set')}" if design.scenario.repeated else ""
    return (
        f"{counted(design.cells.size, 'cell')} x {replications}{test_sets} = "
        f"{design.grid.size * design.replications:,} in all, {counted(len(design.quantifiers), 'quantifier')}"
    )


def grid_rows(design: Design) -> list[list[str]]:
    rows = [[name, listed(values)] for name, values in design.cells.items()]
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


def reasons_for_undefined(summary: xr.Dataset) -> dict[str, dict[str, int]]:
    """Count each label's undefined estimates by their reason, in words that follow "as"."""
    worded = dict(REASONS)
    if "scenario" in summary.attrs:
        worded[Status.FAILED] = "it or the scenario failed"
    return {
        label: {worded[Status[name.upper()]]: count for name, count in reasons.items()}
        for label, reasons in json.loads(summary.attrs["undefined_reasons"]).items()
    }


def undefined_lines(summary: xr.Dataset, name_of: Callable[[str], str] = str) -> list[str]:
    lines = []
    for label, reasons in reasons_for_undefined(summary).items():
        lines += [f"{name_of(label)}: {count:,} undefined, as {reason}." for reason, count in reasons.items()]
        if empty := int(((summary.n_ok == 0) & (summary.n_undefined > 0)).sel(quantifier=label).sum()):
            lines.append(f"{name_of(label)}: no estimate in {counted(empty, 'cell')}, which its averages leave out.")
        if "n_no_interval" in summary and (count := int(summary.n_no_interval.sel(quantifier=label).sum())):
            verdict = (
                "Each counts as a miss" if summary.coverage.sel(quantifier=label).count() else "It has no coverage"
            )
            lines.append(f"{name_of(label)}: no interval for {counted(count, 'estimate')}. {verdict}.")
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
    missing = int(summary.n_missing.sum())
    advice = "Run the same command again to go on."
    if parts := summary.attrs.get("unfinished_parts"):
        advice = f"{parts} Run these, or the same command without parts and part."
    return f"{missing:,} of {int(planned(summary).sum()):,} estimates are missing. {advice}"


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
    for name in (ranked_by(summary), *own_losses_in(summary)):
        if f"overall_{name}" in summary:
            titles.setdefault(name, measure_named(name).title)
    mean_ranks = _mean_ranks(summary)
    headers = [*titles.values(), "mean rank"] if mean_ranks else list(titles.values())
    rows = [["rank", "quantifier", *headers, "beats", "ties", "loses", "undefined"]]
    counts = tallies(summary)
    for rank, label in enumerate(ranking(summary), 1):
        own = summary.sel(quantifier=label)
        averages = [with_error(float(own[f"overall_{name}"]), float(own[f"overall_{name}_mcse"])) for name in titles]
        averages += [f"{mean_ranks[label]:.2f}"] if mean_ranks else []
        against = ["-"] * 3 if label == baseline else map(str, counts[label])
        undefined, defined = int(own.n_undefined.sum()), int(own.n_ok.sum())
        share = f"{undefined:,} ({percent(undefined / (undefined + defined))})" if undefined else "0"
        rows.append([str(rank) if defined else "-", label, *averages, *against, share])
    return rows


def _mean_ranks(summary: xr.Dataset) -> dict[str, float]:
    """Return those across the datasets, if there are several."""
    over, labels = datasets_in(summary), [str(label) for label in summary.quantifier.values]
    losses = unit_losses(summary, labels, ranked_by(summary), over) if over else np.empty(0)
    return dict(zip(labels, ranks_of(losses).mean(axis=0), strict=True)) if len(losses) > 1 else {}


def cells_in(summary: xr.Dataset) -> int:
    """Count those that an average is over."""
    return int(common_cells(summary).any("quantifier").sum())


def combined_note(summary: xr.Dataset) -> str:
    """Say how the averages over combined runs were taken."""
    if "runs" not in summary.attrs:
        return ""
    note = "Where runs with one seed are averaged, standard errors are upper bounds."
    if (left_out := int((planned(summary) > 0).any("quantifier").sum()) - cells_in(summary)) > 0:
        note += f" Averages and ranks leave out {counted(left_out, 'cell')} in which not all quantifiers were run."
    return note


def random_shares_note(summary: xr.Dataset) -> str:
    if "random_shares" not in summary or not summary.random_shares.any():
        return ""
    note = (
        "The true shares are random. The absolute bias is the part of the error that follows from them, by a linear "
        "regression, and the variance is the rest."
    )
    if "variance" in summary and (summary.variance.isnull() & (summary.n_ok > 1)).any():
        note += " Both need more estimates in a cell than there are classes."
    return note


def standings_notes(summary: xr.Dataset) -> list[str]:
    baseline = summary.attrs["baseline"]
    kind = {1: "estimates clipped to [0, 1]", 0: "unclipped estimates"}.get(summary.attrs.get("clip", -1), "estimates")
    cells = class_axis(summary).counted(counted(cells_in(summary), "cell"))
    title = measure_named(ranked_by(summary)).title
    loss = "coverage's distance from the level" if ranked_by(summary) == "coverage" else title
    lines = [
        f"Averages over {cells} of {kind}, with Monte Carlo standard errors.",
        f"beats, ties, loses: cells in which the {loss} is below, within Monte Carlo error of, or above that of "
        f"{baseline}.",
    ]
    if _mean_ranks(summary):
        penalty = ", with a penalty for undefined estimates" if summary.n_undefined.any() else ""
        lines.append(
            f"rank: by the average {title}{penalty}. mean rank: by {title} within each dataset, from 1 for the best."
        )
    lines += filter(None, [random_shares_note(summary), combined_note(summary)])
    if summary.n_undefined.any():
        lines.append(f"The averages leave out undefined estimates. {CHARGE_NOTE}")
    return lines + [
        summary.attrs[name]
        for name in ("draws_note", "control_variates_note", "precision_note")
        if name in summary.attrs
    ]


def closing_table(summary: xr.Dataset) -> str:
    return "\n".join([*standings_notes(summary), "", aligned(standings_rows(summary), left=2)])
