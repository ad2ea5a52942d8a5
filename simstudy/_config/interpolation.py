"""Resolving ``${...}``, and keeping from OmegaConf what it must not touch."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

import omegaconf
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import setup_globals
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import GrammarParseError, OmegaConfBaseException

from simstudy._utils.errors import InputError

_IS_BEFORE_2_4 = omegaconf.__version__.startswith(("2.2.", "2.3."))  # 2.4 renames how resolvers are registered


class Held:
    """A value that OmegaConf must pass through untouched."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __deepcopy__(self, memo: Any) -> "Held":
        return self


def _are_named_shares(value: Any) -> bool:
    """Tell a Series such as ``value_counts`` gives, without loading pandas."""
    is_series = type(value).__name__ == "Series" and value.dtype.kind == "f"
    return is_series and len(value) > 1 and list(value.index) != list(range(len(value))) and abs(value.sum() - 1) < 1e-3


def held(value: Any, literal: bool = False) -> Any:
    """Prepare a value from Python for OmegaConf. Its text is interpolated, unless it is `literal`."""
    if isinstance(value, Mapping):
        return {str(key): held(part, literal) for key, part in value.items()}
    if hasattr(value, "tolist"):
        if _are_named_shares(value):
            warnings.warn(
                f"A Series of shares is read in its own order, {list(value.index)!s:.60}, and not by its names. "
                "Give a list, in the order of the classes.",
                stacklevel=2,
            )
        return held(value.tolist(), literal)
    if isinstance(value, list | tuple | range):
        return [held(part, literal) for part in value]
    if isinstance(value, str):
        return Held(value) if literal and "${" in value else value
    return value if isinstance(value, bool | int | float | None) else Held(value)


def released(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): released(part) for key, part in value.items()}
    if isinstance(value, list):
        return [released(part) for part in value]
    return value.value if isinstance(value, Held) else value


def escaped(text: str) -> str:
    """Keep text from being read as an interpolation."""
    return text.replace("${", "\\${")


def as_config(values: Mapping[str, Any]) -> DictConfig:
    try:
        return OmegaConf.create(dict(values), flags={"allow_objects": True})
    except OmegaConfBaseException as error:
        raise _explained(error) from None


def unresolved(config: Any) -> Any:
    return OmegaConf.to_container(config, resolve=False)


@contextlib.contextmanager
def resolving(hydra: DictConfig, now: datetime) -> Iterator[None]:
    """Stand in for two of Hydra's resolvers, and word what cannot be resolved.

    ``${now:...}`` is one moment, so that all runs of a sweep agree, wherever and whenever they start. ``${hydra:...}``
    works before a job has started, and refuses a key without a value, for which Hydra's own would put "None" in a path.
    """

    def from_hydra(key: str) -> Any:
        node: Any = HydraConfig.get() if HydraConfig.initialized() else hydra
        absent = object()
        value = OmegaConf.select(node, key, default=absent)
        if value is absent:
            raise LookupError(f"hydra.{key} has no value here")
        return value

    register: Any = OmegaConf.register_new_resolver if _IS_BEFORE_2_4 else OmegaConf.register_resolver
    setup_globals()
    register("now", lambda pattern: now.strftime(pattern), replace=True)
    register("hydra", from_hydra, replace=True)
    try:
        yield
    except OmegaConfBaseException as error:
        raise _explained(error) from None
    finally:
        setup_globals()


def resolved(values: Mapping[str, Any], hydra: DictConfig | None = None, now: datetime | None = None) -> dict[str, Any]:
    """Return a plain config. Without a `hydra` node, the working directory is all that ``${hydra:...}`` knows."""
    if "${" not in repr(values):  # a `Held` value shows none of its text
        return released(dict(values))
    if hydra is None:
        hydra = as_config({"runtime": {"cwd": escaped(os.getcwd())}})
    with resolving(hydra, now or datetime.now()):
        return released(OmegaConf.to_container(as_config(values), resolve=True))


def _explained(error: OmegaConfBaseException) -> InputError:
    problem = str(error).splitlines()[0].rpartition("while resolving interpolation: ")[2].strip('".')
    if isinstance(error, GrammarParseError):
        problem = f"the interpolation is broken ({problem})"
    fix = "Write ${KEY} for a key with a value, ${oc.env:NAME} for a variable that is set, or \\${ for the text ${."
    return InputError(f"{error.full_key}: {problem}. {fix}")
