"""Compiling the kernels that a request needs."""

from dataclasses import replace
from functools import partial

import numpy as np

from simstudy._config.request import Request
from simstudy._design.design import Design
from simstudy._engine.cluster import ON_THIS_MACHINE
from simstudy._engine.compiling import Rehearsal, compile_ahead, rehearsals_of
from simstudy._engine.simulator import Simulator
from simstudy._measures.terms import rehearse_summing
from simstudy._store.work_units import WorkUnit

_ITEMS, _PREVALENCES = 50, 10


def compile_for(request: Request, progress: bool) -> None:
    """Workers elsewhere compile for themselves."""
    if request.cluster.kind not in ON_THIS_MACHINE:
        return
    rehearsals, imports = _rehearsals(request.design), ["dask.array", "h5netcdf"]
    if request.settings["theory"] and request.design.scenario.name == "scores" and request.part is None:
        rehearsals.append(_predict)
    if request.figures and request.part is None:
        imports += ["simstudy.figures._exhibits", "scipy.stats"]
    compile_ahead(rehearsals, request.cluster.local_workers(), progress, imports)


def _predict() -> None:
    from simstudy.theory._limiting_curves import normal_shares

    normal_shares(np.zeros(1), np.ones(1), np.zeros(1))


def _rehearsals(design: Design) -> list[Rehearsal]:
    """The quick ones come last, where they even out the cores' work."""
    scenario, first = design.scenario, design.grid.cell([0] * len(design.grid))
    runner_of = partial(scenario.runner, cell=first)
    rehearsals = [rehearse_summing, *rehearsals_of(design.quantifiers.values(), runner_of, bool(design.intervals))]
    if scenario.name == "scores" and not design.has_own_scenario:
        rehearsals.append(partial(_draw, replace(design, quantifiers={}, measures={})))
    return rehearsals


def _draw(design: Design) -> None:
    """Many prevalences are drawn in another way than a few, so several are kept."""
    levels = {name: values[: _PREVALENCES if name == "prevalence" else 1] for name, values in design.grid.items()}
    grid = design.grid.with_levels(levels | {"n_test": [_ITEMS], "n_val": [_ITEMS]})
    work_unit = WorkUnit(grid.indices(), np.empty((grid.size, 0), bool), range(1))
    Simulator(replace(design, grid=grid)).run(work_unit)
