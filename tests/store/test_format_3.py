"""Studies that were stored in format 3. Never make the archive anew."""

import tarfile

import numpy as np
import pytest
import xarray as xr
from helpers import ROOT, slow

import simstudy
from simstudy.multiclass import PACC

COMMON = {"n_val": 60, "n_test": 20, "prevalence": [[0.1, 0.2, 0.7], "uniform"], "quantifiers": ["PACC", "OWS"]}
COMMON |= {"replications": 6, "config_dir": "conf", "figures": False, "progress": False}
STUDIES = {
    "gaussian": {"scenario": "gaussian", "temperature": 2, "label_noise": 0.1, "intervals": True},
    "posteriors": {"scenario": "posteriors", "scenario.file": "posteriors.csv", "sampling": "binomial"},
    "classifier": {"scenario": "blobs"},
    "own": {"scenario": "votes"},
}


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests" / "stored" / "format-3.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def whole_estimates(study):
    stored = study.estimates.load()
    assert (study.complete, stored.format_version, stored.sizes["category"]) == (True, 3, 3)
    assert np.isfinite(stored.estimate).all()
    xr.testing.assert_allclose(xr.load_dataset(study.folder / "summary.nc").kld, study.summary.kld)
    return stored


def test_corrected_intervals_open_whole_and_their_estimates_stand():
    with pytest.warns(UserWarning, match=r"PACC, OWS: stored before a correction \(intervals left out"):
        study = simstudy.open_study("gaussian")
    stored, keys = whole_estimates(study), COMMON | STUDIES["gaussian"]
    xr.testing.assert_allclose(xr.load_dataset(study.folder / "summary.nc").width, study.summary.width)
    with pytest.raises(simstudy.InputError, match="has corrected since"):
        simstudy.run_study(**keys | {"replications": 8}, output="gaussian")
    anew = simstudy.run_study(**keys, output="anew").estimates
    np.testing.assert_allclose(anew.estimate, stored.estimate, atol=1e-9)
    assert not np.allclose(anew.low, stored.low)


@pytest.mark.parametrize("name", ["posteriors", *map(slow, ["classifier", "own"])])
def test_format_3_opens_whole_replays_and_grows(own_modules, name):
    stored = whole_estimates(simstudy.open_study(name))
    grown = simstudy.run_study(**COMMON | STUDIES[name] | {"replications": 8}, output=name)
    xr.testing.assert_equal(grown.estimates.load().isel(replication=slice(6)), stored)
    assert (grown.estimates.status > 0).all()

    draws = grown.replay(3, prevalence="uniform")
    expected = stored.estimate.sel(replication=3, prevalence="uniform", quantifier="PACC").values.ravel()
    assert PACC().fit_scores(draws.val_scores, draws.val_labels).aggregate(draws.test) == pytest.approx(expected)
