"""The weights of a user's `WeightedSweep` on the limiting curves, and whether first order holds for them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers import WeightedSweep
from simstudy.quantifiers._common.status import REASONS, Status
from simstudy.quantifiers._numerics.weighted_region import CELLS, cell_middles
from simstudy.quantifiers._weighted_sweep import Weights, weights_on
from simstudy.theory._classes import NoTheory, Setting
from simstudy.theory._limiting_curves import Swept

_WAVES = np.pi * np.arange(1, 4)[:, None]
_MOST_PULL = 0.2  # the bias that first order leaves out, in standard deviations of the estimate


@contextmanager
def users_weights() -> Iterator[None]:
    """An exception in a user's sweep costs only that sweep's theory."""
    try:
        yield
    except Exception as error:
        raise NoTheory(f"on the true curves, its weights raise {type(error).__name__}: {error}") from None


def own_weights(quantifier: WeightedSweep, swept: Swept) -> Array:
    """Return the weight of each stretch."""
    thresholds, curves = _limiting_curves(swept)
    weights, _ = _weights_at(quantifier, thresholds, curves[:, None])
    if weights.reads_adjusted[0]:
        raise NoTheory("its weights depend on the adjusted count, so they follow the noise that they weigh")
    if weights.status[0] != Status.OK:
        raise NoTheory(f"on the true curves, {REASONS[weights.status[0]]}")
    lengths = np.r_[0, np.cumsum(swept.highs - swept.lows)]
    return np.diff(np.interp(lengths, np.linspace(0, lengths[-1], CELLS + 1), np.r_[0, np.cumsum(weights.values[0])]))


def _limiting_curves(swept: Swept) -> tuple[Array, Array]:
    """Return the thresholds that a user's sweep gets, and tpr, fpr and the count there."""
    thresholds = cell_middles(np.array([0, len(swept.lows)]), np.c_[swept.lows, swept.highs])[0]
    return thresholds, np.array([curve.at(thresholds) for curve in (*swept.rates, swept.test)])


def _weights_at(quantifier: WeightedSweep, thresholds: Array, curves: Array) -> tuple[Weights, Array]:
    """Take rows of each of those three curves. Return the weights and the adjusted counts for each row."""
    tpr, fpr, count = curves.clip(0, 1)
    adjusted = (count - fpr) / (tpr - fpr)
    columns = [np.tile(thresholds, (len(tpr), 1)), tpr, fpr, tpr - fpr, count, adjusted.copy()]
    with users_weights():
        return weights_on(quantifier.weights, columns, np.ones(len(tpr), bool)), adjusted


def check_noise(quantifier: WeightedSweep, swept: Swept, setting: Setting, variance: float) -> None:
    """First order takes the weights for fixed. Try how far they move with the slowest waves of each sample's error."""
    thresholds, curves = _limiting_curves(swept)
    waves = np.sqrt(2) * np.sin(_WAVES * curves[:2, None].clip(0, 1)) / _WAVES  # of each class's Brownian bridge
    errors = np.zeros((3, 4, len(_WAVES), CELLS))  # by curve, and by the validation and test classes
    for side, (size, share) in enumerate([(setting.n_pos, setting.alpha), (setting.n_neg, 1 - setting.alpha)]):
        errors[side, side] = waves[side] / np.sqrt(size)
        errors[2, 2 + side] = waves[side] * np.sqrt(share / setting.n_test)
    rows = errors.reshape(3, -1, CELLS)
    up, adjusted_up = _weights_at(quantifier, thresholds, curves[:, None] + rows)
    down, adjusted_down = _weights_at(quantifier, thresholds, curves[:, None] - rows)
    pulls = ((up.values - down.values) * (adjusted_up - adjusted_down)).mean(axis=1) / 4
    if abs(pulls[(up.status == Status.OK) & (down.status == Status.OK)].sum()) > _MOST_PULL * np.sqrt(variance):
        raise NoTheory("its weights follow the noise of the curves so closely that first order does not hold")
