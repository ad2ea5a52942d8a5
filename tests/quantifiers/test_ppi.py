import numpy as np
import pytest
from helpers import beta_sample, fitted, reference, simulated

from simstudy import InputError, multiclass, plan_validation, quantifiers


@pytest.mark.filterwarnings("ignore:.*Do not trust PPI")
@pytest.mark.parametrize("case", reference("ppi"), ids=lambda case: f"lam={case['lam']}")
def test_it_agrees_with_ppi_python(case):
    """The reference holds what ppi_mean_pointestimate and ppi_mean_ci of ppi-python 0.2.3 give for synthetic scores."""
    library = quantifiers if np.ndim(case["scores"]) == 1 else multiclass
    quantifier = library.PPI(lam=case["lam"]).fit_scores(case["scores"], case["labels"])
    np.testing.assert_allclose(quantifier.aggregate(case["test"]), case["estimate"], rtol=0, atol=1e-9)
    if "interval" in case:
        found = quantifier.interval(case["test"], sampling="binomial")
        np.testing.assert_allclose(found, case["interval"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("sampling", ["binomial", "fixed"])
@pytest.mark.parametrize(
    ("shares", "keys"), [(0.3, {}), ([0.2, 0.3, 0.5], {"scenario": "gaussian"})], ids=["two classes", "three"]
)
def test_it_covers_without_a_shift(shares, keys, sampling):
    sizes = {"n_val": 200, "n_test": 300, "replications": 1500, "prevalence": shares, "val_prevalence": shares}
    outcome = simulated(
        quantifiers=["PPI"], sampling=sampling, val_sampling="binomial", intervals=0.95, **sizes, **keys
    )
    (_, low, high), truths = outcome.values[:, 0, 0], outcome.truths[0]
    coverage = ((low <= truths) & (truths <= high)).mean(axis=0)
    assert np.all(coverage >= 0.93)
    assert np.all(coverage <= (0.97 if sampling == "binomial" else 0.995))  # fixed counts spare the test set some noise


def test_it_warns_of_a_shift():
    pos, neg, test = beta_sample(0, 300, 300, 500, 0.1)
    with pytest.warns(quantifiers.QuantifierWarning, match="not a random sample of its population"):
        fitted("PPI", pos, neg).interval(test)


def test_labels_without_an_error_leave_doubt():
    low, high = fitted("PPI", [1.0] * 12, [0.0] * 28, lam=1).interval([1.0] * 3000 + [0.0] * 7000)
    assert high - low > 2 * 3 / 40  # three errors in 40 cannot be ruled out


@pytest.mark.parametrize("lam", [-0.1, 1.5, "best", True])
def test_a_bad_weight_is_refused(lam):
    with pytest.raises(InputError, match="lam="):
        quantifiers.PPI(lam=lam)


def test_a_plan_draws_its_labels_at_random():
    keys = {"family": "binormal", "prevalence": 0.3, "val_prevalence": 0.3, "n_test": 500, "replications": 400}
    usual, random = (
        plan_validation(0.08, quantifiers=["PPI"], progress=False, **keys, **more).n_val.item()
        for more in ({}, {"val_sampling": "binomial"})
    )
    assert usual == random
