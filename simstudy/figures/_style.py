"""One look for all figures, without touching matplotlib's global settings."""

from collections.abc import Callable, Iterable
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

import matplotlib as mpl
import matplotlib.style
from matplotlib import font_manager

from simstudy._utils.errors import InputError, unknown
from simstudy.figures._markup import broken

Style = str | PathLike[str] | None  # a matplotlib style's name, or its file
_Function = TypeVar("_Function", bound=Callable[..., Any])
_FONT_SIZE = 9  # points. The sizes in inches in this package are for it; see `scaled`.
_WIDE_FONT_SIZE = 8  # at which any other font, even DejaVu, takes no more room
SYMBOL_FONT = "STIXGeneral"  # like Times. It comes with matplotlib, and has the italic letters of mathematics.
_SPARE_FONT = "DejaVu Sans"  # for the scripts that it lacks
_DEFAULTS = {key: value for key, value in mpl.rcParamsDefault.items() if not key.startswith(("backend", "interactive"))}
_OWN = {
    "font.size": _FONT_SIZE,
    "font.family": [SYMBOL_FONT],
    "axes.titlesize": "medium",
    "axes.titlepad": 3,
    "axes.titley": 1.0,  # or each drawing would measure the axes anew, to keep the title clear of them
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.titlesize": "medium",
    "figure.labelsize": "medium",
    "legend.frameon": False,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "hatch.linewidth": 0.4,
    "savefig.dpi": 200,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
}
_WHATEVER_THE_STYLE = {
    "text.parse_math": False,  # a $ in a label is a $
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-8, 9),
    "pdf.fonttype": 42,  # TrueType
}
# Okabe and Ito's colours, with Tol's wine and a grey for their yellow and black. In greyscale, markers tell them apart.
BLUE, VERMILION, GREEN, ORANGE, PINK, SKY, WINE, GREY = COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#882255", "#666666",
)  # fmt: skip
# Lighter at every step, so that above and below the grey middle also differ in greyscale.
DIVERGING = mpl.colors.LinearSegmentedColormap.from_list(
    "diverging", ["#0A1F54", "#2F74B8", "#B0B0B0", "#F7BA54", "#FFF4A8"], N=255
)
SEQUENTIAL = mpl.colormaps["viridis"]
RING: dict[str, Any] = {
    "marker": "o",
    "markersize": 8,
    "markerfacecolor": "none",
    "linestyle": "none",
    "color": "black",
}
_MARKERS = "os^DvPX<>*hd"
_DASHES = ("-", "--", "-.", ":")
_USUAL_PLACES = {"MS": 0, "CS": 1, "SCS": 2, "TAC": 3, "OWS": 4, "CC": 7}
_CHARACTER = 0.064  # inches, on average


def _style_settings(style: Style) -> dict[str, Any]:
    if style is None or style == "default":
        return {}
    if isinstance(style, str) and style in mpl.style.available:
        return cast(Any, dict(mpl.style.library[style]))
    if not isinstance(style, str | PathLike) or not Path(style).expanduser().is_file():
        error = unknown("style", str(style), ["default", *mpl.style.available])
        raise InputError(f"{error} Or give the path of a .mplstyle file.")
    try:
        found = mpl.rc_params_from_file(Path(style).expanduser(), fail_on_error=True, use_default_template=False)
    except ValueError as error:
        raise InputError(f"The style {style} cannot be read: {error}. Correct that line.") from None
    if not found:
        raise InputError(f"The style {style} sets nothing that matplotlib knows. Write lines like 'font.size: 9'.")
    return {key: value for key, value in found.items() if key in _DEFAULTS}


def settings_of(style: Style, on_top_of_callers: bool = False) -> dict[str, Any]:
    """Return the rcParams to draw with. In a caller's own axes, the caller's settings take the place of ours."""
    chosen = _style_settings(style)
    for family in ("sans-serif", "serif"):
        if f"font.{family}" in chosen:  # which would otherwise have no effect
            chosen.setdefault("font.family", [family])
    settings = ({} if on_top_of_callers else _DEFAULTS | _OWN) | chosen | _WHATEVER_THE_STYLE
    with mpl.rc_context(cast(Any, settings)):
        families = mpl.rcParams["font.family"]
        try:
            font_manager.findfont(font_manager.FontProperties(), fallback_to_default=on_top_of_callers)
        except ValueError:
            fonts = sorted(font_manager.get_font_names())
            raise unknown(f"font in the style {style}:", ", ".join(families), fonts) from None
    return settings | {"font.family": list(dict.fromkeys([*families, SYMBOL_FONT, _SPARE_FONT]))}


def styled(function: _Function) -> _Function:
    """Run a figure's function under the settings that its arguments `style` and `ax` ask for."""

    @wraps(function)
    def draw(*arguments: Any, **options: Any) -> Any:
        with mpl.rc_context(cast(Any, settings_of(options.get("style"), options.get("ax") is not None))):
            return function(*arguments, **options)

    return cast(_Function, draw)


def scaled(inches: float) -> float:
    """Grow the room for some text with the style's font."""
    is_own = mpl.rcParams["font.family"][0] == SYMBOL_FONT
    return inches * mpl.rcParams["font.size"] / (_FONT_SIZE if is_own else _WIDE_FONT_SIZE)


def text_width(text: str) -> float:
    """Estimate the inches that the longest line takes."""
    return scaled(_CHARACTER) * max(map(len, text.split("\n")))


def text_height(text: str) -> float:
    return scaled(0.135) * len(text.splitlines())


def wrapped(text: str, room: float) -> str:
    """Break text between its words to fit so many inches."""
    columns = max(int(room / scaled(_CHARACTER)), 8)
    return "\n".join(own for line in text.splitlines() for own in broken(line, columns) or [""])


def line_style(place: int) -> dict[str, Any]:
    return {
        "color": COLOURS[place % len(COLOURS)],
        "marker": _MARKERS[place % len(_MARKERS)],
        "linestyle": _DASHES[(place + place // len(COLOURS)) % len(_DASHES)],
    }


def line_styles(labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Give each label its colour, marker and dashes. The usual quantifiers have theirs in every study."""
    labels = list(labels)
    taken = {_USUAL_PLACES[label] for label in labels if label in _USUAL_PLACES}
    free = (place for place in range(len(labels) + len(taken) + 8) if place not in taken)
    return {label: line_style(_USUAL_PLACES[label] if label in _USUAL_PLACES else next(free)) for label in labels}
