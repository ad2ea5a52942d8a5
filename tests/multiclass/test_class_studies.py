import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ODD_LABELS, assert_same_estimates, command, design_of, interrupted, run, slow
from multiclass_twins import TWINS, gaussian_sample
from scipy import special, stats
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import simstudy
from simstudy import InputError, figures, multiclass, quantifiers
from simstudy._design.specs import MULTICLASS
from simstudy._results import summary as summary_module
from simstudy._schema.quantifier_keys import as_written
from simstudy._store import chunks
from simstudy.figures._triangle import tiles_of

VECTOR = [0.1, 0.2, 0.7]
SMALL = {"scenario": "gaussian", "prevalence": [VECTOR, "uniform"], "quantifiers": ["PACC", "CC", "OWS"]}
SCORES, LABELS, _ = gaussian_sample(0, [300, 300, 300], [1, 1, 1])
TABLE = pd.DataFrame(SCORES, columns=["low", "mid", "high"]).assign(label=np.array(["low", "mid", "high"])[LABELS])
X, Y = make_blobs(900, centers=[[0, 0], [2, 0], [0, 2]], random_state=0)
FEATURES = pd.DataFrame(X, columns=["x", "y"]).assign(label=np.array([10, 2, 1])[Y])


def dirichlet(rng, *, prevalence, n_test, n_val, val_prevalence, strength=3):
    labels, test_labels = rng.choice(3, n_val, p=val_prevalence), rng.choice(3, n_test, p=prevalence)
    scores, test = (rng.gamma(1 + strength * np.eye(3)[own]) for own in (labels, test_labels))
    scores, test = (own / own.sum(axis=1, keepdims=True) for own in (scores, test))
    return scores, labels, test, np.bincount(test_labels, minlength=3) / n_test


SCENARIOS = {
    "gaussian": {"kind": "gaussian", "separation": [1, 2]},
    "posteriors": {"kind": "posteriors", "file": TABLE},
    "classifier": {"file": FEATURES, "classifier": GaussianNB(), "n_train": 60},
    "own": {"_target_": dirichlet, "classes": 3},
}


def shaky(val_scores, val_labels, test_scores):
    """Undefined in about half of the replications."""
    return test_scores.mean(axis=0) if val_scores[0, 0] < 0.75 else np.nan


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    chosen = {"PACC": multiclass.PACC(), "OWS": multiclass.OWS(), "inverse": multiclass.ACC(solver="inverse")}
    settings = SMALL | {"quantifiers": chosen, "n_val": [12, 100], "replications": 70, "intervals": 0.9}
    return run(tmp_path_factory.mktemp("classes"), **settings, theory=True)


@pytest.mark.parametrize("name", ["gaussian", *map(slow, ["posteriors", "classifier", "own"])])
def test_a_cell_does_not_depend_on_company_workers_or_growth(tmp_path, name):
    common = SMALL | {"scenario": SCENARIOS[name], "temperature": [0.5, 1], "n_test": [20, 50], "replications": 12}
    whole = run(tmp_path / "whole", **common, **{"cluster.workers": 2})
    part = common | {
        "prevalence": "uniform",
        "temperature": 0.5,
        "n_test": 50,
        "quantifiers": ["OWS"],
        "replications": 5,
    }
    assert_same_estimates(run(tmp_path / "grown", **part, **{"cluster.workers": 1}), whole)
    grown = run(tmp_path / "grown", **common)
    assert_same_estimates(grown, whole)
    xr.testing.assert_equal(grown.summary[["bias", "mse", "kld_mcse"]], whole.summary[["bias", "mse", "kld_mcse"]])

    cell = {"prevalence": "uniform", "temperature": 0.5, "n_test": 20} | (
        {"separation": 2} if name == "gaussian" else {}
    )
    draws, stored = grown.replay(9, **cell), whole.estimates.sel(replication=9, **cell).squeeze()
    np.testing.assert_array_equal(draws.truth, stored.truth)
    for label in SMALL["quantifiers"]:
        expected = TWINS[label](draws.val_scores, draws.val_labels, draws.test)
        assert stored.estimate.sel(quantifier=label).values == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_interruptions_damage_and_new_chunks_change_nothing(tmp_path, monkeypatch):
    settings = SMALL | {"replications": 200, "intervals": True, "quantifiers": ["PACC"]}
    whole = run(tmp_path / "whole", **settings)
    with monkeypatch.context() as patch:
        patch.setattr(chunks, "VALUES_PER_CHUNK", 1)
        interrupted(tmp_path / "cut", **settings)
        run(tmp_path / "cut", **settings)
    for array, chunk in (("estimate", 0), ("truth", 1), ("low", 2)):
        sorted((tmp_path / "cut" / "estimates.zarr" / array).glob("c.*"))[chunk].write_bytes(b"damaged")
    assert (simstudy.open_study(tmp_path / "cut").estimates.status == 0).sum() == 2 * 3 * 32
    assert_same_estimates(whole, run(tmp_path / "cut", **settings))
    assert len(list((tmp_path / "cut" / "estimates.zarr" / "estimate").glob("c.*"))) == 1
    assert xr.open_zarr(whole.folder / "estimates.zarr").estimate.dims[-3:] == ("quantifier", "replication", "category")


@pytest.mark.slow
def test_processes_and_parts(tmp_path):
    settings = SMALL | {"quantifiers": "multiclass", "replications": 100, "label_noise": 0.1, "sampling": "binomial"}
    whole = run(tmp_path / "whole", **settings)
    assert_same_estimates(whole, run(tmp_path / "processes", **settings, cluster="processes", theory=True))
    for part in range(3):
        run(tmp_path / "parts", **settings, parts=3, part=part)
    assert_same_estimates(whole, tmp_path / "parts")


@pytest.mark.slow
def test_the_gaussian_scenario(tmp_path):
    settings = {"prevalence": "uniform", "val_prevalence": [0.5, 0.3, 0.2], "n_val": 3000, "label_noise": [0, 0.3]}
    study = run(
        tmp_path, **SMALL | settings | {"replications": 300, "n_test": 1000, "quantifiers": ["PCC"]}, temperature=2
    )
    assert (
        stats.kstest(study.estimates.truth.sel(label_noise=0, category=1).values.ravel(), "beta", (1, 2)).pvalue > 0.001
    )
    clean, noisy = (study.replay(0, label_noise=noise) for noise in (0, 0.3))
    assert np.bincount(noisy.val_labels).tolist() == [1500, 900, 600]

    def centred_points(draws):
        points = (2 * np.log(draws.val_scores) - np.log([0.5, 0.3, 0.2])) / 1.5
        return (points - points.mean(axis=1, keepdims=True))[draws.val_labels == 0]

    assert centred_points(clean).mean(axis=0) == pytest.approx([1, -0.5, -0.5], abs=0.08)
    assert centred_points(clean).var(axis=0) == pytest.approx([2 / 3] * 3, abs=0.09)
    assert centred_points(noisy).mean(axis=0) == pytest.approx(1.5 * np.array([0.7, 0.15, 0.15]) - 0.5, abs=0.1)


@pytest.mark.slow
def test_counts_are_rounded_or_multinomial(tmp_path):
    apart = SMALL | {"scenario": {"separation": 15}, "prevalence": [0.25, 0, 0.75], "n_test": 10, "quantifiers": ["CC"]}
    assert run(tmp_path / "fixed", **apart).summary.truth.values.ravel() == pytest.approx([0.3, 0, 0.7])
    random = run(tmp_path / "random", **apart, sampling="binomial", replications=1000).summary.squeeze()
    assert random.truth.values == pytest.approx([0.25, 0, 0.75])
    assert random.variance.values == pytest.approx([0.01875, 0, 0.01875], rel=0.15)
    scarce = apart | {"quantifiers": ["CC", "PACC"], "n_val": 4}
    assert (
        '"CC": {}, "PACC": {"empty_class"'
        in run(tmp_path / "scarce", **scarce, val_sampling="binomial").summary.undefined_reasons
    )


def test_a_files_sets_are_disjoint_and_its_copy_stands_in(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    settings = SMALL | {"scenario": "posteriors", "scenario.file": tmp_path / "table.csv", "n_val": 300, "n_test": 200}
    study = run(tmp_path / "study", **settings)
    (tmp_path / "table.csv").unlink()
    assert study.summary.category.values.tolist() == ["low", "mid", "high"]
    draws = simstudy.open_study(study.folder).replay(3, prevalence=VECTOR)
    rows = [np.abs(SCORES - own).sum(axis=1).argmin() for own in np.vstack([draws.val_scores, draws.test])]
    assert len(set(rows)) == 500
    assert (LABELS[rows[:300]] == draws.val_labels).all()
    assert np.bincount(LABELS[rows[300:]]).tolist() == [20, 40, 140]
    assert run(tmp_path / "study", **settings, replications=41).complete


def test_a_classifier_with_margins(tmp_path):
    scenario = SCENARIOS["classifier"] | {"classifier": LinearSVC()}
    summary = run(tmp_path, **SMALL | {"scenario": scenario, "quantifiers": ["ACC", "SLD"], "replications": 4}).summary
    assert summary.category.values.tolist() == [1, 2, 10]
    assert summary.undefined_reasons == '{"ACC": {}, "SLD": {"needs_probabilities": 8}}'


def test_the_measures_are_their_definitions(study):
    cube, summary = study.estimates.load(), study.summary
    errors, smoothing = cube.estimate - cube.truth, 0.5 / 50
    smooth_truth, smooth_estimate = ((own + smoothing) / (1 + 3 * smoothing) for own in (cube.truth, cube.estimate))
    covered = (cube.low <= cube.truth + 1e-12) & (cube.truth - 1e-12 <= cube.high)
    terms = {
        "bias": errors,
        "width": cube.high.clip(0, 1) - cube.low.clip(0, 1),
        "mse": (errors**2).mean("category"),
        "mae": abs(errors).mean("category"),
        "rae": (abs(errors) / (cube.truth + smoothing)).mean("category"),
        "kld": special.rel_entr(smooth_truth, smooth_estimate).sum("category", skipna=False),
        "nmd": abs(errors.cumsum("category", skipna=False)).isel(category=slice(2)).mean("category"),
    }
    terms["mse_diff"] = terms["mse"] - terms["mse"].sel(quantifier="PACC", drop=True)
    assert summary.n_undefined.sum() > 0

    def assert_close(name, expected):
        xr.testing.assert_allclose(summary[name], expected.transpose(*summary[name].dims), rtol=1e-9, atol=1e-12)

    for name, values in terms.items():
        assert_close(name, values.mean("replication"))
        assert_close(f"{name}_mcse", values.std("replication", ddof=1) / np.sqrt(values.count("replication")))
    assert_close("variance", errors.var("replication", ddof=1).where(~summary.random_shares, summary.variance))
    assert (summary.random_shares == (summary.prevalence == "uniform")).all()
    assert_close("coverage", covered.where(cube.status == 1).mean("replication"))
    for name, values in (terms | {"coverage": covered}).items():  # OWS is always defined
        if name != "bias":
            own = values.sel(quantifier="OWS")
            averages = own.mean([dim for dim in own.dims if dim != "replication"]).values
            found = [summary[f"overall_{name}{part}"].sel(quantifier="OWS") for part in ("", "_mcse")]
            assert found == pytest.approx([averages.mean(), stats.sem(averages)]), name


def test_the_overall_errors_of_one_cell_are_its_own(study, monkeypatch):
    reader = simstudy._results.study.reader_of(study)
    once = reader.summary({"prevalence": VECTOR, "n_val": 100}).squeeze()
    for name in ("rmse", "mse_ratio"):
        assert once[f"overall_{name}_mcse"].values == pytest.approx(once[f"{name}_mcse"].values)
    monkeypatch.setattr(summary_module, "HELD_BYTES", 0)
    xr.testing.assert_allclose(reader.summary({"prevalence": VECTOR, "n_val": 100}).squeeze(), once, rtol=1e-12)


@pytest.mark.parametrize(
    "settings",
    [
        {"prevalence": [0.2, 0.3, 0.5], "val_prevalence": [0.5, 0.3, 0.2], "temperature": 0.5},
        {"prevalence": [0.2, 0.3, 0.5], "sampling": "binomial"},
        {"prevalence": "uniform", "scenario": {"separation": 2}, "n_val": 3000, "n_test": 2000},
        {"prevalence": "equal", "scenario": SCENARIOS["posteriors"], "n_val": 450},
    ],
)
@pytest.mark.slow
def test_predicted_variances_and_coverage(tmp_path, settings):
    common = SMALL | {"n_val": 900, "n_test": 300, "replications": 1500}
    chosen = {"quantifiers": ["CC", "PCC", "ACC", "PACC", "FM", "OWS", "SLD"], "theory": True}
    summary = run(tmp_path / "theory", **common | chosen | settings).summary.squeeze()
    assert summary.variance_theory.sel(quantifier="SLD").isnull().all()
    linear = summary.drop_sel(quantifier="SLD")
    assert (abs(linear.variance - linear.variance_theory) < 4 * linear.variance_mcse).all()
    assert (abs(linear.bias - linear.bias_theory) < 4 * linear.bias_mcse + 0.001).all()  # theory is to first order
    analytic = {"quantifiers": ["ACC", "PACC", "FM", "OWS"], "intervals": True}
    coverage = run(tmp_path / "intervals", **common | analytic | settings).summary.overall_coverage
    assert ((coverage > 0.92) & (coverage < 0.98)).all()


def test_plug_ins_and_one_vs_rest(tmp_path):
    def with_ends(val_scores, val_labels, test_scores):
        return test_scores.mean(axis=0), np.zeros(3), np.ones(3)

    def own_binary(val_pos, val_neg, test):
        return test.mean()

    chosen = {
        "PCC": multiclass.PCC(),
        "shaky": shaky,
        "ends": with_ends,
        "wrapped": {"_target_": "simstudy.multiclass.OneVsRest", "quantifier": own_binary},
        "MS": multiclass.OneVsRest(quantifiers.MS(min_gap=0.1)),
        "named": {"_target_": "OneVsRest", "quantifier": {"_target_": "simstudy.quantifiers.MS", "min_gap": 0.1}},
        "counts": lambda val_scores, val_labels, test_scores: test_scores.sum(axis=0),
    }
    with pytest.warns(UserWarning, match="counts failed .* sum to 50"):
        study = run(tmp_path, **SMALL | {"quantifiers": chosen, "prevalence": VECTOR, "replications": 8})
    found = study.estimates.estimate.squeeze().load()
    for label in ("ends", "wrapped"):
        np.testing.assert_allclose(found.sel(quantifier=label), found.sel(quantifier="PCC"))
    np.testing.assert_array_equal(found.sel(quantifier="named"), found.sel(quantifier="MS"))
    assert 0 < study.summary.n_undefined.sel(quantifier="shaky").item() < 8
    own = SMALL | {"quantifiers": {"ends": with_ends}, "replications": 3, "intervals": True}
    assert (run(tmp_path / ".ends", **own).summary.width == 1).all()
    changed = {"MS": multiclass.OneVsRest(quantifiers.MS(min_gap=0.2))}
    with pytest.raises(InputError, match=r"quantifiers\.MS\.quantifier: stored"):
        run(tmp_path, **SMALL | {"quantifiers": changed})


def test_shares_with_names_go_by_their_names(tmp_path):
    def counted(val_scores, val_labels, test_scores):
        return pd.Series(test_scores.argmax(axis=1)).value_counts(normalize=True)

    def named(rng, **sizes):
        *samples, truth = dirichlet(rng, **sizes)
        return *samples, pd.Series(truth, ["a", "b", "c"])[::-1]

    scenario, chosen = {"_target_": named, "classes": ["a", "b", "c"]}, {"CC": multiclass.CC(), "counted": counted}
    cube = run(tmp_path, scenario=scenario, prevalence=[0, 0.1, 0.9], quantifiers=chosen, replications=9).estimates
    np.testing.assert_allclose(*cube.estimate.squeeze())
    assert (cube.truth.sel(category="a") == 0).all()
    with pytest.warns(UserWarning, match="not by its names"):
        design_of(**SMALL, val_prevalence=pd.Series(VECTOR, [2, 0, 1]))


def test_what_shows_that_a_study_has_many_classes():
    for settings in (
        {"scenario": "gaussian"},
        {"scenario": SCENARIOS["posteriors"], "n_val": 90},
        {"scenario": SCENARIOS["own"], "quantifiers": {"own": shaky}},
        {"scenario": SCENARIOS["classifier"], "n_val": 90, "n_test": 90, "quantifiers": ["PACC", "KDEy"]},
    ):
        design = design_of(**settings)
        assert (len(design.scenario.classes), design.grid["prevalence"]) == (3, ("uniform",))
    two = SCENARIOS["classifier"] | {"file": FEATURES[FEATURES.label < 10], "pos_label": 2}
    assert design_of(scenario=two, n_val=90, n_test=90, quantifiers=["PACC", "KDEy"]).scenario.classes == ()


def test_options_within_one_vs_rest_vary():
    inner = {"_target_": "MS", "min_gap": [0.1, 0.25]}
    block = {"MS": {"_target_": "OneVsRest", "quantifier": inner, "calibrate": ["none", "bcts"]}}
    specs = design_of(**SMALL | {"quantifiers": block}).quantifiers
    built = [part.runner(MULTICLASS).quantifier for part in specs.values()]
    assert [(own.calibrate, own.quantifier.min_gap) for own in built] == [
        (calibrate, gap) for calibrate in ("none", "bcts") for gap in (0.1, 0.25)
    ]
    assert design_of(**SMALL | {"quantifiers": as_written(specs)}).quantifiers == specs


def test_a_changed_quantifier_is_caught_by_its_numbers(tmp_path, monkeypatch):
    run(tmp_path, **SMALL, replications=9)
    monkeypatch.setattr(multiclass._adjusting, "_UPDATES", 0)
    with pytest.raises(InputError, match=r"quantifiers\.OWS \(code\): stored .*, class \d"):
        run(tmp_path, **SMALL, replications=10)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prevalence": [[0.5, 0.5]]}, "prevalence=.* has 2 shares, for 3 classes"),
        ({"prevalence": [[0.5, 0.4, 0.3]]}, "prevalence=.* sums to 1.2"),
        ({"prevalence": [[1.5, -0.5, 0]]}, r"share in \[0, 1\]"),
        ({"prevalence": 0.3}, "Give uniform or equal"),
        ({"val_prevalence": [0.5, 0.5, 0]}, "leaves class 2 without an item"),
        ({"quantifiers": ["MS"]}, "quantifiers.MS: it is for two classes.*OneVsRest"),
        ({"quantifiers": {"own": lambda val_pos, val_neg, test: 0}}, "OneVsRest"),
        ({"quantifiers": ["SLD"], "quantifiers.SLD.prior": [0.5, 0.5]}, "quantifiers.SLD: prior=.* for 3 classes"),
        ({"scenario": {"classes": 251}}, "at most 250"),
        ({"scenario": {"classes": [3, 4]}}, "--multirun"),
        ({"scenario": "scores"}, "Add scenario=gaussian"),
        ({"scenario": dirichlet, "prevalence": "uniform"}, "scenario.classes is missing"),
        ({"scenario": SCENARIOS["posteriors"], "n_test": 400}, "300 items of class 'high'"),
        ({"scenario": {"file": FEATURES}, "prevalence": 0.5, "quantifiers": ["MS"]}, "add quantifiers=multiclass"),
        ({"round_to": 0.1}, "round_to cannot be applied"),
        ({"temperature": {"tie": "prevalence"}}, "a vector here"),
        ({"figures": {"x": "category", "measures": ["mse"]}}, "figures.measures"),
        ({"prevalence": [0.1, 0.3, 0.5, 0.7, 0.9], "scenario": {"classes": 5}}, "sums to 2.5"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        design_of(**SMALL | {"n_val": 100} | settings)


def test_frames_and_tables(study):
    frame = study.to_frame(prevalence=VECTOR, n_val=100, category=2, quantifiers=["OWS"])
    assert (len(frame), set(frame.truth)) == (70, {0.7})
    by_class = figures.table(study, "bias", by="category", prevalence=VECTOR, n_val=100).to_frame()
    assert by_class.set_index(["quantifier", "category"]).value["OWS", 2] == pytest.approx(frame.error.mean())
    overall = figures.table(study, ["bias", "kld"]).to_frame().set_index(["quantifier", "measure"])
    assert overall.value["OWS", "abs_bias"] == pytest.approx(study.summary.abs_bias.sel(quantifier="OWS").mean())
    with pytest.raises(InputError, match="one number for all classes"):
        figures.table(study, "mse", category=1)
    assert len(pd.read_csv(study.folder / "summary.csv")) == 4 * 3 * 3


def test_figures_show_the_numbers(study):
    cells, shown = study.summary.sel(quantifier="OWS", prevalence=str(VECTOR)).squeeze(), {"quantifiers": ["OWS"]}

    def line(figure):
        return next(own for own in figure.axes[0].lines if own.get_label() == "OWS").get_xydata()

    along = {"x": "n_val", "prevalence": VECTOR, **shown}
    assert line(figures.curves(study, "bias", category=1, **along))[:, 1] == pytest.approx(
        cells.bias.sel(category=1).values
    )
    assert line(figures.curves(study, "variance", **along))[:, 1] == pytest.approx(
        cells.variance.mean("category").values
    )
    assert "upper bound" in figures.curves(study, "variance", **along).caption
    assert "upper bound" not in figures.curves(study, "variance", category=1, **along).caption
    assert "upper bound" not in figures.curves(study, "mse", **along).caption
    shift = figures.error_by_shift(study, "kld", prevalence=VECTOR, n_val=12, **shown)
    assert line(shift)[0] == pytest.approx([0.7 - 1 / 3, cells.kld.sel(n_val=12).item()])
    assert "A dot is one of the given vectors" in figures.error_triangle(study).caption
    assert "#1 is [0.1, 0.2, 0.7]" in figures.surface(study, "nmd").caption


def test_each_vector_lies_in_its_tile():
    shares = np.vstack([np.random.default_rng(0).multinomial(20, [1 / 3] * 3, 300) / 20, np.eye(3)])
    corners, places = tiles_of(shares, 5)
    weights = np.linalg.solve(corners[places].swapaxes(1, 2), shares[:, :, None])
    assert weights.min() > -1e-6
    assert np.allclose(corners.sum(axis=2), 1)


@pytest.mark.slow
def test_every_exhibit_with_odd_class_names(tmp_path):
    names = np.array(ODD_LABELS[:3])
    pd.DataFrame(SCORES, columns=names).assign(label=names[LABELS]).to_csv(tmp_path / "odd.csv", index=False)
    keys = "scenario=posteriors scenario.file=odd.csv quantifiers=[PACC,OWS] intervals=true replications=30 n_val=90"
    keys += (
        " n_test=[30,50,70] temperature=[1,2] prevalence=[uniform,[0.1,0.2,0.7]] precision=0.01 control_variates=true"
    )
    assert command(*keys.split(), "dry_run=true", cwd=tmp_path).returncode == 0
    done = command(*keys.split(), "output=out", cwd=tmp_path)
    assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr
    drawn = {path.stem for path in (tmp_path / "out" / "figures").glob("*.png")}
    assert {"triangle", "shift", "overview", "surface_bias", "curves_kld", "zip", "ranks", "theory_variance"} <= drawn
    assert "<b>$x" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert ",'=1+1," in (tmp_path / "out" / "summary.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", SCENARIOS)
def test_shares_for_two_classes_are_refused_even_if_they_are_the_default(name):
    keys = {"scenario": SCENARIOS[name], "quantifiers": ["PACC"], "n_val": 90, "n_test": 30}
    grid = design_of(**keys).grid
    assert (grid["prevalence"], grid["val_prevalence"]) == (("uniform",), ("equal",))
    with pytest.raises(InputError, match=r"prevalence=.* has 5 shares, for 3 classes"):
        design_of(**keys, prevalence=[0.1, 0.3, 0.5, 0.7, 0.9])
    with pytest.raises(InputError, match=r"val_prevalence=0\.5 is not allowed"):
        design_of(**keys, val_prevalence=0.5)
