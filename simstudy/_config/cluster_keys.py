"""The `cluster` block, with a schema for each kind of cluster."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from simstudy._engine.cluster import Cluster
from simstudy._schema.keys import Keys, Text, as_list, asking_for, checked, number, whole
from simstudy._utils.errors import InputError, one_of

_Seconds = Annotated[float, number("a number of seconds above 0", gt=0)]
_Word = Annotated[
    Text, Field(pattern=r"^[\w/.][\w.,:/@+-]*$"), asking_for("one word for the job script, without spaces or quotes")
]


class _Threads(Keys):
    block = "cluster"

    workers: Annotated[int, whole(1, 10_000)] | None = None

    def cluster(self, kind: str) -> Cluster:
        return Cluster(kind, **dict(self))


class _Processes(_Threads):
    timeout: _Seconds | None = 60.0


class _Remote(_Processes):
    address: Text = Field(examples=["tcp://HOST:8786"])


class _Queue(_Processes):
    target: Any = Field(None, alias="_target_")
    timeout: _Seconds | None = None
    cores: Annotated[int, whole(1, 4096)] = 1
    memory: Annotated[_Word, BeforeValidator(lambda own: str(own).replace(" ", ""))] | None = None
    walltime: _Word | None = None
    queue: _Word | None = Field(None, alias="partition")
    account: _Word | None = None
    interface: _Word | None = None
    log_directory: _Word | None = None
    setup: Annotated[list[Text], BeforeValidator(lambda own: as_list(own or []))] = []
    host: Text | None = None
    queue_command: str | None = None
    options: Annotated[dict[str, Any], asking_for("dask-jobqueue's keywords with values")] = {}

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
