"""Whether score families can be drawn from all over a grid, and suit the quantifiers."""

import math
from dataclasses import replace

import numpy as np

from simstudy._config.distortion_keys import DRIFTS, is_at_work, refuse_distortions
from simstudy._config.supply import NOUNS, most_needed, needs_in_words
from simstudy._design.components import describe
from simstudy._design.design import Design
from simstudy._design.factors import Grid
from simstudy._scenarios.scores import SIDES, ScoreScenario
from simstudy._utils.errors import InputError
from simstudy.families import Family
from simstudy.families._auc import Tabulated, auc
from simstudy.families._base import on_unit_interval
from simstudy.families._operations import is_continuous

MAX_DISTRIBUTIONS = 100_000  # per class
_TRIAL_LEVELS = (0.1, 0.9)
_AUC_TOLERANCE = 1e-3


def check_families(design: Design, scenario: ScoreScenario) -> None:
    sometimes_unit = [_check_class(design.grid, scenario, side) for side in SIDES]
    _check_densities(design, scenario)
    if scenario.with_replacement is False:
        refuse_distortions(
            design.grid, DRIFTS, "with family.replace=false, as it favours some scores. Remove family.replace."
        )
    if all(sometimes_unit) or scenario.scores is not None:
        return
    for label, component in design.quantifiers.items():
        asks_for_unit = component.options.keys() & {"rates", "support", "boundary"}
        if asks_for_unit and component.runner().needs_unit():
            raise InputError(
                f"quantifiers.{label} with {component.options} needs scores in [0, 1]. Change it, or the family."
            )


def _check_densities(design: Design, scenario: ScoreScenario) -> None:
    """Refuse the options that need the true densities, if the scores have ties instead."""
    if scenario.scores is not None:
        what = "a score file has none"
    elif is_at_work(design.grid, "round_to"):
        what = "scores under round_to have none"
    elif not all(map(is_continuous, scenario.distributions(design.grid.cell([0] * len(design.grid))))):
        what = "a family with piles has none"
    else:
        return
    for label, component in design.quantifiers.items():
        known = component.runner().study_only_options()
        if "calibrate" in known or (component.name == "ML" and known):
            raise InputError(f"quantifiers.{label}: 'known' needs a density, and {what}. Choose another value.")


def _check_class(grid: Grid, scenario: ScoreScenario, side: str) -> bool:
    """Build each of a class's distributions, and say whether any lies on [0, 1]."""
    dimensions = grid.dimensions_of(scenario.parameters[side].values())
    count = math.prod(len(grid[name]) for name in dimensions)
    if count > MAX_DISTRIBUTIONS:
        raise InputError(
            f"family.{side} has {count:,} distributions; the limit is {MAX_DISTRIBUTIONS:,}. Shorten a list."
        )
    built_in = scenario.component(side).built_in
    sometimes_unit = False
    for number, cell in enumerate(grid.cells_over(dimensions)):
        arguments = scenario.arguments(side, cell)
        family = scenario.family(side, arguments)
        sometimes_unit |= on_unit_interval(family)
        if (number == 0 or not built_in) and not _has_quantiles(side, family, built_in):
            raise InputError(
                f"family.{side} with {dict(arguments)} has a ppf that does not invert its cdf. Check both."
            )
    return sometimes_unit


def _has_quantiles(side: str, family: Family, built_in: bool) -> bool:
    try:
        scores = family.ppf(np.array(_TRIAL_LEVELS))
        if not np.isfinite(scores).all():
            return False
        return built_in or not is_continuous(family) or np.allclose(family.cdf(scores), _TRIAL_LEVELS, atol=1e-4)
    except Exception as error:
        raise InputError(f"family.{side} fails on an array: {describe(error)}. Correct its ppf and cdf.") from None


def notes_on_auc(grid: Grid, scenario: ScoreScenario) -> list[str]:
    """A parameter named `auc` takes the place of the summary's coordinate, so it should mean the same."""
    if "auc" not in grid and "auc" not in grid.ties:
        return []
    for corner in (0, -1):
        cell = grid.cell([corner] * len(grid))
        area = auc(*map(Tabulated, scenario.distributions(cell)))
        if abs(area - cell["auc"]) > _AUC_TOLERANCE:
            return [
                f"family.auc={cell['auc']:g} gives classes with an AUC of {area:.3f}, and the results' auc is the "
                "parameter. Rename it to get both."
            ]
    return []


def suited_to_scores(design: Design, scenario: ScoreScenario) -> tuple[Design, list[str]]:
    """Leave out the quantifiers that need probabilities if a score file has others, and name them."""
    if scenario.scores is None:
        return design, []
    runners = {label: component.runner() for label, component in design.quantifiers.items()}
    if scenario.with_replacement is False:
        for side, scores in scenario.scores.items():
            if (needed := most_needed(design, side)) > len(scores):
                raise InputError(
                    f"family.replace=false needs {needed:,} {NOUNS[side]} for {needs_in_words(design)}, "
                    f"and the file has {len(scores):,}. Lower the sizes, or remove family.replace."
                )
    unit = on_unit_interval(*scenario.distributions({}))
    unsuited = [label for label, runner in runners.items() if not unit and runner.needs_unit()]
    if len(unsuited) == len(runners):
        raise InputError(
            f"quantifiers: {', '.join(unsuited)} need scores in [0, 1], and the file has others. Choose another set."
        )
    suited = {label: component for label, component in design.quantifiers.items() if label not in unsuited}
    return replace(design, quantifiers=suited), unsuited
