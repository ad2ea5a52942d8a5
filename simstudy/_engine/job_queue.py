"""The commands of a job queue: submitting, listing and cancelling.

Jobs are started here rather than by ``cluster.scale``, which only logs a refusal and replaces no cancelled job.
"""

import os
import re
import shlex
import subprocess
import uuid
from collections.abc import Collection
from typing import Any, NamedTuple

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
_CHOSEN_CLUSTERS = re.compile(r"""(?m)^#SBATCH\b.*\s(?:--clusters?[= ]|-M) *["']?([\w.,-]+)""")
_ON_CLUSTER = re.compile(r"(?m)(?:\d on cluster |^\d+;)(\S+)")  # as sbatch answers, without and with --parsable
_CLUSTER_HEADING = re.compile(r"(?m)^CLUSTER: (\S+)$")  # which squeue prints even with --noheader


class QueuedJob(NamedTuple):
    """Each of a site's Slurm clusters counts its own jobs, so an id alone may name somebody else's."""

    id: str
    cluster: str = ""  # unless it is the local one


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
        self._is_slurm = "sbatch" in self.submit_command
        self._chosen_clusters = (  # in the order in which sbatch prefers them
            _clusters_in(f"#SBATCH {self.submit_command}")
            or os.environ.get("SBATCH_CLUSTERS")
            or _clusters_in(example.job_header or "")
        )

    def submit(self, name: str) -> QueuedJob:
        """Queue a new job whose workers have this name."""
        job, answers = self._job(name), []
        id_in = job._job_id_from_submit_output

        def noting_answer(answer: str) -> str:
            answers.append(answer)
            return id_in(answer)

        job._job_id_from_submit_output = noting_answer  # dask-jobqueue keeps the id, and drops the cluster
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
        elsewhere = _ON_CLUSTER.search(answers[0]) if self._is_slurm else None
        return QueuedJob(str(job.job_id), elsewhere[1] if elsewhere else "")

    def live(self, jobs: Collection[QueuedJob]) -> set[QueuedJob] | None:
        """Return those jobs that wait or run, or None if the queue does not say."""
        if self._queue_command is None:
            return None
        found = set()
        for cluster, ids in _by_cluster(jobs).items():
            listed = _call(shlex.split(self._queue_command), cluster)
            if listed.returncode:  # a busy controller says nothing about the jobs
                return None
            text = _CLUSTER_HEADING.sub("", listed.stdout)
            # PBS prints the id 101 as 101.server. HTCondor prints 101.0 as that or as 101.
            words = {*re.findall(r"\d+", text), *text.split()}
            found |= {QueuedJob(job_id, cluster) for job_id in ids if job_id.partition(".")[0] in words}
        return found

    def jobs_by_name(self) -> dict[str, QueuedJob]:
        """Find this run's jobs even if their ids never arrived. Only Slurm can, by the paths of their scripts."""
        if not self._is_slurm:
            return {}
        listed = _call(["squeue", "--me", "--all", "--noheader", "--format=%i %o"], self._chosen_clusters).stdout
        found, cluster = {}, self._chosen_clusters
        for line in listed.splitlines():
            if heading := _CLUSTER_HEADING.match(line):
                cluster = heading[1]
            elif own := re.match(rf"(\d+) .*{self._mark}\.([\w-]+)\.", line):
                found[own[2]] = QueuedJob(own[1], cluster)
        return found

    def cancel(self, jobs: Collection[QueuedJob]) -> list[str]:
        """Return the commands that the queue did not get. It may well object that a job has already ended."""
        unanswered = []
        for cluster, ids in _by_cluster(jobs).items():
            command = [*shlex.split(self.cancel_command), *ids]
            if all(re.search(_BUSY, _call(command, cluster).stderr, re.IGNORECASE) for _ in range(2)):
                unanswered.append(shlex.join(_addressed(command, cluster)))
        return unanswered

    def _job(self, name: str) -> Any:
        return self._cluster.job_cls(self._address, name=name, **self._keywords)


def _clusters_in(directives: str) -> str:
    named = _CHOSEN_CLUSTERS.findall(directives)
    return named[-1] if named else ""


def _by_cluster(jobs: Collection[QueuedJob]) -> dict[str, list[str]]:
    ids: dict[str, list[str]] = {}
    for job in jobs:
        ids.setdefault(job.cluster, []).append(job.id)
    return ids


def _addressed(command: list[str], cluster: str) -> list[str]:
    takes_option = os.path.basename(command[0]) in ("squeue", "scancel")
    return [command[0], f"--clusters={cluster}", *command[1:]] if cluster and takes_option else command


def _call(command: list[str], cluster: str) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if not _FILTER_VARIABLE.match(name)}
    if cluster:
        environment["SLURM_CLUSTERS"] = cluster  # for a user's own script around those commands
    try:
        return subprocess.run(
            _addressed(command, cluster),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=30,
            start_new_session=True,
            env=environment,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))
