import numpy as np
import pytest
from helpers import beta_sample, estimate, fitted, run
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from simstudy.families import Beta, Empirical, LogitNormal
from simstudy.quantifiers import PACC, EDy, QuantifierWarning
from simstudy.quantifiers._numerics.linear import ClassSpread, LinearEstimate

pytestmark = pytest.mark.filterwarnings("ignore::simstudy.quantifiers.QuantifierWarning")

HARD = {
    "confident": {"pos": LogitNormal(5.41, 3.29), "neg": LogitNormal(-5.41, 3.29)},
    "piled": {"pos": Beta(1, 0.2), "neg": Beta(0.2, 1)},
    "log-normal": {"pos": stats.lognorm(1, scale=5), "neg": stats.lognorm(1)},
    "Cauchy": {"pos": stats.cauchy(3), "neg": stats.cauchy(0)},
    "predictions": {"pos": Empirical([0] + [1] * 19), "neg": Empirical([0] * 97 + [1] * 3)},
}


@pytest.mark.parametrize("name", ["TAC", "SCS", "CS", "OWS", "EDy", "MS"])
@pytest.mark.parametrize("sampling", ["fixed", "binomial"])
def test_an_intervals_width_matches_the_true_spread(name, sampling):
    rng = np.random.default_rng(0)
    shares = rng.binomial(400, 0.3, 600) / 400 if sampling == "binomial" else np.full(600, 0.3)
    samples = [beta_sample(seed, 300, 300, 400, share) for seed, share in enumerate(shares)]
    spread = np.std([estimate(name, *sample) for sample in samples])
    widths = [np.ptp(fitted(name, *sample[:2]).interval(sample[2], sampling=sampling)) for sample in samples[:20]]
    assert np.mean(widths) / (2 * 1.96) == pytest.approx(spread, rel=0.12)


@given(
    st.floats(-0.5, 1.5),
    st.tuples(*[st.floats(0.01, 4)] * 2),
    st.tuples(*[st.integers(2, 500)] * 3),
    st.booleans(),
)
def test_an_interval_holds_every_prevalence_that_its_test_accepts(value, variances, sizes, binomial):
    (n_pos, n_neg, n_test), z = sizes, 1.96
    pos, neg = (ClassSpread(np.array([v]), np.zeros(1), n) for v, n in zip(variances, sizes, strict=False))
    grid = np.arange(-10, 10, 1e-3)
    alpha = grid.clip(0, 1)
    variance = (alpha / n_test + alpha**2 / n_pos) * variances[0] + binomial * alpha * (1 - alpha) / n_test
    variance += ((1 - alpha) / n_test + (1 - alpha) ** 2 / n_neg) * variances[1]
    accepted = grid[(value - grid) ** 2 <= z**2 * variance]
    bounds = LinearEstimate(np.array([value]), pos, neg, n_test).bounds(z, binomial)
    assert bounds.ravel() == pytest.approx([accepted[0], accepted[-1]], abs=2e-3)


@pytest.mark.parametrize("family", HARD)
@pytest.mark.parametrize(("n_val", "val_prevalence"), [(40, 0.5), (200, 0.1), (1000, 0.5)])
@pytest.mark.slow
def test_analytic_intervals_cover_on_hard_scores(tmp_path, family, n_val, val_prevalence):
    labels = ["TAC", "SCS", "CS", "OWS"] + ["PACC"] * (family not in ("log-normal", "Cauchy"))
    sizes = {"prevalence": [0.01, 0.3, 0.9], "n_test": 500, "n_val": n_val, "val_prevalence": val_prevalence}
    summary = run(tmp_path, family=HARD[family], quantifiers=labels, intervals=0.95, replications=500, **sizes).summary
    assert summary.coverage.where(summary.n_ok > 250).min() >= 0.91
    assert summary.n_no_interval.sum() == 0


@pytest.mark.parametrize("family", ["confident", "predictions"])
def test_the_bootstrap_covers_when_validation_holds_few_errors(tmp_path, family):
    settings = {"prevalence": 0.3, "n_test": 200, "n_val": 40, "replications": 100, "intervals": 0.95}
    assert run(tmp_path, family=HARD[family], quantifiers=["TMAX"], **settings).summary.coverage.item() >= 0.88


@pytest.mark.parametrize("name", ["TAC", "PACC", "SCS", "OWS", "TMAX", "MS2", "DyS", "SLD"])
def test_twenty_items_without_error_do_not_prove_a_perfect_classifier(name):
    low, high = fitted(name, np.ones(20), np.zeros(20)).interval(np.repeat([1.0, 0.0], [30, 170]))
    assert low < 0.15 - 0.05  # what a false-positive rate of 6% would give; it shows no error in 29% of such samples
    assert high > 0.15


def test_a_higher_level_gives_a_wider_interval():
    pos, neg, test = beta_sample(0, 20, 20)
    for name in ("TAC", "OWS", "MS2"):
        lows, highs = np.transpose([fitted(name, pos, neg).interval(test, level) for level in (0.5, 0.9, 0.99)])
        assert (np.diff(lows) < 0).all()
        assert (np.diff(highs) > 0).all()


def test_a_single_positive_gives_no_interval():
    with pytest.warns(QuantifierWarning, match="has no interval"):
        assert np.isnan(fitted("TAC", [0.9], [0.1, 0.2]).interval([0.1, 0.9])).all()


@pytest.mark.slow
def test_functions_that_are_fitted_to_a_small_class_still_cover(tmp_path):
    quantifiers = {"isotonic": PACC(calibrate="isotonic"), "EDy": EDy()}
    cell = {"prevalence": [0.01, 0.9], "n_test": 500, "n_val": 200, "val_prevalence": 0.1, "replications": 1000}
    study = run(tmp_path, family=HARD["piled"], quantifiers=quantifiers, intervals=0.95, **cell)
    assert study.summary.coverage.min() > 0.93
