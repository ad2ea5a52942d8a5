# Threads in this process, and nothing else.
kind: threads
workers: null   # all cores
