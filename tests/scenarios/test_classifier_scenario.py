"""A classifier that is trained anew in each replication."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_estimates, command, design_of, draws, interrupted, run, simulated, write
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.svm import LinearSVC

import simstudy
from simstudy import InputError, quantifiers
from simstudy._design.estimators import built, written
from simstudy._io.feature_files import FeatureFormat
from simstudy.quantifiers._common.status import Status

FEATURES, LABELS = make_classification(1200, 7, n_informative=4, random_state=0)
TABLE = pd.DataFrame(FEATURES, columns=list("abcdefg")).assign(label=LABELS)
# The one feature names the item, and the positives' lie above 0.5.
NAMED = pd.DataFrame({"item": (np.arange(1200) + 0.5) / 1200, "label": np.arange(1200) >= 600})


class Spy(ClassifierMixin, BaseEstimator):
    """Scores each item by its name, and notes what it was trained on."""

    fits: ClassVar[list] = []

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.fits.append((X[:, 0], y, self.random_state))
        return self

    def predict_proba(self, X):
        return np.c_[1 - X, X]


@pytest.fixture
def fits():
    Spy.fits.clear()
    return Spy.fits


def scenario(classifier=None, file=TABLE, n_train=60):
    return {"file": file, "classifier": LogisticRegression() if classifier is None else classifier, "n_train": n_train}


@pytest.mark.parametrize(
    "settings",
    [{}, {"sampling": "binomial", "val_sampling": "binomial"}, {"label_noise": 0.2}, {"prevalence": 1}],
    ids=str,
)
def test_no_item_is_in_two_sets(fits, settings):
    sizes = {"n_val": 200, "n_test": 150, "val_prevalence": 0.3, "prevalence": 0.6, "quantifiers": ["Mixed"]}
    batch = draws(scenario=scenario(Spy(), NAMED, 100), **sizes | settings)
    ((training, labels, _),) = fits
    items = np.concatenate([training, *(scores[0] for scores in (*batch.samples, batch.base))])
    assert len(np.unique(items)) == len(items) == 100 + 200 + 150 + 150
    assert (labels == (training > 0.5)).all()
    assert labels.mean() == 0.3
    assert (batch.validation.pos > 0.5).all() == ("label_noise" not in settings)
    if "sampling" not in settings:
        assert (batch.test > 0.5).mean() == batch.truth


@pytest.mark.slow
def test_one_training_serves_all_other_factors_and_is_seeded_by_its_replication(tmp_path, fits):
    grid = {"prevalence": np.linspace(0, 1, 51), "n_test": [20, 50], "n_val": [40, 80], "temperature": [1, 2]}
    run(tmp_path, scenario=scenario(Spy(), NAMED, [30, 60]), **grid, replications=5)
    assert len(fits) == 2 * 5
    assert len({seed for training, _, seed in fits if len(training) == 30}) == 5
    draws(scenario=scenario(Spy(random_state=7), NAMED), n_val=50)
    assert fits[-1][2] == 7


SEARCH = GridSearchCV(SGDClassifier(loss="log_loss"), {"alpha": [0.1, 0.01]}, cv=KFold(2, shuffle=True))
PIPELINE = make_pipeline(MinMaxScaler((-1, 1)), RandomForestClassifier(3, class_weight={0: 1, 1: 2}))


@pytest.mark.parametrize(
    "classifier", [SEARCH, PIPELINE, LinearSVC(dual=True, C=0.1)], ids=["search", "pipeline", "svm"]
)
@pytest.mark.filterwarnings("ignore:The classifier gives margins")
def test_random_classifiers_repeat_also_when_built_again(classifier):
    settings = {"n_val": 50, "n_test": 30, "replications": 2}
    first, again = (draws(scenario=scenario(own), **settings) for own in (classifier, built(written(classifier))))
    np.testing.assert_array_equal(first.test, again.test)
    assert first.validation.unit == hasattr(classifier, "predict_proba")
    assert first.validation.pos.mean() > first.validation.neg.mean()


@pytest.mark.slow
def test_growth_interruptions_and_replay_agree_without_the_file(tmp_path):
    file = tmp_path / "features.csv"
    TABLE.to_csv(file, index=False)
    whole = {
        "scenario": scenario(file=file),
        "n_test": [31, 50],
        "quantifiers": ["CS", "SLD", "Mixed"],
        "replications": 9,
    }
    fresh = run(tmp_path / "fresh", **whole, **{"cluster.workers": 1})
    run(tmp_path / "grown", scenario=scenario(file=file), prevalence=0.7, quantifiers=["CS"], replications=4)
    file.unlink()
    interrupted(tmp_path / "grown", **whole)
    assert_same_estimates(fresh, run(tmp_path / "grown", **whole))

    study, cell = simstudy.open_study(tmp_path / "grown", trust=True), {"prevalence": 0.2, "n_test": 31}
    again = study.replay(6, **cell)
    estimate = quantifiers.CS().estimate_batch(again.val_pos[None], again.val_neg[None], again.test[None])
    assert estimate == study.estimates.estimate.sel(cell).sel(quantifier="CS", replication=6).values.item()
    for change, message in [
        (scenario(LogisticRegression(C=2), file), "scenario.classifier.C"),
        (scenario(file=TABLE[1:]), r"scenario.file \(data\)"),
        ("scores", 'scenario: stored "classifier"'),
    ]:
        with pytest.raises(InputError, match=message):
            run(tmp_path / "grown", scenario=change)


def test_a_classifier_that_cannot_be_stored_replays_from_its_run_alone(tmp_path):
    classifier = make_pipeline(FunctionTransformer(lambda X: X[:, :3]), LogisticRegression())
    study = run(tmp_path, scenario=scenario(classifier), prevalence=0.2, replications=2)
    assert len(study.replay(1).test) == 50
    with pytest.raises(InputError, match="Call run_study with it again"):
        simstudy.open_study(tmp_path, trust=True).replay(1)


def test_a_failed_fit_costs_its_replication_alone():
    class Fussy(Spy):
        def fit(self, X, y):
            if y[0]:
                raise ValueError("not today")
            return self

    outcome = simulated(scenario=scenario(Fussy(), NAMED), n_val=50, prevalence=[0.2, 0.5], replications=20)
    failed = outcome.status == Status.FAILED
    assert 0 < failed.mean() < 1
    assert (failed == failed[0, 0]).all()
    assert "not today" in outcome.failures["The scenario"]["message"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_val": 1000}, r"scenario.file has \d+ positives, and disjoint sets need 755 for n_train=60, n_val=1000"),
        ({"scenario.n_train": 1}, "class of the training set empty"),
        ({"scenario.n_train": {"tie": "n_val", "scale": 0.333}}, "scenario.n_train=33.3"),
        ({"scenario.classifier": {"_target_": "sklearn.svm.SVM"}}, "scenario.classifier: .* cannot be loaded"),
        ({"scenario.classifier": {"_target_": "sklearn.svm.SVC", "D": 1}}, "scenario.classifier cannot be built.*'D'"),
        ({"scenario.classifier": make_pipeline(LogisticRegression(tol=-1))}, "cannot be built.*'tol'"),
        ({"scenario.classifier": LinearRegression()}, "scenario.classifier: .* gives no scores"),
        ({"scenario.classifier": 3}, "scenario.classifier=3 is not allowed"),
        ({"scenario.classifier": LogisticRegression(tol=[1, 2])}, "sweep others with --multirun"),
        ({"scenario.file": "sklearn.datasets.load_iris"}, "Give it as a _target_"),
        ({"n_train": 5}, "Did you mean scenario.n_train"),
        ({"scenario.slope": 1}, "Unknown key 'scenario.slope'"),
        ({"scenario.file": "none.csv"}, "none.csv cannot be read"),
        ({"scenario.file": TABLE.assign(c="x")}, "row 1: 'x' in column 'c'"),
        ({"scenario.file": TABLE.mask(TABLE.b[4] == TABLE)}, "row 5: 'b' is not a finite number"),
        ({"scenario.file": TABLE[["label"]]}, "no column beside 'label'"),
        ({"family": "normal"}, "family belongs to scenario=scores"),
        ({"family.pos.a": 3}, "family belongs to scenario=scores"),
        ({"drift_pos": [0, 1]}, "drift_pos cannot be applied to scenario=classifier"),
        ({"quantifiers": {"MS": quantifiers.MS(rates="known")}}, "rates='known' needs scenario=scores"),
    ],
)
def test_bad_keys_are_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        design_of(**{"scenario": scenario(), "n_val": 100} | settings)


def test_a_searchs_candidates_are_seeded_too():
    forests = [RandomForestClassifier(2), RandomForestClassifier(3)]
    search = GridSearchCV(Pipeline([("last", LogisticRegression())]), {"last": forests}, cv=2)
    first, second = (simulated(scenario=scenario(search), n_val=100, replications=2).values for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_a_frozen_classifier_is_never_taken_for_another_fit(tmp_path):
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator
    first, other = (frozen(LogisticRegression().fit(FEATURES[:size], LABELS[:size])) for size in (50, 60))
    keys = {"quantifiers": ["PCC"], "replications": 2}
    run(tmp_path, scenario=scenario(first), **keys)
    with pytest.raises(InputError, match="cannot be stored"):
        simstudy.open_study(tmp_path, trust=True).replay(0, prevalence=0.2)
    with pytest.raises(InputError, match="numbers that the code no longer gives"):
        run(tmp_path, scenario=scenario(other), **keys)


def test_a_pipelines_step_is_reached_by_its_place():
    settings = {"scenario": scenario(written(make_pipeline(MinMaxScaler(), LogisticRegression()))), "n_val": 100}
    assert design_of(**settings, **{"scenario.classifier.steps.1.1.tol": 3}).scenario.classifier[1].tol == 3
    with pytest.raises(InputError, match=r"list scenario\.classifier\.steps\. Give a place from 0 to 1"):
        design_of(**settings, **{"scenario.classifier.steps.2.tol": 3})


def test_generated_data_are_the_same_in_each_run():
    settings = {"scenario": scenario(file={"_target_": make_classification, "n_samples": 900}), "n_val": 100}
    assert design_of(**settings).scenario.digest == design_of(**settings).scenario.digest


def test_margins_are_cut_at_0_unless_a_threshold_is_set():
    labels = {
        f"{name} {threshold}": getattr(quantifiers, name)(threshold=threshold)
        for name in ("CC", "TAC", "Calibration", "Mixed")
        for threshold in (None, 0, 0.5)
    }
    for classifier, usual, other in ((LinearSVC(), 1, 2), (LogisticRegression(), 2, 1)):
        settings = {"n_val": 100, "n_test": 50, "prevalence": 0.3, "replications": 3}
        values = simulated(scenario=scenario(classifier), quantifiers=labels, **settings).values.reshape(4, 3, -1)
        np.testing.assert_array_equal(values[:, 0], values[:, usual])
        assert (values[:, 0] != values[:, other]).any(axis=1).all()


def test_another_scenario_replaces_an_experiments_family_and_the_reverse():
    assert "pos_a" not in design_of(experiment="smoke", scenario=scenario(), n_val=100).grid
    assert "pos_a" in design_of(experiment="retraining", scenario="scores", figures=False).grid
    with pytest.raises(InputError, match=r"scenario\.n_train is not a key of scenario=scores"):
        design_of(**{"scenario.n_train": 5})


def test_a_table_reads_the_same_however_it_was_saved(tmp_path):
    table = TABLE[:20].round(3).assign(g=TABLE.g[:20] > 0)
    table.to_csv(tmp_path / "indexed.csv")
    table.rename(columns=str.upper).to_csv(tmp_path / "german.csv", sep=";", decimal=",", index=False)
    write(tmp_path / "titled.tsv", "My features\n\n" + table[["label", *"abcdefg"]].to_csv(sep="\t", index=False))
    table.to_parquet(tmp_path / "typed.parquet")
    table.to_excel(tmp_path / "sheet.xlsx")
    np.savez(tmp_path / "arrays.npz", features=table[list("abcdefg")].astype(float), label=table.label)
    for file in tmp_path.iterdir():
        features, positive = FeatureFormat().from_file(file)
        np.testing.assert_array_equal(np.c_[features, positive], table.astype(float), err_msg=file.name)


@pytest.mark.slow
def test_worker_processes_give_the_same_numbers(tmp_path):
    TABLE.to_csv(tmp_path / "features.csv", index=False)
    keys = ["scenario=classifier", "scenario.file=features.csv", "scenario.classifier._target_=sklearn.svm.LinearSVC"]
    keys += ["scenario.classifier.dual=true", "scenario.classifier.C=0.1", "scenario.n_train=100", "n_val=200"]
    for kind in ("threads", "processes"):
        done = command(*keys, "replications=60", "figures=false", f"cluster={kind}", f"output={kind}", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert_same_estimates(tmp_path / "threads", tmp_path / "processes")


def test_a_classifiers_warning_is_shown_once(tmp_path):
    scenario = {"file": TABLE, "classifier": LogisticRegression(max_iter=1), "n_train": 50}
    with pytest.warns(ConvergenceWarning) as shown:
        run(tmp_path, scenario=scenario, replications=5, quantifiers=["CC"], **{"cluster.workers": 1})
    assert [own.category for own in shown].count(ConvergenceWarning) == 1
