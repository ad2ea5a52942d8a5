"""A plan from its checked keys to a table and a figure."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from simstudy._advice.label_search import Search, search_sizes
from simstudy._results.wording import listed
from simstudy._scenarios.scores import ScoreScenario
from simstudy._utils.open_files import patient
from simstudy._utils.types import Array
from simstudy._workflows.plan_request import PlanRequest
from simstudy.quantifiers._common.warning_signs import about_validation

COLUMNS = ["quantifier", "n_val", "within", "best_half_width", "note"]
_FEW_SCORES = 100  # in a class; a variance from so many is off by 15% or more
_NO_ERRORS = (
    "The classes do not overlap in these scores, so the plan assumes a perfect classifier. If it ever errs, the "
    "sizes are far too small: label more, until you have seen some errors."
)
_ROUGH = "The plan rests on only {}, so it may ask for far too few labels. Plan again when you have labelled more."


def setting_of(request: PlanRequest) -> str:
    """Name what the plan is for: the samples, and whatever else takes several values."""
    grid = request.study.design.grid
    names = dict.fromkeys(["prevalence", "n_test", "val_prevalence", *grid.varying()])
    setting = "; ".join(f"{name} {listed(grid[name])}" for name in names)
    return f"the worst case of {setting}" if grid.size > 1 else setting


def cautions_of(request: PlanRequest) -> list[str]:
    """Name what makes a file a poor stand-in for the population."""
    scenario, labelled = request.study.design.scenario, request.labelled
    if scenario.classes and labelled is not None and labelled.labels is not None:
        return _about_posteriors(labelled.values, labelled.labels)
    if not isinstance(scenario, ScoreScenario) or scenario.scores is None:
        return []
    pos, neg = scenario.scores["pos"], scenario.scores["neg"]
    cautions = list(filter(None, [about_validation(pos, neg)]))
    if neg[-1] < pos[0]:
        cautions.append(_NO_ERRORS)
    elif min(len(pos), len(neg)) < _FEW_SCORES:
        cautions.append(_ROUGH.format(f"{len(pos):,} positives and {len(neg):,} negatives"))
    return cautions


def _about_posteriors(posteriors: Array, labels: Array) -> list[str]:
    if (posteriors.argmax(axis=0) == labels).all():
        return [_NO_ERRORS]
    least = np.bincount(labels).min()
    return [_ROUGH.format(f"{least:,} items of its rarest class")] if least < _FEW_SCORES else []


def searches_of(request: PlanRequest, progress: bool) -> dict[str, Search]:
    return search_sizes(request.study.design, request.goal, request.study.cluster.local_workers(), progress)


def table_of(searches: dict[str, Search], cautions: Sequence[str] = ()) -> pd.DataFrame:
    rows = []
    for label, search in searches.items():
        size, best = search.least_size, search.best_half_width
        within = math.nan if size is None else search.tried[size].within
        note = _note(search)
        if search.failure:
            note = f"{note} It failed with {search.failure['message'].removesuffix('.')}.".strip()
        rows.append(
            (label, size, within, best if math.isfinite(best) else math.nan, " ".join([note, *cautions]).strip())
        )
    return pd.DataFrame(rows, columns=COLUMNS).astype({"n_val": "Int64"})


def _note(search: Search) -> str:
    goal, ideal = search.goal, search.ideal
    if search.least_size is not None:
        if ideal.meets(goal):
            return ""
        return f"More labels may miss the target, as an ideal validation set gives ±{ideal.half_width:.3g}."
    if ideal.meets(goal):
        within = search.tried[goal.max_n_val].within
        return f"It needs more labels than max_n_val={goal.max_n_val}, at which {within:.2%} are within."
    if math.isinf(ideal.half_width):
        return "Out of reach: too many estimates are undefined, however many labels there are."
    causes, fix = [], ""
    if ideal.noise > goal.half_width or not ideal.is_biased:
        causes.append(f"the test set's own noise (±{ideal.noise:.3g})")
    if ideal.is_biased:
        causes.append(f"the method's bias ({ideal.bias:+.2g})")
    else:
        fix = ", unless n_test is raised"
    return f"Out of reach, because of {' and '.join(causes)}. At best it reaches ±{search.best_half_width:.3g}{fix}."


def save_figure(searches: dict[str, Search], request: PlanRequest, path: Path) -> None:
    from simstudy.figures._label_plan import error_by_size

    path.parent.mkdir(parents=True, exist_ok=True)
    figure = error_by_size(searches, note=f"For {setting_of(request)}")
    patient(figure.savefig)(path)
