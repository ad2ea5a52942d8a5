import numpy as np
import pytest
from scipy import special, stats

from simstudy import InputError
from simstudy.families import Beta, Empirical, LogitNormal, Normal, Scipy, SkewNormal, Uniform


def standardised_skewnorm(mean, sd, shape):
    scale = sd / stats.skewnorm.std(shape)
    return stats.skewnorm(shape, mean - scale * stats.skewnorm.mean(shape), scale)


PAIRS = [
    (Beta(4, 2), stats.beta(4, 2).cdf),
    (Beta(0.3, 0.5), stats.beta(0.3, 0.5).cdf),
    (Beta(0.05, 9), stats.beta(0.05, 9).cdf),
    (Beta(900, 300), stats.beta(900, 300).cdf),
    (Uniform(-1, 3), stats.uniform(-1, 4).cdf),
    (Normal(1, 0.5), stats.norm(1, 0.5).cdf),
    (LogitNormal(2, 2.2), lambda x: stats.norm(2, 2.2).cdf(special.logit(x))),
    (SkewNormal(1, 1.5, -4), standardised_skewnorm(1, 1.5, -4).cdf),
    (Scipy("gamma", a=0.4, scale=2), stats.gamma(0.4, scale=2).cdf),
    (Scipy("cauchy"), stats.cauchy.cdf),
    (Scipy("triang", c=0.3), stats.triang(0.3).cdf),
]


@pytest.mark.parametrize(("family", "cdf"), PAIRS)
def test_draws_follow_scipy(family, cdf):
    uniforms = np.random.default_rng(0).random((100, 1000))
    draws = family._draw(uniforms)
    assert stats.kstest(draws.ravel(), cdf).pvalue > 0.001
    np.testing.assert_allclose(cdf(draws), uniforms, atol=1e-8)


@pytest.mark.parametrize("family", [family for family, _ in PAIRS])
def test_the_density_is_the_slope(family):
    levels = np.array([0.2, 0.45, 0.8])
    slope = 2e-5 / (family.ppf(levels + 1e-5) - family.ppf(levels - 1e-5))
    np.testing.assert_allclose(family.pdf(family.ppf(levels)), slope, rtol=1e-5)


@pytest.mark.parametrize("family", [Beta(0.5, 3), Normal(1, 2), LogitNormal(1, 2), SkewNormal(1, 2, 3), Uniform(1, 2)])
def test_fits_recover_the_parameters(family):
    found, fitted = family._fit(np.sort(family._draw(np.random.default_rng(1).random((1, 200_000)))))
    assert fitted.all()
    assert np.ravel(list(found._parameters().values())) == pytest.approx(list(family._parameters().values()), rel=0.04)


def test_dealing_repeats_no_score_and_favours_none():
    dealt = Empirical(np.arange(10))._draw_without_replacement(np.random.default_rng(2).random((5000, 6)))
    assert (np.diff(np.sort(dealt)) > 0).all()
    assert stats.chisquare(np.bincount(dealt[:, -1].astype(int))).pvalue > 0.001


@pytest.mark.parametrize(
    "build", [lambda: Beta(0, 1), lambda: Normal(np.nan, 1), lambda: Uniform(1, 1), lambda: Scipy("gamma", a=-1)]
)
def test_impossible_parameters_are_refused(build):
    with pytest.raises(InputError, match="impossible"):
        build()


def test_the_skew_normal_log_density_far_into_the_tails():
    x = np.linspace(-30, 30, 5001)
    np.testing.assert_allclose(
        SkewNormal(1, 1.5, 4).logpdf(x), standardised_skewnorm(1, 1.5, 4).logpdf(x), rtol=0, atol=1e-9
    )
