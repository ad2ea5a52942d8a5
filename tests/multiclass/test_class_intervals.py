import warnings

import numpy as np
import pytest
from helpers import beta_sample, fitted, labelled, run
from multiclass_twins import gaussian_sample

from simstudy import multiclass
from simstudy.multiclass import ACC, CC, FM, OWS, PACC, PCC, SLD, EDy, KDEy

pytestmark = pytest.mark.filterwarnings("error")
LABELS = np.repeat([0, 1, 2], [60, 50, 40])
UNBALANCED = {"scenario": "gaussian", "val_prevalence": [0.9, 0.08, 0.02], "n_val": 1000, "n_test": 500}


class Squared(multiclass.Quantifier):
    def estimate_batch(self, val_scores, val_labels, test_scores):
        squares = (test_scores**2).sum(axis=1)
        return squares / squares.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("sampling", ["fixed", "binomial"])
@pytest.mark.parametrize("quantifier", [PACC(), PACC(solver="inverse"), FM(), FM(solver="inverse"), OWS()], ids=repr)
def test_an_analytic_interval_is_as_wide_as_the_estimates_spread(quantifier, sampling):
    shares, rng, samples = np.array([0.2, 0.3, 0.5]), np.random.default_rng(0), []
    for seed in range(400):
        test_counts = rng.multinomial(600, shares) if sampling == "binomial" else (600 * shares).astype(int)
        scores, labels, test = gaussian_sample(seed, [500, 400, 300], test_counts)
        samples.append((scores[np.argsort(labels)], test))
    scores, tests = map(np.array, zip(*samples, strict=True))
    spread = quantifier.estimate_batch(scores, np.sort(labels), tests).std(axis=0)
    low, high = quantifier.fit_scores(scores[0], np.sort(labels)).interval(tests[0], sampling=sampling)
    assert (high - low) / 2 / 1.96 == pytest.approx(spread, rel=0.15)  # 400 samples give a spread to 3.5%


@pytest.mark.parametrize("quantifier", [ACC(), OWS(), SLD(), EDy()], ids=repr)
def test_intervals_have_a_width_without_any_validation_error(quantifier):
    quantifier.fit_scores(np.eye(3)[LABELS], LABELS)
    low, high = quantifier.interval(np.eye(3)[[1] * 30 + [2] * 70])
    assert (low <= [0, 0.3, 0.7]).all()
    assert (high - [0, 0.3, 0.7] > 0.01).all()


@pytest.mark.parametrize(
    ("quantifier", "twin"),
    [(CC(), ACC()), (PCC(), PACC()), (SLD(), OWS()), (KDEy(), OWS()), (Squared(), OWS())],
    ids=repr,
)
def test_a_biased_method_has_its_twins_interval_widened_to_hold_its_estimate(quantifier, twin):
    scores, labels, test = gaussian_sample(0, [300] * 3, [50, 100, 850])
    shares = quantifier.fit_scores(scores, labels).aggregate(test)
    low, high = twin.fit_scores(scores, labels).interval(test)
    np.testing.assert_allclose(quantifier.interval(test), [np.minimum(low, shares), np.maximum(high, shares)])


def test_two_classes_have_the_binary_interval():
    pos, neg, test = beta_sample(0, 30, 80, 200)
    scores, labels = labelled(pos, neg)
    low, high = PACC().fit_scores(np.c_[1 - scores, scores], labels).interval(np.c_[1 - test, test])
    assert (low[1], high[1]) == pytest.approx(fitted("PACC", pos, neg, clip=True).interval(test))


def test_intervals_cover_when_the_largest_class_has_the_fewest_labels(tmp_path):
    labels = ["CC", "PCC", "ACC", "PACC", "FM", "SLD", "OWS"]
    cell = {"prevalence": [0.02, 0.08, 0.9], "temperature": 0.5, "replications": 600}
    summary = run(tmp_path, quantifiers=labels, intervals=0.95, **UNBALANCED | cell).summary
    assert summary.coverage.min() >= 0.9


def test_the_interval_of_ows_is_narrower_than_that_of_pacc(tmp_path):
    cell = {"prevalence": [0.9, 0.08, 0.02], "replications": 50}
    width = run(tmp_path, quantifiers=["PACC", "OWS"], intervals=0.95, **UNBALANCED | cell).summary.width
    assert width.sel(quantifier="OWS").mean() < width.sel(quantifier="PACC").mean()


@pytest.mark.parametrize("quantifier", [ACC(), OWS(), SLD(calibrate="bcts")], ids=repr)
def test_an_interval_below_zero_names_its_class(quantifier):
    """A fifth of each class is taken for the last, but nothing in the test set is."""
    predicted = np.where(np.arange(600) % 5, np.arange(600) // 200, 2)
    quantifier.fit_scores(np.eye(3)[predicted], np.repeat(["oak", "pine", "yew"], 200))
    with warnings.catch_warnings(record=True, action="always") as caught:
        low, high = quantifier.interval(np.eye(3)[[0, 1] * 500])
    assert (low[2], high[2]) == (0, 0)
    assert [str(own.message).count("class yew: The interval lies below 0") for own in caught[:1]] == [1]
