"""The theory over a study's whole grid."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from threadpoolctl import ThreadpoolController

from simstudy._design.design import Design
from simstudy._design.distortions import DISTORTIONS, Distortions
from simstudy._design.factors import Cell, Role
from simstudy._design.share_levels import UNIFORM, mean_shares
from simstudy._engine.cores import Spread
from simstudy._measures.class_axis import class_axis
from simstudy._scenarios.posterior_draws import PosteriorScenario
from simstudy._scenarios.scores import ScoreScenario
from simstudy._store.layout import coordinates
from simstudy._utils.progress import progress_bar
from simstudy._utils.sequences import cut
from simstudy._utils.types import Array
from simstudy.quantifiers import Quantifier
from simstudy.theory._bound import bound
from simstudy.theory._classes import Classes, NoTheory, Setting
from simstudy.theory._dispatch import bias_and_variance, setting_of
from simstudy.theory._limits import Limits
from simstudy.theory._linear_shares import SharesSetting, class_bias_and_variance
from simstudy.theory._public import setting_for

_LEAST_CELLS, _MOST_CELLS = 32, 512  # per task
_NOT_IDEAL = "the variances are for prior shift with right labels, and do not hold under drift or label noise"


class Patch(NamedTuple):
    """Some cells, as places among the combinations of the population factors and among those of the others."""

    populations: range
    samples: range


class Predicting:
    """The tasks of a grid's theory."""

    def __init__(self, design: Design) -> None:
        self._design, grid = design, design.grid
        self.kind = _PosteriorPredictor if isinstance(design.scenario, PosteriorScenario) else _ScorePredictor
        # Cells with one validation set follow each other, so that its large samples need not be kept.
        self.dims = [name for role in (Role.POPULATION, Role.VALIDATION, Role.TEST) for name in grid.with_role(role)]
        self._of_population = [name for role in self.kind.shared_roles for name in grid.with_role(role)]
        self._of_samples = self.dims[len(self._of_population) :]
        self.samples = math.prod(len(grid[name]) for name in self._of_samples)
        self.populations = grid.size // self.samples

    def patches(self) -> list[Patch]:
        """Keep a population's cells together, as they share its integrals, unless they are very many."""
        rows = cut(range(self.populations), max(_LEAST_CELLS // (self.samples * self.kind.cost), 1))
        columns = cut(range(self.samples), _MOST_CELLS)
        return [Patch(populations, samples) for populations in rows for samples in columns]

    def __call__(self, patch: Patch) -> tuple[Array, dict[str, set[str]]]:
        """Return the predictions by population, sample and quantifier, and each label's reasons for having none."""
        predictor = self.kind(self._design)
        samples = [self._cell(self._of_samples, place) for place in patch.samples]
        values = np.full((len(patch.populations), len(samples), *predictor.shape), np.nan)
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
    grid, predicting, axis = design.grid, Predicting(design), class_axis(design)
    predictor = predicting.kind(design)
    values = np.empty((predicting.populations, predicting.samples, *predictor.shape))
    found_reasons: dict[str, set[str]] = {label: set() for label in design.quantifiers}
    patches = predicting.patches()
    if not predictor.may_have_theory():  # there is nothing to spread
        spread = map
    with progress_bar("Theory", grid.size, progress) as bar:
        for (rows, columns), (own, own_reasons) in zip(patches, spread(predicting, patches), strict=True):
            values[rows.start : rows.stop, columns.start : columns.stop] = own
            for label, found in own_reasons.items():
                found_reasons[label] |= found
            bar.update(len(rows) * len(columns))
    dims = (*predicting.dims, "quantifier", *axis.dims)
    values = values.reshape(*(len(grid[name]) for name in predicting.dims), *predictor.shape)
    variables = predictor.variables(*np.moveaxis(values, len(predicting.dims) + 1, 0))
    reasons = {label: sorted(found) for label, found in found_reasons.items()}
    cube = xr.Dataset(
        {name: (dims[: data.ndim], data, {"comment": predictor.note}) for name, data in variables.items()},
        coordinates(design),
        {
            "theory_note": predictor.note,
            "theory_reasons": json.dumps(reasons),
            **predictor.attrs(),
        },
    )
    return cube.transpose(*grid, "quantifier", *axis.dims)


class _Predictor(ABC):
    """Predicts NaN where there is no theory, and collects the reasons for each label."""

    note: str
    shared_roles: tuple[Role, ...]  # of the factors that make a population
    cost = 1  # of a cell, relative to one of scores

    def __init__(self, design: Design) -> None:
        self._design = design
        self.shape = len(design.quantifiers), 3, *design.estimate_shape  # of a cell's predictions
        self.reasons: dict[str, set[str]] = {label: set() for label in design.quantifiers}

    @abstractmethod
    def may_have_theory(self) -> bool: ...

    @abstractmethod
    def turn_to(self, population: Cell) -> bool:
        """Take up a population, and say whether there is anything to predict for it."""

    @abstractmethod
    def predicted(self, cell: Cell) -> Array:
        """Return each quantifier's bias, its variance and a third number, for a cell of that population."""

    @abstractmethod
    def variables(self, bias: Array, variance: Array, third: Array, /) -> dict[str, Array]:
        """Turn those of all cells into a summary's variables."""

    @abstractmethod
    def attrs(self) -> dict[str, Any]:
        """Describe the classes, for a cube that holds theory alone."""

    def _attempt(self, label: str, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except NoTheory as reason:
            self.reasons[label].add(str(reason))
            return np.nan

    def _note_for_all(self, reason: str) -> None:
        for found in self.reasons.values():
            found.add(reason)


class _ScorePredictor(_Predictor):
    """From the distributions of two classes' scores. Its third number is the least variance."""

    note = "Theory describes unclipped estimates."
    shared_roles = (Role.POPULATION,)

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self._scenario = design.scenario
        self._has_distortions = any(design.grid.values_of(name) for name in DISTORTIONS)
        self._quantifiers: dict[str, Quantifier | None] = {
            label: spec.quantifier() if spec.built_in or (spec.is_weighted_sweep and spec.factory) else None
            for label, spec in design.quantifiers.items()
        }

    def may_have_theory(self) -> bool:
        return isinstance(self._scenario, ScoreScenario)

    def attrs(self) -> dict[str, Any]:
        return {"families": json.dumps(self._scenario.family_names())}

    def variables(self, bias: Array, variance: Array, least: Array, /) -> dict[str, Array]:
        mse = bias**2 + variance
        return {"bias_theory": bias, "variance_theory": variance, "mse_theory": mse, "variance_bound": least}

    def turn_to(self, population: Cell) -> bool:
        """The classes keep their integrals for all sample sizes."""
        if UNIFORM in self._design.grid["prevalence"]:
            self._note_for_all("it needs a fixed prevalence")
            return False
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
            if self._has_distortions and np.isnan(row[0]):
                row[0] = self._attempt(label, self._limits_of(cell).bias, quantifier, setting, distortions)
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
            row[:2] = self._attempt(label, self._moments, label, quantifier, self._classes, setting)
            row[2] = self._attempt(label, bound, self._classes, setting_of(quantifier, setting))
        return row

    def _moments(self, label: str, quantifier: Quantifier | None, classes: Classes, setting: Setting) -> list[float]:
        bias, variance, why_no_bias = bias_and_variance(quantifier, classes, setting)
        if why_no_bias and not self._has_distortions:  # or else the limit takes its place
            self.reasons[label].add(why_no_bias)
        return [bias, variance]


class _PosteriorPredictor(_Predictor):
    """From items that stand for the posteriors of many classes. Its third number is the squared bias."""

    note = "Theory leaves out that estimates are kept on the simplex, which lowers their variance near its edges."
    shared_roles = (Role.POPULATION, Role.VALIDATION)
    cost = 32

    def may_have_theory(self) -> bool:
        return not self._design.has_own_scenario

    def attrs(self) -> dict[str, Any]:
        return class_axis(self._design).attrs

    def variables(self, bias: Array, variance: Array, squared_bias: Array, /) -> dict[str, Array]:
        return {"bias_theory": bias, "variance_theory": variance, "mse_theory": (squared_bias + variance).mean(axis=-1)}

    def turn_to(self, population: Cell) -> bool:
        scenario, distortions = self._design.scenario, Distortions.of(population)
        assert isinstance(scenario, PosteriorScenario)
        items = None if distortions.wrong_labels else scenario.population(population)
        if items is None:
            unknown = "the distributions of the posteriors are not known"
            self._note_for_all("the variances do not hold under label noise" if self.may_have_theory() else unknown)
            return False
        self._items = items.holding(distortions.on_posteriors(items.posteriors))
        return True

    def predicted(self, cell: Cell) -> Array:
        scenario = self._design.scenario
        shares = None if cell["prevalence"] == UNIFORM else mean_shares(cell["prevalence"], len(scenario.classes))
        counts, is_random = cell["n_val"] * self._items.shares, scenario.sampling == "binomial"
        sizes = SharesSetting(shares, cell["n_test"], counts, is_random, scenario.wording().resampled)
        rows = np.full(self.shape, np.nan)
        for row, (label, spec) in zip(rows, self._design.quantifiers.items(), strict=True):
            if spec.built_in:
                row[:] = self._attempt(label, class_bias_and_variance, spec.runner(), self._items, sizes)
            else:
                self.reasons[label].add("it is a plug-in")
        return rows
