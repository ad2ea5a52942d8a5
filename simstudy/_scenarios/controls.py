"""Control variates: functions of the uniform numbers behind a replication's scores.

They are uncorrelated, with mean 0 and variance 1, exactly and whatever the family. Each sample gives the sums of four
Legendre polynomials over its numbers, and each count that is random gives its standard score.

Mislabelled items count as samples of their own, and Mixed's base sample gives no controls. Disjoint sets from a file
follow the uniform numbers less closely than draws with replacement do, and so gain less.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simstudy._design.distortions import Distortions, distortion_names
from simstudy._design.factors import Cell, Role
from simstudy._design.scenario import Scenario
from simstudy._scenarios.streams import uniforms, validation_labels
from simstudy._utils.jit import inline, kernel
from simstudy._utils.rounding import positives
from simstudy._utils.sequences import cut
from simstudy._utils.types import Array

DEGREES = 4
_NUMBERS_AT_A_TIME = 1 << 18
_SCALE = 2.0**38  # polynomials are summed as whole numbers, so that no cell's sum depends on how others cut it up


class Controls(NamedTuple):
    """Both by cells, controls and replications."""

    values: Array
    present: Array  # False, with a value of 0, where a sample is empty or a count cannot vary


def controls_of(scenario: Scenario, seed: int, cells: Sequence[Cell], replications: range) -> Controls:
    """Follow `ScoreSampler`, so that each number is counted with the sample that it gave a score to.

    If the two parted, the controls would remove less noise, but still add no bias.
    """
    largest = max(max(cell["n_test"], cell["n_val"]) for cell in cells)
    parts = [
        _of_cells(scenario, seed, cells, stretch)
        for stretch in cut(replications, math.ceil(_NUMBERS_AT_A_TIME / largest))
    ]
    values = np.concatenate(parts, axis=-1)
    present = ~np.isnan(values)
    return Controls(np.where(present, values, 0.0), present)


def _of_cells(scenario: Scenario, seed: int, cells: Sequence[Cell], replications: range) -> Array:
    """Return NaN for the controls that are absent."""
    shares: dict[int, list[float]] = {}
    for size, share in sorted({(cell["n_test"], cell["prevalence"]) for cell in cells}):
        shares.setdefault(size, []).append(share)
    tests = {
        size: dict(zip(own, _of_test_sets(scenario, seed, size, own, replications), strict=True))
        for size, own in shares.items()
    }
    validations: dict[tuple[int, float, float], Array] = {}
    found = []
    for cell in cells:
        key = cell["n_val"], cell["val_prevalence"], Distortions.of(cell).wrong_labels
        if key not in validations:
            validations[key] = _of_validation(scenario, seed, cell, replications)
        found.append(np.concatenate([tests[cell["n_test"]][cell["prevalence"]], validations[key]]))
    return np.array(found)


def _of_test_sets(scenario: Scenario, seed: int, size: int, shares: list[float], replications: range) -> list[Array]:
    """The rising shares cut the places into groups. A set's positives are the groups below its share."""
    numbers = uniforms(seed, "test", size, replications)
    if scenario.sampling == "binomial":
        groups = np.searchsorted(shares, uniforms(seed, "test labels", size, replications), "right")
    else:
        groups = np.searchsorted([positives(share, size) for share in shares], np.arange(size), "right")[None]
    sums = _polynomial_sums(numbers, groups, len(shares) + 1)
    below = sums.cumsum(axis=0)
    above = sums[::-1].cumsum(axis=0)[::-1]
    found = []
    for share, pos, neg in zip(shares, below[:-1], above[1:], strict=True):
        own = [_of_sample(pos), _of_sample(neg)]
        if scenario.sampling == "binomial":
            own.append(_of_count(pos[0], size, share))
        found.append(np.concatenate(own))
    return found


def _of_validation(scenario: Scenario, seed: int, cell: Cell, replications: range) -> Array:
    size, share = cell["n_val"], cell["val_prevalence"]
    n_pos = positives(share, size)
    numbers = np.hstack([uniforms(seed, "pos", n_pos, replications), uniforms(seed, "neg", size - n_pos, replications)])
    labels = validation_labels(seed, cell, scenario.val_sampling, replications)
    labelled_positive = np.arange(size) < labels.counts[:, None]
    mislabelled = labelled_positive != labels.from_positives
    groups = 2 * mislabelled + labelled_positive
    neg, pos, wrong_neg, wrong_pos = _polynomial_sums(numbers, groups, 4)
    found = [_of_sample(pos), _of_sample(neg)]
    if scenario.val_sampling == "binomial":
        found.append(_of_count(labels.counts, size, share))
    if cell.keys() & distortion_names(Role.VALIDATION):  # even at 0, so that all cells have as many controls
        noise = Distortions.of(cell).wrong_labels
        found += [_of_sample(wrong_pos), _of_count(wrong_pos[0], labels.counts, noise)]
        found += [_of_sample(wrong_neg), _of_count(wrong_neg[0], size - labels.counts, noise)]
    return np.concatenate(found)


@np.errstate(invalid="ignore")
def _of_sample(sums: Array) -> Array:
    degrees = np.arange(1, DEGREES + 1)[:, None]
    return np.sqrt(2 * degrees + 1) * (sums[1:] / _SCALE) / np.sqrt(sums[0])


@np.errstate(invalid="ignore")
def _of_count(counts: Array, trials: Array | int, chance: float) -> Array:
    return ((counts - trials * chance) / np.sqrt(trials * chance * (1 - chance)))[None]


@inline
def _legendre(number: float) -> tuple[float, float, float, float]:
    x = 2 * number - 1
    square = x * x
    return x, 1.5 * square - 0.5, (2.5 * square - 1.5) * x, (4.375 * square - 3.75) * square + 0.375


@kernel
def _polynomial_sums(numbers: Array, groups: Array, group_count: int) -> Array:
    """Return the sums by group, degree and replication. Degree 0 counts. `groups` may have one row for all."""
    rows, size = numbers.shape
    sums = np.zeros((group_count, DEGREES + 1, rows), np.int64)
    own = np.empty((group_count, DEGREES + 1), np.int64)
    for row in range(rows):
        own[:] = 0
        group_of = groups[row % len(groups)]
        for place in range(size):
            group = np.uint64(group_of[place])
            first, second, third, fourth = _legendre(numbers[row, place])
            own[group, 0] += 1
            own[group, 1] += np.int64(first * _SCALE)
            own[group, 2] += np.int64(second * _SCALE)
            own[group, 3] += np.int64(third * _SCALE)
            own[group, 4] += np.int64(fourth * _SCALE)
        for k in range(group_count):
            for degree in range(DEGREES + 1):
                sums[k, degree, row] = own[k, degree]
    return sums
