"""Factors as a config gives them: one value, a list, or a tie to another factor."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from pydantic import PlainValidator

from simstudy._design.factors import Grid, Role, Tie
from simstudy._schema.keys import AnyNumber, as_list, checked, checked_all, validated_key
from simstudy._utils.errors import InputError, unknown
from simstudy._utils.rounding import tidy


@dataclass(frozen=True)
class Factor:
    """A key that has either its sorted levels, or a tie."""

    key: str
    levels: tuple[Any, ...] = ()
    tie: Tie | None = None
    kind: Any = AnyNumber  # the type of a level, which those that follow from a tie must have too


def factor_of(kind: Any, can_tie: bool = True) -> PlainValidator:
    """Annotate a schema's `Factor` with the type of its levels."""
    return PlainValidator(lambda given, info: read_factor(validated_key(info), given, kind, can_tie))


def read_factor(key: str, given: Any, kind: Any = AnyNumber, can_tie: bool = True) -> Factor:
    if isinstance(given, dict) and "each" in given:
        raise InputError(f"{key} is a factor already. Give it a plain list, without each.")
    if isinstance(given, dict) and can_tie:
        return Factor(key, tie=_tie(key, given), kind=kind)
    levels = sorted(tidy(own) if isinstance(own, float) else own for own in checked_all(key, as_list(given), kind))
    if not levels:
        raise InputError(f"{key}=[] is empty. Give at least one value.")
    for level, following in pairwise(levels):
        if level == following:
            raise InputError(f"{key}={given!s:.80} repeats {level:g}. Give each value once.")
    return Factor(key, tuple(levels))


def _tie(key: str, given: dict[str, Any]) -> Tie:
    known = [f"{key}.{name}" for name in ("tie", "scale", "offset")]
    for name in given:
        if f"{key}.{name}" not in known:
            raise unknown("key", f"{key}.{name}", known)
    source = str(given.get("tie")).removeprefix("family.").removeprefix("scenario.").replace(".", "_", 1)
    numbers = {name: checked(f"{key}.{name}", given[name], AnyNumber) for name in given.keys() - {"tie"}}
    return Tie(source, **numbers)


def grid_of(factors: Mapping[str, Factor], role_of: Callable[[str], Role]) -> Grid:
    levels = {name: factor.levels for name, factor in factors.items() if not factor.tie}
    ties = {name: _followed(factor.key, factor.tie, factors) for name, factor in factors.items() if factor.tie}
    grid = Grid.of(levels, ties, role_of)
    for name, tie in ties.items():
        try:
            checked_all(factors[name].key, list(grid.values_of(name)), factors[name].kind)
        except InputError as error:
            raise InputError(f"{error} It follows from the tie to {tie.source}.") from None
    return grid


def _followed(key: str, tie: Tie, factors: Mapping[str, Factor]) -> Tie:
    """Follow a chain of ties to the dimension at its end."""
    for _ in factors:
        if tie.source not in factors:
            dimensions = [_as_written(name) for name, factor in factors.items() if not factor.tie]
            raise unknown(f"{key}.tie", _as_written(tie.source), dimensions)
        source = factors[tie.source]
        if source.tie is None:
            if isinstance(source.levels[0], str):
                raise InputError(f"{key} is tied to {tie.source}, which is a vector here. Give it a value or a list.")
            return tie
        tie = Tie(source.tie.source, tie.scale * source.tie.scale, tie.offset + tie.scale * source.tie.offset)
    raise InputError(f"{key} is tied in a circle. Give one parameter of it a value or a list.")


def _as_written(factor: str) -> str:
    return factor.replace("_", ".", 1) if factor.startswith(("pos_", "neg_")) else factor
