"""Applying a set of quantifiers to one validation set and many test sets."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from simstudy._errors import InputError
from simstudy._types import Array
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._inputs import within_unit
from simstudy.quantifiers._intervals import NO_INTERVAL, Request, intervals
from simstudy.quantifiers._status import REASONS, Status
from simstudy.study._components import Component, describe


class Row(NamedTuple):
    quantifier: str
    estimate: float
    low: float
    high: float
    status: str
    remark: str


class Panel:
    """The quantifiers of a set. They share what they derive from the validation scores."""

    def __init__(self, components: Mapping[str, Component], pos: Array, neg: Array, base: Array | None) -> None:
        self.components, self.base = components, None if base is None else np.sort(base)[None]
        self.validation = Validation(pos[None], neg[None], within_unit(pos[None]) and within_unit(neg[None]))
        built = {label: component.quantifier() for label, component in components.items()}
        self.quantifiers = {label: one for label, one in built.items() if base is not None or not one._needs_base}
        if not self.quantifiers:
            raise InputError("Mixed needs base=FILE, a further unlabelled sample at the validation prevalence. Add it.")
        for label, quantifier in self.quantifiers.items():
            for key in quantifier._known_options():
                raise InputError(
                    f"quantifiers.{label}: {key}={getattr(quantifier, key)} works only in a study. Remove it."
                )

    def rows(self, test: Array, request: Request, seed: int, clip: bool) -> Iterator[Row]:
        batch = Batch(self.validation, test[None], self.base)
        unit = self.validation.unit and within_unit(batch.test)
        for label, quantifier in self.quantifiers.items():
            values, status, remark = np.full(3, np.nan), Status.NEEDS_PROBABILITIES, ""
            if unit or not quantifier._needs_unit(self.validation.unit):
                try:
                    estimates = quantifier._estimate(batch)
                    values[0], status = estimates.value[0], Status(estimates.status[0])
                    if request.resamples or quantifier._analytic:
                        values[1:] = intervals(quantifier, batch, estimates.value, request, [[seed]])[:, 0]
                        remark = f"no interval: {NO_INTERVAL}" if np.isnan(values[1]) else ""
                except Exception as error:
                    if self.components[label].built_in:
                        raise
                    values[:], status, remark = np.nan, Status.FAILED, describe(error)
            if status not in (Status.OK, Status.FAILED):
                remark = REASONS[status]
            estimate, low, high = values.clip(0, 1) if clip else values
            yield Row(label, estimate, low, high, status.name.lower(), remark)
