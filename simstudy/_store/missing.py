"""What a folder's latest request lacks.

The request lies along a line: the lowest stretch of replications first, within it block after block, and within a
block replication after replication. Each chunk takes up as many *positions* as it has room for replications.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from simstudy._design.design import Design
from simstudy._store.layout import without_quantifier
from simstudy._store.store import Block, Store
from simstudy._store.work_units import WorkUnit
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status


class Missing:
    """Yields the missing work units along the line, or along some `spans` of it. Stored chunks are read once."""

    def __init__(self, store: Store, part: Design, spans: Sequence[range] | None = None) -> None:
        self._store, self._length = store, store.chunks[-1]
        self._blocks, self._columns = store.blocks(part), store.columns(part)
        self._stretches = list(store.stretches(part.replications))
        self.positions = len(self._stretches) * len(self._blocks) * self._length  # of the whole line
        self._spans = [range(self.positions)] if spans is None else spans
        self._everything: dict[int, Array] = {}  # what a block of so many cells wants if nothing is stored
        block_numbers = {block.chunk: number for number, block in enumerate(self._blocks)}
        self._in_stored_chunks: dict[int, list[WorkUnit]] = {}
        for *of_block, along in {without_quantifier(chunk) for chunk in store.written_chunks()}:
            if tuple(of_block) in block_numbers:
                number = along * len(self._blocks) + block_numbers[tuple(of_block)]
                if any(number in self._numbers(span) for span in self._spans):
                    self._in_stored_chunks[number] = self._lacking(*self._at(number))

    def __iter__(self) -> Iterator[WorkUnit]:
        return (work_unit for _, work_unit in self.with_positions())

    def with_positions(self) -> Iterator[tuple[int, WorkUnit]]:
        """Yield each work unit with the position of its first replication."""
        for span in self._spans:
            yield from self._within(span)

    def _numbers(self, span: range) -> range:
        """Number the chunks along the line, and return those that a span touches."""
        return range(span.start // self._length, math.ceil(span.stop / self._length))

    def _within(self, span: range) -> Iterator[tuple[int, WorkUnit]]:
        for number in self._numbers(span):
            block, stretch = self._at(number)
            work_units = self._in_stored_chunks.get(number)
            if work_units is None:
                work_units = [WorkUnit(block.cells, self._all_wanted(len(block.cells)), stretch)]
            shift = number * self._length - stretch.start  # from a replication's number to its position
            low, high = span.start - shift, span.stop - shift
            alone = len(work_units) == 1 and low <= stretch.start and stretch.stop <= high
            for cells, wanted, replications, _ in work_units:
                if within := range(max(replications.start, low), min(replications.stop, high)):
                    yield within.start + shift, WorkUnit(cells, wanted, within, alone)

    def _at(self, number: int) -> tuple[Block, range]:
        along, block = divmod(number, len(self._blocks))
        return self._blocks[block], self._stretches[along]

    def _all_wanted(self, cells: int) -> Array:
        if cells not in self._everything:
            self._everything[cells] = self._wanted(np.ones((cells, len(self._columns)), bool))
        return self._everything[cells]

    def _wanted(self, lacking: Array) -> Array:
        wanted = np.zeros((len(lacking), len(self._store.design.quantifiers)), dtype=bool)
        wanted[:, self._columns] = lacking
        return wanted

    def _lacking(self, block: Block, stretch: range) -> list[WorkUnit]:
        """Read a chunk. A work unit ends wherever the next replication lacks other estimates."""
        lacking = self._store.read(block, self._columns, stretch)[1] == Status.NOT_COMPUTED.value
        differs = (lacking[:, :, 1:] != lacking[:, :, :-1]).any(axis=(0, 1))
        work_units = []
        for first, end in itertools.pairwise([0, *(np.flatnonzero(differs) + 1), len(stretch)]):
            needed = lacking[:, :, first].any(axis=1)
            if needed.any():
                work_units.append(
                    WorkUnit(block.cells[needed], self._wanted(lacking[needed, :, first]), stretch[first:end])
                )
        return work_units
