"""Draws go out in a file, and estimates come back in one."""

import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import assert_same_estimates, design_of, feature_table, in_process, run, write
from hypothesis import given, settings
from hypothesis import strategies as st

import simstudy
from simstudy import InputError
from simstudy._io.estimate_files import read_estimates
from simstudy._measures.comparison import ranking, tallies
from simstudy._results import draws as exporting
from simstudy.figures._report.findings import findings
from simstudy.figures._words import Words
from simstudy.quantifiers import MS, PACC

OURS = {"MS": MS(), "PACC": PACC()}
HEADER = "prevalence,replication,estimate\n"
MANY = {"scenario": "gaussian", "prevalence": [[0.2, 0.3, 0.5], "uniform"], "replications": 3}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return run(tmp_path_factory.mktemp("study"), quantifiers=OURS, clip=False, intervals=0.9)


def table_of(study, label="PACC", *more):
    frame = study.to_frame(quantifiers=[label])
    return frame[[*frame.columns[: frame.columns.get_loc("quantifier")], "replication", *more, "estimate"]]


def joined(folder, estimates, **settings):
    return run(folder, quantifiers=OURS | {"theirs": {"estimates": estimates}}, clip=False, **settings)


def assert_same_summary(study, first="PACC", second="theirs"):
    xr.testing.assert_allclose(*(study.summary.sel(quantifier=own, drop=True) for own in (first, second)), rtol=1e-9)


def benchmark_settings(*classes):
    datasets = {f"=d{k}": feature_table(k) for k in classes}
    classifiers = {"NB": {"_target_": "sklearn.naive_bayes.GaussianNB"}}
    scenario = {"datasets": datasets, "classifiers": classifiers, "test_sets": 3, "cv": 3}
    return {"experiment": "benchmark", "scenario": scenario, "n_test": 20, "replications": 2}


@pytest.mark.parametrize("name", ["draws.csv", "draws.parquet"])
def test_an_export_holds_the_scores_of_replay_exactly(study, tmp_path, name):
    file = study.export_draws(tmp_path / "new" / name, replications=[7, 1, 2], prevalence=0.7)
    rows = pd.read_csv(file, engine="pyarrow") if name.endswith("csv") else pd.read_parquet(file)
    assert list(rows)[-4:] == ["replication", "set", "score", "label"]
    assert set(rows.prevalence) == {0.7} and set(rows.n_test) == {50} and set(rows.replication) == {1, 2, 7}
    for number, own in rows.groupby("replication"):
        drawn = study.replay(number, prevalence=0.7)
        assert own.score[own.label == 1].tolist() == drawn.val_pos.tolist()
        assert own.score[own.label == 0].tolist() == drawn.val_neg.tolist()
        assert own.score[own.label.isna()].tolist() == own.score[own.set == "test"].tolist() == drawn.test.tolist()


@pytest.mark.parametrize("keys", [{}, {"val_sampling": "binomial", "sampling": "binomial", "n_val": [30, 40]}])
def test_a_round_trip_gives_the_methods_own_summary(tmp_path, keys):
    rows = pd.read_csv(run(tmp_path / "out", quantifiers=OURS, **keys).export_draws(tmp_path / "draws.csv"))
    means = rows.fillna(2).pivot_table("score", ["prevalence", "n_val", "replication"], "label")
    ((means[2] - means[0]) / (means[1] - means[0])).rename("estimate").to_csv(tmp_path / "theirs.csv")
    assert_same_summary(joined(tmp_path / "out", tmp_path / "theirs.csv", control_variates=True, **keys))


@pytest.mark.parametrize("keys", [MANY, benchmark_settings(3), benchmark_settings(2)], ids=["many", "three", "two"])
def test_an_export_of_any_classes_gives_pccs_estimates(tmp_path, keys):
    study = run(tmp_path / "out", quantifiers=["PCC"], **keys)
    rows = pd.read_parquet(study.export_draws(tmp_path / "draws.parquet"))
    cells = list(rows.columns[: rows.columns.get_loc("set")])
    means = rows[rows.set == "test"].drop(columns=["set", "label"]).groupby(cells).mean()
    expected = study.to_frame().groupby(cells).estimate.apply(list)
    np.testing.assert_allclose(means, expected[means.index].tolist())
    assert len(means) == len(expected) and rows.label[rows.set == "validation"].nunique() == max(means.shape[1], 2)


@pytest.mark.parametrize("keys", [MANY, benchmark_settings(2, 3)], ids=["many", "benchmark"])
def test_estimates_of_any_classes_come_back_and_so_does_their_copy(tmp_path, keys):
    keys = keys | {"intervals": 0.9, "clip": False}
    table = table_of(run(tmp_path / "out", quantifiers=["PACC"], **keys), "PACC", "category", "low", "high")
    if "dataset" in table:
        table.loc[table.dataset == "=d2", "category"] = None
    for source in (table.sample(frac=1, random_state=0), None):
        source = next((tmp_path / "out" / "plugins").glob("*.csv")) if source is None else source
        quantifiers = {"PACC": {"_target_": "PACC"}, "theirs": {"estimates": source}}
        assert_same_summary(run(tmp_path / "out", quantifiers=quantifiers, **keys))


def test_datasets_with_other_classes_are_exported_apart_and_names_stay_text(tmp_path):
    study = run(tmp_path / "out", quantifiers=["PCC"], **benchmark_settings(2, 3))
    with pytest.raises(InputError, match="Export each by itself"):
        study.export_draws(tmp_path / "draws.csv")
    assert set(pd.read_csv(study.export_draws(tmp_path / "draws.csv", dataset="=d2")).dataset) == {"'=d2"}


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("draws.xlsx", {}, "csv or .parquet"),
        ("draws.csv", {"replications": 5}, r"range\(100\)"),
        ("draws.csv", {"replications": range(10**12)}, "has 40 replications"),
        ("draws.csv", {"replications": []}, "empty"),
        ("draws.csv", {"prevalence": 0.5}, "0.2, 0.7"),
        ("draws.csv", {}, r"12,000 scores; the limit is 1,000.*replications=range\(3\).*prevalence=0.2"),
    ],
)
def test_a_refused_export_leaves_an_older_file_alone(study, tmp_path, monkeypatch, name, keys, message):
    monkeypatch.setattr(exporting, "MAX_EXPORTED_SCORES", 1000)
    old = write(tmp_path / name, "old")
    with pytest.raises(InputError, match=message):
        study.export_draws(old, **keys)
    assert list(tmp_path.iterdir()) == [old] and old.read_text(encoding="utf-8") == "old"


def test_an_exports_memory_does_not_follow_its_size(tmp_path):
    study = run(tmp_path / "out", quantifiers=["CC"], n_val=20_000, prevalence=0.5, replications=240)
    peaks = []
    for count in (60, 240):
        tracemalloc.start()
        study.export_draws(tmp_path / "draws.parquet", range(count))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_intervals_come_from_the_file_or_there_is_no_coverage(study, tmp_path):
    assert_same_summary(joined(tmp_path / "with", table_of(study, "PACC", "low", "high"), intervals=0.9))
    with pytest.warns(UserWarning, match="lacks the columns low and high"):
        without = joined(tmp_path / "without", table_of(study), intervals=0.9).summary
    for name in ("coverage", "overall_coverage", "overall_width", "interval_score"):
        assert without[name].isnull().any([*without[name].dims[:-1]]).values.tolist() == [False, False, True]


def test_a_file_with_only_its_best_rows_never_wins(study, tmp_path):
    table = table_of(study).assign(estimate=lambda rows: rows.prevalence)
    table.loc[0, "estimate"] = np.nan
    with pytest.warns(UserWarning, match="theirs has 60 of the study's 80 estimates"):
        found = joined(tmp_path, table[table.replication < 30])
    assert found.to_frame(quantifiers=["theirs"]).status.value_counts().to_dict() == {
        "ok": 59,
        "missing": 20,
        "no_value": 1,
    }
    assert found.complete and tallies(found.summary)["theirs"][0] == 0 and ranking(found.summary)[-1] == "theirs"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "0.2,0,0.1\n0.3,0,0.1", "line 3: the study has no cell with prevalence=0.3; its values are 0.2, 0.7"),
        (HEADER + "0.2,0,0.1\n\n0.7,0,0.1\n0.20,0.0,0.3", "line 5: it repeats the cell and replication of line 2"),
        (HEADER + "0.2,0,0.1\n0.2,1,high", "line 3: 'high' in column 'estimate' is not a finite number"),
        (HEADER + "0.2,4,0.1", "line 2: the study has no replication 4; they are numbered from 0 to 3"),
        (HEADER + "0.2,0.5,0.1", "line 2: the study has no replication 0.5"),
        (HEADER + ",0,0.1", "line 2: column 'prevalence' is empty"),
        ("replication,estimate\n0,0.1", "no column 'prevalence'"),
        ("n_test," + HEADER + "100,0.2,0,0.1", "line 2: the study has no cell with n_test=100"),
        ("seed," + HEADER + "7,0.2,0,0.1", "line 2: the study has seed="),
        (HEADER + "0.2,0,21.5", "line 2: most estimates lie beyond ±3, as percentages do"),
        ("low," + HEADER + "0,0.2,0,0.1", "Give both low and high"),
        ("low,high," + HEADER + "0.3,0.1,0.2,0,0.1", "line 2: low is above high"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=f"quantifiers.theirs: .*theirs.csv.*{message}"):
        joined(tmp_path / "out", write(tmp_path / "theirs.csv", text), replications=4)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0,0.5\n0,1,0.5", "line 2: this cell and replication have rows for 2 of the 3 classes"),
        ("0,0,0.5\n0,1,0.5\n0,2,0.5", "line 2: the shares of this cell and replication sum to 1.5"),
        ("0,0,0.5\n0,3,0.5", "line 3: '3' is not a class"),
    ],
)
def test_bad_shares_are_refused_with_their_line(tmp_path, rows, message):
    file = write(tmp_path / "theirs.csv", "replication,category,estimate\n" + rows)
    with pytest.raises(InputError, match=message):
        design_of(scenario="gaussian", quantifiers={"theirs": {"estimates": file}})


def test_the_form_of_a_file_does_not_count(tmp_path):
    design = design_of(prevalence=[1 / 3, 0.7], replications=4)
    clean = write(tmp_path / "clean.csv", HEADER + f"{1 / 3!r},0,-0.25\n0.7,3,\n0.7,1,1.5")
    from_r = """Our method\n\n"";"Estimate";"Replication";"PREVALENCE";"n_test"\n
"1";1,5;1;0,7;250\n"2";NA;3;0,7;250\n"3";-2,5e-01;0;0,333333333333333;250"""
    messy = write(tmp_path / "messy.csv", from_r, encoding="utf-16")
    assert read_estimates(messy, "utf-16", design).copy == read_estimates(clean, "utf-8", design).copy


@settings(max_examples=25)
@given(st.dictionaries(st.tuples(st.sampled_from([0.2, 0.7]), st.integers(0, 5)), st.floats(-2, 2), min_size=1))
def test_each_row_lands_in_its_own_place(rows):
    design = design_of(prevalence=[0.2, 0.7], replications=6, quantifiers=["CC"])
    table = pd.DataFrame([(*key, value) for key, value in rows.items()], columns=HEADER.strip().split(","))
    values, _ = read_estimates(table, "", design).given.of(list(design.grid.cells_over([*design.grid])), range(6))
    np.testing.assert_array_equal(values[0], [[rows.get((p, r), np.nan) for r in range(6)] for p in (0.2, 0.7)])


def test_a_folder_repeats_and_grows_from_its_copy(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table_of(study).to_csv("theirs.csv")
    first = joined("out", "theirs.csv")
    shutil.copytree("out", "sent")
    table_of(study, "MS").to_csv("theirs.csv")
    with pytest.raises(InputError, match=r"quantifiers.theirs \(file\)"):
        joined("out", "theirs.csv")
    assert in_process("--config-dir", "sent", "--config-name", "config", "output=again") == 0
    assert_same_estimates("again", first)  # so it has no further quantifier either
    (tmp_path / "theirs.csv").unlink()
    with pytest.warns(UserWarning, match="80 of the study's 160"):
        grown = joined("out", "theirs.csv", n_test=[50, 60]).summary.sel(quantifier="theirs")
    assert grown.n_ok.sum("prevalence").values.ravel().tolist() == [80, 0]


def test_a_file_without_a_factor_cannot_move_to_other_cells(study, tmp_path):
    table = table_of(study)[["prevalence", "replication", "estimate"]]
    joined(tmp_path, table)
    with pytest.raises(InputError, match=r"quantifiers.theirs \(file\)"):
        joined(tmp_path, table, n_test=60)


def test_only_a_study_takes_a_file(study):
    quantifiers = {"theirs": {"estimates": table_of(study)}}
    validation = pd.DataFrame({"score": [0.1, 0.2, 0.8, 0.9], "label": [0, 0, 1, 1]})
    with pytest.raises(InputError, match="belongs to the draws of a study"):
        simstudy.estimate_prevalence(validation, validation[["score"]], quantifiers=quantifiers)
    with pytest.raises(InputError, match="belongs to the draws of a study"):
        simstudy.plan_validation(0.1, family="beta", quantifiers=quantifiers)


def test_one_file_cannot_serve_a_sweep_over_seeds(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table_of(study).to_csv("theirs.csv")
    with pytest.raises(InputError, match="each seed of the sweep has other draws"):
        in_process("-m", "seed=0,1", "quantifiers.theirs.estimates=theirs.csv", "dry_run=true")


def test_the_findings_say_that_a_ratio_leaves_out_cells(study, tmp_path):
    table = table_of(study)
    with pytest.warns(UserWarning, match="40 of the study's 80"):
        summary = joined(tmp_path, table[table.prevalence == 0.2]).summary
    assert "for theirs (in only 1 of 2 cells)" in " ".join(findings(summary, Words(summary, {})))
