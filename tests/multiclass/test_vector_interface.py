import pickle

import numpy as np
import pandas as pd
import pytest
from multiclass_twins import TWINS, gaussian_sample
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from simstudy import InputError, multiclass, quantifiers
from simstudy.multiclass import ACC, OWS, PACC, PCC, SLD, KDEy, OneVsRest
from simstudy.quantifiers import QuantifierWarning

pytestmark = pytest.mark.filterwarnings("error")
SCORES, LABELS, TEST = gaussian_sample(0, [60, 50, 40], [20, 50, 90])
NAMES = np.array(["ant", "bee", "cat"])
X, Y = make_blobs(900, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
SHIFTED = np.r_[
    np.flatnonzero(Y[450:] == 0)[:20], np.flatnonzero(Y[450:] == 1)[:60], np.flatnonzero(Y[450:] == 2)[:120]
]


@pytest.mark.parametrize("name", [*TWINS, "OneVsRest"])
def test_features_labels_cloning_and_pickling(name):
    binary = [quantifiers.MS()] if name == "OneVsRest" else []
    quantifier = getattr(multiclass, name)(*binary, GaussianNB(), cv=3)
    with pytest.raises(NotFittedError):
        quantifier.predict(X)
    shares = quantifier.fit(X[:450], NAMES[Y[:450]]).predict(X[450:][SHIFTED])
    assert quantifier.classes_.tolist() == NAMES.tolist()
    assert shares == pytest.approx([0.1, 0.3, 0.6], abs=0.09)
    for copy in (pickle.loads(pickle.dumps(quantifier)), clone(quantifier).fit(X[:450], Y[:450])):
        np.testing.assert_array_equal(copy.predict(X[450:][SHIFTED]), shares)
    with pytest.raises(NotFittedError):
        quantifier.set_params(classifier__var_smoothing=0.1).aggregate(TEST)


def test_one_vs_rest_takes_the_binary_quantifiers_classifier():
    inner, outer = OneVsRest(quantifiers.MS(GaussianNB(), cv=3)), OneVsRest(quantifiers.MS(), GaussianNB(), cv=3)
    np.testing.assert_array_equal(inner.fit(X, Y).predict(X[:99]), outer.fit(X, Y).predict(X[:99]))
    with pytest.warns(QuantifierWarning, match="no threshold has a gap"):
        assert np.isnan(inner.set_params(quantifier__min_gap=0.999).predict(X)).all()


@pytest.mark.parametrize("classes", [2, 3])
def test_margins(classes):
    features, labels = X[classes > Y], Y[classes > Y]
    test = np.vstack([features[labels == k][: 40 * (k + 1)] for k in range(classes)])
    for quantifier in (ACC(LinearSVC()), OWS(LinearSVC()), SLD(LinearSVC(), calibrate="bcts")):
        shares = quantifier.fit(features, labels).predict(test)
        assert shares == pytest.approx(np.arange(1, classes + 1) * 40 / len(test), abs=0.06)
        margins = quantifier.classifier_.decision_function(test)
        np.testing.assert_array_equal(quantifier.aggregate_many([margins])[0], shares)
    with pytest.raises(InputError, match="needs probabilities"):
        PCC(LinearSVC()).fit(features, labels)


@pytest.mark.parametrize("classes", [3, 4])
def test_margins_of_pairs_are_refused_within_any_wrapper(classes):
    features, labels = make_blobs(150, centers=classes, cluster_std=3, random_state=0)

    def wrapped(shape):
        svm = SVC(decision_function_shape=shape)
        search = GridSearchCV(SVC(), {"decision_function_shape": [shape]}, cv=2)
        return svm, search, FrozenEstimator(make_pipeline(StandardScaler(), clone(svm)).fit(features, labels))

    for of_pairs, of_classes in zip(wrapped("ovo"), wrapped("ovr"), strict=True):
        with pytest.raises(InputError, match="pair of classes"):
            ACC(of_pairs, cv=2).fit(features, labels)
        assert ACC(of_classes, cv=2).fit(features, labels).predict(features) == pytest.approx(1 / classes, abs=0.15)


def test_counting_each_class_against_the_rest_gives_the_predictions_of_margins():
    features, labels = make_blobs(400, n_features=8, centers=8, cluster_std=6, random_state=0)
    quantifier = OneVsRest(quantifiers.CC(), RidgeClassifier()).fit(features, labels)
    shifted = features[labels < 5]
    predicted = np.bincount(quantifier.classifier_.predict(shifted), minlength=8) / len(shifted)
    assert quantifier.predict(shifted) == pytest.approx(predicted)


def test_slds_prior():
    trained = GaussianNB(priors=[0.6, 0.3, 0.1]).fit(X[:450], Y[:450])
    told = SLD(trained, cv="prefit", prior=np.array([0.6, 0.3, 0.1])).fit(X[450:], Y[450:])
    expected = TWINS["SLD"](None, np.repeat([0, 1, 2], [6, 3, 1]), trained.predict_proba(X[:200]))
    assert told.predict(X[:200]) == pytest.approx(expected)
    assert told.set_params(prior=pd.Series({2: 0.1, 0: 0.6, 1: 0.3})).predict(X[:200]) == pytest.approx(expected)


def test_a_frames_columns_go_by_name():
    expected = PCC().fit_scores(SCORES, LABELS).aggregate(TEST)
    for labels, names in ((NAMES[LABELS], NAMES), (LABELS, ["0", "1", "2"]), (LABELS + 1.0, ["1", "2", "3"])):
        scores, test = (pd.DataFrame(own, columns=names).iloc[:, ::-1] for own in (SCORES, TEST))
        np.testing.assert_array_equal(PCC().fit_scores(scores, labels).aggregate(test), expected)
    with pytest.warns(QuantifierWarning, match="validation columns had another"):
        PCC().fit_scores(scores, labels).aggregate(test.to_numpy())


def test_columns_in_the_wrong_order_draw_a_warning():
    with pytest.warns(QuantifierWarning, match="Check that the columns"):
        PCC().fit_scores(SCORES[:, ::-1], LABELS)


def test_rounded_posteriors_are_taken():
    scores, labels, test = gaussian_sample(0, [20] * 28, [10] * 28, separation=2.5)
    assert np.abs(test.round(2).sum(axis=1) - 1).max() > 0.02
    assert PCC().fit_scores(scores.round(2), labels).aggregate(test.round(2)).sum() == pytest.approx(1)
    assert PCC().fit_scores(scores.astype("f2"), labels).aggregate(test.astype("f4")).sum() == pytest.approx(1)


def changed(row):
    scores = SCORES.copy()
    scores[7] = row
    return scores


@pytest.mark.parametrize(
    ("scores", "labels", "message"),
    [
        (changed([1.1, -0.1, 0]), LABELS, "Row 7 .* negative value -0.1"),
        (changed([0.3, 0.3, 0.3]), LABELS, "Row 7 .* sums to 0.9"),
        (changed([0, 0, 0]), LABELS, "Row 7 .* sums to 0"),
        (changed([np.nan, 0.5, 0.5]), LABELS, "Row 7 .* NaN"),
        (SCORES[:, :2], LABELS, "2 columns, but the labels hold 3 classes"),
        (SCORES, LABELS % 2, "every class a validation item"),
        (SCORES[:, 0], LABELS, "a row per item"),
        (SCORES, LABELS[1:], "150 rows of posteriors but 149 labels"),
        (SCORES, np.where(LABELS == 2, np.nan, LABELS), "missing"),
        (pd.DataFrame(SCORES, columns=["ant", "bee", "dog"]), NAMES[LABELS], "one column named 'cat'"),
        (pd.DataFrame(SCORES, columns=NAMES), NAMES[LABELS % 2], "column 'cat', but no validation item"),
        (np.eye(251), np.arange(251), "251 classes; the limit is 250"),
    ],
)
def test_bad_input(scores, labels, message):
    with pytest.raises(InputError, match=message):
        PACC().fit_scores(scores, labels)


def test_bad_test_sets_and_options():
    fitted = PACC().fit_scores(SCORES, LABELS)
    for call, message in [
        (lambda: fitted.aggregate_many(np.array([SCORES, changed([2, 0, 0])])), "Row 7 of set 1"),
        (lambda: fitted.aggregate_many(TEST), "For one, use aggregate"),
        (lambda: fitted.aggregate_many([]), "empty"),
        (lambda: PACC(solver="exact"), "simplex"),
        (lambda: KDEy(bandwidth=0), "bandwidth"),
        (lambda: SLD(prior=[0.5, 0.5]).fit_scores(SCORES, LABELS), "2 shares, for 3 classes"),
        (lambda: OneVsRest(PACC()), "simstudy.quantifiers"),
        (lambda: OneVsRest(quantifiers.Mixed()), "base sample"),
        (lambda: OneVsRest(quantifiers.CC(threshold=0)), "all items on one side"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
