"""Keeping jobs in a queue."""

import os
import re
import subprocess

import dask
import pytest
from helpers import write
from mock_queue import HTCONDOR, PBS, settings

from simstudy._engine import connection, jobs
from simstudy._engine.connection import connected
from simstudy._engine.jobs import JobKeeper
from simstudy._utils.errors import ClusterError, InputError

pytestmark = pytest.mark.usefixtures("own_folder")

TIMED_OUT = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
POLICY = (
    "sbatch: error: {}\nsbatch: error: Batch job submission failed: Job violates accounting/QOS policy "
    "(job submit limit, user's size and/or time limits)"
)


def test_filters_in_the_environment_hide_no_job(queue, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    monkeypatch.setenv("SCANCEL_STATE", "RUNNING")
    with queue.keeper() as keeper:
        for _ in range(3):
            queue.tend(keeper)
        assert (queue.tries, queue.cancelled) == (2, [])
    assert queue.cancelled == ["101", "102"]


@pytest.mark.parametrize(("system", "suffix"), [(HTCONDOR, ".0"), (HTCONDOR, ""), (PBS, ".server")])
def test_ids_are_found_as_other_queues_print_them(queue, monkeypatch, system, suffix):
    monkeypatch.setenv("ID_SUFFIX", suffix)
    with queue.keeper(**system) as keeper:
        queue.tend(keeper)
        queue.tend(keeper)
        assert queue.tries == 2
        queue.set("queued", "102 script\n")
        queue.tend(keeper)
        assert queue.tries == 3


def test_a_wrong_list_cancels_nothing_while_workers_are_connected(queue):
    with queue.keeper(queue_command="true") as keeper:
        queue.tend(keeper)
        for _ in range(10):
            queue.tend(keeper, "simstudy-1-0")
        assert (queue.tries, queue.cancelled) == (7, [])
        with pytest.raises(ClusterError, match="ended without giving a worker"):
            queue.tend(keeper)
    assert queue.cancelled == [str(number) for number in range(102, 108)]


def test_without_a_queue_command_a_job_is_replaced_when_its_workers_leave(queue):
    with queue.keeper(queue_command=None) as keeper:
        queue.tend(keeper)
        queue.tend(keeper, "simstudy-1")
        queue.tend(keeper)
        assert (queue.tries, queue.cancelled) == (3, ["101"])


@pytest.mark.parametrize(
    "refusal", [TIMED_OUT, *map(POLICY.format, ["AssocMaxSubmitJobLimit", "QOSGrpSubmitJobsLimit"])]
)
def test_a_passing_refusal_is_told_once_and_tried_ever_more_rarely(queue, refusal):
    queue.set("refusal", refusal)
    with queue.keeper() as keeper:
        for _ in range(40):
            queue.tend(keeper, after=1)
        assert queue.tries == 4  # after pauses of 5, 10 and 20 seconds
        queue.unset("refusal")
        queue.tend(keeper, after=40)
    assert queue.cancelled == ["105", "106"]
    assert [refusal in message for message in queue.said] == [True]


@pytest.mark.parametrize("refusal", ["invalid partition specified: x", POLICY.format("QOSMaxWallDurationPerJobLimit")])
def test_any_other_refusal_ends_the_run_once_it_has_no_job(queue, refusal):
    with queue.keeper() as keeper:
        queue.tend(keeper)
        queue.set("refusal", refusal)
        queue.set("queued", "102 script\n")
        queue.tend(keeper)
        assert queue.tries == 3
        queue.set("queued")
        with pytest.raises(ClusterError, match=re.escape(refusal)):
            queue.tend(keeper)


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_job_that_was_queued_in_spite_of_a_time_out_is_kept_and_cancelled(queue, goes_on):
    queue.set("queued", "7 /tmp/simstudy-0a0a0a0a.simstudy-1.x.sh\n")  # of another run
    queue.set("refusal", TIMED_OUT)
    queue.set("queues-anyway")
    with queue.keeper(workers=1) as keeper:
        queue.tend(keeper)
        if goes_on:
            queue.tend(keeper)
    assert (queue.tries, queue.cancelled) == (1, ["101"])


def test_jobs_that_cannot_be_cancelled_are_named(queue):
    with queue.keeper() as keeper:
        queue.tend(keeper)
        queue.set("down")
    assert queue.said[-1].endswith("scancel 101 102")


def test_a_run_waits_as_long_as_its_jobs_are_known_to_be_queued(queue):
    with connected(settings(), queue.said.append) as link:
        for seconds in (0, 3600, 86_400):
            queue.watch(link, seconds)
        queue.set("down")
        queue.watch(link, 1700)
        with pytest.raises(ClusterError, match="no worker for 1800 seconds"):
            queue.watch(link, 101)
    assert queue.said[0] == "Waiting for a worker, as long as jobs are queued (cluster.timeout)."


def test_the_users_timeout_holds_for_pending_jobs_too(queue):
    with connected(settings(timeout=1800), queue.said.append) as link:
        queue.watch(link, 0)
        with pytest.raises(ClusterError, match=r"no worker for 1800 seconds\. Its jobs were still in the queue"):
            queue.watch(link, 1801)


def test_a_run_that_can_never_submit_gives_up_with_the_reason(queue):
    queue.set("refusal", POLICY.format("QOSMaxSubmitJobPerUserLimit"))
    with connected(settings(), queue.said.append) as link:
        queue.watch(link, 0)
        with pytest.raises(ClusterError, match=r"(?s)no worker for 1800.*QOSMaxSubmitJobPerUserLimit"):
            queue.watch(link, 1801)


def test_a_large_cluster_is_counted_rarely_and_without_its_metrics(queue):
    class Scheduler:
        def ncores(self):
            calls.append("ncores")
            return dict.fromkeys(workers, 2)

        def identity(self, n_workers):
            calls.append("identity")
            return {"workers": {address: {"name": name, "nthreads": 2} for address, name in workers.items()}}

    class Client:
        scheduler = Scheduler()

        def sync(self, function, callback_timeout, **keywords):
            return function(**keywords)

    calls, workers = [], {f"address-{number}": number for number in range(1000)}
    link = connection.Connection(Client(), 60, None, print)
    for _ in range(15):
        queue.watch(link, 1)
    assert (calls, link.threads) == (["ncores", "identity", "ncores", "ncores"], 2000)
    for workers in ({"address-1": 1}, {"address-1": 1, "address-2": "new"}):
        assert link.count_workers() == set(map(str, workers.values()))


def test_the_sites_settings_count_unless_the_user_has_others(queue):
    site = {
        "scheduler-options": {"interface": "nowhere0", "contact_address": "tls://127.0.0.1:1", "idle_timeout": 77},
        "job-script-prologue": ["echo site"],
        "worker-extra-args": ["--lifetime", "1h"],
    }
    cluster = settings(options={"scheduler_options": {"idle_timeout": 88}})
    config = {f"jobqueue.slurm.{key}": value for key, value in site.items()}
    with dask.config.set(config), connected(cluster, print) as link:
        link.watch()
        assert link.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.idle_timeout) == 88
    assert re.search(r"(?s)echo site.*tls://127.0.0.1:1 .*--lifetime 1h", queue.read("101.sh"))


@pytest.mark.parametrize("options", [{"security": "no"}, {"security": {"tls_ca_file": "x"}}, {"scheduler_options": 1}])
def test_a_misshapen_option_is_named(options):
    with pytest.raises(InputError, match=f"cluster.options.{next(iter(options))}="):
        settings(options=options)


@pytest.mark.system
def test_slurm_keeps_and_then_loses_pending_jobs_in_spite_of_filters_and_a_time_out(tmp_path, monkeypatch):
    def pending():
        listing = ["squeue", "--noheader", "--states=PD", "--format=%i"]
        return subprocess.check_output(listing, text=True, env=unfiltered).split()

    unfiltered = dict(os.environ)
    script = f"""
        #!/bin/sh
        export PATH='{os.environ["PATH"]}'
        mkdir '{tmp_path}/once' 2>/dev/null || exec sbatch "$@"
        sbatch "$@" >/dev/null; echo '{TIMED_OUT}' >&2; exit 1
    """
    write(tmp_path / "sbatch", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for name in ("SQUEUE_STATES", "SCANCEL_STATE"):
        monkeypatch.setenv(name, "RUNNING")
    clock = [0]
    monkeypatch.setattr(jobs, "monotonic", lambda: clock[0])
    with JobKeeper(settings(options={"job_extra_directives": ["--hold"]}), print) as keeper:
        for clock[0] in (0, 20, 40, 60):
            keeper.tend(set())
        assert len(pending()) == 2
    assert pending() == []


@pytest.mark.parametrize("answer", ["Submitted batch job %s on cluster big101", "%s;big101"])
def test_jobs_on_another_slurm_cluster_are_listed_and_cancelled_there(queue, answer):
    queue.set("answer", answer)
    with queue.keeper(options={"job_extra_directives": ["--clusters=big101"]}) as keeper:
        for _ in range(3):
            queue.tend(keeper)
        assert queue.tries == 2
        queue.set("queued", "102 script\n")  # the 101 in the cluster's name is no job
        queue.tend(keeper)
        assert queue.tries == 3
    assert queue.read("cancelled") == "--clusters=big101 101 102 103\n"


@pytest.mark.parametrize("directive", ["--clusters=big101", "-M big101", "--mem=1G -Mbig101"])
def test_a_job_whose_id_never_arrived_is_found_on_its_cluster(queue, directive):
    for name, text in {"answer": "", "refusal": TIMED_OUT, "queues-anyway": ""}.items():
        queue.set(name, text)
    with queue.keeper(options={"job_extra_directives": [directive]}) as keeper:
        queue.tend(keeper)
    assert queue.read("cancelled") == "--clusters=big101 101\n"
