"""Confidence intervals: from a sweep's variance formula, or by the bootstrap."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from simstudy._types import Array
from simstudy.quantifiers._batch import SCORES_PER_BATCH, Batch, Validation

NO_INTERVAL = "a class has a single score, or most resamples are undefined"


class Request(NamedTuple):
    level: float
    binomial: bool
    resamples: int = 500


def variance_weights(alpha: Array | float, n_test: Any, n_pos: Any, n_neg: Any) -> tuple[Array, Array]:
    """Return A and B, the weights of Var⁺g and Var⁻g in a sweep's variance. Known rates have infinite sizes."""
    alpha = np.asarray(alpha)
    return alpha / n_test + alpha**2 / n_pos, (1 - alpha) / n_test + (1 - alpha) ** 2 / n_neg


def class_sizes(validation: Validation, rates: str | None) -> tuple[float, float]:
    return (np.inf, np.inf) if rates == "known" else (validation.pos.shape[1], validation.neg.shape[1])


def intervals(quantifier: Any, batch: Batch, values: Array, request: Request, seeds: Sequence[Sequence[int]]) -> Array:
    """Return the unclipped lower ends and upper ends, around each row's estimate."""
    bounds = np.full((2, len(values)), np.nan)
    if min(class_sizes(batch.validation, None)) < 2 or np.isnan(values).all():
        return bounds
    with np.errstate(all="ignore"):
        g = quantifier._score_function(batch)
        if g is not None:
            alpha, n = values.clip(0, 1), batch.test.shape[1]
            a, b = variance_weights(alpha, n, *class_sizes(batch.validation, getattr(quantifier, "rates", None)))
            spreads = [
                values_of_g.var(axis=1, ddof=1) + quantifier._unseen_scores / values_of_g.shape[1] for values_of_g in g
            ]
            variance = a * spreads[0] + b * spreads[1]
            error = np.sqrt(variance + request.binomial * alpha * (1 - alpha) / n)
            return values + np.array([[-1], [1]]) * special.ndtri((1 + request.level) / 2) * error
    for row in np.flatnonzero(np.isfinite(values)).tolist():
        bounds[:, row] = _bootstrap(quantifier, batch.row(row), values[row], request, np.random.default_rng(seeds[row]))
    return bounds


def _resampled(scores: Array, rows: int, size: int, rng: np.random.Generator) -> Array:
    """Draw sorted rows with replacement. Sorting the positions first keeps the look-ups in cache."""
    return scores[0].take(np.sort(rng.integers(scores.shape[1], size=(rows, size), dtype=np.int32)))


def _bootstrap(quantifier: Any, batch: Batch, value: float, request: Request, rng: np.random.Generator) -> Array:
    original = batch.validation

    def unlabelled(scores: Array, prevalence: float, rows: int) -> Array:
        size = scores.shape[1]
        if request.binomial:
            return _resampled(scores, rows, size, rng)
        # The original classes play the population. Drawing from their resamples would hide the validation error.
        positives = round(prevalence * size)
        classes = _resampled(original.pos, rows, positives, rng), _resampled(original.neg, rows, size - positives, rng)
        return np.sort(np.hstack(classes))

    step = max(1, SCORES_PER_BATCH // (original.pos.size + original.neg.size + batch.test.size))
    alpha, parts = min(max(value, 0), 1), []
    for done in range(0, request.resamples, step):
        rows = min(step, request.resamples - done)
        pos, neg = (_resampled(scores, rows, scores.size, rng) for scores in (original.pos, original.neg))
        validation = Validation(pos, neg, original.unit, original.known, original.training_share)
        base = (
            unlabelled(batch.base, original.share, rows) if quantifier._needs_base and batch.base is not None else None
        )
        parts.append(quantifier._estimate(Batch(validation, unlabelled(batch.test, alpha, rows), base, batch.truth))[0])
    estimates = np.concatenate(parts)
    estimates = estimates[np.isfinite(estimates)]
    if 2 * len(estimates) < request.resamples:
        return np.full(2, np.nan)
    low, middle, high = np.quantile(estimates, [(1 - request.level) / 2, 0.5, (1 + request.level) / 2])
    # Synthetic test sets centre on the method's answer at the estimate, which for a biased method is elsewhere.
    return np.array([low, high]) + (0 if request.binomial else value - middle)
