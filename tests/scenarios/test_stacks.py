"""Cells that are drawn and estimated together, against the same cells alone."""

import numpy as np
import pytest
from helpers import simulated, slow
from hypothesis import given
from hypothesis import strategies as st

from simstudy._scenarios.pooling import pooled_sets
from simstudy.quantifiers import CC, CS, MS, SCS, TAC

SCORES = {
    "margins": lambda rng, shape: rng.normal(0, 3, shape),
    "tied": lambda rng, shape: rng.choice([-1.0, 0.0, 0.5, 1.0], shape),
    "piled": lambda rng, shape: rng.beta(0.05, 0.05, shape),
    "neighbours": lambda rng, shape: rng.random(shape).round(1) * (1 + rng.integers(0, 3, shape) * 2.0**-52),
}


@given(st.sampled_from(sorted(SCORES)), st.integers(0, 999), st.integers(1, 40), st.data())
def test_a_pool_gives_the_sorted_sets(kind, seed, size, data):
    counts = np.array(data.draw(st.lists(st.integers(0, size), min_size=1, max_size=5)))
    pos, neg = SCORES[kind](np.random.default_rng(seed), (2, 3, size))
    found = pooled_sets(pos[:, : counts.max()], neg[:, counts.min() :], size, counts)
    if found is None:
        assert kind in ("piled", "neighbours")
    else:
        np.testing.assert_array_equal(found, [np.sort(np.c_[pos[:, :k], neg[:, k:]]) for k in counts])


def test_scores_that_differ_in_their_last_bits_alone_are_left_to_a_plain_sort():
    pos, neg = 1 + np.random.default_rng(0).integers(0, 500, (2, 1, 500)) * 2.0**-52
    assert pooled_sets(pos, neg, 500, np.array([0, 500])) is None


QUANTIFIERS = {
    "CC": CC(),
    "TAC": TAC(),
    "TAC kernel": TAC(rates="kernel"),
    "MS": MS(min_gap=0.5),
    "CS": CS(min_gap=0.5),
    "CS kde": CS(weights="kde"),
    "SCS steps": SCS(rates="empirical", counts="empirical"),
    "SCS known": SCS(rates="known"),
    "SCS optimal": SCS(min_gap="optimal", pilot="truth"),
}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        slow({"sampling": "binomial", "val_sampling": "binomial"}),
        slow({"round_to": 0.25, "label_noise": 0.2}),
        slow({"drift_pos": 0.5, "family": {"pos": {"a": 0.3, "b": 0.02}, "neg": {"a": 0.02, "b": 0.3}}}),
    ],
)
def test_a_stack_gives_each_cell_its_own_numbers(settings):
    settings |= {"quantifiers": QUANTIFIERS, "replications": 12, "n_val": 8, "n_test": 30}
    prevalences = [0, 0.1, 0.25, 0.4, 0.5, 0.6, 0.9, 1]
    together = simulated(prevalence=prevalences, **settings)
    for place, prevalence in enumerate(prevalences):
        alone = simulated(prevalence=prevalence, **settings)
        np.testing.assert_array_equal(alone.values[:, 0], together.values[:, place])
        np.testing.assert_array_equal(alone.status[0], together.status[place])
        np.testing.assert_array_equal(alone.truths[0], together.truths[place])
