"""What a folder records of the latest request to it."""

from pathlib import Path
from typing import Any, NotRequired, TypedDict

import yaml

from simstudy._design.design import Design
from simstudy._store.folder import CONFIG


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
    place: NotRequired[str]  # a hash of the folder's path, which tells whether it has moved
    default_name: NotRequired[str | None]  # the folder's name, if no output was given
    control_variates: NotRequired[bool]
    precision: NotRequired[Precision]


class StoredRequest(Settings):
    """The settings, and which part of the stored design was asked for."""

    factors: dict[str, list[Any]]
    replications: int
    quantifiers: list[str]
    variants: NotRequired[dict[str, dict[str, Any]]]  # by label, the fields of its `Variant`


def stored_request(requested: Design, settings: Settings) -> StoredRequest:
    request: StoredRequest = {
        "factors": {name: list(values) for name, values in requested.grid.items()},
        "replications": requested.replications,
        "quantifiers": list(requested.quantifiers),
        **settings,
    }
    if requested.variants:
        request["variants"] = {label: variant._asdict() for label, variant in requested.variants.items()}
    return request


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
