# Slurm jobs, through dask-jobqueue. For another system, copy this file and change _target_ and queue_command.
kind: jobqueue
_target_: dask_jobqueue.SLURMCluster
workers: 4            # jobs
cores: 1              # per job, each a worker process
memory: 2GB           # per job
walltime: "01:00:00"
partition: null
account: null
setup: []             # shell lines that run before the worker, such as "module load python"
host: null            # where the scheduler listens; by default on every interface, so that nodes can reach it
interface: null       # or a network interface, such as ib0, for scheduler and workers
timeout: null         # seconds without any worker; by default, wait as long as jobs are queued
log_directory: outputs/job-logs
queue_command: squeue --me --all --noheader --format=%i
options: {}           # further keywords for dask-jobqueue; `security: false` turns TLS off
