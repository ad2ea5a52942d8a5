"""The set of quantifiers of a command that runs no study, with the command line's changes to it."""

from pathlib import Path
from typing import Any

from simstudy._config.files import plugin_folders
from simstudy._config.interpolation import resolved
from simstudy._config.loader import StudyLoader
from simstudy._config.overrides import apply_all
from simstudy._design.user_files import look_in


def set_changes(overrides: dict[str, Any]) -> dict[str, Any]:
    """Take out the overrides that change the set, as they are resolved with its other keys."""
    changes = {key: overrides.pop(key) for key in list(overrides) if key.startswith("quantifiers.")}
    if isinstance(overrides.get("quantifiers"), dict):
        changes["quantifiers"], overrides["quantifiers"] = overrides["quantifiers"], {}
    return changes


def chosen_set(given: Any, changes: dict[str, Any], config_dir: Path | None, other_keys: dict[str, Any]) -> Any:
    """Return the block for `read_quantifiers`. Its interpolations may name the `other_keys`."""
    loader = StudyLoader(config_dir)
    look_in(plugin_folders(loader.config_dirs))
    chosen = {"quantifiers": loader.option("quantifiers", given) if isinstance(given, str) else given}
    apply_all(chosen, changes)
    return resolved(other_keys | chosen)["quantifiers"]
