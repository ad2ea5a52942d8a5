"""What the rest of simstudy needs in order to apply a quantifier for many classes. It mirrors the binary `Runner`."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.multiclass._calibrated import scaled_validation
from simstudy.multiclass._class_intervals import centres_of, class_intervals
from simstudy.multiclass._interface import Quantifier, own_estimates
from simstudy.multiclass._linear_methods import OWS, Adjusted, Linear
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch
from simstudy.multiclass._share_vectors import shares_in_order
from simstudy.quantifiers._common.inputs import as_estimates
from simstudy.quantifiers._common.intervals import IntervalSpec, Seeds, keywords_for
from simstudy.quantifiers._common.status import Estimates


class FromVectorFunction(Quantifier):
    """Calls ``function(val_scores, val_labels, test_scores, **keywords)`` once per replication, on copies.

    It returns the shares, or ``(shares, low, high)``.
    """

    def __init__(self, function: Callable[..., Any], keywords: dict[str, Any]) -> None:
        self.function, self.keywords = function, keywords

    def _needs_all_classes(self, validation: Labelled) -> bool:
        return False  # it is tried

    def _estimate(self, batch: PosteriorBatch) -> Estimates:
        parts = [self._with_ends(batch.row(row))[0] for row in range(len(batch.test))]
        return Estimates(*(np.concatenate(own) for own in zip(*parts, strict=True)))

    def _with_ends(self, row: PosteriorBatch) -> tuple[Estimates, Any]:
        validation = row.validation
        returned = self.function(
            validation.posteriors[0].T.copy(), validation.labels, row.test[0].T.copy(), **self.keywords
        )
        has_ends = isinstance(returned, tuple | list) and len(returned) == 3 and not np.isscalar(returned[0])
        estimates = own_estimates(returned[0] if has_ends else returned, validation.counts.shape)
        return estimates, returned[1:] if has_ends else None


class VectorRunner:
    """Applies a quantifier to batches of posteriors that are already checked."""

    needs_base = False
    takes_stacks = False
    has_analytic_interval = True

    def __init__(self, quantifier: Quantifier) -> None:
        self.quantifier = quantifier

    @property
    def takes_batches(self) -> bool:
        return not isinstance(self.quantifier, FromVectorFunction)

    @property
    def borrows_interval(self) -> bool:
        return type(self.quantifier)._influences is Quantifier._influences

    @property
    def has_own_interval(self) -> bool:
        return type(self.quantifier).interval is not Quantifier.interval

    def check_classes(self, classes: int) -> None:
        """Refuse options that do not suit this number of classes."""
        self.quantifier._check_sample(Labelled(np.empty((0, classes, 0)), np.ones(classes, int)))

    def check_sizes(self, n_val: int, n_test: int, classes: int) -> None:
        self.quantifier._check_sizes(n_val, n_test, classes)

    def needs_unit(self) -> bool:
        """Say whether it needs true probabilities, so that margins will not do."""
        return self.quantifier._needs_probabilities

    def needs_all_classes(self, validation: Labelled) -> bool:
        return self.quantifier._needs_all_classes(validation)

    def prior_is_refuted(self, validation: Labelled) -> bool:
        return self.quantifier._prior_is_refuted(validation)

    def estimate(self, batch: PosteriorBatch) -> Estimates:
        return self.quantifier._estimate(batch)

    def estimate_with_ends(self, row: PosteriorBatch) -> tuple[Estimates, Any]:
        """Estimate one row, with the ends of its intervals if a plug-in function returns them, and otherwise None."""
        if isinstance(self.quantifier, FromVectorFunction):
            return self.quantifier._with_ends(row)
        return self.estimate(row), None

    def intervals(self, batch: PosteriorBatch, shares: Array, spec: IntervalSpec, seeds: Seeds) -> Array:
        return class_intervals(self.quantifier, batch, shares, spec)

    def centres(self, row: PosteriorBatch) -> Array:
        return centres_of(self.quantifier, row)

    def plugin_interval(
        self, row: PosteriorBatch, shares: Array, spec: IntervalSpec, seed: Sequence[int], ends: Any
    ) -> Array:
        """Return a plug-in's lower and upper ends for one row: its own if it has any, or else those of OWS."""
        if ends is None and not self.has_own_interval:
            return self.intervals(row, shares[None], spec, [seed])[:, 0]
        if ends is None:
            fitted = copy.copy(self.quantifier)
            fitted.classes_, fitted._validation, fitted._silent = np.arange(len(shares)), row.validation, True
            fitted._margins = False
            ends = fitted.interval(row.test[0].T.copy(), **keywords_for(fitted.interval, spec, seed))
        bounds = as_estimates([shares_in_order("Its interval", own, range(len(shares))) for own in ends])
        if bounds.shape != (2, len(shares)) or (bounds[0] > bounds[1]).any():
            raise InputError(f"Its interval is {ends!r:.60}. Return low and high, each with an end for every class.")
        return bounds if not np.isnan(bounds).any() else np.full(bounds.shape, np.nan)

    # For the theory

    @property
    def is_linear(self) -> bool:
        """Whether the estimate is, to first order, a mean over the test set that only its class means adjust."""
        quantifier = self.quantifier
        return isinstance(quantifier, Linear) and (self.is_adjusted or quantifier.calibrate == "none")

    @property
    def is_adjusted(self) -> bool:
        return isinstance(self.quantifier, Adjusted)

    @property
    def depends_on_shares(self) -> bool:
        """Whether `influences_at` does."""
        quantifier = self.quantifier
        return isinstance(quantifier, OWS) or (isinstance(quantifier, Adjusted) and quantifier.solver == "inverse")

    def influences_at(self, population: Labelled, shares: Array, n_test: int, counts: Array) -> Array:
        """Return what each item of a population adds to a linear method's estimate, by class and item."""
        assert isinstance(self.quantifier, Linear)
        if self.quantifier.calibrate != "none":
            population = scaled_validation(population)
        return self.quantifier._influences_at(population, shares, n_test, counts)[0]
