"""Kill drivers, workers and parts with SIGKILL at random moments, and compare with an undisturbed run.

    python scripts/kill_test.py [KILLS]

After each kill, all that the folder held must still be there, and all that it holds must be right. A study is killed
again and again, and then finished. Start-up would take most moments drawn evenly, so each kill waits for a sign that
a phase has begun. The workers of a killed driver live on, and may still be computing when the next driver starts.
"""

import itertools
import random
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import xarray as xr
from bench.own_cluster import OwnCluster

import simstudy
from simstudy._store.folder import cube_of

BASE = ["+experiment=smoke", "figures=false", "theory=false"]
SMALL = ["replications=9000", "prevalence=0.5", "n_test=50"]
GROWN = ["replications=60000", "prevalence=[0.1,0.5,0.9]", "n_test=[50,100]"]
GROWN += ["+quantifiers.PACC._target_=simstudy.quantifiers.PACC"]
PARTS = 3
KILLS_IN_A_ROW = 4
_rng = random.Random()
Process = subprocess.Popen[bytes]


def start(folder: Path, settings: list[str]) -> Process:
    command = [sys.executable, "-m", "simstudy", *BASE, *settings, f"output={folder}"]
    with folder.with_name("log").open("a") as log:
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)


def check_ends_well(process: Process, folder: Path) -> None:
    if process.wait():
        sys.exit(f"{process.args!r} failed:\n{folder.with_name('log').read_text(encoding='utf-8')[-2000:]}")


def changed(path: Path) -> Callable[[], bool]:
    def stamp() -> int | None:
        try:
            return path.stat().st_mtime_ns
        except FileNotFoundError:
            return None

    before = stamp()
    return lambda: stamp() != before


def still_runs_after(process: Process, begun: Callable[[], bool], longest: float) -> bool:
    while process.poll() is None and not begun():
        time.sleep(0.001)
    time.sleep(_rng.uniform(0, longest))
    return process.poll() is None


class Trial:
    """One folder. Each method yields what it has just killed, and leaves the study for `finish`."""

    def __init__(self, folder: Path, expected: simstudy.Study, small: Path, cluster: OwnCluster) -> None:
        self.folder, self._expected, self._small, self._cluster = folder, expected, small, cluster
        self._remote = [*GROWN, "cluster=remote", f"cluster.address={cluster.address}"]
        self._held: xr.DataArray | None = None

    def _storing(self) -> Callable[[], bool]:
        return changed(self.folder / "estimates.zarr" / "status")

    def _kill(self, what: str, settings: list[str], begun: Callable[[], bool], longest: float) -> Iterator[str]:
        process = start(self.folder, settings)
        if still_runs_after(process, begun, longest):
            process.kill()
            process.wait()
            yield what
        else:
            check_ends_well(process, self.folder)

    def new_study(self) -> Iterator[str]:
        yield from self._kill("a driver, creating", GROWN, changed(self.folder / ".partial-estimates.zarr"), 0.1)
        for _ in range(KILLS_IN_A_ROW - 2):
            yield from self._kill("a driver, computing", GROWN, changed(self.folder / "config.yaml"), 1.5)
        last = len(list(self._expected.folder.glob("estimates.zarr/status/c.*")))

        def has_all_chunks() -> bool:
            return len(list(self.folder.glob("estimates.zarr/status/c.*"))) == last

        yield from self._kill("a driver, summarising", GROWN, has_all_chunks, 0.6)

    def grown_study(self) -> Iterator[str]:
        shutil.copytree(self._small, self.folder)
        self.check()
        resizing = changed(self.folder / "estimates.zarr" / "estimate" / "zarr.json")
        yield from self._kill("a driver, growing", GROWN, resizing, 0.05)
        copy = self.folder / ".partial-estimates.zarr"
        yield from self._kill("a driver, rechunking", GROWN, changed(copy), 0.15)
        for _ in range(KILLS_IN_A_ROW - 2):
            yield from self._kill("a driver, computing", GROWN, changed(self.folder / "config.yaml"), 1.2)

    def remote_drivers(self) -> Iterator[str]:
        for _ in range(KILLS_IN_A_ROW):
            yield from self._kill("a driver of remote workers", self._remote, changed(self.folder / "config.yaml"), 2)

    def workers(self) -> Iterator[str]:
        process = start(self.folder, self._remote)
        for _ in range(KILLS_IN_A_ROW):
            if still_runs_after(process, self._storing(), 0.3):
                self._cluster.replace(_rng.choice(self._cluster.workers))
                yield "a worker"
        check_ends_well(process, self.folder)

    def parts(self) -> Iterator[str]:
        def start_part(part: int) -> Process:
            return start(self.folder, [*GROWN, f"parts={PARTS}", f"part={part}", "cluster.workers=1"])

        jobs = [start_part(part) for part in range(PARTS)]
        for number in range(KILLS_IN_A_ROW):
            running = [part for part in range(PARTS) if jobs[part].poll() is None] or [0]
            part = _rng.choice(running)
            begun = self._storing() if number else changed(self.folder / ".gate.lock")
            if still_runs_after(jobs[part], begun, 0.4):
                jobs[part].kill()
                jobs[part].wait()
                jobs[part] = start_part(part)
                yield "a part"
        for job in jobs:
            check_ends_well(job, self.folder)
        if self.check() < self._expected.estimates.status.size:
            sys.exit("All parts have ended well, but estimates are missing.")

    def check(self) -> int:
        """Compare what is stored with the undisturbed run and with the last look, and return how much it is."""
        if not cube_of(self.folder).exists():
            if self._held is not None:
                sys.exit("The whole store was lost.")
            return 0
        with warnings.catch_warnings(action="ignore"):  # its metadata may not be consolidated yet
            xr.open_zarr(cube_of(self.folder)).load()  # it opens at any moment
        found = simstudy.open_study(self.folder).estimates
        held = found.status.load() > 0  # before the estimates, as others may be storing more
        right = self._expected.estimates.sel({dim: found[dim].values for dim in found.dims})
        for name in ("estimate", "status"):
            np.testing.assert_array_equal(found[name].values[held], right[name].values[held])
        if self._held is not None and (self._held & ~held.reindex_like(self._held, fill_value=False)).any():
            sys.exit("Stored estimates were lost.")
        self._held = held
        return int(held.sum())

    def finish(self) -> None:
        check_ends_well(start(self.folder, GROWN), self.folder)
        resumed = simstudy.open_study(self.folder)
        xr.testing.assert_equal(resumed.estimates.load(), self._expected.estimates)
        xr.testing.assert_allclose(resumed.summary, self._expected.summary, rtol=1e-12, atol=0)
        left = [path for path in self.folder.glob(".*") if path.is_dir()] + list(self.folder.rglob("*partial*"))
        if left:
            sys.exit(f"The folder still holds {left}.")
        shutil.rmtree(self.folder)


def main(kills: int) -> None:
    with ExitStack() as stack:
        temporary = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        small, whole = temporary / "small", temporary / "whole"
        for folder, settings in ((small, SMALL), (whole, GROWN)):
            check_ends_well(start(folder, settings), folder)
        expected, done = simstudy.open_study(whole), Counter[str]()
        expected.estimates.load()
        cluster = stack.enter_context(OwnCluster(2))
        ways = [Trial.parts, Trial.workers, Trial.grown_study, Trial.remote_drivers, Trial.new_study]
        for way in itertools.takewhile(lambda _: done.total() < kills, itertools.cycle(ways)):
            trial = Trial(temporary / "killed", expected, small, cluster)
            for victim in way(trial):
                done[victim] += 1
                print(f"{done.total()}: killed {victim}; {trial.check():,} estimates stored, all right", flush=True)
            trial.finish()
            print("Identical after resuming.", flush=True)
        print(*(f"{count} times {victim}" for victim, count in done.most_common()), sep="\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
