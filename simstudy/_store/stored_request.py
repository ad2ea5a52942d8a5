"""What a folder records of the latest request to it."""

from typing import Any, NotRequired, TypedDict

from simstudy._design.design import Design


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
    plugin_folders: list[str]  # where a user's scenario can be imported from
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
