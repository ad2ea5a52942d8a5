"""The `cluster` block."""

import re
from typing import Any

from simstudy._config.keys import check_keys, decoded
from simstudy._engine.cluster import Cluster
from simstudy._utils.errors import InputError, finite_number, one_of, true_or_false, whole_number

# Our key, and dask-jobqueue's name for it. These end up in a job script, so each must be one plain word.
_JOB_WORDS = {key: key for key in ("account", "walltime", "memory", "interface", "log_directory")} | {
    "partition": "queue"
}
_KEYS = {
    "threads": ["workers"],
    "processes": ["workers", "timeout"],
    "remote": ["address", "timeout", "workers"],
    "jobqueue": ["_target_", "workers", "timeout", "cores", "setup", "host", "queue_command", "options", *_JOB_WORDS],
}


def read_cluster(block: Any) -> Cluster:
    if not isinstance(block, dict):
        raise InputError(f"cluster={block!r} is not allowed. Give a name such as cluster=processes.")
    given = {key: value for key, value in block.items() if value is not None}
    kind = one_of("cluster.kind", given.pop("kind", "jobqueue" if "_target_" in given else "threads"), _KEYS)
    check_keys(given, _KEYS[kind], "cluster.")
    given |= {key: decoded(given[key]) for key in ("workers", "cores", "timeout") if key in given}
    workers = whole_number("cluster.workers", given["workers"], 1, 10_000) if "workers" in given else None
    timeout = None if kind == "jobqueue" else 60.0
    if "timeout" in given and (timeout := finite_number("cluster.timeout", given["timeout"])) <= 0:
        raise InputError(f"cluster.timeout={timeout:g} is not allowed. Give a number of seconds above 0.")
    if kind == "remote" and given.get("address", "???") == "???":
        raise InputError("cluster.address is missing. Give the scheduler's, as in cluster.address=tcp://HOST:8786.")
    if kind != "jobqueue":
        return Cluster(kind, workers, given.get("address"), timeout)
    return Cluster(kind, workers, None, timeout, given.get("_target_"), _job_options(given), given.get("queue_command"))


def _job_options(given: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(given.get("walltime", ""), str):  # YAML reads 12:00:00 as 43200, which Slurm takes for minutes
        raise InputError(f"cluster.walltime={given['walltime']!r} is ambiguous. Put it in quotes, as in '12:00:00'.")
    options: dict[str, Any] = {"cores": whole_number("cluster.cores", given.get("cores", 1), 1, 4096)}
    for key in _JOB_WORDS.keys() & given.keys():
        word = str(given[key]).replace(" ", "") if key == "memory" else str(given[key])
        if not re.fullmatch(r"[\w/.][\w.,:/@+-]*", word):
            raise InputError(
                f"cluster.{key}={given[key]!r} cannot go into a job script. Give one word, without spaces or quotes."
            )
        options[_JOB_WORDS[key]] = word
    if options.get("memory", "").isdecimal():
        raise InputError(f"cluster.memory={given['memory']} has no unit. Give one, as in 4GB.")
    setup, more = given.get("setup", []), given.get("options", {})
    if setup:  # an empty list would override the site's own lines
        options["job_script_prologue"] = [str(line) for line in (setup if isinstance(setup, list) else [setup])]
    if not isinstance(more, dict):
        raise InputError(f"cluster.options={more!r} is not allowed. Give dask-jobqueue's keywords with their values.")
    if isinstance(more.get("security"), str | int | float | list | dict):
        more = more | {"security": true_or_false("cluster.options.security", more["security"])}
    scheduler = more.get("scheduler_options") or {}
    if not isinstance(scheduler, dict):
        raise InputError(f"cluster.options.scheduler_options={scheduler!r} is not allowed. Give keywords with values.")
    if "host" in given:
        more = more | {"scheduler_options": {"host": str(given["host"]), **scheduler}}
    return options | more
