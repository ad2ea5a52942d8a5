"""Tests of each pair of quantifiers, across datasets or across cells."""

from typing import NamedTuple

import pandas as pd
import xarray as xr

from simstudy._measures.class_axis import class_axis
from simstudy._measures.measure import Simulated
from simstudy._measures.rank_tests import LEVEL, Tests, tests_of
from simstudy._measures.registry import measures_in, ranked_by
from simstudy._utils.errors import InputError, one_of
from simstudy._utils.text import counted

DATASETS = ("dataset", "scenario.file", "family.file")  # a sweep over files has the swept key in place of the first


class Compared(NamedTuple):
    labels: list[str]
    measure: str
    over: str | None
    tests: Tests

    @property
    def units(self) -> str:
        """Count them in words."""
        count = len(self.tests.losses)
        if self.over is None or self.over in DATASETS:
            return counted(count, "dataset" if self.over else "cell")
        return f"{counted(count, 'value')} of {self.over}"

    @property
    def power_note(self) -> str:
        if len(self.tests.losses) >= self.tests.units_needed:
            return ""
        return (
            f"With {self.units}, the tests have no power. They need at least {self.tests.units_needed} to show a "
            f"difference at {LEVEL:.0%} among {counted(len(self.tests.p), 'pair')} of quantifiers."
        )

    def to_frame(self) -> pd.DataFrame:
        means = self.tests.losses.mean(axis=0)
        rows = [(self.labels[i], self.labels[j], means[i] - means[j]) for i, j in self.tests.pairs]
        frame = pd.DataFrame(rows, columns=["first", "second", "difference"])
        frame = frame.assign(p=self.tests.p, p_holm=self.tests.p_holm)
        frame.attrs = {"units": len(self.tests.losses), "friedman_p": self.tests.friedman}
        return frame


def datasets_in(summary: xr.Dataset) -> str | None:
    """Name the dimension of the datasets, if there is one."""
    return next((name for name in DATASETS if name in summary.dims), None)


def several_datasets_in(summary: xr.Dataset) -> str | None:
    return next((name for name in DATASETS if summary.sizes.get(name, 0) > 1), None)


def dimension_named(summary: xr.Dataset, name: str) -> str:
    return datasets_in(summary) or name if name == DATASETS[0] else name


def ranking_name(summary: xr.Dataset, measure: str | None) -> str:
    """Check a measure that is to rank, or return the study's own."""
    found = measures_in(class_axis(summary).class_by_class(summary))
    choices = [name for name, own in found.items() if isinstance(own, Simulated) and not own.paired]
    return one_of("measure", measure, choices) if measure else ranked_by(summary)


def compared(summary: xr.Dataset, labels: list[str], measure: str | None, over: str | None) -> Compared:
    """The units are by default the datasets, if there are several. For cells, the summary must not be a slice."""
    if len(labels) < 2:
        raise InputError("Ranks need two quantifiers or more. Add one.")
    over = over or several_datasets_in(summary)
    if over is not None:
        over = one_of("over", dimension_named(summary, over), [dim for dim in summary.n_ok.dims if dim != "quantifier"])
    measure = ranking_name(summary, measure)
    tests = tests_of(summary, labels, measure, over)
    if not len(tests.losses):
        raise InputError("No quantifier has an estimate in these cells, so there are no ranks. Choose other cells.")
    return Compared(labels, measure, over, tests)
