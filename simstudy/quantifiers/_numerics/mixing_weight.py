"""The weight in [0, 1] at which a mixture `base + weight * difference` fits best. All objectives are concave."""

import math

from simstudy._utils.jit import helper, summing
from simstudy._utils.types import Array

LIKELIHOOD, HELLINGER, TOPSOE = range(3)
_MAX_STEPS = 200
_LAST_STEP = 1e-5  # of the distance to the nearer end; Newton's method leaves an error of about its square
_NARROWEST_BRACKET = 1e-13


@summing
def _likelihood_slope(base: Array, difference: Array, alpha: float) -> tuple[float, float]:
    """Return the slope in alpha of Σ log(mixture), and minus its second derivative."""
    slope = bend = 0.0
    for i in range(len(base)):
        term = difference[i] / (base[i] + alpha * difference[i])
        slope += term
        bend += term * term
    return slope, bend


@summing
def _affinity_slope(base: Array, difference: Array, roots: Array, alpha: float) -> tuple[float, float]:
    """Return the slope in alpha of 2 Σ roots √mixture, and minus its second derivative.

    The absolute value guards the root against a mixture that rounding has put below 0.
    """
    slope = bend = 0.0
    for i in range(len(base)):
        inverse_root = 1 / math.sqrt(abs(base[i] + alpha * difference[i]))
        term = roots[i] * difference[i] * inverse_root
        slope += term
        bend += term * difference[i] * inverse_root * inverse_root
    return slope, bend / 2


@helper
def _topsoe_slope(base: Array, difference: Array, shares: Array, alpha: float) -> tuple[float, float]:
    """Return the slope in alpha of minus the Topsøe distance from the `shares`, and minus its second derivative.

    The differences sum to 0 over all bins, so a constant can be taken from every log. In this form, a bin with a share
    of 0 adds nothing and may be left out.
    """
    slope = bend = 0.0
    for i in range(len(base)):
        mixture = abs(base[i] + alpha * difference[i])
        slope += difference[i] * math.log1p(shares[i] / mixture)
        bend += difference[i] * difference[i] * shares[i] / (mixture * (mixture + shares[i]))
    return slope, bend


@helper
def best_weight(objective: int, base: Array, difference: Array, target: Array, start: float) -> float:
    """Maximise the likelihood, or come nearest to a `target` histogram: its shares, or for Hellinger their roots.

    Newton's method within a bracket. An end is tried only when a step points past it. The slope is positive at `low`
    and not at `high`; they start outside [0, 1], which marks an end as not yet tried.
    """
    low, high = -1.0, 2.0
    alpha = start
    for _ in range(_MAX_STEPS):
        if objective == HELLINGER:
            slope, bend = _affinity_slope(base, difference, target, alpha)
        elif objective == TOPSOE:
            slope, bend = _topsoe_slope(base, difference, target, alpha)
        else:
            slope, bend = _likelihood_slope(base, difference, alpha)
        if slope == 0 or (alpha == 0 and slope < 0) or (alpha == 1 and slope > 0):
            break
        if slope > 0:
            low = alpha
        else:
            high = alpha
        step = slope / bend
        if abs(step) < _LAST_STEP * min(alpha, 1 - alpha):
            return alpha + step
        proposal = min(max(alpha + step, 0.0), 1.0)
        # Bisect if the step leaves the bracket, or starts at an end, where the slope may be infinite.
        if not (low < proposal < high and 0 < alpha < 1):
            proposal = (max(low, 0.0) + min(high, 1.0)) / 2
        if high - low < _NARROWEST_BRACKET:
            break
        alpha = proposal
    return alpha
