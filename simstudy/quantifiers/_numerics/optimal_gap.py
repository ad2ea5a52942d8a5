"""The least gap that minimises the variance of SCS with step counts.

With G(x) the integral of 1 / gap over the part of the region below x, that variance is (A Var⁺G + B Var⁻G) / |R|².
One pass along the thresholds gives both variances for a whole ladder of least gaps.
"""

import numpy as np
from scipy import special

from simstudy._utils.jit import helper, inline, kernel
from simstudy._utils.types import Array
from simstudy.families._base import Parametric
from simstudy.families._operations import landmarks_of, neighbours_of
from simstudy.quantifiers._numerics.curves import Curves, row_of
from simstudy.quantifiers._numerics.region import HIGH, LOW, U, V, find_regions, integral, quadratic

_RUNGS = 64
LEAST_GAP = 0.005
_LEVELS = special.ndtr(np.linspace(-4.5, 4.5, 129))
_LEAST_MASS = 1e-11  # of a cell; rounding decides the change of a smaller one
Sums = tuple[float, float, float, float, float]
_OF_1, _OF_U, _OF_V, _OF_G, _OF_GV = range(5)  # the integrals that `Sums` holds; that of u is G itself
_GAPS, POS_VARIANCES, _NEG_VARIANCES = range(3)  # the lines of a ladder


def variance_ladders(tpr: Curves, fpr: Curves) -> Array:
    """Return, for each row, a ladder of least gaps, and Var⁺g and Var⁻g on each rung."""
    return _ladders(*find_regions(tpr, fpr, np.array([LEAST_GAP])))


@np.errstate(all="ignore")
def fitted_ladders(ladders: Array, pos: Parametric, neg: Parametric) -> Array:
    """Return the same rungs, with what one validation item adds if its class is fitted by maximum likelihood.

    By the delta method that is b' I⁻¹ b, for the Fisher information I and the mean b, over the region, of the rate's
    slope in the parameters divided by the gap. Both are sums over cells between quantiles of the two classes.
    """
    edges = np.sort(np.hstack([np.atleast_2d(landmarks_of(family, _LEVELS)) for family in (pos, neg)]))
    below = [family.cdf(edges) for family in (pos, neg)]
    slopes = [np.stack([up.cdf(edges) - down.cdf(edges) for up, down in neighbours_of(own)], 1) for own in (pos, neg)]
    inverses = [_inverse_information(*own) for own in zip(below, slopes, strict=True)]
    middles = [(own[..., 1:] + own[..., :-1]) / 2 for own in slopes]
    gaps = below[1] - below[0]
    least, greatest = np.minimum(gaps[:, 1:], gaps[:, :-1]), np.maximum(gaps[:, 1:], gaps[:, :-1])
    fitted = ladders.copy()
    for rung in range(_RUNGS):
        min_gap = ladders[:, _GAPS, rung, None]
        widths = np.diff(edges) * np.nan_to_num((greatest - min_gap) / (greatest - least)).clip(0, 1)
        mean_gaps = (np.maximum(greatest, min_gap) + np.maximum(least, min_gap)) / 2
        weights = widths / mean_gaps / widths.sum(axis=1, keepdims=True)
        for line, middle, inverse in zip((POS_VARIANCES, _NEG_VARIANCES), middles, inverses, strict=True):
            means = (middle * weights[:, None]).sum(axis=2)
            fitted[:, line, rung] = (means[:, :, None] * inverse * means[:, None]).sum(axis=(1, 2))
    return fitted


def _inverse_information(below: Array, slopes: Array) -> Array:
    """Take a distribution function by row and edge, and its differences by row, parameter and edge."""
    masses, changes = np.diff(below, prepend=0, append=1), np.diff(slopes, prepend=0, append=0)
    scores = changes / np.where(masses > _LEAST_MASS, masses, np.inf)[:, None]
    return np.linalg.pinv(np.nan_to_num((scores[:, :, None] * changes[:, None]).sum(axis=3)), hermitian=True)


def best_gaps(ladders: Array, of_rates: Array, alpha: Array, n_test: float, sizes: tuple[float, float]) -> Array:
    """Return each row's best rung, refined by a parabola through its neighbours.

    `ladders` hold the variances for one test item, and `of_rates` those for one item of the classes, of these `sizes`.
    """
    variance = np.zeros((1, _RUNGS))
    for line, share, size in zip((POS_VARIANCES, _NEG_VARIANCES), (alpha, 1 - alpha), sizes, strict=True):
        variance = (
            variance + share[:, None] / n_test * ladders[:, line] + share[:, None] ** 2 / size * of_rates[:, line]
        )
    variance = np.nan_to_num(variance, nan=np.inf)
    rows = np.arange(len(variance))
    rung = variance.argmin(axis=1)
    below, here, above = (variance[rows, np.clip(rung + shift, 0, _RUNGS - 1)] for shift in (-1, 0, 1))
    with np.errstate(all="ignore"):
        offset = np.nan_to_num((below - above) / (2 * (below + above - 2 * here)), posinf=0, neginf=0)
    position = np.clip(rung + offset, 0, _RUNGS - 1)
    spacing = ladders[:, _GAPS, 1] - ladders[:, _GAPS, 0]
    return LEAST_GAP + position * spacing


@inline
def _advanced(sums: Sums, pieces: Array, k: int, t: float) -> Sums:
    """Add the first share t of a piece: exactly for 1, u and v, and by Simpson's rule for G and G v."""
    width = t * (pieces[k, HIGH] - pieces[k, LOW])
    g0 = sums[_OF_U]
    g1 = g0 + integral(pieces, k, U, t / 2)
    g2 = g0 + integral(pieces, k, U, t)
    gv = g0 * pieces[k, V] + 4 * g1 * quadratic(pieces, k, V, t / 2) + g2 * quadratic(pieces, k, V, t)
    return (
        sums[_OF_1] + width,
        g2,
        sums[_OF_V] + integral(pieces, k, V, t),
        sums[_OF_G] + (g0 + 4 * g1 + g2) * width / 6,
        sums[_OF_GV] + gv * width / 6,
    )


@helper
def _close(totals: Array, opened: Array, rung: int, sums: Sums) -> None:
    """Add to a rung the stretch since it was opened: the running sums now, less those then.

    The rung's own G leaves out the stretches in which it was closed. Over this stretch it differs from the running G by
    a constant, `shift`, which corrects the integrals of G and G v.
    """
    shift = totals[rung, _OF_U] - opened[rung, _OF_U]
    totals[rung, _OF_G] += shift * (sums[_OF_1] - opened[rung, _OF_1])
    totals[rung, _OF_GV] += shift * (sums[_OF_V] - opened[rung, _OF_V])
    for column in range(5):
        totals[rung, column] += sums[column] - opened[rung, column]


@kernel
def _ladders(start: Array, all_pieces: Array) -> Array:
    """Walk once along each row's widest region, and sum the integrals for every rung's region on the way.

    A rung is open while the gap is above it, so the open rungs are always those below `level`. When the gap rises
    through a rung, the running sums are noted in `opened`; when it falls through, the stretch goes to `totals`.
    The lowest rung's region is all of the pieces, so it closes only at the end.
    """
    ladders = np.empty((len(start) - 1, 3, _RUNGS))
    totals, opened = np.empty((_RUNGS, 5)), np.empty((_RUNGS, 5))
    for row in range(len(ladders)):
        pieces, gaps = row_of(start, all_pieces, row), ladders[row, _GAPS]
        top = LEAST_GAP
        for k in range(len(pieces)):
            top = max(top, 1 / pieces[k, U])
        for rung in range(_RUNGS):
            gaps[rung] = LEAST_GAP + (top - LEAST_GAP) * rung / _RUNGS
        totals[:] = 0.0
        sums = (0.0, 0.0, 0.0, 0.0, 0.0)
        level = 0
        for k in range(len(pieces)):
            first, last = 1 / pieces[k, U], 1 / quadratic(pieces, k, U, 1.0)  # the gaps at its ends
            for gap, within in ((first, False), (last, True)):  # a jump into the piece, then the slope along it
                while (level < _RUNGS and gaps[level] < gap) or (level > 1 and gaps[level - 1] >= gap):
                    rising = level < _RUNGS and gaps[level] < gap
                    rung = level if rising else level - 1
                    there = _advanced(sums, pieces, k, (gaps[rung] - first) / (last - first)) if within else sums
                    if rising:
                        for column in range(5):
                            opened[rung, column] = there[column]
                    else:
                        _close(totals, opened, rung, there)
                    level += 1 if rising else -1
            sums = _advanced(sums, pieces, k, 1.0)
        for rung in range(level):
            _close(totals, opened, rung, sums)
        # As tpr u = 1 + v, E⁺G = ∫ (1 + v) and E⁺G² = 2 ∫ G (1 + v). For the negatives, v replaces 1 + v.
        for rung in range(_RUNGS):
            length, v = totals[rung, _OF_1], totals[rung, _OF_V]
            g, gv = totals[rung, _OF_G], totals[rung, _OF_GV]
            ladders[row, POS_VARIANCES, rung] = (2 * (g + gv) - (length + v) ** 2) / length**2
            ladders[row, _NEG_VARIANCES, rung] = (2 * gv - v * v) / length**2
    return ladders
