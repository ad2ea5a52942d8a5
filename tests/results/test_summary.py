import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import run

from simstudy.quantifiers import CS, MS, TAC

WEAK = {"pos": {"a": [2.3, 5], "b": 2}, "neg": {"a": 2, "b": 2.6}}  # some estimates are undefined


@pytest.mark.parametrize("clip", [True, False])
def test_measures_match_their_definitions(tmp_path, clip):
    quantifiers = {"MS": MS(), "CS": CS(), "TAC": TAC()}
    study = run(
        tmp_path, family=WEAK, prevalence=[0, 0.5], quantifiers=quantifiers, baseline="CS", clip=clip, replications=5000
    )
    cube, summary = study.estimates.load(), study.summary
    error = (cube.estimate.clip(0, 1) if clip else cube.estimate) - cube.truth
    epsilon = 1 / (2 * 50)
    smoothed, true = ((share + epsilon) / (1 + 2 * epsilon) for share in (cube.estimate.clip(0, 1), cube.truth))
    baseline = (error**2).sel(quantifier="CS", drop=True)
    paired_baseline = baseline.where(error.notnull())
    ratio = (error**2).where(baseline.notnull()).mean("replication") / paired_baseline.mean("replication")

    def standard_error(terms):
        return terms.std("replication", ddof=1) / np.sqrt(terms.count("replication"))

    def check(name, expected):
        np.testing.assert_allclose(summary[name], expected.transpose(*summary[name].dims), rtol=1e-9, atol=1e-15)

    relative = (abs(smoothed - true) / true + abs(smoothed - true) / (1 - true)) / 2
    for name, terms in {
        "bias": error,
        "mse": error**2,
        "mae": abs(error),
        "rae": relative,
        "mse_diff": error**2 - baseline,
    }.items():
        check(name, terms.mean("replication"))
        check(f"{name}_mcse", standard_error(terms))
    check("variance", error.var("replication", ddof=1))
    check("variance_mcse", standard_error((error - error.mean("replication")) ** 2))
    check("rmse_mcse", standard_error(error**2) / (2 * np.sqrt((error**2).mean("replication"))))
    check("mse_ratio", ratio)
    check("mse_ratio_mcse", standard_error(error**2 - ratio * baseline) / paired_baseline.mean("replication"))
    check("n_undefined", (cube.status > 1).sum("replication"))
    assert 0 < summary.n_undefined.sum() < summary.n_ok.sum()


def test_an_average_over_cells_takes_its_error_from_whole_replications(tmp_path):
    study = run(tmp_path, prevalence=[0.3, 0.4, 0.5], replications=300, clip=False, quantifiers=["SCS"], intervals=0.9)
    cube, summary = study.estimates.load(), study.summary
    covered = (cube.low <= cube.truth) & (cube.truth <= cube.high)
    for name, terms in {
        "mse": (cube.estimate - cube.truth) ** 2,
        "coverage": covered,
        "width": cube.high - cube.low,
    }.items():
        averages = terms.mean("prevalence").values.ravel()
        assert summary[f"overall_{name}"].item() == pytest.approx(averages.mean())
        assert summary[f"overall_{name}_mcse"].item() == pytest.approx(averages.std(ddof=1) / np.sqrt(300))


@pytest.mark.netcdf
def test_both_cubes_and_the_csv_open_without_this_package(tmp_path):
    study = run(tmp_path, family={"neg": {"b": {"tie": "pos.a", "offset": 1}}, "pos": {"a": [3, 5]}}, theory=True)
    cube, summary = xr.open_zarr(tmp_path / "estimates.zarr"), xr.load_dataset(tmp_path / "summary.nc")
    xr.testing.assert_equal(cube.load(), study.estimates.load())
    assert cube.estimate.dims == (
        "prevalence",
        "n_test",
        "n_val",
        "val_prevalence",
        "pos_a",
        "pos_b",
        "neg_a",
        "quantifier",
        "replication",
    )
    assert summary.neg_b.dims == ("pos_a",)
    assert summary.neg_b.values.tolist() == [4, 6]
    assert cube.status.flag_meanings.split()[:2] == ["not_computed", "ok"]
    rows = pd.read_csv(tmp_path / "summary.csv")
    np.testing.assert_allclose(rows.mse, summary.mse.values.ravel(), rtol=1e-12)
    assert {"variance_theory", "variance_bound", "neg_b", "n_ok"} <= set(rows)


def test_identical_classes_are_undefined_with_a_reason(tmp_path):
    same = {"pos": {"a": 2, "b": 2}, "neg": {"a": 2, "b": 2}}
    study = run(tmp_path, family=same, n_val=2000, theory=True)
    sweeps = study.summary.sel(quantifier=["MS", "CS", "SCS"])
    assert (sweeps.n_undefined == 40).all()
    assert sweeps.mse.isnull().all()
    assert sweeps.variance_theory.isnull().all()
    assert '"MS": {"empty_region": 80}' in study.summary.attrs["undefined_reasons"]


def test_the_relative_mse_is_a_ratio_of_means_over_the_cells_that_both_have(tmp_path):
    keys = {
        "family": "normal",
        "family.pos.mean": [0.1, 1, 2],
        "family.neg.mean": 0,
        "n_val": 2000,
        "replications": 200,
    }
    study = run(tmp_path, **keys, quantifiers=["MS", "TAC"], baseline="TAC")
    cube, summary = study.estimates.load(), study.summary.sel(quantifier="MS")
    assert (summary.n_ok.sel(pos_mean=0.1) == 0).all()
    squares = ((cube.estimate.clip(0, 1) - cube.truth) ** 2).sel(pos_mean=[1, 2])
    own, baseline = squares.mean([dim for dim in squares.dims if dim not in ("quantifier", "replication")]).values
    ratio = own.mean() / baseline.mean()
    assert summary.overall_relative_mse == pytest.approx(ratio)
    error = (own - ratio * baseline).std(ddof=1) / np.sqrt(200) / baseline.mean()
    assert summary.overall_relative_mse_mcse == pytest.approx(error)
    assert study.summary.overall_relative_mse.sel(quantifier="TAC") == 1
