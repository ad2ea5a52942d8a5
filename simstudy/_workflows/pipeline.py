"""A request from start to finish: store, estimates, summary, figures."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from simstudy._config.design_keys import check_size
from simstudy._config.figure_options import FigureOptions
from simstudy._config.request import Request, as_yaml
from simstudy._design.design import Design
from simstudy._engine.crew import Crew, cores_for_python
from simstudy._engine.run import compute, plan_of, prepare, remove_results
from simstudy._engine.shares import joined
from simstudy._results.reader import Reader
from simstudy._results.study import Study, reader_of, store_summary
from simstudy._store import layout
from simstudy._store.claims import claimed
from simstudy._store.folder import note_exhibits, remove_exhibits, write_bytes, write_text
from simstudy._store.job_arrays import JobArray, forget_arrays
from simstudy._store.staging import staged
from simstudy._store.store import Store
from simstudy._utils.errors import ClusterError
from simstudy._utils.progress import progress_bar, say
from simstudy._workflows.rounds import compute_to_precision, opening_replications


class Finished(NamedTuple):
    study: Study
    computed: int
    problems: list[str]  # one line per file that could not be made


def check_style(options: FigureOptions | None) -> None:
    """Refuse a style before the work starts. Only one that was chosen is worth loading matplotlib for."""
    if options and options.style is not None:
        from simstudy.figures._style import settings_of

        settings_of(options.style)


def carry_out(request: Request, progress: bool) -> Finished:
    check_style(request.figures)
    try:
        return _whole(request, progress) if request.part is None else _part(request, *request.part, progress)
    finally:
        for component in request.design.components:
            component.note_run()


def _whole(request: Request, progress: bool) -> Finished:
    folder, wanted = request.folder, request.design
    to_precision = "precision" in request.settings
    with claimed(folder):
        if to_precision:
            wanted = replace(wanted, replications=opening_replications(folder, wanted.replications))
        design = prepare(folder, wanted, request.settings, check_size)
        write_text(folder / "config.yaml", request.config_text)
        with staged(folder) as staging, Crew(request.cluster, design, staging, progress) as crew:
            computed = (compute_to_precision if to_precision else _compute_all)(request, crew, progress)
            forget_arrays(folder, request.design)
            study = _opened(folder, design)
            problems = store_summary(study, crew, progress, anew=computed > 0)
        if request.figures:
            problems += draw(study, request.figures, progress, cores_for_python(request.cluster, design))
        return Finished(study, computed, problems)


def _compute_all(request: Request, crew: Crew, progress: bool) -> int:
    plan = plan_of(request.folder, crew.design)
    if plan.estimates:
        remove_results(request.folder)
        if progress and (parts := Reader(request.folder).unfinished_parts()):
            say(f"{plan.estimates:,} estimates are missing, and are computed here. {parts}")
        with progress_bar("Simulating", plan.work, progress) as bar:
            compute(plan, crew, bar)
    return plan.estimates


def _part(request: Request, part: int, parts: int, progress: bool) -> Finished:
    """Compute one share of a job array, and summarise nothing."""
    folder, array = request.folder, JobArray.of(request.folder, request.design, parts)
    with joined(array, part, request.design, request.settings, check_size) as (design, spans):
        plan = plan_of(folder, design, spans)
        with array.lock("config"):
            write_text(folder / "config.yaml", request.config_text)
            if plan.estimates:
                remove_results(folder)
        with (
            staged(folder, array.owner(part)) as staging,
            Crew(request.cluster, design, staging, progress) as crew,
            progress_bar("Simulating", plan.work, progress and plan.estimates > 0) as bar,
        ):
            compute(plan, crew, bar, array.lock, parts)
        if plan.estimates and (lost := plan_of(folder, design, spans).estimates):
            raise ClusterError(
                f"{lost:,} estimates of part={part} were overwritten, so file locks do not seem to work between the "
                f"machines that share {folder}. Choose an output on a file system that has them."
            )
        array.mark_complete(part)
        return Finished(_opened(folder, design), plan.estimates, [])


def _opened(folder: Path, design: Design) -> Study:
    study = Study(folder)
    reader = reader_of(study)
    reader.use_code_of(replace(design, replications=reader.stored.replications))
    return study


def set_control_variates(folder: Path, wanted: bool) -> None:
    """Change that key alone in a claimed folder's latest request. It needs none of the study's code."""
    store, config = Store(folder), folder / "config.yaml"
    if store.request.get("control_variates", False) == wanted:
        return
    remove_results(folder)
    layout.write_request(store.path, _with_control_variates(store.request, wanted))
    if config.exists():
        write_text(config, as_yaml(_with_control_variates(yaml.safe_load(config.read_bytes()), wanted)))


def _with_control_variates(keys: Any, wanted: bool) -> Any:
    others = {key: value for key, value in keys.items() if key != "control_variates"}
    return others | {"control_variates": True} if wanted else others


def draw(study: Study, options: FigureOptions, progress: bool, cores: int) -> list[str]:
    """Write the figures, tables and report of a claimed folder, in place of those made before."""
    from simstudy.figures._exhibits import exhibit_files

    remove_exhibits(study.folder)
    problems: list[str] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, content in exhibit_files(study, options, problems, progress, cores):
            (study.folder / name).parent.mkdir(exist_ok=True)
            note_exhibits(study.folder, [name])
            write_bytes(study.folder / name, content)
    return problems
