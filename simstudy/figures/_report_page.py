"""``report.html``: the design in words, the findings, and every exhibit, in one file."""

import base64
import json
import shlex
from importlib.resources import files
from typing import Any

import jinja2
import xarray as xr

from simstudy._results import wording as words
from simstudy._results.comparison import undefined_share
from simstudy._results.study import Study, reader_of
from simstudy._utils.text import with_error
from simstudy.figures._table_formats import Table

_DISTORTIONS = {
    "drift_pos": "The test set's positives move by drift_pos, on the scale of their normal quantiles.",
    "drift_neg": "The test set's negatives move by drift_neg, on the scale of their normal quantiles.",
    "label_noise": "With probability label_noise, a validation item is of the other class than its label says.",
    "temperature": "The logits of probabilities, or else the scores themselves, are divided by temperature.",
    "round_to": "All scores are rounded to a multiple of round_to, unless that is 0.",
}


def _findings(summary: xr.Dataset) -> list[str]:
    baseline, cells = summary.attrs["baseline"], summary.truth.size

    def average(label: str, measure: str) -> str:
        own = summary.sel(quantifier=label)
        return with_error(float(own[f"overall_{measure}"]), float(own[f"overall_{measure}_mcse"]))

    ranked = [label for label in words.ranking(summary) if summary.overall_mse.sel(quantifier=label).notnull()]
    if not ranked:
        return ["No quantifier has a defined estimate."]
    lines, tallies = [f"{ranked[0]} has the lowest average MSE, {average(ranked[0], 'mse')}."], words.tallies(summary)
    shares = undefined_share(summary, list(map(str, summary.truth.dims))).to_series()
    if shares.any():
        lines = [f"{ranked[0]} ranks first, with an average MSE of {average(ranked[0], 'mse')}. {words.CHARGE_NOTE}"]
        listed = ", ".join(f"{label} {words.percent(share)}" for label, share in shares.items() if share)
        lines.append(f"The averages leave out the undefined estimates: {listed}.")
    for label in (label for label in ranked if label != baseline):
        beats, ties, loses = tallies[label]
        lines.append(
            f"{label} beats {baseline} in {beats} of {cells} cells, ties in {ties} and loses in {loses}. "
            f"Its MSE differs from that of {baseline} by {average(label, 'mse_diff')} on average"
            + (", where both are defined." if shares[label] or shares[baseline] else ".")
        )
    return lines


def _in_effect(options: dict[str, Any]) -> dict[str, Any]:
    if not options["_target_"].startswith("simstudy."):
        return options
    idle = []
    if "kernel" not in (options.get("rates"), options.get("counts")):
        idle += ["bandwidth", "kernel", "boundary"]
    if options.get("min_gap") != "optimal":
        idle.append("pilot")
    return {key: value for key, value in options.items() if key not in idle}


def report_html(
    study: Study, images: list[tuple[str, str, bytes, float]], tables: list[Table], problems: list[str]
) -> str:
    summary, reader = study.summary, reader_of(study)
    design = reader.requested
    distortions = [name for name in _DISTORTIONS if design.grid.values_of(name)]
    options = json.loads(summary.attrs["quantifier_options"])
    template = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined).from_string(
        files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    )
    return template.render(
        summary=summary.attrs,
        unfinished="" if summary.attrs["complete"] else words.unfinished(summary),
        design=design,
        size=words.size_line(design),
        mechanism=" ".join([design.scenario.wording().mechanism, *(_DISTORTIONS[name] for name in distortions)]),
        prior_shift=not design.scenario.truth_varies and not {"drift_pos", "drift_neg"} & set(distortions),
        grid=words.grid_rows(design),
        methods={label: _in_effect(options[label]) for label in design.quantifiers},
        findings=words.correction_lines(reader) + _findings(summary),
        undefined=words.undefined_lines(summary) + words.failure_lines(reader),
        no_theory={
            label: found for label, found in json.loads(summary.attrs.get("theory_reasons", "{}")).items() if found
        },
        images=[
            (name, caption, base64.b64encode(png).decode(), round(130 * width)) for name, caption, png, width in images
        ],
        tables=tables,
        problems=problems,
        environments=json.loads(summary.attrs["packages"]),
        command=reader.request["command"],
        from_config=shlex.join(
            ["python", "-m", "simstudy", "--config-dir", str(study.folder), "--config-name", "config", "output=again"]
        ),
    )
