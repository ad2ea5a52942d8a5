"""Print what docs/validation.md says of the sweeps and of their theory, and draw the figures of docs/theory.md.

    python scripts/theory_page.py [PART ...]

The parts are figures, comparisons, broken and accuracy. Their studies go to outputs/, and a second run reuses them.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from hard_cells import GapWeighted

import simstudy
from simstudy import figures
from simstudy.families import Beta, LogitNormal
from simstudy.quantifiers import CS, FMM, MS, MS2, OWS, SCS, SORD, T50, TAC, TMAX, TX, EDy

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SWEEPS = {"MS": MS(), "CS": CS(), "SCS": SCS(), "EDy": EDy(), "FMM": FMM(), "SORD": SORD(), "OWS": OWS()}
LOGIT_NORMAL = {"_target_": LogitNormal, "pos": {"mean": [0.5, 2], "sd": [0.7, 2.5]}, "neg": {"mean": -1, "sd": [1, 2]}}
PREVALENCES = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
BROKEN = [  # an experiment, and the cell of it to show
    ("drift", {"drift_pos": 0, "drift_neg": 0}),
    ("drift", {"drift_pos": 0, "drift_neg": 0.25}),
    ("drift", {"drift_pos": 0.5, "drift_neg": 0}),
    ("label_noise", {"label_noise": 0.1}),
    ("coarse_scores", {"temperature": 0.25, "round_to": 0}),
    ("coarse_scores", {"temperature": 1, "round_to": 1}),
]


def summary(experiment: str | None, **settings: object) -> xr.Dataset:
    return simstudy.run_study(experiment, figures=False, **settings).summary


def per_quantifier(**columns: xr.DataArray) -> None:
    print(xr.Dataset(columns).to_dataframe().round(4).to_string(), end="\n\n")


def comparisons() -> None:
    grid = summary("beta_grid", quantifiers=SWEEPS, theory=False)
    print("MSE over that of MS on beta_grid, clipped: ratios of mean MSEs by prevalence, then over all cells")
    cells = grid.truth.dims
    by_prevalence = grid.mse.mean([dim for dim in cells if dim != "prevalence"])
    print((by_prevalence / by_prevalence.sel(quantifier="MS", drop=True)).to_pandas().T.round(2).to_string())
    per_quantifier(
        relative=grid.overall_relative_mse,
        beats=(grid.mse_diff < -1.96 * grid.mse_diff_mcse).sum(cells),
        loses=(grid.mse_diff > 1.96 * grid.mse_diff_mcse).sum(cells),
    )
    pair = {"MS": MS(), "CS": CS(), "CS without smoothing": CS(rates="empirical", counts="empirical")}
    for experiment in ("beta_grid", "auc_grid"):
        found = summary(experiment, quantifiers=pair, theory=False)
        print(f"Mean MSE and variance in {experiment}, over the mean MSE of MS")
        unit = found.overall_mse.sel(quantifier="MS", drop=True)
        per_quantifier(mse=found.overall_mse / unit, variance=found.overall_variance / unit)
    shifted = summary("small_shift", theory=False).squeeze()
    print("MSE of OWS over that of PPI in small_shift", shifted.mse_ratio.sel(quantifier="OWS").to_pandas(), sep="\n")


def broken() -> None:
    rows = {}
    for experiment, cell in BROKEN:
        found = summary(experiment, theory=False).sel(prevalence=0.1, **cell).squeeze()
        rows[str(cell)] = found.bias.to_series().to_dict() | {"largest error": float(found.bias_mcse.max())}
    print("Bias at a prevalence of 0.1", pd.DataFrame(rows).T.round(4).to_string(), sep="\n", end="\n\n")
    keys = {"family": "binormal", "quantifiers": "leading", "prevalence": 0.1, "clip": False, "theory": False}
    by_size = summary(None, n_test=[100, 250, 500], replications=10_000, **keys).bias.squeeze().to_pandas()
    print("The same with nothing broken, by the size of the test set", by_size.round(4), sep="\n", end="\n\n")


def accuracy() -> None:
    others = {"GapWeighted": GapWeighted(), "TAC": TAC(), "TX": TX(), "TMAX": TMAX(), "T50": T50(), "MS2": MS2()}
    shared = {"quantifiers": SWEEPS | others, "prevalence": PREVALENCES, "clip": False, "control_variates": True}
    studies = {
        "beta_grid": ("beta_grid", {}),
        "logit-normal": (None, {"family": LOGIT_NORMAL, "n_test": [100, 250, 1000]}),
        "few labels": ("beta_grid", {"n_test": [50, 250], "n_val": 200}),
    }
    for name, (experiment, keys) in studies.items():
        found = summary(experiment, replications=10_000, **shared, **keys)
        ratio, cells = found.variance_theory / found.variance, found.truth.dims
        print(f"Predicted over simulated variance, and the largest error of the predicted bias: {name}")
        per_quantifier(
            cells=ratio.count(cells),
            least=ratio.min(cells),
            most=ratio.max(cells),
            bias_error=abs(found.bias - found.bias_theory).max(cells),
        )
        efficiency = (found.variance / found.variance_bound).sel(prevalence=PREVALENCES[1:-1]).isel(n_test=-1)
        means = np.exp(np.log(efficiency).mean(set(efficiency.dims) - {"quantifier", "prevalence"}))
        print("Variance over the bound, for the largest test sets", means.to_pandas().T.round(2), "", sep="\n")


def draw() -> None:
    classes = {"pos": {"a": 6}, "neg": {"b": 6}}
    study = simstudy.run_study("beta_grid", family=classes, n_test=[100, 250], replications=20_000, figures=False)
    drawn = {"weights": figures.threshold_weights(Beta(6, 2), Beta(2, 6), n_val=1000)}
    for name in ("bias", "variance", "mse"):
        drawn[name] = figures.theory_curves(study, name, quantifiers=["MS", "CS", "SCS"], n_test=100)
    for name, figure in drawn.items():
        figure.savefig(IMAGES / f"{name}.png", dpi=150)


if __name__ == "__main__":
    parts = {"figures": draw, "comparisons": comparisons, "broken": broken, "accuracy": accuracy}
    for part in sys.argv[1:] or parts:
        parts[part]()
