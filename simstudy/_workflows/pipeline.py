"""A request from start to finish: store, estimates, summary, figures."""

import warnings
from pathlib import Path
from typing import NamedTuple

from simstudy._config.design_keys import check_size
from simstudy._config.figure_options import FigureOptions
from simstudy._config.request import Request
from simstudy._design.design import Design
from simstudy._engine.crew import Crew, cores_for_python
from simstudy._engine.plan import Plan
from simstudy._engine.run import compute, plan_of, prepare
from simstudy._engine.shares import joined
from simstudy._results.study import Study, reader_of, store_summary
from simstudy._store.claims import claimed
from simstudy._store.folder import note_exhibits, remove_exhibits, write_bytes, write_text
from simstudy._store.job_arrays import JobArray, forget_arrays
from simstudy._store.staging import staged
from simstudy._store.summary_files import remove_summary
from simstudy._utils.errors import ClusterError
from simstudy._utils.progress import say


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
    folder = request.folder
    with claimed(folder):
        design = prepare(folder, request.design, request.settings, check_size)
        study, plan = _opened(folder, design), plan_of(folder, design)
        _begin(request, plan)
        if progress and plan.estimates and (parts := reader_of(study).unfinished_parts()):
            say(f"{plan.estimates:,} estimates are missing, and are computed here. {parts}")
        with staged(folder) as staging, Crew(request.cluster, design, staging, progress) as crew:
            compute(plan, crew, progress)
            forget_arrays(folder, request.design)
            problems = store_summary(study, crew, progress, anew=plan.estimates > 0)
        if request.figures:
            problems += draw(study, request.figures, progress, cores_for_python(request.cluster, design))
        return Finished(study, plan.estimates, problems)


def _part(request: Request, part: int, parts: int, progress: bool) -> Finished:
    """Compute one share of a job array, and summarise nothing."""
    folder, array = request.folder, JobArray.of(request.folder, request.design, parts)
    with joined(array, part, request.design, request.settings, check_size) as (design, spans):
        plan = plan_of(folder, design, spans)
        with array.lock("config"):
            _begin(request, plan)
        with staged(folder, array.owner(part)) as staging, Crew(request.cluster, design, staging, progress) as crew:
            compute(plan, crew, progress, array.lock, parts)
        if plan.estimates and (lost := plan_of(folder, design, spans).estimates):
            raise ClusterError(
                f"{lost:,} estimates of part={part} were overwritten, so file locks do not seem to work between the "
                f"machines that share {folder}. Choose an output on a file system that has them."
            )
        array.mark_complete(part)
        return Finished(_opened(folder, design), plan.estimates, [])


def _begin(request: Request, plan: Plan) -> None:
    write_text(request.folder / "config.yaml", request.config_text)
    if plan.estimates:  # what was made of an unfinished study must not pass for that of the finished one
        remove_exhibits(request.folder)
        remove_summary(request.folder)


def _opened(folder: Path, design: Design) -> Study:
    study = Study(folder)
    reader_of(study).use_code_of(design)
    return study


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
