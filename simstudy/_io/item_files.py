"""Files of scored items, with or without labels, and the columns that say how the items were drawn."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from simstudy._io.groups import grouping
from simstudy._io.header import no_header, plain
from simstudy._io.predictions import Labelled, Predictions, in_class_columns, in_one_column
from simstudy._io.table_files import Source, read_table
from simstudy._io.text_table import TextTable
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.multiclass._checks import about_columns, shown
from simstudy.multiclass._posterior_batch import labelled_from
from simstudy.quantifiers._common.inputs import MAX_SCORES
from simstudy.quantifiers._numerics.survey import LEAST_CLUSTERS

_LIKE_WEIGHTS = re.compile(r"(sample|sampling|survey|design|case|final|[pf])?\.?(weights?|wts?|wgt)|ipw")
_LIKE_COUNTS = re.compile(r"counts?|count(star)?\(.*\)|countof.+|cnt|freq|frequency|n")
_LONGEST_TALLY = 100_000  # rows
_NAME_SCORES = "Name the column of scores with score_column. For many classes, name a column after each."


@dataclass(frozen=True)
class Rows:
    """What is read of a file's rows. Each array has them along its last axis, and is None if there is no column."""

    values: Array  # a score, or a posterior per class
    labels: Array | None = None  # the place of the class; with scores, the positives come first
    counts: Array | None = None
    weights: Array | None = None
    clusters: Array | None = None

    @property
    def size(self) -> int:
        """The number of items."""
        return self.values.shape[-1] if self.counts is None else int(self.counts.sum())

    def take(self, places: Array) -> "Rows":
        arrays: dict[str, Any] = {own.name: getattr(self, own.name) for own in fields(self)}
        return replace(self, **{name: own.take(places, axis=-1) for name, own in arrays.items() if own is not None})

    def expanded(self) -> "Rows":
        """Return a row for each item."""
        if self.counts is None:
            return self
        return replace(self, counts=None).take(np.repeat(np.arange(len(self.counts)), self.counts))


class ItemFile(NamedTuple):
    path: Path
    predictions: Predictions
    rows: Rows
    groups: dict[str, Array]  # the places of each group's rows; empty without that column


@dataclass
class ItemFormat:
    """How to read files of scored items; the fields are config keys."""

    score_column: str = "score"
    label_column: str = "label"
    pos_label: Any = None
    encoding: str = "utf-8-sig"
    count_column: str | Literal[False] | None = None
    weight_column: str | Literal[False] | None = None
    cluster_column: str | None = None
    by: str | None = None
    order: str = "natural"
    block: str = field(default="", kw_only=True)  # what stands before these keys in a study, such as "family."
    takes_weights: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        keys = ["score_column", "label_column", "count_column", "weight_column", "cluster_column", "by"]
        taken: dict[str, str] = {}
        for key in keys:
            name = getattr(self, key)
            if not isinstance(name, str):
                continue
            other = taken.setdefault(plain(name), key)
            if not plain(name) or (other != key and (other, key) != ("cluster_column", "by")):
                raise InputError(f"{self.block}{key}={name} is not allowed. Name a column that no other key names.")

    def validation_table(self, source: Source) -> TextTable:
        return read_table(source, [self.label_column], self.encoding, "Name the column of labels with label_column.")

    def labelled(self, table: TextTable, posteriors: bool = False) -> ItemFile:
        """Read the rows that have a label. With `posteriors`, a column of scores does not count."""
        is_labelled = ~table.is_blank(self.label_column)
        if not is_labelled.any():
            raise InputError(f"{table.path}: column {self.label_column!r} has no label. Label some items.")
        table, amounts = self._with_amounts(table.where(is_labelled))
        predictions, labels = self._predictions(table, posteriors)
        rows = replace(self._rows(table, predictions, amounts), labels=labels)
        if predictions.classes and (caution := about_columns(labelled_from(rows.values, labels), predictions.classes)):
            warnings.warn(f"{table.path}: {caution}", stacklevel=2)
        groups = {}
        if self.by is not None and table.has(self.by):
            has_group = ~table.is_blank(self.by)
            places = np.flatnonzero(has_group)
            found = grouping(table.where(has_group), self.by, natural=False) if len(places) else {}
            groups = {name: places[own] for name, own in found.items()}
        return ItemFile(table.path, predictions, rows, groups)

    def about_blank_labels(self, table: TextTable) -> str | None:
        is_blank = table.is_blank(self.label_column)
        if not is_blank.any():
            return None
        return (
            f"{table.path}: the label is missing in {is_blank.sum():,} of {len(is_blank):,} rows, first in "
            f"{table.unit} {is_blank.idxmax()}. Those are left out."
        )

    def test_table(self, source: Source, predictions: Predictions) -> TextTable:
        by = [] if self.by is None else [self.by]
        if by and plain(self.by) in map(plain, predictions.columns):
            raise InputError(f"by={self.by} is not allowed. Name the column that holds each row's group.")
        hint = "Name the column with score_column"
        if len(predictions.columns) > 1:
            hint = "It needs the validation file's column for each class"
        hint += f", and that of the groups with by; by={self.by} must be one of them." if by else "."
        wanted = predictions.columns + by
        return read_table(
            source, wanted, self.encoding, hint, may_be_bare=len(wanted) == 1, frame_name="the unlabelled DataFrame"
        )

    def unlabelled(self, table: TextTable, predictions: Predictions) -> ItemFile:
        """Read all rows, whatever labels they have."""
        table, amounts = self._with_amounts(table)
        groups = {}
        if self.by is not None and table.has(self.by):
            groups = grouping(table, self.by, self.order == "natural")
        return ItemFile(table.path, predictions, self._rows(table, predictions, amounts), groups)

    def population(self, source: Source, posteriors: bool = False) -> tuple[tuple[Any, ...], Array, Array]:
        """Read a file that a study draws from. Return its classes, and each item's values and label."""
        table = self.validation_table(source)
        if (is_blank := table.is_blank(self.label_column)).any():
            raise table.error(is_blank.idxmax(), f"the label is missing. Fill it in, or delete the {table.unit}.")
        read = self.labelled(table, posteriors)
        self.check_named([read])
        rows = read.rows.expanded()
        assert rows.labels is not None
        return read.predictions.classes, rows.values, rows.labels

    def class_scores(self, source: Source) -> dict[str, Array]:
        """Return the sorted scores of ``pos`` and ``neg`` in a file that a study draws from."""
        classes, scores, labels = self.population(source)
        if classes:
            raise InputError(
                f"{self.block}file has no column {self.score_column!r} with one score per item, but the classes "
                f"{shown(classes)}. Choose scenario=posteriors or, for two, give score_column and pos_label."
            )
        return {"pos": np.sort(scores[labels == 0]), "neg": np.sort(scores[labels == 1])}

    def check_named(self, files: Iterable[ItemFile]) -> None:
        """Refuse a key whose column is in none of the files."""
        files = list(files)
        for key, name in {"count_column": "counts", "weight_column": "weights", "cluster_column": "clusters"}.items():
            if getattr(self, key) and all(getattr(file.rows, name) is None for file in files):
                paths = " or ".join(dict.fromkeys(str(file.path) for file in files[:2]))
                raise InputError(
                    f"{self.block}{key}={getattr(self, key)} is not a column of {paths}. Correct the name."
                )

    def _predictions(self, table: TextTable, posteriors: bool) -> Labelled:
        prefix = "" if self.score_column == ItemFormat.score_column else self.score_column
        if table.has(self.score_column) and not posteriors:
            return self._beside_score_column(table, may_have_posteriors=not prefix)
        if found := in_class_columns(table, self.label_column, prefix):
            return found
        if posteriors:
            raise InputError(f"{table.path} has no column that is named after a label. Give each class its posteriors.")
        raise no_header(table.path, [table.names], [self.score_column], _NAME_SCORES)

    def _beside_score_column(self, table: TextTable, may_have_posteriors: bool) -> Labelled:
        """An export of posteriors may also have the largest of them, or its class, as `score`. They tell more."""

        def posteriors() -> Labelled | None:
            return in_class_columns(table, self.label_column) if may_have_posteriors else None

        try:
            read = in_one_column(table, self.score_column, self.label_column, self.pos_label)
        except InputError:
            if found := posteriors():
                return found
            raise
        return (posteriors() or read) if read[0].classes else read

    def _with_amounts(self, table: TextTable) -> tuple[TextTable, dict[str, Array]]:
        """Read the counts and the weights. A row in which either is 0 stands for nothing, and is left out."""
        amounts, kept = {}, np.ones(len(table.cells), bool)
        for kind, column in {"count": self.count_column, "weight": self.weight_column}.items():
            if not column or not table.has(column):
                continue
            values = table.amounts(column, whole=kind == "count")
            is_bad = (values < 0) | ((values != values.round()) & (kind == "count"))
            if is_bad.any():
                wanted = "a whole number" if kind == "count" else "a number"
                raise table.error(
                    table.cells.index[is_bad.argmax()],
                    f"the {kind} {values[is_bad.argmax()]:g} in column {column!r} is not allowed. "
                    f"Give {wanted} that is not negative.",
                )
            amounts[kind] = values
            kept &= values > 0
            if not kept.any():
                raise InputError(f"{table.path}: every {kind} in column {column!r} is 0. Give a file with items.")
        return table.where(kept), {kind: values[kept] for kind, values in amounts.items()}

    def _rows(self, table: TextTable, predictions: Predictions, amounts: dict[str, Array]) -> Rows:
        values, counts = predictions.read(table), amounts.get("count")
        is_tally = counts is None and self._is_tally(table, values)
        if is_tally and "weight" in amounts:
            warnings.warn(
                f"{table.path} looks like a tally, but each row counts as one item, which makes the intervals very "
                "wide. Give the numbers of items as count_column.",
                stacklevel=2,
            )
        self._refuse_ambiguous_columns(table, predictions, is_tally and not amounts)
        limit = MAX_SCORES // max(len(predictions.classes), 1)
        if counts is not None and counts.sum() > limit:
            raise table.error(
                table.cells.index[(counts.cumsum() > limit).argmax()],
                f"the counts in column {self.count_column!r} pass the limit of {limit:,} items. Divide all by one "
                "factor: at that size, it hardly widens the intervals.",
            )
        counts = None if counts is None else counts.astype(np.int64)
        return Rows(values, None, counts, amounts.get("weight"), self._clusters(table))

    def _clusters(self, table: TextTable) -> Array | None:
        column = self.cluster_column
        if column is None or not table.has(column):
            return None
        if (is_blank := table.is_blank(column)).any():
            raise table.error(is_blank.idxmax(), f"the cluster in column {column!r} is missing. Fill it in.")
        clusters, names = pd.factorize(table.column(column))
        if len(names) < LEAST_CLUSTERS:
            raise InputError(
                f"{table.path}, {table.unit}s {table.cells.index[0]} to {table.cells.index[-1]}: "
                f"cluster_column={column} has fewer than five clusters. {len(names)} cannot show how much clusters "
                f"differ: give items of at least {LEAST_CLUSTERS}."
            )
        return clusters

    def _is_tally(self, table: TextTable, values: Array) -> bool:
        """Say whether the predictions are hard ones, and no two rows have the same, with the same label and group."""
        if not 1 < values.shape[-1] <= _LONGEST_TALLY or not np.isin(values, (0, 1)).all():
            return False
        names = [name for name in (self.label_column, self.by) if name is not None and table.has(name)]
        kinds = np.atleast_2d(values).T.tolist()
        return len(set(zip(map(tuple, kinds), *map(table.texts, names), strict=True))) == len(kinds)

    def _refuse_ambiguous_columns(self, table: TextTable, predictions: Predictions, is_tally: bool) -> None:
        """Refuse a column that is named like counts or weights or, in what looks like a tally, any with numbers."""
        if self.count_column is False or self.weight_column is False:
            return
        keys = [self.label_column, self.count_column, self.weight_column, self.cluster_column, self.by]
        meant = {plain(name) for name in ["", *keys, *predictions.columns, *predictions.classes] if name is not None}
        for name in (name for name in table.names if plain(name) not in meant):
            is_weight = bool(_LIKE_WEIGHTS.fullmatch(plain(name)))
            if is_weight or _LIKE_COUNTS.fullmatch(plain(name)) or (is_tally and _holds_amounts(table, name)):
                fixes = " ".join(self._fixes(name, is_weight))
                raise InputError(f"{table.path} has the column {name!r}, which no key names. {fixes}")

    def _fixes(self, name: str, is_weight: bool) -> list[str]:
        """A key names one column for all files, so one that is in use cannot name this one too."""
        cases = {"count_column": "If a row stands for that many items"}
        if self.takes_weights:
            cases["weight_column"] = "If it holds sampling weights"
        fixes = [
            f"{case}, rename it to {used!r}."
            if (used := getattr(self, key))
            else f"{case}, add {self.block}{key}={name}."
            for key, case in cases.items()
        ]
        unused = [key for key in ("weight_column", "count_column") if not getattr(self, key)]
        aside = f"To ignore it, add {self.block}{unused[0]}=false." if unused else "Otherwise remove it."
        return [*(fixes[::-1] if is_weight else fixes), aside]


def _holds_amounts(table: TextTable, name: str) -> bool:
    """Say whether a column has numbers that do not just count the rows."""
    try:
        values = table.amounts(name, whole=False)
    except InputError:
        return False
    return bool((values >= 0).all() and (np.diff(values) != 1).any())
