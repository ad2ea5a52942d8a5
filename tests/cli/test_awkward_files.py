"""Files that look right and are not, or look odd and are right. The true share is 0.2 unless a test says otherwise."""

import sys

import pandas as pd
import pytest
from helpers import ROOT

from simstudy import InputError
from simstudy._cli.quantify_command import main


@pytest.fixture
def quantify(tmp_path, monkeypatch):
    def rows(validation, test, *keys):
        output = tmp_path / "estimates.csv"
        arguments = [f"validation={validation}", f"test={test}", f"output={output}", "resamples=40", *keys]
        monkeypatch.setattr(sys, "argv", ["quantify", *arguments])
        assert main() == 0
        return pd.read_csv(output, index_col="quantifier", dtype={"note": str}).fillna({"note": ""})

    monkeypatch.chdir(ROOT / "tests" / "cases")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return rows


@pytest.mark.slow
def test_the_clean_pair_is_silent_in_any_wrapping(quantify, capsys):
    clean = quantify("val.csv", "test.csv")
    noted = clean.note[clean.note != ""]
    assert {"CC", "PCC", "Calibration"} <= set(noted.index) <= {"CC", "PCC", "Calibration", "HDy"}
    assert noted.str.startswith("Biased on these scores").all()
    assert clean.index[clean.recommended].tolist() == ["OWS"]
    assert clean.low["OWS"] < 0.2 < clean.high["OWS"]
    for validation in ("val.csv.gz", "val_savetxt.csv"):
        pd.testing.assert_frame_equal(quantify(validation, "test.csv"), clean)
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize("files", [("val_noheader.csv", "test.csv"), ("val.csv", "proba_two_columns.tsv")])
def test_two_columns_without_names_need_a_header(quantify, files):
    with pytest.raises(InputError, match=r"has no header.*Add a first line"):
        quantify(*files)


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        ("toplabel_val.csv toplabel_test.csv label_column=truth", "confidence in the predicted class"),
        (
            "weka_val.csv weka_test.csv score_column=prediction label_column=actual pos_label=2:yes",
            "confidence in the predicted class",
        ),
        ("predlabel_val.csv test.csv", "labels follow from the scores exactly"),
    ],
)
def test_a_wrong_column_warns_in_the_terminal_and_in_every_row(quantify, capsys, arguments, warning):
    assert quantify(*arguments.split()).note.str.contains(warning).all()
    assert warning in capsys.readouterr().err


def test_forty_items_without_error_leave_doubt(quantify):
    rows = quantify("clean_val.csv", "clean_test.csv")
    defined = rows[rows.status == "ok"]
    assert (defined.high - defined.low > 0.03).all()
    assert "Smoothing moves the estimate from 0.150" in rows.note["CS"]


def test_an_interval_below_0_says_so(quantify):
    rows = quantify("judge_val.csv", "judge_test.csv")
    assert rows.note[rows.high == 0].str.contains("interval lies below 0").all()
    assert "interval lies below 0" in rows.note["TAC"]
