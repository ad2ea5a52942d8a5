"""Quantiles of the absolute error. They are no sums, so a block's are found before its replications are summed."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from simstudy._measures.measure import DECISIVE, ROUNDING, Simulated, WithError, beyond
from simstudy._measures.terms import SQUARED_ERROR, CellSums, TermValues
from simstudy._utils.types import Array

MOST_REPLICATIONS = 100_000  # the first of each cell; they are all held at once


@dataclass(kw_only=True, eq=False)
class Quantile(Simulated):
    """Its standard error is Woodruff's: that of the share below it, times the slope of the quantile function."""

    level: float
    never_negative: bool = True

    def fit(self, ordered: Array) -> Array:
        """Take sorted errors along the last axis, with NaN last. Return `CellSums.quantiles` in place of that axis."""
        counts = (~np.isnan(ordered)).sum(axis=-1, keepdims=True)
        reach = DECISIVE * np.sqrt(self.level * (1 - self.level) / counts)
        low, high = (self.level - reach).clip(0, 1), (self.level + reach).clip(0, 1)
        value, lower, upper = (_at(ordered, counts, level) for level in (self.level, low, high))
        slope = np.where(counts > 1, (upper - lower) / (high - low), np.nan)
        return np.concatenate([value, slope, (ordered <= value).sum(axis=-1, keepdims=True) / counts, counts], axis=-1)

    def in_cells(self, sums: CellSums) -> WithError:
        value, slope, _, count = np.split(sums.quantiles[self.name], 4, axis=-1)
        return beyond(value, ROUNDING), beyond(slope * np.sqrt(self.level * (1 - self.level) / count), ROUNDING)

    def add_influence(self, values: TermValues, sums: CellSums, parts: Array) -> None:
        value, slope, below, count = np.split(sums.quantiles[self.name], 4, axis=-1)
        # Replications past those that were used stand in for them, and ties must not change the variance.
        scale = np.sqrt(self.level * (1 - self.level) / (below * (1 - below) * count * sums.of(SQUARED_ERROR).size))
        weights = np.nan_to_num(slope * scale, posinf=0)
        errors = values.absolute_errors
        moved = np.where(np.isnan(errors), 0.0, weights * (np.nan_to_num(below) - (errors <= value)))
        parts[0] += moved[:, :, None] if parts[0].ndim == 4 else moved.sum(axis=0)


def _at(ordered: Array, counts: Array, level: Array | float) -> Array:
    """Interpolate as NumPy does by default."""
    place = np.maximum(counts - 1, 0) * level
    before, after = (np.take_along_axis(ordered, own(place).astype(np.intp), axis=-1) for own in (np.floor, np.ceil))
    return np.where(before == after, before, before + (place % 1) * (after - before))


MEDIAN_AE = Quantile(
    name="median_ae",
    title="Median AE",
    definition="The median absolute error, over at most the first 100,000 replications.",
    long_name="median absolute error",
    terms=(SQUARED_ERROR,),
    worst=attrgetter("absolute"),
    level=0.5,
)
Q95_AE = Quantile(
    name="q95_ae",
    title="95% AE",
    definition="The 95% quantile of the absolute error, over the same replications.",
    long_name="95% quantile of the absolute error",
    terms=(SQUARED_ERROR,),
    worst=attrgetter("absolute"),
    level=0.95,
)
