"""A study's own copy of a file that is gone."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from simstudy._design.scenario import Scenario
from simstudy._io.header import plain
from simstudy._io.score_files import ScoreFormat, plain_label
from simstudy._store.folder import cube_of
from simstudy._store.store import Store
from simstudy._store.stored_request import ScoreSource
from simstudy._utils.errors import InputError

KeptData = Callable[[str, Mapping[str, Any]], Scenario | None]  # from a block's name and its keys


def score_source(block: Mapping[str, Any]) -> ScoreSource:
    """Return what a request records of its file of scores or features: where it is, and the keys that read it."""
    file = block.get("file")
    if not isinstance(file, str | int | PathLike):
        return {"score_file": None}
    pos_label = block.get("pos_label")
    keys = {key: plain(block.get(key, getattr(ScoreFormat, key))) for key in ("score_column", "label_column")}
    keys["pos_label"] = "null" if pos_label is None else plain_label(pos_label)
    return {"score_file": str(Path(str(file)).expanduser().absolute()), "score_keys": keys}


def _stored_keys(store: Store) -> dict[str, str]:
    if "score_keys" in store.request:
        return store.request["score_keys"]
    try:  # release 0.1.0 has them in the config alone
        config = yaml.safe_load((store.folder / "config.yaml").read_text(encoding="utf-8"))
        return score_source(config["family"])["score_keys"]
    except (OSError, ValueError, KeyError, TypeError, yaml.YAMLError):
        return {}


def kept_data(folders: Iterable[Path], name: str, block: Mapping[str, Any]) -> Scenario | None:
    """Return a scenario with the data that these folders took from the same file in the same way, if they agree."""
    source = score_source(block)
    stores = [Store(folder) for folder in folders if cube_of(folder).exists()]
    stores = [store for store in stores if store.request["score_file"] == source["score_file"]]
    alike = [store for store in stores if _stored_keys(store) == source["score_keys"]]
    if stores and not alike:
        stored = _stored_keys(stores[0])
        others = [f"{key}={value}" for key, value in stored.items() if value != source["score_keys"][key]]
        raise InputError(
            f"{name}.file={block['file']} is gone, and the copy in {stores[0].folder} was read with "
            f"{', '.join(others) or 'unknown keys'}. Restore the file."
        )
    versions = {store.design.scenario.data_digest() for store in alike}
    return alike[0].drawable.scenario if len(versions) == 1 else None
