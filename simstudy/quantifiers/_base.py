"""The interface that all quantifiers share."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError, true_or_false, whole_number
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import SCORES_PER_BATCH, Batch, Validation
from simstudy.quantifiers._common import cautions, classifiers, intervals, training
from simstudy.quantifiers._common.inputs import (
    Labels,
    as_estimates,
    as_labels,
    as_numbers,
    as_scores,
    split_classes,
    within_unit,
)
from simstudy.quantifiers._common.params import Params, not_fitted
from simstudy.quantifiers._common.status import OK, REASONS, Estimates, Status, undefined_sets
from simstudy.quantifiers._numerics.optimal_weights import interval_scores, scores_for_known_rates, usual_calibration

_Class = TypeVar("_Class")


@dataclass_transform(eq_default=False, kw_only_default=True)
def options(cls: type[_Class]) -> type[_Class]:
    """Make a quantifier's annotated attributes its keyword options."""
    return dataclass(eq=False, repr=False, kw_only=True)(cls)


class QuantifierWarning(UserWarning):
    """An estimate is undefined or should not be trusted, or the scores look wrong.

    References
    ----------
    The manual, ``docs/quantifiers.md``, under "Warnings".

    Examples
    --------
    Here no validation score reaches the threshold, so tpr and fpr are both 0:

    >>> import warnings
    >>> from simstudy.quantifiers import TAC
    >>> quantifier = TAC().fit_scores([0.1, 0.2, 0.3, 0.4], [0, 1, 0, 1])
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     quantifier.aggregate([0.1, 0.4])
    nan
    >>> caught[0].category.__name__
    'QuantifierWarning'
    """


@dataclass(eq=False, repr=False)
class Quantifier(Params):
    """Estimates the share of positives among unlabelled items. Every quantifier takes these parameters.

    To write your own, define `estimate_batch` in a subclass, or see `Sweep`.

    Parameters
    ----------
    classifier : scikit-learn classifier or pipeline, optional
        Needed by `fit` and `predict` only. It has ``predict_proba`` or ``decision_function``.
    cv : int, float, splitter, list of splits, or "prefit"
        Where `fit` gets its validation scores: from so many stratified folds, from this held-out share, from the
        splitter's folds, or from a classifier that was already fitted on other items.
    pos_label : optional
        The positive label. Not needed for 0/1, -1/1 and booleans.
    clip : bool
        Whether estimates and intervals are cut to [0, 1].

    References
    ----------
    The manual, ``docs/quantifiers.md`` and ``docs/extending.md``.

    Examples
    --------
    A subclass with `estimate_batch` gains all other methods:

    >>> from simstudy.quantifiers import Quantifier
    >>> class MeanRatio(Quantifier):
    ...     def estimate_batch(self, val_pos, val_neg, test):
    ...         pos, neg = val_pos.mean(axis=1), val_neg.mean(axis=1)
    ...         return (test.mean(axis=1) - neg) / (pos - neg)
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> round(MeanRatio().fit_scores(scores, labels).aggregate(test), 2)
    0.25

    With a classifier, it starts from features:

    >>> from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    >>> X, X_test = [[x] for x in 50 * scores], [[x] for x in 50 * test]
    >>> round(MeanRatio(LinearDiscriminantAnalysis()).fit(X, 50 * labels).predict(X_test), 2)
    0.25
    """

    classifier: Any = None
    _: KW_ONLY
    cv: Any = 5
    pos_label: Any = None
    clip: bool = True

    _needs_base: ClassVar[bool] = False
    _inverted: ClassVar[bool] = True  # whether its interval needs simulated test sets, or `_score_function` alone
    _silent = False  # a study fits a copy in each replication, and counts what is undefined itself

    def __init_subclass__(cls) -> None:
        if "estimate_batch" in vars(cls) and cls._estimate is not Quantifier._estimate:
            raise InputError(f"{cls.__name__} cannot replace a built-in's estimate_batch. Subclass Quantifier instead.")

    def __post_init__(self) -> None:
        try:
            self._check_options()
        except InputError as error:
            for name, value in vars(self).items():
                if isinstance(value, dict) and "each" in value:
                    entry = f"{{'_target_': {type(self).__name__}, {name!r}: {value!r:.60}}}"
                    raise InputError(f"{name} takes one value here. In a study's set, write {entry}.") from error
            raise

    def estimate_batch(self, val_pos: Array, val_neg: Array, test: Array) -> ArrayLike:
        """Estimate the prevalence for a batch of replications.

        Parameters
        ----------
        val_pos, val_neg, test : ndarray
            Read-only scores, with one sorted row per replication.

        Returns
        -------
        array_like
            One unclipped estimate per row; NaN where it is undefined.
        """
        if type(self)._estimate is Quantifier._estimate:
            raise InputError(f"{type(self).__name__} must define estimate_batch(self, val_pos, val_neg, test).")
        given = [as_numbers(rows, "scores") for rows in (val_pos, val_neg, test)]
        if any(rows.ndim != 2 or len(rows) != len(given[0]) for rows in given):
            raise InputError("estimate_batch takes three matrices with one row per replication.")
        pos, neg, tests = (np.sort(np.ascontiguousarray(rows)) for rows in given)
        in_unit = np.array([within_unit(p[None]) and within_unit(n[None]) for p, n in zip(pos, neg, strict=True)])
        values = np.empty(len(tests))
        for unit in np.unique(in_unit):  # the default support is each row's own
            rows = in_unit == unit
            validation = Validation(pos[rows], neg[rows], bool(unit))
            self._check_sample(validation, None)
            self._check_range(validation, tests[rows], "test scores")
            values[rows] = self._estimate(Batch(validation, tests[rows])).value
        return values

    def fit_scores(self, scores: ArrayLike, labels: ArrayLike, *, base: ArrayLike | None = None) -> Self:
        """Learn from labelled validation scores.

        Parameters
        ----------
        scores : array_like
            One score per item, higher for positives, or the two columns of ``predict_proba``.
        labels : array_like
            One of two labels per item.
        base : array_like, optional
            For `Mixed`: scores of a further unlabelled sample at the validation prevalence.

        Returns
        -------
        Quantifier
            This object.
        """
        self._learn(scores, as_labels(labels, self.pos_label), base)
        vars(self).pop("classifier_", None)
        return self

    def fit(self, X: Any, y: ArrayLike, *, base: Any = None, groups: ArrayLike | None = None) -> Self:
        """Train a copy of the classifier, and learn from its scores on items that it was not trained on.

        Parameters
        ----------
        X, y
            Features and labels, as the classifier takes them.
        base : optional
            For `Mixed`: features of a further unlabelled sample at the validation prevalence.
        groups : array_like, optional
            A group per item, such as its author. No item is scored by a classifier that was trained on its group.

        Returns
        -------
        Quantifier
            This object. The trained classifier is its ``classifier_``. With folds, that holds the classifier of each
            fold in ``estimators_``, and lets each score its part of the items.
        """
        labels = as_labels(y, self.pos_label)
        trained = training.train(self.classifier, X, y, labels.positive.astype(int), self.cv, groups)
        if base is not None:
            base = classifiers.scores_of(trained.classifier, trained.method, base, labels.column)
        margins = trained.method == "decision_function"
        scores = classifiers.binary_scores(trained.outputs, labels.column)
        prior = trained.prior if isinstance(trained.prior, str) else float(trained.prior[1])
        self._learn(scores, Labels(labels.positive[trained.scored], labels.column), base, margins, prior)
        self.classifier_, self._method = trained.classifier, trained.method
        return self

    def predict(self, X: Any) -> float:
        """Estimate the share of positives among the items with features `X`."""
        if not hasattr(self, "classifier_") or not self.__sklearn_is_fitted__():
            raise not_fitted(self, "fit(X, y)")
        return self.aggregate(getattr(self.classifier_, self._method)(X))

    def aggregate(self, scores: ArrayLike) -> float:
        """Estimate the share of positives in one test set.

        Parameters
        ----------
        scores : array_like
            Shape (n,), (n, 1), or the (n, 2) of ``predict_proba``. After `fit`, margins are taken as the
            classifier's ``decision_function`` gives them.

        Returns
        -------
        float
            The estimate. If it is undefined: NaN, with a `QuantifierWarning` that gives the reason. There is one too
            if smoothing has moved the estimate by more than its standard error.
        """
        value = self._checked_estimate(self._one_set(scores))
        return min(max(value, 0.0), 1.0) if self.clip else value

    def aggregate_many(self, test_sets: Iterable[ArrayLike]) -> Array:
        """Estimate the share of positives in each of several test sets.

        Parameters
        ----------
        test_sets : array_like
            One row of scores per set, or a list of sets whose sizes may differ.

        Returns
        -------
        ndarray
            One estimate per set.
        """
        parts, moved = [], []
        for rows in self._matrices(test_sets):
            batch = self._batch(rows)
            estimates = self._estimate(batch)
            parts.append(estimates)
            moved += cautions.about_smoothing(self, batch, estimates.value, self.clip)
        values = np.concatenate([part.value for part in parts])
        statuses = np.concatenate([part.status for part in parts])
        for problem in undefined_sets(statuses):
            self._warn(f"{self!r} {problem}")
        if moved:
            self._warn(f"{self!r}, in {len(moved)} of {len(values)} sets. In the first: {moved[0]}")
        return values.clip(0, 1) if self.clip else values

    def interval(
        self, scores: ArrayLike, level: float = 0.95, *, sampling: str = "fixed", resamples: int = 500, seed: int = 0
    ) -> tuple[float, float]:
        """Return a confidence interval for the prevalence. It holds the estimate, and allows for the method's bias.

        It is analytic, except for the median sweeps, Forman's policies, SORD, FMM and your own methods. Those widen the
        interval of `OWS` by simulating test sets. A `QuantifierWarning` says if the interval lies outside [0, 1], or if
        the test scores fit no mixture of the two classes.

        Parameters
        ----------
        scores : array_like
            The test scores.
        level : float
            The nominal coverage.
        sampling : {"fixed", "binomial"}
            Aim at this test set's own share, or at the share in the population that it was drawn from.
        resamples, seed : int
            About how many test sets are simulated, if any are, and their seed.

        Returns
        -------
        low, high : float
            NaN, with a warning, if the interval is undefined.
        """
        spec = intervals.checked_spec(level, sampling, resamples)
        batch = self._one_set(scores)
        value = self._checked_estimate(batch)
        seeds = [[whole_number("seed", seed, 0)]]
        bounds = intervals.intervals(self, batch, np.array([value]), spec, seeds)[:, 0]
        self._warn_about_interval(batch, value, bounds)
        low, high = bounds.clip(0, 1) if self.clip else bounds
        return float(low), float(high)

    def set_params(self, **params: Any) -> Self:
        """Change options, also the classifier's as ``classifier__name``, and return the quantifier.

        After a change to what fitting depends on, it must be fitted again.
        """
        super().set_params(**params)
        if self.__sklearn_is_fitted__():
            validation = vars(self).pop("_validation")
            if not any(key.startswith(("classifier", "cv", "pos_label")) for key in params):
                self._check_sample(validation, vars(self)["_base"])
                self._validation = validation
        return self

    def _estimate(self, batch: Batch) -> Estimates:
        rows = len(batch.test)
        samples = (batch.validation.pos, batch.validation.neg, batch.test)
        read_only = (np.broadcast_to(scores, (rows, scores.shape[1])) for scores in samples)
        values = as_estimates(self.estimate_batch(*read_only))
        if values.shape != (rows,):
            raise InputError(f"estimate_batch gave shape {values.shape} for {rows} rows. Return one number per row.")
        return Estimates.of(values, Status.NO_VALUE)

    def _estimate_with_ends(self, row: Batch) -> tuple[Estimates, Any]:
        """Estimate one row. A plug-in function may return the ends of an interval with it; otherwise they are None."""
        return self._estimate(row), None

    def _score_function(self, batch: Batch) -> list[Array]:
        """Return the function g that its interval rests on, of the batch's three samples.

        A method that takes the mean of a function gives that one. The others get the function of OWS.
        """
        how = usual_calibration(batch.validation.unit and within_unit(batch.test))
        return scores_for_known_rates(batch, how) if self._has_known_rates else interval_scores(batch, how)

    def _unsmoothed(self, batch: Batch) -> cautions.Unsmoothed | None:
        """If smoothing may have moved the estimates, return what to compare them with."""
        return None

    def _prior_is_refuted(self, validation: Validation) -> bool:
        """Say whether the quantifier assumes a prior that one row of validation scores refutes."""
        return False

    @property
    def _takes_stacks(self) -> bool:
        """Whether `_estimate` can be given a stack. See `Batch`."""
        return False

    @property
    def _has_known_rates(self) -> bool:
        return "rates" in self._known_options()

    @property
    def _has_own_interval(self) -> bool:
        return type(self).interval is not Quantifier.interval

    def _needs_unit(self, unit: bool) -> bool:
        """Say whether all scores must lie in [0, 1], given whether the validation scores do."""
        return False

    def _needs_all_classes(self, validation: Validation) -> bool:
        """Say whether there is no estimate when the validation set lacks a class, as it may in a study."""
        return type(self)._estimate is not Quantifier._estimate  # a plug-in is tried

    def _known_options(self) -> list[str]:
        """Name the options that use what only a study knows."""
        return []

    def _check_options(self) -> None:
        true_or_false("clip", self.clip)
        training.check_cv(self.cv)

    def _check_sample(self, validation: Validation, base: Array | None) -> None:
        study_only = self._known_options()
        if study_only:
            key = study_only[0]
            raise InputError(f"{key}={getattr(self, key)!r} works only in a study. Choose another value.")
        if self._needs_base and base is None:
            raise InputError(f"{self!r} needs base=, a further unlabelled sample at the validation prevalence.")
        if not validation.unit and self._needs_unit(False):
            options = ", or choose options for raw scores, such as calibrate='beta' or support='real'"
            raise InputError(
                f"{self!r} needs probabilities in [0, 1], and the validation scores are not. "
                f"Give probabilities{options if hasattr(self, 'support') else ''}."
            )
        if base is not None:
            self._check_range(validation, base, "base scores")

    def _check_range(self, validation: Validation, rows: Array, what: str) -> None:
        if not validation.unit or within_unit(rows):
            return
        found = f"The {what} run from {rows.min():g} to {rows.max():g}, but {self!r} was fitted to scores in [0, 1]."
        if self._needs_unit(True):
            option = ", or set support='real'" if hasattr(self, "support") else ""
            raise InputError(f"{found} Give scores of the same kind{option}.")
        if getattr(self, "support", None) != "real":
            self._warn(f"{found} Check that both are on one scale.", depth=4)

    def _learn(
        self,
        scores: ArrayLike,
        labels: Labels,
        base: ArrayLike | None,
        margins: bool = False,
        prior: float | str | None = None,
    ) -> None:
        pos, neg = split_classes(scores, labels)
        unit = not margins and within_unit(pos) and within_unit(neg)
        validation = Validation(pos, neg, unit, prior=prior, margins=margins)
        base_row = None if base is None else np.sort(as_scores(base, "base scores", labels.column))[None]
        self._check_sample(validation, base_row)
        if caution := cautions.about_validation(pos[0], neg[0]):
            self._warn(caution, depth=2)
        elif self._prior_is_refuted(validation):
            self._warn(cautions.WRONG_PRIOR, depth=2)
        self._validation = validation
        self._base = base_row
        self._column = labels.column
        self._sign = -1 if margins and not labels.column else 1  # a margin favours the label that sorts last

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_validation")

    def _one_set(self, scores: ArrayLike) -> Batch:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        return self._batch(as_scores(scores, "test scores", self._column)[None])

    def _batch(self, rows: Array) -> Batch:
        test = np.array(rows if self._sign > 0 else -rows, order="C")
        test.sort()
        self._check_range(self._validation, test, "test scores")
        return Batch(self._validation, test, self._base)

    def _matrices(self, test_sets: Iterable[ArrayLike]) -> Iterator[Array]:
        """Hand out the test sets as matrices that stay in the cache."""
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        validation_size = self._validation.pos.size + self._validation.neg.size
        if getattr(test_sets, "ndim", None) == 2:
            return _sliced(as_numbers(test_sets, "test sets"), validation_size)
        return _stacked(test_sets, self._column, validation_size)

    def _checked_estimate(self, batch: Batch) -> float:
        """Return one set's unclipped estimate, and warn if it is undefined or moved by smoothing."""
        estimates = self._estimate(batch)
        if estimates.status[0] != OK:
            self._warn(f"{self!r} is undefined: {REASONS[estimates.status[0]]}.", depth=2)
        for moved in cautions.about_smoothing(self, batch, estimates.value, self.clip):
            self._warn(f"{self!r}: {moved}", depth=2)
        return estimates.value.item()

    def _warn_about_interval(self, batch: Batch, value: float, bounds: Array) -> None:
        pos, neg, test = (scores[0] for scores in batch.samples)
        if np.isfinite(value) and np.isnan(bounds).any():
            self._warn(f"{self!r} has no interval: {intervals.NO_INTERVAL}.", depth=2)
        if caution := intervals.edge_caution(self, batch, bounds):
            self._warn(f"{self!r}: {caution}", depth=2)
        shifted = cautions.about_shift(pos, neg, test)
        if shifted:
            self._warn(f"The test set {shifted}", depth=2)

    def _warn(self, message: str, depth: int = 1) -> None:
        """Warn at the user's line, which lies `depth` calls above the caller."""
        if not self._silent:
            warnings.warn(message, QuantifierWarning, stacklevel=depth + 2)


def _sliced(matrix: Array, validation_size: int) -> Iterator[Array]:
    """Cut a matrix with a row per test set into batches."""
    if matrix.shape[1] == 2 and len(matrix) > 2 and np.allclose(matrix.sum(axis=1), 1):
        raise InputError("These look like the two columns of predict_proba. For one test set, use aggregate.")
    scores_per_row = matrix.shape[1] + validation_size // 8  # the rows share the validation scores, so those weigh less
    batch_size = max(SCORES_PER_BATCH // scores_per_row, 1)
    for first in range(0, len(matrix), batch_size):
        yield matrix[first : first + batch_size]


def _stacked(test_sets: Iterable[ArrayLike], column: int, validation_size: int) -> Iterator[Array]:
    """Stack neighbouring sets of one size into batches."""
    stack: list[Array] = []
    for number, given in enumerate(test_sets):
        if np.isscalar(given):
            raise InputError("aggregate_many takes one row of scores per test set. For one set, use aggregate.")
        scores = as_scores(given, f"scores of test set {number}", column)
        full = len(stack) * (len(scores) + validation_size) > SCORES_PER_BATCH
        if stack and (full or len(scores) != len(stack[0])):
            yield np.array(stack)
            stack = []
        stack.append(scores)
    if not stack:
        raise InputError("The test sets are empty. Give at least one set.")
    yield np.array(stack)
