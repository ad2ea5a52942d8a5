"""Factors as a config gives them: one value, a list, or a tie to another factor."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from simstudy._config.keys import check_keys, levels
from simstudy._design.factors import COMMON_ROLES, DISTORTION_ROLES, Grid, Role, Tie
from simstudy._measures.registry import is_in_summaries, summary_variables
from simstudy._utils.errors import InputError, finite_number, unknown, whole_number
from simstudy._utils.rounding import tidy

MAX_SAMPLE = 10_000_000
Check = Callable[[str, Any], float]  # from a key and a value to the value as it is kept
_IN_RESULTS = {"replication", "estimate", "status", "low", "high", "error"}
_OF_FIGURES = {"study", "measure", "measures", "x", "y", "by", "facets", "quantifiers", "width", "view", "ax", "labels"}
_OF_FIGURES |= {"style", "average", "value", "mcse", "best"}
_RESERVED = {*COMMON_ROLES, *DISTORTION_ROLES, "sampling", "val_sampling", "rng", "self", *_IN_RESULTS, *_OF_FIGURES}


def is_reserved(name: str) -> bool:
    return name in _RESERVED or name.startswith(("pos_", "neg_")) or is_in_summaries(name)


def check_name(key: str, name: str, also_reserved: tuple[str, ...] = ()) -> None:
    """Refuse a name for a dimension that results or figures have another use for."""
    if not name.isidentifier():
        raise InputError(f"{key} is no name for an argument. Use letters, digits and underscores.")
    is_taken = name in _RESERVED or name in also_reserved or name in summary_variables()
    if is_taken or is_reserved(name):
        fix = f"Set {name} at the top level instead" if name in COMMON_ROLES | DISTORTION_ROLES else "Rename it"
        if not is_taken:
            fix += ", without pos_, neg_ or overall_ in front and _mcse behind"
        raise InputError(f"{key}: the name {name!r} is reserved for factors, results or figures. {fix}.")


def sample_size(key: str, value: Any) -> int:
    return whole_number(key, value, most=MAX_SAMPLE)


def any_number(key: str, value: Any) -> float:
    return tidy(finite_number(key, value))


@dataclass
class Factors:
    """Collects a study's factors. Ties are followed once all are known."""

    _levels: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    _ties: dict[str, tuple[Tie, Check]] = field(default_factory=dict)
    _keys: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, key: str, given: Any, check: Check = any_number, can_tie: bool = True) -> None:
        self._keys[name] = key
        if isinstance(given, dict) and "each" in given:
            raise InputError(f"{key} is a factor already. Give it a plain list, without each.")
        if isinstance(given, dict) and can_tie:
            self._ties[name] = _tie(key, given), check
        else:
            self._levels[name] = levels(key, given, check)

    def add_shares(self, name: str, vectors: tuple[str, ...]) -> None:
        self._levels[name] = vectors

    def grid(self, role_of: Callable[[str], Role]) -> Grid:
        grid = Grid.of(self._levels, {name: self._followed(name) for name in self._ties}, role_of)
        for name, (_, check) in self._ties.items():
            for value in grid.values_of(name):
                try:
                    check(self._keys[name], value)
                except InputError as error:
                    raise InputError(f"{error} It follows from the tie to {grid.ties[name].source}.") from None
        return grid

    def _followed(self, name: str) -> Tie:
        """Follow a chain of ties to the dimension at its end."""
        tie, key = self._ties[name][0], self._keys[name]
        for _ in self._ties:
            if tie.source in self._levels:
                if isinstance(self._levels[tie.source][0], str):
                    raise InputError(
                        f"{key} is tied to {tie.source}, which is a vector here. Give it a value or a list."
                    )
                return tie
            if tie.source not in self._ties:
                raise unknown(f"{key}.tie", _as_written(tie.source), map(_as_written, self._levels))
            inner = self._ties[tie.source][0]
            tie = Tie(inner.source, tie.scale * inner.scale, tie.offset + tie.scale * inner.offset)
        raise InputError(f"{key} is tied in a circle. Give one parameter of it a value or a list.")


def _tie(key: str, given: dict[str, Any]) -> Tie:
    check_keys(given, ("tie", "scale", "offset"), f"{key}.")
    source = str(given.get("tie")).removeprefix("family.").removeprefix("scenario.").replace(".", "_", 1)
    return Tie(
        source,
        finite_number(f"{key}.scale", given.get("scale", 1)),
        finite_number(f"{key}.offset", given.get("offset", 0)),
    )


def _as_written(factor: str) -> str:
    return factor.replace("_", ".", 1) if factor.startswith(("pos_", "neg_")) else factor
