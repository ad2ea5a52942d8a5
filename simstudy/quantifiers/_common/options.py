"""The values that the built-in quantifiers' options may take. Each class declares its own options and defaults."""

from collections.abc import Mapping
from typing import Any

from simstudy._utils.errors import InputError, is_number, one_of
from simstudy.quantifiers._numerics.rates import FITTED
from simstudy.quantifiers._numerics.smoothing import parse_bandwidth

SMOOTHING_DEFAULTS: Mapping[str, Any] = {"bandwidth": "plugin", "kernel": "gaussian", "boundary": "truncate"}
GAP_DEFAULTS: Mapping[str, Any] = {"pilot": "TMAX", "rate_error": "empirical"}  # of the options for an optimal gap
_REGULAR_FITS = [name for name in FITTED if name != "uniform"]  # which have a Fisher information
_CHOICES: Mapping[str, tuple[str, ...]] = {
    "support": ("unit", "real"),
    "rates": ("empirical", "kernel", "known", *FITTED),
    "counts": ("kernel", "empirical"),
    "kernel": ("gaussian", "epanechnikov"),
    "boundary": ("truncate", "reflect"),
    "pilot": ("TMAX", "truth"),
    "rate_error": ("empirical", "fitted", "none"),
    "weights": ("curve", "kde"),
    "calibrate": ("none", "beta", "bcts", "isotonic", "known"),
    "distance": ("hellinger", "topsoe"),
}


def check_choice(option: str, value: Any) -> None:
    if value not in _CHOICES[option]:
        one_of(option, value, _CHOICES[option])


def check_support(support: str | None) -> None:
    if support is not None:
        check_choice("support", support)


def check_smoothing(bandwidth: float | str, kernel: str, boundary: str, *, in_use: bool) -> None:
    given = {"bandwidth": bandwidth, "kernel": kernel, "boundary": boundary}
    if given == SMOOTHING_DEFAULTS:
        return
    check_choice("kernel", kernel)
    check_choice("boundary", boundary)
    parse_bandwidth(bandwidth)
    for option, value in given.items():
        if value != SMOOTHING_DEFAULTS[option] and not in_use:
            raise InputError(f"{option}={value!r} has no effect here. Remove it, or set rates='kernel'.")


def check_gap(min_gap: float | str, pilot: str, rate_error: str, rates: str) -> None:
    is_share = is_number(min_gap) and 0 < float(min_gap) < 1
    if not is_share and min_gap != "optimal":
        raise InputError(f"min_gap={min_gap!r} is not allowed. Give a number in (0, 1), or optimal.")
    for option, value in {"pilot": pilot, "rate_error": rate_error}.items():
        check_choice(option, value)
        if value != GAP_DEFAULTS[option] and min_gap != "optimal":
            raise InputError(f"{option}={value!r} has no effect here. Remove it, or set min_gap='optimal'.")
    if rate_error == "fitted" and rates not in _REGULAR_FITS:
        raise InputError(f"rate_error='fitted' needs one of these rates: {', '.join(_REGULAR_FITS)}. Or remove it.")
    if rate_error == "none" and rates == "known":
        raise InputError("rate_error='none' has no effect here, as known rates have no error. Remove it.")


def on_unit_support(support: str | None, by_default: bool) -> bool:
    """Say whether scores are taken to live on [0, 1]."""
    return by_default if support is None else support == "unit"
