"""A study's samples, drawn again: one replication's to look at, or many in a file for other programs."""

import contextlib
import itertools
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow
import pyarrow.csv
import pyarrow.parquet

from simstudy._design.design import Design
from simstudy._design.factors import Cell
from simstudy._design.scenario import Drawn, Undrawn
from simstudy._engine.simulator import Simulator
from simstudy._results.reader import Reader
from simstudy._store.folder import replacing
from simstudy._store.work_units import WorkUnit
from simstudy._utils.errors import FileInUseError, InputError, one_of, whole_number
from simstudy._utils.text import inert
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import AnyBatch

MAX_EXPORTED_SCORES = 200_000_000
_SCORES_PER_WRITE = 1 << 18
_CELLS_AT_ONCE = 64
_WRITERS = {".csv": pyarrow.csv.CSVWriter, ".parquet": pyarrow.parquet.ParquetWriter}
_NO_LABEL = -1


class _Sample(NamedTuple):
    cell: Cell
    replication: int
    name: str  # validation or test
    scores: Array  # by item and column
    labels: Array  # the number of each item's class


def replayed(reader: Reader, replication: int, where: Mapping[str, Any]) -> Any:
    with _drawing(reader, where) as (design, factors):
        number = whole_number("replication", replication, 0, design.replications - 1)
        first_set = {design.scenario.repeated: 0} if design.scenario.repeated else {}
        grid = design.grid.restricted(first_set | factors)
        if open_factors := grid.varying():
            values = ", ".join(str(value) for value in sorted(grid[open_factors[0]]))
            raise InputError(f"replay needs one value of {open_factors[0]}. Choose from: {values}.")
        cell = grid.cell([0] * len(grid))
        with_base = any(part.built_in and part.name == "Mixed" for part in reader.stored.quantifiers.values())
        return _checked_draws(design, cell, number, with_base)


@contextlib.contextmanager
def _drawing(reader: Reader, where: Mapping[str, Any]) -> Iterator[tuple[Design, dict[str, Any]]]:
    """Give the stored design with the one quantifier whose scores are wanted, and the factors' values in `where`."""
    factors = dict(where)
    with reader.drawable() as design:
        label = one_of("quantifier", factors.pop("quantifier", reader.request["baseline"]), design.quantifiers)
        spec = design.quantifiers[label]
        yield (
            replace(design, quantifiers={label: reader.with_code(spec) if design.scenario.repeated else spec}),
            factors,
        )


def _draws(design: Design, cell: Cell, replication: int, with_base: bool) -> Any:
    drawn = next(design.scenario.sampler(design.seed).batches([cell], range(replication, replication + 1), with_base))
    if isinstance(drawn, Undrawn):
        raise drawn.error
    return _batch_of(design, drawn, cell).draws()


def _batch_of(design: Design, drawn: Drawn, cell: Cell) -> AnyBatch:
    if drawn.batch_for is None:
        return drawn.batch
    (spec,) = design.quantifiers.values()
    return drawn.batch_for(design.scenario.runner(spec, cell))[0]


def _checked_draws(design: Design, cell: Cell, replication: int, with_base: bool) -> Any:
    draws = _draws(design, cell, replication, with_base)
    again = _draws(design, cell, replication, with_base) if design.has_own_scenario else draws
    if again is not draws and not all(map(np.array_equal, astuple(draws), astuple(again))):
        warnings.warn(
            "The scenario has randomness of its own, so these are not the scores behind the stored estimates. "
            "Draw from rng, or set random_state, to make it repeatable.",
            stacklevel=4,
        )
    return draws


def export(reader: Reader, path: Path, replications: Any, where: Mapping[str, Any]) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path} is not a CSV or Parquet file. End its name with .csv or .parquet.")
    with _drawing(reader, where) as (design, factors):
        design = replace(design, grid=reader.requested.grid.restricted(factors))
        stretches = _stretches(replications, reader.requested.replications)
        classes = _classes(design)
        _check_size(design, sum(map(len, stretches)), len(classes))
        tables = (_table(design, own, classes, path) for own in _grouped(_samples(design, stretches)))
        if (first := next(tables, None)) is None:
            raise InputError("The scenario failed in all of these replications. Choose others, or correct it.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with (
                replacing(path) as aside,
                aside.open("wb") as file,  # Arrow's CSV writer would leave a file of its own open
                _WRITERS[path.suffix.lower()](file, first.schema) as writer,
            ):
                for table in itertools.chain([first], tables):
                    writer.write_table(table)
        except FileInUseError:
            raise
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from None


def _stretches(given: Any, count: int) -> list[range]:
    """Return the wanted replications, as runs of consecutive ones."""
    if given is None:
        return [range(count)]
    if not isinstance(given, Iterable) or isinstance(given, str):
        raise InputError(f"replications={given!r} is not allowed. Give their numbers, as in range(100).")
    numbers = np.unique(
        [whole_number("replications", own, 0) for own in (given[: count + 1] if isinstance(given, range) else given)]
    )
    if numbers.size and numbers[-1] >= count:
        raise InputError(f"The study has {count:,} replications. Give replications=range({count}), or fewer.")
    if not numbers.size:
        raise InputError("replications is empty. Give their numbers, as in range(100).")
    return [range(own[0], own[-1] + 1) for own in np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)]


def _classes(design: Design) -> tuple[Any, ...]:
    """Name the classes that get a column each: none, if there is one score."""
    datasets = design.grid.cells_over(design.grid.dimensions_of(["dataset"]))
    kinds = {own if len(own) > 1 else () for own in map(design.scenario.classes_in, datasets)}
    if len(kinds) > 1:
        raise InputError(
            "These datasets have different classes, and so different columns. "
            f"Export each by itself, as with dataset={design.grid['dataset'][0]!r}."
        )
    return kinds.pop()


def _check_size(design: Design, replications: int, classes: int) -> None:
    grid = design.grid
    scores = int(design.scenario.item_counts(grid, grid.indices()).sum()) * max(classes, 1) * replications
    if scores > MAX_EXPORTED_SCORES:
        fitting = replications * MAX_EXPORTED_SCORES // scores
        fixes = [f"give replications=range({fitting})"] if fitting else []
        fixes += [f"fix a factor, as in {name}={grid[name][0]!r}" for name in grid.varying()[:1]]
        raise InputError(
            f"That makes {scores:,} scores; the limit is {MAX_EXPORTED_SCORES:,}. "
            f"To narrow it, {', or '.join(fixes) or 'run a study with smaller sets'}."
        )


def _samples(design: Design, stretches: list[range]) -> Iterator[_Sample]:
    """Draw as a run does, so that cells share their work. Leave out the replications in which the scenario failed."""
    grid, simulator, failed, is_checked = design.grid, Simulator(design), 0, False
    sharing = design.scenario.sharing(grid)
    indices = grid.indices()
    slowest_first = sorted(grid, key=lambda name: name in sharing)
    indices = indices[np.lexsort([indices[:, grid.axis(name)] for name in reversed(slowest_first)])]
    for start, replications in itertools.product(range(0, len(indices), _CELLS_AT_ONCE), stretches):
        cells = indices[start : start + _CELLS_AT_ONCE]
        work_unit = WorkUnit(cells, np.ones((len(cells), 1), bool), replications)
        for group, stretch, drawn in simulator.draws(work_unit, with_base=False):
            if isinstance(drawn, Undrawn):
                failed += 1
                continue
            own_cells = [grid.cell(cells[group[place]]) for place in drawn.places]
            numbers = np.array(replications[stretch])[drawn.rows].tolist()
            batch = _batch_of(design, drawn, own_cells[0])
            if not is_checked:
                _checked_draws(design, own_cells[0], numbers[0], with_base=False)
                is_checked = True
            for row, (cell, number) in enumerate(itertools.product(own_cells, numbers)):
                single = batch.row(row)
                test = single.as_given()
                yield _Sample(cell, number, "validation", *single.validation.as_given())
                yield _Sample(cell, number, "test", test, np.full(len(test), _NO_LABEL))
    if failed:
        warnings.warn(f"The scenario failed in {failed:,} of the draws, which the file therefore lacks.", stacklevel=2)


def _grouped(samples: Iterator[_Sample]) -> Iterator[list[_Sample]]:
    group, size = [], 0
    for sample in samples:
        group.append(sample)
        size += sample.scores.size
        if size >= _SCORES_PER_WRITE:
            yield group
            group, size = [], 0
    if group:
        yield group


def _table(design: Design, samples: list[_Sample], classes: tuple[Any, ...], path: Path) -> pyarrow.Table:
    def as_written(value: Any) -> Any:
        return inert(value) if path.suffix.lower() == ".csv" else value

    of_sample = np.repeat(np.arange(len(samples)), [len(own.labels) for own in samples])
    columns = {}
    for name in [*design.grid, *design.grid.ties]:
        kind = pyarrow.array(design.grid.values_of(name)).type  # the same in every table
        columns[name] = pyarrow.array([as_written(own.cell[name]) for own in samples], kind).take(of_sample)
    columns["replication"] = pyarrow.array([own.replication for own in samples]).take(of_sample)
    columns["set"] = pyarrow.array([own.name for own in samples]).take(of_sample)
    scores, labels = np.concatenate([own.scores for own in samples]), np.concatenate([own.labels for own in samples])
    places = pyarrow.array(labels, mask=labels == _NO_LABEL)
    if not classes:
        return pyarrow.table(columns | {"score": scores, "label": places})
    is_taken = not {*columns, "label"}.isdisjoint(map(str, classes))
    columns |= {as_written(f"score_{name}" if is_taken else str(name)): scores[:, k] for k, name in enumerate(classes)}
    return pyarrow.table(columns | {"label": pyarrow.array([as_written(name) for name in classes]).take(places)})
