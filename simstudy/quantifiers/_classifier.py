"""Scores from a scikit-learn classifier, taken on items that it was not trained on."""

from typing import Any, NamedTuple

import numpy as np

from simstudy._errors import InputError, is_number
from simstudy._types import Array
from simstudy.quantifiers._inputs import Labels


class Trained(NamedTuple):
    classifier: Any
    scores: Array
    labels: Labels
    training_share: float | None


def check_cv(cv: Any) -> None:
    if is_number(cv) and (0 < cv < 1 or (cv >= 2 and cv == int(cv))):
        return
    if cv == "prefit" if isinstance(cv, str) else hasattr(cv, "split") or isinstance(cv, list):
        return
    raise InputError(f"cv={cv!r} is not allowed. Give a number of folds, a held-out share, a splitter or 'prefit'.")


def scoring_method(classifier: Any) -> str:
    for name in ("predict_proba", "decision_function"):
        if hasattr(classifier, name):
            return name
    raise InputError(
        f"classifier={classifier!r} gives no scores. Give one with predict_proba or decision_function, "
        "or pass your own scores to fit_scores and aggregate."
    )


def classifier_scores(classifier: Any, features: Any, column: int) -> Array:
    return _towards_positive(getattr(classifier, scoring_method(classifier))(features), column)


def _towards_positive(output: Any, column: int) -> Array:
    output = np.asarray(output, dtype=float)
    if output.ndim == 2:
        return output[:, column]
    return output if column else -output


def train(classifier: Any, features: Any, y: Any, labels: Labels, cv: Any) -> Trained:
    from sklearn.base import clone
    from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split

    method, y = scoring_method(classifier), np.ravel(y)
    items = features.shape[0] if hasattr(features, "shape") else len(features)
    if items != len(y):
        raise InputError(f"X has {items} rows but y has {len(y)} labels. Give one label per row.")
    if type(classifier).__name__ == "FrozenEstimator" or isinstance(cv, str):
        scores = classifier_scores(classifier, features, labels.column)
        if not np.array_equal(getattr(classifier, "classes_", np.unique(y)), np.unique(y)):
            raise InputError(f"The classifier was fitted on the labels {classifier.classes_}. Give y the same labels.")
        return Trained(classifier, scores, labels, None)
    rarest = min(labels.positive.sum(), (~labels.positive).sum())
    if is_number(cv) and rarest < max(cv, 2):
        raise InputError(
            f"cv={cv} needs more than the {rarest} items of the rarer class. Lower cv, or give more items."
        )
    if is_number(cv) and cv < 1:
        kept, held_out, y_kept, _, positive_kept, positive = train_test_split(
            features, y, labels.positive, test_size=cv, stratify=y, random_state=0
        )
        if positive.all() or not positive.any():
            raise InputError(f"cv={cv} holds out one class only. Hold out more, or give a number of folds.")
        fitted = clone(classifier).fit(kept, y_kept)
        scores = classifier_scores(fitted, held_out, labels.column)
        return Trained(fitted, scores, Labels(positive, labels.column), float(positive_kept.mean()))
    folds = StratifiedKFold(int(cv), shuffle=True, random_state=0) if is_number(cv) else cv
    scores = _towards_positive(cross_val_predict(classifier, features, y, cv=folds, method=method), labels.column)
    return Trained(clone(classifier).fit(features, y), scores, labels, float(labels.positive.mean()))
