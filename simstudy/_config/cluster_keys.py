"""The `cluster` block, with a schema for each kind of cluster."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from simstudy._engine.cluster import Cluster
from simstudy._schema.keys import Keys, Text, as_list, asking_for, checked, described, number, whole
from simstudy._utils.errors import InputError, one_of

_Seconds = Annotated[float, number("a number of seconds above 0", gt=0)]
_Word = Annotated[
    Text, Field(pattern=r"^[\w/.][\w.,:/@+-]*$"), asking_for("one word for the job script, without spaces or quotes")
]


class _Threads(Keys):
    block = "cluster"

    workers: Annotated[int, whole(1, 10_000)] | None = described(
        None,
        "The number of workers or, on a job queue, of jobs. On one machine the default is all its cores, or those "
        "of the Slurm job; `cluster=slurm` starts 4 jobs.",
    )

    def cluster(self, kind: str) -> Cluster:
        return Cluster(kind, **dict(self))


class _Processes(_Threads):
    timeout: _Seconds | None = described(
        60.0,
        "Seconds without any worker before the run gives up. On a job queue there is no default: the run waits "
        "while jobs are queued, and for 1,800 seconds after that.",
    )


class _Remote(_Processes):
    address: Text = described(
        ..., "For `cluster=remote`: the address of a running Dask scheduler.", example="tcp://HOST:8786"
    )


class _Queue(_Processes):
    target: Any = described(None, "The class of dask-jobqueue, such as `dask_jobqueue.PBSCluster`.", alias="_target_")
    timeout: _Seconds | None = None
    cores: Annotated[int, whole(1, 4096)] = described(1, "The cores of a job. Each runs one worker process.")
    memory: Annotated[_Word, BeforeValidator(lambda own: str(own).replace(" ", ""))] | None = described(
        None, "The memory of a job."
    )
    walltime: _Word | None = described(None, "The time limit of a job, in quotes.")
    queue: _Word | None = described(None, "The partition or queue.", alias="partition")
    account: _Word | None = described(None, "The account that pays.")
    interface: _Word | None = described(None, "A network interface for the scheduler and the workers, such as `ib0`.")
    log_directory: _Word | None = described(None, "Where the jobs write their logs.")
    setup: Annotated[list[Text], BeforeValidator(lambda own: as_list(own or []))] = described(
        [], "Shell lines that run before a worker starts, such as `module load python`."
    )
    host: Text | None = described(
        None,
        "Where the scheduler listens. By default that is every interface, so that the nodes can reach it. The "
        "dashboard stays on loopback.",
    )
    queue_command: str | None = described(
        None,
        "A command that prints the ids of all jobs that have not ended. For PBS, give `qselect -s QRHSTUW`; for "
        "HTCondor, `condor_q -af ClusterId`. With `null`, a job is replaced when its workers leave.",
    )
    options: Annotated[dict[str, Any], asking_for("dask-jobqueue's keywords with values")] = described(
        {},
        "Further keywords for dask-jobqueue. `security: false` turns TLS off, and then anyone who reaches the "
        "scheduler can run code as you.",
    )

    @field_validator("walltime", mode="before")
    @classmethod
    def _is_text(cls, walltime: Any) -> Any:
        if not isinstance(walltime, str | None):  # YAML reads 12:00:00 as 43200, which Slurm takes for minutes
            raise InputError(f"cluster.walltime={walltime!r} is ambiguous. Put it in quotes, as in '12:00:00'.")
        return walltime

    def cluster(self, kind: str) -> Cluster:
        if (self.memory or "").isdecimal():
            raise InputError(f"cluster.memory={self.memory} has no unit. Give one, as in 4GB.")
        passed_on = {"cores", "memory", "walltime", "queue", "account", "interface", "log_directory"}
        options = {name: value for name, value in self if name in passed_on and value is not None}
        if self.setup:  # an empty list would override the site's own lines
            options["job_script_prologue"] = self.setup
        options |= self.options
        if isinstance(options.get("security"), str | int | float | list | dict):  # and not Dask's own object
            wanted = Annotated[bool, Field(strict=True)]
            options["security"] = checked("cluster.options.security", options["security"], wanted)
        scheduler = checked("cluster.options.scheduler_options", options.get("scheduler_options") or {}, dict)
        if self.host is not None:
            options["scheduler_options"] = {"host": self.host, **scheduler}
        return Cluster(kind, self.workers, None, self.timeout, self.target, options, self.queue_command)


_KINDS = {"local": _Threads, "threads": _Threads, "processes": _Processes, "remote": _Remote, "jobqueue": _Queue}


def read_cluster(block: dict[str, Any]) -> Cluster:
    given = {key: value for key, value in block.items() if value is not None}
    kind = one_of("cluster.kind", given.pop("kind", "jobqueue" if "_target_" in given else "local"), _KINDS)
    return _KINDS[kind](**given).cluster(kind)
