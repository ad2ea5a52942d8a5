"""The normal family, on the real line and through the logistic function."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from simstudy._utils.errors import InputError, is_number, true_or_false
from simstudy._utils.types import Array
from simstudy.families._base import Parametric

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True)
class Normal(Parametric):
    """Normal scores.

    Parameters
    ----------
    mean, sd : float
        The mean, and the standard deviation, which is above 0.

    References
    ----------
    The manual, ``docs/reference/config.md``, under "Families".

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy.families import Normal
    >>> Normal(mean=1, sd=0.5).ppf(np.array([0.025, 0.5, 0.975])).round(2).tolist()
    [0.02, 1.0, 1.98]
    """

    mean: float
    sd: float
    _positive = ("sd",)

    def cdf(self, x: Array) -> Array:
        return special.ndtr((x - self.mean) / self.sd)

    def pdf(self, x: Array) -> Array:
        return np.exp(self.logpdf(x))

    def logpdf(self, x: Array) -> Array:
        return np.square((x - self.mean) * (1 / self.sd)) * -0.5 - (np.log(self.sd) + LOG_ROOT_TWO_PI)

    def ppf(self, u: Array) -> Array:
        return self.mean + self.sd * special.ndtri(u)

    @classmethod
    def _maximise_likelihood(cls, samples: Array) -> tuple[Array, ...]:
        return samples.mean(axis=1), samples.std(axis=1)


@dataclass(frozen=True)
class LogitNormal(Parametric):
    """Scores on [0, 1] whose logits are normal, as after Platt scaling.

    Parameters
    ----------
    mean, sd : float
        The mean and the standard deviation of the logit.

    References
    ----------
    Aitchison, J. and Shen, S. M. (1980). Logistic-normal distributions: some properties and uses. Biometrika, 67(2),
    261-272.

    Examples
    --------
    The median is the logistic function of `mean`:

    >>> import numpy as np
    >>> from simstudy.families import LogitNormal
    >>> LogitNormal(mean=2, sd=1).ppf(np.array([0.025, 0.5, 0.975])).round(2).tolist()
    [0.51, 0.88, 0.98]
    """

    mean: float
    sd: float
    _positive = ("sd",)

    def cdf(self, x: Array) -> Array:
        return Normal(self.mean, self.sd).cdf(special.logit(np.clip(x, 0, 1)))

    def pdf(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(x))

    def logpdf(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            inside = Normal(self.mean, self.sd).logpdf(special.logit(x)) - np.log(x) - np.log1p(-x)
        return np.where((x > 0) & (x < 1), inside, -np.inf)

    def ppf(self, u: Array) -> Array:
        return special.expit(Normal(self.mean, self.sd).ppf(u))

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    @classmethod
    def _maximise_likelihood(cls, samples: Array) -> tuple[Array, ...]:
        return Normal._maximise_likelihood(special.logit(samples))


def binormal(auc: float, positive: bool) -> LogitNormal:
    """Return one class of a calibrated classifier with a given AUC.

    With d = √2 Φ⁻¹(auc), z is normal with mean d/2 for positives and -d/2 for negatives, and variance 1. The score
    logistic(d z) is the exact posterior under a prior of 1/2.

    Parameters
    ----------
    auc : float
        The area under the ROC curve, between 1/2 and 1.
    positive : bool
        Which class to return.

    Returns
    -------
    LogitNormal

    References
    ----------
    Hanley, J. A. (1988). The robustness of the "binormal" assumptions used in fitting ROC curves. Medical Decision
    Making, 8(3), 197-203.

    Examples
    --------
    >>> from simstudy.families import binormal
    >>> negatives = binormal(0.9, positive=False)
    >>> round(negatives.mean, 2), round(negatives.sd, 2)
    (-1.64, 1.81)
    """
    if not is_number(auc) or not 0.5 < auc < 1:
        raise InputError(f"auc={auc} is impossible. Give a number above 0.5 and below 1.")
    distance = float(np.sqrt(2) * special.ndtri(auc))
    sign = 1 if true_or_false("positive", positive) else -1
    return LogitNormal(sign * distance**2 / 2, distance)
