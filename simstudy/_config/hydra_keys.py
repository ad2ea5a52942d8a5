"""Hydra's own keys: the folders that they name, and those that are set where they can do nothing."""

import warnings
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from simstudy._config.interpolation import escaped, resolving, unresolved
from simstudy._utils.errors import InputError


def folder_in(hydra: DictConfig, block: str, key: str, now: datetime) -> Path | None:
    if not is_set(hydra[block], key):
        return None
    with resolving(hydra, now):
        text = str(hydra[block][key])
    if not text:
        raise InputError(f"hydra.{block}.{key} is empty. Give a folder.")
    return Path(text).expanduser()


def job_folder(hydra: DictConfig, now: datetime, in_sweep: bool = False) -> Path | None:
    """Return where the user has told Hydra to run a job, and fill in what Hydra would only when the job starts."""
    block = "sweep" if in_sweep else "run"
    folder = folder_in(hydra, block, "dir", now)
    subdir = folder_in(hydra, "sweep", "subdir", now) if in_sweep else None
    if folder is not None:
        folder = folder / subdir if subdir else folder
        hydra.runtime.output_dir = escaped(str(folder.absolute()))
    elif hydra.job.chdir:
        raise InputError(f"hydra.job.chdir=true has no folder to change to. Add hydra.{block}.dir=FOLDER.")
    return folder


def warn_of_idle_keys(when: str, keys: Iterable[str]) -> None:
    """Hydra passes over such keys in silence."""
    for key in keys:
        warnings.warn(f"{key} has no effect {when}.", stacklevel=5)  # the caller of run_study


def is_set(block: DictConfig, key: str) -> bool:
    return not OmegaConf.is_missing(block, key)


def launches_here(hydra: DictConfig) -> bool:
    return hydra.launcher["_target_"].endswith(".BasicLauncher")


def sweep_keys(hydra: DictConfig) -> list[str]:
    """Name those that need a multirun. A file may well give a folder for either kind of run."""
    return _named(
        {
            "hydra.sweeper.params": bool(hydra.sweeper.get("params")),
            "hydra/launcher": not launches_here(hydra),
            "hydra.sweep.dir": is_set(hydra.sweep, "dir") and not is_set(hydra.run, "dir"),
        }
    )


def folder_keys(hydra: DictConfig) -> list[str]:
    """Name those that place no run of a sweep by themselves."""
    return _named({"hydra.run.dir": is_set(hydra.run, "dir"), "hydra.sweep.subdir": is_set(hydra.sweep, "subdir")})


def job_keys(hydra: DictConfig) -> list[str]:
    """Name those that need Hydra to run the job in a folder."""
    return _named(
        {
            "hydra.output_subdir": hydra.output_subdir is not None,
            "hydra/job_logging": "file" in (hydra.job_logging.get("handlers") or {}),
            "hydra.job.chdir": bool(hydra.job.chdir),
        }
    )


def differing_keys(of_run: DictConfig, of_sweep: DictConfig) -> list[str]:
    """Name those that only the whole sweep can set, but one run's files set otherwise."""
    run, sweep = unresolved(of_run), unresolved(of_sweep)
    return _named(
        {
            "hydra.sweeper": run["sweeper"] != sweep["sweeper"],
            "hydra/launcher": run["launcher"] != sweep["launcher"],
            "hydra.sweep.dir": is_set(of_run.sweep, "dir") and not is_set(of_sweep.sweep, "dir"),
        }
    )


def _named(applies: Mapping[str, bool]) -> list[str]:
    return [key for key, value in applies.items() if value]
