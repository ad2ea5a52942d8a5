"""Confidence intervals: from a sweep's variance formula, by inverting the method, or from a plug-in's own method."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import special

from simstudy._utils.errors import InputError, one_of, share, whole_number
from simstudy._utils.types import Array
from simstudy.quantifiers._batch import Batch
from simstudy.quantifiers._common.cautions import about_interval
from simstudy.quantifiers._common.inputs import as_estimates
from simstudy.quantifiers._common.inverted_intervals import widened
from simstudy.quantifiers._numerics.linear import LinearEstimate, class_sizes, linear_estimate, unseen_items

if TYPE_CHECKING:
    from simstudy.quantifiers._base import Quantifier

NO_INTERVAL = "a class has a single labelled item"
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
    """Return the unclipped lower ends and upper ends. Each interval holds its row's estimate."""
    if min(class_sizes(batch.validation, None)) < 2 or np.isnan(values).all():
        return np.full((2, len(values)), np.nan)
    bounds = holding(linear_part(quantifier, batch).bounds(spec.z, spec.binomial), values)
    # A method that is fitted to the validation scores does too well on test sets that are drawn from them. So the
    # simulation only widens an interval that is known to hold.
    return widened(quantifier, batch, values, bounds, spec, seeds) if quantifier._inverted else bounds


def edge_caution(quantifier: "Quantifier", row: Batch, bounds: Array) -> str | None:
    """Say if one row's interval from `intervals` lies all, or all but, outside [0, 1]."""
    low, high = bounds
    if np.isnan(low) or 0 < (low + high) / 2 < 1:  # which spares finding its centre again
        return None
    return about_interval(low, high, linear_part(quantifier, row).value.item())


@np.errstate(all="ignore")
def linear_part(quantifier: "Quantifier", batch: Batch) -> LinearEstimate:
    """Return the estimate that the quantifier's function g gives on step curves, and its variances."""
    linear = linear_estimate(quantifier._score_function(batch), quantifier._has_known_rates)
    # A cross-fitted g differs from fold to fold, so it does not show that the scores are hard predictions.
    of_scores = unseen_items(batch.validation.pos, batch.validation.neg)
    return linear._replace(unseen=np.maximum(linear.unseen, of_scores))


def holding(bounds: Array, values: Array) -> Array:
    """Widen analytic intervals to hold the estimates, which bias or smoothing may have moved out of them."""
    low, high = bounds
    unknown = ~(np.isfinite(low) & np.isfinite(high))  # a g that does not part the classes rules out nothing
    return np.array([np.minimum(np.where(unknown, 0, low), values), np.maximum(np.where(unknown, 1, high), values)])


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
