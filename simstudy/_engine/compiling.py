"""Compiling the kernels that some work will need, before it starts and on all cores.

A *rehearsal* is a tiny piece of the work, on made-up scores. Every process goes through all rehearsals, and compiles
the kernels that it meets. If another process is already compiling one, it goes on to the next rehearsal, and later
loads that kernel from the cache. A kernel that no rehearsal meets is compiled when it is first used.
"""

import contextlib
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from simstudy._design.specs import Spec
from simstudy._engine import child_process
from simstudy._engine.child_process import Children
from simstudy._utils.kernel_cache import before_compiling
from simstudy._utils.progress import progress_bar
from simstudy.families import Beta
from simstudy.multiclass._posterior_batch import PosteriorBatch, labelled_from
from simstudy.quantifiers import Quantifier
from simstudy.quantifiers._batch import AnyBatch, Batch, Validation
from simstudy.quantifiers._common.intervals import IntervalSettings
from simstudy.quantifiers._runner import Runner

Rehearsal = Callable[[], object]
_MOST_CORES = 6  # the kernels of one method are found one after another, so more would only wait
_POLL_SECONDS = 0.05
_ITEMS, _RESAMPLES = 60, 20


class _PostponedError(BaseException):
    """A kernel is not to be compiled here and now. No handler of a quantifier's errors may catch this."""


def compile_ahead(
    rehearsals: Sequence[Rehearsal], cores: int, progress: bool, later_imports: Iterable[str] = ()
) -> None:
    """If there is anything to compile, the `later_imports` are loaded meanwhile, when no core need be idle for them."""
    missing = [rehearsal for rehearsal in rehearsals if not _completes(rehearsal, _postpone)]
    if not missing:
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as claims:
        job = partial(_work_through, missing[::-1])  # from the other end, so that they seldom meet
        children, count = Children(), min(cores, _MOST_CORES, len(missing)) - 1
        try:
            children.start(job, count, child_process.FORKS, lambda child: child(claims))
            with progress_bar("Compiling", len(missing), progress, tells_time_left=False) as bar:
                for name in later_imports:
                    import_module(name)
                _work_through(missing, claims, bar.update)
        finally:
            children.stop()


def _work_through(rehearsals: Sequence[Rehearsal], claims: str, count_step: Callable[[], object] = int) -> None:
    waiting = list(rehearsals)
    while waiting:
        for rehearsal in waiting.copy():
            with contextlib.ExitStack() as held:
                if _completes(rehearsal, partial(_claim, Path(claims), held)):
                    waiting.remove(rehearsal)
                    count_step()
        time.sleep(_POLL_SECONDS)


def _claim(folder: Path, held: contextlib.ExitStack, kernel: str) -> None:
    """A lock ends with its process, so what a killed child has claimed is compiled by another."""
    held.close()
    try:
        held.enter_context(FileLock(folder / kernel, timeout=0))
    except Timeout:
        raise _PostponedError from None


def _postpone(kernel: str) -> None:
    raise _PostponedError


def _completes(rehearsal: Rehearsal, notify: Callable[[str], None]) -> bool:
    """An error only ends the rehearsal, as a method's options need not suit the made-up scores."""
    token = before_compiling.set(notify)
    try:
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            rehearsal()
    except _PostponedError:
        return False
    finally:
        before_compiling.reset(token)
    return True


def rehearsals_of(specs: Iterable[Spec], runner_of: Callable[[Spec], Runner], intervals: bool) -> list[Rehearsal]:
    """Return one for each built-in method. A user's code is not rehearsed, and a tuned method only untuned."""
    runners = [runner_of(spec.inner or spec) for spec in specs if spec.built_in]
    return [partial(_estimate, runner, intervals) for runner in runners]


def _estimate(runner: Runner, intervals: bool) -> None:
    batch = _scores() if isinstance(runner.quantifier, Quantifier) else _posteriors()
    values = runner.estimate(batch).value
    if intervals:
        runner.intervals(batch, values, IntervalSettings(0.95, False, _RESAMPLES), [[0]])


def _scores() -> AnyBatch:
    rng = np.random.default_rng(0)
    pos, neg, test = (np.sort(rng.beta(a, 6 - a, (1, _ITEMS))) for a in (4, 2, 3))
    return Batch(Validation(pos, neg, True, (Beta(4, 2), Beta(2, 4))), test, test, np.array([0.5]))


def _posteriors() -> AnyBatch:
    labels = np.arange(_ITEMS) % 3
    weights: Any = np.random.default_rng(0).gamma(1 + 2 * np.eye(3)[:, labels])
    posteriors = weights / weights.sum(axis=0)
    return PosteriorBatch(labelled_from(posteriors, labels), posteriors[None])
