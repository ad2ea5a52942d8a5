"""Print the accuracy of the estimates and of the theory that docs/validation.md states for many classes.

    python scripts/check_multiclass.py [POSTERIORS.csv]

It takes a few minutes on two cores.
"""

import argparse
import tempfile
import warnings

import simstudy

LINEAR = ["ACC", "PACC", "FM", "OWS"]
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
        summary = summary_of(["SLD bcts", *labels], baseline="SLD bcts", replications=4000, **settings)
        cells = [summary.sel(quantifier=label) for label in labels]
        print(f"| {name} |", *(f"{own.mse_ratio:.2f} ({own.mse_ratio_mcse:.2f}) |" for own in cells), flush=True)


def print_theory(cases):
    print(f"\nSimulated variance over the predicted, at equal shares\n\n| Posteriors | {' | '.join(LINEAR)} |")
    for name, settings in cases.items():
        summary = summary_of(LINEAR, replications=4000, prevalence="equal", **settings)
        ratios = summary.variance.mean("category") / summary.variance_theory.mean("category")
        print(f"| {name} |", *(f"{ratio:.2f} |" for ratio in ratios.values), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", help="labelled posteriors")
    arguments = parser.parse_args()
    cases = {"Gaussian, K = 3, d = 1.45": gaussian(3, 1.45), "Gaussian, K = 10, d = 2.25": gaussian(10, 2.25)}
    if arguments.file:
        cases["The file"] = {"scenario": {"kind": "posteriors", "file": arguments.file}}
    print_ratios(cases)
    print_theory(cases)
