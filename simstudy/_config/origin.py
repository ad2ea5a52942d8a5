"""A run that starts from a result folder's own config, wherever that folder now is."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from simstudy._config.arguments import key_of, parsed
from simstudy._config.interpolation import escaped
from simstudy._design.design import Design
from simstudy._store.folder import cube_of
from simstudy._store.kept_files import code_folders, edited_names, kept_style
from simstudy._store.store import Store
from simstudy._store.stored_request import config_text, has_moved, parsed_config

_ON_THIS_MACHINE = ("threads", "processes")


def folders_of_kept_code(config_dirs: Iterable[Path]) -> list[str]:
    """Name where to import the plug-ins of those config folders that are result folders."""
    studies = [folder for folder in config_dirs if cube_of(folder).exists()]
    return [own for folder in studies for own in code_folders(folder, Store(folder).request["plugin_folders"])]


class Origin:
    """The folder that a config comes from. `overrides` are the command's, which always count."""

    def __init__(self, folder: Path, overrides: Iterable[str]) -> None:
        self.folder, self._store = folder, Store(folder)
        self.name = self._store.request["name"]
        self._config = parsed_config(config_text(folder, self._store.request))
        self._overridden = {key_of(override) for override in parsed(overrides)}

    def adapt(self, keys: dict[str, Any]) -> list[str]:
        """Change the keys that were only right where the study first ran, and return notes on that."""
        if self._is_as_stored("output", keys):
            keys["output"] = escaped(str(self.folder))
        cluster = keys.get("cluster")
        is_elsewhere = isinstance(cluster, dict) and cluster.get("kind") not in _ON_THIS_MACHINE
        if is_elsewhere and self._is_as_stored("cluster", keys) and has_moved(self.folder, self._store.request):
            keys["cluster"] = {"kind": "threads"}
            return [f"{self.folder} has moved, so this runs here and not on its cluster. Choose one with cluster=..."]
        return []

    def _is_as_stored(self, key: str, keys: dict[str, Any]) -> bool:
        is_overridden = any(own.partition(".")[0] == key for own in self._overridden)
        return not is_overridden and keys.get(key) == self._config.get(key)

    def repeated_blocks(self) -> dict[str, Path]:
        """Return the blocks whose data are to come from the folder, as the command names no file for them."""
        names = ("family", "scenario")
        return {name: self.folder for name in names if self._overridden.isdisjoint({name, f"{name}.file"})}

    def style(self, given: str | None) -> str | None:
        is_overridden = "figures.style" in self._overridden
        return given if is_overridden else kept_style(self.folder, self._store.request, given)

    def warn_of_other_code(self, design: Design) -> None:
        before, now = (own.scenario.components | own.quantifiers for own in (self._store.design, design))
        changed = edited_names(self.folder)
        for key in before.keys() & now.keys():
            old, new = before[key], now[key]
            is_comparable = not (old.built_in or old.hash_unusable) and old.target == new.target
            if is_comparable and old.options == new.options and old.revision != new.revision:
                changed.append(old.target)
        if changed:
            warnings.warn(
                f"The code of {', '.join(sorted(set(changed)))} is not that which made {self.folder}, "
                "so the numbers may differ.",
                stacklevel=1,
            )
