"""QuaPy's and mlquantify's quantifiers as targets. CI installs the two for these tests alone."""

import pkgutil

import numpy as np
import pytest
from helpers import assert_same_estimates, design_of, feature_table, labelled, run, simulated
from sklearn.linear_model import LogisticRegression

from simstudy import InputError
from simstudy._design.other_libraries import adapted, is_binary_only
from simstudy.quantifiers import Quantifier
from simstudy.quantifiers._common.status import Status

quapy, mlquantify = pytest.importorskip("quapy"), pytest.importorskip("mlquantify")
QUAPY = "quapy.method.aggregative"


def estimates_of(folder, quantifiers, **settings):
    entries = {label: own if isinstance(own, dict) else {"_target_": own} for label, own in quantifiers.items()}
    study = run(folder, quantifiers=entries, **{"replications": 4} | settings)
    assert not study.summary.n_undefined.any()
    return {label: study.estimates.estimate.sel(quantifier=label).values.clip(0, 1) for label in entries}


@pytest.mark.parametrize(
    ("ours", "theirs", "tolerance"),
    [
        ("CC", f"{QUAPY}.CC", 1e-12),
        ("ACC", f"{QUAPY}.ACC", 1e-4),
        ("PACC", f"{QUAPY}.SMM", 1e-9),
        ("EMQ", f"{QUAPY}.EMQ", 0.01),
        ("MS2", f"{QUAPY}.MS2", 0.01),
        ("PCC", "mlquantify.counting.PCC", 1e-9),
        ("ACC", "mlquantify.counting.ACC", 1e-9),
        ("EMQ", "mlquantify.likelihood.EMQ", 0.01),
    ],
)
def test_a_namesake_gives_our_estimates(tmp_path, ours, theirs, tolerance):
    found = estimates_of(tmp_path, {"ours": ours, "theirs": theirs}, val_prevalence=0.3 if ours != "EMQ" else 0.5)
    np.testing.assert_allclose(found["theirs"], found["ours"], atol=tolerance)


@pytest.mark.parametrize("name", ["MS2", "T50", "DyS", "EMQ", "LEIP"])
@pytest.mark.parametrize("pos_a", [4, 2])  # with 2, no threshold suits MS2, which then falls back on a margin of 0
def test_quapy_gives_what_it_gives_with_a_real_classifier(tmp_path, name, pos_a):
    family = {"pos": {"a": pos_a, "b": 2}, "neg": {"a": 2, "b": 2.2}}
    settings = {"family": family, "n_val": 400, "val_prevalence": 0.4, "prevalence": 0.3, "replications": 1}
    study = run(tmp_path, quantifiers={"theirs": {"_target_": f"{QUAPY}.{name}"}}, **settings)
    draws, identity = study.replay(0), LogisticRegression()
    identity.coef_, identity.intercept_, identity.classes_ = np.ones((1, 1)), np.zeros(1), np.arange(2)
    scores, labels = labelled(draws.val_pos, draws.val_neg)
    validation, test = (np.log(own / (1 - own))[:, None] for own in (scores, draws.test))
    split = (validation, labels) if name == "LEIP" else None
    method = getattr(quapy.method.aggregative, name)(identity, fit_classifier=False, val_split=split)
    assert study.estimates.estimate.values.item() == pytest.approx(method.fit(validation, labels).predict(test)[1])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [2, 3])
def test_all_of_mlquantifys_give_what_they_give_with_a_real_classifier(classes):
    table = feature_table(classes)
    X, y = table.drop(columns="label").to_numpy(), table.label.to_numpy()
    test, classifier = np.r_[X, X[y == 0], X[y == 0]] + 0.01, LogisticRegression().fit(X, y)
    names = "counting.CC counting.ACC counting.TX counting.MS2 counting.GPACC counting.FM likelihood.EMQ likelihood.CDE"
    for name in (
        names + " likelihood.MLPE matching.DyS matching.HDy matching.SORD matching.EDy matching.KDEyML"
    ).split():
        kind = pkgutil.resolve_name(f"mlquantify.{name}")
        if classes > 2 and name == "likelihood.CDE":
            assert is_binary_only(kind)
            continue
        flag = {} if name in ("likelihood.EMQ", "likelihood.CDE") else {"estimator_fitted": True}
        expected = kind(classifier).fit(X, y, **flag).predict(test)
        method = adapted(kind, {}, many_classes=True).function
        assert method(classifier.predict_proba(X), y, classifier.predict_proba(test)) == pytest.approx(expected), name


def test_many_classes(tmp_path):
    quantifiers = {"ours": "PCC", "QuaPy": f"{QUAPY}.PCC", "mlquantify": "mlquantify.counting.PCC"}
    quantifiers["each"] = {"_target_": "simstudy.multiclass.OneVsRest", "quantifier": f"{QUAPY}.MS2"}
    quantifiers["own rest"] = "mlquantify.counting.MS2"
    found = estimates_of(tmp_path, quantifiers, scenario="gaussian", prevalence="uniform")
    np.testing.assert_allclose([found["QuaPy"], found["mlquantify"]], [found["ours"]] * 2, atol=1e-9)
    assert np.abs(found["each"] - found["own rest"]).mean() < 0.05
    with pytest.raises(InputError, match="OneVsRest"):
        design_of(scenario="gaussian", quantifiers={"theirs": {"_target_": f"{QUAPY}.MS2"}})


def test_a_benchmark_fits_once_per_split_for_any_classes(tmp_path, monkeypatch):
    datasets = {f"d{k}": feature_table(k) for k in (2, 3)}
    fits, fit = [], quapy.method.aggregative.AggregativeQuantifier.fit
    monkeypatch.setattr(
        quapy.method.aggregative.AggregativeQuantifier, "fit", lambda *given: fits.append(1) or fit(*given)
    )
    settings = {
        "experiment": "benchmark",
        "scenario": {"datasets": datasets, "test_sets": 10},
        "replications": 1,
        "n_test": 20,
    }
    settings["scenario"]["classifiers"] = {"NB": {"_target_": "sklearn.naive_bayes.GaussianNB"}}
    found = estimates_of(tmp_path, {"ours": "PCC", "theirs": f"{QUAPY}.PCC"}, **settings)
    np.testing.assert_allclose(found["theirs"], found["ours"], atol=1e-9)
    assert len(fits) == 2


def test_options_vary_and_are_tuned_and_the_study_grows(tmp_path):
    quantifiers = {"DyS": {"_target_": f"{QUAPY}.DyS", "n_bins": {"each": [4, 16]}}}
    quantifiers["tuned"] = {"_target_": "mlquantify.counting.CC", "threshold": {"tune": [0.5, 0.95]}}
    first = run(tmp_path / "a", quantifiers=quantifiers, replications=1, prevalence=0.3)
    few, many, _ = first.estimates.estimate.values.ravel()
    assert few != many and first.choices().value.tolist() == [0.5]
    grown = run(tmp_path / "a", quantifiers=quantifiers, replications=2, prevalence=0.3)
    assert_same_estimates(grown, run(tmp_path / "b", quantifiers=quantifiers, replications=2, prevalence=0.3))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"_target_": f"{QUAPY}.EMQ", "val_split": 3}, "val_split=3 has no effect"),
        ({"_target_": f"{QUAPY}.DyS", "bins": 3}, "n_bins"),
        ({"_target_": f"{QUAPY}.EMQ", "calib": "other"}, "cannot be built: AssertionError"),
        ({"_target_": "mlquantify.counting.MS", "strategy": "ovo"}, "needs classifiers of its own"),
        ({"_target_": "quapy.method.non_aggregative.DMx"}, "does not work on one classifier's scores"),
        ({"_target_": "mlquantify.neighbors.PWK"}, "does not work on one classifier's scores"),
    ],
)
def test_what_cannot_work_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        design_of(quantifiers={"theirs": entry})


def test_scores_on_the_real_line_give_no_estimate():
    outcome = simulated(family="normal", quantifiers={"EMQ": {"_target_": f"{QUAPY}.EMQ"}}, replications=2)
    assert (outcome.status == Status.NEEDS_PROBABILITIES).all()


def test_a_class_of_both_libraries_is_an_ordinary_plug_in():
    class Both(Quantifier, quapy.method.base.BaseQuantifier):
        def estimate_batch(self, val_pos, val_neg, test):
            return test.mean(axis=1)

    outcome = simulated(quantifiers={"PCC": {"_target_": "PCC"}, "both": Both}, replications=2)
    np.testing.assert_allclose(outcome.values[0, :, 1], outcome.values[0, :, 0])
