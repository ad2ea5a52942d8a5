"""Whether a design's samples can be drawn: each must hold every class, and a file must have enough items for all."""

import itertools
import math

import numpy as np

from simstudy._design.design import Design
from simstudy._design.distortions import Distortions, at_work_in, distortion_names
from simstudy._design.factors import Cell, Grid, Role
from simstudy._design.share_levels import UNIFORM, mean_shares
from simstudy._scenarios.items import ItemScenario
from simstudy._scenarios.posterior_draws import PosteriorScenario
from simstudy._scenarios.score_draws import most_items
from simstudy._utils.errors import InputError
from simstudy._utils.rounding import class_counts, positives
from simstudy._utils.types import Array
from simstudy.multiclass._checks import MAX_POSTERIORS

_SURE = 4  # standard deviations of a random count
_RARE = 0.01  # the chance with which uniform shares may ask for more test items than a class has left


def _labelled_cells(grid: Grid) -> list[Cell]:
    """Return a cell for each combination of the factors that decide the labelled sets."""
    factors = ["n_train", "n_val", "val_prevalence", *distortion_names(Role.VALIDATION)]
    return list(grid.cells_over(grid.dimensions_of(factors)))


def check_binary_sizes(design: Design) -> None:
    """Refuse a validation set that can never hold both classes."""
    counts_vary = design.scenario.val_sampling == "binomial" or design.scenario.truth_varies
    for n_val, prevalence in itertools.product(design.grid["n_val"], design.grid["val_prevalence"]):
        has_both = n_val > 1 and 0 < prevalence < 1 if counts_vary else 0 < positives(prevalence, n_val) < n_val
        if not has_both:
            raise InputError(
                f"n_val={n_val} with val_prevalence={prevalence:g} leaves a class of the validation set empty. "
                "Raise n_val, or move val_prevalence towards 0.5."
            )


def check_binary_supply(design: Design, n_pos: int, n_neg: int, message: str) -> None:
    """Refuse too few items of a class for the disjoint sets of its most demanding cell.

    The `message` has places for the class's `noun`, its `supply`, how many are `needed`, and for which `sizes`.
    """
    grid, scenario = design.grid, design.scenario
    with_base = any(part.runner().needs_base for part in design.quantifiers.values())
    for side, (noun, supply, hardest) in enumerate([("positives", n_pos, max), ("negatives", n_neg, min)]):
        test = {"n_test": max(grid["n_test"]), "prevalence": hardest(grid["prevalence"])}
        needed = int(max(most_items(scenario, {**cell, **test}, with_base)[side] for cell in _labelled_cells(grid)))
        if needed > supply:
            sizes = _needs_in_words(design, with_base)
            raise InputError(message.format(noun=noun, supply=supply, needed=needed, sizes=sizes))


def _needs_in_words(design: Design, with_base: bool) -> str:
    grid, scenario = design.grid, design.scenario
    sizes = [f"{key}={max(grid.values_of(key)):.0f}" for key in ("n_train", "n_val", "n_test") if grid.values_of(key)]
    text = f"{', '.join(sizes[:-1])} and {sizes[-1]}"
    if with_base:
        text += ", with Mixed's base sample"
    has_wrong_labels = any(kind.role is Role.VALIDATION for kind in at_work_in(grid))
    if has_wrong_labels or "binomial" in (scenario.sampling, scenario.val_sampling):
        text += " (a set with random counts may be all of one class)"
    return text


def check_vector_sizes(design: Design) -> None:
    """Refuse sets that lack a class, that are too large, or that ask a table for more items than it has."""
    grid, scenario = design.grid, design.scenario
    assert isinstance(scenario, PosteriorScenario)
    for key in ("n_val", "n_test"):
        if max(grid[key]) * len(scenario.classes) > MAX_POSTERIORS:
            raise InputError(
                f"{key}={max(grid[key])} with {len(scenario.classes)} classes passes the limit of {MAX_POSTERIORS:,} "
                "posteriors in a set. Lower it."
            )
    for cell in _labelled_cells(grid):
        counts = scenario.labelled_counts(cell)
        for key, own in counts.items():
            if not own.all():
                raise InputError(
                    f"{key}={cell[key]:g} with val_prevalence={cell['val_prevalence']} leaves class "
                    f"{scenario.classes[own.argmin()]!r} without an item. Raise {key}, or that class's share."
                )
        if isinstance(scenario, ItemScenario):
            _check_vector_supply(design, scenario, cell, counts.get("n_train", 0))


def _most_of(shares: Array, size: int, is_random: bool) -> Array:
    if not is_random:
        return class_counts(shares, size)
    return np.ceil(size * shares + _SURE * np.sqrt(size * shares * (1 - shares))).clip(max=size).astype(int)


def _check_vector_supply(design: Design, scenario: ItemScenario, cell: Cell, training: Array | int) -> None:
    assert scenario.items is not None
    classes, noise, n_test = len(scenario.classes), Distortions.of(cell).wrong_labels, max(design.grid["n_test"])
    supply, shares = np.bincount(scenario.items.labels), mean_shares(cell["val_prevalence"], classes)
    shares = shares * (1 - noise) + (1 - shares) * noise / (classes - 1)
    labelled = training + _most_of(shares, cell["n_val"], bool(noise) or scenario.val_sampling == "binomial")
    for level in design.grid["prevalence"]:
        if level == UNIFORM:  # a share passes x with the chance (1 - x)^(K - 1)
            needed = labelled + math.ceil(n_test * (1 - _RARE ** (1 / (classes - 1))))
        else:
            needed = labelled + _most_of(mean_shares(level, classes), n_test, scenario.sampling == "binomial")
        if (needed > supply).any():
            short = (needed - supply).argmax()
            sizes = ", ".join(f"{key}={cell[key]:g}" for key in ("n_train", "n_val") if key in cell)
            raise InputError(
                f"scenario.file has {supply[short]:,} items of class {scenario.classes[short]!r}, and disjoint sets "
                f"need {needed[short]:,} for {sizes} and n_test={n_test} with prevalence={level}. "
                "Lower the sizes, or give more data."
            )
