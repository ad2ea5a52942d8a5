"""``key=value`` arguments, as users type them and in Hydra's grammar.

That grammar refuses accents, brackets and '=' in a bare value, reads 1e3 as a number, and has no room for a label such
as ``SCS gap 0.1`` in a key. So such arguments are quoted or escaped before Hydra sees them.
"""

import re
from collections.abc import Iterable
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from simstudy._config.interpolation import as_config
from simstudy._config.overrides import DELETE
from simstudy._utils.errors import InputError

# These keys are text, whatever their values look like. Paths and names go by the last part of the key.
_FOLDERS = {"output", "hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir"}
_PATHS = {"file", "study", "data", "validation", "test", "base", "figure", "log_directory"}
_NAMES = {"baseline", "address", "walltime", "score_column", "label_column", "pos_label", "partition", "account", "by"}
_NAMES |= {"count_column", "weight_column", "cluster_column"}
_USERS_BLOCKS = ("quantifiers.", "family.pos.", "family.neg.")  # their keys are not ours, whatever their names
_OF_FEATURES = {"scenario.file", "scenario.label_column", "scenario.pos_label", "scenario.count_column"}
_ODD_IN_KEY = re.compile(r"^[^A-Za-z_]|[^A-Za-z0-9_.-]|\.(?![A-Za-z_])|_(?=x[0-9a-f]+_)")
_ESCAPE = re.compile(r"_x([0-9a-f]+)_")


def in_hydras_grammar(arguments: Iterable[str], multirun: bool = False) -> list[str]:
    """Rewrite the arguments. Of several for one key the last counts, with or without a +."""
    overrides = {}
    for argument in arguments:
        written, equals, text = argument.partition("=")
        key = written.lstrip("+~")
        deleting = written.startswith("~")
        if not key or not (equals or deleting):
            raise InputError(f"{argument!r} is not a setting. Write key=value with no spaces, as in +experiment=smoke.")
        if deleting:
            overrides[key] = f"~{_escaped(key)}"
        else:
            pluses = written.removesuffix(key)[:2].rstrip("~")
            overrides[key] = f"{pluses}{_escaped(key)}={_value(key, text, multirun)}"
    return list(overrides.values())


def parsed(overrides: Iterable[str]) -> list[Override]:
    return OverridesParser.create().parse_overrides(list(overrides))


def key_of(override: Override) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), override.key_or_group)


def values_of(overrides: Iterable[Override]) -> dict[str, Any]:
    """Return the value for each key of one run."""
    values = {}
    for override in overrides:
        if override.is_sweep_override():
            raise InputError(
                f"{key_of(override)}={str(override.input_line).partition('=')[2]} is a sweep. "
                "Add --multirun for one run per value. For a factor, write a list, as in [1,2]."
            )
        values[key_of(override)] = DELETE if override.is_delete() else override.value()
    return values


def settings_of(arguments: Iterable[str]) -> dict[str, Any]:
    """Read the arguments of a command that has no config files and no sweeps."""
    return values_of(parsed(in_hydras_grammar(arguments)))


def _escaped(key: str) -> str:
    names_a_group = "/" in key or "@" in key
    if (names_a_group or key.startswith("hydra.")) and not key.startswith(_USERS_BLOCKS) and _parses(f"{key}=0"):
        return key
    return _ODD_IN_KEY.sub(lambda match: f"_x{ord(match[0]):x}_", key)


def _value(key: str, text: str, multirun: bool) -> str:
    as_config({key: text})  # refuses a broken interpolation
    is_text = key.rpartition(".")[2] in _PATHS | _NAMES and not key.startswith(_USERS_BLOCKS)
    if key.startswith("scenario."):  # its other keys are a user's, or scikit-learn's
        is_text = key in _OF_FEATURES and not text.startswith("{")
    if is_text or key in _FOLDERS:
        can_sweep = multirun and key not in _FOLDERS and not key.startswith("hydra.")
        parts = _split_at_commas(text) if can_sweep else [text]
        return ",".join(part if part == "null" else _quoted(_unquoted(part)) for part in parts)
    if _parses(f"key={text}"):
        return text
    if text.startswith(("[", "{")):
        raise InputError(f"{key}={text} cannot be read. Write a list as [1,2], with inner quotes around odd text.")
    return _quoted(text)


def _parses(override: str) -> bool:
    try:
        parsed([override])
    except HydraException:
        return False
    return True


def _split_at_commas(text: str) -> list[str]:
    """Leave the commas inside an interpolation, as in ``${oc.env:DATA,.}``."""
    parts: list[str] = []
    for piece in text.split(","):
        if parts and parts[-1].count("${") > parts[-1].count("}"):
            parts[-1] += f",{piece}"
        else:
            parts.append(piece)
    return parts


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] in "'\"" and text[-1] == text[0]
    return text[1:-1] if is_quoted else text


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
