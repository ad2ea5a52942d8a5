"""Files as people collect and export them. Each folder of tests/labels holds one kind."""

import sys

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, write

from simstudy import InputError, estimate_prevalence
from simstudy._cli.quantify_command import main

LABELS = ROOT / "tests" / "labels"
QUICK = {"resamples": 0, "trials": 0, "progress": False}
pytestmark = pytest.mark.filterwarnings("ignore::simstudy.quantifiers.QuantifierWarning")


def frames(folder):
    return [pd.read_csv(LABELS / folder / name) for name in ("val.csv", "test.csv")]


def estimated(folder, test="test.csv", **keys):
    return estimate_prevalence(LABELS / folder / "val.csv", LABELS / folder / test, **QUICK | keys)


def assert_same_numbers(first, second):
    pd.testing.assert_frame_equal(*(own.drop(columns=["test", "note"]) for own in (first, second)))


@pytest.fixture
def command(monkeypatch, capsys):
    def run(folder, *keys):
        monkeypatch.chdir(folder)
        monkeypatch.setattr(sys, "path", sys.path.copy())
        monkeypatch.setattr(sys, "argv", ["quantify", "validation=val.csv", "test=test.csv", "trials=0", *keys])
        return main(), capsys.readouterr().out

    return run


@pytest.mark.parametrize(("folder", "column"), [("labels-drawn-by-prediction", "weight"), ("count-column", "count")])
def test_a_weight_or_a_count_must_be_named_or_set_aside(folder, column, command):
    with pytest.raises(InputError, match=f"has the column '{column}', which no key names. [^.]* add {column}_column="):
        estimated(folder)
    _, printed = command(LABELS / folder, "weight_column=false", "quantifiers=[TAC]")
    assert {"weight": "0.167", "count": "0.5294"}[column] in printed


def test_labels_drawn_by_prediction():
    rows = estimated("labels-drawn-by-prediction", weight_column="weight").set_index("quantifier")
    assert rows.estimate[["TAC", "PACC", "FM", "EDy", "OWS"]].tolist() == pytest.approx([0.31] * 5)
    assert rows.index[rows.status == "ok"].tolist() == ["CC", "TAC", "CS", "SCS", "OWS", "PCC", "PACC", "FM", "EDy"]
    assert rows.note[rows.estimate.isna()].str.contains("cannot use weights or clusters").all()


def test_a_tally(command):
    status, printed = command(LABELS / "count-column", "count_column=count", "quantifiers=[TAC]")
    assert (status, printed.splitlines()[0]) == (0, "test.csv: 1,000 scores")
    assert "Recommended: 0.1176" in printed


@pytest.mark.parametrize("folder", ["score-just-above-one", "prefixed-columns"])
def test_counts_give_what_the_expanded_file_gives(folder):
    rng = np.random.default_rng(0)
    tallies = [frame.assign(freq=rng.integers(0, 4, len(frame))) for frame in frames(folder)]
    expanded = [tally.loc[tally.index.repeat(tally.freq)].drop(columns="freq") for tally in tallies]
    found = estimate_prevalence(*tallies, count_column="freq", **QUICK)
    assert (found.status == "ok").all()
    assert_same_numbers(found, estimate_prevalence(*expanded, **QUICK))


def test_groups_use_their_own_labels():
    rows, changes = estimated("rates-differ-by-group", by="channel", quantifiers=["TAC"], return_changes=True)
    assert rows.estimate.tolist() == pytest.approx([0.6, 0.3])
    assert changes.low.item() < changes.change.item() == pytest.approx(-0.3)
    assert changes.high.item() < 0
    _, pooled = estimated("rates-differ-by-group", by="channel", quantifiers=["TAC"], return_changes=True, pool=True)
    assert pooled.change.item() == pytest.approx(0.18, abs=0.005)


def test_a_group_with_few_labels_uses_all_and_says_so():
    validation, test = frames("rates-differ-by-group")
    few = pd.concat([validation[validation.channel == "chat"], validation[validation.channel == "mail"][:5]])
    keys = QUICK | {"by": "channel", "quantifiers": ["TAC"]}
    rows, pooled = (
        estimate_prevalence(few.assign(channel=few.channel.str.upper()), test, pool=pool, **keys)
        for pool in (False, True)
    )
    assert rows.estimate.tolist() == pytest.approx([0.6, pooled.estimate[1]])
    assert rows.note.str.contains("uses all labels").tolist() == [False, True]


def test_clusters_widen_the_interval():
    plain, clustered = (
        estimated("clustered-items", quantifiers=["OWS"], cluster_column=own) for own in (None, "thread")
    )
    assert plain.high.item() < 0.3 < clustered.high.item()
    assert clustered.estimate.item() == pytest.approx(plain.estimate.item())


def test_a_set_that_fits_no_mixture_says_so():
    assert estimated("zero-width-interval").note.str.contains("fits no mixture").all()


def test_a_no_break_space_makes_no_group():
    assert estimated("group-names", by="area", quantifiers=["TAC"]).group.tolist() == ["hill top", "west side"]


@pytest.mark.parametrize("form", [".pred_{}", "P({})", "{}_prob"])
def test_columns_with_text_around_the_class(form):
    def named(form):
        return [own.rename(columns=lambda name: form.format(name[6:]) if "_" in name else name) for own in files]

    files = frames("prefixed-columns")
    validation, test = named(form)
    validation = validation.assign(logit_low=2.0, logit_mid=-1.0, logit_top=0.5, score=0.9)
    assert_same_numbers(estimate_prevalence(validation, test, **QUICK), estimate_prevalence(*named("{}"), **QUICK))


def test_posteriors_count_for_more_than_a_predicted_label_named_score():
    validation, test = frames("prefixed-columns")
    found = estimate_prevalence(validation.assign(score=validation.label), test, **QUICK)
    assert_same_numbers(found, estimated("prefixed-columns"))


def test_two_sets_of_posteriors_need_a_choice():
    validation, test = frames("prefixed-columns")
    validation = validation.join(pd.get_dummies(validation.label, prefix="is", dtype=int))
    with pytest.raises(InputError, match="several sets of posteriors"):
        estimate_prevalence(validation, test, **QUICK)
    assert_same_numbers(
        estimate_prevalence(validation, test, score_column=".pred_", **QUICK), estimated("prefixed-columns")
    )


def test_a_class_may_be_named_weight():
    names = {".pred_low": "weight", ".pred_mid": "count", ".pred_top": "top"}
    files = [own.rename(columns=names).replace({"low": "weight", "mid": "count"}) for own in frames("prefixed-columns")]
    assert estimate_prevalence(*files, quantifiers=["ACC"], **QUICK).category.tolist() == ["weight", "count", "top"]


@pytest.mark.parametrize("names", [{}, {"good": 0, "fair": 1, "poor": 2}])
def test_predicted_labels_of_three_classes(names):
    files = [own.map(lambda name: names.get(name, name)) for own in frames("predicted-labels")]
    rows = estimate_prevalence(*files, score_column="predicted", quantifiers=["ACC"], **QUICK)
    expected = {names.get(name, name): share for name, share in {"good": 0.5, "fair": 0.3, "poor": 0.2}.items()}
    assert rows.set_index("category").estimate.to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("predicted", "labels", "pos_label"),
    [
        ("FAIL PASS", "fail pass", None),
        ("False True", "0 1", None),
        ("2 1", "2 1", 1),
        ("ham spam", "ham spam", "spam"),
    ],
)
def test_predicted_labels_of_two_classes(predicted, labels, pos_label):
    validation, test = frames("count-column")
    validation["label"] = np.array(labels.split())[validation.label]
    files = [own.assign(score=np.array(predicted.split())[own.score]) for own in (validation, test)]
    rows = estimate_prevalence(*files, count_column="count", pos_label=pos_label, quantifiers=["ACC"], **QUICK)
    assert rows.estimate.item() == pytest.approx(0.1176, abs=1e-4)


def test_a_partly_labelled_file():
    (whole,) = [pd.read_csv(LABELS / "partly-labelled-file" / "val.csv")]
    found = estimated("partly-labelled-file", "val.csv")
    assert_same_numbers(found, estimate_prevalence(whole.dropna(), whole[["score"]], **QUICK))
    best = found[found.recommended]
    assert best.low.item() < 0.32 < best.high.item()
    assert not found.note.str.contains("label is missing").any()


def test_weights_of_the_labelled_rows_alone_leave_the_test_set_unweighted():
    validation, test = frames("labels-drawn-by-prediction")
    whole, keys = pd.concat([validation, test]), QUICK | {"weight_column": "weight", "quantifiers": ["TAC"]}
    assert_same_numbers(
        estimate_prevalence(whole, whole, **keys), estimate_prevalence(validation, whole[["score"]], **keys)
    )


def test_a_score_just_above_one():
    validation, test = frames("score-just-above-one")
    expected = estimate_prevalence(validation.assign(score=validation.score.clip(0, 1)), test, **QUICK)
    assert (expected.status == "ok").all()
    assert_same_numbers(estimated("score-just-above-one"), expected)


def test_a_missing_label_is_named_with_its_line():
    assert estimated("missing-label").note.str.contains("first in line 9").all()
    with pytest.raises(InputError, match="label_column") as refusal:
        estimate_prevalence(*[frames("missing-label")[1]] * 2)
    assert "score" not in str(refusal.value)


def test_a_vector_in_a_cell():
    with pytest.raises(InputError, match=r"line 2: .* give every class a column"):
        estimated("vector-in-a-cell", score_column="probability")


@pytest.mark.parametrize("clip", ["true", "false"])
def test_zero_has_no_sign(clip, command):
    assert "Recommended: 0.0000" in command(LABELS / "minus-zero", "quantifiers=[TAC]", f"clip={clip}")[1]


@pytest.mark.parametrize(
    ("test", "keys", "message"),
    [
        ("score,w\n1,2\n0,-1\n", {"weight_column": "w"}, "line 3: the weight -1 in column 'w'"),
        ("score,w\n1,2\n0,\n", {"weight_column": "w"}, "line 3: column 'w' is empty"),
        ("score,w\n1,NA\n0,1\n", {"weight_column": "w"}, "line 2: 'NA' in column 'w'"),
        ("score,w\n1,0\n0,0\n", {"weight_column": "w"}, "every weight in column 'w' is 0"),
        ("score,c\n1,2\n0,2.5\n", {"count_column": "c"}, "line 3: the count 2.5 in column 'c'"),
        ("score,c\n1,2\n0,1e12\n", {"count_column": "c"}, "line 3: the counts in column 'c' pass the limit"),
        (
            "score,t\n1,a\n0,b\n1,c\n0,d\n0,d\n",
            {"cluster_column": "t"},
            "lines 2 to 6: cluster_column=t has fewer than five",
        ),
        ("score,t\n1,a\n0,NA\n", {"cluster_column": "t"}, "line 3: the cluster in column 't' is missing"),
        ("score,size\n1,150\n0,850\n", {}, "the column 'size', which no key names"),
        ("score,n,count\n1,2,3\n", {"count_column": "count"}, "that many items, rename it to 'count'"),
        ('text\tscore\n"a\t1\nb\t1\n"c\t0\nd\t0\n', {}, "line 2: a cell starts with a quote"),
        ("score\n1\n", {"cluster_column": "thraed"}, "cluster_column=thraed is not a column"),
        ("score\n1\n", {"weight_column": "score"}, "weight_column=score is not allowed"),
        ("score\n1\n", {"quantifiers": ["PPI"]}, "add same_population=true"),
        ("score\n1\n", {"pool": True}, "pool=true is for groups"),
    ],
)
def test_refusals(tmp_path, test, keys, message):
    with pytest.raises(InputError, match=message):
        estimate_prevalence(LABELS / "count-column" / "val.csv", write(tmp_path / "test.csv", test), **keys)


def test_a_predicted_label_that_is_no_class(tmp_path):
    with pytest.raises(
        InputError, match="line 3: the predicted label 'god' in column 'predicted' is none of the classes"
    ):
        estimated("predicted-labels", write(tmp_path / "test.csv", "predicted\ngood\ngod\n"), score_column="predicted")


def test_without_any_estimate_the_command_fails(command):
    status, printed = command(LABELS / "clustered-items", "cluster_column=thread", "quantifiers=[MS]")
    assert (status, printed.splitlines()[1]) == (1, "No quantifier has an estimate.")


def test_a_mistyped_label_makes_no_class():
    validation, test = frames("predicted-labels")
    validation.loc[4, "label"] = "god"
    with pytest.raises(InputError, match="the DataFrame, row 5: the label 'god' is never predicted"):
        estimate_prevalence(validation, test, score_column="predicted")


def test_weights_that_undo_the_labelling_are_not_taken_for_the_test_sets():
    validation, test = frames("labels-drawn-by-prediction")
    whole = pd.concat([validation, test.assign(weight=test.score.map(validation.groupby("score").weight.first()))])
    with pytest.raises(InputError, match="leave them blank in the unlabelled rows"):
        estimate_prevalence(whole, whole, weight_column="weight")


def test_a_series_of_scores_and_ordered_groups():
    validation, test = frames("group-names")
    keys = QUICK | {"quantifiers": ["TAC"]}
    assert_same_numbers(*(estimate_prevalence(validation, own, **keys) for own in (test.score.rename("p"), test)))
    levels = pd.Categorical(["high", "low", "mid"] * 20, ["low", "mid", "high"], ordered=True)
    assert estimate_prevalence(validation, test.assign(g=levels), by="g", **keys).group.tolist() == [
        "low",
        "mid",
        "high",
    ]
