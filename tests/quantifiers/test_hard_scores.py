"""Tied, piled and heavy-tailed scores give the right value or a warning, and never hang."""

import re
import warnings

import numpy as np
import pytest
from helpers import beta_sample, estimate, fitted, labelled, run
from scipy import special, stats

from simstudy.families import Beta
from simstudy.quantifiers import CS, ML, MS, SCS, QuantifierWarning
from simstudy.quantifiers._numerics.curves import family_curves


def graded(pos_counts, neg_counts):
    """Return two classes of five grades, and a test set that is exactly 20% positive."""
    pos, neg = (np.repeat([0, 0.25, 0.5, 0.75, 1], counts) for counts in (pos_counts, neg_counts))
    return pos, neg, np.r_[pos, np.tile(neg, 4)]


PEAKED = graded([10, 40, 250, 500, 200], [100, 500, 300, 90, 10])
SLOPED = graded([0, 50, 150, 300, 500], [700, 200, 70, 30, 0])


@pytest.mark.parametrize(("name", "samples"), [("CS", PEAKED), ("SCS", SLOPED), ("ML", SLOPED)])
def test_smoothed_grades_warn_and_name_what_is_right(name, samples):
    pos, neg, test = samples
    with pytest.warns(QuantifierWarning, match=r"Smoothing moves the estimate from 0\.(199|200) to .* OWS") as caught:
        moved = fitted(name, pos, neg).aggregate(test)
    assert abs(moved - 0.2) > 0.02
    assert caught[0].filename == __file__
    with pytest.warns(QuantifierWarning, match="in 2 of 2 sets"):
        fitted(name, pos, neg).aggregate_many([test, test])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("samples", [PEAKED, SLOPED])
def test_what_the_warning_advises_is_exact_and_silent(samples):
    pos, neg, test = samples
    for quantifier in (fitted("OWS", pos, neg), fitted("SCS", pos, neg, rates="empirical", counts="empirical")):
        assert quantifier.aggregate(test) == pytest.approx(0.2, abs=1e-12)


def test_smooth_rates_of_a_threshold_method_warn_too():
    pos, neg, test = PEAKED
    with pytest.warns(QuantifierWarning, match=r"from 0.200 to .* Set rates=empirical"):
        fitted("TAC", pos, neg, rates="kernel").aggregate(test)


def test_the_smoothing_warning_is_rare_on_smooth_scores():
    with warnings.catch_warnings(record=True, action="always") as caught:
        for seed in range(100):
            pos, neg, test = beta_sample(seed, 500, 500, 250, seed % 11 / 10)
            for method in (CS, SCS, ML):
                method().fit_scores(*labelled(pos, neg)).aggregate(test)
    assert len(caught) < 5


def test_ows_is_unbiased_on_long_tails(tmp_path):
    family = {"pos": stats.lognorm(1, scale=5), "neg": stats.lognorm(1)}
    summary = run(tmp_path, family=family, quantifiers=["OWS"], n_test=500, n_val=1000, replications=200).summary
    assert abs(summary.bias).max() < 0.01


def test_ows_on_the_real_line_ignores_increasing_transformations():
    samples = [special.logit(scores) for scores in beta_sample(0)]
    assert estimate("OWS", *(np.exp(3 * scores) for scores in samples)) == estimate("OWS", *samples)


def test_the_librarys_interval_checks_prior_shift_and_its_own_place():
    pos, neg, test = beta_sample(0, 300, 300, 300)
    with pytest.warns(QuantifierWarning, match="fits no mixture"):
        fitted("TAC", pos, neg).interval(0.3 + 0.4 * test)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert fitted("TAC", pos, neg, clip=True).interval(neg[neg < 0.5]) == (0, 0)
    assert re.search("interval lies below 0", str(caught[0].message))


def test_suspect_validation_scores_warn():
    pos, neg, _ = beta_sample(0, 300, 300)
    scores, labels = labelled(pos, neg)
    suspects = {
        "confidence in the predicted class": (np.maximum(scores, 1 - scores), labels),
        "worse than chance": (scores, 1 - labels),
        "follow from the scores exactly": (scores, scores > 0.5),
    }
    for message, sample in suspects.items():
        with pytest.warns(QuantifierWarning, match=message):
            MS().fit_scores(*sample)


@pytest.mark.filterwarnings("error")
def test_similarities_above_one_half_are_not_taken_for_confidences():
    rng = np.random.default_rng(0)
    assert fitted("MS", rng.normal(0.84, 0.04, 200), rng.normal(0.78, 0.04, 200))._validation.unit


def test_a_fit_to_a_single_score_fails_at_once(tmp_path):
    study = run(tmp_path, n_val=3, quantifiers={"SCS": SCS(rates="beta")}, replications=300)
    assert (study.estimates.status == 7).all()


def test_curves_stay_within_0_and_1_beside_an_infinite_density():
    knots = family_curves(Beta(0.03, 0.01), 1e-6).knots
    steepest = np.maximum(-knots[:-1, 2], -knots[1:, 2]) * np.diff(knots[:, 0])
    assert steepest.max() <= 3  # more would throw a cubic piece out of the range of its ends


def test_ml_counts_tied_scores_far_from_both_classes():
    pos, neg = np.repeat([-1.0, 3.0], [10, 40]), np.repeat([-1.0, 3.0], [40, 10])
    test = np.repeat([-1.5, 3.5], [62, 38])  # ten bandwidths from every score, with the shares of a 30% mixture
    assert estimate("ML", pos, neg, test, bandwidth=0.05) == pytest.approx(0.3, abs=1e-6)
