import sys

import numpy as np
import pandas as pd
import pytest
from helpers import beta_sample, fitted, score_file, write
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy import InputError
from simstudy._cli.quantify_command import main
from simstudy._io.groups import in_natural_order
from simstudy._io.score_files import ScoreFormat

ORDERS = [
    "1|2|10",
    "-10|-2|0,5|3",
    "0.25|0.5|1e3",
    "Week 2|week 10|week 11b",
    "2023-12|2024-2|2024-10",
    "2024.9|2024.10",
    "jan|Feb|March|Sept|DEC",
    "Dec 2023|Jan 2024|February 2024",
    "Nov-23|Feb-24",
    "Q4 2023|Q1 2024|Q2 2024",
    "12/2023|1/2024",
    "31.12.2023|01.02.2024",
    "12/31/23|1/2/24",
    "2 Jan 2024|1 Feb 2024",
    "Mon|Tuesday|fri",
    "1.2.9|1.2.10|1.10.1",
    "east|North|süd",
]


@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.randoms())
@pytest.mark.parametrize("order", ORDERS)
def test_natural_order(order, random):
    names = order.split("|")
    assert in_natural_order(random.sample(names, len(names)), "") == names


def test_dates_that_read_both_ways_are_refused():
    with pytest.raises(InputError, match="year-month-day"):
        in_natural_order(["01/02/2024", "02/01/2024"], "")


def test_spellings_of_a_group_are_one(tmp_path):
    path = write(tmp_path / "all.csv", "Report\n\nScore;Shop \n0,3;b\n0,2;A\n\n0,1; B\n")
    groups = ScoreFormat().grouped(path, "shop")
    assert {name: own.tolist() for name, own in groups.items()} == {"A": [0.2], "b": [0.1, 0.3]}


def test_a_spreadsheets_dates(tmp_path):
    frame = pd.DataFrame({"day": pd.to_datetime(["2024-10-01", "2024-02-01"]), "score": [0.1, 0.2]})
    frame.to_excel(tmp_path / "all.xlsx")
    assert list(ScoreFormat().grouped(tmp_path / "all.xlsx", "day")) == ["2024-02-01", "2024-10-01"]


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
    assert "=m$9$" in (tmp_path / "m.svg").read_text()


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("score,day\n0.1,a\n", ["by=month"], "by=month"),
        ("0.1\n0.2\n", ["by=month"], "score and month among them"),
        ("score,month\n0.1,a\n0.2, \n", ["by=month"], "line 3: column 'month' is empty"),
        ("score,month\n0.1,a\n", ["by=Score"], "by=Score is not allowed"),
        ("score,month\n0.1,a\n", ["by="], "by= is not allowed"),
        ("score,month\n0.1,a\n", ["by=month", "test=*l*.csv"], "by is for one test file"),
        ("score,month\n0.1,a\n", ["by=month", "output=kept.csv"], "kept-changes.csv holds something other"),
        ("score,id\n" + "".join(f"0.1,{n}\n" for n in range(10_001)), ["by=id"], "10,001 groups"),
    ],
    ids=range(8),
)
def test_refusals(quantify, tmp_path, text, keys, message):
    for name in ("all.csv", "also.csv", "kept-changes.csv"):
        write(tmp_path / name, text)
    with pytest.raises(InputError, match=message):
        quantify("test=all.csv", *keys)
