"""The user's Python files behind a study's targets, and the installed packages that those name."""

import ast
import contextlib
import importlib.util
import inspect
import itertools
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec
from pathlib import Path

from simstudy._design.user_files import is_users_file

_ALWAYS_RECORDED = {"simstudy", "numpy", "scipy", "numba", "sklearn", "pandas", *sys.stdlib_module_names}


@dataclass
class PluginSources:
    files: dict[str, bytes] = field(default_factory=dict)  # by the path under which each is imported
    folders: list[str] = field(default_factory=list)  # from which they were
    packages: list[str] = field(default_factory=list)  # by the names that pip knows


def sources_of(targets: Iterable[str]) -> PluginSources:
    """Follow the imports, also those within functions. This runs none of the files."""
    found, installed = PluginSources(), set[str]()
    waiting, seen = [target.replace(":", ".") for target in targets], set()
    while waiting:
        for name in itertools.accumulate(waiting.pop().split("."), lambda package, own: f"{package}.{own}"):
            package = name.partition(".")[0]
            if name in seen or package == "simstudy":
                continue
            seen.add(name)
            if name == "__main__":  # a script cannot be imported without running its study again
                installed.update(own.partition(".")[0] for own in _modules_held_by(name))
            elif (spec := _spec_of(name)) is not None and spec.has_location and spec.origin:
                if is_users_file(spec.origin) and Path(spec.origin).is_file():
                    waiting += _add_file(found, name, Path(spec.origin))
                else:
                    installed.add(package)
    names = installed - _ALWAYS_RECORDED
    found.packages = sorted({own for name in names for own in _distributions().get(name, ())})
    return found


def _add_file(found: PluginSources, name: str, file: Path) -> list[str]:
    """Return the names of the modules that it may import."""
    packages = name.split(".") if file.stem == "__init__" else name.split(".")[:-1]
    source = found.files["/".join([*packages, file.name])] = file.read_bytes()
    if (folder := str(file.absolute().parents[len(packages)])) not in found.folders:
        found.folders.append(folder)
    return [*_imports_in(source, ".".join(packages)), *_modules_held_by(name)]


def _imports_in(source: bytes, package: str) -> Iterator[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # it is compiled, or was never imported
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)


def _modules_held_by(name: str) -> Iterator[str]:
    """Name the modules of a loaded module's values, which shows what it has imported by a computed name."""
    for value in list(getattr(sys.modules.get(name), "__dict__", {}).values()):
        if inspect.ismodule(value):
            yield value.__name__
        elif (inspect.isfunction(value) or inspect.isclass(value)) and value.__module__:
            yield value.__module__


def _spec_of(name: str) -> ModuleSpec | None:
    """``importlib.util.find_spec`` would import a module's packages."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    if "." not in name:
        return importlib.util.find_spec(name) if name.isidentifier() else None
    folders = getattr(_spec_of(name.rpartition(".")[0]), "submodule_search_locations", None) or ()
    finders = filter(None, map(pkgutil.get_importer, folders))
    return next(filter(None, (finder.find_spec(name) for finder in finders)), None)


_distributions = cache(metadata.packages_distributions)
