"""The estimate that a function g of the scores gives on step curves, and its error.

It places the test mean of g between the two classes' means. Whatever g is, that has no smoothing bias, and its
variance is A Var⁺g + B Var⁻g.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._batch import Validation

_Z_95 = 1.96


def variance_weights(
    alpha: Array | float, n_test: float, n_pos: Array | float, n_neg: Array | float
) -> tuple[Array, Array]:
    """Return A and B, the weights of Var⁺g and Var⁻g in a sweep's variance. Known rates have infinite sizes."""
    alpha = np.asarray(alpha)
    return alpha / n_test + alpha**2 / n_pos, (1 - alpha) / n_test + (1 - alpha) ** 2 / n_neg


def class_sizes(validation: Validation, rates: str | None) -> tuple[float, float]:
    return (np.inf, np.inf) if rates == "known" else (validation.pos.shape[1], validation.neg.shape[1])


class ClassSpread(NamedTuple):
    """What one validation class tells of the variance of g, per row."""

    variance: Array
    unseen: Array  # what the scores that a sample of this size may have missed would add to it
    size: float | Array  # infinite if the rates are known

    def allowed(self, z: float = _Z_95) -> Array:
        """A higher level must allow for more unseen scores, as in Agresti and Coull's interval."""
        return self.variance + self.unseen * (z / _Z_95) ** 2


class LinearEstimate(NamedTuple):
    value: Array
    pos: ClassSpread
    neg: ClassSpread
    n_test: int

    @np.errstate(all="ignore")
    def standard_error(self) -> Array:
        a, b = variance_weights(self.value.clip(0, 1), self.n_test, self.pos.size, self.neg.size)
        return np.sqrt(a * self.pos.allowed() + b * self.neg.allowed())

    def bounds(self, z: float, binomial: bool) -> Array:
        """Return the ends of the prevalences that lie within z of their own standard errors from the value."""
        mirrored = LinearEstimate(1 - self.value, self.neg, self.pos, self.n_test)
        return np.array([self._lower_end(z, binomial), 1 - mirrored._lower_end(z, binomial)])

    @np.errstate(all="ignore")
    def _lower_end(self, z: float, binomial: bool) -> Array:
        # z² times the variance is constant + linear α + square α² on [0, 1], and keeps its end values outside.
        pos, neg = z**2 * self.pos.allowed(z), z**2 * self.neg.allowed(z)
        count = z**2 if binomial else 0.0
        constant = neg / self.n_test + neg / self.neg.size
        linear = (pos - neg + count) / self.n_test - 2 * neg / self.neg.size
        square = pos / self.pos.size + neg / self.neg.size - count / self.n_test
        below_0 = self.value - np.sqrt(constant)
        above_1 = self.value - np.sqrt(constant + linear + square)
        # The first root of (value - α)² = that, in the form that holds for either sign of the term in α².
        a, b, c = 1 - square, 2 * self.value + linear, self.value**2 - constant
        within = 2 * c / (b + np.sqrt(np.maximum(b * b - 4 * a * c, 0)))
        return np.select([below_0 <= 0, above_1 >= 1], [below_0, above_1], within)


@np.errstate(all="ignore")
def linear_estimate(g: Sequence[Array], known: bool = False) -> LinearEstimate:
    """Take g of the validation positives, the validation negatives and the test scores.

    With `known` rates, g must have the true class means 1 and 0.
    """
    pos, neg, test = g
    origin = 0.0 if known else neg.mean(axis=1)
    gap = 1.0 if known else pos.mean(axis=1) - origin
    highest = np.maximum(np.maximum(pos.max(axis=1), neg.max(axis=1)), test.max(axis=1))
    lowest = np.minimum(np.minimum(pos.min(axis=1), neg.min(axis=1)), test.min(axis=1))
    # A small sample may hold none of a class's errors. So each class is allowed one score at the far end of g.
    span = np.maximum((highest - lowest) / np.abs(gap), 1)

    def spread_of(values: Array) -> ClassSpread:
        size = values.shape[1]
        variance = values.var(axis=1, ddof=1 if size > 1 else 0) / gap**2
        return ClassSpread(variance, span**2 / size, np.inf if known else size)

    return LinearEstimate((test.mean(axis=1) - origin) / gap, spread_of(pos), spread_of(neg), test.shape[1])
