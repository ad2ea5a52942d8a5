"""The limits on size. Each is a constant of the source whose name starts with MAX_, and each of those is listed."""

import re
from importlib import import_module
from pathlib import Path

import simstudy

LIMITS = {
    "_config.design_keys.MAX_CELLS": "Cells in a folder",
    "_config.design_keys.MAX_SUMMARY_ROWS": "Cells × quantifiers, and × classes if there are many",
    "_config.design_keys.MAX_ESTIMATES": "Estimates in a folder, at 9 bytes each, counting each of many classes",
    "_schema.study_keys.MAX_REPLICATIONS": "Replications",
    "_schema.keys.MAX_SAMPLE": "`n_test`, `n_val` and `n_train`",
    "_design.distortions.MAX_DRIFT": "Drift in either direction, beyond which most families' tails cannot be computed",
    "_design.distortions.MAX_TEMPERATURE": "`temperature`, and one over it",
    "_scenarios.family_keys.MAX_DISTRIBUTIONS": "Distributions of one class in a grid",
    "_schema.quantifier_keys.MAX_QUANTIFIERS": "Quantifiers in a set, counting each variant",
    "_schema.quantifier_keys.MAX_LABEL_LENGTH": "Characters in a quantifier's label",
    "quantifiers._tuning.MAX_SETTINGS": "Combinations that one quantifier or classifier is tuned over",
    "quantifiers._tuning.MAX_SIMULATED_SIZE": "`n_test` of `Tuned`",
    "quantifiers._sweep.MAX_THRESHOLDS": "Evenly spaced thresholds of a `Sweep`",
    "_config.measure_keys.MAX_MEASURES": "Losses of your own",
    "multiclass._checks.MAX_CLASSES": "Classes",
    "multiclass._checks.MAX_POSTERIORS": "Items × classes in one set",
    "multiclass._distributions.MAX_PAIR_TERMS": "Pairs of items × classes, in one estimate of KDEy or EDy",
    "_scenarios.gaussian.MAX_SEPARATION": "`scenario.separation`",
    "_scenarios.benchmark_keys.MAX_NAMES": "Datasets, or classifiers, in a benchmark",
    "_scenarios.benchmark_keys.MAX_TEST_SETS": "`scenario.test_sets`, which also count as cells",
    "_scenarios.benchmark_keys.MAX_HELD_SHARES": "Estimates of one dataset and classifier × the most classes of any",
    "_cli.runs.MAX_RUNS": "Runs in a `--multirun`",
    "_schema.study_keys.MAX_PARTS": "`parts`",
    "_io.table_files.MAX_BYTES": "Bytes in a file, packed or unpacked",
    "_io.feature_files.MAX_VALUES": "Values in a table of features",
    "quantifiers._common.inputs.MAX_SCORES": "Scores in a call or a file; a file's counts × classes if there are many",
    "_io.groups.MAX_GROUPS": "Groups in `quantify`",
    "_workflows.plan_request.MAX_CELLS": "Cells in a plan",
    "_workflows.plan_request.MAX_ESTIMATES": "A plan's cells × quantifiers × replications, and × classes if many",
    "_config.figure_options.MAX_PANELS": "Facets in a figure",
    "figures._surfaces.MAX_ALL_PANELS": "Panels in a figure; past this, the figure is named and left out",
    "_config.figure_options.MAX_TEXT_LENGTH": "Characters in one of `figures.labels`",
    "figures._tables.MAX_COLUMNS": "Columns in a table",
    "figures._report.explorer.MAX_NUMBERS": "Numbers in the report's explorer; past this, it shows less and says so",
    "_results.notebook.MAX_ROWS": "Rows from `study.to_frame()`",
    "_results.draws.MAX_EXPORTED_SCORES": "Scores from `study.export_draws()`, counting each of many classes",
}


def declared() -> set[str]:
    package = Path(simstudy.__file__).parent
    return {
        ".".join([*path.relative_to(package).with_suffix("").parts, name])
        for path in package.rglob("*.py")
        for name in re.findall(r"(?m)^(MAX_\w+) =", path.read_text(encoding="utf-8"))
    }


def rows() -> list[list[str]]:
    assert declared() == LIMITS.keys(), f"Correct the list of limits: {declared() ^ LIMITS.keys()}"
    found = [["What", "At most"]]
    for place, text in LIMITS.items():
        module, _, name = place.rpartition(".")
        found.append([text, f"{getattr(import_module(f'simstudy.{module}'), name):,.0f}"])
    return found
