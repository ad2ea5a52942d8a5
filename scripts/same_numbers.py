"""Show that a change moves no number: run every built-in experiment at reduced size before and after it, and compare.

PYTHONPATH=OLD_CHECKOUT python scripts/same_numbers.py run before
python scripts/same_numbers.py run after
python scripts/same_numbers.py compare before after
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import simstudy

ROOT = Path(__file__).parents[1]
REPLICATIONS = 12
TOLERANCE = 1e-9
SMALL = {"n_test": 60, "n_val": 150, "intervals": 0.9}
THREE_CLASSES = {"_target_": "sklearn.datasets.make_classification", "n_samples": 3000, "random_state": 0}
THREE_CLASSES |= {"n_classes": 3, "n_informative": 5}
# What the experiments leave out, by name: an experiment and the changes to it.
FURTHER: dict[str, tuple[str | None, dict[str, Any]]] = {
    "all intervals": (None, SMALL | {"quantifiers": "all", "prevalence": [0.1, 0.6]}),
    "random counts": (None, SMALL | {"sampling": "binomial", "val_sampling": "binomial", "label_noise": [0, 0.1]}),
    "control variates": ("smoke", {"control_variates": True, "replications": 400}),
    "classifier intervals": ("retraining", SMALL | {"label_noise": [0, 0.1], "temperature": [1, 2], "replications": 4}),
    "class intervals": ("multiclass", SMALL | {"label_noise": [0, 0.1], "sampling": "binomial"}),
    "class classifier": (None, SMALL | {"scenario": "classifier", "quantifiers": "multiclass", "replications": 4}),
}
FURTHER["class classifier"][1]["scenario.file"] = THREE_CLASSES


def studies() -> Iterator[tuple[str, str | None, dict[str, Any]]]:
    for path in sorted((ROOT / "conf" / "experiment").glob("*.yaml")):
        scores = {"family.file": str(ROOT / "tests" / "cases" / "val.csv")} if path.stem == "my_scores" else {}
        yield path.stem, path.stem, scores
    for name, (experiment, changes) in FURTHER.items():
        yield name, experiment, changes


def run(folder: Path) -> None:
    print("Running", Path(simstudy.__file__).parent)
    for name, experiment, changes in studies():
        settings = {"replications": REPLICATIONS, "figures": False, "progress": False} | changes
        simstudy.run_study(experiment, output=str(folder / name), **settings)
        print(name, flush=True)


def largest_difference(first: xr.Dataset, second: xr.Dataset) -> float:
    """It is infinite if the two differ in their names, their labels, or in where they are NaN."""
    if set(first.variables) != set(second.variables):
        return np.inf
    largest = 0.0
    for name, before in first.variables.items():
        after = second.variables[name]
        if (before.dims, before.shape) != (after.dims, after.shape):
            return np.inf
        if before.dtype.kind != "f":
            largest = largest if before.equals(after) else np.inf
            continue
        a, b = before.values, after.values
        differ = (a != b) & ~(np.isnan(a) & np.isnan(b))
        differences = np.abs(a[differ] - b[differ]) / np.maximum(np.abs(a[differ]), 1)
        largest = max(largest, np.nan_to_num(differences, nan=np.inf).max(initial=0))
    return largest


def compare(before: Path, after: Path) -> bool:
    """Read the files themselves, as `open_study` would compute the old summaries anew."""
    print("| Study | Estimates and intervals | Summary |\n|---|---|---|")
    largest = 0.0
    for name, _, _ in studies():
        cubes = largest_difference(*(xr.open_zarr(own / name / "estimates.zarr") for own in (before, after)))
        summaries = largest_difference(*(xr.load_dataset(own / name / "summary.nc") for own in (before, after)))
        print(f"| {name} | {cubes:.1g} | {summaries:.1g} |")
        largest = max(largest, cubes, summaries)
    return largest <= TOLERANCE


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("run").add_argument("folder", type=Path)
    commands.add_parser("compare").add_argument("folders", type=Path, nargs=2)
    arguments = parser.parse_args()
    if arguments.command == "run":
        run(arguments.folder)
    elif not compare(*arguments.folders):
        sys.exit(f"Some numbers differ by more than {TOLERANCE:g}.")
