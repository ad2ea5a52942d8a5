import matplotlib as mpl
import numpy as np
import pytest
import twins
from helpers import beta_sample, run
from matplotlib.collections import QuadMesh
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.signal import find_peaks

from simstudy import InputError, figures, predict_study, theory
from simstudy.families import Beta
from simstudy.figures._sheet import rendered

FAMILY = {"pos": {"a": [2, 4, 7]}, "neg": {"a": 2, "b": [2, 3]}}  # with a = b = 2 the classes are identical


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    settings = {"prevalence": [0.1, 0.5, 0.8], "n_test": [40, 80], "n_val": 600, "replications": 150, "theory": True}
    return run(tmp_path_factory.mktemp("study"), family=FAMILY, quantifiers=["TAC", "MS", "SCS"], **settings)


def mesh(panel):
    return next(artist for artist in panel.collections if isinstance(artist, QuadMesh))


def line(panel, label):
    return next(artist for artist in panel.lines if artist.get_label() == label)


def test_surfaces_show_the_cube_on_one_scale(study):
    figure = figures.surface(study, "bias", "prevalence", "pos_a", neg_b=2)
    *panels, _ = figure.axes
    assert len(panels) == 6
    for panel in panels:
        label, facet = panel.get_title().split(", 𝑛 = ")
        expected = study.summary.bias.sel(quantifier=label, n_test=int(facet), neg_b=2).squeeze().T
        np.testing.assert_array_equal(mesh(panel).get_array().filled(np.nan), expected)
        assert mesh(panel).norm is mesh(panels[0]).norm
        assert mesh(panel).norm(0) == 0.5
        assert bool(panel.patches) == (label != "TAC")  # the hatching under undefined cells
    assert "negatives Beta(2, 2)" in figure.caption
    assert not figure.get_suptitle()
    assert mesh(figures.surface(study, "mse_ratio").axes[0]).norm(1) == pytest.approx(0.5)


def test_wins_leave_noise_undecided(study):
    cells = study.summary.sel(quantifier="SCS", n_test=40, neg_b=3).squeeze()
    expected = np.sign(cells.mse_diff) * (abs(cells.mse_diff) > 1.96 * cells.mse_diff_mcse)
    shown = mesh(figures.wins(study, quantifiers=["SCS"], n_test=40, neg_b=3).axes[0]).get_array()
    np.testing.assert_array_equal(shown, expected.T)
    assert {-1, 0} <= set(shown.ravel())


def test_curves_bands_and_theory_show_the_cube(study):
    where = {"n_test": 80, "pos_a": 7, "neg_b": 3}
    cells = study.summary.sel(quantifier="MS", **where).squeeze()
    panel = figures.curves(study, "variance", quantifiers=["MS"], **where).axes[0]
    np.testing.assert_array_equal(line(panel, "MS").get_xydata(), np.c_[cells.prevalence, cells.variance])
    assert (
        panel.collections[0].get_paths()[0].vertices[:, 1].max() == (cells.variance + 1.96 * cells.variance_mcse).max()
    )
    beside = figures.theory_curves(study, quantifiers=["MS"], **where)
    np.testing.assert_array_equal(line(beside.axes[0], "MS").get_ydata(), 1e3 * cells.variance_theory)
    assert (
        line(figures.nested_loop(study, quantifiers=["MS"]).axes[0], "MS").get_color() == line(panel, "MS").get_color()
    )
    looped = line(figures.nested_loop(study, quantifiers=["MS"]).axes[0], "MS").get_ydata()
    everything = study.summary.mse.sel(quantifier="MS").to_series().dropna()
    np.testing.assert_array_equal(np.sort(looped[~np.isnan(looped)]), np.sort(everything))


def test_theory_stands_beside_unclipped_estimates(study):
    where = {"n_test": 40, "pos_a": 4, "neg_b": 3}
    unclipped = study.estimates.estimate.sel(quantifier="TAC", **where).var("replication", ddof=1).squeeze().values
    assert unclipped[0] > 1.3 * study.summary.variance.sel(quantifier="TAC", prevalence=0.1, **where).item()
    figure = figures.theory_curves(study, quantifiers=["TAC"], **where)
    assert figure.axes[0].get_ylabel() == "Variance × 10³"
    np.testing.assert_allclose(figure.axes[0].containers[0][0].get_ydata().astype(float), 1e3 * unclipped)
    assert "estimates are unclipped" in figure.caption


def test_axes_are_in_words_or_the_users_own(study):
    panel = figures.surface(study, x="n_test", y="pos_a", quantifiers=["MS"], facets=[]).axes[0]
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("Test set size 𝑛", "Positives: Beta(𝑎, 2)")
    labels = {"prevalence": "$hare", "MS": "Median", "mse": "Loss"}
    figure = figures.curves(study, quantifiers=["MS"], facets=[], labels=labels)
    texts = [figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel(), figure.legends[0].texts[0].get_text()]
    assert texts == ["$hare", "Loss", "Median"]
    assert figure.caption.startswith("Loss against $hare.")


def test_a_maps_cells_lie_at_their_values(study):
    edges = mesh(figures.surface(study, x="prevalence", y="pos_a").axes[0]).get_coordinates()
    np.testing.assert_allclose(edges[:, 0, 1], [1, 3, 5.5, 8.5])


def test_the_auc_is_an_axis(study):
    cells = study.summary.sel(quantifier="TAC", prevalence=0.5, n_test=40, neg_b=3).squeeze()
    panel = figures.curves(study, x="auc", facets=[], prevalence=0.5, n_test=40, neg_b=3).axes[0]
    np.testing.assert_array_equal(line(panel, "TAC").get_xydata(), np.c_[cells.auc, cells.mse])
    with pytest.raises(InputError, match="auc cannot be an axis beside pos_a"):
        figures.surface(study, x="auc", y="pos_a")


def test_a_surface_averages_and_leaves_no_cell_out(study):
    for measure, label in (("mse", "TAC"), ("mse_ratio", "SCS")):
        figure = figures.surface(study, measure, "prevalence", "pos_a", quantifiers=[label], facets=[], average=True)
        cells = study.summary[measure].sel(quantifier=label).squeeze().transpose("pos_a", "prevalence", ...).values
        expected = cells.mean(axis=(2, 3)) if measure == "mse" else np.exp(np.log(cells).mean(axis=(2, 3)))
        np.testing.assert_allclose(mesh(figure.axes[0]).get_array().filled(np.nan), expected)
    assert np.isnan(expected[0]).all()
    assert "geometric means over" in figure.caption


def test_contours_need_a_fine_grid_and_each_has_its_label(study):
    def contours(panel):
        return [artist for artist in panel.collections if isinstance(artist, ContourSet)]

    assert not contours(figures.surface(study).axes[0])
    fine = {"family": "binormal", "family.auc": np.linspace(0.7, 0.95, 7).tolist(), "quantifiers": ["CC"]}
    predicted = predict_study(prevalence=np.linspace(0, 1, 7).tolist(), **fine)
    (drawn,) = contours(figures.surface(predicted, "bias_theory").axes[0])
    levels = [level for level, path in zip(drawn.levels, drawn.get_paths(), strict=True) if len(path.vertices)]
    assert len(levels) > 2
    assert [float(text.get_text().replace("−", "-")) for text in drawn.labelTexts] == pytest.approx(levels)


def test_one_panel_draws_into_the_callers_axes(study):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert figures.curves(study, ax=left) is figures.surface(study, quantifiers=["MS"], ax=right) is figure
    assert line(left, "MS").get_xdata().tolist() == [0.1, 0.5, 0.8]
    assert mesh(right).get_array().shape == (3, 3)
    with pytest.raises(InputError, match="ax holds one panel, and this figure has 3"):
        figures.surface(study, ax=left)


def test_a_style_sets_fonts_and_sizes(study, tmp_path):
    (tmp_path / "journal.mplstyle").write_text("font.size: 6\nfont.sans-serif: DejaVu Sans\n")
    label = figures.mse_split(study, style=tmp_path / "journal.mplstyle").axes[0].xaxis.label
    assert (label.get_fontsize(), label.get_fontfamily()[0]) == (6, "sans-serif")


def test_errors_and_their_split_show_the_cube(study):
    where = {"prevalence": 0.1, "n_test": 80, "pos_a": 7, "neg_b": 3}
    cell = study.summary.sel(quantifier="SCS", **where).squeeze()
    assert line(figures.error_distributions(study, **where).axes[0], "SCS").get_xdata() == pytest.approx(
        [float(cell.bias)]
    )
    spread, squared_bias = (
        bar.get_width() for bar in figures.mse_split(study, quantifiers=["SCS"], **where).axes[0].patches
    )
    assert [spread, squared_bias] == pytest.approx(
        [1e3 * float(cell.variance) * 149 / 150, 1e3 * float(cell.bias) ** 2]
    )


def test_the_zip_plot_shows_the_intervals(tmp_path):
    study = run(tmp_path, prevalence=0.5, quantifiers=["SCS"], intervals=0.8)
    segments = np.array(figures.zip_plot(study).axes[0].collections[0].get_segments())[:, :, 0]
    assert np.mean((segments[:, 0] <= 0) & (segments[:, 1] >= 0)) == study.summary.coverage.item()


def test_the_papers_figures_show_the_estimators():
    pos, neg, test = beta_sample(0)
    first, *_, last = figures.sweep_anatomy(pos, neg, test).axes
    grid, tpr = line(first, "smooth").get_data()
    np.testing.assert_allclose(tpr, twins.kernel_curve(pos)(grid), atol=2e-4)
    assert np.median(line(last, "kept").get_ydata()) == pytest.approx(twins.ms(pos, neg, test))
    assert line(figures.adjusted_counts(pos, neg, [test, pos], [0.3, 1]).axes[1], "truth").get_ydata()[0] == 1
    chosen = line(figures.threshold_policies(pos, neg).axes[0], "TMAX").get_xdata()[0]
    assert twins.tac(pos, neg, test, chosen) == twins.EXACT["TMAX"](pos, neg, test)
    truth = np.linspace(0, 1, 200)
    grid, bias = line(figures.estimates_against_truth(truth, {"A": 0.9 * truth}).axes[1], "bias").get_data()
    np.testing.assert_allclose(bias, -0.1 * grid, atol=1e-6)
    drawn = line(figures.threshold_weights(Beta(4, 2), Beta(2, 4), prevalences=[0.2]).axes[0], "CS").get_ydata()
    np.testing.assert_array_equal(drawn, theory.sweep_weights(Beta(4, 2), Beta(2, 4), prevalence=0.2, n_test=250)["CS"])


@pytest.mark.parametrize(("width", "view"), [("single", "map"), ("double", "3d")])
def test_pdfs_embed_truetype_and_global_style_is_untouched(study, width, view):
    before = dict(mpl.rcParams)
    figure = figures.surface(study, width=width, view=view)
    pdf = rendered(figure, "pdf")
    assert b"FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert dict(mpl.rcParams) == before
    assert figure.get_figwidth() == {"single": 3.4, "double": 7}[width]
    assert not any(text.get_parse_math() for text in figure.findobj(Text))


@pytest.mark.parametrize(
    ("options", "listed"),
    [
        ({"measure": "msee"}, "bias, variance"),
        ({"x": "size"}, "prevalence, n_test"),
        ({"n_test": 7}, "40, 80"),
        ({"quantifiers": ["X"]}, "TAC, MS"),
        ({"labels": {"size": "Size"}}, ".*n_test"),
        ({"style": "nature"}, "default, "),
    ],
)
def test_unknown_names_get_the_list(study, options, listed):
    with pytest.raises(InputError, match=f"Choose from: {listed}"):
        figures.surface(study, **options)


@pytest.mark.parametrize(
    "settings",
    [
        {"prevalence": 0.5, "quantifiers": ["MS"], "replications": 1},
        {"family": {"pos": {"a": 2}, "neg": {"b": 2}}, "n_val": 3000, "quantifiers": ["MS", "SCS"], "n_test": [5, 9]},
    ],
    ids=["one estimate", "nothing defined"],
)
@pytest.mark.slow
def test_default_exhibits_adapt_to_odd_designs(tmp_path, settings, recwarn):
    run(tmp_path, **settings, theory=True, figures={"formats": ["png"]})
    assert [str(warning.message) for warning in recwarn] == []
    assert (tmp_path / "figures" / "curves_mse.png").exists()


@pytest.mark.slow
def test_a_failure_in_drawing_costs_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr("simstudy.figures._catalogue.wins", lambda *_, **__: 1 / 0)
    with pytest.warns(UserWarning, match="wins could not be made"):
        assert run(tmp_path, figures={"include": ["wins", "mse_split"]}).complete
    assert (tmp_path / "figures" / "mse_split.pdf").exists()
    assert "wins could not be made" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_medians_weights_have_one_peak_where_the_classes_overlap():
    figure = figures.threshold_weights(Beta(4, 2), Beta(2, 4), prevalences=[0.5], quantifiers=["MS"], n_val=1000)
    assert [artist.get_label() for artist in figure.axes[0].lines] == ["MS", "optimal"]
    assert len(find_peaks(line(figure.axes[0], "MS").get_ydata(), prominence=0.01)[0]) == 1
