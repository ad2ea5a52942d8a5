"""The bias and the variance, to first order, of the linear methods for many classes.

Each is the test mean of some functions g, one per class. With Vₖ their variances in class k and B the matrix of their
class means, an estimate of p has the mean Bp and the variances Σₖ (pₖ/n + pₖ²/mₖ) Vₖ. An adjusted method has B = I; one
that does not adjust lacks the terms in m. The simplex's edges are left out, near which the true variance is lower.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from simstudy._utils.types import Array
from simstudy.multiclass._linear_methods import OWS, Adjusted, Linear, influences_at
from simstudy.multiclass._posterior_batch import Labelled
from simstudy.quantifiers._runner import Runner
from simstudy.theory._classes import NoTheory

_VECTORS = 64  # that stand for the uniform distribution, where g depends on the shares
_MOST_NUMBERS = 1 << 22  # in a population that is gone through for each of them


class SharesSetting(NamedTuple):
    shares: Array | None  # None if they are uniform on the simplex
    n_test: int
    counts: Array  # of the validation classes
    binomial: bool
    without_replacement: bool


def class_bias_and_variance(runner: Runner, population: Labelled, setting: SharesSetting) -> Array:
    """Return a row each of biases, of variances and of squared biases. Over uniform shares, all three are means."""
    method = runner.quantifier
    # Calibration makes a mean depend on the validation set, which only an adjusted method undoes to first order.
    if not isinstance(method, Linear) or (method.calibrate != "none" and not isinstance(method, Adjusted)):
        raise NoTheory("it is not linear in the test items")
    classes = len(setting.counts)
    if setting.shares is not None:
        return _at(method, population, setting, setting.shares, np.outer(setting.shares, setting.shares))
    depends_on_shares = isinstance(method, OWS) or (isinstance(method, Adjusted) and method.solver == "inverse")
    if not depends_on_shares:
        products = (1 + np.eye(classes)) / (classes * (classes + 1))
        return _at(method, population, setting, np.full(classes, 1 / classes), products)
    if population.posteriors.size > _MOST_NUMBERS:
        raise NoTheory("its average over uniform shares would take too long with so many classes or items")
    return np.mean([_at(method, population, setting, own, np.outer(own, own)) for own in _uniform(classes)], axis=0)


def _at(method: Linear, population: Labelled, setting: SharesSetting, mean: Array, products: Array) -> Array:
    """`mean` and `products` are the first and second moments of the shares."""
    g = influences_at(method, population, mean, setting.n_test, setting.counts)
    if not np.isfinite(g).all():
        raise NoTheory("it cannot tell some classes apart")
    identity, weights = np.eye(len(mean)), mean / setting.n_test
    if isinstance(method, Adjusted):
        means, weights = identity, weights + products.diagonal() / setting.counts
    else:
        means = population.class_means(g)
        if setting.without_replacement:  # an adjusted method loses as much, as its two sets are disjoint
            weights = weights - products.diagonal() / population.counts
    variances = population.class_variances(g) @ weights
    if setting.binomial:
        variances += (means @ (np.diag(mean) - products) @ means.T).diagonal() / setting.n_test
    biases = means - identity
    return np.array([biases @ mean, variances, (biases @ products @ biases.T).diagonal()])


@cache
def _uniform(classes: int) -> Array:
    from scipy.stats import qmc

    exponentials = -np.log(qmc.Sobol(classes, bits=52, rng=0).random(_VECTORS))
    return exponentials / exponentials.sum(axis=1, keepdims=True)
