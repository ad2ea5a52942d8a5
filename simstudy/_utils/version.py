"""The release number, and a digest of the source for telling two builds of one release apart."""

import hashlib
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

__version__ = "0.2.0"
PACKAGE_FOLDER = Path(sys.modules["simstudy"].__path__[0])


def source_texts() -> dict[Path, str]:
    """Return the text of each of the package's Python files."""
    paths = [path for path in PACKAGE_FOLDER.rglob("*.py") if path.parent != PACKAGE_FOLDER / "conf"]
    return {path: path.read_text(encoding="utf-8") for path in paths}


def digest_of(texts: Iterable[str]) -> str:
    return hashlib.sha256("".join(sorted(texts)).encode()).hexdigest()[:10]


@cache
def source_digest() -> str:
    """Return a short hash of all the package's source."""
    return digest_of(source_texts().values())
