"""A user's own scenario with many classes: a function that returns one replication's posteriors and true shares."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from simstudy._design.distortions import Distortions
from simstudy._design.factors import Cell
from simstudy._design.scenario import Drawn, Sampler, Undrawn
from simstudy._design.share_levels import mean_shares
from simstudy._scenarios.labels import rows_by_shape
from simstudy._scenarios.own_function import FunctionScenario, four_parts, keywords_of
from simstudy._scenarios.posterior_draws import PosteriorScenario, drawn_shares
from simstudy._scenarios.streams import generator
from simstudy._scenarios.users_code import UsersCode
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.multiclass._checks import as_posteriors, in_class_order, shown
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch, labelled_from
from simstudy.multiclass._share_vectors import as_shares, is_named, shares_in_order


@dataclass(frozen=True, eq=False)
class MulticlassFunctionScenario(PosteriorScenario, FunctionScenario):
    name = "multiclass function"

    def sampler(self, seed: int) -> Sampler:
        component = self.components["scenario"]
        return _Sampler(partial(component.loaded(), **component.options), self._arguments, self.classes, seed)


class _Sample(NamedTuple):
    validation: Labelled
    test: Array
    truth: Array


@dataclass(frozen=True)
class _Sampler:
    function: Callable[..., Any]
    arguments: list[str]
    classes: tuple[Any, ...]
    seed: int
    code: UsersCode = field(default_factory=UsersCode)

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn | Undrawn]:
        shares = drawn_shares(self.seed, cells[0]["prevalence"], len(self.classes), replications)
        pairs = zip(shares, replications, strict=True)
        samples: list[Any] = self.code.attempt(partial(self._sample, cells[0], *pair) for pair in pairs)
        for row, sample in enumerate(samples):
            if isinstance(sample, BaseException):
                yield from (Undrawn(place, row, sample) for place in range(len(cells)))
        shapes = (tuple(own.validation.counts) if isinstance(own, _Sample) else None for own in samples)
        for counts, rows in rows_by_shape(shapes).items():
            validations, tests, truths = zip(*(samples[row] for row in rows), strict=True)
            posteriors = np.concatenate([own.posteriors for own in validations]), np.concatenate(tests)
            for place, cell in enumerate(cells):
                validation, test = map(Distortions.of(cell).on_posteriors, posteriors)
                batch = PosteriorBatch(Labelled(validation, np.array(counts)), test, np.array(truths))
                yield Drawn([place], rows, batch)

    def _sample(self, cell: Cell, shares: Array, replication: int) -> _Sample:
        vectors = {"prevalence": shares, "val_prevalence": mean_shares(cell["val_prevalence"], len(self.classes))}
        rng = generator(self.seed, "scenario", replication)
        val_scores, labels, test_scores, truth = four_parts(
            self.function(rng, **keywords_of(cell, self.arguments) | vectors)
        )
        (validation,) = self._posteriors("val_scores", val_scores, "n_val", cell)
        test = self._posteriors("test_scores", test_scores, "n_test", cell)
        codes = self._codes(labels, cell["n_val"])
        by_number = is_named(truth) and not any(isinstance(name, str) for name, _ in truth.items())
        truth = shares_in_order("truth", truth, range(len(self.classes)) if by_number else self.classes)
        return _Sample(labelled_from(validation, codes), test, as_shares("truth", truth, len(self.classes)))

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
