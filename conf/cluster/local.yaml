# This machine's cores: threads, and processes where threads cannot help.
kind: local
workers: null   # all cores
