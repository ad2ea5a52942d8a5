"""From a composed config to a checked request."""

import os
import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from omegaconf import DictConfig

from simstudy._config.cluster_keys import read_cluster
from simstudy._config.design_keys import read_design
from simstudy._config.figure_keys import read_figures
from simstudy._config.figure_options import FigureOptions
from simstudy._config.interpolation import escaped, resolved, unresolved
from simstudy._config.kept_data import kept_data, score_source
from simstudy._config.keys import decoded, typed
from simstudy._config.origin import Origin
from simstudy._config.part_keys import check_steady_folder, read_part
from simstudy._config.quantifier_keys import as_written, read_baseline
from simstudy._config.share_keys import BINARY_SHARES
from simstudy._config.study_keys import StudyKeys
from simstudy._design.components import built_in_target
from simstudy._design.design import Design
from simstudy._design.distortions import DISTORTIONS
from simstudy._design.estimators import mappings_in
from simstudy._design.plugin_sources import PluginSources, sources_of
from simstudy._design.user_files import look_in
from simstudy._engine.cluster import Cluster
from simstudy._engine.default_folder import default_folder, default_name
from simstudy._store.job_arrays import Part
from simstudy._store.kept_files import files_beside_code
from simstudy._store.stored_request import Settings, place_of
from simstudy._utils.errors import InputError, share, true_or_false
from simstudy._utils.text import file_name, run_name

_OFTEN_MISPLACED = {"n_train": "scenario.n_train", "auc": "family=binormal with family.auc"}
_NUMBER_OF_PART = re.compile(r"(?<=\bpart=)\d+")  # without it, all parts of a job array have one command
_OUTPUTS = Path("outputs")
# A study's config.yaml leaves these out, so that a release without the keys can run it too.
_UNSET: dict[str, tuple[Any, ...]] = {
    "scenario": (None, {}),
    "val_sampling": ("fixed",),
    "control_variates": (False,),
    **dict.fromkeys([*DISTORTIONS, "precision"], (None,)),
}


@dataclass
class Request:
    design: Design
    cluster: Cluster
    folder: Path
    figures: FigureOptions | None
    dry_run: bool
    settings: Settings
    sources: PluginSources
    notes: list[str] = field(default_factory=list)
    part: Part | None = None

    @property
    def config_text(self) -> str:
        return self.settings["config"]


@dataclass(frozen=True)
class Invocation:
    """What all runs of one command, or one call from Python, share."""

    plugin_folders: list[str]
    command: str | None = None
    origin: Path | None = None  # the result folder whose config they start from
    started: datetime = field(default_factory=datetime.now)


def read_request(
    composed: DictConfig,
    hydra: DictConfig,
    invocation: Invocation,
    swept: dict[str, Any] | None = None,
    hydra_folder: Path | None = None,
) -> Request:
    """Check one run's config. `hydra_folder` is where the user has told Hydra to run it, if anywhere."""
    swept = swept or {}
    own_keys = unresolved(composed)
    own_keys.pop("hydra", None)
    origin = Origin(invocation.origin, unresolved(hydra.overrides.task)) if invocation.origin else None
    notes = origin.adapt(own_keys) if origin else []
    # Their defaults depend on the number of classes, which only the scenario tells. Until then ${...} gets these.
    unset_shares = {key: default for key, default in BINARY_SHARES.items() if own_keys.get(key) is None}
    values = resolved(own_keys | unset_shares, hydra, invocation.started)
    for key, meant in _OFTEN_MISPLACED.items():
        if key in values:
            raise InputError(f"Unknown key {key!r}. Did you mean {meant}?")
    config = typed(StudyKeys, values)
    for key in unset_shares:
        setattr(config, key, None)
    name = file_name(origin.name if origin else hydra.runtime.choices.get("experiment") or "study")
    look_in(invocation.plugin_folders)
    suffix = run_name(swept)
    output, part = _output(config.output), read_part(config)
    if part is not None:
        check_steady_folder(own_keys.get("output"), hydra, hydra_folder is not None)
    if hydra.job.chdir and hydra_folder:  # so that paths mean the same before the change as after it
        _check_absolute("family", config.family)
        _check_absolute("scenario", config.scenario)
        hydra_folder = Path(hydra.runtime.output_dir)
        output = hydra_folder / output if output else None
    named_folder = output / suffix if output else hydra_folder
    earlier_folders = [output or named_folder] if named_folder else list(_OUTPUTS.glob(f"{name}-*"))
    kept = partial(kept_data, earlier_folders, origin.repeated_blocks() if origin else {})
    design, notes_on_design = read_design(config, kept)
    notes += notes_on_design
    folder = named_folder or default_folder(_OUTPUTS, name, design, suffix)
    settings: Settings = {
        "name": name,
        "clip": true_or_false("clip", config.clip),
        "baseline": read_baseline(config.baseline, design.quantifiers, "PACC" if design.scenario.classes else "MS"),
        "theory": true_or_false("theory", config.theory),
        "figures": config.figures,
        "swept": swept,
        "command": invocation.command and _NUMBER_OF_PART.sub("N", invocation.command),
        "plugin_folders": [],
        "place": place_of(folder),
        "default_name": None if named_folder else default_name(name, design, suffix),
        **score_source((config.family or config.scenario or {}) if design.scenario.data() else {}),
    }
    if true_or_false("control_variates", config.control_variates):
        settings["control_variates"] = True
    if objects := list(filter(None, (own.object_name() for own in design.components))):
        settings["objects"] = objects
    if config.precision is not None:
        settings["precision"] = {"target": share("precision", decoded(config.precision)), "cap": design.replications}
    values = {key: value for key, value in values.items() if key not in _UNSET or value not in _UNSET[key]}
    for key in ("parts", "part"):  # the folder's config is that of the whole study
        values.pop(key, None)
    if design.scenario.classes:
        values |= {key: design.grid[key][0] for key in unset_shares}
    values |= {
        "quantifiers": as_written(design.quantifiers),
        "baseline": settings["baseline"],
        "output": str(folder),
        "replications": design.replications,
    }
    written = as_plain(values)
    entries = mappings_in({key: value for key, value in written.items() if key != "cluster"})
    sources = sources_of(entry["_target_"] for entry in entries if isinstance(entry.get("_target_"), str))
    settings["config"], settings["plugin_folders"] = as_yaml(written), sources.folders
    figures = read_figures(config.figures, design)
    if origin:
        origin.warn_of_other_code(design)
        sources.files |= files_beside_code(origin.folder)
        if figures:
            figures.style = origin.style(figures.style)
    dry_run = true_or_false("dry_run", config.dry_run)
    return Request(design, read_cluster(config.cluster), folder, figures, dry_run, settings, sources, notes, part)


def _output(given: Any) -> Path | None:
    if isinstance(given, bool | list | dict) or given == "":
        raise InputError(f"output={given!r} is not allowed. Give a folder.")
    return None if given is None else Path(str(given)).expanduser()


def _check_absolute(name: str, block: Any) -> None:
    file = block.get("file") if isinstance(block, dict) else None
    if isinstance(file, str) and not Path(file).expanduser().is_absolute():
        raise InputError(
            f"{name}.file={file} is not found after hydra.job.chdir. Write {name}.file='${{hydra:runtime.cwd}}/{file}'."
        )


def as_yaml(values: Any) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None)


def as_plain(value: Any) -> Any:
    """Name the Python objects in a config, and keep text from being read again as an interpolation."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: as_plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_plain(part) for part in value]
    if callable(value):
        return built_in_target(value) or f"{value.__module__}.{getattr(value, '__qualname__', '')}"
    if isinstance(value, str | os.PathLike):
        return escaped(str(value))
    return value if isinstance(value, int | float | None) else f"<{type(value).__name__} object>"
