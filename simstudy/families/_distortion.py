"""What happens to scores when the ideal world's assumptions break."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.families._base import Family, Pair, on_unit_interval
from simstudy.families._empirical import Empirical
from simstudy.families._inversion import GREATEST_UNIFORM, LEAST_UNIFORM, QuantileTable


class Distortion(NamedTuple):
    """The factors for broken assumptions, in the order in which they act. The defaults change nothing."""

    drift_pos: float = 0.0
    drift_neg: float = 0.0
    label_noise: float = 0.0
    temperature: float = 1.0
    round_to: float = 0.0

    @classmethod
    def of(cls, cell: Mapping[str, Any]) -> Self:
        return cls(**{name: cell[name] for name in cls._fields if name in cell})

    @property
    def of_scale(self) -> Self:
        """The part that acts on all scores alike."""
        return type(self)(temperature=self.temperature, round_to=self.round_to)

    def rescaled(self, scores: Array, unit: bool) -> Array:
        """Apply the temperature, and then round. `unit` says whether the scores are probabilities."""
        if self.temperature != 1:
            scores = _tempered(scores, self.temperature, unit)
        return _rounded(scores, self.round_to, unit) if self.round_to else scores

    def rescaled_classes(self, classes: Pair) -> Pair:
        """Return the distributions of the rescaled scores."""
        if self.of_scale == NEUTRAL:
            return classes
        unit = on_unit_interval(*classes)
        pos, neg = (
            Empirical(self.rescaled(own._scores, unit)) if isinstance(own, Empirical) else _Rescaled(own, self, unit)
            for own in classes
        )
        return pos, neg


NEUTRAL = Distortion()


def drifted(uniforms: Array, drift: float) -> Array:
    """Move uniform numbers by `drift` on the scale of their normal quantiles."""
    return _drift_table(drift).invert(uniforms, partial(_moved, drift)) if drift else uniforms


def _moved(drift: float, uniforms: Array) -> Array:
    return special.ndtr(special.ndtri(uniforms) + drift).clip(LEAST_UNIFORM, GREATEST_UNIFORM)


@lru_cache(maxsize=1024)
def _drift_table(drift: float) -> QuantileTable:
    return QuantileTable(partial(_moved, drift), LEAST_UNIFORM, GREATEST_UNIFORM)


def _tempered(scores: Array, temperature: float, unit: bool) -> Array:
    if not unit:
        return scores / temperature
    return _with_odds_to_the(np.array(scores, dtype=float).ravel(), 1 / temperature).reshape(np.shape(scores))


@kernel
def _with_odds_to_the(scores: Array, power: float) -> Array:
    """Multiply the logits by `power`, in place. One power costs less than a logit and a logistic."""
    for i in range(len(scores)):
        scores[i] = 1 / (1 + math.pow((1 - scores[i]) / abs(scores[i]), power))  # abs, as a file may hold -0.0
    return scores


def _rounded(scores: Array, step: float, unit: bool) -> Array:
    """Halves go up, as a score counts at its threshold. A probability takes the nearest multiple that is one too."""
    numerator, denominator = _as_typed(step)
    multiples = np.floor(scores * denominator / numerator + 0.5)
    if unit:
        multiples = np.minimum(multiples, denominator // numerator)
    return multiples * numerator / denominator  # so that three steps of 0.1 are the threshold 0.3, to the bit


@lru_cache(maxsize=1024)
def _as_typed(step: float) -> tuple[float, float]:
    fraction = Fraction(step).limit_denominator(10**9)
    return (float(fraction.numerator), float(fraction.denominator)) if float(fraction) == step else (step, 1.0)


class _Rescaled(Family):
    """`cdf` and `pdf` leave out the rounding: a family with ties is known by its quantiles."""

    def __init__(self, family: Family, distortion: Distortion, unit: bool) -> None:
        self._family, self._distortion, self._unit = family, distortion, unit
        self._continuous = family._continuous and not distortion.round_to

    def _original(self, x: Array) -> Array:
        assert self._continuous
        return _tempered(np.clip(x, 0, 1) if self._unit else x, 1 / self._distortion.temperature, self._unit)

    def cdf(self, x: Array) -> Array:
        return self._family.cdf(self._original(x))

    def pdf(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(x))

    def logpdf(self, x: Array) -> Array:
        original = self._original(x)
        on_real_line = self._family.logpdf(original) + np.log(self._distortion.temperature)
        if not self._unit:
            return on_real_line
        with np.errstate(all="ignore"):
            inside = on_real_line + np.log(original * (1 - original)) - np.log(x * (1 - x))
        return np.where((original > 0) & (original < 1), inside, -np.inf)

    def ppf(self, u: Array) -> Array:
        return self._distortion.rescaled(self._family.ppf(u), self._unit)

    def support(self) -> tuple[float, float]:
        low, high = self._distortion.rescaled(np.array(self._family.support(), dtype=float), self._unit)
        return low, high

    def _draw(self, uniforms: Array) -> Array:
        return self._distortion.rescaled(self._family._draw(uniforms), self._unit)
