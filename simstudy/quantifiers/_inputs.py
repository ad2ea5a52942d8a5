"""Users' scores and labels, checked once and turned into sorted float arrays."""

from typing import Any, NamedTuple

import numpy as np

from simstudy._errors import InputError
from simstudy._types import Array

MAX_SCORES = 50_000_000  # up to here, products of two class sizes are exact in a float
_LARGEST = 1e150  # squares of larger scores overflow


class Labels(NamedTuple):
    positive: Array  # one boolean per item
    column: int  # the positive class's place among the sorted labels, as in predict_proba


def as_scores(given: Any, what: str, column: int = 1) -> Array:
    """Return one score per item, from a vector, one column, or the two columns of ``predict_proba``."""
    try:
        given = given.toarray() if hasattr(given, "toarray") else given
        if np.iscomplexobj(given) or np.ma.is_masked(given):
            raise TypeError("some are complex or masked")
        scores = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be real numbers ({error}). Scores come first, then labels.") from None
    if not scores.size:
        raise InputError(f"The {what} are empty. Give at least one score.")
    if not np.abs(scores).max() < _LARGEST:
        place = np.argwhere(~(np.abs(np.atleast_1d(scores)) < _LARGEST))[0]
        raise InputError(
            f"The {what} hold {np.atleast_1d(scores)[tuple(place)]} at position {place[0]}. "
            f"Scores must be finite, not NaN, and below {_LARGEST:g} in size."
        )
    if scores.ndim == 2 and scores.shape[1] == 2 and np.abs(scores.sum(axis=1) - 1).max() < 0.011:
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


def as_labels(given: Any, pos_label: Any) -> Labels:
    labels = np.asarray(given)
    labels = labels[:, 0] if labels.ndim == 2 and labels.shape[1] == 1 else labels
    if labels.ndim != 1 or not labels.size:
        raise InputError(
            f"The labels are empty or have the wrong shape, {labels.shape}. "
            "Give one label per item, and check that the arguments are not swapped."
        )
    try:
        missing = bool((labels != labels).any())
        classes = np.unique(labels).tolist()
    except TypeError:
        missing, classes = True, []
    if missing:
        raise InputError("Some labels are missing, or they mix numbers and text. Give every item one of two labels.")
    if len(classes) == 1:
        raise InputError(f"The labels hold one class only, {classes[0]!r}. Give items of both classes.")
    if len(classes) > 2:
        swapped = " These look like scores: are the arguments swapped?" if labels.dtype.kind == "f" else ""
        raise InputError(f"The labels hold {len(classes)} classes, such as {classes[:3]}. Give exactly two.{swapped}")
    if pos_label is None and classes not in ([0, 1], [-1, 1]):
        raise InputError(
            f"The labels are {classes[0]!r} and {classes[1]!r}. Say which is positive with pos_label, "
            "and check that the arguments are not swapped."
        )
    positive = 1 if pos_label is None else pos_label
    if positive not in classes:
        raise InputError(f"pos_label={pos_label!r} is not among the labels. Give {classes[0]!r} or {classes[1]!r}.")
    return Labels(labels == positive, classes.index(positive))


def split_classes(scores: Any, labels: Labels) -> tuple[Array, Array]:
    """Return the positives' and the negatives' scores, each as one sorted row."""
    values = as_scores(scores, "validation scores", labels.column)
    if len(values) != len(labels.positive):
        raise InputError(f"There are {len(values)} scores but {len(labels.positive)} labels. Give one label per score.")
    return sorted_row(values[labels.positive]), sorted_row(values[~labels.positive])


def sorted_row(scores: Array) -> Array:
    return np.sort(scores)[None]


def within_unit(*samples: Array) -> bool:
    return all(rows[:, 0].min() >= 0 and rows[:, -1].max() <= 1 for rows in samples)


def area_under_curve(pos: Array, neg: Array) -> float:
    wins = neg.searchsorted(pos, "left").sum() + neg.searchsorted(pos, "right").sum()
    return wins / (2 * len(pos) * len(neg))
