"""Print the figures of docs/validation.md on advice and on changes, by holding them against fresh simulations.

Usage: python scripts/check_advice.py {controls,plan,recommendation,changes} [labelled score files to add as families]

The recommendation's margins were set on the "tuned" families of hard_cells.py, and on the scores of product reviews.
"""

import argparse
import itertools
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
import xarray as xr
from hard_cells import FAMILIES, as_population, file_classes

import simstudy
from simstudy._advice.recommendation import SelectionOptions
from simstudy._engine.cluster import Cluster
from simstudy._estimating.quantifier_sets import SetOnScores
from simstudy._estimating.quantifying import Quantifying
from simstudy._io.item_files import Rows
from simstudy._workflows.requesting import request_of
from simstudy.families import Beta
from simstudy.quantifiers import CS, MS, SCS, Quantifier
from simstudy.quantifiers._common.intervals import IntervalSettings

ALL = {"beta": (Beta(4, 2), Beta(2, 4)), **FAMILIES["tuned"], **FAMILIES["untuned"]}
BROKEN = {"sampling": "binomial", "val_sampling": "binomial", "label_noise": 0.1, "drift_neg": 0.3, "temperature": 2}
CONTROLLED = {
    "beta": ("beta", {}),
    "beta, assumptions broken": ("beta", BROKEN | {"round_to": 0.05}),
    "Weibull": ("Weibull", {}),
    "five grades": ("five grades", {"sampling": "binomial"}),
    "Cauchy, unclipped": ("Cauchy", {"clip": False}),
}
MEASURES = ["bias", "variance", "mse", "rmse", "mse_diff", "mse_ratio"]
# Validation positives and negatives, the test set's size, and its prevalence.
SAMPLES = [(500, 500, 500, 0.2), (100, 100, 1000, 0.75), (40, 260, 200, 0.4)]
# The same with two groups' sizes and prevalences.
PAIRS = [
    (500, 500, (500, 500), (0.2, 0.3)),
    (50, 50, (2000, 2000), (0.1, 0.7)),
    (20, 180, (30, 400), (0.5, 0.45)),
    (200, 200, (300, 300), (0.0, 0.05)),
]
UNCORRECTED = ["CC", "PCC", "SLD", "Calibration"]


class SquashedMeans(Quantifier):
    """A plug-in."""

    def estimate_batch(self, val_pos, val_neg, test):
        pos, neg, mixed = (np.tanh(scores).mean(axis=1) for scores in (val_pos, val_neg, test))
        return (mixed - neg) / (pos - neg)


def studied(family, read=lambda study: study.summary, **keys):
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"theory": False, "figures": False, "progress": False}
        return read(simstudy.run_study(family=as_population(*family), output=folder, **quiet, **keys))


def controls(families, repeats):
    """Compare studies of 1,000 replications with a plain one of 500,000: in standard errors, and by their spread."""
    quantifiers = {"MS": MS(), "CS": CS(), "SCS": SCS(), "plug-in": SquashedMeans()}
    for name, (family, own) in (CONTROLLED | {name: (name, {}) for name in families.keys() - ALL.keys()}).items():
        keys = {"quantifiers": quantifiers, "prevalence": [0.1, 0.6], "n_test": 100, "n_val": 300} | own
        long = studied(families[family], replications=500_000, seed=repeats, **keys)
        runs = [studied(families[family], control_variates=True, seed=seed, **keys) for seed in range(repeats)]
        short = xr.concat([run.drop_vars("auc") for run in runs], "seed")
        misses, spreads = [], []
        for measure in [*MEASURES, *(f"overall_{measure}" for measure in MEASURES)]:
            spread = short[measure].std("seed", ddof=1)
            error = np.hypot(spread / np.sqrt(repeats), long[f"{measure}_mcse"])
            misses.append(((short[measure].mean("seed") - long[measure]) / error).values.ravel())
            spreads.append((spread / np.sqrt((short[f"{measure}_mcse"] ** 2).mean("seed"))).values.ravel())
        misses, spreads = pd.Series(np.concatenate(misses)).dropna(), pd.Series(np.concatenate(spreads)).dropna()
        gains = np.exp(np.log(short.control_variates_gain).mean(short.truth.dims))
        yield {
            "case": name,
            "values": len(spreads),
            "adjusted": float(short.control_variates_used.mean()),
            "rms z": np.sqrt((misses**2).mean()),
            "most z": misses.abs().max(),
            "least spread": spreads.min(),
            "median": spreads.median(),
            "most": spreads.max(),
            "in 0.85 to 1.15": spreads.between(0.85, 1.15).mean(),
        } | gains.to_series().to_dict()


def plan(families, repeats):
    """Run a fresh study at each planned size."""
    goals = [(0.02, 0.3, 5000, 0.5), (0.08, 0.85, 400, 0.2)]
    for (name, family), (half_width, prevalence, n_test, val_prevalence) in itertools.product(families.items(), goals):
        keys = {"prevalence": prevalence, "n_test": n_test, "val_prevalence": val_prevalence}
        started = time.perf_counter()
        table = simstudy.plan_validation(
            half_width, family={"pos": family[0], "neg": family[1]}, progress=False, **keys
        )
        row = {"family": name, "half_width": half_width, "seconds": time.perf_counter() - started}
        for label, n_val in table.dropna(subset="n_val")[["quantifier", "n_val"]].itertuples(index=False):
            fresh = {"quantifiers": [label], "n_val": n_val, "seed": 1, "replications": 40 * repeats}
            errors = studied(family, lambda study: study.to_frame().error, **keys, **fresh)
            row[label] = f"{n_val}: {(errors.abs() <= half_width + 1e-12).mean():.3f}"
        yield row


def drawn(family, rng, n_pos, n_neg):
    return family[0].ppf(rng.random(n_pos)), family[1].ppf(rng.random(n_neg))


def mixed(family, rng, size, prevalence):
    positives = round(prevalence * size)
    return np.sort(np.concatenate(drawn(family, rng, positives, size - positives)))


def quantifying(specs, family, rng, n_pos, n_neg):
    """Return what the command works with, for a fresh validation set."""
    methods = SetOnScores(specs, *map(np.sort, drawn(family, rng, n_pos, n_neg)), None)
    return Quantifying(
        methods, IntervalSettings(0.95, False, 0), SelectionOptions(600, 0, "fixed", True, Cluster().local_workers())
    )


def specs_of(quantifiers):
    return request_of(None, {"quantifiers": quantifiers}).design.quantifiers


def recommendation(families, repeats):
    """Hold the MSE of the methods that are chosen, from a long study, against the least there."""
    specs = {label: spec for label, spec in specs_of("all").items() if label != "PPI"}
    for (name, family), (n_pos, n_neg, n_test, prevalence) in itertools.product(families.items(), SAMPLES):
        keys = {"n_val": n_pos + n_neg, "val_prevalence": n_pos / (n_pos + n_neg), "n_test": n_test}
        long = studied(family, quantifiers="all", prevalence=prevalence, replications=4000, **keys).squeeze()
        mse = long.mse.where(long.n_undefined < 200).to_series().drop(["Mixed", "PPI"])
        rng, chosen, squares = np.random.default_rng(0), [], []
        for _ in range(repeats):
            verdict = quantifying(specs, family, rng, n_pos, n_neg).of_one(Rows(mixed(family, rng, n_test, prevalence)))
            chosen.append(verdict.recommended)
            squares.append([(row.estimate - prevalence) ** 2 for row in (verdict.recommended, verdict.rows["OWS"])])
        labels = pd.Series([row.quantifier for row in chosen])
        # OWS, on the same samples and in the long study, takes most of the noise out of the estimates' own MSE.
        of_estimates = np.divide(*np.mean(squares, axis=0)) * mse["OWS"]
        correcting = mse.drop(UNCORRECTED, errors="ignore")
        yield {
            "family": name,
            "n_val": n_pos + n_neg,
            "best": mse.idxmin(),
            "over best": mse[labels].mean() / mse.min(),
            "best correcting": correcting.idxmin(),
            "over that": mse[labels].mean() / correcting.min(),
            "estimates over that": of_estimates / correcting.min(),
            "OWS chosen": (labels == "OWS").mean(),
            "coverage": np.mean([row.low <= prevalence <= row.high for row in chosen]),
        }


def changes(families, repeats):
    """Count how often the interval of a change holds it. Those of the other methods are widened from such ones."""
    specs = specs_of(["OWS", "TAC"])
    for (name, family), (n_pos, n_neg, sizes, shares) in itertools.product(families.items(), PAIRS):
        rng, ends = np.random.default_rng(0), []
        for _ in range(5 * repeats):
            methods = SetOnScores(specs, *map(np.sort, drawn(family, rng, n_pos, n_neg)), None)
            tests = [methods.batch(mixed(family, rng, *own)) for own in zip(sizes, shares, strict=True)]
            ends.append([methods.change_interval(label, tests, IntervalSettings(0.95, False)) for label in specs])
        low, high = np.moveaxis(ends, -1, 0)
        coverage = ((low <= shares[1] - shares[0]) & (shares[1] - shares[0] <= high)).mean(axis=0)
        yield {"family": name, "n_val": n_pos + n_neg, **dict(zip(specs, coverage, strict=True))}


def main():
    checks = {check.__name__: check for check in (controls, plan, recommendation, changes)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--repeats", type=int, default=100)
    arguments = parser.parse_args()
    families = dict(ALL)
    for file in arguments.files:
        families[file.rpartition("/")[2]] = file_classes(file)
    warnings.simplefilter("ignore")
    for row in checks[arguments.check](families, arguments.repeats):
        cells = (f"{key}: {value:.3g}" if isinstance(value, float) else f"{key}: {value}" for key, value in row.items())
        print(*cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
