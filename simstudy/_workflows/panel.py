"""Applying a set of quantifiers to one validation set and many test sets."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simstudy._design.components import Component, describe
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.quantifiers import SLD
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._common.cautions import ESTIMATED_PRIOR, about_interval
from simstudy.quantifiers._common.inputs import within_unit
from simstudy.quantifiers._common.intervals import NO_INTERVAL, IntervalSpec
from simstudy.quantifiers._common.status import REASONS, Status
from simstudy.quantifiers._numerics.priors import ESTIMATE
from simstudy.quantifiers._runner import Runner

_OWN_LEVEL = "The interval is the function's own, and may have another level. Give it an option set to ${intervals}."
_PROBED = 1000  # scores of each class, at most


class Row(NamedTuple):
    quantifier: str
    estimate: float
    low: float
    high: float
    status: str
    remark: str  # why the estimate or its interval is missing
    cautions: list[str]  # the warnings on the prior and on smoothing
    outside: str | None  # the warning on an interval that lies outside [0, 1], or has no width
    bias: float = 0.0  # if a simulation on the validation scores has shown one that matters
    uncorrected: bool = False  # it ignores the labels. Only then does its bias not depend on how many there are.

    def notes(self) -> list[str]:
        notes = []
        if self.status != "ok":
            notes.append(f"Undefined: {self.remark}.")
        elif self.remark:
            notes.append(f"There is {self.remark}.")
        if self.bias:
            extent = f", by about {self.bias:+.2g}" if self.uncorrected else " in a simulation"
            notes.append(f"Biased on these scores{extent}.")
        notes += self.cautions
        if self.outside:
            notes.append(self.outside)
        return notes


def settle_prior(validation: Any, runners: Mapping[str, Any], sld: Any) -> dict[str, list[str]]:
    """Have the prior estimated if the labels refute their own shares. Return, by label, the caution that says so."""
    is_refuted = validation.unit and sld.prior_is_refuted(validation)
    cautions = {
        label: [ESTIMATED_PRIOR] if is_refuted and runner.prior_is_refuted(validation) else []
        for label, runner in runners.items()
    }
    if is_refuted:
        validation.prior = ESTIMATE
    return cautions


class Panel:
    """The quantifiers of a set. They share what they derive from the validation scores."""

    def __init__(self, components: Mapping[str, Component], pos: Array, neg: Array, base: Array | None) -> None:
        self.components = components
        self.base = None if base is None else np.sort(base)[None]
        self.validation = Validation(pos[None], neg[None], within_unit(pos[None]) and within_unit(neg[None]))
        runners = {label: component.runner() for label, component in components.items()}
        self.runners = {label: runner for label, runner in runners.items() if base is not None or not runner.needs_base}
        if not self.runners:
            raise InputError("Mixed needs base=FILE, a further unlabelled sample at the validation prevalence. Add it.")
        for label, runner in self.runners.items():
            for key, value in runner.study_only_options().items():
                raise InputError(f"quantifiers.{label}: {key}={value} works only in a study. Remove it.")
        self._about_prior = settle_prior(self.validation, self.runners, Runner(SLD()))

    def batch(self, test: Array) -> Batch:
        return Batch(self.validation, test[None], self.base)

    def row(self, label: str, batch: Batch, spec: IntervalSpec, seed: int, clip: bool) -> Row:
        runner = self.runners[label]
        value, status, remark, ends = self.estimate(label, batch)
        bounds, cautions, outside = np.full(2, np.nan), [], None
        if status == Status.OK:
            cautions = self._about_prior[label] + runner.smoothing_cautions(batch, value, clip)
            is_own = runner.has_own_interval or ends is not None
            if spec.resamples or runner.has_analytic_interval or is_own:
                bounds, remark = self._interval(label, batch, value, spec, seed, ends)
                low, high = bounds
                outside = about_interval(low, high, (low + high) / 2) if is_own else runner.edge_caution(batch, bounds)
            if ends is not None and spec.level not in self.components[label].options.values():
                cautions.append(_OWN_LEVEL)
        estimate, low, high = np.clip([value, *bounds], 0, 1) if clip else (value, *bounds)
        return Row(label, estimate, low, high, status.name.lower(), remark, cautions, outside)

    def change_interval(self, label: str, tests: Sequence[Array], spec: IntervalSpec) -> tuple[Array, str]:
        """Return the unclipped ends for two test sets that both have an estimate, and why if there are none."""
        bounds = self.runners[label].change_interval([self.batch(test) for test in tests], spec)
        return bounds, f"no interval: {NO_INTERVAL}" if np.isnan(bounds).any() else ""

    def uncorrected(self) -> list[str]:
        """Name the quantifiers that ignore the labels, as PCC does: they answer alike when the classes are swapped."""
        pos, neg = (
            own[:, :: math.ceil(own.size / _PROBED)].copy() for own in (self.validation.pos, self.validation.neg)
        )
        unit, share = self.validation.unit, self.validation.share
        right, swapped = (
            Batch(Validation(*classes, unit, prior=share), neg, self.base) for classes in ((pos, neg), (neg, pos))
        )
        return [label for label in self.runners if self.estimate(label, right)[0] == self.estimate(label, swapped)[0]]

    def estimate(self, label: str, batch: Batch) -> tuple[float, Status, str, Any]:
        """Return the estimate, its status, the reason if it is undefined, and the ends that a function returned."""
        runner, unit = self.runners[label], self.validation.unit
        if runner.needs_unit(unit) and not (unit and within_unit(batch.test)):
            return np.nan, Status.NEEDS_PROBABILITIES, REASONS[Status.NEEDS_PROBABILITIES], None
        try:
            estimates, ends = runner.estimate_with_ends(batch)
        except Exception as error:
            if self.components[label].built_in:
                raise
            return np.nan, Status.FAILED, describe(error), None
        status = Status(estimates.status[0])
        return estimates.value[0], status, REASONS.get(status, ""), ends

    def _interval(
        self, label: str, batch: Batch, value: float, spec: IntervalSpec, seed: int, ends: Any
    ) -> tuple[Array, str]:
        runner = self.runners[label]
        reason = "it returned none" if runner.has_own_interval or ends is not None else NO_INTERVAL
        if self.components[label].built_in:
            bounds = runner.intervals(batch, np.array([value]), spec, [[seed]])[:, 0]
        else:
            try:
                bounds = runner.plugin_interval(batch, value, spec, [seed], ends)
            except Exception as error:
                bounds, reason = np.full(2, np.nan), describe(error)
        return bounds, f"no interval: {reason}" if np.isnan(bounds).any() else ""
