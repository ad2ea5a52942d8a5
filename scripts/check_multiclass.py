"""Print the accuracy and the coverage that docs/multiclass.md states for many classes.

    python scripts/check_multiclass.py [POSTERIORS.csv] [--bootstrap]

It takes a few minutes on two cores. --bootstrap prints the bootstrap's coverage instead, in a quarter of an hour.
"""

import argparse
import tempfile
import warnings

import simstudy

ANALYTIC = ["ACC", "PACC", "FM", "OWS"]
BOOTSTRAPPED = ["SLD bcts", "KDEy", "EDy"]
DESIGN = {"prevalence": "uniform", "n_val": 1000, "n_test": 500}


def gaussian(classes, separation):
    return {"scenario": {"kind": "gaussian", "classes": classes, "separation": separation}}


def summary_of(labels, **settings):
    entries = {label: {"_target_": f"simstudy.multiclass.{label.split()[0]}"} for label in labels}
    entries.get("SLD bcts", {}).update(calibrate="bcts")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        quiet = {"output": folder, "figures": False, "progress": False}
        return simstudy.run_study(quantifiers=entries, **quiet, **DESIGN | settings).summary.squeeze()


def print_ratios(cases):
    labels = ["PACC", "KDEy", "OWS"]
    print(f"\nMSE over that of SLD bcts\n\n| Posteriors | {' | '.join(labels)} |")
    for name, settings in cases.items():
        summary = summary_of(["SLD bcts", *labels], replications=4000, **settings)
        cells = [summary.sel(quantifier=label) for label in labels]
        print(f"| {name} |", *(f"{own.mse_ratio:.2f} ({own.mse_ratio_mcse:.2f}) |" for own in cells), flush=True)


def print_coverage(cases, labels, replications):
    print(f"\nCoverage in %, from the worst class to the best\n\n| Posteriors | {' | '.join(labels)} |")
    for name, settings in cases.items():
        coverage = (
            100 * summary_of(labels, replications=replications, intervals=0.95, theory=False, **settings).coverage
        )
        cells = [coverage.sel(quantifier=label) for label in labels]
        print(f"| {name} |", *(f"{own.min():.1f} to {own.max():.1f} |" for own in cells), flush=True)


def print_theory(cases):
    print(f"\nSimulated variance over the predicted, at equal shares\n\n| Posteriors | {' | '.join(ANALYTIC)} |")
    for name, settings in cases.items():
        summary = summary_of(ANALYTIC, replications=4000, prevalence="equal", **settings)
        ratios = summary.variance.mean("category") / summary.variance_theory.mean("category")
        print(f"| {name} |", *(f"{ratio:.2f} |" for ratio in ratios.values), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", help="labelled posteriors")
    parser.add_argument("--bootstrap", action="store_true")
    arguments = parser.parse_args()
    cases = {"Gaussian, K = 3, d = 1.45": gaussian(3, 1.45), "Gaussian, K = 10, d = 2.25": gaussian(10, 2.25)}
    if arguments.file:
        cases["The file"] = {"scenario": {"kind": "posteriors", "file": arguments.file}}
    hard = {
        "K = 3, 60 labels": gaussian(3, 1.45) | {"n_val": 60},
        "K = 10, 100 labels": gaussian(10, 2.25) | {"n_val": 100},
        "K = 3, all but hard predictions": gaussian(3, 4) | {"n_val": 150, "temperature": 0.1},
        "K = 3, validation shares 0.9, 0.08, 0.02": gaussian(3, 1.45) | {"val_prevalence": [0.9, 0.08, 0.02]},
        "K = 3, an absent class": gaussian(3, 1.45) | {"prevalence": [0, 0.3, 0.7]},
        "K = 3, population shares": gaussian(3, 1.45) | {"sampling": "binomial"},
    }
    if arguments.bootstrap:
        small = {name: settings | {"n_val": 300, "n_test": 200} for name, settings in cases.items()}
        print_coverage(small, BOOTSTRAPPED, 300)
    else:
        print_ratios(cases)
        print_coverage(cases | hard, ANALYTIC, 4000)
        print_theory(cases)
