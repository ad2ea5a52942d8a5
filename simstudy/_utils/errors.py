"""Exceptions for what a user can fix, and checks that word it alike everywhere."""

import difflib
import errno
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any


class InputError(ValueError):
    """A mistake in a config, a file or an argument. The message names it and says how to fix it.

    Examples
    --------
    >>> import simstudy
    >>> try:
    ...     simstudy.predict_study(n_test=0)
    ... except simstudy.InputError as error:
    ...     print(error)
    n_test=0 is not allowed. Give a whole number of at least 1.
    """


class UntrustedError(InputError):
    """What was asked for needs code that a result folder names or holds, and the user has not allowed that."""

    @classmethod
    def of(cls, targets: Iterable[str]) -> "UntrustedError":
        names = ", ".join(f"{target!r:.80}" for target in dict.fromkeys(targets))
        return cls(
            f"This needs the study's own code ({names}), which is not run unless you trust the folder. "
            "If you do, give trust=True to open_study, or trust=true to simstudy.report."
        )


class ClusterError(RuntimeError):
    """The workers could not be had or kept. What was finished is stored."""


class FileInUseError(PermissionError):
    """Windows has gone on refusing a file, as it does while another program holds it open."""

    def __str__(self) -> str:
        return f"{self.filename} is open in another program, or read-only. Close it there, or make it writable."


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def unknown(what: str, given: object, known: Iterable[object]) -> InputError:
    """Build the error for a name that does not exist, with the nearest that does."""
    names = [str(name) for name in known]
    by_lower_case = {name.lower(): name for name in names}
    nearest = difflib.get_close_matches(str(given).lower(), by_lower_case, n=1, cutoff=0.65)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {what} {given!r}.{hint} Choose from: {', '.join(names) or 'nothing'}.")


def one_of(key: str, value: Any, choices: Iterable[Any]) -> Any:
    choices = list(choices)
    if value not in choices:
        raise unknown(key, value, choices)
    return value


def is_number(value: object) -> bool:
    return isinstance(value, (float, int, Real)) and not isinstance(value, bool) and abs(value) < math.inf  # type: ignore[operator]


def finite_number(key: str, value: Any) -> float:
    if not is_number(value):
        raise InputError(f"{key}={value!r} is not a finite number. Give one, such as 0.5.")
    return float(value) + 0.0  # -0.0 and 0.0 are one value


def whole_number(key: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if not is_number(value) or value != int(value) or value < least:
        raise InputError(f"{key}={value!r} is not allowed. Give a whole number of at least {least}.")
    if value > most:
        raise InputError(f"{key}={value!r} is past the limit. Give at most {most:,}.")
    return int(value)


def share(key: str, value: Any, *, ends: bool = False) -> float:
    """Check a number between 0 and 1, with or without the ends."""
    if not is_number(value) or not (0 <= value <= 1 if ends else 0 < value < 1):
        raise InputError(f"{key}={value!r} is not allowed. Give a number in {'[0, 1]' if ends else '(0, 1)'}.")
    return float(value) + 0.0


def true_or_false(key: str, value: Any) -> bool:
    if value not in (True, False):
        raise InputError(f"{key}={value!r} is not allowed. Give true or false.")
    return bool(value)
