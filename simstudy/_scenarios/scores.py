"""The scenario of score families: each class's scores follow a distribution, or are resampled from a file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from simstudy._design.distortions import Distortions, distortion_names
from simstudy._design.factors import COMMON_ROLES, Cell, Grid, Role
from simstudy._design.scenario import PRIOR_OF_FILE, Cost, Descriptor, Sampler, Scenario, Wording
from simstudy._design.specs import Spec, describe, scores_spec
from simstudy._scenarios.score_draws import FileSampler, Population, ScoreSampler, is_supplied
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.families import Family
from simstudy.families._auc import Tabulated, auc
from simstudy.families._base import Pair
from simstudy.families._scipy import as_family
from simstudy.families._smoothed import smoothed_classes
from simstudy.quantifiers._numerics.priors import prior_of

SIDES = ("pos", "neg")
_BINORMAL = "Scores are binormal: the exact posteriors, under equal priors, of two normal classes with one variance."
_FROM_FILE = {
    True: "Scores are drawn with replacement from {}.",
    False: "Scores are drawn without replacement from {}.",
    None: "Scores are drawn from {}: without replacement in the cells for which those suffice, and else from a "
    "kernel density of each class that keeps its variance and its ties.",
}
AUC_TITLE = "AUC of the classes, before any distortion"
_Arguments = tuple[tuple[str, float], ...]
_WORK_PER_ESTIMATE = 100  # in scores read
_CELLS_PER_VALIDATION_SET = 8  # a typical number, among which its work is shared
_CACHED_FAMILIES = 1024  # each may hold a table of its quantiles
_CACHED_COPIES = 4  # of a score file, rescaled


@dataclass(frozen=True, eq=False)
class ScoreScenario(Scenario):
    parameters: dict[str, dict[str, str]]  # per side, the factor that gives each parameter of its family
    with_replacement: bool | None = True  # None leaves it to the size of the file, cell by cell
    scores: dict[str, Array] | None = None  # per side, the population of an empirical family

    name = "scores"

    @classmethod
    def of_scores(cls, scores: dict[str, Array], sampling: str, with_replacement: bool | None) -> Self:
        """Build it from each side's sorted scores."""
        specs = {f"family.{side}": scores_spec(scores[side]) for side in SIDES}
        return cls(specs, sampling, {side: {} for side in SIDES}, with_replacement, scores)

    def spec(self, side: str) -> Spec:
        return self.specs[f"family.{side}"]

    def arguments(self, side: str, cell: Cell) -> _Arguments:
        return tuple((name, cell[factor]) for name, factor in sorted(self.parameters[side].items()))

    def family(self, side: str, arguments: _Arguments) -> Family:
        spec = self.spec(side)
        factory = spec.loaded()
        try:
            return as_family(factory(**spec.options, **dict(arguments)))
        except InputError as error:
            if not spec.built_in:
                raise InputError(f"family.{side}: {error}") from None
            parameter = str(error).partition("=")[0]  # with which a built-in's message starts
            block = "family" if parameter in self._shared(side) else f"family.{side}"
            raise InputError(f"{block}.{error}") from None
        except Exception as error:
            raise InputError(f"family.{side} cannot be built from {dict(arguments)}: {describe(error)}.") from None

    def _shared(self, side: str) -> list[str]:
        """Name a class's parameters that are set for both classes at once. Their factors have the same names."""
        return sorted(name for name, factor in self.parameters[side].items() if name == factor)

    def distributions(self, cell: Cell) -> Pair:
        return self.family("pos", self.arguments("pos", cell)), self.family("neg", self.arguments("neg", cell))

    def smooths(self, cell: Cell) -> bool:
        """Say whether a cell is drawn from a smoothed copy of the file."""
        return self.scores is not None and self.with_replacement is None and not is_supplied(self, self.scores, cell)

    @cached_property
    def smoothed(self) -> Pair:
        assert self.scores is not None
        return smoothed_classes(self.scores["pos"], self.scores["neg"], prior_of(self.distributions({})))

    def sampler(self, seed: int) -> Sampler:
        if self.with_replacement is not None:
            return self.sampler_of(seed, smoothed=False)
        assert self.scores is not None
        return FileSampler(self.scores, self.sampler_of(seed, smoothed=False), self.sampler_of(seed, smoothed=True))

    def sampler_of(self, seed: int, smoothed: bool) -> ScoreSampler:
        family = lru_cache(_CACHED_FAMILIES)(self.family)

        @lru_cache(_CACHED_FAMILIES if self.scores is None else _CACHED_COPIES)
        def population(pos: _Arguments, neg: _Arguments, distortions: Distortions) -> Population:
            return Population.of(self.smoothed if smoothed else (family("pos", pos), family("neg", neg)), distortions)

        def population_of(cell: Cell) -> Population:
            on_all_scores = Distortions.of(cell).with_role(Role.POPULATION)
            return population(self.arguments("pos", cell), self.arguments("neg", cell), on_all_scores)

        return ScoreSampler(self, population_of, seed, replace=smoothed or bool(self.with_replacement))

    def descriptors(self, grid: Grid) -> dict[str, Descriptor]:
        if "auc" in grid or "auc" in grid.ties:
            return {}

        @lru_cache(_CACHED_FAMILIES)
        def tabulated(side: str, arguments: _Arguments) -> Tabulated:
            return Tabulated(self.family(side, arguments))

        dimensions = grid.dimensions_of(factor for side in SIDES for factor in self.parameters[side].values())
        cells = grid.cells_over(dimensions)
        areas = [auc(*(tabulated(side, self.arguments(side, cell)) for side in SIDES)) for cell in cells]
        return {
            "auc": (dimensions, np.reshape(areas, [len(grid[name]) for name in dimensions]), {"long_name": AUC_TITLE})
        }

    def note_on_draws(self, grid: Grid) -> str:
        if self.scores is None or self.with_replacement is not None:
            return ""
        cells = grid.cells_over(grid.dimensions_of([*COMMON_ROLES, *distortion_names(Role.VALIDATION, Role.TEST)]))
        smoothed = [self.smooths(cell) for cell in cells]
        if not any(smoothed):
            return ""
        return (
            f"In {grid.size * sum(smoothed) // len(smoothed):,} of {grid.size:,} cells the file cannot supply disjoint "
            "sets, so the scores there come from a smoothed copy of it."
        )

    def family_names(self) -> dict[str, str]:
        return {side: self.spec(side).name for side in SIDES if self.spec(side).built_in}

    def cost(self, grid: Grid, indices: Array) -> Cost:
        n_test, n_val = grid.values_at("n_test", indices), grid.values_at("n_val", indices)
        return Cost(_WORK_PER_ESTIMATE + n_test + n_val // _CELLS_PER_VALIDATION_SET, np.maximum(n_test, n_val))

    def record(self) -> dict[str, Any]:
        record = {"replace": self.with_replacement, "classes": {side: self.spec(side).record() for side in SIDES}}
        shared = {side: self._shared(side) for side in SIDES}
        return record | {"shared": shared} if any(shared.values()) else record

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """The record lists the shared parameters only: the factor of a class's own parameter `a` is ``pos_a``."""
        factors = [*record["factors"], *record["ties"]]
        parameters = {}
        for side in SIDES:
            parameters[side] = {name.removeprefix(f"{side}_"): name for name in factors if name.startswith(f"{side}_")}
            parameters[side] |= {name: name for name in record.get("shared", {}).get(side, [])}
        specs = {f"family.{side}": Spec(**record["classes"][side]) for side in SIDES}
        return cls(specs, record["sampling"], parameters, record["replace"])

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"family.replace": self.with_replacement}

    def data(self) -> dict[str, Array]:
        return {f"scores/{side}": scores for side, scores in (self.scores or {}).items()}

    def data_digest(self) -> str:
        return " ".join(part.revision for part in self.specs.values()) if self._is_empirical() else ""

    def with_data(self, read: Callable[[str], Array]) -> Self:
        if not self._is_empirical():
            return self
        scores = {side: read(f"scores/{side}") for side in SIDES}
        restored = self.of_scores(scores, self.sampling, self.with_replacement)
        if restored.specs != self.specs:
            raise ValueError("The scores have another hash.")
        return replace(restored, val_sampling=self.val_sampling)

    def _is_empirical(self) -> bool:
        return all(spec.target == "simstudy.families.Empirical" for spec in self.specs.values())

    def wording(self) -> Wording:
        pos, neg = (str(part.options.get("name", part.name)) for part in self.specs.values())
        name = pos if pos == neg else f"{pos} (positives) and {neg} (negatives)"
        if self._is_empirical():
            pool = "a set of labelled scores"
            if self.scores:
                pool = f"those of {len(self.scores['pos']):,} positives and {len(self.scores['neg']):,} negatives"
            return Wording(name, _FROM_FILE[self.with_replacement].format(pool), True, PRIOR_OF_FILE)
        if all(spec.target == "simstudy.families.binormal" for spec in self.specs.values()):
            return Wording(name, _BINORMAL, resampled=False, prior="1/2")
        resampled = any(spec.name == "Empirical" for spec in self.specs.values())
        built_in = all(spec.built_in for spec in self.specs.values())
        prior = "1/2" if built_in else "1/2, unless the family declares another"
        return Wording(name, f"Scores follow the family {name}.", resampled, prior)
