"""The scores that quantifiers work on, and the memory of what was derived from them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, Protocol, Self, TypeVar, cast

import numpy as np

from simstudy._utils.types import Array
from simstudy.families import Family
from simstudy.quantifiers._numerics.survey import Survey

_Function = TypeVar("_Function", bound=Callable[..., Any])
SCORES_PER_BATCH = 1 << 17  # about what stays in a core's cache
_KNOWN_QUANTILES = 4096


class AnyValidation(Protocol):
    """Labelled scores of any number of classes: a row per replication, or one for all."""

    unit: bool  # whether they may be taken for probabilities
    prior: Any  # the shares under which they are posteriors, or ESTIMATE; None for their own shares
    survey: Survey | None  # the weights and clusters of a single row's items, with the classes as strata

    @property
    def counts(self) -> Any:
        """The size of each class."""

    @property
    def lacks_a_class(self) -> bool: ...

    def as_given(self) -> tuple[Array, Array]:
        """Return the first row's scores and labels, as a user would give them to `fit_scores`."""

    def of_same_kind_as(self, other: Self) -> Self:
        """Take over what scores alone do not tell: their prior, and whether they are margins."""

    def rows(self) -> Sequence[Self]:
        """Return a set for each row."""

    def resampled(self, kept: Array, tests: Array, shares: Array) -> "AnyBatch":
        """Make a batch of a single row's own items, which are numbered class after class.

        `kept` marks those that stay labelled. `tests` has a row of numbers per test set, and `shares` its truth.
        """


class AnyBatch(Protocol):
    """Test sets of one size, a row each, with their validation scores. The engine knows batches by this alone."""

    test: Array
    truth: Array | None
    survey: Survey | None  # that of a single test set; the validation set then has one too
    holds_validation: bool  # whether the labelled items are among those of the test set
    memo: dict[Any, Any]  # what quantifiers have derived from it

    @property
    def validation(self) -> AnyValidation: ...

    def row(self, index: int) -> "AnyBatch": ...

    def unshared(self) -> "AnyBatch":
        """Return the same samples, without what quantifiers have derived from them."""

    def unstacked(self, cells: int) -> Iterator["AnyBatch"]:
        """Yield the batch of each cell, if this one holds those of several."""

    def as_given(self) -> Array:
        """Return a copy of the first test set, as a user would give it to `aggregate`."""

    def draws(self) -> Any:
        """Return the first row's samples and truth, as `Study.replay` gives them."""

    def fault(self, rows: int) -> str | None:
        """Say what is plainly wrong with a batch of so many rows per cell, in words that follow "a batch"."""


@dataclass(eq=False)
class Validation:
    """Labelled scores: sorted rows, either one per replication or one for all."""

    pos: Array
    neg: Array
    unit: bool  # whether scores live on [0, 1], unless a quantifier's `support` says otherwise
    known: tuple[Family, Family] | None = None
    prior: float | str | None = None  # under which the scores are posteriors, or ESTIMATE; by default `share`
    margins: bool = False  # whether they are known to come from a classifier's `decision_function`
    survey: Survey | None = None  # of the positives, and then the negatives
    stands_for: float | None = None  # the share of positives, if the classes' sizes are not in proportion to it
    memo: dict[Any, Any] = field(default_factory=dict)

    @property
    def counts(self) -> tuple[int, int]:
        return self.pos.shape[1], self.neg.shape[1]

    @property
    def share(self) -> float:
        if self.stands_for is not None:
            return self.stands_for
        return self.pos.shape[1] / (self.pos.shape[1] + self.neg.shape[1])

    @property
    def range(self) -> tuple[Array, Array]:
        """Each row's least and greatest score, as columns."""
        return np.minimum(self.pos[:, :1], self.neg[:, :1]), np.maximum(self.pos[:, -1:], self.neg[:, -1:])

    @property
    def lacks_a_class(self) -> bool:
        return not (self.pos.size and self.neg.size)

    def holding(self, pos: Array, neg: Array) -> "Validation":
        """Return a set with other scores of the same kind."""
        return replace(self, pos=pos, neg=neg, memo={})

    def as_given(self) -> tuple[Array, Array]:
        return np.r_[self.pos[0], self.neg[0]], np.repeat([1, 0], self.counts)

    def of_same_kind_as(self, other: Self) -> Self:
        return replace(self, prior=other.prior, margins=other.margins)

    def rows(self) -> list["Validation"]:
        return [self.holding(pos[None], neg[None]) for pos, neg in zip(self.pos, self.neg, strict=True)]

    def resampled(self, kept: Array, tests: Array, shares: Array) -> "Batch":
        of_pos, of_neg = np.split(kept, [self.pos.shape[1]])
        validation = self.holding(self.pos.compress(of_pos, axis=1), self.neg.compress(of_neg, axis=1))
        return Batch(validation, np.sort(np.r_[self.pos[0], self.neg[0]][tests]), truth=shares[:, 0])

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "memo": {}}


def brief_repr(draws: Any) -> str:
    """Show the samples of a dataclass by their shapes alone."""
    shown = (
        f"{name}=<{' x '.join(map(str, own.shape))} values>" if name != "truth" and np.ndim(own) else f"{name}={own}"
        for name, own in vars(draws).items()
    )
    return f"{type(draws).__name__}({', '.join(shown)})"


@dataclass(frozen=True, eq=False)
class Draws:
    """One replication's sorted scores. `base` is Mixed's further sample, if the study has one."""

    val_pos: Array
    val_neg: Array
    test: Array
    base: Array | None
    truth: float

    __repr__ = brief_repr


@dataclass(eq=False)
class Batch:
    """Sorted test sets of one size, a row each, with their validation scores.

    A *stack* holds several cells' test sets, one cell after another, and its rows cycle through the validation's.
    """

    validation: Validation
    test: Array
    base: Array | None = None
    truth: Array | None = None  # one per row, or one for all
    survey: Survey | None = None
    holds_validation: bool = False
    memo: dict[Any, Any] = field(default_factory=dict)

    @property
    def test_size(self) -> float:
        """The size by which a quantifier weighs the test set's noise against the validation set's."""
        return self.test.shape[1]

    @property
    def samples(self) -> tuple[Array, Array, Array]:
        return self.validation.pos, self.validation.neg, self.test

    def means(self, values: Sequence[Array]) -> Array:
        """Return the weighted mean of some values in each of the three samples of a survey."""
        assert self.validation.survey and self.survey
        pos, neg, test = (own[0] for own in values)
        return np.r_[self.validation.survey.means(np.r_[pos, neg]), self.survey.means(test)]

    def row(self, index: int) -> "Batch":
        def pick(scores: Array) -> Array:
            return scores[index % len(scores)][None]

        validation = self.validation.holding(pick(self.validation.pos), pick(self.validation.neg))
        base, truth = (None if rows is None else pick(rows) for rows in (self.base, self.truth))
        return Batch(validation, pick(self.test), base, truth)

    def unshared(self) -> "Batch":
        return replace(self, validation=replace(self.validation, memo={}), memo={})

    def unstacked(self, cells: int) -> Iterator["Batch"]:
        """Yield the batch of each cell in a stack. They share its base sample, and it has a truth for every row."""
        if cells == 1:
            yield self
            return
        assert self.truth is not None
        for test, truth in zip(np.split(self.test, cells), np.split(self.truth, cells), strict=True):
            yield Batch(self.validation, test, self.base, truth)

    def as_given(self) -> Array:
        return self.test[0].copy()

    def draws(self) -> Draws:
        assert self.truth is not None
        pos, neg, test = (scores[0] for scores in self.samples)
        return Draws(pos, neg, test, None if self.base is None else self.base[0], self.truth.item())

    def fault(self, rows: int) -> str | None:
        """Only the first rows are looked at for their order, which costs little and shows a forgotten sort."""
        if not len(self.validation.pos) == len(self.validation.neg) in (1, rows):
            return f"whose validation classes have neither {rows} rows, nor one for all"
        if any((scores[0, 1:] < scores[0, :-1]).any() for scores in self.samples):
            return "whose rows are not sorted"
        return None


def stacked(test_sets: Iterable[Array], extra_size: int = 0) -> Iterator[Array]:
    """Stack neighbouring sets of one shape into batches. Each row also brings work on `extra_size` further scores."""
    stack: list[Array] = []
    for scores in test_sets:
        is_full = len(stack) * (scores.size + extra_size) > SCORES_PER_BATCH
        if stack and (is_full or scores.shape != stack[0].shape):
            yield np.array(stack)
            stack = []
        stack.append(scores)
    if stack:
        yield np.array(stack)


def per_row(values: Array, rows: int) -> Array:
    """Repeat what belongs to the validation's rows for each cell of a stack. One value for all stays one."""
    return values if len(values) in (1, rows) else np.tile(values, rows // len(values))


def shared(function: _Function) -> _Function:
    """Compute once per first argument, which keeps it in its `memo`, however many quantifiers and cells ask."""

    @wraps(function)
    def remembered(holder: Any, *options: Any) -> Any:
        key = (function, *options)
        if key not in holder.memo:
            holder.memo[key] = function(holder, *options)
        return holder.memo[key]

    return cast(_Function, remembered)


class Same:
    """A cache key that compares by identity, since what a user gives need not be hashable."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.thing is self.thing


@shared
def known_classes(validation: Validation) -> Validation:
    """Return evenly spaced quantiles of the true classes, which only a study knows, as one row for all."""
    assert validation.known is not None
    levels = (np.arange(_KNOWN_QUANTILES) + 0.5) / _KNOWN_QUANTILES
    return validation.holding(*(np.sort(family.ppf(levels))[None] for family in validation.known))


def quantiles_of(scores: Array, size: int, parts: Array | None = None) -> Array:
    """Return evenly spaced quantiles of sorted scores, each of which has its part of a total weight of 1."""
    levels = (np.arange(size) + 0.5) / size
    places = (levels * len(scores)).astype(np.intp) if parts is None else parts.cumsum().searchsorted(levels)
    return scores[places]


def equalised(batch: Batch) -> Batch:
    """Replace weighted samples by as many of their quantiles. A curve then differs by half an item at most."""
    return batch if batch.survey is None else _equalised_batch(batch)


@shared
def _equalised_batch(row: Batch) -> Batch:
    assert row.survey is not None
    test = quantiles_of(row.test[0], row.test.size, row.survey.parts)
    return Batch(_equalised_validation(row.validation), test[None])


@shared
def _equalised_validation(validation: Validation) -> Validation:
    assert validation.survey is not None
    classes = zip(
        (validation.pos, validation.neg), np.split(validation.survey.parts, [validation.pos.size]), strict=True
    )
    pos, neg = (quantiles_of(scores[0], scores.size, parts)[None] for scores, parts in classes)
    return replace(validation, pos=pos, neg=neg, survey=None, memo={})
