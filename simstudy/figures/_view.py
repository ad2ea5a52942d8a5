"""Which part of a summary a figure shows: its axes, its facets, and what is held fixed or averaged over."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from simstudy._config.figure_options import MAX_PANELS
from simstudy._design.factors import CATEGORY, COMMON_ROLES
from simstudy._design.share_levels import share_level
from simstudy._design.variants import check_level, labels_named, option_levels, option_text
from simstudy._measures.class_axis import class_axis
from simstudy._measures.comparison import planned, undefined_share
from simstudy._measures.measure import decisive
from simstudy._measures.own_losses import own_losses_in
from simstudy._measures.registry import MEASURES, PREDICTED, measure_named, measures_in
from simstudy._results.all_averages import averages_of, dimensions_for
from simstudy._results.combine import RUN_NUMBER
from simstudy._results.combined_runs import CombinedRuns, by_file_name, file_names
from simstudy._results.pairwise import dimension_named
from simstudy._results.study import Study, reader_of
from simstudy._results.varied_options import variants_in
from simstudy._utils.errors import InputError, is_number, one_of, unknown
from simstudy._utils.rounding import tidy
from simstudy._utils.types import Array
from simstudy.figures import _notes as notes
from simstudy.figures._captions import caption_part, joined
from simstudy.figures._numbers import listing, values_text
from simstudy.figures._option_axes import NOT_TRIED, OptionAxes, labels_with
from simstudy.figures._style import COLOURS, line_styles
from simstudy.figures._words import Labels, Words

Averaging = Study | CombinedRuns  # what can average any of its cells, with the Monte Carlo errors of that
StudyOrSummary = Averaging | xr.Dataset  # most figures need only the measures, which may be a slice or a prediction
_AVERAGE = "average of "  # before a variable's name: its average as in tables, repeated along the averaged factors
OFTEN = 0.05
OFTEN_UNDEFINED = f"Over {OFTEN:.0%} undefined"
CROSS: dict[str, Any] = {"marker": "x", "color": "black", "linestyle": "none", "markersize": 6, "zorder": 10}


class UnsuitedError(InputError):
    """A kind of figure cannot show a design. The `reason` is for the report, and the message for a caller."""

    def __init__(self, reason: str, message: str = "") -> None:
        super().__init__(message or reason)
        self.reason = reason


def summary_of(study: StudyOrSummary, by_class: bool = False) -> xr.Dataset:
    """Return the measures with one value per cell. Many classes are averaged over, or else become a factor."""
    summary = study if isinstance(study, xr.Dataset) else getattr(study, "summary", None)
    if summary is None:
        raise InputError(f"{study!r:.60} is not a study. Give what simstudy.open_study returns.")
    axis = class_axis(summary)
    summary = axis.class_by_class(summary) if by_class else axis.over_classes(summary)
    if "variance_bound" in summary and "variance" in summary and "over_bound" not in summary:
        bound = summary.variables["variance_bound"]  # no alignment is needed, and every figure asks
        bound = bound.where(bound > 1e-12)
        variance, error = summary.variables["variance"], summary.variables["variance_mcse"]
        return summary.assign(over_bound=variance / bound, over_bound_mcse=error / bound)
    return summary


def check_has_estimates(study: StudyOrSummary) -> None:
    if not isinstance(study, Study):
        raise InputError("This figure needs the estimates. Give it what simstudy.open_study returns, not a summary.")


def selected(
    study: StudyOrSummary, quantifiers: Sequence[str] | str | None, where: Mapping[str, Any], by_class: bool = False
) -> tuple[Averaging, list[str], dict[str, Any]]:
    """Return what `selection` does, after what can average those labels' cells."""
    shown, where = selection(summary_of(study, by_class), quantifiers, where)
    if isinstance(study, xr.Dataset):
        return CombinedRuns(study).among(shown), shown, by_file_name(study, where)
    return study.among(shown) if isinstance(study, CombinedRuns) else study, shown, where


def part_of(study: Averaging, where: Mapping[str, Any], unclipped: bool = False) -> xr.Dataset:
    """Summarise the cells with some factors fixed, so that the averages and their errors are those of these cells."""
    if isinstance(study, CombinedRuns):
        return summary_of(study.part(where))
    whole, axis = study.summary, class_axis(study.summary)
    unclipped = unclipped and axis.is_clipped(whole)
    if not unclipped and all(whole.sizes[name] == 1 for name in where):
        return summary_of(whole)
    cells = whole.sel({name: value if name in axis.dims else [value] for name, value in where.items()})
    part = reader_of(study).summary(where, unclipped).assign_coords(cells.coords)
    if unclipped:
        part.attrs[notes.UNCLIPPED_ANEW] = 1
    # Theory is not computed again, and a user's losses cannot be without their code.
    kept = [own.name for own in PREDICTED]
    if own_losses_in(whole).keys() - part.keys() and where.keys().isdisjoint(axis.dims) and not unclipped:
        kept += [f"{name}{end}" for name in own_losses_in(whole) for end in ("", "_mcse")]
        part.attrs |= {name: whole.attrs[name] for name in ("own_measures", "rank_by") if name in whole.attrs}
    return summary_of(part.assign({name: cells[name] for name in kept if name in cells}))


def factors_of(summary: xr.Dataset) -> list[str]:
    fullest = max((summary.variables[name] for name in summary.data_vars), key=lambda variable: variable.ndim)
    return [str(dim) for dim in fullest.dims if dim != "quantifier"]


def varying(summary: xr.Dataset) -> list[str]:
    """Return the factors with several values, the best axis first: prevalence, then the classes, then the sizes."""
    names = [name for name in factors_of(summary) if summary.sizes[name] > 1]
    return sorted(
        names, key=lambda name: (name != "prevalence", name == CATEGORY, name in COMMON_ROLES, -summary.sizes[name])
    )


def check_measure(study: StudyOrSummary, measure: str) -> None:
    summary = summary_of(study, by_class=True)
    one_of("measure", measure, measures_in(summary))


def is_by_class(summary: xr.Dataset, measures: Sequence[str], names: Iterable[str | None]) -> bool:
    """Say whether the `names` of the axes or of the fixed factors ask for the classes one by one."""
    if set(names).isdisjoint(class_axis(summary).dims):
        return False
    for measure in measures:
        if not (measure in MEASURES and measure_named(measure).per_class):
            raise InputError(
                f"{measure} is one number for all classes, so {CATEGORY} does not apply. "
                "Remove it, or show bias, variance or coverage."
            )
    return True


def chosen_labels(summary: xr.Dataset, quantifiers: Sequence[str] | str | None) -> list[str]:
    known = [str(label) for label in summary.quantifier.values]
    if quantifiers is None:
        return known
    chosen = labels_named(quantifiers, known, variants_in(summary))
    if not chosen:
        raise InputError(f"quantifiers is empty. Choose from: {', '.join(known)}.")
    return chosen


def dimensions_of(summary: xr.Dataset) -> list[str]:
    """Return all that can be fixed: the factors, and the quantifiers' options that vary."""
    return [*factors_of(summary), *option_levels(variants_in(summary))]


def check_axis(summary: xr.Dataset, name: str) -> str:
    return one_of("dimension", name, dict.fromkeys([*dimensions_of(summary), *({"auc"} & summary.coords.keys())]))


def auc_factors(summary: xr.Dataset, where: Mapping[str, Any]) -> list[str]:
    """Name the factors, beside the fixed ones, along which the AUC varies. It must do so along some."""
    along = [name for name in varying(summary) if name in summary.auc.dims and name not in where]
    if not along:
        raise InputError(
            "auc cannot be an axis, as it has one value in what is shown. Vary a parameter of the classes."
        )
    return along


def selection(
    summary: xr.Dataset, quantifiers: Sequence[str] | str | None, where: Mapping[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    """Return the labels to show, and the values of the fixed factors. Fixing an option leaves out labels."""
    option_values = option_levels(variants_in(summary))
    of_options, of_factors = {}, {}
    for name, value in where.items():
        name = dimension_named(summary, name)
        if one_of("dimension", name, dimensions_of(summary)) in option_values:
            check_level(name, value, option_values[name])
            of_options[name] = value
            continue
        values = summary[name].values.tolist()
        of_factors[name] = tidy(value) if is_number(value) else value
        if name in ("prevalence", "val_prevalence"):
            of_factors[name] = share_level(of_factors[name])
        if of_factors[name] not in values and option_text(value) in values:  # a name may look like a number
            of_factors[name] = option_text(value)
        if name.endswith(".file") and value not in values:  # as the documents name it
            of_factors[name] = dict(zip(file_names(values), values, strict=True)).get(value, value)
        if of_factors[name] not in values:
            raise unknown(f"value of {name}", value, values)
    return labels_with(summary, chosen_labels(summary, quantifiers), of_options), of_factors


@dataclass
class View:
    cells: xr.Dataset  # without the dimensions that are fixed
    words: Words
    options: OptionAxes
    axes: list[str]
    facets: list[dict[str, Any]]  # the values of each facet; one empty dict if there are none
    fixed: dict[str, Any]
    averaged: list[str]

    @property
    def labels(self) -> list[str]:
        """What is drawn as one line or surface: a quantifier, or its variants along an option."""
        return list(self.options.sources)

    @cached_property
    def styles(self) -> dict[str, dict[str, Any]]:
        """Style a label alike in all figures of a study, unless that has so many that colours would repeat."""
        labels, variants = chosen_labels(self.cells, None), variants_in(self.cells)
        lines = list(OptionAxes(self.cells, labels, list(self.options.levels)).sources)
        styles = line_styles(sorted(lines, key=lambda line: line in variants or line not in labels))
        if len(lines) <= len(COLOURS) and styles.keys() >= set(self.labels):
            return styles
        has_spare = len(self.labels) < len(COLOURS) and "MS" in labels
        return line_styles(dict.fromkeys([*self.labels, "MS"]) if has_spare else self.labels)

    def levels(self, name: str) -> np.ndarray:
        return np.array(self.options.levels[name]) if name in self.options.levels else self.cells[name].values

    def tried(self, label: str, facet: Mapping[str, Any]) -> Array:
        """Say where along the axes a line has a variant."""
        if not self.options.levels:
            return np.ones([self.cells.sizes[name] for name in self.axes], dtype=bool)
        sources = self.options.sources[label]
        tried = (sources != NOT_TRIED).sel({name: value for name, value in facet.items() if name in sources.dims})
        factors = {name: self.cells.sizes[name] for name in self.axes if name not in sources.dims}
        return tried.expand_dims(factors).transpose(*self.axes).values

    def _values(self, data: xr.DataArray, label: str, facet: Mapping[str, Any]) -> Array:
        """Return values by the axes, with a last axis for the cells that are averaged over."""
        values = self.options.along(data, label).sel(facet).transpose(*self.axes, *self.averaged).values
        return values.astype(float).reshape(*values.shape[: len(self.axes)], -1)

    @np.errstate(all="ignore")
    def values(self, variable: str | xr.DataArray, label: str, facet: Mapping[str, Any]) -> Array:
        """An average is undefined if any of its cells is: leaving out hard cells would flatter a quantifier.

        One that is as in tables does leave them out, which its figure must mark.
        """
        if isinstance(variable, str) and _AVERAGE + variable in self.cells:
            return self._values(self.cells[_AVERAGE + variable], label, facet)[..., 0]
        values = self._values(self.cells[variable] if isinstance(variable, str) else variable, label, facet)
        is_measure = isinstance(variable, str) and variable in MEASURES
        if not self.averaged:
            return measure_named(str(variable)).shown(values[..., 0]) if is_measure else values[..., 0]
        return measure_named(str(variable)).mean(values) if is_measure else values.mean(axis=-1)

    def margins(self, measure: str, label: str, facet: Mapping[str, Any]) -> Array:
        """Return the 95% Monte Carlo error of each value. That of a mean is an upper bound, unless as in tables."""
        if f"{measure}_mcse" in self.cells:
            return decisive(self.cells) * self.values(f"{measure}_mcse", label, facet)
        return 0 * self.values(measure, label, facet)  # NaN where the value is

    def margin_note(self, measure: str) -> str:
        is_mean = self.averaged or (measure_named(measure).per_class and notes.class_note(self.cells, measure))
        if _AVERAGE + measure in self.cells:
            has_gaps = self.cells[measure].isnull().any()
            return "An average leaves out the cells that have no value." if has_gaps else ""
        if is_mean and f"{measure}_mcse" in self.cells:
            return "For a mean, the Monte Carlo error that is shown is an upper bound."
        return ""

    @cached_property
    def _undefined_shares(self) -> xr.DataArray:
        return undefined_share(self.cells)

    def often_undefined(self, measure: str, label: str, facet: Mapping[str, Any]) -> Array:
        """Say where a measure has a value that leaves out many estimates."""
        if not measure_named(measure).from_estimates or not (self._undefined_shares.values > OFTEN).any():
            return np.zeros([len(self.levels(name)) for name in self.axes], dtype=bool)
        shares, baseline = self._undefined_shares, self.cells.attrs["baseline"]
        if measure_named(measure).paired and baseline in shares.quantifier:
            shares = shares.clip(min=shares.sel(quantifier=baseline, drop=True))
        return ~np.isnan(self.values(measure, label, facet)) & (self._values(shares, label, facet).max(axis=-1) > OFTEN)

    def reason_for_gaps(self, measure: str) -> str:
        """Say why values are missing. Only runs that were combined have cells in which a quantifier was not run."""
        if "runs" not in self.cells.attrs:
            return "undefined"
        labels = sorted({label for own in self.options.sources.values() for label in own.values.flat} - {NOT_TRIED})
        cells = self.cells.sel(quantifier=labels)
        was_run = planned(cells) > 0
        reasons = {"undefined": (was_run & cells[measure].isnull()).any(), "not run": not was_run.all()}
        return " or ".join(reason for reason, holds in reasons.items() if holds)

    def against(self) -> str:
        """Name the axes and the facets, for a caption's first sentence."""
        text = f"against {listing(map(self.words.the, self.axes))}"
        return f"{text}, by {listing(map(self.words.the, self.facets[0]))}" if self.facets[0] else text

    def context(self, measure: str, on_axes: bool = True) -> str:
        """Say all that a reader must know beside the measure and the axes. Those need no key unless `on_axes`."""
        shown = {label for sources in self.options.sources.values() for label in sources.values.flat}
        if measure_named(measure).paired:
            shown.add(self.cells.attrs["baseline"])
        labels = [label for label in chosen_labels(self.cells, None) if label in shown]
        over = [f"{self.words.the(name)} ({values_text(self.levels(name).tolist())})" for name in self.averaged]
        means = f"Values are {'geometric ' * (measure == 'mse_ratio')}means over"
        brief = f"{means} {listing(map(self.words.the, self.averaged))}."
        return joined(
            caption_part(f"{means} {listing(over)}.", brief) if over else "",
            *(notes.vector_note(self.levels(name), self.words.the(name)) for name in self.axes if on_axes),
            notes.setting_note(self.cells, self.words),
            notes.class_note(self.cells, measure),
            notes.shares_note(self.cells, measure),
            notes.estimates_note(self.cells, measure_named(measure)),
            notes.undefined_note(self.cells, labels, self.words) if measure_named(measure).from_estimates else "",
            self.words.glossary(labels),
        )


def view_of(
    study: StudyOrSummary,
    axes: Sequence[str | None],
    facets: Sequence[str] | str | None,
    quantifiers: Sequence[str] | str | None,
    where: Mapping[str, Any],
    labels: Labels = None,
    *,
    measure: str = "mse",
    room: int = 1,
    average: bool = False,
    as_in_tables: bool = False,
    unclipped: bool = False,
) -> View:
    """Fill in what was left open.

    By default one factor is faceted if it has at most `room` values. The rest are fixed at their middle values, or
    averaged over. With `unclipped`, or if the measure asks for it, a study's estimates are summarised anew without
    clipping, as theory describes them. With `as_in_tables`, averages and their errors come from the estimates.
    """
    facets = [facets] if isinstance(facets, str) else facets
    summary = summary_of(study, by_class=True)
    if not (is_by_class(summary, [measure], [*axes, *(facets or []), *where]) or measure_named(measure).signed):
        summary = summary_of(study)
    words, factors = Words(summary, labels), factors_of(summary)
    named = [check_axis(summary, name) for name in [*axes, *(facets or [])] if name is not None]
    if len({*named, *where}) < len(named) + len(where):
        raise InputError("A factor is used twice. Make each one an axis, a facet or fixed.")
    shown, where = selection(summary, quantifiers, where)
    middle = {name: summary[name].values.tolist()[(summary.sizes[name] - 1) // 2] for name in factors}
    behind_auc = None
    if "auc" in named and "auc" not in factors:
        behind_auc, *others = auc_factors(summary, where)
        if clash := {behind_auc, *others} & set(named):
            raise InputError(f"auc cannot be an axis beside {min(clash)}, as it varies with that. Choose one of them.")
        where = where | {name: middle[name] for name in others}
    options = OptionAxes(summary, shown, [name for name in named if name not in (*factors, "auc")])

    free = [name for name in dict.fromkeys([*varying(summary), *factors]) if name not in (*named, *where, behind_auc)]
    if len(free) < axes.count(None):  # an axis with one value, rather than none
        free += where
    chosen = [name or free.pop(0) for name in axes]
    if facets is None:
        fitting = [name for name in free if 1 < summary.sizes[name] <= room]
        facets = sorted(fitting, key=lambda name: (name != CATEGORY, name != "n_test"))[:1]
    rest = [name for name in factors if name not in (*chosen, *facets, behind_auc)]
    averaged = [name for name in rest if average and name not in where and summary.sizes[name] > 1]
    fixed = {name: where.get(name, middle[name]) for name in rest if name not in averaged}

    if (
        (unclipped or measure_named(measure).is_unclipped)
        and isinstance(study, Study)
        and class_axis(summary).is_clipped(summary)
    ):
        summary = part_of(study, fixed, unclipped=True)
    if as_in_tables and averaged:
        summary = _with_averages(summary, study, measure, averaged)
    cells = summary.sel(fixed)
    if behind_auc:
        cells = _along_auc(cells, behind_auc)
    levels = [options.levels.get(name) or cells[name].values.tolist() for name in facets]
    if (count := math.prod(map(len, levels))) > MAX_PANELS:
        raise InputError(f"facets={list(facets)} make {count} panels; the limit is {MAX_PANELS}. Fix a factor instead.")
    panels = [dict(zip(facets, level, strict=True)) for level in itertools.product(*levels)]
    return View(cells, words.given(notes.fixed_values(cells)), options, chosen, panels, fixed, averaged)


def _with_averages(summary: xr.Dataset, study: StudyOrSummary, name: str, averaged: list[str]) -> xr.Dataset:
    measure = measure_named(name)
    if measure.is_unclipped or (isinstance(study, xr.Dataset) and RUN_NUMBER not in study):
        return summary  # a study's summary alone does not lead to its estimates
    source = CombinedRuns(study) if isinstance(study, xr.Dataset) else study
    factors = varying(summary_of(source))
    dims, averages = dimensions_for(measure, source.summary, factors), averages_of(source, [measure], factors)[name]
    places = {dim: -1 if dim in averaged or dim not in summary.dims else slice(summary.sizes[dim]) for dim in dims}
    found = {name: averages.values, f"{name}_mcse": averages.errors}
    return summary.assign(
        {
            _AVERAGE + own: xr.Variable(dims, values)[places].set_dims(summary[name].sizes)
            for own, values in found.items()
        }
    )


def _along_auc(cells: xr.Dataset, factor: str) -> xr.Dataset:
    """Make the AUC the dimension, in place of the one factor that it varies with."""
    areas = cells.auc.values.ravel()
    if not (np.diff(np.sort(areas)) > 1e-5).all():  # which is how accurate they are
        raise InputError(f"auc cannot be an axis, as values of {factor} share one AUC. Use {factor} itself.")
    return cells.assign_coords(auc=(factor, areas, cells.auc.attrs)).swap_dims({factor: "auc"}).sortby("auc")
