"""The theory over a study's whole grid."""

import json
import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from threadpoolctl import ThreadpoolController

from simstudy._design.design import Design
from simstudy._design.distortions import DISTORTIONS, Distortions
from simstudy._design.factors import Cell, Role
from simstudy._engine.cores import Spread
from simstudy._results.class_prediction import predicted_classes
from simstudy._results.measures import THEORY
from simstudy._scenarios.scores import ScoreScenario
from simstudy._store.layout import coordinates
from simstudy._utils.progress import progress_bar
from simstudy._utils.sequences import cut
from simstudy._utils.types import Array
from simstudy.quantifiers import Quantifier
from simstudy.theory._bound import bound
from simstudy.theory._classes import Classes, NoTheory, Setting
from simstudy.theory._dispatch import NO_MEDIAN_BIAS, bias_and_variance, setting_of
from simstudy.theory._limits import Limits
from simstudy.theory._public import setting_for

_LEAST_CELLS, _MOST_CELLS = 32, 512  # per task
NOTE = "Theory describes unclipped estimates."
_NOT_IDEAL = "the variances are for prior shift with right labels, and do not hold under drift or label noise"


class Patch(NamedTuple):
    """Some cells, as places among the combinations of the population factors and among those of the others."""

    populations: range
    samples: range


class Predicting:
    """The tasks of a grid's theory."""

    def __init__(self, design: Design) -> None:
        self._design, grid = design, design.grid
        self._of_population = grid.with_role(Role.POPULATION)
        # Cells with one validation set follow each other, so that its large samples need not be kept.
        self._of_samples = grid.with_role(Role.VALIDATION) + grid.with_role(Role.TEST)
        self.dims = (*self._of_population, *self._of_samples)
        self.samples = math.prod(len(grid[name]) for name in self._of_samples)
        self.populations = grid.size // self.samples

    def patches(self) -> list[Patch]:
        """Keep a population's cells together, as they share its integrals, unless they are very many."""
        rows = cut(range(self.populations), max(_LEAST_CELLS // self.samples, 1))
        columns = cut(range(self.samples), _MOST_CELLS)
        return [Patch(populations, samples) for populations in rows for samples in columns]

    def __call__(self, patch: Patch) -> tuple[Array, dict[str, set[str]]]:
        """Return the predictions by population, sample and quantifier, and each label's reasons for having none."""
        predictor = _Predictor(self._design)
        samples = [self._cell(self._of_samples, place) for place in patch.samples]
        values = np.full((len(patch.populations), len(samples), len(self._design.quantifiers), 3), np.nan)
        with _blas().limit(limits=1):  # the matrices are small: further threads would only spin
            for row, place in zip(values, patch.populations, strict=True):
                population = self._cell(self._of_population, place)
                if predictor.turn_to(population):
                    row[:] = [predictor.predicted({**population, **sample}) for sample in samples]
        return values, predictor.reasons

    def _cell(self, dimensions: list[str], place: int) -> Cell:
        grid = self._design.grid
        indices = np.unravel_index(place, [len(grid[name]) for name in dimensions]) if dimensions else ()
        return grid.with_ties({name: grid[name][i] for name, i in zip(dimensions, indices, strict=True)})


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def predicted_cube(design: Design, progress: bool = False, spread: Spread = map) -> xr.Dataset:
    if design.scenario.classes:
        return predicted_classes(design, progress, spread)
    grid, predicting = design.grid, Predicting(design)
    values = np.empty((predicting.populations, predicting.samples, len(design.quantifiers), 3))
    found_reasons: dict[str, set[str]] = {label: set() for label in design.quantifiers}
    patches = predicting.patches()
    if design.scenario.name != "scores":  # no other has distributions, so there is nothing to share out
        spread = map
    with progress_bar("Theory", grid.size, progress) as bar:
        for (rows, columns), (own, own_reasons) in zip(patches, spread(predicting, patches), strict=True):
            values[rows.start : rows.stop, columns.start : columns.stop] = own
            for label, found in own_reasons.items():
                found_reasons[label] |= found
            bar.update(len(rows) * len(columns))
    dims = predicting.dims
    values = values.reshape(*(len(grid[name]) for name in dims), -1, 3)
    bias, variance, least = np.moveaxis(values, -1, 0)
    variables = zip(THEORY, (bias, variance, bias**2 + variance, least), strict=True)
    reasons = {label: sorted(found) for label, found in found_reasons.items()}
    cube = xr.Dataset(
        {name: ((*dims, "quantifier"), data, {"comment": NOTE}) for name, data in variables},
        coordinates(design),
        {
            "theory_note": NOTE,
            "theory_reasons": json.dumps(reasons),
            "families": json.dumps(design.scenario.family_names()),
        },
    )
    return cube.transpose(*grid, "quantifier")


class _Predictor:
    """Predicts NaN where there is no theory, and collects the reasons for each label."""

    def __init__(self, design: Design) -> None:
        self._scenario = design.scenario
        self._has_distortions = any(design.grid.values_of(name) for name in DISTORTIONS)
        self._quantifiers: dict[str, Quantifier | None] = {
            label: component.quantifier() if component.built_in else None
            for label, component in design.quantifiers.items()
        }
        self.reasons: dict[str, set[str]] = {label: set() for label in design.quantifiers}

    def turn_to(self, population: Cell) -> bool:
        """Take up a pair of classes, which keep their integrals for all sample sizes. Say whether they are known."""
        distributions = self._scenario.distributions(population)
        if distributions is None:
            self._note_for_all("the distributions of the scores are not known")
            return False
        self._limits = Limits(distributions, Distortions.of(population))
        self._smoothed_limits: Limits | None = None
        self._classes: Classes | None = None
        try:
            self._classes = Classes(*self._limits.classes, unit=self._limits.unit)
        except NoTheory as reason:
            self._note_for_all(str(reason))
        return self._classes is not None or self._has_distortions

    def predicted(self, cell: Cell) -> Array:
        """Return each quantifier's bias, variance and least variance."""
        distortions = Distortions.of(cell)
        is_prior_shift = not distortions.with_role(Role.VALIDATION, Role.TEST)
        sizes = cell["prevalence"], cell["n_test"], cell["n_val"], cell["val_prevalence"]
        setting = setting_for(*sizes, self._scenario.sampling, self._scenario.val_sampling)
        rows = np.full((len(self._quantifiers), 3), np.nan)
        if not is_prior_shift:
            self._note_for_all(_NOT_IDEAL)
        for row, (label, quantifier) in zip(rows, self._quantifiers.items(), strict=True):
            if is_prior_shift:
                row[:] = self._under_prior_shift(label, quantifier, setting)
            if distortions or (self._has_distortions and np.isnan(row[0])):
                row[0] = self._attempt(label, self._limits_of(cell).bias, quantifier, setting, distortions)
            elif np.isnan(row[0]) and not np.isnan(row[1]):
                self.reasons[label].add(NO_MEDIAN_BIAS)
        return rows

    def _limits_of(self, cell: Cell) -> Limits:
        scenario = self._scenario
        if not (isinstance(scenario, ScoreScenario) and scenario.smooths(cell)):
            return self._limits
        self._smoothed_limits = self._smoothed_limits or Limits(scenario.smoothed, Distortions.of(cell))
        return self._smoothed_limits

    def _under_prior_shift(self, label: str, quantifier: Quantifier | None, setting: Setting) -> Array:
        row = np.full(3, np.nan)
        if self._classes is not None:
            row[:2] = self._attempt(label, bias_and_variance, quantifier, self._classes, setting)
            row[2] = self._attempt(label, bound, self._classes, setting_of(quantifier, setting))
        return row

    def _attempt(self, label: str, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except NoTheory as reason:
            self.reasons[label].add(str(reason))
            return np.nan

    def _note_for_all(self, reason: str) -> None:
        for found in self.reasons.values():
            found.add(reason)
