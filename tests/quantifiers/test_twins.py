from types import SimpleNamespace

import numpy as np
import pytest
import twins
from helpers import beta_sample, estimate, normal_sample
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

tied = st.lists(st.integers(0, 10).map(lambda k: k / 10), min_size=1, max_size=25)


def close(expected, tolerance):
    return pytest.approx(expected, abs=tolerance, nan_ok=True)


@pytest.mark.parametrize("name", twins.EXACT)
@given(tied, tied, tied)
def test_exact_methods_on_ties(name, pos, neg, test):
    assert estimate(name, pos, neg, test) == close(twins.EXACT[name](pos, neg, test), 1e-9)


@pytest.mark.parametrize("name", twins.NUMERICAL)
@given(tied, tied, tied)
def test_optimising_methods_on_ties(name, pos, neg, test):
    assert estimate(name, pos, neg, test) == close(twins.NUMERICAL[name](pos, neg, test), 1e-6)


@given(tied, tied, tied, tied)
def test_mixed_on_ties(pos, neg, test, base):
    assert estimate("Mixed", pos, neg, test, base=base) == close(twins.mixed(pos, neg, test, base), 1e-9)


@given(tied, tied, tied, st.sampled_from([0.1, 0.2, 0.3, 0.6]))
def test_gaps_compare_as_typed(pos, neg, test, gap):
    assert estimate("MS", pos, neg, test, min_gap=gap) == close(twins.ms(pos, neg, test, gap), 1e-9)
    assert estimate("MS2", pos, neg, test, min_gap=gap) == close(twins.ms2(pos, neg, test, gap), 1e-9)


def both_sweeps(samples, **options):
    return [estimate(name, *samples, **options) for name in ("SCS", "CS")]


@pytest.mark.parametrize("decimals", [1, 2, 12])
@pytest.mark.parametrize(
    ("options", "twin_options"),
    [
        ({}, {}),
        ({"bandwidth": 0.08}, {"width": lambda x: 0.08}),
        ({"bandwidth": "0.5x"}, {"width": lambda x: twins.bandwidth(x) / 2}),
        ({"kernel": "epanechnikov"}, {"cdf": twins.epanechnikov_cdf}),
        ({"boundary": "reflect"}, {"reflect": True}),
        ({"boundary": "reflect", "bandwidth": 0.2}, {"reflect": True, "width": lambda x: 0.2}),
    ],
)
def test_kernel_sweeps(decimals, options, twin_options):
    samples = [scores.round(decimals) for scores in beta_sample(decimals)]
    assert both_sweeps(samples, **options) == close(twins.kernel_sweeps(*samples, **twin_options), 2e-4)


@pytest.mark.parametrize("outlier", [3.0, 1e3, 1e9])
def test_kernel_sweeps_on_the_real_line_with_an_outlier(outlier):
    pos, neg, test = normal_sample(1)
    samples = pos, neg, np.r_[test, outlier]
    expected = twins.sweeps(*(twins.kernel_curve(s, unit=False) for s in samples), -6, 6)
    assert estimate("SCS", *samples) == close(expected[0], 2e-4)
    assert estimate("CS", *samples) == close(expected[1], 2e-4)


def test_a_region_in_two_parts_leaves_out_what_is_between():
    rng = np.random.default_rng(3)
    pos, neg = rng.normal(np.repeat([0.35, 0.9], 100), 0.02), rng.normal(np.repeat([0.1, 0.6], 100), 0.02)
    samples = pos, neg, np.r_[pos[::7], neg[::3]]
    assert both_sweeps(samples, bandwidth=0.02) == close(twins.kernel_sweeps(*samples, width=lambda x: 0.02), 2e-4)


@given(tied, tied, tied)
def test_sweeps_on_step_curves(pos, neg, test):
    def adjusted(count, t):
        return float((count - twins.rate(neg, t)) / twins.gap(pos, neg, t))

    flat = [adjusted(twins.rate(test, t), t) for t in np.arange(0.05, 1, 0.1) if twins.gap(pos, neg, t) > 0.25]
    jumps = [
        adjusted((twins.rate(test, t) + twins.rate(test, t + 0.01)) / 2, t)
        for t in test
        if twins.gap(pos, neg, t) > 0.25
    ]
    expected = [np.mean(values) if values else np.nan for values in (flat, jumps)]
    assert both_sweeps((pos, neg, test), rates="empirical", counts="empirical") == close(expected, 1e-9)


def test_a_test_set_without_spread_keeps_its_step_curve():
    pos, neg, _ = beta_sample(0)
    assert both_sweeps((pos, neg, [0.6] * 5)) == close(both_sweeps((pos, neg, [0.6] * 5), counts="empirical"), 1e-12)


def skew_normal(shape, loc, scale):
    """SciPy integrates its tails numerically, a score at a time. Owen's T gives them at once."""

    def sf(x):
        return stats.norm.sf(x, loc, scale) + 2 * special.owens_t((x - loc) / scale, shape)

    return SimpleNamespace(sf=sf, pdf=stats.skewnorm(shape, loc, scale).pdf)


FITS = {
    "beta": lambda x: stats.beta(*stats.beta.fit(x, floc=0, fscale=1)),
    "normal": lambda x: stats.norm(*stats.norm.fit(x)),
    "skewnormal": lambda x: skew_normal(*stats.skewnorm.fit(x)),
    "uniform": lambda x: stats.uniform(*stats.uniform.fit(x)),
}


@pytest.mark.parametrize("rates", FITS)
def test_fitted_rates(rates):
    pos, neg, test = beta_sample(2)
    pos, neg, test = samples = 0.3 + 0.7 * pos, 0.7 * neg, test
    f_pos, f_neg = FITS[rates](pos), FITS[rates](neg)
    expected = twins.sweeps(f_pos.sf, f_neg.sf, twins.step_curve(test), -0.5, 1.5, steps=40_000)
    assert both_sweeps(samples, rates=rates, counts="empirical") == close(expected, 2e-4)

    def adjusted(t):
        return (twins.step_curve(test)(t) - f_neg.sf(t)) / (f_pos.sf(t) - f_neg.sf(t))

    assert estimate("TAC", *samples, rates=rates) == close(adjusted(0.5), 2e-4)
    swept = test[f_pos.sf(test) - f_neg.sf(test) > 0.25]
    assert estimate("MS", *samples, rates=rates) == close(np.median(adjusted(swept)), 2e-4)
    seen = np.r_[pos, neg]
    assert estimate("TMAX", *samples, rates=rates) == close(
        adjusted(seen[np.argmax(f_pos.sf(seen) - f_neg.sf(seen))]), 2e-4
    )
    possible = test[f_pos.pdf(test) + f_neg.pdf(test) > 0]
    assert estimate("ML", *samples, rates=rates) == close(
        twins.most_likely(f_pos.pdf(possible), f_neg.pdf(possible)), 2e-4
    )


def test_the_papers_weights():
    pos, neg, test = beta_sample(4)
    weight = twins.kernel_curve(test, unit=False, width=twins.density_bandwidth)
    expected = twins.sweeps(*map(twins.kernel_curve, (pos, neg, test)), weight=weight)[1]
    assert estimate("CS", pos, neg, test, weights="kde") == close(expected, 2e-4)


def test_kernel_likelihood_also_far_from_both_classes():
    pos, neg, test = normal_sample(5)
    test = np.r_[test, 7.0, 9.0, -8.0]

    def density(x):
        h = twins.bandwidth(x)
        return stats.norm.pdf(test[:, None], x, h).mean(axis=1)

    assert estimate("ML", pos, neg, test) == close(twins.most_likely(density(pos), density(neg)), 5e-4)


@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize("unit", [True, False])
def test_calibrated_methods(unit, decimals):
    samples = [scores.round(decimals) for scores in (beta_sample if unit else normal_sample)(6)]
    assert estimate("OWS", *samples) == close(twins.ows(*samples, unit), 1e-4)
    for name in ("PCC", "PACC", "SLD", "DyS"):
        twin = twins.calibrated((twins.EXACT | twins.NUMERICAL)[name], unit)
        assert estimate(name, *samples, calibrate="beta") == close(twin(*samples), 1e-4), name


def test_ows_near_an_end():
    pos, neg, _ = beta_sample(6)
    assert estimate("OWS", pos, neg, np.sort(neg)[:-3]) == close(twins.ows(pos, neg, np.sort(neg)[:-3]), 1e-4)


def test_histograms_on_the_real_line_have_open_ends():
    pos, neg, test = normal_sample(7)
    samples = pos, neg, np.r_[test, -40, 40]
    assert estimate("DyS", *samples) == close(twins.dys(*samples, unit=False), 1e-6)
    assert estimate("HDy", *samples) == close(twins.hdy(*samples, unit=False), 1e-6)


def test_the_optimal_gap_has_the_least_variance():
    pos, neg, test = normal_sample(8, 300, 300, 100)
    pos = 1 + (pos - 1) / 3
    f_pos, f_neg = FITS["normal"](pos), FITS["normal"](neg)
    alpha, grid = np.clip(twins.EXACT["TMAX"](pos, neg, test), 0, 1), np.linspace(-6, 6, 24_001)
    a, b = alpha / 100 + alpha**2 / 300, (1 - alpha) / 100 + (1 - alpha) ** 2 / 300
    gap = f_pos.sf(grid) - f_neg.sf(grid)

    def variance(min_gap):
        g = np.cumsum((gap > min_gap) / np.maximum(gap, min_gap)) / np.sum(gap > min_gap)
        return sum(w * np.cov(g, aweights=f.pdf(grid), ddof=0) for w, f in ((a, f_pos), (b, f_neg)))

    best = min(np.arange(0.01, gap.max(), 0.002), key=variance)
    options = {"rates": "normal", "counts": "empirical"}
    nearby = [estimate("SCS", pos, neg, test, min_gap=best + shift, **options) for shift in (-0.01, 0.01)]
    assert min(nearby) <= estimate("SCS", pos, neg, test, min_gap="optimal", **options) <= max(nearby)


def test_scores_piled_at_the_ends():
    rng = np.random.default_rng(9)
    pos, neg = special.expit(rng.normal(7, 4, 150)), special.expit(rng.normal(-7, 4, 150))
    samples = pos.round(4), neg.round(4), np.r_[pos[:10], neg[:50]].round(4)
    assert both_sweeps(samples) == close(twins.sweeps(*map(twins.kernel_curve, samples), steps=20_000), 5e-4)


@given(tied, tied, tied)
def test_topsoe_on_ties(pos, neg, test):
    expected = twins.dys(pos, neg, test, distance=twins.topsoe)
    assert estimate("DyS", pos, neg, test, distance="topsoe") == close(expected, 1e-6)


@pytest.mark.parametrize("bandwidth", [0.005, 0.1, 0.3])
@pytest.mark.parametrize(("decimals", "sizes"), [(1, (120, 80, 60)), (12, (120, 80, 60)), (2, (4, 30, 9))])
def test_kdey(bandwidth, decimals, sizes):
    samples = [scores.round(decimals) for scores in beta_sample(5, *sizes)]
    assert estimate("KDEy", *samples, bandwidth=bandwidth) == close(twins.kdey(*samples, bandwidth), 5e-4)


@given(tied, tied, tied)
def test_the_isotonic_calibration_on_ties(pos, neg, test):
    expected = twins.isotonic(pos, neg, test)[2].mean()
    assert estimate("PCC", pos, neg, test, calibrate="isotonic") == close(expected, 1e-9)


@pytest.mark.parametrize("method", ["bcts", "isotonic"])
@pytest.mark.parametrize("decimals", [1, 12])
def test_calibrated_scores_take_the_place_of_the_scores(method, decimals):
    samples = [scores.round(decimals) for scores in beta_sample(4)]
    calibrated = getattr(twins, method)(*samples)
    for name, allowed in [("PCC", 1e-6), ("PACC", 1e-6), ("SLD", 1e-6), ("KDEy", 5e-4)]:
        assert estimate(name, *samples, calibrate=method) == close(estimate(name, *calibrated), allowed), name
