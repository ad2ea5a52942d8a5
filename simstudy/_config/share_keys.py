"""The vectors of shares in a study of many classes, and whether its sizes and its data can supply them."""

import math
from typing import Any

import numpy as np

from simstudy._design.design import Design
from simstudy._design.factors import Cell
from simstudy._design.share_levels import EQUAL, UNIFORM, listed_levels, mean_shares, share_level
from simstudy._scenarios.dealt_posteriors import MulticlassClassifierScenario
from simstudy._scenarios.items import ItemScenario
from simstudy._scenarios.posterior_draws import PosteriorScenario
from simstudy._utils.errors import InputError
from simstudy._utils.rounding import class_counts
from simstudy._utils.types import Array
from simstudy.multiclass._checks import MAX_POSTERIORS
from simstudy.multiclass._share_vectors import as_shares

BINARY_SHARES = {"prevalence": [0.1, 0.3, 0.5, 0.7, 0.9], "val_prevalence": 0.5}  # the defaults
_NAMES = {"prevalence": (UNIFORM, EQUAL), "val_prevalence": (EQUAL,)}  # the first is the default
_SURE = 4  # standard deviations of a random count
_RARE = 0.01  # the chance with which uniform shares may ask for more test items than a class has left


def is_of_vectors(prevalence: Any) -> bool:
    """A plain list of numbers is no sign, as a binary study takes that too."""
    levels = prevalence if isinstance(prevalence, list) else [prevalence]
    return any(isinstance(level, list) or level in (UNIFORM, EQUAL) for level in levels)


def classes_in(given: Any) -> int | None:
    """Return the length of the first vector, if there is one."""
    return next((len(level) for level in listed_levels(given) if isinstance(level, list)), None)


def share_levels(key: str, given: Any, classes: int) -> tuple[str, ...]:
    if given is None:
        return _NAMES[key][:1]
    levels = []
    for level in listed_levels(given):
        if isinstance(level, list):
            as_shares(key, level, classes)
        elif level not in _NAMES[key]:
            raise InputError(
                f"{key}={level!r:.60} is not allowed with {classes} classes. "
                f"Give {' or '.join(_NAMES[key])}, or a list with a share for each class."
            )
        if share_level(level) in levels:
            raise InputError(f"{key} repeats {share_level(level)}. Give each vector once.")
        levels.append(share_level(level))
    return tuple(sorted(levels))


def check_sizes(design: Design) -> None:
    """Refuse sets that lack a class, that are too large, or that ask a table for more items than it has."""
    grid, scenario = design.grid, design.scenario
    assert isinstance(scenario, PosteriorScenario)
    for key in ("n_val", "n_test"):
        if max(grid[key]) * len(scenario.classes) > MAX_POSTERIORS:
            raise InputError(
                f"{key}={max(grid[key])} with {len(scenario.classes)} classes passes the limit of {MAX_POSTERIORS:,} "
                "posteriors in a set. Lower it."
            )
    for cell in grid.cells_over(grid.dimensions_of(["n_train", "n_val", "val_prevalence", "label_noise"])):
        counts = {"n_val": scenario.validation_counts(cell)}
        if isinstance(scenario, MulticlassClassifierScenario):
            counts["n_train"] = scenario.training_counts(cell)
        for key, own in counts.items():
            if not own.all():
                raise InputError(
                    f"{key}={cell[key]:g} with val_prevalence={cell['val_prevalence']} leaves class "
                    f"{scenario.classes[own.argmin()]!r} without an item. Raise {key}, or that class's share."
                )
        if isinstance(scenario, ItemScenario):
            _check_supply(design, scenario, cell, counts.get("n_train", 0))


def _most_of(shares: Array, size: int, is_random: bool) -> Array:
    if not is_random:
        return class_counts(shares, size)
    return np.ceil(size * shares + _SURE * np.sqrt(size * shares * (1 - shares))).clip(max=size).astype(int)


def _check_supply(design: Design, scenario: ItemScenario, cell: Cell, training: Array | int) -> None:
    assert scenario.items is not None
    classes, noise, n_test = len(scenario.classes), cell.get("label_noise", 0), max(design.grid["n_test"])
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
