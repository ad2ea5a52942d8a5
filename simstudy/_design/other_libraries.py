"""The aggregative quantifiers of QuaPy and mlquantify as plug-ins. Neither library is imported here.

They are fitted as usual, with posteriors for features and a classifier that hands those back.
"""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.multiclass._many_classes import FromVectorFunction
from simstudy.quantifiers._base import BaseQuantifier
from simstudy.quantifiers._binary import FromFunction

# The options by which they would get their validation scores, which a study draws for them.
SET_BY_STUDY = ("classifier", "fit_classifier", "val_split", "estimator", "cv", "stratified", "shuffle")


def _descends_from(factory: Any, package: str, name: str) -> bool:
    bases = factory.__mro__ if inspect.isclass(factory) else ()
    return any((base.__module__.partition(".")[0], base.__name__) == (package, name) for base in bases)


def _is_quapys(factory: Any) -> bool:
    return _descends_from(factory, "quapy", "BaseQuantifier")


def is_foreign(factory: Any) -> bool:
    """A user's class that is one of ours too stays ours."""
    is_theirs = _is_quapys(factory) or _descends_from(factory, "mlquantify", "BaseQuantifier")
    return is_theirs and not issubclass(factory, BaseQuantifier)


def is_binary_only(kind: Any) -> bool:
    """One of mlquantify's with a `strategy` for many classes would train a classifier per class, unless told not to."""
    would_train = "strategy" in inspect.signature(kind).parameters and not _takes_fitted(kind)
    return would_train or _descends_from(kind, "quapy", "BinaryQuantifier")


def _takes_fitted(kind: Any) -> bool:
    """mlquantify's binary methods share one `fit`, whose signature is not their own."""
    return "estimator_fitted" in inspect.signature(getattr(kind, "_original_fit", kind.fit)).parameters


def check_foreign(kind: Any, options: Mapping[str, Any]) -> None:
    """Refuse what cannot work on scores, and options that the library itself refuses."""
    is_aggregative = _descends_from(kind, "quapy", "AggregativeQuantifier") or _descends_from(
        kind, "mlquantify", "AggregativeMixin"
    )
    if not is_aggregative or inspect.signature(kind).parameters.keys().isdisjoint({"classifier", "estimator"}):
        raise InputError(
            f"{kind.__name__} does not work on one classifier's scores, which is all that a study has. "
            "Choose an aggregative quantifier that takes a classifier."
        )
    for name in options.keys() & set(SET_BY_STUDY):
        raise InputError(f"{name}={options[name]!r} has no effect, as a study draws the validation scores. Remove it.")
    if options.get("strategy", "ovr") != "ovr":
        raise InputError(f"strategy={options['strategy']!r} needs classifiers of its own. Remove it.")


def adapted(kind: Any, options: dict[str, Any], many_classes: bool) -> BaseQuantifier:
    _built(kind, options, np.eye(2), np.arange(2))  # which checks the options
    method = _Method(kind)
    return FromVectorFunction(method.shares, options) if many_classes else _OnProbabilities(method.share, options)


class _OnProbabilities(FromFunction):
    def _needs_unit(self, validation_in_unit: bool) -> bool:
        return True


class _Method:
    """Fits anew only for other validation scores or options, as many test sets may share them."""

    def __init__(self, kind: Any) -> None:
        self._kind = kind
        self._fitted: Any = None
        self._fitted_to: Any = None

    def share(self, val_pos: Array, val_neg: Array, test: Array, /, **options: Any) -> float:
        labels = np.repeat([1, 0], [len(val_pos), len(val_neg)])
        validation, unlabelled = (np.c_[1 - scores, scores] for scores in (np.r_[val_pos, val_neg], test))
        return float(self.shares(validation, labels, unlabelled, **options)[1])

    def shares(self, val_scores: Array, val_labels: Array, test_scores: Array, /, **options: Any) -> Array:
        inputs = val_scores.tobytes(), val_labels.tobytes(), options
        if inputs != self._fitted_to:
            method = _built(self._kind, options, val_scores, val_labels)
            method.fit(val_scores, val_labels, **({"estimator_fitted": True} if _takes_fitted(self._kind) else {}))
            self._fitted, self._fitted_to = method, inputs
        found = self._fitted.predict(test_scores)
        return np.array([found[label] for label in range(val_scores.shape[1])], float)  # of an array or a dict


def _built(kind: Any, options: Mapping[str, Any], val_scores: Array, val_labels: Array) -> Any:
    classifier = _stand_in()(val_scores.shape[1])
    if not _is_quapys(kind):
        return kind(estimator=classifier, **options)
    taken = inspect.signature(kind).parameters
    # Those that have no split by default warn of one, unless it is for a calibration.
    needs_split = options.get("calib") or getattr(taken.get("val_split"), "default", None) is not None
    given = {"fit_classifier": False, "val_split": (val_scores, val_labels) if needs_split else None}
    return kind(classifier=classifier, **{name: given[name] for name in given if name in taken}, **options)


@cache
def _stand_in() -> Any:
    from sklearn.base import BaseEstimator, ClassifierMixin  # here, as it is slow to import

    class GivenPosteriors(ClassifierMixin, BaseEstimator):
        def __init__(self, classes: int = 2) -> None:
            self.classes = classes
            self.classes_ = np.arange(classes)

        def fit(self, posteriors: Array, labels: Array) -> "GivenPosteriors":
            if len(np.unique(labels)) != self.classes:
                raise InputError("It would train a classifier of its own, but a study has only scores.")
            return self

        def predict_proba(self, posteriors: Array) -> Array:
            return np.array(posteriors)

        def predict(self, posteriors: Array) -> Array:
            return np.argmax(posteriors, axis=1)

        def decision_function(self, posteriors: Array) -> Array:
            """QuaPy's threshold methods ask for it, and fall back on a threshold of 0."""
            return special.logit(posteriors[:, 1])

    return GivenPosteriors
