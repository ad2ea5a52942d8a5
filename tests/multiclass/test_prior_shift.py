"""The test of prior shift for many classes."""

import numpy as np
import pytest
from multiclass_twins import gaussian_sample

from simstudy.multiclass import PACC
from simstudy.multiclass._posterior_batch import labelled_from
from simstudy.multiclass._prior_shift import about_mixture
from simstudy.quantifiers import QuantifierWarning

pytestmark = pytest.mark.filterwarnings("error")
KINDS = {
    "exact": lambda rows: rows,
    "confident": lambda rows: rows**8 / (rows**8).sum(axis=1, keepdims=True),
    "hard": lambda rows: np.eye(rows.shape[1])[rows.argmax(axis=1)],
}


@pytest.mark.parametrize("kind", KINDS)
def test_false_alarms_are_rare(kind):
    alarms = []
    for counts, test_counts in [
        ([200] * 3, [0, 100, 400]),
        ([8, 30, 200, 20], [900, 500, 100, 500]),
        ([99] * 6, [4] * 6),
    ]:
        for seed in range(200):
            scores, labels, test = gaussian_sample(seed, counts, test_counts, separation=2.5)
            alarms.append(about_mixture(labelled_from(KINDS[kind](scores).T, labels), KINDS[kind](test).T) is not None)
    assert np.mean(alarms) <= 0.02


def test_a_class_that_the_validation_set_lacks_is_noticed():
    for seed in range(10):
        scores, labels, test = gaussian_sample(seed, [200] * 4, [100, 150, 100, 150], separation=3)
        scores, test = (own[:, :3] / own[:, :3].sum(axis=1, keepdims=True) for own in (scores, test))
        quantifier = PACC().fit_scores(scores[labels < 3], labels[labels < 3])
        quantifier.interval(test[:350])
        with pytest.warns(QuantifierWarning, match="fits no mixture of the 3 classes"):
            quantifier.interval(test)


def test_hard_predictions_that_no_shares_explain_are_noticed():
    predicted = np.tile(np.repeat([0, 1, 2], [80, 10, 10]), 3) + np.repeat([0, 1, 2], 100)
    validation = labelled_from(np.eye(3)[predicted % 3].T, np.repeat([0, 1, 2], 100))
    assert about_mixture(validation, np.eye(3)[[0] * 300].T)
    assert not about_mixture(validation, validation.posteriors[0])


@pytest.mark.parametrize("rows", [np.full((6, 3), 1 / 3), np.eye(3)[[0, 0, 1, 1, 2, 2]]])
def test_posteriors_without_spread_give_no_alarm(rows):
    assert not about_mixture(labelled_from(rows.T, np.array([0, 0, 1, 1, 2, 2])), rows[:1].T)
