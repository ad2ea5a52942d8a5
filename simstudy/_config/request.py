"""One run's keys, from their composition to the request that a workflow carries out."""

import os
import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from omegaconf import DictConfig

from simstudy._config.arguments import key_of, parsed
from simstudy._config.figure_options import FigureOptions
from simstudy._config.interpolation import escaped, resolved, unresolved
from simstudy._design.design import Design
from simstudy._design.plugin_sources import PluginSources
from simstudy._design.specs import built_in_target
from simstudy._engine.cluster import Cluster
from simstudy._schema.study_keys import BINARY_SHARES, StudyConfig
from simstudy._store.job_arrays import Part
from simstudy._store.stored_request import Settings
from simstudy._utils.errors import InputError

_JOB_NUMBERS = "SLURM_JOB_?ID|SLURM_ARRAY_TASK_ID|PBS_JOBID|PBS_ARRAY_INDEX|PBS_ARRAYID|SGE_TASK_ID|LSB_JOBINDEX"
# What differs between the parts, or between them and the command that finishes the study.
_UNSTEADY = re.compile(
    r"(?<!\\)\$\{\s*(now:[^}]*|parts?|hydra[.:]job\.(num|id)|oc\.env:(" + _JOB_NUMBERS + r")[^}]*)\s*\}"
)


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


@dataclass
class ComposedRun:
    """One run's keys, neither resolved nor checked."""

    keys: dict[str, Any]
    hydra: DictConfig | None = None  # Hydra's own keys, if it composed them
    job_folder: Path | None = None  # where the user has told Hydra to run it
    swept: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, config: DictConfig, hydra: DictConfig, job_folder: Path | None, swept: dict[str, Any]) -> "ComposedRun":
        keys = {key: value for key, value in unresolved(config).items() if key != "hydra"}
        return cls(keys, hydra, job_folder, swept)

    @property
    def experiment(self) -> str | None:
        return self.hydra.runtime.choices.get("experiment") if self.hydra else None

    @property
    def overridden(self) -> set[str]:
        """The keys that the command line sets."""
        return set(map(key_of, parsed(unresolved(self.hydra.overrides.task)))) if self.hydra else set()

    def read(self, now: datetime) -> tuple[StudyConfig, dict[str, Any]]:
        """Return the checked keys, and their resolved values as they were written."""
        # Their defaults depend on the classes, which only the scenario tells. Until then ${...} gets these.
        unset = {key: default for key, default in BINARY_SHARES.items() if self.keys.get(key) is None}
        values = resolved(self.keys | unset, self.hydra, now)
        study = StudyConfig(**{key: value for key, value in values.items() if key not in unset})
        if study.parts is not None:
            self._check_steady_folder()
        return study, values

    def folders(self, study: StudyConfig) -> tuple[Path | None, Path | None]:
        """Return `output` and the job's folder, so that they mean the same before ``hydra.job.chdir`` and after it."""
        output = Path(study.output).expanduser() if study.output else None
        if not (self.hydra and self.job_folder and self.hydra.job.chdir):
            return output, self.job_folder
        for name in ("family", "scenario"):
            file = (getattr(study, name) or {}).get("file")
            if isinstance(file, str) and not Path(file).expanduser().is_absolute():
                raise InputError(
                    f"{name}.file={file} is not found after hydra.job.chdir. "
                    f"Write {name}.file='${{hydra:runtime.cwd}}/{file}'."
                )
        job_folder = Path(self.hydra.runtime.output_dir)
        return output and job_folder / output, job_folder

    def _check_steady_folder(self) -> None:
        """Refuse a folder that not all parts of a job array would arrive at."""
        output, hydra = self.keys.get("output"), unresolved(self.hydra) if self.hydra else {}
        written = {"output": str(output)}
        if self.job_folder and (output is None or hydra["job"]["chdir"] or "${hydra" in str(output)):
            keys = [("sweep", "dir"), ("sweep", "subdir")] if hydra["job"]["num"] != "???" else [("run", "dir")]
            written |= {f"hydra.{block}.{key}": str(hydra[block][key]) for block, key in keys}
        for key, text in written.items():
            found = _UNSTEADY.search(text)
            if hydra and "override_dirname" in text and re.search(r"\bparts?\b", hydra["job"]["override_dirname"]):
                found = re.search(r"\$\{[^}]*override_dirname[^}]*\}", text)
            if unsteady := found[0] if found else _own_job_number_in(text):
                raise InputError(
                    f"parts needs one folder that every part can name, but {key} holds {unsteady}, which differs "
                    "between jobs. Give output=FOLDER, the same for all."
                )


def _own_job_number_in(text: str) -> str:
    """Find what the shell has made of $SLURM_JOB_ID. In one task of an array, that is the array's own number."""
    own, of_array = os.environ.get("SLURM_JOB_ID"), os.environ.get("SLURM_ARRAY_JOB_ID")
    if of_array and own != of_array and own in re.findall(r"\d+", text):
        return f"this task's $SLURM_JOB_ID, {own}"
    return ""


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
