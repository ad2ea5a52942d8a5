"""What quantifiers for two classes and for many have in common: fitting, estimating, intervals and warnings."""

import copy
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError, whole_number
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import AnyBatch, AnyValidation, shared
from simstudy.quantifiers._common import training
from simstudy.quantifiers._common.classifiers import outputs_of
from simstudy.quantifiers._common.held_out import held_out_loss
from simstudy.quantifiers._common.inputs import Labels
from simstudy.quantifiers._common.intervals import NO_INTERVAL, IntervalSettings, Seeds, checked_settings, holding
from simstudy.quantifiers._common.loss_formulas import Formula
from simstudy.quantifiers._common.params import Params, not_fitted
from simstudy.quantifiers._common.status import OK, REASONS, Estimates, undefined_sets
from simstudy.quantifiers._common.warning_signs import WRONG_PRIOR, about_interval
from simstudy.quantifiers._numerics.linear import LinearEstimate

_Class = TypeVar("_Class")
_Validation = TypeVar("_Validation", bound=AnyValidation)
_Batch = TypeVar("_Batch", bound=AnyBatch)
_Shares = TypeVar("_Shares", float, Array)  # the estimate for one test set
_FITTING_OPTIONS = {"classifier", "cv", "pos_label"}
_OWN_PACKAGES = ("simstudy.quantifiers.", "simstudy.multiclass.")


@dataclass_transform(eq_default=False, kw_only_default=True)
def options(cls: type[_Class]) -> type[_Class]:
    """Make a quantifier's annotated attributes its keyword options."""
    return dataclass(eq=False, repr=False, kw_only=True)(cls)


class QuantifierWarning(UserWarning):
    """An estimate is undefined or should not be trusted, or the scores look wrong.

    Notes
    -----
    The library and ``quantify`` warn in the cases below. A study does not, as it measures the errors instead. Silence
    does not prove that an estimate is right.

    - Smoothing moves the estimate by more than one standard error from that on step curves, or for ML from OWS. Tied or
      piled scores do that. Use OWS, or SCS with empirical rates and counts; step curves do not cure CS. Methods other
      than CS and SCS are checked only if a smooth curve strays from its step curve by more than 1/√n, so a small bias
      can pass.
    - The test scores fit no mixture of the classes, at the 1% level. Prior shift then does not hold: label items like
      those of the test set. Two classes are tested by the Kolmogorov distance.
    - The validation scores contradict SLD's prior: a class's mean posterior misses its share by more than 0.01, and
      that is significant at 0.1%. Give `prior`, or calibrate.
    - The interval lies below 0 or above 1, or all but a tenth of its half-width does. Once clipped it would look very
      exact, although the validation error rates may not hold for this test set.
    - For PPI, the mean scores of the two sets differ at the 1% level. Use a method that corrects for the shift.
    - No validation score is below 0.5 and the AUC is low, so the score may be the confidence in the predicted class.
    - The AUC is below 0.5. Check `pos_label` and the direction of the scores.
    - One cut separates many labelled items without error. Check that the labels are the truth, and that the classifier
      was not trained on these items.

    References
    ----------
    The manual, ``docs/guides/estimating.md``.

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
class BaseQuantifier(Params, Generic[_Validation, _Batch, _Shares]):
    """The public methods of every quantifier.

    There are two kinds below it, which say how users' scores become batches: sorted scores for two classes, and
    posteriors for many. A built-in method subclasses one of those, and defines `_estimate`.
    """

    classifier: Any = None
    _: KW_ONLY
    cv: Any = 5

    _needs_base: ClassVar[bool] = False
    _takes_batches: ClassVar[bool] = True  # whether one call for many rows is quicker than a call for each
    _inverted: ClassVar[bool] = False  # whether its interval needs simulated test sets
    _takes_surveys: ClassVar[bool] = False  # whether it can use weights and clusters
    _needs_same_population: ClassVar[bool] = False  # whether it fails under a shift, interval and all
    _look_of_class: ClassVar[str]  # completes "more test items look ..."
    _silent = False  # a study fits a copy in each replication, and counts what is undefined itself

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "estimate_batch" in vars(cls) and not cls._is_plugin():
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

    def fit_scores(self, scores: ArrayLike, labels: ArrayLike, *, base: ArrayLike | None = None) -> Self:
        """Learn from labelled validation scores.

        Parameters
        ----------
        scores : array_like
            For two classes, one score per item, higher for positives, or the two columns of ``predict_proba``. For
            many, a row per item with a column for each class, in the order of the sorted labels, as ``predict_proba``
            gives them. A DataFrame's columns are then found by their names.
        labels : array_like
            One label per item, of any type that sorts.
        base : array_like, optional
            For `Mixed`: scores of a further unlabelled sample at the validation prevalence.

        Returns
        -------
        Quantifier
            This object.
        """
        self._learn(scores, self._checked_labels(labels), base)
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

        Notes
        -----
        Test scores must have the distribution of the validation scores, and a classifier that is refitted on all items
        would be more confident than those of the folds. That is why the folds' classifiers are kept. Which of them
        scores an item depends on the other items of the call, but not on their order.

        With a splitter, an item's validation score is from its first appearance in a held-out part. Items that are
        never held out are not used.
        """
        labels = self._checked_labels(y)
        classifier, cv = self._training_options()
        trained = training.train(classifier, X, y, labels.codes.astype(int), cv, groups)
        if base is not None:
            base = self._scores_from(outputs_of(trained.classifier, trained.method, base), labels)
        scored = labels._replace(codes=labels.codes[trained.scored])
        margins = trained.method == "decision_function"
        self._learn(self._scores_from(trained.outputs, labels), scored, base, margins, trained.prior)
        self.classifier_, self._method = trained.classifier, trained.method
        return self

    def predict(self, X: Any) -> _Shares:
        """Estimate the share of positives, or of each class, among the items with features `X`."""
        if not hasattr(self, "classifier_") or not self.__sklearn_is_fitted__():
            raise not_fitted(self, "fit(X, y)")
        return self.aggregate(getattr(self.classifier_, self._method)(X))

    def aggregate(self, scores: ArrayLike) -> _Shares:
        """Estimate the share of positives, or of each class, in one test set.

        Parameters
        ----------
        scores : array_like
            As for `fit_scores`. After `fit` with a classifier that has no ``predict_proba``, its margins, as its
            ``decision_function`` gives them.

        Returns
        -------
        float or ndarray
            The share of positives or, for many classes, the shares in the order of ``classes_``. If the estimate is
            undefined it is NaN, with a `QuantifierWarning` that gives the reason. There is one too if smoothing has
            moved the estimate by more than its standard error.
        """
        return _as_returned(self._checked_estimate(self._one_set(scores))[0], self._clips_estimates)

    def aggregate_many(self, test_sets: Iterable[ArrayLike]) -> Array:
        """Estimate the share of positives, or of each class, in each of several test sets.

        Parameters
        ----------
        test_sets : array_like
            An array whose first axis is the sets, or a list of sets whose sizes may differ.

        Returns
        -------
        ndarray
            One estimate per set: a number or, for many classes, a row of shares.
        """
        self._check_fitted()
        parts, moved = [], []
        for batch in self._batches(test_sets):
            estimates = self._estimate(batch)
            parts.append(estimates)
            moved += self._smoothing_warnings(batch, estimates.value, self._clips_estimates)
        if not parts:
            raise InputError("The test sets are empty. Give at least one set.")
        values, statuses = Estimates.joined(parts)
        for problem in undefined_sets(statuses):
            self._warn(f"{self!r} {problem}")
        if moved:
            self._warn(f"{self!r}, in {len(moved)} of {len(values)} sets. In the first: {moved[0]}")
        return _as_returned(values, self._clips_estimates)

    def interval(
        self, scores: ArrayLike, level: float = 0.95, *, sampling: str = "fixed", resamples: int = 500, seed: int = 0
    ) -> tuple[_Shares, _Shares]:
        """Return a confidence interval for the prevalence. It holds the estimate, and allows for the method's bias.

        With many classes there is one for each. It holds its own class's share with the stated chance, not all at once.
        Most intervals are analytic; ``docs/intervals.md`` names the methods for two classes that widen theirs by
        simulating test sets. A `QuantifierWarning` says if an interval lies outside [0, 1], or if the test scores fit
        no mixture of the classes.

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
        low, high : float or ndarray
            For many classes, in the order of ``classes_``. NaN, with a warning, if the interval is undefined.
        """
        settings, seeds = checked_settings(level, sampling, resamples), [[whole_number("seed", seed, 0)]]
        row = self._one_set(scores)
        values = self._checked_estimate(row)
        bounds = self._intervals(row, values, settings, seeds)[:, 0]
        if np.isfinite(values).all() and np.isnan(bounds).any():
            self._warn(f"{self!r} has no interval: {NO_INTERVAL}.")
        for place, warning in self._edge_warnings(row, bounds, settings).items():
            self._warn(f"{self._name_with_class(place)}: {warning}")
        if misfit := self._misfit(row):
            self._warn(f"The test set {misfit}")
        low, high = (_as_returned(end, self._clips_ends) for end in bounds)
        return low, high

    def set_params(self, **params: Any) -> Self:
        """Change options, also the classifier's as ``classifier__name``, and return the quantifier.

        After a change to what fitting depends on, it must be fitted again.
        """
        super().set_params(**params)
        if self.__sklearn_is_fitted__():
            validation = vars(self).pop("_validation")
            if not any(_FITTING_OPTIONS & set(key.split("__")) or key == "quantifier" for key in params):
                self._check_sample(validation, self._base)
                self._validation: _Validation = validation
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_validation")

    # What a method may define

    def _estimate(self, batch: _Batch) -> Estimates:
        return self._estimate_by_plugin(batch)

    def _estimate_with_ends(self, row: _Batch) -> tuple[Estimates, Any]:
        """Estimate one row. A plug-in function may return the ends of an interval with it; otherwise they are None."""
        return self._estimate(row) if row.survey is None else self._weighted_estimate(row), None

    def _weighted_estimate(self, row: _Batch) -> Estimates:
        """A method that takes surveys defines this, unless its `_estimate` uses the weights itself."""
        return self._estimate(row)

    def _check_options(self) -> None:
        training.check_cv(self.cv)

    def _check_sample(self, validation: _Validation, base: Array | None) -> None:
        """Refuse a validation set that does not suit the options."""

    def _check_classes(self, classes: int) -> None:
        """Refuse options that do not suit this number of classes."""

    def _check_sizes(self, n_val: int, n_test: int, classes: int) -> None:
        """Refuse sets that would take too long."""

    def _needs_unit(self, unit: bool) -> bool:
        """Say whether all scores must be probabilities, given whether the validation scores may be."""
        return False

    def _needs_all_classes(self, validation: _Validation) -> bool:
        """Say whether there is no estimate when the validation set lacks a class, as it may in a study."""
        return not self._is_plugin()  # a plug-in is tried

    def _known_options(self) -> list[str]:
        """Name the options that use what only a study knows."""
        return []

    def _prior_is_refuted(self, validation: _Validation) -> bool:
        """Say whether the quantifier assumes a prior that one row of validation scores refutes."""
        return False

    def _smoothing_warnings(self, batch: _Batch, values: Array, clip: bool) -> list[str]:
        """Return a message for each row whose estimate smoothing has moved by more than its standard error."""
        return []

    def _training_options(self) -> tuple[Any, Any]:
        return self.classifier, self.cv

    def _with_options(self, setting: Mapping[str, Any]) -> Self:
        """Return an unfitted copy with other values of some options."""
        own = self.get_params(deep=False)
        for name, inner in own.items():
            if isinstance(inner, BaseQuantifier):
                of_inner = {key: value for key, value in setting.items() if key.startswith(f"{name}__")}
                own[name] = inner._with_options({key.partition("__")[2]: value for key, value in of_inner.items()})
                setting = {key: value for key, value in setting.items() if key not in of_inner}
        return type(self)(**own).set_params(**setting)

    def _held_out_loss(self, validation: _Validation, formula: Formula, n_test: int) -> float:
        if not validation.unit and self._needs_unit(False):
            return np.inf
        return held_out_loss(self._estimate, validation, formula, n_test)

    def _choices(self, validation: _Validation) -> Array | None:
        return None

    @property
    def _takes_stacks(self) -> bool:
        """Whether `_estimate` can be given a stack. See `Batch`."""
        return False

    # What each of the two kinds defines

    def _checked_labels(self, labels: ArrayLike) -> Labels:
        raise NotImplementedError

    def _scores_from(self, outputs: Array, labels: Labels) -> Array:
        """Turn a classifier's outputs into what `_learn` takes."""
        return outputs

    def _learn(
        self, scores: Any, labels: Labels, base: Any, margins: bool = False, prior: Array | str | None = None
    ) -> None:
        """Check the validation scores, and hand them to `_keep`."""
        raise NotImplementedError

    def _as_batch(self, scores: ArrayLike) -> _Batch:
        """Check one test set, and put it beside the validation scores."""
        raise NotImplementedError

    def _batches(self, test_sets: Iterable[ArrayLike]) -> Iterator[_Batch]:
        """Do the same for several, in batches that stay in the cache."""
        raise NotImplementedError

    def _estimate_by_plugin(self, batch: _Batch) -> Estimates:
        """Call a user's code, and check what it returns."""
        raise NotImplementedError

    def _checked_ends(self, returned: Any, source: str, row: _Batch) -> Array:
        """Check the interval that a user's code returned."""
        raise NotImplementedError

    def _linear_part(self, batch: _Batch, settings: IntervalSettings) -> LinearEstimate:
        """Return the linear estimate that the intervals lie around, with its variances."""
        raise NotImplementedError

    def _validation_values(self, row: _Batch) -> tuple[Array, Array]:
        """Return that estimate's g of the validation items, by class and item, and its share for each class."""
        raise NotImplementedError

    def _misfit(self, row: _Batch) -> str | None:
        """Say if the test set refutes what the method assumes: for most, that it mixes the validation classes."""
        raise NotImplementedError

    def _name_with_class(self, place: int) -> str:
        return repr(self)

    @property
    def _borrows_interval(self) -> bool:
        """Whether its interval is, or starts from, that of OWS."""
        raise NotImplementedError

    @property
    def _clips_estimates(self) -> bool:
        return False

    @property
    def _clips_ends(self) -> bool:
        return True

    # The steps that both kinds share

    @classmethod
    def _is_plugin(cls) -> bool:
        return cls._estimate is BaseQuantifier._estimate

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)

    def _keep(self, validation: _Validation, base: Array | None, warning: str | None) -> None:
        """Finish fitting. `warning` says what looks wrong with the validation scores."""
        self._check_sample(validation, base)
        if warning:
            self._warn(warning)
        elif self._prior_is_refuted(validation):
            self._warn(WRONG_PRIOR)
        self._validation = validation
        self._base: Array | None = base

    def _one_set(self, scores: ArrayLike) -> _Batch:
        self._check_fitted()
        return self._as_batch(scores)

    def _checked_estimate(self, row: _Batch) -> Array:
        """Return the row's unclipped estimate, and warn if it is undefined or moved by smoothing."""
        values, statuses = self._estimate(row)
        if (status := statuses.item()) != OK:
            self._warn(f"{self!r} is undefined: {REASONS[status]}.")
        for moved in self._smoothing_warnings(row, values, self._clips_estimates):
            self._warn(f"{self!r}: {moved}")
        return values

    def _intervals(self, batch: _Batch, values: Array, settings: IntervalSettings, seeds: Seeds) -> Array:
        """Return the unclipped lower ends and upper ends. Each interval holds its row's estimate."""
        if min(batch.validation.counts) < 2 or np.isnan(values).all():
            return np.full((2, *values.shape), np.nan)
        return holding(linear_part_of(batch, self, settings).bounds(settings.z, settings.binomial), values)

    def _edge_warnings(
        self, row: _Batch, bounds: Array, settings: IntervalSettings, is_own: bool = False
    ) -> dict[int, str]:
        """Warn, by the class's number, of each interval that has no width, or hardly any within [0, 1]."""
        lows, highs = bounds.reshape(2, -1)
        centres = (lows + highs) / 2
        if np.isnan(centres).any():
            return {}
        if not is_own:
            if ((centres > 0) & (centres < 1)).all():  # which spares finding the true centres again
                return {}
            centres = linear_part_of(row, self, settings).value.ravel()
        found = [about_interval(*own, self._look_of_class) for own in zip(lows, highs, centres, strict=True)]
        return {place: warning for place, warning in enumerate(found) if warning}

    def _fitted_copy(self, validation: _Validation) -> Self:
        """Fit a copy to one row as its user would, so that a study can call the `interval` of the user's class."""
        fitted = self._copy_for_study()
        fitted.fit_scores(*validation.as_given())
        if fitted.__sklearn_is_fitted__():
            fitted._validation = fitted._validation.of_same_kind_as(validation)
        return fitted

    def _copy_for_study(self) -> Self:
        silent = copy.copy(self)
        silent._silent = True
        return silent

    def _warn(self, message: str) -> None:
        """Warn at the user's line."""
        if self._silent:
            return
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__name__", "").startswith(_OWN_PACKAGES):
            frame, level = frame.f_back, level + 1
        warnings.warn(message, QuantifierWarning, stacklevel=level)


@shared
def linear_part_of(batch: AnyBatch, quantifier: BaseQuantifier, settings: IntervalSettings) -> LinearEstimate:
    return quantifier._linear_part(batch, settings)


def _as_returned(values: Array, clip: bool) -> Any:
    """The estimate of a single share is a plain float."""
    if values.ndim:
        return values.clip(0, 1) if clip else values
    value = float(values)
    return min(max(value, 0.0), 1.0) if clip else value


class CallsFunction(BaseQuantifier[Any, Any, Any]):
    """A user's function as a quantifier. Its options are the function's keywords."""

    _takes_batches = False

    def __init__(self, function: Callable[..., Any], keywords: dict[str, Any]) -> None:
        self.function, self.keywords = function, keywords

    def _with_options(self, setting: Mapping[str, Any]) -> Self:
        return type(self)(self.function, self.keywords | dict(setting))
