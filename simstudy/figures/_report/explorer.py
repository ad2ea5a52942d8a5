"""The numbers and words that the report's explorer chooses from. The files in ``scripts/`` show them."""

import base64
import json
import keyword
import math
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colors
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from simstudy._config.figure_options import FigureOptions
from simstudy._design.variants import Variant, labels_named, option_levels, option_text
from simstudy._measures.class_axis import class_axis
from simstudy._measures.comparison import ranking
from simstudy._measures.measure import Measure, Needs, decisive
from simstudy._measures.registry import measures_in, ranked_by
from simstudy._results.all_averages import Averages, averages_of, cells_alone, dimensions_for, laid_out, with_all_totals
from simstudy._results.study import Study
from simstudy._results.varied_options import variants_in
from simstudy._results.wording import combined_note, reasons_for_undefined
from simstudy._utils.text import inert
from simstudy._utils.types import Array
from simstudy.figures import _notes as notes
from simstudy.figures._markup import upright_text
from simstudy.figures._numbers import listing, number
from simstudy.figures._report.contents import Contents
from simstudy.figures._report.paths import without_folders
from simstudy.figures._scales import FactorAxis
from simstudy.figures._style import COLOURS, DIVERGING, SEQUENTIAL, line_styles
from simstudy.figures._view import OFTEN, factors_of, varying
from simstudy.figures._words import Words

MAX_NUMBERS = 4_000_000  # 21 MB of the page
# These lead the menu of measures, and stay if not all fit.
_FIRST = ("mse", "mse_ratio", "bias", "coverage", "variance", "abs_bias", "width")
_PER_MEASURE = 3  # arrays, at most
_SHOWN_AT_FIRST = 4  # quantifiers beside the baseline
_DASHES = {"-": "none", "--": "7 4", "-.": "8 3 2 3", ":": "2 3"}


def explorer_data(contents: Contents) -> dict[str, Any]:
    """Return what JSON can hold. Arrays are by quantifier and then by some dimensions, as float32 in base64."""
    whole, options = contents.source.summary, contents.options
    factors = varying(class_axis(whole).over_classes(whole)) or factors_of(whole)[:1]
    has_averages = _size(whole, [*factors, *class_axis(whole).dims], True) * (_PER_MEASURE + 1) <= MAX_NUMBERS
    summary, remarks = (whole, []) if has_averages else _thinned(whole, factors, contents.words)
    fixed = summary.isel({name: 0 for name in factors_of(summary) if name not in (*factors, *class_axis(whole).dims)})
    if "auc" in fixed.coords and "auc" not in factors and fixed.auc.size > 1:  # its range is not that of a slice
        fixed = fixed.drop_vars("auc")
    words = contents.words.given(notes.fixed_values(fixed))

    measures, dropped = _measures_that_fit(summary, options, factors, has_averages)
    if dropped:
        remarks.append(f"To keep this page small, only summary.nc has {listing(map(words.measure, dropped))}.")
    if has_averages:
        numbers = averages_of(contents.source, measures, factors)
    else:
        numbers = {own.name: cells_alone(own, summary, factors) for own in measures}
    levels = {name: summary[name].values for name in (*factors, *class_axis(summary).dims)}
    of_options = {name: np.array(values) for name, values in option_levels(variants_in(summary)).items()}
    dimensions = [_dimension(name, own, words, has_averages and len(own) > 1) for name, own in levels.items()]
    dimensions += [_dimension(name, own, words, False) for name, own in of_options.items()]
    for dimension in dimensions:
        dimension["tied"] = _tied_to(dimension["name"], fixed)
    series = _series(summary, words, of_options, options)
    remarks += [notes.vector_note(summary[name].values, words.the(name)) for name in factors]
    constants = {name: value for name, value in notes.fixed_values(fixed).items() if name not in factors}
    return {
        "name": whole.attrs["name"],
        "measures": [_measure(own, numbers[own.name], summary, factors, words) for own in measures],
        "dimensions": dimensions,
        "factors": factors,
        "classes": next(iter(class_axis(summary).dims), None),
        "constants": [[inert(name), option_text(inert(value))] for name, value in constants.items()],
        "series": series,
        "baseline": {
            "row": summary.indexes["quantifier"].get_loc(summary.attrs["baseline"]),
            "title": words.baseline,
            "csv": inert(summary.attrs["baseline"]),
        },
        "undefined": _packed(_undefined_shares(summary, factors, has_averages)),
        "no_cell": "not computed" if isinstance(contents.source, Study) else "not run",
        "often": OFTEN,
        "decisive": decisive(summary),
        "opening": _opening(summary, options, measures, dimensions),
        "python_labels": _literal(options.labels) if options.labels else "",
        "palettes": {"sequential": _palette(SEQUENTIAL), "diverging": _palette(DIVERGING)},
        "mark": notes.unfinished_mark(summary),
        "note": _sentences([notes.setting_note(fixed, words), *remarks]),
        "on_averages": combined_note(summary),
    }


def _size(summary: xr.Dataset, dims: Iterable[str], has_averages: bool) -> int:
    """Count the numbers in an array by the quantifiers and these dimensions."""
    sizes = [summary.sizes[name] for name in dims]
    return summary.sizes["quantifier"] * math.prod(size + (has_averages and size > 1) for size in sizes)


def _thinned(summary: xr.Dataset, factors: list[str], words: Words) -> tuple[xr.Dataset, list[str]]:
    """Keep every other value of the longest factor, until one measure fits."""
    thinned = {}
    while _size(summary, [*factors, *class_axis(summary).dims], False) * (_PER_MEASURE + 1) > MAX_NUMBERS:
        name = max(factors, key=summary.sizes.__getitem__)
        if summary.sizes[name] == 1:
            break
        summary, thinned[name] = summary.thin({name: 2}), words.the(name)
    lacks = f", and only some values of {listing(thinned.values())}" if thinned else ""
    return summary, [f"The grid is too large for this page, which has no averages{lacks}."]


def _measures_that_fit(
    summary: xr.Dataset, options: FigureOptions, factors: list[str], has_averages: bool
) -> tuple[list[Measure], list[str]]:
    """Return them in the order of the menu, and the names of the others."""
    found = measures_in(summary)
    order = dict.fromkeys([*(options.measures or []), ranked_by(summary), *_FIRST, *found])
    names = [name for name in order if name in found and (name == "mse" or summary[name].notnull().any())]
    if not summary.n_undefined.any():
        names.remove("n_undefined")
    room, fitting = MAX_NUMBERS - _size(summary, factors, has_averages), list[Measure]()
    for name in names:
        leaves_out_cells = summary[name].isnull().any() or (found[name].is_ratio and (summary.mse == 0).any())
        arrays = 1 + (f"{name}_mcse" in summary) + bool(leaves_out_cells)
        room -= arrays * _size(summary, dimensions_for(found[name], summary, factors)[1:], has_averages)
        if room < 0 and fitting:
            break
        fitting.append(found[name])
    return fitting, names[len(fitting) :]


@np.errstate(all="ignore")
def _undefined_shares(summary: xr.Dataset, factors: list[str], has_averages: bool) -> Array:
    """An average pools its cells' estimates. Where none was computed, the share is NaN."""
    counts = [laid_out(summary.variables[name], summary, ["quantifier", *factors]) for name in ("n_undefined", "n_ok")]
    undefined, defined = map(with_all_totals, counts) if has_averages else counts
    return undefined / (undefined + defined)


@np.errstate(over="ignore")
def _packed(values: Array) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _sentences(sentences: Iterable[str]) -> str:
    return upright_text(" ".join(filter(None, sentences)))


def _literal(value: Any) -> str:
    """Write text, a number or a dict of texts for Python, which reads them as JSON writes them."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | dict) else option_text(value)


def _palette(colours: colors.Colormap) -> list[str]:
    return [colors.to_hex(colour) for colour in colours(np.linspace(0, 1, 65))]


def _measure(
    measure: Measure, numbers: Averages, summary: xr.Dataset, factors: list[str], words: Words
) -> dict[str, Any]:
    has_errors = f"{measure.name}_mcse" in summary
    remarks = [notes.estimates_note(summary, measure), notes.shares_note(summary, measure.name)]
    if not (measure.per_class and class_axis(summary).dims):
        remarks.append(notes.class_note(class_axis(summary).over_classes(summary), measure.name))
    lacks_errors = has_errors and (np.isfinite(numbers.values) & np.isnan(numbers.errors)).any()
    return {
        "name": measure.name,
        "title": upright_text(words.measure(measure.name)),
        "dimensions": dimensions_for(measure, summary, factors)[1:],
        "values": _packed(numbers.values),
        "errors": _packed(numbers.errors) if has_errors else None,
        "left_out": _packed(numbers.left_out) if numbers.left_out.any() else None,
        "centre": measure.reference_in(summary),
        "most": measure.most,
        "is_ratio": measure.is_ratio,
        "is_signed": measure.signed,
        "is_paired": measure.paired,
        "from_estimates": measure.from_estimates,
        "why_missing": _why_missing(measure, summary, words),
        "note": _sentences([*remarks, "Some standard errors are not known." if lacks_errors else ""]),
    }


def _why_missing(measure: Measure, summary: xr.Dataset, words: Words) -> str:
    """Give the reason that is left if the quantifier and the baseline do have estimates."""
    if measure.from_theory:
        return "theory gives no value here"
    if measure.paired:
        zero = f"the MSE of {words.baseline} is 0, or " if measure.is_ratio else ""
        return f"{zero}no replication has an estimate of both"
    if Needs.INTERVALS in measure.needs:
        return "it has no intervals"
    if measure.signed and "mixed_classes" in summary.attrs:
        return "with more than two classes, the classes' biases sum to 0"
    return "it has too few estimates for this measure"


def _dimension(name: str, values: Array, words: Words, has_average: bool) -> dict[str, Any]:
    """Places are on the axis's own scale, which may be logarithmic."""
    axis = FactorAxis(values)
    ticks, tick_texts = axis.ticks(room=4)
    return {
        "name": name,
        "title": upright_text(words.axis(name)),
        "csv": inert(name),
        "is_keyword": name.isidentifier() and name.isascii() and not keyword.iskeyword(name),
        "has_average": has_average,
        "is_numeric": axis.is_numeric,
        "noun": upright_text(words.the(name)),
        "levels": [_level(name, value, words) for value in values.tolist()],
        "places": axis.forward(axis.places).tolist(),
        "edges": axis.forward(axis.edges()).tolist(),
        "ticks": list(zip(axis.forward(ticks).tolist(), tick_texts, strict=True)),
    }


def _tied_to(name: str, summary: xr.Dataset) -> list[list[Any]]:
    """Give the CSV the parameters that move with a factor, and their values."""
    tied = {str(key): own for key, own in summary.coords.items() if own.dims == (name,) and key != name}
    return [[inert(key), [option_text(inert(value)) for value in own.values.tolist()]] for key, own in tied.items()]


def _level(name: str, value: Any, words: Words) -> dict[str, str]:
    return {
        "key": option_text(value),  # in an address
        "text": number(value),
        "phrase": upright_text(words.phrase(name, value)),
        "csv": option_text(inert(value)),
        "python": _literal(value),
    }


def _series(
    summary: xr.Dataset, words: Words, of_options: dict[str, Array], options: FigureOptions
) -> list[dict[str, Any]]:
    """Gather a base label's variants. Each has its row in the arrays, and the places of its options' values."""
    labels, variants = [str(label) for label in summary.quantifier.values], variants_in(summary)
    why_undefined, no_theory = reasons_for_undefined(summary), json.loads(summary.attrs.get("theory_reasons", "{}"))
    members: dict[str, list[dict[str, Any]]] = {}
    names = {}
    for row, label in enumerate(labels):
        base_label, values = variants.get(label, Variant(label, {}))
        names[label] = f"{base_label} (varied)" if values and base_label in labels else base_label
        places = {
            name: list(map(option_text, of_options[name].tolist())).index(option_text(value))
            for name, value in values.items()
        }
        members.setdefault(names[label], []).append(
            {
                "row": row,
                "label": label,
                "csv": inert(label),
                "options": list(places.items()),
                "why_undefined": listing(why_undefined.get(label, {}), last="or"),
                "why_no_theory": without_folders("; ".join(no_theory.get(label, []))),
            }
        )
    leading = list(dict.fromkeys(names[label] for label in [summary.attrs["baseline"], *ranking(summary)]))
    shown = leading[: _SHOWN_AT_FIRST + 1]
    if options.quantifiers:
        shown = [names[label] for label in labels_named(options.quantifiers, labels, variants)]
    looks = line_styles(members if len(members) <= len(COLOURS) else leading)
    base_labels = {own.base_label for own in variants.values()}
    return [
        {
            "name": name,
            "title": upright_text(words.quantifier(name)),
            "labels": [name] if name in base_labels else [member["label"] for member in own],  # that name it in Python
            "members": own,
            "is_shown": name in shown,
            "colour": looks[name]["color"],
            "dashes": _DASHES[looks[name]["linestyle"]],
            "marker": _outline(looks[name]["marker"]),
        }
        for name, own in members.items()
    ]


def _outline(marker: str) -> str:
    """Return the corners of a figure's marker, 9 pixels wide, for SVG."""
    style = MarkerStyle(marker)
    (corners,) = style.get_path().to_polygons(style.get_transform() + Affine2D().scale(90, -90))
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in np.asarray(corners) / 10)


def _opening(
    summary: xr.Dataset, options: FigureOptions, measures: list[Measure], dimensions: list[dict[str, Any]]
) -> list[list[str]]:
    """Say which view the keys `figures.*` ask for, as an address would."""
    by_name = {own["name"]: own for own in dimensions}
    behind_auc = [name for name in by_name if "auc" in summary.coords and name in summary.auc.dims]
    behind_auc = [name for name in behind_auc if name not in options.slice] or behind_auc
    x, y = (behind_auc[0] if name == "auc" and behind_auc else name for name in (options.x, options.y))
    by_class = not set(class_axis(summary).dims).isdisjoint([x, y, *options.slice])
    measure = next((own for own in measures if own.per_class), measures[0]) if by_class else measures[0]
    pairs = [["measure", options.measures[0] if options.measures else measure.name]]
    pairs += [[axis, str(name)] for axis, name in (("x", x), ("y", y)) if name in by_name]
    fixed: dict[str, Any] = {}
    for label in options.quantifiers or []:  # one variant stands for the values of its options
        fixed |= variants_in(summary).get(label, Variant(label, {})).values
    fixed |= options.slice
    for name, dimension in by_name.items():
        if name in fixed:
            # The page has the levels' own keys, which for files lack their folders.
            text, keys = option_text(fixed[name]), [level["key"] for level in dimension["levels"]]
            as_file = [key for key in keys if name.endswith(".file") and PurePath(text).as_posix().endswith(f"/{key}")]
            pairs += [[f"at.{name}", key] for key in ([text] if text in keys else as_file[:1])]
        elif dimension["has_average"] and (options.average or name in class_axis(summary).dims):
            pairs.append(["average", name])
    return pairs
