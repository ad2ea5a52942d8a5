"""Keeping all but the run's own workers out of its cluster."""

import asyncio
import os
import re
import signal
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Security, Worker
from distributed.comm import connect
from helpers import commands_of_children, wait_for, write
from mock_queue import HTCONDOR, SGE, settings

from simstudy._config.cluster_keys import read_cluster
from simstudy._engine.connection import connected
from simstudy._engine.run_key import new_key
from simstudy._utils.errors import ClusterError

pytestmark = pytest.mark.usefixtures("own_folder")


@pytest.mark.parametrize(
    ("options", "scheme"),
    [
        ({"security": True}, "tls"),
        ({"protocol": "tls://"}, "tls"),
        ({"security": False}, "tcp"),
        ({"protocol": "tcp://"}, "tcp"),
    ],
)
def test_the_users_choice_of_tls_holds(queue, options, scheme):
    with connected(settings(options=options), print) as link:
        link.watch()
        assert link.client.scheduler.address.startswith(scheme)
    assert ("PRIVATE KEY" in queue.read("101.sh")) == (scheme == "tls")


def test_the_sites_own_keys_are_used(queue, tmp_path):
    path = str(write(tmp_path / "site.pem", new_key()))
    tls = {"ca-file": path} | {f"{role}.cert": path for role in ("scheduler", "worker", "client")}
    config = {f"distributed.comm.tls.{key}": value for key, value in tls.items()}
    with dask.config.set(config | {"distributed.comm.require-encryption": True}), connected(settings(), print) as link:
        link.watch()
        assert answers(link.client.scheduler.address, Security())
    assert "PRIVATE KEY" not in queue.read("101.sh")


def answers(address, security):
    async def ask():
        comm = await connect(address, timeout=0.3 if security is None else 5, **arguments)
        try:
            await comm.write({"op": "identity"})
            return "type" in await comm.read()
        finally:
            comm.abort()

    arguments = security.get_connection_args("client") if security else {}
    try:
        return asyncio.run(ask())
    except OSError:
        return False


def assert_needs_the_key(address, security):
    assert address.startswith("tls://127.0.0.1:")
    stranger = Security.temporary()
    stranger.tls_ca_file = security.tls_ca_file  # it trusts the server, so the server alone can refuse
    assert answers(address, security)
    assert not answers(address, stranger)
    assert not answers(address.replace("tls://", "tcp://"), None)


def test_only_the_key_in_the_job_script_opens_the_scheduler(queue):
    async def join(address, key):
        security = Security(tls_ca_file=key, tls_worker_cert=key, tls_worker_key=key)
        async with Worker(address, security=security, host="127.0.0.1", nthreads=1) as worker:
            return len((await worker.scheduler.identity())["workers"])

    with queue.keeper() as keeper:
        queue.tend(keeper)
        assert_needs_the_key(keeper.address, keeper.security)
        key = re.search(r"-----BEGIN.*-----", queue.read("101.sh"))[0].replace("\\n", "\n")
        assert asyncio.run(join(keeper.address, key)) == 1
        assert [path for path in Path.cwd().rglob("*") if path.is_file()] == []
    assert (queue.folder / "101.sh").stat().st_mode & 0o077 == 0
    assert not Path(queue.read("queued").split()[1]).exists()


def test_a_refusal_that_quotes_the_script_shows_no_key(queue):
    queue.set("sbatch", '#!/bin/sh\ncat "$1" >&2; exit 1')
    with queue.keeper() as keeper, pytest.raises(ClusterError, match="#SBATCH") as refusal:
        queue.tend(keeper)
    assert keeper.security.tls_ca_file.splitlines()[5] not in str(refusal.value)


@pytest.mark.parametrize("system", [HTCONDOR, SGE, {"options": {"shebang": "#!/bin/tcsh"}}])
def test_where_the_script_cannot_hold_the_key_it_is_a_private_file(queue, system):
    with queue.keeper(**system) as keeper:
        queue.tend(keeper)
        (file,) = Path.cwd().glob(".simstudy-key-*")
        assert (file.read_text(encoding="utf-8"), file.stat().st_mode & 0o077) == (keeper.security.tls_ca_file, 0)
    script = queue.read("101.sh")
    assert (f"transfer_input_files = {file}" if system is HTCONDOR else f"--tls-key {file}") in script
    assert "PRIVATE KEY" not in script
    assert not file.exists()


@pytest.mark.slow
def test_a_jobs_workers_connect_and_give_nothing_away(queue, tmp_path):
    cluster = settings(workers=1, setup=["set -xv", "env"], options={"worker_extra_args": ["--host", "127.0.0.1"]})
    with connected(cluster, print) as link, (tmp_path / "log").open("w") as log:
        link.watch()
        environment = os.environ | {"TMPDIR": str(tmp_path)}
        keywords = {"stdout": log, "stderr": log, "cwd": tmp_path, "env": environment, "start_new_session": True}
        job = psutil.Popen(["bash", queue.folder / "101.sh"], **keywords)
        try:
            wait_for(link.count_workers)
            assert link.client.submit(abs, -1).result() == 1
            (address,), (worker,) = zip(*link.client.scheduler_info()["workers"].items(), strict=True)
            for port in (address, worker["nanny"]):
                assert_needs_the_key(port, link.client.security)
            arguments = commands_of_children(job)
        finally:
            os.killpg(job.pid, signal.SIGKILL)
            job.wait()
    secret = link.client.security.tls_ca_file.splitlines()[5]
    holders = [path.name for path in tmp_path.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]
    assert holders == ["101.sh"]  # the queue's own copy
    assert secret not in str(arguments)
    assert "--dashboard-address 127.0.0.1:0" in queue.read("101.sh")


@pytest.mark.slow
def test_local_processes_need_the_key_too():
    with connected(read_cluster({"kind": "processes", "workers": 1}), print) as link:
        for address in (link.client.scheduler.address, *link.client.nthreads()):
            assert_needs_the_key(address, link.client.security)
