"""From a claimed folder's estimates to its summary and its exhibits, after a run or on their own."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from simstudy._config.command_keys import ReportKeys
from simstudy._config.figure_options import FigureOptions, read_figures
from simstudy._config.measure_keys import check_rank_by
from simstudy._config.request import as_plain, as_yaml
from simstudy._design.variants import labels_named
from simstudy._engine.cluster import Cluster
from simstudy._engine.executor import Executor, cores_for_python
from simstudy._engine.run import amend, tidy_up
from simstudy._results.combine import joined_cube, opened_runs, run_folders
from simstudy._results.combined_runs import CombinedRuns
from simstudy._results.reader import Reader
from simstudy._results.study import Study, reader_of
from simstudy._results.varied_options import variants_in
from simstudy._results.whole_summary import computed_summary, is_current
from simstudy._schema.quantifier_keys import read_baseline
from simstudy._store.claims import borrowed
from simstudy._store.exhibit_files import REPORT, has_exhibits, remove_exhibits, write_exhibit
from simstudy._store.folder import cube_of
from simstudy._store.kept_files import kept_style
from simstudy._store.provenance import Provenance, Run, this_run
from simstudy._store.store import Store
from simstudy._store.stored_request import StoredRequest, parsed_config, summarised_keys
from simstudy._store.summary_files import StoredSummary, write_summary, write_summary_csv
from simstudy._store.writer import staged
from simstudy._utils.errors import InputError
from simstudy._utils.text import command_line

_COMBINED = "outputs/combined"
_UNSTORED_DEFAULTS = [("control_variates", False), ("rank_by", "mse")]
_BEHIND_EXHIBITS = ("matplotlib",)


class Presented(NamedTuple):
    summary: xr.Dataset
    studies: list[Study]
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


def draw(
    source: Study | CombinedRuns, folder: Path, options: FigureOptions, command: str | None, progress: bool, cores: int
) -> Presented:
    """Write the figures, tables and report, in place of those made before."""
    from simstudy.figures._exhibits import exhibit_files

    earlier = remove_exhibits(folder)
    provenance = Provenance.of(folder)
    provenance.exhibits = this_run(command, _BEHIND_EXHIBITS)
    provenance.write(folder)
    problems: list[str] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        files = exhibit_files(source, options, earlier, problems, progress, cores)
        written = {name: write_exhibit(folder, name, content) for name, content in files}
    for name, other in written.items():
        if other != name:
            warnings.warn(f"{folder / name} is yours or edited, so it stays. The new one is {other}.", stacklevel=1)
    return Presented(
        source.summary, [source] if isinstance(source, Study) else source.studies, folder / written[REPORT], problems
    )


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
                f"When the study is complete, this draws them again: python -m simstudy.report {command_line(keys)}",
                stacklevel=1,
            )


def is_one_study(given: str) -> bool:
    """Say whether a path is no pattern and holds no runs. What is neither is refused when it is opened as a study."""
    folder = Path(given).expanduser()
    return cube_of(folder).exists() or not run_folders(folder)


def redraw(keys: ReportKeys, changed_figures: Callable[[Any], Any], command: str) -> Presented:
    """Summarise and draw without simulating. `changed_figures` makes the block to draw with from the stored one."""
    folder, trust = str(keys.study), keys.trust
    if keys.output is not None:
        raise InputError("output is for combined runs. A study's exhibits go into its own folder, so remove the key.")
    with borrowed(Study(folder).folder):
        study = Study(folder, trust=trust)
        reader, store = reader_of(study), Store(study.folder)
        options = read_figures(changed_figures(reader.request["figures"] or True), reader.requested) or FigureOptions()
        options.style = kept_style(study.folder, reader.request, options.style)
        check_style(options)
        request = _changed_request(reader, keys.changes())
        tidy_up(store)
        stored = reader.stored_summary()  # before a change removes it, as its theory may be all that there is
        if summarised_keys(request) != summarised_keys(reader.request):
            amend(store, request)
            study = Study(folder, trust=trust)
        with staged(study.folder) as staging, Executor(Cluster(), reader.requested, staging, progress=True) as executor:
            problems = store_summary(study, stored, executor, this_run(command), progress=True)
        drawn = draw(study, study.folder, options, command, True, cores_for_python(Cluster(), reader.requested))
    return drawn._replace(problems=problems + drawn.problems)


def draw_combined(keys: ReportKeys, changed_figures: Callable[[Any], Any], command: str) -> Presented:
    """Draw the exhibits of several runs into a folder of their own. The runs stay as they are."""
    folder = Path(keys.output or _COMBINED).expanduser()
    if cube_of(folder).exists():
        raise InputError(f"output={folder} holds a study, whose exhibits would be lost. Give another folder.")
    block = changed_figures(True)
    options = FigureOptions(**block) if isinstance(block, dict) else FigureOptions()
    if options.paper:
        raise InputError("figures.paper is for a single study. Remove it.")
    check_style(options)
    studies = opened_runs(keys.study, keys.trust)
    for reader in map(reader_of, studies):
        reader.request = _changed_request(reader, keys.changes())
    cube = joined_cube(studies, "summary")
    runs = CombinedRuns(cube, studies)
    if options.quantifiers:
        runs = runs.among(labels_named(options.quantifiers, cube.quantifier.values.tolist(), variants_in(cube)))
    _ = runs.summary  # refuses runs that cannot be compared, before anything is written
    folder.mkdir(parents=True, exist_ok=True)
    cores = min(cores_for_python(Cluster(), reader_of(study).requested) for study in studies)
    return draw(runs, folder, options, command, progress=True, cores=cores)


def _changed_request(reader: Reader, changes: dict[str, Any]) -> StoredRequest:
    """Check some keys of a summary, and put them into a folder's request and its config."""
    design, changes = reader.requested, dict(changes)
    if "rank_by" in changes:
        check_rank_by(changes["rank_by"], design)
    if "baseline" in changes:
        changes["baseline"] = read_baseline(changes["baseline"], design.quantifiers)
    if changes.get("clip", reader.request["clip"]) != reader.request["clip"]:
        reader.own_losses()  # their stored values would no longer hold, so their code must be there

    def changed(keys: Any) -> Any:
        return {key: value for key, value in (keys | changes).items() if (key, value) not in _UNSTORED_DEFAULTS}

    config = parsed_config(reader.config_text)
    return changed(reader.request) | (
        {"config": as_yaml(changed(config) | as_plain(changes))} if config and changes else {}
    )
