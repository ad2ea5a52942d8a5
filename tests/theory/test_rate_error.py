"""Which error of the rates the optimal gap allows for."""

import numpy as np
import pytest
from helpers import estimate

from simstudy import InputError, theory
from simstudy.families import Beta, Normal
from simstudy.quantifiers import SCS
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._common.gaps import optimal_gaps
from simstudy.quantifiers._internals import rate_model_of

CELL = {"prevalence": 0.3, "n_test": 1000, "n_val": 100}
LARGE = CELL | {"n_test": 10**7, "n_val": 10**6}  # with the same optimum, and a theory up to the greatest gap
GAPS = np.arange(0.05, 0.62, 0.01)


@pytest.mark.parametrize(
    ("classes", "fit"), [((Normal(1, 0.5), Normal(0, 0.5)), "normal"), ((Beta(5, 2), Beta(2, 4)), "beta")]
)
@pytest.mark.parametrize("rate_error", ["empirical", "fitted", "none"])
def test_each_minimises_the_variance_that_it_stands_for(classes, fit, rate_error):
    rates = {"empirical": "empirical", "fitted": fit, "none": "known"}[rate_error]

    def variance(gap):
        sweep = SCS(rates=rates, counts="empirical", min_gap=gap)
        return theory.predict(sweep, *classes, **LARGE).variance

    best = theory.optimal_gap(*classes, **CELL, rate_error=rate_error).value
    assert variance(best) <= np.nanmin([variance(gap) for gap in GAPS]) * 1.001


@pytest.mark.parametrize("rate_error", ["empirical", "fitted", "none"])
def test_a_sample_takes_the_gap_of_its_fitted_classes(rate_error):
    rng = np.random.default_rng(0)
    pos, neg = rng.normal(1, 0.5, 50), rng.normal(0, 0.5, 50)
    test = np.r_[rng.normal(1, 0.5, 300), rng.normal(0, 0.5, 700)]
    cell = CELL | {"prevalence": estimate("TMAX", pos, neg, test)}
    gap = theory.optimal_gap(
        *(Normal(own.mean(), own.std()) for own in (pos, neg)), **cell, rate_error=rate_error
    ).value
    batch = Batch(Validation(np.sort(pos)[None], np.sort(neg)[None], False), np.sort(test)[None])
    (found,) = optimal_gaps(batch, rate_model_of(SCS(rates="normal"), False), "TMAX", rate_error)
    assert found == pytest.approx(gap, abs=0.01)  # a rung of the ladder
    chosen = estimate("SCS", pos, neg, test, rates="normal", min_gap="optimal", rate_error=rate_error)
    assert chosen == pytest.approx(estimate("SCS", pos, neg, test, rates="normal", min_gap=found), abs=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate_error": "none"}, "set min_gap='optimal'"),
        ({"rate_error": "fitted", "min_gap": "optimal"}, "needs one of these rates"),
        ({"rate_error": "none", "min_gap": "optimal", "rates": "known"}, "known rates have no error"),
    ],
)
def test_one_without_effect_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        SCS(**options)
