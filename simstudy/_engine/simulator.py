"""The work that a worker does: draw some replications of some cells, and apply quantifiers to them."""

import math
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simstudy._design.components import describe
from simstudy._design.design import Design
from simstudy._design.scenario import Drawn, Undrawn
from simstudy._scenarios.streams import bootstrap_seeds
from simstudy._store.pieces import SCENARIO, Failure, Outcome, Piece
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import SCORES_PER_BATCH, Batch
from simstudy.quantifiers._common.intervals import IntervalSpec
from simstudy.quantifiers._common.status import Status
from simstudy.quantifiers._runner import Runner

_MOST_SCORES = 4 * SCORES_PER_BATCH  # past the cache, but longer batches spend less of their time in Python
_MOST_ROWS = 512


class _Slot(NamedTuple):
    """One quantifier's results for one batch, before they are put in their places in the outcome."""

    values: Array  # the estimates, and perhaps their intervals' ends
    status: Array
    replications: Sequence[int]
    problems: list[tuple[int, str]]  # each with its replication


class Simulator:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.stopped = threading.Event()
        self._sampler = design.scenario.sampler(design.seed)
        self._labels = list(design.quantifiers)
        self._components = list(design.quantifiers.values())
        binomial = design.scenario.sampling == "binomial"
        self._intervals = IntervalSpec(design.intervals, binomial) if design.intervals else None
        sharing = design.scenario.sharing(design.grid)
        self._unshared_axes = [design.grid.axis(name) for name in design.grid if name not in sharing]

    def run(self, piece: Piece) -> Outcome:
        """Compute a piece. After a stop, what was not reached keeps the status 0."""
        shape = (*piece.wanted.shape, len(piece.replications))
        values, truths = np.full((3 if self._intervals else 1, *shape), np.nan), np.full(shape[::2], np.nan)
        outcome = Outcome(piece, values, np.zeros(shape, np.uint8), {}, truths)
        # Each task builds its own, so that a plug-in that keeps state is not shared between threads.
        used = np.flatnonzero(piece.wanted.any(axis=0)).tolist()
        runners = {column: self._components[column].runner() for column in used}
        with_base = any(runner.needs_base for runner in runners.values())
        for place, stretch, drawn in self._draws(piece, with_base):
            if isinstance(drawn, Undrawn):
                row = stretch.start + drawn.row
                outcome.status[place, piece.wanted[place], row] = Status.FAILED
                self._note_failure(outcome, SCENARIO, place, piece.replications[row], describe(drawn.error))
            else:
                self._estimate(
                    outcome, runners, place, np.arange(len(piece.replications))[stretch][drawn.rows], drawn.batch
                )
            if self.stopped.is_set():
                break
        return outcome

    def _estimate(self, outcome: Outcome, runners: Mapping[int, Runner], place: int, rows: Array, batch: Batch) -> None:
        """Apply the quantifiers that a cell lacks to some rows of its piece."""
        outcome.truths[place, rows] = batch.truth
        replications = (outcome.piece.replications.start + rows).tolist()
        for column in np.flatnonzero(outcome.piece.wanted[place]).tolist():
            if self.stopped.is_set():
                return
            values, status = np.full((len(outcome.values), len(rows)), np.nan), np.zeros(len(rows), np.uint8)
            slot = _Slot(values, status, replications, [])
            self._apply(runners[column], self._components[column].built_in, batch, slot)
            outcome.values[:, place, column, rows], outcome.status[place, column, rows] = values, status
            if slot.problems:
                self._note_failure(outcome, self._labels[column], place, *slot.problems[0])

    def run_cell(self, cell: Sequence[int], labels: Collection[str], replications: range) -> Outcome:
        wanted = np.array([[label in labels for label in self._labels]])
        return self.run(Piece(np.array([cell]), wanted, replications))

    def _draws(self, piece: Piece, with_base: bool) -> Iterator[tuple[int, slice, Drawn | Undrawn]]:
        """Draw the cells that share work together. Yield each draw with its cell's place and its stretch of rows."""
        groups: dict[tuple[int, ...], list[int]] = {}
        for place, unshared in enumerate(piece.cells[:, self._unshared_axes].tolist()):
            groups.setdefault(tuple(unshared), []).append(place)
        largest = self.design.scenario.cost(self.design.grid, piece.cells).largest_sample
        for places in groups.values():
            cells = [self.design.grid.cell(index) for index in piece.cells[places].tolist()]
            for stretch in _even_slices(len(piece.replications), int(largest[places].max())):
                for drawn in self._sampler.batches(cells, piece.replications[stretch], with_base):
                    yield places[drawn.place], stretch, drawn

    def _apply(self, runner: Runner, built_in: bool, batch: Batch, slot: _Slot) -> None:
        validation = batch.validation
        if not validation.unit and runner.needs_unit():
            slot.status[:] = Status.NEEDS_PROBABILITIES
        elif validation.lacks_a_class and runner.needs_both_classes(validation):
            slot.status[:] = Status.EMPTY_CLASS
        elif built_in:
            estimates = runner.estimate(batch)
            if self._intervals:
                seeds = bootstrap_seeds(self.design.seed, slot.replications)
                slot.values[1:] = runner.intervals(batch, estimates.value, self._intervals, seeds)
            slot.values[0] = estimates.value
            slot.status[:] = estimates.status
        else:
            self._apply_plugin(runner, batch, slot)
            if validation.lacks_a_class:  # only its answer shows whether it needs the class
                slot.status[slot.status > Status.OK] = Status.EMPTY_CLASS
                slot.problems.clear()

    def _apply_plugin(self, runner: Runner, batch: Batch, slot: _Slot) -> None:
        """Let an exception cost only its own replication, and one in an interval only that interval."""
        values, status = slot.values, slot.status
        together = None
        if len(slot.replications) > 1 and runner.takes_batches:
            together, _ = _attempt(runner.estimate, batch)
        if together is not None and not self._intervals:
            values[0], status[:] = together
            return
        for row, seed in enumerate(bootstrap_seeds(self.design.seed, slot.replications)):
            if self.stopped.is_set():
                return
            single, ends = batch.row(row), None
            if together is not None:
                values[0, row], status[row] = together.value[row], together.status[row]
            else:
                result, problem = _attempt(runner.estimate_with_ends, single)
                if problem:
                    slot.problems.append((slot.replications[row], problem))
                    status[row] = Status.FAILED
                else:
                    alone, ends = result
                    values[0, row], status[row] = alone.value[0], alone.status[0]
            if self._intervals and status[row] == Status.OK:
                bounds, problem = _attempt(runner.plugin_interval, single, values[0, row], self._intervals, seed, ends)
                if problem:
                    slot.problems.append((slot.replications[row], f"{problem.removesuffix('.')}, in its interval only"))
                else:
                    values[1:, row] = bounds

    def _note_failure(self, outcome: Outcome, label: str, place: int, replication: int, message: str) -> None:
        cell = dict(self.design.grid.cell(outcome.piece.cells[place]))
        outcome.failures.setdefault(label, Failure(message=message, replication=replication, cell=cell))


def _even_slices(replications: int, largest_sample: int) -> list[slice]:
    """Cut replications into the fewest batches that fit, of about one length."""
    most_rows = min(max(_MOST_SCORES // largest_sample, 1), _MOST_ROWS)
    batches = math.ceil(replications / most_rows)
    rows = math.ceil(replications / batches)
    return [slice(first, first + rows) for first in range(0, replications, rows)]


def _attempt(function: Callable[..., Any], *arguments: Any) -> tuple[Any, str]:
    """Call what runs a user's code, and return its result or else its exception in words."""
    try:
        return function(*arguments), ""
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        return None, describe(error)
