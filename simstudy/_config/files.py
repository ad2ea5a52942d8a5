"""The YAML files that a command can choose from: a user's, which win, and the built-in ones."""

import copy
import importlib.util
import io
import re
import warnings
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from simstudy._utils.errors import InputError, unknown
from simstudy._utils.version import PACKAGE_FOLDER

_LINKED = PACKAGE_FOLDER / "conf"
BUILT_IN = _LINKED if _LINKED.is_dir() else _LINKED.parents[1] / "conf"  # git on Windows makes the link a file
GROUPS = ("experiment", "scenario", "family", "quantifiers", "cluster")
ROOT = "simstudy_defaults"  # the name of conf/config.yaml, which a result folder's config.yaml must not hide


class ConfigFile(NamedTuple):
    keys: dict[str, Any]
    package: str | None  # as its header names it


class ConfigFiles:
    """The files in ``--config-dir``, in the folders of ``hydra.searchpath``, and in ``conf/``, in that order.

    Unlike Hydra's own source of files, this takes ``.yml`` too, and a byte-order mark hides no header.

    Attributes
    ----------
    folders : list of Path
        The user's.
    paths : dict
        Maps names such as ``experiment/smoke`` to files.
    """

    def __init__(self, config_dir: Path | None = None, searchpath: Sequence[str] = ()) -> None:
        if config_dir is not None and not config_dir.is_dir():
            raise InputError(
                f"--config-dir {config_dir} is not a folder. Give the one that holds experiment/ or quantifiers/."
            )
        self.folders = [folder.absolute() for folder in (config_dir, *map(_searched, searchpath)) if folder]
        self.paths = {ROOT if name == "config" else name: path for name, path in _built_in_files().items()}
        for folder in reversed(self.folders):
            self.paths |= _files_in(folder)

    def options(self, group: str) -> list[str]:
        return sorted(name.removeprefix(f"{group}/") for name in self.paths if name.startswith(f"{group}/"))

    def read(self, name: str) -> ConfigFile:
        import yaml  # --help only lists the files, and is twice as quick without these
        from omegaconf.errors import OmegaConfBaseException

        if name not in self.paths:
            group, _, option = name.partition("/")
            raise unknown(group, option, self.options(group))
        path = self.paths[name]
        text = _text_of(path)
        try:
            keys = copy.deepcopy(_parsed(text))
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise InputError(
                f"{path}{line}: broken YAML ({error.problem}). Check brackets, colons and indents."
            ) from None
        except (yaml.YAMLError, OmegaConfBaseException, OSError) as error:
            raise InputError(f"{path}: {str(error).splitlines()[0]}. Write `key: value` lines.") from None
        header = re.match(r"\s*#\s*@package +(\S+)", text)
        return ConfigFile(keys, header and header[1])

    def description(self, name: str) -> str:
        """Return a file's first comment."""
        comments = (line.lstrip("# ") for line in _text_of(self.paths[name]).splitlines() if line.startswith("#"))
        return next((line for line in comments if not line.startswith("@package")), "")


def _files_in(folder: Path) -> dict[str, Path]:
    """Go deep only into the known groups, as the folder may be a whole project."""
    patterns = ["*.y*ml", "*/*.y*ml", *(f"{group}/**/*.y*ml" for group in (*GROUPS, "hydra"))]
    paths = sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()})
    names = {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}
    return {name: path for name, path in names.items() if not any(part.startswith(".") for part in name.split("/"))}


@cache
def _built_in_files() -> dict[str, Path]:
    return _files_in(BUILT_IN)


def _searched(entry: str) -> Path | None:
    """Return the folder that an entry of ``hydra.searchpath`` names."""
    scheme, _, name = entry.rpartition("://")
    if scheme not in ("", "file", "pkg"):
        raise InputError(f"hydra.searchpath has {entry!r}. Give file://FOLDER or pkg://PACKAGE.")
    folders = [Path(name).expanduser()]
    if scheme == "pkg":
        package, *inside = re.split("[./]", name)
        found = importlib.util.find_spec(package) if package else None
        folders = [Path(place, *inside) for place in (found and found.submodule_search_locations) or ()]
    folder = next(filter(Path.is_dir, folders), None)
    if folder is None:
        warnings.warn(f"hydra.searchpath has {entry}, which does not exist.", stacklevel=1)
    return folder


def _text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: the encoding is not UTF-8. Save the file as UTF-8.") from None


@lru_cache(maxsize=64)
def _parsed(text: str) -> Any:
    """OmegaConf's reader refuses a repeated key, and takes 1e4 for a number."""
    from omegaconf import OmegaConf

    return OmegaConf.to_container(OmegaConf.load(io.StringIO(text)))


def plugin_folders(config_dirs: Iterable[Path], kept: Iterable[str] = ()) -> list[str]:
    """Name where to import a user's files from: each config folder and its groups, the `kept`, and the working one."""
    folders = []
    for config_dir in config_dirs:
        folders.append(config_dir)
        folders += [config_dir / group for group in GROUPS if any((config_dir / group).glob("*.py"))]
    folders += map(Path, kept)
    if any(Path.cwd().glob("*.py")):
        folders.append(Path.cwd())
    return [str(folder.resolve()) for folder in folders]
