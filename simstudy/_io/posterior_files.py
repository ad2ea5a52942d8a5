"""Files of posteriors: a column per class, named after it, with or without a column of labels."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy._io.header import holds, no_header, plain
from simstudy._io.score_files import class_labels, grouping, plain_label
from simstudy._io.text_table import TextTable, from_frame, read_frame, read_table
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.multiclass._checks import about_columns, as_posteriors, first_fault, shown
from simstudy.multiclass._posterior_batch import labelled_from

_ROUNDING = 0.05  # of a row's sum


class LabelledPosteriors(NamedTuple):
    classes: tuple[Any, ...]  # in the order of their columns
    posteriors: Array  # by class and item
    labels: Array  # each item's place among the classes


@dataclass
class PosteriorFormat:
    """How to read files of posteriors; the fields are config keys."""

    label_column: str = "label"
    encoding: str = "utf-8-sig"

    def labelled(self, source: Path | pd.DataFrame) -> LabelledPosteriors:
        table = self.table_of(source)
        labels = class_labels(table, str(self.label_column))
        spellings = dict(zip(labels.unique(), table.column(str(self.label_column))[~labels.duplicated()], strict=True))
        column_of = {label: _column_of(table, label) for label in spellings}
        for label, column in column_of.items():
            if column is None:
                raise table.error(
                    (labels == label).idxmax(),
                    f"no column is named after the label {spellings[label]!r:.40}; the header has "
                    f"{shown(table.names)}. Correct the label, or name each class's column after it.",
                )
        found = sorted(column_of, key=lambda label: table.names.index(str(column_of[label])))
        names = [str(column_of[label]) for label in found]
        if len(set(names)) < len(names):
            raise InputError(
                f"{table.path}: two labels differ in spaces or underscores alone. Spell each class one way."
            )
        rows = _rows(table, names)
        self._refuse_unlabelled_class(table, names, rows)
        codes = labels.map({label: place for place, label in enumerate(found)}).to_numpy(np.int64)
        read = LabelledPosteriors(class_names(names), _posteriors(table, names, rows), codes)
        if caution := about_columns(labelled_from(read.posteriors, codes), read.classes):
            warnings.warn(f"{table.path}: {caution}", stacklevel=2)
        return read

    def table_of(self, source: Path | pd.DataFrame) -> TextTable:
        hint, wanted = "Name the column of labels with label_column.", [str(self.label_column)]
        frame = source if isinstance(source, pd.DataFrame) else read_frame(source)
        path = Path("the DataFrame") if isinstance(source, pd.DataFrame) else source
        if frame is None:
            return read_table(path, wanted, str(self.encoding), hint)
        if plain(self.label_column) in map(plain, frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        if not holds(list(map(str, frame.columns)), wanted):
            raise no_header(path, [list(map(str, frame.columns))], wanted, hint)
        return from_frame(path, frame, list(map(str, frame.columns)), hint)

    def unlabelled(
        self, path: Path, classes: Sequence[Any], by: str | None = None, natural: bool = True
    ) -> dict[str, Array]:
        """Return the posteriors by class and item: of each group in the column `by`, or else all under the name ""."""
        names = list(map(str, classes))
        if by is not None and plain(by) in ("", *map(plain, names)):
            raise InputError(f"by={by} is not allowed. Name the column that holds each row's group.")
        hint = "It needs the validation file's column for each class" + (f", and by={by}." if by else ".")
        table = read_table(path, names + ([by] if by else []), str(self.encoding), hint)
        posteriors = _posteriors(table, names, _rows(table, names))
        if by is None:
            return {"": posteriors}
        return {name: posteriors.take(rows, axis=1) for name, rows in grouping(table, by, natural).items()}

    def _refuse_unlabelled_class(self, table: TextTable, names: list[str], rows: Array) -> None:
        """Other columns, such as ids, are passed over, unless they hold what the classes' columns lack of 1."""
        lacking = 1 - rows.sum(axis=1)
        if np.abs(lacking).max() < 1e-9:
            return
        others = {}
        for name in table.names:
            if name and name not in names and plain(name) != plain(self.label_column):
                try:
                    values = table.numbers(name)
                except InputError:
                    continue
                if (values >= 0).all() and (values <= lacking + _ROUNDING).all() and values.any():
                    others[name] = values
        if others and np.abs(lacking - sum(others.values())).sum() < np.abs(lacking).sum() / 2:
            raise InputError(
                f"{table.path} has posteriors for the class {next(iter(others))!r}, but no item with that label. "
                "Label some items of it."
            )


def class_names(names: Sequence[str]) -> tuple[Any, ...]:
    """Whole numbers become numbers, if all names are."""
    words = [plain_label(name) for name in names]
    if all(
        word.removeprefix("-").isdecimal() and len(word) < 18 and word == name
        for word, name in zip(words, names, strict=True)
    ):
        return tuple(map(int, words))
    return tuple(names)


def _column_of(table: TextTable, label: str) -> str | None:
    return next((name for name in table.names if plain(plain_label(name)) == plain(label)), None)


def names_a_class(table: TextTable, label_column: str) -> bool:
    """Say whether some column is named after a label, as in a file of posteriors."""
    return any(_column_of(table, plain_label(text)) for text in table.column(label_column).unique()[:1000])


def _rows(table: TextTable, names: list[str]) -> Array:
    return np.column_stack([table.numbers(name) for name in names])


def _posteriors(table: TextTable, names: list[str], rows: Array) -> Array:
    if fault := first_fault(rows):
        raise table.error(
            table.cells.index[fault[0]],
            f"the row of posteriors in {shown(names)} {fault[1]}. Give probabilities, with a column for every class.",
        )
    return as_posteriors(rows[None], f"posteriors in {table.path}")[0]
