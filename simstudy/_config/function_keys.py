"""A scenario that is a user's function. Its keys are that function's arguments."""

import contextlib
import inspect
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator

from simstudy._config.factor_keys import Factor, read_factor
from simstudy._config.keys import checked
from simstudy._config.posterior_keys import ClassCount
from simstudy._config.reserved_names import check_name
from simstudy._config.scenario_keys import (
    ScenarioKeys,
    Suited,
    asking_for_vectors,
    leaving_out,
    refuse_distortions,
    refuse_known_distributions,
    without_usual_thresholds,
)
from simstudy._config.schema import StudyConfig
from simstudy._design.components import Component, check_names, function_component, locate
from simstudy._design.design import Design
from simstudy._design.distortions import distortion_names
from simstudy._design.factors import COMMON_ROLES, Role
from simstudy._design.scenario import Scenario
from simstudy._design.share_levels import listed_levels
from simstudy._scenarios.own_function import FunctionScenario
from simstudy._scenarios.own_posteriors import MulticlassFunctionScenario
from simstudy._utils.errors import InputError
from simstudy.multiclass._checks import check_class_count


class FunctionKeys(ScenarioKeys):
    """Numbers, lists of numbers and ties among the further keys are factors. The function gets the rest as they are."""

    model_config = ConfigDict(extra="allow")

    target: Any = Field(alias="_target_")
    support: Literal["unit", "real"] | None = None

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
        return FunctionScenario(self._components({}), study.sampling, tuple(self.factors()), self.support)

    def factors(self) -> dict[str, Factor]:
        own = self.model_extra or {}
        numeric = {name for name, value in own.items() if _is_factor(value)}
        declared = [name for name in inspect.signature(locate(self.target)).parameters if name in numeric]
        return {name: read_factor(f"scenario.{name}", own[name]) for name in declared + sorted(numeric - set(declared))}

    def _components(self, constants: dict[str, Any]) -> dict[str, Component]:
        """The function gets the `constants` too, although they may be numbers."""
        own = self.model_extra or {}
        for name in own:
            check_name(f"scenario.{name}", name, also_reserved=("auc",))
        options = {name: value for name, value in own.items() if not _is_factor(value)} | constants
        try:
            function = locate(self.target)
            _check_signature(function)
            check_names(function, "key", [*own, *constants, *COMMON_ROLES], positional=["rng"])
            return {"scenario": function_component(self.target, options)}
        except InputError as error:
            raise InputError(f"scenario: {error}") from None

    def suited(self, design: Design) -> Suited:
        refuse_known_distributions(design)
        _refuse_changes_to_draws(design)
        needing_base = [label for label, part in design.quantifiers.items() if part.runner().needs_base]
        design = without_usual_thresholds(design)
        return leaving_out(design, needing_base, "a base sample", "the scenario draws no base sample")


class _ManyClassFunctionKeys(FunctionKeys):
    classes: Annotated[Any, Field(examples=["3, or a list of their names,"])]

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
        components = self._components({"classes": self.classes} if _takes_classes(self.target) else {})
        classes = tuple(self.classes if isinstance(self.classes, list) else range(self.classes))
        return MulticlassFunctionScenario(components, study.sampling, tuple(self.factors()), classes=classes)

    def suited(self, design: Design) -> Suited:
        _refuse_changes_to_draws(design)
        return design, []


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
