"""The interface that all quantifiers for many classes share."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError, whole_number
from simstudy._utils.types import Array
from simstudy.multiclass import _checks as checks
from simstudy.multiclass._class_intervals import Influences, centres_of, class_intervals, edge_cautions
from simstudy.multiclass._posterior_batch import (
    Labelled,
    PosteriorBatch,
    labelled_from,
    share_estimates,
)
from simstudy.multiclass._prior_shift import about_mixture
from simstudy.multiclass._share_vectors import shares_in_order
from simstudy.quantifiers import QuantifierWarning
from simstudy.quantifiers._batch import SCORES_PER_BATCH, shared
from simstudy.quantifiers._common import training
from simstudy.quantifiers._common.cautions import WRONG_PRIOR
from simstudy.quantifiers._common.inputs import as_estimates, as_floats
from simstudy.quantifiers._common.intervals import NO_INTERVAL, checked_spec
from simstudy.quantifiers._common.params import Params, not_fitted
from simstudy.quantifiers._common.status import REASONS, Estimates, Status, undefined_sets

_OWN_SUM_TOLERANCE = 1e-3  # of a plug-in's shares


@dataclass(eq=False, repr=False)
class Quantifier(Params):
    """Estimates the share of each class among unlabelled items. Every quantifier here takes these parameters.

    To write your own, define `estimate_batch` in a subclass.

    Parameters
    ----------
    classifier : scikit-learn classifier or pipeline, optional
        Needed by `fit` and `predict` only. The margins of one without ``predict_proba`` go through a softmax.
    cv : int, float, splitter, list of splits, or "prefit"
        Where `fit` gets its validation posteriors, as for `simstudy.quantifiers.Quantifier`.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels. Columns of posteriors, and estimates, are in this order.

    References
    ----------
    The manual, ``docs/multiclass.md``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from simstudy.multiclass import Quantifier
    >>> class MeanPosterior(Quantifier):
    ...     def estimate_batch(self, val_scores, val_labels, test_scores):
    ...         return test_scores.mean(axis=1)
    >>> X, y = load_iris(return_X_y=True)
    >>> MeanPosterior(GaussianNB()).fit(X, y).predict(X[:100]).round(1).tolist()
    [0.5, 0.5, 0.0]
    """

    classifier: Any = None
    _: KW_ONLY
    cv: Any = 5

    _reordered = False  # whether the validation columns came in another order than the classes
    _silent = False  # a study counts what is undefined itself

    def __init_subclass__(cls) -> None:
        if "estimate_batch" in vars(cls) and cls._estimate is not Quantifier._estimate:
            raise InputError(f"{cls.__name__} cannot replace a built-in's estimate_batch. Subclass Quantifier instead.")

    def __post_init__(self) -> None:
        self._check_options()

    def estimate_batch(self, val_scores: Array, val_labels: Array, test_scores: Array) -> ArrayLike:
        """Estimate the shares for a batch of replications.

        Parameters
        ----------
        val_scores, test_scores : ndarray
            Read-only posteriors, by replication, item and class.
        val_labels : ndarray
            Each validation item's class, as the number of its column. All replications have the same.

        Returns
        -------
        array_like
            A row of shares per replication; NaN where they are undefined.
        """
        if type(self)._estimate is Quantifier._estimate:
            raise InputError(
                f"{type(self).__name__} must define estimate_batch(self, val_scores, val_labels, test_scores)."
            )
        given, (classes, codes) = (
            [as_floats(own, "posteriors") for own in (val_scores, test_scores)],
            checks.as_classes(val_labels),
        )
        shapes = [(len(given[0]), len(codes), len(classes)), (len(given[0]), *given[1].shape[1:2], len(classes))]
        if [own.shape for own in given] != shapes or not given[1].size:
            raise InputError("estimate_batch takes posteriors by replication, item and class, and one list of labels.")
        validation = checks.as_posteriors(given[0][:, np.argsort(codes, kind="stable")], "validation posteriors", 0)
        test = checks.as_posteriors(given[1], "test posteriors", 0)
        return self._estimate(PosteriorBatch(Labelled(validation, np.bincount(codes)), test)).value

    def fit_scores(self, scores: ArrayLike, labels: ArrayLike) -> Self:
        """Learn from labelled validation posteriors.

        Parameters
        ----------
        scores : array_like
            A row per item, with a column for each class in the order of the sorted labels, as ``predict_proba`` gives
            them. A DataFrame's columns are found by their names.
        labels : array_like
            One label per item, of any type that sorts.

        Returns
        -------
        Quantifier
            This object.
        """
        self._learn(scores, *checks.as_classes(labels))
        vars(self).pop("classifier_", None)
        return self

    def fit(self, X: Any, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Train a copy of the classifier, and learn from its posteriors on items that it was not trained on.

        Parameters
        ----------
        X, y
            Features and labels, as the classifier takes them.
        groups : array_like, optional
            A group per item, such as its author. No item is scored by a classifier that was trained on its group.

        Returns
        -------
        Quantifier
            This object. The trained classifier is its ``classifier_``, as for `simstudy.quantifiers.Quantifier`.
        """
        classes, codes = checks.as_classes(y)
        classifier, cv = self._training_options()
        trained = training.train(classifier, X, y, codes, cv, groups)
        margins = trained.method == "decision_function"
        self._learn(trained.outputs, classes, codes[trained.scored], margins, trained.prior)
        self.classifier_, self._method = trained.classifier, trained.method
        return self

    def predict(self, X: Any) -> Array:
        """Estimate the share of each class among the items with features `X`."""
        if not hasattr(self, "classifier_") or not self.__sklearn_is_fitted__():
            raise not_fitted(self, "fit(X, y)")
        return self.aggregate(getattr(self.classifier_, self._method)(X))

    def aggregate(self, scores: ArrayLike) -> Array:
        """Estimate the share of each class in one test set.

        Parameters
        ----------
        scores : array_like
            Posteriors, as for `fit_scores`. After `fit` with a classifier that has none, its margins.

        Returns
        -------
        ndarray
            The shares, in the order of ``classes_``. If they are undefined: NaN, with a `QuantifierWarning` that gives
            the reason.
        """
        return self._checked_estimate(self._one_set(scores))

    def aggregate_many(self, test_sets: Iterable[ArrayLike]) -> Array:
        """Estimate the shares in each of several test sets.

        Parameters
        ----------
        test_sets : array_like
            Posteriors by set, item and class, or a list of sets whose sizes may differ.

        Returns
        -------
        ndarray
            A row of shares per set.
        """
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        parts, done = [], 0
        for sets in self._stacks(test_sets):
            test = checks.as_posteriors(sets, "test posteriors", first_set=done)
            parts.append(self._estimate(PosteriorBatch(self._validation, test)))
            done += len(sets)
        if not parts:
            raise InputError("The test sets are empty. Give at least one set.")
        for problem in undefined_sets(np.concatenate([part.status for part in parts])):
            self._warn(f"{self!r} {problem}")
        return np.concatenate([part.value for part in parts])

    def interval(
        self, scores: ArrayLike, level: float = 0.95, *, sampling: str = "fixed", resamples: int = 500, seed: int = 0
    ) -> tuple[Array, Array]:
        """Return a confidence interval for each class. It holds the estimate, and allows for the method's bias.

        Each holds its own class's share with the stated chance, not all at once. A `QuantifierWarning` says if one lies
        outside [0, 1], or if the test posteriors fit no mixture of the classes.

        Parameters
        ----------
        scores : array_like
            The test posteriors.
        level : float
            The nominal coverage.
        sampling : {"fixed", "binomial"}
            Aim at this test set's own shares, or at those in the population that it was drawn from.
        resamples, seed : int
            As for two classes. All these intervals are analytic, so neither changes them.

        Returns
        -------
        low, high : ndarray
            In the order of ``classes_``, within [0, 1]. NaN, with a warning, if the intervals are undefined.
        """
        spec = checked_spec(level, sampling, resamples)
        whole_number("seed", seed, 0)
        batch = self._one_set(scores)
        shares = self._checked_estimate(batch)
        bounds = class_intervals(self, batch, shares[None], spec)[:, 0]
        if np.isfinite(bounds).all():
            for name, caution in edge_cautions(self.classes_, bounds, centres_of(self, batch)).items():
                self._warn(f"{self!r}, class {name}: {caution}")
        elif np.isfinite(shares).all():
            self._warn(f"{self!r} has no interval: {NO_INTERVAL}.")
        low, high = bounds.clip(0, 1)
        if misfit := about_mixture(batch.validation, batch.test[0]):
            self._warn(f"The test set {misfit}")
        return low, high

    def set_params(self, **params: Any) -> Self:
        """Change options, also the classifier's as ``classifier__name``, and return the quantifier.

        After a change to what fitting depends on, it must be fitted again.
        """
        super().set_params(**params)
        if self.__sklearn_is_fitted__():
            validation = vars(self).pop("_validation")
            if not any({"classifier", "cv"} & set(key.split("__")) or key == "quantifier" for key in params):
                self._check_sample(validation)
                self._validation = validation
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_validation")

    def _estimate(self, batch: PosteriorBatch) -> Estimates:
        rows, classes, _ = batch.test.shape
        validation, test = (
            np.broadcast_to(own, (rows, *own.shape[1:])).swapaxes(1, 2)
            for own in (batch.validation.posteriors, batch.test)
        )
        return own_estimates(self.estimate_batch(validation, batch.validation.labels, test), (rows, classes))

    def _influences(self, batch: PosteriorBatch) -> Influences:
        """Return the functions that its intervals rest on: a linear method's own, and otherwise those of OWS."""
        return _influences_of_ows(batch)

    def _prior_is_refuted(self, validation: Labelled) -> bool:
        """Say whether the quantifier assumes a prior that one row of validation posteriors refutes."""
        return False

    @property
    def _needs_probabilities(self) -> bool:
        return False

    def _needs_all_classes(self, validation: Labelled) -> bool:
        """Say whether there is no estimate when the validation set lacks a class, as it may in a study."""
        return type(self)._estimate is not Quantifier._estimate  # a plug-in is tried

    def _training_options(self) -> tuple[Any, Any]:
        return self.classifier, self.cv

    def _check_options(self) -> None:
        training.check_cv(self.cv)

    def _check_sample(self, validation: Labelled) -> None:
        if not validation.unit and self._needs_probabilities:
            raise InputError(f"{self!r} needs probabilities, and the classifier gives margins. Add calibrate='bcts'.")

    def _check_sizes(self, n_val: int, n_test: int, classes: int) -> None:
        """Refuse sets that would take too long."""

    def _learn(
        self, scores: Any, classes: Array, codes: Array, margins: bool = False, prior: Array | str | None = None
    ) -> None:
        rows = _rows_of(scores, classes, margins, "validation posteriors")
        if len(rows) != len(codes):
            raise InputError(f"There are {len(rows)} rows of posteriors but {len(codes)} labels. Give one per row.")
        (posteriors,) = checks.as_posteriors(rows[None], "validation posteriors")
        validation = labelled_from(posteriors, codes, unit=not margins, prior=prior, classes=tuple(classes.tolist()))
        self._check_sample(validation)
        if caution := checks.about_columns(validation, classes.tolist()):
            self._warn(caution, depth=2)
        elif self._prior_is_refuted(validation):
            self._warn(WRONG_PRIOR, depth=2)
        self.classes_, self._validation, self._margins = classes, validation, margins
        self._reordered = checks.is_reordered(scores, classes)

    def _one_set(self, scores: ArrayLike) -> PosteriorBatch:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        self._warn_about_order(scores)
        rows = _rows_of(scores, self.classes_, self._margins, "test posteriors")
        return PosteriorBatch(self._validation, checks.as_posteriors(rows[None], "test posteriors"))

    def _stacks(self, test_sets: Any) -> Iterator[Array]:
        """Hand out the sets in batches of one size that stay in the cache."""
        margins = self._margins
        if isinstance(test_sets, np.ndarray) and test_sets.ndim == 3 and test_sets.size and not margins:
            sets = as_floats(test_sets, "test posteriors")
            self._warn_about_order(sets)
            checks.in_class_order(sets[0], self.classes_, "test posteriors")
            batch_size = max(SCORES_PER_BATCH // sets[0].size, 1)
            yield from (sets[first : first + batch_size] for first in range(0, len(sets), batch_size))
            return
        stack: list[Array] = []
        for number, given in enumerate(test_sets):
            if np.ndim(given) < 2 and not (margins and len(self.classes_) == 2 and np.ndim(given)):
                raise InputError("aggregate_many takes a matrix of posteriors per test set. For one, use aggregate.")
            if number == 0:
                self._warn_about_order(given)
            rows = _rows_of(given, self.classes_, margins, f"posteriors of test set {number}")
            if stack and (len(stack) * rows.size > SCORES_PER_BATCH or rows.shape != stack[0].shape):
                yield np.array(stack)
                stack = []
            stack.append(rows)
        if stack:
            yield np.array(stack)

    def _warn_about_order(self, scores: Any) -> None:
        if self._reordered and not hasattr(scores, "columns"):
            self._warn(
                "These posteriors have no column names, so they are read in the order "
                f"{checks.shown(self.classes_.tolist())}. The validation columns had another. Give a DataFrame.",
                depth=3,
            )

    def _checked_estimate(self, batch: PosteriorBatch) -> Array:
        (shares,), (status,) = self._estimate(batch)
        if status != Status.OK:
            self._warn(f"{self!r} is undefined: {REASONS[status]}.", depth=2)
        return shares

    def _warn(self, message: str, depth: int = 1) -> None:
        """Warn at the user's line, which lies `depth` calls above the caller."""
        if not self._silent:
            warnings.warn(message, QuantifierWarning, stacklevel=depth + 2)


@shared
def _influences_of_ows(batch: PosteriorBatch) -> Influences:
    from simstudy.multiclass._linear_methods import OWS  # which is a subclass of `Quantifier`

    return OWS()._influences(batch)


def _rows_of(scores: Any, classes: Array, margins: bool, what: str) -> Array:
    if margins and hasattr(scores, "columns") and len(classes) > 2:
        scores = checks.in_class_order(scores, classes, what)
    return checks.in_class_order(checks.from_margins(as_floats(scores, what)) if margins else scores, classes, what)


def own_estimates(returned: Any, shape: tuple[int, ...]) -> Estimates:
    """Check what a plug-in returned for a batch or, if `shape` has one axis, for one replication."""
    shares = as_estimates(shares_in_order("What it returned", returned, range(shape[-1])))
    if shares.ndim == 0 and np.isnan(shares):
        shares = np.full(shape, np.nan)
    if shares.shape != shape:
        raise InputError(
            f"It returned shape {shares.shape}. Return a share for each of the {shape[-1]} classes"
            f"{', in a row per replication' if len(shape) > 1 else ''}. A binary quantifier needs OneVsRest."
        )
    estimates = share_estimates(np.atleast_2d(shares), Status.NO_VALUE)
    sums = estimates.value.sum(axis=1)
    if (is_off := np.abs(sums - 1) > _OWN_SUM_TOLERANCE).any():
        raise InputError(f"It returned shares that sum to {sums[is_off][0]:.4g}. Rescale them to sum to 1.")
    return estimates
