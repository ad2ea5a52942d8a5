import sys

import numpy as np
import pandas as pd
import pytest
from helpers import write
from multiclass_twins import gaussian_sample
from sklearn.datasets import make_blobs

from simstudy import InputError, multiclass, quantifiers
from simstudy._cli import lequa_command, quantify_command
from simstudy._io.item_files import ItemFormat
from simstudy._workflows.lequa_experiment import train_scorer

SCORES, LABELS, TEST = gaussian_sample(0, [60, 50, 40], [20, 50, 90])
NAMES = ["red soil", "Crop", "grey"]
TABLE = pd.DataFrame(SCORES, columns=NAMES).assign(label=np.array(NAMES)[LABELS])


def main(module, monkeypatch, folder, keys):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["command", *keys.split()])
    return module.main()


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("plain.csv", lambda path: TABLE.to_csv(path, index=False)),
        ("german.csv", lambda path: TABLE.assign(id=range(150), note="a").to_csv(path, sep=";", decimal=",")),
        ("spelt.csv", lambda path: TABLE.assign(label=TABLE.label.str.upper().str.replace(" ", "_")).to_csv(path)),
        ("titled.csv", lambda path: write(path, "Export of Monday\n\n" + TABLE.to_csv(index=False) + "\n,,,\n")),
        ("indexed.parquet", lambda path: TABLE.set_index("label").to_parquet(path)),
        ("sheet.xlsx", lambda path: TABLE.to_excel(path)),
    ],
)
def test_files_as_people_save_them(tmp_path, name, save):
    save(tmp_path / name)
    classes, posteriors, labels = ItemFormat().population(tmp_path / name, posteriors=True)
    assert (list(classes), labels.tolist()) == (NAMES, LABELS.tolist())
    np.testing.assert_allclose(posteriors.T, SCORES, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c,label\n1,0,0,a\n0,1,0,b\n0,0,1,d\n", "line 4: no column is named after the label 'd'"),
        ("a,b,c,label\n.8,.1,.1,a\n.1,.7,.2,b\n", "class 'c', but no item with that label"),
        ("a,b,c,label\n1,0,0,a\n0,.9,0,b\n0,0,1,c\n", "line 3: .* sums to 0.9"),
        ("a,b,c,label\n1,0,0,a\n0,1.2,-.2,b\n0,0,1,c\n", "line 3: .* negative"),
        ("a,b,c,label\n1,0,0,a\n0,1,0,NA\n", "line 3: the label is missing"),
        ("p_a,p_b,label\n1,0,a\n0,x,b\n0,1,b\n", "line 3: 'x' in column 'p_b'"),
        ("a,b,c\n1,0,0\n", "label_column"),
    ],
)
def test_bad_files(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        ItemFormat().population(write(tmp_path / "bad.csv", text), posteriors=True)


def test_quantify_warns_of_an_unseen_class_and_of_slds_prior(tmp_path, monkeypatch, capsys):
    scores, labels, test = gaussian_sample(0, [100, 200, 9000, 200], [100, 150, 100, 150], separation=3)
    scores, test = (pd.DataFrame(own[:, :3] / own[:, :3].sum(axis=1)[:, None], columns=NAMES) for own in (scores, test))
    known = scores[labels < 3].assign(label=np.array(NAMES)[labels[labels < 3]])
    known.groupby("label").head(100).to_csv(tmp_path / "val.csv", index=False)
    test.assign(part=["known"] * 250 + ["new"] * 250).to_csv(tmp_path / "test.csv", index=False)
    keys = "validation=val.csv test=test.csv by=part quantifiers=[PACC,SLD] resamples=0 output=out.csv"
    assert main(quantify_command, monkeypatch, tmp_path, keys) == 0
    rows = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert (rows.note.str.contains("fits no mixture") == (rows.group == "new")).all()
    assert (rows.note.str.contains("not posteriors under") == (rows.quantifier == "SLD")).all()
    assert capsys.readouterr().err.count("fits no mixture") == 1


def test_quantify(tmp_path, monkeypatch, capsys):
    TABLE.to_csv(tmp_path / "val.csv", index=False)
    month = np.arange(len(TEST)) % 2
    pd.DataFrame(TEST, columns=NAMES).iloc[:, ::-1].assign(month=month).to_csv(tmp_path / "test.csv", index=False)
    keys = "validation=val.csv test=test.csv by=month trials=100 output=out.csv"
    assert main(quantify_command, monkeypatch, tmp_path, keys) == 0
    assert capsys.readouterr().out.count("Recommended: OWS") == 1
    rows = pd.read_csv(tmp_path / "out.csv")
    assert len(rows) == 2 * 10 * 3
    assert rows[["low", "high"]].notna().all(axis=None)
    best, library = rows[rows.recommended & (rows.group == 1)], multiclass.OWS().fit_scores(SCORES, LABELS)
    assert best.category.tolist() == NAMES
    expected = [library.aggregate(TEST[month == 1]), *library.interval(TEST[month == 1])]
    np.testing.assert_allclose(best[["estimate", "low", "high"]].T, expected)
    for more, message in (("quantifiers=[MS]", "OneVsRest"), ("base=test.csv", "base is for one score")):
        with pytest.raises(InputError, match=message):
            main(quantify_command, monkeypatch, tmp_path, f"{keys} {more}")


@pytest.mark.parametrize(
    ("classes", "chosen", "labels"),
    [
        (4, "", ["OWS", "SLD bcts"]),
        (2, "quantifiers=[TAC,SLD]", ["TAC", "SLD"]),
        (2, "quantifiers=multiclass", ["OWS"]),
    ],
)
def test_lequa(tmp_path, monkeypatch, classes, chosen, labels):
    sizes = [1200, 600, 600, 600][:classes]
    features, y = make_blobs(sizes, centers=1.8 * np.eye(classes, 5), random_state=0)
    table, rng = pd.DataFrame(features), np.random.default_rng(0)
    table[:900].assign(label=y[:900]).to_csv(tmp_path / "training_data.txt", index=False)
    counts = rng.multinomial(200, rng.dirichlet(np.ones(classes), 6))
    for key, own in enumerate(counts):
        rows = np.concatenate([900 + np.flatnonzero(y[900:] == label)[:count] for label, count in enumerate(own)])
        write(tmp_path / "test_samples" / f"{key}.txt", table.iloc[rows].to_csv(index=False))
    pd.DataFrame(counts / 200).to_csv(tmp_path / "test_prevalences.txt", index_label="id")
    for _ in range(2):  # the second run knows the first's files
        assert main(lequa_command, monkeypatch, tmp_path, f"data=. output=out figures=false {chosen}") == 0
    results = pd.read_csv(tmp_path / "out" / "table1.csv", index_col=0)
    for label in labels:
        submission = pd.read_csv(tmp_path / "out" / f"{label.replace(' ', '_')}.txt", index_col="id")
        assert list(submission) == list(map(str, range(classes)))
        assert submission.sum(axis=1).values == pytest.approx(1)
        errors = np.abs(submission.values - counts / 200)
        assert results.mae[label] == pytest.approx(errors.mean())
        assert results.rae[label] == pytest.approx((errors / (counts / 200 + 1 / 400)).mean())
    if "SLD" in labels:  # the paper's classifier is trained on balanced classes, whatever the validation share is
        scorer = train_scorer(features[:900], y[:900] == 1, 0)
        library = quantifiers.SLD(prior=0.5).fit_scores(scorer.val_scores, scorer.val_labels)
        expected = library.aggregate(scorer.scores(features[rows]))
        assert submission["1"][5] == pytest.approx(expected, abs=1e-6)
    else:
        assert results.mae["OWS"] < results.mae["PCC"] / 2


def test_quantify_explains_an_interval_that_clipping_leaves_without_width(monkeypatch, tmp_path, capsys):
    predicted = np.where(np.arange(600) % 5, np.arange(600) // 200, 2)
    pd.DataFrame(np.eye(3)[predicted], columns=NAMES).assign(label=np.repeat(NAMES, 200)).to_csv(tmp_path / "val.csv")
    pd.DataFrame(np.eye(3)[[0, 1] * 500], columns=NAMES).to_csv(tmp_path / "test.csv")
    assert main(quantify_command, monkeypatch, tmp_path, "validation=val.csv test=test.csv output=out.csv") == 0
    assert "OWS, class grey: The interval lies below 0" in capsys.readouterr().err
    rows = pd.read_csv(tmp_path / "out.csv")
    assert rows.note.str.contains("interval lies below 0").equals(rows.low == rows.high)
    assert set(rows.category[rows.low == rows.high]) == {"grey"}
