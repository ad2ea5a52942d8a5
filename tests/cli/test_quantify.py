import numpy as np
import pandas as pd
import pytest
from helpers import beta_sample, command, fitted, normal_sample, score_file, write

from simstudy.quantifiers._common.warning_signs import misfit


def quantify(folder, *arguments):
    return command("validation=val.csv", *arguments, module="simstudy.quantify", cwd=folder)


@pytest.mark.slow
def test_a_folder_of_test_sets(tmp_path):
    pos, neg, test = beta_sample(0)
    score_file(tmp_path / "val.csv", pos, neg)
    for name, scores in {"sets/a.csv": test, "sets/b.csv": np.full(60, 0.001), "base.csv": np.r_[pos, neg]}.items():
        write(tmp_path / name, "\n".join(map(repr, scores.tolist())))
    done = quantify(
        tmp_path, "test=sets", "base=base.csv", "output=out/estimates.csv", "figure=out/curves.pdf", "resamples=50"
    )
    assert done.returncode == 0, done.stderr
    assert "b.csv fits no mixture" in done.stderr
    assert "a.csv" not in done.stderr
    assert "no test scores lie" in done.stdout
    rows = pd.read_csv(tmp_path / "out" / "estimates.csv")
    assert list(rows) == ["test", "quantifier", "estimate", "low", "high", "status", "group", "recommended", "note"]
    assert rows.group.isna().all()
    assert rows.groupby("test").recommended.sum().tolist() == [1, 1]
    rows = rows.set_index(["test", "quantifier"])
    for name in ("MS", "SCS", "Mixed"):
        library = fitted(name, pos, neg, clip=True)
        expected = [library.aggregate(test), *library.interval(test, resamples=50)]
        assert rows.loc["sets/a.csv", name].tolist()[:3] == pytest.approx(expected)
    assert rows.loc[("sets/b.csv", "MS"), "status"] == "no_test_scores_in_region"
    assert rows.note["sets/b.csv"].str.contains("fits no mixture").all()
    assert (tmp_path / "out" / "curves-2.pdf").exists()


@pytest.mark.slow
def test_margins_and_no_base(tmp_path):
    pos, neg, test = normal_sample(0)
    score_file(tmp_path / "val.csv", pos, neg)
    pd.DataFrame({"Score": test}).to_csv(tmp_path / "=test.csv")
    write(tmp_path / "e.csv", "test,quantifier,estimate,low,high,status,group,recommended,note\n")
    assert quantify(tmp_path, "test==test.csv", "output=e.csv", "resamples=0").returncode == 0
    rows = pd.read_csv(tmp_path / "e.csv", index_col="quantifier")
    assert "Mixed" not in rows.index
    assert rows.status[["PACC", "OWS"]].tolist() == ["needs_probabilities", "ok"]
    assert set(rows.test) == {"'=test.csv"}
    refused = quantify(tmp_path, "test==test.csv", "output=val.csv")
    assert (refused.returncode, refused.stderr[:21]) == (2, "Error: output=val.csv")


def test_true_mixtures_rarely_raise_the_alarm():
    alarms = [
        misfit(*map(np.sort, beta_sample(seed, 300, 300, 300, seed % 11 / 10))) is not None for seed in range(300)
    ]
    assert np.mean(alarms) <= 0.01
    pos, neg, test = map(np.sort, beta_sample(0, 300, 300, 300))
    assert misfit(pos, neg, 0.3 + 0.4 * test)
