"""Which part of a summary a figure shows: its axes, its facets, and what is held fixed."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from simstudy._design.factors import COMMON_ROLES, DISTORTION_ROLES
from simstudy._design.variants import check_level, labels_of, option_levels
from simstudy._results.comparison import undefined_share
from simstudy._results.measures import MEASURES
from simstudy._results.study import Study
from simstudy._results.varied_options import variants_in
from simstudy._results.wording import percent
from simstudy._scenarios.scores import AUC_TITLE
from simstudy._utils.errors import InputError, is_number, one_of, unknown
from simstudy._utils.rounding import tidy
from simstudy._utils.types import Array
from simstudy.figures._option_axes import NOT_TRIED, OptionAxes, labels_with
from simstudy.figures._style import line_styles, number

StudyOrSummary = Study | xr.Dataset  # most figures need only the measures, which may also be a slice or a prediction
TITLES = MEASURES | {
    "bias_theory": "Predicted bias",
    "variance_theory": "Predicted variance",
    "mse_theory": "Predicted MSE",
    "variance_bound": "Variance bound",
    "over_bound": "Variance / bound",
    "n_undefined": "Undefined estimates",
}
POSITIVE = {"variance", "mse", "rmse", "mae", "rae", "width", "variance_theory", "mse_theory", "variance_bound"}
_OFTEN = 0.05
OFTEN_UNDEFINED = f"over {_OFTEN:.0%} undefined"
CROSS: dict[str, Any] = {"marker": "x", "color": "black", "linestyle": "none", "markersize": 6, "zorder": 10}
PAIRED = ("mse_ratio", "mse_diff")
MAX_PANELS = 120
_MOST_NAMED = 4  # quantifiers in a note
_REFERENCES = {"bias": 0, "bias_theory": 0, "mse_diff": 0, "mse_ratio": 1, "over_bound": 1}


def summary_of(study: StudyOrSummary) -> xr.Dataset:
    summary = study if isinstance(study, xr.Dataset) else getattr(study, "summary", None)
    if summary is None:
        raise InputError(f"{study!r:.60} is not a study. Give what simstudy.open_study returns.")
    if "variance_bound" in summary and "variance" in summary:
        bound = summary.variance_bound.where(summary.variance_bound > 1e-12)
        return summary.assign(over_bound=summary.variance / bound, over_bound_mcse=summary.variance_mcse / bound)
    return summary


def styles_of(study: StudyOrSummary, options: Sequence[str] = ()) -> dict[str, dict[str, Any]]:
    """Style the labels, or the lines along some options. A label without variants looks the same either way."""
    summary = summary_of(study)
    labels, variants = chosen_labels(summary, None), variants_in(summary)
    lines = list(OptionAxes(summary, labels, options).sources) if options else labels
    styles = line_styles(sorted(lines, key=lambda line: line in variants or line not in labels))
    return {line: styles[line] for line in lines}


def factors_of(summary: xr.Dataset) -> list[str]:
    fullest = max(summary.data_vars.values(), key=lambda variable: variable.ndim)
    return [str(dim) for dim in fullest.dims if dim != "quantifier"]


def varying(summary: xr.Dataset) -> list[str]:
    """Return the factors with several values, the best axis first: prevalence, then the classes, then the sizes."""
    names = [name for name in factors_of(summary) if summary.sizes[name] > 1]
    return sorted(names, key=lambda name: (name != "prevalence", name in COMMON_ROLES, -summary.sizes[name]))


def check_measure(summary: xr.Dataset, measure: str) -> str:
    return TITLES[one_of("measure", measure, [name for name in TITLES if name in summary])]


def is_simulated(measure: str) -> bool:
    """Say whether a measure is a mean over the defined estimates."""
    return measure in MEASURES or measure == "over_bound"


def measure_title(summary: xr.Dataset, measure: str) -> str:
    return check_measure(summary, measure) + (f" to {summary.attrs['baseline']}" if measure in PAIRED else "")


def reference_value(summary: xr.Dataset, measure: str) -> float | None:
    """Return the value that a measure is judged against, if it has one."""
    return summary.attrs.get("interval_level") if measure == "coverage" else _REFERENCES.get(measure)


def chosen_labels(summary: xr.Dataset, quantifiers: Sequence[str] | str | None) -> list[str]:
    known = [str(label) for label in summary.quantifier.values]
    if quantifiers is None:
        return known
    wanted = [quantifiers] if isinstance(quantifiers, str) else list(quantifiers)
    if not wanted:
        raise InputError(f"quantifiers is empty. Choose from: {', '.join(known)}.")
    variants = variants_in(summary)
    return list(dict.fromkeys(label for name in wanted for label in labels_of(name, known, variants, "quantifier")))


def dimensions_of(summary: xr.Dataset) -> list[str]:
    """Return all that can be an axis: the factors, and the quantifiers' options that vary."""
    return [*factors_of(summary), *option_levels(variants_in(summary))]


def selection(
    summary: xr.Dataset, quantifiers: Sequence[str] | str | None, where: Mapping[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    """Return the labels to show, and the values of the fixed factors. Fixing an option leaves out labels."""
    option_values = option_levels(variants_in(summary))
    of_options, of_factors = {}, {}
    for name, value in where.items():
        if one_of("dimension", name, dimensions_of(summary)) in option_values:
            check_level(name, value, option_values[name])
            of_options[name] = value
            continue
        values = summary[name].values.tolist()
        of_factors[name] = tidy(value) if is_number(value) else value
        if of_factors[name] not in values:
            raise unknown(f"value of {name}", value, values)
    return labels_with(summary, chosen_labels(summary, quantifiers), of_options), of_factors


def setting_text(setting: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {number(value)}" for name, value in setting.items())


def state_note(summary: xr.Dataset) -> str:
    """Say what kind of estimates the summary describes."""
    if "clip" not in summary.attrs:
        return "Theory, for unclipped estimates."
    note = "Clipped estimates." if summary.attrs["clip"] else "Unclipped estimates."
    return note if summary.attrs.get("complete", 1) else f"{note} UNFINISHED STUDY."


def undefined_note(summary: xr.Dataset) -> str:
    """Say how much the measures of these cells leave out. A cell without any estimate shows that itself."""
    if "n_undefined" not in summary:
        return ""
    shares = undefined_share(summary).where(summary.n_ok > 0, 0)
    most = {str(label): float(shares.sel(quantifier=label).max()) for label in summary.quantifier.values}
    named = [f"{label} {percent(most[label])}" for label in sorted(most, key=lambda key: -most[key]) if most[label]]
    if not named:
        return ""
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = ["and less for others"]
    return f" Undefined and left out, at most per cell with a value: {', '.join(named)}."


def theory_note(summary: xr.Dataset) -> str:
    note = " Theory describes unclipped estimates." if "clip" in summary.attrs else ""
    if DISTORTION_ROLES.keys() & summary.coords.keys():
        note += " Where an assumption is broken, it gives the bias in large samples, and mostly no variance."
    return note


@dataclass
class View:
    summary: xr.Dataset
    options: OptionAxes
    axes: list[str]
    facets: list[dict[str, Any]]  # the values of each facet; one empty dict if there are none
    fixed: dict[str, Any]

    @property
    def labels(self) -> list[str]:
        """What is drawn as one line or surface: a quantifier, or its variants along an option."""
        return list(self.options.sources)

    @property
    def styles(self) -> dict[str, dict[str, Any]]:
        return styles_of(self.summary, list(self.options.levels))

    def levels(self, name: str) -> np.ndarray:
        return np.array(self.options.levels[name]) if name in self.options.levels else self.summary[name].values

    def tried(self, label: str, facet: Mapping[str, Any]) -> Array:
        """Say where along the axes a line has a variant."""
        sources = self.options.sources[label]
        tried = (sources != NOT_TRIED).sel({name: value for name, value in facet.items() if name in sources.dims})
        factors = {name: self.summary.sizes[name] for name in self.axes if name not in sources.dims}
        return tried.expand_dims(factors).transpose(*self.axes).values

    def values(self, variable: Any, label: str, facet: Mapping[str, Any]) -> np.ndarray:
        data = self.summary[variable] if isinstance(variable, str) else variable
        return self.options.along(data.sel(self.fixed), label).sel(facet).transpose(*self.axes).values.astype(float)

    def note_for(self, measure: str) -> str:
        note = self.note + (theory_note(self.summary) if "theory" in measure or "bound" in measure else "")
        if not is_simulated(measure):
            return note
        baseline = [self.summary.attrs["baseline"]] if measure in PAIRED else []
        shown = {label for sources in self.options.sources.values() for label in sources.values.flat}
        labels = [label for label in self.summary.quantifier.values if label in (*shown, *baseline)]
        return note + undefined_note(self.summary.sel(self.fixed).sel(quantifier=labels))

    def often_undefined(self, measure: str, label: str, facet: dict[str, Any]) -> Array:
        """Say where a measure has a value that leaves out many estimates."""
        known = ~np.isnan(self.values(measure, label, facet))
        if not is_simulated(measure):
            return np.zeros_like(known)
        shares, baseline = undefined_share(self.summary), self.summary.attrs["baseline"]
        if measure in PAIRED and baseline in shares.quantifier:
            shares = shares.clip(min=shares.sel(quantifier=baseline, drop=True))
        return known & (self.values(shares, label, facet) > _OFTEN)

    @property
    def note(self) -> str:
        fixed, on_ties = dict(self.fixed), ""
        for name, coordinate in self.summary.coords.items():
            if coordinate.ndim != 1 or name in coordinate.dims or coordinate.attrs.get("long_name") == AUC_TITLE:
                continue
            source = str(coordinate.dims[0])
            if source in self.fixed:
                fixed[str(name)] = coordinate.sel({source: self.fixed[source]}).item()
            elif source != "quantifier":
                on_ties += f" {name} is tied to {source}."
        on_fixed = f" Fixed: {setting_text(fixed)}." if fixed else ""
        return state_note(self.summary) + on_fixed + on_ties


def view_of(
    study: StudyOrSummary,
    axes: Sequence[str | None],
    facets: Sequence[str] | str | None,
    quantifiers: Sequence[str] | str | None,
    where: Mapping[str, Any],
    room: int = 1,
) -> View:
    """Fill in what was left open. By default one factor is faceted if it has at most `room` values."""
    summary = summary_of(study)
    factors = factors_of(summary)
    facets = [facets] if isinstance(facets, str) else facets
    named = [one_of("dimension", name, dimensions_of(summary)) for name in [*axes, *(facets or [])] if name is not None]
    if len({*named, *where}) < len(named) + len(where):
        raise InputError("A factor is used twice. Make each one an axis, a facet or fixed.")
    labels, where = selection(summary, quantifiers, where)
    options = OptionAxes(summary, labels, [name for name in named if name not in factors])
    free = [name for name in dict.fromkeys([*varying(summary), *factors]) if name not in named and name not in where]
    if len(free) < axes.count(None):  # an axis with one value, rather than none
        free += where
    chosen = [name or free.pop(0) for name in axes]
    if facets is None:
        fitting = [name for name in free if 1 < summary.sizes[name] <= room]
        facets = sorted(fitting, key=lambda name: name != "n_test")[:1]
    middle = {name: summary[name].values.tolist()[(summary.sizes[name] - 1) // 2] for name in factors}
    fixed = {name: where.get(name, value) for name, value in middle.items() if name not in (*chosen, *facets)}
    levels = [options.levels.get(name) or summary[name].values.tolist() for name in facets]
    if (count := math.prod(map(len, levels))) > MAX_PANELS:
        raise InputError(f"facets={list(facets)} make {count} panels; the limit is {MAX_PANELS}. Fix a factor instead.")
    panels = [dict(zip(facets, level, strict=True)) for level in itertools.product(*levels)]
    return View(summary, options, chosen, panels, fixed)
