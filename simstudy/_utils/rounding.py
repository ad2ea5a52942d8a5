"""Arithmetic on numbers as they were typed."""

import math
from decimal import Decimal
from functools import lru_cache

import numpy as np

from simstudy._utils.types import Array


def tidy(value: float) -> float:
    """Remove the noise of float arithmetic, so that 3 * 0.1 and 0.3 are one factor value."""
    short = float(f"{value:.12g}")
    return (short if math.isclose(short, value, rel_tol=2e-15) else float(value)) + 0.0


@lru_cache(maxsize=4096)
def positives(share: float, size: int) -> int:
    """Return share times size, with halves to even."""
    return round(Decimal(repr(float(share))) * int(size))


def class_counts(shares: Array, size: int) -> Array:
    """Share out so many items by largest remainders, along the last axis. Of equal remainders, the first wins.

    >>> class_counts(np.array([0.25, 0.25, 0.5]), 10).tolist()
    [3, 2, 5]
    """
    exact = shares * size
    counts = np.floor(exact.round(7))  # so that the noise of floats decides nothing
    remainders = (exact - counts).round(7)
    ranks = np.argsort(np.argsort(-remainders, axis=-1, kind="stable"), axis=-1)
    return (counts + (ranks < size - counts.sum(axis=-1, keepdims=True))).astype(np.int64)
