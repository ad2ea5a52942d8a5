"""Estimates for a user's test sets: which of them to trust, and how they change from group to group."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simstudy._advice.recommendation import Adviser, Assessment, SelectionOptions
from simstudy._utils.progress import progress_bar
from simstudy._utils.types import Array
from simstudy._workflows.quantifier_sets import Answer, SetOnScores
from simstudy.quantifiers._common.intervals import IntervalSettings
from simstudy.quantifiers._common.warning_signs import about_shift


class Verdict(NamedTuple):
    """Of one test set."""

    size: int
    rows: dict[str, Answer]
    recommended: Answer
    first_choice: Answer  # the same, unless that is undefined
    misfit: str | None  # the warning that prior shift does not hold


class Change(NamedTuple):
    """From one group to the next. The numbers are NaN if no quantifier has an estimate in both."""

    quantifier: str
    value: float
    low: float
    high: float
    remark: str  # why the change or its interval is missing


class Quantifying:
    def __init__(self, quantifiers: SetOnScores, settings: IntervalSettings, selection: SelectionOptions) -> None:
        self.quantifiers, self._settings, self._seed, self._clip = quantifiers, settings, selection.seed, selection.clip
        specs = {label: quantifiers.specs[label] for label in quantifiers.runners}
        base_size = 0 if quantifiers.base is None else quantifiers.base.size
        self.uncorrected = quantifiers.uncorrected()
        self.adviser = Adviser(specs, quantifiers.validation, self.uncorrected, base_size, selection)
        # What is recommended gets an interval even if the others' simulations are skipped.
        self._own_settings = settings if settings.resamples else IntervalSettings(settings.level, settings.binomial)

    def of_one(self, test: Array) -> Verdict:
        """Take sorted scores."""
        assessment = self.adviser.assess(test)
        return self._verdict(test, assessment, self.adviser.ranking([assessment]))

    def of_groups(self, tests: Sequence[Array], progress: bool) -> tuple[list[Verdict], list[Change]]:
        """Recommend one quantifier for all, as a change of method would pass for a change of the share."""
        with progress_bar("Estimating", 2 * len(tests), progress, steady=False) as bar:
            assessments, verdicts = [], []
            for test in tests:
                assessments.append(self.adviser.assess(test))
                bar.update()
            ranking = self.adviser.ranking(assessments)
            for test, assessment in zip(tests, assessments, strict=True):
                verdicts.append(self._verdict(test, assessment, ranking))
                bar.update()
            return verdicts, list(self._changes(tests, verdicts, ranking))

    def _verdict(self, test: Array, assessment: Assessment, ranking: Sequence[str]) -> Verdict:
        quantifiers, biases = self.quantifiers, dict(zip(self.adviser.labels, assessment.bias, strict=True))
        batch = quantifiers.batch(test)
        rows = {
            label: quantifiers.answer(label, batch, self._settings, self._seed, self._clip)
            for label in quantifiers.runners
        }
        best = next((label for label in ranking if rows[label].status == "ok"), ranking[0])
        if not self._settings.resamples and np.isnan(rows[best].low):
            rows[best] = quantifiers.answer(best, batch, self._own_settings, self._seed, self._clip)
        for label, row in rows.items():
            if row.status == "ok":
                rows[label] = row._replace(bias=biases[label], uncorrected=label in self.uncorrected)
        misfit = about_shift(quantifiers.validation.pos[0], quantifiers.validation.neg[0], test)
        return Verdict(len(test), rows, rows[best], rows[ranking[0]], misfit)

    def _changes(self, tests: Sequence[Array], verdicts: Sequence[Verdict], ranking: Sequence[str]) -> Iterator[Change]:
        for pair, (first, second) in zip(pairwise(tests), pairwise(verdicts), strict=True):
            defined = (label for label in ranking if first.rows[label].status == second.rows[label].status == "ok")
            label = next(defined, None)
            if label is None:
                yield Change(ranking[0], np.nan, np.nan, np.nan, "no quantifier has an estimate in both groups")
                continue
            value = second.rows[label].estimate - first.rows[label].estimate
            (low, high), remark = self.quantifiers.change_interval(label, pair, self._settings)
            # Bias, clipping or smoothing may have moved the change out of its interval.
            ends = np.array([np.minimum(low, value), np.maximum(high, value)])
            low, high = ends.clip(-1, 1) if self._clip else ends
            yield Change(label, value, low, high, remark)
