"""True and false positive rates, from the validation scores or from the truth."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.families import Beta, Family, LogitNormal, Normal, SkewNormal, Uniform
from simstudy.families._base import Parametric
from simstudy.families._operations import fit_rows, is_continuous, scores_of
from simstudy.quantifiers._batch import Batch, Same, Validation, shared
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._numerics.curves import Curves, family_curves, step_curves
from simstudy.quantifiers._numerics.ranks import row_ranks, write_ranks
from simstudy.quantifiers._numerics.smoothing import Smoothing, bandwidths, kernel_curves

FITTED: dict[str, type[Parametric]] = {
    "beta": Beta,
    "logitnormal": LogitNormal,
    "normal": Normal,
    "skewnormal": SkewNormal,
    "uniform": Uniform,
}
ROUNDING = 1e-12  # gaps between curves that differ by less are equal
TRUE_CURVE_TOLERANCE = 1e-7
_FITTED_CURVE_TOLERANCE = 1e-5  # looser, as each replication tabulates its own
_NONE_FAILED = np.zeros(1, dtype=bool)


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
        return min_gap + ROUNDING if self.scale == 1 else _whole_part(min_gap, self.scale)


@lru_cache(maxsize=256)
def _whole_part(share: float, scale: float) -> float:
    return float(math.floor(Fraction(repr(float(share))) * int(scale)))


@shared
def class_models(validation: Validation, name: str) -> tuple[Family, Family, Array]:
    """Return the true or the fitted classes, and the rows in which they exist."""
    if name == "known":
        assert validation.known is not None
        return *validation.known, ~_NONE_FAILED
    pos, pos_fitted = fit_rows(FITTED[name], validation.pos)
    neg, neg_fitted = fit_rows(FITTED[name], validation.neg)
    return pos, neg, pos_fitted & neg_fitted


def fit_failed(validation: Validation, model: RateModel) -> Array:
    if model.name not in FITTED:
        return _NONE_FAILED
    _, _, fitted = class_models(validation, model.name)
    return ~fitted


@shared
def class_bandwidths(validation: Validation, smoothing: Smoothing) -> tuple[Array, Array]:
    return bandwidths(validation.pos, smoothing), bandwidths(validation.neg, smoothing)


@lru_cache(maxsize=64)
def _true_curve(identity: Same) -> Curves:
    family = identity.thing
    if not is_continuous(family):
        return step_curves(scores_of(family)[None])
    return family_curves(family, TRUE_CURVE_TOLERANCE)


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
        return _true_curve(Same(pos)), _true_curve(Same(neg))
    return family_curves(pos, _FITTED_CURVE_TOLERANCE), family_curves(neg, _FITTED_CURVE_TOLERANCE)


@shared
def count_widths(batch: Batch, smoothing: Smoothing) -> Array:
    return bandwidths(batch.test, smoothing)


@shared
def count_curves(batch: Batch, smoothing: Smoothing | None) -> Curves:
    """Return the curves of the test scores."""
    if smoothing is None:
        return step_curves(batch.test)
    return kernel_curves(batch.test, count_widths(batch, smoothing), smoothing)


def share_at_least(samples: Array, threshold: float | Array) -> Array:
    """Return the share of each sorted row that is at or above a threshold, which may be the row's own."""
    below = row_ranks(samples, np.array(threshold, dtype=float).reshape(-1, 1))[:, 0]
    return (samples.shape[1] - below) / samples.shape[1]


@shared
def _pooled(validation: Validation) -> Array:
    return np.sort(np.hstack([validation.pos, validation.neg]))


def mid_ranks(validation: Validation, scores: Array) -> Array:
    """Rank sorted scores among all validation scores, in (0, 1). Past the ends they rank as the outermost."""
    pooled = _pooled(validation)
    size = pooled.shape[1]
    below = row_ranks(pooled, scores)
    at_most = row_ranks(pooled, np.nextafter(scores, np.inf))
    return (below + at_most).clip(1, 2 * size - 1) / (2 * size)


def adjusted(count: Array, tpr: Array, fpr: Array) -> Estimates:
    gap = tpr - fpr
    return Estimates.of((count - fpr) / np.where(gap == 0, np.nan, gap), Status.ZERO_GAP)


def _has_continuous_classes(validation: Validation, model: RateModel) -> bool:
    if model.smoothing is not None:
        return False
    pos, neg, _ = class_models(validation, model.name)
    return is_continuous(pos) and is_continuous(neg)


@shared
def rates_at(validation: Validation, model: RateModel, threshold: float) -> tuple[Array, Array]:
    """Return tpr and fpr at one threshold. Equal empirical rates are equal floats, as division rounds correctly."""
    if model.name == "empirical":
        return share_at_least(validation.pos, threshold), share_at_least(validation.neg, threshold)
    at = np.full((1, 1), float(threshold))
    if _has_continuous_classes(validation, model):
        pos, neg, _ = class_models(validation, model.name)
        tpr, fpr = 1 - pos.cdf(at)[:, 0], 1 - neg.cdf(at)[:, 0]
    else:
        tpr, fpr = (curves.at(at)[:, 0] for curves in rate_curves(validation, model))
    return np.where(np.abs(tpr - fpr) > ROUNDING, tpr, fpr), fpr


@shared
def rate_table(validation: Validation, model: RateModel) -> RateTable:
    if model.name == "empirical":
        scale = float(validation.pos.shape[1] * validation.neg.shape[1])
        columns, count = _merge_classes(validation.pos, validation.neg)
        return RateTable(thresholds=columns[0], count=count, tpr=columns[1], fpr=columns[2], scale=scale)
    table = rate_table(validation, EMPIRICAL)
    padding = np.isinf(table.thresholds)
    finite = np.minimum(table.thresholds, validation.range[1])
    tpr, fpr = (np.where(padding, 0, curves.at(finite)) for curves in rate_curves(validation, model))
    return RateTable(table.thresholds, table.count, tpr, fpr, 1.0)


@shared
def curves_stray(validation: Validation, model: RateModel) -> bool:
    """Say whether a smooth curve lies farther from its class's step curve than a continuous sample's would."""
    steps, smooth = rate_table(validation, EMPIRICAL), rate_table(validation, model)
    pairs = (steps.tpr, smooth.tpr, validation.pos), (steps.fpr, smooth.fpr, validation.neg)
    return any(np.abs(step / steps.scale - curve).max() > scores.shape[1] ** -0.5 for step, curve, scores in pairs)


@kernel
def _merge_classes(pos: Array, neg: Array) -> tuple[Array, Array]:
    """Return the thresholds, tprs and fprs of the empirical `RateTable`, and each row's count.

    The ranks tell in advance which places of the merged scores hold a positive, so the merge never waits for a
    comparison. Before place k lie i positives and k - i negatives. At the first of a run of ties, those are just the
    scores below the threshold.
    """
    rows, n_pos = pos.shape
    n_neg = neg.shape[1]
    columns = np.empty((3, rows, n_pos + n_neg + 1))  # every row ends in padding
    count = np.empty(rows, np.int64)
    ranks, positive = np.empty(n_pos, np.uint32), np.empty(n_pos + n_neg, np.uint8)
    for row in range(rows):
        p, n = pos[row], neg[row]
        thresholds, tpr, fpr = columns[0, row], columns[1, row], columns[2, row]
        write_ranks(n, p, ranks)
        positive[:] = 0
        for i in range(n_pos):
            positive[np.uint64(i + ranks[i])] = 1
        i, used, previous = 0, np.uint64(0), -np.inf
        for k in range(n_pos + n_neg):
            a, b = p[np.uint64(min(i, n_pos - 1))], n[np.uint64(min(k - i, n_neg - 1))]
            if i < n_pos and k - i < n_neg:
                score = min(a, b)
            elif i < n_pos:
                score = a
            else:
                score = b
            thresholds[used], tpr[used], fpr[used] = score, (n_pos - i) * n_neg, (n_neg - k + i) * n_pos
            used += np.uint64(score > previous)  # a repeat is overwritten by the next score
            previous = score
            i += int(np.int64(positive[k]))
        count[row] = used
        thresholds[used:], tpr[used:], fpr[used:] = np.inf, 0.0, 0.0
    return columns, count
