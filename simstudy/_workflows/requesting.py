"""From a composed config to a request. Unlike reading the config, this may open earlier result folders."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simstudy._config.arguments import in_hydras_grammar
from simstudy._config.cluster_keys import read_cluster
from simstudy._config.design_keys import read_design, read_scenario
from simstudy._config.figure_options import read_figures
from simstudy._config.files import plugin_folders
from simstudy._config.hydra_keys import job_folder, job_keys, sweep_keys, warn_of_idle_keys
from simstudy._config.interpolation import released
from simstudy._config.loader import StudyLoader
from simstudy._config.measure_keys import check_rank_by
from simstudy._config.request import ComposedRun, Invocation, Request, as_plain, as_yaml
from simstudy._design.design import Design
from simstudy._design.estimators import mappings_in
from simstudy._design.factors import COMMON_ROLES
from simstudy._design.plugin_sources import PluginSources, sources_of
from simstudy._design.user_files import look_in
from simstudy._schema.quantifier_keys import as_written, read_baseline
from simstudy._schema.study_keys import BINARY_SHARES, StudyConfig
from simstudy._store.job_arrays import Part
from simstudy._store.stored_request import Settings, place_of
from simstudy._utils.text import file_name, run_name
from simstudy._workflows.earlier_folders import Origin, folders_of_kept_code, score_source, stored_copy, stored_datasets
from simstudy._workflows.estimate_entries import with_given_estimates

_NUMBER_OF_PART = re.compile(r"(?<=\bpart=)\d+")  # without it, all parts of a job array have one command
_OUTPUTS = Path("outputs")


def invocation_of(loader: StudyLoader, command: str | None, origin: Path | None = None) -> Invocation:
    folders = loader.files.folders
    return Invocation(plugin_folders(folders, folders_of_kept_code(folders)), command, origin)


def request_of(
    config_dir: Path | None, settings: Mapping[str, Any], call: str | None = None, takes_estimates: bool = True
) -> Request:
    """Check a single run whose overrides are Python values. Hydra takes part only if there are files to merge."""
    for_hydra = {key: value for key, value in settings.items() if key.startswith(("hydra.", "hydra/"))}
    own = {key: value for key, value in settings.items() if key not in for_hydra}
    overrides = in_hydras_grammar(f"{key}={value}" for key, value in released(for_hydra).items())
    experiment = in_hydras_grammar([f"experiment={own['experiment']}"]) if "experiment" in own else []
    loader = StudyLoader(config_dir, None, [*overrides, *experiment])
    invocation = invocation_of(loader, call)
    if not (config_dir or overrides or experiment or "hydra" in own):
        return request_for(ComposedRun(loader.assembly(own).keys({})), invocation, takes_estimates)
    config = loader.compose(overrides, own)
    warn_of_idle_keys("from Python", sweep_keys(config.hydra) + job_keys(config.hydra))
    config.hydra.job.chdir = False
    run_dir = job_folder(config.hydra, invocation.started)
    return request_for(ComposedRun.of(config, config.hydra, run_dir, {}), invocation, takes_estimates)


def request_for(run: ComposedRun, invocation: Invocation, takes_estimates: bool = True) -> Request:
    """Check a run's keys, build its design, and find its folder."""
    origin = Origin(invocation.origin, run.overridden) if invocation.origin else None
    notes = origin.adapt(run.keys) if origin else []
    study, values = run.read(invocation.started)
    name, suffix = file_name(origin.name if origin else run.experiment or "study"), run_name(run.swept)
    output, hydras_folder = run.folders(study)
    named_folder = output / suffix if output else hydras_folder

    look_in(invocation.plugin_folders)
    keys = read_scenario(study)
    block = values.get(keys.block) or {}
    earlier = [output or named_folder] if named_folder else list(_OUTPUTS.glob(f"{name}-*"))
    find_copy = stored_datasets if "datasets" in block else stored_copy
    copy = find_copy(earlier, origin, keys.block, block) if keys.reads_file else None
    design, notes_on_design = read_design(study, keys, copy, takes_estimates)
    design, estimate_copies, notes_on_estimates = with_given_estimates(design, earlier, origin, run.swept)
    notes += notes_on_design + notes_on_estimates
    folder = named_folder or _OUTPUTS / "-".join(filter(None, [name, design.digest(), suffix]))

    baseline = read_baseline(study.baseline, design.quantifiers, design.scenario.library.default_baseline)
    values |= {keys.block: block | keys.spelled_out(), "baseline": baseline, "output": folder.as_posix()}
    check_rank_by(study.rank_by, design)
    config = _config_to_keep(study, design, values)
    sources = _sources_of(config)
    sources.files |= estimate_copies
    settings: Settings = {
        "name": name,
        "clip": study.clip,
        "baseline": baseline,
        "theory": study.theory,
        "figures": study.figures,
        "swept": run.swept,
        "command": invocation.command and _NUMBER_OF_PART.sub("N", invocation.command),
        "config": as_yaml(config),
        "plugin_folders": sources.folders,
        "place": place_of(folder),
        **score_source(block if design.scenario.data() else {}),
    }
    _add_optional_settings(settings, study, design)
    figures, cluster = read_figures(study.figures, design), read_cluster(study.cluster)
    part = Part(study.part or 0, study.parts) if study.parts else None
    request = Request(design, cluster, folder, figures, study.dry_run, settings, sources, notes, part)
    if origin:
        origin.complete(request)
    return request


def _config_to_keep(study: StudyConfig, design: Design, values: dict[str, Any]) -> dict[str, Any]:
    """Return what the folder's config.yaml holds. It is that of the whole study, also in a part of a job array."""
    config = {key: value for key, value in values.items() if key not in ("parts", "part")}
    config = {key: value for key, value in config.items() if key in design.grid or key not in COMMON_ROLES}
    if design.measures:
        config["measures"] = {name: {"_target_": own.target, **own.options} for name, own in design.measures.items()}
    for key in BINARY_SHARES:
        if key in design.grid and getattr(study, key) is None:  # its default follows from the scenario
            levels = design.grid[key]
            config[key] = levels if len(levels) > 1 else levels[0]
    return as_plain(config | {"quantifiers": as_written(design.quantifiers), "replications": design.replications})


def _sources_of(config: dict[str, Any]) -> PluginSources:
    entries = mappings_in({key: value for key, value in config.items() if key != "cluster"})
    return sources_of(entry["_target_"] for entry in entries if isinstance(entry.get("_target_"), str))


def _add_optional_settings(settings: Settings, study: StudyConfig, design: Design) -> None:
    if study.control_variates:
        settings["control_variates"] = True
    if study.rank_by != "mse":
        settings["rank_by"] = study.rank_by
    if objects := list(filter(None, (own.object_name() for own in design.specs))):
        settings["objects"] = objects
    if study.precision is not None:
        settings["precision"] = {"target": study.precision, "cap": design.replications}
