"""The posteriors that quantifiers work on. They lie by row, class and item, so that loops run along the items."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._batch import brief_repr
from simstudy.quantifiers._common.status import OK, Estimates
from simstudy.quantifiers._numerics.survey import Survey


@dataclass(eq=False)
class Labelled:
    """Validation posteriors, with the items of one class after another: a row per replication, or one for all."""

    posteriors: Array
    counts: Array  # per class, alike in all rows
    unit: bool = True  # False if they were made of margins, and so are no probabilities
    prior: Array | str | None = None  # the shares under which they are posteriors, or ESTIMATE; by default `shares`
    stands_for: Array | None = None  # the classes' shares, if the counts are not in proportion to them
    classes: tuple[Any, ...] = ()  # their names, where an option may use them
    survey: Survey | None = None
    memo: dict[Any, Any] = field(default_factory=dict)

    @property
    def shares(self) -> Array:
        return self.counts / self.counts.sum() if self.stands_for is None else self.stands_for

    @property
    def labels(self) -> Array:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def ends(self) -> Array:
        return self.counts.cumsum()

    @property
    def lacks_a_class(self) -> bool:
        return not self.counts.all()

    def class_means(self, values: Array) -> Array:
        """Average along the last axis, from the items to the classes."""
        if self.survey is not None:
            return self.survey.means(values)
        return np.add.reduceat(values, self.ends - self.counts, axis=-1) / self.counts

    def class_variances(self, values: Array) -> Array:
        deviations = values - np.repeat(self.class_means(values), self.counts, axis=-1)
        return self.class_means(deviations**2) * self.counts / np.maximum(self.counts - 1, 1)

    def holding(self, posteriors: Array) -> "Labelled":
        """Return a set of the same labels with other posteriors."""
        return replace(self, posteriors=posteriors, memo={})

    def as_given(self) -> tuple[Array, Array]:
        return self.posteriors[0].T.copy(), self.labels

    def of_same_kind_as(self, other: Self) -> Self:
        return replace(self, unit=other.unit, prior=other.prior)

    def rows(self) -> list["Labelled"]:
        return [self.holding(own[None]) for own in self.posteriors]

    def resampled(self, kept: Array, tests: Array, shares: Array) -> "PosteriorBatch":
        counts = np.bincount(self.labels[kept], minlength=len(self.counts))
        validation = replace(self.holding(self.posteriors.compress(kept, axis=2)), counts=counts)
        return PosteriorBatch(validation, by_class(self.posteriors[0].T[tests]), shares)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "memo": {}}


@dataclass(frozen=True, eq=False)
class PosteriorDraws:
    """One replication of many classes. The posteriors have a row per item, and a label is the number of its column."""

    val_scores: Array
    val_labels: Array
    test: Array
    truth: Array

    __repr__ = brief_repr


@dataclass(eq=False)
class PosteriorBatch:
    """Test sets of one size, a row each, with their validation posteriors."""

    validation: Labelled
    test: Array
    truth: Array | None = None  # a vector per row
    survey: Survey | None = None
    holds_validation: bool = False
    memo: dict[Any, Any] = field(default_factory=dict)

    def test_means(self, values: Array) -> Array:
        """Average along the last axis, over the test items."""
        return values.mean(axis=-1) if self.survey is None else self.survey.means(values)[..., 0]

    def row(self, index: int) -> "PosteriorBatch":
        validation = self.validation
        if len(validation.posteriors) > 1:
            validation = validation.holding(validation.posteriors[index][None])
        return PosteriorBatch(validation, self.test[index][None])

    def unshared(self) -> "PosteriorBatch":
        return replace(self, validation=replace(self.validation, memo={}), memo={})

    def unstacked(self, cells: int) -> Iterator["PosteriorBatch"]:
        """A batch of posteriors always belongs to one cell."""
        assert cells == 1
        yield self

    def as_given(self) -> Array:
        return self.test[0].T.copy()

    def draws(self) -> PosteriorDraws:
        assert self.truth is not None
        return PosteriorDraws(*self.validation.as_given(), self.as_given(), self.truth[0])

    def fault(self, rows: int) -> str | None:
        has_rows = len(self.validation.posteriors) in (1, rows)
        return None if has_rows else f"whose validation posteriors have neither {rows} rows, nor one for all"


def by_class(posteriors: Array) -> Array:
    """Turn posteriors with a line per item into ones with a line per class."""
    return np.ascontiguousarray(np.swapaxes(posteriors, -1, -2))


def labelled_from(posteriors: Array, labels: Array, **more: Any) -> Labelled:
    """Take one set's posteriors, by class and item, and each item's class number."""
    ordered = posteriors.take(np.argsort(labels, kind="stable"), axis=1)
    return Labelled(ordered[None], np.bincount(labels, minlength=len(posteriors)), **more)


def share_estimates(shares: Array, reason: int) -> Estimates:
    """Attach a reason to the rows that are not finite throughout, and make them NaN."""
    defined = np.isfinite(shares.sum(axis=1))
    return Estimates(np.where(defined[:, None], shares, np.nan), np.where(defined, OK, reason).astype(np.uint8))
