"""A binary quantifier on each class in turn."""

from typing import Any

import numpy as np

from simstudy import quantifiers as binary
from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy._utils.errors import InputError, is_number
from simstudy._utils.types import Array
from simstudy.multiclass._many_classes import Calibrated
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch, share_estimates
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._common.status import OK, Estimates, Status
from simstudy.quantifiers._runner import Runner

_DEFAULT_CV = 5


class OneVsRest(Calibrated):
    """A binary quantifier on each column of the posteriors. Its estimates are clipped, and rescaled to sum to 1.

    With more than two classes it is biased even in large samples, as the rest is itself a mixture that shifts. It is
    undefined if the binary quantifier is so for any class.

    Parameters
    ----------
    quantifier : simstudy.quantifiers.Quantifier
        The binary quantifier, such as ``MS()``.
    classifier, cv
        As for any `Quantifier`; by default those of the binary quantifier. One classifier is trained for all classes.
    calibrate
        As for `CC`.

    References
    ----------
    Forman, G. (2008). Quantifying counts and costs via classification. Data Mining and Knowledge Discovery, 17(2),
    164-206.

    Examples
    --------
    >>> from simstudy.multiclass import OneVsRest
    >>> from simstudy.quantifiers import TAC
    >>> a, b, c = [0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.2, 0.2, 0.6]
    >>> OneVsRest(TAC()).fit_scores([a, b, c], ["a", "b", "c"]).aggregate([a, a, b, c]).tolist()
    [0.5, 0.25, 0.25]
    """

    description = Description("a binary quantifier on each class against the rest", [citations.FORMAN_2008])

    def __init__(
        self, quantifier: Any, classifier: Any = None, *, cv: Any = _DEFAULT_CV, calibrate: str = "none"
    ) -> None:
        self.quantifier = quantifier
        super().__init__(classifier, cv=cv, calibrate=calibrate)

    def _check_options(self) -> None:
        super()._check_options()
        if not isinstance(self.quantifier, binary.Quantifier):
            raise InputError(
                f"quantifier={self.quantifier!r:.60} is not allowed. Give one from simstudy.quantifiers, such as MS()."
            )
        runner = Runner(self.quantifier)
        if runner.needs_base:
            raise InputError(f"{self.quantifier!r} needs a base sample, which OneVsRest lacks. Choose another.")
        if runner.needs_same_population:
            raise InputError(f"{self.quantifier!r} needs no OneVsRest. Choose simstudy.multiclass.PPI.")
        if is_number(threshold := getattr(self.quantifier, "threshold", 0.5)) and not 0 < threshold <= 1:
            raise InputError(
                f"threshold={threshold} has all items on one side, as OneVsRest turns scores into posteriors. "
                "Give one between 0 and 1."
            )
        for name, value in runner.study_only_options().items():
            raise InputError(f"{name}={value!r} needs the truth about two classes. Choose another value for OneVsRest.")

    def _needs_unit(self, unit: bool) -> bool:
        return self.calibrate == "none" and Runner(self.quantifier).needs_unit()

    def _training_options(self) -> tuple[Any, Any]:
        if self.classifier is not None:
            return self.classifier, self.cv
        return self.quantifier.classifier, self.quantifier.cv if self.cv == _DEFAULT_CV else self.cv

    @np.errstate(invalid="ignore")
    def _estimate_calibrated(self, batch: PosteriorBatch) -> Estimates:
        runner = Runner(self.quantifier)
        # A softmax of margins seldom reaches 1/2, so the default threshold would not give the predicted classes.
        if not batch.validation.unit and getattr(self.quantifier, "threshold", 0.5) is None:
            batch = _against_strongest_rival(batch)
        parts = [runner.estimate(_binary_batch(batch, label)) for label in range(batch.test.shape[1])]
        shares = np.column_stack([part.value for part in parts]).clip(0, 1)
        estimates = share_estimates(shares / shares.sum(axis=1, keepdims=True), Status.ALL_ZERO)
        for part in parts:
            np.copyto(estimates.status, part.status, where=part.status != OK)
        return estimates


@shared
def _against_strongest_rival(batch: PosteriorBatch) -> PosteriorBatch:
    """Give each class its share of itself and the largest other one. That passes 1/2 where the class is predicted."""

    def scores(posteriors: Array) -> Array:
        second, first = np.split(np.sort(posteriors, axis=1)[:, -2:], 2, axis=1)
        return posteriors / (posteriors + np.where(posteriors == first, second, first))

    return PosteriorBatch(batch.validation.holding(scores(batch.validation.posteriors)), scores(batch.test))


@shared
def _binary_validation(validation: Labelled, label: int) -> Validation:
    scores, is_own = validation.posteriors[:, label], validation.labels == label
    pos, neg = (np.sort(scores.compress(chosen, axis=1).clip(0, 1)) for chosen in (is_own, ~is_own))
    prior = validation.prior[label] if isinstance(validation.prior, np.ndarray) else validation.prior
    return Validation(pos, neg, True, prior=prior)


@shared
def _binary_batch(batch: PosteriorBatch, label: int) -> Batch:
    return Batch(_binary_validation(batch.validation, label), np.sort(batch.test[:, label].clip(0, 1)))
