"""The runs that a command asks for, each checked before the first one starts."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig

from simstudy._config.arguments import in_hydras_grammar, key_of, parsed
from simstudy._config.files import plugin_folders
from simstudy._config.idle_keys import (
    differing_keys,
    folder_keys,
    is_set,
    job_keys,
    launches_here,
    sweep_keys,
    warn_of_idle_keys,
)
from simstudy._config.interpolation import escaped, released, resolving
from simstudy._config.loader import StudyLoader
from simstudy._config.origin import folders_of_kept_code
from simstudy._config.request import Invocation, Request, read_request
from simstudy._store.folder import cube_of
from simstudy._utils.errors import InputError
from simstudy._utils.text import run_name

MAX_RUNS = 10_000


class Runs(NamedTuple):
    loader: StudyLoader
    invocation: Invocation
    overrides: list[str]  # the whole command's, in Hydra's grammar
    multirun: bool
    here: bool  # whether the jobs run in this process
    hydra_dir: Path | None  # hydra.sweep.dir in a multirun, else hydra.run.dir, if the user has set it
    requests: list[Request]


def request_of(config_dir: Path | None, settings: Mapping[str, Any], call: str | None = None) -> Request:
    """Check a single run whose overrides are Python values."""
    for_hydra = {key: value for key, value in settings.items() if key.startswith(("hydra.", "hydra/"))}
    overrides = in_hydras_grammar(f"{key}={value}" for key, value in released(for_hydra).items())
    experiment = in_hydras_grammar([f"experiment={settings['experiment']}"]) if "experiment" in settings else []
    loader = StudyLoader(config_dir, None, [*overrides, *experiment])
    own = {key: value for key, value in settings.items() if key not in for_hydra}
    composed = loader.compose(overrides, own)
    warn_of_idle_keys("from Python", sweep_keys(composed.hydra) + job_keys(composed.hydra))
    composed.hydra.job.chdir = False
    return _only_request(composed, Invocation(_plugin_folders(loader), call))[0]


def _plugin_folders(loader: StudyLoader) -> list[str]:
    return plugin_folders(loader.config_dirs, folders_of_kept_code(loader.config_dirs))


def runs_of(
    arguments: Sequence[str],
    multirun: bool = False,
    config_dir: Path | None = None,
    config_name: str | None = None,
    command: str | None = None,
) -> Runs:
    """Check all runs of a command line."""
    overrides = in_hydras_grammar(arguments, multirun)
    loader = StudyLoader(config_dir, config_name, overrides)
    is_from_results = config_dir is not None and config_name is not None and cube_of(config_dir).exists()
    invocation = Invocation(_plugin_folders(loader), command, loader.config_dirs[0] if is_from_results else None)
    whole = loader.compose(overrides, {}, whole_sweep=True)
    if multirun or whole.hydra.mode == RunMode.MULTIRUN:
        return _sweep(loader, whole.hydra, arguments, invocation)
    composed = loader.compose(overrides, {})
    request, run_dir = _only_request(composed, invocation)
    warn_of_idle_keys("without --multirun", sweep_keys(composed.hydra))
    if run_dir is None:
        warn_of_idle_keys("without hydra.run.dir", job_keys(composed.hydra))
    return Runs(loader, invocation, overrides, False, True, run_dir, [request])


def _only_request(composed: DictConfig, invocation: Invocation) -> tuple[Request, Path | None]:
    run_dir = _folder(composed.hydra, "run", "dir", invocation)
    _note_job_folder(composed.hydra, "hydra.run.dir", run_dir)
    return read_request(composed, composed.hydra, invocation, hydra_folder=run_dir), run_dir


def _sweep(loader: StudyLoader, hydra: DictConfig, arguments: Sequence[str], invocation: Invocation) -> Runs:
    """`hydra` holds the keys of the whole sweep."""
    if not hydra.sweeper["_target_"].endswith(".BasicSweeper"):
        raise InputError("hydra/sweeper must be basic, as a study has no one number to optimise. Sweep with key=a,b.")
    with resolving(hydra, invocation.started):
        written = [f"{key}={values}" for key, values in (hydra.sweeper.params or {}).items()]
    # The params go ahead of the arguments, as the sweeper would put them, so that both are read alike.
    overrides = in_hydras_grammar([*written, *arguments], multirun=True)
    jobs, loader.swept_keys = _jobs(loader, overrides)
    hydra = loader.compose(overrides, {}, whole_sweep=True).hydra
    has_dir = is_set(hydra.sweep, "dir")
    if not has_dir:
        warn_of_idle_keys("in a multirun without hydra.sweep.dir", folder_keys(hydra) + job_keys(hydra))
    if not loader.swept_keys and not is_set(hydra.sweep, "subdir"):
        loader.pinned["sweep.subdir"] = "0"
    for_hydra = [str(override.input_line) for override in parsed(overrides) if override.is_hydra_override()]
    requests, sweep_dirs, overruled = [], set(), set()
    for number, job in enumerate(jobs):
        composed = loader.compose([*for_hydra, *job], {})
        own = composed.hydra
        own.job.num, own.job.id = number, str(number)
        overruled.update(differing_keys(own, hydra))
        sweep_dir = _folder(own, "sweep", "dir", invocation) if has_dir else None
        sweep_dirs.add(sweep_dir)
        subdir = _folder(own, "sweep", "subdir", invocation)
        folder = sweep_dir / subdir if sweep_dir and subdir else None
        _note_job_folder(own, "hydra.sweep.dir", folder)
        requests.append(read_request(composed, own, invocation, loader.swept(job), folder))
    if len(sweep_dirs) > 1:
        raise InputError("hydra.sweep.dir differs between the runs. Put the swept keys in hydra.sweep.subdir instead.")
    warn_of_idle_keys("in a file that is swept over", sorted(overruled))
    _check_folders(requests)
    loader.pinned["sweeper.params"] = None
    return Runs(loader, invocation, overrides, True, launches_here(hydra), sweep_dirs.pop(), requests)


def _jobs(loader: StudyLoader, overrides: list[str]) -> tuple[list[list[str]], list[str]]:
    """Return each job's overrides as Hydra's sweeper will make them, and the keys that name its folder."""
    given = OverridesParser.create(config_loader=loader).parse_overrides(overrides)
    own = [override for override in given if not override.is_hydra_override()]
    counts = {}
    for override in own:
        if override.is_interval_sweep():
            raise InputError(f"{override.input_line} has no list of values. Write them out, or use range().")
        if override.is_sweep_override():
            counts[key_of(override)] = len(list(itertools.islice(override.sweep_iterator(), MAX_RUNS + 1)))
            if not counts[key_of(override)]:
                raise InputError(f"{override.input_line} gives no value. Give from 1 to {MAX_RUNS:,}.")
    if math.prod(counts.values()) > MAX_RUNS:
        raise InputError(f"The sweep must have from 1 to {MAX_RUNS:,} runs. Put factor values in lists instead.")
    (jobs,) = BasicSweeper.split_arguments(own, max_batch_size=None)
    return jobs, [key for key, count in counts.items() if count > 1 and key not in ("part", "parts")]


def _folder(hydra: DictConfig, block: str, key: str, invocation: Invocation) -> Path | None:
    if not is_set(hydra[block], key):
        return None
    with resolving(hydra, invocation.started):
        text = str(hydra[block][key])
    if not text:
        raise InputError(f"hydra.{block}.{key} is empty. Give a folder.")
    return Path(text).expanduser()


def _note_job_folder(hydra: DictConfig, key: str, folder: Path | None) -> None:
    """Fill in what Hydra fills in only when the job starts."""
    if folder is not None:
        hydra.runtime.output_dir = escaped(str(folder.absolute()))
    elif hydra.job.chdir:
        raise InputError(f"hydra.job.chdir=true has no folder to change to. Add {key}=FOLDER.")


def _check_folders(requests: list[Request]) -> None:
    first_in: dict[Path, dict[str, Any]] = {}
    for request in requests:
        swept = request.settings["swept"]
        first = first_in.setdefault(request.folder.resolve(), swept)
        if first != swept:
            raise InputError(
                f"The runs {run_name(first)} and {run_name(swept)} would share {request.folder}. "
                "Let hydra.sweep.subdir differ between runs, or leave it out."
            )
