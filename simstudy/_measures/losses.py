"""The losses of a whole estimate: its squared, absolute and relative errors, and two distances between vectors."""

from operator import attrgetter

import numpy as np

from simstudy._measures.measure import ROUNDING, Loss, Needs, Simulated, WithError
from simstudy._measures.terms import SQUARED_ERROR, CellSums, EstimateArrays, TermValues, class_mean, of_all_classes
from simstudy._utils.types import Array

NO_ERROR = ROUNDING**2  # an MSE up to this is 0

MSE = Loss(
    name=SQUARED_ERROR.name,
    title="MSE",
    long_name="mean squared error",
    formula=SQUARED_ERROR.formula,
    adjustable=True,
    worst=attrgetter("squared"),
    rounding=NO_ERROR,
)


class RootMse(Simulated):
    """Its errors are those of the MSE, by the delta method."""

    def in_cells(self, sums: CellSums) -> WithError:
        mse, error = MSE.in_cells(sums)
        return np.sqrt(mse), np.where(mse == 0, error, error / (2 * np.sqrt(mse)))

    def add_influence(self, values: TermValues, sums: CellSums, parts: Array) -> None:
        mse = sums.of(SQUARED_ERROR).mean
        values.add_influence(parts[0], SQUARED_ERROR, sums, np.where(mse > NO_ERROR, 0.5 / np.sqrt(mse), 0.0))

    def explained(self, alone: bool, averaged: bool) -> str:
        return "the mean of the cells' root mean squared errors" if averaged else ""


RMSE = RootMse(
    name="rmse",
    title="RMSE",
    long_name="root mean squared error",
    terms=(SQUARED_ERROR,),
    worst=lambda largest: largest.squared**0.5,
    never_negative=True,
)

MAE = Loss(
    name="mae",
    title="MAE",
    long_name="mean absolute error",
    formula=lambda estimates: class_mean(estimates.absolute_errors),
    worst=attrgetter("absolute"),
)


def _relative_error(estimates: EstimateArrays) -> Array:
    """LeQua's, which is of the clipped estimate and is smoothed by half an item."""
    weights = 1 / (of_all_classes(estimates.truths) + 0.5 / estimates.n_test)
    weights = class_mean(weights.reshape(*estimates.truths.shape, -1))  # the one error of two classes has both weights
    sizes = estimates.absolute_errors if estimates.clip else np.abs(estimates.clipped - estimates.truths)
    return class_mean(sizes * weights)


RAE = Loss(
    name="rae",
    title="RAE",
    long_name="relative absolute error",
    formula=_relative_error,
    worst=attrgetter("relative"),
)


def _divergence(estimates: EstimateArrays) -> Array:
    """Both vectors are smoothed by half an item, as in LeQua."""
    smoothing = 0.5 / estimates.n_test
    true, estimated = (of_all_classes(shares) + smoothing for shares in (estimates.truths, estimates.clipped))
    classes = true.shape[-1]
    return classes * class_mean(true / (1 + classes * smoothing) * np.log(true / estimated))


KLD = Loss(
    name="kld",
    title="KLD",
    long_name="Kullback-Leibler divergence",
    formula=_divergence,
    worst=lambda largest: np.log(2 * largest.n_test + 1),  # a smoothed share is at least about 1/(2n)
    needs=Needs.MANY_CLASSES,
    class_mean=False,
)

NMD = Loss(
    name="nmd",
    title="NMD",
    long_name="normalised match distance",
    formula=lambda estimates: class_mean(np.abs(estimates.errors.cumsum(axis=-1)[..., :-1])),
    worst=lambda largest: 1.0,
    needs=Needs.MANY_CLASSES,
    class_mean=False,
)
