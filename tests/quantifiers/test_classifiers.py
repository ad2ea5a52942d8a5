import pickle

import numpy as np
import pytest
from scipy import sparse, special, stats
from sklearn import model_selection as selection
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from simstudy import InputError, multiclass, quantifiers
from simstudy.quantifiers import CC, CS, MS, MS2, SCS, SLD, TAC, Calibration, Mixed, QuantifierWarning

X, Y = make_classification(3000, n_features=6, flip_y=0.2, random_state=0)
SHIFTED = np.r_[X[1500:][Y[1500:] == 1][:140], X[1500:][Y[1500:] == 0][:560]]
X, Y = X[:1500], Y[:1500]


@pytest.mark.parametrize("cv", [5, 0.4])
def test_rates_never_come_from_the_training_fit(cv):
    quantifier = TAC(KNeighborsClassifier(1), cv=cv).fit(X, Y)
    assert quantifier._validation.pos.mean() < 0.9  # on its own training items it is perfect
    assert quantifier.predict(SHIFTED) == pytest.approx(0.2, abs=0.12)


@pytest.mark.parametrize("classifier", [LogisticRegression(), make_pipeline(MaxAbsScaler(), LinearSVC())])
@pytest.mark.parametrize("pos_label", ["ham", "spam"])
def test_any_classifier_and_either_label(classifier, pos_label):
    words = np.where(Y == 1, "ham", "spam")
    quantifier = SCS(classifier, pos_label=pos_label).fit(sparse.csr_matrix(X), words)
    assert quantifier.predict(SHIFTED) == pytest.approx(0.2 if pos_label == "ham" else 0.8, abs=0.08)
    assert not hasattr(classifier, "classes_")


def test_a_fitted_classifier_is_used_as_it_is():
    classifier = LogisticRegression().fit(X[:500], Y[:500])
    by_hand = MS().fit_scores(classifier.predict_proba(X[500:]), Y[500:]).aggregate(classifier.predict_proba(SHIFTED))
    assert MS(classifier, cv="prefit").fit(X[500:], Y[500:]).predict(SHIFTED) == by_hand


def test_margins_mean_the_same_in_predict_and_aggregate():
    quantifier = MS(LinearSVC(), pos_label="fraud").fit(X, np.where(Y == 1, "fraud", "ok"))
    assert quantifier.aggregate(quantifier.classifier_.decision_function(SHIFTED)) == quantifier.predict(SHIFTED) < 0.3


@pytest.mark.parametrize("pos_label", [0, 1])
def test_margins_are_cut_where_the_classifier_cuts_them(pos_label):
    counting = CC(RidgeClassifier(), pos_label=pos_label).fit(X, Y)
    assert counting.predict(SHIFTED) == (counting.classifier_.predict(SHIFTED) == pos_label).mean()
    assert clone(counting).set_params(threshold=0.5).fit(X, Y).predict(SHIFTED) < counting.predict(SHIFTED) - 0.05


@pytest.mark.parametrize("method", [TAC, Calibration, Mixed])
def test_every_default_threshold_is_0_for_margins(method):
    default, at_0 = (method(RidgeClassifier(), threshold=own).fit(X, Y, base=X[:400]) for own in (None, 0))
    margins = default.classifier_.decision_function(SHIFTED)
    assert default.predict(SHIFTED) == at_0.predict(SHIFTED)
    assert default.get_best_thresholds(Y, default.classifier_.decision_function(X))[0] == 0
    assert default.interval(margins, resamples=50) == at_0.interval(margins, resamples=50)


@pytest.mark.parametrize("package, shares", [(quantifiers, [0.9, 0.1]), (multiclass, [0.1, 0.1, 0.8])])
def test_folds_leave_no_bias_where_a_refitted_classifier_would_score_better(package, shares):
    """With so many features, half of the items give a much weaker classifier than all do."""
    rng, classes = np.random.default_rng(0), len(shares)
    centres = 2.5 * np.eye(classes, 150)
    labels, test_labels = (
        np.arange(60 * classes) % classes,
        np.repeat(range(classes), np.multiply(shares, 500).astype(int)),
    )
    own, refitted = [], []
    for _ in range(30):
        features, test = (centres[y] + rng.normal(size=(len(y), 150)) for y in (labels, test_labels))
        quantifier = package.PACC(GaussianNB(), cv=2).fit(features, labels)
        own.append(np.ravel(quantifier.predict(test))[-1])
        refitted.append(np.ravel(quantifier.aggregate(GaussianNB().fit(features, labels).predict_proba(test)))[-1])
    assert abs(np.mean(own) - shares[-1]) < 3 * stats.sem(own) < abs(np.mean(refitted) - shares[-1])


@pytest.mark.parametrize("classifier", [SGDClassifier(random_state=0), DecisionTreeClassifier(random_state=0)])
def test_the_order_of_the_test_items_has_no_effect(classifier):
    quantifier = TAC(classifier).fit(X, Y)
    assert quantifier.predict(np.random.default_rng(0).permutation(SHIFTED)) == quantifier.predict(SHIFTED)


def test_the_folds_serve_as_a_fitted_classifier():
    texts = np.array(["good fine", "fine day", "bad poor", "poor day"] * 10)
    labels = np.array([1, 1, 0, 0] * 10)
    with pytest.warns(QuantifierWarning, match="follow from the scores"):
        scorer = (
            CC(make_pipeline(CountVectorizer(), LogisticRegression()))
            .fit(np.tile(texts, 5), np.tile(labels, 5))
            .classifier_
        )
    np.testing.assert_array_equal(scorer.predict(text for text in texts), labels)
    assert CalibratedClassifierCV(FrozenEstimator(scorer)).fit(texts, labels).score(texts, labels) == 1
    assert clone(scorer).fit(texts, 1 - labels).score(texts, labels) == 0
    assert scorer.fit(texts, 1 - labels).score(texts, labels) == 0
    with pytest.raises(AttributeError, match="in its estimators_"):
        _ = scorer.named_steps


def test_each_fold_scores_as_much_of_the_test_set_as_of_the_validation_set():
    rows = np.arange(len(Y))
    splits = [(rows[900:], rows[:900]), (rows[:900], rows[900:1200])]
    scorer = pickle.loads(pickle.dumps(MS(LogisticRegression(), cv=splits).fit(X, Y))).classifier_
    first, second = (model.decision_function(SHIFTED) for model in scorer.estimators_)
    at_once = scorer.decision_function(SHIFTED)
    assert (np.isclose(at_once, first) | np.isclose(at_once, second)).all()
    assert np.isclose(at_once, first).mean() == pytest.approx(0.75, abs=0.01)
    np.testing.assert_allclose(scorer.predict_proba(SHIFTED)[:, 1], special.expit(at_once))
    one_by_one = np.concatenate([scorer.decision_function(row[None]) for row in SHIFTED[:200]])
    assert np.isclose(one_by_one, first[:200]).mean() == pytest.approx(0.75, abs=0.1)
    assert not hasattr(MS(LinearSVC()).fit(X, Y).classifier_, "predict_proba")


def test_a_search_that_gains_probabilities_scores_both_sets_alike():
    search = selection.GridSearchCV(SGDClassifier(random_state=0), {"loss": ["log_loss"]}, cv=2)
    direct = MS(SGDClassifier(loss="log_loss", random_state=0)).fit(X, Y).predict(SHIFTED)
    assert MS(search).fit(X, Y).predict(SHIFTED) == direct == pytest.approx(0.2, abs=0.08)


def test_class_weights_keep_their_meaning():
    one_two = MS(LogisticRegression(class_weight={1: 5}), pos_label=2).fit(X, Y + 1).predict(SHIFTED)
    zero_one = MS(LogisticRegression(class_weight={0: 5})).fit(X, Y).predict(SHIFTED)
    assert one_two == zero_one == pytest.approx(0.2, abs=0.08)


def test_a_stack_gives_scores():
    stack = StackingClassifier([("linear", LogisticRegression()), ("bayes", GaussianNB())], cv=2)
    assert MS(stack, cv=3).fit(X, Y).predict(SHIFTED) == pytest.approx(0.2, abs=0.08)


def test_a_precomputed_kernel_is_split_by_rows_and_columns():
    features, y = X[:300], Y[:300]
    direct = MS(SVC(kernel="linear")).fit(features, y).predict(SHIFTED)
    precomputed = MS(SVC(kernel="precomputed")).fit(features @ features.T, y).predict(SHIFTED @ features.T)
    assert precomputed == pytest.approx(direct, abs=0.01)


@pytest.mark.parametrize(
    "splitter",
    [
        selection.ShuffleSplit(4, test_size=0.4, random_state=0),
        selection.TimeSeriesSplit(3),
        selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_any_splitter_scores_each_held_out_item_once(splitter):
    quantifier = MS(LogisticRegression(), cv=splitter).fit(X, Y)
    held_out = np.unique(np.concatenate([rows for _, rows in splitter.split(X, Y)]))
    assert quantifier._validation.pos.size == Y[held_out].sum()
    assert quantifier.predict(SHIFTED) == pytest.approx(0.2, abs=0.08)


@pytest.mark.parametrize("cv", [5, 0.4, selection.GroupKFold(3)])
@pytest.mark.parametrize("method", [MS2, SLD])
def test_groups_keep_copies_of_an_item_together(method, cv):
    groups = np.repeat(np.arange(300), 5)
    quantifier = method(KNeighborsClassifier(1), cv=cv).fit(X[groups], Y[groups], groups=groups)
    assert quantifier._validation.pos.mean() < 0.9  # with a copy among its training items it is perfect


def test_unusable_splits_are_named():
    rows = np.arange(len(Y))
    faults = {
        "trains on": [(rows, rows[:100])],
        "one class only": [(rows[Y == 1], rows[Y == 0])],
        "Give fit groups": selection.GroupKFold(3),
    }
    for message, cv in faults.items():
        with pytest.raises(InputError, match=message):
            MS(LogisticRegression(), cv=cv).fit(X, Y)
    with pytest.raises(InputError, match="one group per row"):
        MS(LogisticRegression()).fit(X, Y, groups=rows[:5])
    with pytest.raises(InputError, match="a group on both sides"):
        MS(LogisticRegression(), cv=list(selection.KFold().split(X))).fit(X, Y, groups=rows % 7)


def test_a_trees_hard_predictions_do_not_pass_for_smooth_scores():
    quantifier = CS(DecisionTreeClassifier(random_state=0)).fit(X, Y)
    with pytest.warns(QuantifierWarning, match="Smoothing moves"):
        quantifier.predict(SHIFTED)
