"""Applying a set of quantifiers to one validation set and many test sets."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simstudy import multiclass, quantifiers
from simstudy._design.specs import MULTICLASS, Spec, check_class_options, describe
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch
from simstudy.quantifiers._batch import AnyBatch, AnyValidation, Batch, Validation
from simstudy.quantifiers._common.changes import change_interval
from simstudy.quantifiers._common.inputs import within_unit
from simstudy.quantifiers._common.intervals import NO_INTERVAL, IntervalSettings
from simstudy.quantifiers._common.status import REASONS, Status
from simstudy.quantifiers._common.warning_signs import ESTIMATED_PRIOR
from simstudy.quantifiers._numerics.priors import ESTIMATE
from simstudy.quantifiers._runner import Runner

_OWN_LEVEL = "The interval is the function's own, and may have another level. Give it an option set to ${intervals}."
_PROBED = 1000  # scores of each class, at most
# Those that stay right under prior shift however the posteriors are calibrated, the most accurate first.
_PREFERRED = [f"simstudy.multiclass.{name}" for name in ("OWS", "PACC", "EDy", "FM", "ACC")]


class Answer(NamedTuple):
    """One quantifier's answer for one test set. The numbers are the share of positives, or arrays by class."""

    quantifier: str
    estimate: Any
    low: Any
    high: Any
    status: str
    remark: str  # why the estimate or its interval is missing
    warnings: list[str]  # on the prior, on smoothing and on the level
    outside: dict[int, str]  # by the class's number, the warning on an interval that would look very exact
    bias: float = 0.0  # if a simulation on the validation scores has shown one that matters
    uncorrected: bool = False  # it ignores the labels. Only then does its bias not depend on how many there are.

    def notes(self, place: int | None = 0) -> list[str]:
        """Return all that a reader must know of the class with this number or, with None, of all classes alike."""
        notes = []
        if self.status != "ok":
            notes.append(f"Undefined: {self.remark}.")
        elif self.remark:
            notes.append(f"There is {self.remark}.")
        if self.bias:
            extent = f", by about {self.bias:+.2g}" if self.uncorrected else " in a simulation"
            notes.append(f"Biased on these scores{extent}.")
        notes += self.warnings
        if place in self.outside:
            notes.append(self.outside[place])
        return notes


class Attempt(NamedTuple):
    value: Array  # unclipped
    status: Status
    reason: str  # if it is undefined
    ends: Any = None  # if a plug-in function returned some


class QuantifierSet:
    """The quantifiers of a set. They share what they derive from the validation scores.

    The prior is estimated if the labels refute their own shares, which `sld` judges.
    """

    def __init__(
        self, specs: Mapping[str, Spec], runners: dict[str, Runner], validation: AnyValidation, sld: Runner
    ) -> None:
        self.specs, self.runners = specs, runners
        is_refuted = validation.unit and sld.prior_is_refuted(validation)
        self.about_prior = {
            label: [ESTIMATED_PRIOR] if is_refuted and runner.prior_is_refuted(validation) else []
            for label, runner in runners.items()
        }
        if is_refuted:
            validation.prior = ESTIMATE

    def answer(
        self, label: str, row: AnyBatch, settings: IntervalSettings | None = None, seed: int = 0, clip: bool = True
    ) -> Answer:
        """Without a `settings` there is no interval. A plug-in's exception costs only its own answer."""
        runner = self.runners[label]
        value, status, remark, ends = self.attempt(label, row)
        bounds, warnings, outside = np.full((2, *value.shape), np.nan), [], {}
        if status == Status.OK:
            warnings = self.about_prior[label] + runner.smoothing_warnings(row, value, clip)
            is_own = runner.has_own_interval or ends is not None
            if settings and (settings.resamples or runner.has_analytic_interval or is_own):
                reason = "it returned none" if is_own else NO_INTERVAL
                try:
                    bounds = runner.interval(row, value, settings, [seed], ends)
                except Exception as error:
                    reason = self._worded(label, error)
                remark = f"no interval: {reason}" if np.isnan(bounds).any() else ""
                outside = runner.edge_warnings(row, bounds, settings, is_own)
                if ends is not None and settings.level not in self.specs[label].options.values():
                    warnings.append(_OWN_LEVEL)
        estimate, low, high = np.clip([value, *bounds], 0, 1) if clip else (value, *bounds)
        return Answer(label, estimate, low, high, status.name.lower(), remark, warnings, outside)

    def attempt(self, label: str, row: AnyBatch) -> Attempt:
        runner, undefined = self.runners[label], np.full(row.test.shape[1:-1], np.nan)[()]
        if runner.needs_unit(row.validation.unit) and not self._holds_probabilities(row):
            return Attempt(undefined, Status.NEEDS_PROBABILITIES, REASONS[Status.NEEDS_PROBABILITIES])
        try:
            ((value,), (status,)), ends = runner.estimate_with_ends(row)
        except Exception as error:
            return Attempt(undefined, Status.FAILED, self._worded(label, error))
        return Attempt(value, Status(status), REASONS.get(status, ""), ends)

    def _holds_probabilities(self, row: AnyBatch) -> bool:
        return row.validation.unit

    def _worded(self, label: str, error: Exception) -> str:
        if self.specs[label].built_in and not isinstance(error, InputError):
            raise error
        return (str(error) if isinstance(error, InputError) else describe(error)).removesuffix(".")


class SetOnScores(QuantifierSet):
    """A set for two classes, on the sorted scores of each."""

    def __init__(self, specs: Mapping[str, Spec], pos: Array, neg: Array, base: Array | None) -> None:
        self.base = None if base is None else np.sort(base)[None]
        self.validation = Validation(pos[None], neg[None], within_unit(pos[None]) and within_unit(neg[None]))
        runners = {label: spec.runner() for label, spec in specs.items()}
        runners = {label: runner for label, runner in runners.items() if base is not None or not runner.needs_base}
        if not runners:
            raise InputError("Mixed needs base=FILE, a further unlabelled sample at the validation prevalence. Add it.")
        for label, runner in runners.items():
            for key, value in runner.study_only_options().items():
                raise InputError(f"quantifiers.{label}: {key}={value} works only in a study. Remove it.")
        super().__init__(specs, runners, self.validation, Runner(quantifiers.SLD()))

    def batch(self, test: Array) -> Batch:
        return Batch(self.validation, test[None], self.base)

    def change_interval(self, label: str, tests: Sequence[Array], settings: IntervalSettings) -> tuple[Array, str]:
        """Return the unclipped ends for two test sets that both have an estimate, and why if there are none."""
        bounds = change_interval(self.specs[label].quantifier(), [self.batch(test) for test in tests], settings)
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
        return [
            label for label in self.runners if self.attempt(label, right).value == self.attempt(label, swapped).value
        ]

    def _holds_probabilities(self, row: AnyBatch) -> bool:
        return row.validation.unit and within_unit(row.test)


class SetOnPosteriors(QuantifierSet):
    """A set for many classes."""

    def __init__(self, specs: Mapping[str, Spec], validation: Labelled) -> None:
        self.validation = validation
        runners = {label: spec.runner(MULTICLASS) for label, spec in specs.items()}
        check_class_options(runners, len(validation.counts))
        super().__init__(specs, runners, validation, Runner(multiclass.SLD()))

    def batch(self, test: Array) -> PosteriorBatch:
        return PosteriorBatch(self.validation, test[None])

    def corrects(self, label: str) -> bool:
        """Say whether a quantifier is known to be right in large samples, whatever the calibration."""
        return self.specs[label].target in _PREFERRED

    def ranking(self) -> list[str]:
        targets = {label: spec.target for label, spec in self.specs.items()}
        return sorted(targets, key=lambda label: [*_PREFERRED, targets[label]].index(targets[label]))
