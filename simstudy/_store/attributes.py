"""The attributes of the store's root, which say what its arrays hold. Nested ones are JSON text, as netCDF needs."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from simstudy._design.corrections import CORRECTIONS
from simstudy._design.design import Design
from simstudy._design.specs import ONE_VS_REST, WRAPPERS, Spec
from simstudy._design.variants import Variant
from simstudy._scenarios.kinds import design_from_record
from simstudy._scenarios.streams import DRAW_SCHEME
from simstudy._store.stored_request import StoredRequest
from simstudy._utils.citations import Description, Work
from simstudy._utils.errors import is_number
from simstudy._utils.version import package_versions

FORMAT_VERSION = 4
# The types that are read. A list holds the type of its items, and a mapping under `str` that of all its values.
_SPEC = {"target": str, "options": dict, "revision": str}
_ROOT = {"draw_scheme": int, "seed": int, "sampling": str}
_NESTED: dict[str, Any] = {
    "packages": [{"simstudy": str}],
    "quantifier_options": {str: {"_target_": str}},
    "corrections": {str: int},
    "design": {"seed": int, "replications": int, "intervals": float | None, "factors": {str: list}},
    "request": {
        "factors": {str: list},
        "replications": int,
        "quantifiers": [str],
        "name": str,
        "clip": int,
        "baseline": str,
        "theory": int,
        "figures": int | dict,
        "swept": dict,
        "command": str | None,
        "plugin_folders": [str],
        "score_file": str | None,
    },
}
_OF_REQUEST_IF_SET = {
    "config": str,
    "objects": [str],
    "score_keys": {str: str},
    "precision": {"target": float, "cap": int},
    "rank_by": str,
    "weighted_sweeps": [str],
    "plugins_against_the_rest": [str],
    "measures": {str: _SPEC},
}


class Described(NamedTuple):
    design: Design  # all that was ever asked for
    request: StoredRequest  # the latest
    requested: Design


def attributes_for(design: Design, request: StoredRequest, old: Mapping[str, Any]) -> dict[str, Any]:
    """Return what to set in a store that has the `old` ones, or none."""
    environments = json.loads(old.get("packages", "[]"))
    if (packages := package_versions()) not in environments:
        environments.append(packages)
    options = json.loads(old.get("quantifier_options", "{}"))
    corrections = json.loads(old.get("corrections", "{}"))
    for label, spec in design.quantifiers.items():
        if label not in options:
            corrections[label] = len(CORRECTIONS)
        # A plug-in's defaults may be new to the folder. Its code is the same, or the request would have been refused.
        if label not in options or (spec.factory and not spec.built_in):
            options[label] = {"_target_": spec.target, **spec.all_options(), **options.get(label, {})}
    return {
        **(old or {"study_id": uuid.uuid4().hex}),
        "format_version": FORMAT_VERSION,
        "draw_scheme": DRAW_SCHEME,
        "seed": design.seed,
        "sampling": design.scenario.sampling,
        "packages": json.dumps(environments),
        "quantifier_options": json.dumps({label: options[label] for label in design.quantifiers}),
        "corrections": json.dumps({label: corrections.get(label, 0) for label in design.quantifiers}),
        "design": json.dumps(design.record()),
        "request": json.dumps(request),
    }


def read_attributes(attrs: Mapping[str, Any]) -> Described:
    """Raise one of `layout.BROKEN_METADATA` if some are missing, of the wrong type, or at odds with each other."""
    nested = {name: json.loads(({"corrections": "{}"} | dict(attrs))[name]) for name in _NESTED}
    request = nested["request"]
    _check_types(dict(attrs) | nested, _ROOT | _NESTED)
    _check_types(request, {key: kind for key, kind in _OF_REQUEST_IF_SET.items() if key in request})
    design = design_from_record(nested["design"])
    _check_types([spec.record() for spec in design.specs], [_SPEC])
    for label, spec in design.quantifiers.items():
        if spec.target in WRAPPERS:
            own = {"calibrate": str} if spec.target == ONE_VS_REST else {"grid": {str: list}, "loss": str}
            _check_types(spec.options, {"quantifier": {"_target_": str}})
            _check_types(nested["quantifier_options"][label], {"quantifier": {"_target_": str}, **own})
    _check_types(list(design.scenario.classes), [str | int | float])
    quantifiers = {label: design.quantifiers[label] for label in request["quantifiers"]}
    for label, fields in request.get("variants", {}).items():
        _check_types(fields, {"base_label": str, "values": dict})
        quantifiers[label] = replace(quantifiers[label], variant=Variant(**fields))
    for label, fields in request.get("descriptions", {}).items():
        description = Description(**fields | {"works": [Work(**work) for work in fields["works"]]})
        quantifiers[label] = replace(quantifiers[label], stored_description=description)
    for label in request.get("weighted_sweeps", []):
        quantifiers[label] = replace(quantifiers[label], stored_as_weighted=True)
    grid = design.grid.with_levels(request["factors"])
    agree = [
        (attrs["seed"], attrs["sampling"]) == (design.seed, design.scenario.sampling),
        nested["quantifier_options"].keys() >= design.quantifiers.keys(),
        request["factors"].keys() == design.grid.keys(),
        all(values and set(values) <= set(design.grid[name]) for name, values in grid.items()),
        all(is_number(value) for tie in grid.ties.values() for value in (tie.scale, tie.offset)),
        nested["design"].get("replace", True) is True or bool(design.scenario.data_digest()),
        0 < request["replications"] <= design.replications,
        request["baseline"] in quantifiers,
    ]
    if not all(agree):
        raise ValueError("The attributes contradict each other.")
    requested = replace(design, grid=grid, quantifiers=quantifiers, replications=request["replications"])
    requested = replace(requested, measures={name: Spec(**own) for name, own in request.get("measures", {}).items()})
    return Described(design, request, requested)


def _check_types(value: Any, expected: Any) -> None:
    if not isinstance(value, type(expected) if isinstance(expected, list | dict) else expected):
        raise TypeError(value)
    if isinstance(expected, list):
        for item in value:
            _check_types(item, expected[0])
    elif isinstance(expected, dict):
        for key in value if str in expected else expected:
            _check_types(value[key], expected.get(key, expected.get(str)))
