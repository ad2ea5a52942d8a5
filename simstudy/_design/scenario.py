"""What a study needs of whatever makes its data. The engine and the store know data by this interface alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from simstudy._design.distortions import DISTORTIONS, Distortion
from simstudy._design.factors import COMMON_ROLES, Cell, Grid, Role
from simstudy._design.specs import BINARY, Library, Spec
from simstudy._utils.rounding import positives
from simstudy._utils.types import Array
from simstudy.families._base import Pair
from simstudy.quantifiers._batch import AnyBatch
from simstudy.quantifiers._runner import Runner

Descriptor = tuple[list[str], Array, dict[str, str]]  # a coordinate's dimensions, values and attributes
Rows = slice | Array  # some of the replications that were asked for, by their places
_WORK_PER_REPLICATION = 2000  # in scores read


class Drawn(NamedTuple):
    """Replications whose samples have one shape: of one cell or, as a stack, of several with one validation set."""

    places: list[int]  # of the cells
    rows: Rows
    batch: AnyBatch
    # If quantifiers get the same items scored in different ways: the batch for one, and the number of the
    # classifier's setting that it has chosen, which is NaN without tuning.
    batch_for: Callable[[Runner], tuple[AnyBatch, float]] | None = None


class Undrawn(NamedTuple):
    """A replication of one cell in which a user's code failed."""

    place: int
    row: int
    error: BaseException


class Sampler(Protocol):
    """Draws for one seed. Threads share it."""

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn | Undrawn]:
        """Yield each replication of each cell once, in any order. The cells can share work.

        A replication's samples may depend on the seed, its number and its own cell's values, and on nothing else.

        Notes
        -----
        `Drawn` names the cells by their places in `cells`, and the replications by theirs; ``slice(None)`` means all.
        Each array has a sorted row per replication, and rows of another length go into another `Drawn`. A study stops
        if a row is missing, or if a batch's first rows are not sorted.

        Random numbers come from ``streams.py``, so that a replication does not depend on its batch. Each sample needs a
        purpose of its own from the list there. Use "test" for the test set, and "scenario", which is kept free for
        this, for the validation set. Distortions are applied through ``Distortions.of(cell)``.
        """


class Cost(NamedTuple):
    """What one replication of each of some cells takes."""

    work: Array  # per quantifier, in scores read; only the ratios between cells matter
    largest_sample: Array  # in scores, which bounds the replications of a batch


PRIOR_OF_FILE = "the class shares of all the labelled items or, if the scores contradict those, fitted to the items"


class Wording(NamedTuple):
    name: str  # a few words, for a table
    mechanism: str  # a sentence, for the report
    resampled: bool  # whether the samples come from a user's data
    prior: str = "that of the validation set"  # what SLD takes for it by default


class Estimand(NamedTuple):
    """Parts of the methods section. A factor's name in braces stands for that factor in words."""

    aim: str  # completes "how well quantifiers estimate ... from the validation set's"
    validation: str  # how that set's classes are drawn
    target: str  # a sentence


@dataclass(frozen=True, eq=False)
class Scenario(ABC):
    """What makes a study's data.

    A subclass defines `sampler` and `wording`. Its theory is NaN unless `distributions` returns the two classes as
    families. If it has data or a user's code, it needs `record`, `from_record` and `data`, as in ``posterior_file.py``;
    `from_record` must import nothing that the record names. For many classes, subclass `PosteriorScenario`, as
    ``gaussian.py`` does.
    """

    specs: dict[str, Spec]  # the code that makes the data, by config key; a folder refuses any change to it
    sampling: str  # of the test set's classes: fixed or binomial
    val_sampling: str = field(default="fixed", kw_only=True)
    classes: tuple[Any, ...] = field(default=(), kw_only=True)  # their names, if estimates and truths are vectors
    options: dict[str, Any] = field(default_factory=dict, kw_only=True)  # its keys that are no factors, as plain values

    name: ClassVar[str]  # in records and messages
    library: ClassVar[Library] = BINARY  # of the quantifiers that its data suit
    truth_varies: ClassVar[bool] = False  # between a cell's replications, whatever its prevalence
    costly: ClassVar[bool] = False  # whether the work that cells share outweighs that of the quantifiers
    draws_classes: ClassVar[bool] = True  # False if a user's code decides each item's class
    may_give_margins: ClassVar[bool] = False
    # The factor, if any, that numbers several test sets within each replication. Summaries pool its cells.
    repeated: ClassVar[str | None] = None
    reads_data_late: ClassVar[bool] = False  # whether it holds no data, and reads what each cell needs

    @property
    def estimate_shape(self) -> tuple[int, ...]:
        """That of one estimate or truth: a number, or a share per class. Arrays of them have these axes last."""
        return ()

    def class_coordinates(self) -> dict[str, tuple[str, Array]]:
        """Return the dimension and the values of each of those axes."""
        return {}

    def classes_in(self, cell: Cell) -> tuple[Any, ...]:
        """Name the classes whose shares a cell has along the stored axis, which may be longer."""
        return self.classes

    def as_stored(self, shares: Array, shape: tuple[int, ...]) -> Array:
        """Lay out as `estimate_shape` some estimates or truths, each of which has this `shape`."""
        return shares

    def runner(self, spec: Spec, cell: Cell) -> Runner:
        """Build a quantifier for the cells with this one's classes."""
        return spec.runner(self.library)

    def settings_tried(self, cell: Cell) -> list[dict[str, Any]]:
        """Return the settings of the classifier among which each quantifier chooses, if it is tuned."""
        return []

    @property
    def tunes(self) -> bool:
        return False

    def validation_shares(self, cell: Cell) -> Array:
        """Return the shares that a shift is measured from, along the axis of the classes."""
        return np.array([cell["val_prevalence"]])

    # Making the data

    @abstractmethod
    def sampler(self, seed: int) -> Sampler: ...

    def can_draw(self, cell: Cell) -> bool:
        """Say whether the code and the data of a stored cell are at hand."""
        return True

    def truth_of(self, cell: Cell) -> float:
        """Return a cell's true prevalence, unless that varies."""
        if self.sampling == "binomial":
            return cell["prevalence"]
        return positives(cell["prevalence"], cell["n_test"]) / cell["n_test"]

    def truths(self, grid: Grid) -> Array:
        """Return each cell's, in the grid's shape."""
        dimensions = ["prevalence", "n_test"]
        return grid.filled(dimensions, [self.truth_of(cell) for cell in grid.cells_over(dimensions)])

    def cost(self, grid: Grid, indices: Array) -> Cost:
        """Price the cells at these rows of indices. It decides how work is divided, and no number."""
        n_test, n_val = grid.values_at("n_test", indices), grid.values_at("n_val", indices)
        return Cost(_WORK_PER_REPLICATION + n_test + n_val, np.maximum(n_test, n_val))

    def item_counts(self, grid: Grid, indices: Array) -> Array:
        """Count the validation and test items in one replication of the cells at these rows of indices."""
        return grid.values_at("n_test", indices) + grid.values_at("n_val", indices)

    def role_of(self, factor: str) -> Role:
        return DISTORTIONS[factor].role if factor in DISTORTIONS else COMMON_ROLES.get(factor, Role.POPULATION)

    def sharing(self, grid: Grid) -> list[str]:
        """Name the dimensions along which cells share work. Such cells are drawn, and stored, together."""
        return grid.with_role(Role.TEST)

    def distributions(self, cell: Cell) -> Pair | None:
        """Return the classes' true distributions before any distortion, if they are known. Theory needs them."""
        return None

    def descriptors(self, grid: Grid) -> dict[str, Descriptor]:
        """Return further coordinates, which describe the cells in a summary."""
        return {}

    def note_on_draws(self, grid: Grid) -> str:
        """Return what a reader of the results must know of how these cells were drawn, if anything."""
        return ""

    def family_names(self) -> dict[str, str]:
        """Name each class's distribution, by "pos" and "neg", if it is a built-in one. Figures put that in words."""
        return {}

    # Storing it

    def record(self) -> dict[str, Any]:
        """Return what `from_record` needs beside the design's own entries, as JSON can hold it."""
        return {"scenario": self.name}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Build it from a design's record, without importing a user's code."""
        return cls({}, record["sampling"])

    def settings(self) -> dict[str, Any]:
        """Return what else a folder must keep as it grows, by config key."""
        options = {f"scenario.{name}": value for name, value in self.options.items()}
        return {"sampling": self.sampling, "val_sampling": self.val_sampling, **options}

    def settings_by_name(self) -> dict[str, Any]:
        """Return the settings that a request may add to or leave out, but not change."""
        return {}

    def joined(self, stored: "Scenario") -> Self:
        """Add what only the stored scenario has."""
        return self

    def data(self) -> Mapping[str, Array]:
        """Return the arrays that a folder keeps a copy of, by their path in the store."""
        return {}

    def data_needed(self, cell: Cell) -> list[str]:
        """Name the arrays that it will read for a cell, if it `reads_data_late`."""
        return []

    def data_digest(self) -> str:
        """Return a hash of those arrays, which is known without them."""
        return ""

    def with_data(self, read: Callable[[str], Array]) -> Self:
        """Take up those copies. Raise ValueError if they are not what the study drew from."""
        return self

    def with_code(self) -> Self:
        """Import and build what the record names. Only a folder that the user trusts may be asked for this."""
        return replace(self, specs={key: part.with_code() for key, part in self.specs.items()})

    # Describing it

    def on_cells(self, grid: Grid) -> list[str]:
        """Return what the methods section must add on the values of its own factors."""
        return []

    def against_the_rest(self, quantifiers: Mapping[str, Spec], grid: Grid) -> list[str] | None:
        """If it adapts quantifiers to many classes, name those that set each against the rest. It needs their code."""
        return None

    @abstractmethod
    def wording(self) -> Wording: ...

    def estimand(self) -> Estimand:
        validation = "with a fixed share of positives"
        if self.val_sampling == "binomial":
            validation = "in which {val_prevalence} is each item's chance to be positive"
        target = "The target is the test set's own share of positives. "
        target += "Their number is {prevalence} times {n_test}, rounded."
        if self.sampling == "binomial":
            target = "The target is the population's prevalence: the number of positives in a test set is binomial."
        return Estimand("the share of positives in a test set when that share differs", validation, target)

    def sentence_on(self, distortion: type[Distortion]) -> str | None:
        return distortion.sentence
