"""Make the figures of docs/theory.md, and print the numbers that the docs quote.

    python scripts/theory_page.py [PART ...]

The parts are figures, comparisons, medians and weighted. Their studies go to outputs/ and take about 70 minutes on two
cores; a second run reuses them.
"""

import sys
from pathlib import Path

import numpy as np
import xarray as xr

import simstudy
from simstudy import figures
from simstudy.families import Beta, LogitNormal, Normal
from simstudy.quantifiers import CS, FMM, MS, MS2, OWS, SCS, SLD, SORD, T50, TAC, TMAX, TX, EDy, MSAll, WeightedSweep

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SHARPENED = {"clip": False, "control_variates": True, "replications": 10_000}
OF_OTHER_FAMILIES = {"prevalence": [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1], "n_test": [100, 250, 1000], "n_val": 1000}
LOGIT_NORMAL = {"pos": {"mean": [0.5, 2], "sd": [0.7, 2.5]}, "neg": {"mean": -1, "sd": [1, 2]}}
NORMAL = {"pos": {"mean": [1, 2, 3], "sd": [0.5, 1, 1.5]}, "neg": {"mean": 0, "sd": [0.5, 1]}}


class Flat(WeightedSweep):
    def weights(self, curve):
        return np.ones_like(curve.gap)


class SquaredGap(WeightedSweep):
    def weights(self, curve):
        return curve.gap**2


class Rising(WeightedSweep):
    def weights(self, curve):
        return curve.threshold**3


class InverseVariance(WeightedSweep):
    def weights(self, curve):
        return curve.gap**2 / (0.01 + curve.count * (1 - curve.count))


def summary(experiment: str | None, **settings: object) -> xr.Dataset:
    return simstudy.run_study(experiment, figures=False, **settings).summary


def geometric_mean(ratio: xr.DataArray, keep: tuple[str, ...]) -> xr.DataArray:
    return np.exp(np.log(ratio).mean([dim for dim in ratio.dims if dim not in keep]))


def per_quantifier(**columns: xr.DataArray) -> None:
    print(xr.Dataset(columns).to_dataframe().round(3).to_string(), end="\n\n")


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


def medians() -> None:
    methods = {"MS": MS(), "MS2": MS2(), "MSAll": MSAll(), "SORD": SORD(), "FMM": FMM()}
    small = {"family": {"pos": {"a": [3, 4, 9]}, "neg": {"b": [3, 4, 9]}}, "n_test": [20, 50, 250], "n_val": [50, 200]}
    studies = {
        "beta_grid": ("beta_grid", {}),
        "logit-normal": (None, {"family": {"_target_": LogitNormal, **LOGIT_NORMAL}, **OF_OTHER_FAMILIES}),
        "normal": (None, {"family": {"_target_": Normal, **NORMAL}, **OF_OTHER_FAMILIES}),
        "small samples": ("beta_grid", {"prevalence": [0, 0.1, 0.5, 0.8, 1], **small}),
    }
    for name, (experiment, keys) in studies.items():
        found = summary(experiment, quantifiers=methods, **SHARPENED, **keys)
        others = [dim for dim in found.truth.dims if dim != "n_test"]
        error, ratio = abs(found.bias - found.bias_theory), found.variance_theory / found.variance
        print(f"The medians' bias times 1,000, and predicted over simulated variance: {name}")
        per_quantifier(
            cells=error.count(others),
            rms_bias=1000 * np.sqrt((found.bias.where(error.notnull()) ** 2).mean(others)),
            rms_error=1000 * np.sqrt((error**2).mean(others)),
            largest_error=1000 * error.max(others),
            within_1=(error <= 0.001).sum(others) / error.count(others),
            least=ratio.min(others),
            most=ratio.max(others),
        )


def weighted() -> None:
    sweeps = {kind.__name__: kind() for kind in (SCS, Flat, SquaredGap, Rising, InverseVariance)}
    keys = {"quantifiers": sweeps, "n_test": [250, 1000], "clip": False, "control_variates": True, "intervals": 0.95}
    study = simstudy.run_study("beta_grid", figures=False, **keys)
    found, cells = study.summary, study.summary.truth.dims
    ratio = found.variance_theory / found.variance
    print("Weighted sweeps on beta_grid, n_test of 250 and 1,000: predicted over simulated variance, and coverage")
    per_quantifier(
        within_8=(abs(ratio - 1) <= 0.08).mean(cells),
        least=ratio.min(cells),
        most=ratio.max(cells),
        largest_bias_error=abs(found.bias - found.bias_theory).max(cells),
        coverage=found.coverage.mean(cells),
        least_coverage=found.coverage.min(cells),
    )
    for cube, names in ((study.estimates, ["estimate", "low", "high"]), (found, ["bias_theory", "variance_theory"])):
        for name in names:
            distance = abs(cube[name].sel(quantifier="Flat") - cube[name].sel(quantifier="SCS")).max()
            print(f"Flat weights against SCS, largest difference in {name}: {float(distance):.1e}")


def draw() -> None:
    classes, sweeps = {"pos": {"a": 6}, "neg": {"b": 6}}, ["MS", "CS", "SCS"]
    study = simstudy.run_study("beta_grid", family=classes, n_test=[100, 250], replications=20_000, figures=False)
    drawn = {"weights": figures.threshold_weights(Beta(6, 2), Beta(2, 6), n_val=1000)}
    for name in ("bias", "variance", "mse"):
        drawn[name] = figures.theory_curves(study, name, quantifiers=sweeps, n_test=100)
    for name, figure in drawn.items():
        figure.savefig(IMAGES / f"{name}.png", dpi=150)
    predicted = study.summary[["bias_theory", "variance_theory", "mse_theory"]].squeeze(drop=True)
    shown = predicted.sel(quantifier=sweeps, n_test=100, prevalence=[0.1, 0.5, 0.9], drop=True)
    print("Predicted, times 1,000", 1000 * shown.to_dataframe()[list(predicted)], sep="\n", end="\n\n")


def comparisons() -> None:
    sweeps = {"MS": MS(), "CS": CS(), "SCS": SCS(), "SORD": SORD(), "FMM": FMM(), "EDy": EDy(), "OWS": OWS()}
    grid = summary("beta_grid", quantifiers=sweeps | {"SLD": SLD(calibrate="beta")}, theory=False)
    thresholds = {"TAC": TAC(), "TX": TX(), "TMAX": TMAX(), "T50": T50(), "MS2": MS2()}
    unclipped = summary("beta_grid", quantifiers=sweeps | thresholds, clip=False, replications=20_000)
    who_wins(grid)
    accuracy(unclipped)
    exactness()


if __name__ == "__main__":
    parts = {"figures": draw, "comparisons": comparisons, "medians": medians, "weighted": weighted}
    for part in sys.argv[1:] or parts:
        parts[part]()
