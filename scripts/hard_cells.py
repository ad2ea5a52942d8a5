"""Coverage of 95% intervals on piled, tied and heavy-tailed scores, with small and unbalanced validation sets.

Usage: python scripts/hard_cells.py {tuned,untuned} {analytic,bootstrap} [labelled score files to add as families]

The intervals were designed on the "tuned" families. A missing interval counts as a miss, and in `least_of_all` so does
an undefined estimate. The table leaves out cells in which most estimates are undefined, as PACC's are outside [0, 1].
"""

import argparse
import tempfile

import numpy as np
import pandas as pd
from scipy import stats

import simstudy
from simstudy.families import Beta, Empirical, LogitNormal, Normal
from simstudy.quantifiers import CS, FM, MS, OWS, PACC, SCS, TAC, TMAX, EDy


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
SETS = {
    "analytic": {"TAC": TAC(), "PACC": PACC(), "SCS": SCS(), "CS": CS(), "OWS": OWS()}
    | {"SCS steps": SCS(rates="empirical", counts="empirical"), "FM": FM(), "EDy": EDy()}
    | {"PACC isotonic": PACC(calibrate="isotonic")},
    "bootstrap": {"MS": MS(), "TMAX": TMAX()},
}
REPLICATIONS = {"analytic": 2000, "bootstrap": 300}
VALIDATION_SETS = [(40, 0.5), (200, 0.1), (1000, 0.5)]


def as_population(pos, neg):
    """Scores stand for a known distribution here, so they are drawn with replacement."""
    return {"pos": pos, "neg": neg} | ({"replace": True} if isinstance(pos, Empirical) else {})


def file_classes(path):
    frame = pd.read_csv(path)
    return tuple(Empirical(frame.score[frame.label == label]) for label in (1, 0))


def cells_of(name, family, kind):
    for sampling in ("fixed", "binomial"):
        for n_val, val_prevalence in VALIDATION_SETS:
            with tempfile.TemporaryDirectory() as folder:
                summary = simstudy.run_study(
                    family=family,
                    quantifiers=SETS[kind],
                    prevalence=[0.01, 0.3, 0.9],
                    n_test=500,
                    n_val=n_val,
                    val_prevalence=val_prevalence,
                    sampling=sampling,
                    replications=REPLICATIONS[kind],
                    intervals=0.95,
                    theory=False,
                    figures=False,
                    progress=False,
                    output=folder,
                ).summary
            rows = summary[["coverage", "width", "n_ok"]].to_dataframe().reset_index()
            yield rows.assign(family=name, sampling=sampling, defined=rows.n_ok / REPLICATIONS[kind])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", choices=FAMILIES)
    parser.add_argument("kind", choices=SETS)
    parser.add_argument("files", nargs="*")
    arguments = parser.parse_args()
    classes = FAMILIES[arguments.families] | {file: file_classes(file) for file in arguments.files}
    families = {name: as_population(*pair) for name, pair in classes.items()}
    cells = pd.concat(
        [rows for item in families.items() for rows in cells_of(*item, arguments.kind)], ignore_index=True
    )
    cells["of_all"] = cells.coverage * cells.defined
    kept = cells[cells.defined >= 0.5].groupby("quantifier", sort=False)
    table = kept.agg(
        cells=("coverage", "size"),
        least=("coverage", "min"),
        mean=("coverage", "mean"),
        least_of_all=("of_all", "min"),
        width=("width", "mean"),
    )
    print(table.round(3).to_string(), end="\n\n")
    columns = ["quantifier", "family", "sampling", "n_val", "prevalence", "coverage", "defined"]
    print(cells.nsmallest(8, "coverage")[columns].round(3).to_string(index=False))


if __name__ == "__main__":
    main()
