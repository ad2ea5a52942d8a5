"""The keys of a plan. Those that describe the scores and the samples are a study's."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy._advice.label_search import Goal, smallest_size
from simstudy._advice.posterior_trials import ResampledPosteriors
from simstudy._config.interpolation import held, resolved
from simstudy._config.request import Request
from simstudy._design.design import Design
from simstudy._design.distortions import DISTORTIONS
from simstudy._io.item_files import ItemFormat, Rows
from simstudy._io.table_files import source_of
from simstudy._scenarios.gaussian import GaussianScenario
from simstudy._scenarios.items import Items
from simstudy._scenarios.posterior_file import PosteriorFileScenario
from simstudy._scenarios.score_file_keys import ScoreReadingKeys
from simstudy._scenarios.scores import ScoreScenario
from simstudy._schema.keys import NoWeights, SampleSize, Share, Text, asking_for, described
from simstudy._utils.errors import InputError, one_of, whole_number
from simstudy._utils.types import Array
from simstudy._workflows.requesting import request_of

MAX_CELLS = 100
MAX_ESTIMATES = 50_000_000  # at one size, as they are held in memory
_LEAST_MISSES = 10  # expected among the replications; with fewer, their share is too rough to search by
_FILE_KEYS = [*ScoreReadingKeys.model_fields, "weight_column"]
_STUDY_KEYS = [
    "family",
    "scenario",
    "quantifiers",
    "prevalence",
    "n_test",
    "val_prevalence",
    "sampling",
    "val_sampling",
]
_STUDY_KEYS += [*DISTORTIONS, "replications", "seed", "clip"]
# The search replaces n_val. With many classes it starts as max_n_val, which the methods' limits on size then judge.
_FOR_TWO = {"quantifiers": ["TAC", "MS", "CS", "SCS", "OWS"], "n_val": 1_000_000}
_FOR_MANY = {"quantifiers": ["ACC", "PACC", "OWS"], "scenario": "gaussian"}
_REPLICATIONS = 2000


class PlanKeys(ScoreReadingKeys):
    half_width: Share = described(..., "How far from the truth an estimate may lie.", example="0.02")
    validation: Annotated[Text | pd.DataFrame | None, asking_for("one file or, from Python, a DataFrame")] = described(
        None,
        "Labelled scores or posteriors like yours, whose class shares are the default `val_prevalence`. In its place, "
        "give a study's `family` or `scenario=gaussian`.",
        example="FILE",
    )
    level: Share = described(0.95, "The share of the estimates that must lie within the half-width.")
    max_n_val: SampleSize = described(100_000, "The largest validation size to try.")
    output: Text | None = described(None, "Write the plan to this file.", example="FILE.csv")
    figure: Text | None = described(None, "Draw the error against the validation size.", example="FILE.pdf")
    weight_column: NoWeights = None


class PlanRequest(NamedTuple):
    keys: PlanKeys
    goal: Goal
    study: Request
    labelled: Rows | None  # the items of the file, if there is one


def read_plan(config_dir: Path | None, overrides: Mapping[str, Any]) -> PlanRequest:
    if "n_val" in overrides:
        raise InputError("n_val is what a plan finds. Remove it, or bound the search with max_n_val.")
    if "cluster_column" in overrides:
        raise InputError("cluster_column is for quantify alone: a plan assumes independent items. Remove it.")
    for key in map(_top_level, overrides):
        one_of("key", key, [*PlanKeys.model_fields, *_STUDY_KEYS])
    own = {key: value for key, value in overrides.items() if _top_level(key) in PlanKeys.model_fields}
    keys, for_study = PlanKeys(**resolved(own)), {key: value for key, value in overrides.items() if key not in own}
    _check_source(keys, overrides)
    labelled = None if keys.validation is None else _labelled(keys)
    study = request_of(
        config_dir,
        {"replications": _REPLICATIONS} | _source(keys, labelled, for_study) | for_study,
        takes_estimates=False,
    )
    if "val_sampling" not in overrides:
        study = replace(study, design=_fair_to_ppi(study.design, is_chosen=overrides.get("quantifiers") != "all"))
    if study.design.scenario.classes:
        study = replace(study, design=replace(study.design, scenario=_resampled(study, labelled)))
    goal = Goal(keys.half_width, keys.level, keys.max_n_val, study.settings["clip"])
    _check(study, goal)
    return PlanRequest(keys, goal, study, labelled)


def _top_level(key: str) -> str:
    return key.partition(".")[0]


def _check_source(keys: PlanKeys, overrides: Mapping[str, Any]) -> None:
    blocks = {_top_level(key) for key in overrides if key != "family.replace"} & {"family", "scenario"}
    sources = sorted(blocks) if keys.validation is None else ["validation", *sorted(blocks)]
    if len(sources) != 1:
        problem = f"{' and '.join(sources[:2])} both give scores" if sources else "There are no scores to plan for"
        raise InputError(f"{problem}. Give either validation=FILE, or a family such as family=binormal.")
    for key in _FILE_KEYS if blocks else ():
        if key in overrides:
            raise InputError(f"{key} is for validation=FILE. Remove it, or write family.{key}.")
    if overrides.get("scenario", "gaussian") != "gaussian":
        raise InputError("A plan takes scenario=gaussian alone. For your own posteriors, give validation=FILE.")


def _labelled(keys: PlanKeys) -> Rows:
    reading = ItemFormat(**{key: getattr(keys, key) for key in _FILE_KEYS}, takes_weights=False)
    table = reading.validation_table(source_of(keys.validation))
    file = reading.labelled(table)
    reading.check_named([file])
    if warning := reading.about_blank_labels(table):
        warnings.warn(warning, stacklevel=2)
    rows = file.rows.expanded()
    if rows.labels is not None and (np.bincount(rows.labels) == 1).any():
        raise InputError(
            f"{table.path} has a class with a single item, which cannot show how its scores vary. Label more of it."
        )
    return rows


def _source(keys: PlanKeys, labelled: Rows | None, for_study: Mapping[str, Any]) -> dict[str, Any]:
    """Return the study's keys that follow from the source. A file of posteriors is read as so many Gaussian classes."""
    for_many = _FOR_MANY | {"n_val": keys.max_n_val}
    if labelled is None:
        return for_many if "scenario" in map(_top_level, for_study) else _FOR_TWO
    assert labelled.labels is not None
    if labelled.values.ndim > 1:
        classes = len(labelled.values)
        return for_many | {"scenario.classes": classes, "val_prevalence": [_shares_of(labelled.labels, classes)]}
    frame = pd.DataFrame({"score": labelled.values, "label": labelled.labels == 0})
    positives, _ = _shares_of(labelled.labels, 2)
    return _FOR_TWO | {"family": "empirical", "family.file": held(frame), "val_prevalence": positives}


def _shares_of(labels: Array, classes: int) -> list[float]:
    """Further labels will come as the file's did. Balanced ones in their place would need far fewer.

    The shares are printed, so they keep only as many decimals as the counts call for, and still sum to 1.
    """
    decimals = len(str(len(labels)))
    totals = np.bincount(labels, minlength=classes).cumsum() / len(labels)
    return list(map(float, np.diff(totals.round(decimals), prepend=0).round(decimals)))


def _fair_to_ppi(design: Design, is_chosen: bool) -> Design:
    """Fixed numbers of labels per class would hand PPI the very share that it estimates. So draw them at random."""
    others = {
        label: spec for label, spec in design.quantifiers.items() if not design.runner(label).needs_same_population
    }
    if len(others) == len(design.quantifiers):
        return design
    if not is_chosen:
        return replace(design, quantifiers=others)
    return replace(design, scenario=replace(design.scenario, val_sampling="binomial"))


def _resampled(study: Request, labelled: Rows | None) -> ResampledPosteriors:
    """Put a file's posteriors in place of those classes. A study would refuse the sizes that it cannot supply."""
    scenario = study.design.scenario
    assert isinstance(scenario, GaussianScenario)
    if labelled is None or labelled.labels is None:
        return ResampledPosteriors.like(scenario)
    items = Items(np.ascontiguousarray(labelled.values.T), labelled.labels)
    options: dict[str, Any] = {"classes": scenario.classes, "val_sampling": scenario.val_sampling}
    return ResampledPosteriors.like(PosteriorFileScenario({}, scenario.sampling, "", items, **options))


def _check(study: Request, goal: Goal) -> None:
    design = study.design
    if isinstance(design.scenario, ScoreScenario) and design.scenario.with_replacement is False:
        raise InputError("family.replace=false cannot be planned for, as sizes may outgrow the file. Remove it.")
    if design.grid.size > MAX_CELLS:
        raise InputError(f"The lists make {design.grid.size:,} cells; a plan's limit is {MAX_CELLS}. Shorten them.")
    least = round(_LEAST_MISSES / (1 - goal.level))
    most = MAX_ESTIMATES // design.shares_per_replication
    if design.replications < least:
        raise InputError(
            f"replications={design.replications} is too few for level={goal.level:g}. Give {least:,} or more."
        )
    whole_number("replications", design.replications, most=most)
    whole_number("max_n_val", goal.max_n_val, smallest_size(design))
