"""Getting the run's key to its jobs, by a way that other users cannot read."""

import contextlib
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from typing import Any

from dask_jobqueue.htcondor import HTCondorJob
from dask_jobqueue.pbs import PBSJob
from dask_jobqueue.slurm import SLURMJob

from simstudy._engine.job_options import JobOptions
from simstudy._engine.run_key import security_of

_POSIX_SHELL = re.compile(r"\b(ba|da|k|z)?sh\b")
_VARIABLES = [f"DASK_DISTRIBUTED__COMM__TLS__{name}" for name in ("CA_FILE", "WORKER__CERT", "WORKER__KEY")]


@contextlib.contextmanager
def delivered_key(options: JobOptions) -> Iterator[dict[str, Any]]:
    """Yield the keywords that give a job the key.

    Slurm and PBS show a job's script to its owner alone. Other queues show it to all, so there the key is a file.
    """
    if options.key is None:
        yield {}
    elif issubclass(options.job_class, SLURMJob | PBSJob) and _POSIX_SHELL.search(options.setting("shebang") or ""):
        # A shell that traces its lines would put the key in the log. Dask reads the value as a Python literal.
        yield _after_setup(options, "set +xv", f"simstudy_key={shlex.quote(repr(options.key))}")
    else:
        folder = os.path.expanduser(os.path.expandvars(options.setting("shared_temp_directory") or "."))
        with private_file(options.key, ".simstudy-key-", ".pem", folder) as path:
            if issubclass(options.job_class, HTCondorJob):
                yield _sent_by_htcondor(options, path)
            else:
                yield {"security": security_of(shlex.quote(path))}


@contextlib.contextmanager
def private_file(text: str, prefix: str, suffix: str, folder: str | None = None) -> Iterator[str]:
    """Yield the absolute path of a temporary file that only its owner can read."""
    descriptor, path = tempfile.mkstemp(suffix, prefix, folder)
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        yield path
    finally:
        with contextlib.suppress(OSError):
            os.remove(path)


def without_key(text: str) -> str:
    """Remove the key from what a queue's command printed, which may quote the script."""
    return re.sub(r"-----BEGIN PRIVATE KEY-----.*", "...", text)


def _after_setup(options: JobOptions, *lines: str) -> dict[str, Any]:
    """Add lines that set ``simstudy_key``, and hand that to Dask in the environment, which others cannot read."""
    exports = [f'export {variable}="$simstudy_key"' for variable in _VARIABLES]
    return {"job_script_prologue": [*(options.setting("job_script_prologue") or []), *lines, *exports]}


def _sent_by_htcondor(options: JobOptions, path: str) -> dict[str, Any]:
    """HTCondor copies input files to the job's scratch folder, unless the node shares our file system."""
    keywords = _after_setup(
        options,
        f'simstudy_key="$_CONDOR_SCRATCH_DIR/{os.path.basename(path)}"',
        f'[ -f "$simstudy_key" ] || simstudy_key={shlex.quote(path)}',
    )
    directives = dict(options.setting("job_extra_directives") or {})
    spelling = {name.lower(): name for name in directives}
    if str(directives.get(spelling.get("should_transfer_files"))).upper() not in ("NO", "FALSE"):
        inputs = spelling.get("transfer_input_files", "transfer_input_files")
        directives[inputs] = ",".join(filter(None, [directives.get(inputs), path]))
    return keywords | {"job_extra_directives": directives}
