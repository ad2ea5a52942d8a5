"""Signs that an estimate should not be trusted, worded once for the library and for ``quantify``."""

import math
from typing import NamedTuple

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._common.inputs import area_under_curve

_REFUTED = "The labels show that the scores are not posteriors under the labelled items' class shares"
WRONG_PRIOR = f"{_REFUTED}, so SLD is biased. Give it the classifier's prior, or prior='estimate', or calibrate='bcts'."
ESTIMATED_PRIOR = f"{_REFUTED}, so the prior is estimated from them."
_KOLMOGOROV = 1.63  # the 1% point; fitting the prevalence makes false alarms rarer still
_SLIVER = 0.1  # of an interval's half-width
_LEAST_ITEMS = 20  # fewer may all lie above 0.5 by chance
_TOO_MANY_WITHOUT_ERROR = 200
_TOO_MANY_NEAR_THE_CUT = 10
_MOST_THRESHOLDS = 300  # per sample, at which the distribution functions are compared


class Unsmoothed(NamedTuple):
    """What an estimate would be without smoothing, and how to get that."""

    value: Array
    standard_error: Array
    advice: str
    cause: str = "Smoothing"


def about_validation(pos: Array, neg: Array) -> str | None:
    """Name what looks wrong with the sorted scores of the two classes."""
    area = area_under_curve(pos, neg)
    if _like_confidences(pos, neg, area):
        return (
            f"No validation score is below 0.5 (AUC {area:.2f}), so the score may be the confidence in the predicted "
            "class. If so, give the probability of the positive class: 1 - score where the prediction is negative."
        )
    if area < 0.5:
        return f"The scores are worse than chance (AUC {area:.2f}). Check their direction, and pos_label."
    if neg[-1] < pos[0] and _too_clean(pos, neg):
        return (
            f"The labels follow from the scores exactly: all above {neg[-1]:.3g} are positive. Unless the "
            "classifier is perfect, they are its predictions rather than the truth, or it was trained on these items."
        )
    return None


def _like_confidences(pos: Array, neg: Array, area: float) -> bool:
    """Say whether the scores look like the probability of the predicted class, which is never below 0.5."""
    lowest, highest = min(pos[0], neg[0]), max(pos[-1], neg[-1])
    if lowest < 0.5 or highest > 1 or len(pos) + len(neg) < _LEAST_ITEMS:
        return False
    # Similarities may lie above 0.5 too. But they stay well above it, and part the classes.
    return area < (0.9 if lowest < 0.6 else 0.65)


def _too_clean(pos: Array, neg: Array) -> bool:
    """A good classifier can part a small sample, but hardly a large one, or one with many scores near the cut."""
    cut = (pos[0] + neg[-1]) / 2
    between_medians = pos[len(pos) // 2] - neg[len(neg) // 2]
    reach = between_medians / 8
    near = pos.searchsorted(cut + reach) + len(neg) - neg.searchsorted(cut - reach)
    return len(pos) + len(neg) >= _TOO_MANY_WITHOUT_ERROR or near >= _TOO_MANY_NEAR_THE_CUT


def about_smoothing(values: Array, unsmoothed: Unsmoothed, clip: bool) -> list[str]:
    """Return a message for each row whose estimate smoothing has moved by more than its standard error."""
    smooth, steps = values, unsmoothed.value
    if clip:
        smooth, steps = smooth.clip(0, 1), steps.clip(0, 1)
    errors = np.broadcast_to(unsmoothed.standard_error, smooth.shape)
    return [
        f"{unsmoothed.cause} moves the estimate from {steps[row]:.3f} to {smooth[row]:.3f}, by more than its standard "
        f"error ({errors[row]:.3f}), as on tied or piled scores. {unsmoothed.advice}"
        for row in np.flatnonzero(np.abs(smooth - steps) > errors)
    ]


def about_interval(low: float, high: float, centre: float, like: str) -> str | None:
    """Explain an unclipped interval that would look very exact: it has no width, or hardly any within [0, 1].

    Its `centre` is the estimate that it was built around. It may reach much further on one side.
    """
    if low == high:
        return f"The interval has no width: both ends are {low:.3f}. No sample can give a share so exactly."
    is_below, is_above = high <= _SLIVER * (high - centre), 1 - low <= _SLIVER * (centre - low)
    if not (is_below or is_above):
        return None
    side, count = ("below 0", "fewer") if is_below else ("above 1", "more")
    extent = "" if high <= 0 or low >= 1 else " for the most part"
    return (
        f"The interval lies {side}{extent} (around {centre:.3f} before clipping): {count} test items look "
        f"{like} than the validation error rates lead one to expect. Those rates may not hold for this test set."
    )


def about_shift(pos: Array, neg: Array, test: Array, sizes: Array | None = None) -> str | None:
    """Check the assumption behind every quantifier: that the sorted test scores mix the two validation classes."""
    distance = misfit(pos, neg, test, sizes)
    if distance:
        return (
            f"fits no mixture of the two classes (distance {distance:.3f}), so prior shift does not hold. "
            "Do not trust its estimates."
        )
    return None


def misfit(pos: Array, neg: Array, test: Array, sizes: Array | None = None) -> float | None:
    """Return the Kolmogorov distance of sorted test scores from the nearest mixture, if chance cannot explain it.

    `sizes` are the three samples' effective ones, if they have weights or clusters.
    """
    samples = pos, neg, test
    thresholds = np.concatenate([scores[:: math.ceil(len(scores) / _MOST_THRESHOLDS)] for scores in samples])
    f_pos, f_neg, f_test = (_shares_on_both_sides(scores, thresholds) for scores in samples)
    alpha = 0.5
    for reach in (0.5, 0.02, 0.001):  # the distance is convex in alpha, so each grid can close in on the last's best
        alphas = np.linspace(alpha - reach, alpha + reach, 51).clip(0, 1)[:, None]
        distances = np.abs(f_test - alphas * f_pos - (1 - alphas) * f_neg).max(axis=1)
        alpha = alphas[distances.argmin(), 0]
    n_pos, n_neg, n_test = map(len, samples) if sizes is None else sizes
    noise = np.sqrt(1 / n_test + alpha**2 / n_pos + (1 - alpha) ** 2 / n_neg)
    return float(distances.min()) if distances.min() > _KOLMOGOROV * noise else None


def _shares_on_both_sides(scores: Array, thresholds: Array) -> Array:
    """Return the distribution function of sorted scores just below each threshold, and then at each."""
    return np.r_[scores.searchsorted(thresholds), scores.searchsorted(thresholds, "right")] / len(scores)
