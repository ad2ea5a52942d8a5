"""The prior under which scores are posteriors, as far as labelled scores tell it. For any number of classes."""

import numpy as np
from scipy import special

from simstudy._utils.types import Array
from simstudy.quantifiers._numerics.logistic import EDGE

ESTIMATE = "estimate"  # stands for a prior that is not known

_MOST_STEPS = 200
_SETTLED = 1e-13  # in each class's mean posterior
_DAMPING = 1e-14
_FALSE_ALARMS = 0.001
_MATERIAL = 0.01  # in a class's mean posterior


def estimated_prior(posteriors: Array, shares: Array) -> Array:
    """Return the prior at which SLD gives these `shares` on these posteriors, which lie by row, class and item.

    That is the fit of softmax(log s + b), by Newton's method. Each row stops by itself, whatever the others do.
    """
    held = np.maximum(posteriors, EDGE)  # or hard predictions would have no solution
    classes = np.arange(len(shares))
    biases, rows = np.zeros(held.shape[:2]), np.arange(len(held))
    for _ in range(_MOST_STEPS):
        fitted = _reweighted(held[rows], special.softmax(biases[rows], axis=1))
        means = fitted.mean(axis=2)
        is_open = np.abs(shares - means).max(axis=1) > _SETTLED
        rows, fitted, means = rows[is_open], fitted[is_open], means[is_open]
        if not len(rows):
            break
        # The 1 holds the biases' sum, which the softmax ignores.
        hessians = 1 - np.array([np.einsum("ki,ji->kj", own, own) for own in fitted]) / fitted.shape[2]
        hessians[:, classes, classes] += means + _DAMPING
        steps = np.linalg.solve(hessians, (shares - means)[..., None])[..., 0]
        reach = np.ptp(steps, axis=1, keepdims=True)
        biases[rows] += steps * np.log1p(reach) / reach  # so short a step always lowers the log loss
    prior = np.maximum(special.softmax(np.log(shares) - biases, axis=1), EDGE)
    return prior / prior.sum(axis=1, keepdims=True)


def _reweighted(posteriors: Array, weights: Array) -> Array:
    weighted = posteriors * weights[..., None]
    return weighted / weighted.sum(axis=-2, keepdims=True)


def refutes_prior(posteriors: Array, counts: Array, prior: Array) -> bool:
    """Say whether labelled scores are clearly no posteriors under a prior. They lie by class and item.

    If they are, and are moved to the labelled shares, each class's mean posterior is its share.
    """
    shares = counts / counts.sum()
    moved = _reweighted(posteriors, shares / prior)
    of_labels = np.split(moved, counts.cumsum()[:-1], axis=1)
    observed = sum(own.var(axis=1) * own.shape[1] for own in of_labels)
    if_calibrated = (moved * (1 - moved)).sum(axis=1)
    errors = np.sqrt(np.maximum(observed, if_calibrated) + 1) / counts.sum()  # with one error that was not seen
    z = -special.ndtri(_FALSE_ALARMS / 2 / len(counts))
    return bool((np.abs(moved.mean(axis=1) - shares) > np.maximum(z * errors, _MATERIAL)).any())
