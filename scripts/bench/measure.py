"""Timing a command, and the NumPy yardstick that its time is divided by."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import simstudy
from simstudy._cli.runs import runs_of
from simstudy._utils.rounding import positives

RELEASE = "307d52b"
BARE = ("figures=false", "theory=false")
_AS_USERS_HAVE_IT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
_ROWS = 100  # replications drawn at a time, which keeps the yardstick in cache


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def cost(*arguments: str, module: str = "simstudy", env: dict[str, str] | None = None) -> Cost:
    """Run a whole command in an empty folder."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        command = [sys.executable, "-m", module, *arguments]
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env=_AS_USERS_HAVE_IT | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode, wall = status, time.perf_counter() - started
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()[-2000:]}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


@cache
def release() -> dict[str, str]:
    """Write the release's files into a folder, and return the variables with which a command runs those."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    archive = subprocess.run(
        ["git", "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True, check=True
    )
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return {"PYTHONPATH": folder}


def beside_release(*arguments: str, module: str = "simstudy", turns: int = 3, cold: bool = False) -> tuple[Cost, Cost]:
    """Return the median costs of the checkout and of the release, which take turns. `cold` has nothing compiled."""

    def one(env: dict[str, str]) -> Cost:
        with tempfile.TemporaryDirectory() as cache:
            return cost(*arguments, module=module, env=env | ({"NUMBA_CACHE_DIR": cache} if cold else {}))

    ours, theirs = np.median([[one({}), one(release())] for _ in range(turns)], axis=0)
    return Cost(*ours), Cost(*theirs)


@cache
def study_cost(*arguments: str) -> Cost:
    cost(*arguments, "replications=3", *BARE)  # compiles what this study needs
    return cost(*arguments)


def forecast_seconds(*arguments: str) -> float:
    """Return the time that ``dry_run=true`` prints."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "simstudy", *arguments, "dry_run=true"]
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    number, unit = printed.partition("roughly")[2].split()[:2]
    return float(number.replace(",", "")) * {"second": 1, "minute": 60, "hour": 3600}[unit.removesuffix("s")]


def run_seconds(*arguments: str) -> float:
    """Return the CPU seconds of a study that runs in this process, without figures or theory."""
    settings = {key.lstrip("+"): yaml.safe_load(value) for key, value in (own.split("=") for own in arguments)}
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        simstudy.run_study(**settings, output=folder, figures=False, theory=False, progress=False)
        return time.process_time() - started


def _draw(rng: np.random.Generator, family: str, p: dict[str, float], size: tuple[int, int]) -> np.ndarray:
    if family == "Beta":
        return rng.beta(p["a"], p["b"], size)
    if family == "Normal":
        return rng.normal(p["mean"], p["sd"], size)
    delta = p["shape"] / np.hypot(1, p["shape"])
    scale = p["sd"] / np.sqrt(1 - 2 * delta**2 / np.pi)
    location = p["mean"] - scale * delta * np.sqrt(2 / np.pi)
    return np.abs(rng.normal(0, scale, size)) * delta + rng.normal(location, scale * np.sqrt(1 - delta**2), size)


@cache
def yardstick(*arguments: str) -> float:
    """Return the CPU seconds that NumPy takes to draw and sort every score of a study, with no quantifier."""
    design, rng = runs_of(arguments).requests[0].design, np.random.default_rng(0)
    scenario = design.scenario
    family, started = scenario.spec("pos").name, time.process_time()
    for cell in design.grid.cells_over(list(design.grid)):
        pos, neg = (dict(scenario.arguments(side, cell)) for side in ("pos", "neg"))
        n_pos, k = positives(cell["val_prevalence"], cell["n_val"]), positives(cell["prevalence"], cell["n_test"])
        for first in range(0, design.replications, _ROWS):
            rows = min(_ROWS, design.replications - first)
            _draw(rng, family, pos, (rows, n_pos)).sort()
            _draw(rng, family, neg, (rows, cell["n_val"] - n_pos)).sort()
            np.hstack([_draw(rng, family, pos, (rows, k)), _draw(rng, family, neg, (rows, cell["n_test"] - k))]).sort()
    return time.process_time() - started


def scikit_learn_seconds(*arguments: str) -> float:
    """Return the CPU seconds of a study's seeded fits and predictions: a validation set, and a test pool per size."""
    design, rng = runs_of(arguments).requests[0].design, np.random.default_rng(0)
    features, labels = design.scenario.items
    predicted = [*design.grid["n_val"], *(2 * size for size in design.grid["n_test"])]
    seconds = 0.0
    with threadpool_limits(1):
        for n_train in design.grid["n_train"] * design.replications:
            training = np.concatenate([rng.choice(np.flatnonzero(labels == own), n_train // 2) for own in (0, 1)])
            x, y = features[training], labels[training].astype(int)
            unseen = [features[rng.integers(len(labels), size=size)] for size in predicted]
            seeded = clone(design.scenario.classifier).set_params(random_state=int(rng.integers(2**31)))
            started = time.process_time()
            fitted = clone(seeded).fit(x, y)
            for rows in unseen:
                fitted.predict_proba(rows)
            seconds += time.process_time() - started
    return seconds
