import json
import shutil
import tarfile

import numpy as np
import pytest
import xarray as xr
from helpers import ROOT, assert_same_estimates, run, slow, snapshot

import simstudy
from simstudy import InputError
from simstudy._engine import run as _run
from simstudy._engine import simulator as _simulator
from simstudy._store.attributes import FORMAT_VERSION
from simstudy._store.claims import claimed
from simstudy.quantifiers import MS, SCS


@pytest.fixture
def computed(monkeypatch):
    """Count the estimates that tasks compute."""
    counts, original = [], _simulator.Simulator.run

    def counting(self, work_unit):
        counts.append(work_unit.wanted.sum() * len(work_unit.replications))
        return original(self, work_unit)

    monkeypatch.setattr(_simulator.Simulator, "run", counting)
    monkeypatch.setattr(_run, "check_stored_numbers", lambda *_: None)  # its few trials are not tasks
    return counts


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("finished")).folder


@pytest.mark.slow
def test_growing_computes_only_what_is_new(tmp_path, computed):
    steps = [
        {},
        {},
        {"replications": 5000},
        {"n_test": [20, 50]},
        {"quantifiers": ["CC", "TAC", "MS", "CS", "SCS", "Calibration"]},
    ]
    settings, totals = {}, []
    for step in steps:
        settings |= step
        grown = run(tmp_path / "steps", **settings)
        totals.append(sum(computed))
    assert totals == [400, 400, 50_000, 100_000, 120_000]
    at_once = run(tmp_path / "once", **settings)
    assert_same_estimates(grown, at_once)
    xr.testing.assert_equal(grown.summary.mse_mcse, at_once.summary.mse_mcse)
    assert xr.open_zarr(grown.folder / "estimates.zarr").estimate.shape == at_once.estimates.estimate.shape


@pytest.mark.slow
def test_a_smaller_request_deletes_nothing_and_is_what_is_summarised(tmp_path, computed):
    run(tmp_path, n_test=[20, 50])
    before = sum(computed)
    study = run(tmp_path, n_test=20, replications=10, quantifiers=["SCS"], clip=False)
    assert sum(computed) == before
    assert (study.estimates.status > 0).sum() == before
    assert (study.summary.n_ok.shape[:2], study.summary.n_ok.max(), study.summary.attrs["clip"]) == ((2, 1), 10, 0)
    other = run(tmp_path, n_test=30, prevalence=0.5)
    assert sum(computed) == before + 200
    assert other.complete


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed: stored 0, requested 1"),
        ({"sampling": "binomial"}, "sampling: stored"),
        ({"family": "normal"}, "Normal"),
        ({"family": {"neg": {"b": {"tie": "pos.a"}}}}, "ties"),
        ({"intervals": 0.9}, "intervals"),
        ({"quantifiers": {"MS": MS(min_gap=0.3)}}, "quantifiers.MS.min_gap"),
        ({"quantifiers": {"MS": SCS()}}, "quantifiers.MS._target_"),
    ],
)
def test_changes_to_stored_numbers_are_refused(tmp_path, finished, change, message):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=message):
        run(tmp_path, **change)
    assert snapshot(tmp_path) == before


@pytest.mark.slow
def test_a_new_sampler_is_never_mixed_in(tmp_path, monkeypatch):
    run(tmp_path)
    monkeypatch.setattr("simstudy._store.store.DRAW_SCHEME", 2)
    study = simstudy.open_study(tmp_path)
    assert study.complete
    for action in (lambda: run(tmp_path, replications=50), lambda: study.replay(0, prevalence=0.2)):
        with pytest.raises(InputError, match="scheme"):
            action()


WITH_INTERVALS = {"quantifiers": ["TAC", "SCS"], "intervals": 0.9}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run(tmp_path_factory.mktemp("whole"), **WITH_INTERVALS)


@pytest.mark.parametrize(
    "array", ["estimate", "status", "truth", *map(slow, ["low", "prevalence", "quantifier", "replication"])]
)
@pytest.mark.parametrize("keep", [slow(None), slow(0), 0.5])
def test_a_damaged_chunk_is_computed_again(tmp_path, whole, array, keep):
    hurt = shutil.copytree(whole.folder, tmp_path / "hurt")
    chunk = next((hurt / "estimates.zarr" / array).glob("c.*"))
    chunk.unlink() if keep is None else chunk.write_bytes(chunk.read_bytes()[: int(keep * chunk.stat().st_size)])
    if array in ("estimate", "status", "low"):
        assert not simstudy.open_study(hurt).estimates.status.values.any()
    run(hurt, **WITH_INTERVALS)
    xr.testing.assert_equal(xr.open_zarr(hurt / "estimates.zarr").load(), whole.estimates.load())


@pytest.mark.netcdf
def test_an_unfinished_study_says_so(tmp_path, monkeypatch):
    run(tmp_path)
    monkeypatch.setattr(_run, "check_stored_numbers", lambda *_: None)
    monkeypatch.setattr(_simulator.Simulator, "run", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(tmp_path, replications=100)
    assert not (tmp_path / "summary.nc").exists()
    study = simstudy.open_study(tmp_path)
    with pytest.warns(UserWarning, match="unfinished: 600 of 1,000"):
        assert (study.summary.n_ok == 40).all()
    assert not study.complete


def test_a_folder_in_use_is_refused(tmp_path):
    with claimed(tmp_path), pytest.raises(InputError, match="in use"):
        run(tmp_path)
    assert run(tmp_path).complete


def test_a_newer_format_is_refused(tmp_path):
    run(tmp_path)
    root = tmp_path / "estimates.zarr" / "zarr.json"
    metadata = json.loads(root.read_text(encoding="utf-8"))
    metadata["attributes"]["format_version"] = FORMAT_VERSION + 1
    root.write_text(json.dumps(metadata))
    with pytest.raises(InputError, match="Upgrade simstudy"):
        simstudy.open_study(tmp_path)


def test_format_1_opens_whole_replays_and_takes_new_labels(tmp_path):
    """The archive was written by release 0.1.0. Never make it anew."""
    with tarfile.open(ROOT / "tests" / "stored" / "format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    with pytest.warns(UserWarning, match=r"MS, SCS: stored before a correction \(intervals"):
        study = simstudy.open_study(tmp_path / "format-1")
    stored = study.estimates.load()
    assert study.complete
    assert (stored.status > 0).all()
    xr.testing.assert_allclose(xr.load_dataset(study.folder / "summary.nc").mse, study.summary.mse.drop_vars("auc"))
    draws = study.replay(3, prevalence=0.2, n_test=20, pos_a=5)
    replayed = MS(clip=False).fit_scores(np.r_[draws.val_pos, draws.val_neg], np.arange(60) < 30).aggregate(draws.test)
    assert replayed == pytest.approx(
        stored.estimate.sel(replication=3, prevalence=0.2, n_test=20, pos_a=5, quantifier="MS").item()
    )
    family = {"pos": {"a": [3, 5]}, "neg": {"b": {"tie": "pos.a"}}}
    settings = {"family": family, "n_test": [20, 40], "n_val": 60, "intervals": 0.9, "replications": 7}
    with pytest.raises(InputError, match=r"quantifiers.MS: intervals were too narrow"):
        run(study.folder, **settings, quantifiers=["MS", "SCS"])
    anew = {"MS anew": MS(), "SCS anew": SCS()}
    grown = run(study.folder, **settings, quantifiers=anew).estimates.load().isel(replication=slice(6))
    xr.testing.assert_equal(grown.sel(quantifier=stored.quantifier), stored)
    np.testing.assert_allclose(grown.estimate.sel(quantifier=list(anew)), stored.estimate)


@pytest.mark.parametrize("node", ["", "estimate", "status", "prevalence", "truth"])
@pytest.mark.parametrize("content", ["", "[]", "{}", '{"zarr_format": 3, "node_type": "array"}', None])
@pytest.mark.slow
def test_damaged_metadata_is_named(tmp_path, finished, node, content):
    hurt = shutil.copytree(finished, tmp_path / "hurt")
    file = hurt / "estimates.zarr" / node / "zarr.json"
    file.unlink() if content is None else file.write_text(content)
    with pytest.raises(InputError, match=r"estimates\.zarr"):
        run(hurt, replications=41)


@pytest.mark.parametrize("content", ["", "[]", '{"MS": 1}'])
@pytest.mark.slow
def test_a_damaged_list_of_failures_costs_nothing(tmp_path, finished, content):
    hurt = shutil.copytree(finished, tmp_path / "hurt")
    (hurt / "failures.json").write_text(content)
    assert run(hurt, replications=41).complete


@pytest.mark.netcdf
def test_a_csv_that_cannot_be_replaced_does_not_cost_the_summary(tmp_path, finished):
    locked = shutil.copytree(finished, tmp_path / "locked")
    (locked / "summary.csv").unlink()
    (locked / "summary.csv").mkdir()
    with pytest.warns(UserWarning, match=r"summary.csv is out of date, as it cannot be replaced"):
        run(locked, replications=41)
    assert (xr.load_dataset(locked / "summary.nc").n_ok.max() == 41).all()
