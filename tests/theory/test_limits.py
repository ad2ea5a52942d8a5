"""The large-sample limit under broken assumptions, against closed forms and against simulation."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from scipy import integrate, optimize, special, stats

import simstudy
from simstudy.quantifiers import CS, MS, SCS, TAC
from simstudy.theory._limiting_curves import normal_shares

ALPHA, DRIFT_POS, DRIFT_NEG = 0.3, -0.4, 0.25
NORMAL = {"family": "normal", "family.pos.mean": 2, "prevalence": ALPHA}
STEPS = {"rates": "empirical", "counts": "empirical"}
SWEEPS = {"TAC": TAC(), "MS": MS(), "SCS": SCS(**STEPS), "CS": CS(**STEPS)}


def closed_forms_under_drift():
    """Return the limits of `SWEEPS` for N(2, 1) and N(0, 1)."""
    pos, neg = stats.norm(2 + DRIFT_POS), stats.norm(DRIFT_NEG)

    def gap(t):
        return stats.norm.sf(t, 2) - stats.norm.sf(t)

    def adjusted(t):
        return (ALPHA * pos.sf(t) + (1 - ALPHA) * neg.sf(t) - stats.norm.sf(t)) / gap(t)

    low = optimize.brentq(lambda t: gap(t) - 0.25, -5, 1)
    t = np.linspace(low, 2 - low, 20_001)
    density = ALPHA * pos.pdf(t) + (1 - ALPHA) * neg.pdf(t)
    median = np.quantile(adjusted(t), 0.5, weights=density, method="inverted_cdf")
    weighted = integrate.simpson(adjusted(t) * density) / integrate.simpson(density)
    return [adjusted(0.5), median, integrate.simpson(adjusted(t), x=t) / np.ptp(t), weighted]


@pytest.mark.parametrize(
    ("distortion", "limits"),
    [
        ({"drift_pos": DRIFT_POS, "drift_neg": DRIFT_NEG}, closed_forms_under_drift()),
        ({"label_noise": 0.15}, [(ALPHA - 0.15) / (1 - 2 * 0.15)] * 4),
    ],
    ids=["drift", "label noise"],
)
def test_simulation_and_theory_match_the_closed_forms(distortion, limits):
    settings = NORMAL | distortion | {"n_val": 20_000, "n_test": 10_000, "quantifiers": SWEEPS}
    estimates = simulated(**settings, replications=200).values[0, 0]
    standard_errors = estimates.std(axis=1) / np.sqrt(200)
    assert (np.abs(estimates.mean(axis=1) - limits) < 4 * standard_errors).all()
    assert (np.abs(np.subtract(limits, ALPHA)) > 20 * standard_errors).all()

    theory = simstudy.predict_study(**settings).squeeze()
    np.testing.assert_allclose(theory.bias_theory + ALPHA, limits, atol=1e-4)
    assert theory.variance_theory.isnull().all()
    assert theory.variance_bound.isnull().all()
    assert "drift or label noise" in theory.attrs["theory_reasons"]


@pytest.mark.parametrize(
    "settings",
    [
        {"drift_pos": 0.3, "label_noise": 0.1, "temperature": 1.5, "val_prevalence": 0.3},
        {
            "family": "scipy",
            "family.name": "t",
            "family.pos": {"df": 4, "loc": 2.5},
            "family.neg.df": 4,
            "drift_neg": 0.3,
        },
        {"family": "binormal", "drift_neg": -0.3, "round_to": 0.2},
    ],
    ids=["beta", "heavy tails", "tied"],
)
@pytest.mark.slow
def test_every_quantifier_tends_to_its_limit(settings):
    settings = settings | {"prevalence": ALPHA, "n_val": 40_000, "n_test": 20_000, "quantifiers": "all"}
    theory = simstudy.predict_study(**settings).bias_theory.squeeze().values
    errors = simulated(**settings, replications=16).values[0, 0] - ALPHA
    known = ~np.isnan(theory)
    assert known.sum() >= 15
    # The further 0.003 is for biases that vanish with the samples, such as those of smoothing.
    allowed = 0.003 + 4 * errors[known].std(axis=1) / np.sqrt(16)
    assert (np.abs(errors[known].mean(axis=1) - theory[known]) < allowed).all()


@pytest.mark.parametrize(
    "tied",
    [{"round_to": 0.1}, {"family": pd.DataFrame({"score": [0.9, 0.6, 0.7, 0.1] * 4, "label": [1, 1, 0, 0] * 4})}],
)
def test_kernels_have_no_limit_on_tied_scores(tied):
    settings = tied | {"label_noise": 0.1, "prevalence": ALPHA, "n_test": 20_000, "n_val": 20_000}
    theory = simstudy.predict_study(**settings, quantifiers=SWEEPS | {"kernel": SCS()})
    tac, ms, scs, cs, kernel = theory.bias_theory.values.ravel()
    np.testing.assert_allclose([tac, ms, scs, kernel], [-0.05, -0.05, -0.05, np.nan])
    # CS takes the count halfway through a pile and the rates before it, so it has a bias of its own.
    errors = simulated(**settings, quantifiers={"CS": SWEEPS["CS"]}, replications=30).values.ravel() - ALPHA
    assert errors.mean() == pytest.approx(cs, abs=4 * errors.std() / np.sqrt(30))
    assert any("tied scores" in reason for reason in json.loads(theory.attrs["theory_reasons"])["kernel"])


@pytest.mark.parametrize("step", [0.1, 0.25])
def test_there_is_no_limit_where_two_thresholds_are_equally_good(step):
    """Symmetric classes, rounded, have two best thresholds. Chance picks one, and under drift they disagree."""
    settings = {"family": "binormal", "round_to": step, "prevalence": 0.2, "quantifiers": ["TX", "TMAX", "TAC"]}
    theory = simstudy.predict_study(**settings, drift_neg=[0, 0.5])
    assert theory.bias_theory.isnull().squeeze().values.tolist() == [[False] * 3, [True, True, False]]
    assert "does not settle" in theory.attrs["theory_reasons"]


def test_neutral_cells_keep_the_ideal_theory_and_the_medians_get_their_limit():
    ideal = simstudy.predict_study(prevalence=ALPHA).squeeze()
    neutral = simstudy.predict_study(prevalence=ALPHA, drift_pos=[0, 1]).sel(drift_pos=0).squeeze()
    np.testing.assert_array_equal(neutral.variance_theory, ideal.variance_theory)
    np.testing.assert_array_equal(neutral.bias_theory, ideal.bias_theory.fillna(0))


def test_there_is_no_limit_where_noise_leaves_no_region():
    theory = simstudy.predict_study(prevalence=ALPHA, label_noise=0.4, quantifiers=["MS"])
    assert theory.bias_theory.isnull().all()
    assert "in the limit, no threshold has a gap" in theory.attrs["theory_reasons"]


@pytest.mark.parametrize("settings", [{"temperature": 0.6}, {"val_sampling": "binomial"}])
def test_variances_follow_where_prior_shift_still_holds(settings):
    labels = {
        "PACC": simstudy.quantifiers.PACC(),
        "Calibration": simstudy.quantifiers.Calibration(),
        "SCS": SCS(**STEPS),
    }
    settings = settings | {"prevalence": ALPHA, "n_val": 500, "quantifiers": labels}
    variances = simulated(**settings, replications=6000).values[0, 0].var(axis=1)
    np.testing.assert_allclose(simstudy.predict_study(**settings).variance_theory.squeeze(), variances, rtol=0.08)


def test_the_tabulated_normal_distribution():
    rng = np.random.default_rng(0)
    means, deviations, thresholds = (
        rng.normal(size=300),
        rng.uniform(0.01, 2, 300),
        np.r_[rng.normal(size=50), -np.inf, np.inf],
    )
    expected = special.ndtr((means - thresholds[:, None]) / deviations)
    np.testing.assert_allclose(normal_shares(means, deviations, thresholds), expected, rtol=0, atol=1e-12)
