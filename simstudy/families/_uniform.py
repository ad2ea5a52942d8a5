"""The uniform family."""

from dataclasses import dataclass

import numpy as np

from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.families._base import Parametric


@dataclass(frozen=True)
class Uniform(Parametric):
    """Uniform scores.

    Parameters
    ----------
    low, high : float
        The ends, with `low` below `high`.

    References
    ----------
    The manual, ``docs/reference/config.md``, under "Families".

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy.families import Uniform
    >>> Uniform(low=0.4, high=1).cdf(np.array([0.2, 0.55, 1])).round(2).tolist()
    [0.0, 0.25, 1.0]
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.any(self.low >= self.high):
            raise InputError(f"low={self.low:g} is impossible with high={self.high:g}. Give a low below high.")

    def cdf(self, x: Array) -> Array:
        return np.clip((x - self.low) / (self.high - self.low), 0, 1)

    def pdf(self, x: Array) -> Array:
        return ((x >= self.low) & (x <= self.high)) / (self.high - self.low)

    def ppf(self, u: Array) -> Array:
        return np.minimum(self.low + u * (self.high - self.low), self.high)

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def _draw(self, uniforms: Array) -> Array:
        return self.ppf(uniforms)

    @classmethod
    def _maximise_likelihood(cls, samples: Array) -> tuple[Array, ...]:
        return samples[:, 0], samples[:, -1]
