"""Kill a study with SIGKILL at random moments, resume it each time, and compare it with an undisturbed run.

    python scripts/kill_test.py [KILLS]

Start-up would take most moments drawn evenly, so each kill waits for a sign that a phase has begun.
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import xarray as xr

import simstudy

BASE = ["+experiment=smoke", "figures=false", "theory=false"]
SMALL = ["replications=9000"]
GROWN = ["replications=20000", "n_test=[50,100]", "+quantifiers.PACC._target_=simstudy.quantifiers.PACC"]


def start(folder: Path, settings: list[str]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "simstudy", *BASE, *settings, f"output={folder}"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def finish(folder: Path, settings: list[str]) -> None:
    if start(folder, settings).wait():
        sys.exit(f"The run in {folder} failed.")


def changed(path: Path) -> Callable[[], bool]:
    def stamp() -> int | None:
        return path.stat().st_mtime_ns if path.exists() else None

    before = stamp()
    return lambda: stamp() != before


def chunks(folder: Path) -> int:
    return len(list(folder.glob("estimates.zarr/status/c.*")))


def kill_once(phase: str, folder: Path, small: Path, whole: Path, rng: random.Random) -> tuple[bool, int]:
    """Return whether the run was still going when it was killed, and how many estimates it had stored."""
    if phase in ("growth", "computing more"):
        shutil.copytree(small, folder)
    begun, longest = {
        "creation": (changed(folder / ".partial-estimates.zarr"), 0.15),
        "computing": (changed(folder / "config.yaml"), 2.0),
        "growth": (changed(folder / "estimates.zarr" / "estimate" / "zarr.json"), 0.1),
        "computing more": (changed(folder / "config.yaml"), 1.5),
        "summarising": (lambda: chunks(folder) == chunks(whole), 0.6),
    }[phase]
    process = start(folder, GROWN)
    while process.poll() is None and not begun():
        time.sleep(0.001)
    time.sleep(rng.uniform(0, longest))
    running = process.poll() is None
    process.kill()
    process.wait()
    if not (folder / "estimates.zarr").exists():
        return running, 0
    xr.open_zarr(folder / "estimates.zarr").load()  # it opens at any moment
    return running, int((simstudy.open_study(folder).estimates.status > 0).sum())


def main(kills: int) -> None:
    rng, phases = random.Random(), ["creation", "computing", "growth", "computing more", "summarising"]
    with tempfile.TemporaryDirectory() as temporary:
        small, whole = Path(temporary, "small"), Path(temporary, "whole")
        finish(small, SMALL)
        finish(whole, GROWN)
        expected, done = simstudy.open_study(whole), 0
        while done < kills:
            phase, folder = phases[done % len(phases)], Path(temporary, "killed")
            running, stored = kill_once(phase, folder, small, whole, rng)
            finish(folder, GROWN)
            resumed = simstudy.open_study(folder)
            xr.testing.assert_equal(resumed.estimates.load(), expected.estimates.load())
            xr.testing.assert_equal(resumed.summary.mse_mcse, expected.summary.mse_mcse)
            shutil.rmtree(folder)
            if running:
                done += 1
                print(
                    f"{done}: killed during {phase} with {stored:,} estimates stored; identical after resuming",
                    flush=True,
                )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
