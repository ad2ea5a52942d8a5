"""A study of many classes: how a config shows that it is one, its scenario, and what that cannot do."""

import contextlib
import inspect
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy._config.blocks import OF_MANY_CLASSES
from simstudy._config.classifier_keys import has_more_than_two_labels, read_multiclass_classifier
from simstudy._config.distortion_keys import DRIFTS, refuse_distortions
from simstudy._config.factor_keys import Factors, any_number
from simstudy._config.kept_data import KeptData
from simstudy._config.keys import decoded, typed
from simstudy._config.quantifier_keys import holds_multiclass, suits_many_classes
from simstudy._config.scenario_keys import check_function, kind_of, read_function, samplings_of
from simstudy._config.share_keys import check_sizes, classes_in, is_of_vectors
from simstudy._config.study_keys import StudyKeys
from simstudy._design.components import check_class_options, locate
from simstudy._design.design import Design
from simstudy._design.factors import CATEGORY
from simstudy._design.scenario import Scenario
from simstudy._io.posterior_files import PosteriorFormat
from simstudy._scenarios.dealt_posteriors import PosteriorFileScenario
from simstudy._scenarios.gaussian import GaussianScenario
from simstudy._scenarios.items import Items
from simstudy._scenarios.own_posteriors import MulticlassFunctionScenario
from simstudy._utils.errors import InputError, whole_number
from simstudy.multiclass._checks import MAX_CLASSES, check_class_count

MAX_SEPARATION = 20  # past it, posteriors underflow to 0


@dataclass
class _GaussianKeys:
    kind: str
    classes: int = 3
    separation: Any = 1.5


@dataclass(kw_only=True)
class _PosteriorKeys(PosteriorFormat):
    kind: str
    file: Any  # a path or a DataFrame


def has_many_classes(config: StudyKeys, kept: KeptData) -> bool:
    kind = kind_of(config)
    if kind in OF_MANY_CLASSES:
        return True
    has_vectors = is_of_vectors(config.prevalence)
    if not has_vectors and not holds_multiclass(config.quantifiers):
        return _is_scenario_of_many(kind, config, kept)
    if kind == "scores":
        raise InputError(
            f"{'This prevalence' if has_vectors else 'This set of quantifiers'} is for a study of many classes, and a "
            "family has two. Add scenario=gaussian, scenario=posteriors or scenario=classifier."
        )
    return True


def _is_scenario_of_many(kind: str, config: StudyKeys, kept: KeptData) -> bool:
    block = config.scenario or {}
    if kind == "function":  # one that takes classes itself may mean anything by it
        with contextlib.suppress(InputError, ValueError):
            return "classes" in block and "classes" not in inspect.signature(locate(block["_target_"])).parameters
    # With a set that is plainly binary, a third label is a mistake in the file.
    return kind == "classifier" and suits_many_classes(config.quantifiers) and has_more_than_two_labels(block, kept)


def read_multiclass_scenario(config: StudyKeys, kept: KeptData, factors: Factors) -> Scenario:
    """Check the block, and add its numeric keys to the factors."""
    kind, block, (sampling, val_sampling) = kind_of(config), config.scenario or {}, samplings_of(config)
    scenario: Scenario
    if kind == "gaussian":
        keys = typed(_GaussianKeys, block, "scenario.")
        factors.add("separation", "scenario.separation", keys.separation, _separation)
        scenario = GaussianScenario({}, sampling, classes=_numbered(keys.classes))
    elif kind == "posteriors":
        scenario = _read_posteriors(block, sampling, kept)
    elif kind == "classifier":
        scenario = read_multiclass_classifier(block, sampling, kept, factors)
    else:
        scenario = _read_own(config, block, sampling, factors)
    return replace(scenario, val_sampling=val_sampling)


def _numbered(count: Any) -> tuple[int, ...]:
    if isinstance(count, list):
        raise InputError(f"scenario.classes={count} is a list. Give one number, and sweep others with --multirun.")
    return tuple(range(whole_number("scenario.classes", decoded(count), 2, MAX_CLASSES)))


def _separation(key: str, value: Any) -> float:
    if not 0 <= any_number(key, value) <= MAX_SEPARATION:
        raise InputError(f"{key}={value!r} is not allowed. Give a number from 0 to {MAX_SEPARATION}.")
    return any_number(key, value)


def _read_posteriors(block: dict[str, Any], sampling: str, kept: KeptData) -> Scenario:
    keys = typed(_PosteriorKeys, block, "scenario.")
    if isinstance(keys.file, list | dict):
        raise InputError("scenario.file must be one file or, from Python, a DataFrame with a column label.")
    source = keys.file if isinstance(keys.file, pd.DataFrame) else Path(str(keys.file)).expanduser()
    if isinstance(copy := kept("scenario", block), PosteriorFileScenario):
        return replace(copy, sampling=sampling)
    classes, posteriors, labels = keys.labelled(source)
    items = Items(np.ascontiguousarray(posteriors.T), labels)
    return PosteriorFileScenario({}, sampling, items.digest(), items, classes=classes)


def _read_own(config: StudyKeys, block: dict[str, Any], sampling: str, factors: Factors) -> Scenario:
    if "support" in block:
        raise InputError("scenario.support has no effect on posteriors. Remove it.")
    given = block.get("classes")
    for key in ("prevalence", "val_prevalence"):
        if given is None:
            given = classes_in(getattr(config, key))
    if given is None:
        raise InputError("scenario.classes is missing. Give the number of classes, or a list of their names.")
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        if len(set(given)) < max(len(given), 2):
            raise InputError(f"scenario.classes={given!s:.60} is not allowed. Give two or more names, each once.")
        check_class_count(len(given), "scenario.classes")
        classes: tuple[Any, ...] = tuple(given)
    else:
        classes = _numbered(given)
    constants = {}
    if "classes" in inspect.signature(locate(block["_target_"])).parameters:
        constants["classes"] = given if isinstance(given, list) else len(classes)
    binary = read_function({key: own for key, own in block.items() if key != "classes"}, sampling, factors, constants)
    return MulticlassFunctionScenario(binary.components, sampling, binary.own_factors, classes=classes)


def check_multiclass(design: Design) -> None:
    """Refuse what a study of many classes cannot do."""
    if CATEGORY in (
        *design.grid,
        *design.grid.ties,
        *(name for own in design.variants.values() for name in own.values),
    ):
        raise InputError(f"The name {CATEGORY!r} is that of the classes' dimension. Rename your key or option.")
    refuse_distortions(design.grid, (*DRIFTS, "round_to"), "to a study of many classes. Remove it.")
    if isinstance(design.scenario, MulticlassFunctionScenario):
        check_function(design)
    runners = {label: component.runner(many_classes=True) for label, component in design.quantifiers.items()}
    check_class_options(runners, len(design.scenario.classes))
    check_sizes(design)
    n_val, n_test = max(design.grid["n_val"]), max(design.grid["n_test"])
    for label, runner in runners.items():
        try:
            runner.check_sizes(n_val, n_test, len(design.scenario.classes))
        except InputError as error:
            raise InputError(f"quantifiers.{label}: with n_val={n_val} and n_test={n_test}, {error}") from None
