"""A measure that is defined outside the package, and only registered, appears wherever the built-in ones do."""

import pickle
from dataclasses import replace

import cloudpickle
import numpy as np
import pytest
import xarray as xr
from helpers import design_of, run
from scipy import stats

import simstudy
from simstudy import InputError, figures
from simstudy._measures import accumulator
from simstudy._measures.measure import Loss, Needs
from simstudy._measures.registry import MEASURES, register
from simstudy._results import summary as summary_module
from simstudy._results.study import reader_of

LARGEST_CUBE = Loss(
    name="largest_cube",
    title="LCE",
    long_name="largest cubed error",
    sentence="The LCE is the {cubed} error of the class that is farthest off, also for $baseline.",
    formula=lambda estimates: estimates.absolute_errors.max(axis=-1) ** 3,
    worst=lambda largest: 1.0,
    class_mean=False,
)
SETTINGS = {
    "two classes": {"quantifiers": ["CC", "TAC"], "baseline": "CC", "n_val": 6, "sampling": "binomial"},
    "many classes": {"scenario": "gaussian", "prevalence": ["uniform", "equal"], "quantifiers": ["CC", "ACC"]}
    | {"baseline": "CC", "n_val": 9},
}


@pytest.fixture
def registered():
    register(LARGEST_CUBE)
    yield
    MEASURES.pop(LARGEST_CUBE.name, None)


@pytest.fixture(scope="module", params=SETTINGS)
def study(request, tmp_path_factory):
    register(LARGEST_CUBE)
    try:
        drawn = {"include": ["curves"], "measures": ["largest_cube"], "formats": ["png"]}
        return run(tmp_path_factory.mktemp("own"), **SETTINGS[request.param], figures=drawn)
    finally:
        del MEASURES[LARGEST_CUBE.name]


def literal_losses(study):
    """Return them by cell, quantifier and replication."""
    cube = study.estimates.load()
    sizes = abs(cube.estimate.clip(0, 1) - cube.truth).values
    return sizes.reshape(2, 2, 40, -1).max(axis=-1) ** 3


def test_the_summary_has_its_value_and_error(study):
    losses, summary = literal_losses(study), study.summary.squeeze()
    assert np.isnan(losses[:, 1]).any()
    assert summary.largest_cube.dims == summary.mse.dims
    np.testing.assert_allclose(summary.largest_cube, np.nanmean(losses, axis=2))
    np.testing.assert_allclose(summary.largest_cube_mcse, stats.sem(losses, axis=2, nan_policy="omit"))
    np.testing.assert_allclose(summary.overall_largest_cube, np.nanmean(losses, axis=2).mean(axis=0))
    assert summary.overall_largest_cube_mcse[0] == pytest.approx(stats.sem(losses[:, 0].mean(axis=0)))


def test_a_table_shows_and_ranks_it(study, registered):
    losses, table = literal_losses(study), figures.table(study, ["largest_cube", "mae"])
    entries = table.to_frame().query("measure == 'largest_cube'")
    np.testing.assert_allclose(entries.value, np.nanmean(losses, axis=2).mean(axis=0))
    assert entries.best.tolist() == [True, False]  # each undefined estimate is charged 1
    assert "LCE: largest cubed error." in table.caption


def test_the_report_describes_and_draws_it(study):
    report = (study.folder / "report.html").read_text(encoding="utf-8")
    assert "The LCE is the {cubed} error of the class that is farthest off, also for CC." in report
    assert "Largest cubed error (LCE) against" in report
    assert '"title": "LCE"' in report  # in the explorer's menu


@pytest.mark.parametrize("held_bytes", [summary_module.HELD_BYTES, 0])
def test_workers_sum_it_without_registering_it(study, registered, monkeypatch, held_bytes):
    def on_worker(job, items):
        with monkeypatch.context() as patch:
            patch.delitem(MEASURES, LARGEST_CUBE.name)
            remote = pickle.loads(cloudpickle.dumps(job))
            return iter([pickle.loads(pickle.dumps(remote(pickle.loads(pickle.dumps(item))))) for item in items])

    monkeypatch.setattr(summary_module, "HELD_BYTES", held_bytes)
    monkeypatch.setattr(accumulator, "_AT_A_TIME", 1)
    found = reader_of(study).summary(spread=on_worker)
    np.testing.assert_array_equal(found.largest_cube, study.summary.largest_cube)
    np.testing.assert_allclose(found.overall_largest_cube_mcse, study.summary.overall_largest_cube_mcse, rtol=1e-12)


@pytest.mark.netcdf
def test_a_stored_summary_gains_it_and_follows_its_formula(tmp_path, monkeypatch):
    study = run(tmp_path, **SETTINGS["two classes"])
    assert "largest_cube" not in study.summary
    for formula, same in ((LARGEST_CUBE.formula, None), (MEASURES["mae"].formula, "mae")):
        monkeypatch.setitem(MEASURES, "largest_cube", replace(LARGEST_CUBE, formula=formula))
        found = (run(tmp_path, **SETTINGS["two classes"]) if same else simstudy.open_study(tmp_path)).summary
        expected = study.summary[same] if same else np.nanmean(literal_losses(study), axis=2)
        np.testing.assert_allclose(found.largest_cube.squeeze(), np.squeeze(expected))
    assert "largest_cube" in xr.load_dataset(tmp_path / "summary.nc")


def test_it_is_left_out_where_its_needs_are_not_met(study, monkeypatch):
    monkeypatch.setitem(MEASURES, "largest_cube", replace(LARGEST_CUBE, needs=Needs.MANY_CLASSES))
    assert ("largest_cube" in reader_of(study).summary()) == ("category" in study.summary.dims)


def test_a_formula_of_the_wrong_shape_is_refused_by_name(study, monkeypatch):
    monkeypatch.setitem(MEASURES, "largest_cube", replace(LARGEST_CUBE, formula=lambda estimates: estimates.errors))
    with pytest.raises(InputError, match="formula of largest_cube gives the shape"):
        reader_of(study).summary()


def test_a_formula_that_gives_nan_for_a_defined_estimate_is_refused_by_name(study, monkeypatch):
    logarithm = replace(LARGEST_CUBE, formula=lambda estimates: np.log(estimates.errors[..., 0]))
    monkeypatch.setitem(MEASURES, "largest_cube", logarithm)
    with pytest.raises(InputError, match="formula of largest_cube gives NaN"):
        reader_of(study).summary()


def test_its_name_is_reserved(registered):
    with pytest.raises(InputError, match="'largest_cube' is reserved"):
        design_of(scenario={"_target_": lambda rng, **keys: None, "largest_cube": [1, 2]})


@pytest.mark.parametrize("name", ["mse", "rank", "truth", "n_test", "overall_loss", "loss_mcse", "two words"])
def test_a_name_that_is_taken_is_refused(name):
    with pytest.raises(InputError, match="Choose another"):
        register(replace(LARGEST_CUBE, name=name))
