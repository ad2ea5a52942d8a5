"""The mean of one row, for compiled code."""

from simstudy._utils.jit import summing
from simstudy._utils.types import Array


@summing
def mean_of(values: Array) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total / len(values)
