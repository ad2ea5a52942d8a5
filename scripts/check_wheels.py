"""Check that installing simstudy needs no compiler on macOS, Windows or Linux. It needs uv, of the extra "dev".

pip takes the newest version of a package, even if it then has to build it. So the newest versions must be those that
an install from wheels alone would get.
"""

import os
import subprocess
import sys
from pathlib import Path

PYTHONS = {
    "aarch64-apple-darwin": ("3.11", "3.14"),
    "x86_64-apple-darwin": ("3.11", "3.13"),  # its last numba is older than Python 3.14
    "x86_64-pc-windows-msvc": ("3.11", "3.14"),
    "x86_64-manylinux_2_28": ("3.11", "3.14"),
}
PLAIN_PYTHON = "antlr4-python3-runtime"  # Hydra's parser has no wheel, and needs no compiler either


def resolved(platform: str, python: str, *options: str) -> set[str]:
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--extra=test", "--system-certs"]
    command += [
        "--quiet",
        "--no-header",
        "--no-annotate",
        f"--python-platform={platform}",
        f"--python-version={python}",
    ]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    done = subprocess.run(
        [*command, *options], cwd=Path(__file__).parents[1], env=environment, stdout=subprocess.PIPE, text=True
    )
    if done.returncode:
        sys.exit(f"The dependencies cannot be resolved for Python {python} on {platform}.")
    return set(done.stdout.split())


def main() -> int:
    status = 0
    for platform, pythons in PYTHONS.items():
        for python in pythons:
            newest = resolved(platform, python)
            built = newest - resolved(platform, python, "--only-binary=:all:", f"--no-binary={PLAIN_PYTHON}")
            verdict = (
                f"builds {', '.join(sorted(built))} from source" if built else f"{len(newest)} packages, all ready"
            )
            print(f"Python {python} on {platform}: {verdict}")
            status |= bool(built)
    return status


if __name__ == "__main__":
    sys.exit(main())
