"""A scenario that is a user's function. Its keys are that function's arguments."""

import contextlib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

from pydantic import ConfigDict, field_validator

from simstudy._design.design import Design
from simstudy._design.distortions import distortion_names
from simstudy._design.factors import COMMON_ROLES, Grid, Role
from simstudy._design.scenario import Sampler, Scenario, Wording
from simstudy._design.share_levels import listed_levels
from simstudy._design.specs import Spec, check_names, function_spec, locate
from simstudy._scenarios.function_draws import FunctionSampler, PosteriorFunctionSampler
from simstudy._scenarios.posterior_draws import PosteriorScenario
from simstudy._schema.factor_keys import Factor, read_factor
from simstudy._schema.keys import checked, described
from simstudy._schema.scenario_keys import (
    ClassCount,
    ScenarioKeys,
    Suited,
    asking_for_vectors,
    refuse_distortions,
)
from simstudy._schema.study_keys import StudyConfig
from simstudy._utils.errors import InputError
from simstudy.multiclass._checks import check_class_count


@dataclass(frozen=True, eq=False)
class FunctionScenario(Scenario):
    own_factors: tuple[str, ...]
    support: str | None = None  # "unit" or "real", if the user has said which

    name = "function"
    truth_varies = True
    draws_classes = False

    @property
    def _arguments(self) -> list[str]:
        return [*COMMON_ROLES, *self.own_factors]

    def sampler(self, seed: int) -> Sampler:
        spec = self.specs["scenario"]
        return FunctionSampler(partial(spec.loaded(), **spec.options), self._arguments, self.support, seed)

    def sharing(self, grid: Grid) -> list[str]:
        """One call serves all distortions of its scores."""
        return [name for name in grid if name not in grid.dimensions_of(self._arguments)]

    def record(self) -> dict[str, Any]:
        function = self.specs["scenario"].record()
        record = {"scenario": self.name, "function": function, "own_factors": sorted(self.own_factors)}
        return record | {"support": self.support} if self.support else record

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        specs = {"scenario": Spec(**record["function"])}
        return cls(specs, record["sampling"], tuple(record["own_factors"]), record.get("support"))

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"scenario.support": self.support}

    def wording(self) -> Wording:
        spec = self.specs["scenario"]
        options = "".join(f", {name}={value!r}" for name, value in spec.options.items())
        return Wording(spec.name, f"Scores and labels come from {spec.target}{options}.", resampled=False)


@dataclass(frozen=True, eq=False)
class MulticlassFunctionScenario(PosteriorScenario, FunctionScenario):
    name = "multiclass function"

    def sampler(self, seed: int) -> Sampler:
        spec = self.specs["scenario"]
        return PosteriorFunctionSampler(partial(spec.loaded(), **spec.options), self._arguments, self.classes, seed)


class FunctionKeys(ScenarioKeys):
    """Numbers, lists of numbers and ties among the further keys are factors. The function gets the rest as they are."""

    model_config = ConfigDict(extra="allow")
    builds = (FunctionScenario, MulticlassFunctionScenario)
    applies = (Role.POPULATION,)
    draws_binomial_counts = True  # as far as `_refuse_changes_to_draws` allows
    also_reserved = ("auc",)

    target: Any = described(
        ...,
        "Your function, as `module.name`. It gets all further keys; numbers and lists of numbers are factors.",
        alias="_target_",
    )
    support: Literal["unit", "real"] | None = described(
        None,
        "`unit` if the scores are probabilities, or `real`. By default they count as probabilities where all lie in "
        "[0, 1].",
    )

    @classmethod
    def of(cls, study: StudyConfig) -> ScenarioKeys:
        block = study.scenario or {}
        # A function that takes `classes` itself may mean anything by it.
        if asking_for_vectors(study) or ("classes" in block and not _takes_classes(block["_target_"])):
            levels = [*listed_levels(study.prevalence), *listed_levels(study.val_prevalence)]
            length = next((len(level) for level in levels if isinstance(level, list)), None)
            implied: dict[str, Any] = {"classes": length} if block.get("classes") is None else {}
            return _ManyClassFunctionKeys(**block | implied)
        return cls(**block)

    def scenario(self, study: StudyConfig, copy: Scenario | None) -> Scenario:
        return FunctionScenario(self._specs({}), study.sampling, tuple(self.factors()), self.support)

    def factors(self) -> dict[str, Factor]:
        own = self.model_extra or {}
        numeric = {name for name, value in own.items() if _is_factor(value)}
        declared = [name for name in inspect.signature(locate(self.target)).parameters if name in numeric]
        return {name: read_factor(f"scenario.{name}", own[name]) for name in declared + sorted(numeric - set(declared))}

    def chosen_names(self) -> list[str]:
        return list(self.model_extra or {})

    def _specs(self, constants: dict[str, Any]) -> dict[str, Spec]:
        """The function gets the `constants` too, although they may be numbers."""
        own = self.model_extra or {}
        options = {name: value for name, value in own.items() if not _is_factor(value)} | constants
        try:
            function = locate(self.target)
            _check_signature(function)
            check_names(function, "key", [*own, *constants, *COMMON_ROLES], positional=["rng"])
            return {"scenario": function_spec(self.target, options)}
        except InputError as error:
            raise InputError(f"scenario: {error}") from None

    def suited(self, design: Design) -> Suited:
        _refuse_changes_to_draws(design)
        return super().suited(design)


class _ManyClassFunctionKeys(FunctionKeys):
    classes: Any = described(
        ..., "With many classes: their number, or a list of their names.", example="3, or a list of their names,"
    )

    @field_validator("classes")
    @classmethod
    def _check_classes(cls, given: Any) -> int | list[str]:
        if not isinstance(given, list) or not all(isinstance(name, str) for name in given):
            return checked("scenario.classes", given, ClassCount)
        if len(set(given)) < max(len(given), 2):
            raise InputError(f"scenario.classes={given!s:.60} is not allowed. Give two or more names, each once.")
        check_class_count(len(given), "scenario.classes")
        return given

    def scenario(self, study: StudyConfig, copy: Scenario | None) -> Scenario:
        if self.support:
            raise InputError("scenario.support has no effect on posteriors. Remove it.")
        specs = self._specs({"classes": self.classes} if _takes_classes(self.target) else {})
        classes = tuple(self.classes if isinstance(self.classes, list) else range(self.classes))
        return MulticlassFunctionScenario(specs, study.sampling, tuple(self.factors()), classes=classes)


def _takes_classes(target: Any) -> bool:
    """What is wrong with the target is left for its reading."""
    with contextlib.suppress(InputError, ValueError):
        return "classes" in inspect.signature(locate(target)).parameters
    return False


def _is_factor(value: Any) -> bool:
    if isinstance(value, dict):
        return "tie" in value
    values = value if isinstance(value, list) else [value]
    return not values or any(type(part) in (int, float) for part in values)


def _check_signature(function: Any) -> None:
    try:
        inspect.signature(function).bind_partial("rng", **dict.fromkeys(COMMON_ROLES))
    except (TypeError, ValueError):
        raise InputError(
            f"the function must take (rng, *, {', '.join(COMMON_ROLES)}), and then its own keys."
        ) from None


def _refuse_changes_to_draws(design: Design) -> None:
    reason = "to your own scenario, which draws the classes itself. Remove it, and do that in the function."
    refuse_distortions(design.grid, distortion_names(Role.TEST, Role.VALIDATION), reason)
    if design.scenario.val_sampling != "fixed":
        raise InputError(f"val_sampling cannot be applied {reason}")
    if design.scenario.sampling != "fixed" and not design.intervals:
        raise InputError(
            "sampling cannot be applied to your own scenario, and only tells intervals what its truth is. "
            "Remove it, or add intervals=true."
        )
