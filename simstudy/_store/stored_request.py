"""What a folder records of the latest request to it."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import yaml

from simstudy._design.design import Design
from simstudy._store.folder import CONFIG

_SUMMARISED = ("factors", "quantifiers", "replications", "clip", "baseline", "theory")
_SUMMARISED_IF_SET = ("variants", "control_variates", "precision", "rank_by", "measures")


class ScoreSource(TypedDict):
    score_file: str | None
    score_keys: NotRequired[dict[str, str]]  # the keys that chose the scores in it


class Precision(TypedDict):
    target: float  # for the MSE's standard error, as a share of it
    cap: int  # on the replications


class Settings(ScoreSource):
    """All that decides no estimate."""

    name: str
    clip: bool
    baseline: str
    theory: bool
    figures: bool | dict[str, Any]
    swept: dict[str, Any]  # this run's values of the keys that a multirun varies
    command: str | None
    plugin_folders: list[str]  # where the user's files were imported from
    config: NotRequired[str]  # the text of config.yaml
    objects: NotRequired[list[str]]  # the targets that were given as objects, and cannot be found by their names
    place: NotRequired[str]  # a hash of the folder's path, which tells whether it has moved
    control_variates: NotRequired[bool]
    precision: NotRequired[Precision]
    rank_by: NotRequired[str]  # unless it is the MSE


class StoredRequest(Settings):
    """The settings, and which part of the stored design was asked for."""

    factors: dict[str, list[Any]]
    replications: int
    quantifiers: list[str]
    variants: NotRequired[dict[str, dict[str, Any]]]  # by label, the fields of its `Variant`
    descriptions: NotRequired[dict[str, dict[str, Any]]]  # by label, those of a plug-in's `Description`
    weighted_sweeps: NotRequired[list[str]]  # their labels
    plugins_against_the_rest: NotRequired[list[str]]  # their labels, if a benchmark has many classes
    measures: NotRequired[dict[str, dict[str, Any]]]  # by name, the record of each of the user's own


def stored_request(requested: Design, settings: Settings, earlier: StoredRequest | None = None) -> StoredRequest:
    request: StoredRequest = {
        "factors": {name: list(values) for name, values in requested.grid.items()},
        "replications": requested.replications,
        "quantifiers": list(requested.quantifiers),
        **settings,
    }
    if requested.variants:
        request["variants"] = {label: variant._asdict() for label, variant in requested.variants.items()}
    if requested.measures:
        request["measures"] = {name: spec.record() for name, spec in requested.measures.items()}
    plugins = {label: part for label, part in requested.quantifiers.items() if part.has_own_code}
    if descriptions := {label: asdict(part.description) for label, part in plugins.items() if part.description}:
        request["descriptions"] = descriptions
    if wrapped := requested.scenario.against_the_rest(plugins, requested.grid):
        request["plugins_against_the_rest"] = wrapped
    if weighted := [label for label, part in requested.quantifiers.items() if part.has_own_weights]:
        request["weighted_sweeps"] = weighted
    if earlier and earlier["swept"] and not request["swept"] and _has_swept_values(settings, earlier):
        request["swept"] = earlier["swept"]  # a run of a sweep that grows on its own is still one of that sweep
    return request


def _has_swept_values(settings: Settings, earlier: StoredRequest) -> bool:
    def value_of(key: str, config: Any) -> Any:
        for name in key.split("."):
            config = config.get(name) if isinstance(config, dict) else None
        return config

    now, before = parsed_config(settings.get("config")), parsed_config(earlier.get("config"))
    swept = earlier["swept"]
    return all(value_of(key, now) in (value_of(key, before), swept[key]) for key in swept)


def summarised_keys(request: StoredRequest) -> dict[str, Any]:
    """Return what the summary and the exhibits depend on."""
    keys = [*_SUMMARISED, *(key for key in _SUMMARISED_IF_SET if key in request)]
    return {key: request.get(key) for key in keys}


def config_text(folder: Path, request: StoredRequest) -> str | None:
    """Return a request's config. Release 0.1.0 has it in ``config.yaml`` alone, which may be lost."""
    try:
        return request.get("config") or (folder / CONFIG).read_text(encoding="utf-8-sig")
    except (OSError, ValueError):
        return None


def parsed_config(text: str | None) -> dict[str, Any]:
    """Return its keys, or none if it is damaged. Nothing in it is resolved."""
    try:
        return dict(yaml.safe_load(text or ""))
    except (ValueError, TypeError, yaml.YAMLError):
        return {}


def place_of(folder: Path) -> str:
    return hashlib.sha256(bytes(folder.resolve())).hexdigest()[:12]


def has_moved(folder: Path, request: StoredRequest) -> bool:
    place = request.get("place") or place_of(Path(str(parsed_config(config_text(folder, request)).get("output"))))
    return place != place_of(folder)
