"""The words and the default exhibits that differ between studies of two classes, of many, and of several datasets."""

from typing import Any

import numpy as np
import xarray as xr

from simstudy._design.distortions import DISTORTIONS
from simstudy._design.factors import CATEGORY
from simstudy._design.share_levels import UNIFORM
from simstudy._measures.own_losses import own_losses_in
from simstudy._measures.registry import losses_in
from simstudy._results.pairwise import datasets_in

_SHIFTED = 0.2  # a prevalence
_MOST_CLASS_COLUMNS = 10


class Presentation:
    """How a summary of two classes, or of one class against all others, is presented."""

    biases_of = "cells"  # what an absolute bias is a mean over
    on_measures = ""  # for the methods section
    measures: tuple[str, ...] = ("bias", "variance", "mse")  # that get figures by default

    def __init__(self, summary: xr.Dataset) -> None:
        self._summary = summary

    def unmissed_kinds(self) -> set[str]:
        """Name the kinds of figure that are drawn only on request. The report need not explain why they are missing."""
        is_uniform = UNIFORM in np.ravel(self._summary.prevalence.values).tolist()
        return {"triangle"} | (set() if is_uniform else {"shift", "diagonal"})

    def factors(self) -> dict[str, tuple[str, str]]:
        """Return the nouns and symbols that replace the usual ones."""
        return {}

    def mean_note(self) -> str:
        """Say so if the values are means over the classes."""
        return ""

    def prediction_note(self) -> str:
        """Describe a summary that holds theory alone."""
        return "Theory, for unclipped estimates."

    def theory_note(self) -> str:
        """Say how theory differs from the simulation beside it."""
        note = "Theory describes unclipped estimates." if self._summary.attrs.get("clip") else ""
        return f"{note} {self.distortion_note()}".strip()

    def distortion_note(self) -> str:
        if DISTORTIONS.keys().isdisjoint(self._summary.coords):
            return ""
        return "Where an assumption is broken, theory gives the bias in large samples, and mostly no variance."

    def simulation(self) -> str:
        """Name the simulated values in a legend, beside theory."""
        return "Simulation, clipped" if self._summary.attrs["clip"] else "Simulation, unclipped"

    def cell_for_errors(self) -> dict[str, Any]:
        """The middle prevalence is mostly the validation set's, where methods that ignore the shift look best."""
        if self._summary.prevalence.dtype.kind not in "if":
            return {}
        return {"prevalence": min(self._summary.prevalence.values.tolist(), key=lambda value: abs(value - _SHIFTED))}

    def tabled_losses(self) -> list[str]:
        """Name the losses that get a table of their own."""
        return _other_losses(self._summary) if own_losses_in(self._summary) or datasets_in(self._summary) else []

    def side_by_side(self) -> list[str]:
        """Name the dimension of the classes, if they are few enough for a panel or a column each."""
        return []


class ManyClassPresentation(Presentation):
    biases_of = "classes"
    on_measures = "Squared, absolute and relative errors are averaged over the classes."
    measures = ("bias", "mse", "mae", "kld")

    def unmissed_kinds(self) -> set[str]:
        return {"diagonal"}

    def factors(self) -> dict[str, tuple[str, str]]:
        return {"prevalence": ("prevalence", "𝑝"), CATEGORY: ("class", "")}

    def mean_note(self) -> str:
        count = self._summary.attrs["classes"]
        return "" if CATEGORY in self._summary.coords else f"Errors are averaged over the {count} classes."

    def prediction_note(self) -> str:
        return self.theory_note()

    def theory_note(self) -> str:
        return str(self._summary.attrs.get("theory_note", ""))

    def distortion_note(self) -> str:
        return ""

    def simulation(self) -> str:
        return "Simulation"

    def cell_for_errors(self) -> dict[str, Any]:
        return {}

    def tabled_losses(self) -> list[str]:
        return _other_losses(self._summary)

    def side_by_side(self) -> list[str]:
        return [CATEGORY] if self._summary.attrs["classes"] <= _MOST_CLASS_COLUMNS else []


class MixedClassPresentation(Presentation):
    on_measures = (
        "With more than two classes, squared, absolute and relative errors are averaged over the classes, and there is "
        "no signed bias."
    )
    measures = ("abs_bias", "mse", "mae")

    def mean_note(self) -> str:
        has_many = (self._summary.n_classes > 2).any()
        return "With more than two classes, errors are averaged over the classes." if has_many else ""


def _other_losses(summary: xr.Dataset) -> list[str]:
    return [name for name in losses_in(summary) if name not in ("mse", "nkld")]


def presentation_of(summary: xr.Dataset) -> Presentation:
    if "mixed_classes" in summary.attrs:
        return MixedClassPresentation(summary)
    return ManyClassPresentation(summary) if "classes" in summary.attrs else Presentation(summary)
