"""A table of labelled items that a scenario draws from, and that a folder keeps a copy of."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from simstudy._design.factors import Cell
from simstudy._design.scenario import Scenario
from simstudy._scenarios.streams import generator
from simstudy._utils.types import Array
from simstudy.families import Empirical
from simstudy.families._operations import draw_without_replacement


class Items(NamedTuple):
    features: Array  # a row per item
    labels: Array  # whether each is positive or, with many classes, the number of its class

    def digest(self) -> str:
        hashed = hashlib.sha256(repr(self.features.shape).encode())
        hashed.update(np.ascontiguousarray(self.features, "<f8").data)
        hashed.update(self.labels.tobytes())
        return hashed.hexdigest()[:12]


@dataclass(frozen=True, eq=False)
class ItemScenario(Scenario):
    digest: str  # of the items
    items: Items | None = None

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"scenario.file (data)": self.digest}

    def data(self) -> dict[str, Array]:
        return {} if self.items is None else {"items/features": self.items.features, "items/label": self.items.labels}

    def data_digest(self) -> str:
        return self.digest

    def with_data(self, read: Callable[[str], Array]) -> Self:
        items = Items(read("items/features"), read("items/label"))
        if items.digest() != self.digest:
            raise ValueError("The items have another hash.")
        return replace(self, items=items)


class Permutations:
    """Shuffles the row numbers of each class. `members` marks each class's rows."""

    def __init__(self, members: Sequence[Array], seed: int) -> None:
        self._classes = [Empirical(np.flatnonzero(own)) for own in members]
        self._sizes, self._seed = [int(own.sum()) for own in members], seed

    def shuffled(self, replication: int, reaches: Sequence[int]) -> list[Array]:
        """Shuffle each class as far as it may be needed. Its first items do not depend on that."""
        lengths = [min(reach, size) for reach, size in zip(reaches, self._sizes, strict=True)]
        numbers = generator(self._seed, "items", replication).random((max(lengths), len(lengths)))
        return [
            draw_without_replacement(own, numbers[None, :length, place])[0].astype(np.intp)
            for place, (own, length) in enumerate(zip(self._classes, lengths, strict=True))
        ]


def class_permutations(items: Items, seed: int) -> Permutations:
    return Permutations([items.labels == label for label in range(items.labels.max() + 1)], seed)


def reach_of(cells: Sequence[Cell]) -> int:
    return max(cell["n_val"] + cell["n_test"] for cell in cells)


@dataclass
class DisjointItems:
    """One replication's items of many classes. Each shuffled class gives the validation and the test items in turn.

    If a random vector of shares asks for more test items than a class has left, those are used again.
    """

    permutations: list[Array]
    posteriors_of: Callable[[Array], Array]  # of row numbers
    prior_of_all: Array | str
    unit: bool = True

    def prior(self, cell: Cell) -> Array | str:
        return self.prior_of_all

    def validation(self, cell: Cell, labels: Array) -> Array:
        return self._taken(labels, np.zeros(len(self.permutations), int))

    def test(self, cell: Cell, labels: Array, validation_labels: Array) -> Array:
        return self._taken(labels, np.bincount(validation_labels, minlength=len(self.permutations)))

    def _taken(self, labels: Array, used: Array) -> Array:
        counts = np.bincount(labels, minlength=len(self.permutations))
        by_class = [
            np.resize(permutation[min(start, len(permutation) - 1) :], count)
            for permutation, start, count in zip(self.permutations, used, counts, strict=True)
        ]
        items = np.empty(len(labels), np.intp)
        items[np.argsort(labels, kind="stable")] = np.concatenate(by_class)
        return self.posteriors_of(items)
