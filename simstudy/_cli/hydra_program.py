"""Handing a command to Hydra: to its run, or to its sweeper and a launcher."""

import contextlib
import io
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from simstudy._cli.runs import Runs
from simstudy._cli.shell import ending_of, warn
from simstudy._cli.study_job import run_job
from simstudy._config.files import ROOT
from simstudy._config.interpolation import unresolved
from simstudy._config.loader import StudyLoader
from simstudy._config.request import ComposedRun, Invocation, Request
from simstudy._engine.run import check_folder
from simstudy._utils.errors import ClusterError, InputError
from simstudy._workflows.requesting import request_for

_JOB_LOGS = Path("outputs", "job-logs")


class JobResult(NamedTuple):
    """A job in this process has already printed its text."""

    status: int
    out: str = ""
    errors: str = ""


class _Abort(BaseException):
    """Carries a job's exception past Hydra, which would add a line of its own and go on to the next job."""


def _run_next(requests: Iterator[Request], _: DictConfig) -> JobResult:
    """Hydra's task function in this process, where the jobs start in the order of their checked requests."""
    try:
        return JobResult(run_job(next(requests), progress=True))
    except Exception as error:
        raise _Abort from error


@dataclass
class _LaunchedTask:
    """Hydra's task function for another process or machine, which imports the user's files for itself."""

    loader: StudyLoader
    invocation: Invocation
    in_hydras_folder: bool
    to_continue: str

    def __call__(self, config: DictConfig) -> JobResult:
        """Keep the text for the starting process, which prints it in the order of the runs."""
        hydra: Any = HydraConfig.get()
        folder = Path(hydra.runtime.output_dir) if self.in_hydras_folder else None
        run = ComposedRun.of(config, hydra, folder, self.loader.swept(unresolved(hydra.overrides.task)))
        out, errors = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors), warnings.catch_warnings():
            warnings.showwarning = warn
            try:
                status = run_job(request_for(run, self.invocation), progress=False)
            except Exception as error:
                ending = ending_of(error, self.to_continue)
                if ending is None:
                    raise
                print(ending.message, file=sys.stderr)
                status = ending.status
        return JobResult(status, out.getvalue(), errors.getvalue())


def launch(runs: Runs, to_continue: str) -> int:
    """Carry out checked runs, and return the highest exit status."""
    for request in runs.requests:  # before Hydra writes its own files there, and before any job waits in a queue
        if not request.dry_run:
            check_folder(request.folder, request.design)
    launched = _LaunchedTask(runs.loader, runs.invocation, runs.hydra_dir is not None, to_continue)
    task = partial(_run_next, iter(runs.requests)) if runs.here else launched
    program = runs.loader.program()
    with _hydras_folder(runs) as folder:
        try:
            if not runs.multirun:
                runs.loader.pinned |= {"mode": RunMode.RUN, "run.dir": str(folder)}
                return program.run(ROOT, task, runs.overrides).return_value.status
            runs.loader.pinned |= {"mode": RunMode.MULTIRUN, "sweep.dir": str(folder)}
            if not runs.here:
                print(f"Launching {len(runs.requests):,} runs. The launcher's files are in {folder}.", flush=True)
            batches = program.multirun(ROOT, task, runs.overrides)
        except _Abort as abort:
            raise abort.__cause__ or abort from None
        except (InputError, OSError):
            raise
        except Exception as error:  # each plug-in has exceptions of its own
            problem = " ".join(str(error).split())[:300]
            raise ClusterError(f"Hydra could not run the jobs ({type(error).__name__}: {problem}).") from None
    jobs: list[JobResult] = [job.return_value for batch in batches for job in batch]
    for job in jobs:
        print(job.out, end="", flush=True)
        print(job.errors, end="", file=sys.stderr, flush=True)
    return max(job.status for job in jobs)


@contextlib.contextmanager
def _hydras_folder(runs: Runs) -> Iterator[Path]:
    """Hydra insists on a folder. If the user named none, it is kept only where a launcher writes logs to it."""
    if runs.hydra_dir is not None:
        yield runs.hydra_dir
    elif runs.here:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
    else:
        yield log_folder(runs.invocation.started)


def log_folder(started: datetime) -> Path:
    return _JOB_LOGS / f"{started:%Y-%m-%d_%H-%M-%S}_{os.getpid()}"
