"""The quantifier for many classes, which works on a posterior per class."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError, one_of
from simstudy._utils.types import Array
from simstudy.multiclass import _checks as checks
from simstudy.multiclass._adjusting import optimal_influences
from simstudy.multiclass._calibration import scaled_batch, scaling_failed
from simstudy.multiclass._checks import shares_in_order
from simstudy.multiclass._class_intervals import Influences, linear_shares
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch, labelled_from, share_estimates
from simstudy.multiclass._prior_shift import about_mixture
from simstudy.quantifiers._base import BaseQuantifier, CallsFunction, options
from simstudy.quantifiers._batch import SCORES_PER_BATCH, shared, stacked
from simstudy.quantifiers._common.inputs import Labels, as_estimates, as_floats
from simstudy.quantifiers._common.intervals import IntervalSettings
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._numerics.linear import LinearEstimate

OWN_SUM_TOLERANCE = 1e-3  # of the shares that a plug-in or a file gives


@dataclass(eq=False, repr=False)
class Quantifier(BaseQuantifier[Labelled, PosteriorBatch, Array]):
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

    Notes
    -----
    A row of posteriors may miss a sum of 1 by 0.011, or by what its rounding to two or three decimals explains. It is
    then rescaled. On margins, PCC and SLD need ``calibrate="bcts"``. A margin for each pair of classes is refused.

    The optima are exact: an active-set method solves the quadratic programmes, and Newton's method the likelihoods. If
    several vectors are optimal the estimate is undefined, as for ACC when a class is never predicted.

    These quantifiers return a vector for two classes too. So they run inside QuaPy's ``evaluate``, mlquantify's
    protocols and the ``GridSearchQ`` of both. Import mlquantify before you create the quantifier, so that its search
    accepts it.

    References
    ----------
    The manual, ``docs/reference/quantifiers.md``.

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

    _look_of_class = "like this class"

    def __post_init__(self) -> None:
        super().__post_init__()
        # mlquantify's GridSearchQ takes only its own kind. Importing it here would cost every user seconds.
        if theirs := getattr(sys.modules.get("mlquantify.base"), "BaseQuantifier", None):
            theirs.register(Quantifier)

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
        if self._is_plugin():
            raise InputError(
                f"{type(self).__name__} must define estimate_batch(self, val_scores, val_labels, test_scores)."
            )
        given = [as_floats(own, "posteriors") for own in (val_scores, test_scores)]
        classes, codes = checks.as_classes(val_labels)
        shapes = [(len(given[0]), len(codes), len(classes)), (len(given[0]), *given[1].shape[1:2], len(classes))]
        if [own.shape for own in given] != shapes or not given[1].size:
            raise InputError("estimate_batch takes posteriors by replication, item and class, and one list of labels.")
        validation = checks.as_posteriors(given[0][:, np.argsort(codes, kind="stable")], "validation posteriors", 0)
        test = checks.as_posteriors(given[1], "test posteriors", 0)
        return self._estimate(PosteriorBatch(Labelled(validation, np.bincount(codes)), test)).value

    def _influences(self, batch: PosteriorBatch) -> Influences:
        """Return the functions that its intervals rest on: a linear method's own, and otherwise those of OWS."""
        return _influences_of_ows(batch)

    def _check_sample(self, validation: Labelled, base: Array | None) -> None:
        if base is not None:
            raise InputError("base is for Mixed, which takes two classes. Remove it.")
        if not validation.unit and self._needs_unit(False):
            raise InputError(f"{self!r} needs probabilities, and the classifier gives margins. Add calibrate='bcts'.")

    def _check_classes(self, classes: int) -> None:
        self._check_sample(Labelled(np.empty((0, classes, 0)), np.ones(classes, int)), None)

    def _checked_labels(self, labels: ArrayLike) -> Labels:
        classes, codes = checks.as_classes(labels)
        return Labels(codes, classes)

    def _learn(
        self, scores: Any, labels: Labels, base: Any, margins: bool = False, prior: Array | str | None = None
    ) -> None:
        classes, codes = labels.classes, labels.codes
        rows = _rows_of(scores, classes, margins, "validation posteriors")
        if len(rows) != len(codes):
            raise InputError(f"There are {len(rows)} rows of posteriors but {len(codes)} labels. Give one per row.")
        (posteriors,) = checks.as_posteriors(rows[None], "validation posteriors")
        validation = labelled_from(posteriors, codes, unit=not margins, prior=prior, classes=tuple(classes.tolist()))
        self._keep(validation, base, checks.about_columns(validation, classes.tolist()))
        self.classes_, self._margins = classes, margins
        self._reordered = checks.is_reordered(scores, classes)

    def _as_batch(self, scores: ArrayLike) -> PosteriorBatch:
        self._warn_about_order(scores)
        rows = _rows_of(scores, self.classes_, self._margins, "test posteriors")
        return PosteriorBatch(self._validation, checks.as_posteriors(rows[None], "test posteriors"))

    def _batches(self, test_sets: Iterable[ArrayLike]) -> Iterator[PosteriorBatch]:
        is_one_array = isinstance(test_sets, np.ndarray) and test_sets.ndim == 3 and test_sets.size
        is_ready = is_one_array and not self._margins
        done = 0
        for sets in self._sliced(test_sets) if is_ready else stacked(self._checked_sets(test_sets)):
            yield PosteriorBatch(self._validation, checks.as_posteriors(sets, "test posteriors", first_set=done))
            done += len(sets)

    def _sliced(self, test_sets: Any) -> Iterator[Array]:
        sets = as_floats(test_sets, "test posteriors")
        self._warn_about_order(sets)
        checks.in_class_order(sets[0], self.classes_, "test posteriors")
        batch_size = max(SCORES_PER_BATCH // sets[0].size, 1)
        return (sets[first : first + batch_size] for first in range(0, len(sets), batch_size))

    def _checked_sets(self, test_sets: Iterable[ArrayLike]) -> Iterator[Array]:
        has_one_margin = self._margins and len(self.classes_) == 2
        for number, given in enumerate(test_sets):
            if np.ndim(given) < (1 if has_one_margin else 2):
                raise InputError("aggregate_many takes a matrix of posteriors per test set. For one, use aggregate.")
            if number == 0:
                self._warn_about_order(given)
            yield _rows_of(given, self.classes_, self._margins, f"posteriors of test set {number}")

    def _warn_about_order(self, scores: Any) -> None:
        if self._reordered and not hasattr(scores, "columns"):
            self._warn(
                "These posteriors have no column names, so they are read in the order "
                f"{checks.shown(self.classes_.tolist())}. The validation columns had another. Give a DataFrame."
            )

    def _estimate_by_plugin(self, batch: PosteriorBatch) -> Estimates:
        rows, classes, _ = batch.test.shape
        validation, test = (
            np.broadcast_to(own, (rows, *own.shape[1:])).swapaxes(1, 2)
            for own in (batch.validation.posteriors, batch.test)
        )
        return _own_estimates(self.estimate_batch(validation, batch.validation.labels, test), (rows, classes))

    def _checked_ends(self, returned: Any, source: str, row: PosteriorBatch) -> Array:
        classes = len(row.validation.counts)
        bounds = as_estimates([shares_in_order("Its interval", own, range(classes)) for own in returned])
        if bounds.shape != (2, classes) or (bounds[0] > bounds[1]).any():
            raise InputError(f"{source} {returned!r:.60}. Return low and high, each with an end for every class.")
        return np.full(bounds.shape, np.nan) if np.isnan(bounds).any() else bounds

    @np.errstate(all="ignore")
    def _linear_part(self, batch: PosteriorBatch, settings: IntervalSettings) -> LinearEstimate:
        return linear_shares(self._influences(batch), batch, settings)

    def _validation_values(self, row: PosteriorBatch) -> tuple[Array, Array]:
        g = self._influences(row)
        return g.validation[0], row.test_means(g.test[0])

    def _misfit(self, row: PosteriorBatch) -> str | None:
        return about_mixture(row.validation, row.test[0], row.survey)

    def _name_with_class(self, place: int) -> str:
        return f"{self!r}, class {self.classes_[place]}"

    @property
    def _borrows_interval(self) -> bool:
        return type(self)._influences is Quantifier._influences


@options
class Calibrated(Quantifier):
    """A built-in: it works on the posteriors as they are, or after BCTS."""

    calibrate: str = "none"

    def _check_options(self) -> None:
        super()._check_options()
        one_of("calibrate", self.calibrate, ("none", "bcts"))

    def _calibrated(self, batch: PosteriorBatch) -> PosteriorBatch:
        return batch if self.calibrate == "none" else scaled_batch(batch)

    def _estimate(self, batch: PosteriorBatch) -> Estimates:
        estimates = self._estimate_calibrated(self._calibrated(batch))
        if self.calibrate != "none":
            failed = np.broadcast_to(scaling_failed(batch.validation), estimates.status.shape)
            estimates.value[failed], estimates.status[failed] = np.nan, Status.FIT_FAILED
        return estimates

    def _estimate_calibrated(self, batch: PosteriorBatch) -> Estimates:
        raise NotImplementedError


class FromVectorFunction(CallsFunction, Quantifier):
    """Calls ``function(val_scores, val_labels, test_scores, **keywords)`` once per replication, on copies.

    It returns the shares, or ``(shares, low, high)``.
    """

    def _estimate_by_plugin(self, batch: PosteriorBatch) -> Estimates:
        return Estimates.joined(self._estimate_with_ends(batch.row(row))[0] for row in range(len(batch.test)))

    def _estimate_with_ends(self, row: PosteriorBatch) -> tuple[Estimates, Any]:
        returned = self.function(*row.validation.as_given(), row.as_given(), **self.keywords)
        has_ends = isinstance(returned, tuple | list) and len(returned) == 3 and not np.isscalar(returned[0])
        estimates = _own_estimates(returned[0] if has_ends else returned, row.validation.counts.shape)
        return estimates, returned[1:] if has_ends else None


@shared
def _influences_of_ows(batch: PosteriorBatch) -> Influences:
    return optimal_influences(scaled_batch(batch), "simplex")


def _rows_of(scores: Any, classes: Array, margins: bool, what: str) -> Array:
    if margins and hasattr(scores, "columns") and len(classes) > 2:
        scores = checks.in_class_order(scores, classes, what)
    return checks.in_class_order(checks.from_margins(as_floats(scores, what)) if margins else scores, classes, what)


def _own_estimates(returned: Any, shape: tuple[int, ...]) -> Estimates:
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
    if (is_off := np.abs(sums - 1) > OWN_SUM_TOLERANCE).any():
        raise InputError(f"It returned shares that sum to {sums[is_off][0]:.4g}. Rescale them to sum to 1.")
    return estimates
