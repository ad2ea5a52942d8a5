"""Datasets by classifiers, under the field's protocol. A replication is one split of a dataset, with many test sets."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from simstudy._design.any_classes import is_against_the_rest, on_many_classes, runner_for
from simstudy._design.estimators import rebuilt, tuned_options
from simstudy._design.factors import CATEGORY, Cell, Grid, Role
from simstudy._design.scenario import Cost, Estimand, Sampler, Scenario, Wording
from simstudy._design.share_levels import UNIFORM
from simstudy._design.specs import EITHER, Spec
from simstudy._scenarios.benchmark_draws import TEST_SET, Protocol, SplitSampler
from simstudy._scenarios.datasets import Dataset, StoredArrays
from simstudy._scenarios.training_keys import as_call
from simstudy._utils.rounding import positives
from simstudy._utils.types import Array
from simstudy.quantifiers._runner import Runner
from simstudy.quantifiers._tuning import settings_in

CLASSIFIERS = "scenario.classifiers."  # before a classifier's name, among the specs
_WORK_PER_VALUE = 10  # of a training set, in scores read
_PRIOR = "that of the training part or, if the classifier may weigh or resample its classes, fitted to its scores"


@dataclass(frozen=True, eq=False)
class BenchmarkScenario(Scenario):
    """Its stored axis of classes has room for the dataset with the most, and is absent if all have two.

    A dataset of two classes has the positives alone along it. What a dataset lacks has the share 0.
    """

    datasets: dict[str, Dataset]
    candidates: dict[str, list[Any]] = field(default_factory=dict)  # unfitted, by classifier; not in a stored design

    name = "benchmark"
    library = EITHER
    truth_varies = True
    costly = True
    may_give_margins = True
    repeated = TEST_SET
    reads_data_late = True

    @property
    def estimate_shape(self) -> tuple[int, ...]:
        return (len(self.classes),) if self.classes else ()

    def class_coordinates(self) -> dict[str, tuple[str, Array]]:
        return {CATEGORY: (CATEGORY, np.array(self.classes))} if self.classes else {}

    def classes_in(self, cell: Cell) -> tuple[Any, ...]:
        classes = self.datasets[cell["dataset"]].classes
        return tuple(classes[1:] if len(classes) == 2 else classes)

    def as_stored(self, shares: Array, shape: tuple[int, ...]) -> Array:
        shares = shares[..., None] if not shape else shares[..., 1:] if shape == (2,) else shares
        if not self.classes:
            return shares[..., 0]
        lacking = np.where(np.isnan(shares[..., :1]), np.nan, np.zeros(len(self.classes) - shares.shape[-1]))
        return np.concatenate([shares, lacking], axis=-1)

    def runner(self, spec: Spec, cell: Cell) -> Runner:
        return runner_for(spec, len(self.datasets[cell["dataset"]].classes))

    def settings_tried(self, cell: Cell) -> list[dict[str, Any]]:
        grid = tuned_options(self.specs[CLASSIFIERS + cell["classifier"]].options)
        return settings_in(grid) if grid else []

    @property
    def tunes(self) -> bool:
        return any(tuned_options(spec.options) for spec in self.specs.values())

    def validation_shares(self, cell: Cell) -> Array:
        counts = np.array(self.datasets[cell["dataset"]].counts)
        return (counts / counts.sum())[-len(self.classes_in(cell)) :]

    # Making the data

    def sampler(self, seed: int) -> Sampler:
        return SplitSampler(self.datasets, self.candidates, Protocol(**self.options), seed)

    def can_draw(self, cell: Cell) -> bool:
        return cell["classifier"] in self.candidates and self.datasets[cell["dataset"]].read is not None

    def cost(self, grid: Grid, indices: Array) -> Cost:
        """Each cell bears its part of a training."""
        values = np.array([sum(self.datasets[own].counts) * self.datasets[own].n_features for own in grid["dataset"]])
        fits = np.array([len(self.settings_tried({"classifier": own})) or 1 for own in grid["classifier"]])
        training = values[indices[:, grid.axis("dataset")]] * fits[indices[:, grid.axis("classifier")]]
        sharing = math.prod(len(grid[name]) for name in self.sharing(grid))
        n_test = grid.values_at("n_test", indices)
        return Cost(n_test + _WORK_PER_VALUE * training // sharing, n_test)

    def item_counts(self, grid: Grid, indices: Array) -> Array:
        """The training part is the most that can validate."""
        sizes = np.array([sum(self.datasets[own].counts) for own in grid["dataset"]]) * (1 - self.options["test_share"])
        return grid.values_at("n_test", indices) + sizes[indices[:, grid.axis("dataset")]].round()

    def role_of(self, factor: str) -> Role:
        return Role.TEST if factor == TEST_SET else super().role_of(factor)

    def note_on_draws(self, grid: Grid) -> str:
        n_test, share = max(grid["n_test"]), self.options["test_share"]
        needed: Any = n_test
        if UNIFORM not in grid["prevalence"]:
            needed = n_test - positives(min(grid["prevalence"]), n_test), positives(max(grid["prevalence"]), n_test)
        counts = {name: self.datasets[name].test_counts(share) for name in grid["dataset"]}
        short = [f"{name} ({own[own < needed].min():,})" for name, own in counts.items() if (own < needed).any()]
        if not short:
            return ""
        return (
            f"Some datasets keep fewer than {n_test:,} items of a class for testing, so a test set may repeat those "
            f"evenly. The numbers of such items are: {', '.join(short)}."
        )

    # Storing it

    def record(self) -> dict[str, Any]:
        return {
            "scenario": self.name,
            "datasets": {name: dataset.record() for name, dataset in self.datasets.items()},
            "classifiers": {key.removeprefix(CLASSIFIERS): spec.record() for key, spec in self.specs.items()},
            "categories": list(self.classes),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        specs = {CLASSIFIERS + name: Spec(**record["classifiers"][name]) for name in record["factors"]["classifier"]}
        datasets = {name: Dataset(**record["datasets"][name]) for name in record["factors"]["dataset"]}
        return cls(specs, record["sampling"], datasets)

    def settings_by_name(self) -> dict[str, Any]:
        return {f"scenario.datasets.{name} (data)": dataset.digest for name, dataset in self.datasets.items()}

    def joined(self, stored: Scenario) -> Self:
        assert isinstance(stored, BenchmarkScenario)
        classes = max(stored.classes, self.classes, key=len)
        return replace(self, specs=stored.specs | self.specs, datasets=stored.datasets | self.datasets, classes=classes)

    def data(self) -> Mapping[str, Array]:
        return StoredArrays(self.datasets)

    def data_needed(self, cell: Cell) -> list[str]:
        return self.datasets[cell["dataset"]].paths

    def with_data(self, read: Callable[[str], Array]) -> Self:
        return replace(self, datasets={name: dataset.kept_by(read) for name, dataset in self.datasets.items()})

    def with_code(self) -> Self:
        candidates = {}
        for key, spec in self.specs.items():
            name = key.removeprefix(CLASSIFIERS)
            candidates[name] = [rebuilt(spec, key, own) for own in self.settings_tried({"classifier": name}) or [{}]]
        return replace(self, candidates=candidates)

    # Describing it

    def wording(self) -> Wording:
        mechanism = (
            "Each replication splits a dataset at random, class by class, and keeps "
            f"{100 * self.options['test_share']:g}% of it for testing. The validation scores are those of "
            f"{self.options['cv']} folds of the rest, and the folds' classifiers each score a part of the test items. "
            "Test sets are drawn from those items."
        )
        return Wording(self.name, mechanism, resampled=True, prior=_PRIOR)

    def on_cells(self, grid: Grid) -> list[str]:
        datasets = {name: self.datasets[name] for name in grid["dataset"]}
        sizes = [
            f"{name} ({sum(own.counts):,} items, {own.n_features:,} features, {_classes_in_words(own)})"
            for name, own in datasets.items()
        ]
        specs = {name: self.specs[CLASSIFIERS + name] for name in grid["classifier"]}
        calls = [f"{name} is {as_call(spec.options | {'_target_': spec.target})}" for name, spec in specs.items()]
        sentences = [f"The datasets are: {'; '.join(sizes)}.", f"The classifier {'; the classifier '.join(calls)}."]
        if any(self.settings_tried({"classifier": name}) for name in specs):
            sentences.append(
                f"In each split, each quantifier takes the classifier's setting with which it has the least "
                f"{self.options['tune_by'].upper()} on test sets that are simulated from held-out validation scores."
            )
        return sentences

    def against_the_rest(self, quantifiers: Mapping[str, Spec], grid: Grid) -> list[str] | None:
        if all(len(self.datasets[name].classes) == 2 for name in grid["dataset"]):
            return None
        return [label for label, spec in quantifiers.items() if is_against_the_rest(on_many_classes(spec))]

    def estimand(self) -> Estimand:
        target = "The target is the test set's own class shares; with two classes, its share of positives."
        return Estimand("the classes' shares in a test set when they differ", "", target)


def _classes_in_words(dataset: Dataset) -> str:
    if len(dataset.classes) > 2:
        return f"{len(dataset.classes)} classes"
    return f"{dataset.counts[1] / sum(dataset.counts):.0%} in the positive class {dataset.classes[1]}"
