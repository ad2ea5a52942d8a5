"""The commands of a job queue: submitting, listing and cancelling.

Jobs are started here rather than by ``cluster.scale``, which only logs a refusal and replaces no cancelled job.
"""

import os
import re
import shlex
import subprocess
import uuid
from collections.abc import Collection
from typing import Any

from simstudy._engine.key_delivery import private_file, without_key
from simstudy._utils.errors import ClusterError

_SUBMIT_SECONDS = 180  # sbatch itself keeps trying for two minutes while the queue is full
_BUSY = (
    r"timed out|unable to contact|temporarily|try again|standby mode|zero bytes were|communication \w+ failure"
    r"|unexpected message|cannot connect|failed to connect|connection refused|not responding"
)
# Slurm's words "job submit limit" will not do: they also come with a wall time that is too long.
_FULL = (
    r"(max|grp)submitjob|would exceed .*limit|maximum number of jobs|max_jobs_|job threshold reached|jobs are allowed"
)
# They would hide jobs from squeue and scancel.
_FILTER_VARIABLE = re.compile(r"SQUEUE_(?!FEDERATION)|SCANCEL_")


class Refusal(Exception):
    """A submission gave no job id."""

    @property
    def passing(self) -> bool:
        return bool(re.search(f"{_BUSY}|{_FULL}", str(self), re.IGNORECASE))


class JobQueue:
    def __init__(self, cluster: Any, job_keywords: dict[str, Any], queue_command: str | None) -> None:
        self._cluster, self._queue_command = cluster, queue_command
        self._keywords = cluster.new_spec["options"] | job_keywords
        self._address = getattr(cluster.scheduler, "contact_address", None) or cluster.scheduler_address
        self._mark = f"simstudy-{uuid.uuid4().hex[:8]}"  # in the names of this run's scripts
        example = self._job("example")
        self.submit_command, self.cancel_command = example.submit_command.strip(), example.cancel_command.strip()

    def submit(self, name: str) -> str:
        """Return the id of a new job whose workers have this name."""
        job = self._job(name)
        # dask-jobqueue's own file can be read by all, and the script may hold the key.
        job.job_file = lambda: private_file(job.job_script(), f"{self._mark}.{name}.", ".sh")
        try:
            self._cluster.sync(job.start, callback_timeout=_SUBMIT_SECONDS)
        except FileNotFoundError:
            raise ClusterError(f"{self.submit_command} was not found. Run this where jobs can be submitted.") from None
        except TimeoutError:
            raise Refusal(f"It timed out after {_SUBMIT_SECONDS} seconds.") from None
        except (RuntimeError, ValueError, OSError) as error:
            output, _, errors = str(error).rpartition("stderr:")
            message = errors.strip() or output.rpartition("stdout:")[2].strip()
            raise Refusal(without_key(message)) from None
        return str(job.job_id)

    def live(self, ids: Collection[str]) -> set[str] | None:
        """Return those ids that wait or run, or None if the queue does not say."""
        if self._queue_command is None:
            return None
        listed = _call(shlex.split(self._queue_command))
        if listed.returncode:  # a busy controller says nothing about the jobs
            return None
        # PBS prints the id 101 as 101.server. HTCondor prints 101.0 as that or as 101.
        words = {*re.findall(r"\d+", listed.stdout), *listed.stdout.split()}
        return {job_id for job_id in ids if job_id.partition(".")[0] in words}

    def ids_by_name(self) -> dict[str, str]:
        """Find this run's jobs even if their ids never arrived. Only Slurm can, by the paths of their scripts."""
        if "sbatch" not in self.submit_command:
            return {}
        listed = _call(["squeue", "--me", "--all", "--noheader", "--format=%i %o"]).stdout
        return {name: job_id for job_id, name in re.findall(rf"(?m)^(\d+) .*{self._mark}\.([\w-]+)\.", listed)}

    def cancel(self, ids: Collection[str]) -> bool:
        """Return whether the queue got the request. It may well object that a job has already ended."""
        if not ids:
            return True
        command = [*shlex.split(self.cancel_command), *ids]
        return any(not re.search(_BUSY, _call(command).stderr, re.IGNORECASE) for _ in range(2))

    def _job(self, name: str) -> Any:
        return self._cluster.job_cls(self._address, name=name, **self._keywords)


def _call(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=30,
            start_new_session=True,
            env={name: value for name, value in os.environ.items() if not _FILTER_VARIABLE.match(name)},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))
