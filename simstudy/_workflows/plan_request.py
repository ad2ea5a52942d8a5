"""The keys of a plan. Those that describe the scores and the samples are a study's."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from simstudy._advice.label_search import Goal, smallest_size
from simstudy._config.request import Request
from simstudy._design.distortions import DISTORTIONS
from simstudy._io.score_files import ScoreFormat
from simstudy._scenarios.scores import ScoreScenario
from simstudy._schema.keys import Keys, SampleSize, Share, Text
from simstudy._utils.errors import InputError, one_of, whole_number
from simstudy._workflows.requesting import request_of

MAX_CELLS = 100
MAX_ESTIMATES = 50_000_000  # at one size, as they are held in memory
_LEAST_MISSES = 10  # expected among the replications; with fewer, their share is too rough to search by
_FILE_KEYS = [field.name for field in fields(ScoreFormat)]
_STUDY_KEYS = ["family", "quantifiers", "prevalence", "n_test", "val_prevalence", "sampling", "val_sampling"]
_STUDY_KEYS += [*DISTORTIONS, "replications", "seed", "clip"]
_DEFAULTS = {"quantifiers": ["TAC", "MS", "CS", "SCS", "OWS"], "replications": 2000}
_ANY_SIZE = 1_000_000  # for n_val, which the search replaces


class PlanKeys(Keys):
    half_width: Share
    validation: Any = None
    level: Share = 0.95
    max_n_val: SampleSize = 100_000
    output: Text | None = None
    figure: Text | None = None


class PlanRequest(NamedTuple):
    keys: PlanKeys
    goal: Goal
    study: Request


def read_plan(config_dir: Path | None, overrides: Mapping[str, Any]) -> PlanRequest:
    if "n_val" in overrides:
        raise InputError("n_val is what a plan finds. Remove it, or bound the search with max_n_val.")
    known = [*PlanKeys.model_fields, *_STUDY_KEYS, *_FILE_KEYS]
    for key in map(_top_level, overrides):
        one_of("key", key, known)
    keys = PlanKeys(**{key: value for key, value in overrides.items() if _top_level(key) in PlanKeys.model_fields})
    for_study = {key: value for key, value in overrides.items() if _top_level(key) in _STUDY_KEYS}
    study = request_of(config_dir, _DEFAULTS | _source(keys, overrides) | for_study | {"n_val": _ANY_SIZE})
    goal = Goal(keys.half_width, keys.level, keys.max_n_val, study.settings["clip"])
    _check(study, goal)
    return PlanRequest(keys, goal, study)


def _top_level(key: str) -> str:
    return key.partition(".")[0]


def _source(keys: PlanKeys, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a study's keys for the file of scores, if there is one."""
    has_family = any(_top_level(key) == "family" and key != "family.replace" for key in overrides)
    reading = {key: overrides[key] for key in _FILE_KEYS if key in overrides}
    if has_family == (keys.validation is not None):
        problem = "validation and family both give scores" if has_family else "There are no scores to plan for"
        raise InputError(f"{problem}. Give either validation=FILE, or a family such as family=binormal.")
    if has_family:
        for key in reading:
            raise InputError(f"{key} is for validation=FILE. Remove it, or write family.{key}.")
        return {}
    return {"family": "empirical", "family.file": keys.validation} | {
        f"family.{key}": value for key, value in reading.items()
    }


def _check(study: Request, goal: Goal) -> None:
    design = study.design
    if isinstance(design.scenario, ScoreScenario) and design.scenario.with_replacement is False:
        raise InputError("family.replace=false cannot be planned for, as sizes may outgrow the file. Remove it.")
    if design.grid.size > MAX_CELLS:
        raise InputError(f"The lists make {design.grid.size:,} cells; a plan's limit is {MAX_CELLS}. Shorten them.")
    least = round(_LEAST_MISSES / (1 - goal.level))
    most = MAX_ESTIMATES // (design.grid.size * len(design.quantifiers))
    if design.replications < least:
        raise InputError(
            f"replications={design.replications} is too few for level={goal.level:g}. Give {least:,} or more."
        )
    whole_number("replications", design.replications, most=most)
    whole_number("max_n_val", goal.max_n_val, smallest_size(design.grid["val_prevalence"]))
