"""The keys of a job array."""

import os
import re

from omegaconf import DictConfig

from simstudy._config.interpolation import unresolved
from simstudy._config.keys import decoded
from simstudy._config.study_keys import StudyKeys
from simstudy._store.job_arrays import Part
from simstudy._utils.errors import InputError, is_number, whole_number

MAX_PARTS = 10_000
_JOB_NUMBERS = "SLURM_JOB_?ID|SLURM_ARRAY_TASK_ID|PBS_JOBID|PBS_ARRAY_INDEX|PBS_ARRAYID|SGE_TASK_ID|LSB_JOBINDEX"
# What differs between the parts, or between them and the command that finishes the study.
_UNSTEADY = re.compile(
    r"(?<!\\)\$\{\s*(now:[^}]*|parts?|hydra[.:]job\.(num|id)|oc\.env:(" + _JOB_NUMBERS + r")[^}]*)\s*\}"
)


def read_part(config: StudyKeys) -> Part | None:
    if config.precision is not None and (config.parts is not None or config.part is not None):
        raise InputError(
            "precision cannot go with parts, as the parts cannot tell each other when to stop. Remove precision "
            "from the parts, and add it to the command that finishes the study."
        )
    if config.parts is None:
        if config.part is not None:
            raise InputError(f"part={config.part} needs parts. Add the number of parts, as in parts=8.")
        return None
    parts = whole_number("parts", decoded(config.parts), 1, MAX_PARTS)
    part = 0 if config.part is None and config.dry_run else decoded(config.part)
    if part is None:
        raise InputError(f"parts={parts} needs part. Add one from 0 to {parts - 1}, or remove parts to run it all.")
    if not is_number(part) or part != int(part) or not 0 <= part < parts:
        raise InputError(f"part={part!r} is not allowed with parts={parts}. Give a whole number from 0 to {parts - 1}.")
    return Part(int(part), parts)


def check_steady_folder(output: object, hydra: DictConfig, has_hydra_folder: bool) -> None:
    """Refuse a folder that not all parts would arrive at. `output` is as it was written."""
    written = {"output": str(output)}
    if has_hydra_folder and (output is None or hydra.job.chdir or "${hydra" in str(output)):
        own = unresolved(hydra)
        keys = [("sweep", "dir"), ("sweep", "subdir")] if own["job"]["num"] != "???" else [("run", "dir")]
        written |= {f"hydra.{block}.{key}": str(own[block][key]) for block, key in keys}
    for key, text in written.items():
        found = _UNSTEADY.search(text)
        if "override_dirname" in text and re.search(r"\bparts?\b", hydra.job.override_dirname):
            found = re.search(r"\$\{[^}]*override_dirname\}", text)
        unsteady = found[0] if found else _own_job_number_in(text)
        if unsteady:
            raise InputError(
                f"parts needs one folder that every part can name, but {key} holds {unsteady}, which differs between "
                "jobs. Give output=FOLDER, the same for all."
            )


def _own_job_number_in(text: str) -> str:
    """Find what the shell has made of $SLURM_JOB_ID. In one task of an array, that is the array's own number."""
    own, of_array = os.environ.get("SLURM_JOB_ID"), os.environ.get("SLURM_ARRAY_JOB_ID")
    if of_array and own != of_array and own in re.findall(r"\d+", text):
        return f"this task's $SLURM_JOB_ID, {own}"
    return ""
