"""Where the time of ``beta_grid`` goes."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import simstudy
from simstudy._engine.simulator import Simulator
from simstudy._scenarios.score_draws import ScoreSampler
from simstudy._store.writer import Writer
from simstudy._workflows import pipeline as _pipeline
from simstudy.quantifiers._runner import Runner


def stage_seconds() -> dict[str, float]:
    """Time one worker. What quantifiers share counts for the first that needs it, so CS pays for SCS."""
    seconds: Counter[str] = Counter()

    def timed(function: Callable[..., Any], stage: Callable[..., str]) -> Callable[..., Any]:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            started = time.perf_counter()
            result = function(*arguments, **options)
            seconds[stage(*arguments)] += time.perf_counter() - started
            return result

        return wrapper

    def batches(*arguments: Any, original: Any = ScoreSampler.batches) -> Iterator[Any]:
        drawn, draw = original(*arguments), timed(next, lambda *_: "drawing")
        return iter(lambda: draw(drawn, None), None)

    def quantifier_name(_: Simulator, runner: Runner, *__: Any) -> str:
        return type(runner.quantifier).__name__

    with (
        mock.patch.object(ScoreSampler, "batches", batches),
        mock.patch.object(Simulator, "_apply", timed(Simulator._apply, quantifier_name)),
        mock.patch.object(Writer, "write", timed(Writer.write, lambda *_: "storing")),
        mock.patch.object(_pipeline, "store_summary", timed(_pipeline.store_summary, lambda *_: "summarising")),
    ):
        for replications in (2, 2000):  # the first loads the compiled code
            seconds.clear()
            with tempfile.TemporaryDirectory() as folder:
                quiet = {"figures": False, "theory": False, "progress": False, "cluster.workers": 1}
                simstudy.run_study("beta_grid", replications=replications, output=folder, **quiet)
    return dict(seconds)
