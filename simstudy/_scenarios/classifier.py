"""A real classifier in the loop: each replication trains it anew, on items drawn from a table of features."""

import itertools
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator

from simstudy._design.design import Design
from simstudy._design.distortions import distortion_names
from simstudy._design.estimators import estimator_spec, rebuilt, written
from simstudy._design.factors import Cell, Grid, Role
from simstudy._design.scenario import Cost, Sampler, Scenario, Wording
from simstudy._design.share_levels import mean_shares
from simstudy._design.specs import Spec
from simstudy._io.feature_files import FeatureFormat, MulticlassFeatureFormat, numbered_classes
from simstudy._scenarios.classifier_draws import ClassifierSampler, Trainer
from simstudy._scenarios.items import Items, ItemScenario
from simstudy._scenarios.posterior_draws import PosteriorSampler, PosteriorScenario
from simstudy._scenarios.sample_sizes import check_binary_supply
from simstudy._scenarios.training_keys import as_call, read_features, unfitted
from simstudy._schema.factor_keys import Factor, factor_of
from simstudy._schema.keys import Encoding, LabelColumn, PosLabel, SampleSize, described
from simstudy._schema.quantifier_keys import suits_many_classes
from simstudy._schema.scenario_keys import (
    ScenarioKeys,
    Suited,
    asking_for_vectors,
    refuse_distortions,
    refuse_known_distributions,
)
from simstudy._schema.study_keys import StudyConfig
from simstudy._utils.errors import InputError, UntrustedError
from simstudy._utils.rounding import class_counts, positives
from simstudy._utils.types import Array

_WORK_PER_TRAINING = 20_000  # in scores read
_WORK_PER_ITEM = 10
_PRIOR = (
    "that of the training set or, if the classifier may weigh or resample its classes, fitted to the validation set"
)
_TOO_FEW = (
    "scenario.file has {supply:,} {noun}, and disjoint sets need {needed:,} for {sizes}. "
    "Lower the sizes, or give more data."
)


@dataclass(frozen=True, eq=False)
class ClassifierScenario(ItemScenario):
    classifier: Any = None  # unfitted; a stored design has it only `with_code`

    name = "classifier"
    costly = True
    may_give_margins = True

    def sampler(self, seed: int) -> Sampler:
        assert self.items is not None
        return ClassifierSampler(self, self.unfitted(), *self.items, seed)

    def unfitted(self) -> Any:
        if self.classifier is None:
            raise UntrustedError.of([self.specs["scenario.classifier"].target])
        return self.classifier

    def with_code(self) -> Self:
        return replace(self, classifier=rebuilt(self.specs["scenario.classifier"], "scenario.classifier", {}))

    def check(self, design: Design) -> None:
        """Refuse what it cannot draw."""
        refuse_known_distributions(design)
        reason = "to scenario=classifier, whose scores have no known quantiles. Remove it."
        refuse_distortions(design.grid, distortion_names(Role.TEST), reason)
        for n_train, share in itertools.product(design.grid.values_of("n_train"), design.grid["val_prevalence"]):
            if positives(share, n_train) in (0, n_train):
                raise InputError(
                    f"scenario.n_train={n_train:g} with val_prevalence={share:g} leaves a class of the training set "
                    "empty. Raise n_train."
                )
        assert self.items is not None
        labels = self.items.labels
        check_binary_supply(design, int(labels.sum()), int((~labels).sum()), _TOO_FEW)

    def cost(self, grid: Grid, indices: Array) -> Cost:
        n_train, n_val, n_test = (grid.values_at(name, indices) for name in ("n_train", "n_val", "n_test"))
        work = _WORK_PER_TRAINING + _WORK_PER_ITEM * (n_train + n_val + n_test)
        return Cost(work.astype(np.int64), n_val + 2 * n_test)

    def sharing(self, grid: Grid) -> list[str]:
        """One training serves all cells with its size and class shares."""
        return [name for name in grid if name not in grid.dimensions_of(["n_train", "val_prevalence"])]

    def record(self) -> dict[str, Any]:
        return {
            "scenario": self.name,
            "classifier": self.specs["scenario.classifier"].record(),
            "data": self.digest,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls({"scenario.classifier": Spec(**record["classifier"])}, record["sampling"], record["data"])

    def wording(self) -> Wording:
        spec = self.specs["scenario.classifier"]
        mechanism = (
            f"The scores are those of {as_call(spec.options | {'_target_': spec.target})}, trained anew "
            "each time on a training set with the validation set's class shares. The sets are disjoint, and "
            "drawn from one table of labelled features."
        )
        return Wording(f"classifier: {spec.name}", mechanism, resampled=True, prior=_PRIOR)


@dataclass(frozen=True, eq=False)
class MulticlassClassifierScenario(PosteriorScenario, ClassifierScenario):
    name = "multiclass classifier"

    def sampler(self, seed: int) -> Sampler:
        assert self.items is not None
        return PosteriorSampler(self, seed, Trainer(self.items, self.unfitted(), self.training_counts, seed))

    def cost(self, grid: Grid, indices: Array) -> Cost:
        return Cost(ClassifierScenario.cost(self, grid, indices).work, super().cost(grid, indices).largest_sample)

    def check(self, design: Design) -> None:
        """The checks of all studies of many classes cover it."""

    def training_counts(self, cell: Cell) -> Array:
        return class_counts(mean_shares(cell["val_prevalence"], len(self.classes)), int(cell["n_train"]))

    def labelled_counts(self, cell: Cell) -> dict[str, Array]:
        return super().labelled_counts(cell) | {"n_train": self.training_counts(cell)}


class ClassifierKeys(ScenarioKeys):
    builds = (ClassifierScenario, MulticlassClassifierScenario)
    reads_file = True
    draws_uniform_shares = True

    file: Any = described(
        ...,
        "A table with a column of labels and numeric features, an `.npz` with `features` and `label`, a DataFrame, "
        "or a `_target_` that returns the data.",
    )
    classifier: Annotated[
        Any, BeforeValidator(lambda own: {"_target_": own} if isinstance(own, str | type) else own)
    ] = described(
        ...,
        "A `_target_` with its options, which may hold further ones. It gets a NumPy matrix and the labels 0, 1 and "
        "so on. A `random_state` that is not set is seeded by the replication.",
    )
    n_train: Annotated[Factor, factor_of(SampleSize)] = described(
        ..., "The size of the training set, or a list of sizes. It has the class shares of `val_prevalence`."
    )
    label_column: LabelColumn = FeatureFormat.label_column
    pos_label: PosLabel = None
    encoding: Encoding = FeatureFormat.encoding

    def scenario(self, study: StudyConfig, copy: Scenario | None) -> Scenario:
        classifier = unfitted("scenario.classifier", self.classifier)
        specs = {"scenario.classifier": estimator_spec(written(self.classifier))}
        # With a set that is plainly binary, a third label is a mistake in the file.
        may_have_many = suits_many_classes(study.quantifiers)
        is_asked = asking_for_vectors(study, uniform_is_binary=not may_have_many)
        has_many = is_asked or (may_have_many and self._has_third_label(copy))
        kind, read = (MulticlassClassifierScenario, self._of_many) if has_many else (ClassifierScenario, self._of_two)
        items, classes = (copy.items, copy.classes) if type(copy) is kind else read()
        assert items is not None
        return kind(specs, study.sampling, items.digest(), items, classifier, classes=classes)

    def _of_two(self) -> tuple[Items, tuple[Any, ...]]:
        return Items(*self._table(FeatureFormat)), ()

    def _of_many(self) -> tuple[Items, tuple[Any, ...]]:
        features, labels = self._table(MulticlassFeatureFormat)
        classes, codes = numbered_classes(labels)
        return Items(features, codes), classes

    def _has_third_label(self, copy: Scenario | None) -> bool:
        """What is wrong with the table is left for its reading."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return bool(copy.classes) if copy else len(set(self._table(MulticlassFeatureFormat)[1])) > 2
        except InputError:
            return False

    def _table(self, kind: type[FeatureFormat]) -> tuple[Array, Array]:
        """Return the features and the labels."""
        return read_features("scenario.file", self.file, kind(self.label_column, self.pos_label, self.encoding))

    def suited(self, design: Design) -> Suited:
        assert isinstance(design.scenario, ClassifierScenario)
        design.scenario.check(design)
        return design, []

    def spelled_out(self) -> dict[str, Any]:
        return {"classifier": written(self.classifier)}
