"""Quantifiers' options as axes: the variants that differ only in them become one line."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from simstudy._design.variants import Variant, option_levels, option_text
from simstudy._results.varied_options import variants_in
from simstudy._utils.errors import InputError

NOT_TRIED = ""


class OptionAxes:
    """Some labels of a summary, arranged along some of their options, or none.

    Attributes
    ----------
    levels : dict
        Each option's values.
    sources : dict
        For each line, the label that it shows at each of those values, or `NOT_TRIED`. Along an option that does not
        vary for it, that is one label throughout.
    """

    def __init__(self, summary: xr.Dataset, labels: Sequence[str], options: Sequence[str]) -> None:
        variants = {label: variant for label, variant in variants_in(summary).items() if label in labels}
        known = option_levels(variants)
        for name in options:
            if name not in known:
                raise InputError(f"{name} varies for none of {', '.join(labels)}. Add a quantifier for which it does.")
        self.levels = {name: known[name] for name in options}
        self._varied: dict[str, set[str]] = {}
        shape = [len(values) for values in self.levels.values()]
        grids: dict[str, np.ndarray] = {}
        for label in labels:
            base_label, values = variants.get(label, Variant(label, {}))
            line = Variant(base_label, {name: value for name, value in values.items() if name not in options}).label
            if line != label and line in labels:
                line += " (varied)"
            place = tuple(
                self.levels[name].index(values[name]) if name in values else slice(None) for name in self.levels
            )
            grids.setdefault(line, np.full(shape, NOT_TRIED, dtype=object))[place] = label
            self._varied[line] = values.keys() & self.levels.keys()
        self.sources = {line: xr.DataArray(grid, self.levels, list(self.levels)) for line, grid in grids.items()}

    def is_reference(self, line: str, axis: str) -> bool:
        """Say whether the axis is an option that does not vary for this line."""
        return axis in self.levels and axis not in self._varied[line]

    def along(self, data: xr.DataArray, line: str) -> xr.DataArray:
        """Give data the options as dimensions, in place of `quantifier`. What was not tried is NaN."""
        sources = self.sources[line]
        if not self.levels:
            return data.sel(quantifier=sources.item())
        present = data.reset_coords(drop=True).reindex(quantifier=np.unique(sources.values))
        return present.sel(quantifier=sources)

    @property
    def has_untried(self) -> bool:
        return any((sources == NOT_TRIED).any() for sources in self.sources.values())


def labels_with(summary: xr.Dataset, labels: Sequence[str], setting: Mapping[str, Any]) -> list[str]:
    """Leave out the variants that have another value of one of these options."""
    variants = variants_in(summary)

    def fits(label: str) -> bool:
        values = variants[label].values if label in variants else {}
        return all(option_text(values.get(name, value)) == option_text(value) for name, value in setting.items())

    if kept := list(filter(fits, labels)):
        return kept
    raise InputError(f"None of {', '.join(labels)} was run with {Variant('', dict(setting)).label.strip()}. Change it.")
