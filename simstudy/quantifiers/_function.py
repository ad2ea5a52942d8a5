"""A user's plain function as a quantifier."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._base import Quantifier
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._common.inputs import as_one_estimate
from simstudy.quantifiers._common.status import Estimates, Status


class FromFunction(Quantifier):
    """Calls ``function(val_pos, val_neg, test, **keywords)`` once per replication, on copies that it may change.

    It returns an estimate, or ``(estimate, low, high)``.
    """

    def __init__(self, function: Callable[..., Any], keywords: dict[str, Any]) -> None:
        self.function, self.keywords = function, keywords

    def _needs_all_classes(self, validation: Validation) -> bool:
        return False  # it is tried

    def _estimate(self, batch: Batch) -> Estimates:
        values, _ = self._results(batch)
        return Estimates.of(values, Status.NO_VALUE)

    def _estimate_with_ends(self, row: Batch) -> tuple[Estimates, Any]:
        values, (ends,) = self._results(row)
        return Estimates.of(values, Status.NO_VALUE), ends

    def _results(self, batch: Batch) -> tuple[Array, list[Any]]:
        """Return the estimates, and for each the ends as they were returned, or None."""
        values, ends = np.empty(len(batch.test)), []
        for row in range(len(values)):
            returned = self.function(*(np.array(rows[row % len(rows)]) for rows in batch.samples), **self.keywords)
            has_ends = isinstance(returned, tuple | list) and len(returned) == 3
            values[row] = as_one_estimate(
                returned[0] if has_ends else returned, "It", ", or a tuple (estimate, low, high)"
            )
            ends.append(returned[1:] if has_ends else None)
        return values, ends
