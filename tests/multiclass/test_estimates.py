import warnings

import numpy as np
import pytest
from helpers import reference
from hypothesis import given
from hypothesis import strategies as st
from multiclass_twins import TWINS, bcts, gaussian_sample
from scipy import optimize

from simstudy import multiclass, quantifiers
from simstudy._utils.rounding import class_counts
from simstudy.multiclass import PACC, OneVsRest
from simstudy.quantifiers import QuantifierWarning

pytestmark = pytest.mark.filterwarnings("error")
IN_REFERENCE = {
    "ACC_inv": ("ACC", {"solver": "inverse"}),
    "PACC_inv": ("PACC", {"solver": "inverse"}),
    "SLD_BCTS": ("SLD", {"calibrate": "bcts"}),
    "KDEyML": ("KDEy", {}),
    "EDy_manhattan": ("EDy", {"distance": "manhattan"}),
}
SAMPLES = {
    "calibrated": gaussian_sample(0, [70, 70, 70], [20, 50, 90]),
    "unbalanced and overconfident": gaussian_sample(1, [150, 30, 12, 40], [0, 40, 70, 30], 1.8, 0.4),
    "weak, with absent classes": gaussian_sample(2, [40] * 5, [0, 0, 5, 100, 45], 0.9, 2),
}


def estimate(name, scores, labels, test, **options):
    with warnings.catch_warnings(action="ignore", category=QuantifierWarning):
        return getattr(multiclass, name)(**options).fit_scores(scores, labels).aggregate(test)


@st.composite
def coarse_samples(draw):
    """Few items, whose posteriors are the shares of four votes: full of ties and zeros."""
    classes, rng = draw(st.integers(2, 5)), np.random.default_rng(draw(st.integers(0, 10**6)))
    labels = np.repeat(np.arange(classes), rng.integers(1, draw(st.sampled_from([2, 4, 20])), classes))
    chances = np.eye(classes) * draw(st.sampled_from([0, 2, 30])) + 1
    chances /= chances.sum(axis=1, keepdims=True)
    test_labels = rng.integers(classes, size=draw(st.integers(1, 30)))
    return rng.multinomial(4, chances[labels]) / 4, labels, rng.multinomial(4, chances[test_labels]) / 4


@pytest.mark.parametrize("case", reference("multiclass"), ids=lambda case: case["name"])
def test_the_reference_values(case):
    scores, test = (
        np.divide(own, np.sum(own, axis=1, keepdims=True)) for own in (case["val_scores"], case["test_scores"])
    )
    for key, expected in case["expected"].items():
        name, options = IN_REFERENCE.get(key, (key, {}))
        found = estimate(name, scores, case["val_labels"], test, **options)
        np.testing.assert_allclose(found, np.nan if expected is None else expected, rtol=0, atol=1e-9, err_msg=key)


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in TWINS),
        *((name, {"solver": "inverse"}) for name in ("ACC", "PACC", "FM")),
        ("KDEy", {"bandwidth": 0.004}),
        ("EDy", {"distance": "manhattan"}),
    ],
)
def test_each_matches_its_twin(name, options, sample):
    given = SAMPLES[sample]
    assert estimate(name, *given, **options) == pytest.approx(TWINS[name](*given, **options), abs=1e-6)
    if name != "OWS":
        expected = TWINS[name](*bcts(*given), **options)
        assert estimate(name, *given, calibrate="bcts", **options) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("binary", [quantifiers.MS(), quantifiers.CS(min_gap=0.1), quantifiers.SLD()], ids=repr)
def test_one_vs_rest_matches_its_twin(binary, sample):
    scores, labels, test = SAMPLES[sample]
    with warnings.catch_warnings(action="ignore", category=QuantifierWarning):
        alone = [binary.fit_scores(scores[:, k], labels == k).aggregate(test[:, k]) for k in range(test.shape[1])]
        found = OneVsRest(binary).fit_scores(scores, labels).aggregate(test)
    np.testing.assert_allclose(found, np.divide(alone, sum(alone)), atol=1e-12)


@given(coarse_samples(), st.randoms())
def test_relabelling_permutes_the_estimate(sample, random):
    scores, labels, test = sample
    new_labels = np.array(random.sample(range(test.shape[1]), test.shape[1]))
    columns = np.argsort(new_labels)
    for name in TWINS.keys() - {"CC", "ACC"}:  # whose ties go to the first class
        shares = estimate(name, scores, labels, test)
        relabelled = estimate(name, scores[:, columns], new_labels[labels], test[:, columns])
        np.testing.assert_allclose(relabelled[new_labels], shares, atol=1e-6, err_msg=name)
        assert np.isnan(shares).all() or (shares.min() >= 0 and shares.sum() == pytest.approx(1))


@pytest.mark.parametrize("name", ["CC", "ACC"])
def test_relabelling_permutes_the_counts_without_ties(name):
    scores, labels, test = SAMPLES["calibrated"]
    relabelled = estimate(name, scores[:, ::-1], 2 - labels, test[:, ::-1])
    assert relabelled[::-1] == pytest.approx(estimate(name, scores, labels, test))


@given(coarse_samples())
def test_an_estimate_is_defined_just_if_the_optimum_is_unique(sample):
    scores, labels, test = sample
    best, classes = TWINS["PACC"](*sample), test.shape[1]
    matrix = np.vstack([np.column_stack([scores[labels == k].mean(axis=0) for k in range(classes)]), np.ones(classes)])
    direction = np.sqrt(np.arange(2, classes + 2) + np.pi)  # along which no face of these optima is flat
    ends = [optimize.linprog(sign * direction, A_eq=matrix, b_eq=matrix @ best).fun for sign in (1, -1)]
    expected = best if -sum(ends) < 1e-7 else np.nan
    np.testing.assert_allclose(estimate("PACC", *sample), expected, atol=1e-7)


@given(coarse_samples())
def test_no_shares_are_more_likely_than_slds(sample):
    _, labels, test = sample
    shares, likelihoods = estimate("SLD", *sample), test / np.bincount(labels)
    if np.isnan(shares).any():
        assert np.linalg.matrix_rank(likelihoods[:, 1:] - likelihoods[:, :1]) < test.shape[1] - 1
    else:
        assert (likelihoods / (likelihoods @ shares)[:, None]).mean(axis=0).max() < 1 + 1e-9


def test_classes_that_cannot_be_told_apart_matter_only_if_they_are_present():
    a, twin = [0.8, 0.1, 0.1], [0.2, 0.4, 0.4]
    quantifier = PACC().fit_scores([a, twin, twin], ["a", "b", "c"])
    assert quantifier.aggregate([a]).tolist() == [1, 0, 0]
    with pytest.warns(QuantifierWarning, match="cannot tell some classes apart"):
        assert np.isnan(quantifier.aggregate([a, twin])).all()


@pytest.mark.parametrize("separation", [0.5, 1.5, 9], ids=["weak", "usual", "separable"])
@pytest.mark.parametrize("calibrate", ["none", "bcts"])
def test_two_classes_agree_with_the_binary_namesakes(separation, calibrate):
    scores, labels, test = gaussian_sample(3, [90, 40], [30, 70], separation, temperature=max(separation, 1) ** 2)
    for name in ["PCC", "PACC", "SLD", "KDEy", *(["CC", "ACC", "FM", "EDy"] if calibrate == "none" else [])]:
        options = {} if calibrate == "none" else {"calibrate": calibrate}
        with warnings.catch_warnings(action="ignore", category=QuantifierWarning):
            binary = getattr(quantifiers, name)(**options).fit_scores(scores, labels).aggregate(test)
        tolerance = 5e-4 if name == "KDEy" else 1e-6  # the binary one works on a lattice
        assert estimate(name, scores, labels, test, **options) == pytest.approx([1 - binary, binary], abs=tolerance), (
            name
        )


@pytest.mark.parametrize("name", TWINS)
def test_a_row_is_the_same_to_the_bit_in_any_batch(name):
    samples = [gaussian_sample(seed, [30, 20, 25], [40, 10, 83]) for seed in range(4)]
    scores = np.array([own[np.argsort(labels, kind="stable")] for own, labels, _ in samples])
    tests, labels = np.array([test for *_, test in samples]), np.sort(samples[0][1])
    quantifier = getattr(multiclass, name)()
    alone = [estimate(name, own, labels, test) for own, test in zip(scores, tests, strict=True)]
    np.testing.assert_array_equal(quantifier.estimate_batch(scores, labels, tests), alone)
    quantifier.fit_scores(scores[0], labels)
    np.testing.assert_array_equal(quantifier.aggregate_many(tests), [quantifier.aggregate(test) for test in tests])
    np.testing.assert_array_equal(
        quantifier.aggregate_many([tests[0][:9], tests[1]])[1], quantifier.aggregate(tests[1])
    )


def test_two_hundred_classes():
    scores, labels, test = gaussian_sample(0, [8] * 200, np.arange(200) % 7, separation=3)
    copies = np.arange(200) % 3
    mixture = scores.repeat(copies[labels], axis=0)
    for name in ("PACC", "OWS", "EDy"):
        assert estimate(name, scores, labels, mixture) == pytest.approx(copies / copies.sum(), abs=1e-9)
    shares = estimate("SLD", scores, labels, test)
    assert (test / (test @ shares)[:, None]).mean(axis=0).max() < 1 + 1e-9


@given(st.lists(st.integers(0, 50), min_size=2, max_size=9).filter(any), st.integers(1, 10**7))
def test_largest_remainders(weights, size):
    exact = np.divide(weights, sum(weights)) * size
    counts = class_counts(np.divide(weights, sum(weights)), size)
    assert counts.sum() == size
    assert np.abs(counts - exact).max() < 1
    assert np.ptp(counts - exact) <= 1 + 1e-6  # or moving an item would bring two counts nearer
