"""The keys of `estimate_prevalence` and of ``python -m simstudy.quantify``, and the files that they ask for."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import pandas as pd
from pydantic import model_validator

from simstudy._config.command_keys import figure_file, table_file
from simstudy._design.factors import CATEGORY
from simstudy._io.item_files import ItemFormat
from simstudy._scenarios.score_file_keys import ScoreReadingKeys
from simstudy._schema.keys import ColumnOrFalse, Sampling, Share, Text, asking_for, described, whole
from simstudy._utils.errors import InputError

# With many classes, both tables have a row per class, which a last column names.
COLUMNS = ["test", "quantifier", "estimate", "low", "high", "status", "group", "recommended", "note"]
CHANGE_COLUMNS = ["test", "quantifier", "from_group", "to_group", "change", "low", "high", "note"]
_Table = Annotated[Text | pd.DataFrame, asking_for("a path or, from Python, a DataFrame")]
_Resamples = Annotated[Literal[0] | Annotated[int, whole(20, 1_000_000)], asking_for("20 to 1,000,000, or 0")]
_Trials = Annotated[Literal[0] | Annotated[int, whole(100, 100_000)], asking_for("100 to 100,000, or 0")]


class QuantifyKeys(ScoreReadingKeys):
    validation: _Table = described(
        ..., "The labelled items, each with a score, a predicted label, or a posterior per class.", example="FILE"
    )
    test: _Table = described(
        ...,
        "The unlabelled items: a file, a folder, or a pattern in quotes. Each file is a test set of its own. If "
        "only some rows of a file have labels, give it as both `validation` and `test`.",
        example="PATH",
    )
    by: Text | None = described(
        None,
        "A column of groups. Each group gets an estimate, and so does the change from each to the next.",
        example="COLUMN",
    )
    order: Literal["natural", "file"] = described(
        "natural", "`natural` orders groups by date, size or name. `file` keeps the order in which they first appear."
    )
    pool: bool = described(
        False,
        "`true` gives every group all labels. Otherwise a group uses its own, if the validation file has the `by` "
        "column and the group has ten in each class.",
    )
    base: _Table | None = described(
        None,
        "A further unlabelled sample at the validation prevalence, which adds the quantifier Mixed.",
        example="FILE",
    )
    same_population: bool = described(
        False,
        "`true` says that the labelled items are a random sample of the test population. That adds PPI, and "
        "recommends it.",
    )
    quantifiers: Any = described(
        "all", "A set, or a list of names. With many classes, the default is the set `multiclass`."
    )
    output: Text | None = described(
        None, "Write all estimates to this file. With `by`, the changes go to `FILE-changes.csv`.", example="FILE.csv"
    )
    figure: Text | None = described(
        None,
        "Draw the curves and the swept region of each test file or, with `by`, the trend. PNG and SVG work too.",
        example="FILE.pdf",
    )
    level: Share = described(0.95, "The confidence level of the intervals.")
    sampling: Sampling | None = described(
        None,
        "With `fixed`, an interval is for the test set's own share; with `binomial`, for that of its population. "
        "The default is `fixed`, unless the test file has weights.",
    )
    resamples: _Resamples = described(
        500,
        "How many test sets an inverted interval simulates. 0 skips those intervals, except for the recommended "
        "estimate.",
    )
    trials: _Trials = described(600, "How many test sets are simulated to recommend a quantifier. 0 skips that.")
    seed: Annotated[int, whole(0)] = described(0, "It decides both simulations.")
    clip: bool = described(True, "Whether estimates and intervals are cut to [0, 1].")
    weight_column: ColumnOrFalse = described(
        None,
        "A column of sampling weights: the inverse of each item's chance to be drawn, on any scale. `false` ignores "
        "columns with names such as weight and count, which are otherwise refused.",
        example="NAME",
    )
    cluster_column: Text | None = described(
        None,
        "A column that marks items that are not independent, such as the messages of one thread. A file needs five "
        "clusters or more.",
        example="NAME",
    )

    @model_validator(mode="after")
    def _check_group_keys(self) -> Self:
        if self.by is None and (self.order == "file" or self.pool):
            raise InputError(
                f"{'pool=true' if self.pool else 'order=file'} is for groups. Add by=COLUMN, or remove it."
            )
        return self

    def item_format(self) -> ItemFormat:
        return ItemFormat(**{own.name: getattr(self, own.name) for own in fields(ItemFormat) if not own.kw_only})

    def check_against(self, classes: tuple[Any, ...]) -> None:
        """Refuse the keys that do not suit what the validation file holds."""
        if not classes:
            if self.quantifiers == "multiclass":
                raise InputError(
                    "quantifiers=multiclass needs a column for each class, and here is one score. Remove it."
                )
            return
        for key in ("base", "pos_label"):
            if getattr(self, key) is not None:
                raise InputError(
                    f"{key} is for one score per item, and these are posteriors of each class. Remove it or, with two "
                    "classes, name the positive one's column with score_column."
                )
        if self.figure and self.by is None:
            raise InputError("With many classes, figure draws the trend over groups. Add by=COLUMN, or remove it.")


class Destinations(NamedTuple):
    estimates: Path | None
    changes: Path | None
    figure: Path | None

    @classmethod
    def of(cls, config: QuantifyKeys) -> "Destinations":
        estimates, changes = table_file(config.output, "estimates", [COLUMNS, [*COLUMNS, CATEGORY]]), None
        if estimates and config.by is not None:
            headers = [CHANGE_COLUMNS, [*CHANGE_COLUMNS, CATEGORY]]
            changes = table_file(estimates.with_stem(f"{estimates.stem}-changes"), "changes", headers)
        return cls(estimates, changes, figure_file(config.figure))
