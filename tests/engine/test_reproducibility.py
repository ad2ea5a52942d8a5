import os
import subprocess
import sys

import numpy as np
import pytest
import twins
from helpers import assert_same_estimates, reference, run, slow
from scipy import stats

from simstudy._utils.rounding import positives

GRID = {"prevalence": [0, 0.3, 1], "n_test": [30, 90], "n_val": [60, 100], "family": {"pos": {"a": [3, 6]}}}


@pytest.mark.parametrize("sampling", [slow("fixed"), "binomial"])
def test_a_cell_does_not_depend_on_its_company(tmp_path, sampling):
    grid = run(
        tmp_path / "grid", **GRID, sampling=sampling, replications=300, quantifiers="all", **{"cluster.workers": 2}
    )
    cell = {"prevalence": 0.1 * 3, "n_test": 90.0, "n_val": 60, "family": {"pos": {"a": 6.0}}}
    alone = run(
        tmp_path / "alone",
        **cell,
        sampling=sampling,
        quantifiers=["Mixed", "CS", "MS", "OWS"],
        **{"cluster.workers": 1},
    )
    assert_same_estimates(alone, grid)


def test_twins_give_the_stored_estimates_from_replayed_draws(tmp_path):
    study = run(tmp_path, **GRID, quantifiers="all")
    cell = {"prevalence": 0.3, "n_test": 90, "n_val": 100, "pos_a": 6}
    draws = study.replay(replication=37, **cell)
    stored = study.estimates.estimate.sel(replication=37, **cell).squeeze().to_series()
    samples = draws.val_pos, draws.val_neg, draws.test
    for name, twin in (twins.EXACT | twins.NUMERICAL | {"OWS": twins.ows}).items():
        assert stored[name] == pytest.approx(twin(*samples), abs=1e-9 if name in twins.EXACT else 1e-4), name
    assert [stored["SCS"], stored["CS"]] == pytest.approx(twins.kernel_sweeps(*samples), abs=2e-4)
    assert stored["Mixed"] == pytest.approx(twins.mixed(*samples, draws.base))


def test_seeds_and_replications_differ(tmp_path):
    first, second = (
        run(tmp_path / str(seed), seed=seed).estimates.estimate.sel(quantifier="SCS").values for seed in (0, 1)
    )
    assert len(np.unique([first, second])) == 2 * first.size


@pytest.mark.parametrize("sampling", ["fixed", "binomial"])
def test_the_number_of_positives(tmp_path, sampling):
    apart = {"_target_": "simstudy.families.Uniform", "pos": {"low": 0.6, "high": 1}, "neg": {"low": 0, "high": 0.4}}
    study = run(
        tmp_path, family=apart, prevalence=0.25, n_test=10, sampling=sampling, replications=4000, quantifiers=["CC"]
    )
    counts = np.rint(10 * study.estimates.estimate.values.ravel()).astype(int)
    if sampling == "fixed":
        assert set(counts) == {2}
    else:
        expected = np.r_[stats.binom.pmf(range(6), 10, 0.25), stats.binom.sf(5, 10, 0.25)] * 4000
        assert stats.chisquare(np.bincount(counts.clip(max=6)), expected).pvalue > 0.001
    assert study.estimates.truth.item() == (0.2 if sampling == "fixed" else 0.25)


def test_halves_round_to_even_for_shares_as_typed():
    assert [positives(0.7, 45), positives(0.545, 100), positives(0.5, 5), positives(0.5, 7)] == [32, 54, 2, 4]


@pytest.mark.parametrize("case", reference("beta_cells"))
@pytest.mark.slow
def test_a_separate_program_finds_the_same_bias_and_mse(tmp_path, case):
    cell = {
        key.replace("pos_", "family.pos.").replace("neg_", "family.neg."): value for key, value in case["cell"].items()
    }
    summary = run(tmp_path, **cell, replications=20_000).summary.squeeze()
    for label, expected in case["results"].items():
        for measure in ("bias", "mse"):
            found, error = (summary[name].sel(quantifier=label).item() for name in (measure, f"{measure}_mcse"))
            assert abs(found - expected[measure]) < 4 * np.hypot(error, expected[f"{measure}_mcse"])


@pytest.mark.slow
def test_estimates_do_not_depend_on_what_was_compiled_first(tmp_path):
    library = "CS().fit_scores([0.1, 0.3, 0.6, 0.8], [0, 0, 1, 1]).aggregate([0.2, 0.5, 0.7])"
    for name, first in {"study": "", "library": library}.items():
        code = f"import simstudy\nfrom simstudy.quantifiers import CS\n{first}\n"
        code += f"simstudy.run_study('smoke', quantifiers='all', output={name!r}, theory=False, figures=False)"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / f"cache of {name}")}
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    assert_same_estimates(tmp_path / "study", tmp_path / "library")
    loading = run(tmp_path / "loading", "smoke", quantifiers="all").folder  # with code that was compiled before
    assert (loading / "summary.csv").read_bytes() == (tmp_path / "study" / "summary.csv").read_bytes()
