"""Choosing a quantifier's options by their loss on the validation scores, for any number of classes."""

import itertools
import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.errors import InputError, one_of, whole_number
from simstudy._utils.types import Array
from simstudy.quantifiers._base import BaseQuantifier
from simstudy.quantifiers._batch import AnyBatch, AnyValidation, shared
from simstudy.quantifiers._common.held_out import FOLDS
from simstudy.quantifiers._common.intervals import IntervalSettings, Seeds
from simstudy.quantifiers._common.loss_formulas import FORMULAS, Formula, UsersFormula
from simstudy.quantifiers._common.params import not_fitted
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._numerics.linear import LinearEstimate

MAX_SETTINGS = 1000
MAX_SIMULATED_SIZE = 100_000
DEFAULT_CV, DEFAULT_SIZE = 5, 250
_OF_CLASSIFIER = "classifier__"
_NOT_TUNED = ("classifier", "cv", "pos_label", "clip")


def settings_in(grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return each combination of a grid's values, whatever the order of its options. An empty grid has one."""
    values = {}
    for name in sorted(grid, key=str):
        given = grid[name].tolist() if hasattr(grid[name], "tolist") else grid[name]
        if not isinstance(given, list | tuple | range) or not given:
            raise InputError(f"{name} is tuned over {given!r:.60}. Give a list of one or more values.")
        values[str(name)] = given
    if (count := math.prod(map(len, values.values()))) > MAX_SETTINGS:
        raise InputError(
            f"there are {count:,} combinations to tune over; the limit is {MAX_SETTINGS:,}. Shorten a list."
        )
    return [dict(zip(values, chosen, strict=True)) for chosen in itertools.product(*values.values())]


class Tuning(BaseQuantifier[Any, Any, Any]):
    """What the two kinds of `Tuned` share. Each row of validation scores chooses the candidate that answers for it."""

    quantifier: Any
    grid: Mapping[str, Any]
    loss: Any
    n_test: int

    _kind: ClassVar[type]  # of the quantifiers that it wraps
    _classifier_setting: Mapping[str, Any] = {}

    @property
    def best_params_(self) -> dict[str, Any]:
        """The chosen value of each option in the grid."""
        if not self.__sklearn_is_fitted__():
            raise AttributeError(str(not_fitted(self)))
        return dict(self._classifier_setting) | self._settings(of_classifier=False)[self._choices(self._validation)[0]]

    def fit(self, X: Any, y: ArrayLike, *, base: Any = None, groups: ArrayLike | None = None) -> Self:
        """Train the classifier once for each setting of its own options, and keep the best. See `Quantifier.fit`."""
        fits = []
        for setting in self._settings(of_classifier=True):
            self._classifier_setting = setting
            super().fit(X, y, base=base, groups=groups)
            fits.append((self._losses(self._validation).min(), dict(vars(self))))
            fits = [min(fits, key=lambda fit: fit[0])]
        vars(self).update(fits[0][1])
        return self

    def fit_scores(self, scores: ArrayLike, labels: ArrayLike, *, base: ArrayLike | None = None) -> Self:
        """Learn from labelled validation scores, and choose the options on them. See `Quantifier.fit_scores`."""
        if self._settings(of_classifier=True) != [{}]:
            raise InputError("The grid has options of the classifier, which scores cannot tune. Call fit(X, y).")
        return super().fit_scores(scores, labels, base=base)

    def set_params(self, **params: Any) -> Self:
        """Change options, also those of the wrapped quantifier as ``quantifier__name``. It must be fitted again."""
        for name in ("_validation", "_candidates", "_classifier_setting"):
            vars(self).pop(name, None)
        return super().set_params(**params)

    def _settings(self, of_classifier: bool) -> list[dict[str, Any]]:
        grid = {name: own for name, own in self.grid.items() if str(name).startswith(_OF_CLASSIFIER) == of_classifier}
        return settings_in(grid)

    @cached_property
    def _candidates(self) -> tuple[Any, ...]:
        return tuple(self.quantifier._with_options(setting) for setting in self._settings(of_classifier=False))

    def _check_options(self) -> None:
        super()._check_options()
        if not isinstance(self.quantifier, self._kind) or isinstance(self.quantifier, Tuning):
            package = self._kind.__module__.rpartition("._")[0]
            raise InputError(
                f"quantifier={self.quantifier!r:.60} is not allowed. Give one from {package}, such as KDEy()."
            )
        if not isinstance(self.grid, Mapping) or not self.grid:
            raise InputError(
                f"grid={self.grid!r:.60} names no option. Give options their values, as in {{'min_gap': [0.1, 0.2]}}."
            )
        for name in settings_in(self.grid)[0].keys() & set(_NOT_TUNED):
            raise InputError(f"{name} cannot be tuned. Remove it from the grid.")
        if not callable(self.loss):
            one_of("loss", self.loss, FORMULAS)
        whole_number("n_test", self.n_test, 1, MAX_SIMULATED_SIZE)
        for candidate in self._candidates:
            if candidate._needs_base or candidate._needs_same_population or candidate._known_options():
                raise InputError(
                    f"{candidate!r} needs more than labelled scores, so it cannot be tuned. Choose another."
                )

    def _check_sample(self, validation: AnyValidation, base: Array | None) -> None:
        if min(validation.counts) < FOLDS:
            raise InputError(f"Tuning needs at least {FOLDS} validation items of each class. Give more.")
        for candidate in self._candidates:
            candidate._check_sample(validation, base)

    def _check_classes(self, classes: int) -> None:
        for candidate in self._candidates:
            candidate._check_classes(classes)

    def _check_sizes(self, n_val: int, n_test: int, classes: int) -> None:
        for candidate in self._candidates:
            candidate._check_sizes(n_val, max(n_test, self.n_test), classes)

    def _training_options(self) -> tuple[Any, Any]:
        classifier, cv = self.quantifier._training_options()
        classifier = classifier if self.classifier is None else self.classifier
        if self._classifier_setting and classifier is not None:
            from sklearn.base import clone

            setting = {name.removeprefix(_OF_CLASSIFIER): own for name, own in self._classifier_setting.items()}
            classifier = clone(classifier).set_params(**setting)
        return classifier, cv if self.cv == DEFAULT_CV else self.cv

    def _needs_unit(self, unit: bool) -> bool:
        return all(candidate._needs_unit(unit) for candidate in self._candidates)

    def _losses(self, validation: AnyValidation) -> Array:
        formula = UsersFormula("loss", self.loss) if callable(self.loss) else FORMULAS[self.loss]
        return _candidates_losses(validation, self._candidates, formula, self.n_test)

    def _choices(self, validation: AnyValidation) -> Array:
        return self._losses(validation).argmin(axis=1)

    def _chosen(self, validation: AnyValidation) -> Any:
        """Return the candidate of a single row."""
        return self._candidates[self._choices(validation)[0]]

    def _held_out_loss(self, validation: AnyValidation, formula: Formula, n_test: int) -> float:
        return self._chosen(validation)._held_out_loss(validation, formula, n_test)

    def _of_chosen(self, batch: AnyBatch, compute: Callable[[Any], Any]) -> list[tuple[Array, Any]]:
        """Compute with each candidate that some rows have chosen. Return those rows, and its result for all rows."""
        choices = np.broadcast_to(self._choices(batch.validation), len(batch.test))
        return [(choices == choice, compute(self._candidates[choice])) for choice in np.unique(choices)]

    def _estimate(self, batch: AnyBatch) -> Estimates:
        parts = self._of_chosen(batch, lambda candidate: candidate._estimate(batch))
        values, status = (own.copy() for own in parts[0][1])
        for rows, own in parts[1:]:
            values[rows], status[rows] = own.value[rows], own.status[rows]
        if min(batch.validation.counts) < FOLDS:
            values[:], status[:] = np.nan, Status.FIT_FAILED
        return Estimates(values, status)

    def _intervals(self, batch: AnyBatch, values: Array, settings: IntervalSettings, seeds: Seeds) -> Array:
        bounds = np.empty((2, *values.shape))
        for rows, own in self._of_chosen(batch, lambda chosen: chosen._intervals(batch, values, settings, seeds)):
            bounds[:, rows] = own[:, rows]
        return bounds

    def _linear_part(self, batch: AnyBatch, settings: Any = None) -> LinearEstimate:
        return self._chosen(batch.validation)._linear_part(batch, settings)

    def _validation_values(self, row: AnyBatch) -> tuple[Array, Array]:
        return self._chosen(row.validation)._validation_values(row)

    def _prior_is_refuted(self, validation: AnyValidation) -> bool:
        return min(validation.counts) >= FOLDS and self._chosen(validation)._prior_is_refuted(validation)

    def _smoothing_warnings(self, batch: AnyBatch, values: Array, clip: bool) -> list[str]:
        return self._chosen(batch.validation)._smoothing_warnings(batch, values, clip)

    @property
    def _inverted(self) -> bool:  # type: ignore[override]
        return any(candidate._inverted for candidate in self._candidates)

    @property
    def _takes_batches(self) -> bool:  # type: ignore[override]
        return self.quantifier._takes_batches

    @property
    def _borrows_interval(self) -> bool:
        return all(candidate._borrows_interval for candidate in self._candidates)


@shared
def _candidates_losses(validation: AnyValidation, candidates: tuple[Any, ...], formula: Formula, size: int) -> Array:
    """Return them by row of the validation scores and by candidate."""
    return np.array([[own._held_out_loss(row, formula, size) for own in candidates] for row in validation.rows()])
