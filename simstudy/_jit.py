"""How hot loops are compiled: without the GIL, and cached where a stale copy cannot be picked up."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from simstudy._version import source_digest

_njit: Any = numba.njit
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return _njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, fastmath=False, **_OPTIONS)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a few lines into each caller, which spares the reference counting of array arguments."""
    return _njit(function, inline="always", **_OPTIONS)


def summing(function: Callable[..., Any]) -> Any:
    """Compile a helper whose sums may be reordered, so that they vectorise.

    The order then follows from the length of the row alone, so a row's result is the same in any batch.
    """
    flags = {"reassoc", "contract"}
    return _njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, fastmath=flags, **_OPTIONS)


def _cache_folder() -> Path:
    config: Any = numba.config
    return Path(config.CACHE_DIR or Path(__file__).with_name("__pycache__"), f"kernels-{source_digest('_jit')}")


def first_run() -> bool:
    return _cache_folder().exists() and not any(_cache_folder().rglob("*.nbi"))


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compiled = _njit(function, no_cfunc_wrapper=True, **_OPTIONS)
    # numba only watches the kernel's own file, so the folder is named after all compiled source.
    config: Any = numba.config
    configured = config.CACHE_DIR
    config.CACHE_DIR = str(_cache_folder())
    try:
        with contextlib.suppress(RuntimeError):  # nowhere to write: compile on every run
            compiled.enable_caching()
    finally:
        config.CACHE_DIR = configured
    return compiled
