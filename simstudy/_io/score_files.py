"""Score files, with or without labels."""

import glob
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy._io.groups import checked_order, padded_numbers
from simstudy._io.header import NUMBER, plain
from simstudy._io.text_table import COMPRESSED, TextTable, from_frame, read_table
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.multiclass._checks import check_class_count
from simstudy.quantifiers._common.inputs import as_scores

MAX_GROUPS = 10_000
_MIDNIGHT = " 00:00:00"  # which a spreadsheet's dates carry
_PAIRS = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("negative", "positive"), ("neg", "pos")]
_MISSING = {"na", "nan", "n/a", "#n/a", "null"}
_TOTALS = {"total", "grand total", "sum"}
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq")


@dataclass
class ScoreFormat:
    """How to read score files; the fields are config keys."""

    score_column: str = "score"
    label_column: str = "label"
    pos_label: Any = None
    encoding: str = "utf-8-sig"

    def unlabelled(self, path: Path) -> Array:
        table = read_table(path, [str(self.score_column)], str(self.encoding), "Name the column with score_column.")
        return as_scores(table.numbers(str(self.score_column)), f"scores in {path}")

    def grouped(self, path: Path, column: str, natural: bool = True) -> dict[str, Array]:
        """Return each group's sorted scores, in natural order or the file's. Its name is the first written for it."""
        if not plain(column) or plain(column) == plain(str(self.score_column)):
            raise InputError(f"by={column} is not allowed. Name the column that holds each row's group.")
        hint = f"Name the columns with score_column and by; by={column} must be one of them."
        table = read_table(path, [str(self.score_column), column], str(self.encoding), hint)
        scores = as_scores(table.numbers(str(self.score_column)), f"scores in {path}")
        return {name: np.sort(scores[rows]) for name, rows in grouping(table, column, natural).items()}

    def labelled(self, source: Path | pd.DataFrame) -> dict[str, Array]:
        """Return the sorted scores of ``pos`` and ``neg``."""
        names = [str(self.score_column), str(self.label_column)]
        hint = "Name the columns with score_column and label_column. "
        hint += "For many classes, quantify and scenario=posteriors take a column named after each."
        if isinstance(source, pd.DataFrame):
            table = from_frame(Path("the DataFrame"), source, names, hint)
        else:
            table = read_table(source, names, str(self.encoding), hint)
        scores = as_scores(table.numbers(names[0]), f"scores in {table.path}")
        positive = positive_rows(table, names[1], self.pos_label)
        return {"pos": np.sort(scores[positive]), "neg": np.sort(scores[~positive])}


def grouping(table: TextTable, column: str, natural: bool) -> dict[str, Array]:
    """Return the places of each group's rows, with the groups in natural order or the file's."""
    names = _group_names(table, column)
    places, order = names.groupby(names.to_numpy()).indices, list(names.unique())
    if natural:
        in_blocks = (names != names.shift(fill_value="")).sum() == len(order)
        order = checked_order(order, f"{table.path}: column {column!r}", in_blocks)
    return {name: places[name] for name in order}


def _group_names(table: TextTable, column: str) -> pd.Series:
    texts = table.column(column).str.removesuffix(_MIDNIGHT)
    spellings, lowered = texts.unique(), texts.str.casefold()
    if len(spellings) > MAX_GROUPS:
        raise InputError(
            f"by={column} makes {len(spellings):,} groups; the limit is {MAX_GROUPS:,}. Choose a coarser column."
        )
    missing = lowered.isin(_MISSING)
    if missing.any():
        line = missing.idxmax()
        raise table.error(line, f"{texts[line]!r} in column {column!r} reads as missing. Give the group a name.")
    if lowered.iloc[-1] in _TOTALS and (lowered == lowered.iloc[-1]).sum() == 1:
        raise table.error(texts.index[-1], f"{texts.iloc[-1]!r} reads as a sum, not a score. Delete the {table.unit}.")
    first_written: dict[str, str] = {}
    return texts.map({text: first_written.setdefault(plain_label(text), text) for text in spellings})


def plain_label(text: object) -> str:
    word = str(text).strip().casefold().replace("−", "-")
    if NUMBER.fullmatch(word):
        number = Decimal(word.replace(",", "."))
        if number == number.to_integral() and number.adjusted() < 100:  # 1.0 and 1.000e+00 are the label 1
            return str(int(number))
    return word


def _plain_labels(table: TextTable, name: str) -> pd.Series:
    texts = table.column(name)
    labels = texts.map({text: plain_label(text) for text in texts.unique()})
    missing = labels.isin(_MISSING)
    if missing.any():
        raise table.error(missing.idxmax(), f"the label is missing. Fill it in, or delete the {table.unit}.")
    if labels.nunique() == 1:
        raise InputError(f"{table.path}: column {name!r} holds one class only, {texts.iloc[0]!r}. Add another's items.")
    return labels


def class_labels(table: TextTable, name: str) -> pd.Series:
    """Return each row's label among many, in the plain form in which its spellings are one."""
    labels = _plain_labels(table, name)
    check_class_count(labels.nunique(), f"{table.path}: column {name!r}")
    return labels


def positive_rows(table: TextTable, name: str, pos_label: Any = None, for_more: str = "") -> Array:
    """`for_more` says how to use more than two classes, if there is a way."""
    texts, labels = table.column(name), _plain_labels(table, name)
    counts = labels.value_counts()
    if len(counts) > 2:
        commonest = tuple(counts.index[:3])
        pair = next((pair for pair in _PAIRS if set(pair) <= set(commonest)), commonest[:2])
        line = (~labels.isin(pair)).idxmax()
        raise table.error(
            line,
            f"{texts[line]!r:.40} in column {name!r} is a third label, beside {pair[0]!r} and {pair[1]!r}. "
            f"Keep two{for_more}.",
        )
    found = sorted(counts.index)
    usual = next((pair[1] for pair in _PAIRS if set(pair) == set(found)), None)
    positive = usual if pos_label is None else plain_label(pos_label)
    if positive not in found:
        given = "" if pos_label is None else f", not pos_label={pos_label!r}"
        raise InputError(
            f"{table.path}: column {name!r} holds {found[0]!r} and {found[1]!r}{given}. "
            "Name the positive one with pos_label."
        )
    return (labels == positive).to_numpy(dtype=bool)


def _is_table(file: Path) -> bool:
    unpacked = file.with_suffix("") if file.suffix.lower() in COMPRESSED else file
    return unpacked.suffix.lower() in _SUFFIXES and not file.name.startswith((".", "~$"))


def score_files(given: str) -> list[Path]:
    """Return the file, the tables in the folder, or the matches of the pattern, with numbers in their natural order."""
    path = Path(given).expanduser()
    if path.is_dir():
        files = [file for file in path.iterdir() if _is_table(file)]
    elif path.exists():
        files = [path]
    else:
        files = [Path(match) for match in glob.glob(str(path), recursive=True)]
    files = [file for file in files if not file.is_dir()]
    if not files:
        raise InputError(f"test={given} names no score file. Give a file, a folder or a pattern such as 'sets/*.csv'.")
    return sorted(files, key=lambda file: padded_numbers(str(file)))
