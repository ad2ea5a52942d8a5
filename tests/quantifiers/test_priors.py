"""SLD's prior belongs to whatever made the scores."""

import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import design_of, labelled, simulated
from hypothesis import given
from hypothesis import strategies as st
from multiclass_twins import gaussian_sample
from scipy import optimize, special, stats
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import simstudy
from simstudy import InputError, multiclass, quantifiers
from simstudy._estimating.quantifier_sets import SetOnScores
from simstudy.families import LogitNormal
from simstudy.quantifiers import QuantifierWarning
from simstudy.quantifiers._common.intervals import IntervalSettings
from simstudy.quantifiers._numerics.priors import estimated_prior

# The lowest scikit-learn gives SciPy's solver options that are deprecated.
pytestmark = pytest.mark.filterwarnings("error", "ignore:scipy.optimize.*iprint:DeprecationWarning")


def items(seed, counts):
    labels = np.repeat(np.arange(len(counts)), counts)
    return np.random.default_rng(seed).normal(size=(len(labels), 3)) + 1.5 * np.eye(3)[labels], labels


class Balancing(BaseEstimator):
    """Nothing in its options says that it weighs the classes."""

    def fit(self, X, y):
        self.model_ = LogisticRegression(class_weight="balanced").fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


def reweighting(classes):
    """Each comes with its `cv`."""
    weighted, elsewhere = LogisticRegression(class_weight="balanced"), items(2, [3000] * classes)
    steps = make_pipeline(StandardScaler(), LogisticRegression())
    return [
        (weighted, 2),
        (VotingClassifier([("only", make_pipeline(StandardScaler(), weighted))], voting="soft"), 2),
        (GridSearchCV(steps, {"logisticregression__class_weight": ["balanced"]}, cv=2), 2),
        (LinearDiscriminantAnalysis(priors=np.full(classes, 1 / classes)), 2),
        (Balancing(), 2),
        (LogisticRegression().fit(*elsewhere), "prefit"),
        (FrozenEstimator(LogisticRegression().fit(*elsewhere)), 5),
    ]


@pytest.mark.parametrize(
    "package, counts, test_counts",
    [(quantifiers, [9000, 1000], [14_000, 6000]), (multiclass, [7000, 2000, 1000], [4000, 10_000, 6000])],
)
def test_fit_finds_the_prior_of_a_classifier_that_did_not_learn_the_training_shares(package, counts, test_counts):
    training, (test, _) = items(0, counts), items(1, test_counts)
    for classifier, cv in reweighting(len(counts)):
        estimate = package.SLD(classifier, cv=cv).fit(*training).predict(test)
        assert np.ravel(estimate)[-1] == pytest.approx(0.3, abs=0.02), classifier
    shares = np.divide(counts, sum(counts))
    plain, told = (
        package.SLD(LogisticRegression(), prior=prior).fit(*training).predict(test)
        for prior in (None, shares if package is multiclass else shares[1])
    )
    assert plain == pytest.approx(told, abs=1e-9)


@given(st.integers(0, 1000), st.integers(2, 6), st.sampled_from([0.2, 1, 5]))
def test_at_the_estimated_prior_sld_gives_the_validation_shares(seed, classes, temperature):
    counts = np.random.default_rng(seed).integers(15, 60, classes)
    scores, labels, _ = gaussian_sample(seed, counts, counts, temperature=temperature)
    scores = special.softmax(np.log(scores) + np.arange(classes), axis=1).clip(1e-9)
    with warnings.catch_warnings(action="ignore"):
        shares = multiclass.SLD(prior="estimate").fit_scores(scores, labels).aggregate(scores)
    assert shares == pytest.approx(counts / counts.sum(), abs=1e-6)


def test_the_binary_estimate_is_the_root_of_its_equation():
    scores, labels, test = (own[..., -1] if own.ndim > 1 else own for own in gaussian_sample(0, [70, 30], [20, 50]))
    shift = optimize.brentq(lambda b: special.expit(special.logit(scores) + b).mean() - 0.3, -9, 9, xtol=1e-14)
    told, estimated = (
        quantifiers.SLD(prior=prior).fit_scores(scores, labels).aggregate(test)
        for prior in (special.expit(special.logit(0.3) - shift), "estimate")
    )
    assert estimated == pytest.approx(told, abs=1e-9)


def test_hard_predictions_are_counted_whatever_the_prior():
    scores, labels = labelled([1.0] * 7 + [0.0] * 3, [1.0] * 1 + [0.0] * 29)
    assert quantifiers.SLD(prior="estimate").fit_scores(scores, labels).aggregate([1, 0, 0, 0]) == pytest.approx(0.25)


def test_a_rows_prior_does_not_depend_on_the_others():
    rows = np.array([gaussian_sample(seed, [9, 20, 30], [1] * 3, temperature=seed / 3)[0].T for seed in range(1, 7)])
    together = estimated_prior(np.ascontiguousarray(rows), np.full(3, 1 / 3))
    for row, expected in zip(rows, together, strict=True):
        np.testing.assert_array_equal(estimated_prior(row.copy()[None], np.full(3, 1 / 3))[0], expected)


@pytest.mark.parametrize("package, counts", [(quantifiers, [400, 100]), (multiclass, [300, 100, 100])])
def test_fit_scores_warns_if_the_labels_refute_the_validation_shares(package, counts):
    for seed in range(40):
        scores, labels, _ = gaussian_sample(seed, counts, counts)
        package.SLD().fit_scores(scores, labels)
    under_equal_shares = special.softmax(np.log(scores / counts), axis=1)
    with pytest.warns(QuantifierWarning, match="not posteriors under"):
        package.SLD().fit_scores(under_equal_shares, labels)
    package.SLD(prior="estimate").fit_scores(under_equal_shares, labels)
    with pytest.raises(InputError, match="or estimate"):
        package.SLD(prior="estimated")


class UnderAPrior(LogitNormal):
    prior = 0.1


def a_file(counts):
    scores, labels, _ = gaussian_sample(0, counts, [1] * len(counts))
    return pd.DataFrame(scores).assign(label=labels)


def a_table(counts):
    features, labels = items(0, counts)
    return pd.DataFrame(features).add_prefix("x").assign(label=labels)


MANY = {"prevalence": [0.5, 0.3, 0.2], "val_prevalence": [0.1, 0.2, 0.7]}
WEIGHTED = {"classifier": LogisticRegression(class_weight="balanced"), "n_train": 1000}


@pytest.mark.parametrize(
    "settings",
    [
        {"family": "binormal"},
        {"family": "binormal", "val_sampling": "binomial", "n_val": 10},
        {"family": {"_target_": UnderAPrior, "sd": 2, "pos": {"mean": 2 - np.log(9)}, "neg": {"mean": -2 - np.log(9)}}},
        {"family": a_file([4000, 16_000]).rename(columns={1: "score"})},
        {"family": a_file([5000, 45_000]).groupby("label").head(5000).rename(columns={1: "score"})},
        {"scenario": {"kind": "posteriors", "file": a_file([4000, 20_000, 4000]).groupby("label").head(4000)}, **MANY},
        {"scenario": {"file": a_table([9000, 9000]), **WEIGHTED}},
        {"scenario": {"file": a_table([9000] * 3), **WEIGHTED}, **MANY},
        {"scenario": {"kind": "posteriors", "file": a_file([12_000, 4000, 4000])}, **MANY},
        {"scenario": "gaussian", "val_sampling": "binomial", "n_val": 10, **MANY},
    ],
    ids=[
        "family",
        "random counts",
        "declared",
        "file",
        "quota",
        "quotas",
        "weights",
        "many weights",
        "posteriors",
        "gaussian",
    ],
)
def test_a_study_gives_sld_the_prior_of_its_scores(settings):
    common = {"prevalence": 0.3, "val_prevalence": 0.2, "n_test": 1000, "replications": 30, "quantifiers": ["SLD"]}
    outcome = simulated(**common | settings)
    errors = outcome.values[0, 0, 0] - outcome.truths[0]
    assert (np.abs(errors.mean(axis=0)) < 0.02).all()
    assert (stats.sem(errors) < 0.007).all()


def test_quantify_estimates_a_prior_that_the_labels_refute():
    scores, labels, test = gaussian_sample(0, [2000, 18_000], [5000, 5000])
    quantifier_set = SetOnScores(
        design_of(quantifiers=["SLD"]).quantifiers, *(np.sort(scores[labels == k, 1][:2000]) for k in (1, 0)), None
    )
    row = quantifier_set.answer(
        "SLD", quantifier_set.batch(np.sort(test[:, 1])), IntervalSettings(0.95, False, 0), 0, True
    )
    assert row.estimate == pytest.approx(0.5, abs=0.03)
    assert "the prior is estimated" in row.warnings[0]


def test_theory_takes_the_same_prior():
    keys = {"family": "binormal", "val_prevalence": 0.2, "label_noise": 0.1, "prevalence": 0.3, "quantifiers": ["SLD"]}
    assert simstudy.predict_study(**keys).bias_theory.item() == 0
