"""Nothing is won by giving up, by biases that cancel, or by rounding."""

import numpy as np
import pytest
from helpers import adjusted_mean, command, run

from simstudy import figures
from simstudy._measures.comparison import ranking, tallies, verdicts
from simstudy._results.wording import closing_table
from simstudy.figures._report.findings import findings
from simstudy.figures._words import Words
from simstudy.quantifiers import CC


def answers_when_right(val_pos, val_neg, test):
    value = adjusted_mean(val_pos, val_neg, test)
    return value if abs(value - 0.3) < 0.02 else np.nan


def bold(table):
    return {
        column: [label for label, entries in table.rows.items() if entries[place].best]
        for place, column in enumerate(table.columns)
    }


def legend_of(figure):
    return " ".join(text.get_text() for legend in figure.legends for text in legend.texts)


@pytest.fixture(scope="module")
def picky(tmp_path_factory):
    quantifiers = {"plain": adjusted_mean, "picky": answers_when_right}
    settings = {"prevalence": [0.29, 0.3], "n_test": [100, 200], "replications": 300}
    return run(tmp_path_factory.mktemp("picky"), quantifiers=quantifiers, **settings)


def test_giving_up_in_hard_cells_wins_nothing(tmp_path):
    settings = {"family": "normal", "family.pos.mean": [0.3, 2], "family.neg.mean": 0, "n_val": 4000, "n_test": 250}
    study = run(tmp_path, quantifiers=["MS", "SCS", "OWS", "TAC"], **settings)
    assert study.summary.overall_mse.idxmin().item() == "SCS"  # over the easy cells alone
    assert ranking(study.summary)[0] == "OWS"
    bars = figures.mse_split(study).axes[0].patches[:4]
    assert np.argmin([bar.get_width() for bar in bars]) == 2
    assert not {"MS", "SCS"} & {label for labels in bold(figures.table(study)).values() for label in labels}


def test_giving_up_in_hard_replications_wins_nothing(picky):
    assert picky.summary.overall_mse.idxmin().item() == "picky"
    assert ranking(picky.summary) == ["plain", "picky"]
    assert tallies(picky.summary)["picky"][0] == 0
    assert {label for labels in bold(figures.table(picky)).values() for label in labels} == {"plain"}


def test_tables_and_figures_show_the_undefined_share(picky):
    share = (picky.estimates.status.sel(quantifier="picky") != 1).values.mean()
    table = figures.table(picky)
    assert table.rows["picky"][table.columns.index("Undefined share")].value == pytest.approx(share)
    assert f"({share:.1%})" in closing_table(picky.summary)
    for label in ("plain", "picky"):
        for view in ("map", "3d"):
            drawn = figures.surface(picky, "mse", x="prevalence", y="n_test", quantifiers=[label], view=view)
            assert ("undefined" in legend_of(drawn)) == (label == "picky")
        lines = figures.curves(picky, quantifiers=[label]).axes[0].lines
        assert any(line.get_marker() == "x" for line in lines) == (label == "picky")


def test_biases_that_cancel_win_nothing(tmp_path):
    study = run(tmp_path, quantifiers=["CC", "MS"], prevalence=[0.2, 0.8], replications=400)
    summary = study.summary
    assert abs(summary.overall_bias).idxmin().item() == "CC"
    np.testing.assert_allclose(summary.overall_abs_bias, abs(summary.bias).mean(summary.truth.dims))
    marked = bold(figures.table(study))
    assert marked["Bias"] == marked["Absolute bias"] == ["MS"]


def test_rounding_is_not_a_result(tmp_path):
    quantifiers = {"plain": adjusted_mean, "reordered": lambda *samples: adjusted_mean(*(s[::-1] for s in samples))}
    study = run(tmp_path, quantifiers=quantifiers)
    assert study.estimates.estimate.diff("quantifier").values.any()
    assert (study.summary.mse_diff == 0).all()
    assert (study.summary.mse_ratio == 1).all()
    assert (verdicts(study.summary) == 0).all()


@pytest.mark.parametrize("clip", ["true", "false"])
@pytest.mark.slow
def test_an_enormous_estimate_ranks_last_and_breaks_nothing(tmp_path, clip):
    (tmp_path / "huge.py").write_text("def q(val_pos, val_neg, test):\n    return 1e200 * test.mean()\n")
    keys = ["quantifiers=[MS]", "+quantifiers.huge._target_=huge.q", "replications=20", "theory=false", f"clip={clip}"]
    keys += ["figures.include=[curves,mse_split]", "figures.measures=[mse]", "figures.formats=[png]"]
    done = command(*keys, cwd=tmp_path)
    assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr
    assert ["2", "huge"] in [line.split()[:2] for line in done.stdout.splitlines()]


def cautious(val_pos, val_neg, test):
    """Exactly right at a prevalence of 0, and poor elsewhere."""
    return float(adjusted_mean(val_pos, val_neg, test) > 0.4)


def shrunk(val_pos, val_neg, test):
    """Much the best at a prevalence of 0, and a little worse elsewhere."""
    value = adjusted_mean(val_pos, val_neg, test)
    return value / 30 if value < 0.4 else value + 0.05


def test_a_third_quantifiers_zeros_do_not_move_the_bold_ratio(tmp_path):
    quantifiers = {"plain": adjusted_mean, "cautious": cautious, "shrunk": shrunk}
    study = run(tmp_path, quantifiers=quantifiers, prevalence=[0, 0.7], n_test=200, replications=100)
    table = figures.table(study, "mse_ratio")
    assert study.summary.mse_ratio.sel(quantifier="shrunk", prevalence=0.7).item() > 1
    assert bold(table) == {"MSE ratio": ["shrunk"]}
    assert "without the cells where either is 0 (1 for cautious)" in table.caption


def test_the_relative_mse_is_not_won_by_giving_up(picky):
    assert picky.summary.overall_relative_mse.sel(quantifier="picky") < 1
    assert "where both are defined, that of picky is lower by 0" in findings(picky.summary, Words(picky.summary))[1]
    assert bold(figures.table(picky, "relative_mse"))["Relative MSE"] == ["plain"]


def test_the_findings_say_what_each_count_of_cells_counts(tmp_path):
    quantifiers = {"plain": adjusted_mean, "picky": answers_when_right, "CC": CC()}
    summary = run(tmp_path, quantifiers=quantifiers, prevalence=[0.29, 0.3], n_test=200, replications=100).summary
    assert findings(summary, Words(summary))[-1] == (
        "Cell by cell, the one with the least simulated MSE is picky in 2. "
        "With undefined estimates ranked as the worst possible, the best is plain in 2."
    )
