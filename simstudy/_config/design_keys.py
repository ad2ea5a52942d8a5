"""The keys that decide a study's numbers, and the limits on them."""

import itertools
from typing import Any

from simstudy._config.distortion_keys import read_distortions
from simstudy._config.factor_keys import Check, Factors, sample_size
from simstudy._config.kept_data import KeptData
from simstudy._config.keys import decoded
from simstudy._config.multiclass_keys import check_multiclass, has_many_classes, read_multiclass_scenario
from simstudy._config.quantifier_keys import read_quantifiers
from simstudy._config.scenario_keys import read_scenario, suited_to_scenario
from simstudy._config.share_keys import BINARY_SHARES, share_levels
from simstudy._config.study_keys import StudyKeys
from simstudy._design.design import Design
from simstudy._design.share_levels import UNIFORM
from simstudy._utils.errors import InputError, share, whole_number
from simstudy._utils.rounding import positives, tidy

MAX_CELLS = 1_000_000
MAX_SUMMARY_ROWS = 5_000_000  # cells times quantifiers
MAX_ESTIMATES = 50_000_000_000
MAX_REPLICATIONS = 100_000_000


def _prevalence(key: str, value: Any) -> float:
    return tidy(share(key, value, ends=True))


_FACTOR_CHECKS: dict[str, Check] = {
    "prevalence": _prevalence,
    "n_test": sample_size,
    "n_val": sample_size,
    "val_prevalence": _prevalence,
}


def read_design(config: StudyKeys, kept: KeptData) -> tuple[Design, list[str]]:
    """Return the design, and notes, such as on the labels that were left out because its data do not suit them."""
    factors, many_classes = Factors(), has_many_classes(config, kept)
    for name, check in _FACTOR_CHECKS.items():
        if many_classes and name in BINARY_SHARES:
            factors.add_shares(name, (UNIFORM,))  # this keeps its place until the classes are known
        else:
            given = getattr(config, name)
            factors.add(name, name, BINARY_SHARES.get(name) if given is None else given, check, can_tie=False)
    scenario = (read_multiclass_scenario if many_classes else read_scenario)(config, kept, factors)
    for name in BINARY_SHARES if many_classes else ():
        factors.add_shares(name, share_levels(name, getattr(config, name), len(scenario.classes)))
    read_distortions(config, factors)
    grid = factors.grid(scenario.role_of)
    design = Design(
        grid,
        scenario,
        read_quantifiers(config.quantifiers, [*grid, *grid.ties], many_classes),
        whole_number("replications", decoded(config.replications), 1, MAX_REPLICATIONS),
        whole_number("seed", decoded(config.seed), 0, 2**63 - 1),
        _interval_level(decoded(config.intervals)),
    )
    check_size(design)
    if many_classes:
        check_multiclass(design)
        return design, []
    _check_validation(design)
    return suited_to_scenario(design)


def _interval_level(given: Any) -> float | None:
    if given is None or given is False:
        return None
    return 0.95 if given is True else share("intervals", given)


def check_size(design: Design) -> None:
    grid = design.grid
    rows = design.shares_per_replication
    row = "cells times quantifiers" + " times classes" * len(design.estimate_shape)
    for count, what, limit in (
        (grid.size, "cells", MAX_CELLS),
        (rows, row, MAX_SUMMARY_ROWS),
        (rows * design.replications, f"estimates ({row} times replications)", MAX_ESTIMATES),
    ):
        if count > limit:
            lengths = " x ".join(f"{len(grid[name])} {name}" for name in grid.varying())
            raise InputError(
                f"The grid ({lengths or '1 cell'}) has {count:,} {what}; the limit is {limit:,}. "
                "Shorten a list, or split the study."
            )


def _check_validation(design: Design) -> None:
    """Refuse a validation set that can never hold both classes."""
    counts_vary = design.scenario.val_sampling == "binomial" or design.scenario.truth_varies
    for n_val, prevalence in itertools.product(design.grid["n_val"], design.grid["val_prevalence"]):
        has_both = n_val > 1 and 0 < prevalence < 1 if counts_vary else 0 < positives(prevalence, n_val) < n_val
        if not has_both:
            raise InputError(
                f"n_val={n_val} with val_prevalence={prevalence:g} leaves a class of the validation set empty. "
                "Raise n_val, or move val_prevalence towards 0.5."
            )
