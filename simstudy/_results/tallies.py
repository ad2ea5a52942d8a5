"""The tasks of a summary. Each reads some chunks and returns small sums, so it can run wherever the folder is seen."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy._results.measures import cell_measures
from simstudy._results.overall import QUANTITIES, Centres, add_influence, products_of
from simstudy._results.sums import COUNT, RunningSums, no_sums, sums_of
from simstudy._results.terms import WIDTH, Scoring
from simstudy._store.store import Block, Store
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status

Gaps = dict[int, bytes]  # what a block's stretches lacked when they were read, by their first replication
_EVERYTHING = b""  # as a gap; the others are compressed masks
_UNIT = 2.0**-31  # truths are summed as whole numbers of this and of its square, which is exact in any order


class Tally(NamedTuple):
    """Of some replications of one block, by cell."""

    sums: Array
    statuses: Array  # how often each came up, by quantifier
    truths: Array  # if they vary: their count, and their total in the two units
    gaps: Gaps


class Measured(NamedTuple):
    """Of all replications of one block."""

    measures: dict[str, Array]  # cells by quantifiers
    statuses: Array  # by quantifier
    mean_truths: Array


class _Read(NamedTuple):
    values: Array
    status: Array
    scoring: Scoring


@dataclass(frozen=True)
class Summing:
    store: Store
    columns: list[int]
    baseline: int
    clip: bool

    def whole_blocks(self, blocks: Sequence[Block], replications: int) -> tuple[list[Measured], list[Array]]:
        """Measure some blocks, and return their joint influence in each stretch too. A block's estimates are held."""
        stretches = list(self.store.stretches(replications))
        measured, influences = [], [self._no_influence(stretch) for stretch in stretches]
        for block in blocks:
            held = [self._read(block, stretch) for stretch in stretches]
            tally = merged(map(self._tally, stretches, held))
            measured.append(self.measured(tally))
            centres = Centres.of(tally.sums)
            for read, influence in zip(held, influences, strict=True):
                add_influence(*read, centres, influence)
        return measured, influences

    def tally(self, task: tuple[Block, Sequence[range]]) -> Tally:
        block, stretches = task
        return merged(
            self._tally(stretch, self._read(block, stretch))
            if self.store.may_hold(block, self.columns, stretch)
            else self._empty_tally(block, stretch)
            for stretch in stretches
        )

    def products(self, stretches: Sequence[range], blocks: Sequence[tuple[Block, Centres, Gaps]]) -> list[Array]:
        """Read some stretches of all blocks again, without what a running study has stored since the first time."""
        found = []
        for stretch in stretches:
            influence = self._no_influence(stretch)
            for block, centres, gaps in blocks:
                lacking = gaps.get(stretch.start)
                if lacking == _EVERYTHING:
                    continue
                values, status, scoring = self._read(block, stretch)
                if lacking:
                    status[np.frombuffer(zlib.decompress(lacking), bool).reshape(status.shape)] = Status.NOT_COMPUTED
                add_influence(values, status, scoring, centres, influence)
            found.append(products_of(influence))
        return found

    def measured(self, tally: Tally) -> Measured:
        intervals, statuses = bool(self.store.design.intervals), tally.statuses
        found = cell_measures(tally.sums, intervals)
        found["n_ok"] = statuses[..., Status.OK]
        found["n_undefined"] = statuses[..., Status.OK + 1 :].sum(axis=-1)
        found["n_missing"] = statuses[..., Status.NOT_COMPUTED]
        if intervals:
            found["n_no_interval"] = found["n_ok"] - tally.sums[..., COUNT, WIDTH].astype(np.int64)
        count, coarse, fine = tally.truths
        mean_truths = (coarse + fine * _UNIT) * _UNIT / np.where(count > 0, count, np.nan)
        return Measured(found, statuses.sum(axis=0), mean_truths)

    def _read(self, block: Block, stretch: range) -> _Read:
        values, status = self.store.read(block, self.columns, stretch)
        n_test = self.store.design.grid.values_at("n_test", block.cells).astype(float)
        return _Read(values, status, Scoring(self.store.read_truths(block, stretch), n_test, self.baseline, self.clip))

    def _tally(self, stretch: range, read: _Read) -> Tally:
        statuses = np.zeros((*read.status.shape[:2], len(Status)), np.int64)
        _count_statuses(read.status, statuses)
        gaps = {} if read.status.all() else {stretch.start: zlib.compress((read.status == 0).tobytes())}
        return Tally(sums_of(*read), statuses, self._truth_sums(read.scoring.truths), gaps)

    def _empty_tally(self, block: Block, stretch: range) -> Tally:
        """Spare the work on what is not there, which early in a job array is nearly everything."""
        shape = len(block.cells), len(self.columns)
        statuses = np.zeros((*shape, len(Status)), np.int64)
        statuses[..., Status.NOT_COMPUTED] = len(stretch)
        truths = self._truth_sums(self.store.read_truths(block, stretch))
        return Tally(no_sums(*shape), statuses, truths, {stretch.start: _EVERYTHING})

    def _truth_sums(self, truths: Array) -> Array:
        if not self.store.truths:
            return np.zeros((3, len(truths)), np.int64)
        fine, coarse = np.modf(np.nan_to_num(truths) / _UNIT)
        return np.array([~np.isnan(truths), coarse, np.round(fine / _UNIT)], np.int64).sum(axis=2)

    def _no_influence(self, stretch: range) -> Array:
        return np.zeros((len(self.columns), QUANTITIES, len(stretch)))


def merged(tallies: Iterable[Tally]) -> Tally:
    """Join a block's tallies, in their order. All but the last must be of one length, a power of two stretches."""
    running, gaps = RunningSums(), {}
    statuses = truths = np.zeros((), np.int64)
    for tally in tallies:
        running.add(tally.sums)
        statuses, truths = statuses + tally.statuses, truths + tally.truths
        gaps.update(tally.gaps)
    return Tally(running.total(), statuses, truths, gaps)


@kernel
def _count_statuses(status: Array, counts: Array) -> None:
    for cell in range(status.shape[0]):
        for q in range(status.shape[1]):
            for r in range(status.shape[2]):
                counts[cell, q, status[cell, q, r]] += 1
