"""Composing configs with Hydra. This is the one file that imports from ``hydra._internal``.

Hydra has public interfaces for a source of files and for a loader, and both are implemented here. It has no public
way to give them to its composer, or to the program that starts runs and sweeps.
"""

import contextlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import hydra.version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from simstudy._config.arguments import key_of, parsed, values_of
from simstudy._config.blocks import DEFAULT_OPTIONS, Assembly, Experiment, sets_any_key
from simstudy._config.files import BUILT_IN, ROOT, ConfigFile, ConfigFiles
from simstudy._config.interpolation import as_config, escaped, resolved, unresolved
from simstudy._utils.errors import InputError, one_of, unknown
from simstudy._utils.text import run_name

_SEARCHPATH = "hydra.searchpath"


class _FolderSource(ConfigSource):
    """Gives Hydra those files in effect that lie in one folder, or their `edited` forms."""

    def __init__(self, folder: Path, files: ConfigFiles, edited: Mapping[str, ConfigFile]) -> None:
        super().__init__("simstudy" if folder == BUILT_IN else "user", f"file://{folder}")
        self._names = {name for name, path in files.paths.items() if str(path).startswith(str(folder))}
        self._read = lambda name: edited.get(name) or files.read(name)

    @staticmethod
    def scheme() -> str:
        return "file"

    def available(self) -> bool:
        return True

    def is_config(self, config_path: str) -> bool:
        return config_path.removesuffix(".yaml") in self._names

    def is_group(self, config_path: str) -> bool:
        return config_path == "" or any(name.startswith(f"{config_path}/") for name in self._names)

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        prefix = f"{config_path}/" if config_path else ""
        entries = [name.removeprefix(prefix).partition("/") for name in self._names if name.startswith(prefix)]
        kinds = {"/": ObjectType.GROUP, "": ObjectType.CONFIG}
        return sorted({entry for entry, slash, _ in entries if results_filter in (None, kinds[slash])})

    def load_config(self, config_path: str) -> ConfigResult:
        keys, package = self._read(config_path.removesuffix(".yaml"))
        return ConfigResult(self.provider, self.full_path(), OmegaConf.create(keys), {"package": package})


class StudyLoader(ConfigLoader):
    """Composes the configs of one command. Hydra's sweeper and launchers ask it for those of their jobs.

    Hydra merges the files once for each choice of them. `Assembly` then applies the command's own keys.

    Attributes
    ----------
    pinned : dict
        Keys under ``hydra`` that every config gets, whatever its files and overrides say.
    swept_keys : list of str
        The keys that a multirun varies, which name each run's folder.
    """

    def __init__(self, config_dir: Path | None, config_name: str | None = None, overrides: Sequence[str] = ()) -> None:
        self.pinned: dict[str, Any] = {}
        self.swept_keys: list[str] = []
        self._merged: dict[tuple[str, ...], DictConfig] = {}
        self.files = ConfigFiles(config_dir)
        # A whole study in one file, such as a result folder's config.yaml, is an experiment outside its group.
        self._primary = config_name and config_name.removesuffix(".yaml").removesuffix(".yml")
        top_level = [name for name in self.files.paths if "/" not in name and name != ROOT]
        if config_name is not None and self._primary not in top_level:
            raise unknown("--config-name", config_name, top_level)
        primary = {f"experiment/{self._primary}": self.files.paths[self._primary]} if self._primary else {}
        self.files.paths |= primary
        self._searchpath = self._searchpath_of(parsed(overrides))
        if self._searchpath:
            self.files = ConfigFiles(config_dir, self._searchpath)
            self.files.paths |= primary

    def _searchpath_of(self, overrides: list[Override]) -> list[str]:
        """Take it from the command line, or else from the file that stands in for Hydra's primary config."""
        given = {key_of(override): override.value() for override in overrides if not override.is_sweep_override()}
        entries, name = given.get(_SEARCHPATH), f"experiment/{given.get('experiment', self._primary)}"
        if entries is None and name in self.files.paths:
            with contextlib.suppress(TypeError, KeyError):  # what else is wrong with the file is told later
                entries = self.files.read(name).keys["hydra"]["searchpath"]
        entries = resolved({"hydra": {"searchpath": entries or []}})["hydra"]["searchpath"]
        if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
            raise InputError(f"{_SEARCHPATH}={entries} is not allowed. Give a list, as in [file://FOLDER].")
        return entries

    def program(self) -> Hydra:
        """Return what runs, sweeps and describes the configs of this loader, from the primary one `ROOT`."""
        return Hydra("simstudy", self)

    def option(self, group: str, name: str) -> Any:
        """Return the contents of one option of a group, unresolved. Most are one plain file, and need no composing."""
        block, package = self.files.read(f"{group}/{name}")
        if package or "defaults" in block:
            merged = unresolved(self._merge(None, [f"+{group}='{name}'"], Experiment()))
            for key in sorted(map(str, merged.keys() - {group, "hydra"})):
                raise InputError(f"{group}/{name} sets {key}, which is outside {group}. Move that to an experiment.")
            block = merged.get(group)
        return block[group] if isinstance(block, dict) and list(block) == [group] else block

    def assembly(self, values: Mapping[str, Any]) -> Assembly:
        """Tell the keys that choose an option of a group from the others, and read the chosen experiment."""
        assembly = Assembly(self.option, {"experiment": self._primary} if self._primary else {}, {})
        for key, value in values.items():
            if isinstance(value, str | int) and not isinstance(value, bool) and self.files.options(key):
                option = one_of(key, str(value), self.files.options(key))
                assembly.chosen[f"{key}@_global_" if sets_any_key(self.files, key, option) else key] = option
            else:
                assembly.changes[key] = value
        if "experiment" in assembly.chosen:
            assembly.experiment.add(self.files, f"experiment/{assembly.chosen['experiment']}")
        return assembly

    def asks_for_multirun(self, overrides: Sequence[str]) -> bool:
        with self._explained():
            return self._from_files(parsed(overrides), {}, whole_sweep=True)[0].hydra.mode == RunMode.MULTIRUN

    def compose(self, overrides: Sequence[str], settings: Mapping[str, Any], whole_sweep: bool = False) -> DictConfig:
        """Return the config with its ``hydra`` node, unresolved. `settings` are overrides as Python values.

        The config of a `whole_sweep` sets up the sweeper and the launcher. In it, the swept keys have no value.
        """
        given = parsed(overrides)
        with self._explained():
            merged, assembly = self._from_files(given, settings, whole_sweep)
            from_files = unresolved(merged)
            assembly.named = {group: from_files["hydra"]["runtime"]["choices"][group] for group in DEFAULT_OPTIONS}
            assembly.changes |= {key_of(override): MISSING for override in given if override.is_sweep_override()}
            del from_files["hydra"]
            keys = assembly.keys(from_files, skip_misfits=whole_sweep)
            _check_hydras_keys(keys, merged.hydra)
            config = as_config(keys)
            config.hydra = merged.hydra
            config.hydra.runtime.choices.update(assembly.named)
            self._complete(config.hydra, given, {} if whole_sweep else self.swept(overrides))
        return config

    def swept(self, overrides: Sequence[str]) -> dict[str, Any]:
        """Return one run's values of the swept keys."""
        values = values_of(parsed(overrides)) if self.swept_keys else {}
        return {key: values[key] for key in self.swept_keys}

    def _from_files(
        self, given: list[Override], settings: Mapping[str, Any], whole_sweep: bool
    ) -> tuple[DictConfig, Assembly]:
        for_hydra, own = _divided(given, whole_sweep)
        assembly = self.assembly(values_of(own) | dict(settings))
        return self._merge(ROOT, [*for_hydra, *_added_groups(assembly)], assembly.experiment), assembly

    def _merge(self, root: str | None, overrides: list[str], experiment: Experiment) -> DictConfig:
        """Let Hydra compose. Most runs of a sweep share the result, which must not be changed."""
        key = (str(root), *overrides)
        if key not in self._merged:
            with self._explained():
                self._merged[key] = self._composer(experiment).load_configuration(root, overrides, RunMode.RUN)
        return self._merged[key]

    def _composer(self, experiment: Experiment) -> ConfigLoaderImpl:
        if hydra.__version__.startswith("1.3."):  # which would otherwise act as 1.1 did
            hydra.version.setbase("1.3")
        composer = ConfigLoaderImpl(create_config_search_path(None))
        folders = [*self.files.folders, BUILT_IN]
        # After Hydra's own files, and before those of its plug-ins.
        composer.repository.sources[1:1] = [_FolderSource(folder, self.files, experiment.edited) for folder in folders]
        return composer

    def _complete(self, node: DictConfig, given: list[Override], swept: Mapping[str, Any]) -> None:
        """Record the overrides in the ``hydra`` node as Hydra would have, had it applied them all itself."""
        task = [override for override in given if not override.is_hydra_override()]
        node.overrides.task = [override.input_line for override in task]
        node.overrides.hydra = [override.input_line for override in given if override.is_hydra_override()]
        naming = node.job.config.override_dirname
        lines = sorted(str(own.input_line) for own in task if own.key_or_group not in naming.exclude_keys)
        node.job.override_dirname = naming.item_sep.join(lines).replace("=", naming.kv_sep)
        node.searchpath = [escaped(entry) for entry in self._searchpath]
        if OmegaConf.is_missing(node.sweep, "subdir") and swept:
            node.sweep.subdir = run_name(swept)
        with open_dict(node):
            for key, value in self.pinned.items():
                OmegaConf.update(node, key, escaped(value) if isinstance(value, str) else value, merge=False)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # Hydra's advice on its versions
                yield
        except InputError:
            raise
        except MissingConfigException as error:
            group, _, name = str(error.missing_cfg_file).rpartition("/")
            where = "" if group.startswith("hydra/") else " in a defaults list"
            message = str(unknown(group + where, name, self.get_group_options(group)))
            if group == "hydra/launcher":
                message += " Others are plug-ins: pip install hydra-joblib-launcher or hydra-submitit-launcher."
            raise InputError(message) from None
        except (HydraException, OmegaConfBaseException, ValueError, OSError, RecursionError) as error:
            raise _composition_error(error) from None

    # Hydra's interface

    def load_configuration(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode, *_: Any, **__: Any
    ) -> DictConfig:
        return self.compose(overrides, {}, whole_sweep=run_mode == RunMode.MULTIRUN)

    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        config = self.compose([*unresolved(master_config.hydra.overrides.hydra), *sweep_overrides], {})
        OmegaConf.copy_cache(master_config, config)  # so that ${now:...} is one moment
        return config

    def compute_defaults_list(self, config_name: str | None, overrides: list[str], run_mode: RunMode) -> Any:
        """Show ``--info`` the options that the blocks come from."""
        for_hydra, own = _divided(parsed(overrides), whole_sweep=False)
        assembly, in_effect = self.assembly(values_of(own)), self.compose(overrides, {}).hydra.runtime.choices
        blocks = [f"{group}='{in_effect[group]}'" for group in DEFAULT_OPTIONS if in_effect[group]]
        composer = self._composer(assembly.experiment)
        return composer.compute_defaults_list(ROOT, [*for_hydra, *_added_groups(assembly), *blocks], run_mode)

    def get_group_options(self, group_name: str, results_filter: Any = ObjectType.CONFIG, *_: Any, **__: Any) -> Any:
        return self._composer(Experiment()).get_group_options(group_name, results_filter)

    def list_groups(self, parent_name: str) -> list[str]:
        return self.get_group_options(parent_name, ObjectType.GROUP)

    def get_search_path(self) -> Any:
        return self._composer(Experiment()).get_search_path()

    def get_sources(self) -> list[ConfigSource]:
        return self._composer(Experiment()).get_sources()


def _added_groups(assembly: Assembly) -> list[str]:
    """Write the choices that are no blocks as Hydra's overrides."""
    return [f"+{group}='{name}'" for group, name in assembly.chosen.items() if group not in DEFAULT_OPTIONS]


def _divided(overrides: list[Override], whole_sweep: bool) -> tuple[list[str], list[Override]]:
    """Return the overrides that Hydra applies itself, and the others."""
    for_hydra, own = [], []
    for override in overrides:
        if override.is_sweep_override() and override.is_hydra_override():
            raise InputError(f"{override.input_line} sweeps over Hydra's own config. Give one value, or quote it.")
        if (override.is_sweep_override() and whole_sweep) or override.key_or_group == _SEARCHPATH:
            continue
        if override.is_hydra_override() or override.package is not None:
            for_hydra.append(str(override.input_line))
        else:
            own.append(override)
    return for_hydra, own


def _check_hydras_keys(config: dict[str, Any], hydra: DictConfig) -> None:
    if "hydra" in config:
        raise InputError("hydra cannot be set in this way. Write hydra.KEY=VALUE in a command, and nest it in a file.")
    for group in ("launcher", "sweeper"):
        if f"hydra/{group}" in config or not OmegaConf.is_dict(hydra[group]):
            raise _not_a_key(group)


def _not_a_key(group: str) -> InputError:
    return InputError(
        f"hydra/{group} is a group. Write hydra/{group}=NAME in a command, "
        f"or `override /hydra/{group}: NAME` under a file's defaults."
    )


def _composition_error(error: Exception) -> InputError:
    first_line = str(error).strip().partition("\n")[0]
    cause = error.__cause__ or error.__context__
    key = getattr(cause, "full_key", None) or getattr(error, "full_key", None)
    if str(key).startswith("hydra."):
        problem = str(cause or error).partition("\n")[0]
        return InputError(f"{key}: {problem}. See Hydra's keys with --cfg hydra.")
    for group in ("launcher", "sweeper"):
        if f"is not a subclass of Basic{group.title()}Conf" in str(error):
            return _not_a_key(group)
    if _SEARCHPATH in first_line:
        return InputError(f"{first_line}. Give it on the command line, or in the file that the command names.")
    text = " ".join(str(error.__cause__ or error).strip().splitlines()[:3])
    return InputError(f"The config files cannot be combined: {text} Each file holds `key: value` lines.")
