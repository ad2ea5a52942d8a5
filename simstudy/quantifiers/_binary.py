"""The quantifier for two classes, which works on sorted scores."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError, true_or_false
from simstudy._utils.types import Array
from simstudy.quantifiers._base import BaseQuantifier, CallsFunction
from simstudy.quantifiers._batch import SCORES_PER_BATCH, Batch, Validation, equalised, stacked
from simstudy.quantifiers._common import warning_signs
from simstudy.quantifiers._common.classifiers import binary_scores
from simstudy.quantifiers._common.inputs import (
    Labels,
    as_estimates,
    as_labels,
    as_numbers,
    as_one_estimate,
    as_scores,
    split_classes,
    within_unit,
)
from simstudy.quantifiers._common.intervals import IntervalSettings, Seeds
from simstudy.quantifiers._common.inverted_intervals import widened
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._numerics.linear import LinearEstimate, linear_estimate, unseen_items
from simstudy.quantifiers._numerics.optimal_weights import interval_scores, scores_for_known_rates, usual_calibration
from simstudy.quantifiers._numerics.survey_spreads import survey_spreads

_USUAL_SETTINGS = IntervalSettings(0.95, binomial=False)


@dataclass(eq=False, repr=False)
class Quantifier(BaseQuantifier[Validation, Batch, float]):
    """Estimates the share of positives among unlabelled items. Every quantifier takes these parameters.

    To write your own, define `estimate_batch` in a subclass, or see `Sweep`.

    Parameters
    ----------
    classifier : scikit-learn classifier or pipeline, optional
        Needed by `fit` and `predict` only. It has ``predict_proba`` or ``decision_function``.
    cv : int, float, splitter, list of splits, or "prefit"
        Where `fit` gets its validation scores. A whole number gives so many stratified folds, and a fraction holds out
        that share. "prefit" takes a classifier that you have fitted on other items.
    pos_label : optional
        The positive label. Not needed for 0/1, -1/1 and booleans.
    clip : bool
        Whether estimates and intervals are cut to [0, 1].

    Notes
    -----
    A study and ``quantify`` call a subclass's own `interval`, if it has one, after `fit_scores`. It gets the scores,
    ``level``, and those of ``sampling``, ``resamples`` and ``seed`` that it takes. Otherwise the method is inverted,
    which calls it on some 500 simulated test sets with tied scores. An exception there costs only the interval.

    References
    ----------
    The manual, ``docs/reference/quantifiers.md`` and ``docs/guides/extending.md``.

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

    _: KW_ONLY
    pos_label: Any = None
    clip: bool = True

    _inverted: ClassVar[bool] = True
    _look_of_class = "positive"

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
        if self._is_plugin():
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

    def _score_function(self, batch: Batch) -> list[Array]:
        """Return the function g that its interval rests on, of the batch's three samples.

        A method that takes the mean of a function gives that one. The others get the function of OWS.
        """
        how = usual_calibration(batch.validation.unit and within_unit(batch.test))
        return scores_for_known_rates(batch, how) if self._has_known_rates else interval_scores(batch, how)

    def _unsmoothed(self, batch: Batch) -> warning_signs.Unsmoothed | None:
        """If smoothing may have moved the estimates, return what to compare them with."""
        return None

    @property
    def _has_known_rates(self) -> bool:
        return "rates" in self._known_options()

    def _check_options(self) -> None:
        true_or_false("clip", self.clip)
        super()._check_options()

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
            self._warn(f"{found} Check that both are on one scale.")

    def _checked_labels(self, labels: ArrayLike) -> Labels:
        return as_labels(labels, self.pos_label)

    def _scores_from(self, outputs: Array, labels: Labels) -> Array:
        return binary_scores(outputs, labels.column)

    def _learn(
        self, scores: Any, labels: Labels, base: Any, margins: bool = False, prior: Array | str | None = None
    ) -> None:
        pos, neg = split_classes(scores, labels)
        unit = not margins and within_unit(pos) and within_unit(neg)
        prior_of_positives = float(prior[1]) if isinstance(prior, np.ndarray) else prior
        validation = Validation(pos, neg, unit, prior=prior_of_positives, margins=margins)
        base_row = None if base is None else np.sort(as_scores(base, "base scores", labels.column))[None]
        self._keep(validation, base_row, warning_signs.about_validation(pos[0], neg[0]))
        self._column = labels.column
        self._sign = -1 if margins and not labels.column else 1  # a margin favours the label that sorts last

    def _as_batch(self, scores: ArrayLike) -> Batch:
        return self._sorted_batch(as_scores(scores, "test scores", self._column)[None])

    def _batches(self, test_sets: Iterable[ArrayLike]) -> Iterator[Batch]:
        validation_size = sum(self._validation.counts)
        if getattr(test_sets, "ndim", None) == 2:
            matrices = _sliced(as_numbers(test_sets, "test sets"), validation_size)
        else:
            matrices = stacked(_checked_sets(test_sets, self._column), validation_size)
        return map(self._sorted_batch, matrices)

    def _sorted_batch(self, rows: Array) -> Batch:
        test = np.array(rows if self._sign > 0 else -rows, order="C")
        test.sort()
        self._check_range(self._validation, test, "test scores")
        return Batch(self._validation, test, self._base)

    def _estimate_by_plugin(self, batch: Batch) -> Estimates:
        rows = len(batch.test)
        read_only = (np.broadcast_to(scores, (rows, scores.shape[1])) for scores in batch.samples)
        values = as_estimates(self.estimate_batch(*read_only))
        if values.shape != (rows,):
            raise InputError(f"estimate_batch gave shape {values.shape} for {rows} rows. Return one number per row.")
        return Estimates.of(values, Status.NO_VALUE)

    def _checked_ends(self, returned: Any, source: str, row: Batch) -> Array:
        ends = as_estimates(returned).ravel()
        if len(ends) != 2:
            raise InputError(f"{source} {returned!r:.60}. Return (low, high).")
        if ends[0] > ends[1]:
            raise InputError(f"{source} a low end of {ends[0]:g} and a high one of {ends[1]:g}. Return (low, high).")
        return ends

    @np.errstate(all="ignore")
    def _linear_part(self, batch: Batch, settings: IntervalSettings | None = None) -> LinearEstimate:
        """Return the estimate that the quantifier's function g gives on step curves, and its variances."""
        g = self._score_function(batch)
        if batch.survey is None:
            linear = linear_estimate(g, self._has_known_rates)
        else:
            linear = _survey_estimate(g, batch, settings or _USUAL_SETTINGS)
        # A cross-fitted g differs from fold to fold, so it does not show that the scores are hard predictions.
        of_scores = unseen_items(batch.validation.pos, batch.validation.neg)
        return linear._replace(unseen=np.maximum(linear.unseen, of_scores))

    @np.errstate(all="ignore")
    def _validation_values(self, row: Batch) -> tuple[Array, Array]:
        g, _, share = _on_unit_scale(self._score_function(row), row)
        return g, np.array([share, 1 - share])

    def _intervals(self, batch: Batch, values: Array, settings: IntervalSettings, seeds: Seeds) -> Array:
        bounds = super()._intervals(batch, values, settings, seeds)
        if not self._inverted or np.isnan(bounds).all():
            return bounds
        # A method that is fitted to the validation scores does too well on test sets that are drawn from them. So the
        # simulation only widens an interval that is known to hold.
        return widened(self._estimate, self._has_known_rates, batch, values, bounds, settings, seeds)

    def _smoothing_warnings(self, batch: Batch, values: Array, clip: bool) -> list[str]:
        unsmoothed = self._unsmoothed(batch)
        return [] if unsmoothed is None else warning_signs.about_smoothing(values, unsmoothed, clip)

    def _misfit(self, row: Batch) -> str | None:
        sizes = None
        if row.validation.survey and row.survey:
            sizes = np.r_[row.validation.survey.least_sizes, row.survey.least_sizes]
        pos, neg, test = (scores[0] for scores in equalised(row).samples)
        return warning_signs.about_shift(pos, neg, test, sizes)

    def _copy_for_study(self) -> Self:
        unclipped = super()._copy_for_study()
        unclipped.clip = False
        return unclipped

    @property
    def _borrows_interval(self) -> bool:
        return type(self)._score_function is Quantifier._score_function

    @property
    def _clips_estimates(self) -> bool:
        return self.clip

    @property
    def _clips_ends(self) -> bool:
        return self.clip


class FromFunction(CallsFunction, Quantifier):
    """Calls ``function(val_pos, val_neg, test, **keywords)`` once per replication, on copies that it may change.

    It returns an estimate, or ``(estimate, low, high)``.
    """

    def _estimate_by_plugin(self, batch: Batch) -> Estimates:
        values = [self._call(batch, row)[0] for row in range(len(batch.test))]
        return Estimates.of(np.array(values, float), Status.NO_VALUE)

    def _estimate_with_ends(self, row: Batch) -> tuple[Estimates, Any]:
        value, ends = self._call(row, 0)
        return Estimates.of(np.array([value], float), Status.NO_VALUE), ends

    def _call(self, batch: Batch, row: int) -> tuple[float, Any]:
        returned = self.function(*(np.array(rows[row % len(rows)]) for rows in batch.samples), **self.keywords)
        has_ends = isinstance(returned, tuple | list) and len(returned) == 3
        value = as_one_estimate(returned[0] if has_ends else returned, "It", ", or a tuple (estimate, low, high)")
        return value, returned[1:] if has_ends else None


def _on_unit_scale(g: list[Array], row: Batch) -> tuple[Array, Array, float]:
    """Scale one row's g to class means of 1 and 0. Return it for the labelled and the test items, and its mean."""
    of_pos, of_neg, of_test = [own.mean() for own in g] if row.survey is None else row.means(g)
    gap = of_pos - of_neg
    return (np.hstack(g[:2]) - of_neg) / gap, (g[2] - of_neg) / gap, (of_test - of_neg) / gap


def _survey_estimate(g: list[Array], row: Batch, settings: IntervalSettings) -> LinearEstimate:
    assert row.validation.survey and row.survey
    labelled, test, share = _on_unit_scale(g, row)
    shares = np.array([share, 1 - share])
    classes, n_test = survey_spreads(
        labelled, row.validation.survey, test, row.survey, shares, settings.level, settings.binomial
    )
    both = np.hstack([labelled, test])
    pos, neg = classes.of_class(0), classes.of_class(1)
    return LinearEstimate(shares[:1], pos, neg, n_test, both.min(axis=1), both.max(axis=1), unseen_items(*g[:2]))


def _sliced(matrix: Array, validation_size: int) -> Iterator[Array]:
    """Cut a matrix with a row per test set into batches."""
    if matrix.shape[1] == 2 and len(matrix) > 2 and np.allclose(matrix.sum(axis=1), 1):
        raise InputError("These look like the two columns of predict_proba. For one test set, use aggregate.")
    scores_per_row = matrix.shape[1] + validation_size // 8  # the rows share the validation scores, so those weigh less
    batch_size = max(SCORES_PER_BATCH // scores_per_row, 1)
    for first in range(0, len(matrix), batch_size):
        yield matrix[first : first + batch_size]


def _checked_sets(test_sets: Iterable[ArrayLike], column: int) -> Iterator[Array]:
    for number, given in enumerate(test_sets):
        if np.isscalar(given):
            raise InputError("aggregate_many takes one row of scores per test set. For one set, use aggregate.")
        yield as_scores(given, f"scores of test set {number}", column)
