"""The prior under which scores are posteriors, as far as labelled scores tell it. For any number of classes."""

import numpy as np
from scipy import special

from simstudy._utils.errors import is_number
from simstudy._utils.types import Array
from simstudy.families import Empirical
from simstudy.families._base import Pair, on_unit_interval
from simstudy.families._operations import scores_of, unwrapped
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
    """Say whether labelled scores are clearly no posteriors under a prior.

    They lie by class and item, in order of label. If they are, and are moved to the labelled shares, each class's mean
    posterior is its share.
    """
    shares = counts / counts.sum()
    moved = _reweighted(posteriors, shares / prior)
    of_labels = np.split(moved, counts.cumsum()[:-1], axis=1)
    observed = sum(own.var(axis=1) * own.shape[1] for own in of_labels)
    if_calibrated = (moved * (1 - moved)).sum(axis=1)
    errors = np.sqrt(np.maximum(observed, if_calibrated) + 1) / counts.sum()  # with one error that was not seen
    z = -special.ndtri(_FALSE_ALARMS / 2 / len(counts))
    return bool((np.abs(moved.mean(axis=1) - shares) > np.maximum(z * errors, _MATERIAL)).any())


def prior_of_file(posteriors: Array, counts: Array) -> Array:
    """Return a file's class shares, unless its labels refute them, as when it has a fixed number of each class."""
    shares = counts / counts.sum()
    return estimated_prior(posteriors[None], shares)[0] if refutes_prior(posteriors, counts, shares) else shares


def prior_of(classes: Pair) -> float:
    """Return the prevalence under which two classes' scores are taken to be posteriors."""
    if all(isinstance(own, Empirical) for own in classes):
        pos, neg = map(scores_of, classes)
        if not on_unit_interval(*classes):
            return len(pos) / (len(pos) + len(neg))
        return float(prior_of_file(of_both_classes(pos, neg), np.array([len(pos), len(neg)]))[0])
    declared, other = (getattr(unwrapped(own), "prior", 0.5) for own in classes)
    return float(declared) if is_number(declared) and is_number(other) and 0 < declared == other < 1 else 0.5


def of_both_classes(pos: Array, neg: Array) -> Array:
    """Turn the scores of two classes into posteriors by class and item, the positives first. Rows stay in front."""
    scores = np.concatenate([pos, neg], axis=-1)
    return np.stack([scores, 1 - scores], axis=-2)
