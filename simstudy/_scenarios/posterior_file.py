"""Many classes from a user's table of posteriors. No item is in two sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd

from simstudy._design.factors import Cell, Role
from simstudy._design.scenario import PRIOR_OF_FILE, Sampler, Scenario, Wording
from simstudy._io.item_files import ItemFormat
from simstudy._io.table_files import source_of
from simstudy._scenarios.items import DisjointItems, Items, ItemScenario, class_permutations, reach_of
from simstudy._scenarios.posterior_draws import PosteriorSampler, PosteriorScenario
from simstudy._schema.keys import (
    CountColumn,
    Encoding,
    LabelColumn,
    NoWeights,
    Text,
    asking_for,
    described,
)
from simstudy._schema.scenario_keys import ScenarioKeys
from simstudy._schema.study_keys import StudyConfig
from simstudy._utils.types import Array
from simstudy.multiclass._posterior_batch import Labelled, by_class, labelled_from
from simstudy.quantifiers._numerics.priors import prior_of_file


@dataclass(frozen=True, eq=False)
class PosteriorFileScenario(PosteriorScenario, ItemScenario):
    name = "posteriors"

    def sampler(self, seed: int) -> Sampler:
        assert self.items is not None
        permutations, posteriors = class_permutations(self.items, seed), by_class(self.items.features)

        def source_of(cells: Sequence[Cell], replication: int) -> DisjointItems:
            shuffled = permutations.shuffled(replication, [reach_of(cells)] * len(self.classes))
            return DisjointItems(shuffled, partial(posteriors.take, axis=1), self.prior)

        return PosteriorSampler(self, seed, source_of)

    @cached_property
    def prior(self) -> Array:
        assert self.items is not None
        whole = labelled_from(self.items.features.T, self.items.labels)
        return prior_of_file(whole.posteriors[0], whole.counts)

    def population(self, cell: Cell) -> Labelled:
        assert self.items is not None
        return labelled_from(self.items.features.T, self.items.labels, stands_for=self.validation_shares(cell))

    def record(self) -> dict[str, Any]:
        return super().record() | {"data": self.digest}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls({}, record["sampling"], record["data"])

    def wording(self) -> Wording:
        mechanism = (
            f"The sets are disjoint, and drawn from one table of labelled posteriors in {len(self.classes)} classes."
        )
        return Wording(f"posteriors: {len(self.classes)} classes", mechanism, resampled=True, prior=PRIOR_OF_FILE)


class PosteriorFileKeys(ScenarioKeys):
    builds = (PosteriorFileScenario,)
    default_set = "multiclass"
    applies = (Role.POPULATION, Role.VALIDATION)
    draws_binomial_counts = True
    reads_file = True

    file: Annotated[Text | pd.DataFrame, asking_for("one file or, from Python, a DataFrame with a column label")] = (
        described(
            ...,
            "A table with a column of labels, and a column of posteriors named after each class. Each replication "
            "draws disjoint sets from it.",
        )
    )
    label_column: LabelColumn = ItemFormat.label_column
    count_column: CountColumn = None
    weight_column: NoWeights = None
    encoding: Encoding = ItemFormat.encoding

    def scenario(self, study: StudyConfig, copy: Scenario | None) -> Scenario:
        if isinstance(copy, PosteriorFileScenario):
            return replace(copy, sampling=study.sampling)
        reading = ItemFormat(
            **{key: value for key, value in self if key != "file"}, block="scenario.", takes_weights=False
        )
        classes, posteriors, labels = reading.population(source_of(self.file), posteriors=True)
        items = Items(np.ascontiguousarray(posteriors.T), labels)
        return PosteriorFileScenario({}, study.sampling, items.digest(), items, classes=classes)
