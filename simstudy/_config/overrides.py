"""Setting dotted keys in a config. Unlike Hydra's own overrides they need no +, and replace instead of merging."""

import contextlib
from collections.abc import Mapping
from typing import Any

from simstudy._utils.errors import InputError

DELETE = object()


def apply_all(config: dict[str, Any], overrides: Mapping[str, Any], skip_misfits: bool = False) -> None:
    """Set dotted keys, whole blocks before their parts. A value replaces what was there, so that nothing lingers.

    A whole sweep skips the keys that do not fit. They may fit the config of each run, which will say if not.
    """
    for key in sorted(overrides, key=lambda key: key.count(".")):
        with contextlib.suppress(InputError) if skip_misfits else contextlib.nullcontext():
            _apply(config, key, overrides[key])


def _path(config: dict[str, Any], key: str) -> list[str]:
    """Split a key. Before that, a list of built-in quantifiers becomes a set. Labels may hold dots."""
    if key.startswith("figures.labels."):
        return key.split(".", 2)
    if not key.startswith("quantifiers."):
        return key.split(".")
    block, rest = config.get("quantifiers"), key.removeprefix("quantifiers.")
    if isinstance(block, list) and all(isinstance(name, str) for name in block):
        block = config["quantifiers"] = {name: {"_target_": name} for name in block}
    labels = list(block) if isinstance(block, dict) else []
    fitting = [label for label in labels if f"{rest}.".startswith(f"{label}.")]
    label = max(fitting, key=lambda label: len(str(label)), default=rest.partition(".")[0])
    options = rest.removeprefix(str(label)).split(".")
    return ["quantifiers", label, *filter(None, options)]


def _apply(config: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = _path(config, key)
    config = _block_at(config, key, parents, last)
    if value is None and parents == ["quantifiers"]:
        value = DELETE
    if value is DELETE:
        if config.pop(last, DELETE) is DELETE:
            raise InputError(
                f"{key} cannot be removed, as it is not there. Choose from: {', '.join(map(str, config))}."
            )
    elif not (value is True and isinstance(config.get(last), dict)):  # figures=true keeps an experiment's choices
        config[last] = value


def _block_at(block: Any, key: str, parents: list[str], last: str) -> dict[str, Any]:
    """Follow a path, making the blocks that are missing. A number is a place in a list, such as a pipeline's step."""
    path = [*parents, last]
    for depth, name in enumerate(parents):
        if isinstance(block, dict) and isinstance(block.get(name), bool | None):
            block[name] = {}
        block = block[name] if isinstance(block, dict) else block[int(name)]
        parent, following = ".".join(parents[: depth + 1]), path[depth + 1]
        is_list_of_blocks = isinstance(block, list) and any(isinstance(part, dict | list) for part in block)
        if is_list_of_blocks:
            if depth + 1 == len(parents) or following not in map(str, range(len(block))):
                raise InputError(
                    f"{key} is not an option of an entry in the list {parent}. "
                    f"Give a place from 0 to {len(block) - 1} and then the option, or replace the list whole."
                )
        elif not isinstance(block, dict):
            raise InputError(
                f"{key} does not exist, as {parent} is a value. Replace it whole: '{parent}={{{last}:...}}'."
            )
    return block
