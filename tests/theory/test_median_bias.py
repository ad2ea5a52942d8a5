"""The predicted bias of the median sweeps, against simulations that are sharpened by a method without any."""

import numpy as np
import pytest
from helpers import simulated

import simstudy
from simstudy import theory
from simstudy.families import Beta, Normal, Uniform
from simstudy.quantifiers import FMM, MS, MS2, SCS, SORD, MSAll

UNBIASED = SCS(rates="known", counts="empirical")
WEAK, APART = (Beta(3, 2), Beta(2, 3)), (Normal(3, 0.5), Normal(0, 0.5))


@pytest.mark.parametrize(
    ("quantifier", "cell"),
    [
        (MS(), {"prevalence": 0.1, "n_test": 50, "n_val": 400}),
        (MS(rates="known"), {"prevalence": 0.9, "n_test": 50, "n_val": 20, "sampling": "binomial"}),
        (MS(), {"prevalence": 0.9, "n_test": 400, "n_val": 200, "val_prevalence": 0.3}),
        (MS2(), {"prevalence": 0.7, "n_test": 200, "n_val": 100}),
        (MSAll(), {"prevalence": 0.5, "n_test": 200, "n_val": 100}),
        (FMM(), {"prevalence": 0.2, "n_test": 200, "n_val": 100}),
        (SORD(), {"prevalence": 0.0, "n_test": 100, "n_val": 60}),
    ],
    ids=str,
)
def test_it_explains_four_fifths_of_the_simulated_bias(quantifier, cell):
    family = {"pos": {"a": 6, "b": 2}, "neg": {"a": 2, "b": 4}}
    outcome = simulated(
        quantifiers={"own": quantifier, "unbiased": UNBIASED}, family=family, replications=30_000, **cell
    )
    errors = outcome.values[0, 0, 0] - outcome.values[0, 0, 1]
    bias, margin = errors.mean(), 3 * errors.std() / np.sqrt(len(errors))
    predicted = theory.predict(quantifier, Beta(6, 2), Beta(2, 4), **cell)
    assert abs(predicted.bias - bias) < 0.2 * abs(bias) + margin < abs(bias)
    assert predicted.mse == predicted.bias**2 + predicted.variance


def test_in_a_symmetric_cell_it_is_the_integral_of_half_a_step():
    classes, cell = (Beta(5, 2), Beta(2, 5)), {"prevalence": 0.5, "n_test": 100, "n_val": 1000}
    weights = theory.sweep_weights(*classes, **cell)
    gaps = classes[1].cdf(weights["threshold"]) - classes[0].cdf(weights["threshold"])
    integral = np.average(1 / (2 * 100 * gaps), weights=weights["MS"])
    assert theory.predict(MS(), *classes, **cell).bias == pytest.approx(integral, rel=0.02)


@pytest.mark.parametrize(
    ("quantifier", "classes", "n_val", "reason"),
    [
        (MS(), WEAK, 200, "within three standard errors of min_gap"),
        (MS(min_gap="optimal"), (Uniform(0.3, 1), Uniform(0, 0.7)), 1000, "an optimal gap follows"),
        (MSAll(), (Normal(1, 2.5), Normal(0, 1)), 1000, "changes its sign"),
    ],
)
def test_where_it_fails_only_the_variance_is_given(quantifier, classes, n_val, reason):
    predicted = theory.predict(quantifier, *classes, prevalence=0.3, n_test=100, n_val=n_val)
    assert np.isnan([predicted.bias, predicted.mse]).all() and predicted.variance > 0 and reason in predicted.reason


@pytest.mark.parametrize("kind", [MS2, MSAll, FMM])
def test_nothing_is_predicted_where_a_few_overlapping_scores_decide(kind):
    at_end, inside = (theory.predict(kind(), *APART, prevalence=own, n_test=100, n_val=1000) for own in (0, 0.1))
    assert np.isnan(at_end.variance) and "overlap" in at_end.reason and inside.mse > 0


def test_a_temperature_leaves_the_bias_of_a_method_on_ranks_as_it_is():
    cube = simstudy.predict_study(quantifiers=["MS", "MS2", "FMM"], temperature=[1, 0.5], prevalence=0.3, n_test=70)
    sharper, plain = (cube.bias_theory.sel(temperature=own) for own in (0.5, 1))
    np.testing.assert_allclose(sharper, plain, rtol=0.02)  # the stated noise of the paths


def test_the_medians_weights_are_smooth_where_the_classes_quantiles_coincide():
    weights = theory.sweep_weights(Normal(1, 1), Normal(0, 1), prevalence=0.1, n_test=250, n_val=1000)
    for name in ("MS", "SORD", "FMM"):
        inner = weights[name][weights["SCS"] > 0][2:-2]
        assert np.abs(np.diff(inner, 2)).max() < 0.03 * inner.max()


@pytest.mark.parametrize(("classes", "prevalence", "n_val"), [(WEAK, 0.3, 30), (APART, 0, 1000)])
def test_the_weights_exist_where_the_samples_are_too_small_for_a_prediction(classes, prevalence, n_val):
    cell = {"prevalence": prevalence, "n_test": 100, "n_val": n_val}
    assert np.isnan(theory.predict(FMM(), *classes, **cell).variance)
    weights = theory.sweep_weights(*classes, **cell)
    for name in ("MS", "SORD", "FMM"):
        assert weights[name].sum() * np.diff(weights["threshold"])[0] == pytest.approx(1, abs=0.01)
