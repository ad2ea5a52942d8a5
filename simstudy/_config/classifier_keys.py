"""``scenario=classifier``: a table of features, a scikit-learn classifier, and the size of its training set."""

import inspect
import itertools
import re
import warnings
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BeforeValidator

from simstudy._config.factor_keys import Factor, factor_of
from simstudy._config.keys import SampleSize, Text
from simstudy._config.quantifier_keys import suits_many_classes
from simstudy._config.sample_sizes import check_binary_supply
from simstudy._config.scenario_keys import (
    ScenarioKeys,
    Suited,
    asking_for_vectors,
    refuse_distortions,
    refuse_known_distributions,
)
from simstudy._config.schema import StudyConfig
from simstudy._design.components import describe, locate
from simstudy._design.design import Design
from simstudy._design.distortions import distortion_names
from simstudy._design.estimators import built, estimator_component, written
from simstudy._design.factors import Role
from simstudy._design.scenario import Scenario
from simstudy._io.feature_files import FeatureFormat, MulticlassFeatureFormat, numbered_classes
from simstudy._scenarios.classifier import ClassifierScenario
from simstudy._scenarios.dealt_posteriors import MulticlassClassifierScenario
from simstudy._scenarios.items import Items
from simstudy._utils.errors import InputError
from simstudy._utils.rounding import positives
from simstudy._utils.types import Array
from simstudy.quantifiers._common.classifiers import methods_of

_TOO_FEW = (
    "scenario.file has {supply:,} {noun}, and disjoint sets need {needed:,} for {sizes}. "
    "Lower the sizes, or give more data."
)


class ClassifierKeys(ScenarioKeys):
    reads_file = True

    file: Any  # a path, a DataFrame, or a `_target_` that returns features and labels
    classifier: Annotated[Any, BeforeValidator(lambda own: {"_target_": own} if isinstance(own, str | type) else own)]
    n_train: Annotated[Factor, factor_of(SampleSize)]
    label_column: Text = FeatureFormat.label_column
    pos_label: Any = None
    encoding: Text = FeatureFormat.encoding

    def scenario(self, study: StudyConfig, copy: Scenario | None) -> Scenario:
        classifier = _unfitted(self.classifier)
        components = {"scenario.classifier": estimator_component(written(self.classifier))}
        # With a set that is plainly binary, a third label is a mistake in the file.
        if not (asking_for_vectors(study) or (suits_many_classes(study.quantifiers) and self._has_third_label(copy))):
            items = copy.items if type(copy) is ClassifierScenario else Items(*self._table(FeatureFormat))
            assert items is not None
            return ClassifierScenario(components, study.sampling, items.digest(), items, classifier)
        if type(copy) is MulticlassClassifierScenario:
            classes, items = copy.classes, copy.items
        else:
            features, labels = self._table(MulticlassFeatureFormat)
            classes, codes = numbered_classes(labels)
            items = Items(features, codes)
        assert items is not None
        digest = items.digest()
        return MulticlassClassifierScenario(components, study.sampling, digest, items, classifier, classes=classes)

    def _has_third_label(self, copy: Scenario | None) -> bool:
        """What is wrong with the table is left for its reading."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return bool(copy.classes) if copy else len(set(self._table(MulticlassFeatureFormat)[1])) > 2
        except InputError:
            return False

    def _table(self, kind: type[FeatureFormat]) -> tuple[Array, Array]:
        """Return the features and the labels."""
        reading = kind(self.label_column, self.pos_label, self.encoding)
        if isinstance(self.file, pd.DataFrame):
            return reading.from_frame(self.file)
        if isinstance(self.file, dict):
            return reading.from_arrays(Path("scenario.file"), *_generated(self.file))
        if isinstance(self.file, list):
            raise InputError("scenario.file is a list. Give one file or, from Python, a DataFrame with a column label.")
        if callable(self.file) or str(self.file).startswith("sklearn.datasets."):
            raise InputError("scenario.file is a function. Give it as a _target_: 'scenario.file={_target_:...}'.")
        return reading.from_file(Path(str(self.file)).expanduser())

    def suited(self, design: Design) -> Suited:
        grid, scenario = design.grid, design.scenario
        if type(scenario) is not ClassifierScenario:  # the checks of all studies of many classes cover it
            return design, []
        refuse_known_distributions(design)
        reason = "to scenario=classifier, whose scores have no known quantiles. Remove it."
        refuse_distortions(grid, distortion_names(Role.TEST), reason)
        for n_train, share in itertools.product(grid.values_of("n_train"), grid["val_prevalence"]):
            if positives(share, n_train) in (0, n_train):
                raise InputError(
                    f"scenario.n_train={n_train:g} with val_prevalence={share:g} leaves a class of the training set "
                    "empty. Raise n_train."
                )
        assert scenario.items is not None
        labels = scenario.items.labels
        check_binary_supply(design, int(labels.sum()), int((~labels).sum()), _TOO_FEW)
        return design, []

    def spelled_out(self) -> dict[str, Any]:
        return {"classifier": written(self.classifier)}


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


def _generated(entry: dict[str, Any]) -> tuple[Any, Any]:
    try:
        # Without a seed, a generator would make other data for each run, and no study could be resumed.
        takes_seed = "random_state" in inspect.signature(locate(entry["_target_"])).parameters
        made = built(entry | {"random_state": 0} if takes_seed and entry.get("random_state") is None else entry)
        features, labels = (made["data"], made["target"]) if isinstance(made, dict) else made
    except Exception as error:
        raise InputError(
            f"scenario.file gives no features and labels: {describe(error).rstrip('.')}. "
            "Give a file, or a _target_ such as sklearn.datasets.load_breast_cancer."
        ) from None
    return features, labels
