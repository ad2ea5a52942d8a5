"""The work that a worker does: draw some replications of some cells, and apply quantifiers to them."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simstudy._design.design import CHOICE, CLASSIFIER_CHOICE, SECONDS, TIMED_REPLICATIONS, Design
from simstudy._design.factors import Cell
from simstudy._design.scenario import Drawn, Rows, Undrawn
from simstudy._design.specs import describe
from simstudy._scenarios.streams import interval_seeds
from simstudy._store.work_units import SCENARIO, Failure, Outcome, WorkUnit
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import SCORES_PER_BATCH, AnyBatch
from simstudy.quantifiers._common.intervals import IntervalSettings
from simstudy.quantifiers._common.status import Status
from simstudy.quantifiers._runner import Runner

_MOST_SCORES = 4 * SCORES_PER_BATCH  # past the cache, but longer batches spend less of their time in Python
_MOST_ROWS, _MOST_STACKED_ROWS = 512, 256  # per cell: alone, and among many that share work
_MANY_CELLS = 5
_LARGEST_REUSED = 31 << 20  # bytes


class _Slot(NamedTuple):
    """One quantifier's results for one batch, before they are put in their places in the outcome."""

    values: Array  # the estimates, and perhaps their intervals' ends
    status: Array
    replications: Sequence[int]  # of each row
    problems: list[tuple[int, str]]  # each with its row


class _Rows(NamedTuple):
    """Some of a work unit's replications."""

    within: slice | Array  # their places in the work unit; a slice is quicker to index with
    replications: Sequence[int]

    @classmethod
    def of(cls, work_unit: WorkUnit, stretch: slice, rows: Rows) -> "_Rows":
        if isinstance(rows, slice) and rows == slice(None):
            return cls(stretch, work_unit.replications[stretch])
        within = np.arange(len(work_unit.replications))[stretch][rows]
        return cls(within, (work_unit.replications.start + within).tolist())

    def of_cells(self, places: list[int]) -> tuple[Any, ...]:
        """Return where they lie for some cells, in an array by cells and replications."""
        return (places, self.within) if isinstance(self.within, slice) else np.ix_(np.array(places), self.within)


class Simulator:
    def __init__(self, design: Design) -> None:
        # Once glibc has freed a block this large, it reuses the batches' memory instead of asking the system anew.
        np.empty(_LARGEST_REUSED, np.uint8)
        self.design = design
        self.stopped = threading.Event()
        self._sampler = design.scenario.sampler(design.seed)
        self._estimate_shape = design.estimate_shape
        self._labels = list(design.quantifiers)
        self._specs = list(design.quantifiers.values())
        binomial = design.scenario.sampling == "binomial"
        self._intervals = IntervalSettings(design.intervals, binomial) if design.intervals else None
        sharing = design.scenario.sharing(design.grid)
        self._timed: set[tuple[int, type]] = set()  # the columns, with each kind of quantifier that they stand for
        self._unshared_axes = [design.grid.axis(name) for name in design.grid if name not in sharing]

    def run(self, work_unit: WorkUnit) -> Outcome:
        """Compute a work unit. After a stop, what was not reached keeps the status 0."""
        shape = (*work_unit.wanted.shape, len(work_unit.replications))
        values = np.full((3 if self._intervals else 1, *shape, *self._estimate_shape), np.nan)
        truths = np.full((*shape[::2], *self._estimate_shape), np.nan)
        details = {name: np.full(shape, np.nan) for name in self.design.details}
        outcome = Outcome(work_unit, values, np.zeros(shape, np.uint8), {}, truths, details)
        # Each task builds its own, so that a plug-in that keeps state is not shared between threads.
        used = np.flatnonzero(work_unit.wanted.any(axis=0)).tolist()
        scenario, first = self.design.scenario, self.design.grid.cell(work_unit.cells[0])  # all have its classes
        runners = {column: scenario.runner(self._specs[column], first) for column in used}
        with_base = any(runner.needs_base for runner in runners.values())
        for group, stretch, drawn in self.draws(work_unit, with_base):
            if isinstance(drawn, Undrawn):
                place, row = group[drawn.place], stretch.start + drawn.row
                outcome.status[place, work_unit.wanted[place], row] = Status.FAILED
                self._note_failure(outcome, SCENARIO, place, work_unit.replications[row], describe(drawn.error))
            else:
                places = [group[place] for place in drawn.places]
                self._estimate(outcome, runners, places, _Rows.of(work_unit, stretch, drawn.rows), drawn)
                drawn.batch.memo.clear()  # now, as the batch lives on while the next one is drawn
            if self.stopped.is_set():
                break
        return outcome

    def _estimate(
        self, outcome: Outcome, runners: Mapping[int, Runner], places: list[int], rows: _Rows, drawn: Drawn
    ) -> None:
        """Apply the quantifiers that some cells lack to some of their rows: to all at once, or cell by cell."""
        stack = drawn.batch
        assert stack.truth is not None
        truths = self.design.scenario.as_stored(stack.truth, stack.truth.shape[1:])
        outcome.truths[rows.of_cells(places)] = truths.reshape(len(places), -1, *self._estimate_shape)
        wanted = outcome.work_unit.wanted[places]
        # The test sets of a single replication have one validation set, so any quantifier can take them together.
        is_one_replication = self.design.scenario.repeated is not None
        for column in np.flatnonzero(wanted.any(axis=0) if is_one_replication else wanted.all(axis=0)).tolist():
            can_stack = self._specs[column].built_in and runners[column].takes_stacks and not self._intervals
            if is_one_replication or can_stack:
                self._fill(outcome, runners[column], column, places, rows, drawn)
                if is_one_replication:  # those that were not wanted stay as they are stored
                    outcome.status[:, column][rows.of_cells(places)] *= wanted[:, column, None]
                wanted[:, column] = False
        if not wanted.any():
            return
        for place, columns, batch in zip(places, wanted, stack.unstacked(len(places)), strict=True):
            for column in np.flatnonzero(columns).tolist():
                self._fill(outcome, runners[column], column, [place], rows, drawn._replace(batch=batch))

    def _fill(
        self, outcome: Outcome, runner: Runner, column: int, places: list[int], rows: _Rows, drawn: Drawn
    ) -> None:
        """Put one quantifier's results for a batch into the outcome."""
        if self.stopped.is_set():
            return
        label, index, batch, setting = self._labels[column], rows.of_cells(places), drawn.batch, np.nan
        if given := self._specs[column].given:
            cells = [self.design.grid.cell(own) for own in outcome.work_unit.cells[places].tolist()]
            values, outcome.status[:, column][index] = given.of(cells, rows.replications)
            outcome.values[:, :, column][:, *index] = values[: len(outcome.values)]
            return
        if drawn.batch_for:
            chosen, problem = _attempt(drawn.batch_for, runner)
            if problem:
                outcome.status[:, column][index] = Status.FAILED
                self._note_failure(outcome, label, places[0], rows.replications[0], problem)
                return
            batch, setting = chosen
        assert batch.truth is not None
        count, shape = len(batch.test), batch.truth.shape[1:]
        replications = rows.replications if len(rows.replications) > 1 else [rows.replications[0]] * count
        slot = _Slot(np.full((len(outcome.values), count, *shape), np.nan), np.zeros(count, np.uint8), replications, [])
        self._apply(runner, self._specs[column].built_in, batch, slot)
        values = self.design.scenario.as_stored(slot.values, shape)
        outcome.values[:, :, column][:, *index] = values.reshape(len(values), len(places), -1, *self._estimate_shape)
        outcome.status[:, column][index] = slot.status.reshape(len(places), -1)
        for name, own in self._details(runner, column, batch, slot, setting).items() if outcome.details else ():
            outcome.details[name][:, column][index] = np.resize(own, (len(places), len(rows.replications)))
        if slot.problems:
            row, problem = slot.problems[0]
            self._note_failure(outcome, label, places[row // len(rows.replications)], replications[row], problem)

    def _details(self, runner: Runner, column: int, batch: AnyBatch, slot: _Slot, setting: float) -> dict[str, Any]:
        """Return a value for each row, or values that repeat along the rows."""
        details: dict[str, Any] = {}
        is_defined = slot.status == Status.OK.value
        if self.design.scenario.tunes:
            details[CLASSIFIER_CHOICE] = setting
        if self._specs[column].settings and is_defined.any():
            choices, problem = _attempt(runner.choices, batch.validation)
            details[CHOICE] = np.nan if problem else choices
        if self.design.timing and is_defined.any():
            is_timed = is_defined & (np.resize(slot.replications, len(is_defined)) < TIMED_REPLICATIONS)
            details[SECONDS] = self._seconds(runner, column, batch, np.flatnonzero(is_timed))
        return details

    def _seconds(self, runner: Runner, column: int, batch: AnyBatch, timed: Array) -> Array:
        """Estimate once more, a replication at a time, so that no other quantifier or replication shares the work."""
        seconds = np.full(len(batch.test), np.nan)
        parts = [(timed, batch)] if self.design.scenario.repeated else [(row, batch.row(row)) for row in timed.tolist()]
        for rows, part in parts if len(timed) else ():
            if (kind := (column, type(runner.quantifier))) not in self._timed:  # a first call may load compiled code
                _attempt(runner.estimate, part.unshared())
                self._timed.add(kind)
            alone, started = part.unshared(), time.thread_time()
            _attempt(runner.estimate, alone)
            seconds[rows] = (time.thread_time() - started) / len(part.test)
        return seconds

    def run_cell(self, cell: Sequence[int], labels: Collection[str], replications: range) -> Outcome:
        wanted = np.array([[label in labels for label in self._labels]])
        return self.run(WorkUnit(np.array([cell]), wanted, replications))

    def draws(self, work_unit: WorkUnit, with_base: bool) -> Iterator[tuple[list[int], slice, Drawn | Undrawn]]:
        """Draw the cells that share work together. Yield each draw with those cells' places and its stretch of rows."""
        groups: dict[tuple[int, ...], list[int]] = {}
        for place, unshared in enumerate(work_unit.cells[:, self._unshared_axes].tolist()):
            groups.setdefault(tuple(unshared), []).append(place)
        largest = self.design.scenario.cost(self.design.grid, work_unit.cells).largest_sample
        for places in groups.values():
            cells = [self.design.grid.cell(index) for index in work_unit.cells[places].tolist()]
            for stretch in _even_slices(len(work_unit.replications), int(largest[places].max()), len(places)):
                replications = work_unit.replications[stretch]
                for drawn in self._checked(self._sampler.batches(cells, replications, with_base), cells, replications):
                    yield places, stretch, drawn

    def _checked(
        self, draws: Iterator[Drawn | Undrawn], cells: Sequence[Cell], replications: range
    ) -> Iterator[Drawn | Undrawn]:
        """Stop a sampler that breaks its contract, as kernels would give wrong numbers or crash."""
        count, sampler = 0, f"The sampler of scenario={self.design.scenario.name}"
        for drawn in draws:
            rows = 1
            if isinstance(drawn, Drawn):
                per_cell = len(replications[drawn.rows] if isinstance(drawn.rows, slice) else drawn.rows)
                rows = len(drawn.places) * per_cell
                if fault := _fault_of(drawn.batch, rows, per_cell, cells[drawn.places[0]]["n_test"]):
                    raise InputError(f"{sampler} yields a batch {fault}. Correct it.")
            count += rows
            yield drawn
        if count != len(cells) * len(replications):
            wanted = f"{len(replications)} replications of {len(cells)} cells"
            raise InputError(f"{sampler} yields {count} rows for {wanted}. Yield each replication of each cell once.")

    def _apply(self, runner: Runner, built_in: bool, batch: AnyBatch, slot: _Slot) -> None:
        validation = batch.validation
        if not validation.unit and runner.needs_unit():
            slot.status[:] = Status.NEEDS_PROBABILITIES
        elif validation.lacks_a_class and runner.needs_all_classes(validation):
            slot.status[:] = Status.EMPTY_CLASS
        elif built_in:
            estimates = runner.estimate(batch)
            if self._intervals:
                seeds = interval_seeds(self.design.seed, slot.replications)
                slot.values[1:] = runner.intervals(batch, estimates.value, self._intervals, seeds)
            slot.values[0] = estimates.value
            slot.status[:] = estimates.status
        else:
            self._apply_plugin(runner, batch, slot)
            if validation.lacks_a_class:  # only its answer shows whether it needs the class
                slot.status[slot.status > Status.OK] = Status.EMPTY_CLASS
                slot.problems.clear()

    def _apply_plugin(self, runner: Runner, batch: AnyBatch, slot: _Slot) -> None:
        """Let an exception cost only its own replication, and one in an interval only that interval."""
        values, status = slot.values, slot.status
        together = None
        if len(slot.replications) > 1 and runner.takes_batches:
            together, _ = _attempt(runner.estimate, batch)
        if together is not None:
            values[0], status[:] = together
            if not self._intervals:
                return
        seeds = interval_seeds(self.design.seed, slot.replications)
        if together is not None and runner.has_analytic_interval and not runner.has_own_interval:
            bounds, problem = _attempt(runner.intervals, batch, together.value, self._intervals, seeds)
            if not problem:
                values[1:] = bounds
                return
        for row, seed in enumerate(seeds):
            if self.stopped.is_set():
                return
            single, ends = batch.row(row), None
            if together is None:
                result, problem = _attempt(runner.estimate_with_ends, single)
                if problem:
                    slot.problems.append((row, problem))
                    status[row] = Status.FAILED
                else:
                    alone, ends = result
                    values[0, row], status[row] = alone.value[0], alone.status[0]
            if self._intervals and status[row] == Status.OK:
                bounds, problem = _attempt(runner.interval, single, values[0, row], self._intervals, seed, ends)
                if problem:
                    slot.problems.append((row, f"{problem.removesuffix('.')}, in its interval only"))
                else:
                    values[1:, row] = bounds

    def _note_failure(self, outcome: Outcome, label: str, place: int, replication: int, message: str) -> None:
        cell = dict(self.design.grid.cell(outcome.work_unit.cells[place]))
        outcome.failures.setdefault(label, Failure(message=message, replication=replication, cell=cell))


def _fault_of(batch: AnyBatch, rows: int, per_cell: int, n_test: int) -> str | None:
    if (len(batch.test), batch.test.shape[-1]) != (rows, n_test):
        return f"whose test sets have the shape {batch.test.shape}, for {rows} rows with n_test={n_test}"
    if batch.truth is None:
        return "without a truth"
    return batch.fault(per_cell)


def _even_slices(replications: int, largest_sample: int, cells: int) -> list[slice]:
    """Cut replications into the fewest batches that fit, of about one length."""
    most_rows = min(max(_MOST_SCORES // largest_sample, 1), _MOST_ROWS if cells < _MANY_CELLS else _MOST_STACKED_ROWS)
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
