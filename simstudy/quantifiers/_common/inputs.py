"""Users' scores and labels, checked once and turned into sorted float arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._numerics.ranks import write_ranks

MAX_SCORES = 50_000_000  # up to here, products of two class sizes are exact in a float
LARGEST_SCORE = 1e150  # squares of larger scores overflow
SUM_TOLERANCE = 0.011  # two probabilities that were rounded to two decimals may miss 1 by 0.01


class Labels(NamedTuple):
    codes: Array  # each item's class: its number among `classes` or, for two, whether it is positive
    classes: Any  # the sorted labels
    column: int = 1  # the positive class's place among them, as in predict_proba


def as_numbers(given: Any, what: str) -> Array:
    """Return finite floats of any shape."""
    scores = given if type(given) is np.ndarray and given.dtype == float else as_floats(given, what)
    if not scores.size:
        raise InputError(f"The {what} are empty. Give at least one score.")
    if (
        not np.vdot(scores, scores) < LARGEST_SCORE**2 and not np.abs(scores).max() < LARGEST_SCORE
    ):  # the first is quicker
        place = np.argwhere(~(np.abs(np.atleast_1d(scores)) < LARGEST_SCORE))[0]
        raise InputError(
            f"The {what} hold {np.atleast_1d(scores)[tuple(place)]} at position {place[0]}. "
            f"Scores must be finite, not NaN, and below {LARGEST_SCORE:g} in size."
        )
    return scores


def as_floats(given: Any, what: str) -> Array:
    try:
        dense = given.toarray() if hasattr(given, "toarray") else given
        if np.iscomplexobj(dense) or np.ma.is_masked(dense):
            raise TypeError("some are complex or masked")
        return np.asarray(dense, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be real numbers ({error}). Scores come first, then labels.") from None


def as_scores(given: ArrayLike, what: str, column: int = 1) -> Array:
    """Return one score per item, from a vector, one column, or the two columns of ``predict_proba``."""
    scores = as_numbers(given, what)
    if scores.ndim == 2 and scores.shape[1] == 2 and np.abs(scores.sum(axis=1) - 1).max() < SUM_TOLERANCE:
        scores = scores[:, column]
    elif scores.ndim == 2 and scores.shape[1] == 1:
        scores = scores[:, 0]
    if scores.ndim != 1:
        raise InputError(
            f"The {what} have shape {scores.shape}. Give one score per item, or two columns that sum to 1. "
            "For several test sets use aggregate_many; for features use fit and predict."
        )
    if len(scores) > MAX_SCORES:
        raise InputError(f"There are {len(scores):,} {what}. The limit is {MAX_SCORES:,}: give a random part.")
    return scores


def as_estimates(returned: Any) -> Array:
    """Return what a plug-in gave as floats. A masked value is NaN, not the number that lies under the mask."""
    values = np.ma.asarray(returned)
    if np.iscomplexobj(values):
        if values.imag.any():
            raise InputError(f"It returned the complex {returned!r:.60}. Return real numbers, or NaN.")
        values = values.real
    return np.array(np.ma.filled(values.astype(float), np.nan))


def as_one_estimate(returned: Any, source: str, other_form: str = "") -> float:
    if type(returned) in (float, np.float64):
        return returned
    is_several = isinstance(returned, tuple | list) and len(returned) > 1  # NumPy cannot count a ragged one
    if returned is None or is_several or np.size(returned) != 1:
        shown = " ".join(f"{returned!r:.60}".split())
        raise InputError(f"{source} returned {shown}. Return one number: the share of positives, or NaN{other_form}.")
    return as_estimates(returned).item()


def one_per_item(given: ArrayLike) -> Array:
    labels = np.asarray(given)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1 or not labels.size:
        raise InputError(
            f"The labels are empty or have the wrong shape, {labels.shape}. "
            "Give one label per item, and check that the arguments are not swapped."
        )
    return labels


def as_labels(given: ArrayLike, pos_label: Any) -> Labels:
    labels = one_per_item(given)
    classes, members = _two_classes(labels)
    if pos_label is None and classes not in ([0, 1], [-1, 1]):
        raise InputError(
            f"The labels are {classes[0]!r} and {classes[1]!r}. Say which is positive with pos_label, "
            "and check that the arguments are not swapped."
        )
    positive = 1 if pos_label is None else pos_label
    if positive not in classes:
        raise InputError(f"pos_label={pos_label!r} is not among the labels. Give {classes[0]!r} or {classes[1]!r}.")
    column = classes.index(positive)
    return Labels(members[column], classes, column)


def _two_classes(labels: Array) -> tuple[list[Any], list[Array]]:
    """Return the two labels in order, and which items have each. Two comparisons are quicker than a sort."""
    try:
        first = labels.item(0)
        like_first = labels == first
        second = labels.item(like_first.argmin())
        like_second = labels == second
        if np.count_nonzero(like_first ^ like_second) == len(labels):  # each item is like exactly one of them
            if second < first:
                return [second, first], [like_second, like_first]
            return [first, second], [like_first, like_second]
    except TypeError:
        pass
    raise _not_two_classes(labels)


def _not_two_classes(labels: Array) -> InputError:
    try:
        classes = [] if (labels != labels).any() else np.unique(labels).tolist()
    except TypeError:
        classes = []
    if len(classes) == 1:
        return InputError(f"The labels hold one class only, {classes[0]!r}. Give items of both classes.")
    if len(classes) > 2:
        swapped = " These look like scores: are the arguments swapped?" if labels.dtype.kind == "f" else ""
        return InputError(
            f"The labels hold {len(classes)} classes, such as {classes[:3]}. "
            f"Give exactly two, or use simstudy.multiclass.{swapped}"
        )
    return InputError("Some labels are missing, or they mix numbers and text. Give every item one of two labels.")


def split_classes(scores: ArrayLike, labels: Labels) -> tuple[Array, Array]:
    """Return the positives' and the negatives' scores, each as one sorted row."""
    values = as_scores(scores, "validation scores", labels.column)
    if len(values) != len(labels.codes):
        raise InputError(f"There are {len(values)} scores but {len(labels.codes)} labels. Give one label per score.")
    ordered = values.copy()
    count = _positives_first(ordered, labels.codes)
    pos, neg = ordered[None, :count], ordered[None, count:]
    pos.sort()
    neg.sort()
    return pos, neg


@kernel
def _positives_first(scores: Array, positive: Array) -> int:
    """Move the positives' scores to the front, in place, and return their number.

    Before each step, ``scores[:count]`` are positives and ``scores[count:i]`` negatives. Swapping a negative only
    reorders the negatives, so every score is swapped and no branch is needed.
    """
    count = np.uint64(0)
    for i in range(len(scores)):
        scores[count], scores[i] = scores[i], scores[count]
        count += np.uint64(positive[i])
    return int(np.int64(count))


@kernel
def within_unit(samples: Array) -> bool:
    """Say whether all sorted rows lie in [0, 1], which their two ends tell."""
    outside = 0
    for row in range(len(samples)):
        outside += samples[row, 0] < 0 or samples[row, -1] > 1
    return outside == 0


@kernel
def area_under_curve(pos: Array, neg: Array) -> float:
    """Return the share of pairs of sorted scores in which the positive is higher; a tie counts half.

    The positives' ranks among the negatives add up to the pairs that they win, and the reverse ranks to those that they
    lose. `lead` is the difference, in which ties have no part.
    """
    ranks = np.empty(max(len(pos), len(neg)), np.uint32)
    lead = 0
    for sign, ordered, values in ((1, neg, pos), (-1, pos, neg)):
        write_ranks(ordered, values, ranks)
        for i in range(len(values)):
            lead += sign * int(np.int64(ranks[i]))
    return 0.5 + lead / (2 * len(pos) * len(neg))
