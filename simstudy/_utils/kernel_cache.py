"""numba's cache on disk, made safe for a folder that many machines share and that may be full."""

import contextlib
import hashlib
import pickle
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

# It is told the name of each kernel that is about to be compiled, and may raise to prevent that.
before_compiling: ContextVar[Callable[[str], None] | None] = ContextVar("before_compiling", default=None)


class KernelCache(FunctionCache):
    """A cache whose faults only cost the time to compile."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _CheckedFiles(stem, self._impl.locator.get_source_stamp())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # numba would import its whole compiler here, which loading does not need
        with contextlib.suppress(Exception):
            if (compiled := self._load_overload(sig, target_context)) is not None:
                return compiled
        if notify := before_compiling.get():
            notify(self._impl.filename_base)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


class _CheckedFiles:
    """One file per key, which holds the argument types and the CPU.

    numba numbers its files in an index without a lock, so two writers can leave one's code under the other's key.
    """

    def __init__(self, stem: Path, source_stamp: Any) -> None:
        self._stem, self._source_stamp = stem, source_stamp

    def load(self, key: Any) -> Any:
        checksum, _, content = self._path(key).read_bytes().partition(b"\n")
        if checksum != _checksum(content):  # damaged machine code would crash, or give wrong numbers
            return None
        source_stamp, stored_key, code = pickle.loads(content)
        return code if (source_stamp, stored_key) == (self._source_stamp, key) else None

    def save(self, key: Any, code: Any) -> None:
        content, path = dumps((self._source_stamp, key, code)), self._path(key)
        aside = path.with_suffix(f".{uuid.uuid4().hex[:8]}")
        try:
            aside.write_bytes(_checksum(content) + b"\n" + content)
            aside.replace(path)
        finally:
            aside.unlink(missing_ok=True)

    def flush(self) -> None:
        for path in self._stem.parent.glob(f"{self._stem.name}.*.nbc"):
            path.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        return Path(f"{self._stem}.{_checksum(repr(key).encode())[:12].decode()}.nbc")


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
