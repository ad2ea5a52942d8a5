"""The release number, and a digest of the source for telling two builds of one release apart."""

import hashlib
from functools import cache
from pathlib import Path

__version__ = "0.1.0"


@cache
def source_digest(containing: str = "") -> str:
    """Return a short hash of the package's Python files that contain a text."""
    root = Path(__file__).parent
    paths = [path for path in root.rglob("*.py") if path.parent.name != "conf"]
    texts = sorted(path.read_text(encoding="utf-8") for path in paths)
    return hashlib.sha256("".join(text for text in texts if containing in text).encode()).hexdigest()[:10]
