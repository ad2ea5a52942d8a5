"""Quantifiers that match histograms."""

import math
from functools import cache

import numpy as np

from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy._utils.errors import whole_number
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._common.options import check_choice, on_unit_support
from simstudy.quantifiers._common.posterior_based import PosteriorBased
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._numerics.mixing_weight import HELLINGER, TOPSOE, best_weight
from simstudy.quantifiers._numerics.posteriors import (
    Calibrating,
    class_posteriors,
    unlabelled_posteriors,
)
from simstudy.quantifiers._numerics.ranks import row_ranks
from simstudy.quantifiers._numerics.selection import median


@cache
def _layout(bins: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Return the distinct edges of all histograms as fractions, and the lower and upper edge of each bin."""
    lower = np.concatenate([np.arange(count) / count for count in bins])
    upper = np.concatenate([np.arange(1, count + 1) / count for count in bins])
    fractions = np.union1d(lower, upper)
    return fractions, fractions.searchsorted(lower), fractions.searchsorted(upper)


def _ranked(scores: Array, edges: Array, how: Calibrating) -> Array:
    return row_ranks(scores if how.method == "none" else np.sort(scores), edges)


@shared
def _class_histograms(validation: Validation, how: Calibrating, bins: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Return the edges, the negatives' share in each bin, and the positives' share less that."""
    fractions, lower, upper = _layout(bins)
    edges = fractions[None].copy()
    if how.method == "none" and not how.unit:
        low, high = validation.range
        edges = low + fractions * (high - low)
    edges[:, 0], edges[:, -1] = -np.inf, np.inf
    shares = []
    for scores in class_posteriors(validation, how):
        ranks = _ranked(scores, edges, how)
        shares.append((ranks.take(upper, axis=1) - ranks.take(lower, axis=1)) / scores.shape[1])
    pos, neg = shares
    return edges, neg, pos - neg


@options
class HDy(PosteriorBased):
    """The median of `DyS` over 10, 20, ..., 110 bins, leaving out those that are undefined.

    Parameters
    ----------
    calibrate, support
        As for `PCC`. Uncalibrated scores need not be probabilities.

    References
    ----------
    González-Castro, V., Alaiz-Rodríguez, R. and Alegre, E. (2013). Class distribution estimation based on the Hellinger
    distance. Information Sciences, 218, 146-164.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import beta
    >>> from simstudy.quantifiers import HDy
    >>> pos = beta(4, 2).ppf(np.linspace(0.005, 0.995, 100))
    >>> neg = beta(2, 4).ppf(np.linspace(0.005, 0.995, 100))
    >>> scores, labels = np.r_[pos, neg], np.repeat([1, 0], 100)
    >>> test = np.r_[pos, neg, neg, neg]  # a quarter are positive
    >>> round(HDy().fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    description = Description("the median of histogram matches on 10 to 110 bins", [citations.GONZALEZ_2013])

    support: str | None = None
    calibrate: str = "none"

    def _bins(self) -> tuple[int, ...]:
        return tuple(range(10, 111, 10))

    def _objective(self) -> int:
        return HELLINGER

    def _needs_unit(self, unit: bool) -> bool:
        if self.calibrate == "bcts":
            return True
        return on_unit_support(self.support, by_default=unit and self.calibrate in ("none", "beta"))

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        bins = self._bins()
        edges, neg, difference = _class_histograms(batch.validation, how, bins)
        ranks = _ranked(unlabelled_posteriors(batch, how), edges, how)
        _, lower, upper = _layout(bins)
        values = _nearest_mixtures(neg, difference, ranks, lower, upper, np.array(bins), self._objective())
        return Estimates.of(values, Status.FLAT_OBJECTIVE)


@options
class DyS(HDy):
    """The mixture of the two class histograms that is nearest to the test histogram.

    Parameters
    ----------
    bins : int
        The number of bins. They divide [0, 1] equally or, for real scores, the range of the validation scores.
    distance : {"hellinger", "topsoe"}
        The distance between histograms p and q. Topsøe's is the sum of p log(2p / (p + q)) + q log(2q / (p + q)).
    calibrate, support
        As for `HDy`.

    References
    ----------
    Maletzke, A., dos Reis, D., Cherman, E. and Batista, G. (2019). DyS: a framework for mixture models in
    quantification. AAAI, 33, 4552-4560.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import beta
    >>> from simstudy.quantifiers import DyS
    >>> pos = beta(4, 2).ppf(np.linspace(0.005, 0.995, 100))
    >>> neg = beta(2, 4).ppf(np.linspace(0.005, 0.995, 100))
    >>> scores, labels = np.r_[pos, neg], np.repeat([1, 0], 100)
    >>> test = np.r_[pos, neg, neg, neg]  # a quarter are positive
    >>> round(DyS(bins=12).fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    description = Description("histogram matching", [citations.MALETZKE_2019])

    support: str | None = None
    calibrate: str = "none"
    bins: int = 8
    distance: str = "hellinger"

    def _check_options(self) -> None:
        super()._check_options()
        whole_number("bins", self.bins, 2, 10_000)
        check_choice("distance", self.distance)

    def _bins(self) -> tuple[int, ...]:
        return (int(self.bins),)

    def _objective(self) -> int:
        return TOPSOE if self.distance == "topsoe" else HELLINGER


@kernel
def _nearest_mixtures(
    neg: Array, differences: Array, ranks: Array, lower: Array, upper: Array, bins: Array, objective: int
) -> Array:
    """Return each row's median, over the histograms, of the weight whose mixture is nearest to the test scores.

    The histograms' bins lie one after another. A bin's test count is the difference of the `ranks` at its two edges.
    Only a bin with test scores, in which the classes differ, shapes the objective. Those are packed to the front, and a
    histogram without any is left out. In Hellinger distance, counts serve as well as shares.
    """
    estimates = np.empty(len(ranks))
    found, spare = np.empty(len(bins)), np.empty(len(bins))
    base, difference, target = np.empty(len(lower)), np.empty(len(lower)), np.empty(len(lower))
    for row in range(len(ranks)):
        own, total = row % len(neg), ranks[row, -1]
        first = defined = 0
        start = 0.5
        for size in bins:
            used = np.uint64(0)
            for k in range(np.uint64(first), np.uint64(first + size)):
                count = np.int64(ranks[row, np.uint64(upper[k])]) - np.int64(ranks[row, np.uint64(lower[k])])
                base[used], difference[used], target[used] = neg[own, k], differences[own, k], count
                used += np.uint64((count > 0) & (differences[own, k] != 0))
            first += size
            if used:
                for k in range(np.int64(used)):
                    target[k] = math.sqrt(target[k]) if objective == HELLINGER else target[k] / total
                found[defined] = best_weight(objective, base[:used], difference[:used], target[:used], start)
                start = min(max(found[defined], 0.01), 0.99)  # the next search starts here, but off the ends
                defined += 1
        estimates[row] = median(found, defined, spare)
    return estimates
