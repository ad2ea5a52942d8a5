"""By default, no score of a file is in both a validation set and its test set."""

import numpy as np
import pandas as pd
import pytest
from helpers import beta_sample, draws, labelled, run, simulated
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import simstudy
from simstudy._results.wording import closing_table
from simstudy.families._smoothed import smoothed_classes
from simstudy.quantifiers._common.inputs import area_under_curve

LEVELS = (np.arange(20_000) + 0.5) / 20_000


def frame(pos, neg):
    return pd.DataFrame(dict(zip(["score", "label"], labelled(pos, neg), strict=True)))


def smoothed(pos, neg):
    return [own.ppf(LEVELS) for own in smoothed_classes(np.sort(pos), np.sort(neg), 0.5)]


def hdy_over_ows(**settings):
    outcome = simulated(**settings, quantifiers=["HDy", "OWS"], prevalence=[0.2, 0.8], n_test=250, replications=200)
    hdy, ows = ((outcome.values[0].clip(0, 1) - outcome.truths[:, None]) ** 2).mean(axis=(0, 2))
    return hdy / ows


@pytest.mark.parametrize("decimals", [2, 12])
def test_a_small_file_ranks_as_its_population_does(decimals):
    small = frame(*beta_sample(0, 100, 100)[:2]).round(decimals)
    population = hdy_over_ows(round_to=10.0**-decimals)
    assert hdy_over_ows(family=small) == pytest.approx(population, rel=0.25)
    assert hdy_over_ows(family=small, **{"family.replace": True}) < 0.75 * population


@pytest.mark.parametrize("decimals", [2, 12])
def test_no_histogram_learns_labels_that_are_unrelated_to_the_scores(decimals):
    def mse(**keys):
        noise = frame(*np.random.default_rng(0).random((2, 100))).round(decimals)
        outcome = simulated(family=noise, **keys, quantifiers=["HDy"], prevalence=[0.1, 0.9], replications=100)
        return ((outcome.values[0, :, 0] - outcome.truths) ** 2).mean()

    assert mse() > 3 * mse(**{"family.replace": True})


def test_chance_differences_between_coarse_votes_shrink():
    def difference(pos, neg):
        shares = np.array([np.bincount((10 * own).round().astype(int), minlength=11) / len(own) for own in (pos, neg)])
        return (np.diff(shares, axis=0) ** 2 / shares.sum(axis=0)).sum()

    files = np.random.default_rng(0).random((8, 2, 100)).round(1)
    assert sum(difference(*smoothed(*own)) for own in files) < sum(difference(*own) for own in files) / 2


def test_a_gap_between_confident_scores_stays_and_so_do_their_errors():
    rng = np.random.default_rng(0)
    pos, neg = (special.expit(rng.normal(np.repeat([sign, -sign], [135, 15]) * 4, 0.8)) for sign in (1, -1))
    smooth_pos, smooth_neg = smoothed(pos, neg)
    assert ((smooth_pos < 0.5).mean(), (smooth_neg > 0.5).mean()) == pytest.approx((0.1, 0.1), abs=0.005)
    assert (np.abs(np.r_[smooth_pos, smooth_neg] - 0.5) < 0.3).mean() < 0.005


def test_the_results_say_how_many_cells_are_smoothed(tmp_path):
    study = run(tmp_path, family=frame(*beta_sample(1, 90, 150)[:2]), prevalence=[0.3, 0.5, 0.9], temperature=[1, 2])
    assert "In 2 of 6 cells the file cannot supply" in closing_table(study.summary)


def test_sets_are_disjoint_where_the_file_supplies_the_cell_and_smooth_elsewhere():
    table = frame(*beta_sample(1, 90, 150)[:2])
    keys = {"family": table, "n_val": 100, "n_test": 50, "quantifiers": ["MS", "Mixed"]}
    for prevalence, from_file in ((0.3, 200), (0.9, 0)):
        batch = draws(**keys, prevalence=prevalence)
        scores = np.hstack([*batch.samples, batch.base])
        assert (len(np.unique(scores)), np.isin(scores, table.score).sum()) == (200, from_file)


def test_a_cells_draws_depend_neither_on_the_grid_nor_on_mixed():
    keys = {"family": frame(*beta_sample(1, 90, 150)[:2]), "n_val": 100, "n_test": 50, "replications": 5}
    shares = [0.3, 0.8, 0.9]  # the file supplies all sets, all but the base sample, and too few
    together = simulated(**keys, prevalence=shares, quantifiers=["MS", "Mixed"])
    assert np.isfinite(together.values).all()
    for place, share in enumerate(shares):
        alone = simulated(**keys, prevalence=share, quantifiers=["MS"])
        np.testing.assert_array_equal(alone.values[0, 0, 0], together.values[0, place, 0])


@pytest.mark.parametrize("distance", [0.5, 2, 8])
@pytest.mark.parametrize("shape", [special.expit, np.exp, np.sinh, lambda z: special.expit(30 * z), lambda z: z**3])
def test_any_shape_keeps_its_auc_and_its_distribution(shape, distance):
    normal = np.random.default_rng(0).normal([[distance / 2], [-distance / 2]], 1, (2, 100))
    classes = np.sort(shape(normal))
    smooth = smoothed(*classes)
    assert area_under_curve(*smooth) == pytest.approx(area_under_curve(*classes), abs=0.03)
    for given_scores, own in zip(classes, smooth, strict=True):
        assert stats.ks_2samp(given_scores, own).statistic < 0.1  # samples of that size differ by as much


def test_real_ties_stay():
    pos, neg, _ = beta_sample(3, 100, 100)
    pos[:30], neg[:2] = 0.7, 0
    smooth_pos, smooth_neg = smoothed(pos, neg)
    assert ((smooth_pos == 0.7).mean(), (smooth_neg == 0).mean()) == pytest.approx((0.3, 0.02), abs=1e-3)
    grades = np.repeat([1.0, 2, 3, 4, 5], [2, 3, 15, 30, 50]), np.repeat([1.0, 2, 3, 4], [60, 30, 9, 1])
    for given_scores, smooth in zip(grades, smoothed(*grades), strict=True):
        np.testing.assert_array_equal(smooth, given_scores.repeat(200))
    assert np.isin(smoothed(pos.round(2), neg.round(2)), np.r_[pos, neg].round(2)).all()


@given(*[st.lists(st.floats(0, 1) | st.floats(-1e6, 1e6), min_size=1, max_size=6)] * 2)
def test_any_scores_give_a_distribution_on_the_same_support(pos, neg):
    classes = smoothed(pos, neg)
    assert np.isfinite(classes).all()
    assert (np.diff(classes) >= 0).all()
    if min(pos + neg) >= 0 and max(pos + neg) <= 1:
        assert 0 <= np.min(classes) <= np.max(classes) <= 1


def test_a_plan_finds_no_size_for_scores_that_say_nothing():
    noise = frame(*np.random.default_rng(0).random((2, 100)))
    keys = {"half_width": 0.15, "prevalence": 0.3, "quantifiers": ["HDy"], "replications": 200, "max_n_val": 4000}
    assert simstudy.plan_validation(validation=noise, **keys, progress=False).n_val.isna().all()
    assert (
        simstudy.plan_validation(validation=noise, **keys, progress=False, **{"family.replace": True})
        .n_val.notna()
        .all()
    )
