"""The `family` block: two classes, their parameters as factors or ties, or a file of scores."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy._config.factor_keys import Factors, check_name
from simstudy._config.kept_data import KeptData
from simstudy._config.keys import decoded, typed
from simstudy._design.components import (
    Component,
    describe,
    family_component,
    locate,
    object_component,
)
from simstudy._io.score_files import ScoreFormat
from simstudy._scenarios.scores import SIDES, ScoreScenario
from simstudy._utils.errors import InputError, true_or_false
from simstudy._utils.types import Array
from simstudy.families import Empirical, Scipy
from simstudy.families._base import Parametric
from simstudy.families._operations import parameters_of, scores_of, unwrapped


@dataclass(kw_only=True)
class ScoreFile(ScoreFormat):
    file: str | pd.DataFrame
    replace: bool | None = None
    _target_: Any = None


def read_family(block: Any, sampling: str, kept: KeptData, factors: Factors) -> ScoreScenario:
    """Check the block, and add its parameters to the factors. `kept` finds a study's own copy of a file."""
    if not isinstance(block, dict):
        raise InputError(f"family={block!r:.60} is not allowed. Give a name such as family=beta.")
    scores = _given_scores(block, kept)
    if scores is None:
        return _from_distributions(block, sampling, factors)
    given = block.get("replace")
    with_replacement = None if given is None else true_or_false("family.replace", given)
    return ScoreScenario.of_scores(scores, sampling, with_replacement)


def _given_scores(block: dict[str, Any], kept: KeptData) -> dict[str, Array] | None:
    """Return each class's sorted scores, if the family is empirical."""
    if all(type(block.get(side)) is Empirical for side in SIDES):
        return {side: scores_of(block[side]) for side in SIDES}
    if "_target_" not in block or locate(block["_target_"]) is not Empirical:
        return None
    source = typed(ScoreFile, block, "family.")
    if isinstance(source.file, pd.DataFrame):
        return source.labelled(source.file)
    copy = kept("family", block)
    return copy.scores if isinstance(copy, ScoreScenario) else source.labelled(Path(str(source.file)).expanduser())


def _from_distributions(block: dict[str, Any], sampling: str, factors: Factors) -> ScoreScenario:
    shared = {key: value for key, value in block.items() if key not in SIDES}
    components = {}
    parameters: dict[str, dict[str, str]] = {}
    for side in SIDES:
        # Written back, so that the folder's config.yaml spells out an object from Python.
        block[side] = _as_entries({} if block.get(side) is None else block[side])
        components[f"family.{side}"], names = _read_class(side, block[side], shared)
        parameters[side] = {}
        for name in names:
            if block[side].get(name) is None:
                check_name(f"family.{name}", name)
                factor, key, given = name, f"family.{name}", shared[name]
            else:
                factor, key, given = f"{side}_{name}", f"family.{side}.{name}", block[side][name]
            parameters[side][name] = factor
            factors.add(factor, key, given)
    for name in filter(lambda name: _is_numeric(shared[name]), shared):
        if not any(name in own.values() for own in parameters.values()):
            raise InputError(f"family.{name} is a parameter of neither class. Remove it, or choose another family.")
    return ScoreScenario(components, sampling, parameters)


def _is_numeric(value: Any) -> bool:
    return not isinstance(value, str | bool | None) and not callable(value)


def _read_class(side: str, own: Any, shared: dict[str, Any]) -> tuple[Component, list[str]]:
    """Return a class's family, and its parameters in the order of its signature."""
    if hasattr(own, "cdf") and not inspect.isclass(own):
        return _from_object(side, own), []
    if not isinstance(own, dict) or "_target_" not in own | shared:
        raise InputError(
            f"family.{side}={own!r:.60} is not allowed. Give a class or function as _target_, "
            "and its parameters by name."
        )
    entries = _with_shared(side, own, shared)
    for key, value in entries.items():
        if value is None:
            raise InputError(f"family.{side}.{key} has no value. Write `name: value`, with a space after the colon.")
    target = entries.pop("_target_")
    factory = locate(target)
    constants = {key: value for key, value in entries.items() if _is_constant(factory, key, value)}
    numeric = entries.keys() - constants.keys()
    declared = [name for name in inspect.signature(factory).parameters if name in numeric]
    names = declared + sorted(numeric - set(declared))
    try:
        return family_component(target, constants, names), names
    except InputError as error:
        raise InputError(f"family.{side}: {error}") from None


def _with_shared(side: str, own: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """A null gives way to the shared value. A class of another kind takes only shared numbers that it has a use for."""
    own = {key: value for key, value in own.items() if value is not None or key not in shared}
    if "_target_" in own and locate(own["_target_"]) is not locate(shared.get("_target_", own["_target_"])):
        usable = inspect.signature(locate(own["_target_"])).parameters.keys() - own.keys()
        return {key: value for key, value in shared.items() if key in usable and _is_numeric(value)} | own
    for key in own:
        if _is_numeric(decoded(shared.get(key))):
            raise InputError(
                f"family.{key} is for both classes, but family.{side}.{key} is set too. "
                f"Set the classes' own, or share it by adding family.pos.{key}=null family.neg.{key}=null."
            )
    return shared | own


def _from_object(side: str, distribution: Any) -> Component:
    try:
        return object_component(distribution)
    except InputError as error:
        raise InputError(f"family.{side}: {error}") from None
    except Exception as error:
        raise InputError(
            f"family.{side} gives no quantiles: {describe(error)}. Give one distribution, with all its parameters."
        ) from None


def _as_entries(own: Any) -> Any:
    """Write a built-in family, or a frozen SciPy distribution, as a config would."""
    if isinstance(own, Parametric):
        return {
            "_target_": type(own),
            **{name: np.asarray(value).tolist() for name, value in parameters_of(own).items()},
        }
    frozen = unwrapped(own)
    generator = getattr(frozen, "dist", None)
    if hasattr(frozen, "kwds") and _has_name_in_scipy(generator):
        names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = dict(zip(names, frozen.args, strict=False)) | frozen.kwds
        return {
            "_target_": Scipy,
            "name": frozen.dist.name,
            **{name: np.asarray(value).tolist() for name, value in given.items()},
        }
    return own


def _has_name_in_scipy(generator: Any) -> bool:
    from scipy import stats

    return type(getattr(stats, str(getattr(generator, "name", "")), stats)) is type(generator)


def _is_constant(factory: Any, key: str, value: Any) -> bool:
    """Text and booleans are options of a family; numbers are its parameters. Built-ins have just two options."""
    built_in = factory.__module__.startswith("simstudy.")
    return key in ("name", "positive") if built_in else isinstance(value, str | bool)
