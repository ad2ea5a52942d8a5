"""The ways in which a study can break the ideal world's assumptions. Each is one class, and a key of the config."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from simstudy._design.factors import Grid, Role
from simstudy._utils.types import Array
from simstudy.families._base import Family, Pair, on_unit_interval
from simstudy.families._inversion import GREATEST_UNIFORM, LEAST_UNIFORM, QuantileTable
from simstudy.families._rescaled import rescaled, tempered, tempered_family

MAX_DRIFT = 5  # past 8 standard deviations a level cannot be told from 1, and more drift would take many scores there
MAX_TEMPERATURE = 1e3
LEAST_STEP = 1e-12


@dataclass(frozen=True)
class Distortion:
    """One broken assumption, at one value of its factor.

    Its role says where it acts, and so which methods it defines: on all scores alike (`Role.POPULATION`), on the
    validation labels (`Role.VALIDATION`), or on the classes in the test set (`Role.TEST`).
    """

    value: float

    name: ClassVar[str]  # its key in a config, and its factor
    noun: ClassVar[str]  # for axes and captions
    help: ClassVar[str]  # its words in --help and the manual
    role: ClassVar[Role]
    neutral: ClassVar[float] = 0.0  # the value that changes nothing
    allowed: ClassVar[str]  # completes "Give ...", for a value that `is_allowed` refuses
    sentence: ClassVar[str]  # for the methods section. The factor's name goes in place of {}.
    sentence_for_many: ClassVar[str | None] = None  # the same for many classes; None if it cannot be applied to them
    has_formula_per_support: ClassVar[bool] = False  # whether it treats probabilities quite unlike other scores

    @property
    def is_allowed(self) -> bool:
        raise NotImplementedError

    def on_scores(self, scores: Array, unit: bool) -> Array:
        """Change all scores alike, without reversing any two. `unit` says whether they are probabilities."""
        raise NotImplementedError

    def on_family(self, family: Family, unit: bool) -> Family:
        """Return the distribution of `on_scores`. Without its density, theory gives only the bias in the limit."""
        return rescaled(family, partial(self.on_scores, unit=unit))

    def on_posteriors(self, posteriors: Array) -> Array:
        """Do the same for many classes. The posteriors lie by row, class and item."""
        raise NotImplementedError

    @property
    def wrong_labels(self) -> float:
        """The chance that it makes a validation label wrong."""
        raise NotImplementedError

    def on_test_levels(self, levels: Array, side: str) -> Array:
        """Change the uniform numbers whose quantiles are the test scores of the class "pos" or "neg"."""
        raise NotImplementedError


class _Drift(Distortion):
    role = Role.TEST
    allowed = f"a number of standard deviations from -{MAX_DRIFT} to {MAX_DRIFT}"
    side: ClassVar[str]

    @property
    def is_allowed(self) -> bool:
        return abs(self.value) <= MAX_DRIFT

    def on_test_levels(self, levels: Array, side: str) -> Array:
        return drifted(levels, self.value) if side == self.side else levels


class DriftOfPositives(_Drift):
    name = "drift_pos"
    noun = "drift of the positives"
    help = "Moves the test set's positives by so many standard deviations, on the scale of their normal quantiles."
    sentence = "The test set's positives move by {}, on the scale of their normal quantiles."
    side = "pos"


class DriftOfNegatives(_Drift):
    name = "drift_neg"
    noun = "drift of the negatives"
    help = "Moves the test set's negatives in the same way."
    sentence = "The test set's negatives move by {}, on the scale of their normal quantiles."
    side = "neg"


class LabelNoise(Distortion):
    name = "label_noise"
    noun = "label noise"
    help = "The chance that a validation label is wrong."
    role = Role.VALIDATION
    allowed = "a probability of at least 0 and below 0.5"
    sentence = "With a probability of {}, a validation item is of the other class than its label says."
    sentence_for_many = (
        "With a probability of {}, a validation item is of another class than its label says, each alike."
    )

    @property
    def is_allowed(self) -> bool:
        return 0 <= self.value < 0.5

    @property
    def wrong_labels(self) -> float:
        return self.value


class Temperature(Distortion):
    name = "temperature"
    noun = "temperature"
    help = "Divides the logits of probabilities, or else the scores. Below 1, they become overconfident."
    role = Role.POPULATION
    neutral = 1.0
    allowed = f"a number above 0, from {1 / MAX_TEMPERATURE:g} to {MAX_TEMPERATURE:g}"
    sentence = "The logits of probabilities, or else the scores themselves, are divided by {}."
    sentence_for_many = "The logarithms of the posteriors are divided by {}, before they are rescaled to sum to 1."
    has_formula_per_support = True

    @property
    def is_allowed(self) -> bool:
        return 1 / MAX_TEMPERATURE <= self.value <= MAX_TEMPERATURE

    def on_scores(self, scores: Array, unit: bool) -> Array:
        return tempered(scores, self.value, unit)

    def on_family(self, family: Family, unit: bool) -> Family:
        return tempered_family(family, self.value, unit)

    @np.errstate(divide="ignore")
    def on_posteriors(self, posteriors: Array) -> Array:
        return special.softmax(np.log(posteriors) / self.value, axis=1)


class Rounding(Distortion):
    name = "round_to"
    noun = "rounding step"
    help = "Rounds scores to multiples of this step, with halves up. 1 gives hard predictions."
    role = Role.POPULATION
    allowed = f"a positive step such as 0.1, of at least {LEAST_STEP:g}, or 0 for no rounding"
    sentence = "All scores are rounded to a multiple of {}, unless that is 0."

    @property
    def is_allowed(self) -> bool:
        return self.value == 0 or self.value >= LEAST_STEP

    def on_scores(self, scores: Array, unit: bool) -> Array:
        """Halves go up, as a score counts at its threshold. A probability takes the nearest multiple in [0, 1]."""
        numerator, denominator = _as_typed(self.value)
        multiples = np.floor(scores * denominator / numerator + 0.5)
        if unit:
            multiples = np.minimum(multiples, denominator // numerator)
        return multiples * numerator / denominator  # so that three steps of 0.1 are the threshold 0.3, to the bit


# In the order in which they act. A study has a factor only for those that it sets.
DISTORTIONS: dict[str, type[Distortion]] = {
    kind.name: kind for kind in (DriftOfPositives, DriftOfNegatives, LabelNoise, Temperature, Rounding)
}


def distortion_names(*roles: Role) -> list[str]:
    return [name for name, kind in DISTORTIONS.items() if kind.role in roles]


def at_work_in(grid: Grid) -> list[type[Distortion]]:
    """Return the distortions that change something in some cell."""
    return [kind for name, kind in DISTORTIONS.items() if any(own != kind.neutral for own in grid.values_of(name))]


class Distortions(tuple[Distortion, ...]):
    """Those that are at work in one cell. Samplers and theory know distortions through this alone."""

    @classmethod
    def of(cls, cell: Mapping[str, Any]) -> Self:
        return cls(
            kind(cell[name]) for name, kind in DISTORTIONS.items() if cell.get(name, kind.neutral) != kind.neutral
        )

    def with_role(self, *roles: Role) -> Self:
        return type(self)(own for own in self if own.role in roles)

    @property
    def wrong_labels(self) -> float:
        return sum(own.wrong_labels for own in self.with_role(Role.VALIDATION))

    def on_scores(self, scores: Array, unit: bool) -> Array:
        for own in self.with_role(Role.POPULATION):
            scores = own.on_scores(scores, unit)
        return scores

    def on_classes(self, classes: Pair) -> Pair:
        (pos, neg), unit = classes, on_unit_interval(*classes)
        for own in self.with_role(Role.POPULATION):
            pos, neg = own.on_family(pos, unit), own.on_family(neg, unit)
        return pos, neg

    def on_posteriors(self, posteriors: Array) -> Array:
        for own in self.with_role(Role.POPULATION):
            posteriors = own.on_posteriors(posteriors)
        return posteriors

    def on_test_levels(self, levels: Array, side: str) -> Array:
        for own in self.with_role(Role.TEST):
            levels = own.on_test_levels(levels, side)
        return levels


def drifted(uniforms: Array, drift: float) -> Array:
    """Move uniform numbers by `drift` on the scale of their normal quantiles."""
    return _drift_table(drift).invert(uniforms, partial(_moved, drift)) if drift else uniforms


def _moved(drift: float, uniforms: Array) -> Array:
    return special.ndtr(special.ndtri(uniforms) + drift).clip(LEAST_UNIFORM, GREATEST_UNIFORM)


@lru_cache(maxsize=1024)
def _drift_table(drift: float) -> QuantileTable:
    return QuantileTable(partial(_moved, drift), LEAST_UNIFORM, GREATEST_UNIFORM)


@lru_cache(maxsize=1024)
def _as_typed(step: float) -> tuple[float, float]:
    fraction = Fraction(step).limit_denominator(10**9)
    return (float(fraction.numerator), float(fraction.denominator)) if float(fraction) == step else (step, 1.0)
