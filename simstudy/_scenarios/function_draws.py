"""Calling a user's scenario for each replication, and checking the scores or posteriors that it returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from simstudy._design.distortions import Distortions
from simstudy._design.factors import COMMON_ROLES, Cell
from simstudy._design.scenario import Drawn, Undrawn
from simstudy._design.share_levels import mean_shares
from simstudy._scenarios.posterior_draws import drawn_shares
from simstudy._scenarios.streams import generator, rows_by_shape
from simstudy._scenarios.users_code import UsersCode, failed_draws
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.multiclass._checks import as_posteriors, as_shares, in_class_order, is_named, shares_in_order, shown
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch, labelled_from
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._common.inputs import LARGEST_SCORE

_RETURNS = "val_scores, val_labels, test_scores, truth"


class _Sample(NamedTuple):
    pos: Array
    neg: Array
    test: Array
    truth: float
    unit: bool


@dataclass(frozen=True)
class FunctionSampler:
    function: Callable[..., Any]
    arguments: list[str]
    support: str | None
    seed: int
    code: UsersCode = field(default_factory=UsersCode)

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn | Undrawn]:
        keywords = _keywords_of(cells[0], self.arguments)
        samples = self.code.attempt(partial(self._sample, keywords, number) for number in replications)
        by_support = {
            place: cell
            for place, cell in enumerate(cells)
            if any(own.has_formula_per_support for own in Distortions.of(cell))
        }
        others = {place: cell for place, cell in enumerate(cells) if place not in by_support}
        support = self.support
        if others:
            yield from _drawn(others, [_on(support, sample) for sample in samples])
        if not by_support:
            return
        if support is None:
            # Each support has its own formula, so one replication decides for all, whichever batch they are in.
            (first,) = self.code.attempt([partial(self._sample, keywords, 0)]) if replications[0] else samples[:1]
            support = "real" if isinstance(first, _Sample) and not first.unit else "unit"
        yield from _drawn(by_support, [_on(support, sample) for sample in samples])

    def _sample(self, keywords: dict[str, Any], replication: int) -> _Sample:
        returned = _four_parts(self.function(generator(self.seed, "scenario", replication), **keywords))
        validation = _numbers("val_scores", returned[0], "n_val", keywords)
        labels = _numbers("val_labels", returned[1], "n_val", keywords)
        test = _numbers("test_scores", returned[2], "n_test", keywords)
        positive = labels == 1
        if not (positive | (labels == 0)).all() and not (positive | (labels == -1)).all():
            raise InputError(
                f"val_labels holds {np.unique(labels)[:4].tolist()}. Return 1 for positives and 0 otherwise."
            )
        unit = min(validation.min(), test.min()) >= 0 and max(validation.max(), test.max()) <= 1
        return _Sample(validation[positive], validation[~positive], test, _truth(returned[3]), bool(unit))


def _keywords_of(cell: Cell, arguments: list[str]) -> dict[str, Any]:
    """5 and 5.0 are one factor value, so the type must follow from the value. An int serves as a size, too."""
    return {name: cell[name] if name in COMMON_ROLES or cell[name] % 1 else int(cell[name]) for name in arguments}


def _four_parts(returned: Any) -> Sequence[Any]:
    if not isinstance(returned, tuple | list) or len(returned) != 4:
        found = f"{len(returned)} values" if isinstance(returned, tuple | list) else f"a {type(returned).__name__}"
        raise InputError(f"It returned {found}. Return {_RETURNS}.")
    return returned


def _on(support: str | None, sample: _Sample | BaseException) -> _Sample | BaseException:
    """Take a sample as lying on this support, or on its own."""
    if support is None or isinstance(sample, BaseException):
        return sample
    if support == "unit" and not sample.unit:
        return InputError(
            "Its scores count as probabilities, but one is outside [0, 1]. Correct it, or set scenario.support=real."
        )
    return sample._replace(unit=support == "unit")


def _drawn(cells: Mapping[int, Cell], samples: list[Any]) -> Iterator[Drawn | Undrawn]:
    yield from failed_draws(samples, cells)
    shapes = ((len(sample.pos), sample.unit) if isinstance(sample, _Sample) else None for sample in samples)
    for (_, unit), rows in rows_by_shape(shapes).items():
        *scores, truths, _ = map(np.array, zip(*(samples[row] for row in rows), strict=True))
        for place, cell in cells.items():
            pos, neg, test = (np.sort(Distortions.of(cell).on_scores(own, unit)) for own in scores)
            yield Drawn([place], rows, Batch(Validation(pos, neg, unit), test, None, truths))


def _numbers(what: str, returned: Any, size: str, keywords: Mapping[str, Any]) -> Array:
    """Return a copy, as the function may fill the same array again."""
    values = np.asarray(returned)
    if values.shape != (keywords[size],):
        raise InputError(
            f"{what} has shape {values.shape}. Return {size} = {keywords[size]} numbers, in one dimension."
            + (" For many classes, add quantifiers=multiclass." if values.ndim == 2 and values.shape[1] > 2 else "")
        )
    if values.dtype.kind not in "biuf":
        raise InputError(f"{what} holds values such as {values[:1].tolist()[0]!r:.40}. Return numbers.")
    values = values.astype(float)
    if np.ma.is_masked(returned) or not (np.abs(values) < LARGEST_SCORE).all():
        raise InputError(f"{what} holds NaN, or a masked or infinite value. Return finite numbers.")
    return values


def _truth(returned: Any) -> float:
    value = np.asarray(returned)
    if value.size != 1 or value.dtype.kind not in "iuf" or np.ma.is_masked(returned) or not 0 <= value.item() <= 1:
        shown = value.item() if value.size == 1 else f"an array of shape {value.shape}"
        raise InputError(f"truth is {shown!s:.40}. Return the true share of positives, one number in [0, 1].")
    return float(value.item())


class _PosteriorSample(NamedTuple):
    validation: Labelled
    test: Array
    truth: Array


@dataclass(frozen=True)
class PosteriorFunctionSampler:
    function: Callable[..., Any]
    arguments: list[str]
    classes: tuple[Any, ...]
    seed: int
    code: UsersCode = field(default_factory=UsersCode)

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn | Undrawn]:
        shares = drawn_shares(self.seed, cells[0]["prevalence"], len(self.classes), replications)
        pairs = zip(shares, replications, strict=True)
        samples: list[Any] = self.code.attempt(partial(self._sample, cells[0], *pair) for pair in pairs)
        yield from failed_draws(samples, range(len(cells)))
        shapes = (tuple(own.validation.counts) if isinstance(own, _PosteriorSample) else None for own in samples)
        for counts, rows in rows_by_shape(shapes).items():
            validations, tests, truths = zip(*(samples[row] for row in rows), strict=True)
            posteriors = np.concatenate([own.posteriors for own in validations]), np.concatenate(tests)
            for place, cell in enumerate(cells):
                validation, test = map(Distortions.of(cell).on_posteriors, posteriors)
                batch = PosteriorBatch(Labelled(validation, np.array(counts)), test, np.array(truths))
                yield Drawn([place], rows, batch)

    def _sample(self, cell: Cell, shares: Array, replication: int) -> _PosteriorSample:
        vectors = {"prevalence": shares, "val_prevalence": mean_shares(cell["val_prevalence"], len(self.classes))}
        rng = generator(self.seed, "scenario", replication)
        val_scores, labels, test_scores, truth = _four_parts(
            self.function(rng, **_keywords_of(cell, self.arguments) | vectors)
        )
        (validation,) = self._posteriors("val_scores", val_scores, "n_val", cell)
        test = self._posteriors("test_scores", test_scores, "n_test", cell)
        codes = self._codes(labels, cell["n_val"])
        by_number = is_named(truth) and not any(isinstance(name, str) for name, _ in truth.items())
        truth = shares_in_order("truth", truth, range(len(self.classes)) if by_number else self.classes)
        return _PosteriorSample(labelled_from(validation, codes), test, as_shares("truth", truth, len(self.classes)))

    def _posteriors(self, what: str, returned: Any, size: str, cell: Cell) -> Array:
        if np.shape(returned) != (cell[size], len(self.classes)):
            raise InputError(
                f"{what} has shape {np.shape(returned)}. Return {size} = {cell[size]} rows, with a posterior for each "
                f"of the {len(self.classes)} classes."
            )
        return as_posteriors(in_class_order(returned, np.array(self.classes), what)[None], what)

    def _codes(self, returned: Any, size: int) -> Array:
        """A label is the name of a class or, where no number is one, the place of its column."""
        if np.shape(returned) != (size,):
            raise InputError(f"val_labels has shape {np.shape(returned)}. Return n_val = {size} labels.")
        places = {name: place for place, name in enumerate(self.classes)}
        if isinstance(self.classes[0], str):
            places |= {place: place for place in range(len(self.classes))}
        try:
            return np.array([places[label] for label in np.asarray(returned).tolist()])
        except KeyError as error:
            raise InputError(f"val_labels holds {error}. Return labels among {shown(self.classes)}.") from None
