"""What the built-ins share: the choice between the posteriors as they are and those after BCTS."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from simstudy._utils.errors import one_of
from simstudy._utils.types import Array
from simstudy.multiclass._interface import Quantifier
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch
from simstudy.multiclass._solvers.bcts import fit_scaling
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import shared
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._numerics.logistic import EDGE


@options
class Calibrated(Quantifier):
    """A built-in: it works on the posteriors as they are, or after BCTS."""

    calibrate: str = "none"

    def _check_options(self) -> None:
        super()._check_options()
        one_of("calibrate", self.calibrate, ("none", "bcts"))

    def _calibrated(self, batch: PosteriorBatch) -> PosteriorBatch:
        return batch if self.calibrate == "none" else _scaled_batch(batch)

    def _estimate(self, batch: PosteriorBatch) -> Estimates:
        estimates = self._estimate_calibrated(self._calibrated(batch))
        if self.calibrate != "none":
            failed = np.broadcast_to(_scaling(batch.validation).failed, estimates.status.shape)
            estimates.value[failed], estimates.status[failed] = np.nan, Status.FIT_FAILED
        return estimates

    def _estimate_calibrated(self, batch: PosteriorBatch) -> Estimates:
        raise NotImplementedError


class _Scaling(NamedTuple):
    slopes: Array
    biases: Array
    failed: Array

    def applied(self, posteriors: Array) -> Array:
        return softmax(self.slopes * np.log(np.maximum(posteriors, EDGE)) + self.biases, axis=1)


@shared
def _scaling(validation: Labelled) -> _Scaling:
    """A row whose fit fails gets flat posteriors, which the kernels can take."""
    weights = np.repeat(validation.shares * validation.counts.sum() / validation.counts, validation.counts)
    fitted = fit_scaling(np.log(np.maximum(validation.posteriors, EDGE)), validation.labels, weights)
    coefficients = np.nan_to_num(fitted)[:, :, None]
    return _Scaling(coefficients[:, -1:], coefficients[:, :-1], np.isnan(fitted.sum(axis=1)))


@shared
def scaled_validation(validation: Labelled) -> Labelled:
    """Return the set after BCTS. Its posteriors are probabilities under its own shares."""
    posteriors = _scaling(validation).applied(validation.posteriors)
    return Labelled(posteriors, validation.counts, stands_for=validation.stands_for)


@shared
def _scaled_batch(batch: PosteriorBatch) -> PosteriorBatch:
    return PosteriorBatch(scaled_validation(batch.validation), _scaling(batch.validation).applied(batch.test))
