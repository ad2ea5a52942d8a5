"""What a call has found, as the rows of its tables and as warnings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy._design.factors import CATEGORY
from simstudy._estimating.quantifier_sets import Answer
from simstudy._estimating.quantify_keys import CHANGE_COLUMNS, COLUMNS
from simstudy._estimating.quantifying import Change, Verdict


class Estimated(NamedTuple):
    """One test file, or one group of it."""

    path: Path
    group: str
    verdict: Verdict
    basis: str  # a sentence on how its quantifier was chosen
    about_file: list[str]
    about_labels: list[str]  # a group's notes on the labels that it uses
    has_own_labels: bool = False

    @property
    def about_misfit(self) -> list[str]:
        subject = f"Group {self.group}" if self.group else self.path
        return [f"{subject} {self.verdict.misfit}"] if self.verdict.misfit else []


@dataclass
class Results:
    classes: tuple[Any, ...]  # empty where there is one share, that of the positives
    by: str | None
    level: float
    binomial: bool
    sets: list[Estimated]
    changes: list[Change]
    about_all: list[str]
    about_quantifiers: dict[str, list[str]]

    @property
    def places(self) -> range:
        return range(len(self.classes) or 1)

    @property
    def has_failed(self) -> bool:
        """Whether a test set has no estimate at all, or a plug-in raised an exception."""
        verdicts = [own.verdict for own in self.sets]
        statuses = [row.status for verdict in verdicts for row in verdict.rows.values()]
        return "failed" in statuses or any(verdict.recommended.status != "ok" for verdict in verdicts)

    def estimates_table(self) -> pd.DataFrame:
        records = []
        for own in self.sets:
            for label, row in own.verdict.rows.items():
                notes = [*self.about_all, *own.about_file, *own.about_labels, *own.about_misfit]
                notes += self.about_quantifiers.get(label, [])
                for place in self.places:
                    numbers = of_class(place, row.estimate, row.low, row.high)
                    note, is_best = " ".join([*notes, *row.notes(place)]), row is own.verdict.recommended
                    records.append((str(own.path), label, *numbers, row.status, own.group, is_best, note, place))
        return self._table(records, COLUMNS)

    def changes_table(self) -> pd.DataFrame:
        """A change rests on both its groups, so it takes over their warnings."""
        records = []
        for (first, second), change in zip(pairwise(self.sets), self.changes, strict=self.by is not None):
            for place in self.places:
                notes = [*self.about_all, *first.about_file, *([f"There is {change.remark}."] if change.remark else [])]
                for own in (first, second):
                    notes += own.about_labels + own.about_misfit
                    notes += [f"Group {own.group}: {note}" for note in own.verdict.rows[change.quantifier].notes(place)]
                numbers = of_class(place, change.value, change.low, change.high)
                records.append(
                    (str(first.path), change.quantifier, first.group, second.group, *numbers, " ".join(notes), place)
                )
        return self._table(records, CHANGE_COLUMNS)

    def _table(self, records: list[tuple[Any, ...]], columns: list[str]) -> pd.DataFrame:
        table = pd.DataFrame(records, columns=[*columns, CATEGORY])
        if not self.classes:
            return table[columns]
        return table.assign(**{CATEGORY: [self.classes[place] for place in table[CATEGORY]]})

    def warnings(self) -> list[str]:
        """Return those that a reader must see, each once. Of groups, those are about the recommended estimates."""
        lines = [*self.about_all, *(line for own in self.about_quantifiers.values() for line in own)]
        failed: dict[str, str] = {}
        for own in self.sets:
            verdict = own.verdict
            lines += own.about_file + own.about_labels + own.about_misfit
            if self.by is None:
                best_first = sorted(verdict.rows.values(), key=lambda row: row is not verdict.recommended)
                lines += [f"{own.path}, {line}" for line in self._about_rows(best_first)]
            else:
                lines += self._about_group(own)
            for label, row in verdict.rows.items():
                if row.status == "failed":
                    subject = f"Group {own.group}" if own.group else own.path
                    failed.setdefault(label, f"{subject}: {label} failed with {row.remark}")
        return list(dict.fromkeys([*lines, *failed.values()]))

    def _about_group(self, own: Estimated) -> Iterator[str]:
        row, wanted = own.verdict.recommended, own.verdict.first_choice
        if row is not wanted:
            reason = f"{wanted.quantifier} is undefined: {wanted.remark}"
            yield f"Group {own.group}: {row.quantifier} is used instead, as {reason}."
        elif row.status != "ok":
            yield f"Group {own.group} has no estimate. {row.quantifier} is undefined: {row.remark}."
        yield from (f"Group {own.group}, {line}" for line in self._about_rows([row]))

    def _about_rows(self, rows: Iterable[Answer]) -> Iterator[str]:
        """Many intervals of a class may lie outside [0, 1] at once. Those get one line."""
        outside: dict[int, list[Answer]] = {}
        for row in rows:
            yield from (f"{row.quantifier}: {warning}" for warning in row.warnings)
            for place in row.outside:
                outside.setdefault(place, []).append(row)
        for place, (first, *others) in outside.items():
            name = f"{first.quantifier}, class {self.classes[place]}" if self.classes else first.quantifier
            more = f" So too for {', '.join(row.quantifier for row in others)}." if others else ""
            yield f"{name}: {first.outside[place]}{more}"


def of_class(place: int, *values: Any) -> list[float]:
    """Pick one class's numbers. With two classes each value is a single number already."""
    return [float(np.ravel(own)[place]) for own in values]
