"""What a study computes: some replications of a grid of cells, from a scenario, for a set of quantifiers."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from typing import Any

from simstudy._design.factors import Grid
from simstudy._design.scenario import Scenario
from simstudy._design.share_levels import UNIFORM
from simstudy._design.specs import Spec
from simstudy._design.variants import Variant
from simstudy._utils.types import Array
from simstudy.quantifiers._runner import Runner

SECONDS, CHOICE, CLASSIFIER_CHOICE = "seconds", "choice", "classifier_choice"
TIMED_REPLICATIONS = 100  # the first of each cell


@dataclass(frozen=True, eq=False)
class Design:
    grid: Grid
    scenario: Scenario
    quantifiers: dict[str, Spec]
    replications: int
    seed: int
    intervals: float | None = None
    timing: bool = False
    measures: dict[str, Spec] = field(default_factory=dict)  # the user's own losses, which decide no estimate

    @property
    def specs(self) -> list[Spec]:
        return [*self.scenario.specs.values(), *self.quantifiers.values(), *self.measures.values()]

    @property
    def cells(self) -> Grid:
        """The grid of a summary, which pools the test sets of a replication."""
        return self.grid.without(self.scenario.repeated)

    @property
    def test_sets(self) -> int:
        """How many a replication has in each of those cells."""
        return self.grid.size // self.cells.size

    @property
    def truth_varies(self) -> bool:
        """Whether a cell's replications differ in it. If so, the store keeps each one's."""
        return self.scenario.truth_varies or UNIFORM in self.grid["prevalence"]

    @property
    def details(self) -> list[str]:
        """Name the numbers that are stored beside each estimate."""
        is_tuned = any(spec.settings for spec in self.quantifiers.values())
        wanted = {SECONDS: self.timing, CHOICE: is_tuned, CLASSIFIER_CHOICE: self.scenario.tunes}
        return [name for name in wanted if wanted[name]]

    @property
    def variants(self) -> dict[str, Variant]:
        return {label: part.variant for label, part in self.quantifiers.items() if part.variant}

    @property
    def has_own_scenario(self) -> bool:
        """Whether a user's code makes the data."""
        return not all(spec.built_in for spec in self.scenario.specs.values())

    @property
    def runs_plain_python(self) -> bool:
        """Whether its time may go to code that threads cannot run side by side: a classifier's, or a user's."""
        has_plugins = any(spec.has_own_code for spec in self.quantifiers.values())
        return self.scenario.costly or self.has_own_scenario or has_plugins

    @property
    def estimate_shape(self) -> tuple[int, ...]:
        return self.scenario.estimate_shape

    @property
    def shares_per_replication(self) -> int:
        """Its cells times its quantifiers, times the classes if they are many."""
        return self.grid.size * len(self.quantifiers) * math.prod(self.estimate_shape)

    def runner(self, label: str) -> Runner:
        return self.quantifiers[label].runner(self.scenario.library)

    def truths(self) -> Array:
        return self.scenario.truths(self.grid)

    def work(self) -> int:
        """Return what one replication of every cell costs one quantifier, in scores read."""
        return int(self.scenario.cost(self.grid, self.grid.indices()).work.sum())

    def record(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "sampling": self.scenario.sampling,
            **({} if self.scenario.val_sampling == "fixed" else {"val_sampling": self.scenario.val_sampling}),
            "intervals": self.intervals,
            **({"timing": True} if self.timing else {}),
            **self.scenario.record(),
            **({"options": self.scenario.options} if self.scenario.options else {}),
            "ties": {name: list(tie) for name, tie in self.grid.ties.items()},
            "factors": {name: list(values) for name, values in self.grid.items()},
            "quantifiers": {label: spec.record() for label, spec in self.quantifiers.items()},
            "replications": self.replications,
        }

    def digest(self) -> str:
        """Hash all but the number of replications. 5 and 5.0 are one value, and order does not count."""
        record = json.loads(json.dumps(self.record() | {"replications": None}), parse_int=_float_if_exact)
        return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()[:6]


def _float_if_exact(digits: str) -> float:
    """Past 2**53, one float would stand for several seeds."""
    return float(digits) if float(digits) == int(digits) else int(digits)
