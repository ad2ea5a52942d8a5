import numpy as np
import pytest
import xarray as xr
import yaml
from helpers import adjusted_mean, command, design_of, interrupted, run
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import simstudy
from simstudy import figures
from simstudy._results import summary as summaries
from simstudy._scenarios.controls import controls_of
from simstudy._scenarios.streams import uniforms
from simstudy.quantifiers import CC, MS, SCS

PAIR = {"MS": MS(), "SCS": SCS()}
BROKEN = {"sampling": "binomial", "val_sampling": "binomial", "label_noise": 0.1, "drift_pos": 0.3, "temperature": 2}


def controls(replications, **keys):
    design = design_of(**{"prevalence": 0.3, "n_test": 20, "n_val": 30} | keys)
    return controls_of(design.scenario, design.seed, list(design.grid.cells_over(list(design.grid))), replications)


def literal_noise(errors, c):
    """Fit by refitting without each replication. `c` has a row per replication."""

    def beta_of(rows):
        x, y = c[rows] - c[rows].mean(axis=0), errors[rows] - errors[rows].mean()
        return np.linalg.solve(x.T @ x + np.eye(c.shape[1]), x.T @ y)

    def predictors(beta, own):
        return np.stack([own @ beta, (own @ beta) ** 2 - beta @ beta], axis=-1)

    noise = np.empty((len(errors), 2))
    for fold, served in ((np.arange(256), np.s_[256:]), (np.arange(256, 512), np.s_[:256])):
        held_out = np.array([predictors(beta_of(fold[fold != r]), c[r]) for r in fold])
        slopes = np.linalg.lstsq(np.c_[held_out, np.ones(256)], np.c_[errors[fold], errors[fold] ** 2])[0][:2]
        noise[served] = predictors(beta_of(fold), c[served]) @ slopes
    return noise.T


def test_controls_are_the_legendre_sums():
    test, pos, neg = (uniforms(0, name, size, range(5, 8)) for name, size in [("test", 20), ("pos", 15), ("neg", 15)])
    expected = [
        np.sqrt((2 * k + 1) / u.shape[1]) * special.eval_legendre(k, 2 * u - 1).sum(axis=1)
        for u in (test[:, :6], test[:, 6:], pos, neg)
        for k in (1, 2, 3, 4)
    ]
    np.testing.assert_allclose(controls(range(5, 8)).values[0], expected, atol=1e-9)


@pytest.mark.parametrize("keys", [{}, BROKEN, BROKEN | {"prevalence": 0.02}, {"prevalence": 0, "label_noise": 0}])
def test_controls_have_mean_zero_and_unit_variance_where_present(keys):
    (values,), (present,) = controls(range(40_000), **keys)
    assert np.abs(values.mean(axis=1)).max() < 4.5 / 200
    np.testing.assert_allclose(values @ values.T / 40_000, np.diag(present.mean(axis=1)), atol=0.045)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.sets(st.sampled_from([0, 0.01, 0.1, 0.5, 1])), st.sampled_from(["fixed", "binomial"]))
@pytest.mark.slow
def test_a_cells_controls_ignore_the_other_cells(others, sampling):
    shares = sorted({0.3, *others})
    among = controls(range(4), prevalence=shares, sampling=sampling).values[shares.index(0.3)]
    np.testing.assert_array_equal(among, controls(range(4), sampling=sampling).values[0])


def test_measures_match_a_literal_twin(tmp_path):
    study = run(tmp_path, replications=700, quantifiers=PAIR, control_variates=True)
    errors = (study.estimates.estimate.clip(0, 1) - study.estimates.truth).squeeze().values
    c = controls(range(700), prevalence=[0.2, 0.7], n_test=50, n_val=100).values
    noise = np.array([[literal_noise(own, c[cell].T) for own in errors[cell]] for cell in range(2)])
    e, square = errors - noise[:, :, 0], errors**2 - noise[:, :, 1]
    bias, mse = e.mean(axis=-1, keepdims=True), square.mean(axis=-1, keepdims=True)
    terms = {
        "bias": e,
        "mse": square,
        "variance": square - 2 * bias * e + bias**2 + e.var(axis=-1, ddof=1, keepdims=True) / 700,
        "mse_diff": square - square[:, :1],
        "rmse": np.sqrt(mse) + (square - mse) / (2 * np.sqrt(mse)),
        "mae": np.abs(errors),
    }
    found = study.summary.squeeze()
    for name, own in terms.items():
        for variable, values in {name: own, f"overall_{name}": own.mean(axis=0)}.items():
            np.testing.assert_allclose(found[variable], values.mean(axis=-1), rtol=1e-7)
            np.testing.assert_allclose(found[f"{variable}_mcse"], values.std(axis=-1, ddof=1) / 700**0.5, rtol=1e-7)
    ratio = mse / mse[:, :1]
    np.testing.assert_allclose(found.mse_ratio, ratio[..., 0])
    residuals = (square - ratio * square[:, :1]) / mse[:, :1]
    np.testing.assert_allclose(found.mse_ratio_mcse, residuals.std(axis=-1, ddof=1) / 700**0.5, atol=1e-12)
    np.testing.assert_allclose(found.control_variates_gain, (errors**2).var(axis=-1) / square.var(axis=-1))


@pytest.mark.parametrize("keys", [{}, BROKEN])
def test_a_known_mean_is_found_with_less_noise(tmp_path, keys):
    """The mean of uniform scores has a variance that is known exactly, and label noise does not touch it."""
    keys = {key: value for key, value in keys.items() if key not in ("drift_pos", "temperature")}
    family = {"pos": simstudy.families.Uniform(0.4, 1), "neg": simstudy.families.Uniform(0, 0.6)}
    both = {"PCC": simstudy.quantifiers.PCC(), "own": adjusted_mean}
    found = run(tmp_path, replications=1024, family=family, quantifiers=both, control_variates=True, **keys).summary
    pcc, share = found.sel(quantifier="PCC").squeeze(), np.array([0.2, 0.7])
    variance = (0.03 + (0.16 * share * (1 - share) if keys else 0)) / 50
    assert (abs(pcc.bias - (0.3 - 0.6 * share)) < 4 * pcc.bias_mcse).all()
    assert (abs(pcc.variance - variance) < 4 * pcc.variance_mcse).all()
    assert (pcc.control_variates_gain > 10).all()
    assert (found.control_variates_gain.sel(quantifier="own") > 1.5).all()


def sometimes_undefined(val_pos, val_neg, test):
    return np.nan if test[0] < 0.004 else adjusted_mean(val_pos, val_neg, test)


@pytest.mark.slow
def test_undefined_and_constant_estimates_stay_plain(tmp_path):
    labels = {"gaps": sometimes_undefined, "MS": MS(), "never": CC(threshold=2)}
    keys = {"replications": 600, "prevalence": [0.2, 1], "quantifiers": labels, "baseline": "gaps"}
    plain = run(tmp_path, **keys).summary
    found = run(tmp_path, **keys, control_variates=True).summary
    assert found.control_variates_used.squeeze().values.tolist() == [[False, True, False], [True, True, False]]
    for name in ("bias", "variance", "mse", "mse_mcse"):
        assert ((found[name] == plain[name]) == ~found.control_variates_used).all()
    xr.testing.assert_equal(found.mse_ratio.sel(prevalence=0.2), plain.mse_ratio.sel(prevalence=0.2))
    assert "plain values stay for gaps in 1, never in 2" in found.attrs["control_variates_note"]


def own_scenario(rng, *, prevalence, n_test, n_val, val_prevalence):
    return rng.random(n_val), np.arange(n_val) % 2, rng.random(n_test), 0.5


@pytest.mark.parametrize(
    ("keys", "reason"), [({"replications": 511}, "at least 512"), ({"scenario": own_scenario}, "from a family")]
)
@pytest.mark.slow
def test_the_summary_says_where_they_cannot_apply(tmp_path, keys, reason):
    keys = {"replications": 512, "prevalence": 0.5, "quantifiers": {"CC": CC()}} | keys
    plain, found = (run(tmp_path, **keys, control_variates=wanted).summary for wanted in (False, True))
    xr.testing.assert_equal(found[list(plain)], plain)
    assert not found.control_variates_used.any()
    assert reason in found.attrs["control_variates_note"]


@pytest.mark.slow
def test_chunks_and_passes_change_nothing(tmp_path, monkeypatch):
    keys = {"replications": 600, "quantifiers": PAIR, "control_variates": True, "n_test": [20, 30]}
    whole = run(tmp_path / "whole", **keys).summary
    run(tmp_path / "grown", **keys | {"prevalence": 0.7, "replications": 200, "n_test": 30})
    monkeypatch.setattr(summaries, "HELD_BYTES", 0)
    grown = run(tmp_path / "grown", **keys).summary
    by_cell = [name for name in whole if not name.startswith("overall_")]
    xr.testing.assert_equal(whole[by_cell], grown[by_cell])
    xr.testing.assert_allclose(whole, grown, rtol=1e-10, atol=0)


def test_an_unfinished_study_stays_plain(tmp_path):
    interrupted(tmp_path, replications=600, control_variates=True)
    with pytest.warns(UserWarning, match="unfinished"):
        found = simstudy.open_study(tmp_path).summary
    assert not found.control_variates_used.any()


def test_tables_of_a_slice_are_adjusted_too(tmp_path):
    study = run(tmp_path, replications=600, quantifiers=PAIR, control_variates=True)
    table = figures.table(study, ["mse"], prevalence=0.2).to_frame()
    assert np.isclose(
        table.select_dtypes("number"), study.summary.mse.sel(prevalence=0.2, quantifier="MS").item()
    ).any()


@pytest.mark.slow
def test_the_report_command_sharpens_a_stored_folder(tmp_path):
    plain = run(tmp_path, replications=600, quantifiers=PAIR).summary
    done = command(f"study={tmp_path}", "control_variates=true", module="simstudy.report", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "use control variates" in done.stdout
    assert "adjusted by control variates" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert yaml.safe_load((tmp_path / "config.yaml").read_text(encoding="utf-8"))["control_variates"]
    assert (simstudy.open_study(tmp_path).summary.mse_mcse < plain.mse_mcse).all()


@pytest.mark.slow
def test_a_sweep_over_the_key_combines(tmp_path):
    keys = ["replications=512", "quantifiers=[MS]", "figures=false", "theory=false", "output=out"]
    assert command("-m", "control_variates=false,true", *keys, cwd=tmp_path).returncode == 0
    used = simstudy.combine_studies(tmp_path / "out").control_variates_used
    assert used.all([dim for dim in used.dims if dim != "control_variates"]).values.tolist() == [False, True]
