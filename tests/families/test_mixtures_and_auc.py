import numpy as np
import pandas as pd
import pytest
from helpers import command, design_of, draws, run, write
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.metrics import roc_auc_score

import simstudy
from simstudy import InputError
from simstudy.families import Beta, Empirical, Mixture, Normal, Scipy, Uniform, beta_mixture, binormal
from simstudy.families._auc import Tabulated, auc
from simstudy.families._operations import draw

LEVELS = np.r_[1e-12, 1e-6, np.linspace(0.001, 0.999, 200), 1 - 1e-9]


@given(st.lists(st.floats(0.5, 30), min_size=4, max_size=4), st.floats(0, 1))
def test_a_beta_mixtures_quantiles_invert_its_distribution(shapes, weight):
    scores = beta_mixture(*shapes, weight).ppf(LEVELS)
    levels = weight * stats.beta.cdf(scores, *shapes[:2]) + (1 - weight) * stats.beta.cdf(scores, *shapes[2:])
    np.testing.assert_allclose(levels, LEVELS, atol=1e-8)


def test_a_mixture_of_any_families_agrees_with_scipys():
    ours = Mixture([Normal(-30, 0.1), stats.uniform(0, 2), stats.Normal(mu=1, sigma=5)], [0.25, 0.5, 0.25])
    parts = [stats.Normal(mu=-30, sigma=0.1), stats.Uniform(a=0, b=2), stats.Normal(mu=1, sigma=5)]
    theirs = stats.Mixture(parts, weights=[0.25, 0.5, 0.25])
    scores = draw(ours, LEVELS)
    np.testing.assert_allclose(theirs.cdf(scores), LEVELS, atol=1e-9)
    np.testing.assert_allclose(ours.pdf(scores), theirs.pdf(scores))
    np.testing.assert_allclose(ours.logpdf(scores), theirs.logpdf(scores))


def test_piles_are_drawn_exactly():
    scores = draw(Mixture([Beta(2, 2), Empirical([0, 0.5, 1])], [0.7, 0.3]), (np.arange(10_000) + 0.5) / 10_000)
    assert [(scores == pile).sum() for pile in (0, 0.5, 1)] == [1000] * 3
    assert (np.diff(scores) >= 0).all()


@pytest.mark.parametrize("weights", [[0.5, 0.6], [1], [1.5, -0.5], ["a", "b"]])
def test_weights_must_be_shares(weights):
    with pytest.raises(InputError, match="weights="):
        Mixture([Beta(1, 2), Beta(2, 1)], weights)


def test_binormal_scores_are_posteriors():
    scores = np.linspace(0.01, 0.99, 9)
    pos, neg = (binormal(0.83, positive).pdf(scores) for positive in (True, False))
    np.testing.assert_allclose(pos / (pos + neg), scores)


@pytest.mark.parametrize(
    ("pos", "neg", "exact"),
    [
        (binormal(0.83, True), binormal(0.83, False), 0.83),
        (Normal(1, 0.01), Normal(0, 3), special.ndtr(1 / np.hypot(0.01, 3))),
        (Uniform(0.4, 1), Uniform(0, 0.6), 17 / 18),
        (Beta(0.3, 1), Beta(0.1, 1), 0.75),
        (Scipy("cauchy", loc=2), Scipy("cauchy"), 0.75),
        (Mixture([Uniform(0, 1), Empirical([1])]), Mixture([Uniform(0, 1), Empirical([1])], [0.8, 0.2]), 0.65),
    ],
)
def test_the_auc_of_families(pos, neg, exact):
    assert auc(Tabulated(pos), Tabulated(neg)) == pytest.approx(exact, abs=1e-5)


def test_a_summary_has_the_auc_before_any_distortion(tmp_path):
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(
        {"score": np.r_[rng.beta(4, 2, 70), rng.beta(2, 4, 50)].round(1), "label": [1] * 70 + [0] * 50}
    )
    summary = run(tmp_path, family=scores, round_to=1, quantifiers=["CC"]).summary
    assert summary.auc == pytest.approx(roc_auc_score(scores.label, scores.score), abs=1e-6)


def test_a_parameter_named_auc_that_is_none_gets_a_warning():
    def shifted(auc, side):
        return Normal(auc if side == "right" else -auc, 1)

    family = {"_target_": shifted, "auc": [0.6, 0.9], "pos": {"side": "right"}, "neg": {"side": "left"}}
    with pytest.warns(UserWarning, match=r"family\.auc=0\.6 gives classes with an AUC of 0\.802") as shown:
        design_of("auc_grid")
        design_of(family=family)
    assert len(shown) == 1


def test_a_parameter_that_both_classes_share(tmp_path, own_modules):
    write(tmp_path / "own.py", "from scipy import stats\ndef bump(centre, spread): return stats.norm(centre, spread)")
    block = "_target_: own.bump\nspread: [1, 2]\npos: {centre: {tie: spread, offset: 1}}\nneg: {centre: [0, 1]}"
    write(tmp_path / "family" / "bump.yaml", block)
    run(tmp_path / "out", config_dir=tmp_path, family="bump", quantifiers=["CC"])
    study = simstudy.open_study(tmp_path / "out", trust=True)
    summary = study.summary
    assert summary.auc.dims == ("spread", "neg_centre")
    exact = special.ndtr((summary.pos_centre - summary.neg_centre) / summary.spread / np.sqrt(2))
    np.testing.assert_allclose(summary.auc, exact, atol=1e-6)
    narrow, wide = (study.replay(1, prevalence=0.2, spread=spread, neg_centre=0).val_neg for spread in (1, 2))
    np.testing.assert_allclose(wide, 2 * narrow, atol=1e-7)


def test_a_built_in_familys_parameter_can_be_shared():
    shared = {"family": "normal", "family.sd": 2, "family.pos.sd": None, "family.neg.sd": None}
    assert design_of(**shared).grid["sd"] == (2,)
    np.testing.assert_array_equal(
        draws(**shared).test, draws(family="normal", **{"family.pos.sd": 2, "family.neg.sd": 2}).test
    )


@pytest.mark.slow
def test_joined_runs_keep_their_own_auc(tmp_path):
    small = ("replications=5", "prevalence=0.3", "theory=false", "figures=false")
    assert command("-m", "family=normal,binormal", "output=a", *small, cwd=tmp_path).returncode == 0
    areas = simstudy.combine_studies(tmp_path / "a").auc
    np.testing.assert_allclose(
        areas.sel(family=["binormal", "normal"]).squeeze(), [0.9, special.ndtr(0.5**0.5)], atol=1e-6
    )
    assert command("-m", "family=binormal", "family.auc=0.7,0.8", "output=b", *small, cwd=tmp_path).returncode == 0
    assert simstudy.combine_studies(tmp_path / "b").mse.auc.values.tolist() == [0.7, 0.8]
