"""What the rest of simstudy needs of a quantifier in order to apply it.

`Quantifier` keeps all this private, so that it is no promise to users and cannot clash with names in their subclasses.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._base import Quantifier
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._common import cautions, changes, intervals
from simstudy.quantifiers._common.intervals import IntervalSpec, Seeds
from simstudy.quantifiers._common.params import Params
from simstudy.quantifiers._common.status import Estimates
from simstudy.quantifiers._function import FromFunction

_FITTED_STATE = (
    "_validation",
    "_base",
    "_column",
    "_sign",
    "_method",
    "_margins",
    "_reordered",
    "classifier_",
    "classes_",
)


class Runner:
    """Applies a quantifier to batches of scores that are already sorted and checked. Nothing is clipped."""

    def __init__(self, quantifier: Quantifier) -> None:
        self.quantifier = quantifier

    @property
    def needs_base(self) -> bool:
        """Whether a batch must hold a further unlabelled sample, at the validation prevalence."""
        return self.quantifier._needs_base

    @property
    def takes_batches(self) -> bool:
        """Whether one call for many rows is quicker than a call for each."""
        return not isinstance(self.quantifier, FromFunction)

    @property
    def takes_stacks(self) -> bool:
        """Whether a built-in's `estimate` can be given several cells at once."""
        return self.quantifier._takes_stacks

    @property
    def has_analytic_interval(self) -> bool:
        return not self.quantifier._inverted

    @property
    def borrows_interval(self) -> bool:
        """Whether its interval is, or starts from, that of OWS."""
        return type(self.quantifier)._score_function is Quantifier._score_function

    @property
    def has_own_interval(self) -> bool:
        """Whether a user's class defines `interval` itself."""
        return self.quantifier._has_own_interval

    def needs_unit(self, validation_in_unit: bool = False) -> bool:
        """Say whether all scores must lie in [0, 1], given whether the validation scores do."""
        return self.quantifier._needs_unit(validation_in_unit)

    def needs_all_classes(self, validation: Validation) -> bool:
        return self.quantifier._needs_all_classes(validation)

    def study_only_options(self) -> dict[str, Any]:
        """Return the options that use the true classes or the true prevalence."""
        return {name: getattr(self.quantifier, name) for name in self.quantifier._known_options()}

    def estimate(self, batch: Batch) -> Estimates:
        return self.quantifier._estimate(batch)

    def estimate_with_ends(self, row: Batch) -> tuple[Estimates, Any]:
        """Estimate one row, with the ends of an interval if a plug-in function returns them, and otherwise None."""
        return self.quantifier._estimate_with_ends(row)

    def intervals(self, batch: Batch, values: Array, spec: IntervalSpec, seeds: Seeds) -> Array:
        """Return a built-in's lower ends and upper ends, around each row's estimate."""
        return intervals.intervals(self.quantifier, batch, values, spec, seeds)

    def plugin_interval(self, row: Batch, value: float, spec: IntervalSpec, seed: Sequence[int], ends: Any) -> Array:
        """Return a plug-in's two ends for one row: those from `estimate_with_ends`, if it gave any."""
        if ends is not None:
            return intervals.checked_ends(ends, "After its estimate it returned")
        return intervals.plugin_interval(self.quantifier, row, value, spec, seed)

    def edge_caution(self, row: Batch, bounds: Array) -> str | None:
        return intervals.edge_caution(self.quantifier, row, bounds)

    def change_interval(self, rows: Sequence[Batch], spec: IntervalSpec) -> Array:
        """Return the ends for the change between two test sets with one validation set."""
        return changes.change_interval(self.quantifier, rows, spec)

    def smoothing_cautions(self, row: Batch, value: float, clip: bool) -> list[str]:
        return cautions.about_smoothing(self.quantifier, row, np.array([value]), clip)

    def prior_is_refuted(self, validation: Validation) -> bool:
        return self.quantifier._prior_is_refuted(validation)


def default_options(kind: type[Params]) -> dict[str, Any]:
    return kind._defaults()


def unfitted_state(quantifier: Params) -> dict[str, Any]:
    """Return all attributes but those that fitting sets."""
    return {name: value for name, value in vars(quantifier).items() if name not in _FITTED_STATE}
