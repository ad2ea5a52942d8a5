"""The `figures.*` keys. They live apart from the figures, so that checking them does not load matplotlib."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator

from simstudy._design.design import Design
from simstudy._design.factors import CATEGORY
from simstudy._design.share_levels import share_level
from simstudy._design.variants import check_level, option_levels
from simstudy._measures.class_axis import class_axis, offered_by
from simstudy._measures.registry import MEASURES, in_cells, measure_named
from simstudy._schema.keys import Keys, Text, as_list, asking_for, checked, described
from simstudy._utils.errors import InputError, is_number, one_of, unknown
from simstudy._utils.rounding import tidy

_Kind = Literal[
    "overview", "surfaces", "curves", "wins", "ranks", "mse_split", "nested_loop", "errors", "zip", "theory",
    "efficiency", "weights", "triangle", "shift", "diagonal", "time",
]  # fmt: skip
_Format = Literal["pdf", "png", "svg"]
_View = Literal["map", "3d"]
KINDS, FORMATS, VIEWS = get_args(_Kind), get_args(_Format), get_args(_View)
WIDTHS = {"single": 3.4, "double": 7.0}  # inches: one and two journal columns
MAX_PANELS = 120
_BY_COLUMNS = {"1": "single", "2": "double"}
MAX_TEXT_LENGTH = 120

_Name = TypeVar("_Name")
_OneOrMany = Annotated[list[_Name], BeforeValidator(as_list), AfterValidator(lambda names: list(dict.fromkeys(names)))]
_Width = Annotated[Literal["single", "double"], BeforeValidator(lambda width: _BY_COLUMNS.get(str(width), width))]


class FigureOptions(Keys):
    """The block `figures`. `read_figures` checks the names in it against a design."""

    block = "figures"

    include: _OneOrMany[_Kind] = described(
        list(KINDS),
        "The kinds of figure to draw. A kind that cannot show the design is left out, and the report says why.",
    )
    measures: _OneOrMany[Text] | None = described(
        None,
        "The measures of surfaces and curves. By default they are bias, variance, MSE, the MSE ratio, coverage and "
        "that of `rank_by`; many classes get MAE and KLD in place of the variance.",
    )
    quantifiers: _OneOrMany[Text] | None = described(None, "The quantifiers to show. By default, all.")
    x: str | None = described(
        None,
        "The factor on the horizontal axis; by default the prevalence. An option that varies, or `auc`, can stand "
        "for a factor.",
    )
    y: str | None = described(None, "The factor on the vertical axis of a map; by default a parameter of the classes.")
    facets: _OneOrMany[Text] | None = described(
        None, "The factors that get a panel for each value. By default one does, if it fits."
    )
    slice: Annotated[dict[str, Any], asking_for("values, as in figures.slice.n_val=100")] = described(
        {},
        "The values of the remaining factors, as in `figures.slice.n_test=100`. By default each has its middle value.",
    )
    formats: _OneOrMany[_Format] = described(["pdf", "png"], "Any of `pdf`, `png` and `svg`.")
    width: _Width = described("double", "`double` is 7 inches wide, and `single` is one journal column of 3.4 inches.")
    view: _View = described("map", "`3d` draws surfaces in perspective.")
    paper: bool = described(
        False, "`true` adds Figures 1 to 3 and Table 1 of Kloos, Meertens and Karch (2022), for this study's scores."
    )
    average: bool = described(
        False,
        "`true` averages surfaces and the explorer over the remaining factors. The MSE ratio gets the geometric mean.",
    )
    labels: Any = described(
        {},
        "Your own text for a factor, option, measure or quantifier, as in `figures.labels.n_test=Size`. It stays "
        "plain text, so write symbols as Unicode and not as TeX.",
    )
    style: Text | None = described(None, "The name of a matplotlib style, or a file with lines such as `font.size: 7`.")

    @property
    def names_kinds(self) -> bool:
        """Whether the user chose the kinds, and so would miss one."""
        return "include" in self.model_fields_set


def read_figures(block: Any, design: Design) -> FigureOptions | None:
    if not isinstance(block, dict):
        return FigureOptions() if checked("figures", block, bool) else None
    options, of_classes = FigureOptions(**block), dict.fromkeys(class_axis(design).dims, design.scenario.classes)
    levels = {**design.cells, **option_levels(design.variants), **of_classes}
    axes = list(dict.fromkeys([*levels, *(["auc"] if design.scenario.name == "scores" else [])]))
    labels = list(dict.fromkeys([*design.quantifiers, *(own.base_label for own in design.variants.values())]))
    measures = [*in_cells(offered_by(design)), *design.measures]
    choices = {"formats": FORMATS, "measures": measures, "quantifiers": labels, "facets": axes, "x": axes, "y": axes}
    for key, known in choices.items():
        given = getattr(options, key)
        if given == [] and key != "facets":
            raise InputError(f"figures.{key}=[] is empty. Choose from: {', '.join(known)}.")
        for name in as_list(given or []):
            one_of(f"figures.{key}", name, known)
    if options.paper and of_classes:
        raise InputError("figures.paper draws the sweeps of two classes. Remove it.")
    _check_axes(options, levels, design)
    options.labels = check_labels(
        "figures.labels", options.labels, [*axes, *design.grid.ties, *labels, *design.measures]
    )
    options.slice = {name: _slice_level(name, value, levels, design) for name, value in options.slice.items()}
    return options


def _check_axes(options: FigureOptions, levels: Mapping[str, Sequence[Any]], design: Design) -> None:
    axes = list(filter(None, [options.x, options.y, *(options.facets or [])]))
    if len(set(axes)) < len(axes):
        raise InputError("figures.x, figures.y and figures.facets name one factor twice. Give each its own.")
    if (panels := math.prod(len(levels[name]) for name in options.facets or () if name in levels)) > MAX_PANELS:
        raise InputError(f"figures.facets make {panels:,} panels; the limit is {MAX_PANELS}. Fix a factor instead.")
    are_per_class = all(measure_named(name).per_class for name in options.measures or ())
    if set(axes) & set(class_axis(design).dims) and not are_per_class:
        raise InputError(f"Only some measures vary with {CATEGORY}. Choose among those, as in figures.measures=[bias].")
    shown = options.quantifiers or design.quantifiers
    variants = [own for label, own in design.variants.items() if label in shown or own.base_label in shown]
    for name in axes:
        if name not in (*design.grid, "auc", CATEGORY) and not any(name in variant.values for variant in variants):
            raise InputError(f"{name} varies for none of figures.quantifiers. Add a quantifier for which it does.")


def _slice_level(name: str, value: Any, levels: Mapping[str, Sequence[Any]], design: Design) -> Any:
    known, key = levels[one_of("dimension in figures.slice", name, levels)], f"figures.slice.{name}"
    if name in option_levels(design.variants):
        check_level(key, value, list(known))
    elif name not in design.grid:
        one_of(f"value of {key}", value, known)
    elif design.grid.is_text(name):
        return one_of(f"value of {key}", str(share_level(value)), known)
    elif not is_number(value) or tidy(float(value)) not in known:
        raise unknown(f"value of {key}", value, known)
    return value


def check_labels(key: str, given: Any, names: Iterable[str]) -> dict[str, str]:
    """Check the user's own words for measures, and for these names of factors, options and quantifiers."""
    if not isinstance(given, Mapping):
        raise InputError(f"{key}={given!r:.60} is not allowed. Give a name its text, as in {key}={{n_test: Size}}.")
    choices = list(dict.fromkeys([*names, *MEASURES]))
    labels = {}
    for name, text in given.items():
        one_of(f"name in {key}", str(name), choices)
        text = str(text) if is_number(text) else text
        if not isinstance(text, str) or not text.strip() or not text.isprintable() or len(text) > MAX_TEXT_LENGTH:
            raise InputError(
                f"{key}.{name}={text!r:.60} is not allowed. Give 1 to {MAX_TEXT_LENGTH} printable characters."
            )
        labels[str(name)] = text
    shown = [labels.get(name, name) for name in choices if name not in MEASURES]
    if repeated := [text for text in labels.values() if shown.count(text) > 1]:
        raise InputError(f"{key} makes {repeated[0]!r} the name of two things. Give each its own.")
    return labels
