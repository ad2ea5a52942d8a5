"""The keys of a benchmark, and all that it refuses before any training."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from simstudy._design.any_classes import runner_for
from simstudy._design.design import Design
from simstudy._design.distortions import distortion_names
from simstudy._design.estimators import estimator_spec, tuned_options, with_setting, written
from simstudy._design.factors import Role
from simstudy._design.scenario import Scenario
from simstudy._design.share_levels import UNIFORM
from simstudy._io.table_files import tables_in, unpacked_name
from simstudy._scenarios.benchmark import CLASSIFIERS, BenchmarkScenario
from simstudy._scenarios.benchmark_draws import TEST_SET
from simstudy._scenarios.datasets import Dataset, read_dataset
from simstudy._scenarios.training_keys import unfitted
from simstudy._schema.factor_keys import Factor
from simstudy._schema.keys import Share, described, whole
from simstudy._schema.scenario_keys import (
    ScenarioKeys,
    Suited,
    leaving_out,
    refuse_distortions,
    refuse_known_distributions,
)
from simstudy._schema.study_keys import StudyConfig
from simstudy._utils.errors import InputError, one_of
from simstudy.multiclass._checks import MAX_POSTERIORS
from simstudy.quantifiers._common.held_out import FOLDS
from simstudy.quantifiers._common.loss_formulas import FORMULAS
from simstudy.quantifiers._tuning import settings_in

MAX_NAMES = 1000  # of datasets, and of classifiers
MAX_TEST_SETS = 100_000
MAX_HELD_SHARES = 100_000_000  # of one dataset and classifier, which a summary holds at once
_LONGEST_NAME = 80
_LOGISTIC = {"LR": {"_target_": "sklearn.linear_model.LogisticRegression"}}


def _named(key: str, given: Any, example: str) -> dict[str, Any]:
    """Check a mapping from names to entries. A null removes one."""
    entries = {str(name): own for name, own in given.items() if own is not None} if isinstance(given, dict) else {}
    if not 0 < len(entries) <= MAX_NAMES:
        raise InputError(f"{key}={given!s:.60} is not allowed. Give 1 to {MAX_NAMES:,} by name, as in {example}.")
    for name in entries:
        if not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
            raise InputError(f"{key}: {name!r:.90} is not allowed. Give 1 to {_LONGEST_NAME} printable characters.")
    return entries


def _dataset_entries(given: Any) -> dict[str, Any]:
    """Name the tables of a folder, or of a list, by their stems."""
    if isinstance(given, str | PathLike):
        path = Path(given).expanduser()
        files = tables_in(path, also=[".npz"]) if path.is_dir() else [path] if path.exists() else []
        if not files:
            raise InputError(f"scenario.datasets={given} holds no table. Give a folder with a file for each dataset.")
        given = files
    if isinstance(given, list) and all(isinstance(own, str | PathLike) for own in given):
        files, given = list(map(Path, given)), {}
        for file in files:
            name = unpacked_name(file).stem
            if given.setdefault(name, str(file)) != str(file):
                raise InputError(f"{given[name]} and {file} would both be the dataset {name!r}. Rename or remove one.")
    return _named("scenario.datasets", given, "{spam: spam.csv}, or a folder of tables")


def _classifier_entries(given: Any) -> dict[str, Any]:
    entries = _named("scenario.classifiers", given, "{LR: {_target_: sklearn.linear_model.LogisticRegression}}")
    if "_target_" in entries:
        raise InputError("scenario.classifiers needs a name for each classifier, as in {LR: {_target_: ...}}.")
    return {name: {"_target_": own} if isinstance(own, str | type) else own for name, own in entries.items()}


class BenchmarkKeys(ScenarioKeys):
    builds = (BenchmarkScenario,)
    default_set = "benchmark"
    reads_file = True
    draws_validation = False
    draws_uniform_shares = True

    datasets: Annotated[Any, BeforeValidator(_dataset_entries)] = described(
        ...,
        "A folder of tables, a list of files, or entries by name. An entry is a file; `file` with `label_column`, "
        "`pos_label` or `encoding`; or a `_target_` that returns features and labels, a scikit-learn `Bunch`, or "
        "QuaPy's `LabelledCollection` or `Dataset`. `null` removes one.",
        example="FOLDER",
    )
    classifiers: Annotated[Any, BeforeValidator(_classifier_entries)] = described(
        _LOGISTIC, "Entries by name, each a `_target_` with its options. `null` removes one."
    )
    test_share: Share = described(0.3, "The share of each class that is kept for testing.")
    cv: Annotated[int, whole(2, 100)] = described(5, "The number of folds that give the validation scores.")
    test_sets: Annotated[int, whole(1, MAX_TEST_SETS)] = described(
        100, "The number of test sets in each split and cell."
    )
    tune_by: str = described("mae", "The loss by which a classifier is tuned: `mae`, `mse`, `rae`, `kld` or `nkld`.")

    def scenario(self, study: StudyConfig, copy: Scenario | None) -> Scenario:
        _refuse_idle_keys(study)
        options = {"test_share": self.test_share, "cv": self.cv}
        options["tune_by"] = one_of("scenario.tune_by", self.tune_by, FORMULAS)
        candidates = {name: _candidates(CLASSIFIERS + name, entry) for name, entry in self.classifiers.items()}
        specs = {CLASSIFIERS + name: estimator_spec(written(entry)) for name, entry in self.classifiers.items()}
        kept = copy.datasets if isinstance(copy, BenchmarkScenario) else {}
        datasets = {name: kept.get(name) or read_dataset(name, entry) for name, entry in self.datasets.items()}
        most = max(len(dataset.classes) for dataset in datasets.values())
        classes = tuple(range(most)) if most > 2 else ()
        return BenchmarkScenario(specs, study.sampling, datasets, candidates, classes=classes, options=options)

    def factors(self) -> dict[str, Factor]:
        levels = {"dataset": self.datasets, "classifier": self.classifiers, TEST_SET: range(self.test_sets)}
        return {name: Factor(f"scenario.{name}s", tuple(values)) for name, values in levels.items()}

    def suited(self, design: Design) -> Suited:
        scenario = design.scenario
        assert isinstance(scenario, BenchmarkScenario)
        refuse_distortions(design.grid, distortion_names(*Role), "to a benchmark. Remove it.")
        refuse_known_distributions(design)
        needing_base = [label for label in design.quantifiers if design.runner(label).needs_base]
        design, notes = leaving_out(design, needing_base, "a base sample", "a benchmark draws no base sample")
        for name, dataset in scenario.datasets.items():
            self._check_dataset(design, name, dataset)
        shares = design.shares_per_replication * design.replications // (len(self.datasets) * len(self.classifiers))
        if shares > MAX_HELD_SHARES:
            raise InputError(
                f"Each dataset and classifier would have {shares:,} estimated shares; the limit is "
                f"{MAX_HELD_SHARES:,}. Lower scenario.test_sets, or replications, which counts the splits."
            )
        return design, notes + [dataset.note for dataset in scenario.datasets.values() if dataset.note]

    def _check_dataset(self, design: Design, name: str, dataset: Dataset) -> None:
        classes, n_test = len(dataset.classes), max(design.grid["n_test"])
        kept = np.array(dataset.counts) - dataset.test_counts(self.test_share)
        is_tuned = design.scenario.tunes or any(spec.settings for spec in design.quantifiers.values())
        needed = max(self.cv, FOLDS if is_tuned else 0)
        if kept.min() < needed:
            rarest = int(kept.argmin())
            raise InputError(
                f"scenario.datasets.{name} has {dataset.counts[rarest]} items of class {dataset.classes[rarest]!r}. "
                f"That leaves {kept[rarest]} for training, and {needed} folds need one each. Remove that class, or "
                "lower scenario.cv or scenario.test_share."
            )
        if classes > 2 and UNIFORM not in design.grid["prevalence"]:
            raise InputError(
                f"A prevalence that is a number is for two classes, and scenario.datasets.{name} has {classes}. "
                "Give prevalence=uniform, or name its positive class with pos_label."
            )
        if max(n_test, kept.sum()) * classes > MAX_POSTERIORS:
            raise InputError(
                f"scenario.datasets.{name}, with n_test={n_test}, passes the limit of {MAX_POSTERIORS:,} posteriors in "
                "a set. Lower n_test, or keep fewer items."
            )
        for label, spec in design.quantifiers.items():
            try:
                runner = runner_for(spec, classes)
                runner.check_classes(classes)
                runner.check_sizes(int(kept.sum()), n_test, classes)
            except InputError as error:
                raise InputError(f"quantifiers.{label}, on scenario.datasets.{name}: {error}") from None

    def spelled_out(self) -> dict[str, Any]:
        return {"datasets": self.datasets, "classifiers": written(self.classifiers)}


def _refuse_idle_keys(study: StudyConfig) -> None:
    defaults = StudyConfig()
    changed = {"n_val": study.n_val.levels != defaults.n_val.levels}
    for key in ("val_prevalence", "sampling", "val_sampling"):
        changed[key] = getattr(study, key) != getattr(defaults, key)
    for key, is_changed in changed.items():
        if is_changed:
            raise InputError(
                f"{key} cannot be applied to a benchmark, which validates on the whole training part and draws test "
                "sets with exact shares. Remove it."
            )


def _candidates(key: str, entry: Any) -> list[Any]:
    """Build the classifier with each setting of its tuned options."""
    try:
        settings = settings_in(tuned_options(entry))
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    return [unfitted(key, with_setting(entry, setting)) for setting in settings]
