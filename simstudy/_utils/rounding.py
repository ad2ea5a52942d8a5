"""Arithmetic on numbers as they were typed."""

import math
from decimal import Decimal
from functools import lru_cache


def tidy(value: float) -> float:
    """Remove the noise of float arithmetic, so that 3 * 0.1 and 0.3 are one factor value."""
    short = float(f"{value:.12g}")
    return (short if math.isclose(short, value, rel_tol=2e-15) else float(value)) + 0.0


@lru_cache(maxsize=4096)
def positives(share: float, size: int) -> int:
    """Return share times size, with halves to even."""
    return round(Decimal(repr(float(share))) * int(size))
