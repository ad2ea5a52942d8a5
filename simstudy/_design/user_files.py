"""A user's own Python files: telling them from installed ones, and importing them as they are now."""

import copy
import importlib
import inspect
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from simstudy._utils.version import PACKAGE_FOLDER

# Resolved, because Homebrew reaches its standard library through a link.
_INSTALLED = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib", "purelib", "platlib")]
_INSTALLED += [Path(sysconfig.__file__).resolve().parent, PACKAGE_FOLDER.resolve()]


def is_users_file(file: str) -> bool:
    path = Path(file).resolve()
    if {"site-packages", "dist-packages"} & {*Path(file).parts, *path.parts}:
        return False
    return not any(path.is_relative_to(root) for root in _INSTALLED)


def is_users(module_name: str | None) -> bool:
    """Say whether a loaded module is the user's own, rather than installed or part of this package."""
    if module_name is None or module_name.partition(".")[0] == "simstudy" or module_name not in sys.modules:
        return False
    file = getattr(sys.modules[module_name], "__file__", None)
    return module_name == "__main__" if file is None else is_users_file(file)


class _SourceLoader(SourceFileLoader):
    """Skips Python's cache, which misses an edit that keeps the file's size and falls in the same second."""

    source = b""

    def get_code(self, fullname: str) -> CodeType:
        self.source = self.get_data(self.path)
        return self.source_to_code(self.source, self.path)

    def is_current(self) -> bool:
        return Path(self.path).is_file() and self.get_data(self.path) == self.source


class _Finder:
    """Gives a name to the file in the latest config folder, before the user's other files but after installed ones."""

    def __init__(self) -> None:
        self.folders: list[str] = []  # all that were ever given, the latest first
        self.latest: list[str] = []
        self.appended: set[str] = set()  # those that were not on sys.path before
        self._given: set[str] = set()  # the names that it has found files for

    def _search_path(self) -> list[str]:
        return [*(folder for folder in self.latest if Path(folder) != Path.cwd()), *sys.path]

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        files = (os.path.join(folder, file) for folder in self.folders for file in (package, f"{package}.py"))
        if not any(map(os.path.exists, files)):  # every import asks, and pathlib would be slow
            return None
        usual = PathFinder.find_spec(name, path)
        if usual is None or usual.origin is None or not is_users_file(usual.origin):
            return None
        own = PathFinder.find_spec(name, self._search_path()) if path is None else usual
        if own is None or own.origin is None or not isinstance(own.loader, SourceFileLoader):
            return None
        own.loader = _SourceLoader(name, own.origin)
        self._given.add(name)
        return own

    def forget_outdated(self) -> None:
        """If a loaded file was edited or its name is now another's, unload it and all that may have imported it."""
        modules = sys.modules.copy()
        present = {path.stem for folder in self.folders for path in Path(folder).glob("*")}
        in_question = (present | self._given) & modules.keys()
        loaders = {name: inspect.getattr_static(modules[name], "__loader__", None) for name in in_question}
        ours = {name: loader for name, loader in loaders.items() if isinstance(loader, _SourceLoader)}
        outdated = {name for name, loader in ours.items() if not loader.is_current()}
        for name in (present & loaders.keys()) - {"__main__"} | ours.keys():
            spec = self.find_spec(name, getattr(sys.modules.get(name.rpartition(".")[0]), "__path__", None))
            file = getattr(loaders[name], "path", None)
            if spec and spec.origin and file and is_users(name) and Path(spec.origin).resolve() != Path(file).resolve():
                outdated.add(name)
        if not outdated:
            return
        packages = {name.partition(".")[0] for name in outdated | ours.keys()}
        for name in modules:
            if name.partition(".")[0] in packages:
                sys.modules.pop(name, None)


_FINDER = _Finder()


def look_in(folders: Iterable[str]) -> None:
    """Make the Python files in these folders importable, in place of those of the same name in earlier ones."""
    _FINDER.latest = list(folders)
    _FINDER.appended.update(folder for folder in _FINDER.latest if folder not in sys.path)
    earlier = [folder for folder in _FINDER.folders if folder in sys.path]
    _FINDER.folders = list(dict.fromkeys([*_FINDER.latest, *earlier]))
    # Worker processes inherit this order.
    sys.path[:] = [entry for entry in sys.path if entry not in _FINDER.appended]
    sys.path += [folder for folder in _FINDER.folders if folder in _FINDER.appended]
    if _FINDER.folders and _FINDER not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _FINDER)
    importlib.invalidate_caches()
    _FINDER.forget_outdated()


@contextmanager
def looking_in(folders: Iterable[str]) -> Iterator[None]:
    """Do the same for a while. A folder's copy of a file must not stand in for the user's own after that."""
    before = copy.deepcopy(vars(_FINDER)), sys.path.copy(), sys.modules.copy()
    try:
        look_in(folders)
        yield
    finally:
        state, sys.path[:], modules = before
        vars(_FINDER).update(state)
        for name in [name for name in sys.modules.copy() if name not in modules and is_users(name)]:
            del sys.modules[name]
        sys.modules.update(modules)


def latest_folders() -> list[str]:
    return _FINDER.latest
