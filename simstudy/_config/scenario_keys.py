"""The `scenario` block: which scenario makes the data, and the keys of a user's own."""

import inspect
from dataclasses import fields, replace
from typing import Any

from simstudy._config.blocks import OF_MANY_CLASSES
from simstudy._config.classifier_keys import ClassifierKeys, check_classifier, read_classifier
from simstudy._config.distortion_keys import DRIFTS, refuse_distortions
from simstudy._config.factor_keys import Factors, check_name
from simstudy._config.family_checks import check_families, notes_on_auc, suited_to_scores
from simstudy._config.family_keys import read_family
from simstudy._config.kept_data import KeptData
from simstudy._config.study_keys import StudyKeys
from simstudy._design.components import check_names, function_component, locate
from simstudy._design.design import Design
from simstudy._design.factors import COMMON_ROLES
from simstudy._design.scenario import Scenario
from simstudy._scenarios.classifier import ClassifierScenario
from simstudy._scenarios.own_function import FunctionScenario
from simstudy._scenarios.scores import ScoreScenario
from simstudy._utils.errors import InputError, one_of
from simstudy.quantifiers._counting import USUAL_THRESHOLD

_SAMPLINGS = ("fixed", "binomial")


def samplings_of(config: StudyKeys) -> tuple[str, str]:
    return one_of("sampling", config.sampling, _SAMPLINGS), one_of("val_sampling", config.val_sampling, _SAMPLINGS)


def kind_of(config: StudyKeys) -> str:
    block = {} if config.scenario is None else config.scenario
    if not isinstance(block, dict):
        raise InputError(f"scenario={block!r:.60} is not allowed. Give a name such as scenario=classifier.")
    kinds = ("scores", "classifier", *OF_MANY_CLASSES)
    kind = "function" if "_target_" in block else one_of("scenario.kind", block.get("kind", "scores"), kinds)
    if kind != "scores" and config.family is not None:
        raise InputError("family belongs to scenario=scores, and this study has another. Remove family and its keys.")
    return kind


def read_scenario(config: StudyKeys, kept: KeptData, factors: Factors) -> Scenario:
    """Check the block of a binary study, and add its numeric keys to the factors."""
    kind, block, (sampling, val_sampling) = kind_of(config), config.scenario or {}, samplings_of(config)
    scenario: Scenario
    if kind == "function":
        scenario = read_function(block, sampling, factors)
    elif kind == "classifier":
        scenario = read_classifier(block, sampling, kept, factors)
    else:
        for key in sorted(block.keys() - {"kind"}):
            is_classifiers = key in (field.name for field in fields(ClassifierKeys))
            fix = "Add scenario=classifier" if is_classifiers else "Choose the scenario that has it"
            raise InputError(f"scenario.{key} is no key of scenario=scores. {fix}, or remove the key.")
        scenario = read_family(config.family, sampling, kept, factors)
    return replace(scenario, val_sampling=val_sampling)


def read_function(
    block: dict[str, Any], sampling: str, factors: Factors, constants: dict[str, Any] | None = None
) -> FunctionScenario:
    """The function gets the `constants` too, although they may be numbers."""
    own = {name: value for name, value in block.items() if name not in ("_target_", "support")}
    support = one_of("scenario.support", block["support"], ("unit", "real")) if block.get("support") else None
    for name in own:
        check_name(f"scenario.{name}", name, also_reserved=("auc",))
    numeric = [name for name, value in own.items() if _is_factor(value)]
    own |= constants or {}
    try:
        function = locate(block["_target_"])
        _check_signature(function)
        check_names(function, "key", [*own, *COMMON_ROLES], positional=["rng"])
        component = function_component(block["_target_"], {name: own[name] for name in own if name not in numeric})
    except InputError as error:
        raise InputError(f"scenario: {error}") from None
    declared = [name for name in inspect.signature(function).parameters if name in numeric]
    names = declared + sorted(set(numeric) - set(declared))
    for name in names:
        factors.add(name, f"scenario.{name}", own[name])
    return FunctionScenario({"scenario": component}, sampling, tuple(names), support)


def _check_signature(function: Any) -> None:
    try:
        inspect.signature(function).bind_partial("rng", **dict.fromkeys(COMMON_ROLES))
    except (TypeError, ValueError):
        raise InputError(
            f"the function must take (rng, *, {', '.join(COMMON_ROLES)}), and then its own keys."
        ) from None


def _is_factor(value: Any) -> bool:
    """Numbers, lists with numbers, and ties are. The function gets anything else as it is."""
    if isinstance(value, dict):
        return "tie" in value
    values = value if isinstance(value, list) else [value]
    return not values or any(type(part) in (int, float) for part in values)


def suited_to_scenario(design: Design) -> tuple[Design, list[str]]:
    """Refuse what the scenario cannot do. Leave out the quantifiers that its data do not suit, with a note."""
    scenario = design.scenario
    if not isinstance(scenario, ClassifierScenario):
        design = _without_usual_thresholds(design)
    if isinstance(scenario, ScoreScenario):
        check_families(design, scenario)
        design, unsuited = suited_to_scores(design, scenario)
        notes = [f"Left out, as the scores are not probabilities: {', '.join(unsuited)}."] if unsuited else []
        return design, notes + notes_on_auc(design.grid, scenario)
    for label, component in design.quantifiers.items():
        for option, value in component.runner().study_only_options().items():
            if value == "known":
                raise InputError(f"quantifiers.{label}: {option}='known' needs scenario=scores. Choose another value.")
    if isinstance(scenario, ClassifierScenario):
        check_classifier(design, scenario)
        return design, []
    check_function(design)
    return _without_base(design)


def _without_usual_thresholds(design: Design) -> Design:
    """Where there are no margins, a threshold of 0.5 is the default. So it names the same folder and baseline."""
    quantifiers = dict(design.quantifiers)
    for label, part in quantifiers.items():
        if part.built_in and part.options.get("threshold") == USUAL_THRESHOLD:
            quantifiers[label] = replace(part, options={k: v for k, v in part.options.items() if k != "threshold"})
    return replace(design, quantifiers=quantifiers)


def check_function(design: Design) -> None:
    reason = "to your own scenario, which draws the classes itself. Remove it, and do that in the function."
    refuse_distortions(design.grid, (*DRIFTS, "label_noise"), reason)
    if design.scenario.val_sampling != "fixed":
        raise InputError(f"val_sampling cannot be applied {reason}")
    if design.scenario.sampling != "fixed" and not design.intervals:
        raise InputError(
            "sampling cannot be applied to your own scenario, and only tells intervals what its truth is. "
            "Remove it, or add intervals=true."
        )


def _without_base(design: Design) -> tuple[Design, list[str]]:
    suited = {label: part for label, part in design.quantifiers.items() if not part.runner().needs_base}
    unsuited = ", ".join(label for label in design.quantifiers if label not in suited)
    if not suited:
        raise InputError(
            f"quantifiers: {unsuited} needs a base sample, and your scenario has none. Choose another set."
        )
    notes = [f"Left out, as the scenario draws no base sample: {unsuited}."] if unsuited else []
    return replace(design, quantifiers=suited), notes
