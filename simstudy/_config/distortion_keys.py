"""The keys that break the ideal world's assumptions."""

from collections.abc import Iterable
from typing import Any

from simstudy._config.factor_keys import Factors
from simstudy._config.study_keys import StudyKeys
from simstudy._design.distortions import DISTORTIONS, at_work_in
from simstudy._design.factors import Grid
from simstudy._utils.errors import InputError, is_number
from simstudy._utils.rounding import tidy

DRIFTS = ("drift_pos", "drift_neg")


def _checked(key: str, value: Any) -> float:
    if not is_number(value) or not DISTORTIONS[key](value).is_allowed:
        raise InputError(f"{key}={value!r} is not allowed. Give {DISTORTIONS[key].allowed}.")
    return tidy(value)


def read_distortions(config: StudyKeys, factors: Factors) -> None:
    for name in DISTORTIONS:
        if (given := getattr(config, name)) is not None:
            factors.add(name, name, given, _checked)


def is_at_work(grid: Grid, name: str) -> bool:
    return DISTORTIONS[name] in at_work_in(grid)


def refuse_distortions(grid: Grid, names: Iterable[str], reason: str) -> None:
    for name in names:
        if is_at_work(grid, name):
            raise InputError(f"{name} cannot be applied {reason}")
