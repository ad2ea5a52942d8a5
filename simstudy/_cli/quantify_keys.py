"""The keys of ``python -m simstudy.quantify``, and the files that they ask for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from simstudy._config.destinations import figure_file, table_file

HELP = """keys:
  validation=FILE     labelled scores: CSV, TSV, Excel or Parquet. For many classes, a column named after each
  test=PATH           unlabelled scores: a file, a folder, or a pattern such as 'sets/*.csv'
  by=COLUMN           an estimate for each group of one test file, and the change from each to the next
  order=natural       of the groups; file keeps the order in which they first appear
  base=FILE           a further unlabelled sample at the validation prevalence, which adds Mixed
  quantifiers=all     a set, or a list of names such as [MS,OWS]
  output=FILE.csv     also write every estimate; with by, the changes go to FILE-changes.csv
  figure=FILE.pdf     draw the curves and the swept region of each test file; with by, the trend
  level=0.95  sampling=fixed  resamples=500    the intervals; resamples=0 simulates for the recommended one alone
  trials=600          the size of the simulation that recommends; trials=0 skips it
  seed=0  clip=true
  score_column=score  label_column=label  pos_label=  encoding=utf-8-sig
"""
_FIRST_COLUMNS = ["test", "quantifier", "estimate", "low", "high", "status"]
COLUMNS = [*_FIRST_COLUMNS, "group", "recommended", "note"]
CLASS_COLUMNS = [*COLUMNS, "category"]  # from posteriors, with a row per class
CHANGE_COLUMNS = ["test", "quantifier", "from_group", "to_group", "change", "low", "high", "note"]
_EARLIER_COLUMNS = [_FIRST_COLUMNS, [*_FIRST_COLUMNS, "note"]]


@dataclass
class QuantifyKeys:
    validation: str
    test: str
    by: str | None = None
    order: str = "natural"
    base: str | None = None
    quantifiers: Any = "all"
    output: str | None = None
    figure: str | None = None
    level: float = 0.95
    sampling: str = "fixed"
    resamples: int = 500
    trials: int = 600
    seed: int = 0
    clip: bool = True
    score_column: str = "score"
    label_column: str = "label"
    pos_label: str | None = None
    encoding: str = "utf-8-sig"


class Destinations(NamedTuple):
    estimates: Path | None
    changes: Path | None
    figure: Path | None

    @classmethod
    def of(cls, config: QuantifyKeys) -> "Destinations":
        estimates, changes = table_file(config.output, "estimates", [COLUMNS, CLASS_COLUMNS, *_EARLIER_COLUMNS]), None
        if estimates and config.by is not None:
            changes = table_file(estimates.with_stem(f"{estimates.stem}-changes"), "changes", [CHANGE_COLUMNS])
        return cls(estimates, changes, figure_file(config.figure))
