"""``scenario=classifier``: a table of features, a scikit-learn classifier, and the size of its training set."""

import inspect
import itertools
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy._config.distortion_keys import DRIFTS, refuse_distortions
from simstudy._config.factor_keys import Factors, sample_size
from simstudy._config.kept_data import KeptData
from simstudy._config.keys import typed
from simstudy._config.supply import NOUNS, most_needed, needs_in_words
from simstudy._design.components import Component, describe, locate
from simstudy._design.design import Design
from simstudy._design.estimators import built, estimator_component, written
from simstudy._design.scenario import Scenario
from simstudy._io.feature_files import FeatureFormat, MulticlassFeatureFormat, numbered_classes
from simstudy._scenarios.classifier import ClassifierScenario
from simstudy._scenarios.dealt_posteriors import MulticlassClassifierScenario
from simstudy._scenarios.items import Items
from simstudy._utils.errors import InputError
from simstudy._utils.rounding import positives
from simstudy._utils.types import Array
from simstudy.quantifiers._common.classifiers import methods_of


@dataclass(kw_only=True)
class ClassifierKeys(FeatureFormat):
    kind: str
    file: Any  # a path, a DataFrame, or a `_target_` that returns features and labels
    classifier: Any
    n_train: int | list[int] | dict[str, Any]


class _MulticlassKeys(MulticlassFeatureFormat, ClassifierKeys):
    pass


def read_classifier(block: dict[str, Any], sampling: str, kept: KeptData, factors: Factors) -> ClassifierScenario:
    keys = typed(ClassifierKeys, block, "scenario.")
    classifier, components = _learner(keys, block, factors)
    copy = _kept_copy(block, kept, ClassifierScenario)
    items = copy.items if copy else Items(*_features_and_labels(keys))
    return ClassifierScenario(components, sampling, items.digest(), items, classifier)


def read_multiclass_classifier(block: dict[str, Any], sampling: str, kept: KeptData, factors: Factors) -> Scenario:
    keys = typed(_MulticlassKeys, block, "scenario.")
    classifier, components = _learner(keys, block, factors)
    if copy := _kept_copy(block, kept, MulticlassClassifierScenario):
        classes, items = copy.classes, copy.items
    else:
        features, labels = _features_and_labels(keys)
        classes, codes = numbered_classes(labels)
        items = Items(features, codes)
    return MulticlassClassifierScenario(components, sampling, items.digest(), items, classifier, classes=classes)


def has_more_than_two_labels(block: dict[str, Any], kept: KeptData) -> bool:
    """What is wrong with the block or the table is left for their reading."""
    try:
        keys = typed(_MulticlassKeys, block, "scenario.")
        if _kept_copy(block, kept, MulticlassClassifierScenario):
            return True
        with warnings.catch_warnings(action="ignore"):
            return len(set(_features_and_labels(keys)[1])) > 2
    except InputError:
        return False


def _learner(keys: ClassifierKeys, block: dict[str, Any], factors: Factors) -> tuple[Any, dict[str, Component]]:
    factors.add("n_train", "scenario.n_train", keys.n_train, sample_size)
    given = {"_target_": keys.classifier} if isinstance(keys.classifier, str | type) else keys.classifier
    classifier = _unfitted(given)
    # Written back, so that the folder's config.yaml spells out an object from Python.
    block["classifier"] = written(given)
    return classifier, {"scenario.classifier": estimator_component(block["classifier"])}


def _unfitted(given: Any) -> Any:
    from sklearn.base import clone

    if not hasattr(given, "fit") and not (isinstance(given, dict) and "_target_" in given):
        raise InputError(
            f"scenario.classifier={given!r:.60} is not allowed. "
            "Give a _target_, such as sklearn.ensemble.RandomForestClassifier, with its options beside it."
        )
    try:
        classifier = clone(built(given))
        for part in [classifier, *classifier.get_params(deep=True).values()]:
            if hasattr(part, "_parameter_constraints") and not isinstance(part, type):
                part._validate_params()  # scikit-learn itself would wait until each fit
        methods_of(classifier)
    except InputError as error:
        raise InputError(f"scenario.classifier: {str(error).partition(', or pass your own')[0].rstrip('.')}.") from None
    except Exception as error:
        problem = describe(error).rstrip(".")
        fix = (
            "Give one value, and sweep others with --multirun"
            if re.search(r"Got \[.*instead$", problem)
            else "Correct it"
        )
        raise InputError(f"scenario.classifier cannot be built: {problem}. {fix}.") from None
    return classifier


def _kept_copy(block: dict[str, Any], kept: KeptData, kind: type) -> Any:
    """Return a stored scenario of this kind whose items stand in for the file, if there is one."""
    copy = kept("scenario", block)
    return copy if type(copy) is kind else None


def _features_and_labels(keys: ClassifierKeys) -> tuple[Array, Array]:
    if isinstance(keys.file, pd.DataFrame):
        return keys.from_frame(keys.file)
    if isinstance(keys.file, dict):
        return _generated(keys)
    if isinstance(keys.file, list):
        raise InputError("scenario.file is a list. Give one file or, from Python, a DataFrame with a column label.")
    if callable(keys.file) or str(keys.file).startswith("sklearn.datasets."):
        raise InputError("scenario.file is a function. Give it as a _target_: 'scenario.file={_target_:...}'.")
    return keys.from_file(Path(str(keys.file)).expanduser())


def _generated(keys: ClassifierKeys) -> tuple[Array, Array]:
    try:
        made = built(_seeded(keys.file))
        features, labels = (made["data"], made["target"]) if isinstance(made, dict) else made
    except Exception as error:
        raise InputError(
            f"scenario.file gives no features and labels: {describe(error).rstrip('.')}. "
            "Give a file, or a _target_ such as sklearn.datasets.load_breast_cancer."
        ) from None
    return keys.from_arrays(Path("scenario.file"), features, labels)


def _seeded(entry: dict[str, Any]) -> dict[str, Any]:
    """Without a seed, a generator would make other data for each run, and no study could be resumed."""
    takes_seed = "random_state" in inspect.signature(locate(entry["_target_"])).parameters
    return entry | {"random_state": 0} if takes_seed and entry.get("random_state") is None else entry


def check_classifier(design: Design, scenario: ClassifierScenario) -> None:
    grid = design.grid
    refuse_distortions(grid, DRIFTS, "to scenario=classifier, whose scores have no known quantiles. Remove it.")
    for n_train, share in itertools.product(grid.values_of("n_train"), grid["val_prevalence"]):
        if positives(share, n_train) in (0, n_train):
            raise InputError(
                f"scenario.n_train={n_train:g} with val_prevalence={share:g} leaves a class of the training set empty. "
                "Raise n_train."
            )
    assert scenario.items is not None
    supplies = {"pos": int(scenario.items.labels.sum()), "neg": int((~scenario.items.labels).sum())}
    for side, supply in supplies.items():
        if (needed := most_needed(design, side)) > supply:
            raise InputError(
                f"scenario.file has {supply:,} {NOUNS[side]}, and disjoint sets need {needed:,} for "
                f"{needs_in_words(design)}. Lower the sizes, or give more data."
            )
