"""A table of labelled items that a scenario draws from, and that a folder keeps a copy of."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from simstudy._design.scenario import Scenario
from simstudy._scenarios.streams import generator
from simstudy._utils.types import Array
from simstudy.families import Empirical
from simstudy.families._operations import deal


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


class Decks:
    """Shuffles the row numbers of each class. `members` marks each class's rows."""

    def __init__(self, members: Sequence[Array], seed: int) -> None:
        self._classes = [Empirical(np.flatnonzero(own)) for own in members]
        self._sizes, self._seed = [int(own.sum()) for own in members], seed

    def shuffled(self, replication: int, reaches: Sequence[int]) -> list[Array]:
        """Shuffle each class as far as it may be needed. A deck's first items do not depend on that."""
        lengths = [min(reach, size) for reach, size in zip(reaches, self._sizes, strict=True)]
        numbers = generator(self._seed, "items", replication).random((max(lengths), len(lengths)))
        return [
            deal(own, numbers[None, :length, place])[0].astype(np.intp)
            for place, (own, length) in enumerate(zip(self._classes, lengths, strict=True))
        ]
