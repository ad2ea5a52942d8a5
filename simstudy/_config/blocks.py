"""The blocks such as `family`, where plain merging would leave another option's keys behind."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from simstudy._utils.errors import InputError

DEFAULT_OPTIONS = {"scenario": "scores", "family": "beta", "quantifiers": "sweeps", "cluster": "threads"}
OF_MANY_CLASSES = ("gaussian", "posteriors")  # the kinds of scenario that are never binary
LoadOption = Callable[[str, str], Any]  # a group's and an option's name to its contents


class Combined(NamedTuple):
    block: Any
    option: str | None  # that it comes from; None if an experiment wrote it all out


def combined(group: str, chosen: str | None, named: str | None, written: Any, load: LoadOption) -> Combined:
    """Combine the option `chosen` on the command line, the one `named` by the experiment, and what that has `written`.

    Hydra has already merged `written` into the named option.
    """
    default = DEFAULT_OPTIONS[group]
    if isinstance(written, str):  # `family: normal`, outside the defaults list
        named, written = written, load(group, written)
    if written is None:
        return Combined(load(group, chosen or default), chosen or default)
    if not isinstance(written, dict):
        return Combined(load(group, chosen) if chosen else written, chosen)

    stands_alone = named is not None or _is_whole(group, written)
    own_option = named if stands_alone else default
    # Choosing the experiment's own family changes nothing, but choosing a set gives just that set.
    if chosen is None or (chosen == own_option and group != "quantifiers"):
        return Combined(written if stands_alone else _merged(load(group, default), written), own_option)
    if group == "cluster" and not stands_alone:  # keys such as `workers` suit every kind of cluster
        return Combined(_merged(load(group, chosen), written), chosen)
    return Combined(load(group, chosen), chosen)


def will_have_many_classes(scenario: Any, changes: Mapping[str, Any]) -> bool:
    """Say whether a `scenario` block is of such a kind once the changes are made."""
    if isinstance(changes.get("scenario"), dict):  # a name has been looked up already
        scenario = changes["scenario"]
    return changes.get("scenario.kind", scenario.get("kind") if isinstance(scenario, dict) else None) in OF_MANY_CLASSES


def draws_scores(scenario: Any) -> bool:
    """Say whether a `scenario` block stands for the one that has a family."""
    return not isinstance(scenario, dict) or ("_target_" not in scenario and scenario.get("kind", "scores") == "scores")


def check_removals(written: dict[str, Any], named: str | None, inherited: set[str], load: LoadOption) -> None:
    """A null removes a label from a set. One that removes nothing is a typo, or was meant to add it."""
    removed = [str(label) for label, entry in written.items() if entry is None and label not in inherited]
    base = {}
    if removed and (named or not _is_whole("quantifiers", written)):
        base = load("quantifiers", named or DEFAULT_OPTIONS["quantifiers"])
    for label in removed:
        if base.get(label) is None:
            raise InputError(
                f"quantifiers.{label} is empty, which removes it, but the set has no such label. "
                "To add it give it a _target_; to change a set, name that under defaults."
            )


def _is_whole(group: str, written: dict[str, Any]) -> bool:
    if group != "quantifiers":
        return "_target_" in written or "kind" in written
    entries = [entry for entry in written.values() if entry is not None]
    return bool(entries) and all(isinstance(entry, dict) and "_target_" in entry for entry in entries)


def _merged(base: dict[str, Any] | None, changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base or {})
    for key, value in changes.items():
        both_nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both_nested else value
    return merged
