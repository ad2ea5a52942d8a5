"""Noise does not count as bias, and bias does not count as variance."""

import numpy as np
import pytest
import xarray as xr
from helpers import run
from scipy import stats
from summed import cell_measures, unclipped_sums

from simstudy import figures
from simstudy._results import summary as summary_module
from simstudy._results.study import reader_of
from simstudy._results.wording import closing_table


def drawn_shares(rng, *, prevalence, n_test, n_val, val_prevalence, spread):
    labels = np.arange(n_val) % 2
    test_labels = rng.random(n_test) < prevalence + spread * rng.uniform(-1, 1)
    return rng.normal(labels, 1), labels, rng.normal(test_labels, 1), test_labels.mean()


def literal_terms(errors, shares):
    """Return each defined replication's squared residual, and its error with the sign of the other half's fit."""
    is_even, is_defined = np.arange(len(errors)) % 2 == 0, ~np.isnan(errors)
    predictors = np.column_stack([np.ones(len(errors)), shares])

    def fit(rows):
        return predictors @ np.linalg.lstsq(predictors[rows & is_defined], errors[rows & is_defined])[0]

    count = is_defined.sum()
    residuals = (errors - fit(is_defined)) ** 2 * count / (count - predictors.shape[1])
    signs = np.sign(np.where(is_even, fit(~is_even), fit(is_even)))
    return {"variance": residuals[is_defined], "abs_bias": (signs * errors)[is_defined]}


@pytest.fixture(scope="module")
def uniform(tmp_path_factory):
    keys = {"scenario": "gaussian", "prevalence": "uniform", "quantifiers": ["CC", "ACC"], "theory": True}
    return run(tmp_path_factory.mktemp("uniform"), **keys, n_val=9, n_test=250, replications=600)


@pytest.mark.parametrize("label", ["CC", "ACC"])
def test_random_shares_follow_the_literal_regression(uniform, label):
    cube, summary = (own.sel(quantifier=label).squeeze() for own in (uniform.estimates.load(), uniform.summary))
    assert (summary.n_undefined > 0) == (label == "ACC")
    by_class = [literal_terms(own, cube.truth.values[:, 1:]) for own in (cube.estimate - cube.truth).values.T]
    for name in ("variance", "abs_bias"):
        terms = np.array([own[name] for own in by_class])
        assert summary[name].values == pytest.approx(terms.mean(axis=1))
        assert summary[f"{name}_mcse"].values == pytest.approx(stats.sem(terms, axis=1))
        overall = [summary[f"overall_{name}{part}"].item() for part in ("", "_mcse")]
        assert overall == pytest.approx([terms.mean(), stats.sem(terms.mean(axis=0))])


def test_counting_has_the_bias_and_the_variance_that_theory_gives_it(uniform):
    summary = uniform.summary.sel(quantifier="CC").squeeze()
    assert (abs(summary.variance - summary.variance_theory) < 4 * summary.variance_mcse).all()
    assert abs(summary.mse - summary.mse_theory) < 4 * summary.mse_mcse
    # Each class keeps a share `right` of its items, and gets half of what the others lose.
    right = stats.norm.expect(lambda z: stats.norm.cdf(z + 1.5) ** 2)
    expected = 1.5 * (1 - right) * stats.beta(1, 2).expect(lambda share: abs(share - 1 / 3))
    assert abs(summary.overall_abs_bias - expected) < 4 * summary.overall_abs_bias_mcse < 0.01


def test_tables_and_figures_show_that_split(uniform):
    own = uniform.summary.sel(quantifier="CC").squeeze()
    of_one_class = figures.table(uniform, ["abs_bias", "variance"], category=1, quantifiers=["CC"])
    assert of_one_class.to_frame().value.tolist()[:2] == pytest.approx([own.abs_bias[1].item(), own.variance[1].item()])
    assert "by a linear regression" in of_one_class.caption
    variance, bias = (bar.get_width() for bar in figures.mse_split(uniform, quantifiers=["CC"]).axes[0].patches)
    assert variance / (variance + bias) == pytest.approx(own.overall_variance / own.overall_mse)


def test_reading_twice_changes_nothing(uniform, monkeypatch):
    once = reader_of(uniform).summary()
    monkeypatch.setattr(summary_module, "HELD_BYTES", 0)
    xr.testing.assert_allclose(reader_of(uniform).summary(), once, rtol=1e-12)


def test_too_few_replications_give_no_split_and_say_why(tmp_path):
    summary = run(tmp_path, scenario="gaussian", prevalence="uniform", quantifiers=["CC"], replications=3).summary
    assert summary.variance.isnull().all() and summary.abs_bias.isnull().all() and summary.mse.notnull().all()
    assert "more estimates in a cell than there are classes" in closing_table(summary)


def test_a_users_scenario_is_regressed_only_where_it_draws_its_shares(tmp_path):
    scenario = {"_target_": drawn_shares, "spread": [0, 0.4]}
    study = run(tmp_path, scenario=scenario, prevalence=0.5, quantifiers=["CC"], replications=200)
    cube, summary = study.estimates.load().squeeze(), study.summary.squeeze()
    errors = (cube.estimate - cube.truth).values
    assert summary.random_shares.values.tolist() == [False, True]
    expected = [errors[0].var(ddof=1), literal_terms(errors[1], cube.truth.values[1])["variance"].mean()]
    assert summary.variance.values == pytest.approx(expected)


@pytest.mark.parametrize("bias, least, most", [(0, 0, 0.08), (-0.5, 1, 1)])
def test_the_absolute_bias_is_significant_only_where_there_is_one(bias, least, most):
    errors = np.random.default_rng(0).normal(bias, 1, (1, 2000, 1, 200))
    measures = cell_measures(unclipped_sums(errors[0], np.ones((2000, 1, 200), np.uint8), truth=0))
    even, odd = errors[0, ..., ::2].mean(axis=-1), errors[0, ..., 1::2].mean(axis=-1)
    np.testing.assert_allclose(measures["abs_bias"], (np.sign(odd) * even + np.sign(even) * odd) / 2, atol=1e-12)
    assert least <= np.mean(measures["abs_bias"] > 1.96 * measures["abs_bias_mcse"]) <= most
    assert measures["abs_bias"].mean() == pytest.approx(abs(bias), abs=0.01)


def test_an_unbiased_method_is_not_found_biased_over_many_cells(tmp_path):
    keys = {"quantifiers": {"TAC": {"_target_": "TAC", "rates": "known"}}, "n_test": list(range(20, 60)), "clip": False}
    summary = run(tmp_path, **keys, replications=200).summary
    assert 0 <= summary.overall_abs_bias < 3 * summary.overall_abs_bias_mcse < abs(summary.bias).mean()
