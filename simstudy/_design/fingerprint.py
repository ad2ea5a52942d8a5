"""A hash of a user's code. It names the default folder, and shows edits that move few or random estimates.

It cannot prove that code is the same: the engine's `recheck` tries the behaviour.

The hash covers a function with the user's functions and values that it names. Comments, layout and unrelated code do
not count, nor does what the function changes itself by running. A value that differs at each start, such as the time,
does.
"""

import array
import bisect
import contextlib
import dis
import hashlib
import inspect
import operator
import platform
import re
import sys
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np

from simstudy._design.user_files import is_users
from simstudy._utils.citations import Description

# Compiled code has no comments or layout, but differs between Pythons. Raise the v when `_described` changes.
_SCHEME = f"py{platform.python_version()}v2-"
_SHOWN_WHOLE = Number | str | bytes | bytearray | array.array | range | timedelta | None  # by their repr
_GETTERS = operator.itemgetter | operator.attrgetter | operator.methodcaller
_INNER_FUNCTIONS = ("__wrapped__", "fget", "func", "pyfunc")  # of decorators, properties and np.vectorize
_SPECIAL_METHODS = ("__init__", "__post_init__", "__call__")
_BEFORE_RUN: dict[str, str] = {}  # from the hash that a plug-in had after a run in this process


def fingerprint(definition: Any) -> str:
    """Hash a function or class with the user's definitions and constants that it names."""
    text = "\n".join(_described(definition, {}, root=True))
    digest = _SCHEME + hashlib.sha256(text.encode()).hexdigest()[:12]
    return _BEFORE_RUN.get(digest, digest)


def note_run(definition: Any, before: str) -> None:
    """Keep what a plug-in changes by running, such as a counter or a cache, from counting as an edit."""
    _BEFORE_RUN[fingerprint(definition)] = before


def made_otherwise(revision: str) -> bool:
    """Say whether a stored hash of code is from another Python or an earlier scheme, and so cannot be compared."""
    return bool(re.fullmatch(r"(py[^-]+-)?[0-9a-f]{12}", revision)) and not revision.startswith(_SCHEME)


def _described(thing: Any, seen: dict[int, Any], root: bool = False) -> Iterator[str]:
    """`seen` keeps each object alive, or its id could be used again. The `root` counts even if it is installed."""
    if isinstance(thing, _SHOWN_WHOLE):
        yield repr(thing)
    elif isinstance(thing, slice | re.Pattern | _GETTERS):  # from Python 3.14 on, the slice of x[10:] is a constant
        yield from _described((type(thing), _arguments_of(thing)), seen)
    elif isinstance(thing, np.ndarray | np.generic):
        yield repr(thing.tolist())
    elif isinstance(thing, set | frozenset):
        yield from sorted(text for part in thing for text in _described(part, seen))
    elif isinstance(thing, tuple):
        yield f"{len(thing)} parts"
        for part in thing:
            yield from _described(part, seen)
    elif id(thing) not in seen:
        seen[id(thing)] = thing
        yield from _described_once(thing, seen, root)


def _arguments_of(thing: Any) -> Any:
    return (thing.pattern, thing.flags) if isinstance(thing, re.Pattern) else thing.__reduce__()


def _described_once(thing: Any, seen: dict[int, Any], root: bool) -> Iterator[str]:
    if isinstance(thing, list | dict):
        yield from _described(tuple(thing.items() if isinstance(thing, dict) else thing), seen)
    elif isinstance(thing, partial):
        yield from _described(thing.func, seen, root)
        yield from _described((thing.args, thing.keywords), seen)
    elif inspect.ismethod(thing):
        yield from _described(thing.__func__, seen, root)
        yield from _described(thing.__self__, seen)
    elif inspect.iscode(thing):
        yield from _described(tuple(_instructions(thing)), seen)
    elif inspect.isfunction(thing) and (root or is_users(thing.__globals__.get("__name__"))):
        yield from _described((thing.__code__, thing.__defaults__, thing.__kwdefaults__, *_used_by(thing)), seen)
    elif inspect.isclass(thing) and (root or is_users(thing.__module__)):
        for name, member in sorted(vars(thing).items()):
            is_own = name in _SPECIAL_METHODS or not name.startswith(("__", "_abc_"))
            if is_own and not isinstance(member, Description):  # which decides no number
                yield from _described(member, seen, root)
        yield from _described(thing.__bases__, seen)
    elif inspect.ismodule(thing) or inspect.isclass(thing):
        yield thing.__name__
    elif isinstance(thing, SimpleNamespace) or is_users(type(thing).__module__):
        yield from _described((type(thing), getattr(thing, "__dict__", None)), seen)
    elif inner := next((name for name in _INNER_FUNCTIONS if callable(getattr(thing, name, None))), None):
        yield from _described(getattr(thing, inner), seen, root)
    else:
        yield _name_of(thing)
        if hasattr(thing, "kwds"):  # a frozen distribution
            yield from _described((getattr(thing, "args", None), thing.kwds), seen)


def _name_of(thing: Any) -> str:
    """Leave out what differs from run to run: addresses, folders, and the state of locks, logs and the like."""
    if isinstance(thing, PurePath):
        return thing.name
    if name := getattr(thing, "__name__", None):
        return str(name)
    standard = type(thing).__module__.partition(".")[0] in sys.stdlib_module_names
    return type(thing).__name__ if standard else re.sub(r" at 0x[0-9a-fA-F]+", "", repr(thing))


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Yield each operation and its argument, without the padding that line breaks and docstrings bring."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]
    for step in steps:
        if step.opcode in dis.hasjrel:
            yield step.opname, bisect.bisect_left(offsets, step.argval)
        elif step.opcode in dis.hasconst:
            yield step.opname, code.co_consts[step.arg or 0]
        else:
            yield step.opname, step.argval


def _used_by(function: Any) -> Iterator[Any]:
    """Yield what a function closes over, and what it names in its own module and in the user's others."""
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # not yet assigned
            yield cell.cell_contents
    codes = [function.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    steps = [step for code in codes for step in dis.get_instructions(code) if step.opcode in dis.hasname]
    names = [step.argval for step in steps if not step.argval.startswith("__")]
    loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    named = [function.__globals__[name] for name in names if name in loaded and name in function.__globals__]
    yield from named
    for module in (thing for thing in named if inspect.ismodule(thing) and is_users(thing.__name__)):
        yield from (vars(module)[name] for name in names if name in vars(module))
