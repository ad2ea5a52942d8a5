"""Adding replications, round by round, until a summary is as precise as was asked.

Each round's end follows from the estimates before it alone. So every run of a design goes through the same rounds,
wherever it runs and whatever its folder already holds.

The first round has 128 replications. Each further one goes to the projected end, but at most to four times as many.
Cells in which a quantifier has no estimate do not count for it.
"""

import math
from dataclasses import replace
from pathlib import Path

from simstudy._config.request import Request
from simstudy._design.design import Design
from simstudy._engine.executor import Executor
from simstudy._engine.run import compute, record, start_computing
from simstudy._engine.work_plan import Plan, Pricing
from simstudy._measures.control_variates import LEAST_REPLICATIONS
from simstudy._results.precision import precision_of, projected
from simstudy._results.summary import Wanted, summarise
from simstudy._store.folder import cube_of
from simstudy._store.missing import Missing
from simstudy._store.provenance import Run
from simstudy._store.store import Store
from simstudy._utils.progress import progress_bar

_FIRST_ROUND = 128  # with fewer, a standard error is itself too rough to stop on
_STEP = 32
_FIRST_SPLITS, _STEP_OF_SPLITS = 16, 4  # of a benchmark, where each is a training and a mean of many test sets
# From one round to the next. Early projections are rough, and each round costs a summary.
_LEAST_GROWTH, _MOST_GROWTH = 1.05, 4
_OF_NORMAL_ERRORS = math.sqrt(2)  # the relative standard deviation of their squares


def _first_round(design: Design) -> int:
    return min(_FIRST_SPLITS if design.scenario.repeated else _FIRST_ROUND, design.replications)


def opening_replications(folder: Path, design: Design) -> int:
    """Return what to ask of the folder at first. A finished one keeps its number, and with that its summary."""
    stored = Store(folder).request["replications"] if cube_of(folder).exists() else 0
    return min(max(stored, _first_round(design)), design.replications)


def compute_to_precision(request: Request, run: Run, executor: Executor, progress: bool) -> int:
    """Leave the folder's request at the number of replications that was reached. Count the estimates computed."""
    folder, settings, pricing = request.folder, request.settings, Pricing.of(executor.design)
    target, cap = settings["precision"]["target"], settings["precision"]["cap"]
    control_variates = settings.get("control_variates", False)
    replications, end, computed = _first_round(request.design), projected(1, _OF_NORMAL_ERRORS, target), 0
    design, store = request.design, Store(folder)
    step = _STEP_OF_SPLITS if design.scenario.repeated else _STEP
    work_per_replication = design.work() * len(design.quantifiers)
    with progress_bar("Simulating", 0, progress, steady=False) as bar:
        while True:
            part = replace(design, replications=replications)
            if replications > store.request["replications"]:
                record(store, store.grown(part), part, settings)
                store = Store(folder)
            plan = Plan(Missing(store, part), pricing)
            if plan.estimates:
                start_computing(folder, run)
                end = round(max(min(end, cap), replications))
                bar.total = bar.n + plan.work + (end - replications) * work_per_replication
                bar.set_description_str(f"Simulating to about {end:,} replications", refresh=bar.n > 0)
                compute(plan, executor, bar)
                computed += plan.estimates
            if replications == cap:
                break
            store.refresh()
            summary = summarise(
                store, part, Wanted(settings["baseline"], settings["clip"], control_variates), executor.spread_summary
            )
            reached, _ = precision_of(summary)
            if reached <= target or math.isnan(reached):
                break
            end = projected(replications, reached, target)
            replications = min(_next_round(replications, end, control_variates, step), cap)
        bar.total = bar.n
        bar.set_description_str(f"Simulated {replications:,} replications", refresh=False)
        bar.leave = computed > 0
    record(store, store.grown(part), part, settings)
    return computed


def _next_round(replications: int, end: float, control_variates: bool, step: int) -> int:
    wanted = min(max(end, _LEAST_GROWTH * replications), _MOST_GROWTH * replications)
    if control_variates and replications < LEAST_REPLICATIONS:  # from there on, far fewer may do
        wanted = min(wanted, LEAST_REPLICATIONS)
    return step * math.ceil(wanted / step)
