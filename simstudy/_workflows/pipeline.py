"""A request from start to finish: store, estimates, summary, figures."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from simstudy._config.design_keys import check_size
from simstudy._config.request import Request
from simstudy._design.design import Design
from simstudy._engine.array_parts import joined
from simstudy._engine.executor import Executor, cores_for_python
from simstudy._engine.run import amend, compute, plan_of, prepare, start_computing
from simstudy._results.reader import Reader
from simstudy._results.study import Study, reader_of
from simstudy._store.claims import claimed
from simstudy._store.job_arrays import JobArray, forget_arrays
from simstudy._store.kept_files import keep_files, style_file
from simstudy._store.provenance import Run, this_run
from simstudy._store.store import Store
from simstudy._store.stored_request import stored_request
from simstudy._store.writer import staged
from simstudy._utils.errors import ClusterError
from simstudy._utils.progress import progress_bar, say
from simstudy._workflows.presenting import check_style, draw, store_summary, telling_of_removed_exhibits
from simstudy._workflows.rounds import compute_to_precision, opening_replications
from simstudy._workflows.study_kernels import compile_for


class Finished(NamedTuple):
    study: Study
    computed: int
    problems: list[str]  # one line per file that could not be made


def carry_out(request: Request, progress: bool) -> Finished:
    check_style(request.figures)
    run = this_run(request.settings["command"], request.sources.packages)
    draws = request.figures is not None and request.part is None
    try:
        with nullcontext() if draws else telling_of_removed_exhibits(request.folder, request.design.has_own_scenario):
            if request.part is None:
                return _whole(request, run, progress)
            return _part(request, run, *request.part, progress)
    finally:
        for spec in request.design.specs:
            spec.note_run()


def _whole(request: Request, run: Run, progress: bool) -> Finished:
    folder, wanted = request.folder, request.design
    to_precision = "precision" in request.settings
    with claimed(folder):
        if to_precision:
            wanted = replace(wanted, replications=opening_replications(folder, wanted))
        design = prepare(folder, wanted, request.settings, partial(_before_growing, request, progress))
        compile_for(request, progress)
        _keep_users_files(request)
        with staged(folder) as staging, Executor(request.cluster, design, staging, progress) as executor:
            computed = (compute_to_precision if to_precision else _compute_all)(request, run, executor, progress)
            forget_arrays(folder, request.design)
            study = _opened(folder, design)
            stored = None if computed else reader_of(study).stored_summary()
            problems = store_summary(study, stored, executor, run, progress, chunks_checked=True)  # by the plan
        if request.figures:
            cores = cores_for_python(request.cluster, design)
            problems += draw(study, folder, request.figures, run["command"], progress, cores).problems
        return Finished(study, computed, problems)


def _before_growing(request: Request, progress: bool, whole: Design) -> None:
    """With `precision`, the folder may go on growing up to the cap. Checking its stored numbers takes the kernels."""
    check_size(replace(whole, replications=max(whole.replications, request.design.replications)))
    compile_for(request, progress)


def _keep_users_files(request: Request) -> None:
    keep_files(request.folder, request.sources.files | style_file(request.figures.style if request.figures else None))


def _compute_all(request: Request, run: Run, executor: Executor, progress: bool) -> int:
    plan = plan_of(request.folder, executor.design)
    if plan.estimates:
        start_computing(request.folder, run)
        if progress and (parts := Reader(request.folder).unfinished_parts()):
            say(f"{plan.estimates:,} estimates are missing, and are computed here. {parts}")
        with progress_bar("Simulating", plan.work, progress) as bar:
            compute(plan, executor, bar)
    return plan.estimates


def _part(request: Request, run: Run, part: int, parts: int, progress: bool) -> Finished:
    """Compute one part of a job array, and summarise nothing."""
    folder, array = request.folder, JobArray.of(request.folder, request.design, parts)
    with joined(array, part, request.design, request.settings, check_size) as (design, spans):
        plan = plan_of(folder, design, spans)
        compile_for(request, progress)
        with array.lock("config"):
            # Parts may differ in keys that decide no estimate, such as clip. The latest one's count.
            store = Store(folder)
            amend(store, stored_request(request.design, request.settings, store.request))
            _keep_users_files(request)
            if plan.estimates:
                start_computing(folder, run)
        with (
            staged(folder, array.owner(part)) as staging,
            Executor(request.cluster, design, staging, progress) as executor,
            progress_bar("Simulating", plan.work, progress and plan.estimates > 0) as bar,
        ):
            compute(plan, executor, bar, array.lock, parts)
        if plan.estimates and (lost := plan_of(folder, design, spans).estimates):
            raise ClusterError(
                f"{lost:,} estimates of part={part} were overwritten, so file locks do not seem to work between the "
                f"machines that share {folder}. Choose an output on a file system that has them."
            )
        array.mark_complete(part)
        return Finished(_opened(folder, design), plan.estimates, [])


def _opened(folder: Path, design: Design) -> Study:
    study = Study(folder, trust=True)
    reader = reader_of(study)
    reader.use_code_of(replace(design, replications=reader.stored.replications))
    return study
