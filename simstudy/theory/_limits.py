"""What any built-in quantifier tends to as all samples grow, also when the assumptions are broken.

The limit is its own definition, applied to the populations. Those are stood in for by samples of evenly spaced
quantiles, which follow a distribution to within one score, and so the quantifier's one implementation serves here too.

With 50,000 or more quantiles per set, that is accurate to about 10⁻⁴, and to 0.002 for TMAX. The limit is NaN if a
seventh as many quantiles move it by 0.002, or if it jumps under a tiny shift of the validation scores. That happens
where two thresholds are equally good, so that chance picks one in samples of any size.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from simstudy._design.distortions import Distortions, drifted
from simstudy._utils.types import Array
from simstudy.families._base import Pair, on_unit_interval
from simstudy.families._operations import draw
from simstudy.quantifiers import Quantifier, WeightedSweep
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._common.status import REASONS, Status
from simstudy.quantifiers._internals import uses_kernels, with_vanishing_kernels
from simstudy.quantifiers._numerics.priors import prior_of
from simstudy.quantifiers._runner import Runner
from simstudy.theory._classes import NoTheory, Setting
from simstudy.theory._users_weights import users_weights

_SIZE, _SMALLER_SIZE = 50_000, 7_001  # scores in a set, and in its smaller class
_MOST_PER_CLASS = 20  # times that
_SETTLED = 2e-3
_NUDGE = 2e-3  # a drift of the validation scores, just enough to decide between thresholds that are equally good
_TRIALS = ((_SIZE, 0.0), (_SMALLER_SIZE, 0.0), (_SIZE, _NUDGE), (_SIZE, -_NUDGE))  # the limit, and three checks of it
_ACCURACY = 1e-4
_MOST_TIED = 1e-3  # of the validation scores
_STRAY = 0.382  # where in its share a wrongly labelled score lies: off the middle, or it could equal one of its class


@dataclass(eq=False)
class _LargeBatch(Batch):
    nominal_size: float = 0.0

    @property
    def test_size(self) -> float:
        return self.nominal_size


class Limits:
    """For one pair of classes, with the same distortions of all scores."""

    def __init__(self, classes: Pair, distortions: Distortions) -> None:
        self.classes, self.unit = distortions.on_classes(classes), on_unit_interval(*classes)
        self._prior = prior_of(classes)
        self._validation = lru_cache(len(_TRIALS))(self._new_validation)
        self._unlabelled = lru_cache(len(_TRIALS))(self._new_unlabelled)
        self._batch = lru_cache(len(_TRIALS))(self._new_batch)
        self._has_ties = lru_cache(1)(self._find_ties)

    def bias(self, quantifier: Quantifier | None, setting: Setting, distortions: Distortions) -> float:
        if quantifier is None:
            raise NoTheory("there is no theory for this quantifier")
        if not self.unit and Runner(quantifier).needs_unit():
            raise NoTheory("it needs scores in [0, 1]")
        if uses_kernels(quantifier) and self._has_ties():
            raise NoTheory(
                "on tied scores, which include those of a file unless it is smoothed, "
                "a kernel's smoothing bias never vanishes, so the limit does not hold"
            )
        runner = Runner(with_vanishing_kernels(quantifier))
        batches = [self._batch(*trial, setting, distortions) for trial in _TRIALS]
        with users_weights() if isinstance(quantifier, WeightedSweep) else nullcontext():
            fine, coarse, up, down = map(runner.estimate, batches)
        if fine.status[0] != Status.OK:
            raise NoTheory(f"in the limit, {REASONS[fine.status[0]]}")
        limit = float(fine.value[0])
        # Opposite nudges cancel, unless the estimate jumps here. Then chance picks a side in samples of any size.
        checks = np.array([coarse.value[0], (up.value[0] + down.value[0]) / 2])
        if not (np.abs(checks - limit) < _SETTLED).all():
            raise NoTheory("the estimate does not settle as the samples grow")
        # No bias, and that of any sweep under label noise alone, are known exactly. So they are not left as noise.
        noise = distortions.wrong_labels
        exact = setting.alpha, (setting.alpha - noise) / (1 - 2 * noise)
        return next((value for value in exact if abs(limit - value) < _ACCURACY), limit) - setting.alpha

    def _quantiles(self, side: int, count: int, drift: float = 0.0, offset: float = 0.5) -> Array:
        return draw(self.classes[side], drifted(_even_levels(count, offset), drift))

    def _find_ties(self) -> bool:
        """Go by the scores: a low temperature makes ties at 0 and 1, and a tiny step makes none."""
        tied = [(np.diff(self._quantiles(side, 4 * _SIZE)) == 0).mean() for side in range(2)]
        return max(tied) > _MOST_TIED

    def _new_validation(self, size: int, nudge: float, share: float, noise: float) -> Validation:
        total = size / max(min(share, 1 - share), 1 / _MOST_PER_CLASS)
        labelled = []
        for side, count in enumerate(max(round(total * own), 1) for own in (share, 1 - share)):
            strays = round(noise * count)
            rightly_labelled = self._quantiles(side, count - strays, nudge)
            labelled.append(_joined(rightly_labelled, self._quantiles(1 - side, strays, nudge, _STRAY)))
        return Validation(labelled[0], labelled[1], self.unit, self.classes, self._prior)

    def _new_unlabelled(self, size: int, share: float, distortions: Distortions) -> Array:
        n_pos = round(share * size)
        pos = draw(self.classes[0], distortions.on_test_levels(_even_levels(n_pos), "pos"))
        neg = draw(self.classes[1], distortions.on_test_levels(_even_levels(size - n_pos), "neg"))
        return _joined(pos, neg)

    def _new_batch(self, size: int, nudge: float, setting: Setting, distortions: Distortions) -> Batch:
        validation = self._validation(size, nudge, setting.val_share, distortions.wrong_labels)
        # OWS and the optimal gap depend on the ratio of the sets' sizes, so all grow in proportion.
        growth = (validation.pos.size + validation.neg.size) / (setting.n_pos + setting.n_neg)
        test, base = (self._unlabelled(size, share, distortions) for share in (setting.alpha, setting.base_share))
        return _LargeBatch(validation, test, base, np.array([setting.alpha]), nominal_size=setting.n_test * growth)


def _even_levels(count: int, offset: float = 0.5) -> Array:
    return (np.arange(count) + offset) / max(count, 1)


def _joined(first: Array, second: Array) -> Array:
    return np.sort(np.concatenate([first, second]))[None]
