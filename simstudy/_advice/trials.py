"""A small study in memory, without a folder."""

import math
from typing import NamedTuple

import numpy as np

from simstudy._design.design import Design
from simstudy._engine.cores import on_threads
from simstudy._engine.simulator import Simulator
from simstudy._store.pieces import Failure, Piece
from simstudy._utils.sequences import cut
from simstudy._utils.types import Array

_SCORES_PER_TASK = 1 << 19  # which Ctrl-C waits for
_MOST_ROWS_PER_TASK = 128


class Trials(NamedTuple):
    estimates: Array  # by cells, quantifiers and replications; unclipped, and NaN where undefined
    truths: Array  # by cells, with two further axes to match
    failures: dict[str, Failure]

    def errors(self, clip: bool) -> Array:
        return (self.estimates.clip(0, 1) if clip else self.estimates) - self.truths


def run_trials(design: Design, cores: int) -> Trials:
    """Compute every estimate of a design whose truths are the same in all replications."""
    simulator, cells = Simulator(design), design.grid.indices()
    wanted = np.ones((len(cells), len(design.quantifiers)), bool)
    rows = min(math.ceil(_SCORES_PER_TASK / design.work()), _MOST_ROWS_PER_TASK)
    pieces = [Piece(cells, wanted, stretch) for stretch in cut(range(design.replications), rows)]
    try:
        outcomes = list(on_threads(simulator.run, pieces, cores))
    finally:
        simulator.stopped.set()
    failures: dict[str, Failure] = {}
    for outcome in outcomes:
        failures = outcome.failures | failures
    estimates = np.concatenate([outcome.values[0] for outcome in outcomes], axis=-1)
    return Trials(estimates, design.truths().reshape(-1, 1, 1), failures)
