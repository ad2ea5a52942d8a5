"""The runs that a command line asks for, each checked before the first one starts."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import MISSING

from simstudy._config import hydra_keys
from simstudy._config.arguments import in_hydras_grammar, key_of, parsed
from simstudy._config.hydra_keys import folder_in, is_set, job_folder, warn_of_idle_keys
from simstudy._config.interpolation import resolving
from simstudy._config.loader import StudyLoader
from simstudy._config.request import ComposedRun, Invocation, Request
from simstudy._store.folder import cube_of
from simstudy._utils.errors import InputError
from simstudy._utils.text import run_name
from simstudy._workflows.requesting import invocation_of, request_for

MAX_RUNS = 10_000


class Runs(NamedTuple):
    loader: StudyLoader
    invocation: Invocation
    overrides: list[str]  # the whole command's, in Hydra's grammar
    multirun: bool
    here: bool  # whether the jobs run in this process
    hydra_dir: Path | None  # hydra.sweep.dir in a multirun, else hydra.run.dir, if the user has set it
    requests: list[Request]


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
    invocation = invocation_of(loader, command, loader.files.folders[0] if is_from_results else None)
    if multirun or loader.asks_for_multirun(overrides):
        return _sweep(loader, overrides, arguments, invocation)
    config = loader.compose(overrides, {})
    run_dir = job_folder(config.hydra, invocation.started)
    request = request_for(ComposedRun.of(config, config.hydra, run_dir, {}), invocation)
    warn_of_idle_keys("without --multirun", hydra_keys.sweep_keys(config.hydra))
    if run_dir is None:
        warn_of_idle_keys("without hydra.run.dir", hydra_keys.job_keys(config.hydra))
    return Runs(loader, invocation, overrides, False, True, run_dir, [request])


def _sweep(loader: StudyLoader, overrides: list[str], arguments: Sequence[str], invocation: Invocation) -> Runs:
    hydra, now = loader.compose(overrides, {}, whole_sweep=True).hydra, invocation.started
    if not hydra.sweeper["_target_"].endswith(".BasicSweeper"):
        raise InputError(
            "hydra/sweeper must be basic, as a study has no single number to optimise. Sweep with key=a,b."
        )
    with resolving(hydra, now):
        written = [f"{key}={values}" for key, values in (hydra.sweeper.params or {}).items()]
    if written:  # they go ahead of the arguments, as the sweeper would put them, so that both are read alike
        overrides = in_hydras_grammar([*written, *arguments], multirun=True)
        hydra = loader.compose(overrides, {}, whole_sweep=True).hydra
    jobs, loader.swept_keys = _jobs(loader, overrides)
    has_dir = is_set(hydra.sweep, "dir")
    if not has_dir:
        idle = hydra_keys.folder_keys(hydra) + hydra_keys.job_keys(hydra)
        warn_of_idle_keys("in a multirun without hydra.sweep.dir", idle)
    if not loader.swept_keys and not is_set(hydra.sweep, "subdir"):
        loader.pinned["sweep.subdir"] = "0"
    for_hydra = [str(override.input_line) for override in parsed(overrides) if override.is_hydra_override()]
    requests, sweep_dirs, overruled = [], set(), set()
    for number, job in enumerate(jobs):
        config = loader.compose([*for_hydra, *job], {})
        own = config.hydra
        own.job.num, own.job.id = number, str(number)
        overruled.update(hydra_keys.differing_keys(own, hydra))
        if not has_dir:  # whatever this run's own files say
            own.sweep.dir = MISSING
        sweep_dirs.add(folder_in(own, "sweep", "dir", now))
        folder = job_folder(own, now, in_sweep=True)
        requests.append(request_for(ComposedRun.of(config, own, folder, loader.swept(job)), invocation))
    if len(sweep_dirs) > 1:
        raise InputError("hydra.sweep.dir differs between the runs. Put the swept keys in hydra.sweep.subdir instead.")
    warn_of_idle_keys("in a file that is swept over", sorted(overruled))
    _check_folders(requests)
    loader.pinned["sweeper.params"] = None
    return Runs(loader, invocation, overrides, True, hydra_keys.launches_here(hydra), sweep_dirs.pop(), requests)


def _jobs(loader: StudyLoader, overrides: list[str]) -> tuple[list[tuple[str, ...]], list[str]]:
    """Return each job's overrides as Hydra's sweeper will make them, and the keys that name its folder."""
    lines = {}
    for override in OverridesParser.create(config_loader=loader).parse_overrides(overrides):
        if override.is_interval_sweep():
            raise InputError(f"{override.input_line} has no list of values. Write them out, or use range().")
        if override.is_sweep_override():
            values = list(itertools.islice(override.sweep_string_iterator(), MAX_RUNS + 1))
        else:
            values = [override.get_value_element_as_str()]
        if not values:
            raise InputError(f"{override.input_line} gives no value. Give from 1 to {MAX_RUNS:,}.")
        if not override.is_hydra_override():
            lines[key_of(override)] = [f"{override.get_key_element()}={value}" for value in values]
    if math.prod(map(len, lines.values())) > MAX_RUNS:
        raise InputError(f"The sweep must have from 1 to {MAX_RUNS:,} runs. Put factor values in lists instead.")
    swept_keys = [key for key, own in lines.items() if len(own) > 1 and key not in ("part", "parts")]
    return list(itertools.product(*lines.values())), swept_keys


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
