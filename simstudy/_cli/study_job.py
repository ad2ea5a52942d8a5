"""One run of a study, with what the command prints about it."""

import json

import xarray as xr

from simstudy._cli.dry_run import description_of, try_plugins
from simstudy._cli.shell import warn
from simstudy._config.request import Request
from simstudy._measures.comparison import planned
from simstudy._results.reader import Reader
from simstudy._results.study import reader_of
from simstudy._results.wording import closing_table, failure_lines, idle_option_lines, size_line, undefined_lines
from simstudy._store.job_arrays import Part
from simstudy._workflows.pipeline import carry_out
from simstudy._workflows.presenting import check_style


def run_job(request: Request, progress: bool) -> int:
    """Return the exit status."""
    if request.dry_run:
        check_style(request.figures)
        try_plugins(request.design)
        print(description_of(request))
        return 0
    size = size_line(request.design, capped="precision" in request.settings)
    print(f"{request.settings['name']}: {size}", *request.notes, sep="\n", flush=True)
    study, computed, problems = carry_out(request, progress)
    print(f"Computed {computed:,} estimates." if computed else "Nothing to compute: all estimates were stored.")
    if request.part is not None:
        _print_part(request.part, reader_of(study))
        return 0
    summary = study.summary
    print("", closing_table(summary), "", *undefined_lines(summary), *failure_lines(reader_of(study)), sep="\n")
    stored = reader_of(study).stored.replications
    if "precision" in request.settings and stored > summary.attrs["replications"]:
        print(f"The folder has up to {stored:,} replications. For all, give replications={stored} without precision.")
    for problem in [*idle_option_lines(summary), *problems]:
        warn(problem)
    print(f"Results: {request.folder}")
    return 1 if problems or _has_broken_plugin(summary) or not study.complete else 0


def _print_part(part: Part, reader: Reader) -> None:
    for line in failure_lines(reader):
        print(line)
    print(f"part={part.number} of parts={part.parts} is complete in {reader.folder}.")
    print(
        reader.unfinished_parts() or "So are all the others.",
        "The same command without parts and part finishes the study.",
    )


def _has_broken_plugin(summary: xr.Dataset) -> bool:
    each = int(planned(summary).sum()) // summary.sizes["quantifier"]
    return any(reasons.get("failed") == each for reasons in json.loads(summary.attrs["undefined_reasons"]).values())
