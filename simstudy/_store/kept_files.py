"""``plugins/``: a folder's copies of the user's Python files and style, so that it can be repeated without them."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

from simstudy._store.provenance import Provenance, write_vouched

PLUGINS = "plugins"


def keep_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for relative, content in files.items():
        name, path, provenance = f"{PLUGINS}/{relative}", folder / PLUGINS / relative, Provenance.of(folder)
        present = path.read_bytes() if path.is_file() else None
        if present == content and provenance.vouches_for(name, content):
            continue
        if present not in (None, content) and not provenance.vouches_for(name, present or b""):
            names = (path.with_name(f"{path.name}.edited{number or ''}") for number in itertools.count())
            aside = path.rename(next(own for own in names if not own.exists()))
            warnings.warn(f"Your own {path} is now {aside.name}, as the study ran another file.", stacklevel=1)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_vouched(folder, name, content)


def kept_names(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder / PLUGINS).as_posix() for path in (folder / PLUGINS).rglob("*.py"))


def code_folders(folder: Path, originals: Sequence[str]) -> list[str]:
    """Return where to import a study's code from: its copies, unless the originals are unchanged.

    The originals may have files beside them that they read.
    """

    def is_unchanged(name: str) -> bool:
        try:
            original = next(path for own in originals if (path := Path(own, name)).is_file())
            return original.read_bytes() == (folder / PLUGINS / name).read_bytes()
        except (StopIteration, OSError):
            return False

    return list(originals) if all(map(is_unchanged, kept_names(folder))) else [str((folder / PLUGINS).resolve())]


def style_file(style: str | None) -> dict[str, bytes]:
    """Return what to keep of ``figures.style``: nothing, if it is the name of one of matplotlib's."""
    path = Path(str(style)).expanduser()
    return {path.name: path.read_bytes()} if style is not None and path.is_file() else {}


def kept_style(folder: Path, style: str | None) -> str | None:
    """Let a folder's copy stand in for a style file that is gone."""
    copy = folder / PLUGINS / PureWindowsPath(str(style)).name  # that class takes both kinds of slash
    return str(copy) if style is not None and not style_file(style) and copy.is_file() else style
