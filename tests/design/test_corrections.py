"""Folders of release 0.1.0 whose numbers 0.2.0 corrects, and some that it does not. Never make the archive anew."""

import tarfile
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT, beta_sample, labelled
from multiclass_twins import gaussian_sample
from sklearn.datasets import make_classification

import simstudy
from simstudy import InputError


def table(columns, labels):
    """A folder knows its data by a hash, so round off the last bits, which differ between processors."""
    return pd.DataFrame(columns).round(6).assign(label=labels)


SCORES = table(*labelled(*beta_sample(0, 50, 50)[:2])).rename(columns={0: "score"})
POSTERIORS = table(*gaussian_sample(0, [60, 90, 120], [1, 1, 1])[:2])
ITEMS = table(*make_classification(n_samples=200, n_features=4, random_state=0))
COMMON = {"n_val": 30, "n_test": 20, "replications": 4, "theory": False, "figures": False, "progress": False}
BINARY = {"prevalence": 0.3, "quantifiers": ["CC", "TAC", "SLD", "OWS"]}


def trained(name, **options):
    return BINARY | {"scenario": {"file": ITEMS, "n_train": 30, "classifier": {"_target_": name, **options}}}


STUDIES = {  # the keys, and the labels that are corrected
    "balanced": (BINARY, ""),
    "unbalanced": (BINARY | {"val_prevalence": 0.2}, "SLD"),
    "file": (BINARY | {"family": SCORES}, "CC, TAC, SLD, OWS"),
    "logistic": (trained("sklearn.linear_model.LogisticRegression"), ""),
    "weighted": (trained("sklearn.linear_model.LogisticRegression", class_weight="balanced"), "SLD"),
    "margins": (trained("sklearn.linear_model.RidgeClassifier"), "CC, TAC"),
    "posteriors": (
        {"scenario": {"kind": "posteriors", "file": POSTERIORS}, "quantifiers": ["CC", "SLD", "OWS"]},
        "SLD",
    ),
}


@pytest.fixture
def folders(tmp_path):
    with tarfile.open(ROOT / "tests" / "stored" / "before-0.2.0.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("name", STUDIES)
def test_it_opens_whole_and_grows_unless_it_is_corrected(folders, name):
    keys, corrected = STUDIES[name]
    with warnings.catch_warnings(record=True, action="always") as caught:
        study = simstudy.open_study(folders / name)
    assert ", ".join(str(own.message).partition(": stored before a correction")[0] for own in caught) == corrected
    xr.testing.assert_allclose(xr.load_dataset(study.folder / "summary.nc").mse, study.summary.mse)
    more = COMMON | keys | {"replications": 6, "output": study.folder}
    if corrected:
        with pytest.raises(InputError, match=r"has corrected since|Its sets share scores"):
            simstudy.run_study(**more)
    else:
        stored = study.estimates.estimate.values
        np.testing.assert_array_equal(simstudy.run_study(**more).estimates.estimate[..., :4], stored)


@pytest.mark.filterwarnings("ignore:.*stored before a correction")
def test_draws_with_replacement_go_on_when_they_are_asked_for(folders):
    stored = simstudy.open_study(folders / "file").estimates.estimate.values
    keys = COMMON | STUDIES["file"][0] | {"family.replace": True, "replications": 6}
    for output in ("file", "anew"):
        estimates = simstudy.run_study(**keys, output=folders / output).estimates.estimate
        np.testing.assert_allclose(estimates[..., :4], stored, atol=1e-9)
