"""The `figures` key, checked against the design before any work starts."""

import math
from collections.abc import Sequence
from typing import Any

from simstudy._config.figure_options import FORMATS, KINDS, MAX_PANELS, VIEWS, WIDTHS, FigureOptions, check_labels
from simstudy._config.keys import typed
from simstudy._design.design import Design
from simstudy._design.factors import CATEGORY
from simstudy._design.share_levels import share_level
from simstudy._design.variants import check_level, option_levels
from simstudy._measures.class_axis import offered_by
from simstudy._measures.registry import MEASURES, in_cells
from simstudy._utils.errors import InputError, is_number, one_of, true_or_false, unknown
from simstudy._utils.rounding import tidy


def read_figures(block: Any, design: Design) -> FigureOptions | None:
    if not isinstance(block, dict):
        return FigureOptions() if true_or_false("figures", block) else None
    options = typed(FigureOptions, block, "figures.")
    classes = design.scenario.classes
    option_values = option_levels(design.variants)
    dimensions = [*design.grid, *option_values, *([CATEGORY] if classes else [])]
    of_classes = ["auc"] if design.scenario.name == "scores" else []
    possible_axes = list(dict.fromkeys([*dimensions, *of_classes]))
    base_labels = [variant.base_label for variant in design.variants.values()]
    for key, choices in (
        ("include", KINDS),
        ("formats", FORMATS),
        ("measures", in_cells(offered_by(design))),
        ("quantifiers", list(dict.fromkeys([*design.quantifiers, *base_labels]))),
        ("facets", possible_axes),
    ):
        if (given := getattr(options, key)) is not None:
            values = list(given) if isinstance(given, list | tuple) else [given]
            checked = [one_of(f"figures.{key}", str(value), choices) for value in values]
            setattr(options, key, list(dict.fromkeys(checked)))
            if not values and key in ("formats", "measures", "quantifiers"):
                raise InputError(f"figures.{key}=[] is empty. Choose from: {', '.join(choices)}.")
    axes = [one_of(f"figures.{key}", getattr(options, key), possible_axes) for key in "xy" if getattr(options, key)]
    if len({*axes, *(options.facets or [])}) < len(axes) + len(options.facets or []):
        raise InputError("figures.x, figures.y and figures.facets name one factor twice. Give each its own.")
    levels = {**design.grid, **option_values, CATEGORY: classes}
    if (panels := math.prod(len(levels[name]) for name in options.facets or () if name in levels)) > MAX_PANELS:
        raise InputError(f"figures.facets make {panels:,} panels; the limit is {MAX_PANELS}. Fix a factor instead.")
    by_columns = {"1": "single", "2": "double"}
    options.width = one_of("figures.width", by_columns.get(str(options.width), options.width), WIDTHS)
    one_of("figures.view", options.view, VIEWS)
    if true_or_false("figures.paper", options.paper) and classes:
        raise InputError("figures.paper draws the sweeps of two classes. Remove it.")
    are_per_class = all(MEASURES[name].per_class for name in options.measures or ())
    if classes and CATEGORY in (*axes, *(options.facets or [])) and not are_per_class:
        raise InputError(f"Only some measures vary with {CATEGORY}. Choose among those, as in figures.measures=[bias].")
    true_or_false("figures.average", options.average)
    names = [*possible_axes, *design.grid.ties, *design.quantifiers, *base_labels]
    options.labels = check_labels("figures.labels", options.labels, names)
    if not isinstance(options.slice, dict):
        raise InputError(f"figures.slice={options.slice!r} is not allowed. Write, say, figures.slice.n_test=250.")
    for name, value in options.slice.items():
        if one_of("dimension in figures.slice", name, dimensions) in option_values:
            check_level(f"figures.slice.{name}", value, option_values[name])
        elif classes and name == CATEGORY:
            one_of(f"value of figures.slice.{name}", value, classes)
        elif design.grid.is_text(name):
            options.slice[name] = one_of(f"value of figures.slice.{name}", share_level(value), design.grid[name])
        elif not is_number(value) or tidy(float(value)) not in design.grid[name]:
            raise unknown(f"value of figures.slice.{name}", value, design.grid[name])
    if options.quantifiers:
        _check_varied([*axes, *(options.facets or [])], options.quantifiers, design)
    return options


def _check_varied(axes: list[str], shown: Sequence[str], design: Design) -> None:
    variants = [own for label, own in design.variants.items() if label in shown or own.base_label in shown]
    for name in axes:
        if name not in (*design.grid, "auc", CATEGORY) and not any(name in variant.values for variant in variants):
            raise InputError(f"{name} varies for none of figures.quantifiers. Add a quantifier for which it does.")
