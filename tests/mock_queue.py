"""A stand-in for a queue system's commands. All schedulers listen on loopback."""

import textwrap

import yaml
from helpers import ROOT, write

from simstudy._config.cluster_keys import read_cluster
from simstudy._engine.jobs import JobKeeper

SLURM = yaml.safe_load((ROOT / "conf" / "cluster" / "slurm.yaml").read_text(encoding="utf-8"))
HTCONDOR = {"_target_": "dask_jobqueue.HTCondorCluster", "walltime": None, "options": {"disk": "1GB"}}
PBS = {"_target_": "dask_jobqueue.PBSCluster"}
SGE = {"_target_": "dask_jobqueue.SGECluster"}
SUBMIT = """
    echo >> tries
    id=$((100 + $(wc -l < tries)))
    if [ ! -f refusal ] || [ -f queues-anyway ]; then cp -p "$1" "$id.sh"; echo "$id $1" >> queued; fi
    if [ -f refusal ]; then cat refusal >&2; exit 1; fi
    if [ -f answer ]; then printf "$(cat answer)\\n" $id; else echo "submitted to cluster $id"; fi
"""
LIST = """
    [ -f down ] && exit 1
    env | grep -q ^SQUEUE_ && exit
    if [ -f answer ]; then case "$*" in --clusters=big101*) echo "CLUSTER: big101";; *) exit;; esac; fi
    case "$*" in *%o*) cat queued;; *) sed "s/ .*/$ID_SUFFIX/" queued;; esac
"""
CANCEL = """
    [ -f down ] && echo "Unable to contact slurm controller" >&2 && exit 1
    env | grep -q ^SCANCEL_ || echo "$@" >> cancelled
"""


class MockQueue:
    """Commands that only take notes, and a clock that only the test moves."""

    def __init__(self, folder):
        self.folder, self.now, self.said = folder, 0.0, []
        scripts = {"sbatch qsub condor_submit": SUBMIT, "squeue": LIST, "scancel qdel condor_rm": CANCEL}
        for names, script in scripts.items():
            for name in names.split():
                write(folder / name, f"#!/bin/sh\ncd '{folder}'\n{textwrap.dedent(script)}").chmod(0o755)
        for notes in ("tries", "queued", "cancelled"):
            self.set(notes)

    def set(self, name, text=""):
        (self.folder / name).write_text(text)

    def unset(self, name):
        (self.folder / name).unlink()

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    @property
    def tries(self):
        return len(self.read("tries"))

    @property
    def cancelled(self):
        return sorted(self.read("cancelled").split())

    def keeper(self, **keys):
        return JobKeeper(settings(**keys), self.said.append)

    def tend(self, keeper, *workers, after=11):
        self.now += after
        keeper.tend(set(workers))

    def watch(self, link, after):
        self.now += after
        link.watch()


def settings(**keys):
    return read_cluster(SLURM | {"workers": 2, "host": "127.0.0.1"} | keys)
