"""The variables of loaded modules, by which a fresh process can be told to differ from this one.

A script may have changed a setting or replaced a function, in a library or in a module of its own. A fresh process
imports those anew, and could then give other numbers.
"""

import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

from simstudy._design.fingerprint import fingerprint
from simstudy._design.user_files import is_users

State = dict[str, dict[str, Any]]  # by module and name
# These decide no estimate, and note much about the process that they run in.
_PLUMBING = (
    *("simstudy", "dask", "distributed", "zarr", "numcodecs", "numba", "llvmlite", "numpy.f2py", "pydantic"),
    *("joblib", "psutil", "importlib_metadata", "fsspec", "coverage", "pytest", "_pytest", "__main__", "__mp_main__"),
    *("matplotlib", "fontTools", "PIL", "xarray", "tqdm", "colorama", "pandas.core.config_init"),
    *("click", "hydra", "omegaconf", "filelock", "h5py", "pyarrow", "tornado", "cloudpickle"),
    *sys.stdlib_module_names - {"math", "statistics"},
)
_OF_PLUMBING = tuple(f"{name}." for name in _PLUMBING)
_PLAIN = (bool, int, float, str, type(None))
_MOST_ITEMS = 100


def state_of(modules: Iterable[str]) -> State:
    loaded = [name for name in modules if name in sys.modules]
    return {name: _variables(name) for name in loaded if not f"{name}.".startswith(_OF_PLUMBING)}


def differences(theirs: State) -> list[str]:
    """Name the variables that have another value here. Libraries add some on first use, so both must have them."""
    return [
        f"{module}.{name}" if name else f"a variable of {module}"
        for module, ours in state_of(theirs).items()
        for name in ours.keys() & theirs[module].keys()
        if ours[name] != theirs[module][name]
    ]


def _variables(module: str) -> dict[str, Any]:
    variables = dict(getattr(sys.modules[module], "__dict__", {}))
    variables = {name: own for name, own in variables.items() if not name.startswith("__")}
    if is_users(module):
        return {"": fingerprint({name: own for name, own in variables.items() if not isinstance(own, ModuleType)})}
    sketches = {}
    for name, value in variables.items():
        if "._" in module and type(value) in (str, list, tuple, dict):  # a registry, or what a loop has left behind
            continue
        if name.startswith("_"):  # perhaps a cache, which is None until its first use
            sketches[name] = _sketch(value) if type(value) in (*_PLAIN, FunctionType) else _sketch(None)
        elif issubclass(type(value), type) and vars(value).get("__module__") == module:
            members = dict(vars(value)).items()
            sketches |= {f"{name}.{own}": _sketch(member) for own, member in members if not own.startswith("_")}
        elif type(value) in (list, tuple) and len(value) <= _MOST_ITEMS:
            sketches[name] = [_sketch(own) for own in value]
        elif type(value) is dict and len(value) <= _MOST_ITEMS:
            sketches[name] = {key: _sketch(own) for key, own in value.copy().items() if type(key) is str}
        else:
            sketches[name] = _sketch(value)
    return sketches


def _sketch(value: Any) -> Any:
    """Describe a plain value in full, a function by where it was written, and anything else by its type."""
    if type(value) is FunctionType:
        return value.__code__.co_name, value.__globals__.get("__name__")
    return repr(value) if type(value) in _PLAIN else type(value).__name__
