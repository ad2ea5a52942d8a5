"""Score distributions. Their methods are named as in ``scipy.stats``."""

from simstudy.families._base import Family
from simstudy.families._beta import Beta
from simstudy.families._empirical import Empirical
from simstudy.families._mixture import Mixture, beta_mixture
from simstudy.families._normal import LogitNormal, Normal, binormal
from simstudy.families._scipy import Scipy
from simstudy.families._skewnormal import SkewNormal
from simstudy.families._uniform import Uniform

__all__ = [
    "Beta",
    "Empirical",
    "Family",
    "LogitNormal",
    "Mixture",
    "Normal",
    "Scipy",
    "SkewNormal",
    "Uniform",
    "beta_mixture",
    "binormal",
]
