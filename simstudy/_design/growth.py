"""Whether a requested design can join a stored one, and what the two make together."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from simstudy._design.design import Design
from simstudy._design.distortions import DISTORTIONS
from simstudy._design.specs import Spec
from simstudy._utils.errors import InputError

_MOST_LINES = 8


class _Setting(NamedTuple):
    key: str
    stored: Any
    requested: Any


def grown(stored: Design, requested: Design, options_used: Mapping[str, Mapping[str, Any]], folder: Path) -> Design:
    """Append the new factor values, quantifiers and replications; refuse whatever would alter stored numbers.

    `options_used` holds each stored label's options, with the defaults of the time at which it ran.
    """
    changed = [own for own in _fixed_settings(stored, requested, options_used) if own.stored != own.requested]
    fix = "Choose another output, or restore these settings."
    if all(setting.key.startswith("quantifiers.") for setting in changed):
        fix = "Choose another output, restore these settings, or give a changed quantifier a new label."
    elif ("family.replace", True, None) in changed:
        fix = (
            "Its sets share scores of the file, which flatters histogram methods. Choose another output for the "
            "default draws, or add family.replace=true to go on with the old ones."
        )
    refuse_any(
        f"{folder} holds a study whose numbers this request would change:",
        [f"{own.key}: stored {json.dumps(own.stored)}, requested {json.dumps(own.requested)}" for own in changed],
        fix,
    )
    return replace(
        requested,
        grid=stored.grid.joined(requested.grid),
        scenario=requested.scenario.joined(stored.scenario),
        quantifiers=stored.quantifiers | requested.quantifiers,
        replications=max(stored.replications, requested.replications),
    )


def has_grown_from(later: Design, earlier: Design) -> bool:
    """Say whether each place in the arrays of one stored design means the same in another."""

    def fixed(design: Design) -> tuple[Any, ...]:
        scenario = design.scenario
        return design.seed, design.intervals, scenario.settings(), scenario.classes, list(design.grid), design.grid.ties

    def axes(design: Design) -> list[list[Any]]:
        labels = [(label, spec.target) for label, spec in design.quantifiers.items()]
        targets = [spec.target for spec in design.scenario.specs.values()]
        return [*map(list, design.grid.values()), labels, targets, list(design.scenario.settings_by_name().items())]

    if fixed(later) != fixed(earlier):
        return False
    return all(new[: len(old)] == old for new, old in zip(axes(later), axes(earlier), strict=True))


def refuse_any(heading: str, objections: list[str], fix: str) -> None:
    if not objections:
        return
    lines = [heading, *objections[:_MOST_LINES]]
    if len(objections) > _MOST_LINES:
        lines.append(f"and {len(objections) - _MOST_LINES} more")
    raise InputError("\n  ".join(lines) + f"\n{fix}")


def _fixed_settings(stored: Design, requested: Design, used: Mapping[str, Mapping[str, Any]]) -> Iterator[_Setting]:
    """Yield all that stored numbers depend on."""
    if stored.scenario.name != requested.scenario.name:
        yield _Setting("scenario", stored.scenario.name, requested.scenario.name)
        return
    yield _Setting("seed", stored.seed, requested.seed)
    yield _Setting("intervals", stored.intervals, requested.intervals)
    old, new = stored.scenario.settings(), requested.scenario.settings()
    for key in old | new:
        yield _Setting(key, old.get(key), new.get(key))
    yield _Setting("timing", stored.timing, requested.timing)
    joined = requested.scenario.joined(stored.scenario)
    by_name = joined.settings_by_name()
    for key, value in stored.scenario.settings_by_name().items():
        yield _Setting(key, value, by_name[key])
    if stored.grid.is_text("prevalence") != requested.grid.is_text("prevalence"):
        yield _Setting("prevalence", stored.grid["prevalence"], requested.grid["prevalence"])
    for key, spec in stored.scenario.specs.items():
        if key in joined.specs:
            yield from _spec_settings(key, spec, joined.specs[key], {})
        else:
            yield _Setting(f"{key}._target_", spec.target, None)
    yield _Setting("ties", stored.grid.ties, requested.grid.ties)
    dropped, added = stored.grid.keys() - requested.grid.keys(), requested.grid.keys() - stored.grid.keys()
    yield _Setting("dimensions", sorted(dropped - DISTORTIONS.keys()), sorted(added - DISTORTIONS.keys()))
    for name in (name for name in DISTORTIONS if name in dropped | added):
        yield _Setting(name, stored.grid.get(name, "without this factor"), requested.grid.get(name, "without it"))
    for label, spec in stored.quantifiers.items():
        if label in requested.quantifiers:
            yield from _spec_settings(f"quantifiers.{label}", spec, requested.quantifiers[label], used[label])


def _spec_settings(key: str, old: Spec, new: Spec, used: Mapping[str, Any]) -> Iterator[_Setting]:
    if old.target != new.target:
        yield _Setting(f"{key}._target_", old.target, new.target)
        return
    before = {**old.options, **used}
    # An option that a later release added counts only if the request sets it.
    after = {name: value for name, value in new.all_options().items() if name in used} if used else {}
    after |= new.options
    for name in used.keys() - old.options.keys() - new.options.keys():
        # The hash covers a plug-in's defaults. One of None leaves the value to the data, which corrections cover.
        if not new.built_in or after.get(name) is None:
            after[name] = used[name]
    for name in sorted((before.keys() | after.keys()) - {"_target_"}):
        yield _Setting(f"{key}.{name}", before.get(name, "default"), after.get(name, "default"))
    if not old.hash_unusable:
        hashed = "scores" if old.name == "Empirical" else "file" if old.is_given else "code"
        yield _Setting(f"{key} ({hashed})", old.revision, new.revision)
