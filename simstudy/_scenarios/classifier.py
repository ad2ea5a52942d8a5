"""A real classifier in the loop: each replication trains it anew, on items drawn from a table of features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from simstudy._design.components import Component
from simstudy._design.estimators import rebuilt
from simstudy._design.factors import Grid
from simstudy._design.scenario import Cost, Sampler, Wording
from simstudy._scenarios.classifier_draws import ClassifierSampler
from simstudy._scenarios.items import ItemScenario
from simstudy._utils.errors import UntrustedError
from simstudy._utils.types import Array

_WORK_PER_TRAINING = 20_000  # in scores read
_WORK_PER_ITEM = 10
_PRIOR = (
    "that of the training set or, if the classifier may weigh or resample its classes, fitted to the validation set"
)


@dataclass(frozen=True, eq=False)
class ClassifierScenario(ItemScenario):
    classifier: Any = None  # unfitted; a stored design has it only `with_code`

    name = "classifier"
    costly = True
    may_give_margins = True

    def sampler(self, seed: int) -> Sampler:
        assert self.items is not None
        return ClassifierSampler(self, self.unfitted(), *self.items, seed)

    def unfitted(self) -> Any:
        if self.classifier is None:
            raise UntrustedError.of([self.components["scenario.classifier"].target])
        return self.classifier

    def with_code(self) -> Self:
        return replace(self, classifier=rebuilt(self.components["scenario.classifier"]))

    def cost(self, grid: Grid, indices: Array) -> Cost:
        n_train, n_val, n_test = (grid.values_at(name, indices) for name in ("n_train", "n_val", "n_test"))
        work = _WORK_PER_TRAINING + _WORK_PER_ITEM * (n_train + n_val + n_test)
        return Cost(work.astype(np.int64), n_val + 2 * n_test)

    def sharing(self, grid: Grid) -> list[str]:
        """One training serves all cells with its size and class shares."""
        return [name for name in grid if name not in grid.dimensions_of(["n_train", "val_prevalence"])]

    def record(self) -> dict[str, Any]:
        return {
            "scenario": self.name,
            "classifier": self.components["scenario.classifier"].record(),
            "data": self.digest,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls({"scenario.classifier": Component(**record["classifier"])}, record["sampling"], record["data"])

    def wording(self) -> Wording:
        component = self.components["scenario.classifier"]
        mechanism = (
            f"The scores are those of {_as_call(component.options | {'_target_': component.target})}, trained anew "
            "each time on a training set with the validation set's class shares. The sets are disjoint, and "
            "drawn from one table of labelled features."
        )
        return Wording(f"classifier: {component.name}", mechanism, resampled=True, prior=_PRIOR)


def _as_call(entry: Any) -> str:
    if isinstance(entry, list):
        return f"[{', '.join(map(_as_call, entry))}]"
    if not isinstance(entry, dict) or "_target_" not in entry:
        return repr(entry)
    options = [f"{key}={_as_call(value)}" for key, value in entry.items() if not key.startswith("_")]
    return f"{entry['_target_'].rpartition('.')[2]}({', '.join([*map(_as_call, entry.get('_args_', [])), *options])})"
