"""Normal classes at the corners of a simplex, with their exact posteriors."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import special

from simstudy._design.factors import Cell, Role
from simstudy._design.scenario import Sampler, Scenario, Wording
from simstudy._scenarios.posterior_draws import PosteriorSampler, PosteriorScenario
from simstudy._scenarios.streams import generator
from simstudy._schema.factor_keys import Factor, factor_of
from simstudy._schema.keys import described, number
from simstudy._schema.scenario_keys import ClassCount, ScenarioKeys
from simstudy._schema.study_keys import StudyConfig
from simstudy._utils.types import Array
from simstudy.multiclass._posterior_batch import Labelled, by_class

_POPULATION_NUMBERS = 1 << 20  # its items times the classes, as far as these two allow:
_LEAST_PER_CLASS, _MOST_PER_CLASS = 1 << 8, 1 << 14
MAX_SEPARATION = 20  # past that, posteriors underflow to 0
_Separation = Annotated[float, number(f"a number from 0 to {MAX_SEPARATION}", ge=0, le=MAX_SEPARATION)]


@dataclass(frozen=True, eq=False)
class GaussianScenario(PosteriorScenario):
    name = "gaussian"

    def sampler(self, seed: int) -> Sampler:
        return PosteriorSampler(self, seed, lambda cells, replication: _NormalItems(self, seed, replication))

    def posteriors(self, cell: Cell, noise: Array, labels: Array) -> Array:
        """Take standard normal noise by item and coordinate. The prior is the validation set's shares."""
        separation, points = cell["separation"], by_class(noise)
        points[labels, np.arange(len(labels))] += separation
        return special.softmax(separation * points + np.log(self.validation_shares(cell))[:, None], axis=0)

    def population(self, cell: Cell) -> Labelled:
        from scipy.stats import qmc

        classes = len(self.classes)
        power = int(np.log2(np.clip(_POPULATION_NUMBERS / classes**2, _LEAST_PER_CLASS, _MOST_PER_CLASS)))
        noise = special.ndtri(qmc.Sobol(classes, bits=52, rng=0).random_base2(power))
        parts = [self.posteriors(cell, noise, np.full(len(noise), label)) for label in range(classes)]
        return Labelled(np.hstack(parts)[None], np.full(classes, len(noise)), stands_for=self.validation_shares(cell))

    def wording(self) -> Wording:
        mechanism = (
            f"An item of one of the {len(self.classes)} classes is a standard normal vector with a coordinate per "
            "class, to whose own coordinate the separation is added. The quantifiers get its exact posteriors under "
            "the validation shares."
        )
        return Wording(f"gaussian: {len(self.classes)} classes", mechanism, resampled=False)


class GaussianKeys(ScenarioKeys):
    builds = (GaussianScenario,)
    default_set = "multiclass"
    applies = (Role.POPULATION, Role.VALIDATION)
    draws_binomial_counts = True

    classes: ClassCount = described(3, "The number of classes.")
    separation: Annotated[Factor, factor_of(_Separation)] = described(
        1.5,
        "An item of class k is a standard normal vector whose coordinate k is raised by this much. A list makes it "
        "a factor.",
    )

    def scenario(self, study: StudyConfig, copy: Scenario | None) -> Scenario:
        return GaussianScenario({}, study.sampling, classes=tuple(range(self.classes)))


@dataclass
class _NormalItems:
    scenario: GaussianScenario
    seed: int
    replication: int
    unit: bool = True

    def prior(self, cell: Cell) -> Array:
        return self.scenario.validation_shares(cell)

    def validation(self, cell: Cell, labels: Array) -> Array:
        return self._drawn("validation noise", cell, labels)

    def test(self, cell: Cell, labels: Array, validation_labels: Array) -> Array:
        return self._drawn("test noise", cell, labels)

    def _drawn(self, purpose: str, cell: Cell, labels: Array) -> Array:
        noise = generator(self.seed, purpose, self.replication).standard_normal(
            (len(labels), len(self.scenario.classes))
        )
        return self.scenario.posteriors(cell, noise, labels)
