"""What a dry run promises, on a clock that only the study's own code moves."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import run

from simstudy._engine import timing
from simstudy._results import prediction
from simstudy._workflows.forecast import forecast
from simstudy._workflows.python_api import _request
from simstudy.quantifiers import CC, TAC

CLOCK = [0.0]


@pytest.fixture(autouse=True)
def own_clock(monkeypatch):
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: CLOCK[0]))


def wait(seconds):
    CLOCK[0] += seconds


def quadratic(val_pos, val_neg, test):
    wait(1e-3 * len(test) ** 2)
    return test.mean()


def slow_scenario(rng, *, prevalence, n_test, n_val, val_prevalence):
    wait(2)
    return rng.random(n_val), np.arange(n_val) % 2, rng.random(n_test), prevalence


def stages(folder, **settings):
    return forecast(_request(None, None, {"output": str(folder), "theory": False, "replications": 100} | settings))


def test_a_slow_plugin_counts_in_every_cell(tmp_path):
    sizes = np.array([10, 20, 50, 100])
    found = stages(tmp_path, quantifiers={"mine": quadratic}, n_test=sizes, prevalence=[0.1, 0.5])
    assert 1 / 2 < found["simulating"] / (2 * 100 * 1e-3 * (sizes**2).sum()) < 2


def test_a_scenario_counts_once_for_the_cells_that_share_its_draws(tmp_path):
    found = stages(tmp_path, scenario=slow_scenario, quantifiers=["CC"], prevalence=[0.1, 0.5], round_to=[0, 0.1, 0.2])
    assert found["simulating"] == pytest.approx(2 * 2 * 100, rel=0.05)


def test_theory_counts_per_population_and_per_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(prediction._ScorePredictor, "turn_to", lambda *_: wait(5) or True)
    monkeypatch.setattr(prediction._ScorePredictor, "predicted", lambda *_: wait(1) or np.zeros((1, 3)))
    grid = {"family": {"pos": {"a": list(range(2, 32))}}, "n_test": list(range(10, 30))}
    assert stages(tmp_path, theory=True, quantifiers=["CC"], **grid)["theory"] == pytest.approx(30 * (5 + 100))


def test_a_slow_plugin_beside_stored_quantifiers_counts_in_full(tmp_path):
    settings = {"n_test": 50, "n_val": 100, "prevalence": 0.2, "replications": 100}
    run(tmp_path, quantifiers={"CC": CC(), "TAC": TAC()}, **settings)
    found = stages(tmp_path, quantifiers={"CC": CC(), "TAC": TAC(), "mine": quadratic}, **settings)
    assert found["simulating"] == pytest.approx(2.5 * 100, rel=0.01)


def test_what_is_stored_does_not_count(tmp_path):
    settings = {"quantifiers": {"mine": quadratic}, "n_test": 50, "n_val": 100}
    run(tmp_path, prevalence=0.2, replications=40, **settings)
    found = stages(tmp_path, prevalence=[0.2, 0.7], **settings)
    assert found["simulating"] == pytest.approx(2.5 * (200 - 40), rel=0.01)
