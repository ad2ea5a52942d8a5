"""Opening, combining and drawing a folder runs none of the code that it names or holds."""

import shutil
import sys

import numpy as np
import pytest
import xarray as xr
from helpers import edited_attributes, report, run, write

import simstudy
from simstudy import InputError

pytestmark = pytest.mark.usefixtures("own_modules")

CODE = """
    import numpy as np
    from scipy import stats

    def triangle(peak):
        return stats.triang(peak)

    def mean(val_pos, val_neg, test):
        return test.mean()

    def shares(val_scores, val_labels, test_scores):
        return test_scores.mean(axis=0)

    def normal(rng, *, prevalence, n_test, n_val, val_prevalence):
        labels, positive = np.arange(n_val) % 2, rng.random(n_test) < prevalence
        return rng.normal(labels), labels, rng.normal(positive), positive.mean()

    def votes(rng, *, prevalence, n_test, n_val, val_prevalence):
        return rng.dirichlet([1] * 3, n_val), np.arange(n_val) % 3, rng.dirichlet([1] * 3, n_test), prevalence
"""
MARKER = """
    import pathlib

    def mark(*arguments, **options):
        pathlib.Path({path!r}).touch()

    mark()
"""
TINY = {"replications": 3, "n_test": 12, "n_val": 30, "theory": True}
FAMILY = {"family": {"_target_": "mine.triangle", "pos": {"peak": 0.9}, "neg": {"peak": 0.1}}}
BUILT_IN = {name: {"_target_": f"simstudy.quantifiers.{name}"} for name in ("TAC", "SLD", "OWS")}
BINARY = {"quantifiers": BUILT_IN | {"own": {"_target_": "mine.mean"}}}
WRAPPED = {"_target_": "simstudy.multiclass.OneVsRest", "quantifier": {"_target_": "mine.mean"}}
OF_MANY = {"SLD": {"_target_": "simstudy.multiclass.SLD"}, "own": {"_target_": "mine.shares"}, "wrapped": WRAPPED}
MANY = {"prevalence": [[0.2, 0.3, 0.5]], "quantifiers": OF_MANY}
STEPS = [{"_target_": "sklearn.preprocessing.StandardScaler"}, {"_target_": "sklearn.naive_bayes.GaussianNB"}]
TRAINED = {"n_train": 15, "classifier": {"_target_": "sklearn.pipeline.make_pipeline", "_args_": STEPS}}
STUDIES = {
    "family": BINARY | FAMILY | {"intervals": 0.9, "quantifiers": BUILT_IN},
    "quantifier": BINARY,
    "scenario": BINARY | {"scenario": {"_target_": "mine.normal"}},
    "classifier": BINARY | {"scenario": TRAINED | {"file": {"_target_": "sklearn.datasets.load_breast_cancer"}}},
    "quantifiers of many": MANY | {"scenario": "gaussian"},
    "scenario of many": MANY | {"scenario": {"_target_": "mine.votes"}},
    "classifier of many": MANY | {"scenario": TRAINED | {"file": {"_target_": "sklearn.datasets.load_iris"}}},
}


def made(tmp_path, **keys):
    write(tmp_path / "conf" / "mine.py", CODE)
    return run(tmp_path / "sweep" / "study", config_dir=tmp_path / "conf", **TINY | keys)


def retargeted(value, target):
    """Put a target in the place of each that is no built-in."""
    if isinstance(value, dict):
        return {key: retargeted(part, target) for key, part in value.items()}
    if isinstance(value, list):
        return [retargeted(part, target) for part in value]
    is_target = isinstance(value, str) and value.startswith(("mine.", "sklearn."))
    return target if is_target else value


def with_marker(folder, marker, target):
    for place in (folder, folder / "plugins"):
        for name in ("marker.py", "mine.py"):
            write(place / name, MARKER.format(path=str(marker)))
    config = folder / "config.yaml"
    config.write_text(config.read_text(encoding="utf-8").replace("mine.", "marker."))
    with edited_attributes(folder) as attrs:
        attrs |= retargeted(attrs, target)
        attrs["request"] |= {"plugin_folders": [str(folder)], "swept": {"seed": 0}}
        del attrs["corrections"]  # so that each correction is asked about the study
        for part in attrs["design"].get("classes", {}).values():
            if target == "os.mkdir":
                part["options"] = {"path": str(marker)}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "target"),
    [*((name, "marker.mark") for name in STUDIES), ("family", "os.mkdir"), ("family", "marker:mark")],
)
def test_no_marker_appears(tmp_path, name, target):
    folder, marker = made(tmp_path, **STUDIES[name]).folder, tmp_path / "marked"
    with_marker(folder, marker, target)
    path = sys.path.copy()

    study = simstudy.open_study(folder)
    assert study.complete
    assert study.to_frame().estimate.notna().any()
    assert all([study.config, study.provenance, study._repr_html_()])
    for cube in ("summary", "estimates"):
        assert simstudy.combine_studies(folder.parent, cube).sizes["seed"] == 1
    paper = ["figures.paper=true", "figures.formats=[svg]"] if (name, target) == ("family", "marker.mark") else []
    assert report(folder, "control_variates=true", *paper) == 0
    cell = {"prevalence": study.summary.prevalence.values[0]}
    if name.startswith("quantifier"):
        assert len(study.replay(0, **cell).test) == 12
    else:
        with pytest.raises(InputError, match=rf"'{target}'.*trust=True"):
            study.replay(0, **cell)
    assert not marker.exists()
    assert sys.path == path

    if target == "marker.mark" and not name.startswith("quantifier"):  # the trap itself works
        with pytest.raises(InputError, match="has changed"):
            simstudy.open_study(folder, trust=True).replay(0, **cell)
        assert marker.exists()


@pytest.mark.filterwarnings("ignore")
def test_a_style_that_a_folder_names_is_no_code(tmp_path):
    folder, marker = run(tmp_path / "study", replications=3).folder, tmp_path / "marked"
    style = write(folder / "a.mplstyle", f"axes.prop_cycle: cycler(color=[open('{marker}', 'w')])")
    with edited_attributes(folder) as attrs:
        attrs["request"]["figures"] = {"style": str(style)}
    with pytest.raises(InputError, match="cannot be read"):
        report(folder)
    assert not marker.exists()


@pytest.mark.netcdf
def test_theory_that_needs_the_users_family_stays_as_stored_or_is_nan(tmp_path, monkeypatch):
    study = made(tmp_path, **FAMILY, quantifiers=["TAC", "CS"], n_val=200, n_test=50)
    folder, theory = study.folder, study.summary.variance_theory
    assert theory.notnull().all()
    shutil.rmtree(tmp_path / "conf")

    with pytest.warns(UserWarning, match=r"weights is left out.*'mine.triangle'.*trust=true"):
        assert report(folder, "control_variates=true", "figures.include=[weights]") == 0
    xr.testing.assert_equal(xr.load_dataset(folder / "summary.nc").variance_theory, theory)

    monkeypatch.setattr("simstudy._results.whole_summary.source_digest", lambda: "another version")
    with pytest.warns(UserWarning, match=r"as it was stored.*'mine.triangle'"):
        xr.testing.assert_equal(simstudy.open_study(folder).summary.variance_theory, theory)

    (folder / "summary.nc").unlink()
    with pytest.warns(UserWarning, match="The theory is NaN"):
        summary = simstudy.open_study(folder).summary
    assert summary.variance_theory.isnull().all()
    assert "trust=True" in summary.theory_note
    np.testing.assert_array_equal(summary.mse, study.summary.mse)

    assert report(folder, "trust=true", "figures.include=[weights]", "figures.formats=[svg]") == 0
    drawn = (folder / "figures" / "weights.svg").read_bytes()
    with pytest.warns(UserWarning) as caught:
        assert report(folder, "figures.include=[weights]") == 0
    assert any("its files stay as they were" in str(own.message) for own in caught)
    assert (folder / "figures" / "weights.svg").read_bytes() == drawn
    xr.testing.assert_equal(xr.load_dataset(folder / "summary.nc").variance_theory, theory)


def test_a_trusted_folders_copy_does_not_stand_in_for_the_users_own_file_afterwards(tmp_path):
    folder = made(tmp_path, **FAMILY, quantifiers=["CC"], theory=False).folder
    write(tmp_path / "conf" / "mine.py", CODE.replace("triang(peak)", "triang(peak / 2)"))
    edited = run(tmp_path / "edited", config_dir=tmp_path / "conf", **FAMILY, quantifiers=["CC"], n_val=30)
    module = sys.modules["mine"]
    old, new = (own.replay(0, prevalence=0.2).val_pos for own in (simstudy.open_study(folder, trust=True), edited))
    assert (old > new).all()
    assert sys.modules["mine"] is module
    assert not any(str(folder) in entry for entry in sys.path)


def test_only_true_gives_trust(tmp_path):
    with pytest.raises(InputError, match="trust='no' is not allowed"):
        simstudy.open_study(tmp_path, trust="no")
