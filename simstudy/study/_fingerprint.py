"""A hash of a user's code, so that numbers from before and after an edit are never mixed."""

import ast
import hashlib
import inspect
import pickle
import sys
import sysconfig
import textwrap
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


def is_users(module_name: str | None) -> bool:
    """Say whether a module is the user's own, rather than installed or part of this package."""
    if module_name is None or module_name.partition(".")[0] == "simstudy" or module_name not in sys.modules:
        return False
    file = getattr(sys.modules[module_name], "__file__", None)
    if file is None:
        return module_name == "__main__"
    return "site-packages" not in Path(file).parts and not any(Path(file).is_relative_to(root) for root in _INSTALLED)


def fingerprint(definition: Any) -> str:
    """Hash a function or class with the user's definitions and constants that it uses.

    Comments, docstrings, layout and the rest of its file do not count.
    """
    return hashlib.sha256("\n".join(_texts(definition, set(), root=True)).encode()).hexdigest()[:12]


def _texts(thing: Any, seen: set[int], root: bool = False) -> Iterator[str]:
    if isinstance(thing, bool | int | float | str | bytes | None):
        yield repr(thing)
    elif isinstance(thing, np.ndarray | np.generic):
        yield repr(thing.tolist())
    elif id(thing) not in seen:
        seen.add(id(thing))
        if isinstance(thing, tuple | list | dict):
            for part in [*thing, *thing.values()] if isinstance(thing, dict) else thing:
                yield from _texts(part, seen)
        elif isinstance(thing, partial):
            for part in (thing.func, thing.args, thing.keywords):
                yield from _texts(part, seen, root)
        elif inspect.isclass(thing):
            if root or is_users(thing.__module__):
                for name, member in sorted(vars(thing).items()):
                    if name in ("__init__", "__post_init__", "__call__") or not name.startswith("__"):
                        yield from _texts(getattr(member, "fget", None) or getattr(member, "func", member), seen, root)
                for parent in thing.__bases__:
                    yield from _texts(parent, seen)
        elif inspect.isfunction(function := inspect.unwrap(thing) if callable(thing) else None):
            if root or is_users(function.__module__):
                yield from _function_texts(function, seen)
        elif not inspect.ismodule(thing) and is_users(type(thing).__module__):
            yield from _texts(type(thing), seen)
            yield from _texts(getattr(thing, "__dict__", None), seen)


def _function_texts(function: Any, seen: set[int]) -> Iterator[str]:
    codes = [function.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    names = sorted({name for code in codes for name in code.co_names})
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, SyntaxError):  # typed at a prompt, generated, or a lambda inside a longer statement
        for code in codes:
            yield pickle.dumps((code.co_code, code.co_names)).hex()
            yield from _texts(code.co_consts, seen)
    else:
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) is not None:
                node.body = node.body[1:]
        yield ast.unparse(tree)
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [module for module in used if inspect.ismodule(module) and is_users(module.__name__)]
    used += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    used += [
        function.__defaults__,
        function.__kwdefaults__,
        *(cell.cell_contents for cell in function.__closure__ or ()),
    ]
    for part in used:
        yield from _texts(part, seen)
