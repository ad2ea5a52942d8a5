"""The thresholds at which the gap tpr - fpr is large enough, cut into pieces that are easy to integrate.

On the region the adjusted count is C u - v, with u = 1 / gap and v = fpr / gap. A piece holds its ends, and then u
and v as quadratics in t, which runs from 0 to 1 over it. It covers (low, high].
"""

from typing import NamedTuple

import numpy as np

from simstudy._utils.jit import helper, inline, kernel, summing
from simstudy._utils.types import Array
from simstudy.quantifiers._numerics.curves import Cubic, Curves, cubic_before, row_of, value_of, with_room
from simstudy.quantifiers._numerics.rates import ROUNDING

LOW, HIGH, U, V = 0, 1, 2, 5  # a piece's columns; u and v have three each, for 1, t and t²
_COLUMNS = 8
_USUAL_PIECES = 160  # per row; the buffer grows if there are more
_BISECTIONS = 32
_GAP_CHANGE = 0.1  # the gap changes by about this share, at most, within a piece


class Regions(NamedTuple):
    """Row r has the pieces ``pieces[start[r]:start[r + 1]]``."""

    start: Array
    pieces: Array

    @property
    def empty(self) -> Array:
        return self.start[1:] == self.start[:-1]

    def parts(self, row: int) -> Array:
        """Return the ends of one row's intervals, a pair per line."""
        low, high = self.pieces[self.start[row] : self.start[row + 1], :2].T
        # Where two pieces touch, one's high end is the other's low end.
        return np.column_stack([np.setdiff1d(low, high), np.setdiff1d(high, low)])


def find_regions(tpr: Curves, fpr: Curves, min_gap: Array) -> Regions:
    """Find each row's region. The curves, or the least gaps, may have one row for all."""
    return Regions(*_find(*tpr, *fpr, min_gap))


@summing
def quadratic(pieces: Array, k: int, column: int, t: float) -> float:
    """Evaluate u or v at the share t of a piece."""
    return pieces[k, column] + t * (pieces[k, column + 1] + t * pieces[k, column + 2])


@inline
def integral(pieces: Array, k: int, column: int, t: float) -> float:
    """Integrate u or v over the first share t of a piece."""
    mean = pieces[k, column] + t * (pieces[k, column + 1] * 0.5 + t * pieces[k, column + 2] * (1 / 3))
    return mean * t * (pieces[k, HIGH] - pieces[k, LOW])


@helper
def _crossing(tpr: Cubic, fpr: Cubic, inside: float, outside: float, min_gap: float) -> float:
    """Bisect for the end of the region. The gap stays above `min_gap` at `inside`, which may be on either side."""
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        if value_of(tpr, middle) - value_of(fpr, middle) > min_gap:
            inside = middle
        else:
            outside = middle
    return inside


@helper
def _write_pieces(pos: Array, neg: Array, min_gap: float, pieces: Array, used: int) -> int:
    """Append one region as far as there is room, and return the length that all of it needs.

    It walks along the knots of both curves. Between neighbours a and b, each curve is one cubic, and the gap is taken
    to cross `min_gap` at most once. The part that is inside is cut into pieces over which the gap changes little, so
    that quadratics through a piece's ends and middle follow u and v closely.
    """
    i = j = 0
    a = min(pos[0, 0], neg[0, 0])
    while True:
        while i < len(pos) and pos[i, 0] <= a:
            i += 1
        while j < len(neg) and neg[j, 0] <= a:
            j += 1
        if i == len(pos):  # from here on tpr is 0
            return used
        b = min(pos[i, 0], neg[j, 0]) if j < len(neg) else pos[i, 0]
        tpr, fpr = cubic_before(pos, i), cubic_before(neg, j)
        gap_a, gap_b = value_of(tpr, a) - value_of(fpr, a), value_of(tpr, b) - value_of(fpr, b)
        if gap_a > min_gap or gap_b > min_gap:
            low = a if gap_a > min_gap else _crossing(tpr, fpr, b, a, min_gap)
            end = b if gap_b > min_gap else _crossing(tpr, fpr, a, b, min_gap)
            # At the gap's mean slope, it changes by `_GAP_CHANGE` of itself over a width of stride * gap.
            stride = _GAP_CHANGE * (b - a) / (min(abs(gap_b - gap_a), 2.0) + 1e-9)
            while low < end:
                f0 = value_of(fpr, low)
                gap = max(value_of(tpr, low) - f0, min_gap)
                high = low + stride * gap
                if not low < high < end:
                    high = end
                if used < len(pieces):
                    f1, f2 = value_of(fpr, (low + high) / 2), value_of(fpr, high)
                    u0, u1 = 1 / gap, 1 / max(value_of(tpr, (low + high) / 2) - f1, min_gap)
                    u2 = 1 / max(value_of(tpr, high) - f2, min_gap)
                    pieces[used, LOW], pieces[used, HIGH] = low, high
                    for column, y0, y1, y2 in ((U, u0, u1, u2), (V, f0 * u0, f1 * u1, f2 * u2)):
                        pieces[used, column] = y0
                        pieces[used, column + 1] = 4 * y1 - 3 * y0 - y2
                        pieces[used, column + 2] = 2 * (y0 + y2) - 4 * y1
                used += 1
                low = high
        a = b


@kernel
def _find(pos_start: Array, pos: Array, neg_start: Array, neg: Array, min_gap: Array) -> tuple[Array, Array]:
    """Write the rows' regions one after another. A row that does not fit is written again, into a larger buffer."""
    rows = max(len(pos_start) - 1, len(min_gap))
    start = np.zeros(rows + 1, np.int64)
    pieces = np.empty((_USUAL_PIECES * rows, _COLUMNS))
    for row in range(rows):
        tpr, fpr = row_of(pos_start, pos, row), row_of(neg_start, neg, row)
        gap = min_gap[row % len(min_gap)] + ROUNDING
        start[row + 1] = _write_pieces(tpr, fpr, gap, pieces, start[row])
        if start[row + 1] > len(pieces):
            pieces = with_room(pieces, start[row + 1])
            _write_pieces(tpr, fpr, gap, pieces, start[row])
    return start, pieces[: start[-1]]
