"""The engine, the store and the summary know factors by name and role, and data by the scenario's interface."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import simstudy
from simstudy._design.design import Design
from simstudy._design.factors import Grid, Role, Tie
from simstudy._design.scenario import Cost, Drawn, Scenario, Wording
from simstudy._design.specs import quantifier_spec
from simstudy._engine.cluster import Cluster
from simstudy._engine.executor import Executor
from simstudy._engine.run import compute, plan_of, prepare
from simstudy._scenarios.streams import uniforms
from simstudy._schema.scenario_keys import ScenarioKeys
from simstudy._store.writer import staged
from simstudy._utils.progress import progress_bar
from simstudy.quantifiers import CC
from simstudy.quantifiers._batch import Batch, Validation

LEVELS = {"prevalence": (0.2, 0.6), "n_test": (10, 20), "n_val": (4,), "val_prevalence": (0.5,)}
LEVELS |= {"flips": (0, 1, 2), "gap": (0.1, 0.3)}


@dataclass(frozen=True, eq=False)
class Flipped(Scenario):
    """Separate classes, but `flips` negatives of the test set look positive. So CC's bias is flips / n_test."""

    name = "flipped"
    groups: ClassVar[list] = []

    def role_of(self, factor):
        return Role.TEST if factor == "flips" else super().role_of(factor)

    def sampler(self, seed):
        return self

    def batches(self, cells, replications, with_base):
        self.groups.append(cells)
        for place, cell in reversed(list(enumerate(cells))):
            size, gap = cell["n_test"], cell["gap"]
            high = np.arange(size) < round(cell["prevalence"] * size) + cell["flips"]
            test = np.where(high, 0.5 + gap, 0.4 - gap) + 0.1 * uniforms(0, "test", size, replications)
            validation = Validation(np.array([[0.8, 0.9]]), np.array([[0.1, 0.2]]), True)
            yield Drawn([place], slice(None), Batch(validation, np.sort(test), None, np.array([self.truth_of(cell)])))

    def cost(self, grid, indices):
        return Cost(grid.values_at("n_test", indices), grid.values_at("n_test", indices))

    def record(self):
        return {"scenario": "flipped"}

    @classmethod
    def from_record(cls, record):
        return cls({}, record["sampling"])

    def wording(self):
        return Wording("Flipped", "Some negatives look positive.", resampled=False)


class FlippedKeys(ScenarioKeys):
    builds = (Flipped,)


def run_flipped(folder, levels):
    scenario = Flipped({}, "fixed")
    grid = Grid(levels, {name: scenario.role_of(name) for name in levels})
    settings = {"name": "flipped", "clip": True, "baseline": "CC", "theory": True, "figures": False, "swept": {}}
    settings |= {"command": None, "plugin_folders": [], "score_file": None}
    folder.mkdir(exist_ok=True)
    design = prepare(
        folder, Design(grid, scenario, {"CC": quantifier_spec({"_target_": CC})}, 5, 0), settings, lambda _: None
    )
    with staged(folder) as staging:
        executor = Executor(Cluster("threads", 1), design, staging, False)
        compute(plan_of(folder, design), executor, progress_bar("", 0, shown=False))
    return simstudy.open_study(folder)


@pytest.mark.parametrize("order", [list(LEVELS), list(LEVELS)[::-1], sorted(LEVELS)])
def test_another_scenario_runs_grows_and_replays_in_any_order_of_factors(tmp_path, monkeypatch, order):
    monkeypatch.setattr("simstudy._scenarios.kinds.SCENARIOS", [FlippedKeys])
    monkeypatch.setattr(Flipped, "groups", [])
    levels = {name: LEVELS[name] for name in order}
    run_flipped(tmp_path, levels)
    assert max(map(len, Flipped.groups)) == 2 * 2 * 3
    assert all(len({cell["gap"] for cell in cells}) == 1 for cells in Flipped.groups)

    study = run_flipped(tmp_path, levels | {"flips": (0, 1, 2, 3), "n_test": (10, 40)})
    summary = study.summary
    assert summary.bias.dims == (*order, "quantifier")
    expected = (summary.flips / summary.n_test).broadcast_like(summary.bias).transpose(*summary.bias.dims)
    xr.testing.assert_allclose(summary.bias, expected)
    assert summary.bias_theory.isnull().all()
    assert "not known" in summary.attrs["theory_reasons"]
    assert (study.replay(2, prevalence=0.2, n_test=10, flips=3, gap=0.1).test > 0.5).sum() == 5


@given(st.permutations(list(LEVELS)), st.permutations(list(LEVELS)), st.integers(1, 4))
def test_a_grid_finds_factors_by_name(order, others, count):
    grid = Grid({name: LEVELS[name] for name in order}, dict.fromkeys(order, Role.TEST), {"twice": Tie("gap", 2)})
    names, indices = others[:count], np.array(list(np.ndindex(grid.shape)))

    def code(cell):
        return sum(cell[name] * 100**place for place, name in enumerate(names))

    filled = grid.filled(names, [code(cell) for cell in grid.cells_over(names)])
    assert filled.ravel().tolist() == [code(grid.cell(index)) for index in indices]
    assert grid.values_at(names[0], indices).tolist() == [grid.cell(index)[names[0]] for index in indices]
    assert grid.restricted({"twice": 0.6})["gap"] == (0.3,)
