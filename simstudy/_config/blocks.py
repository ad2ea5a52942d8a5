"""The blocks such as `family`. Hydra merges dictionaries, which would leave one option's keys behind in another's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from simstudy._config.design_keys import schema_of
from simstudy._config.files import ConfigFile, ConfigFiles
from simstudy._config.overrides import apply_all
from simstudy._design.given_estimates import is_given
from simstudy._schema.scenario_keys import ScenarioKeys
from simstudy._schema.study_keys import StudyConfig
from simstudy._utils.errors import InputError

DEFAULT_OPTIONS = {"scenario": "scores", "family": "beta", "quantifiers": "sweeps", "cluster": "local"}
_REPLACED_WHOLE = {"scenario", "family", "quantifiers"}
_NAMED_ENTRIES = {"datasets", "classifiers"}  # of a scenario; a later file replaces these whole too
_DEEPEST = 20
LoadOption = Callable[[str, str], Any]  # from a group's and an option's name to its contents


@dataclass
class Experiment:
    """An experiment and those that it builds on, read before Hydra merges them and hides who wrote what."""

    edited: dict[str, ConfigFile] = field(default_factory=dict)  # without the blocks that a later file replaces
    labels: set[str] = field(default_factory=set)  # of the quantifiers that the files write
    sets_family: bool = False  # in its own file

    def add(self, files: ConfigFiles, name: str, replaced: frozenset[str] = frozenset(), depth: int = 0) -> None:
        keys, package = files.read(name)
        if not isinstance(keys, dict):
            raise InputError(f"{name} is a list. Write `key: value` lines.")
        if depth > _DEEPEST:
            raise InputError(f"{name} builds on itself. Remove it from a defaults list.")
        entries = keys["defaults"] if isinstance(keys.get("defaults"), list) else []
        stems = [entry.removeprefix("/experiment/").removesuffix(".yaml") for entry in entries if type(entry) is str]
        parents = [f"experiment/{stem}" for stem in stems if f"experiment/{stem}" in files.paths]
        chosen = {_chosen_block(files, name, entry) for entry in entries if isinstance(entry, dict) and entry}
        if isinstance(keys.get("quantifiers"), list) and ("quantifiers" in chosen or parents):
            raise InputError(f"{name}: a list of quantifiers cannot change a set. Give it on the command line.")
        if depth == 0:
            self.sets_family, package = "family" in chosen or "family" in keys, None
            if isinstance(keys.get("hydra"), dict):
                keys["hydra"].pop("searchpath", None)  # it is in effect, and Hydra would refuse it here
        keys = {key: value for key, value in keys.items() if key not in replaced}
        if isinstance(keys.get("scenario"), dict):
            keys["scenario"] = {key: own for key, own in keys["scenario"].items() if f"scenario.{key}" not in replaced}
            replaced |= {f"scenario.{key}" for key in _NAMED_ENTRIES & keys["scenario"].keys()}
        self.edited[name] = ConfigFile(keys, package or "_global_")  # whether or not the file says so itself
        if isinstance(keys.get("quantifiers"), dict):
            self.labels |= {str(label) for label, entry in keys["quantifiers"].items() if entry is not None}
        for parent in parents:
            self.add(files, parent, replaced | (_REPLACED_WHOLE & chosen), depth + 1)


def _chosen_block(files: ConfigFiles, experiment: str, entry: dict[str, Any]) -> str | None:
    """Name the block for which an entry of a defaults list chooses an option."""
    key, option = next(iter(entry.items()))
    group = str(key).rpartition(" ")[2].lstrip("/")
    if group not in DEFAULT_OPTIONS:
        return None
    if sets_any_key(files, group, option):
        entry[f"{key}@_global_"] = entry.pop(key)  # which parts it from the root's own entry for that group
        return None
    if key.split() != ["override", f"/{group}"]:
        raise InputError(f"{experiment}: under defaults, write `override /{group}: {option}`.")
    return group


def sets_any_key(files: ConfigFiles, group: str, option: object) -> bool:
    """Say whether a file in ``scenario/`` is no scenario, but holds top-level keys as one in a user's group does."""
    name = f"{group}/{option}"
    return group == "scenario" and name in files.paths and files.read(name).package == "_global_"


@dataclass
class Assembly:
    """Puts one run's keys together from the defaults, the files that Hydra has merged, and the command.

    Attributes
    ----------
    chosen : dict
        The option that the command chooses for each group.
    changes : dict
        The command's other keys, which may be dotted.
    named : dict
        The option that the files name for each block. `keys` replaces it by the one in effect.
    """

    load: LoadOption
    chosen: dict[str, str]
    changes: dict[str, Any]
    experiment: Experiment = field(default_factory=Experiment)
    named: dict[str, str | None] = field(default_factory=dict)

    def keys(self, from_files: Mapping[str, Any], skip_misfits: bool = False) -> dict[str, Any]:
        config = StudyConfig.defaults() | {key: value for key, value in from_files.items() if "." not in str(key)}
        changes = {key: value for key, value in from_files.items() if "." in str(key)} | self.changes
        self._check_removals(config.get("quantifiers"))
        config["scenario"] = self._block("scenario", config.get("scenario"))
        default_set = _schema_after(config["scenario"], changes).default_set
        for group in ("family", "quantifiers", "cluster"):
            config[group] = self._block(group, config.get(group), default_set if group == "quantifiers" else None)
        apply_all(config, changes, skip_misfits)
        # Another scenario replaces the family. One that is set beside that scenario stays, to be refused.
        is_replaced = not {"scenario", "scenario._target_"}.isdisjoint([*self.chosen, *changes])
        is_set = any(key.partition(".")[0] == "family" for key in [*self.chosen, *changes])
        is_used = _schema_after(config.get("scenario"), {}).block == "family"
        if not (is_used or is_set or (self.experiment.sets_family and not is_replaced)):
            del config["family"]
        return config

    def _block(self, group: str, written: Any, if_unwritten: str | None = None) -> Any:
        """Combine what the command chooses with what the files have `written`, which holds the option they name."""
        chosen, named, default = self.chosen.get(group), self.named.get(group), DEFAULT_OPTIONS[group]
        if isinstance(written, str):  # `family: normal`, outside the defaults list
            named, written = written, self.load(group, written)
        if written is None:
            chosen = chosen or if_unwritten or default
        elif isinstance(written, dict) and named is None and not _is_whole(group, written):
            # The keys change the default option. Those such as `workers` suit every kind of cluster.
            named = chosen if chosen and group == "cluster" else default
            written = _merged(self.load(group, named), written)
        self.named[group] = chosen or named
        # Choosing the experiment's own family changes nothing, but choosing a set gives just that set.
        is_own = chosen is None or (chosen == named and group != "quantifiers" and isinstance(written, dict))
        return written if is_own else self.load(group, str(chosen))

    def _check_removals(self, written: Any) -> None:
        """A null removes a label from a set. One that removes nothing is a typo, or was meant to add it."""
        entries, named = written if isinstance(written, dict) else {}, self.named.get("quantifiers")
        for label, entry in entries.items():
            if entry is None and str(label) not in self.experiment.labels:
                has_base = named or not _is_whole("quantifiers", entries)
                if not (has_base and self.load("quantifiers", named or DEFAULT_OPTIONS["quantifiers"]).get(label)):
                    raise InputError(
                        f"quantifiers.{label} is empty, which removes it, but the set has no such label. "
                        "To add it give it a _target_; to change a set, name that under defaults."
                    )


def _schema_after(scenario: Any, changes: Mapping[str, Any]) -> type[ScenarioKeys]:
    """Return the schema that the scenario will have. A kind that is swept or interpolated is not known yet."""
    block = changes["scenario"] if isinstance(changes.get("scenario"), dict) else scenario
    keys = {key: block[key] for key in ("kind", "_target_", "datasets") if isinstance(block, dict) and key in block}
    keys |= {key: changes[f"scenario.{key}"] for key in ("kind", "_target_") if f"scenario.{key}" in changes}
    return schema_of({key: value for key, value in keys.items() if key != "kind" or str(value).isidentifier()})


def _is_whole(group: str, written: dict[str, Any]) -> bool:
    if group != "quantifiers":
        return not {"_target_", "kind"}.isdisjoint(written) or (group == "scenario" and "datasets" in written)
    entries = [entry for entry in written.values() if entry is not None]
    return bool(entries) and all(
        is_given(entry) or (isinstance(entry, dict) and "_target_" in entry) for entry in entries
    )


def _merged(base: dict[str, Any] | None, changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base or {})
    for key, value in changes.items():
        both_nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both_nested else value
    return merged
