"""The tasks of a summary. Each reads some chunks and returns small sums, so it can run wherever the folder is seen."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy._design.share_levels import UNIFORM
from simstudy._results.control_variates import LEAST_REPLICATIONS, Coefficients, coefficients_of, noise_of
from simstudy._results.measures import cell_measures, gain, is_adjustable
from simstudy._results.overall import QUANTITIES, Centres, RelativeMse, add_influence, products_of
from simstudy._results.random_shares import BlockErrors, ShareFit, share_fit
from simstudy._results.sums import COUNT, HIGHER, RunningSums, no_sums, sums_of
from simstudy._results.terms import NOWHERE, PAIRED, WIDTH, Scoring
from simstudy._scenarios.controls import Controls, controls_of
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
    adjusted_sums: Array  # of no cell, without control variates
    statuses: Array  # how often each came up, by quantifier
    truths: Array  # if they vary: their count, and their total in the two units
    gaps: Gaps


class Measured(NamedTuple):
    """Of all replications of one block."""

    measures: dict[str, Array]  # cells by quantifiers
    statuses: Array  # by quantifier
    mean_truths: Array


class Fitted(NamedTuple):
    """A block, with what must be fitted to its replications before they are summed."""

    block: Block
    coefficients: Coefficients | None = None  # of its control variates, if the summary uses them
    on_shares: ShareFit | None = None  # of its errors, if some cells' true shares are random


class Settled(NamedTuple):
    """What the influences of a block's replications need to know of them all."""

    centres: Centres
    adjusted: Array  # as in `Scoring`
    gaps: Gaps


class Read(NamedTuple):
    values: Array
    status: Array
    scoring: Scoring
    shares: Array  # the truths of all classes, or of the positive one of two, by cell, replication and class


@dataclass(frozen=True)
class Summing:
    store: Store
    columns: list[int]
    baseline: int
    clip: bool
    replications: int
    control_variates: bool
    only_class: int | None = None  # of many, to be summed as if it were the positive one

    def whole_blocks(self, blocks: Sequence[Block]) -> tuple[list[Measured], list[Array]]:
        """Measure some blocks, and return their joint influence in each stretch too. A block's estimates are held."""
        stretches = list(self.store.stretches(self.replications))
        measured, influences = [], [self._no_influence(stretch) for stretch in stretches]
        for fitted in map(self.fitted, blocks):
            held = [self._read(fitted, stretch) for stretch in stretches]
            own, settled = self.measured(fitted, merged(map(self._tally, stretches, held)))
            measured.append(own)
            for read, influence in zip(held, influences, strict=True):
                self._add_all_influence(fitted, read, settled, influence)
        return measured, influences

    def fitted(self, block: Block) -> Fitted:
        if self.store.truths:
            return Fitted(block, on_shares=self._fit_on_shares(block))
        if not self.control_variates:
            return Fitted(block)
        reads = (self._read(Fitted(block), stretch) for stretch in self.store.stretches(LEAST_REPLICATIONS))
        errors = [self._errors(read).values[..., 0] for read in reads]
        controls = self._controls(block, range(LEAST_REPLICATIONS))
        return Fitted(block, coefficients_of(np.concatenate(errors, axis=-1), controls))

    def _fit_on_shares(self, block: Block) -> ShareFit | None:
        stretches, grid = list(self.store.stretches(self.replications)), self.store.design.grid

        def read_errors() -> Iterator[BlockErrors]:
            stored = (stretch for stretch in stretches if self.store.may_hold(block, self.columns, stretch))
            return (self._errors(self._read(Fitted(block), stretch)) for stretch in stored)

        is_uniform = grid.values_at("prevalence", block.cells) == UNIFORM
        if not (is_uniform.any() or self.store.design.has_own_scenario):
            return None
        return share_fit(read_errors, is_uniform, grid.values_at("n_test", block.cells))

    def _errors(self, read: Read) -> BlockErrors:
        errors = (read.values[0].clip(0, 1) if self.clip else read.values[0]) - read.scoring.truths[:, None]
        return BlockErrors(errors.reshape(*read.status.shape, -1), read.status == Status.OK, read.shares)

    def tally(self, task: tuple[Fitted, Sequence[range]]) -> Tally:
        fitted, stretches = task
        return merged(
            self._tally(stretch, self._read(fitted, stretch))
            if self.store.may_hold(fitted.block, self.columns, stretch)
            else self._empty_tally(fitted.block, stretch)
            for stretch in stretches
        )

    def products(
        self, stretches: Sequence[range], blocks: Sequence[tuple[Fitted, Settled]], relative: RelativeMse
    ) -> list[Array]:
        """Read some stretches of all blocks again, without what a running study has stored since the first time."""
        found = []
        for stretch in stretches:
            influence = self._no_influence(stretch)
            for fitted, settled in blocks:
                lacking = settled.gaps.get(stretch.start)
                if lacking == _EVERYTHING:
                    continue
                read = self._read(fitted, stretch)
                if lacking:
                    was_missing = np.frombuffer(zlib.decompress(lacking), bool).reshape(read.status.shape)
                    read.status[was_missing] = Status.NOT_COMPUTED
                self._add_all_influence(fitted, read, settled, influence)
            found.append(products_of(influence, relative))
        return found

    def measured(self, fitted: Fitted, tally: Tally) -> tuple[Measured, Settled]:
        found, sums, adjusted, with_interval = self._measures(tally)
        statuses, is_random = tally.statuses, np.zeros(len(tally.statuses), bool)
        if fitted.on_shares:
            is_random = fitted.on_shares.is_random
            for name, values in fitted.on_shares.measures.items():
                own = found[name] = found[name].copy()
                own[is_random] = values.reshape(own.shape)[is_random]
        if self.store.truths:
            found["random_shares"] = np.broadcast_to(is_random[:, None], statuses.shape[:2])
        found["n_ok"] = statuses[..., Status.OK]
        found["n_undefined"] = statuses[..., Status.OK + 1 :].sum(axis=-1)
        found["n_missing"] = statuses[..., Status.NOT_COMPUTED]
        if self.store.design.intervals:
            found["n_no_interval"] = found["n_ok"] - with_interval.astype(np.int64)
        count, coarse, fine = tally.truths
        mean_truths = (coarse + fine * _UNIT) * _UNIT / np.where(count > 0, count, np.nan)
        centres = Centres.of(sums, self._of_summed_cells(~is_random))
        return Measured(found, statuses.sum(axis=0), mean_truths), Settled(centres, adjusted, tally.gaps)

    def _of_summed_cells(self, of_cells: Array) -> Array:
        return of_cells

    def _measures(self, tally: Tally) -> tuple[dict[str, Array], Array, Array, Array]:
        """Return the measures, the sums behind them, where those are adjusted, and the numbers of intervals."""
        intervals = bool(self.store.design.intervals)
        if self.control_variates:
            adjusted = is_adjustable(tally.sums, tally.adjusted_sums, self.replications)
            sums = self._chosen_sums(tally, adjusted)
            found = cell_measures(sums, intervals, adjusted)
            found |= {"control_variates_used": adjusted, "control_variates_gain": gain(tally.sums, sums)}
        else:
            adjusted, sums = NOWHERE, tally.sums
            found = cell_measures(sums, intervals)
        return found, sums, adjusted, sums[..., COUNT, WIDTH]

    def _sums(self, read: Read) -> Array:
        return sums_of(read.values, read.status, read.scoring)

    def _no_sums(self, cells: int) -> Array:
        return no_sums(cells, len(self.columns))

    def _add_all_influence(self, fitted: Fitted, read: Read, settled: Settled, influence: Array) -> None:
        self._add_influence(read, settled, influence)
        if fitted.on_shares:
            fitted.on_shares.add_influence(self._errors(read), influence)

    def _add_influence(self, read: Read, settled: Settled, influence: Array) -> None:
        values, status, scoring, _ = read
        add_influence(values, status, scoring._replace(adjusted=settled.adjusted), settled.centres, influence)

    def _of_own_class(self, values: Array) -> Array:
        return values if self.only_class is None else values.take(self.only_class, axis=-1)

    def _chosen_sums(self, tally: Tally, adjusted: Array) -> Array:
        """Return the sums of the terms that `write_terms` gives if it adjusts just these."""
        sums = np.where(adjusted[..., None, None], tally.adjusted_sums, tally.sums)
        plain_baseline = ~adjusted[:, self.baseline]
        for term in PAIRED:
            sums[plain_baseline, :, :HIGHER, term] = tally.sums[plain_baseline, :, :HIGHER, term]
        return sums

    def _read(self, fitted: Fitted, stretch: range) -> Read:
        block, coefficients, _ = fitted
        values, status = self.store.read(block, self.columns, stretch)
        n_test = self.store.design.grid.values_at("n_test", block.cells).astype(float)
        truths = self.store.read_truths(block, stretch)
        scoring = Scoring(self._of_own_class(truths), n_test, self.baseline, self.clip)
        if coefficients is not None:
            scoring = scoring._replace(noise=noise_of(coefficients, self._controls(block, stretch), stretch.start))
        shares = truths if truths.ndim == 3 else truths[..., None]
        return Read(self._of_own_class(values), status, scoring, shares)

    def _controls(self, block: Block, stretch: range) -> Controls:
        design = self.store.design
        cells = [design.grid.cell(index) for index in block.cells.tolist()]
        return controls_of(design.scenario, design.seed, cells, stretch)

    def _tally(self, stretch: range, read: Read) -> Tally:
        values, status, scoring, _ = read
        statuses = np.zeros((*status.shape[:2], len(Status)), np.int64)
        _count_statuses(status, statuses)
        gaps = {} if status.all() else {stretch.start: zlib.compress((status == 0).tobytes())}
        adjusted_sums = no_sums(0, 0)
        if self.control_variates:  # only the last replication shows which cells can keep them
            adjusted_sums = sums_of(values, status, scoring._replace(adjusted=np.ones(status.shape[:2], bool)))
        return Tally(self._sums(read), adjusted_sums, statuses, self._truth_sums(scoring.truths), gaps)

    def _empty_tally(self, block: Block, stretch: range) -> Tally:
        """Spare the work on what is not there, which early in a job array is nearly everything."""
        shape = len(block.cells), len(self.columns)
        statuses = np.zeros((*shape, len(Status)), np.int64)
        statuses[..., Status.NOT_COMPUTED] = len(stretch)
        truths = self._truth_sums(self._of_own_class(self.store.read_truths(block, stretch)))
        adjusted_sums = no_sums(*shape) if self.control_variates else no_sums(0, 0)
        return Tally(self._no_sums(len(block.cells)), adjusted_sums, statuses, truths, {stretch.start: _EVERYTHING})

    def _truth_sums(self, truths: Array) -> Array:
        if not self.store.truths:
            return np.zeros((3, len(truths)), np.int64)
        fine, coarse = np.modf(np.nan_to_num(truths) / _UNIT)
        return np.array([~np.isnan(truths), coarse, np.round(fine / _UNIT)], np.int64).sum(axis=2)

    def _no_influence(self, stretch: range) -> Array:
        return np.zeros((len(self.columns), QUANTITIES, len(stretch)))


def merged(tallies: Iterable[Tally]) -> Tally:
    """Join a block's tallies, in their order. All but the last must be of one length, a power of two stretches."""
    plain, adjusted, gaps = RunningSums(), RunningSums(), {}
    statuses = truths = np.zeros((), np.int64)
    for tally in tallies:
        plain.add(tally.sums)
        adjusted.add(tally.adjusted_sums)
        statuses, truths = statuses + tally.statuses, truths + tally.truths
        gaps.update(tally.gaps)
    return Tally(plain.total(), adjusted.total(), statuses, truths, gaps)


@kernel
def _count_statuses(status: Array, counts: Array) -> None:
    for cell in range(status.shape[0]):
        for q in range(status.shape[1]):
            for r in range(status.shape[2]):
                counts[cell, q, status[cell, q, r]] += 1
