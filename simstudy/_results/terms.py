"""The terms that measures are means of: one value of each per replication."""

from typing import NamedTuple

import numpy as np

from simstudy._utils.jit import helper, inline
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status

TERMS = 10
# DIFFERENCE, OWN and BASELINE are of squared errors, and exist where the baseline is defined too.
# EVEN is the error again, but exists in every other replication only.
ERROR, SQUARE, ABSOLUTE, RELATIVE, DIFFERENCE, OWN, BASELINE, COVERED, WIDTH, EVEN = range(TERMS)
VECTOR_TERMS = TERMS + 2  # a vector of shares has these two as well
KLD, NMD = range(TERMS, VECTOR_TERMS)
PAIRED = [DIFFERENCE, OWN, BASELINE]
NOWHERE = np.empty((0, 0), bool)

_OK = Status.OK.value
_ROUNDING = 1e-12  # by which an interval may miss the truth


class Scoring(NamedTuple):
    """What turns the estimates of some cells into terms."""

    truths: Array  # by cells and replications
    n_test: Array  # per cell
    baseline: int  # its place among the quantifiers
    clip: bool
    # With control variates: what they predict of the errors and their squares, and where to subtract that.
    noise: Array = np.empty((2, 0, 0, 0))
    adjusted: Array = NOWHERE  # by cells and quantifiers


@inline
def is_adjusted(scoring: Scoring, cell: int, q: int) -> bool:
    return len(scoring.adjusted) > 0 and scoring.adjusted[cell, q]


@inline
def _clipped(value: float, clip: bool) -> float:
    return min(max(value, 0.0), 1.0) if clip else value


@helper
def _subtract_noise(scoring: Scoring, cell: int, q: int, terms: Array) -> None:
    """A pair is adjusted on both sides or on neither, or it would lose what the pairing removes."""
    of_errors, of_squares = scoring.noise[0, cell, q], scoring.noise[1, cell, q]
    for r in range(len(of_errors)):
        terms[ERROR, r] -= of_errors[r]
        terms[SQUARE, r] -= of_squares[r]
    if is_adjusted(scoring, cell, scoring.baseline):
        of_baseline = scoring.noise[1, cell, scoring.baseline]
        for r in range(len(of_errors)):
            terms[DIFFERENCE, r] -= of_squares[r] - of_baseline[r]
            terms[OWN, r] -= of_squares[r]
            terms[BASELINE, r] -= of_baseline[r]


@helper
def write_terms(
    values: Array, status: Array, scoring: Scoring, cell: int, q: int, terms: Array, present: Array
) -> None:
    """Write a row per term, with a place for each replication, and mark in `present` where the term exists.

    `present` must start out False. Short loops without branches, each over a few rows, are what vectorises.
    """
    truths, clip = scoring.truths[cell], scoring.clip
    estimates, own_status = values[0, cell, q], status[cell, q]
    for r in range(len(estimates)):
        error = _clipped(estimates[r], clip) - truths[r]
        terms[ERROR, r] = error
        terms[SQUARE, r] = error * error
        terms[ABSOLUTE, r] = abs(error)

    # LeQua's smoothed relative error, over both classes, per unit of absolute error.
    smoothing = 0.5 / scoring.n_test[cell]
    for r in range(len(estimates)):
        weight = (1 / (truths[r] + smoothing) + 1 / (1 - truths[r] + smoothing)) / 2
        terms[RELATIVE, r] = abs(_clipped(estimates[r], True) - truths[r]) * weight
    for k in (ERROR, SQUARE, ABSOLUTE, RELATIVE):
        for r in range(len(estimates)):
            present[k, r] = own_status[r] == _OK

    baseline, baseline_status = values[0, cell, scoring.baseline], status[cell, scoring.baseline]
    for r in range(len(estimates)):
        own = _clipped(estimates[r], clip) - truths[r]
        other = _clipped(baseline[r], clip) - truths[r]
        terms[DIFFERENCE, r] = own * own - other * other
        terms[OWN, r] = own * own
        terms[BASELINE, r] = other * other
    for k in (DIFFERENCE, OWN, BASELINE):
        for r in range(len(estimates)):
            present[k, r] = (own_status[r] == _OK) & (baseline_status[r] == _OK)

    if is_adjusted(scoring, cell, q):
        _subtract_noise(scoring, cell, q, terms)

    for r in range(0, len(estimates), 2):  # a stretch starts at an even replication
        terms[EVEN, r], present[EVEN, r] = terms[ERROR, r], present[ERROR, r]

    if len(values) > 1:
        lows, highs = values[1, cell, q], values[2, cell, q]
        for r in range(len(estimates)):
            has_interval = lows[r] <= highs[r]
            low, high = _clipped(lows[r], clip), _clipped(highs[r], clip)
            terms[COVERED, r] = has_interval and low - _ROUNDING <= truths[r] <= high + _ROUNDING
            terms[WIDTH, r] = high - low
            present[COVERED, r] = own_status[r] == _OK  # an estimate without an interval counts as a miss
            present[WIDTH, r] = own_status[r] == _OK and has_interval
