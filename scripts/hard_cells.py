"""Print the manual's table of 95% intervals: on piled, tied and heavy-tailed scores, and with few or unbalanced labels.

    python scripts/hard_cells.py {analytic,inverted,classes} [FILE ...]

The files are added as families: labelled scores or, for `classes`, labelled posteriors. Each kind takes some ten
minutes on two cores. The intervals were designed on the "tuned" cells. A missing interval counts as a miss. Cells in
which most estimates are undefined are left out, as PACC's are outside [0, 1].
"""

import argparse
import itertools
import tempfile

import numpy as np
import pandas as pd
from scipy import stats

import simstudy
from simstudy import multiclass, quantifiers
from simstudy.families import Beta, Empirical, LogitNormal, Normal


def grades(values, counts):
    return Empirical(np.repeat(values, counts))


def rounded(family, decimals):
    return Empirical(family.ppf((np.arange(20_000) + 0.5) / 20_000).round(decimals))


FIVE = [0, 0.25, 0.5, 0.75, 1]
FAMILIES = {
    "tuned": {
        "logit-normal 4": (LogitNormal(4, 2), LogitNormal(-4, 2)),
        "logit-normal 5.41": (LogitNormal(5.41, 3.29), LogitNormal(-5.41, 3.29)),
        "piled beta": (Beta(1, 0.2), Beta(0.2, 1)),
        "normal": (Normal(2.55, 1), Normal(-1.55, 1)),
        "log-normal": (stats.lognorm(1, scale=5), stats.lognorm(1)),
        "Cauchy": (stats.cauchy(3), stats.cauchy(0)),
        "hard predictions": (grades([0, 1], [5, 95]), grades([0, 1], [97, 3])),
    },
    "untuned": {
        "five grades": (grades(FIVE, [3, 7, 15, 30, 45]), grades(FIVE, [50, 27, 13, 7, 3])),
        "rounded": (rounded(LogitNormal(1.5, 2), 1), rounded(LogitNormal(-3, 1.5), 1)),
        "one-sided beta": (Beta(2, 0.7), Beta(0.1, 4)),
        "Laplace": (stats.laplace(2), stats.laplace(-1)),
        "Weibull": (stats.weibull_min(0.6, scale=6), stats.weibull_min(0.6, scale=0.2)),
        "Gumbel": (stats.gumbel_l(3, 1.5), stats.gumbel_r(-1, 0.7)),
    },
}


class RootMean(quantifiers.Quantifier):
    """A biased plug-in, which ignores the labels."""

    def estimate_batch(self, val_pos, val_neg, test):
        return np.sqrt(0.5 + np.arctan(test).mean(axis=1) / np.pi)


class GapWeighted(quantifiers.WeightedSweep):
    def weights(self, curve):
        return curve.gap**2


def named(package, names):
    return {name: getattr(package, name)() for name in names.split()}


SETS = {
    "analytic": named(quantifiers, "OWS TAC FM PACC EDy SCS CS CC Calibration Mixed PCC SLD ML KDEy DyS HDy")
    | {"PACC isotonic": quantifiers.PACC(calibrate="isotonic")}
    | {"SCS steps": quantifiers.SCS(rates="empirical", counts="empirical"), "A weighted sweep": GapWeighted()},
    "inverted": named(quantifiers, "OWS MS MS2 MSAll TX TMAX T50 SORD FMM") | {"A biased plug-in": RootMean()},
    "classes": named(multiclass, "OWS ACC FM PACC CC PCC SLD KDEy EDy")
    | {"SLD bcts": multiclass.SLD(calibrate="bcts"), "OneVsRest(MS)": multiclass.OneVsRest(quantifiers.MS())},
}
REPLICATIONS = {"analytic": 2000, "inverted": 300, "classes": 1000}
PREVALENCES = [0.01, 0.3, 0.9]
VALIDATION_SETS = [(40, 0.5), (200, 0.1), (1000, 0.5)]


def as_population(pos, neg):
    """Scores stand for a known distribution here, so they are drawn with replacement."""
    return {"pos": pos, "neg": neg} | ({"replace": True} if isinstance(pos, Empirical) else {})


def file_classes(path):
    frame = pd.read_csv(path)
    return tuple(Empirical(frame.score[frame.label == label]) for label in (1, 0))


def binary_studies(files, kind):
    """Yield each study's group, name and settings. An inverted interval is slow, so its prevalences take turns."""
    groups = FAMILIES | {"tuned": FAMILIES["tuned"] | {file: file_classes(file) for file in files}}
    samples = list(itertools.product(enumerate(["fixed", "binomial"]), enumerate(VALIDATION_SETS)))
    for group, families in groups.items():
        for number, (name, classes) in enumerate(families.items()):
            for (row, sampling), (column, (n_val, share)) in samples:
                in_turn = PREVALENCES[(number + row + column) % len(PREVALENCES)]
                settings = {
                    "family": as_population(*classes),
                    "prevalence": in_turn if kind == "inverted" else PREVALENCES,
                    "sampling": sampling,
                    "n_val": n_val,
                    "val_prevalence": share,
                }
                yield group, f"{name}, {sampling}", settings


def gaussian(classes, separation, **settings):
    scenario = {"kind": "gaussian", "classes": classes, "separation": separation}
    return {"scenario": scenario, "prevalence": "uniform", "n_val": 1000} | settings


def class_studies(files):
    """With unbalanced labels, the test set also has their shares reversed, so that its largest class has fewest."""
    for classes, unbalanced in [(3, [0.9, 0.08, 0.02]), (10, [0.82] + [0.02] * 9)]:
        settings = gaussian(classes, 1.5, temperature=[0.5, 1, 2])
        yield "tuned", f"{classes} balanced", settings
        shares = {"val_prevalence": unbalanced, "prevalence": ["uniform", unbalanced[::-1]]}
        yield "tuned", f"{classes} unbalanced", settings | shares
    yield "untuned", "60 labels", gaussian(3, 1.45, n_val=60)
    yield "untuned", "10 classes, 100 labels", gaussian(10, 2.25, n_val=100)
    yield "untuned", "all but hard predictions", gaussian(3, 4, n_val=150, temperature=0.1)
    yield "untuned", "hard and often wrong", gaussian(5, 1.5, n_val=150, temperature=0.02)
    yield "untuned", "an absent class", gaussian(3, 1.45, prevalence=[0, 0.3, 0.7])
    yield "untuned", "population shares", gaussian(3, 1.45, sampling="binomial")
    for file in files:
        yield "untuned", file, {"scenario": {"kind": "posteriors", "file": file}, "n_val": [120, 1000]}


def cells_of(settings, kind):
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"theory": False, "figures": False, "progress": False, "output": folder}
        summary = simstudy.run_study(
            quantifiers=SETS[kind], n_test=500, replications=REPLICATIONS[kind], intervals=0.95, **settings, **quiet
        ).summary
    cells = summary[["coverage", "width", "n_ok"]]
    cells["of_ows"] = cells.width.sel(quantifier="OWS", drop=True)
    return cells.to_dataframe().reset_index().assign(defined=lambda rows: rows.n_ok / REPLICATIONS[kind])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=SETS)
    parser.add_argument("files", nargs="*")
    arguments = parser.parse_args()
    kind, files = arguments.kind, arguments.files
    studies = class_studies(files) if kind == "classes" else binary_studies(files, kind)
    cells = pd.concat([cells_of(own, kind).assign(group=group, study=name) for group, name, own in studies])
    cells = cells[cells.defined >= 0.5]
    print("| Method | Cells | Least coverage: tuned | Untuned | Mean coverage | Mean width | Over that of OWS |")
    for label, own in cells.groupby("quantifier", sort=False):
        least = own.groupby("group").coverage.min()
        coverage = f"{least['tuned']:.1%} | {least['untuned']:.1%} | {own.coverage.mean():.1%}"
        width = f"{own.width.mean():.3f} | {own.width.sum() / own.of_ows.sum():.2f}"
        print(f"| {label} | {len(own)} | {coverage} | {width} |")
    columns = ["quantifier", "study", "n_val", "prevalence", "coverage", "defined"]
    print("", cells.nsmallest(8, "coverage")[columns].round(3).to_string(index=False), sep="\n")


if __name__ == "__main__":
    main()
