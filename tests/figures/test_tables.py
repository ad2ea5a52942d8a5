import io

import numpy as np
import pandas as pd
import pytest
from helpers import ODD_LABELS, run

from simstudy import InputError, figures
from simstudy._utils.text import with_error
from simstudy.quantifiers import CC, MS, SCS


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    quantifiers = dict(zip(ODD_LABELS, [MS(), SCS(), SCS(bandwidth="1.001x"), CC()], strict=True))
    options = {"include": [], "paper": True, "formats": ["png"]}
    return run(
        tmp_path_factory.mktemp("odd"), quantifiers=quantifiers, n_test=[50, 90], replications=200, figures=options
    )


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.123456, 0.0052, "0.123 (0.005)"),
        (0.123456, 0.0012, "0.1235 (0.0012)"),
        (-1e-5, 0.004, "0.000 (0.004)"),
        (1234, 56, "1230 (60)"),
        (np.nan, 1, "undefined"),
    ],
)
def test_only_justified_digits(value, error, text):
    assert with_error(value, error) == text


def test_the_best_and_its_ties_are_marked_from_paired_errors(study):
    errors = study.estimates.estimate.clip(0, 1) - study.estimates.truth
    table = figures.table(study, ["mse"], by="n_test")
    for column, n_test in enumerate([50, 90]):
        losses = (errors.sel(n_test=n_test) ** 2).mean("prevalence").squeeze().values
        gaps = losses - losses[losses.mean(axis=1).argmin()]
        entries = [row[column] for row in table.rows.values()]
        assert [entry.value for entry in entries] == pytest.approx(losses.mean(axis=1))
        assert [entry.best for entry in entries] == (
            gaps.mean(axis=1) <= 1.96 * gaps.std(axis=1, ddof=1) / np.sqrt(200)
        ).tolist()


def test_table_1_pools_all_test_sets(study):
    errors = (
        (study.estimates.estimate.clip(0, 1) - study.estimates.truth).sel(n_test=50, quantifier=ODD_LABELS[0]).values
    )
    row = pd.read_csv(study.folder / "tables" / "table1.csv").iloc[0]
    for name, expected in {"Bias": errors.mean(), "Variance": errors.var(), "MAE": np.abs(errors).mean()}.items():
        assert row[name] == pytest.approx(expected, abs=row[f"{name} mcse"] / 2)


def test_labels_stay_text(study):
    table, html = figures.table(study), (study.folder / "report.html").read_text(encoding="utf-8")
    assert r"MS\_2 \& 50\% \textless{}b\textgreater{}\$x" in table.to_latex()
    assert r"MS\_2 &amp; 50% &lt;b&gt;\$x" in table.to_markdown()
    assert "<b>$x" not in html
    assert "MS_2 &amp; 50% &lt;b&gt;$x" in html
    for source in (io.StringIO(table.to_csv()), study.folder / "summary.csv"):
        assert pd.read_csv(source).quantifier[:2].tolist() == [ODD_LABELS[0], "'=1+1"]
    assert [text.get_text() for text in figures.curves(study, width="single").legends[0].texts] == ODD_LABELS


def test_derived_measures_follow_their_definitions(study):
    cells = study.summary.squeeze().stack(cell=["prevalence", "n_test"])
    beyond_noise = abs(cells.mse_diff) > 1.96 * cells.mse_diff_mcse
    expected = {
        "abs_bias": cells.abs_bias.mean("cell"),
        "relative_mse": cells.mse.mean("cell") / cells.mse.sel(quantifier=cells.baseline).mean("cell"),
        "rmse": cells.rmse.mean("cell"),
        "mse_ratio": np.exp(np.log(cells.mse_ratio).mean("cell")),
        "rank": cells.mse.to_pandas().rank().mean(axis=1),
        "beats": (beyond_noise & (cells.mse_diff < 0)).sum("cell")[1:],
        "ties": (~beyond_noise).sum("cell")[1:],
        "loses": (beyond_noise & (cells.mse_diff > 0)).sum("cell")[1:],
    }
    frame = figures.table(study, list(expected)).to_frame()
    for measure, values in expected.items():
        np.testing.assert_allclose(frame.value[frame.measure == measure], values, err_msg=measure)


def test_a_table_by_two_factors_holds_the_cells_and_prints_them_scaled(study):
    table = figures.table(study, "mse", by=["n_test", "prevalence"])
    frame = table.to_frame().set_index(["quantifier", "n_test", "prevalence"])
    cells = study.summary[["mse", "mse_mcse"]].squeeze().to_dataframe(frame.index.names).loc[frame.index]
    np.testing.assert_allclose(frame[["value", "mcse"]], cells[["mse", "mse_mcse"]])
    header, _, first, *_ = (line.split(" | ") for line in table.to_markdown().splitlines())
    assert header[1] == "MSE × 10³, *n* = 50, *α* = 0.2"
    assert float(first[1].strip("*").split()[0]) == pytest.approx(1e3 * frame.value.iloc[0], abs=0.05)


def test_caption_and_label_can_be_set(study):
    table = figures.table(study)
    assert r"\caption{5\% off}\label{tab:main}" in table.to_latex(caption="5% off", label="tab:main")
    with pytest.raises(InputError, match="not a LaTeX label"):
        table.to_latex(label="}")
    with pytest.raises(InputError, match=r"Choose from: bias.*rank, beats"):
        figures.table(study, "ranking")


def test_grouping_the_frame_gives_the_summary(study):
    frame, keys = study.to_frame(), ["quantifier", "prevalence", "n_test"]
    assert frame.estimate.min() == 0 > study.estimates.estimate.min()
    grouped = frame.assign(squared=frame.error**2).groupby(keys, observed=True).squared.mean()
    np.testing.assert_allclose(grouped, study.summary.mse.squeeze().transpose(*keys).values.ravel())
    assert set(frame.status) == {"ok"}
    assert len(study.to_frame(quantifiers=ODD_LABELS[:1], n_test=90)) == 2 * 200


def test_notebooks_show_html(study):
    for shown in (study, figures.table(study)):
        html = shown._repr_html_()
        assert "<table" in html
        assert "MS_2 &amp; 50% &lt;b&gt;$x" in html
