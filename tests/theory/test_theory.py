import itertools

import numpy as np
import pytest
from helpers import reference, run, slow
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import simstudy
from simstudy import theory
from simstudy.families import Beta, Family, Normal, Scipy, Uniform
from simstudy.quantifiers import (
    CC,
    CS,
    FMM,
    MS,
    MS2,
    OWS,
    PACC,
    SCS,
    SLD,
    SORD,
    T50,
    TAC,
    TMAX,
    TX,
    Calibration,
    EDy,
    Mixed,
)

STEPS = SCS(rates="empirical", counts="empirical")
CELL = {"prevalence": 0.3, "n_test": 200, "n_val": 1000}


@pytest.mark.parametrize("case", reference("theory"))
def test_reference_values(case):
    family = {"normal": Normal, "uniform": Uniform, "beta": Beta}[case["family"]]
    classes, cell = (family(**case["pos"]), family(**case["neg"])), {key: case[key] for key in CELL}
    assert theory.region(*classes)[:2] == pytest.approx((case["lower"], case["upper"]), abs=2e-4)
    assert theory.predict(STEPS, *classes, **cell).variance == pytest.approx(case["scs_variance"], rel=1e-3)
    assert theory.variance_bound(*classes, **cell).value == pytest.approx(case["bound"], rel=1e-3)


@given(st.floats(-1, 2), st.floats(0.05, 3), st.floats(0.05, 0.9))
def test_uniform_closed_forms_agree_with_the_integrals(low, width, min_gap):
    closed, general = (Uniform(low, low + width), Uniform(0, 1)), (stats.uniform(low, width), stats.uniform())
    assert theory.region(*closed, min_gap)[:2] == pytest.approx(
        theory.region(*general, min_gap)[:2], abs=1e-8, nan_ok=True
    )
    sweep = SCS(rates="known", counts="empirical", min_gap=min_gap)
    expected = theory.predict(sweep, *general, **CELL).variance
    assert theory.predict(sweep, *closed, **CELL).variance == pytest.approx(expected, rel=1e-3, abs=1e-9, nan_ok=True)


def test_the_optimal_gap_is_optimal_and_above_the_bound():
    classes = Normal(1, 0.5), Normal(0, 1.5)

    def variance(gap):
        return theory.predict(SCS(rates="empirical", counts="empirical", min_gap=gap), *classes, **CELL).variance

    best = variance(theory.optimal_gap(*classes, **CELL).value)
    assert best == variance("optimal") <= min(map(variance, np.arange(0.02, 0.45, 0.01))) * (1 + 1e-4)
    assert theory.variance_bound(*classes, **CELL).value < best


def test_ows_with_the_true_ratio_attains_the_bound():
    classes = Beta(4, 2), Beta(2, 6)
    assert theory.predict(OWS(calibrate="known"), *classes, **CELL).variance == pytest.approx(
        theory.variance_bound(*classes, **CELL).value, rel=1e-3
    )


def test_the_bound_at_a_prevalence_of_zero():
    cell = {"prevalence": 0, "n_test": 100}
    assert theory.variance_bound(Normal(1, 1), Normal(0, 1), **cell).value == pytest.approx(0.01 / (np.e - 1), rel=1e-3)
    for a, b in itertools.product([3, 4, 6, 9], [4, 6, 9]):  # the integral is infinite
        assert theory.variance_bound(Beta(a, 2), Beta(2, b), **cell).value == 0, (a, b)
        assert theory.variance_bound(Beta(b, 2), Beta(2, a), prevalence=1, n_test=100).value == 0, (a, b)
    exact = special.beta(4, 1) * special.beta(2, 3) / special.beta(3, 2) ** 2 - 1
    assert theory.variance_bound(Beta(3, 2), Beta(2, 3), **cell).value == pytest.approx(0.01 / exact, rel=2e-3)


def test_no_theory_is_nan_with_a_reason():
    same, apart = (Beta(2, 2), Beta(2, 2)), (Normal(2, 1), Normal(0, 1))
    results = {
        "no threshold": [theory.region(*same), theory.predict(MS(), *same, **CELL), theory.optimal_gap(*same, **CELL)],
        "do not differ": [theory.variance_bound(*same, **CELL)],
        "does not converge": [theory.predict(SCS(), Scipy("cauchy", loc=3), Scipy("cauchy"), **CELL)],
        "no theory": [theory.predict(SLD(calibrate="beta"), *apart, **CELL)],
        "own family": [theory.predict(SCS(rates="normal"), Beta(4, 2), Beta(2, 4), **CELL)],
    }
    for reason, found in results.items():
        assert all(np.isnan(result[0]) and reason in result.reason for result in found), reason


@pytest.mark.parametrize(
    ("quantifier", "classes", "n_val", "reason"),
    [
        (CS(), (Beta(1, 0.2), Beta(0.2, 1)), 1000, "piled"),
        (PACC(calibrate="beta"), (Scipy("cauchy", loc=3), Scipy("cauchy")), 1000, "no variance"),
        (TAC(), (Normal(0.8, 1), Normal(0.2, 1)), 100, "denominator"),
        (STEPS, (Normal(0.66, 1), Normal(0, 1)), 200, "mostly chance"),
    ],
)
def test_theory_is_withheld_where_its_assumptions_fail(quantifier, classes, n_val, reason):
    predicted = theory.predict(quantifier, *classes, **CELL | {"n_val": n_val})
    assert np.isnan(predicted.variance)
    assert reason in predicted.reason


def test_ows_is_predicted_on_cauchy_scores(tmp_path):
    settings = {"family": AWKWARD["heavy tails"], "quantifiers": ["OWS"], "replications": 2000}
    summary = run(tmp_path, **CELL, **settings, clip=False, theory=True).summary
    np.testing.assert_allclose(summary.variance_theory, summary.variance, rtol=0.15)


def test_the_matching_methods_theory_meets_simulation(tmp_path):
    settings = {"prevalence": [0.1, 0.6], "n_test": 250, "n_val": 1000, "replications": 4000, "clip": False}
    summary = run(tmp_path, quantifiers=["SORD", "FMM", "EDy", "FM"], theory=True, **settings).summary
    np.testing.assert_allclose(summary.variance_theory, summary.variance, rtol=0.08)


@pytest.mark.slow
def test_edys_bias_from_a_small_class(tmp_path):
    settings = {"prevalence": 0.9, "n_val": 200, "val_prevalence": 0.15, "replications": 4000, "clip": False}
    family = {"pos": Normal(0.5, 2), "neg": Normal(0, 0.7)}
    summary = run(tmp_path, family=family, quantifiers=["EDy"], theory=True, n_test=250, **settings).summary
    assert summary.bias_theory.item() < -10 * summary.bias_mcse.item()
    assert summary.bias_theory.item() == pytest.approx(summary.bias.item(), rel=0.2)


def test_widths_have_no_theory_on_heavy_tails():
    classes = stats.cauchy(3), stats.cauchy(0)
    assert all("no variance" in theory.predict(own, *classes, **CELL).reason for own in (SORD(), EDy()))
    assert theory.predict(FMM(), *classes, **CELL).variance > theory.variance_bound(*classes, **CELL).value


def test_weights_sum_to_one():
    weights = theory.sweep_weights(Beta(4, 2), Beta(2, 4), **CELL)
    for name in ("MS", "CS", "SCS", "SORD", "FMM", "EDy", "optimal"):
        assert np.trapezoid(weights[name], weights["threshold"]) == pytest.approx(1, abs=0.01)


class TwoBumps(Family):
    def __init__(self, first):
        self.corners = first + np.array([0, 0.2, 0.5, 0.7]), [0, 0.5, 0.5, 1]

    def cdf(self, x):
        return np.interp(x, *self.corners)

    def pdf(self, x):
        return (self.cdf(x + 1e-9) - self.cdf(x - 1e-9)) / 2e-9

    def ppf(self, u):
        return np.interp(u, *self.corners[::-1])


KNOWN = {"SCS": SCS(rates="known", counts="empirical"), "TAC": TAC(rates="known", threshold=0.7), "CC": CC()}
AWKWARD = {
    "infinite densities": {"pos": Beta(2, 0.3), "neg": Beta(0.4, 2)},
    "disjoint": {"pos": Uniform(0.6, 1), "neg": Uniform(0, 0.3)},
    "two parts": {"_target_": TwoBumps, "pos": {"first": 0.25}, "neg": {"first": 0}},
    "heavy tails": {"_target_": Scipy, "name": "cauchy", "pos": {"loc": 3}, "neg": {}},
}


@pytest.mark.parametrize("sampling", ["fixed", slow("binomial")])
@pytest.mark.parametrize("family", AWKWARD)
def test_where_theory_is_exact_simulation_agrees(tmp_path, family, sampling):
    settings = {"family": AWKWARD[family], "quantifiers": KNOWN, "sampling": sampling, "replications": 20_000}
    summary = run(tmp_path, **settings, clip=False, theory=True).summary
    for measure in ("bias", "variance"):
        assert (abs(summary[measure] - summary[f"{measure}_theory"]) <= 4 * summary[f"{measure}_mcse"] + 1e-9).all()


def test_a_region_in_two_parts():
    assert np.ravel(theory.region(TwoBumps(0.25), TwoBumps(0)).parts) == pytest.approx([0.1, 0.35, 0.6, 0.85])


@pytest.mark.parametrize("sampling", ["fixed", "binomial"])
@pytest.mark.slow
def test_first_order_theory_holds_in_large_samples(tmp_path, sampling):
    quantifiers = [
        TAC(),
        TX(),
        T50(),
        TMAX(rates="beta"),
        MS(),
        MS2(),
        SCS(),
        CS(),
        PACC(),
        OWS(),
        Calibration(),
        Mixed(),
    ]
    quantifiers += [
        SCS(rates="beta", counts="empirical"),
        CS(boundary="reflect", kernel="epanechnikov"),
        TAC(rates="kernel"),
    ]
    cell = {"prevalence": 0.2, "n_test": 1000, "n_val": 1000, "val_prevalence": 0.4, "sampling": sampling}
    summary = run(tmp_path, **cell, quantifiers=quantifiers, replications=10_000, clip=False, theory=True).summary
    np.testing.assert_allclose(summary.variance_theory, summary.variance, rtol=0.08)
    predicted = summary.drop_sel(quantifier=["MS", "MS2"])
    assert (abs(predicted.bias - predicted.bias_theory) < 0.1 * np.sqrt(predicted.variance)).all()


def test_the_smoothing_bias_of_the_second_reference_cell():
    predicted = theory.predict(SCS(), Beta(9, 2), Beta(2, 3), prevalence=0.9, n_test=100, n_val=1000)
    assert predicted.bias == pytest.approx(reference("beta_cells")[1]["results"]["SCS"]["bias"], abs=0.001)


def test_a_grid_is_predicted_without_writing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cube = simstudy.predict_study("smoke")
    alone = theory.predict(MS(), Beta(6, 2), Beta(2, 4), prevalence=0.9, n_test=100, n_val=200)
    assert cube.variance_theory.sel(quantifier="MS", pos_a=6, prevalence=0.9).item() == alone.variance
    assert not list(tmp_path.iterdir())
