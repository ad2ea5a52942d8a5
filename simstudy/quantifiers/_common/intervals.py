"""Confidence intervals: from a sweep's variance formula, by the bootstrap, or from a plug-in's own method."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import special

from simstudy._utils.errors import InputError, one_of, share, whole_number
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import SCORES_PER_BATCH, Batch, Validation
from simstudy.quantifiers._common.inputs import as_estimates
from simstudy.quantifiers._numerics.linear import ClassSpread, LinearEstimate, class_sizes
from simstudy.quantifiers._numerics.rates import EMPIRICAL, rate_table

if TYPE_CHECKING:
    from simstudy.quantifiers._base import Quantifier

NO_INTERVAL = "a class has a single score, or most resamples are undefined"
UNSEEN_SCORES = 3  # per class. By the rule of three, a sample without errors may well have missed that many.
Seeds = Sequence[Sequence[int]]


class IntervalSpec(NamedTuple):
    level: float
    binomial: bool
    resamples: int = 500

    @property
    def z(self) -> float:
        return special.ndtri((1 + self.level) / 2)


def checked_spec(level: float, sampling: str, resamples: int) -> IntervalSpec:
    return IntervalSpec(
        level=share("level", level),
        binomial=one_of("sampling", sampling, ("fixed", "binomial")) == "binomial",
        resamples=whole_number("resamples", resamples, 20, 1_000_000),
    )


def intervals(quantifier: "Quantifier", batch: Batch, values: Array, spec: IntervalSpec, seeds: Seeds) -> Array:
    """Return the unclipped lower ends and upper ends, around each row's estimate."""
    bounds = np.full((2, len(values)), np.nan)
    if min(class_sizes(batch.validation, None)) < 2 or np.isnan(values).all():
        return bounds
    if quantifier._analytic:
        low, high = quantifier._linear_estimate(batch).bounds(spec.z, spec.binomial)
        # Smoothing may have moved the estimate out of that. And a g that does not part the classes rules out nothing.
        unknown = ~(np.isfinite(low) & np.isfinite(high))
        low, high = np.where(unknown, 0, low), np.where(unknown, 1, high)
        return np.array([np.minimum(low, values), np.maximum(high, values)])
    for row in np.flatnonzero(np.isfinite(values)).tolist():
        bounds[:, row] = _bootstrap(quantifier, batch.row(row), values[row], spec, np.random.default_rng(seeds[row]))
    return bounds


def plugin_interval(
    quantifier: "Quantifier", batch: Batch, value: float, spec: IntervalSpec, seed: Sequence[int]
) -> Array:
    """Return the ends for one row: from the plug-in's own `interval` if it has one."""
    if not quantifier._has_own_interval:
        return intervals(quantifier, batch, np.array([value]), spec, [seed])[:, 0]
    pos, neg, test = (scores[0] for scores in batch.samples)
    fitted = copy.copy(quantifier)
    fitted.clip = False
    fitted._silent = True
    fitted.fit_scores(np.r_[pos, neg], np.repeat([1, 0], [len(pos), len(neg)]))
    if fitted.__sklearn_is_fitted__():  # the scores alone do not tell their prior, or that they are margins
        fitted._validation = replace(fitted._validation, prior=batch.validation.prior, margins=batch.validation.margins)
    keywords = keywords_for(fitted.interval, spec, seed)
    return checked_ends(fitted.interval(test.copy(), **keywords), "interval returned")


def checked_ends(returned: Any, source: str) -> Array:
    bounds = as_estimates(returned).ravel()
    if len(bounds) != 2:
        raise InputError(f"{source} {returned!r:.60}. Return (low, high).")
    if bounds[0] > bounds[1]:
        raise InputError(f"{source} a low end of {bounds[0]:g} and a high one of {bounds[1]:g}. Return (low, high).")
    return bounds


def keywords_for(interval: Callable[..., Any], spec: IntervalSpec, seed: Sequence[int]) -> dict[str, Any]:
    """Return those of the built-ins' arguments that a plug-in's `interval` takes."""
    offered: dict[str, Any] = {
        "level": spec.level,
        "sampling": "binomial" if spec.binomial else "fixed",
        "resamples": spec.resamples or IntervalSpec._field_defaults["resamples"],
        "seed": seed[0] if len(seed) == 1 else int(np.random.SeedSequence(seed).generate_state(1)[0]),
    }
    parameters = inspect.signature(interval).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    keywords = {name: option for name, option in offered.items() if takes_any or name in parameters}
    if "level" not in keywords:  # by position, it might be taken for the error rate
        raise InputError("interval has no argument named level. Define interval(self, scores, level).")
    return keywords


def _bootstrap(
    quantifier: "Quantifier", batch: Batch, value: float, spec: IntervalSpec, rng: np.random.Generator
) -> Array:
    (estimates,) = resampled_estimates(quantifier, [batch], np.clip([value], 0, 1), spec, rng)
    pos, neg = unseen_spreads(quantifier, batch.validation)
    unseen = LinearEstimate(np.array([value]), pos, neg, batch.test.shape[1]).bounds(spec.z, binomial=False)
    return value + np.array([-1, 1]) * np.hypot(bootstrap_arm(estimates, spec), unseen[:, 0] - value)


def bootstrap_arm(resamples: Array, spec: IntervalSpec) -> float:
    """Return how far an interval reaches on each side; NaN if most resamples are undefined."""
    resamples = resamples[np.isfinite(resamples)]
    if 2 * len(resamples) < spec.resamples:
        return np.nan
    # The resamples centre on the method's answer at the estimate, which for a biased method is elsewhere.
    # And their skew is a poor guide to that of the errors, so both sides get the same arm.
    return float(np.quantile(np.abs(resamples - np.median(resamples)), spec.level))


def unseen_spreads(quantifier: "Quantifier", validation: Validation) -> list[ClassSpread]:
    """Allow, in each class, for the errors that the validation set lacks and so no resample can hold."""
    table = rate_table(validation, EMPIRICAL)
    gap = max((table.tpr - table.fpr).max() / table.scale, 0.5)  # with a smaller gap, it holds errors enough
    counts = class_sizes(validation, None)
    sizes = class_sizes(validation, getattr(quantifier, "rates", None))  # infinite if the rates are known
    return [
        ClassSpread(variance=np.zeros(1), unseen=np.array([UNSEEN_SCORES / gap**2 / count]), size=size)
        for count, size in zip(counts, sizes, strict=True)
    ]


def resampled_estimates(
    quantifier: "Quantifier", batches: Sequence[Batch], alphas: Array, spec: IntervalSpec, rng: np.random.Generator
) -> Array:
    """Repeat the experiment with the validation classes as the population, and return a row for each test set.

    The batches are single rows with one validation set. Each is drawn at its own alpha, and they share each resample.
    """
    batch = batches[0]
    original = batch.validation
    n_pos, n_neg = original.pos.size, original.neg.size
    population = np.r_[original.pos[0], original.neg[0]]

    def resampled(scores: Array, rows: int) -> Array:
        # Sorting the positions first keeps the look-ups in cache.
        return scores[0].take(np.sort(rng.integers(scores.size, size=(rows, scores.size), dtype=np.int32)))

    def unlabelled(size: int, prevalence: float, rows: int) -> Array:
        counts = rng.binomial(size, prevalence, rows) if spec.binomial else np.full(rows, round(prevalence * size))
        positive = np.arange(size) < counts[:, None]
        positions = (rng.random((rows, size)) * np.where(positive, n_pos, n_neg)).astype(np.int32)
        return np.sort(population.take(np.where(positive, positions, n_pos + positions)))

    batch_size = max(1, SCORES_PER_BATCH // (len(population) + max(own.test.size for own in batches)))
    parts = []
    for done in range(0, spec.resamples, batch_size):
        rows = min(batch_size, spec.resamples - done)
        validation = original.holding(resampled(original.pos, rows), resampled(original.neg, rows))
        base = None
        if quantifier._needs_base and batch.base is not None:
            base = unlabelled(batch.base.size, original.share, rows)
        tests = [unlabelled(own.test.size, alpha, rows) for own, alpha in zip(batches, alphas.tolist(), strict=True)]
        parts.append([quantifier._estimate(Batch(validation, test, base, batch.truth)).value for test in tests])
    return np.concatenate(parts, axis=1)
