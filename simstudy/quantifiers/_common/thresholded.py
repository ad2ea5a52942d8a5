"""The curves of the quantifiers that look at thresholds, as users see them."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from simstudy._utils.types import Array
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._binary import Quantifier
from simstudy.quantifiers._numerics.ranks import row_ranks
from simstudy.quantifiers._numerics.rates import (
    EMPIRICAL,
    ROUNDING,
    RateModel,
    count_curves,
    fit_failed,
    rate_curves,
    rate_table,
)
from simstudy.quantifiers._numerics.smoothing import Smoothing

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False, slots=True)
class Curve:
    """Arrays over increasing thresholds. `adjusted` is NaN where the gap is 0."""

    threshold: Array
    tpr: Array
    fpr: Array
    gap: Array
    count: Array
    adjusted: Array

    def __getitem__(self, name: str) -> Array:
        """Answer to ``curve["gap"]`` too, as the DataFrame of `Thresholded.curve` does."""
        return getattr(self, name)


def validation_thresholds(validation: Validation) -> tuple[Array, Array]:
    """Return each row's distinct validation scores, padded with the greatest, and their number."""
    table = rate_table(validation, EMPIRICAL)
    return np.minimum(table.thresholds, validation.range[1]), table.count


def even_thresholds(low: Array | float, high: Array | float, number: int) -> Array:
    """Divide, rather than add up steps, so that on [0, 1] a threshold of 0.07 equals a score of 0.07."""
    return np.atleast_2d(np.minimum(low + np.arange(number) / (number - 1) * (high - low), high))


def _at_or_above(samples: Array, thresholds: Array) -> Array:
    return samples.shape[1] - row_ranks(samples, thresholds).astype(float)


class Thresholded(Quantifier):
    """Gives a quantifier `curve`. By default its curves are steps, at the distinct validation scores."""

    def curve(self, test_scores: ArrayLike) -> "pd.DataFrame":
        """Return the curves that this fitted quantifier works with, for one test set.

        Parameters
        ----------
        test_scores : array_like
            As for `aggregate`.

        Returns
        -------
        pandas.DataFrame
            A row per threshold, in increasing order, with ``threshold``, ``tpr``, ``fpr``, ``gap`` (tpr - fpr),
            ``count`` (the share of test scores at or above it) and the unclipped ``adjusted`` count, which is NaN where
            the gap is 0. Write ``frame["count"]``, as ``frame.count`` is a method of pandas.

        Notes
        -----
        A sweep of your own shows the thresholds that it gets. A built-in also shows those with too small a gap. They
        are the test scores for MS, evenly spaced for CS and SCS, and the distinct scores of both sets for SORD and EDy.
        The others show the distinct validation scores, and their fixed threshold if they have one.
        """
        import pandas as pd

        batch = self._one_set(test_scores)
        curve = self._shown_curve(batch)
        if fit_failed(batch.validation, self._rate_model(batch.validation.unit))[0]:
            self._warn(f"{self!r} has no rates: the model could not be fitted to the validation scores.")
        return pd.DataFrame({field.name: curve[field.name] for field in fields(Curve)})

    def _rate_model(self, unit: bool) -> RateModel:
        return EMPIRICAL

    def _count_smoothing(self, unit: bool) -> Smoothing | None:
        return None

    def _shown_thresholds(self, row: Batch) -> Array:
        return np.union1d(row.validation.pos, row.validation.neg)

    def _shown_curve(self, row: Batch) -> Curve:
        return Curve(*(column[0] for column in self._columns(row, self._shown_thresholds(row)[None])))

    @np.errstate(divide="ignore", invalid="ignore")
    def _columns(self, batch: Batch, thresholds: Array) -> list[Array]:
        """Return the fields of `Curve` as new matrices, with a row per test set, at each row's sorted thresholds."""
        validation = batch.validation
        model, smoothing = self._rate_model(validation.unit), self._count_smoothing(validation.unit)
        # A copy for each row, as a user's code may change what it is given.
        thresholds = np.array(np.broadcast_to(thresholds, (len(batch.test), thresholds.shape[1])), order="C")
        scale = 1.0
        if model == EMPIRICAL:  # in whole numbers, so that 11/20 - 6/20 is 1/4 exactly
            n_pos, n_neg = validation.pos.shape[1], validation.neg.shape[1]
            tpr = _at_or_above(validation.pos, thresholds) * n_neg
            fpr = _at_or_above(validation.neg, thresholds) * n_pos
            gap, scale = tpr - fpr, float(n_pos * n_neg)
        else:
            tpr, fpr = (curves.at(thresholds) for curves in rate_curves(validation, model))
            if (failed := fit_failed(validation, model)[:, None]).any():
                tpr, fpr = np.where(failed, np.nan, [tpr, fpr])
            gap = tpr - fpr
            gap[np.abs(gap) <= ROUNDING] = 0
        if smoothing is None:
            counted, size = _at_or_above(batch.test, thresholds), batch.test.shape[1]
        else:
            counted, size = count_curves(batch, smoothing).at(thresholds), 1
        adjusted = (counted * (scale / size) - fpr) / gap
        adjusted[gap == 0] = np.nan
        rates = [tpr, fpr, gap] if model != EMPIRICAL else [tpr / scale, fpr / scale, gap / scale]
        return [thresholds, *rates, counted / size if smoothing is None else counted, adjusted]
