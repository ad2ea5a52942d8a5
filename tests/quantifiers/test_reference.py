import numpy as np
import pytest
from helpers import estimate, reference

from simstudy.quantifiers._numerics.bandwidth import distribution_bandwidths

CASES = reference("estimates") + reference("awkward")


def tolerance(name, case):
    if name in ("CS", "SCS"):
        return 2e-3 if case["name"] in ("platt_strong", "beta_piled_at_ends") else 5e-4
    return {"SLD": 1e-6, "DyS": 1e-4}.get(name, 1e-9)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_estimates_match_independent_programs(case):
    for name, expected in case["expected"].items():
        found = estimate(name, case["val_pos"], case["val_neg"], case["test"])
        expected = np.nan if expected is None else expected
        assert found == pytest.approx(expected, abs=tolerance(name, case), nan_ok=True), name


@pytest.mark.parametrize("case", reference("estimates"), ids=lambda case: case["name"])
def test_bandwidths_match_ks(case):
    for sample, expected in case["bandwidths"].items():
        assert distribution_bandwidths(np.sort(case[sample])[None])[0] == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("case", reference("kde_weights"), ids=lambda case: case["name"])
def test_density_weights_match_ks(case):
    found = estimate("CS", case["val_pos"], case["val_neg"], case["test"], weights="kde")
    assert found == pytest.approx(case["expected"], abs=2e-4)


@pytest.mark.parametrize("case", reference("rivals"), ids=lambda case: case["name"])
def test_the_matching_methods_match_exact_fractions(case):
    (scores,) = [own for own in reference("estimates") if own["name"] == case["name"]]
    for name, expected in case["expected"].items():
        assert estimate(name, scores["val_pos"], scores["val_neg"], scores["test"]) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("case", reference("two_classes"), ids=lambda case: case["name"])
def test_methods_for_many_classes_match_with_two(case):
    scores, test = (np.array(case[name])[:, 1] / np.sum(case[name], axis=1) for name in ("val_scores", "test_scores"))
    positive = np.array(case["val_labels"]) == 1
    for key, name, options, allowed in [
        ("KDEyML", "KDEy", {}, 5e-4),
        ("FM", "FM", {}, 1e-6),
        ("EDy", "EDy", {}, 1e-6),
        ("SLD_BCTS", "SLD", {"calibrate": "bcts"}, 1e-6),
        ("SLD", "EMQ", {}, 1e-6),
        ("PACC", "SMM", {}, 1e-6),
        ("ACC", "BBSE", {}, 1e-6),
    ]:
        found = estimate(name, scores[positive], scores[~positive], test, **options)
        assert found == pytest.approx(case["expected"][key][1], abs=allowed), key
