import json
import math
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import adjusted_mean, beta_sample, command, labelled, run, score_file, write
from hypothesis import given, settings
from hypothesis import strategies as st

import simstudy
from simstudy._advice.label_search import Errors, Goal, Search
from simstudy._cli.plan_command import main
from simstudy._workflows.plan_request import read_plan
from simstudy.families import Normal
from simstudy.quantifiers import CC, MS, TAC

NORMAL = {"pos": Normal(2, 1), "neg": Normal(0, 1)}


def planned(half_width, **keys):
    keys = {"prevalence": 0.3, "n_test": 400, "max_n_val": 4000, "progress": False} | keys
    return simstudy.plan_validation(half_width, **keys).set_index("quantifier")


def test_the_size_is_that_of_the_variance_formula():
    """The means' ratio has Var g = 1/4 in both classes."""
    row = planned(0.1, family=NORMAL, quantifiers={"means": adjusted_mean}).loc["means"]
    expected = 0.25 * 2 * (0.3**2 + 0.7**2) / ((0.1 / 1.96) ** 2 - 0.25 / 400)
    assert row.n_val == pytest.approx(expected, rel=0.2)
    assert row.best_half_width == pytest.approx(1.96 * math.sqrt(0.25 / 400), rel=0.07)


@pytest.mark.slow
def test_a_fresh_study_bears_out_the_worst_cell(tmp_path):
    scores, labels = labelled(*beta_sample(0, 300, 300)[:2])
    frame = pd.DataFrame({"score": scores.round(1), "label": labels})
    keys = {"prevalence": [0.4, 0.8], "n_test": 300, "val_prevalence": 0.2, "quantifiers": {"MS": MS()}}
    n_val = planned(0.12, validation=frame, **keys).n_val["MS"]
    rows = run(tmp_path, family=frame, n_val=int(n_val), replications=3000, seed=1, **keys).to_frame()
    assert 0.93 <= (rows.error.abs() <= 0.12).groupby(rows.prevalence).mean().min() <= 0.97


@given(st.lists(st.integers(2, 3000), min_size=2, max_size=7))
@settings(max_examples=15)
def test_the_labels_have_the_class_shares_of_the_file_by_default(counts):
    rng, classes = np.random.default_rng(0), list("abcdefg")[: len(counts)]
    if len(counts) == 2:
        frame = pd.DataFrame({"score": rng.random(sum(counts)), "label": np.repeat([1, 0], counts)})
    else:
        frame = pd.DataFrame(rng.dirichlet(np.ones(len(counts)), sum(counts)), columns=classes)
        frame["label"] = np.repeat(classes, counts)
    (level,) = read_plan(None, {"half_width": 0.1, "validation": frame}).study.design.grid["val_prevalence"]
    shares = [level, 1 - level] if len(counts) == 2 else json.loads(level)
    assert (np.array(shares) * sum(counts)).tolist() == pytest.approx(counts, abs=1)


@pytest.mark.slow
def test_a_plan_from_a_file_holds_for_more_labels_like_it(tmp_path):
    scores, labels = labelled(*beta_sample(0, 200, 1800)[:2])
    frame = pd.DataFrame({"score": scores, "label": labels})
    keys = {"prevalence": 0.8, "n_test": 1500, "quantifiers": {"TAC": TAC()}}
    n_val = int(planned(0.1, validation=frame, **keys).n_val["TAC"])
    keys |= {"n_val": n_val, "val_prevalence": 0.1, "family.replace": True}
    rows = run(tmp_path, family=frame, replications=3000, seed=1, **keys).to_frame()
    assert 0.93 <= (rows.error.abs() <= 0.1).mean() <= 0.97


def never(val_pos, val_neg, test):
    raise ValueError("no")


@pytest.mark.slow
def test_what_is_out_of_reach_is_explained():
    keys = {"family": NORMAL, "replications": 400, "max_n_val": 300}
    rows = planned(0.03, quantifiers={"CC": CC(threshold=0), "TAC": TAC(threshold=1), "never": never}, **keys)
    assert rows.n_val.isna().all()
    assert "the method's bias (+0.34)" in rows.note["CC"]  # 0.3 * 0.977 + 0.7 * 0.5 - 0.3
    assert "test set's own noise" in rows.note["TAC"]
    assert "bias" not in rows.note["TAC"]
    assert rows.best_half_width["TAC"] == pytest.approx(1.96 * math.sqrt(0.841 * 0.159 / 400) / 0.683, rel=0.15)
    assert "undefined" in rows.note["never"]
    assert "failed with ValueError: no" in rows.note["never"]
    assert "more labels than max_n_val=300" in planned(0.06, quantifiers={"TAC": TAC(threshold=1)}, **keys).note["TAC"]


def test_a_size_between_two_biases_is_found():
    def errors(size):
        bias = 0.1 * math.log(size / 700)
        return Errors(0.02 + abs(bias), 0, bias, 0.02)

    search = Search(Goal(0.035, 0.95, 100_000, True), errors(100_000), {4: errors(4), 30: errors(30)})
    while (size := search.next_size()) is not None:
        search.tried[size] = errors(size)
    assert search.least_size == pytest.approx(700 * math.exp(-0.15), rel=0.1)


def test_a_file_without_errors_or_estimates_is_called_out(tmp_path):
    frame = pd.DataFrame({"score": [0.1, 0.2, 0.8, 0.9], "label": [0, 0, 1, 1]})
    keys = {"validation": frame, "replications": 200, "n_test": 10, "max_n_val": 50, "figure": tmp_path / "plan.svg"}
    for quantifier in (TAC(), never):
        with pytest.warns(UserWarning, match="do not overlap"):
            assert "far too small" in planned(0.1, quantifiers={"own": quantifier}, **keys).note["own"]


def test_a_class_with_one_item_is_refused():
    frame = pd.DataFrame({"score": [0.1, 0.2, 0.8, 0.7], "label": [0, 0, 0, 1]})
    with pytest.raises(simstudy.InputError, match="a class with a single item"):
        planned(0.1, validation=frame)


def test_wrong_labels_bias_an_ideal_validation_set_too():
    row = planned(0.05, family=NORMAL, quantifiers=["EDy"], prevalence=0.2, n_test=1000, label_noise=0.1).loc["EDy"]
    assert float(row.note.partition("bias (")[2].partition(")")[0]) == pytest.approx(0.1 / 0.8 - 0.2, abs=0.003)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.floats(0, 0.99), st.integers(5, 90_000), st.sampled_from([0.5, 1, 2, "step", "undefined"]))
def test_the_search_ends_near_the_least_size_whatever_the_curve(floor, least, shape):
    def errors(size):
        if shape in ("step", "undefined"):
            return Errors(floor if size >= least else 2 if shape == "step" else math.inf, 0, 0, 0)
        return Errors(math.sqrt(floor**2 + (1 - floor**2) * (least / size) ** shape), 0, 0, 0)

    search = Search(Goal(1, 0.95, 100_000, True), errors(math.inf), {4: errors(4)})
    while (size := search.next_size()) is not None:
        assert size not in search.tried
        search.tried[size] = errors(size)
    assert len(search.tried) < 30
    assert least <= search.least_size <= 1.25 * least + 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        *(({"half_width": value}, "half_width=") for value in (0, 1, 2, -0.1, "2%")),
        ({"n_val": 100}, "n_val is what a plan finds"),
        ({"family": None}, "no scores to plan for"),
        ({"validation": "val.csv"}, "both give scores"),
        ({"pos_label": 1}, "pos_label is for validation=FILE"),
        ({"n_tset": 5}, "Did you mean 'n_test'"),
        ({"replications": 50}, "replications=50"),
        ({"max_n_val": 30, "val_prevalence": 0.01}, "max_n_val=30"),
        ({"prevalence": np.linspace(0, 1, 101)}, "101 cells"),
        ({"figure": "plan.docx"}, "figure="),
    ],
)
def test_refusals(keys, message):
    keys = {key: value for key, value in ({"half_width": 0.1, "family": "beta"} | keys).items() if value is not None}
    with pytest.raises(simstudy.InputError, match=message):
        planned(**keys)


def test_the_command_spares_other_files(tmp_path, monkeypatch):
    other = write(tmp_path / "other.csv", "a,b\n")
    monkeypatch.setattr(sys, "argv", ["plan", "family=beta", "half_width=0.1", f"output={other}"])
    with pytest.raises(simstudy.InputError, match="something other than a plan"):
        main()


@pytest.mark.slow
def test_the_command(tmp_path):
    score_file(tmp_path / "val.csv", *beta_sample(0)[:2])
    keys = ["validation=val.csv", "prevalence=0.3", "n_test=300", "output=plan.csv", "figure=out/plan.pdf"]
    done = command(*keys, "half_width=0.15", module="simstudy.plan", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "only 120 positives and 80 negatives" in done.stderr
    sizes = pd.read_csv(tmp_path / "plan.csv", index_col="quantifier").n_val
    assert sizes.index.tolist() == ["TAC", "MS", "CS", "SCS", "OWS"]
    assert sizes["OWS"] < sizes["TAC"]
    assert (tmp_path / "out" / "plan.pdf").exists()
    assert command(*keys, "half_width=0.01", module="simstudy.plan", cwd=tmp_path).returncode == 0
    assert "\nTAC,,," in (tmp_path / "plan.csv").read_text(encoding="utf-8")
