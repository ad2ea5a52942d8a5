"""An experiment and those that it builds on, read before Hydra merges them and hides who wrote what."""

from hydra._internal.config_repository import CachingConfigRepository, IConfigRepository
from hydra.core.default_element import ConfigDefault, GroupDefault
from omegaconf import DictConfig

from simstudy._config.interpolation import unresolved
from simstudy._utils.errors import InputError

_REPLACED_WHOLE = {"scenario", "family", "quantifiers"}
_DEEPEST = 20


def is_ordinary_option(repository: IConfigRepository, group: str, name: object) -> bool:
    """Say whether a file in ``scenario/`` sets keys of any kind, as one in a group of the user's own does."""
    loaded = repository.load_config(f"scenario/{name}") if group == "scenario" else None
    return loaded is not None and loaded.header["package"] == "_global_"


def mentions_family(repository: IConfigRepository, name: str) -> bool:
    """Say whether an experiment's own file chooses or changes the family."""
    loaded = repository.load_config(f"experiment/{name}")
    if loaded is None:
        return False
    groups = [entry.group for entry in loaded.defaults_list or [] if isinstance(entry, GroupDefault)]
    return "/family" in groups or "family" in loaded.config


def prepare_lineage(
    repository: CachingConfigRepository, name: str, replaced: frozenset[str] = frozenset(), depth: int = 0
) -> set[str]:
    """Edit the cached files so that a block is dropped where a later file replaces it, and return the labels left."""
    loaded = repository.load_config(f"experiment/{name}")
    if loaded is None:
        return set()
    if depth == 0 or loaded.header["package"] is None:
        loaded.header["package"] = "_global_"  # whether or not the file says so itself
    if not isinstance(loaded.config, DictConfig):
        raise InputError(f"experiment/{name} is a list. Write `key: value` lines.")
    if depth > _DEEPEST:
        raise InputError(f"experiment/{name} builds on itself. Remove it from a defaults list.")
    parents, chosen = [], set()
    for entry in loaded.defaults_list or []:
        if isinstance(entry, ConfigDefault):
            parents.append(str(entry.path).removeprefix("/experiment/"))
        elif isinstance(entry, GroupDefault) and entry.package is None:
            group = str(entry.group).lstrip("/")
            if is_ordinary_option(repository, group, entry.value):
                entry.package = "_global_"  # which parts it from the root's own entry for that group
                continue
            if group in (*_REPLACED_WHOLE, "cluster") and not (entry.override and entry.group == f"/{group}"):
                raise InputError(f"experiment/{name}: under defaults, write `override /{group}: {entry.value}`.")
            chosen.add(group)
    if isinstance(unresolved(loaded.config).get("quantifiers"), list) and ("quantifiers" in chosen or parents):
        raise InputError(f"experiment/{name}: a list of quantifiers cannot change a set. Give it on the command line.")
    for block in replaced.intersection(loaded.config):
        del loaded.config[block]
    written = unresolved(loaded.config).get("quantifiers")
    labels = set()
    if isinstance(written, dict):
        labels = {str(label) for label, entry in written.items() if entry is not None}
    for parent in parents:
        labels |= prepare_lineage(repository, parent, replaced | (chosen & _REPLACED_WHOLE), depth + 1)
    return labels
