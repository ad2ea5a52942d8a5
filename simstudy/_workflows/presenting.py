"""From a claimed folder's estimates to its summary and its exhibits, after a run or on their own."""

import shlex
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from simstudy._config.figure_options import FigureOptions, read_figures
from simstudy._config.request import as_yaml
from simstudy._engine.cluster import Cluster
from simstudy._engine.executor import Executor, cores_for_python
from simstudy._engine.run import amend, tidy_up
from simstudy._results.study import Study, reader_of
from simstudy._results.whole_summary import computed_summary, is_current
from simstudy._store.claims import borrowed
from simstudy._store.exhibit_files import REPORT, has_exhibits, remove_exhibits, write_exhibit
from simstudy._store.kept_files import kept_style
from simstudy._store.provenance import Provenance, Run, this_run
from simstudy._store.store import Store
from simstudy._store.stored_request import StoredRequest, parsed_config
from simstudy._store.summary_files import StoredSummary, write_summary, write_summary_csv
from simstudy._store.writer import staged

_BEHIND_EXHIBITS = ("matplotlib", "bokeh")


class Presented(NamedTuple):
    study: Study
    report: Path
    problems: list[str]  # one line per file that could not be made


def check_style(options: FigureOptions | None) -> None:
    """Refuse a style before the work starts. Only one that was chosen is worth loading matplotlib for."""
    if options and options.style is not None:
        from simstudy.figures._style import settings_of

        settings_of(options.style)


def store_summary(
    study: Study,
    stored: StoredSummary | None,
    executor: Executor,
    run: Run,
    progress: bool,
    chunks_checked: bool = False,
) -> list[str]:
    """Write the summary, and return the problems that leave the rest of the run possible."""
    reader = reader_of(study)
    if stored is not None and is_current(stored, reader, chunks_checked):
        study.summary = stored.cube
        return write_summary_csv(study.folder, study.summary)
    study.summary = computed_summary(reader, stored, progress, executor)
    if stored is not None and not stored.cube.equals(study.summary):
        remove_exhibits(study.folder)
    provenance = Provenance.of(study.folder)
    provenance.summary = run
    provenance.write(study.folder)
    return write_summary(study.folder, study.summary)


def draw(study: Study, options: FigureOptions, command: str | None, progress: bool, cores: int) -> Presented:
    """Write the figures, tables and report, in place of those made before."""
    from simstudy.figures._exhibits import exhibit_files

    folder = study.folder
    remove_exhibits(folder)
    provenance = Provenance.of(folder)
    provenance.exhibits = this_run(command, _BEHIND_EXHIBITS)
    provenance.write(folder)
    problems: list[str] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        files = exhibit_files(study, options, problems, progress, cores)
        written = {name: write_exhibit(folder, name, content) for name, content in files}
    for name, other in written.items():
        if other != name:
            warnings.warn(f"{folder / name} is yours or edited, so it stays. The new one is {other}.", stacklevel=1)
    return Presented(study, folder / written[REPORT], problems)


@contextmanager
def telling_of_removed_exhibits(folder: Path, study_has_own_code: bool) -> Iterator[None]:
    """For a run that draws none itself."""
    had_exhibits = has_exhibits(folder)
    try:
        yield
    finally:
        if had_exhibits and not has_exhibits(folder):
            keys = [f"study={folder}", *(["trust=true"] if study_has_own_code else [])]
            warnings.warn(
                "The figures, tables and report were out of date, and are removed, except for any that you edited. "
                f"When the study is complete, this draws them again: python -m simstudy.report {shlex.join(keys)}",
                stacklevel=1,
            )


def redraw(
    folder: str,
    trust: bool,
    changed_figures: Callable[[Any], Any],
    control_variates: bool | None,
    command: str,
) -> Presented:
    """Summarise and draw without simulating. `changed_figures` makes the block to draw with from the stored one."""
    with borrowed(Study(folder).folder):
        study = Study(folder, trust=trust)
        reader, store = reader_of(study), Store(study.folder)
        options = read_figures(changed_figures(reader.request["figures"] or True), reader.requested) or FigureOptions()
        options.style = kept_style(study.folder, reader.request, options.style)
        check_style(options)
        tidy_up(store)
        stored = reader.stored_summary()  # before a change removes it, as its theory may be all that there is
        if control_variates not in (None, reader.request.get("control_variates", False)):
            amend(store, _with_control_variates(store.request, reader.config_text, bool(control_variates)))
            study = Study(folder, trust=trust)
        with staged(study.folder) as staging, Executor(Cluster(), reader.requested, staging, progress=True) as executor:
            problems = store_summary(study, stored, executor, this_run(command), progress=True)
        drawn = draw(study, options, command, progress=True, cores=cores_for_python(Cluster(), reader.requested))
    return drawn._replace(problems=problems + drawn.problems)


def _with_control_variates(request: StoredRequest, config_text: str | None, wanted: bool) -> StoredRequest:
    def changed(keys: Any) -> Any:
        others = {key: value for key, value in keys.items() if key != "control_variates"}
        return others | {"control_variates": True} if wanted else others

    config = parsed_config(config_text)
    return changed(request) | ({"config": as_yaml(changed(config))} if config else {})
