"""Which simstudy this is: its release, its commit and a digest of its source, and the packages that it runs on."""

import contextlib
import hashlib
import json
import platform
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

__version__ = "0.2.0"
PACKAGE_FOLDER = Path(sys.modules["simstudy"].__path__[0])
_BUILT_IN_CONFIG = PACKAGE_FOLDER / "conf" / "config.yaml"
_BEHIND_NUMBERS = ("numpy", "scipy", "numba", "scikit-learn", "pandas", "dask", "xarray", "zarr")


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


@cache
def commit() -> str | None:
    """Return the commit of a checkout, with "-dirty" if it is edited, or the one that pip took from a git URL."""
    from importlib import metadata

    checkout = PACKAGE_FOLDER.parent
    with contextlib.suppress(OSError, subprocess.SubprocessError, metadata.PackageNotFoundError, KeyError):
        # Both tests, or it could be the repository of a user who keeps a copy of the package.
        if (checkout / ".git").exists() and (checkout / "conf" / "config.yaml").samefile(_BUILT_IN_CONFIG):
            command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.strip()
        installed = metadata.distribution("simstudy")
        if PACKAGE_FOLDER.samefile(str(installed.locate_file("simstudy"))):
            return json.loads(installed.read_text("direct_url.json") or "{}")["vcs_info"]["commit_id"]
    return None


def package_versions(further: Iterable[str] = ()) -> dict[str, str]:
    """Return the versions of simstudy, Python, the packages behind every study, and some `further` ones."""
    versions = {name: _version_of(name) for name in (*_BEHIND_NUMBERS, *further)}
    return {"simstudy": __version__, "python": platform.python_version(), **versions}


@cache
def _version_of(package: str) -> str:
    from importlib import metadata

    return metadata.version(package)
