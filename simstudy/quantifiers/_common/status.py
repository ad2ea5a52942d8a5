"""Why an estimate is undefined. The numbers are part of the stored format: only ever add to them."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import per_row


class Status(IntEnum):
    NOT_COMPUTED = 0
    OK = 1
    ZERO_GAP = 2
    EMPTY_REGION = 3
    NO_TEST_SCORES_IN_REGION = 4
    FLAT_OBJECTIVE = 5
    EMPTY_SIDE = 6
    FIT_FAILED = 7
    NEEDS_PROBABILITIES = 8
    NO_VALUE = 9
    FAILED = 10
    EMPTY_CLASS = 11
    NOT_UNIQUE = 12
    ALL_ZERO = 13
    NEGATIVE_WEIGHT = 14
    WEIGHT_NOT_FINITE = 15
    ZERO_WEIGHTS = 16
    WRONG_NUMBER_OF_WEIGHTS = 17
    MISSING = 18


OK = int(Status.OK)  # as a plain number, which kernels can use and NumPy compares faster
REASONS = {
    Status.ZERO_GAP: "the two classes do not differ for this method (tpr equals fpr, or their means are equal)",
    Status.EMPTY_REGION: "no threshold has a gap tpr - fpr above min_gap",
    Status.NO_TEST_SCORES_IN_REGION: "no test scores lie where the gap tpr - fpr is above min_gap",
    Status.FLAT_OBJECTIVE: "every prevalence fits the test scores equally well",
    Status.EMPTY_SIDE: "test scores lie on a side of the threshold that has no validation scores",
    Status.FIT_FAILED: "the model could not be fitted to the validation scores",
    Status.NEEDS_PROBABILITIES: "it needs scores in [0, 1]",
    Status.NO_VALUE: "it returned no finite value",
    Status.FAILED: "it raised an exception",
    Status.EMPTY_CLASS: "the validation set lacks a class",
    Status.NOT_UNIQUE: "it cannot tell some classes apart, so several vectors of shares fit equally well",
    Status.ALL_ZERO: "no class gets a share above 0",
    Status.NEGATIVE_WEIGHT: "it gave a threshold a negative weight",
    Status.WEIGHT_NOT_FINITE: "it gave a threshold a weight that is NaN or infinite",
    Status.ZERO_WEIGHTS: "all its weights are 0",
    Status.WRONG_NUMBER_OF_WEIGHTS: "it did not return one weight for each threshold",
    Status.MISSING: "their rows are missing from its file",
}


def undefined_sets(statuses: Array) -> list[str]:
    """Say for how many test sets each reason holds, in words that follow the quantifier's name."""
    failures, counts = np.unique(statuses[statuses != OK], return_counts=True)
    return [
        f"is undefined for {count} of {len(statuses)} sets: {REASONS[status]}."
        for status, count in zip(failures, counts, strict=True)
    ]


class Estimates(NamedTuple):
    """Unclipped estimates, one per row of a batch, with the status of each."""

    value: Array
    status: Array

    @classmethod
    def of(cls, value: Array, reason: int) -> "Estimates":
        """Attach a reason to the values that are not finite."""
        return cls(*_with_status(value, int(reason)))

    @classmethod
    def joined(cls, parts: "Iterable[Estimates]") -> "Estimates":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def unless(self, undefined: Array, reason: int) -> "Estimates":
        """Make further rows undefined. Their reason replaces an earlier one."""
        if not np.count_nonzero(undefined):
            return self
        undefined = per_row(undefined, len(self.value))
        return Estimates(np.where(undefined, np.nan, self.value), np.where(undefined, np.uint8(reason), self.status))


@kernel
def _with_status(given: Array, reason: int) -> tuple[Array, Array]:
    """Copy the values, with NaN for each that is not finite, and give those the status `reason`."""
    values, status = np.empty(len(given)), np.empty(len(given), np.uint8)
    for i in range(len(given)):
        finite = abs(given[i]) < np.inf
        values[i] = given[i] if finite else np.nan
        status[i] = OK if finite else reason
    return values, status
