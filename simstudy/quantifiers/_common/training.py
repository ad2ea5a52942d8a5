"""Scores from a scikit-learn classifier, taken on items that it was not trained on."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError, is_number
from simstudy._utils.types import Array

_METHODS = ("predict_proba", "decision_function")
Split = tuple[Array, Array]


class Trained(NamedTuple):
    classifier: Any
    method: str  # the one that gave the scores, and so must score the test sets
    outputs: Array  # of that method
    scored: Array | slice  # the items that those belong to
    trained_on: Array | slice | None  # None if the classifier came fitted


def check_cv(cv: Any) -> None:
    if is_number(cv):
        allowed = 0 < cv < 1 or (cv >= 2 and cv == int(cv))
    elif isinstance(cv, str):
        allowed = cv == "prefit"
    else:
        allowed = hasattr(cv, "split") or isinstance(cv, list)
    if not allowed:
        raise InputError(
            f"cv={cv!r:.60} is not allowed. Give a number of folds, a held-out share, a splitter, a list of splits "
            "or 'prefit'."
        )


def _no_scores(classifier: Any) -> InputError:
    return InputError(
        f"classifier={classifier!r} gives no scores. Give one with predict_proba or decision_function, "
        "or pass your own scores to fit_scores and aggregate."
    )


def methods_of(fitted: Any) -> list[str]:
    """Ask only after fitting: a search or a stack can gain or lose `predict_proba` there."""
    methods = [name for name in _METHODS if hasattr(fitted, name)]
    if not methods:
        raise _no_scores(fitted)
    return methods


def outputs_of(classifier: Any, method: str, features: Any) -> Array:
    return np.asarray(getattr(classifier, method)(features), dtype=float)


def binary_scores(outputs: Array, column: int) -> Array:
    """Take the positive class's column. A lone margin favours the label that sorts last."""
    if outputs.ndim == 2:
        return outputs[:, column]
    return outputs if column else -outputs


def scores_of(classifier: Any, method: str, features: Any, column: int) -> Array:
    return binary_scores(outputs_of(classifier, method, features), column)


def train(classifier: Any, features: Any, y: ArrayLike, codes: Array, cv: Any, groups: ArrayLike | None) -> Trained:
    """`codes` numbers each item's class, from 0."""
    from sklearn.utils import indexable

    y = np.ravel(y)
    items = features.shape[0] if hasattr(features, "shape") else len(features)
    if items != len(y):
        raise InputError(f"X has {items} rows but y has {len(y)} labels. Give one label per row.")
    if groups is not None and np.shape(groups) != y.shape:
        raise InputError(f"groups has shape {np.shape(groups)}, and X has {items} rows. Give one group per row.")
    if type(classifier).__name__ == "FrozenEstimator" or isinstance(cv, str):
        if groups is not None:
            raise InputError("groups has no effect on a classifier that is already fitted. Remove it.")
        return _already_fitted(classifier, features, y)
    if not hasattr(classifier, "fit"):
        raise _no_scores(classifier)
    (features,) = indexable(features)
    splits = _splits(cv, features, y, codes, groups)
    if is_number(cv) and cv < 1:
        (split,) = splits
        return _with_held_out_share(classifier, features, y, split)
    return _with_folds(classifier, features, y, splits)


def _with_held_out_share(classifier: Any, features: Any, y: Array, split: Split) -> Trained:
    """Fit once. The classifier that scored the held-out items scores the test sets too."""
    kept, held_out = split
    fitted, unseen = _fit_part(classifier, features, y, kept, held_out)
    method = methods_of(fitted)[0]
    return Trained(fitted, method, outputs_of(fitted, method, unseen), held_out, kept)


def _with_folds(classifier: Any, features: Any, y: Array, splits: list[Split]) -> Trained:
    """Fit on all items for the test sets, and score the folds by the first method that every fit has."""
    from sklearn.base import clone

    fitted = clone(classifier).fit(features, y)
    for method in methods_of(fitted):
        found = _out_of_fold(classifier, method, features, y, splits)
        if found is not None:
            rows, outputs = found
            return Trained(fitted, method, outputs, rows, slice(None))
    raise InputError(
        f"classifier={classifier!r} gives probabilities in some folds and margins in others. "
        "Make it give one kind, or hold out a share, as with cv=0.3."
    )


def _already_fitted(classifier: Any, features: Any, y: Array) -> Trained:
    method = methods_of(classifier)[0]
    outputs = outputs_of(classifier, method, features)
    if not np.array_equal(getattr(classifier, "classes_", np.unique(y)), np.unique(y)):
        raise InputError(f"The classifier was fitted on the labels {classifier.classes_}. Give y the same labels.")
    return Trained(classifier, method, outputs, slice(None), None)


def _splits(cv: Any, features: Any, y: Array, codes: Array, groups: ArrayLike | None) -> list[Split]:
    """Return the rows to train on and the rows to score, for each fit that scores an item for the first time."""
    rarest = np.bincount(codes).min()
    if is_number(cv) and rarest < max(cv, 2):
        raise InputError(
            f"cv={cv} needs more than the {rarest} items of the rarest class. Lower cv, or give more items."
        )
    try:
        proposed = list(_proposed_splits(cv, features, y, groups))
    except ValueError as error:
        fix = "Give fit groups" if groups is None and "groups" in str(error) else "Check cv, and the labels' type"
        raise InputError(f"cv={cv!r:.80} cannot split these items: {error} {fix}.") from None
    everything = np.arange(len(y))
    scored = np.zeros(len(y), dtype=bool)
    splits = []
    for split in proposed:
        kept, held_out = (everything[np.asarray(rows)] for rows in split)
        _check_split(cv, kept, held_out, codes, groups)
        # An item's second score would count as a further item, and make the intervals too narrow.
        held_out = held_out[~scored[held_out]]
        scored[held_out] = True
        if len(held_out):
            splits.append((kept, held_out))
    if few := _too_few_classes(codes, scored):
        raise InputError(f"cv={cv!r:.80} holds out {few}. Hold out more, or give a number of folds.")
    return splits


def _too_few_classes(codes: Array, chosen: Array) -> str:
    """Say how many classes the chosen items hold, unless they hold all."""
    found, classes = np.count_nonzero(np.bincount(codes[chosen])), codes.max() + 1
    if found == classes:
        return ""
    return "one class only" if classes == 2 else f"only {found} of the {classes} classes"


def _check_split(cv: Any, kept: Array, held_out: Array, codes: Array, groups: ArrayLike | None) -> None:
    if np.isin(held_out, kept).any():
        raise InputError("A split of cv scores items that it trains on. Keep the two parts of each split apart.")
    if groups is not None and not set(np.asarray(groups)[held_out]).isdisjoint(np.asarray(groups)[kept]):
        raise InputError(f"cv={cv!r:.60} puts a group on both sides of a split. Give a number, or a GroupKFold.")
    if few := _too_few_classes(codes, kept):
        raise InputError(f"cv={cv!r:.80} has a split that trains on {few}. Give stratified splits.")


def _proposed_splits(cv: Any, features: Any, y: Array, groups: ArrayLike | None) -> Iterable[Split]:
    from sklearn import model_selection as selection

    if isinstance(cv, list):
        return cv
    if not is_number(cv):
        splitter = cv
    elif cv < 1:
        holdout = selection.StratifiedShuffleSplit if groups is None else selection.GroupShuffleSplit
        splitter = holdout(1, test_size=cv, random_state=0)
    else:
        folds = selection.StratifiedKFold if groups is None else selection.StratifiedGroupKFold
        splitter = folds(int(cv), shuffle=True, random_state=0)
    return splitter.split(features, y, groups)


def _fit_part(classifier: Any, features: Any, y: Array, kept: Array, held_out: Array) -> tuple[Any, Any]:
    """Return a copy that is fitted to the kept rows, and the features of the held-out ones."""
    from sklearn.base import clone
    from sklearn.utils import _safe_indexing, get_tags

    seen, unseen = _safe_indexing(features, kept), _safe_indexing(features, held_out)
    if hasattr(classifier, "__sklearn_tags__") and get_tags(classifier).input_tags.pairwise:  # a column per item
        seen, unseen = _safe_indexing(seen, kept, axis=1), _safe_indexing(unseen, kept, axis=1)
    return clone(classifier).fit(seen, y[kept]), unseen


def _out_of_fold(
    classifier: Any, method: str, features: Any, y: Array, splits: list[Split]
) -> tuple[Array, Array] | None:
    """Return the scored rows and their scores, or None if a fold's classifier lacks the method.

    `cross_val_predict` would recode the labels, which changes the meaning of `class_weight`.
    """
    scores = []
    for kept, held_out in splits:
        fitted, unseen = _fit_part(classifier, features, y, kept, held_out)
        if not hasattr(fitted, method):
            return None
        scores.append(outputs_of(fitted, method, unseen))
    return np.concatenate([held_out for _, held_out in splits]), np.concatenate(scores)
