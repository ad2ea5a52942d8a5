"""The distribution of scores that have gone through a function which never falls."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.families._base import Family
from simstudy.families._empirical import Empirical


def rescaled(family: Family, function: Callable[[Array], Array]) -> Family:
    """The function may make ties, so the result is known by its quantiles alone."""
    return Empirical(function(family._scores)) if isinstance(family, Empirical) else _Rescaled(family, function)


def tempered_family(family: Family, temperature: float, unit: bool) -> Family:
    if family._continuous:
        return _Tempered(family, temperature, unit)
    return rescaled(family, partial(tempered, temperature=temperature, unit=unit))


def tempered(scores: Array, temperature: float, unit: bool) -> Array:
    """Divide the logits of probabilities, or else the scores themselves."""
    if not unit:
        return scores / temperature
    return _with_odds_to_the(np.array(scores, dtype=float).ravel(), 1 / temperature).reshape(np.shape(scores))


@kernel
def _with_odds_to_the(scores: Array, power: float) -> Array:
    """Multiply the logits by `power`, in place. One power costs less than a logit and a logistic."""
    for i in range(len(scores)):
        scores[i] = 1 / (1 + math.pow((1 - scores[i]) / abs(scores[i]), power))  # abs, as a file may hold -0.0
    return scores


class _Rescaled(Family):
    _continuous = False

    def __init__(self, family: Family, function: Callable[[Array], Array]) -> None:
        self._family, self._function = family, function

    def cdf(self, x: Array) -> Array:
        raise NotImplementedError("Scores with ties are known by their quantiles.")

    def pdf(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(x))

    def logpdf(self, x: Array) -> Array:
        raise NotImplementedError("Scores with ties have no density.")

    def ppf(self, u: Array) -> Array:
        return self._function(self._family.ppf(u))

    def support(self) -> tuple[float, float]:
        low, high = self._function(np.array(self._family.support(), dtype=float))
        return low, high

    def _draw(self, uniforms: Array) -> Array:
        return self._function(self._family._draw(uniforms))


class _Tempered(_Rescaled):
    """A temperature can be undone, so a continuous family keeps a density."""

    _continuous = True

    def __init__(self, family: Family, temperature: float, unit: bool) -> None:
        super().__init__(family, partial(tempered, temperature=temperature, unit=unit))
        self._temperature, self._unit = temperature, unit

    def _original(self, x: Array) -> Array:
        return tempered(np.clip(x, 0, 1) if self._unit else x, 1 / self._temperature, self._unit)

    def cdf(self, x: Array) -> Array:
        return self._family.cdf(self._original(x))

    def logpdf(self, x: Array) -> Array:
        original = self._original(x)
        on_real_line = self._family.logpdf(original) + np.log(self._temperature)
        if not self._unit:
            return on_real_line
        with np.errstate(all="ignore"):
            inside = on_real_line + np.log(original * (1 - original)) - np.log(x * (1 - x))
        return np.where((original > 0) & (original < 1), inside, -np.inf)
