"""Measure what docs/validation.md says of benchmarks.

python scripts/check_benchmark.py answer FOLDER    MS against CS on a folder of binary tables, and what theory expects
python scripts/check_benchmark.py errors FOLDER    the spread of each dataset's MAE over 40 seeds, by its standard error
python scripts/check_benchmark.py exhibits         pdfLaTeX on the exhibits of 30 datasets and 15 quantifiers

The studies go to outputs/check_benchmark, and a second run reuses them.
"""

import argparse
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from compile_exhibits import tex_faults
from scipy.special import logit
from sklearn.mixture import GaussianMixture

import simstudy
from simstudy import figures, quantifiers, theory
from simstudy.families import Family, LogitNormal, Mixture

OUTPUT = Path("outputs/check_benchmark")
SWEEPS = ["MS", "CS", "SCS", "OWS"]
RIVALS = ["PACC", "SLD", "DyS", "KDEy"]
UNSMOOTHED = {
    f"{name} steps": {"_target_": name, "rates": "empirical", "counts": "empirical"} for name in ("CS", "SCS")
}
FOREST = {"_target_": "sklearn.ensemble.RandomForestClassifier"}
SPLITS, SPLITS_WITH_THEORY = 30, 10
PREVALENCES = (0.1, 0.3, 0.5, 0.7, 0.9)
EDGE = 1e-6  # scores nearer to 0 or 1 are moved here, as theory needs a density


def fitted_family(scores: np.ndarray) -> Family:
    """Fit a mixture of up to three logit-normal distributions, chosen by BIC."""
    logits = logit(scores.clip(EDGE, 1 - EDGE))[:, None]
    fits = [GaussianMixture(parts, reg_covar=0.05, random_state=0).fit(logits) for parts in (1, 2, 3)]
    best = min(fits, key=lambda fit: fit.bic(logits))
    parts = zip(best.means_.ravel(), np.sqrt(best.covariances_.ravel()), strict=True)
    return Mixture([LogitNormal(mean, sd) for mean, sd in parts], best.weights_)


def predicted_mse(val_pos: np.ndarray, val_neg: np.ndarray, n_test: int, reasons: Counter) -> dict[str, float]:
    """Average over the prevalences. A bias that theory withholds counts as 0."""
    classes, n_val = (fitted_family(val_pos), fitted_family(val_neg)), len(val_pos) + len(val_neg)
    sizes = {"n_test": n_test, "n_val": n_val, "val_prevalence": len(val_pos) / n_val}
    found = {}
    for name in SWEEPS:
        own = [theory.predict(getattr(quantifiers, name)(), *classes, prevalence=p, **sizes) for p in PREVALENCES]
        reasons.update({f"{name}: {each.reason}" for each in own if np.isnan(each.variance)})
        found[name] = float(np.mean([np.nan_to_num(each.bias) ** 2 + each.variance for each in own]))
    return found


def answer(folder: str) -> None:
    scenario = {"scenario.datasets": folder, "scenario.classifiers.RF": FOREST}
    methods = {label: {"_target_": label} for label in SWEEPS + RIVALS} | UNSMOOTHED
    study = simstudy.run_study(
        "benchmark", quantifiers=methods, replications=SPLITS, output=str(OUTPUT / "answer"), **scenario
    )
    for classifier in study.summary.classifier.values:
        print(classifier, figures.table(study, "mae", by="dataset", classifier=classifier).to_markdown(), sep="\n")
    print(figures.table(study, ["mae", "mae_diff", "rank", "beats", "ties", "loses"]).to_markdown())

    rows, reasons = [], Counter()
    for (dataset, classifier), mse in study.summary.mse.squeeze().to_series().unstack()[SWEEPS].iterrows():
        for split in range(SPLITS_WITH_THEORY):
            draws = study.replay(split, dataset=dataset, classifier=classifier)
            predicted = pd.Series(predicted_mse(draws.val_pos, draws.val_neg, len(draws.test), reasons))
            for among in (SWEEPS, SWEEPS[:3], SWEEPS[:2]):
                named = predicted[among].idxmin() if predicted[among].notna().all() else "none"
                rows.append([" ".join(among), dataset, classifier, named, mse[among].idxmin()])
    frame = pd.DataFrame(rows, columns=["among", "dataset", "classifier", "named", "winner"])
    for among, own in frame.groupby("among"):
        usual, count = own.winner.value_counts().idxmax(), own.winner.value_counts().max()
        print(
            f"Among {among}, in {len(own)} splits: theory names the winner in {(own.named == own.winner).sum()}, "
            f"and none in {(own.named == 'none').sum()}. Always naming {usual} would be right in {count}."
        )
    print(*(f"No prediction in {count} splits for {reason}." for reason, count in reasons.items()), sep="\n")


def errors(folder: str) -> None:
    keys = {"scenario.datasets": folder, "scenario.classifiers.NB": None, "figures": False, "progress": False}
    studies = [
        simstudy.run_study(
            "benchmark", quantifiers=["CC", "PACC", "MS"], seed=seed, output=str(OUTPUT / "errors" / str(seed)), **keys
        )
        for seed in range(40)
    ]
    cube = xr.concat([study.summary.squeeze() for study in studies], "seed", data_vars="all")
    for name in ("mae", "mse", "median_ae", "variance", "mae_diff", "overall_mae"):
        ratios = cube[name].std("seed", ddof=1) / np.sqrt((cube[f"{name}_mcse"] ** 2).mean("seed"))
        print(f"{name}: spread over standard error", ratios.to_pandas().round(2).to_string(), "", sep="\n")


def exhibits(folder: str | None) -> None:
    generate = {"_target_": "sklearn.datasets.make_classification", "n_samples": 600, "n_informative": 5}
    datasets = {
        f"data_{place}" if place % 7 else f"a long name & 50% more, {place}": generate
        | {"n_classes": 2 + place % 3, "class_sep": 0.6 + place / 30, "random_state": place}
        for place in range(30)
    }
    labels = ["CC", "PCC", "ACC", "PACC", "SLD", "DyS", "HDy", "KDEy", "EDy", "FM", "SORD", "MS", "CS", "OWS"]
    methods = {label: {"_target_": label} for label in labels}
    methods["tuned KDEy"] = {"_target_": "KDEy", "bandwidth": {"tune": [0.05, 0.1, 0.2]}}
    keys = {"scenario.datasets": datasets, "scenario.test_sets": 30, "replications": 4, "timing": True}
    with warnings.catch_warnings(record=True, action="always") as caught:
        study = simstudy.run_study("benchmark", quantifiers=methods, output=str(OUTPUT / "exhibits"), **keys)
    faults = [str(own.message) for own in caught if "could not be made" in str(own.message)] + tex_faults(study.folder)
    sys.exit("\n".join(faults) if faults else print(f"{study.folder / 'exhibits.pdf'} has no fault."))


if __name__ == "__main__":
    checks = {"answer": answer, "errors": errors, "exhibits": exhibits}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("folder", nargs="?")
    given = parser.parse_args()
    if (given.folder is None) != (given.check == "exhibits"):
        parser.error("answer and errors take a folder of tables, and exhibits takes none")
    checks[given.check](given.folder)
