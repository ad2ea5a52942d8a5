import pickle

import numpy as np
import pytest
import twins
from helpers import beta_sample, estimate, fitted, labelled, normal_sample
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from simstudy import InputError
from simstudy.quantifiers import MS, QuantifierWarning, Sweep

POS, NEG, TEST = beta_sample(0)
tied = st.lists(st.integers(0, 10).map(lambda k: k / 10), min_size=1, max_size=25)
pytestmark = pytest.mark.filterwarnings("ignore::simstudy.quantifiers.QuantifierWarning")


def median(values):
    return np.median(values) if len(values) else np.nan


class Median(Sweep):
    def combine(self, curve):
        return median(curve.adjusted[curve.gap > 0.25])


class MedianOfBothSigns(Sweep):
    def combine(self, curve):
        return median(curve.adjusted[abs(curve.gap) > 0.25])


class Quantile(Sweep):
    def __init__(self, level=0.5, **options):
        super().__init__(**options)
        self.level = level

    def combine(self, curve):
        return np.quantile(curve.adjusted, self.level)


class Smooth(Quantile):
    def __init__(self, **options):
        super().__init__(rates="kernel", counts="kernel", **options)

    def combine(self, curve):
        return curve.adjusted.mean()


def swept(sweep, pos, neg, test):
    return sweep.set_params(clip=False).fit_scores(*labelled(pos, neg)).aggregate(test)


@given(tied, tied, tied)
def test_medians_equal_ms_and_ms2(pos, neg, test):
    for sweep, name in [
        (Median(), "MS"),
        (Quantile(min_gap=0.25), "MS"),
        (MedianOfBothSigns(thresholds="validation"), "MS2"),
    ]:
        assert swept(sweep, pos, neg, test) == pytest.approx(estimate(name, pos, neg, test), abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("options", [{"rates": "kernel"}, {"rates": "normal"}, {"min_gap": "optimal"}])
def test_the_options_mean_what_they_do_for_ms(options):
    samples = normal_sample(2)
    found = swept(Quantile(**{"min_gap": 0.25} | options), *samples)
    assert found == pytest.approx(estimate("MS", *samples, **options), abs=1e-9)


def test_a_mean_over_many_even_thresholds_is_scs():
    found = swept(Smooth(thresholds=20_001, min_gap=0.25), POS, NEG, TEST)
    assert found == pytest.approx(estimate("SCS", POS, NEG, TEST), abs=1e-4)


def test_inherited_options_survive_params_clone_and_pickle():
    sweep = Quantile(0.4, rates="kernel", min_gap=0.3, thresholds=50, clip=False)
    params = sweep.get_params()
    assert {"level": 0.4, "rates": "kernel", "min_gap": 0.3, "thresholds": 50, "clip": False}.items() <= params.items()
    expected = swept(sweep, POS, NEG, TEST)
    assert swept(clone(sweep), POS, NEG, TEST) == pickle.loads(pickle.dumps(sweep)).aggregate(TEST) == expected
    assert swept(Quantile().set_params(**params), POS, NEG, TEST) == expected
    smooth = clone(Smooth(level=0.2, bandwidth="2x"))
    assert (smooth.level, smooth.bandwidth, smooth.rates) == (0.2, "2x", "kernel")


def test_it_fits_a_classifier_and_has_the_interval_of_its_twin():
    scores, labels = labelled(POS, NEG)
    mine, built_in = (kind(LogisticRegression()).fit(scores[:, None], labels) for kind in (Median, MS))
    assert mine.predict(TEST[:, None]) == pytest.approx(built_in.predict(TEST[:, None]), abs=1e-12)
    mine, built_in = Median().fit_scores(scores, labels), MS().fit_scores(scores, labels)
    assert mine.interval(TEST, resamples=50) == pytest.approx(built_in.interval(TEST, resamples=50), abs=1e-9)


@pytest.mark.parametrize("thresholds", ["test", "validation", 11])
def test_a_combine_may_change_its_curve(thresholds):
    class Spoiling(Sweep):
        def combine(self, curve):
            value = curve.threshold.sum() + curve.tpr.sum()
            curve.threshold[:], curve.tpr[:] = 0, 0
            return value

    sweep = Spoiling(thresholds=thresholds, clip=False).fit_scores(*labelled(POS, NEG))
    assert sweep.aggregate_many([TEST, TEST]).tolist() == [sweep.aggregate(TEST)] * 2


@pytest.mark.parametrize("returned", [None, np.ones(3), []])
def test_what_is_no_number_is_refused(returned):
    class Odd(Sweep):
        def combine(self, curve):
            return returned

    with pytest.raises(InputError, match=r"[Rr]eturn"):
        swept(Odd(), POS, NEG, TEST)


def test_an_empty_curve_is_undefined_with_its_reason():
    with pytest.warns(QuantifierWarning, match="no threshold has a gap"):
        assert np.isnan(swept(Quantile(min_gap=0.99), POS, NEG, TEST))


@pytest.mark.parametrize("options", [{"thresholds": 1}, {"thresholds": "val"}, {"min_gap": 2}, {"bandwidth": 0.1}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Quantile(**options)


@pytest.mark.parametrize("name", ["CC", "TAC", "FM", "TMAX", "MS", "MS2", "SORD", "FMM", "EDy", "OWS"])
def test_curves_hold_the_rates_as_defined(name):
    pos, neg, test = (scores.round(1) for scores in beta_sample(3, 20, 20, 15))
    curve = fitted(name, pos, neg).curve(test)
    assert list(curve) == ["threshold", "tpr", "fpr", "gap", "count", "adjusted"]
    assert curve.threshold.is_monotonic_increasing
    for threshold, *found in curve.itertuples(index=False):
        tpr, fpr, count = (twins.rate(scores, threshold) for scores in (pos, neg, test))
        expected = [tpr, fpr, tpr - fpr, count, (count - fpr) / (tpr - fpr) if tpr != fpr else np.nan]
        assert found == pytest.approx([float(value) for value in expected], abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("samples", [beta_sample(1), normal_sample(1)])
def test_curves_give_the_estimates_again(samples):
    pos, neg, test = samples
    for name, combine, allowed in [("MS", np.median, 1e-12), ("SCS", np.mean, 2e-3)]:
        curve = fitted(name, pos, neg).curve(test)
        assert combine(curve.adjusted[curve.gap > 0.25]) == pytest.approx(estimate(name, *samples), abs=allowed)


def test_an_option_in_the_class_body_is_not_ignored():
    class OverValidation(Median):
        thresholds = "validation"

    with pytest.raises(InputError, match=r"Write super\(\).__init__\(thresholds='validation'"):
        OverValidation()
