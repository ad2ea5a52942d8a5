"""The measures that are no plain errors, a user's losses, and ranking by any of them."""

import time

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import adjusted_mean, in_process, run, write

import simstudy
from simstudy import InputError, figures
from simstudy._measures import accumulator, quantiles
from simstudy._measures.comparison import ranking, tallies
from simstudy._results import summary as summary_module
from simstudy._results.study import reader_of
from simstudy.figures._report.findings import findings
from simstudy.figures._words import Words


def now_and_then_wild(val_pos, val_neg, test):
    """It is nearly exact, but for one replication in eight."""
    return 1.0 if np.sin(1e4 * val_pos.sum()) > 0.92 else 0.2 + 0.001 * test.mean()


def overestimate(estimate, truth):
    return np.maximum(estimate - truth, 0)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    more = {"intervals": 0.8, "measures": {"over": overestimate}, "prevalence": [0, 0.7], "replications": 100}
    return run(tmp_path_factory.mktemp("measures"), quantifiers=["CC", "TAC"], **more)


def test_each_is_what_its_formula_gives(study):
    frame = study.to_frame()
    true, found = (np.c_[own, 1 - own] + 0.01 for own in (frame.truth, frame.estimate))
    kld = (true / 1.02 * np.log(true / found)).sum(axis=1)
    miss = (frame.low - frame.truth).clip(lower=0) + (frame.truth - frame.high).clip(lower=0)
    losses = {"kld": kld, "nkld": 2 * np.exp(kld) / (1 + np.exp(kld)) - 1, "over": frame.error.clip(lower=0)}
    losses |= {"interval_score": frame.high - frame.low + 10 * miss, "ae": frame.error.abs()}
    groups = frame.assign(**losses).groupby(["prevalence", "quantifier"], observed=True)
    expected = {"median_ae": groups.ae.median(), "q95_ae": groups.ae.quantile(0.95)}
    for name in losses.keys() - {"ae"}:
        expected |= {name: groups[name].mean(), f"{name}_mcse": groups[name].sem()}
    for name, values in expected.items():
        assert study.summary[name].values.ravel() == pytest.approx(values.values), name


def test_the_errors_of_quantiles_are_their_spread_over_seeds(tmp_path):
    """The test set sizes have their own random numbers, and so stand for seeds."""
    study = run(tmp_path, quantifiers=["PCC"], prevalence=0.5, n_val=4, n_test=list(range(400, 500)), replications=300)
    for name in ("median_ae", "q95_ae"):
        scale = np.sqrt(study.summary.n_test)
        assert 0.8 < (study.summary[name] * scale).std() / (study.summary[f"{name}_mcse"] * scale).mean() < 1.25
        alone = np.sqrt((study.summary[f"{name}_mcse"] ** 2).sum()) / 100
        assert study.summary[f"overall_{name}_mcse"].item() == pytest.approx(alone.item(), rel=0.15)


def test_quantiles_of_a_long_study_are_of_its_first_replications(study, monkeypatch):
    monkeypatch.setattr(accumulator, "MOST_REPLICATIONS", 60)
    monkeypatch.setattr(accumulator, "_HELD_ERRORS", 1)
    held = reader_of(study).summary()
    monkeypatch.setattr(summary_module, "HELD_BYTES", 0)
    xr.testing.assert_allclose(reader_of(study).summary(), held, rtol=1e-12)
    first = study.to_frame().query("replication < 60").groupby(["prevalence", "quantifier"], observed=True).error
    assert held.q95_ae.values.ravel() == pytest.approx(first.agg(lambda own: own.abs().quantile(0.95)).values)
    assert quantiles.MOST_REPLICATIONS == 100_000  # as the manual says


@pytest.mark.parametrize(("rank_by", "best"), [("mse", "plain"), ("median_ae", "wild"), ("q95_ae", "plain")])
def test_the_chosen_measure_ranks_wins_and_is_bold(tmp_path, rank_by, best):
    own = {"plain": adjusted_mean, "wild": now_and_then_wild}
    study = run(tmp_path, quantifiers=own, prevalence=0.2, n_test=[50, 60], replications=300, rank_by=rank_by)
    assert ranking(study.summary)[0] == best
    assert tallies(study.summary)["wild"] == ([2, 0, 0] if best == "wild" else [0, 0, 2])
    table = figures.table(study, [rank_by, "rank"]).to_frame()
    assert table[table.best].quantifier.tolist() == [best, best]


def test_wins_by_a_loss_are_paired(tmp_path):
    def shifted(val_pos, val_neg, test):
        return adjusted_mean(val_pos, val_neg, test) + 1e-4

    own = {"plain": adjusted_mean, "shifted": shifted}
    study = run(tmp_path, quantifiers=own, measures={"over": overestimate}, rank_by="over")
    assert (study.summary.over_diff.sel(quantifier="shifted") < study.summary.over_mcse.min()).all()
    assert tallies(study.summary)["shifted"] == [0, 0, 2]


def test_giving_up_does_not_pay_under_a_users_loss(tmp_path):
    def only_if_low(val_pos, val_neg, test):
        estimate = adjusted_mean(val_pos, val_neg, test)
        return estimate if estimate < 0.2 else np.nan

    own = {"shy": only_if_low, "plain": adjusted_mean}
    study = run(tmp_path, quantifiers=own, prevalence=0.2, measures={"over": overestimate}, rank_by="over")
    assert study.summary.overall_over.sel(quantifier="shy") == 0
    assert ranking(study.summary) == ["plain", "shy"]


def test_the_findings_ratio_is_of_the_cells_that_both_have(tmp_path):
    def not_when_small(val_pos, val_neg, test):
        return adjusted_mean(val_pos, val_neg, test) if len(test) > 5 else np.nan

    own = {"picky": not_when_small, "plain": adjusted_mean}
    summary = run(tmp_path, quantifiers=own, n_test=[5, 500], rank_by="mae").summary
    assert "The mean MAE of plain is 1 times that of picky" in " ".join(findings(summary, Words(summary)))


def test_a_loss_of_many_classes_gets_a_row_per_replication(tmp_path):
    largest = {"largest": lambda estimate, truth: -np.abs(estimate - truth).max(axis=1)}
    more = {"scenario": "gaussian", "prevalence": "uniform", "quantifiers": ["CC", "PACC"], "rank_by": "largest"}
    study = run(tmp_path, measures=largest, **more)
    errors = (
        study.to_frame().groupby(["quantifier", "replication"], observed=True).error.agg(lambda own: own.abs().max())
    )
    expected = -errors.groupby("quantifier", observed=True).mean()
    assert study.summary.overall_largest.values == pytest.approx(expected.values)
    assert figures.table(study, "rank").to_frame().value.tolist() == expected.rank().tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"measures": {"mean": lambda estimate, truth: np.mean(estimate - truth)}},
            r"measures.mean returns the shape \(\)",
        ),
        ({"measures": {"nan": lambda estimate, truth: estimate * np.nan}}, "measures.nan returns NaN"),
        ({"measures": {"one": lambda estimate: estimate}}, "measures.one failed with TypeError"),
        ({"measures": {"mae": overestimate}}, "measures.mae: that name is taken"),
        ({"measures": {"pos_a": overestimate}}, "measures.pos_a: that name is taken"),
        ({"measures": {"gone": "no_module.loss"}}, "measures.gone: _target_"),
        ({"rank_by": "mea"}, "rank_by.*mae"),
        ({"rank_by": "seconds"}, "timing=true"),
        ({"rank_by": "interval_score"}, "intervals"),
    ],
)
def test_bad_measures_are_refused_before_any_work(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


@pytest.mark.netcdf
def test_the_report_changes_the_summary_and_runs_a_loss_only_if_trusted(tmp_path, monkeypatch, own_modules):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "conf" / "my_loss.py", "def cubed(estimate, truth):\n    return abs(estimate - truth) ** 3\n")
    first = run("out", config_dir="conf", quantifiers=["CC", "TAC"], measures={"cubed": "my_loss.cubed"}).summary
    keys = ["study=out", "figures.include=[curves]", "figures.measures=[cubed]", "figures.formats=png"]
    assert in_process(*keys, "rank_by=cubed", "baseline=TAC", module="simstudy.report") == 0
    study = simstudy.open_study("out")
    assert [study.summary.attrs[key] for key in ("rank_by", "baseline")] == [study.config["rank_by"], "TAC"]
    xr.testing.assert_equal(study.summary.cubed, first.cubed)
    assert "has the lowest mean of the loss cubed" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="trust"):
        figures.table(study, "cubed", by="prevalence")
    with pytest.raises(InputError, match="trust"):
        in_process(*keys, "clip=false", module="simstudy.report")
    assert in_process(*keys, "clip=false", "trust=true", module="simstudy.report") == 0
    expected = run(
        "again", config_dir="conf", quantifiers=["CC", "TAC"], measures={"cubed": "my_loss.cubed"}, clip=False
    )
    xr.testing.assert_equal(simstudy.open_study("out").summary.cubed, expected.summary.cubed)


def test_each_quantifier_is_timed_alone_and_per_estimate(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "thread_time", lambda: clock[0])

    def costing(val_pos, val_neg, test, seconds):
        clock[0] += seconds * len(test)
        return 0.5

    own = {name: {"_target_": costing, "seconds": seconds} for name, seconds in (("slow", 3), ("quick", 1))}
    more = {"n_test": [10, 20], "replications": 110, "prevalence": 0.5, "cluster.workers": 1}
    study = run(tmp_path, quantifiers=own, timing=True, rank_by="seconds", **more)
    assert study.summary.seconds.squeeze().values.tolist() == [[30, 10], [60, 20]]
    assert study.summary.overall_seconds.values.tolist() == [45, 15]
    assert (study.estimates.seconds.count("replication") == 100).all()
    assert ranking(study.summary) == ["quick", "slow"]


@pytest.mark.parametrize("sampling", ["fixed", "binomial"])
@pytest.mark.parametrize("scenario", ["scores", "file", "classifier"])
def test_two_classes_can_have_uniform_shares(tmp_path, scenario, sampling):
    """The classes do not overlap, so CC counts each test set's positives."""
    table = pd.DataFrame(
        {"score": np.r_[np.linspace(0, 0.2, 200), np.linspace(0.8, 1, 200)], "label": [0] * 200 + [1] * 200}
    )
    data = {
        "scores": {"family": {"pos": simstudy.families.Uniform(0.6, 1), "neg": simstudy.families.Uniform(0, 0.4)}},
        "file": {"family": table},
        "classifier": {"scenario": {"file": table, "n_train": 20, "classifier": "sklearn.naive_bayes.GaussianNB"}},
    }[scenario]
    more = {"prevalence": "uniform", "sampling": sampling, "n_val": 20, "replications": 100, "theory": True}
    study = run(tmp_path, quantifiers=["CC", "MS"], **more, **data)
    frame = study.to_frame(quantifiers=["CC"])
    assert np.histogram(frame.truth, 4, (0, 1))[0].min() > 12
    expected = 0 if sampling == "fixed" else pytest.approx(1 / 6 / 50, rel=0.5)
    assert (frame.error**2).mean() == expected
    assert study.summary.random_shares.all()
    assert study.replay(7).truth == frame.truth[7]
    shifts = figures.error_by_shift(study).axes[0].lines[0].get_xdata()
    assert np.mean(shifts) == pytest.approx((frame.truth - 0.5).abs().mean(), abs=0.01)
