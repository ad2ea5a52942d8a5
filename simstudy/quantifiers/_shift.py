"""A check of the assumption behind every quantifier: that the test scores mix the two validation classes."""

import numpy as np

from simstudy._types import Array

_KOLMOGOROV = 1.63  # the 1% point; fitting the prevalence makes false alarms rarer still


def misfit(pos: Array, neg: Array, test: Array) -> float | None:
    """Return the Kolmogorov distance of sorted test scores from the nearest mixture, if chance cannot explain it."""
    thresholds = np.concatenate([scores[:: -(-len(scores) // 300)] for scores in (pos, neg, test)])
    f_pos, f_neg, f_test = (
        np.r_[scores.searchsorted(thresholds), scores.searchsorted(thresholds, "right")] / len(scores)
        for scores in (pos, neg, test)
    )
    alpha = 0.5
    for reach in (0.5, 0.02, 0.001):  # the distance is convex in alpha
        alphas = np.linspace(alpha - reach, alpha + reach, 51).clip(0, 1)[:, None]
        distances = np.abs(f_test - alphas * f_pos - (1 - alphas) * f_neg).max(axis=1)
        alpha = alphas[distances.argmin(), 0]
    noise = np.sqrt(1 / len(test) + alpha**2 / len(pos) + (1 - alpha) ** 2 / len(neg))
    return float(distances.min()) if distances.min() > _KOLMOGOROV * noise else None
