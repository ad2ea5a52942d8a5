"""What simstudy asks of a scikit-learn classifier: its scores, and what kind of scores they are."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from simstudy._utils.errors import InputError
from simstudy._utils.types import Array

METHODS = ("predict_proba", "decision_function")
# The options that move a classifier's prior away from its training shares, each with the value that does not.
_PRIOR_OPTIONS: dict[str, Any] = {
    "class_weight": None,
    "priors": None,
    "class_prior": None,
    "fit_prior": True,
    "scale_pos_weight": 1,
    "is_unbalance": False,
    "class_weights": None,
    "auto_class_weights": None,
}
_KNOWN_PACKAGES = ("sklearn", "xgboost", "lightgbm", "catboost")  # whose options those are
_WITH_ANOTHER_PRIOR = ("FrozenEstimator", "ComplementNB")


class Fold(NamedTuple):
    """A fitted classifier, with the rows that it was trained on and those that it scored."""

    classifier: Any
    trained_on: Array
    scored: Array


def no_scores(classifier: Any) -> InputError:
    return InputError(
        f"classifier={classifier!r} gives no scores. Give one with predict_proba or decision_function, "
        "or pass your own scores to fit_scores and aggregate."
    )


def methods_of(fitted: Any) -> list[str]:
    """Ask only after fitting: a search or a stack can gain or lose `predict_proba` there."""
    methods = [name for name in METHODS if hasattr(fitted, name)]
    if not methods:
        raise no_scores(fitted)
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


def rows_for(classifier: Any, features: Any, rows: Array | None, trained_on: Array) -> Any:
    """Take some rows, or all. A precomputed kernel has a column per item, of which a classifier takes its own."""
    from sklearn.utils import _safe_indexing, get_tags

    if rows is not None:
        features = _safe_indexing(features, rows)
    if hasattr(classifier, "__sklearn_tags__") and get_tags(classifier).input_tags.pairwise:
        features = _safe_indexing(features, trained_on, axis=1)
    return features


def check_margins(fitted: Any, features: Any) -> None:
    """Refuse a margin per pair of classes. Three classes have as many pairs, so those could pass for their own.

    Wrappers hide the option that asks for them, so they are known by their votes, which give the predictions.
    """
    classes = np.asarray(getattr(fitted, "classes_", ()))
    if len(classes) < 3 or not hasattr(fitted, "predict"):
        return
    margins = outputs_of(fitted, "decision_function", features)
    pairs = list(itertools.combinations(range(len(classes)), 2))
    if margins.shape[1:] != (len(pairs),):
        return
    if len(pairs) == len(classes):
        winners = np.where(margins > 0, *np.transpose(pairs))
        votes = np.column_stack([(winners == place).sum(axis=1) for place in range(len(classes))])
        predicted = np.asarray(fitted.predict(features))
        by_votes, by_largest = ((classes[own.argmax(axis=1)] == predicted).sum() for own in (votes, margins))
        if by_votes <= by_largest:
            return
    raise InputError("The classifier gives a margin per pair of classes. Set decision_function_shape='ovr'.")


def parts_of(value: Any) -> Iterator[Any]:
    """Yield a classifier and all within it. ``get_params(deep=True)`` would miss what is in lists and dicts."""
    if isinstance(value, type):
        return
    yield value
    inner = _options_of(value)
    if isinstance(inner, dict):
        inner = [inner[name] for name in sorted(inner, key=str)]
    for part in inner if isinstance(inner, list | tuple) else ():
        yield from parts_of(part)


def _options_of(value: Any) -> Any:
    return value.get_params(deep=False) if hasattr(value, "get_params") else value


def learns_training_shares(classifier: Any) -> bool:
    """Say whether a classifier's probabilities are known to be posteriors under the shares that it is trained on."""
    return not any(map(_may_have_own_prior, parts_of(classifier)))


def _may_have_own_prior(part: Any) -> bool:
    if hasattr(part, "fit_resample"):
        return True
    if hasattr(part, "predict_proba") and type(part).__module__.partition(".")[0] not in _KNOWN_PACKAGES:
        return True  # it may weigh or resample the classes without saying so
    options = _options_of(part)
    return may_move_prior(type(part).__name__, options if isinstance(options, dict) else {})


def may_move_prior(estimator: str, options: Mapping[str, Any]) -> bool:
    """Say whether an estimator of this name may, with these options, have another prior than its training shares."""
    if estimator in _WITH_ANOTHER_PRIOR:
        return True
    for key, value in options.items():
        name = str(key).rpartition("__")[2]  # a search's grid names the options of a pipeline's steps
        if name in _PRIOR_OPTIONS and value is not None and not np.array_equal(value, _PRIOR_OPTIONS[name]):
            return True
    return False
