"""What the scenarios with many classes share: the shares, the items' classes, and the batches that they fall into."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from simstudy._design.distortions import Distortion, Distortions
from simstudy._design.factors import CATEGORY, Cell, Grid
from simstudy._design.scenario import Cost, Drawn, Estimand, Scenario, Undrawn
from simstudy._design.share_levels import UNIFORM, mean_shares
from simstudy._design.specs import MULTICLASS
from simstudy._scenarios.streams import rows_by_shape, uniforms
from simstudy._utils.rounding import class_counts
from simstudy._utils.types import Array
from simstudy.multiclass._posterior_batch import Labelled, PosteriorBatch

_WORK_PER_REPLICATION = 5000  # in scores read


@dataclass(frozen=True, eq=False)
class PosteriorScenario(Scenario):
    """Its batches hold a posterior per class, and its truths are vectors."""

    library = MULTICLASS
    truth_varies = True

    @property
    def estimate_shape(self) -> tuple[int, ...]:
        return (len(self.classes),)

    def class_coordinates(self) -> dict[str, tuple[str, Array]]:
        return {CATEGORY: (CATEGORY, np.array(self.classes, object if isinstance(self.classes[0], str) else None))}

    def record(self) -> dict[str, Any]:
        return super().record() | {"categories": list(self.classes)}

    def cost(self, grid: Grid, indices: Array) -> Cost:
        numbers = (grid.values_at("n_test", indices) + grid.values_at("n_val", indices)) * len(self.classes)
        return Cost(_WORK_PER_REPLICATION + numbers, numbers)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"scenario.classes": list(self.classes)}

    def validation_counts(self, cell: Cell) -> Array:
        """Return the size of each validation class, unless those are random."""
        return class_counts(mean_shares(cell["val_prevalence"], len(self.classes)), cell["n_val"])

    def labelled_counts(self, cell: Cell) -> dict[str, Array]:
        """Return the classes' sizes in each labelled set, by the key of its size."""
        return {"n_val": self.validation_counts(cell)}

    def validation_shares(self, cell: Cell) -> Array:
        if self.val_sampling == "fixed":
            return self.validation_counts(cell) / cell["n_val"]
        return mean_shares(cell["val_prevalence"], len(self.classes))

    def population(self, cell: Cell) -> Labelled | None:
        """Return items that stand for the classes, before any distortion, if those are known. Theory needs them."""
        return None

    def estimand(self) -> Estimand:
        validation = "with fixed class shares"
        if self.val_sampling == "binomial":
            validation = "in which {val_prevalence} gives each item's chances"
        target = "The target is the test set's own class shares. Its classes' sizes are rounded by largest remainders."
        if self.sampling == "binomial":
            target = "The target is the population's class shares: the classes' sizes in a test set are multinomial."
        return Estimand(f"the shares of {len(self.classes)} classes in a test set when they differ", validation, target)

    def sentence_on(self, distortion: type[Distortion]) -> str | None:
        return distortion.sentence_for_many


class Source(Protocol):
    """One replication's items. Each method takes their true classes, and returns posteriors by class and item."""

    unit: bool

    def prior(self, cell: Cell) -> Array | str:
        """Return the shares under which they are posteriors, or ESTIMATE."""

    def validation(self, cell: Cell, labels: Array) -> Array: ...

    def test(self, cell: Cell, labels: Array, validation_labels: Array) -> Array: ...


class DrawFailed(Exception):
    """Its cause is an exception in a user's code."""


def drawn_shares(seed: int, level: str, classes: int, replications: range) -> Array:
    """Return a vector per replication. Exponentials that are divided by their sum are uniform on the simplex."""
    if level != UNIFORM:
        return np.tile(mean_shares(level, classes), (len(replications), 1))
    exponentials = -np.log(uniforms(seed, "shares", classes, replications))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class PosteriorSampler:
    scenario: PosteriorScenario
    seed: int
    source_of: Callable[[Sequence[Cell], int], Source]  # for the cells that share work, and a replication

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn | Undrawn]:
        if not self.scenario.costly:
            yield from self._drawn(cells, replications)
            return
        for row in range(len(replications)):  # one trained classifier is held at a time
            waiting = set(range(len(cells)))
            try:
                for drawn in self._drawn(cells, replications[row : row + 1]):
                    waiting -= set(drawn.places)
                    yield drawn._replace(rows=np.array([row]))
            except DrawFailed as failure:
                yield from (Undrawn(place, row, failure.__cause__ or failure) for place in sorted(waiting))

    def _drawn(self, cells: Sequence[Cell], replications: range) -> Iterator[Drawn]:
        sources = [self.source_of(cells, replication) for replication in replications]
        alike: dict[tuple[int, Distortions], list[int]] = {}
        for place, cell in enumerate(cells):
            alike.setdefault((cell["n_val"], Distortions.of(cell)), []).append(place)
        for (_, distortions), places in alike.items():
            first = cells[places[0]]
            counts, true_classes = self._validation_classes(first, replications)
            validations = []
            for rows in rows_by_shape(map(tuple, counts.tolist())).values():
                posteriors = np.array([sources[row].validation(first, true_classes[row]) for row in rows])
                kind = sources[0].unit, sources[0].prior(first)
                validations.append((rows, Labelled(distortions.on_posteriors(posteriors), counts[rows[0]], *kind)))
            for place in places:
                labels, truths = self._test_classes(cells[place], replications)
                for rows, validation in validations:
                    test = np.array([sources[row].test(cells[place], labels[row], true_classes[row]) for row in rows])
                    batch = PosteriorBatch(validation, distortions.on_posteriors(test), truths[rows])
                    yield Drawn([place], rows, batch)

    def _counts(self, sample: str, shares: Array, size: int, sampling: str, replications: range) -> Array:
        if sampling == "fixed":
            return class_counts(shares, size)
        numbers = np.sort(uniforms(self.seed, f"{sample} labels", size, replications))
        totals = shares.cumsum(axis=1)
        ends = [own.searchsorted(total / total[-1]) for own, total in zip(numbers, totals, strict=True)]
        return np.diff(ends, prepend=0)

    def _validation_classes(self, cell: Cell, replications: range) -> tuple[Array, Array]:
        """Return how many items have each label, and the class that each item is really of."""
        classes, size = len(self.scenario.classes), cell["n_val"]
        shares = drawn_shares(self.seed, cell["val_prevalence"], classes, replications)
        counts = self._counts("validation", shares, size, self.scenario.val_sampling, replications)
        labels = _in_order(counts)
        if noise := Distortions.of(cell).wrong_labels:
            numbers = uniforms(self.seed, "label noise", size, replications)
            steps = 1 + (uniforms(self.seed, "wrong classes", size, replications) * (classes - 1)).astype(int)
            labels = np.where(numbers < noise, (labels + steps) % classes, labels)
        return counts, labels

    def _test_classes(self, cell: Cell, replications: range) -> tuple[Array, Array]:
        """Return the items' classes, and the truths. They are shuffled, or a plug-in could read them off the order."""
        size, sampling = cell["n_test"], self.scenario.sampling
        shares = drawn_shares(self.seed, cell["prevalence"], len(self.scenario.classes), replications)
        counts = self._counts("test", shares, size, sampling, replications)
        order = uniforms(self.seed, "test order", size, replications).argsort(axis=1)
        return np.take_along_axis(_in_order(counts), order, axis=1), counts / size if sampling == "fixed" else shares


def _in_order(counts: Array) -> Array:
    return np.array([np.repeat(np.arange(len(own)), own) for own in counts])
