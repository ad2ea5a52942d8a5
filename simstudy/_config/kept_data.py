"""A study's own copy of a file of data, which stands in when the file is gone or the study is repeated."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from simstudy._config.interpolation import escaped
from simstudy._design.scenario import Scenario
from simstudy._io.header import plain
from simstudy._io.score_files import ScoreFormat, plain_label
from simstudy._store.folder import cube_of
from simstudy._store.store import Store
from simstudy._store.stored_request import ScoreSource, config_text, parsed_config
from simstudy._utils.errors import InputError

KeptData = Callable[[str, Mapping[str, Any]], Scenario | None]  # from a block's name and its keys


def score_source(block: Mapping[str, Any]) -> ScoreSource:
    """Return what a request records of its file of scores or features: where it is, and the keys that read it."""
    file, pos_label = block.get("file"), block.get("pos_label")
    keys = {key: plain(block.get(key, getattr(ScoreFormat, key))) for key in ("score_column", "label_column")}
    keys["pos_label"] = "null" if pos_label is None else plain_label(pos_label)
    return {"score_file": str(_path_of(file).absolute()) if _is_path(file) else None, "score_keys": keys}


def _is_path(file: Any) -> bool:
    return isinstance(file, str | int | PathLike)


def _path_of(file: Any) -> Path:
    return Path(str(file)).expanduser()


def kept_data(
    folders: Iterable[Path], repeated: Mapping[str, Path], name: str, block: Mapping[str, Any]
) -> Scenario | None:
    """Return a scenario with a folder's copy of a block's file, if that copy is to be used.

    It is if the file is gone, and the `folders` that read it in the same way agree. A block that is `repeated` from a
    folder takes that one's copy in any case, as a file of the same name may hold other data.
    """
    if not _is_path(block.get("file")):
        return None
    is_gone = not _path_of(block["file"]).exists()
    stores = _holding([repeated[name]] if name in repeated else [], name, block)
    if not stores and is_gone:
        stores = _holding(folders, name, block)
    keys = score_source(block)["score_keys"]
    alike = [store for store in stores if _stored_keys(store, name) == keys]
    if stores and not alike and is_gone:
        others = [f"{key}={value}" for key, value in _stored_keys(stores[0], name).items() if value != keys.get(key)]
        raise InputError(
            f"{name}.file={block['file']} is gone, and the copy in {stores[0].folder} was read with "
            f"{', '.join(others) or 'unknown keys'}. Restore the file."
        )
    versions = {store.design.scenario.data_digest() for store in alike}
    return alike[0].drawable.scenario if len(versions) == 1 else None


def _holding(folders: Iterable[Path], name: str, block: Mapping[str, Any]) -> list[Store]:
    """Open the folders that have a copy of this file. One that has moved knows it only as it was written."""
    stores = []
    for store in (Store(folder) for folder in folders if cube_of(folder).exists()):
        stored_file, written = store.request["score_file"], str(block["file"])
        is_written_alike = escaped(written) == str(_stored_block(store, name).get("file"))
        # A config.yaml of release 0.1.0 may have been edited since.
        has_same_name = stored_file is None or stored_file.endswith(Path(written).name)
        is_same = stored_file == score_source(block)["score_file"] or (is_written_alike and has_same_name)
        if is_same and store.design.scenario.data_digest():
            stores.append(store)
    return stores


def _stored_block(store: Store, name: str) -> dict[str, Any]:
    block = parsed_config(config_text(store.folder, store.request)).get(name)
    return block if isinstance(block, dict) else {}


def _stored_keys(store: Store, name: str) -> dict[str, str]:
    """The earliest folders have them in the config alone."""
    if "score_keys" in store.request:
        return store.request["score_keys"]
    return score_source(block)["score_keys"] if (block := _stored_block(store, name)) else {}
