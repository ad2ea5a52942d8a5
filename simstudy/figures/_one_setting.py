"""The exhibits that show a study in one setting, along the prevalence: the sweeps' weights, and the paper's."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simstudy._config.figure_options import FigureOptions
from simstudy._design.distortions import Distortions
from simstudy._results.study import Study, reader_of
from simstudy._utils.types import Array
from simstudy.figures import _paper
from simstudy.figures._captions import joined
from simstudy.figures._notes import setting_note
from simstudy.figures._numbers import number
from simstudy.figures._paper_table import paper_table
from simstudy.figures._sheet import with_note
from simstudy.figures._table_formats import Table
from simstudy.figures._view import view_of
from simstudy.figures._weights import threshold_weights
from simstudy.quantifiers._batch import Draws

SWEEPS = ["MS", "CS", "SCS"]
_MOST_PAPER_REPLICATIONS = 10_000


class OneSetting:
    def __init__(self, study: Study, options: FigureOptions) -> None:
        self._study, self._reader = study, reader_of(study)
        where = {name: value for name, value in options.slice.items() if name != "prevalence"}
        view = view_of(study, ["prevalence"], [], None, where, options.labels)
        self._cell, self._words, self._setting = view.fixed, view.words, setting_note(view.cells, view.words)
        self._labels = options.labels
        self._prevalences: list[float] = study.summary.prevalence.values.tolist()
        self._look: dict[str, Any] = {"width": options.width, "style": options.style}
        self._origin = "Resampled scores." if self._reader.stored.scenario.wording().resampled else "Synthetic scores."

    def _nearest(self, targets: Iterable[float]) -> list[float]:
        return sorted({min(self._prevalences, key=lambda value: abs(value - target)) for target in targets})

    def _with_setting(self, figure: Figure, *sentences: str) -> Figure:
        return with_note(figure, *sentences, self._setting)

    def has_weights(self) -> bool:
        """Say whether the setting lies in the world that the weights are for."""
        grid = self._reader.requested.grid
        if any(tie.source == "prevalence" for tie in grid.ties.values()):
            return False
        distorted = Distortions.of(grid.with_ties(self._cell))
        return not distorted or bool(self._study.summary.variance_bound.sel(self._cell).notnull().all())

    def weights(self, sweeps: dict[str, str], own: list[str]) -> Figure:
        """Take the labels of built-in sweeps by their names, and the labels of the user's own."""
        sizes = {name: self._cell[name] for name in ("n_test", "n_val", "val_prevalence")}
        prevalences = self._nearest((0.1, 0.5, 0.9))
        labels = {name: self._words.quantifier(label) for name, label in sweeps.items()}
        labels |= {label: self._words.quantifier(label) for label in own}
        labels |= {name: text for name, text in self._labels.items() if name == "prevalence"}
        shown: dict[str, Any] = {"prevalences": prevalences, "quantifiers": list(sweeps), "labels": labels}
        shown["sweeps"] = {label: spec.quantifier() for label, spec in self._reader.quantifiers_with_code(own).items()}
        with self._reader.drawable() as design:
            with_ties = design.grid.with_ties(self._cell)
            classes = design.scenario.distributions(with_ties)
            assert classes is not None  # the summary has a variance bound
            pos, neg = Distortions.of(with_ties).on_classes(classes)
            figure = self._with_setting(threshold_weights(pos, neg, **shown, **sizes, **self._look))
        return with_note(figure, self._words.glossary(sweeps.values()))

    def paper(self) -> list[tuple[str, Callable[[], Figure | Table]]]:
        return [
            ("figure1", self._figure_1),
            ("figure2", self._figure_2),
            ("figure3", self._figure_3),
            ("threshold_policies", self._policies),
            ("table1", self._table_1),
        ]

    @cached_property
    def _pooled(self) -> tuple[Array, dict[str, Array]]:
        cells = [
            self._reader.cell_values(self._cell | {"prevalence": value}, _MOST_PAPER_REPLICATIONS)
            for value in self._prevalences
        ]
        estimates = np.array([values[0] for values, _ in cells])
        truth = np.array([truths for _, truths in cells])
        return truth, {str(label): estimates[:, i] for i, label in enumerate(self._study.summary.quantifier.values)}

    def _draws(self, targets: Iterable[float]) -> list[Draws]:
        return [self._study.replay(0, prevalence=value, **self._cell) for value in self._nearest(targets)]

    def _figure_1(self) -> Figure:
        (one,) = self._draws([0.3])
        figure = _paper.sweep_anatomy(one.val_pos, one.val_neg, one.test, **self._look)
        return self._with_setting(figure, self._origin, f"The true prevalence is {number(one.truth, 3)}.")

    def _figure_2(self) -> Figure:
        truth, estimates = self._pooled
        shown = [label for label in SWEEPS if label in estimates] or list(estimates)[:3]
        named = {self._words.quantifier(label): estimates[label].ravel() for label in shown}
        figure = _paper.estimates_against_truth(truth.ravel(), named, **self._look)
        return self._with_setting(figure, self._origin, self._words.glossary(shown))

    def _figure_3(self) -> Figure:
        sets = self._draws(np.arange(1, 10) / 10)
        sets = [own for own in sets if np.array_equal(own.val_pos, sets[0].val_pos)]  # a user's scenario may differ
        tests, truths = [own.test for own in sets], [own.truth for own in sets]
        figure = _paper.adjusted_counts(sets[0].val_pos, sets[0].val_neg, tests, truths, **self._look)
        return self._with_setting(figure, self._origin)

    def _policies(self) -> Figure:
        (one,) = self._draws([0.3])
        return self._with_setting(_paper.threshold_policies(one.val_pos, one.val_neg, **self._look), self._origin)

    def _table_1(self) -> Table:
        truth, estimates = self._pooled
        errors = {label: values - truth for label, values in estimates.items()}
        return paper_table(errors, self._words, joined(self._origin, self._setting))
