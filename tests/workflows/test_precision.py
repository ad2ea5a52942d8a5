from unittest import mock

import numpy as np
import pytest
import xarray as xr
from helpers import assert_same_estimates, command, interrupted, run, snapshot

import simstudy
from simstudy._results.precision import precision_of
from simstudy._workflows import rounds
from simstudy.quantifiers import CC, MS, TAC

KEYS = {"precision": 0.06, "replications": 50_000, "quantifiers": {"MS": MS(), "TAC": TAC()}}


@pytest.fixture(scope="module")
def reached(tmp_path_factory):
    return run(tmp_path_factory.mktemp("reached"), **KEYS)


def test_it_stops_soon_after_the_target(reached):
    summary = reached.summary
    assert 0.05 < (summary.mse_mcse / summary.mse).max() == summary.attrs["precision_reached"] <= 0.06
    assert summary.attrs["precision_met"]
    replications = summary.attrs["replications"]
    assert replications == reached.estimates.sizes["replication"] == summary.n_ok.max()
    assert f"is met with {replications:,} replications" in summary.attrs["precision_note"]
    assert reached.replay(replications - 1, prevalence=0.2).truth == 0.2


def test_a_finished_folder_is_left_alone(reached):
    before = snapshot(reached.folder / "estimates.zarr")
    with mock.patch("simstudy._engine.run.remove_summary") as removing:
        run(reached.folder, **KEYS)
    assert not removing.called
    assert snapshot(reached.folder / "estimates.zarr") == before


@pytest.mark.parametrize("history", ["interrupted", "between rounds", "longer", "capped"])
@pytest.mark.slow
def test_the_number_depends_on_the_design_alone(tmp_path, reached, history):
    if history == "interrupted":
        interrupted(tmp_path, **KEYS)
    elif history == "between rounds":
        with (
            mock.patch.object(rounds, "projected", side_effect=[9, KeyboardInterrupt]),
            pytest.raises(KeyboardInterrupt),
        ):
            run(tmp_path, **KEYS)
        assert "not met yet" in simstudy.open_study(tmp_path).summary.attrs["precision_note"]
    elif history == "longer":
        run(tmp_path, **KEYS | {"precision": None, "replications": 1500, "prevalence": [0, 0.2, 0.7]})
    else:
        with pytest.warns(UserWarning, match="not met, as the cap of 200 replications was reached"):
            capped = run(tmp_path, **KEYS | {"replications": 200}).summary
        assert (capped.attrs["replications"], capped.attrs["precision_met"]) == (200, 0)
    study = run(tmp_path, **KEYS, **{"cluster.workers": 1})
    xr.testing.assert_equal(study.summary.mse_mcse, reached.summary.mse_mcse)
    assert_same_estimates(reached, study)


@pytest.mark.slow
def test_control_variates_stop_it_earlier(tmp_path):
    keys = KEYS | {"precision": 0.035, "quantifiers": {"MS": MS()}, "prevalence": 0.5, "n_test": 200, "n_val": 400}
    plain, adjusted = (run(tmp_path, **keys, control_variates=wanted).summary for wanted in (False, True))
    assert adjusted.attrs["replications"] == 512 < plain.attrs["replications"] / 2


def test_errors_of_zero_are_precise(tmp_path):
    study = run(tmp_path, precision=0.001, replications=9999, prevalence=0, quantifiers={"CC": CC(threshold=2)})
    assert study.summary.attrs["replications"] == 128


def test_no_estimate_is_no_precision(tmp_path):
    with pytest.warns(UserWarning, match="not met, as no estimate is defined"):
        study = run(tmp_path, precision=0.1, replications=9999, quantifiers={"TAC": TAC(threshold=2)})
    assert study.summary.attrs["replications"] == 128


def test_one_cell_in_twenty_may_miss_and_empty_ones_do_not_count():
    errors = np.r_[np.full(19, 0.01), 0.5, np.nan, np.nan]
    counts = np.r_[np.full(20, 100), 0, 0]

    def summary():
        variables = {"mse": np.where(counts, 1.0, np.nan), "mse_mcse": errors, "n_ok": counts}
        return xr.Dataset({name: ("cell", own) for name, own in variables.items()}).expand_dims(quantifier=["A"])

    assert precision_of(summary()) == (0.01, "A")
    counts[-1] = 1
    assert precision_of(summary()) == (0.5, "A")


@pytest.mark.parametrize(
    "keys",
    [*({"precision": value} for value in (0, 1, -0.1, "3%", True, [0.1])), {"precision": 0.1, "parts": 2, "part": 0}],
)
def test_refusals_name_the_key(tmp_path, keys):
    with pytest.raises(simstudy.InputError, match=r"^precision"):
        run(tmp_path / "none", **keys)
    assert not (tmp_path / "none").exists()


@pytest.mark.slow
def test_worker_processes_reach_the_same_number(tmp_path, reached):
    keys = ["precision=0.06", "replications=50000", "quantifiers=[MS,TAC]", "n_test=50", "n_val=100"]
    done = command(*keys, "prevalence=[0.2,0.7]", "cluster=processes", "output=out", "theory=false", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert reached.summary.attrs["precision_note"] in done.stdout
    assert "Simulating to about" in done.stderr
    assert "Replications were added until" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert_same_estimates(tmp_path / "out", reached)
