"""The words and the default exhibits that differ between studies of two classes and of many."""

from typing import Any

import xarray as xr

from simstudy._design.distortions import DISTORTIONS
from simstudy._design.factors import CATEGORY
from simstudy._measures.registry import losses

_SHIFTED = 0.2  # a prevalence
_MOST_CLASS_COLUMNS = 10


class Presentation:
    """How a summary of two classes, or of one class against all others, is presented."""

    biases_of = "cells"  # what an absolute bias is a mean over
    on_measures = ""  # for the methods paragraph
    on_standard_errors = ""  # for the explorer
    measures: tuple[str, ...] = ("bias", "variance", "mse")  # that get figures by default
    unmissed_kinds: tuple[str, ...] = ("triangle", "shift")  # the report need not explain why these are missing

    def __init__(self, summary: xr.Dataset) -> None:
        self._summary = summary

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
        if DISTORTIONS.keys() & self._summary.coords.keys():
            note += " Where an assumption is broken, theory gives the bias in large samples, and mostly no variance."
        return note.strip()

    def simulation(self) -> str:
        """Name the simulated values in a legend, beside theory."""
        return "Simulation, clipped" if self._summary.attrs["clip"] else "Simulation, unclipped"

    def cell_for_errors(self) -> dict[str, Any]:
        """The middle prevalence is mostly the validation set's, where methods that ignore the shift look best."""
        return {"prevalence": min(self._summary.prevalence.values.tolist(), key=lambda value: abs(value - _SHIFTED))}

    def tabled_losses(self) -> list[str]:
        """Name the losses that get a table of their own."""
        return []

    def side_by_side(self) -> list[str]:
        """Name the dimension of the classes, if they are few enough for a panel or a column each."""
        return []


class ManyClassPresentation(Presentation):
    biases_of = "classes"
    on_measures = "Squared, absolute and relative errors are averaged over the classes."
    on_standard_errors = (
        "For a mean of the classes' own measures, such as the variance, standard errors are upper bounds."
    )
    measures = ("bias", "mse", "mae", "kld")
    unmissed_kinds = ()

    def factors(self) -> dict[str, tuple[str, str]]:
        return {"prevalence": ("prevalence", "𝑝"), CATEGORY: ("class", "")}

    def mean_note(self) -> str:
        count = self._summary.attrs["classes"]
        return "" if CATEGORY in self._summary.coords else f"Errors are averaged over the {count} classes."

    def prediction_note(self) -> str:
        return self.theory_note()

    def theory_note(self) -> str:
        return str(self._summary.attrs.get("theory_note", ""))

    def simulation(self) -> str:
        return "Simulation"

    def cell_for_errors(self) -> dict[str, Any]:
        return {}

    def tabled_losses(self) -> list[str]:
        return [name for name in losses() if name != "mse" and name in self._summary]

    def side_by_side(self) -> list[str]:
        return [CATEGORY] if self._summary.attrs["classes"] <= _MOST_CLASS_COLUMNS else []


def presentation_of(summary: xr.Dataset) -> Presentation:
    return ManyClassPresentation(summary) if "classes" in summary.attrs else Presentation(summary)
