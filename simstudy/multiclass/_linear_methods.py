"""Quantifiers that take the test mean q of some features of the posteriors, and may adjust it.

Column k of M is the features' mean in validation class k, so under prior shift q is near Mp.
"""

from collections.abc import Callable

import numpy as np

from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy._utils.errors import one_of
from simstudy._utils.types import Array
from simstudy.multiclass._adjusting import (
    influences_of,
    optimal_estimates,
    optimal_features,
    optimal_influences,
    solved,
)
from simstudy.multiclass._calibration import scaled_validation
from simstudy.multiclass._class_intervals import Influences
from simstudy.multiclass._many_classes import Calibrated
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch, share_estimates
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import shared
from simstudy.quantifiers._common.status import Estimates, Status

FeatureMap = Callable[[Array, Labelled], Array]  # posteriors to features of the same shape, which lie in [0, 1]


def _as_they_are(posteriors: Array, validation: Labelled) -> Array:
    return posteriors


def _largest(posteriors: Array, validation: Labelled) -> Array:
    """A tie goes to the first class."""
    return (posteriors.argmax(axis=1)[:, None] == np.arange(posteriors.shape[1])[:, None]).astype(float)


def _above_shares(posteriors: Array, validation: Labelled) -> Array:
    return (posteriors >= validation.shares[:, None]).astype(float)


@shared
def _class_matrices(validation: Labelled, features: FeatureMap) -> Array:
    return validation.class_means(features(validation.posteriors, validation))


@shared
def _test_means(batch: PosteriorBatch, features: FeatureMap) -> Array:
    return batch.test_means(features(batch.test, batch.validation))


class Linear(Calibrated):
    """Its features are a fixed function of each item's posteriors."""

    _features: "staticmethod[[Array, Labelled], Array]"
    _takes_surveys = True

    def _influences_at(self, validation: Labelled, shares: Array, n_test: int, counts: Array) -> Array:
        """Return what each item of a large calibrated set adds to the estimate, in a study with these sizes."""
        return self._features(validation.posteriors, validation)

    def _estimate_calibrated(self, batch: PosteriorBatch) -> Estimates:
        return share_estimates(_test_means(batch, self._features), Status.NO_VALUE)

    def _influences(self, batch: PosteriorBatch) -> Influences:
        """CC and PCC get those of the methods that adjust them."""
        batch = self._calibrated(batch)
        validation = batch.validation
        features, test_features = (self._features(own, validation) for own in (validation.posteriors, batch.test))
        return influences_of(batch, features, test_features, self._solver)

    @property
    def _solver(self) -> str:
        return "simplex"

    def _needs_all_classes(self, validation: Labelled) -> bool:
        return self.calibrate != "none"


@options
class CC(Linear):
    """Classify and count: the share of the items whose largest posterior is each class's. Biased under shift.

    A tie goes to the first class.

    Parameters
    ----------
    calibrate : {"none", "bcts"}
        "bcts" (bias-corrected temperature scaling) replaces the posteriors s by softmax(a log s + b), with the a and b
        that give the validation set the least log loss.

    References
    ----------
    Forman, G. (2008). Quantifying counts and costs via classification. Data Mining and Knowledge Discovery, 17(2),
    164-206.

    Alexandari, A., Kundaje, A. and Shrikumar, A. (2020). Maximum likelihood with bias-corrected calibration is
    hard-to-beat at label shift adaptation. ICML, PMLR 119, 222-232.

    Examples
    --------
    >>> from simstudy.multiclass import CC
    >>> a, b, c = [0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.2, 0.2, 0.6]
    >>> CC().fit_scores([a, b, c], ["a", "b", "c"]).aggregate([a, a, b, c]).tolist()
    [0.5, 0.25, 0.25]
    """

    description = Description("Classify and Count", [citations.FORMAN_2008])

    _features = staticmethod(_largest)


@options
class PCC(Linear):
    """Probabilistic classify and count: the mean posterior. Biased under shift. It takes the options of `CC`.

    References
    ----------
    Bella, A., Ferri, C., Hernández-Orallo, J. and Ramírez-Quintana, M. J. (2010). Quantification via probability
    estimators. IEEE International Conference on Data Mining, 737-742.

    Examples
    --------
    >>> from simstudy.multiclass import PCC
    >>> a, b, c = [0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.2, 0.2, 0.6]
    >>> PCC().fit_scores([a, b, c], ["a", "b", "c"]).aggregate([a, a, b, c]).round(3).tolist()
    [0.525, 0.25, 0.225]
    """

    description = Description("Probabilistic Classify and Count", [citations.BELLA_2010])

    _features = staticmethod(_as_they_are)

    def _needs_unit(self, unit: bool) -> bool:
        return self.calibrate == "none"


@options
class Adjusted(Linear):
    """Finds the shares p for which Mp is q, or as near to it as shares can be."""

    solver: str = "simplex"

    def _check_options(self) -> None:
        super()._check_options()
        one_of("solver", self.solver, ("simplex", "inverse"))

    def _needs_all_classes(self, validation: Labelled) -> bool:
        return True

    def _estimate_calibrated(self, batch: PosteriorBatch) -> Estimates:
        features = self._features
        return solved(_class_matrices(batch.validation, features), _test_means(batch, features), self.solver)

    @property
    def _solver(self) -> str:
        return self.solver

    def _influences_at(self, validation: Labelled, shares: Array, n_test: int, counts: Array) -> Array:
        features = self._features_at(validation, shares, n_test, counts)
        of_mixture = (validation.class_means(features) * shares).sum(axis=2, keepdims=True)
        return influences_of(PosteriorBatch(validation, of_mixture), features, of_mixture, self.solver).validation

    def _features_at(self, validation: Labelled, shares: Array, n_test: int, counts: Array) -> Array:
        return self._features(validation.posteriors, validation)


@options
class ACC(Adjusted):
    """The adjusted count: the shares that best explain `CC`'s counts, given each validation class's counts.

    Parameters
    ----------
    solver : {"simplex", "inverse"}
        "simplex" finds the vector of shares with the least squared error. "inverse" solves the linear equations, sets
        negative shares to 0, and rescales the rest.
    calibrate
        As for `CC`.

    References
    ----------
    Forman, G. (2008). Quantifying counts and costs via classification. Data Mining and Knowledge Discovery, 17(2),
    164-206.

    Examples
    --------
    Half of class b is taken for class a:

    >>> from simstudy.multiclass import ACC
    >>> a, b, c = [0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.2, 0.2, 0.6]
    >>> ACC().fit_scores([a, a, b, c], ["a", "b", "b", "c"]).aggregate([a, a, b, c]).round(3).tolist()
    [0.25, 0.5, 0.25]
    """

    description = Description("Adjusted Classify and Count", [citations.FORMAN_2008])

    _features = staticmethod(_largest)


@options
class PACC(Adjusted):
    """The shares that best explain the mean posterior, given each class's. It takes the options of `ACC`.

    References
    ----------
    Bella, A., Ferri, C., Hernández-Orallo, J. and Ramírez-Quintana, M. J. (2010). Quantification via probability
    estimators. IEEE International Conference on Data Mining, 737-742.

    Examples
    --------
    >>> from simstudy.multiclass import PACC
    >>> a, b, c = [0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.2, 0.2, 0.6]
    >>> PACC().fit_scores([a, b, c], ["a", "b", "c"]).aggregate([a, a, b, c]).round(3).tolist()
    [0.5, 0.25, 0.25]
    """

    description = Description("Probabilistic Adjusted Count", [citations.BELLA_2010])

    _features = staticmethod(_as_they_are)


@options
class FM(Adjusted):
    """Friedman's method: `ACC` on how often each posterior reaches its class's validation share.

    It takes the options of `ACC`.

    References
    ----------
    Friedman, J. H. (2015). Detecting and dealing with concept drift. Technical report.

    Examples
    --------
    >>> from simstudy.multiclass import FM
    >>> a, b, c = [0.8, 0.1, 0.1], [0.4, 0.5, 0.1], [0.2, 0.2, 0.6]
    >>> FM().fit_scores([a, b, c], ["a", "b", "c"]).aggregate([a, a, b, c]).round(3).tolist()
    [0.5, 0.25, 0.25]
    """

    description = Description("Friedman's method", [citations.FRIEDMAN_2015])

    _features = staticmethod(_above_shares)


@options
class OWS(Adjusted):
    """The optimally weighted sweep: `PACC` on calibrated posteriors, under the prior that gives the least variance.

    It stays consistent when the calibration model is wrong. It takes the options of `ACC`, but calibrates by default.

    Notes
    -----
    For posteriors s, n test items, and mₖ validation items that are a share πₖ of all, the features are proportional to
    (pₖ/n + pₖ²/mₖ) sₖ/πₖ. It starts at equal shares p and updates them twice, with each at least 0.04/K.

    References
    ----------
    It is a ratio estimator:

    Vaz, A. F., Izbicki, R. and Stern, R. B. (2019). Quantification under prior probability shift: the ratio estimator
    and its extensions. Journal of Machine Learning Research, 20(79), 1-33.

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy.multiclass import OWS
    >>> rng = np.random.default_rng(0)
    >>> a, b, c = (rng.dirichlet(1 + 2 * own, 200) for own in np.eye(3))
    >>> sweep = OWS().fit_scores(np.vstack([a, b, c]), np.repeat(["a", "b", "c"], 200))
    >>> sweep.aggregate(np.vstack([a, a, b, c])).round(3).tolist()
    [0.5, 0.25, 0.25]
    >>> low, high = sweep.interval(np.vstack([a, a, b, c]))
    >>> bool(low[0] < 0.5 < high[0])
    True
    """

    description = Description("Optimally Weighted Sweep", [citations.VAZ_2019, citations.SIMSTUDY])

    calibrate: str = "bcts"

    def _estimate_calibrated(self, batch: PosteriorBatch) -> Estimates:
        return optimal_estimates(batch, self.solver)

    def _influences(self, batch: PosteriorBatch) -> Influences:
        return optimal_influences(self._calibrated(batch), self.solver)

    def _features_at(self, validation: Labelled, shares: Array, n_test: int, counts: Array) -> Array:
        return optimal_features(validation, shares, n_test, counts)


def influences_at(method: Linear, population: Labelled, shares: Array, n_test: int, counts: Array) -> Array:
    """Return what each item of a population adds to a method's estimate, by class and item. Theory needs that."""
    if method.calibrate != "none":
        population = scaled_validation(population)
    return method._influences_at(population, shares, n_test, counts)[0]
