"""Hydra's config loader, with this program's rules for blocks and overrides. Sweepers and launchers call it too."""

import contextlib
import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.defaults_list import DefaultsList, create_defaults_list
from hydra._internal.utils import create_config_search_path
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from simstudy._config.arguments import key_of, parsed, values_of
from simstudy._config.blocks import (
    DEFAULT_OPTIONS,
    check_removals,
    combined,
    draws_scores,
    will_have_many_classes,
)
from simstudy._config.files import options, users_files
from simstudy._config.interpolation import as_config, escaped, resolved, unresolved
from simstudy._config.lineage import is_ordinary_option, mentions_family, prepare_lineage
from simstudy._config.overrides import apply_all, apply_possible
from simstudy._config.sources import ROOT, folder_of, repository_of
from simstudy._utils.errors import InputError, unknown
from simstudy._utils.text import run_name

_SEARCHPATH = "hydra.searchpath"
_ORDINARY = "@_global_"  # after a block's name, for an option that is not that block


class StudyLoader(ConfigLoaderImpl):
    """Composes the configs of one command. Its `overrides` are looked at here only for the search path.

    Attributes
    ----------
    config_dirs : list of Path
        The user's folders of YAML files.
    pinned : dict
        Keys under ``hydra`` that every config gets, whatever its files and overrides say.
    swept_keys : list of str
        The keys that a multirun varies, which name each run's folder.
    """

    def __init__(self, config_dir: Path | None, config_name: str | None = None, overrides: Sequence[str] = ()) -> None:
        version.setbase("1.3")
        super().__init__(create_config_search_path(None))
        self.pinned: dict[str, Any] = {}
        self.swept_keys: list[str] = []
        self._files = users_files(config_dir)
        self._named = None if config_name is None else self._as_experiment(config_name)
        self._composed: dict[tuple[str, ...], DictConfig] = {}
        self._options: dict[tuple[str, str], Any] = {}
        self.repository = repository_of(config_dir, self._files, [])
        with self._explained():
            self._searchpath = self._searchpath_of(parsed(overrides))
        if self._searchpath:
            self.repository = repository_of(config_dir, self._files, self._searchpath)
        folders = [config_dir, *map(folder_of, self._searchpath)]
        self.config_dirs = [folder.absolute() for folder in folders if folder and folder.is_dir()]

    def _as_experiment(self, config_name: str) -> str:
        """A whole study in one file, such as a result folder's config.yaml, is an experiment outside its group."""
        name = config_name.removesuffix(".yaml").removesuffix(".yml")
        top_level = [own for own in self._files if "/" not in own]
        if name not in top_level:
            raise unknown("--config-name", config_name, top_level)
        self._files[f"experiment/{name}"] = self._files[name]
        return name

    def _searchpath_of(self, overrides: list[Override]) -> list[str]:
        """Take it from the command line, or else from the file that stands in for Hydra's primary config."""
        given = {key_of(override): override.value() for override in overrides if not override.is_sweep_override()}
        entries = given.get(_SEARCHPATH)
        experiment = self.repository.load_config(f"experiment/{given.get('experiment', self._named)}")
        if entries is None and experiment is not None and isinstance(experiment.config, DictConfig):
            written = unresolved(experiment.config).get("hydra")
            entries = written.get("searchpath") if isinstance(written, dict) else None
        entries = resolved({"hydra": {"searchpath": entries or []}})["hydra"]["searchpath"]
        if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
            raise InputError(f"{_SEARCHPATH}={entries} is not allowed. Give a list, as in [file://FOLDER].")
        return entries

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        with self._explained():
            return self.compose(overrides, {}, whole_sweep=run_mode == RunMode.MULTIRUN)

    def compose(self, overrides: Sequence[str], settings: Mapping[str, Any], whole_sweep: bool = False) -> DictConfig:
        """Return the config with its ``hydra`` node, unresolved. `settings` are overrides as Python values.

        The config of a `whole_sweep` sets up the sweeper and the launcher. In it, the swept keys have no value.
        """
        given = parsed(overrides)
        for_hydra, own = _divided(given, whole_sweep)
        values = values_of(own) | dict(settings)
        chosen = self._choices(values)
        with self._explained():
            composed = self._files_composed([*for_hydra, *_selecting(chosen, blocks=False)])
            config = unresolved(composed)
            del config["hydra"]
            hydra = copy.deepcopy(composed.hydra)
            self._combine_blocks(config, chosen, hydra.runtime.choices, values)
            dotted = {key: config.pop(key) for key in list(config) if "." in str(key)}
            changes = dotted | {
                key: value for key, value in values.items() if key not in chosen and f"{key}{_ORDINARY}" not in chosen
            }
            if whole_sweep:
                swept = [key_of(override) for override in given if override.is_sweep_override()]
                apply_possible(config, changes | dict.fromkeys(swept, MISSING))
            else:
                apply_all(config, changes)
            self._drop_idle_family(config, chosen, changes)
            _check_hydras_keys(config, hydra)
            whole = as_config(config)
            whole.hydra = hydra
            self._complete_hydra_node(whole.hydra, given, {} if whole_sweep else self.swept(overrides))
        return whole

    def swept(self, overrides: Sequence[str]) -> dict[str, Any]:
        """Return one run's values of the swept keys."""
        values = values_of(parsed(overrides)) if self.swept_keys else {}
        return {key: values[key] for key in self.swept_keys}

    def option(self, group: str, name: str) -> Any:
        """Return the contents of one option of a group, unresolved."""
        if (group, name) not in self._options:
            self._check_option(group, name)
            with self._explained():
                repository = CachingConfigRepository(self.repository)
                selection = parsed([f"+{group}='{name}'"])
                found = create_defaults_list(repository, None, selection, prepend_hydra=False, skip_missing=False)
                block = unresolved(self._compose_config_from_defaults_list(found.defaults, repository)).get(group)
            repeats_its_group = isinstance(block, dict) and list(block) == [group]
            self._options[group, name] = block[group] if repeats_its_group else block
        return copy.deepcopy(self._options[group, name])

    def compute_defaults_list(self, config_name: str | None, overrides: list[str], run_mode: RunMode) -> DefaultsList:
        """Show ``--info`` the options that the blocks come from."""
        for_hydra, own = _divided(parsed(overrides), whole_sweep=False)
        in_effect = self.compose(overrides, {}).hydra.runtime.choices
        chosen = self._choices(values_of(own)) | {key: in_effect[key] for key in DEFAULT_OPTIONS if in_effect[key]}
        return super().compute_defaults_list(ROOT, [*for_hydra, *_selecting(chosen, blocks=True)], run_mode)

    def _choices(self, values: Mapping[str, Any]) -> dict[str, str]:
        """Pick out the keys that choose an option of a group."""
        chosen = {"experiment": self._named} if self._named else {}
        for key, value in values.items():
            is_name = isinstance(value, str | int) and not isinstance(value, bool)
            if is_name and "." not in key and self.repository.get_group_options(key):
                self._check_option(key, str(value))
                chosen[key + _ORDINARY * is_ordinary_option(self.repository, key, value)] = str(value)
        return chosen

    def _check_option(self, group: str, name: str) -> None:
        if not self.repository.config_exists(f"{group}/{name}"):
            raise unknown(group, name, self._options_of(group))

    def _options_of(self, group: str) -> list[str]:
        return sorted({*self.repository.get_group_options(group), *options(self._files, group)})

    def _files_composed(self, overrides: list[str]) -> DictConfig:
        """Let Hydra compose. Most runs of a sweep share the result, which must not be changed."""
        if tuple(overrides) not in self._composed:
            self._composed[tuple(overrides)] = super().load_configuration(ROOT, overrides, RunMode.RUN)
        return self._composed[tuple(overrides)]

    def _parse_overrides_and_create_caching_repo(
        self, config_name: str | None, overrides: list[str]
    ) -> tuple[list[Override], CachingConfigRepository]:
        """Hydra's step between finding the files and merging them, where an experiment's can still be edited."""
        given, repository = super()._parse_overrides_and_create_caching_repo(config_name, overrides)
        for override in given:
            if override.key_or_group == "experiment":
                prepare_lineage(repository, str(override.value()))
                loaded: Any = repository.load_config(f"experiment/{override.value()}")
                if self._searchpath and OmegaConf.is_dict(loaded.config.get("hydra")):
                    loaded.config.hydra.pop("searchpath", None)  # it is in effect; Hydra would refuse it there
        return given, repository

    def _combine_blocks(
        self, config: dict[str, Any], chosen: Mapping[str, str], choices: DictConfig, changes: Mapping[str, Any]
    ) -> None:
        written = config.get("quantifiers")
        if isinstance(written, dict) and None in written.values():
            inherited = prepare_lineage(CachingConfigRepository(self.repository), chosen.get("experiment", ""))
            check_removals(written, choices.get("quantifiers"), inherited, self.option)
        chosen = dict(chosen)
        for group in DEFAULT_OPTIONS:
            found = combined(group, chosen.get(group), choices.get(group), config.get(group), self.option)
            config[group], choices[group] = found
            if group == "scenario" and written is None and will_have_many_classes(found.block, changes):
                chosen.setdefault("quantifiers", "multiclass")

    def _drop_idle_family(self, config: dict[str, Any], chosen: Mapping[str, str], changes: Mapping[str, Any]) -> None:
        """Another scenario replaces the family. One that is set beside that scenario stays, to be refused."""
        blocks_set = {key.partition(".")[0] for key in (*chosen, *changes)}
        replaced_by_command = "scenario" in chosen or not {"scenario", "scenario._target_"}.isdisjoint(changes)
        in_experiment = not replaced_by_command and mentions_family(self.repository, chosen.get("experiment", ""))
        if not (draws_scores(config.get("scenario")) or "family" in blocks_set or in_experiment):
            del config["family"]

    def _complete_hydra_node(self, hydra: DictConfig, given: list[Override], swept: Mapping[str, Any]) -> None:
        """Record the overrides as Hydra would have, had it applied them all itself."""
        task = [override for override in given if not override.is_hydra_override()]
        naming = hydra.job.config.override_dirname
        hydra.overrides.task = [override.input_line for override in task]
        hydra.overrides.hydra = [override.input_line for override in given if override.is_hydra_override()]
        hydra.job.override_dirname = get_overrides_dirname(task, naming.exclude_keys, naming.item_sep, naming.kv_sep)
        hydra.searchpath = [escaped(entry) for entry in self._searchpath]
        if OmegaConf.is_missing(hydra.sweep, "subdir") and swept:
            hydra.sweep.subdir = run_name(swept)
        with open_dict(hydra):
            for key, value in self.pinned.items():
                OmegaConf.update(hydra, key, escaped(value) if isinstance(value, str) else value, merge=False)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # Hydra's advice on its versions
                yield
        except InputError:
            raise
        except MissingConfigException as error:
            raise self._missing_option(str(error.missing_cfg_file)) from None
        except (HydraException, yaml.YAMLError, OmegaConfBaseException, ValueError, OSError) as error:
            raise _composition_error(error) from None

    def _missing_option(self, path: str) -> InputError:
        group, _, name = path.rpartition("/")
        if not group.startswith("hydra/"):
            return unknown(f"{group} in a defaults list", name, self._options_of(group))
        message = str(unknown(group, name, self._options_of(group)))
        if group == "hydra/launcher":
            message += " Others are plug-ins: pip install hydra-joblib-launcher or hydra-submitit-launcher."
        return InputError(message)


def _check_hydras_keys(config: dict[str, Any], hydra: DictConfig) -> None:
    if "hydra" in config:
        raise InputError("hydra cannot be set so. Write hydra.KEY=VALUE in a command, and nest it in a file.")
    for group in ("launcher", "sweeper"):
        if f"hydra/{group}" in config or not OmegaConf.is_dict(hydra[group]):
            raise _not_a_key(group)


def _not_a_key(group: str) -> InputError:
    return InputError(
        f"hydra/{group} is a group. Write hydra/{group}=NAME in a command, "
        f"or `override /hydra/{group}: NAME` under a file's defaults."
    )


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


def _selecting(chosen: Mapping[str, str], blocks: bool) -> list[str]:
    """Write choices as Hydra's overrides. The blocks are in the root's defaults list, and other groups are added."""
    added = [f"+{group}='{name}'" for group, name in chosen.items() if group not in DEFAULT_OPTIONS]
    changed = [f"{group}='{name}'" for group, name in chosen.items() if group in DEFAULT_OPTIONS]
    return added + changed if blocks else added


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
