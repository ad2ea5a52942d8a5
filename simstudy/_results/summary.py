"""Going through the stored estimates, and putting their measures into a cube."""

import json
import zlib
from typing import Any

import numpy as np
import xarray as xr

from simstudy._design.design import Design
from simstudy._results.measures import cell_measures
from simstudy._results.overall import QUANTITIES, Centres, add_influence, overall_measures, products_of
from simstudy._results.sums import COUNT, RunningSums, sums_of
from simstudy._results.terms import WIDTH, Scoring
from simstudy._store.store import Block, Store
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status

HELD_BYTES = 64 << 20  # for estimates that wait for their cells' final means, and for the replications' influences


def summarise(store: Store, part: Design, baseline: str, clip: bool) -> xr.Dataset:
    """Summarise some of a store's cells, quantifiers and replications, as far as they are computed."""
    labels = list(part.quantifiers)
    walk = _Walk(store, part, labels.index(baseline), clip)
    for block in walk.blocks:
        walk.add(block)
    overall, covariances = overall_measures(walk.measures, walk.products())
    truth = xr.DataArray(walk.truths(), part.grid.coordinates(), tuple(part.grid))
    dims = (*truth.dims, "quantifier")
    variables: dict[str, Any] = {name: (dims, data.reshape(*truth.shape, -1)) for name, data in walk.measures.items()}
    variables |= {name: ("quantifier", data) for name, data in overall.items()}
    reasons = {
        label: {status.name.lower(): int(row[status]) for status in Status if status > Status.OK and row[status]}
        for label, row in zip(labels, walk.statuses, strict=True)
    }
    attrs = {
        "baseline": baseline,
        "clip": int(clip),
        "complete": int(not walk.statuses[:, Status.NOT_COMPUTED].any()),
        "undefined_reasons": json.dumps(reasons),
        "overall_covariances": json.dumps(covariances),
    }
    return xr.Dataset(variables | {"truth": truth}, {"quantifier": np.array(labels, dtype=object)}, attrs)


class _Walk:
    """Reads one block of cells after another, each with all its replications.

    The cells' measures come from that one pass. The errors of the averages over cells need each estimate again once its
    cell's means are known, so the block's estimates are held until then. Replications that do not fit in `HELD_BYTES`
    are read a second time at the end, without what a running study has stored in between.
    """

    def __init__(self, store: Store, part: Design, baseline: int, clip: bool) -> None:
        self._store, self._part, self._baseline, self._clip = store, part, baseline, bool(clip)
        self.blocks = store.blocks(part)
        self._columns = store.columns(part)
        self._mean_truths = np.full(part.grid.size, np.nan)  # if they vary
        self.measures: dict[str, Array] = {}  # cells by quantifiers
        self.statuses = np.zeros((len(self._columns), len(Status)), np.int64)

        most_cells = max(len(block.cells) for block in self.blocks)
        bytes_per_replication = len(self._columns) * (8 * QUANTITIES + most_cells * (8 * len(store.names) + 1))
        bytes_per_replication += 8 * most_cells  # the truths
        stretches = list(store.stretches(part.replications))
        self._held = [stretch for stretch in stretches if stretch.stop * bytes_per_replication <= HELD_BYTES]
        self._late = stretches[len(self._held) :]
        self._influences = [self._no_influence(stretch) for stretch in self._held]
        self._centres: dict[tuple[int, ...], Centres] = {}  # by block, for the late stretches
        self._gaps: dict[tuple[tuple[int, ...], int], bytes] = {}  # what the first reading of a late stretch lacked

    def add(self, block: Block) -> None:
        running, held, mean_truths = RunningSums(), [], _RunningMeans(len(block.cells))
        statuses = np.zeros((len(block.cells), *self.statuses.shape), np.int64)
        for number, stretch in enumerate(self._held + self._late):
            values, status = self._store.read(block, self._columns, stretch)
            scoring = self._scoring(block, stretch)
            running.add(sums_of(values, status, scoring))
            if self._store.truths:
                mean_truths.add(scoring.truths)
            _count_statuses(status, statuses)
            if number < len(self._held):
                held.append((values, status, scoring))
            elif not status.all():
                self._gaps[block.chunk, stretch.start] = zlib.compress((status == 0).tobytes())
        sums = running.total()
        self._keep_measures(block, sums, statuses)
        self._mean_truths[block.places] = mean_truths.means()
        centres = Centres.of(sums)
        for (values, status, scoring), influence in zip(held, self._influences, strict=True):
            add_influence(values, status, scoring, centres, influence)
        if self._late:
            self._centres[block.chunk] = centres

    def products(self) -> Array:
        """Finish the influences, after all blocks were added."""
        total = np.zeros((QUANTITIES, len(self._columns), len(self._columns)))
        while self._influences:
            total += products_of(self._influences.pop(0))
        for stretch in self._late:
            influence = self._no_influence(stretch)
            for block in self.blocks:
                values, status = self._store.read(block, self._columns, stretch)
                if gaps := self._gaps.get((block.chunk, stretch.start)):
                    status[np.frombuffer(zlib.decompress(gaps), bool).reshape(status.shape)] = Status.NOT_COMPUTED
                add_influence(values, status, self._scoring(block, stretch), self._centres[block.chunk], influence)
            total += products_of(influence)
        return total

    def truths(self) -> Array:
        """Return each cell's truth or, if it varies, its mean over the replications that were drawn."""
        return self._mean_truths.reshape(self._part.grid.shape) if self._store.truths else self._part.truths().copy()

    def _scoring(self, block: Block, stretch: range) -> Scoring:
        n_test = self._store.design.grid.values_at("n_test", block.cells).astype(float)
        return Scoring(self._store.read_truths(block, stretch), n_test, self._baseline, self._clip)

    def _no_influence(self, stretch: range) -> Array:
        return np.zeros((len(self._columns), QUANTITIES, len(stretch)))

    def _keep_measures(self, block: Block, sums: Array, statuses: Array) -> None:
        found = cell_measures(sums, bool(self._part.intervals))
        found["n_ok"] = statuses[..., Status.OK]
        found["n_undefined"] = statuses[..., Status.OK + 1 :].sum(axis=-1)
        found["n_missing"] = statuses[..., Status.NOT_COMPUTED]
        if self._part.intervals:
            found["n_no_interval"] = found["n_ok"] - sums[..., COUNT, WIDTH].astype(np.int64)
        for name, values in found.items():
            if name not in self.measures:
                self.measures[name] = np.empty((self._part.grid.size, len(self._columns)), values.dtype)
            self.measures[name][block.places] = values
        self.statuses += statuses.sum(axis=0)


class _RunningMeans:
    """Of rows that come in stretches, without their NaNs. They are added one by one, so the stretches do not matter."""

    def __init__(self, rows: int) -> None:
        self._totals, self._counts = np.zeros(rows), np.zeros(rows)

    def add(self, values: Array) -> None:
        self._totals = np.nancumsum(np.c_[self._totals, values], axis=1)[:, -1]
        self._counts += (~np.isnan(values)).sum(axis=1)

    def means(self) -> Array:
        return self._totals / np.where(self._counts > 0, self._counts, np.nan)


@kernel
def _count_statuses(status: Array, counts: Array) -> None:
    for cell in range(status.shape[0]):
        for q in range(status.shape[1]):
            for r in range(status.shape[2]):
                counts[cell, q, status[cell, q, r]] += 1
