import re

import numpy as np
import pandas as pd
import pytest
from helpers import design_of, write
from hypothesis import given
from hypothesis import strategies as st

from simstudy import InputError
from simstudy._io.item_files import ItemFormat
from simstudy._io.predictions import Scores
from simstudy._io.table_files import read_table, table_files

EXPECTED = {"pos": [0.75, 1.0], "neg": [0.0, 0.125]}
FRAME = pd.DataFrame({"score": [0.75, 0.125, 1.0, 0.0], "label": [1, 0, 1, 0]})


def labelled(path, **options):
    return {side: scores.tolist() for side, scores in ItemFormat(**options).class_scores(path).items()}


def unlabelled(path):
    reading, scores = ItemFormat(), Scores(["score"])
    return reading.unlabelled(reading.test_table(path, scores), scores).rows.values


@pytest.mark.parametrize(
    "text",
    [
        "score;label\n0,75;1\n0,125;0\n1;1\n0;0\n",
        "label\tscore\nTRUE\t0.75\nFALSE\t0.125\ntrue\t1\nfalse\t0",
        "\ufeff Score , LABEL \r\n0.75,yes\r\n\r\n0.125,No\r\n,\r\n1, yes\r\n0,no\r\n",
        '"score","label"\n"0,75","positive"\n"1,25e-1","negative"\n"1","positive"\n"0","negative"\n',
        "My score, by label and day\n\nscore,label\n0.75,+1\n0.125,-1\n1,1.0\n0,-1\n",
        "sep=;\nResults 2024;;\n;;\nid;score;label\na;0.75;1\nb;0.125;0\nc;1;1\nd;0;0\n",
        '"","score","label"\n"1",0.75,1\n"2",0.125,0\n"3",1,1\n"4",0,0\n',
        '"score" "label"\n"1" 0.75 1\n"7" 0.125 0\n"3" 1 1\n"4" 0 0\n',
        "score,label\n1,0.75,1\n2,0.125,0\n3,1,1\n4,0,0\n",
        "Export, label\n2024\nscore;label;day\n"
        + "".join(f"{row};Jan 5, 2024\n" for row in ("0,75;1", "0,125;0", "1;1", "0;0")),
        'text,score,label\n"say \\"a, b\\"",0.75,1\n"\\",",0.125,0\ne,1,1\nf,0,0\n',
        'score, label, text\n0.75, "1", "a, b"\n0.125, "0", c\n1, 1\n0, 0, d\n',
        "score   label\n 0.75  1\n0.125 0\n    1 1\n    0 0\n",
        "The scores of May, by label\n\nP(y|x) score label\n0 0.75 1\n0 0.125 0\n0 1 1\n0 0 0\n",
        "score|label\n0.75|1\n0.125|0\n1.00001|1\n-1e-9|0\n",
        'text,score,label,\n"a, b\nc",0.75,1,\nd,0.125,0,\ne,1,1,\nf,0,0,\n',
    ],
)
def test_labelled_files_as_people_save_them(tmp_path, text):
    (tmp_path / "é f.csv").write_bytes(text.encode())
    assert labelled(tmp_path / "é f.csv") == EXPECTED


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_many_whole_numbers_before_a_word(tmp_path, separator):
    """As in a table of pixels or counts. Each such cell must not multiply the work of finding the header."""
    pixels = pd.DataFrame(np.arange(100, 500).reshape(4, 100)).add_prefix("x")
    frame = pixels.assign(score=FRAME.score, label=FRAME.label.map({1: "yes", 0: "no"}))
    frame.to_csv(tmp_path / "a.csv", sep=separator, index=False)
    assert labelled(tmp_path / "a.csv") == EXPECTED


def test_excel_and_parquet(tmp_path):
    FRAME.assign(label=FRAME.label == 1).to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="notes")
        FRAME.to_excel(book, startrow=2, startcol=1)
        book.sheets["Sheet1"]["A1"] = "Scores of the model"
    assert labelled(tmp_path / "a.parquet") == labelled(tmp_path / "a.XLSX") == EXPECTED
    FRAME.score.to_excel(tmp_path / "bare.xlsx", header=False, index=False)
    assert unlabelled(tmp_path / "bare.xlsx").tolist() == FRAME.score.tolist()


def test_named_columns_and_labels(tmp_path):
    path = write(tmp_path / "a.csv", "P Spam,class\n0.75,spam\n0.125,ham\n1,Spam\n0,ham\n")
    assert labelled(path, score_column="p_spam", label_column="Class", pos_label="spam") == EXPECTED


@pytest.mark.filterwarnings("ignore:.*read the column under")
@pytest.mark.parametrize(
    "text",
    [
        "0.75\n0.125\n1\n",
        "0,75\n\n0,125\n1\n",
        '"0,75"\n"0,125"\n"1"',
        "Test score export\nScore\n0,75\n0,125\n1\n",
        "x\n0.75\n0.125\n1",
        "0.75,\n0.125,\n1,",
        "0,75;\n0,125;\n1;",
        'Export 2024\n""\n0.75\n0.125\n1',
        ",0\n0,0.75\n1,0.125\n2,1\n",
        "Score\nid;score\n1;0,75\n2;0,125\n3;1",
    ],
)
def test_unlabelled_files(tmp_path, text):
    assert unlabelled(write(tmp_path / "a.csv", text)).tolist() == [0.75, 0.125, 1]


@given(
    st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=20),
    st.sampled_from([(",", "."), (";", ","), ("\t", ".")]),
    st.booleans(),
)
def test_what_pandas_writes_is_read_exactly(tmp_path_factory, scores, marks, index):
    path = tmp_path_factory.getbasetemp() / "round trip.csv"
    pd.DataFrame({"score": scores}).to_csv(path, sep=marks[0], decimal=marks[1], index=index)
    np.testing.assert_array_equal(read_table(path, ["score"]).numbers("score"), scores)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n\n", "is empty"),
        (b"score,label\n", "no rows"),
        (b"title\nscore,label\n0.1,0\n\n,1\n", "line 5: column 'score' is empty"),
        (b"score,label\n0.1,0\nabc,1\n", "line 3: 'abc'"),
        (b"score,label\n0.1,0\nNaN,1\n", "line 3: 'NaN'"),
        (b"score,label\n0.1,0\n1e999,1\n", "line 3: '1e999'"),
        (b"score,label\n0.1,0\n0.2\n", "line 3: the label is missing"),
        (b"score,label\n0.1,0\n0.2,NA\n", "line 3: the label is missing"),
        (b"score,label\n0.1,0\n0.2,2\n0.3,1\n", "line 3: '2' in column 'label' is a third label"),
        (b"score,label\n0.1,1\n0.2,1\n", "one class only"),
        (b"score,label\n0.1,1\n0.2,2\n", "pos_label"),
        (b"score,label\n0,1,0\n0,9,1\n", "line 2: more fields"),
        (b"score,label\n" + b"0.1,0\n" * 200 + b"0,9,1\n", "line 202: more fields"),
        (b"score;label\n0.1;0\n1,200;1\n0.3;1\n", "line 3: '1,200'"),
        (b"score,label\n0.1,0\nscore,label\n0.2,1\n", "line 3: 'score'"),
        (b"0.1,0\nscore,label\n0.2,1\n0.3,0\n", "no column"),
        (b'text,score,label\n"a\nb",0.1,0\nc,x,1\n', "line 4: 'x'"),
        (b'score,label,text\n0.1,0,a\n0.2,1,"b\n0.3,1,c\n', "line 3: a quote is never closed"),
        (b"score,label,Freq\n0.1,0,3\n0.2,1,4\n", "the column 'Freq', which no key names"),
        (b"prob,label\n0.1,0\n", "no column 'score'"),
        (b"score,Score,label\n0.1,0.2,0\n", "2 columns named"),
        (b"score,label,name\n0.1,0,a\n0.2,1,Jos\xe9\n", "line 3: the encoding"),
        ("score,label\n0.1,0\n".encode("utf-16"), "encoding"),
    ],
)
def test_bad_labelled_files(tmp_path, content, message):
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.csv.*{re.escape(message)}"):
        labelled(tmp_path / "bad.csv")


@pytest.mark.parametrize(
    "text",
    [
        "NA\n0.2\n",
        "0.1x\n0.2\n",
        "about 0.1\n0.2\n",
        "0,62\n1,89\n2,71\n",
        "id,points\n7,62\n3,89\n",
        ",label\n0,1\n1,0\n",
        '""\n0.2\n',
        'score\n0.1\n""\n0.2\n',
        "0\n0.5\n0.25\n",
        "0.1,1\n0.2,0\n",
        "0,1\n1,0\n",
    ],
)
def test_no_unlabelled_row_is_dropped_or_guessed(tmp_path, text):
    with pytest.raises(InputError, match=r"bad\.csv"):
        unlabelled(write(tmp_path / "bad.csv", text))


def test_folders_and_patterns(tmp_path):
    for name in ("10.csv", "2.CSV", "~$2.xlsx", "notes.md", "[1].csv"):
        write(tmp_path / name, "0.5")
    assert [path.name for path in table_files(str(tmp_path))] == ["2.CSV", "10.csv", "[1].csv"]
    assert table_files(str(tmp_path / "1*.csv")) == [tmp_path / "10.csv"]
    assert table_files(str(tmp_path / "[1].csv")) == [tmp_path / "[1].csv"]


def test_scores_on_a_tiny_scale_keep_their_signs(tmp_path):
    assert unlabelled(write(tmp_path / "a.csv", "score\n-2e-6\n1e-6\n")).tolist() == [-2e-6, 1e-6]


@pytest.mark.parametrize(
    ("separator", "cells", "whole", "expected"),
    [
        (",", ['"1,000"', "850"], True, [1000, 850]),
        (";", ["1.200", "12.000"], True, [1200, 12000]),
        (";", ["1\u00a0200", "3"], True, [1200, 3]),
        (",", ["150.000", "850.000"], True, [150, 850]),
        (",", ['"1,234.5"', "2"], False, [1234.5, 2]),
        (";", ["1,234", "2"], False, [1.234, 2]),
        (",", ["1.234", "2"], False, [1.234, 2]),
        (";", ["1.234", "2"], False, None),
        ("\t", ["150.000", "850.000"], True, None),
    ],
)
def test_counts_and_weights_with_separators_for_thousands(tmp_path, separator, cells, whole, expected):
    text = "".join(f"{score}{separator}{cell}\n" for score, cell in zip(["score", 1, 0], ["n", *cells], strict=True))
    table = read_table(write(tmp_path / "a.csv", text), ["score"])
    if expected is None:
        with pytest.raises(InputError, match=r"line 2: .* may mark thousands or decimals"):
            table.amounts("n", whole)
    else:
        assert table.amounts("n", whole).tolist() == expected


def test_another_column_may_show_the_decimal_mark(tmp_path):
    table = read_table(write(tmp_path / "a.csv", 'score,w\n0.5,"1,200"\n0.25,800\n'), ["score"])
    assert table.amounts("w", whole=False).tolist() == [1200, 800]


def test_a_study_expands_counts_and_can_set_a_weight_aside(tmp_path):
    path = write(tmp_path / "a.csv", "score,label,count\n0.75,1,2\n0.5,1,0\n0.125,0,1\n")
    expanded, ignored = (
        design_of(family="empirical", **{"family.file": path, f"family.{key}": value}).scenario.scores["pos"].tolist()
        for key, value in (("count_column", "count"), ("weight_column", False))
    )
    assert (expanded, ignored) == ([0.75, 0.75], [0.5, 0.75])
    with pytest.raises(InputError, match="Only quantify can use weights"):
        design_of(family="empirical", **{"family.file": path, "family.weight_column": "count"})
