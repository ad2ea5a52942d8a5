"""What every score distribution offers."""

from abc import ABC, abstractmethod
from dataclasses import fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.families._inversion import QuantileTable


class Family(ABC):
    """The distribution of one class's scores.

    A subclass takes its parameters as keyword arguments, and defines `cdf`, `pdf` and `ppf` on arrays.
    It defines `support` too, unless that is the real line. SLD takes the scores for posteriors under a prior of 1/2,
    unless both classes have the attribute ``prior``, with one other value.

    References
    ----------
    The manual, ``docs/guides/extending.md``.

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy.families import Family
    >>> class Power(Family):
    ...     def __init__(self, k):
    ...         self.k = k
    ...     def cdf(self, x):
    ...         return np.clip(x, 0, 1) ** self.k
    ...     def pdf(self, x):
    ...         return np.where((x > 0) & (x <= 1), self.k * np.abs(x) ** (self.k - 1), 0)
    ...     def ppf(self, u):
    ...         return u ** (1 / self.k)
    ...     def support(self):
    ...         return 0.0, 1.0
    >>> from simstudy import theory
    >>> round(theory.region(Power(3), Power(1)).lower, 2)
    0.27
    """

    _continuous = True

    @abstractmethod
    def cdf(self, x: Array) -> Array:
        """Return the probability of a score of at most `x`."""

    @abstractmethod
    def pdf(self, x: Array) -> Array:
        """Return the density at `x`."""

    @abstractmethod
    def ppf(self, u: Array) -> Array:
        """Return the score below which a share `u` lies."""

    def logpdf(self, x: Array) -> Array:
        """Return the logarithm of the density at `x`."""
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def support(self) -> tuple[Any, Any]:
        """Return the least and the greatest possible score."""
        return -np.inf, np.inf

    def _draw(self, uniforms: Array) -> Array:
        """Turn uniform numbers in (0, 1) into scores."""
        return self._quantile_table.invert(uniforms, self.ppf)

    def _landmarks(self, levels: Array) -> Array:
        """Return increasing scores that span the distribution: roughly its quantiles."""
        return self.ppf(levels)

    def _edges(self, levels: Array) -> Array:
        """Return increasing, finite scores between which there is little mass, or else a single pile."""
        with np.errstate(all="ignore"):
            quantiles = np.asarray(self.ppf(levels), dtype=float)
        return np.unique(quantiles[np.isfinite(quantiles)])

    @cached_property
    def _quantile_table(self) -> QuantileTable:
        return QuantileTable(self.ppf, *self.support())


Pair = tuple[Family, Family]  # the positives' and the negatives'


class Parametric(Family):
    """A dataclass family that can be fitted. Its parameters may be columns, one row per replication."""

    _positive: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name, value in self._parameters().items():
            if not np.all(np.isfinite(value)):
                raise InputError(f"{name}={value} is impossible. Give a finite number.")
            if name in self._positive and np.any(value <= 0):
                raise InputError(f"{name}={value:g} is impossible. Give a number above 0.")

    def _parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def _take(self, rows: Any) -> Self:
        return type(self)(**{name: value[rows] for name, value in self._parameters().items()})

    @classmethod
    @abstractmethod
    def _maximise_likelihood(cls, samples: Array) -> tuple[Array, ...]:
        """Return each parameter's estimate for each sorted row."""

    @classmethod
    def _fit(cls, samples: Array) -> tuple[Self, Array]:
        """Fit each sorted row, and say where that worked. The other rows hold harmless stand-ins."""
        with np.errstate(all="ignore"):
            estimates = np.array(cls._maximise_likelihood(samples))
        fitted = np.isfinite(estimates).all(axis=0) & (samples[:, -1] > samples[:, 0])
        for field, values in zip(fields(cls), estimates, strict=True):  # type: ignore[arg-type]
            if field.name in cls._positive:
                fitted &= values > 0
        stand_ins = np.arange(1.0, len(estimates) + 1)  # positive and increasing, which every family allows
        estimates[:, ~fitted] = stand_ins[:, None]
        return cls(*estimates[:, :, None]), fitted


def on_unit_interval(*families: Family) -> bool:
    return all(family.support()[0] >= 0 and family.support()[1] <= 1 for family in families)
