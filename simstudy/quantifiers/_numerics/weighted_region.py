"""A region cut into weighted cells of equal length, so that the integrals of a plain mean give a weighted one."""

import numpy as np

from simstudy._utils.jit import helper, kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._numerics.curves import row_of
from simstudy.quantifiers._numerics.region import HIGH, LOW, U, V, quadratic
from simstudy.quantifiers._numerics.row_mean import mean_of

CELLS = 256


@helper
def _length(pieces: Array) -> float:
    length = 0.0
    for k in range(len(pieces)):
        length += pieces[k, HIGH] - pieces[k, LOW]
    return length


@kernel
def cell_middles(start: Array, all_pieces: Array) -> Array:
    """Return each row's thresholds, evenly spaced along the parts of its region. A row without one gets zeros."""
    middles = np.zeros((len(start) - 1, CELLS))
    for row in range(len(middles)):
        pieces = row_of(start, all_pieces, row)
        step, passed, cell = _length(pieces) / CELLS, 0.0, 0
        for k in range(len(pieces)):
            low, width = pieces[k, LOW], pieces[k, HIGH] - pieces[k, LOW]
            while cell < CELLS and (cell + 0.5) * step <= passed + width:
                middles[row, cell] = min(low + ((cell + 0.5) * step - passed), pieces[k, HIGH])
                cell += 1
            passed += width
    return middles


@kernel
def normalise(weights: Array) -> Array:
    """Give each row a mean of 1, and no negative weight. Return its least and its greatest before, or NaNs."""
    ends = np.empty((2, len(weights)))
    for row in range(len(weights)):
        own, least, greatest, has_nan = weights[row], np.inf, -np.inf, False
        for i in range(CELLS):
            least, greatest, has_nan = min(least, own[i]), max(greatest, own[i]), has_nan | np.isnan(own[i])
        ends[0, row], ends[1, row] = (np.nan, np.nan) if has_nan else (least, greatest)
        for i in range(CELLS):
            own[i] = max(own[i] / greatest, 0.0)  # so that their sum cannot overflow
        mean = mean_of(own)
        for i in range(CELLS):
            own[i] /= mean
    return ends


@kernel
def weighted_pieces(start: Array, all_pieces: Array, weights: Array) -> tuple[Array, Array]:
    """Cut the pieces where the cells end, and multiply u and v by each cell's weight. Return the fields of `Regions`.

    There is a region for each row of weights, whose mean must be 1. A cut takes the shares t0 to t1 of its piece.
    """
    rows = len(weights)
    new_start = np.zeros(rows + 1, np.int64)
    cuts = np.empty((len(all_pieces) * (rows // (len(start) - 1)) + rows * CELLS, all_pieces.shape[1]))
    used = 0
    for row in range(rows):
        pieces = row_of(start, all_pieces, row)
        step, passed, cell = _length(pieces) / CELLS, 0.0, 0
        for k in range(len(pieces)):
            low, high = pieces[k, LOW], pieces[k, HIGH]
            a, t0 = low, 0.0
            while True:
                reach = max((cell + 1) * step - passed, 0.0)  # from the piece's low end to the cell's high one
                is_last = cell == CELLS - 1 or reach >= high - low
                b, t1 = (high, 1.0) if is_last else (min(low + reach, high), reach / (high - low))
                cuts[used, LOW], cuts[used, HIGH] = a, b
                weight, span = weights[row, cell], t1 - t0
                for column in (U, V):
                    cuts[used, column] = weight * quadratic(pieces, k, column, t0)
                    cuts[used, column + 1] = weight * span * (pieces[k, column + 1] + 2 * t0 * pieces[k, column + 2])
                    cuts[used, column + 2] = weight * span * span * pieces[k, column + 2]
                used += 1
                if is_last:
                    break
                a, t0, cell = b, t1, cell + 1
            passed += high - low
        new_start[row + 1] = used
    return new_start, cuts[:used]
