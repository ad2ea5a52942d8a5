"""What a run takes from the result folders of earlier ones: their config, their code, and their copy of a file."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from simstudy._config.interpolation import escaped
from simstudy._config.request import Request, as_plain
from simstudy._design.design import Design
from simstudy._design.scenario import Scenario
from simstudy._engine.cluster import ON_THIS_MACHINE
from simstudy._io.header import plain
from simstudy._io.item_files import ItemFormat
from simstudy._io.labels import plain_label
from simstudy._scenarios.benchmark import BenchmarkScenario
from simstudy._scenarios.datasets import Dataset
from simstudy._schema.keys import as_list
from simstudy._schema.study_keys import BINARY_SHARES
from simstudy._store.folder import cube_of
from simstudy._store.kept_files import code_folders, edited_names, files_beside_code, kept_style
from simstudy._store.store import Store
from simstudy._store.stored_request import ScoreSource, config_text, has_moved, parsed_config
from simstudy._utils.errors import InputError


def folders_of_kept_code(config_dirs: Iterable[Path]) -> list[str]:
    """Name where to import the plug-ins of those config folders that are result folders."""
    studies = [folder for folder in config_dirs if cube_of(folder).exists()]
    return [own for folder in studies for own in code_folders(folder, Store(folder).request["plugin_folders"])]


class Origin:
    """The result folder that a config comes from, wherever it now is. The command's own keys always count."""

    def __init__(self, folder: Path, overridden: set[str]) -> None:
        self.folder, self._store = folder, Store(folder)
        self.name = self._store.request["name"]
        self._config = parsed_config(config_text(folder, self._store.request))
        self._overridden = overridden

    def adapt(self, keys: dict[str, Any]) -> list[str]:
        """Change the keys that were only right where the study first ran, and return notes on that."""
        if self._is_as_stored("output", keys):
            keys["output"] = escaped(str(self.folder))
        for key, default in BINARY_SHARES.items():  # some configs of many classes hold the default for two
            was_used = set(as_list(default)) <= set(self._store.design.grid.values_of(key))
            if keys.get(key) == default and self._is_as_stored(key, keys) and not was_used:
                keys[key] = None
        cluster = keys.get("cluster")
        is_elsewhere = isinstance(cluster, dict) and cluster.get("kind") not in ON_THIS_MACHINE
        if is_elsewhere and self._is_as_stored("cluster", keys) and has_moved(self.folder, self._store.request):
            keys["cluster"] = {"kind": "local"}
            return [f"{self.folder} has moved, so this runs here and not on its cluster. Choose one with cluster=..."]
        return []

    def _is_as_stored(self, key: str, keys: dict[str, Any]) -> bool:
        is_overridden = any(own.partition(".")[0] == key for own in self._overridden)
        return not is_overridden and keys.get(key) == self._config.get(key)

    def repeats(self, block: str) -> bool:
        """Say whether a block's data are to come from the folder, as the command names no file for it."""
        return self._overridden.isdisjoint({block, f"{block}.file", f"{block}.datasets"})

    def repeats_quantifier(self, label: str) -> bool:
        entry = f"quantifiers.{label}"
        return not any(key in ("quantifiers", entry) or key.startswith(f"{entry}.") for key in self._overridden)

    def complete(self, request: Request) -> None:
        """Give the request the files that the folder keeps."""
        self._warn_of_other_code(request.design)
        request.sources.files |= files_beside_code(self.folder)
        if request.figures and "figures.style" not in self._overridden:
            request.figures.style = kept_style(self.folder, self._store.request, request.figures.style)

    def _warn_of_other_code(self, design: Design) -> None:
        before, now = (own.scenario.specs | own.quantifiers for own in (self._store.design, design))
        changed = edited_names(self.folder)
        for key in before.keys() & now.keys():
            old, new = before[key], now[key]
            is_comparable = old.has_own_code and not old.hash_unusable and old.target == new.target
            if is_comparable and old.options == new.options and old.revision != new.revision:
                changed.append(old.target)
        if changed:
            warnings.warn(
                f"The code of {', '.join(sorted(set(changed)))} differs from the code that made {self.folder}, "
                "so the numbers may differ.",
                stacklevel=1,
            )


def score_source(block: Mapping[str, Any]) -> ScoreSource:
    """Return what a request records of its file of scores or features: where it is, and the keys that read it."""
    file, pos_label = block.get("file"), block.get("pos_label")
    keys = {key: plain(block.get(key, getattr(ItemFormat, key))) for key in ("score_column", "label_column")}
    keys["pos_label"] = "null" if pos_label is None else plain_label(pos_label)
    if str(block.get("count_column")).lower() not in ("none", "false"):
        keys["count_column"] = plain(block["count_column"])
    return {"score_file": str(_path_of(file).absolute()) if _is_path(file) else None, "score_keys": keys}


def _is_path(file: Any) -> bool:
    return isinstance(file, str | int | PathLike)


def _path_of(file: Any) -> Path:
    return Path(str(file)).expanduser()


def stored_copy(folders: Iterable[Path], origin: Origin | None, name: str, block: Mapping[str, Any]) -> Scenario | None:
    """Return a scenario with a folder's copy of a block's file, if that copy is to be used.

    It is if the file is gone, and the `folders` that read it in the same way agree. A block that is repeated from its
    `origin` takes that one's copy in any case, as a file of the same name may hold other data.
    """
    if not _is_path(block.get("file")):
        return None
    is_gone = not _path_of(block["file"]).exists()
    stores = _holding([origin.folder] if origin and origin.repeats(name) else [], name, block)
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


def stored_datasets(
    folders: Iterable[Path], origin: Origin | None, name: str, block: Mapping[str, Any]
) -> Scenario | None:
    """Return a benchmark with the datasets for which a folder's copy is to be used, by the rules of `stored_copy`."""
    entries = block["datasets"] if isinstance(block["datasets"], dict) else {}
    is_repeated = origin is not None and origin.repeats(name)
    found: dict[str, dict[str, Dataset]] = {}  # by name and digest
    scenario = None
    for store in (Store(own) for own in ([origin.folder] if origin else folders) if cube_of(own).exists()):
        written = stored_block(store, name).get("datasets")
        if isinstance(store.design.scenario, BenchmarkScenario) and isinstance(written, dict):
            scenario = store.design.scenario.with_data(store.read_data)
            for key, dataset in scenario.datasets.items():
                file = entries[key].get("file") if isinstance(entries.get(key), dict) else entries.get(key)
                is_gone = _is_path(file) and not _path_of(file).exists()
                if (is_repeated or is_gone) and key in written and as_plain(entries.get(key)) == written[key]:
                    found.setdefault(key, {})[dataset.digest] = dataset
    agreed = {key: dataset for key, versions in found.items() for dataset in versions.values() if len(versions) == 1}
    return scenario and replace(scenario, datasets=agreed)


def _holding(folders: Iterable[Path], name: str, block: Mapping[str, Any]) -> list[Store]:
    """Open the folders that have a copy of this file. One that has moved knows it only as it was written."""
    stores = []
    for store in (Store(folder) for folder in folders if cube_of(folder).exists()):
        stored_file, written = store.request["score_file"], str(block["file"])
        is_written_alike = escaped(written) == str(stored_block(store, name).get("file"))
        # A config.yaml of release 0.1.0 may have been edited since.
        has_same_name = stored_file is None or stored_file.endswith(Path(written).name)
        is_same = stored_file == score_source(block)["score_file"] or (is_written_alike and has_same_name)
        if is_same and store.design.scenario.data_digest():
            stores.append(store)
    return stores


def stored_block(store: Store, name: str) -> dict[str, Any]:
    block = parsed_config(config_text(store.folder, store.request)).get(name)
    return block if isinstance(block, dict) else {}


def _stored_keys(store: Store, name: str) -> dict[str, str]:
    """The earliest folders have them in the config alone."""
    if "score_keys" in store.request:
        return store.request["score_keys"]
    return score_source(block)["score_keys"] if (block := stored_block(store, name)) else {}
