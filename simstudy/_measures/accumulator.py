"""The tasks of a summary. Each reads some chunks and returns small sums, so it can run wherever the folder is seen."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy._design.share_levels import UNIFORM
from simstudy._measures.control_variates import (
    LEAST_REPLICATIONS,
    Coefficients,
    coefficients_of,
    gain,
    is_adjustable,
    noise_of,
)
from simstudy._measures.coverage import WIDTH
from simstudy._measures.measure import Simulated
from simstudy._measures.random_shares import BlockErrors, ShareFit, share_fit
from simstudy._measures.sums import RunningSums, SumsByTerm, no_sums
from simstudy._measures.terms import CellSums, EstimateArrays, Term, TermValues
from simstudy._scenarios.controls import Controls, controls_of
from simstudy._store.store import Block, Store
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status

Gaps = dict[int, bytes]  # what a block's stretches lacked when they were read, by their first replication
Influences = dict[str, Array]  # by measure; each as `Simulated.influence` gives it
Products = dict[str, Array]  # by measure: of each two quantifiers' influences, summed over the replications
_EVERYTHING = b""  # as a gap; the others are compressed masks
_UNIT = 2.0**-31  # truths are summed as whole numbers of this and of its square, which is exact in any order
_AT_A_TIME = 1 << 17  # estimates whose terms are computed together, which bounds the memory that those take


class Tally(NamedTuple):
    """Of some replications of one block, by cell."""

    sums: SumsByTerm
    adjusted_sums: SumsByTerm  # of the terms that control variates apply to, if those are used
    statuses: Array  # how often each came up, by quantifier
    truths: Array  # if they vary: their count, and their total in the two units
    gaps: Gaps


class Measured(NamedTuple):
    """Of all replications of one block."""

    measures: dict[str, Array]  # with their errors, by cell, quantifier and class
    counts: dict[str, Array]  # and whatever else has no classes, by cell and quantifier
    statuses: Array  # by quantifier
    mean_truths: Array


class Fitted(NamedTuple):
    """A block, with what must be fitted to its replications before they are summed."""

    block: Block
    coefficients: Coefficients | None = None  # of its control variates, if the summary uses them
    on_shares: ShareFit | None = None  # of its errors, if some cells' true shares are random


class Settled(NamedTuple):
    """What the influences of a block's replications need to know of them all."""

    sums: CellSums
    gaps: Gaps


class Stretch(NamedTuple):
    """Some replications of one block, as they were read."""

    values: Array  # by name, cell, quantifier, replication and class
    status: Array  # by cell, quantifier and replication
    truths: Array  # by cell, replication and class; of all that are stored, even if one alone is summed
    n_test: Array  # by cell
    noise: Array | None  # that control variates predict


@dataclass(frozen=True)
class Accumulator:
    """Sums the terms of some measures over a store's estimates. It holds the measures, so workers need no registry."""

    store: Store
    measures: tuple[Simulated, ...]
    columns: list[int]
    classes: slice  # of those that are stored
    baseline: int
    clip: bool
    replications: int
    control_variates: bool

    @property
    def _terms(self) -> list[Term]:
        return list({term.name: term for measure in self.measures for term in measure.terms}.values())

    @property
    def _adjusted_terms(self) -> list[Term]:
        return [term for term in self._terms if term.adjustable and self.control_variates]

    def whole_blocks(self, blocks: Sequence[Block]) -> tuple[list[Measured], list[Influences]]:
        """Measure some blocks, and return their joint influences in each stretch too. A block's estimates are held."""
        stretches = list(self.store.stretches(self.replications))
        measured = []
        influences: list[Influences] = [{} for _ in stretches]
        for fitted in map(self.fitted, blocks):
            held = [self._read(fitted, stretch) for stretch in stretches]
            own, settled = self.measured(fitted, merged(map(self._tally, stretches, held)))
            measured.append(own)
            for read, total in zip(held, influences, strict=True):
                self._add_influences(fitted, read, settled.sums, total)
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

    def tally(self, task: tuple[Fitted, Sequence[range]]) -> Tally:
        fitted, stretches = task
        return merged(
            self._tally(stretch, self._read(fitted, stretch))
            if self.store.may_hold(fitted.block, self.columns, stretch)
            else self._empty_tally(fitted.block, stretch)
            for stretch in stretches
        )

    @np.errstate(all="ignore")
    def measured(self, fitted: Fitted, tally: Tally) -> tuple[Measured, Settled]:
        statuses = tally.statuses
        counts: dict[str, Array] = {}
        is_random = fitted.on_shares.is_random if fitted.on_shares else np.zeros(len(statuses), bool)
        sums = CellSums(tally.sums, self.baseline, np.zeros(statuses.shape[:2], bool), ~is_random)
        if self.control_variates:
            plain, sums = sums, self._with_control_variates(sums, tally.adjusted_sums)
            counts |= {"control_variates_used": sums.adjusted, "control_variates_gain": gain(plain, sums)}
        found = {}
        for measure in self.measures:
            if own := measure.in_cells(sums):
                found[measure.name], found[f"{measure.name}_mcse"] = own
        for name, values in fitted.on_shares.measures.items() if fitted.on_shares else ():
            found[name] = np.where(is_random[:, None, None], values, found[name])
        if self.store.truths:
            counts["random_shares"] = np.broadcast_to(is_random[:, None], statuses.shape[:2])
        counts["n_ok"] = statuses[..., Status.OK]
        counts["n_undefined"] = statuses[..., Status.OK + 1 :].sum(axis=-1)
        counts["n_missing"] = statuses[..., Status.NOT_COMPUTED]
        if self.store.design.intervals:
            counts["n_no_interval"] = counts["n_ok"] - WIDTH.intervals(sums)
        count, coarse, fine = tally.truths
        mean_truths = (coarse + fine * _UNIT) * _UNIT / np.where(count > 0, count, np.nan)
        return Measured(found, counts, statuses.sum(axis=0), mean_truths), Settled(sums, tally.gaps)

    def products(
        self, stretches: Sequence[range], blocks: Sequence[tuple[Fitted, Settled]], slopes: dict[str, Array]
    ) -> list[Products]:
        """Read some stretches of all blocks again, without what a running study has stored since the first time."""
        found = []
        for stretch in stretches:
            influences: Influences = {}
            for fitted, settled in blocks:
                lacking = settled.gaps.get(stretch.start)
                if lacking == _EVERYTHING:
                    continue
                read = self._read(fitted, stretch)
                if lacking:
                    was_missing = np.frombuffer(zlib.decompress(lacking), bool).reshape(read.status.shape)
                    read.status[was_missing] = Status.NOT_COMPUTED
                self._add_influences(fitted, read, settled.sums, influences)
            found.append(products_of(influences, slopes))
        return found

    def _read(self, fitted: Fitted, stretch: range) -> Stretch:
        block, coefficients, _ = fitted
        values, status = self.store.read(block, self.columns, stretch)
        values = values.reshape(len(values), *status.shape, -1)[..., self.classes]
        values = np.ascontiguousarray(values.swapaxes(3, 4)).swapaxes(3, 4)  # formulas are fast along the replications
        n_test = self.store.design.grid.values_at("n_test", block.cells).astype(float)
        noise = coefficients and noise_of(coefficients, self._controls(block, stretch), stretch.start)
        return Stretch(values, status, self._truths(block, stretch), n_test, noise)

    def _truths(self, block: Block, stretch: range) -> Array:
        return self.store.read_truths(block, stretch).reshape(len(block.cells), len(stretch), -1)

    def _controls(self, block: Block, stretch: range) -> Controls:
        design = self.store.design
        cells = [design.grid.cell(index) for index in block.cells.tolist()]
        return controls_of(design.scenario, design.seed, cells, stretch)

    def _term_values(self, read: Stretch) -> Iterator[tuple[slice, TermValues]]:
        """Go through the cells, a few at a time."""
        step = max(_AT_A_TIME // read.values[0, 0].size, 1)
        for first in range(0, len(read.status), step):
            cells = slice(first, first + step)
            values, n_test = read.values[:, cells], read.n_test[cells, None, None, None]
            truths = np.ascontiguousarray(read.truths[cells, None, :, self.classes].swapaxes(2, 3)).swapaxes(2, 3)
            estimates = EstimateArrays(values[0], truths, n_test, self.clip, values[1:], self.baseline)
            noise = None if read.noise is None else read.noise[:, cells]
            yield cells, TermValues(estimates, read.status[cells] == Status.OK.value, noise)

    def _errors(self, read: Stretch) -> BlockErrors:
        errors = (read.values[0].clip(0, 1) if self.clip else read.values[0]) - read.truths[:, None, :, self.classes]
        return BlockErrors(np.ascontiguousarray(errors), read.status == Status.OK, read.truths)

    def _fit_on_shares(self, block: Block) -> ShareFit | None:
        stretches, grid = list(self.store.stretches(self.replications)), self.store.design.grid

        def read_errors() -> Iterator[BlockErrors]:
            stored = (stretch for stretch in stretches if self.store.may_hold(block, self.columns, stretch))
            return (self._errors(self._read(Fitted(block), stretch)) for stretch in stored)

        is_uniform = grid.values_at("prevalence", block.cells) == UNIFORM
        if not (is_uniform.any() or self.store.design.has_own_scenario):
            return None
        return share_fit(read_errors, is_uniform, grid.values_at("n_test", block.cells))

    @np.errstate(all="ignore")
    def _tally(self, stretch: range, read: Stretch) -> Tally:
        """Only the last replication shows which cells can keep their control variates, so both kinds are summed."""
        statuses = np.zeros((*read.status.shape[:2], len(Status)), np.int64)
        _count_statuses(read.status, statuses)
        gaps = {} if read.status.all() else {stretch.start: zlib.compress((read.status == 0).tobytes())}
        plain, adjusted = [], []
        for _, values in self._term_values(read):
            plain.append(values.sums(self._terms))
            adjusted.append(values.sums(self._adjusted_terms, adjusted=True))
        return Tally(_joined(plain), _joined(adjusted), statuses, self._truth_sums(read.truths), gaps)

    def _empty_tally(self, block: Block, stretch: range) -> Tally:
        """Spare the work on what is not there, which early in a job array is nearly everything."""
        shape = len(block.cells), len(self.columns)
        statuses = np.zeros((*shape, len(Status)), np.int64)
        statuses[..., Status.NOT_COMPUTED] = len(stretch)
        truths = self._truth_sums(self._truths(block, stretch))
        plain, adjusted = (
            {term.name: no_sums(*shape, truths.shape[2] if term.per_class else 1) for term in terms}
            for terms in (self._terms, self._adjusted_terms)
        )
        return Tally(plain, adjusted, statuses, truths, {stretch.start: _EVERYTHING})

    def _truth_sums(self, truths: Array) -> Array:
        truths = truths[..., self.classes]
        if not self.store.truths:
            return np.zeros((3, len(truths), truths.shape[2]), np.int64)
        fine, coarse = np.modf(np.nan_to_num(truths) / _UNIT)
        return np.array([~np.isnan(truths), coarse, np.round(fine / _UNIT)], np.int64).sum(axis=2)

    def _with_control_variates(self, plain: CellSums, adjusted: SumsByTerm) -> CellSums:
        """Take the adjusted sums where they hold."""
        sums = plain._replace(adjusted=is_adjustable(plain, plain._replace(by_term=adjusted), self.replications))
        chosen = {
            term.name: np.where(sums.is_adjusted(term)[..., None], adjusted[term.name], plain.by_term[term.name])
            for term in self._adjusted_terms
        }
        return sums._replace(by_term=plain.by_term | chosen)

    @np.errstate(all="ignore")
    def _add_influences(self, fitted: Fitted, read: Stretch, sums: CellSums, total: Influences) -> None:
        for cells, values in self._term_values(read):
            own = sums.of_cells(cells)
            add_to(total, {measure.name: measure.influence(values, own) for measure in self.measures})
        if fitted.on_shares:
            add_to(total, fitted.on_shares.influences(self._errors(read)))


def _joined(parts: list[SumsByTerm]) -> SumsByTerm:
    """Join the sums of successive cells."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def add_to(total: dict[str, Array], more: dict[str, Array]) -> None:
    """Add influences, or their products, by measure."""
    for name, values in more.items():
        total[name] = total[name] + values if name in total else values


@np.errstate(all="ignore")
def products_of(influences: Influences, slopes: dict[str, Array]) -> Products:
    """Sum the products of each two quantifiers' influences over the replications. Those of further ones add to it."""
    weighed = {name: (slopes[name][..., None] * own).sum(axis=0) for name, own in influences.items()}
    return {name: np.einsum("qr,pr->qp", own, own) for name, own in weighed.items()}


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
