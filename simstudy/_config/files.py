"""The YAML files that a command can choose from: the built-in ones, and a user's, which win."""

from collections.abc import Iterable
from pathlib import Path

from simstudy._utils.errors import InputError
from simstudy._utils.version import PACKAGE_FOLDER

_LINKED = PACKAGE_FOLDER / "conf"
BUILT_IN = _LINKED if _LINKED.is_dir() else _LINKED.parents[1] / "conf"  # git on Windows makes the link a file
GROUPS = ("experiment", "scenario", "family", "quantifiers", "cluster")


def config_files(config_dir: Path | None) -> dict[str, Path]:
    """Map names such as ``experiment/smoke`` to files."""
    return files_in(BUILT_IN) | users_files(config_dir)


def users_files(config_dir: Path | None) -> dict[str, Path]:
    if config_dir is not None and not config_dir.is_dir():
        raise InputError(
            f"--config-dir {config_dir} is not a folder. Give the one that holds experiment/ or quantifiers/."
        )
    return files_in(config_dir) if config_dir else {}


def files_in(folder: Path) -> dict[str, Path]:
    """Go deep only into the known groups, as the folder may be a whole project."""
    patterns = ["*.y*ml", "*/*.y*ml", *(f"{group}/**/*.y*ml" for group in (*GROUPS, "hydra"))]
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    names = {path.relative_to(folder).with_suffix("").as_posix(): path.absolute() for path in paths}
    return {name: path for name, path in names.items() if not any(part.startswith(".") for part in name.split("/"))}


def options(files: dict[str, Path], group: str) -> list[str]:
    return sorted(name.removeprefix(f"{group}/") for name in files if name.startswith(f"{group}/"))


def read_config(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: the encoding is not UTF-8. Save the file as UTF-8.") from None


def description(path: Path) -> str:
    """Return a file's first comment."""
    comments = (line.lstrip("# ") for line in read_config(path).splitlines() if line.startswith("#"))
    return next((line for line in comments if not line.startswith("@package")), "")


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
