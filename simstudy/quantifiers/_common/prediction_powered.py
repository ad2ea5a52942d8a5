"""Prediction-powered inference, for any number of classes. The labelled items come from the test population.

Its interval is a normal one. With a given λ and binomial sampling it is that of ppi-python, except that the variance is
at least what four errors among the labelled items would give. A fitted λ costs three degrees of freedom, as a
regression's prediction does. For the test set's own share, the noise of label - λ score replaces that of the mean
score. In a partly labelled file, the labelled rows count as known.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from simstudy._utils.errors import InputError, is_number
from simstudy._utils.types import Array
from simstudy.quantifiers._base import BaseQuantifier
from simstudy.quantifiers._common.intervals import IntervalSettings, Seeds, holding
from simstudy.quantifiers._numerics.survey import Survey

_FALSE_ALARMS = 0.01
# With fewer errors than this among the labelled items, their variance is too rough for a normal interval.
_LEAST_ERRORS = 4
_ONE_STRATUM = np.ones(1)


class LabelsAndScores(NamedTuple):
    """By row, class and item. With two classes there is only the positive one."""

    labels: Array  # 1 where an item is of the class; one row for all
    validation: Array
    test: Array


class PredictionPowered(BaseQuantifier[Any, Any, Any]):
    """It adds no option itself: each subclass declares `lam`."""

    lam: float | None

    _inverted: ClassVar[bool] = False
    _takes_surveys: ClassVar[bool] = True
    _needs_same_population: ClassVar[bool] = True

    def _samples(self, batch: Any) -> LabelsAndScores:
        raise NotImplementedError

    def _check_options(self) -> None:
        super()._check_options()
        if self.lam is not None and not (is_number(self.lam) and 0 <= self.lam <= 1):
            raise InputError(f"lam={self.lam!r} is not allowed. Give a number in [0, 1], or leave it out.")

    def _needs_all_classes(self, validation: Any) -> bool:
        return False

    @property
    def _borrows_interval(self) -> bool:
        return False

    def _powered(self, batch: Any) -> tuple[Array, Array]:
        """Return the shares by row and class, and each row's λ with two further axes."""
        samples, (weights, _) = self._samples(batch), _weights(batch)
        lam = np.full(len(samples.test), self.lam) if self.lam is not None else _best_lam(samples, batch)
        shares = np.average(samples.labels, axis=2, weights=weights) + lam[:, None] * _shift(samples, batch)
        return shares, lam[:, None, None]

    def _intervals(self, batch: Any, values: Array, settings: IntervalSettings, seeds: Seeds) -> Array:
        labels, validation, test = self._samples(batch)
        (centres, lam), (survey, test_survey) = self._powered(batch), _surveys(batch)
        if labels.shape[2] < 2:
            return np.full((2, *values.shape), np.nan)
        residuals = labels - lam * validation
        size, level = labels.shape[2] if survey is None else survey.sizes.item(), settings.level
        least = min(_LEAST_ERRORS / size, 0.25)
        variance = _of_mean(residuals, survey, level, least)
        if self.lam is None:  # λ is fitted to these residuals, so allow for that as for the slope of a regression
            freedom = max(size - 3, 1)
            variance *= size / freedom * (special.stdtrit(freedom, (1 + level) / 2) / settings.z) ** 2
        if batch.holds_validation:  # the labelled part of the test set is known without error
            has_equal_weights = survey is None or np.ptp(survey.weights) == 0
            variance *= 1 - labels.shape[2] / test.shape[2] if has_equal_weights else 1
            if settings.binomial:
                variance += _of_unseen_mean(labels, survey, test_survey, test.shape[2], level, least)
        elif settings.binomial:
            variance += _of_mean(lam * test, test_survey, level, 0)
        else:
            variance += _of_unseen_mean(residuals, survey, test_survey, test.shape[2], level, least)
        half_widths = settings.z * np.sqrt(variance)
        return holding(np.array([centres - half_widths, centres + half_widths]).reshape(2, *values.shape), values)

    def _edge_warnings(
        self, row: Any, bounds: Array, settings: IntervalSettings, is_own: bool = False
    ) -> dict[int, str]:
        return super()._edge_warnings(row, bounds, settings, is_own=True)  # no linear estimate lies behind it

    def _misfit(self, row: Any) -> str | None:
        _, validation, test = samples = self._samples(row)
        (survey, test_survey), shift = _surveys(row), _shift(samples, row)
        pooled = np.concatenate([validation, test], axis=2).var(axis=2)  # a small sample's own may be 0
        variance = _of_mean(validation, survey, 1 - _FALSE_ALARMS, pooled)
        variance += _of_mean(test, test_survey, 1 - _FALSE_ALARMS, pooled)
        if (np.abs(shift) <= -special.ndtri(_FALSE_ALARMS / 2 / shift.size) * np.sqrt(variance) + 1e-12).all():
            return None
        return (
            f"has a mean score that lies {np.abs(shift).max():.3g} from that of the labelled items, so those are not a "
            "random sample of its population. Do not trust PPI."
        )


def _surveys(batch: Any) -> tuple[Survey | None, Survey | None]:
    return (None, None) if batch.survey is None else (batch.validation.survey.whole(), batch.survey)


def _weights(batch: Any) -> list[Array | None]:
    return [None if survey is None else survey.weights for survey in (batch.validation.survey, batch.survey)]


def _shift(samples: LabelsAndScores, batch: Any) -> Array:
    """Return the test set's mean score less the labelled items', by row and class."""
    weights, test_weights = _weights(batch)
    of_test = np.average(samples.test, axis=2, weights=test_weights)
    return of_test - np.average(samples.validation, axis=2, weights=weights)


@np.errstate(all="ignore")
def _best_lam(samples: LabelsAndScores, batch: Any) -> Array:
    """Return the λ in [0, 1] with the least variance. One serves all classes, so that the shares sum to 1."""
    labels, validation, test = samples
    (weights, test_weights), m, n = _weights(batch), labels.shape[2], test.shape[2]
    centre = np.average(validation, axis=2, weights=weights, keepdims=True)
    centred_labels = labels - np.average(labels, axis=2, weights=weights, keepdims=True)
    covariance = np.average(centred_labels * (validation - centre), axis=2, weights=weights)
    shift = np.average(test - centre, axis=2, weights=test_weights)
    squares = m * np.average((validation - centre) ** 2, axis=2, weights=weights)
    squares = squares + n * np.average((test - centre) ** 2, axis=2, weights=test_weights) - (n * shift) ** 2 / (m + n)
    # The noise of the test mean counts against λ, unless it is part of the labelled items' own.
    factor = 1 if batch.holds_validation else 1 + m / n
    return np.nan_to_num(covariance.sum(axis=1) / (factor * squares.sum(axis=1) / (m + n - 1))).clip(0, 1)


def _of_mean(values: Array, survey: Survey | None, level: float, least: Array | float) -> Array:
    """Return the variance of the mean, by row and class. That of one item is taken to be at least `least`."""
    if survey is None:
        return np.maximum(values.var(axis=2), least) / values.shape[2]
    single = np.maximum(survey.of_means(values[0]).T, least / survey.sizes)
    return single * survey.cluster_effect(values[0], _ONE_STRATUM, level)


def _of_unseen_mean(
    values: Array, survey: Survey | None, test: Survey | None, size: int, level: float, least: float
) -> Array:
    """Return the variance of the test set's mean of what only the labelled items show."""
    if survey is None or test is None:
        return np.maximum(values.var(axis=2), least) / size
    effective = test.size_at(survey.correlation(values[0], _ONE_STRATUM, level))
    return np.maximum(survey.variances(values[0]).T, least) / effective
