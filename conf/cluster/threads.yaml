# Threads in this process.
kind: threads
workers: null   # all cores
