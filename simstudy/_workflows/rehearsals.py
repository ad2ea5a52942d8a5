"""The rehearsals that show which kernels a study needs."""

from dataclasses import replace
from functools import partial

import numpy as np

from simstudy._design.design import Design
from simstudy._engine.compiling import Rehearsal, rehearsals_of
from simstudy._engine.simulator import Simulator
from simstudy._measures.terms import rehearse_summing
from simstudy._store.work_units import WorkUnit

_ITEMS, _PREVALENCES = 50, 10


def study_rehearsals(design: Design) -> list[Rehearsal]:
    scenario, first = design.scenario, design.grid.cell([0] * len(design.grid))
    rehearsals: list[Rehearsal] = [rehearse_summing]
    if scenario.name == "scores" and not design.has_own_scenario:
        rehearsals.append(partial(_draw, replace(design, quantifiers={}, measures={})))
    runner_of = partial(scenario.runner, cell=first)
    return rehearsals + rehearsals_of(design.quantifiers.values(), runner_of, bool(design.intervals))


def _draw(design: Design) -> None:
    """Many prevalences are drawn in another way than a few, so several are kept."""
    levels = {name: values[: _PREVALENCES if name == "prevalence" else 1] for name, values in design.grid.items()}
    grid = design.grid.with_levels(levels | {"n_test": [_ITEMS], "n_val": [_ITEMS]})
    work_unit = WorkUnit(grid.indices(), np.empty((grid.size, 0), bool), range(1))
    Simulator(replace(design, grid=grid)).run(work_unit)
