"""Separate runs in one cube, and its tables, ranks and report."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import adjusted_mean, beta_sample, in_process, labelled, run

import simstudy
from simstudy import InputError, figures


def tabled(source, *arguments, **more):
    return figures.table(source, *arguments, **more).to_frame()


def test_runs_with_other_cells_and_quantifiers_fill_one_grid(tmp_path):
    whole = run(tmp_path / "whole", quantifiers=["TAC", "CC", "PACC"], prevalence=[0.2, 0.5, 0.7])
    first = run(tmp_path / "first", quantifiers=["TAC", "CC"], prevalence=[0.2, 0.5, 0.7])
    second = run(tmp_path / "second", quantifiers=["TAC", "PACC"], prevalence=[0.2, 0.5])
    cube = simstudy.combine_studies([first, second.folder])
    xr.testing.assert_equal(
        cube.mae,
        whole.summary.mae.where((cube.quantifier != "PACC") | (cube.prevalence < 0.7)).transpose(*cube.mae.dims),
    )
    assert "Missing points are not run." in figures.curves(cube, "mae").caption
    assert "| PACC | " in (text := figures.table(cube, "mae", by="prevalence").to_markdown())
    assert "not run |" in text

    # PACC must not profit from the cell that it lacks, nor be charged for it.
    table = figures.table(cube, ["mae", "rank"])
    assert "leave out 1 cell in which not all quantifiers were run" in table.caption
    common, by_mse = (whole.summary[name].sel(prevalence=[0.2, 0.5]).squeeze().to_pandas() for name in ("mae", "mse"))
    assert table.to_frame().query("measure != 'undefined_share'").value.tolist() == pytest.approx(
        np.c_[common.mean(), by_mse.rank(axis=1).mean()].ravel()
    )
    measures = ["mae", "mse_ratio", "relative_mse", "bias", "median_ae"]
    pd.testing.assert_frame_equal(tabled(cube, measures, quantifiers=["TAC", "CC"]), tabled(first, measures))
    estimates = simstudy.combine_studies([first, second], "estimates").estimate.sel(prevalence=[0.2, 0.5])
    xr.testing.assert_equal(estimates.load(), whole.estimates.estimate.sel(prevalence=[0.2, 0.5]).load())


def test_errors_add_as_independent_across_seeds_and_are_bounded_within_one(tmp_path):
    seeds = [run(tmp_path / "seeds" / str(seed), seed=seed, quantifiers=["TAC", "CC"]) for seed in (1, 2)]
    cube = simstudy.combine_studies(tmp_path / "seeds")
    assert cube.seed.values.tolist() == [1, 2]
    errors = [own.summary.overall_mae_mcse.values for own in seeds]
    assert tabled(cube, "mae").mcse.tolist() == pytest.approx(np.hypot(*errors) / 2)
    pd.testing.assert_frame_equal(tabled(cube.sel(seed=[2]), "mae"), tabled(seeds[1], "mae"))

    halves = [run(tmp_path / str(own), seed=1, prevalence=own, quantifiers=["TAC", "CC"]) for own in (0.2, 0.7)]
    bounded, exact = tabled(simstudy.combine_studies(halves), "mae"), tabled(seeds[0], "mae")
    assert bounded.value.tolist() == pytest.approx(exact.value.tolist())
    assert (bounded.mcse > exact.mcse).all()


def shy(val_pos, val_neg, test):
    """It answers only when it is nearly right."""
    estimate = adjusted_mean(val_pos, val_neg, test)
    return estimate if abs(estimate - 0.2) < 0.04 else np.nan


def score_table(seed):
    pos, neg, _ = beta_sample(seed, 300, 300)
    return pd.DataFrame(dict(zip(["score", "label"], labelled(pos, neg), strict=True)))


def test_ranks_across_datasets_charge_for_undefined_estimates(tmp_path):
    own = {"plain": adjusted_mean, "shy": shy}
    studies = [
        run(tmp_path / f"data {seed}", family=score_table(seed), quantifiers=own, prevalence=0.2) for seed in range(3)
    ]
    cube = simstudy.combine_studies(studies)
    assert cube.dataset.values.tolist() == ["data 0", "data 1", "data 2"]
    assert (cube.mae.sel(quantifier="shy") < cube.mae.sel(quantifier="plain")).all()
    for table in (tabled(cube, "mae"), tabled(cube, "mae", by="dataset")):
        assert set(table[table.best].quantifier) == {"plain"}
    names = [text.get_text() for text in figures.mean_ranks(cube, "mae", over="dataset").axes[0].texts]
    assert names == ["plain (1.00)", "shy (2.00)"]


def test_runs_with_other_classes_combine_and_get_a_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    common = {"quantifiers": ["CC", "PACC"], "baseline": "PACC"}
    studies = [run("runs/two", **common), run("runs/three", scenario="gaussian", prevalence="uniform", **common)]
    before = sorted(tmp_path.glob("runs/**/*"))
    table = tabled(simstudy.combine_studies("runs"), "mae", by="run").set_index("run")
    for name, study in zip(["two", "three"], studies, strict=True):
        expected = study.summary[["overall_mae", "overall_mae_mcse"]].to_dataframe().values
        assert table.loc[name, ["value", "mcse"]].values == pytest.approx(expected)
    keys = ["study=[runs/two,runs/three]", "rank_by=mae", "baseline=CC", "figures.include=[]"]
    assert in_process(*keys, module="simstudy.report") == 0
    assert "the MAE is below, within Monte Carlo error of, or above that of CC" in capsys.readouterr().out
    report = (tmp_path / "outputs" / "combined" / "report.html").read_text(encoding="utf-8")
    assert all(part in report for part in ("It combines the runs two, three", "In two:", "In three:"))
    assert sorted(tmp_path.glob("runs/**/*")) == before
    assert simstudy.open_study("runs/two").config["baseline"] == "PACC"
    with pytest.raises(InputError, match="holds a study"):
        in_process(*keys, "output=runs/two", module="simstudy.report")


def test_runs_without_a_common_baseline_or_cell_say_so(tmp_path):
    first = run(tmp_path / "first", quantifiers=["CC", "MS"])
    cube = simstudy.combine_studies([first, run(tmp_path / "second", quantifiers=["PACC"])])
    table = figures.table(cube, ["relative_mse", "beats"])
    assert "over that of MS," in table.caption
    assert table.rows["MS"][0].value == 1
    cube = simstudy.combine_studies([first, run(tmp_path / "third", quantifiers=["CC", "PACC"], prevalence=0.5)])
    with pytest.raises(InputError, match=r"No cell was run with all of these.*All cells have: CC"):
        figures.table(cube)
    assert tabled(cube, "mae", quantifiers=["CC", "MS"]).value.tolist() == first.summary.overall_mae.values.tolist()


def test_one_label_for_two_methods_keeps_the_runs_apart(tmp_path):
    studies = [
        run(tmp_path / name, quantifiers={"CC": {"_target_": "CC", "threshold": cut}})
        for name, cut in (("a", 0.4), ("b", 0.6))
    ]
    assert simstudy.combine_studies(studies).run.values.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="listed twice"):
        simstudy.combine_studies([studies[0], tmp_path / "a"])


@pytest.mark.parametrize(
    ("files", "shown"), [("x/a.csv x/b.csv", "a.csv b.csv"), ("x/a.csv y/a.csv", "x/a.csv y/a.csv")]
)
def test_a_sweep_over_files_shows_no_more_of_their_paths_than_tells_them_apart(tmp_path, monkeypatch, files, shown):
    monkeypatch.chdir(tmp_path)
    paths = [tmp_path / name for name in files.split()]
    for seed, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        score_table(seed).to_csv(path, index=False)
    keys = ["family=empirical", f"family.file={paths[0]},{paths[1]}", "replications=5", "figures=false", "output=out"]
    assert in_process("--multirun", "quantifiers=[CC,TAC]", "baseline=CC", *keys) == 0
    cube = simstudy.combine_studies("out")
    table = tabled(cube, "mae", by="dataset").query("measure == 'mae'").dropna(subset="family.file")
    assert table["family.file"].unique().tolist() == shown.split()
    assert sorted(table.value) == pytest.approx(sorted(cube.mae.mean("prevalence").values.ravel()))
    of_second = tabled(cube, "mae", dataset=str(paths[1])).query("measure == 'mae'")
    assert of_second.value.tolist() == pytest.approx(table[table["family.file"] == shown.split()[1]].value.tolist())
    assert in_process("study=out", "output=both", "figures.include=[]", module="simstudy.report") == 0
    assert "test_a_sweep" in str(tmp_path)
    assert "test_a_sweep" not in (tmp_path / "both" / "report.html").read_text(encoding="utf-8")
