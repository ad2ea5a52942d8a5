"""Training a user's classifier anew, with seeds from the replication for all its parts that have none."""

import copy
from typing import Any

import numpy as np

from simstudy._utils.types import Array
from simstudy.quantifiers._common.classifiers import learns_training_shares, parts_of


class Learner:
    def __init__(self, classifier: Any, features: Array) -> None:
        from sklearn.base import clone

        self._classifier = copy.deepcopy(clone(classifier))  # its seeds change, and a frozen one is its own clone
        self._features, self._unseeded = features, _unseeded(self._classifier)
        self.learns_training_shares = learns_training_shares(classifier)

    def seeds(self, rng: np.random.Generator) -> list[int]:
        return [int(rng.integers(2**31)) for _ in self._unseeded]

    def trained(self, items: Array, labels: Array, seeds: list[int]) -> Any:
        """Call it through `UsersCode`, which lets one thread train at a time."""
        for part, seed in zip(self._unseeded, seeds, strict=True):
            part.random_state = seed
        classifier = copy.deepcopy(self._classifier)  # much faster than another clone
        classifier.fit(self._features.take(items, axis=0), labels)
        return classifier


def _unseeded(classifier: Any) -> list[Any]:
    """Return the estimators and splitters, at any depth, whose ``random_state`` is not set."""
    parts = {id(part): part for part in parts_of(classifier)}
    return [part for part in parts.values() if getattr(part, "random_state", 0) is None]
