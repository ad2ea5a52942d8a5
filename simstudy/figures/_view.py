"""Which part of a summary a figure shows: its axes, its facets, and what is held fixed."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from simstudy._design.factors import COMMON_ROLES, DISTORTION_ROLES
from simstudy._results.comparison import undefined_share
from simstudy._results.measures import MEASURES
from simstudy._results.study import Study
from simstudy._results.wording import percent
from simstudy._scenarios.scores import AUC_TITLE
from simstudy._utils.errors import InputError, is_number, one_of, unknown
from simstudy._utils.rounding import tidy
from simstudy._utils.types import Array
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


def styles_of(study: StudyOrSummary) -> dict[str, dict[str, Any]]:
    return line_styles(map(str, summary_of(study).quantifier.values))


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
    return [one_of("quantifier", label, known) for label in wanted]


def checked_slice(summary: xr.Dataset, where: Mapping[str, Any]) -> dict[str, Any]:
    checked = {}
    for name, value in where.items():
        values = summary[one_of("dimension", name, factors_of(summary))].values.tolist()
        checked[name] = tidy(value) if is_number(value) else value
        if checked[name] not in values:
            raise unknown(f"value of {name}", value, values)
    return checked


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
    labels: list[str]
    axes: list[str]
    facets: list[dict[str, Any]]  # the values of each facet; one empty dict if there are none
    fixed: dict[str, Any]

    def values(self, variable: Any, label: str, facet: Mapping[str, Any]) -> np.ndarray:
        data = self.summary[variable] if isinstance(variable, str) else variable
        return data.sel({**self.fixed, **facet, "quantifier": label}).transpose(*self.axes).values.astype(float)

    def note_for(self, measure: str) -> str:
        note = self.note + (theory_note(self.summary) if "theory" in measure or "bound" in measure else "")
        if not is_simulated(measure):
            return note
        baseline = [self.summary.attrs["baseline"]] if measure in PAIRED else []
        labels = [label for label in self.summary.quantifier.values if label in (*self.labels, *baseline)]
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
            else:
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
    factors, where = factors_of(summary), checked_slice(summary, where)
    facets = [facets] if isinstance(facets, str) else facets
    named = [one_of("dimension", name, factors) for name in [*axes, *(facets or [])] if name is not None]
    if len({*named, *where}) < len(named) + len(where):
        raise InputError("A factor is used twice. Make each one an axis, a facet or fixed.")
    free = [name for name in dict.fromkeys([*varying(summary), *factors]) if name not in named and name not in where]
    if len(free) < axes.count(None):  # an axis with one value, rather than none
        free += where
    chosen = [name or free.pop(0) for name in axes]
    if facets is None:
        fitting = [name for name in free if 1 < summary.sizes[name] <= room]
        facets = sorted(fitting, key=lambda name: name != "n_test")[:1]
    middle = {name: summary[name].values.tolist()[(summary.sizes[name] - 1) // 2] for name in factors}
    fixed = {name: where.get(name, value) for name, value in middle.items() if name not in (*chosen, *facets)}
    if (count := np.prod([summary.sizes[name] for name in facets])) > MAX_PANELS:
        raise InputError(f"facets={list(facets)} make {count} panels; the limit is {MAX_PANELS}. Fix a factor instead.")
    levels = itertools.product(*(summary[name].values.tolist() for name in facets))
    return View(
        summary,
        chosen_labels(summary, quantifiers),
        chosen,
        [dict(zip(facets, level, strict=True)) for level in levels],
        fixed,
    )
