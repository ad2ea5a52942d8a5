import sys

import numpy as np
import pandas as pd
import pytest
from helpers import beta_sample, fitted, score_file, write
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy import InputError
from simstudy._cli.quantify_command import main
from simstudy._io.groups import grouping, in_natural_order
from simstudy._io.table_files import read_table

ORDERS = [
    "1|2|10",
    "-10|-2|0,5|3",
    "0.25|0.5|1e3",
    "1|500|1,000|2,500",
    "Week 2|week 10|week 11b",
    "2023-12|2024-2|2024-10",
    "2024.9|2024.10",
    "jan|Feb|March|Sept|DEC",
    "Dec 2023|Jan 2024|February 2024",
    "Nov-98|Feb-99",
    "30/01/2024 00:00|01/02/2024 00:00|01/02/2024 9:30",
    "1/31/2024 11:00 AM|1/31/2024 1:00 PM",
    "30-Jan|1-Feb|29-Feb",
    "Jan 31st|Feb 1st",
    "2024-Jan-30|2024-Feb-01",
    "Jan2024|Feb2024",
    "30jan2024|01feb2024",
    "Wednesday, January 31, 2024|Thursday, February 1, 2024",
    "31.01.24|01.02.24",
    "Q4 2023|Q1 2024|Q2 2024",
    "12/2023|1/2024",
    "31.12.2023|01.02.2024",
    "12/31/23|1/2/24",
    "2 Jan 2024|1 Feb 2024",
    "Mon|Tuesday|fri",
    "1.2.9|1.2.10|1.10.1",
    "east|North|süd",
]


def grouped(path, column, natural=True):
    table = read_table(path, ["score", column])
    return {name: np.sort(table.numbers("score")[rows]) for name, rows in grouping(table, column, natural).items()}


@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.randoms())
@pytest.mark.parametrize("order", ORDERS)
def test_natural_order(order, random):
    names = order.split("|")
    assert in_natural_order(random.sample(names, len(names)), "") == names


def test_dates_that_read_both_ways_are_refused():
    with pytest.raises(InputError, match="year-month-day"):
        in_natural_order(["01/02/2024", "02/01/2024"], "")


def test_the_files_own_order_settles_or_questions_the_natural_one(tmp_path):
    def order(*names, **keys):
        path = write(tmp_path / "all.csv", "score,g\n" + "".join(f"0.5,{name}\n" for name in names))
        return list(grouped(path, "g", **keys))

    assert order("Nov-23", "Nov-23", "Feb-24") == ["Nov-23", "Feb-24"]
    with pytest.warns(UserWarning, match="has 'low' before 'high'.*order=file"):
        assert order("low", "mid", "high") == ["high", "low", "mid"]
    assert order("low", "mid", "low", "high", natural=False) == ["low", "mid", "high"]


def test_a_parquet_index(tmp_path):
    pd.DataFrame({"score": [0.1, 0.2]}, pd.Index([1, 2], name="week")).to_parquet(tmp_path / "all.parquet")
    assert list(grouped(tmp_path / "all.parquet", "week")) == ["1", "2"]


def test_spellings_of_a_group_are_one(tmp_path):
    path = write(tmp_path / "all.csv", "Report\n\nScore;Shop \n0,3;b\n0,2;A\n\n0,1; B\n")
    groups = grouped(path, "shop")
    assert {name: own.tolist() for name, own in groups.items()} == {"A": [0.2], "b": [0.1, 0.3]}


def test_differences_that_cannot_be_seen_make_no_group(tmp_path):
    names = ["é b", "e\u0301 b", "É\u00a0b", "é  b", "1", "1.0", "1,000"]
    path = write(tmp_path / "all.csv", "score;g\n" + "".join(f"0;{name}\n" for name in names))
    assert {name: len(own) for name, own in grouped(path, "g", natural=False).items()} == {"é b": 4, "1": 2, "1,000": 1}


def test_a_spreadsheets_dates(tmp_path):
    frame = pd.DataFrame({"day": pd.to_datetime(["2024-10-01", "2024-02-01", "2024-10-01"]), "score": 0.5})
    frame.to_excel(tmp_path / "all.xlsx")
    assert list(grouped(tmp_path / "all.xlsx", "day")) == ["2024-02-01", "2024-10-01"]


@pytest.fixture
def quantify(tmp_path, monkeypatch):
    def run(*keys):
        monkeypatch.setattr(sys, "argv", ["quantify", "validation=val.csv", "resamples=0", "trials=100", *keys])
        return main()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    score_file(tmp_path / "val.csv", *beta_sample(0)[:2])
    return run


def test_estimates_changes_and_the_trend(quantify, tmp_path, capsys):
    groups = {"=m$10$": beta_sample(1, n_test=300, prevalence=0.8)[2], "=m$9$": beta_sample(2, n_test=200)[2]}
    groups["=m$11$"] = np.array([0.001])
    pd.concat(pd.DataFrame({"month": name, "score": own}) for name, own in groups.items()).to_csv("all.csv")
    for _ in range(2):  # its own files may be replaced
        assert quantify("test=all.csv", "by=month", "quantifiers=[PCC,MS,OWS]", "output=m.csv", "figure=m.svg") == 0
    assert capsys.readouterr().out.splitlines()[1].startswith("Recommended: OWS")
    rows, changes = pd.read_csv("m.csv"), pd.read_csv("m-changes.csv")
    assert list(rows)[6:] == ["group", "recommended", "note"]
    best = rows[rows.recommended]
    assert best.group.tolist() == ["'=m$9$", "'=m$10$", "'=m$11$"]
    library = fitted("OWS", *beta_sample(0)[:2], clip=True)
    first = groups["=m$9$"]
    assert best.iloc[0, 2:5].tolist() == pytest.approx([library.aggregate(first), *library.interval(first)])
    assert "Undefined: no test scores" in rows.note[rows.quantifier == "MS"].iloc[2]
    assert changes.to_group.tolist() == best.group.tolist()[1:]
    np.testing.assert_allclose(changes.change, np.diff(best.estimate))
    assert 0 < changes.low[0] < 0.5 < changes.high[0]
    assert "=m$9$" in (tmp_path / "m.svg").read_text(encoding="utf-8")


def test_a_stand_in_is_explained(quantify, tmp_path, capsys):
    write(tmp_path / "all.csv", "score,g\n0.2,a\n0.6,a\n0.3,b\n1.2,b\n")
    assert quantify("test=all.csv", "by=g", "quantifiers=[OWS,TAC]", "trials=0") == 0
    printed = capsys.readouterr()
    assert "Group b: TAC is used instead, as OWS is undefined" in printed.err
    assert "the change is by TAC in both groups" in printed.out


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("score,day\n0.1,a\n", ["by=month"], "by=month"),
        ("0.1\n0.2\n", ["by=month"], "score and month among them"),
        ("score,month\n0.1,a\n0.2, \n", ["by=month"], "line 3: column 'month' is empty"),
        ("score,month\n0.1,a\n0.2,#N/A\n", ["by=month"], "line 3: '#N/A' in column 'month' reads as missing"),
        ("score,month\n0.1,a\n0.1,Total\n", ["by=month"], "line 3: 'Total' looks like a total"),
        ("score,month\n0.1,a\n", ["order=file"], "order=file is for groups"),
        ("score,month\n0.1,a\n", ["by=Score"], "by=Score is not allowed"),
        ("score,month\n0.1,a\n", ["by="], "by= is not allowed"),
        ("score,month\n0.1,a\n", ["by=month", "test=*l*.csv"], "by is for one test file"),
        ("score,month\n0.1,a\n", ["by=month", "output=kept.csv"], "kept-changes.csv holds something other"),
        ("score,id\n" + "".join(f"0.1,{n}\n" for n in range(10_001)), ["by=id"], "10,001 groups"),
    ],
    ids=range(11),
)
def test_refusals(quantify, tmp_path, text, keys, message):
    for name in ("all.csv", "also.csv", "kept-changes.csv"):
        write(tmp_path / name, text)
    with pytest.raises(InputError, match=message):
        quantify("test=all.csv", *keys)
