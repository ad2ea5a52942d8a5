"""``plugins/``: a folder's copies of the user's Python files and style, so that it can be repeated without them."""

import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath

from simstudy._store.provenance import Provenance, write_vouched
from simstudy._store.stored_request import StoredRequest, has_moved
from simstudy._utils.open_files import move

PLUGINS = "plugins"


def keep_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Add or renew copies. Those of earlier requests stay, unless Python would import them in place of these."""
    for rival in {rival for relative in files for rival in _rivals_of(relative)} - files.keys():
        if (folder / PLUGINS / rival).is_file():
            _set_aside(folder / PLUGINS / rival, "earlier")
    for relative, content in files.items():
        name, path, provenance = f"{PLUGINS}/{relative}", folder / PLUGINS / relative, Provenance.of(folder)
        present = path.read_bytes() if path.is_file() else None
        if present == content and provenance.vouches_for(name, content):
            continue
        if present not in (None, content) and not provenance.vouches_for(name, present or b""):
            aside = _set_aside(path, "edited")
            warnings.warn(f"Your own {path} is now {aside.name}, as the study ran another file.", stacklevel=1)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_vouched(folder, name, content)


def _rivals_of(relative: str) -> Iterator[str]:
    """Name the files that could also be a module, or one of its packages."""
    if relative.endswith(".py"):
        parts = relative.removesuffix(".py").split("/")
        for module in ("/".join(parts[:end]) for end in range(1, len(parts) + 1)):
            yield from (f"{module}.py", f"{module}/__init__.py")


def _set_aside(path: Path, tag: str) -> Path:
    names = (path.with_name(f"{path.name}.{tag}{number or ''}") for number in itertools.count())
    return move(path, next(own for own in names if not own.exists()))


def edited_names(folder: Path) -> list[str]:
    provenance = Provenance.of(folder)
    names = [name for name in (f"{PLUGINS}/{own}" for own in kept_names(folder)) if name in provenance.sha256]
    return [name for name in names if not provenance.vouches_for(name, (folder / name).read_bytes())]


def files_beside_code(folder: Path) -> dict[str, bytes]:
    """Return what else lies among the copies, such as a file that a user has added for a plug-in to read."""
    paths = [path for path in (folder / PLUGINS).rglob("*") if not any(s.startswith(".py") for s in path.suffixes)]
    return {
        path.relative_to(folder / PLUGINS).as_posix(): path.read_bytes()
        for path in paths
        if path.is_file() and not path.is_symlink()
    }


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


def kept_style(folder: Path, request: StoredRequest, style: str | None) -> str | None:
    """Let the copy stand in for the study's style file if that is gone, or if the folder has moved away from it."""
    copy = folder / PLUGINS / PureWindowsPath(str(style)).name  # that class takes both kinds of slash
    is_the_studys = isinstance(request["figures"], dict) and request["figures"].get("style") == style
    if style is None or not is_the_studys or not copy.is_file():
        return style
    return str(copy) if has_moved(folder, request) or not style_file(style) else style
