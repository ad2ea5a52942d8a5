"""A user's losses, which a config names under `measures`."""

import contextlib
import json
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from simstudy._design.design import Design
from simstudy._design.specs import Spec
from simstudy._measures.measure import LargestErrors, Loss
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.quantifiers._common.loss_formulas import EstimateArrays, UsersFormula

_STEPS = 11  # true shares from one vertex to the centre, at which the worst loss is looked for


@dataclass(kw_only=True, eq=False)
class OwnLoss(Loss):
    def limit(self, summary: xr.Dataset, largest: LargestErrors) -> Any:
        by_classes = own_losses_in(summary)[self.name]
        if "n_classes" not in summary:
            return max(by_classes.values())
        classes = summary.variables["n_classes"]
        return sum(worst * (classes == int(count)) for count, worst in by_classes.items())


def own_losses_in(summary: xr.Dataset) -> dict[str, dict[str, float]]:
    """Return those that a summary has, each with its worst loss by the number of classes."""
    return json.loads(summary.attrs.get("own_measures", "{}"))


def loss_of(name: str, spec: Spec | None = None) -> OwnLoss:
    """Without a `spec`, it can only be shown."""

    def without_code(estimates: EstimateArrays) -> Any:
        raise InputError(f"{name} is a user's function, whose code is not loaded.")

    formula = UsersFormula(f"measures.{name}", partial(spec.loaded(), **spec.options)) if spec else without_code
    return OwnLoss(
        name=name,
        title=name,
        in_full=f"Mean of the loss {name}",
        formula=formula,
        worst=lambda largest: 0.0,
        rounding=0.0,
        never_negative=False,
        class_mean=False,
    )


def worst_losses(loss: Loss, design: Design) -> dict[str, float]:
    """Return the greatest finite loss of giving all to one class, by the number of classes. It tries the code too."""
    cells = design.cells.cells_over(design.cells.dimensions_of(["dataset"]))
    worst = {}
    for shares in sorted({len(design.scenario.classes_in(cell)) or 1 for cell in cells}):
        vertices = np.eye(shares) if shares > 1 else np.array([[1.0], [0.0]])
        inside = np.linspace(vertices, vertices.mean(axis=0), _STEPS)[1:].reshape(-1, shares)
        losses = _of_vertices(loss, vertices, inside)
        with contextlib.suppress(InputError):  # a loss need not be defined for true shares of 0
            losses = np.r_[losses, _of_vertices(loss, vertices, vertices)]
        worst[str(len(vertices))] = float(losses[np.isfinite(losses)].max(initial=0))
    return worst


def _of_vertices(loss: Loss, vertices: Array, truths: Array) -> Array:
    estimates = np.broadcast_to(vertices, (len(truths), *vertices.shape))
    return loss.of(EstimateArrays(estimates, truths[:, None], 1, clip=True)).ravel()
