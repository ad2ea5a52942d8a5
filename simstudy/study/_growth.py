"""Whether a requested design can join a stored one, and what the two make together."""

import json
from dataclasses import replace
from typing import Any

from simstudy._errors import InputError
from simstudy.study._components import Component
from simstudy.study._design import SIDES, Design


def _differences(key: str, old: Component, new: Component) -> list[tuple[str, Any, Any]]:
    if old.target != new.target:
        return [(f"{key}._target_", old.target, new.target)]
    names = sorted(old.options.keys() | new.options.keys())
    found = [(f"{key}.{name}", old.options.get(name, "default"), new.options.get(name, "default")) for name in names]
    return [*found, (f"{key} ({'scores' if old.name == 'Empirical' else 'code'})", old.revision, new.revision)]


def grown(stored: Design, requested: Design, folder: object) -> Design:
    """Append the new factor values, quantifiers and replications; refuse whatever would alter stored numbers."""
    pairs = [(key, getattr(stored, key), getattr(requested, key)) for key in ("seed", "sampling", "intervals")]
    pairs += [("family.replace", stored.replace, requested.replace)]
    for side in SIDES:
        pairs += _differences(f"family.{side}", stored.classes[side], requested.classes[side])
    pairs += [("family ties", stored.ties, requested.ties)]
    pairs += [("family parameters", sorted(list(stored.factors)[4:]), sorted(list(requested.factors)[4:]))]
    for label in stored.quantifiers.keys() & requested.quantifiers.keys():
        pairs += _differences(f"quantifiers.{label}", stored.quantifiers[label], requested.quantifiers[label])
    changes = [
        f"  {key}: stored {json.dumps(old)}, requested {json.dumps(new)}" for key, old, new in pairs if old != new
    ]
    if changes:
        raise InputError(
            "\n".join([f"{folder} holds a study whose numbers this request would change:", *changes[:8]])
            + "\nChoose another output, restore these settings, or give a changed quantifier a new label."
        )
    return replace(
        requested,
        factors={
            name: tuple(dict.fromkeys(values + requested.factors[name])) for name, values in stored.factors.items()
        },
        quantifiers=stored.quantifiers | requested.quantifiers,
        replications=max(stored.replications, requested.replications),
    )
