"""Scores from a scikit-learn classifier, taken on items that it was not trained on."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError, is_number
from simstudy._utils.types import Array
from simstudy.quantifiers._common.classifiers import (
    METHODS,
    Fold,
    check_margins,
    learns_training_shares,
    methods_of,
    no_scores,
    outputs_of,
    rows_for,
)
from simstudy.quantifiers._numerics.priors import ESTIMATE

Split = tuple[Array, Array]


class Trained(NamedTuple):
    classifier: Any
    method: str  # the one that gave the scores, and so must score the test sets
    outputs: Array  # of that method
    scored: Array | slice  # the items that those belong to
    prior: Array | str  # the shares under which probabilities are posteriors, or ESTIMATE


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


def train(classifier: Any, features: Any, y: ArrayLike, codes: Array, cv: Any, groups: ArrayLike | None) -> Trained:
    """`codes` numbers each item's class, from 0."""
    from sklearn.utils import indexable

    from simstudy.quantifiers._common.fold_models import FoldModels  # scikit-learn is slow to import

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
        raise no_scores(classifier)
    (features,) = indexable(features)
    folds = [_fitted_fold(classifier, features, y, split) for split in _splits(cv, features, y, codes, groups)]
    method = _shared_method(classifier, folds)
    outputs = [
        _checked_outputs(fitted, method, rows_for(fitted, features, scored, trained_on))
        for fitted, trained_on, scored in folds
    ]
    counts = np.sum([np.bincount(codes[fold.trained_on]) for fold in folds], axis=0)
    prior = counts / counts.sum() if learns_training_shares(classifier) else ESTIMATE
    scored = np.concatenate([fold.scored for fold in folds])
    scorer = FoldModels(folds, method) if len(folds) > 1 else folds[0].classifier
    return Trained(scorer, method, np.concatenate(outputs), scored, prior)


def _fitted_fold(classifier: Any, features: Any, y: Array, split: Split) -> Fold:
    """`cross_val_predict` would recode the labels, which changes the meaning of `class_weight`."""
    from sklearn.base import clone

    kept, held_out = split
    return Fold(clone(classifier).fit(rows_for(classifier, features, kept, kept), y[kept]), kept, held_out)


def _shared_method(classifier: Any, folds: list[Fold]) -> str:
    offered = [methods_of(fold.classifier) for fold in folds]
    for method in METHODS:
        if all(method in own for own in offered):
            return method
    raise InputError(
        f"classifier={classifier!r} gives probabilities in some folds and margins in others. "
        "Make it give one kind, or hold out a share, as with cv=0.3."
    )


def _checked_outputs(fitted: Any, method: str, features: Any) -> Array:
    if method == "decision_function":
        check_margins(fitted, features)
    return outputs_of(fitted, method, features)


def _already_fitted(classifier: Any, features: Any, y: Array) -> Trained:
    method = methods_of(classifier)[0]
    outputs = _checked_outputs(classifier, method, features)
    if not np.array_equal(getattr(classifier, "classes_", np.unique(y)), np.unique(y)):
        raise InputError(f"The classifier was fitted on the labels {classifier.classes_}. Give y the same labels.")
    return Trained(classifier, method, outputs, slice(None), ESTIMATE)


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
