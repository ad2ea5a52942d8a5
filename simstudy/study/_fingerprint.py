"""A hash of a user's code, so that numbers from before and after an edit are never mixed."""

import ast
import hashlib
import importlib.util
import inspect
import re
import sys
import sysconfig
import textwrap
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from simstudy.study._source import imported_modules, names_in, normalised, read_module, statements_about

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


def _is_users_file(file: str) -> bool:
    return "site-packages" not in Path(file).parts and not any(Path(file).is_relative_to(root) for root in _INSTALLED)


def is_users(module_name: str | None) -> bool:
    """Say whether a loaded module is the user's own, rather than installed or part of this package."""
    if module_name is None or module_name.partition(".")[0] == "simstudy" or module_name not in sys.modules:
        return False
    file = getattr(sys.modules[module_name], "__file__", None)
    return module_name == "__main__" if file is None else _is_users_file(file)


def fingerprint(definition: Any) -> str:
    """Hash a function or class with the user's definitions and constants that it uses.

    Comments, docstrings, layout and the rest of its file do not count.
    """
    return hashlib.sha256("\n".join(_Walk().value(definition, root=True)).encode()).hexdigest()[:12]


def _nested(code: CodeType) -> list[CodeType]:
    codes = [code]
    for outer in codes:
        codes += filter(inspect.iscode, outer.co_consts)
    return codes


class _Walk:
    def __init__(self) -> None:
        self.seen: dict[Any, Any] = {}  # it keeps each object alive, or its id could be used again

    def _first(self, key: Any, thing: Any = None) -> bool:
        new = key not in self.seen
        self.seen[key] = thing
        return new

    def value(self, thing: Any, root: bool = False, described: bool = False) -> Iterator[str]:
        """Describe an object. `described` says that the statements that made it are in the hash already."""
        if isinstance(thing, bool | int | float | str | bytes | range | None):
            yield repr(thing)
        elif isinstance(thing, np.ndarray | np.generic):
            yield repr(thing.tolist())
        elif isinstance(thing, set | frozenset):
            yield from sorted(text for part in thing for text in self.value(part))
        elif isinstance(thing, tuple):
            for part in thing:
                yield from self.value(part, described=described)
        elif inspect.ismodule(thing) or inspect.iscode(thing) or not self._first(id(thing), thing):
            return
        elif isinstance(thing, list | dict):
            yield from self.value(tuple(thing.items() if isinstance(thing, dict) else thing), described=described)
        elif isinstance(thing, partial):
            yield from self.value(thing.func, root)
            yield from self.value((thing.args, thing.keywords))
        elif inspect.isclass(thing) and (root or is_users(thing.__module__)):
            for name, member in sorted(vars(thing).items()):
                if name in ("__init__", "__post_init__", "__call__") or not name.startswith(("__", "_abc_")):
                    yield from self.value(getattr(member, "fget", None) or getattr(member, "func", member), root)
            yield from self.value(thing.__bases__)
        elif inspect.isfunction(thing) and (root or is_users(thing.__globals__.get("__name__"))):
            yield from self._function(thing)
        elif wrapped := getattr(thing, "__wrapped__", None) or getattr(thing, "pyfunc", None):
            yield from self.value(wrapped, root)
        elif is_users(type(thing).__module__):
            yield from self.value((type(thing), getattr(thing, "__dict__", None)), described=described)
        elif not described:
            yield getattr(thing, "__name__", None) or re.sub(r" at 0x[0-9a-fA-F]+", "", repr(thing))
            yield from self.value((getattr(thing, "args", None), getattr(thing, "kwds", None)))  # a frozen distribution

    def _function(self, function: Any) -> Iterator[str]:
        codes, module = _nested(function.__code__), read_module(function.__code__.co_filename)
        names = {name for code in codes for name in code.co_names}
        try:
            tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__)))
        except (OSError, SyntaxError):  # typed at a prompt, generated, or a lambda inside a longer statement
            tree = None
        stale = module is not None and function.__code__ not in _nested(module.code)  # edited since its import
        if tree is None or stale or function.__name__ == "<lambda>":
            for code in codes:
                yield f"{code.co_code.hex()} {code.co_names}"
                yield from self.value(code.co_consts)
        else:
            yield normalised(tree)
            names |= names_in(tree)
        for node in [tree] if tree else []:
            yield from self._imports(node)
        for name in sorted(names):
            yield from self._name(function.__globals__, name, names)
        cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
        yield from self.value((function.__defaults__, function.__kwdefaults__, cells))

    def _name(self, namespace: dict[str, Any], name: str, attributes: set[str]) -> Iterator[str]:
        """Describe a global by the statements that make it and by its value."""
        if name not in namespace or name.startswith("__"):
            return
        thing = namespace[name]
        if inspect.ismodule(thing):
            if is_users(thing.__name__) and self._first((thing.__name__, *sorted(attributes))):
                for attribute in sorted(attributes):
                    yield from self._name(vars(thing), attribute, attributes)
            yield thing.__name__
        elif self._first((id(namespace), name), namespace):
            module = read_module(namespace.get("__file__"))
            statements = statements_about(module.tree, name) if module else []
            for statement in statements:
                yield normalised(statement)
                for inner in sorted(names_in(statement)):
                    yield from self._name(namespace, inner, names_in(statement))
            yield from self.value(thing, described=bool(statements))
            for source in (s.module for s in statements if isinstance(s, ast.ImportFrom) and is_users(s.module)):
                yield from self._name(vars(sys.modules[str(source)]), _original(statements, name), attributes)

    def _imports(self, tree: ast.AST) -> Iterator[str]:
        """Describe whole the user's files that a function imports only when it runs."""
        for name in imported_modules(tree):
            try:
                file = getattr(importlib.util.find_spec(name), "origin", None)
            except (ImportError, ValueError):
                continue
            if file and not name.startswith("simstudy") and _is_users_file(file) and self._first(file):
                for module in filter(None, [read_module(file)]):
                    yield normalised(module.tree)
                    yield from self._imports(module.tree)


def _original(statements: list[ast.stmt], name: str) -> str:
    """Return a name as it is called in the module that it was imported from."""
    return next((s.names[0].name for s in statements if isinstance(s, ast.ImportFrom)), name)
