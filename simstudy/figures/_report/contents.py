"""What both documents are made from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from simstudy._config.figure_options import FigureOptions
from simstudy._measures.registry import MEASURES
from simstudy._results.study import Study
from simstudy.figures._captions import Caption
from simstudy.figures._table_formats import Table
from simstudy.figures._view import Averaging
from simstudy.figures._words import Words


class Picture(NamedTuple):
    caption: Caption
    png: bytes
    inches: float  # its width


@dataclass
class Contents:
    source: Averaging
    options: FigureOptions
    left_out: dict[str, str]  # the reason, by kind of figure
    problems: list[str]
    pictures: dict[str, Picture] = field(default_factory=dict)  # by the name of the file
    tables: dict[str, Table] = field(default_factory=dict)

    @cached_property
    def words(self) -> Words:
        return Words(self.source.summary, self.options.labels)

    @property
    def studies(self) -> list[Study]:
        return [self.source] if isinstance(self.source, Study) else self.source.studies

    @property
    def study(self) -> Study:
        """The only one."""
        (study,) = self.studies
        return study

    def of_each_run(self) -> list["Contents"]:
        """Return what describes each of the runs that were combined, or else the one study."""
        if isinstance(self.source, Study):
            return [self]
        runs = []
        for study in self.studies:
            known = {*MEASURES, *study.summary.variables, *study.summary.quantifier.values}
            labels = {name: text for name, text in self.options.labels.items() if name in known}
            runs.append(replace(self, source=study, options=self.options.model_copy(update={"labels": labels})))
        return runs
