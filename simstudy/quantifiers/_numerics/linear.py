"""The estimate that a function g of the scores gives on step curves, and its error.

It places the test mean of g between the two classes' means. Whatever g is, that has no smoothing bias, and its
variance is A Var⁺g + B Var⁻g.

Scale g so that its class means are 1 and 0. The interval then holds every prevalence within z standard errors of the
test mean, with the variance taken at that prevalence.

A small validation set may hold none of a class's errors. Unseen items with a high g would make the estimate too high,
and those with a low g too low, so each end allows for one kind. With variances V⁺ and V⁻ in classes of n⁺ and n⁻ items,
the lower end takes V⁺ + k (max g - 1)² / n⁺ and V⁻ + k (max g)² / n⁻. The upper end takes the same with min g.

The number k of unseen items is 1. It is 2 where g or the scores take only two values in each class, because no scores
in between then hint at the missing errors. At other levels than 95%, k is multiplied by (z / 1.96)². Each end also lies
at least 1.5 test items from the estimate, as the normal curve underrates a single error where few are expected.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import Validation

_Z_95 = 1.96
# In test items. Where less than one error is expected, the normal curve underrates the chance that there is one.
_LEAST_REACH = 1.5
_ROUNDING = 1e-13  # of the larger class mean


def between(test: Array, pos: Array, neg: Array) -> Array:
    """Place the test mean between the class means; NaN if those differ by rounding alone."""
    gap = np.where(np.abs(pos - neg) > _ROUNDING * np.maximum(pos, neg), pos - neg, np.nan)
    return (test - neg) / gap


def variance_weights(
    alpha: Array | float, n_test: float, n_pos: Array | float, n_neg: Array | float
) -> tuple[Array, Array]:
    """Return A and B, the weights of Var⁺g and Var⁻g in a sweep's variance. Known rates have infinite sizes."""
    alpha = np.asarray(alpha)
    return alpha / n_test + alpha**2 / n_pos, (1 - alpha) / n_test + (1 - alpha) ** 2 / n_neg


def class_sizes(validation: Validation, rates: str | None) -> tuple[float, float]:
    return (np.inf, np.inf) if rates == "known" else (validation.pos.shape[1], validation.neg.shape[1])


class ClassSpread(NamedTuple):
    """What one validation class tells of g, per row."""

    variance: Array  # of one item's g
    of_mean: Array  # the variance of the class's mean of g
    labelled: float | Array  # the number of its items
    size: float | Array  # the same, but infinite if the rates are known
    lightness: float | Array = 0.0  # by what share its typical item weighs less than one of its errors

    def with_unseen(self, distance: Array, items: Array | float = 1.0, z: float = _Z_95) -> "ClassSpread":
        """Allow for further items at this distance from the mean, as a small sample may hold none of its errors.

        A higher level must allow for more such items, as in Agresti and Coull's interval.
        """
        added = items * (distance * z / _Z_95) ** 2 / self.labelled
        return self._replace(variance=self.variance + added, of_mean=self.of_mean + added / self.size)

    @np.errstate(all="ignore")
    def with_heavy_errors(self, z: float) -> "ClassSpread":
        """Allow for further errors that add to the class's weight, instead of taking the place of its other items.

        They shrink the gap to 1/(1 + r), and not to 1 - r, which would soon be 0. For r, take Poisson's score bound.
        """
        if not np.any(self.lightness):
            return self
        half_step = z**2 / self.size / 2
        growth = half_step + np.sqrt(half_step**2 + z**2 * self.of_mean)
        excess = np.maximum(self.of_mean - (growth / (1 + growth) / z) ** 2, 0)
        return self._replace(of_mean=self.of_mean - self.lightness * excess)

    def of_class(self, place: int) -> "ClassSpread":
        """Pick one, where each array has the classes along its last axis."""
        return ClassSpread(*(np.asarray(own)[..., place] for own in self))


class LinearEstimate(NamedTuple):
    """All of it is on the scale at which g has the class means 1 and 0."""

    value: Array
    pos: ClassSpread
    neg: ClassSpread
    n_test: float | Array  # with weights or clusters, the size of a plain set that would tell as much
    lowest: Array  # the least g of any item
    highest: Array
    unseen: Array  # see `unseen_items`

    @np.errstate(all="ignore")
    def standard_error(self) -> Array:
        """Return a cautious one, which allows in both classes for an unseen item across the whole range of g."""
        span, alpha = np.maximum(self.highest - self.lowest, 1), self.value.clip(0, 1)
        pos, neg = self.pos.with_unseen(span), self.neg.with_unseen(span)
        of_test = (alpha * pos.variance + (1 - alpha) * neg.variance) / self.n_test
        return np.sqrt(of_test + alpha**2 * pos.of_mean + (1 - alpha) ** 2 * neg.of_mean)

    def mirrored(self) -> "LinearEstimate":
        """Return the estimate of the negatives' share."""
        return LinearEstimate(
            1 - self.value, self.neg, self.pos, self.n_test, 1 - self.highest, 1 - self.lowest, self.unseen
        )

    def cautious_neg(self, z: float) -> ClassSpread:
        """Return the spread of the negatives, with unseen ones that look as positive as any item does."""
        return self.neg.with_unseen(np.maximum(self.highest, 1), self.unseen, z).with_heavy_errors(z)

    def least_reach(self, z: float) -> float | Array:
        return _LEAST_REACH * z / _Z_95 / self.n_test

    def bounds(self, z: float, binomial: bool) -> Array:
        """Return the ends of the prevalences that lie within z of their own standard errors from the value."""
        return np.array([self._lower_end(z, binomial), 1 - self.mirrored()._lower_end(z, binomial)])

    @np.errstate(all="ignore")
    def _lower_end(self, z: float, binomial: bool) -> Array:
        # Only unseen items with a high g can have made the value too high. Most positives are near there anyway.
        pos, neg = self.pos.with_unseen(np.maximum(self.highest - 1, 0), self.unseen, z), self.cautious_neg(z)
        # z² times the variance is constant + linear α + square α² on [0, 1], and keeps its end values outside.
        count = 1.0 if binomial else 0.0
        constant = z**2 * (neg.variance / self.n_test + neg.of_mean)
        linear = z**2 * ((pos.variance - neg.variance + count) / self.n_test - 2 * neg.of_mean)
        square = z**2 * (pos.of_mean + neg.of_mean - count / self.n_test)
        below_0 = self.value - np.sqrt(constant)
        above_1 = self.value - z * np.sqrt(pos.variance / self.n_test + pos.of_mean)
        # The first root of (value - α)² = that, in the form that holds for either sign of the term in α².
        a, b, c = 1 - square, 2 * self.value + linear, self.value**2 - constant
        discriminant = b * b - 4 * a * c
        within = 2 * c / (b + np.sqrt(np.maximum(discriminant, 0)))
        has_root = (above_1 <= 1) | ((discriminant >= 0) & (within >= 0) & (within <= 1))
        ends = np.select([below_0 <= 0, has_root], [below_0, within], above_1)
        return np.minimum(ends, self.value - self.least_reach(z))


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
    lowest, highest = np.sort([(lowest - origin) / gap, (highest - origin) / gap], axis=0)  # the gap may be negative

    def spread_of(values: Array) -> ClassSpread:
        count = values.shape[1]
        variance, size = values.var(axis=1, ddof=1 if count > 1 else 0) / gap**2, np.inf if known else count
        return ClassSpread(variance, variance / size, count, size)

    value = (test.mean(axis=1) - origin) / gap
    unseen = unseen_items(pos, neg)
    return LinearEstimate(value, spread_of(pos), spread_of(neg), test.shape[1], lowest, highest, unseen)


def unseen_items(*samples: Array) -> Array:
    """Return, per row, how many items to allow for in each class, given g or the scores of the validation items.

    A count takes just two values, and has none in between that would hint at the errors which a sample lacks.
    So it gets two items, and anything else one.
    """
    return np.where(np.all([_takes_two_values(values) for values in samples], axis=0), 2.0, 1.0)


@kernel
def _takes_two_values(rows: Array) -> Array:
    """Say for each row whether it has no more than two. Most show a third at once."""
    found = np.ones(len(rows), np.bool_)
    for row in range(len(rows)):
        first = second = rows[row, 0]
        for value in rows[row]:
            if first == second:
                second = value
            elif value != first and value != second:
                found[row] = False
                break
    return found
