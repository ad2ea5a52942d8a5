import subprocess
import sys

import numpy as np
import pytest
import twins
from helpers import beta_sample, estimate, fitted, labelled, normal_sample
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from simstudy import InputError, quantifiers
from simstudy.quantifiers import AC, ACC, CS, MS2, SLD, T50, TAC, TMAX, Mixed, evaluate_thresholds


@pytest.mark.parametrize("name", ["TX", "TMAX", "T50", "MS", "MSAll", "MS2"])
def test_rank_methods_ignore_increasing_transformations(name):
    samples = [scores.round(2) for scores in beta_sample(0)]
    assert estimate(name, *(np.exp(9 * scores) - 40 for scores in samples)) == estimate(name, *samples)


def test_nested_parameters():
    quantifier = clone(T50(classifier=LogisticRegression()).set_params(classifier__C=3.0))
    assert quantifier.get_params()["classifier__C"] == 3.0
    with pytest.raises(InputError, match="rates"):
        quantifier.set_params(rates="smooth")
    assert quantifier.rates == "empirical"


def test_thresholds():
    pos, neg, _ = (scores.round(1) for scores in beta_sample(1))
    scores, y = labelled(pos, neg)
    thresholds, tprs, fprs = evaluate_thresholds(y=y, probabilities=scores)
    assert thresholds.tolist() == sorted(set(scores))
    assert tprs.tolist() == [float(twins.rate(pos, t)) for t in thresholds]
    best = np.argmax(tprs - fprs)
    assert TMAX().get_best_thresholds(y, scores) == (thresholds[best], tprs[best], fprs[best])
    assert TAC().get_best_thresholds(y, scores) == (0.5, np.mean(pos >= 0.5), np.mean(neg >= 0.5))
    assert MS2().get_best_thresholds(y, scores)[0].tolist() == thresholds[tprs - fprs > 0.25].tolist()
    assert AC is ACC is TAC


@pytest.mark.parametrize(
    "options",
    [
        {"rates": "kernal"},
        {"counts": "beta"},
        {"min_gap": 0},
        {"min_gap": "best"},
        {"bandwidth": -1},
        {"kernel": "box"},
        {"support": "half"},
        {"boundary": "wrap"},
        {"weights": "flat"},
        {"cv": 1},
        {"bandwidth": 0.1, "rates": "normal", "counts": "empirical"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        CS(**options)


def test_what_needs_probabilities_or_a_study_says_so():
    for name in ("PCC", "PACC", "SLD"):
        with pytest.raises(InputError, match="needs probabilities"):
            fitted(name, *normal_sample(0)[:2])
    pos, neg, _ = beta_sample(0)
    for name in ("SCS", "DyS", "PCC", "OWS"):
        with pytest.raises(InputError, match=r"scores in \[0, 1\]"):
            fitted(name, pos, neg).aggregate([0.5, 1.2])
    with pytest.raises(InputError, match="only in a study"):
        SLD(calibrate="known").fit_scores(*labelled(pos, neg))
    with pytest.raises(InputError, match="needs base="):
        Mixed().fit_scores(*labelled(pos, neg))


def test_undefined_estimates_give_their_reason():
    with pytest.warns(quantifiers.QuantifierWarning, match="no threshold has a gap"):
        assert np.isnan(fitted("MS", [0.2, 0.8], [0.2, 0.8]).aggregate([0.5]))
    with pytest.warns(quantifiers.QuantifierWarning, match="1 of 2 sets: no test scores lie"):
        fitted("MS", [0.8], [0.2]).aggregate_many([[0.5], [0.9]])


def test_importing_quantifiers_is_light():
    code = "import sys, simstudy.quantifiers; print({'hydra', 'dask', 'matplotlib', 'xarray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_likely_mistakes_do_not_pass_in_silence():
    pos, neg, test = beta_sample(0)
    with pytest.warns(quantifiers.QuantifierWarning, match="one scale"):
        fitted("TAC", pos, neg).aggregate(100 * test)
    with pytest.raises(InputError, match="use aggregate"):
        fitted("MS", pos, neg).aggregate_many(np.c_[1 - test, test])
    with pytest.raises(InputError, match="only in a study"):
        fitted("MS", pos, neg).set_params(rates="known")
    with pytest.raises(ValueError, match="not fitted"):
        fitted("MS", pos, neg).set_params(pos_label=0).aggregate(test)
