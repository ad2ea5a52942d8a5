"""Studies that were stored in format 2. Never make the archive anew."""

import tarfile

import numpy as np
import pytest
import xarray as xr
from helpers import ROOT, estimate

import simstudy

COMMON = {"n_val": 60, "n_test": 20, "prevalence": [0.2, 0.7], "quantifiers": ["TAC", "MS"], "replications": 6}
COMMON |= {"config_dir": "conf", "figures": False, "progress": False}
DISTORTED = {"drift_neg": [0, 0.5], "label_noise": 0.1, "temperature": 2, "round_to": 0.05, "val_sampling": "binomial"}
# The settings of each study, and the further values that name one of its cells.
STUDIES = {
    "distorted": ({"family": "binormal", **DISTORTED}, {"drift_neg": 0.5}),
    "classifier": ({"scenario": "bayes"}, {"n_train": 40}),
    "own": ({"scenario": "tilted"}, {"slope": 2}),
}


@pytest.mark.parametrize("name", STUDIES)
def test_format_2_opens_whole_replays_and_grows(tmp_path, monkeypatch, own_modules, name):
    with tarfile.open(ROOT / "tests" / "stored" / "format-2.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    settings, cell = STUDIES[name]
    study = simstudy.open_study(name)
    stored = study.estimates.load()
    assert study.complete
    assert np.isfinite(stored.estimate).all()
    assert ("replication" in stored.truth.dims) == (name == "own")
    xr.testing.assert_allclose(xr.load_dataset(study.folder / "summary.nc").mse, study.summary.mse)

    grown = simstudy.run_study(**COMMON | settings | {"replications": 8}, output=name)
    xr.testing.assert_equal(grown.estimates.load().isel(replication=slice(6)), stored)
    assert (grown.estimates.status > 0).all()

    draws = grown.replay(3, prevalence=0.2, **cell)
    expected = stored.estimate.sel(replication=3, prevalence=0.2, quantifier="MS", **cell).item()
    assert estimate("MS", draws.val_pos, draws.val_neg, draws.test) == pytest.approx(expected)
