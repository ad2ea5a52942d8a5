"""The loops of the median sweeps."""

import numpy as np

from simstudy._utils.jit import helper, kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._numerics.guide import guide_of, write_guided_ranks
from simstudy.quantifiers._numerics.ranks import rank_of, write_ranks
from simstudy.quantifiers._numerics.selection import median


@kernel
def region_spans(tpr: Array, fpr: Array, limits: Array) -> Array:
    """Return, per row, the first place in a rate table whose gap is above the limit, and the place after the last.

    The search closes in from both ends, so places in between may have a smaller gap. With no region the two are equal.
    """
    spans = np.empty((max(len(tpr), len(limits)), 2), np.int64)
    for row in range(len(spans)):
        t, f = tpr[row % len(tpr)], fpr[row % len(tpr)]
        limit = limits[row % len(limits)]
        first, end = 0, len(t)
        while first < end and not t[first] - f[first] > limit:
            first += 1
        while first < end and not t[end - 1] - f[end - 1] > limit:
            end -= 1
        spans[row, 0], spans[row, 1] = first, end
    return spans


@helper
def _median_adjusted(
    x: Array, at_least: int, unit: float, places: Array, tpr: Array, fpr: Array, limit: float, work: Array
) -> float:
    """Return the median adjusted count over those of the sorted scores `x` whose gap is above the limit.

    `at_least` test scores lie at or above x[0], and each adds `unit` to C. Score i has the rates at ``places[i]``.
    Every score is written at `kept`, which moves on only after a large gap: a filter without a branch.
    """
    excess, gaps = work[0], work[1]
    kept = np.uint64(0)
    first, previous = 0, np.nan
    for i in range(len(x)):
        first = first if x[i] == previous else i  # tied scores all have the count of the first
        previous = x[i]
        f = fpr[places[i]]
        gap = tpr[places[i]] - f
        excess[kept], gaps[kept] = (at_least - first) * unit - f, gap
        kept += np.uint64(gap > limit)
    for i in range(np.int64(kept)):
        excess[i] /= gaps[i]
    return median(excess, np.int64(kept), gaps)


@kernel
def median_on_steps(
    tests: Array, thresholds: Array, tpr: Array, fpr: Array, scale: float, spans: Array, limits: Array
) -> Array:
    """Return MS with a rate table. A test score has the rates of the first threshold at or above it.

    So only the scores in (thresholds[first - 1], thresholds[end - 1]] can have a large gap. Two bisections find them,
    and a guide ranks them among those thresholds. The rows that share a span follow each other, and share its guide.
    """
    rows, n = tests.shape
    medians = np.full(rows, np.nan)
    work, places = np.empty((2, n)), np.empty(n, np.uint32)
    for span in range(len(spans)):
        own, first, end = span % len(tpr), spans[span, 0], spans[span, 1]
        if first == end:
            continue
        start = first - 1  # the lowest threshold has no gap, so there is one before the first
        ordered, swept_tpr, swept_fpr = thresholds[own, start:end], tpr[own, start:end], fpr[own, start:end]
        guide, limit = guide_of(ordered), limits[span % len(limits)]
        above_first, above_last = np.nextafter(ordered[0], np.inf), np.nextafter(ordered[-1], np.inf)
        for row in range(span, rows, len(spans)):
            low = rank_of(tests[row], above_first)
            x = tests[row, low : rank_of(tests[row], above_last)]
            write_guided_ranks(guide, x, places)
            medians[row] = _median_adjusted(x, n - low, scale / n, places, swept_tpr, swept_fpr, limit, work)
    return medians


@kernel
def median_on_curves(tests: Array, tpr: Array, fpr: Array, limits: Array) -> Array:
    """Return MS with the rates given at each test score, so that each score's place among them is its own."""
    rows, n = tests.shape
    medians = np.empty(rows)
    work, places = np.empty((2, n)), np.empty(n, np.uint32)
    for i in range(n):
        places[i] = i
    for row in range(rows):
        limit = limits[row % len(limits)]
        medians[row] = _median_adjusted(tests[row], n, 1 / n, places, tpr[row], fpr[row], limit, work)
    return medians


@kernel
def with_large_gap(thresholds: Array, count: Array, tpr: Array, fpr: Array, limit: float) -> tuple[Array, Array]:
    """Return each row's thresholds, fprs and gaps where the gap's size is above a limit, and how many there are.

    It filters as `_median_adjusted` does. What lies past a row's size has no meaning.
    """
    swept = np.empty((len(count), 3, thresholds.shape[1]))
    sizes = np.empty(len(count), np.int64)
    for row in range(len(count)):
        x, t, f = thresholds[row], tpr[row], fpr[row]
        out = swept[row]
        kept = np.uint64(0)
        for k in range(count[row]):
            threshold, rate, gap = x[k], f[k], t[k] - f[k]
            out[0, kept], out[1, kept], out[2, kept] = threshold, rate, gap
            kept += np.uint64(abs(gap) > limit)
        sizes[row] = kept
    return swept, sizes


@kernel
def median_over_thresholds(tests: Array, swept: Array, sizes: Array, scale: float) -> Array:
    """Return the median adjusted count over the thresholds from `with_large_gap`, or NaN where there are none.

    One merge counts the test scores below every threshold. C is then put in the rates' units of 1 / `scale`.
    """
    rows, n = tests.shape
    most = swept.shape[2]
    medians = np.empty(rows)
    adjusted, spare, below = np.empty(most), np.empty(most), np.empty(most, np.uint32)
    per_score = scale / n
    for row in range(rows):
        own = row % len(sizes)
        size = sizes[own]
        thresholds, fpr, gap = swept[own, 0, :size], swept[own, 1], swept[own, 2]
        write_ranks(tests[row], thresholds, below)
        for k in range(size):
            adjusted[k] = ((n - np.float64(below[k])) * per_score - fpr[k]) / gap[k]
        medians[row] = median(adjusted, size, spare)
    return medians
