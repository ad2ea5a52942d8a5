"""The figures and tables that suit a study."""

import json
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from simstudy._config.figure_options import KINDS, WIDTHS, FigureOptions
from simstudy._design.design import CHOICE, CLASSIFIER_CHOICE
from simstudy._design.share_levels import UNIFORM
from simstudy._design.variants import option_levels
from simstudy._measures.class_axis import class_axis
from simstudy._measures.comparison import ranking
from simstudy._measures.rank_tests import unit_losses
from simstudy._measures.registry import losses_in, measure_named, ranked_by
from simstudy._results.pairwise import datasets_in
from simstudy._results.study import Study, reader_of
from simstudy._results.varied_options import variants_in
from simstudy._utils.text import file_name
from simstudy.figures._diagonal import diagonal
from simstudy.figures._error_plots import error_distributions, mse_split, zip_plot
from simstudy.figures._line_plots import curves, theory_curves
from simstudy.figures._nested_loop import CELLS_PER_INCH, nested_loop, row_factors
from simstudy.figures._one_setting import SWEEPS, OneSetting
from simstudy.figures._other_tables import choice_table, p_value_table
from simstudy.figures._presentation import presentation_of
from simstudy.figures._rank_diagram import mean_ranks
from simstudy.figures._sheet import with_note
from simstudy.figures._shift import error_by_shift
from simstudy.figures._surfaces import surface, wins
from simstudy.figures._table_columns import TALLIES
from simstudy.figures._table_formats import Table
from simstudy.figures._tables import MAX_COLUMNS, table
from simstudy.figures._time import error_by_time
from simstudy.figures._triangle import error_triangle, three_classes
from simstudy.figures._view import UnsuitedError, chosen_labels, summary_of, varying
from simstudy.figures._weights import WEIGHED, has_drawn_weights

_MOST_OPTION_COLUMNS = 10
_MOST_LEADING = 4  # rivals of the baseline, in the figures of the whole grid
_MOST_OWN_SWEEPS = 8  # in the figure of weights
_LEAST_RANKED_CELLS = 10
_MOST_DATASET_PANELS = 12
_MOST_TABLED_CLASSIFIERS = 6
_FROM_ESTIMATES = ("triangle", "shift", "diagonal", "errors", "zip", "weights")
_AGAINST_BASELINE = ("overview", "wins", "nested_loop")
_NOT_BY_CLASS = "it shows the MSE, which is one number for all classes"


class Exhibit(NamedTuple):
    name: str
    make: Callable[[], Figure | Table]


class Catalogue:
    """Lists what to make as `exhibits`. `left_out` says why a kind that was asked for does not suit."""

    def __init__(self, study: Any, options: FigureOptions) -> None:
        self._study, self._options, self._summary = study, options, summary_of(study)
        self._class_dims, self._presentation = class_axis(self._summary).dims, presentation_of(self._summary)
        self._labels = chosen_labels(self._summary, options.quantifiers)
        self._ranked_by, self._datasets = ranked_by(self._summary), datasets_in(self._summary)
        self._baseline = self._summary.attrs["baseline"]
        self._rivals = [label for label in ranking(self._summary) if label in self._labels and label != self._baseline]
        variants = {label: own for label, own in variants_in(self._summary).items() if label in self._labels}
        self._varied = {name: values for name, values in option_levels(variants).items() if len(values) > 1}
        self._axes = [name for name in (options.x, options.y) if name]
        self._free = [name for name in varying(self._summary) if name not in options.slice or name in self._axes]
        self._free += [name for name in self._varied if name in self._axes]
        self._line = {"x": options.x, "facets": options.facets}
        self._plane = self._line | {"y": options.y}
        self._is_by_class = not {*self._axes, *(options.facets or [])}.isdisjoint(self._class_dims)

        self.exhibits = [Exhibit(*own) for own in OneSetting(study, options).paper()] if options.paper else []
        self.left_out: dict[str, str] = {}
        for kind, plan in self._plans().items():
            if kind in options.include and (options.names_kinds or kind not in self._unmissed_kinds()):
                try:
                    if kind in _FROM_ESTIMATES and not isinstance(study, Study):
                        raise UnsuitedError("it needs the estimates of one study")
                    if kind in _AGAINST_BASELINE and "mse_ratio" not in self._summary:
                        raise UnsuitedError("the runs have no common baseline")
                    self.exhibits += plan()
                except UnsuitedError as unsuited:
                    self.left_out[kind] = unsuited.reason
        self.tables = list(self._tables())
        self.exhibits += self.tables

    def _unmissed_kinds(self) -> set[str]:
        kinds = self._presentation.unmissed_kinds()
        if self._datasets:  # those have no order, so maps and lines across them would say little
            kinds = set(KINDS) - {
                "ranks",
                "shift",
                "diagonal",
                "time",
                *(["curves"] if self._sizes_or_shares() else []),
            }
        kinds |= set() if "seconds" in self._summary else {"time"}
        return kinds if isinstance(self._study, Study) else kinds | set(_FROM_ESTIMATES)

    def _sizes_or_shares(self) -> list[str]:
        """Name the factors that vary and are numbers."""
        return [name for name in varying(self._summary) if self._summary[name].dtype.kind in "if"]

    def _plans(self) -> dict[str, Callable[[], list[Exhibit]]]:
        return {
            "overview": self._overview,
            "surfaces": self._surfaces,
            "triangle": self._triangle,
            "shift": self._shift,
            "diagonal": self._diagonal,
            "time": self._time,
            "curves": self._curves,
            "wins": self._wins,
            "ranks": self._ranks,
            "mse_split": self._mse_split,
            "nested_loop": self._nested_loop,
            "errors": self._errors,
            "zip": self._zip,
            "theory": self._theory,
            "efficiency": self._efficiency,
            "weights": self._weights,
        }

    def _whole(self, name: str, function: Callable[..., Figure], *arguments: Any, **more: Any) -> Exhibit:
        options = self._options
        common = {"quantifiers": self._labels, "width": options.width, "labels": options.labels, "style": options.style}
        return Exhibit(name, partial(function, self._study, *arguments, **common | more))

    def _sliced(self, name: str, function: Callable[..., Figure], *arguments: Any, **more: Any) -> Exhibit:
        named = [more.get("x"), more.get("y"), *(more.get("facets") or [])]
        if function not in (error_distributions, zip_plot) and not any(
            measure_named(own).per_class for own in arguments
        ):
            named += self._class_dims
        where = {factor: value for factor, value in self._options.slice.items() if factor not in named}
        return self._whole(name, function, *arguments, **where | more)

    def _measures(self) -> list[str]:
        if self._options.measures:
            return list(self._options.measures)
        if self._is_by_class:
            return ["bias", "variance", *(["coverage"] if "coverage" in self._summary else [])]
        if self._datasets:
            return [self._ranked_by]
        measures = list(self._presentation.measures)
        if self._is_all_uniform():
            measures[0] = "abs_bias"
        if self._rivals and "mse_ratio" in self._summary:
            measures.append("mse_ratio")
        if "coverage" in self._summary:
            measures.append("coverage")
        return list(dict.fromkeys([*measures, self._ranked_by]))

    def _is_all_uniform(self) -> bool:
        """Over uniform shares most of the signed bias cancels, and its figures would show noise."""
        return self._summary.prevalence.values.tolist() == [UNIFORM]

    def _on_surfaces(self) -> list[str]:
        """Beside the sweeps, the two counts are only a yardstick; the other figures show them."""
        if self._options.quantifiers is None and set(self._labels) == {"CC", "TAC", *SWEEPS}:
            return SWEEPS
        return self._labels

    def _of_leading(self, name: str, function: Callable[..., Figure], among: list[str], **more: Any) -> Exhibit:
        """Draw the MSE ratios of the best of the baseline's rivals, but always of the sweeps."""
        rivals = [label for label in self._rivals if label in among]
        leading = sorted(rivals, key=lambda label: label not in SWEEPS)[:_MOST_LEADING]
        shown = [label for label in self._labels if label in leading]
        draw = self._whole(name, function, "mse_ratio", quantifiers=shown, **more).make
        kinds = {
            "the continuous sweeps" if label in SWEEPS else f"the best by mean {measure_named(self._ranked_by).title}"
            for label in leading
        }
        note = f"Shown are {len(shown)} of {len(self._rivals)} rivals: {' and '.join(sorted(kinds, reverse=True))}."
        return Exhibit(name, lambda: with_note(draw(), note if len(shown) < len(self._rivals) else ""))

    def _overview(self) -> list[Exhibit]:
        if not self._rivals:
            raise UnsuitedError("it needs a quantifier beside the baseline")
        if self._is_by_class:
            raise UnsuitedError(_NOT_BY_CLASS)
        options_on_axes = [name for name in self._axes if name in self._varied]
        if len(varying(self._summary)) + len(options_on_axes) < 3:
            raise UnsuitedError("it averages over a third factor, and at most two vary")
        plane: dict[str, Any] = self._plane | {"facets": [], "average": True}
        if options_on_axes:
            return [self._whole("overview", surface, "mse_ratio", **plane)]
        return [self._of_leading("overview", surface, self._labels, **plane)]

    def _surfaces(self) -> list[Exhibit]:
        if len(self._free) < 2 and not self._options.y:
            raise UnsuitedError("they need two factors that vary and are not fixed")
        more = {"quantifiers": self._on_surfaces(), "view": self._options.view, "average": self._options.average}
        return [self._sliced(f"surface_{name}", surface, name, **self._plane, **more) for name in self._measures()]

    def _loss(self) -> str:
        preferred = [*(self._options.measures or ()), *({self._ranked_by} - {"mse"})]
        return next((name for name in preferred if name in losses_in(self._summary)), "mae")

    def _triangle(self) -> list[Exhibit]:
        three_classes(self._study)
        return [self._sliced("triangle", error_triangle, self._loss())]

    def _shift(self) -> list[Exhibit]:
        self._check_shares_vary()
        return [self._sliced("shift", error_by_shift, self._loss())]

    def _check_shares_vary(self) -> None:
        if "prevalence" not in varying(self._summary) and UNIFORM not in self._summary.prevalence.values.tolist():
            several = "vectors of shares" if self._class_dims else "prevalences"
            raise UnsuitedError(f"it needs several {several}, or prevalence=uniform")

    def _diagonal(self) -> list[Exhibit]:
        self._check_shares_vary()
        first = {self._datasets: self._summary[self._datasets].values[0]} if self._datasets else {}
        return [self._whole("diagonal", diagonal, **first | self._options.slice)]

    def _time(self) -> list[Exhibit]:
        if "seconds" not in self._summary:
            raise UnsuitedError("it needs timing=true")
        return [self._whole("time", error_by_time, "mae" if self._ranked_by == "seconds" else self._ranked_by)]

    def _curves(self) -> list[Exhibit]:
        planned = []
        for name in self._measures():
            line = dict(self._line)
            if self._datasets and self._datasets not in (line["x"], *self._options.slice) and self._sizes_or_shares():
                line["x"] = line["x"] or self._sizes_or_shares()[0]
                if line["facets"] is None and self._summary.sizes[self._datasets] <= _MOST_DATASET_PANELS:
                    line["facets"] = [self._datasets]
            unplaced = [dim for dim in self._class_dims if dim not in (line["x"], *self._options.slice)]
            if name == "bias" and unplaced and line["facets"] is None:
                if self._free and self._presentation.side_by_side():
                    line["facets"] = unplaced
                else:
                    line["x"] = line["x"] or unplaced[0]
            planned.append(self._sliced(f"curves_{name}", curves, name, **line))
        for name in self._varied:
            if name != self._options.x or self._ranked_by not in self._measures():
                facets = [own for own in self._options.facets or [] if own != name] or None
                file = f"curves_{self._ranked_by}_by_{file_name(name)}"
                planned.append(self._sliced(file, curves, self._ranked_by, x=name, facets=facets))
        return planned

    def _wins(self) -> list[Exhibit]:
        if not self._free or not self._rivals:
            raise UnsuitedError("it needs a factor that varies, and a quantifier beside the baseline")
        if self._is_by_class:
            raise UnsuitedError(_NOT_BY_CLASS)
        return [self._sliced("wins", wins, **self._plane)]

    def _compares_datasets(self) -> bool:
        if not self._datasets or len(self._labels) < 2:
            return False
        return len(unit_losses(self._summary, self._labels, self._ranked_by, self._datasets)) > 1

    def _ranks(self) -> list[Exhibit]:
        if self._compares_datasets():
            return [self._whole("ranks", mean_ranks, over=self._datasets)]
        if len(self._labels) < 2 or int(self._summary.mse.notnull().any("quantifier").sum()) < _LEAST_RANKED_CELLS:
            raise UnsuitedError(f"its tests need two quantifiers, and {_LEAST_RANKED_CELLS} cells with estimates")
        return [self._whole("ranks", mean_ranks)]

    def _mse_split(self) -> list[Exhibit]:
        if (self._summary.variance.isnull() & (self._summary.n_ok > 1)).any():
            raise UnsuitedError("with random shares, it needs more estimates in each cell than there are classes")
        return [self._sliced("mse_split", mse_split)]

    def _nested_loop(self) -> list[Exhibit]:
        sizes = {name: self._summary.sizes[name] for name in varying(self._summary)[::-1]}
        if len(sizes) < 2:
            raise UnsuitedError("it needs two factors that vary")
        inches = WIDTHS[self._options.width]
        in_rows = row_factors(sizes, inches)
        per_row = math.prod(size for name, size in sizes.items() if name not in in_rows)
        if per_row > 3 * CELLS_PER_INCH * inches:
            raise UnsuitedError(
                f"a row would have {per_row:,} cells, too many to be read; the report's explorer has them all"
            )
        if not self._rivals:
            return [self._whole("nested_loop", nested_loop)]
        return [self._of_leading("nested_loop", nested_loop, self._on_surfaces())]

    def _errors(self) -> list[Exhibit]:
        cell = {name: self._options.slice.get(name, own) for name, own in self._presentation.cell_for_errors().items()}
        return [self._sliced("errors", error_distributions, **cell)]

    def _zip(self) -> list[Exhibit]:
        if "coverage" not in self._summary:
            raise UnsuitedError("it needs intervals, as with intervals=0.95")
        return [self._sliced("zip", zip_plot)]

    def _theory(self) -> list[Exhibit]:
        shown = self._summary.sel(quantifier=self._labels)
        measures = [
            name
            for name in ("bias", "variance", "mse")
            if f"{name}_theory" in shown and shown[f"{name}_theory"].notnull().any()
        ]
        if not measures:
            raise UnsuitedError("the study has no predictions for these quantifiers")
        return [self._sliced(f"theory_{name}", theory_curves, name, x=self._options.x) for name in measures]

    def _has_bound(self) -> bool:
        return "over_bound" in self._summary and bool(self._summary.over_bound.notnull().any())

    def _efficiency(self) -> list[Exhibit]:
        if not self._has_bound():
            raise UnsuitedError("the study has no variance bound")
        return [self._sliced("efficiency", curves, "over_bound", **self._line)]

    def _weights(self) -> list[Exhibit]:
        options = json.loads(self._summary.attrs["quantifier_options"])
        sweeps = {}
        for name in WEIGHED:
            labels = [label for label in self._labels if options[label]["_target_"] == f"simstudy.quantifiers.{name}"]
            as_drawn = [label for label in labels if has_drawn_weights(options[label])]
            if labels:  # a label must not stand beside weights that are not its own
                sweeps[name] = as_drawn[0] if as_drawn else f"{name} with its defaults"
        specs = reader_of(self._study).requested.quantifiers
        own = [label for label in self._labels if specs[label].is_weighted_sweep][:_MOST_OWN_SWEEPS]
        if not (sweeps or own):
            raise UnsuitedError(f"it needs a WeightedSweep, or one of {', '.join(WEIGHED)}")
        if self._has_bound() and (setting := OneSetting(self._study, self._options)).has_weights():
            return [Exhibit("weights", partial(setting.weights, sweeps, own))]
        raise UnsuitedError("it needs a variance bound, and one pair of classes for all prevalences")

    def _tables(self) -> Iterator[Exhibit]:
        make = partial(table, self._study, quantifiers=self._options.quantifiers, labels=self._options.labels)
        if self._datasets:
            yield from self._dataset_tables(make)
        yield Exhibit("summary", make)
        if tabled := self._presentation.tabled_losses():
            yield Exhibit("losses", partial(make, tabled))
        if self._rivals:
            against = ["relative_mse", "mse_ratio", "rmse"]
            if self._ranked_by != "mse":
                against = [self._ranked_by, f"{self._ranked_by}_diff"]
            against = [name for name in against if f"overall_{name}" in self._summary]
            ranks = [] if self._compares_datasets() else ["rank"]  # there would be two kinds of mean rank
            yield Exhibit("comparison", partial(make, [*against, *ranks, *TALLIES]))
        if (columns := self._presentation.side_by_side()) and not self._is_all_uniform():
            yield Exhibit("bias_by_class", partial(make, "bias", by=columns))
        if 1 < self._summary.sizes["n_test"] <= 4:
            yield Exhibit(f"{self._ranked_by}_by_n_test", partial(make, by="n_test"))
        for name, values in self._varied.items():
            if len(values) <= _MOST_OPTION_COLUMNS:
                yield Exhibit(f"{self._ranked_by}_by_{file_name(name)}", partial(make, by=name))
        if isinstance(self._study, Study) and self._is_tuned():
            yield Exhibit("choices", partial(choice_table, self._study, **make.keywords))

    def _is_tuned(self) -> bool:
        design = reader_of(self._study).requested
        is_tuned = {CHOICE, CLASSIFIER_CHOICE} & set(design.details)
        return bool(is_tuned) and bool(self._study.choices().quantifier.isin(self._labels).any())

    def _dataset_tables(self, make: partial[Table]) -> Iterator[Exhibit]:
        name, classifiers = f"{self._ranked_by}_by_dataset", self._summary.indexes.get("classifier", ())
        if self._summary.sizes[self._datasets] <= MAX_COLUMNS:
            yield Exhibit(name, partial(make, by=self._datasets))
            files = [file_name(own) for own in classifiers]
            for own, file in zip(classifiers, files, strict=True):
                if 1 < len(classifiers) <= _MOST_TABLED_CLASSIFIERS and files.count(file) == 1:
                    yield Exhibit(f"{name}_{file}", partial(make, by=self._datasets, classifier=own))
        if self._compares_datasets():
            yield Exhibit("p_values", partial(p_value_table, self._study, **make.keywords))
