"""The theory over the grid of a study with many classes."""

import json
from functools import partial

import numpy as np
import xarray as xr

from simstudy._design.design import Design
from simstudy._design.distortions import Distortions
from simstudy._design.factors import CATEGORY, Cell, Role
from simstudy._design.share_levels import UNIFORM, mean_shares
from simstudy._engine.cores import Spread
from simstudy._scenarios.posterior_draws import PosteriorScenario
from simstudy._store.layout import coordinates
from simstudy._utils.progress import progress_bar
from simstudy._utils.types import Array
from simstudy.theory._classes import NoTheory
from simstudy.theory._linear_shares import SharesSetting, class_bias_and_variance

NOTE = "Theory leaves out that estimates are kept on the simplex, which lowers their variance near its edges."


def predicted_classes(design: Design, progress: bool = False, spread: Spread = map) -> xr.Dataset:
    grid = design.grid
    of_tests = grid.with_role(Role.TEST)
    others = [name for name in grid if name not in of_tests]
    settings, parts = list(grid.cells_over(others)), []
    reasons: dict[str, set[str]] = {label: set() for label in design.quantifiers}
    if design.has_own_scenario:  # it has no theory to spread
        spread = map
    with progress_bar("Theory", len(settings), progress) as bar:
        for values, found in spread(partial(predicted_tests, design), settings):
            parts.append(values)
            for label, reason in found:
                reasons[label].add(reason)
            bar.update()
    dims = (*others, *of_tests, "quantifier", CATEGORY)
    values = np.reshape(parts, (*(len(grid[name]) for name in dims[:-2]), *parts[0].shape[1:]))
    bias, variance, squared_bias = np.moveaxis(values, -2, 0)
    variables = {
        "bias_theory": (dims, bias, {"comment": NOTE}),
        "variance_theory": (dims, variance, {"comment": NOTE}),
        "mse_theory": (dims[:-1], (squared_bias + variance).mean(axis=-1), {"comment": NOTE}),
    }
    attrs = {
        "theory_note": NOTE,
        "theory_reasons": json.dumps({label: sorted(found) for label, found in reasons.items()}),
        "classes": len(design.scenario.classes),
    }
    return xr.Dataset(variables, coordinates(design), attrs).transpose(*grid, "quantifier", CATEGORY)


def predicted_tests(design: Design, setting: Cell) -> tuple[Array, set[tuple[str, str]]]:
    """Predict the cells that share a validation set: by cell, quantifier, bias, variance or squared bias, and class.

    Also return the labels that lack a prediction, each with its reason.
    """
    scenario, grid = design.scenario, design.grid
    assert isinstance(scenario, PosteriorScenario)
    cells = list(grid.cells_over(grid.with_role(Role.TEST)))
    values = np.full((len(cells), len(design.quantifiers), 3, len(scenario.classes)), np.nan)
    distortions = Distortions.of(setting)
    population = None if distortions.wrong_labels else scenario.population(setting)
    if population is None:
        reason = "the variances do not hold under label noise"
        if design.has_own_scenario:
            reason = "the distributions of the posteriors are not known"
        return values, {(label, reason) for label in design.quantifiers}
    population = population.holding(distortions.on_posteriors(population.posteriors))
    reasons = set()
    for row, own in zip(values, cells, strict=True):
        cell = {**setting, **own}
        shares = None if cell["prevalence"] == UNIFORM else mean_shares(cell["prevalence"], len(scenario.classes))
        counts = cell["n_val"] * population.shares
        sizes = SharesSetting(
            shares, cell["n_test"], counts, scenario.sampling == "binomial", scenario.wording().resampled
        )
        for place, (label, component) in enumerate(design.quantifiers.items()):
            try:
                if not component.built_in:
                    raise NoTheory("it is a plug-in")
                row[place] = class_bias_and_variance(component.runner(many_classes=True), population, sizes)
            except NoTheory as reason:
                reasons.add((label, str(reason)))
    return values, reasons
