"""From a study's checked keys to its design, and the limits on that."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from simstudy._config.measure_keys import read_measures
from simstudy._config.reserved_names import check_name, check_varied_options
from simstudy._design.design import Design
from simstudy._design.distortions import DISTORTIONS
from simstudy._design.factors import CATEGORY
from simstudy._design.scenario import Scenario
from simstudy._design.share_levels import EQUAL, UNIFORM, listed_levels, share_level
from simstudy._design.specs import check_class_options
from simstudy._scenarios.kinds import SCENARIOS
from simstudy._scenarios.own_function import FunctionKeys
from simstudy._scenarios.sample_sizes import check_binary_sizes, check_vector_sizes
from simstudy._schema.factor_keys import Factor, grid_of, read_factor
from simstudy._schema.keys import as_list, number
from simstudy._schema.quantifier_keys import read_quantifiers
from simstudy._schema.scenario_keys import ScenarioKeys, Suited, refuse_distortions
from simstudy._schema.study_keys import BINARY_SHARES, StudyConfig
from simstudy._utils.errors import InputError, one_of
from simstudy.multiclass._checks import as_shares

MAX_CELLS = 1_000_000
MAX_SUMMARY_ROWS = 5_000_000  # cells times quantifiers
MAX_ESTIMATES = 50_000_000_000
_Prevalence = Annotated[float, number("a number in [0, 1]", ge=0, le=1)]
_NAMED_VECTORS = {"prevalence": (UNIFORM, EQUAL), "val_prevalence": (EQUAL,)}  # the first is the default


def schema_of(scenario: Any) -> type[ScenarioKeys]:
    """Choose the schema of a `scenario` block."""
    block = scenario if isinstance(scenario, dict) else {}
    if "_target_" in block:
        return FunctionKeys
    by_kind = {keys.builds[0].name: keys for keys in SCENARIOS if keys is not FunctionKeys}
    implied = "benchmark" if "datasets" in block else "scores"
    return by_kind[one_of("scenario.kind", block.get("kind", implied), by_kind)]


def read_scenario(study: StudyConfig) -> ScenarioKeys:
    schema = schema_of(study.scenario)
    if schema.block != "family" and study.family is not None:
        raise InputError("family belongs to scenario=scores, and this study has another. Remove family and its keys.")
    keys = schema.of(study)
    for name in keys.chosen_names():
        check_name(f"{keys.block}.{name}", name, keys.also_reserved)
    return keys


def read_design(
    study: StudyConfig, keys: ScenarioKeys, copy: Scenario | None = None, takes_estimates: bool = True
) -> Suited:
    """Build the design. `copy` is a stored scenario, whose data are to stand in for the file that the keys name."""
    scenario = replace(keys.scenario(study, copy), val_sampling=study.val_sampling)
    factors = _sample_factors(study, keys, len(scenario.classes)) | keys.factors() | study.distortions
    quantifiers = read_quantifiers(study.quantifiers, scenario.library, takes_estimates)
    grid = grid_of(factors, scenario.role_of)
    design = Design(grid, scenario, quantifiers, study.replications, study.seed, study.intervals, study.timing)
    design = replace(design, measures=read_measures(study.measures, design))
    check_varied_options(design.variants.values(), factors)
    check_size(design)
    if keys.draws_validation:
        (_check_many_classes if scenario.classes else check_binary_sizes)(design)
    return keys.suited(design)


def _sample_factors(study: StudyConfig, keys: ScenarioKeys, classes: int) -> dict[str, Factor]:
    if not keys.draws_validation:
        given = UNIFORM if study.prevalence is None else study.prevalence
        return {"prevalence": _positives_shares(keys, "prevalence", given), "n_test": study.n_test}
    read_shares = partial(_share_vectors, classes) if classes else partial(_positives_shares, keys)
    return {
        "prevalence": read_shares("prevalence", study.prevalence),
        "n_test": study.n_test,
        "n_val": study.n_val,
        "val_prevalence": read_shares("val_prevalence", study.val_prevalence),
    }


def _positives_shares(keys: ScenarioKeys, key: str, given: Any) -> Factor:
    if key == "prevalence" and keys.draws_uniform_shares and UNIFORM in as_list(given):
        if as_list(given) != [UNIFORM]:
            raise InputError("With two classes, prevalence=uniform cannot be in a list. Give it, or a list of numbers.")
        return Factor(key, (UNIFORM,))
    return read_factor(key, BINARY_SHARES[key] if given is None else given, _Prevalence, can_tie=False)


def _share_vectors(classes: int, key: str, given: Any) -> Factor:
    levels, names = [], _NAMED_VECTORS[key]
    for level in listed_levels(names[0] if given is None else given):
        if isinstance(level, list):
            as_shares(key, level, classes)
        elif level not in names:
            raise InputError(
                f"{key}={level!r:.60} is not allowed with {classes} classes. "
                f"Give {' or '.join(names)}, or a list with a share for each class."
            )
        if share_level(level) in levels:
            raise InputError(f"{key} repeats {share_level(level)}. Give each vector once.")
        levels.append(share_level(level))
    return Factor(key, tuple(sorted(levels)))


def check_size(design: Design) -> None:
    grid = design.grid
    shares = design.shares_per_replication
    row = "cells times quantifiers" + " times classes" * len(design.estimate_shape)
    for count, what, limit in (
        (grid.size, "cells", MAX_CELLS),
        (shares // design.test_sets, row, MAX_SUMMARY_ROWS),
        (shares * design.replications, f"estimates ({row} times replications)", MAX_ESTIMATES),
    ):
        if count > limit:
            lengths = " x ".join(f"{len(grid[name])} {name}" for name in grid.varying())
            raise InputError(
                f"The grid ({lengths or '1 cell'}) has {count:,} {what}; the limit is {limit:,}. "
                "Shorten a list, or split the study."
            )


def _check_many_classes(design: Design) -> None:
    grid, classes = design.grid, len(design.scenario.classes)
    if CATEGORY in (*grid, *grid.ties, *(name for own in design.variants.values() for name in own.values)):
        raise InputError(f"The name {CATEGORY!r} is that of the classes' dimension. Rename your key or option.")
    binary_only = [name for name, kind in DISTORTIONS.items() if kind.sentence_for_many is None]
    refuse_distortions(grid, binary_only, "to a study of many classes. Remove it.")
    runners = {label: design.runner(label) for label in design.quantifiers}
    check_class_options(runners, classes)
    check_vector_sizes(design)
    n_val, n_test = max(grid["n_val"]), max(grid["n_test"])
    for label, runner in runners.items():
        try:
            runner.check_sizes(n_val, n_test, classes)
        except InputError as error:
            raise InputError(f"quantifiers.{label}: with n_val={n_val} and n_test={n_test}, {error}") from None
