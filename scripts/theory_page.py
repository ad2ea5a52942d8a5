"""Make the figures of docs/theory.md, and print the numbers that the docs quote.

    python scripts/theory_page.py

The studies go to outputs/ and take about an hour on two cores; a second run reuses them.
"""

from pathlib import Path

import numpy as np
import xarray as xr

import simstudy
from simstudy import figures
from simstudy.families import Beta
from simstudy.quantifiers import CS, FMM, MS, MS2, OWS, SCS, SLD, SORD, T50, TAC, TMAX, TX, EDy

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def summary(experiment: str, **settings: object) -> xr.Dataset:
    return simstudy.run_study(experiment, figures=False, **settings).summary


def geometric_mean(ratio: xr.DataArray, keep: tuple[str, ...]) -> xr.DataArray:
    return np.exp(np.log(ratio).mean([dim for dim in ratio.dims if dim not in keep]))


def per_quantifier(**columns: xr.DataArray) -> None:
    print(xr.Dataset(columns).to_dataframe().round(3), end="\n\n")


def who_wins(grid: xr.Dataset) -> None:
    print("MSE over that of MS on beta_grid, clipped: ratios of mean MSEs by prevalence, then over all cells")
    cells = grid.truth.dims
    by_prevalence = grid.mse.mean([dim for dim in cells if dim != "prevalence"])
    print((by_prevalence / by_prevalence.sel(quantifier="MS", drop=True)).to_pandas().T.round(2).to_string())
    per_quantifier(
        relative=grid.overall_relative_mse,
        geometric=grid.overall_mse_ratio,
        least=grid.mse_ratio.min(cells),
        most=grid.mse_ratio.max(cells),
        beats=(grid.mse_diff < -1.96 * grid.mse_diff_mcse).sum(cells),
        loses=(grid.mse_diff > 1.96 * grid.mse_diff_mcse).sum(cells),
    )
    for label in ("CS", "SCS"):
        lost = (grid.mse_diff > 1.96 * grid.mse_diff_mcse).sel(quantifier=label)
        for factor in ("prevalence", "n_test", "pos_a"):
            print(f"Cells in which MS beats {label}, by {factor}:", lost.groupby(factor).sum(...).values)
    ows = grid.overall_mse.sel(quantifier="OWS") / grid.overall_mse.sel(quantifier="SLD")
    print(f"OWS over calibrated SLD: {float(ows):.3f}\n")


def accuracy(unclipped: xr.Dataset) -> None:
    ratio, cells = unclipped.variance_theory / unclipped.variance, unclipped.truth.dims
    for name, sizes in (("n_test of 250 and 1,000", [250, 1000]), ("n_test of 100", [100])):
        print(f"Predicted over simulated variance on beta_grid, unclipped, {name}")
        part = ratio.sel(n_test=sizes)
        within = {f"within_{limit}": (abs(part - 1) <= limit / 100).sum(cells) / part.count(cells) for limit in (5, 8)}
        per_quantifier(**within, least=part.min(cells), most=part.max(cells))
    off = ratio.sel(n_test=[250, 1000], quantifier=["TAC", "MS", "SCS"]).to_series()
    print("Cells off by more than 5% (8% for SCS):")
    print(
        off[abs(off - 1) > np.where(off.index.get_level_values("quantifier") == "SCS", 0.08, 0.05)].round(3).to_string()
    )
    error = abs(unclipped.bias - unclipped.bias_theory)
    per_quantifier(largest_bias=abs(unclipped.bias).max(cells), largest_bias_error=error.max(cells))
    print(
        "Bias of MS times n_test:",
        (unclipped.bias * unclipped.n_test).sel(quantifier="MS").groupby("n_test").mean(...).values,
    )
    print("Variance over the bound, n_test of 1,000: geometric means by prevalence")
    efficiency = (unclipped.variance / unclipped.variance_bound).sel(n_test=1000, prevalence=[0.1, 0.3, 0.5, 0.7, 0.9])
    print(geometric_mean(efficiency, ("quantifier", "prevalence")).to_pandas().round(2), end="\n\n")


def exactness() -> None:
    known = summary("normal_known").sel(quantifier=["SCS", "SCS optimal"])
    print("Largest distance from the theory in normal_known, in Monte Carlo standard errors")
    distances = {
        name: abs(known[name] - known[f"{name}_theory"]) / known[f"{name}_mcse"] for name in ("bias", "variance")
    }
    per_quantifier(**{name: distance.max(known.truth.dims) for name, distance in distances.items()})


def draw() -> None:
    classes = {"pos": {"a": 6}, "neg": {"b": 6}}
    study = simstudy.run_study("beta_grid", family=classes, n_test=[100, 250], replications=20_000, figures=False)
    drawn = {
        "weights": figures.threshold_weights(Beta(6, 2), Beta(2, 6), n_val=1000),
        "variance": figures.theory_curves(study, "variance", quantifiers=["TAC", "MS", "CS", "SCS"], n_test=250),
        "bias": figures.theory_curves(study, "bias", quantifiers=["CS", "SCS"], n_test=100),
    }
    for name, figure in drawn.items():
        figure.savefig(IMAGES / f"{name}.png", dpi=150)


if __name__ == "__main__":
    draw()
    sweeps = {"MS": MS(), "CS": CS(), "SCS": SCS(), "SORD": SORD(), "FMM": FMM(), "EDy": EDy(), "OWS": OWS()}
    grid = summary("beta_grid", quantifiers=sweeps | {"SLD": SLD(calibrate="beta")}, theory=False)
    thresholds = {"TAC": TAC(), "TX": TX(), "TMAX": TMAX(), "T50": T50(), "MS2": MS2()}
    unclipped = summary("beta_grid", quantifiers=sweeps | thresholds, clip=False, replications=20_000)
    who_wins(grid)
    accuracy(unclipped)
    exactness()
