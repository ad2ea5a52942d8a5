"""The losses of a whole estimate: its errors, its distances from the true vector, and its time."""

from operator import attrgetter

import numpy as np

from simstudy._measures.measure import ROUNDING, Loss, Mean, Needs, Simulated, WithError
from simstudy._measures.terms import SQUARED_ERROR, CellSums, Term, TermValues
from simstudy._utils.types import Array
from simstudy.quantifiers._common.loss_formulas import (
    absolute_error,
    class_mean,
    normalised_divergence,
    relative_error,
)

NO_ERROR = ROUNDING**2  # an MSE up to this is 0

MSE = Loss(
    name=SQUARED_ERROR.name,
    title="MSE",
    definition="The mean squared error.",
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
    definition="The square root of `mse`.",
    long_name="root mean squared error",
    terms=(SQUARED_ERROR,),
    worst=lambda largest: largest.squared**0.5,
    never_negative=True,
)

MAE = Loss(
    name="mae",
    title="MAE",
    definition="The mean absolute error.",
    long_name="mean absolute error",
    formula=absolute_error,
    worst=attrgetter("absolute"),
)


RAE = Loss(
    name="rae",
    title="RAE",
    definition="The mean relative absolute error of the clipped estimate, as LeQua defines it: with both shares "
    "smoothed by 1/(2 n_test).",
    long_name="relative absolute error",
    formula=relative_error,
    worst=attrgetter("relative"),
)


KLD = Loss(
    name="kld",
    title="KLD",
    definition="The mean Kullback-Leibler divergence of the clipped estimate from the truth, smoothed as `rae` is.",
    long_name="Kullback-Leibler divergence",
    formula=attrgetter("divergence"),
    worst=lambda largest: np.log(2 * largest.n_test + 1),  # a smoothed share is at least about 1/(2n)
    class_mean=False,
)

NKLD = Loss(
    name="nkld",
    title="NKLD",
    definition="The mean of 2 exp(d) / (1 + exp(d)) - 1, where d is a replication's divergence.",
    long_name="normalised Kullback-Leibler divergence",
    formula=normalised_divergence,
    worst=lambda largest: 1.0,
    class_mean=False,
)

NMD = Loss(
    name="nmd",
    title="NMD",
    definition="The mean size of the errors after they are cumulated over the classes. It suits ordered classes; "
    "those of a file follow its columns.",
    long_name="normalised match distance",
    formula=lambda estimates: class_mean(np.abs(estimates.errors.cumsum(axis=-1)[..., :-1])),
    worst=lambda largest: 1.0,
    needs=Needs.MANY_CLASSES,
    class_mean=False,
)

SECONDS = Mean(
    name="seconds",
    title="CPU time",
    definition="The CPU time of one estimate, with tuning but without the classifier. It is measured on the first 100 "
    "replications, with each quantifier alone, and does not repeat exactly.",
    in_full="CPU time of one estimate in seconds",
    explanation="in seconds, for one estimate",
    sentence="Time is the CPU time in which a quantifier, on its own, learns from a replication's validation scores "
    "and estimates its test sets, per test set. It leaves out the classifier.",
    terms=(Term("seconds", attrgetter("seconds"), exists=lambda estimates: ~np.isnan(estimates.seconds)[..., None]),),
    worst=lambda largest: 0.0,
    needs=Needs.TIMING,
    never_negative=True,
    class_mean=False,
)
