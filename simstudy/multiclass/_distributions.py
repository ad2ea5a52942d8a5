"""Quantifiers that fit a mixture of the classes to the whole distribution of the test posteriors."""

from typing import Any

import numpy as np

from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy._utils.errors import InputError, is_number, one_of
from simstudy._utils.types import Array
from simstudy.multiclass._checks import as_shares, is_named, shares_in_order
from simstudy.multiclass._many_classes import Calibrated
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch, share_estimates
from simstudy.multiclass._solvers.newton import most_likely_shares
from simstudy.multiclass._solvers.pairs import log_densities, mean_distances
from simstudy.multiclass._solvers.simplex import best_shares
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import shared
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._numerics.priors import ESTIMATE, estimated_prior, refutes_prior

MAX_PAIR_TERMS = 10**12  # pairs of items times classes, in one estimate: up to half an hour
_BANDWIDTHS = (1e-6, 1e3)
_NOISE = 1e-13  # that rounding leaves in a mean distance


def _check_pairs(name: str, pairs: int, classes: int) -> None:
    if pairs * classes > MAX_PAIR_TERMS:
        raise InputError(
            f"{name} would compare {pairs:,} pairs of items in {classes} classes; the limit of that product is "
            f"{MAX_PAIR_TERMS:.0e}. Give it fewer items, or use OWS."
        )


def _checked_prior(given: Any, classes: int | None = None) -> Array:
    prior = as_shares("prior", given, classes)
    if not prior.all():
        raise InputError(f"prior={given!s:.60} gives a class nothing. Give every class a share above 0.")
    return prior


@options
class SLD(Calibrated):
    """The shares that maximise the likelihood, given posteriors (Saerens, Latinne and Decaestecker).

    It is the limit of their EM algorithm, found by Newton's method.

    Parameters
    ----------
    prior : array_like or "estimate", optional
        The class shares that the classifier assumed: in the order of ``classes_``, or by their names in a
        dict or Series. ``"estimate"`` and the default are as for `simstudy.quantifiers.SLD`.
    calibrate
        As for `CC`.

    References
    ----------
    Saerens, M., Latinne, P. and Decaestecker, C. (2002). Adjusting the outputs of a classifier to new a priori
    probabilities: a simple procedure. Neural Computation, 14(1), 21-41.

    Examples
    --------
    >>> from simstudy.multiclass import SLD
    >>> a, b, c = [0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]
    >>> SLD().fit_scores([a, b, c], ["a", "b", "c"]).aggregate(9 * [a] + 9 * [b] + 2 * [c]).round(3).tolist()
    [0.5, 0.5, 0.0]
    """

    description = Description("expectation maximisation of the prior", [citations.SAERENS_2002])

    prior: Any = None

    def _check_options(self) -> None:
        super()._check_options()
        if self.prior is None:
            return
        if not isinstance(self.prior, str):
            _checked_prior([share for _, share in self.prior.items()] if is_named(self.prior) else self.prior)
        elif self.prior != ESTIMATE:
            raise InputError(f"prior={self.prior!r:.60} is not allowed. Give a share for each class, or {ESTIMATE}.")
        if self.calibrate != "none":
            raise InputError("prior has no effect on calibrated posteriors. Remove it, or set calibrate='none'.")

    def _needs_unit(self, unit: bool) -> bool:
        return self.calibrate == "none"

    def _needs_all_classes(self, validation: Labelled) -> bool:
        prior = self._prior_for(validation)
        return self.calibrate != "none" or isinstance(prior, str) or not prior.all()

    def _check_sample(self, validation: Labelled, base: Array | None) -> None:
        super()._check_sample(validation, base)
        self._prior_for(validation)

    def _prior_for(self, validation: Labelled) -> Array | str:
        """Return the shares under which the scores are posteriors, or ESTIMATE."""
        if self.prior is None:
            return validation.shares if validation.prior is None else validation.prior
        if isinstance(self.prior, str):
            return ESTIMATE
        if is_named(self.prior) and not validation.classes:
            raise InputError("prior cannot name the classes here. Give a list, in the order of the classes.")
        return _checked_prior(shares_in_order("prior", self.prior, validation.classes), len(validation.counts))

    def _prior_is_refuted(self, validation: Labelled) -> bool:
        prior = self._prior_for(validation)
        if self.prior is not None or self.calibrate != "none" or isinstance(prior, str):
            return False
        return refutes_prior(validation.posteriors[0], validation.counts, prior)

    def _estimate_calibrated(self, batch: PosteriorBatch) -> Estimates:
        prior = self._prior_for(batch.validation)
        if isinstance(prior, str):
            likelihoods = batch.test / _estimated_prior(batch.validation)[:, :, None]
            return Estimates(*most_likely_shares(likelihoods, np.ones(batch.test.shape[1])))
        return Estimates(*most_likely_shares(batch.test, 1 / prior))


@shared
def _estimated_prior(validation: Labelled) -> Array:
    return estimated_prior(validation.posteriors, validation.shares)


@options
class KDEy(Calibrated):
    """KDEy-ML: the shares that maximise the likelihood, given a kernel density of each class's posteriors.

    Parameters
    ----------
    bandwidth : float
        The standard deviation of a Gaussian kernel on each coordinate.
    calibrate
        As for `CC`.

    References
    ----------
    Moreo, A., González, P. and del Coz, J. J. Kernel density estimation for multiclass quantification.
    arXiv:2401.00490.

    Examples
    --------
    >>> from simstudy.multiclass import KDEy
    >>> a, b, c = [0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.2, 0.2, 0.6]
    >>> KDEy().fit_scores([a, b, c], ["a", "b", "c"]).aggregate([a, a, b, c]).round(3).tolist()
    [0.5, 0.25, 0.25]
    """

    description = Description("maximum likelihood on kernel densities", [citations.MOREO_2024])

    bandwidth: float = 0.1

    def _check_options(self) -> None:
        super()._check_options()
        least, most = _BANDWIDTHS
        if not (is_number(self.bandwidth) and least <= self.bandwidth <= most):
            raise InputError(
                f"bandwidth={self.bandwidth!r} is not allowed. Give a number from {least:g} to {most:g}, such as 0.1."
            )

    def _check_sizes(self, n_val: int, n_test: int, classes: int) -> None:
        _check_pairs("KDEy", n_val * n_test, classes)

    def _estimate_calibrated(self, batch: PosteriorBatch) -> Estimates:
        validation = batch.validation
        self._check_sizes(validation.posteriors.shape[2], batch.test.shape[2], len(validation.counts))
        logs = log_densities(validation.posteriors, validation.ends, batch.test, float(self.bandwidth))
        likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
        return Estimates(*most_likely_shares(likelihoods, np.ones(len(validation.counts))))


@options
class EDy(Calibrated):
    """The mixture of the classes that has the least energy distance from the test posteriors.

    Parameters
    ----------
    distance : {"euclidean", "manhattan"}
        The distance between two items' posteriors.
    calibrate
        As for `CC`.

    References
    ----------
    Kawakubo, H., du Plessis, M. C. and Sugiyama, M. (2016). Computationally efficient class-prior estimation under
    class balance change using energy distance. IEICE Transactions on Information and Systems, 99(1), 176-186.

    Examples
    --------
    >>> from simstudy.multiclass import EDy
    >>> a, b, c = [0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.2, 0.2, 0.6]
    >>> EDy().fit_scores([a, b, c], ["a", "b", "c"]).aggregate([a, a, b, c]).round(3).tolist()
    [0.5, 0.25, 0.25]
    """

    description = Description("matching by energy distance", [citations.KAWAKUBO_2016])

    distance: str = "euclidean"

    def _check_options(self) -> None:
        super()._check_options()
        one_of("distance", self.distance, ("euclidean", "manhattan"))

    def _check_sizes(self, n_val: int, n_test: int, classes: int) -> None:
        _check_pairs("EDy", n_val * (n_val + n_test), classes)

    def _estimate_calibrated(self, batch: PosteriorBatch) -> Estimates:
        validation, manhattan = batch.validation, self.distance == "manhattan"
        self._check_sizes(validation.posteriors.shape[2], batch.test.shape[2], len(validation.counts))
        to_test = mean_distances(validation.posteriors, validation.ends, batch.test, manhattan).mean(axis=2)
        shares = best_shares(-_between_classes(validation, manhattan), -to_test, _NOISE)
        return share_estimates(shares, Status.NOT_UNIQUE)


@shared
def _between_classes(validation: Labelled, manhattan: bool) -> Array:
    posteriors = validation.posteriors
    means = validation.class_means(mean_distances(posteriors, validation.ends, posteriors, manhattan))
    return np.ascontiguousarray(means + means.swapaxes(1, 2)) / 2  # the two differ by rounding
