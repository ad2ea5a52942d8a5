"""Bringing a result folder up to a request."""

from collections.abc import Callable
from pathlib import Path

from simstudy._design.design import Design
from simstudy._engine.cluster import Cluster
from simstudy._engine.plan import Plan
from simstudy._engine.stored_numbers import check_stored_numbers
from simstudy._store import layout
from simstudy._store.failures import read_failures, write_failures
from simstudy._store.folder import CUBE, refuse_foreign, remove_exhibits
from simstudy._store.pieces import Outcome
from simstudy._store.store import Store
from simstudy._store.stored_request import Settings, stored_request
from simstudy._store.summary_files import remove_summary
from simstudy._utils.progress import progress_bar

# What the summary and the figures depend on.
_SUMMARISED = ("factors", "replications", "quantifiers", "variants", "clip", "baseline")


def check_folder(folder: Path, requested: Design) -> None:
    """Make the quick checks that need no claim: whether the folder holds other files, or another study."""
    refuse_foreign(folder)
    if (folder / CUBE).exists():
        store = Store(folder)
        store.check_scheme()
        store.grown(requested)


def prepare(folder: Path, requested: Design, settings: Settings, check: Callable[[Design], None]) -> Design:
    """Create or grow the store in a claimed folder, record the request, and return the design of the whole."""
    request = stored_request(requested, settings)
    if not (folder / CUBE).exists():
        layout.create(folder / CUBE, requested, request)
        return requested
    store = Store(folder)
    store.check_scheme()
    design = store.grown(requested)
    check(design)
    check_stored_numbers(store, requested, design)
    if any(store.request.get(key) != request.get(key) for key in _SUMMARISED):
        remove_exhibits(folder)
        remove_summary(folder)
    layout.extend(folder / CUBE, design, request)
    return design


def compute(folder: Path, design: Design, cluster: Cluster, say: Callable[[str], None] | None) -> int:
    """Compute what the latest request lacks, and return how many estimates that was."""
    store = Store(folder, writable=True)
    plan = Plan(store.missing, lambda cells: design.scenario.cost(design.grid, cells).work)
    failures = read_failures(folder)
    if not plan.estimates:
        return 0
    with progress_bar("Simulating", plan.work, shown=say is not None) as bar:

        def keep(outcome: Outcome) -> None:
            if outcome.failures.keys() - failures.keys():
                failures.update(outcome.failures | failures)
                write_failures(folder, failures)
            store.write(outcome)
            if outcome.status[outcome.piece.wanted].all():  # a stop may have cut it short
                bar.update(plan.work_of(outcome.piece))

        if cluster.kind == "threads":
            from simstudy._engine.threads import run_on_threads

            # A process trains one classifier at a time. Further threads only get in its way, unless they bootstrap.
            alone = design.scenario.costly and cluster.workers is None and not design.intervals
            run_on_threads(design, plan, 1 if alone else cluster.local_workers(), keep)
        else:
            from simstudy._engine.distributed import run_distributed

            run_distributed(design, plan, cluster, keep, bar.write if say else lambda text: None)
    return plan.estimates
