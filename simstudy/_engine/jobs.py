"""Keeping a number of dask-jobqueue jobs alive."""

import contextlib
import re
from collections.abc import Callable
from time import monotonic
from typing import Any, Self

from simstudy._design.specs import locate
from simstudy._engine.cluster import Cluster
from simstudy._engine.job_options import JobOptions
from simstudy._engine.job_queue import JobQueue, QueuedJob, Refusal
from simstudy._engine.key_delivery import delivered_key
from simstudy._utils.errors import ClusterError, InputError
from simstudy._utils.stop_signals import before_dying, uninterrupted

_POLL_SECONDS = 10.0
_FIRST_PAUSE, _LONGEST_PAUSE = 5.0, 300.0  # seconds between refused submissions
_BARREN_JOBS = 3  # so many per place may end without a worker, in a row, before the run gives up
_JOB_NAME = re.compile(r"simstudy-\d+")  # how its workers' names begin


class JobKeeper:
    def __init__(self, cluster: Cluster, say: Callable[[str], None]) -> None:
        self._settings, self._wanted, self._say = cluster, cluster.workers or 1, say
        self._jobs: dict[str, QueuedJob] = {}  # by name, those that may still be in the queue
        self._live: set[str] = set()  # the jobs that fill a place
        self._seen: set[str] = set()  # those that ever had a worker
        self._present: set[str] = set()  # those that have one now
        self._started = self._barren = 0
        self._polled = self._submit_at = monotonic()
        self._pause = _FIRST_PAUSE
        self._ever_refused = False
        self.queued = False  # whether the queue's latest list had any of the jobs
        self.refusal = ""  # of the latest submission

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self._leftovers = contextlib.ExitStack()  # what would outlive this process
            stack.enter_context(before_dying(self._clean_up))
            try:
                target = locate(self._settings.target)
                options = JobOptions(target, self._settings.options)
                cluster = target(**options.keywords())
                stack.callback(_close, cluster)
                stack.callback(self._clean_up)
                key = self._leftovers.enter_context(delivered_key(options))
                self._queue = JobQueue(cluster, key, self._settings.queue_command)
            except (TypeError, ValueError, RuntimeError, OSError, ImportError) as error:
                raise InputError(f"cluster: {self._settings.target} refuses these settings: {error}") from None
            self._leftovers.callback(self._cancel_all)
            self.address, self.security = cluster.scheduler_address, cluster.security
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def tend(self, workers: set[str]) -> None:
        """Replace the jobs that have ended, given the names of the workers that are connected."""
        present = {match[0] for name in workers if (match := _JOB_NAME.match(name))}
        if present - self._seen:
            self._barren = 0
        left, self._present = self._present - present, present
        self._seen |= present
        self._live |= present
        if left or monotonic() - self._polled > _POLL_SECONDS:
            self._free_places(left)
        if self._barren < _BARREN_JOBS * self._wanted:
            self._fill_places()
        elif not present:
            logs = self._settings.options.get("log_directory") or "the working directory"
            raise ClusterError(
                f"{self._barren} jobs ended without giving a worker. See their logs in {logs}. If they did not end, "
                "make cluster.queue_command list jobs in every live state."
            )

    def _free_places(self, left: set[str]) -> None:
        listed = self._queue.live(self._jobs.values())
        self._polled, self.queued = monotonic(), bool(listed)
        if self._settings.queue_command is None:
            ended = left
            self._queue.cancel([self._jobs[name] for name in ended & self._jobs.keys()])
        elif listed is None:
            ended = left - self._jobs.keys()
        else:
            # Nothing is cancelled for missing from the list: an ended job needs none, and the list may be wrong.
            alive = self._present | {name for name, job in self._jobs.items() if job in listed}
            ended = self._live - alive
            self._live |= alive
        self._live -= ended
        self._barren += len(ended - self._seen)
        for name in ended & self._seen:
            self._jobs.pop(name, None)
        if ended:  # that makes room under a limit on submissions
            self._submit_at = monotonic()

    def _fill_places(self) -> None:
        if len(self._live) >= self._wanted or monotonic() < self._submit_at:
            return
        if self.refusal:
            self._adopt_unconfirmed()
        deadline = monotonic() + 1
        while len(self._live) < self._wanted and monotonic() < deadline:
            self._started += 1  # a refused job may be queued all the same, so its name is not used again
            name = f"simstudy-{self._started}"
            with uninterrupted():  # so that no job is left submitted but unknown
                try:
                    self._jobs[name] = self._queue.submit(name)
                except Refusal as refusal:
                    self._back_off(refusal)
                    return
            self._live.add(name)
            self.refusal, self._pause = "", _FIRST_PAUSE

    def _back_off(self, refusal: Refusal) -> None:
        command, first = self._queue.submit_command, not self._ever_refused
        self._ever_refused = True
        if not refusal.passing and not self._live:
            raise ClusterError(f"{command} refused the job. Check the cluster keys.\n{refusal}") from None
        self.refusal = f"{command} refused a job:\n{refusal}"
        self._submit_at, self._pause = monotonic() + self._pause, min(2 * self._pause, _LONGEST_PAUSE)
        if first:
            self._say(f"{self.refusal}\nGoing on with {len(self._live)} of {self._wanted} jobs, and trying again.")

    def _adopt_unconfirmed(self) -> None:
        """A submission that timed out may have been queued."""
        found = self._queue.jobs_by_name()
        self._live |= found.keys() - self._jobs.keys() - self._seen
        self._jobs |= found

    def _cancel_all(self) -> None:
        if self._ever_refused:
            self._adopt_unconfirmed()
        if unanswered := self._queue.cancel(self._jobs.values()):
            with contextlib.suppress(OSError):  # the terminal may be gone
                self._say(f"The queue does not answer. Cancel the jobs: {'; '.join(unanswered)}")

    def _clean_up(self) -> None:
        with uninterrupted():
            self._leftovers.close()


def _close(cluster: Any) -> None:
    with contextlib.suppress(Exception):
        cluster.close(timeout=3)
