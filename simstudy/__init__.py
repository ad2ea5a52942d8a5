"""Monte Carlo studies of quantifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from simstudy._utils.errors import InputError
from simstudy._utils.version import __version__

if TYPE_CHECKING:
    from simstudy import families as families
    from simstudy import figures as figures
    from simstudy import multiclass as multiclass
    from simstudy import quantifiers as quantifiers
    from simstudy import theory as theory
    from simstudy._estimating.from_python import estimate_prevalence
    from simstudy._results.combine import combine_studies
    from simstudy._results.study import Study, open_study
    from simstudy._workflows.python_api import plan_validation, predict_study, run_study

_PACKAGES = ("families", "figures", "multiclass", "quantifiers", "theory")
# Loaded on first use, so that the quantifiers can be imported without Hydra, Dask or xarray.
_LAZY = {
    "Study": "simstudy._results.study",
    "combine_studies": "simstudy._results.combine",
    "estimate_prevalence": "simstudy._estimating.from_python",
    "open_study": "simstudy._results.study",
    "plan_validation": "simstudy._workflows.python_api",
    "predict_study": "simstudy._workflows.python_api",
    "run_study": "simstudy._workflows.python_api",
}
__all__ = [
    "InputError",
    "Study",
    "__version__",
    "combine_studies",
    "estimate_prevalence",
    "open_study",
    "plan_validation",
    "predict_study",
    "run_study",
]


def _load(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"simstudy.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module 'simstudy' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = _load


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
