# Worker processes on this machine, with a dashboard.
kind: processes
workers: null   # all cores
timeout: 60     # seconds without any worker
