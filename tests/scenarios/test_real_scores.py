import numpy as np
import pytest
import twins
from helpers import assert_same_estimates, beta_sample, labelled, normal_sample, run, score_file

import simstudy
from simstudy import InputError
from simstudy.quantifiers import MS


def from_file(output, path, **settings):
    return run(output, family="empirical", **{"family.file": str(path)}, **settings)


@pytest.mark.slow
def test_the_study_keeps_its_own_copy(tmp_path):
    pos, neg, _ = beta_sample(0)
    path = score_file(tmp_path / "my scores é.csv", pos, neg)
    whole = from_file(tmp_path / "whole", path, replications=60)
    from_file(tmp_path / "grown", path)
    path.unlink()
    assert_same_estimates(whole, from_file(tmp_path / "grown", path, replications=60))
    study = simstudy.open_study(tmp_path / "grown")
    disjoint = study.replay(5, prevalence=0.7)
    assert set(disjoint.val_pos) <= set(pos)
    assert np.isin(disjoint.test, pos).sum() == 35
    smoothed = study.replay(5, prevalence=0.2)  # which takes 90 negatives, and the file has 80
    assert set(smoothed.val_pos).isdisjoint(pos)
    stored = study.estimates.estimate.sel(replication=5, prevalence=0.2, quantifier="MS").values.item()
    refitted = MS().fit_scores(*labelled(smoothed.val_pos, smoothed.val_neg))
    assert refitted.aggregate(smoothed.test) == pytest.approx(stored)
    with pytest.raises(InputError, match=r"family.pos \(scores\)"):
        from_file(tmp_path / "grown", score_file(path, pos[1:], neg))


@pytest.mark.parametrize("sampling", ["fixed", "binomial"])
@pytest.mark.slow
def test_without_replacement_all_sets_are_disjoint(tmp_path, sampling):
    path = score_file(tmp_path / "scores.csv", *beta_sample(1, 150, 150)[:2])
    settings = {"family.replace": False, "sampling": sampling, "quantifiers": ["MS", "Mixed"]}
    study = from_file(tmp_path / "grid", path, **settings)
    draws = study.replay(3, prevalence=0.7)
    assert len(np.unique(np.r_[draws.val_pos, draws.val_neg, draws.test, draws.base])) == 200
    assert_same_estimates(
        from_file(tmp_path / "cell", path, **settings | {"quantifiers": ["MS"]}, prevalence=0.7), study
    )
    with pytest.raises(InputError, match="the file has 150"):
        from_file(tmp_path / "large", path, **settings, n_test=200)


def test_a_small_forests_scores_give_the_defined_values(tmp_path):
    path = score_file(
        tmp_path / "forest.csv", *(np.clip(1.4 * s - 0.2, 0, 1).round(1) for s in beta_sample(2, 100, 100)[:2])
    )
    study = from_file(tmp_path / "out", path, quantifiers="all")
    draws, stored = (
        study.replay(0, prevalence=0.2),
        study.estimates.estimate.sel(replication=0, prevalence=0.2).squeeze(),
    )
    assert {0, 1} <= {*draws.val_pos, *draws.val_neg}
    assert (study.summary.n_undefined == 0).all()
    for name, twin in (twins.EXACT | twins.NUMERICAL).items():
        assert float(stored.sel(quantifier=name)) == pytest.approx(
            twin(draws.val_pos, draws.val_neg, draws.test), abs=1e-6
        )


def test_margins_get_the_quantifiers_that_suit_them(tmp_path):
    path = score_file(tmp_path / "margins.csv", *normal_sample(3)[:2])
    with pytest.warns(UserWarning, match="Left out.*PCC, PACC, SLD"):
        summary = from_file(tmp_path / "out", path, quantifiers="all").summary
    assert "SLD beta" in summary.quantifier
    assert (summary.n_ok == 40).all()


def test_the_copy_does_not_stand_in_for_another_column(tmp_path):
    path = score_file(tmp_path / "scores.csv", *beta_sample(0)[:2])
    from_file(tmp_path / "out", path)
    path.unlink()
    for key, value in {"score_column": "other", "label_column": "truth", "pos_label": 0}.items():
        with pytest.raises(InputError, match=f"is gone, and the copy .* was read with {key}="):
            from_file(tmp_path / "out", path, **{f"family.{key}": value})
