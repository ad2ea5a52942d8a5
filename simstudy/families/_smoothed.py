"""A smooth population that stands for a file with too few scores for disjoint sets.

Sets that are drawn from the file with replacement share items. A fine histogram recognises those, and so seems to
tell the classes apart far better than it could on new items. So the copy keeps the distribution of all scores
together, and smooths how they divide between the classes.

Each class of m scores gets a normal kernel with the bandwidth 1.06 sd m^(-1/5), and is shrunk back to its variance.
That is done on the scores (for probabilities, their logits) or on their ranks, whichever stays closer to the file. If
most scores are repeated, as after rounding, the copy keeps to the file's values. Real ties stay as they are:

- Probabilities of 0 and 1.
- All values, if there are at most seven, or at most one per 100 scores.
- A value that √N of the file's N scores have, if that is more than its two neighbours have together.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.families._base import Family, Pair

_POINTS = 1 << 18  # that stand for each class, at least
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples fill [0, 1) evenly
# A file keeps all its values if they are grades, or if each has so many scores that its chance errors are small.
_MOST_GRADES, _ENOUGH_PER_VALUE = 7, 100


class Smoothed(Family):
    """Known by many of its quantiles. It lies between them too, unless the scores are `rounded`."""

    _continuous = False  # it may have piles

    def __init__(self, quantiles: Array, rounded: bool, prior: float) -> None:
        self._quantiles, self._rounded, self.prior = quantiles, rounded, prior

    def cdf(self, x: Array) -> Array:
        return np.searchsorted(self._quantiles, x, side="right") / len(self._quantiles)

    def pdf(self, x: Array) -> Array:
        raise InputError("Empirical scores have no density. Use an option other than 'known'.")

    def ppf(self, u: Array) -> Array:
        last = len(self._quantiles) - 1
        places = np.multiply(u, last + 1)
        below = np.minimum(places.astype(np.int64), last)
        scores = self._quantiles[below]
        if self._rounded:
            return scores
        return scores + (places - below) * (self._quantiles[np.minimum(below + 1, last)] - scores)

    def support(self) -> tuple[float, float]:
        return self._quantiles[0], self._quantiles[-1]

    def _draw(self, uniforms: Array) -> Array:
        return self.ppf(uniforms)


def smoothed_classes(pos: Array, neg: Array, prior: float) -> Pair:
    """Take each class's sorted scores. Real ties stay, and rounded scores keep to the values that the file has."""
    values, counts = np.unique(np.r_[pos, neg], return_counts=True)
    unit = values[0] >= 0 and values[-1] <= 1
    is_pile = _are_piles(counts) | (unit & ((values == 0) | (values == 1)))
    piles, values, counts = values[is_pile], values[~is_pile], counts[~is_pile]
    rounded = bool(counts[counts > 1].sum() >= counts.sum() / 2)
    loose = [scores[~np.isin(scores, piles)] for scores in (pos, neg)]
    copies = [math.ceil(_POINTS / len(scores)) for scores in (pos, neg)]
    points = [own.repeat(count) for own, count in zip(loose, copies, strict=True)]
    if len(values) > 1 and all(map(len, loose)):
        places = [values.searchsorted(own) for own in loose]
        # A kernel on the scores' own scale respects a gap between the classes, and one on their ranks any skew.
        scales = special.logit(values) if unit else values, _binormal_scale(places, counts)
        candidates = [_smoothed_levels([scale[own] for own in places], copies) for scale in scales]
        levels = min(candidates, key=lambda own: _distance(own[0], places[0], counts))
        points = [_quantiles(values, counts, own, rounded) for own in levels]
    pos_class, neg_class = (
        Smoothed(np.sort(np.r_[scores[np.isin(scores, piles)].repeat(count), own]), rounded, prior)
        for scores, count, own in zip((pos, neg), copies, points, strict=True)
    )
    return pos_class, neg_class


def _are_piles(counts: Array) -> Array:
    """Say which of the distinct values are real ties, given how many scores each has."""
    if len(counts) <= max(_MOST_GRADES, counts.sum() / _ENOUGH_PER_VALUE):
        return np.ones(len(counts), bool)
    padded = np.pad(counts, 1, "reflect")
    return (counts >= math.sqrt(counts.sum())) & (counts > padded[:-2] + padded[2:])


def _binormal_scale(places: Sequence[Array], counts: Array) -> Array:
    """Return where each distinct value would lie, by its rank, if the classes were normal with the same AUC."""
    pos, neg = places
    below = (neg.searchsorted(pos).sum() + neg.searchsorted(pos, "right").sum()) / 2
    area = (below + 0.5) / (len(pos) * len(neg) + 1)  # kept off 0 and 1
    ideal_pos, ideal_neg = (special.ndtri((np.arange(len(own)) + 0.5) / len(own)) for own in places)
    ideal = np.sort(np.r_[ideal_pos + math.sqrt(2) * special.ndtri(area), ideal_neg])
    return np.add.reduceat(ideal, counts.cumsum() - counts) / counts


def _smoothed_levels(classes: Sequence[Array], copies: Sequence[int]) -> list[Array]:
    """Put many points in the place of each score, and return the share of both classes' points below each."""
    points = [np.sort(_spread(own, count)) for own, count in zip(classes, copies, strict=True)]
    size = sum(map(len, classes))

    def level(at: Array) -> Array:
        ranks = [(own.searchsorted(at) + own.searchsorted(at, "right")) / 2 for own in points]
        return (ranks[0] / copies[0] + ranks[1] / copies[1]) / size

    return [level(own) for own in points]


def _spread(centres: Array, copies: int) -> Array:
    """Lay the points across a normal kernel around each centre, with Silverman's bandwidth."""
    mean, relative_bandwidth = centres.mean(), 1.06 * len(centres) ** -0.2
    noise = special.ndtri(np.arange(1, copies * len(centres) + 1) * _GOLDEN_RATIO % 1)
    deviations = centres.repeat(copies) - mean + relative_bandwidth * centres.std() * noise
    # Back to the scores' own variance, or the classes would overlap more than they do in the file.
    return mean + deviations / math.hypot(1, relative_bandwidth)


def _distance(levels: Array, places: Array, counts: Array) -> float:
    """Return the mean squared distance of a smoothed class's distribution function from that of its scores."""
    smoothed = levels.searchsorted(counts.cumsum() / counts.sum()) / len(levels)
    given = places.searchsorted(np.arange(len(counts)), "right") / len(places)
    return float(np.average((smoothed - given) ** 2, weights=counts))


def _quantiles(values: Array, counts: Array, levels: Array, rounded: bool) -> Array:
    ends = counts.cumsum()
    if rounded:
        return values[ends.searchsorted(levels * ends[-1])]
    middles = ends - counts / 2
    return np.interp(middles[0] + levels * (middles[-1] - middles[0]), middles, values)
