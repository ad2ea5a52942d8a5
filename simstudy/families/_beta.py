"""The beta family."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from simstudy._utils.types import Array
from simstudy.families._base import Parametric

_NEWTON_STEPS = 40  # the same for every row, so that no row depends on its batch
_LAST_STEP = 1e-6  # relative to the shapes


@dataclass(frozen=True)
class Beta(Parametric):
    """Beta scores on [0, 1].

    Parameters
    ----------
    a, b : float
        The shapes, both above 0. The mean is a / (a + b).

    References
    ----------
    The manual, ``docs/reference/config.md``, under "Families".

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy.families import Beta
    >>> Beta(a=4, b=2).cdf(np.array([0.5, 0.9])).round(4).tolist()
    [0.1875, 0.9185]
    >>> Beta(a=4, b=2).ppf(np.array([0.05, 0.5, 0.95])).round(2).tolist()
    [0.34, 0.69, 0.92]
    """

    a: float
    b: float
    _positive = ("a", "b")

    def cdf(self, x: Array) -> Array:
        return special.betainc(self.a, self.b, np.clip(x, 0, 1))

    def pdf(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(x))

    def logpdf(self, x: Array) -> Array:
        inside = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x) - special.betaln(self.a, self.b)
        return np.where((x >= 0) & (x <= 1), inside, -np.inf)

    def ppf(self, u: Array) -> Array:
        return special.betaincinv(self.a, self.b, u)

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    @classmethod
    def _maximise_likelihood(cls, samples: Array) -> tuple[Array, ...]:
        """Take Newton steps from a guess by the geometric means. A row stops once it has settled, or ends as NaN."""
        mean_log = np.log(samples).mean(axis=1)
        mean_log_rest = np.log1p(-samples).mean(axis=1)
        slack = 2 * (1 - np.exp(mean_log) - np.exp(mean_log_rest))
        # Without spread, rounding can make the slack negative, and zeta takes for ever on a large negative shape.
        slack = np.where(slack > 0, slack, np.nan)
        a, b = 0.5 + np.exp(mean_log) / slack, 0.5 + np.exp(mean_log_rest) / slack
        moving = np.ones(len(samples), dtype=bool)
        for _ in range(_NEWTON_STEPS):
            both = special.digamma(a + b)
            slope_a = mean_log - special.digamma(a) + both
            slope_b = mean_log_rest - special.digamma(b) + both
            cross = special.zeta(2, a + b)  # zeta(2, x) is the trigamma function
            info_a, info_b = special.zeta(2, a) - cross, special.zeta(2, b) - cross
            determinant = info_a * info_b - cross**2
            step_a = np.where(moving, (info_b * slope_a + cross * slope_b) / determinant, 0)
            step_b = np.where(moving, (info_a * slope_b + cross * slope_a) / determinant, 0)
            a, b = np.maximum(a + step_a, a / 4), np.maximum(b + step_b, b / 4)  # the shapes stay above 0
            moving &= np.abs(step_a / a) + np.abs(step_b / b) > _LAST_STEP
            if not moving.any():
                break
        return np.where(moving, np.nan, a), b
