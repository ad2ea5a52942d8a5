"""A smooth population that stands for a file with too few scores for disjoint sets.

Sets that are drawn from the file with replacement share items. A fine histogram recognises those, and so seems to
tell the classes apart far better than it could on new items.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.families._base import Family, Pair

_POINTS = 1 << 18  # that stand for each class, at least
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples fill [0, 1) evenly
_KNOT_LEVELS = np.sin(np.linspace(0, np.pi / 2, 17)) ** 2  # closer in the tails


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


def smoothed_classes(pos: Array, neg: Array) -> Pair:
    """Take each class's sorted scores. Real ties stay, and rounded scores keep to the values that the file has."""
    values, counts = np.unique(np.r_[pos, neg], return_counts=True)
    size, unit = len(pos) + len(neg), values[0] >= 0 and values[-1] <= 1
    # So few values can be kept that their chance differences between the classes vanish as the file grows.
    is_pile = (counts >= math.sqrt(size)) | (len(values) <= math.sqrt(size))
    if unit:
        is_pile |= (values == 0) | (values == 1)
    others = counts[~is_pile]
    rounded = bool(others[others > 1].sum() >= others.sum() / 2)
    are_kept = [np.isin(scores, values[is_pile]) for scores in (pos, neg)]
    scale = _Scale.of(pos[~are_kept[0]], neg[~are_kept[1]], unit)
    classes = []
    for scores, is_kept in zip((pos, neg), are_kept, strict=True):
        copies, loose = math.ceil(_POINTS / len(scores)), scores[~is_kept]
        points = loose.repeat(copies)
        if len(np.unique(loose)) > 1 and scale:
            points = scale.back(_spread(scale.forward(loose), copies))
        points = np.sort(np.r_[scores[is_kept].repeat(copies), points])
        classes.append(Smoothed(_nearest(values, points) if rounded else points, rounded, len(pos) / size))
    return classes[0], classes[1]


class _Scale(NamedTuple):
    """A rising map, linear between knots, after which both classes are about normal.

    On skewed scores or long tails, a kernel of one width would spill each class into the other.
    """

    knots: Array  # scores or, for probabilities, their logits
    normal: Array  # where two normal classes with the same AUC have those quantiles
    unit: bool

    @classmethod
    def of(cls, pos: Array, neg: Array, unit: bool) -> "_Scale | None":
        """Take sorted scores. Return None unless they differ."""
        scores = special.logit(np.r_[pos, neg]) if unit else np.r_[pos, neg]
        if len(np.unique(scores)) < 2:
            return None
        below = neg.searchsorted(pos).sum() + neg.searchsorted(pos, "right").sum()
        area = (below / 2 + 0.5) / (len(pos) * len(neg) + 1)  # kept off 0 and 1
        ideal_pos, ideal_neg = (special.ndtri((np.arange(len(own)) + 0.5) / len(own)) for own in (pos, neg))
        ideal = np.r_[ideal_pos + math.sqrt(2) * special.ndtri(area), ideal_neg]
        knots, places = np.unique(np.quantile(scores, _KNOT_LEVELS), return_index=True)
        return cls(knots, np.quantile(ideal, _KNOT_LEVELS)[places], unit)

    def forward(self, scores: Array) -> Array:
        return np.interp(special.logit(scores) if self.unit else scores, self.knots, self.normal)

    def back(self, points: Array) -> Array:
        """Past the ends, go on with the mean slope."""
        beyond = points - points.clip(self.normal[0], self.normal[-1])
        slope = np.ptp(self.knots) / (np.ptp(self.normal) or 1)
        scores = np.interp(points, self.normal, self.knots) + slope * beyond
        return special.expit(scores) if self.unit else scores


def _spread(centres: Array, copies: int) -> Array:
    """Put many points across a normal kernel around each centre, with Silverman's bandwidth."""
    mean, relative_bandwidth = centres.mean(), 1.06 * len(centres) ** -0.2
    noise = special.ndtri(np.arange(1, copies * len(centres) + 1) * _GOLDEN_RATIO % 1)
    deviations = centres.repeat(copies) - mean + relative_bandwidth * centres.std() * noise
    # Back to the scores' own variance, or the classes would overlap more than they do in the file.
    return mean + deviations / math.hypot(1, relative_bandwidth)


def _nearest(values: Array, points: Array) -> Array:
    return values[np.searchsorted((values[1:] + values[:-1]) / 2, points)]
