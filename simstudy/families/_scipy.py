"""Distributions that come from SciPy, by name or as objects."""

from typing import Any

import numpy as np

from simstudy._utils.errors import InputError, unknown
from simstudy._utils.types import Array
from simstudy.families._base import Family


class Frozen(Family):
    """Any object with the methods of a frozen ``scipy.stats`` distribution, or of ``stats.Normal`` and its like."""

    def __init__(self, distribution: Any) -> None:
        self._inverse: Any = getattr(distribution, "ppf", None) or getattr(distribution, "icdf", None)
        if self._inverse is None or not all(hasattr(distribution, name) for name in ("cdf", "pdf", "support")):
            raise InputError(
                f"{distribution!r} is not a distribution. "
                "Give a simstudy.families.Family, or a frozen continuous scipy.stats distribution."
            )
        self._distribution = distribution

    def cdf(self, x: Array) -> Array:
        return self._distribution.cdf(x)

    def pdf(self, x: Array) -> Array:
        return self._distribution.pdf(x)

    def logpdf(self, x: Array) -> Array:
        return getattr(self._distribution, "logpdf", super().logpdf)(x)

    def ppf(self, u: Array) -> Array:
        return self._inverse(u)

    def support(self) -> tuple[float, float]:
        return self._distribution.support()


class Scipy(Frozen):
    """Any continuous distribution of ``scipy.stats``.

    Parameters
    ----------
    name : str
        Its name there, such as ``"gamma"``.
    **parameters : float
        Its shapes, ``loc`` and ``scale``.

    References
    ----------
    The manual, ``docs/reference/config.md``, under "Families", and SciPy's documentation of the distribution.

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy.families import Scipy
    >>> Scipy("gamma", a=5, scale=0.1).ppf(np.array([0.05, 0.5, 0.95])).round(2).tolist()
    [0.2, 0.47, 0.92]
    """

    def __init__(self, name: str, **parameters: float) -> None:
        from scipy import stats

        generator = getattr(stats, str(name), None)
        if not isinstance(generator, stats.rv_continuous):
            names = [key for key, value in vars(stats).items() if isinstance(value, stats.rv_continuous)]
            message = str(unknown("continuous scipy.stats distribution", name, names))
            hint, _, _ = message.partition(" Choose from")  # there are too many to list
            raise InputError(f"name: {hint} Give one such as gamma, lognorm or t.")
        shapes = (generator.shapes or "").replace(",", " ").split()
        allowed = [*shapes, "loc", "scale"]
        for key in parameters:
            if key not in allowed:
                raise InputError(f"{key}: {unknown(f'parameter of {name}', key, allowed)}")
        for key in shapes:
            if key not in parameters:
                raise InputError(f"{key} is missing. Give each shape of {name}: {', '.join(shapes)}.")
        super().__init__(generator(**parameters))
        if np.isnan(self.support()).any():
            given = ", ".join(f"{key}={value:g}" for key, value in parameters.items())
            raise InputError(f"{given} is impossible. See help(scipy.stats.{name}) for the allowed values.")


def as_family(distribution: Any) -> Family:
    return distribution if isinstance(distribution, Family) else Frozen(distribution)
