"""How hot loops are compiled: without the GIL, and cached where a stale copy cannot be picked up."""

import contextlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

from simstudy._utils.kernel_cache import KernelCache
from simstudy._utils.version import PACKAGE_FOLDER, digest_of, source_texts

_njit: Any = numba.njit
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return _for_kernels(function, fastmath=False)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a few lines that go into each caller, which spares a call and the counting of references."""
    return _for_kernels(function, fastmath=False, forceinline=True)


def summing(function: Callable[..., Any]) -> Any:
    """Compile a helper whose sums may be reordered, so that they vectorise.

    The order then follows from the length of the row alone, so a row's result is the same in any batch.
    It must not use ``**``: numba compiles that once per process, with the flags of its first user, so the last bits of
    other kernels would depend on what ran first.
    """
    return _for_kernels(function, fastmath={"reassoc", "contract"})


def _for_kernels(function: Callable[..., Any], **options: Any) -> Any:
    """numba would compile the function again for each constant that it is called with, such as 0 or 1."""
    compiled = _njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options, **_OPTIONS)
    template_for = compiled.get_call_template
    compiled.get_call_template = lambda given, named: template_for(tuple(map(numba.types.unliteral, given)), named)
    return compiled


def compiled_sources() -> dict[Path, str]:
    """Return the files that compiled code comes from: this one, and those that import from it."""
    texts = source_texts()
    return {path: text for path, text in texts.items() if path == Path(__file__) or f"from {__name__} " in text}


@cache
def _cache_folder() -> Path | None:
    """numba only watches a kernel's own file, so the folder is named after all compiled source.

    It is named after numba's version too, as one version cannot load another's code.
    It must be writable, or numba would fall back on one without that name.
    """
    config: Any = numba.config
    users = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "simstudy")
    name = f"kernels-{digest_of(compiled_sources().values())}-{numba.__version__}"
    for parent in filter(None, (config.CACHE_DIR, PACKAGE_FOLDER / "__pycache__", users)):
        folder = Path(parent, name)
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the machine code on disk if there is a place for it."""
    compiled, folder = _njit(function, no_cfunc_wrapper=True, **_OPTIONS), _cache_folder()
    if folder is None:
        return compiled
    config: Any = numba.config
    configured, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        with contextlib.suppress(RuntimeError):  # it found no place after all
            compiled._cache = KernelCache(function)
    finally:
        config.CACHE_DIR = configured
    if not Path(compiled.stats.cache_path or folder).is_relative_to(folder):  # as when another user owns a subfolder
        return _njit(function, no_cfunc_wrapper=True, **_OPTIONS)
    return compiled
