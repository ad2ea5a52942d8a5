"""A scenario without validation error. What error is left there, no number of labels removes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from simstudy._design.distortions import DISTORTIONS, Distortions, distortion_names
from simstudy._design.factors import Cell, Role
from simstudy._design.scenario import Drawn, Sampler
from simstudy._scenarios.score_draws import Population, ScoreSampler
from simstudy._scenarios.scores import ScoreScenario
from simstudy._utils.rounding import positives
from simstudy._utils.types import Array
from simstudy.families import Family
from simstudy.families._operations import draw
from simstudy.quantifiers._batch import Batch, Validation

_CACHED_VALIDATIONS = 4


class FlawlessScenario(ScoreScenario):
    """Its validation set is evenly spaced quantiles of the classes. It is for trials in memory only."""

    @classmethod
    def like(cls, scenario: ScoreScenario) -> "FlawlessScenario":
        return cls(
            scenario.components, scenario.sampling, scenario.parameters, scenario.with_replacement, scenario.scores
        )

    def sampler(self, seed: int) -> Sampler:
        # No file could supply such a set beside the test sets.
        return _FlawlessSampler(self.sampler_of(seed, smoothed=self.with_replacement is None))


class _FlawlessSampler:
    def __init__(self, sampler: ScoreSampler) -> None:
        self._sampler = sampler
        self._validation = lru_cache(_CACHED_VALIDATIONS)(_validation_of)

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn]:
        first = cells[0]
        population = self._sampler.population_of(first)
        noise = Distortions.of(first).wrong_labels
        validation = self._validation(population, first["n_val"], first["val_prevalence"], noise)
        nothing = {"n_val": 0} | {name: DISTORTIONS[name].neutral for name in distortion_names(Role.VALIDATION)}
        without_validation = [{**cell, **nothing} for cell in cells]
        for drawn in self._sampler.batches(without_validation, replications, with_base):
            assert isinstance(drawn.batch, Batch)
            yield drawn._replace(batch=replace(drawn.batch, validation=validation))


def _validation_of(population: Population, size: int, share: float, noise: float) -> Validation:
    (pos, neg), n_pos = population.classes, positives(share, size)
    labelled_pos = _labelled(pos, neg, n_pos, noise)
    labelled_neg = _labelled(neg, pos, size - n_pos, noise)
    return population.validation(labelled_pos, labelled_neg)


def _labelled(own: Family, other: Family, size: int, noise: float) -> Array:
    wrong = positives(noise, size)
    return np.sort(np.hstack([_quantiles(own, size - wrong), _quantiles(other, wrong)]))


def _quantiles(family: Family, count: int) -> Array:
    return draw(family, (np.arange(count)[None] + 0.5) / count) if count else np.empty((1, 0))
