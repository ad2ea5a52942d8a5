"""The keys that break the ideal world's assumptions."""

from collections.abc import Iterable
from typing import Any

from simstudy._config.factor_keys import Check, Factors
from simstudy._config.study_keys import StudyKeys
from simstudy._design.factors import Grid
from simstudy._utils.errors import InputError, is_number
from simstudy._utils.rounding import tidy
from simstudy.families._distortion import NEUTRAL

MAX_DRIFT = 5  # past 8 standard deviations a level cannot be told from 1, and more drift would take many scores there
MAX_TEMPERATURE = 1e3
LEAST_STEP = 1e-12
DRIFTS = ("drift_pos", "drift_neg")


def _refusal(key: str, value: Any, wanted: str) -> InputError:
    return InputError(f"{key}={value!r} is not allowed. Give {wanted}.")


def _drift(key: str, value: Any) -> float:
    if not is_number(value) or abs(value) > MAX_DRIFT:
        raise _refusal(key, value, f"a number of standard deviations from -{MAX_DRIFT} to {MAX_DRIFT}")
    return tidy(value)


def _label_noise(key: str, value: Any) -> float:
    if not is_number(value) or not 0 <= value < 0.5:
        raise _refusal(key, value, "a probability of at least 0 and below 0.5")
    return tidy(value)


def _temperature(key: str, value: Any) -> float:
    if not is_number(value) or not 1 / MAX_TEMPERATURE <= value <= MAX_TEMPERATURE:
        raise _refusal(key, value, f"a number above 0, from {1 / MAX_TEMPERATURE:g} to {MAX_TEMPERATURE:g}")
    return tidy(value)


def _step(key: str, value: Any) -> float:
    if not is_number(value) or not (value == 0 or value >= LEAST_STEP):
        raise _refusal(key, value, f"a positive step such as 0.1, of at least {LEAST_STEP:g}, or 0 for no rounding")
    return tidy(value)


_CHECKS: dict[str, Check] = {
    **dict.fromkeys(DRIFTS, _drift),
    "label_noise": _label_noise,
    "temperature": _temperature,
    "round_to": _step,
}


def read_distortions(config: StudyKeys, factors: Factors) -> None:
    for name, check in _CHECKS.items():
        if (given := getattr(config, name)) is not None:
            factors.add(name, name, given, check)


def is_at_work(grid: Grid, name: str) -> bool:
    return any(value != getattr(NEUTRAL, name) for value in grid.values_of(name))


def refuse_distortions(grid: Grid, names: Iterable[str], reason: str) -> None:
    for name in names:
        if is_at_work(grid, name):
            raise InputError(f"{name} cannot be applied {reason}")
