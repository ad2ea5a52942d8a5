"""The compiled kernels. Each takes its rows one at a time, so no result depends on the rest of a batch."""
