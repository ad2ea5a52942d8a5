"""The classifiers of all folds, as one classifier."""

import zlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import indexable
from sklearn.utils.metaestimators import available_if

from simstudy._utils.types import Array
from simstudy.quantifiers._common.classifiers import Fold, outputs_of, rows_for

_GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples fill [0, 1) evenly, however few of them are taken


def _all_have(method: str) -> Any:
    return available_if(lambda self: all(hasattr(model, method) for model in self.estimators_))


class FoldModels(ClassifierMixin, BaseEstimator):
    """Lets each fold's classifier score as large a part of the items as it did of the validation items.

    Test scores then have the distribution of the validation scores. A classifier that is refitted on all items would
    be more confident than those of the folds, and the mean of their scores would be less spread.

    Attributes
    ----------
    estimators_ : list
        The fitted classifier of each fold.
    classes_ : ndarray
    """

    def __init__(self, folds: Sequence[Fold], method: str) -> None:
        self.folds, self.method = folds, method

    def __repr__(self) -> str:
        return f"FoldModels({len(self.folds)} x {self.estimators_[0]!r})"

    def __getattr__(self, name: str) -> Any:
        hint = " Each fold's classifier is in its estimators_." if not name.startswith("_") else ""
        raise AttributeError(f"The combined classifier of the folds has no attribute {name!r}.{hint}")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Any:
        return clone(self.estimators_[0])

    def fit(self, X: Any, y: Any) -> Self:
        """Replace the folds' classifiers by one that is trained on these items."""
        everything = np.arange(len(y))
        self.folds = [Fold(clone(self).fit(X, y), everything, everything)]
        return self

    @property
    def estimators_(self) -> list[Any]:
        return [fold.classifier for fold in self.folds]

    @property
    def classes_(self) -> Array:
        return self.estimators_[0].classes_

    @_all_have("predict_proba")
    def predict_proba(self, X: Any) -> Array:
        """Return each item's probabilities, from one of the folds' classifiers."""
        return self._apply("predict_proba", X)

    @_all_have("predict_log_proba")
    def predict_log_proba(self, X: Any) -> Array:
        """Return their logarithms."""
        return self._apply("predict_log_proba", X)

    @_all_have("decision_function")
    def decision_function(self, X: Any) -> Array:
        """Return each item's margins, from the same classifier."""
        return self._apply("decision_function", X)

    @_all_have("predict")
    def predict(self, X: Any) -> Array:
        """Return each item's predicted label, from the same classifier."""
        return self._apply("predict", X)

    def _apply(self, method: str, features: Any) -> Array:
        is_table = hasattr(features, "shape") or hasattr(features, "__getitem__")
        (features,) = indexable(features if is_table else list(features))  # texts may come from a generator
        chosen = self._fold_of_each(features)
        parts = []
        for number in np.unique(chosen):
            fold = self.folds[number]
            own = rows_for(fold.classifier, features, np.flatnonzero(chosen == number), fold.trained_on)
            parts.append(np.asarray(getattr(fold.classifier, method)(own)))
        by_fold = np.concatenate(parts)
        outputs = np.empty_like(by_fold)
        outputs[np.argsort(chosen, kind="stable")] = by_fold
        return outputs

    def _fold_of_each(self, features: Any) -> Array:
        """Assign the items to the folds in an order that their scores decide, so that the rows' order has no effect."""
        rng, keys = np.random.default_rng(0), np.zeros(1)
        for fold in self.folds:
            everything = rows_for(fold.classifier, features, None, fold.trained_on)
            outputs = outputs_of(fold.classifier, self.method, everything)
            outputs = outputs.reshape(len(outputs), -1)
            keys = keys + (outputs * rng.random(outputs.shape[1])).sum(axis=1)
        ranks = np.argsort(np.argsort(keys, kind="stable"))
        # With a fixed start, items that are scored one at a time would all go to the first fold.
        start = zlib.crc32(np.float32(keys.min()).tobytes()) / 2**32
        ends = np.cumsum([len(fold.scored) for fold in self.folds])
        return np.searchsorted(ends / ends[-1], (start + ranks * _GOLDEN_RATIO) % 1, "right")
