"""The tasks of a summary. Each reads some chunks and returns small sums, so it can run wherever the folder is seen."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy._design.design import SECONDS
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
from simstudy._measures.quantiles import MOST_REPLICATIONS, Quantile
from simstudy._measures.random_shares import BlockErrors, ShareFit, share_fit
from simstudy._measures.sums import RunningSums, SumsByTerm, no_sums
from simstudy._measures.terms import CellSums, Term, TermValues
from simstudy._scenarios.controls import Controls, controls_of
from simstudy._store.store import Block, Store
from simstudy._utils.types import Array
from simstudy.quantifiers._common.loss_formulas import EstimateArrays, class_mean
from simstudy.quantifiers._common.status import Status

Gaps = dict[int, bytes]  # what a block's stretches lacked when they were read, by their first replication
Influences = dict[str, Array]  # by measure; each by part, quantifier and replication
Products = dict[str, Array]  # by measure: of each two quantifiers' influences, summed over the replications
_EVERYTHING = b""  # as a gap; the others are compressed masks
_UNIT = 2.0**-31  # truths are summed as whole numbers of this and of its square, which is exact in any order
_STATUSES = len(Status)
_HELD_ERRORS = 1 << 21  # for quantiles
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
    units: Array | None = None  # the replications with an estimate, by cell and quantifier, if each has several


class Fitted(NamedTuple):
    """A block, with what must be fitted to its replications before they are summed."""

    block: Block
    quantiles: dict[str, Array]  # as `CellSums` holds them
    gaps: Gaps  # what it was fitted without
    coefficients: Coefficients | None = None  # of its control variates, if the summary uses them
    on_shares: ShareFit | None = None  # of its errors, if some cells' true shares are random

    @property
    def is_random(self) -> Array:
        return self.on_shares.is_random if self.on_shares else np.zeros(len(self.block.cells), bool)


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
    seconds: Array  # as the status; empty if the study is not timed
    noise: Array | None = None  # that control variates predict

    def part(self, cells: slice, replications: slice = slice(None)) -> "Stretch":
        values, status = self.values[:, cells, :, replications], self.status[cells, :, replications]
        truths, seconds = self.truths[cells, replications], self.seconds[cells, :, replications]
        return Stretch(values, status, truths, self.n_test[cells], seconds)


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

    def whole_blocks(self, blocks: Sequence[Block]) -> tuple[list[Measured], Influences]:
        """Measure some blocks, and return their joint influences too."""
        stretches, influences = list(self.store.stretches(self.replications)), self.no_influences(self.replications)
        held = ({stretch: self.read(block, stretch) for stretch in stretches} for block in blocks)
        return [self.of_held(block, own, influences) for block, own in zip(blocks, held, strict=True)], influences

    @np.errstate(all="ignore")
    def of_held(self, block: Block, held: Mapping[range, Stretch], influences: Influences) -> Measured:
        """Measure a block whose stretches are all in memory. A cell's terms serve for its sums and its influences."""
        fitted = self._fitted(block, list(held), held.__getitem__)
        reads, parts = [self._with_noise(fitted, stretch, read) for stretch, read in held.items()], []
        for cells, values in self._term_values(reads):
            parts.append(self._sums(values))
            quantiles = {name: own[cells] for name, own in fitted.quantiles.items()}
            self._add_influences(values, self._cell_sums(*parts[-1], ~fitted.is_random[cells], quantiles), influences)
        if fitted.on_shares:
            add_to(influences, _joined([fitted.on_shares.influences(self._errors(read)) for read in reads], axis=1))
        statuses = np.sum([_status_counts(read.status) for read in reads], axis=0)
        truths = np.sum([self._truth_sums(read.truths) for read in reads], axis=0)
        plain, adjusted = map(_joined, zip(*parts, strict=True))
        return self.measured(fitted, Tally(plain, adjusted, statuses, truths, {}))[0]

    def fitted(self, block: Block) -> Fitted:
        """Note what is missing, so that all measures leave out what a running study stores from now on."""
        stretches = list(self.store.stretches(self.replications))
        gaps = {own.start: _EVERYTHING for own in stretches if not self.store.may_hold(block, self.columns, own)}

        def read(stretch: range) -> Stretch:
            found = self._read_without(gaps, block, stretch)
            gaps.update(_gaps_in(stretch, found))
            return found

        return self._fitted(block, [own for own in stretches if own.start not in gaps], read)._replace(gaps=gaps)

    @np.errstate(all="ignore")
    def _fitted(self, block: Block, stretches: list[range], read: Callable[[range], Stretch]) -> Fitted:
        fitted = Fitted(block, self._quantiles(block, stretches, read), gaps={})
        if self.store.truths:
            return fitted._replace(on_shares=self._fit_on_shares(block, stretches, read))
        if not self.control_variates:
            return fitted
        reads = (self.read(block, stretch) for stretch in self.store.stretches(LEAST_REPLICATIONS))
        errors = [self._errors(own).values[..., 0] for own in reads]
        controls = self._controls(block, range(LEAST_REPLICATIONS))
        return fitted._replace(coefficients=coefficients_of(np.concatenate(errors, axis=-1), controls))

    def _quantiles(self, block: Block, stretches: list[range], read: Callable[[range], Stretch]) -> dict[str, Array]:
        """Hold the errors of as many cells at a time as there is room for."""
        measures = [own for own in self.measures if isinstance(own, Quantile)]
        used = [own for own in stretches if own.start < MOST_REPLICATIONS]
        step, parts = max(_HELD_ERRORS // (len(self.columns) * sum(map(len, used)) + 1), 1), []
        for first in range(0, len(block.cells), step):
            errors = [np.full((len(block.cells[first : first + step]), len(self.columns), 1), np.nan)]  # never empty
            for stretch in used:
                own = self._errors(
                    read(stretch).part(slice(first, first + step), slice(MOST_REPLICATIONS - stretch.start))
                )
                errors.append(np.where(own.is_defined, class_mean(np.abs(own.values)), np.nan))
            ordered = np.concatenate(errors, axis=2)
            ordered.sort()
            parts.append({measure.name: measure.fit(ordered) for measure in measures})
        return _joined(parts)

    def tally(self, task: tuple[Fitted, Sequence[range]]) -> Tally:
        fitted, stretches = task
        return merged(self._tally(fitted, stretch) for stretch in stretches)

    @np.errstate(all="ignore")
    def measured(self, fitted: Fitted, tally: Tally) -> tuple[Measured, Settled]:
        statuses, is_random = tally.statuses, fitted.is_random
        sums = self._cell_sums(tally.sums, tally.adjusted_sums, ~is_random, fitted.quantiles)
        counts: dict[str, Array] = {}
        if self.control_variates:
            plain = sums._replace(by_term=tally.sums)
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

    @np.errstate(all="ignore")
    def products(
        self, stretches: Sequence[range], blocks: Sequence[tuple[Fitted, Settled]], slopes: dict[str, Array]
    ) -> list[Products]:
        """Read some stretches of all blocks again, without what a running study has stored since the first time."""
        found = []
        for stretch in stretches:
            influences = self.no_influences(len(stretch))
            for fitted, settled in blocks:
                if settled.gaps.get(stretch.start) == _EVERYTHING:
                    continue
                read = self._with_noise(fitted, stretch, self._read_without(settled.gaps, fitted.block, stretch))
                for cells, values in self._term_values([read]):
                    self._add_influences(values, settled.sums.of_cells(cells), influences)
                if fitted.on_shares:
                    add_to(influences, fitted.on_shares.influences(self._errors(read)))
            found.append(products_of(influences, slopes))
        return found

    @np.errstate(all="ignore")
    def cell_influences(self, fitted: Fitted, settled: Settled, stretch: range, within: slice) -> Influences:
        """Read a part of a stretch again. Return its influences by part, cell, quantifier, class and replication."""
        read = self._read_without(settled.gaps, fitted.block, stretch).part(slice(None), within)
        read = self._with_noise(fitted, stretch[within], read)
        cells, quantifiers, replications, classes = read.values.shape[1:]
        influences = {
            own.name: np.zeros((own.parts, cells, quantifiers, classes if own.per_class else 1, replications))
            for own in self.measures
        }
        for some, values in self._term_values([read]):
            of_some = {name: own[:, some] for name, own in influences.items()}
            self._add_influences(values, settled.sums.of_cells(some), of_some)
        of_shares = fitted.on_shares.cell_influences(self._errors(read)) if fitted.on_shares else {}
        add_to(influences, {name: own for name, own in of_shares.items() if name in influences})
        return influences

    def read(self, block: Block, stretch: range) -> Stretch:
        values, status = self.store.read(block, self.columns, stretch)
        values = values.reshape(len(values), *status.shape, -1)[..., self.classes]
        n_test = self.store.design.grid.values_at("n_test", block.cells).astype(float)
        seconds = np.empty((*status.shape[:2], 0))
        if self.store.design.timing:
            seconds = self.store.read_detail(SECONDS, block, self.columns, stretch)
        return Stretch(values, status, self._truths(block, stretch), n_test, seconds)

    def _read_without(self, gaps: Gaps, block: Block, stretch: range) -> Stretch:
        read = self.read(block, stretch)
        if lacking := gaps.get(stretch.start):
            was_missing = np.frombuffer(zlib.decompress(lacking), bool).reshape(read.status.shape)
            read.status[was_missing] = Status.NOT_COMPUTED
        return read

    def _with_noise(self, fitted: Fitted, stretch: range, read: Stretch) -> Stretch:
        if not fitted.coefficients:
            return read
        return read._replace(noise=noise_of(fitted.coefficients, self._controls(fitted.block, stretch), stretch.start))

    def _truths(self, block: Block, stretch: range) -> Array:
        return self.store.read_truths(block, stretch).reshape(len(block.cells), len(stretch), -1)

    def _controls(self, block: Block, stretch: range) -> Controls:
        design = self.store.design
        cells = [design.grid.cell(index) for index in block.cells.tolist()]
        return controls_of(design.scenario, design.seed, cells, stretch)

    def _term_values(self, reads: Sequence[Stretch]) -> Iterator[tuple[slice, TermValues]]:
        """Go through the cells of successive stretches, a few at a time."""
        step = max(_AT_A_TIME // sum(read.values[0, 0].size for read in reads), 1)
        for first in range(0, len(reads[0].status), step):
            cells = slice(first, first + step)
            values = _along_replications([read.values[:, cells] for read in reads])
            truths = _along_replications([read.truths[cells, None, :, self.classes] for read in reads])
            truths = truths if self.store.truths else truths[:, :, :1]  # one for all replications is faster
            n_test = reads[0].n_test[cells, None, None, None]
            seconds = np.concatenate([read.seconds[cells] for read in reads], axis=2)
            level = self.store.design.intervals or 0.0
            estimates = EstimateArrays(values[0], truths, n_test, self.clip, values[1:], self.baseline, level, seconds)
            defined = np.concatenate([read.status[cells] for read in reads], axis=2) == Status.OK.value
            noise = [read.noise[:, cells] for read in reads if read.noise is not None]
            yield cells, TermValues(estimates, defined, np.concatenate(noise, axis=3) if noise else None)

    def _errors(self, read: Stretch) -> BlockErrors:
        errors = (read.values[0].clip(0, 1) if self.clip else read.values[0]) - read.truths[:, None, :, self.classes]
        return BlockErrors(np.ascontiguousarray(errors), read.status == Status.OK, read.truths)

    def _fit_on_shares(self, block: Block, stretches: list[range], read: Callable[[range], Stretch]) -> ShareFit | None:
        grid = self.store.design.grid

        def read_errors() -> Iterator[BlockErrors]:
            return (self._errors(read(stretch)) for stretch in stretches)

        is_uniform = grid.values_at("prevalence", block.cells) == UNIFORM
        if self.store.design.scenario.draws_classes and not is_uniform.any():
            return None
        return share_fit(read_errors, is_uniform, grid.values_at("n_test", block.cells))

    @np.errstate(all="ignore")
    def _tally(self, fitted: Fitted, stretch: range) -> Tally:
        if fitted.gaps.get(stretch.start) == _EVERYTHING:
            return self._empty_tally(fitted.block, stretch)
        read = self._with_noise(fitted, stretch, self._read_without(fitted.gaps, fitted.block, stretch))
        parts = [self._sums(values) for _, values in self._term_values([read])]
        plain, adjusted = map(_joined, zip(*parts, strict=True))
        return Tally(
            plain, adjusted, _status_counts(read.status), self._truth_sums(read.truths), _gaps_in(stretch, read)
        )

    def _sums(self, values: TermValues) -> tuple[SumsByTerm, SumsByTerm]:
        """Only the last replication shows which cells can keep their control variates, so both kinds are summed."""
        return values.sums(self._terms), values.sums(self._adjusted_terms, adjusted=True)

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

    def _cell_sums(
        self, by_term: SumsByTerm, adjusted: SumsByTerm, has_one_bias: Array, quantiles: dict[str, Array]
    ) -> CellSums:
        """Take the adjusted sums where they hold."""
        nowhere = np.zeros((len(has_one_bias), len(self.columns)), bool)
        sums = plain = CellSums(by_term, self.baseline, nowhere, has_one_bias, quantiles)
        if self.control_variates:
            sums = plain._replace(adjusted=is_adjustable(plain, plain._replace(by_term=adjusted), self.replications))
        chosen = {
            term.name: np.where(sums.is_adjusted(term)[..., None], adjusted[term.name], plain.by_term[term.name])
            for term in self._adjusted_terms
        }
        return sums._replace(by_term=plain.by_term | chosen)

    def no_influences(self, replications: int) -> Influences:
        return {measure.name: np.zeros((measure.parts, len(self.columns), replications)) for measure in self.measures}

    def _add_influences(self, values: TermValues, sums: CellSums, influences: Influences) -> None:
        for measure in self.measures:
            measure.add_influence(values, sums, influences[measure.name])


def _gaps_in(stretch: range, read: Stretch) -> Gaps:
    return {} if read.status.all() else {stretch.start: zlib.compress((read.status == 0).tobytes())}


def _joined(parts: Sequence[dict[str, Array]], axis: int = 0) -> dict[str, Array]:
    """Join the arrays of successive cells, or of successive stretches."""
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}


def _along_replications(parts: list[Array]) -> Array:
    """Join arrays whose last axes are the replications and the classes. Each class is one piece, for speed."""
    *others, _, classes = parts[0].shape
    joined = np.empty((*others, classes, sum(part.shape[-2] for part in parts))).swapaxes(-1, -2)
    return np.concatenate(parts, axis=-2, out=joined)


def add_to(total: dict[str, Array], more: dict[str, Array]) -> None:
    """Add influences, or their products, by measure."""
    for name, values in more.items():
        total[name] = np.add(total[name], values, out=total[name]) if name in total else values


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


def _status_counts(status: Array) -> Array:
    """Count each status by cell and quantifier. Most do not come up."""
    counts = np.zeros((*status.shape[:2], _STATUSES), np.int64)
    for own in range(status.min(initial=_STATUSES), status.max(initial=0) + 1):
        counts[..., own] = np.count_nonzero(status == own, axis=2)
    return counts
