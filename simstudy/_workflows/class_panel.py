"""Applying a set of quantifiers for many classes to one validation set and many test sets."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simstudy._design.components import Component, check_class_options, describe
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy._workflows.panel import settle_prior
from simstudy.multiclass import SLD
from simstudy.multiclass._class_intervals import edge_cautions
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch
from simstudy.multiclass._vector_runner import VectorRunner
from simstudy.quantifiers._common.intervals import NO_INTERVAL, IntervalSpec
from simstudy.quantifiers._common.status import REASONS, Status

# Those that stay right under prior shift however the posteriors are calibrated, the most accurate first.
_PREFERRED = [f"simstudy.multiclass.{name}" for name in ("OWS", "PACC", "EDy", "FM", "ACC")]


class Shares(NamedTuple):
    """One quantifier's answer for one test set."""

    estimate: Array
    low: Array
    high: Array
    status: str
    remark: str  # why the estimate or its interval is missing
    outside: Mapping[int, str] = {}  # by class number, the warning on an interval that would look very exact


class ClassPanel:
    def __init__(self, components: Mapping[str, Component], validation: Labelled) -> None:
        self._components, self.validation = components, validation
        self._runners = {label: component.vector_runner() for label, component in components.items()}
        check_class_options(self._runners, len(validation.counts))
        self.about_prior = settle_prior(validation, self._runners, VectorRunner(SLD()))

    @property
    def labels(self) -> list[str]:
        return list(self._components)

    def corrects(self, label: str) -> bool:
        """Say whether a quantifier is known to be right in large samples, whatever the calibration."""
        return self._components[label].target in _PREFERRED

    def ranking(self) -> list[str]:
        targets = {label: component.target for label, component in self._components.items()}
        return sorted(targets, key=lambda label: [*_PREFERRED, targets[label]].index(targets[label]))

    def batch(self, test: Array) -> PosteriorBatch:
        return PosteriorBatch(self.validation, test[None])

    def shares(self, label: str, batch: PosteriorBatch, spec: IntervalSpec | None = None, seed: int = 0) -> Shares:
        """Without a `spec` there is no interval. A plug-in's exception costs only its own answer."""
        nothing = np.full(len(self.validation.counts), np.nan)
        try:
            ((estimate,), (status,)), ends = self._runners[label].estimate_with_ends(batch)
        except Exception as error:
            return Shares(nothing, nothing, nothing, Status.FAILED.name.lower(), self._worded(label, error))
        answer = Shares(estimate.clip(0, 1), nothing, nothing, Status(status).name.lower(), REASONS.get(status, ""))
        if status != Status.OK or spec is None:
            return answer
        runner = self._runners[label]
        try:
            bounds = runner.plugin_interval(batch, estimate, spec, [seed], ends)
        except Exception as error:
            return answer._replace(remark=f"no interval: {self._worded(label, error)}")
        is_own = runner.has_own_interval or ends is not None
        if np.isnan(bounds).any():
            return answer._replace(remark=f"no interval: {'it returned none' if is_own else NO_INTERVAL}")
        outside = edge_cautions(range(len(estimate)), bounds, bounds.mean(axis=0) if is_own else runner.centres(batch))
        low, high = bounds.clip(0, 1)
        return answer._replace(low=low, high=high, outside=outside)

    def _worded(self, label: str, error: Exception) -> str:
        if self._components[label].built_in and not isinstance(error, InputError):
            raise error
        return (str(error) if isinstance(error, InputError) else describe(error)).removesuffix(".")
