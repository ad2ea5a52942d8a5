"""Where a factor's values and a measure's values lie along an axis or a colour bar, and which get ticks."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colors, ticker

from simstudy._measures.registry import measure_named
from simstudy._utils.types import Array
from simstudy.figures._captions import caption_part, joined
from simstudy.figures._numbers import number, scientific
from simstudy.figures._style import scaled, text_width

_VECTOR = re.compile(r"\[[\d.e-]+(, [\d.e-]+)+\]")
_WIDE = 8  # the ratio of two values from which a scale is logarithmic
_WILD = 4  # times the typical distance from the centre, from which a scale is stretched
_WILD_RATIO = 10  # up to this, and down to its inverse, a logarithmic axis of ratios is enough
_FARTHEST = 1e6  # times the typical value; a scale ends there, so that one overflow does not take all of it
_ON_STRETCH = "A scale that is stretched follows an inverse hyperbolic sine, for a ratio that of its logarithm."
_ROUND_RATIOS = [10, 0.1, 100, 0.01, 2, 0.5, 1.2, 0.8, 1.1, 0.9, 5, 0.2, 1.5, 0.7, 0.6, 1.05, 0.95, 3, 0.3, 1000]
_ROUND_RATIOS += [30, 0.4, 1.3, 1.02, 0.98, 1.01, 0.99, 20, 50, 0.05, 0.03, 0.02, 0.003, 0.001, 1e4, 1e-4, 1e6, 1e-6]


def _round_values(low: float, high: float, most: int) -> list[float]:
    values = ticker.MaxNLocator(max(most - 1, 1), steps=[1, 2, 5, 10]).tick_values(low, high)
    slack = 1e-9 * (high - low)
    return [
        float(f"{value:.12g}") if abs(value) > slack else 0.0
        for value in values
        if low - slack <= value <= high + slack
    ]


def _log_values(low: float, high: float, most: int) -> list[float]:
    decades = 10.0 ** np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ([1, 2, 5], [1, 3], [1]):
        values = [value for value in np.outer(decades, steps).ravel() if low * 0.999 <= value <= high * 1.001]
        if len(values) <= most:
            break
    if len(values) < 2:
        return _round_values(low, high, most)
    return values[:: math.ceil(len(values) / most)]


def _spaced(candidates: Iterable[float], place_of: Callable[[float], float], least_gap: float) -> list[float]:
    """Take each candidate in turn, unless it is too near one that was taken."""
    taken: list[float] = []
    for value in candidates:
        if all(abs(place_of(value) - place_of(other)) >= least_gap for other in taken):
            taken.append(value)
    return sorted(taken)


def _set_ticks(axis: Any, ticks: Any, texts: Sequence[str], **look: Any) -> None:
    axis.set_ticks(ticks, texts, parse_math=False, usetex=False, **look)
    axis.set_minor_locator(ticker.NullLocator())


def vector_names(values: Array) -> dict[str, str]:
    """Number the vectors of shares among a factor's values. Written out, they would leave no room for a panel."""
    vectors = [value for value in values.tolist() if isinstance(value, str) and _VECTOR.fullmatch(value)]
    return {vector: f"#{place}" for place, vector in enumerate(vectors, 1)}


def _unevenness(values: Array) -> float:
    steps = np.diff(values)
    return steps.std() / steps.mean()


class FactorAxis:
    """A factor's values at their true places: logarithmic if they step by ratios, and evenly spaced if text."""

    def __init__(self, values: Array) -> None:
        names = vector_names(values)
        self._texts = [names.get(value) or number(value) for value in values]
        self.is_numeric = values.dtype.kind in "if"
        self.places = values.astype(float) if self.is_numeric else np.arange(len(values), dtype=float)
        ordered = np.sort(self.places)
        positive = ordered[ordered > 0]
        self.is_log = False
        self._zero_step = 0.0  # on a logarithmic axis that holds 0, the values up to this are linear
        if not self.is_numeric or len(positive) < 2 or ordered[0] < 0:
            return
        span = positive[-1] / positive[0]
        if ordered[0] > 0 and len(positive) == 2:
            self.is_log = span >= 10 and positive[-1] > 1  # two shares, such as 0.05 and 0.5, are no ladder
        elif len(positive) > 2 and span >= (_WIDE if ordered[0] > 0 else 50):
            self.is_log = _unevenness(np.log(positive)) < _unevenness(positive)
            self._zero_step = positive[0] if self.is_log and ordered[0] == 0 else 0.0

    def forward(self, values: Any) -> Array:
        if not self.is_log:
            return np.asarray(values, dtype=float)
        return np.arcsinh(np.divide(values, self._zero_step)) if self._zero_step else np.log(values)

    def _inverse(self, places: Array) -> Array:
        if not self.is_log:
            return places
        return self._zero_step * np.sinh(places) if self._zero_step else np.exp(places)

    def fraction(self, values: Any) -> Array:
        """Return the share of the way from the least value to the greatest."""
        ends = self.forward([self.places.min(), self.places.max()])
        return (self.forward(values) - ends[0]) / (ends[1] - ends[0])

    def edges(self) -> Array:
        """Return the borders of a map's cells, halfway between the values."""
        at = self.forward(self.places)
        if len(at) == 1:
            return at + np.array([-0.5, 0.5]) * max(abs(at[0]), 1)
        middles = (at[1:] + at[:-1]) / 2
        return self._inverse(np.r_[2 * at[0] - middles[0], middles, 2 * at[-1] - middles[-1]])

    def ticks(self, room: float, upright: bool = False) -> tuple[Sequence[float], list[str]]:
        """Return the ticks that fit so many inches: the values themselves if they are few, or else round ones."""
        places = self.places.tolist()
        if len(places) == 1 or not self.is_numeric:
            return places, self._texts
        are_round = all(value == float(f"{value:.4g}") for value in places)
        label_size = text_width(max(self._texts, key=len) if are_round else "0.00") + scaled(0.07)
        gap = (scaled(0.125) if upright else label_size) / room
        ticks = _spaced([places[0], places[-1], *places[1:-1]], self.fraction, gap)  # type: ignore[arg-type]
        is_regular = _unevenness(np.sort(self.places)) < 1e-6
        are_enough = len(ticks) == len(places) or (len(places) <= 5 and not is_regular)
        keeps_values = len(places) <= (7 if is_regular else 12) and (self.is_log or are_enough)
        if not (are_round and keeps_values) and not self._zero_step:
            most = min(max(int(1 / gap) + 1, 3), 7)
            round_ones = (_log_values if self.is_log else _round_values)(min(places), max(places), most)
            ticks = round_ones if len(round_ones) > 1 else ticks
        return ticks, [number(tick, 6 if are_round else 4) for tick in ticks]

    def apply(self, panel: Any, which: str, room: float) -> None:
        """Scale and tick the "x" or "y" axis of a panel."""
        if self._zero_step:
            getattr(panel, f"set_{which}scale")("asinh", linear_width=self._zero_step)
        elif self.is_log:
            getattr(panel, f"set_{which}scale")("log")
        ticks, texts = self.ticks(room, upright=which == "y")
        _set_ticks(getattr(panel, f"{which}axis"), ticks, texts)
        if which == "x" and not self.is_numeric and max(map(text_width, texts)) * len(texts) > room:
            angle = 45 if room / len(texts) > scaled(0.18) else 90
            for sibling in panel.get_shared_x_axes().get_siblings(panel):  # which share the texts, but not their look
                for label in sibling.get_xticklabels():
                    label.set(rotation=angle, ha="right", va="center" if angle == 90 else "top", rotation_mode="anchor")
            if hasattr(panel.figure, "settle"):  # the figure is ours, and not a caller's
                panel.figure.set_figheight(
                    panel.figure.get_figheight() + (1 if angle == 90 else 0.7) * max(map(text_width, texts))
                )


class MeasureScale:
    """One scale for several lines or panels.

    Where one of them lies far from the centre, it is stretched near the centre. So that one neither saturates the scale
    nor flattens the others. `margins` are the values' Monte Carlo errors, which the stretch must not magnify.
    """

    def __init__(
        self,
        measure: str,
        series: Iterable[Array],
        centre: float | None,
        margins: Iterable[Array] = (),
        as_colours: bool = False,
    ) -> None:
        self.centre, self._is_ratio, self._stretch = centre, measure_named(measure).is_ratio, 0.0
        finite = [values[np.isfinite(values)] for values in series]
        self._everything = np.concatenate(finite)
        positive = self._everything[self._everything > 0]
        self.is_log = self._is_ratio
        if measure_named(measure).never_negative and positive.size:
            self.is_log = positive.max() > _WIDE * positive.min()
        usable = [values[values > 0] for values in finite] if self.is_log else finite
        known = np.concatenate([*usable, [] if centre is None else [centre]])
        self.low, self.high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
        if centre is not None:
            self._stretch_for([np.abs(self.forward(values)) for values in usable if values.size], as_colours)
            noise = np.concatenate([[], *(own[np.isfinite(own)] for own in margins)])
            if self._stretch and noise.size and not self.is_log:
                self._stretch = max(self._stretch, float(np.median(noise)))
        elif self.is_log:
            # At a prevalence of 0 or 1, clipping can make an error all but vanish, which would take most of the scale.
            small, typical = np.quantile(known, [0.02, 0.5], method="lower")
            self.low, self.high = max(self.low, small / 4, typical / 1e3), min(self.high, typical * _FARTHEST)
            if not as_colours:  # reach a round value that is just above, or the top might go without a tick
                self.high = max(self.high, *_log_values(self.high / 10, 1.6 * self.high, 9))
        if self.high - self.low <= 1e-9 * abs(self.high):
            margin = 0.01 * abs(self.high) or 0.01
            self.low, self.high = self.low - margin, self.high + margin

    def _stretch_for(self, distances: list[Array], as_colours: bool) -> None:
        usual = [reach for reach in (np.quantile(own, 0.9) for own in distances) if reach > 0]
        if not usual:
            return
        typical = float(np.quantile(usual, 0.25, method="lower"))
        reach = min(max(own.max() for own in distances), typical * _FARTHEST)
        is_log_enough = self._is_ratio and not as_colours and reach <= math.log(_WILD_RATIO)
        if reach > _WILD * typical and not is_log_enough:
            with np.errstate(over="ignore"):
                least, most = self.inverse(np.array([-reach, reach]))
            self.low, self.high = max(self.low, least), min(self.high, most)
            self._stretch = max(typical / 2, reach / 300)

    def forward(self, values: Any) -> Array:
        distances = np.log(np.maximum(values, 1e-300)) if self.is_log else np.subtract(values, self.centre or 0)
        return np.arcsinh(distances / self._stretch) if self._stretch else distances

    def inverse(self, places: Any) -> Array:
        distances = self._stretch * np.sinh(places) if self._stretch else places
        return np.exp(distances) if self.is_log else distances + (self.centre or 0)

    def norm(self) -> colors.Normalize:
        """Map values to colours. A centre gets the middle one."""
        low, high = self.low, self.high
        if self.centre is not None:
            reach = np.abs(self.forward(np.array([low, high]))).max()
            low, high = self.inverse(np.array([-reach, reach]))
        return colors.FuncNorm((self.forward, self.inverse), low, high)

    def ticks(self, most: int) -> list[float]:
        if self.is_log and not self._is_ratio:
            return _log_values(self.low, self.high, most)
        if not self._is_ratio and not self._stretch:
            return _round_values(self.low, self.high, most)
        assert self.centre is not None
        candidates = _ROUND_RATIOS
        if not self._is_ratio:
            top = math.ceil(math.log10(self.high - self.low))
            offsets = [step * 10.0**power for step in (1, 3, 5, 2) for power in range(top, top - 5, -1)]
            candidates = [float(f"{self.centre + sign * offset:.12g}") for offset in offsets for sign in (1, -1)]
        within = [value for value in candidates if self.low <= value <= self.high]
        gap = float(self.forward(self.high) - self.forward(self.low)) / (most + 1)
        ends = [min(within), max(within)] if within else []  # so that the extremes can be read
        ticks = _spaced([self.centre, *ends, *within], self.forward, gap)  # type: ignore[arg-type]
        return ticks if len(ticks) > 2 else _round_values(self.low, self.high, min(most, 4))

    def tick(self, axis: Any, room: float) -> None:
        ticks = self.ticks(min(max(int(room / scaled(0.19)), 3), 9))
        as_powers = self.is_log and not self._is_ratio and min(ticks, default=1) < 0.9e-4
        _set_ticks(axis, ticks, [scientific(tick) if as_powers else number(tick) for tick in ticks])

    def apply(self, panel: Any, room: float) -> None:
        """Scale a panel's y axis, and mark the centre."""
        if self.centre is not None:
            panel.axhline(self.centre, color="0.6", linewidth=0.6, zorder=0)
        if not self.is_log and not self._stretch:
            panel.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
            return
        if self._stretch:
            panel.set_yscale("function", functions=(self.forward, self.inverse))
        else:
            panel.set_yscale("log")
        ends = self.forward(np.array([self.low, self.high]))
        self.tick(panel.yaxis, room)
        panel.set_ylim(self.inverse(ends + np.array([-0.05, 0.05]) * np.ptp(ends)))

    def is_below(self, values: Array) -> Array:
        return values < self.low - 1e-9 * abs(self.low)

    @property
    def overrun(self) -> str:
        """Name the ends past which there are values, as a colour bar's `extend`."""
        below = self.is_below(self._everything).any()
        above = (self._everything > self.high + 1e-9 * abs(self.high)).any()
        if below:
            return "both" if above else "min"
        return "max" if above else "neither"

    @property
    def note(self) -> str:
        notes: list[str] = []
        if self._stretch:
            transform = "an inverse hyperbolic sine" + " of the logarithm" * self.is_log
            stretched = f"The scale is stretched near {number(self.centre or 0)}"
            notes.append(caption_part(f"{stretched}, by {transform}.", f"{stretched}.", [_ON_STRETCH]))
        elif self.is_log:
            notes.append("The scale is logarithmic.")
        if self.overrun != "neither":
            notes.append("Some values lie beyond its end.")
        return joined(*notes)
