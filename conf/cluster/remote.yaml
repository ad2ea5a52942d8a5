# A running Dask scheduler.
kind: remote
address: ???
timeout: 60     # seconds without any worker
