"""A user's sweep that defines only its weights."""

import numpy as np
import pytest
from helpers import beta_sample, labelled, normal_sample, run, simulated, write
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import simstudy
from simstudy import InputError, figures, theory
from simstudy._results import whole_summary
from simstudy.families import Beta
from simstudy.quantifiers import CS, SCS, EDy, QuantifierWarning, WeightedSweep
from simstudy.quantifiers._common.status import Status

CLASSES, CELL = (Beta(5, 2), Beta(2, 4)), {"prevalence": 0.2, "n_test": 250, "n_val": 600}
STEPS = {"rates": "empirical", "counts": "empirical"}
OPTIONS = [{}, STEPS, {"rates": "beta", "min_gap": 0.4}, {"min_gap": "optimal"}, {"kernel": "epanechnikov"}]
SOURCE = """
    from simstudy.quantifiers import WeightedSweep

    class ByGap(WeightedSweep):
        def weights(self, curve):
            return curve.gap**2
"""


class Flat(WeightedSweep):
    def weights(self, curve):
        return np.full(len(curve), 7.0)


class ByGap(WeightedSweep):
    def __init__(self, power=2, **options):
        super().__init__(**options)
        self.power = power

    def weights(self, curve):
        return curve.gap**self.power


class ByDensity(WeightedSweep):
    def weights(self, curve):
        return curve.density


def sweep_with(function, **options):
    return type("Own", (WeightedSweep,), {"weights": lambda self, curve: function(curve)})(**options)


def fitted(quantifier, pos, neg):
    return quantifier.set_params(clip=False).fit_scores(*labelled(pos, neg))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_flat_weights_are_scs(options):
    pos, neg, test = beta_sample(1)
    flat, scs = (fitted(kind(**options), pos, neg) for kind in (Flat, SCS))
    assert flat.aggregate(test) == pytest.approx(scs.aggregate(test), abs=1e-6)
    assert flat.interval(test) == pytest.approx(scs.interval(test), abs=1e-6)
    predicted = [theory.predict(own, *CLASSES, **CELL)[:3] for own in (flat, scs)]
    assert predicted[0] == pytest.approx(predicted[1], rel=1e-9)


@settings(max_examples=30)
@given(
    seed=st.integers(0, 1000), digits=st.sampled_from([1, 2, 9]), sample=st.sampled_from([beta_sample, normal_sample])
)
def test_it_is_the_weighted_mean_of_the_adjusted_count_on_tied_scores_too(seed, digits, sample):
    pos, neg, test = (own.round(digits) for own in sample(seed, 40, 25, 30))
    thresholds = np.linspace(min(pos.min(), neg.min()), max(pos.max(), neg.max()), 40_001)
    tpr, fpr, count = (1 - np.sort(own).searchsorted(thresholds) / len(own) for own in (pos, neg, test))
    inside = tpr - fpr > 0.25 + 1e-9
    twin = np.average((count - fpr)[inside] / (tpr - fpr)[inside], weights=(tpr - fpr)[inside] ** 2)
    assert fitted(ByGap(**STEPS), pos, neg).aggregate(test) == pytest.approx(twin, abs=2e-3)


def test_the_density_as_weights_gives_cs_and_the_squared_gap_edy():
    pos, neg, test = beta_sample(2, 300, 300, 200)
    for own, built_in in ((ByDensity(), CS()), (ByGap(**STEPS, min_gap=0.001), EDy())):
        estimates = [fitted(kind, pos, neg).aggregate(test) for kind in (own, built_in)]
        variances = [theory.predict(kind, *CLASSES, **CELL).variance for kind in (own, built_in)]
        assert estimates[0] == pytest.approx(estimates[1], abs=1e-3)
        assert variances[0] == pytest.approx(variances[1], rel=0.005)


def test_theory_and_interval_agree_with_simulation():
    quantifiers = {"gap": ByGap(power=4), "rising": sweep_with(lambda curve: curve.threshold**3)}
    family = {"pos": {"a": 5, "b": 2}, "neg": {"a": 2, "b": 4}}
    outcome = simulated(quantifiers=quantifiers, family=family, replications=4000, intervals=0.95, **CELL)
    for sweep, (values, lows, highs) in zip(quantifiers.values(), outcome.values[:, 0].swapaxes(0, 1), strict=True):
        predicted = theory.predict(sweep, *CLASSES, **CELL)
        assert values.var() == pytest.approx(predicted.variance, rel=0.08)
        assert values.mean() - 0.2 == pytest.approx(predicted.bias, abs=0.002)
        assert 0.93 < ((lows <= 0.2) & (highs >= 0.2)).mean() < 0.98


@pytest.mark.parametrize(("field", "calls"), [("gap", 1), ("count", 3)])
def test_weights_without_test_counts_are_computed_once_per_validation_set(field, calls):
    seen = []
    sweep = sweep_with(lambda curve: seen.append(1) or curve[field])
    sets = [beta_sample(seed, n_test=size)[2] for seed, size in enumerate([40, 40, 50])]
    together = fitted(sweep, *beta_sample(0)[:2]).aggregate_many(sets)
    assert len(seen) == calls
    assert together.tolist() == [fitted(clone(sweep), *beta_sample(0)[:2]).aggregate(own) for own in sets]


def test_a_changed_option_changes_the_weights():
    pos, neg, test = beta_sample(0)
    sweep = fitted(ByGap(), pos, neg)
    sweep.aggregate(test)
    sweep.power = 0
    assert sweep.aggregate(test) == pytest.approx(fitted(SCS(), pos, neg).aggregate(test))


@pytest.mark.parametrize(
    ("function", "status", "words"),
    [
        (lambda curve: curve.gap - 0.3, Status.NEGATIVE_WEIGHT, "negative weight"),
        (lambda curve: np.where(curve.gap > 0.3, 1, np.nan), Status.WEIGHT_NOT_FINITE, "NaN or infinite"),
        (lambda curve: 0 * curve.gap, Status.ZERO_WEIGHTS, "all its weights are 0"),
        (lambda curve: curve.gap[1:], Status.WRONG_NUMBER_OF_WEIGHTS, "one weight for each threshold"),
    ],
)
def test_bad_weights_make_it_undefined_with_a_reason(function, status, words):
    sweep, (pos, neg, test) = sweep_with(function), beta_sample(0)
    with pytest.warns(QuantifierWarning, match=words):
        assert np.isnan(fitted(clone(sweep), pos, neg).aggregate(test))
    outcome = simulated(quantifiers={"own": sweep}, replications=3, prevalence=0.3, intervals=0.9)
    assert (outcome.status == status).all() and np.isnan(outcome.values).all()
    assert words in theory.predict(sweep, *CLASSES, **CELL).reason


def test_weights_that_follow_the_adjusted_count_have_no_theory():
    sweep = sweep_with(lambda curve: 1 / (0.1 + np.abs(curve.adjusted - 0.5)))
    assert "depend on the adjusted count" in theory.predict(sweep, *CLASSES, **CELL).reason
    by_hand = sweep_with(lambda curve: np.exp(-20 * (curve.count - curve.fpr) / curve.gap))
    assert "follow the noise of the curves" in theory.predict(by_hand, *CLASSES, **CELL).reason


def test_a_sweep_without_weights_is_refused():
    with pytest.raises(InputError, match=r"lacks weights\(self, curve\)"):
        simulated(quantifiers={"own": type("Own", (WeightedSweep,), {})})


def test_an_exception_costs_only_its_own_theory():
    broken = sweep_with(lambda curve: 1 / 0)
    for keys in ({}, {"drift_pos": 0.2}):
        cube = simstudy.predict_study(quantifiers={"SCS": SCS(), "own": broken}, prevalence=0.3, **keys)
        assert cube.bias_theory.isnull().values.ravel().tolist() == [False, True]
        assert "ZeroDivisionError" in cube.attrs["theory_reasons"]


def test_it_has_its_line_in_the_figure_of_weights():
    figure = figures.threshold_weights(
        *CLASSES, quantifiers=["SCS"], sweeps={"mine": ByGap(**STEPS)}, prevalences=[0.5]
    )
    (line,) = [line for line in figure.axes[0].lines if line.get_label() == "mine"]
    thresholds, weights = line.get_data()
    gaps = CLASSES[1].cdf(thresholds) - CLASSES[0].cdf(thresholds)
    squares = gaps**2 * (gaps > 0.25)
    is_clear = np.abs(gaps - 0.25) > 0.01
    np.testing.assert_allclose(
        weights[is_clear], squares[is_clear] / (squares.sum() * np.diff(thresholds)[0]), rtol=0.03
    )


@pytest.mark.netcdf
@pytest.mark.usefixtures("own_modules")
def test_its_stored_theory_stays_and_its_code_runs_only_with_trust(tmp_path, monkeypatch):
    write(tmp_path / "conf" / "by_gap.py", SOURCE)
    quantifiers = {"SCS": SCS(), "own": {"_target_": "by_gap.ByGap"}}
    made = run(tmp_path / "out", config_dir=tmp_path / "conf", quantifiers=quantifiers, theory=True).summary
    assert made.mse_theory.notnull().all()
    monkeypatch.setattr(whole_summary, "source_digest", lambda: "a later release")
    with pytest.warns(UserWarning, match="as it was stored"):
        assert simstudy.open_study(tmp_path / "out").summary.mse_theory.equals(made.mse_theory)
    (tmp_path / "out" / "summary.nc").unlink()
    with pytest.warns(UserWarning, match="own sweeps is NaN"):
        counts = simstudy.open_study(tmp_path / "out").summary.mse_theory.count("prevalence")
    assert counts.values.ravel().tolist() == [2, 0]
    np.testing.assert_allclose(simstudy.open_study(tmp_path / "out", trust=True).summary.mse_theory, made.mse_theory)
