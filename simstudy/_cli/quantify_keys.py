"""The keys of ``python -m simstudy.quantify``, and the files that they ask for."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import model_validator

from simstudy._config.command_keys import figure_file, table_file
from simstudy._io.score_files import ScoreFormat
from simstudy._schema.keys import Keys, Sampling, Share, Text, asking_for, whole
from simstudy._utils.errors import InputError

COLUMNS = ["test", "quantifier", "estimate", "low", "high", "status", "group", "recommended", "note"]
CLASS_COLUMNS = [*COLUMNS, "category"]  # from posteriors, with a row per class
CHANGE_COLUMNS = ["test", "quantifier", "from_group", "to_group", "change", "low", "high", "note"]
_Resamples = Annotated[Literal[0] | Annotated[int, whole(20, 1_000_000)], asking_for("20 to 1,000,000, or 0")]
_Trials = Annotated[Literal[0] | Annotated[int, whole(100, 100_000)], asking_for("100 to 100,000, or 0")]


class QuantifyKeys(Keys):
    validation: Text
    test: Text
    by: Text | None = None
    order: Literal["natural", "file"] = "natural"
    base: Text | None = None
    quantifiers: Any = "all"
    output: Text | None = None
    figure: Text | None = None
    level: Share = 0.95
    sampling: Sampling = "fixed"
    resamples: _Resamples = 500
    trials: _Trials = 600
    seed: Annotated[int, whole(0)] = 0
    clip: bool = True
    score_column: Text = ScoreFormat.score_column
    label_column: Text = ScoreFormat.label_column
    pos_label: Any = None
    encoding: Text = ScoreFormat.encoding

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.order == "file" and self.by is None:
            raise InputError("order=file is for groups. Add by=COLUMN, or remove it.")
        return self


class Destinations(NamedTuple):
    estimates: Path | None
    changes: Path | None
    figure: Path | None

    @classmethod
    def of(cls, config: QuantifyKeys) -> "Destinations":
        estimates, changes = table_file(config.output, "estimates", [COLUMNS, CLASS_COLUMNS]), None
        if estimates and config.by is not None:
            changes = table_file(estimates.with_stem(f"{estimates.stem}-changes"), "changes", [CHANGE_COLUMNS])
        return cls(estimates, changes, figure_file(config.figure))
