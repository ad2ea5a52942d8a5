"""How long a request will take on one core. What depends on the study is timed; the rest is a typical rate."""

import itertools
import math
from dataclasses import replace

import numpy as np

from simstudy._config.request import Request
from simstudy._design.design import Design
from simstudy._design.factors import Role
from simstudy._engine.timing import sampled, seconds_of, simulation_seconds
from simstudy._store.missing import Missing
from simstudy._store.store import Store
from simstudy._utils.errors import InputError

# Seconds, as scripts/benchmark.py checks them.
START_UP, _FIGURES = 4.0, 8.0
_STORING, _SUMMING = 6e-8, 6e-8  # per estimate
_WRITING, _DRAWING = 3e-5, 3e-5  # per cell and quantifier
_TIMED_SAMPLES = 12  # of one population, for the theory
_TIMED_LEVELS = 3  # of each parameter, for the AUC


def forecast(request: Request) -> dict[str, float]:
    """Return the seconds by stage."""
    design = request.design
    rows = design.grid.size * len(design.quantifiers)
    estimates = rows * design.replications
    stages = {"simulating": _missing_seconds(design, _missing_shares(request))}
    if request.settings["theory"] and design.scenario.name == "scores":
        stages["theory"] = _theory_seconds(design)
    stages["the rest"] = START_UP + _SUMMING * estimates + _WRITING * rows + _descriptor_seconds(design)
    if request.figures:
        stages["the rest"] += _FIGURES + _DRAWING * rows
    return stages


def _missing_seconds(design: Design, shares: dict[str, float]) -> float:
    """Quantifiers share work, so those that are missing together are timed together, in layers."""
    seconds = 0.0
    for lower, share in itertools.pairwise(sorted({0.0, *shares.values()})):
        layer = {label: part for label, part in design.quantifiers.items() if shares[label] >= share}
        storing = _STORING * design.grid.size * len(layer) * design.replications
        seconds += (share - lower) * (simulation_seconds(replace(design, quantifiers=layer)) + storing)
    return seconds


def _missing_shares(request: Request) -> dict[str, float]:
    """Return roughly what share of each label's estimates the folder lacks."""
    wanted = request.design
    shares = dict.fromkeys(wanted.quantifiers, 1.0)
    try:
        store = Store(request.folder)
        store.grown(wanted)
    except InputError:  # it holds no study, or one that the run itself will refuse
        return shares
    stored = store.design
    levels = {name: [value for value in values if value in stored.grid[name]] for name, values in wanted.grid.items()}
    common = replace(
        wanted,
        grid=stored.grid.with_levels(levels),
        quantifiers={label: part for label, part in wanted.quantifiers.items() if label in stored.quantifiers},
        replications=min(wanted.replications, stored.replications),
    )
    if not (common.grid.size and common.quantifiers):
        return shares
    present = np.full(len(stored.quantifiers), common.grid.size * common.replications)
    for work_unit in Missing(store, common):
        present -= work_unit.wanted.sum(axis=0) * len(work_unit.replications)
    for label, column in zip(common.quantifiers, store.columns(common), strict=True):
        shares[label] = float(f"{1 - present[column] / (wanted.grid.size * wanted.replications):.2g}")
    return shares


def _theory_seconds(design: Design) -> float:
    """A task pays once for a population's integrals, and then for each cell."""
    from simstudy._results.prediction import Patch, Predicting

    predicting = Predicting(design)
    timed = min(predicting.samples, _TIMED_SAMPLES)

    def trial(index: tuple[int, ...]) -> tuple[float, float]:
        population, first = range(index[0], index[0] + 1), index[1]
        one = seconds_of(predicting, Patch(population, range(first, first + 1)))
        if timed == 1:
            return one, 0.0
        more = seconds_of(predicting, Patch(population, range(first, first + timed)))
        return one, max(more - one, 0) / (timed - 1)

    try:
        predicting(Patch(range(1), range(1)))  # loads the compiled code
        first_cell, further_cell = sampled(trial, (predicting.populations, predicting.samples - timed + 1))
    except Exception:  # a user's family may raise; the run then has no theory
        return 0.0
    starts = sum(len(patch.populations) for patch in predicting.patches())
    return starts * first_cell + (design.grid.size - starts) * further_cell


def _descriptor_seconds(design: Design) -> float:
    """Time the AUC of a few populations."""
    grid = design.grid
    names = grid.with_role(Role.POPULATION)
    few = grid.with_levels({name: grid[name][:_TIMED_LEVELS] for name in names})
    try:
        seconds = seconds_of(design.scenario.descriptors, few)
    except Exception:  # likewise
        return 0.0
    return seconds * math.prod(len(grid[name]) / len(few[name]) for name in names)
