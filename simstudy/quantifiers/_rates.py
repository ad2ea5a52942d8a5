"""True and false positive rates, from the validation scores or from the truth."""

from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simstudy._jit import kernel
from simstudy._types import Array
from simstudy.families import Beta, Empirical, Family, LogitNormal, Normal, SkewNormal, Uniform
from simstudy.families._base import Parametric
from simstudy.quantifiers._batch import Validation, shared
from simstudy.quantifiers._curves import Curves, family_curves, step_curves
from simstudy.quantifiers._ranks import row_ranks
from simstudy.quantifiers._smoothing import Smoothing, bandwidths, kernel_curves
from simstudy.quantifiers._status import Estimates, Status

FITTED: dict[str, type[Parametric]] = {
    "beta": Beta,
    "logitnormal": LogitNormal,
    "normal": Normal,
    "skewnormal": SkewNormal,
    "uniform": Uniform,
}
ROUNDING = 1e-12  # gaps between curves that differ by less are equal
_ALL_FITTED = np.ones(1, dtype=bool)


class RateModel(NamedTuple):
    """The `rates` option, with the smoothing if it is ``"kernel"``."""

    name: str
    smoothing: Smoothing | None = None


EMPIRICAL = RateModel("empirical")


class RateTable(NamedTuple):
    """Rates at each row's `count` distinct validation scores, in units of 1 / `scale`.

    Empirical rates are whole numbers in these units, so that they compare exactly. Rows are padded with an infinite
    threshold and rates of 0.
    """

    thresholds: Array
    count: Array  # type: ignore[assignment]
    tpr: Array
    fpr: Array
    scale: float

    def limit(self, min_gap: float) -> float:
        """Return the number that a gap in these units must exceed, to be above `min_gap` as it was typed."""
        if self.scale == 1:
            return min_gap + ROUNDING
        numerator, denominator = Decimal(repr(float(min_gap))).as_integer_ratio()
        return float(numerator * int(self.scale) // denominator)


@shared
def class_models(validation: Validation, name: str) -> tuple[Family, Family, Array]:
    """Return the true or the fitted classes, and the rows in which they exist."""
    if name == "known":
        assert validation.known is not None
        return *validation.known, _ALL_FITTED
    (pos, pos_fitted), (neg, neg_fitted) = FITTED[name]._fit(validation.pos), FITTED[name]._fit(validation.neg)
    return pos, neg, pos_fitted & neg_fitted


def fit_failed(validation: Validation, model: RateModel) -> Array:
    return ~(class_models(validation, model.name)[2] if model.name in FITTED else _ALL_FITTED)


@shared
def class_bandwidths(validation: Validation, smoothing: Smoothing) -> tuple[Array, Array]:
    return bandwidths(validation.pos, smoothing), bandwidths(validation.neg, smoothing)


@lru_cache(maxsize=64)
def _true_curve(identity: "_Same") -> Curves:
    family = identity.family
    return step_curves(family._scores[None]) if isinstance(family, Empirical) else family_curves(family, 1e-7)


class _Same:
    """A cache key that compares by identity, since a user's family need not be hashable."""

    def __init__(self, family: Family) -> None:
        self.family = family

    def __hash__(self) -> int:
        return id(self.family)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.family is self.family


@shared
def rate_curves(validation: Validation, model: RateModel) -> tuple[Curves, Curves]:
    """Return the curves of tpr and of fpr."""
    if model.name == "empirical":
        return step_curves(validation.pos), step_curves(validation.neg)
    if model.smoothing is not None:
        pos_width, neg_width = class_bandwidths(validation, model.smoothing)
        return (
            kernel_curves(validation.pos, pos_width, model.smoothing),
            kernel_curves(validation.neg, neg_width, model.smoothing),
        )
    pos, neg, _ = class_models(validation, model.name)
    if model.name == "known":
        return _true_curve(_Same(pos)), _true_curve(_Same(neg))
    return family_curves(pos, 1e-5), family_curves(neg, 1e-5)


def share_at_least(samples: Array, threshold: float | Array) -> Array:
    """Return the share of each sorted row that is at or above a threshold, which may be the row's own."""
    below = row_ranks(samples, np.array(threshold, dtype=float).reshape(-1, 1))[:, 0]
    return (samples.shape[1] - below) / samples.shape[1]


def adjusted(count: Array, tpr: Array, fpr: Array) -> Estimates:
    gap = tpr - fpr
    return Estimates.of((count - fpr) / np.where(gap == 0, np.nan, gap), Status.ZERO_GAP)


@shared
def rates_at(validation: Validation, model: RateModel, threshold: float) -> tuple[Array, Array]:
    """Return tpr and fpr at one threshold. Equal empirical rates are equal floats, as division rounds correctly."""
    if model.name == "empirical":
        return share_at_least(validation.pos, threshold), share_at_least(validation.neg, threshold)
    at = np.full((1, 1), float(threshold))
    if model.smoothing is None and all(family._continuous for family in class_models(validation, model.name)[:2]):
        tpr, fpr = (1 - family.cdf(at)[:, 0] for family in class_models(validation, model.name)[:2])
    else:
        tpr, fpr = (curves.at(at)[:, 0] for curves in rate_curves(validation, model))
    return np.where(np.abs(tpr - fpr) > ROUNDING, tpr, fpr), fpr


@shared
def rate_table(validation: Validation, model: RateModel) -> RateTable:
    if model.name == "empirical":
        scale = float(validation.pos.shape[1] * validation.neg.shape[1])
        thresholds, count, tpr, fpr = _merge_classes(validation.pos, validation.neg)
        return RateTable(thresholds, count, tpr, fpr, scale)
    table = rate_table(validation, EMPIRICAL)
    padding = np.isinf(table.thresholds)
    finite = np.where(padding, np.maximum(validation.pos[:, -1:], validation.neg[:, -1:]), table.thresholds)
    tpr, fpr = (np.where(padding, 0, curves.at(finite)) for curves in rate_curves(validation, model))
    return RateTable(table.thresholds, table.count, tpr, fpr, 1.0)


@kernel
def _merge_classes(pos: Array, neg: Array) -> tuple[Array, Array, Array, Array]:
    (rows, n_pos), n_neg = pos.shape, neg.shape[1]
    shape = (rows, n_pos + n_neg + 1)
    thresholds, count, tpr, fpr = np.empty(shape), np.empty(rows, np.int64), np.empty(shape), np.empty(shape)
    for row in range(rows):
        i = j = used = 0
        previous = -np.inf
        for _ in range(n_pos + n_neg):
            a = pos[row, np.uint64(i)] if i < n_pos else np.inf
            b = neg[row, np.uint64(j)] if j < n_neg else np.inf
            score, slot = min(a, b), np.uint64(used)
            thresholds[row, slot], tpr[row, slot], fpr[row, slot] = score, (n_pos - i) * n_neg, (n_neg - j) * n_pos
            used += score > previous  # a repeat is overwritten by the next score
            previous, i, j = score, i + (a <= b), j + (a > b)
        count[row] = used
        for k in range(used, shape[1]):
            thresholds[row, k], tpr[row, k], fpr[row, k] = np.inf, 0.0, 0.0
    return thresholds, count, tpr, fpr
