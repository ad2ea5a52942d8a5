"""How precise a summary is, and how many replications a target for that would take."""

import math
from typing import Any

import numpy as np
import xarray as xr

from simstudy._store.stored_request import Precision

SHARE_OF_CELLS = 0.95


def precision_of(summary: xr.Dataset) -> tuple[float, str]:
    """Return the MSE's relative standard error that 95% of the cells keep to, for the quantifier where it is greatest.

    Cells without any estimate do not count. A single estimate has an infinite error. Without any, it is NaN.
    """
    reached = {}
    for label in summary.quantifier.values:
        own = summary[["mse", "mse_mcse", "n_ok"]].sel(quantifier=label)
        with np.errstate(all="ignore"):
            relative = np.where(own.mse_mcse.values == 0, 0.0, own.mse_mcse.values / own.mse.values)
        relative = np.where(np.isnan(relative), np.inf, relative)[own.n_ok.values > 0]
        if relative.size:
            reached[str(label)] = float(np.quantile(relative, SHARE_OF_CELLS, method="inverted_cdf"))
    if not reached:
        return math.nan, ""
    worst = max(reached, key=reached.__getitem__)
    return reached[worst], worst


def projected(replications: int, reached: float, target: float) -> float:
    """A standard error falls with the root of the replications."""
    ratio = reached / target
    return replications * ratio * ratio


def precision_attributes(summary: xr.Dataset, precision: Precision) -> dict[str, Any]:
    target, cap, replications = precision["target"], precision["cap"], int(summary.attrs["replications"])
    reached, worst = precision_of(summary)
    is_met = bool(summary.attrs["complete"]) and reached <= target
    state = (
        f"the MSE's standard error is at most {round(100 * reached, 6):.3g}% of it in {SHARE_OF_CELLS:.0%} of the cells"
    )
    if is_met:
        note = f"precision={target:g} is met with {replications:,} replications: for every quantifier, {state}."
    elif math.isnan(reached):
        note = f"precision={target:g} is not met, as no estimate is defined."
    elif replications < cap or not summary.attrs["complete"]:
        note = f"precision={target:g} is not met yet. Run the study with these settings to add replications."
    else:
        needed = projected(replications, reached, target)
        note = f"precision={target:g} is not met, as the cap of {cap:,} replications was reached: for {worst}, "
        if math.isfinite(needed):
            note += f"{state}. It would take about {max(float(f'{needed:.2g}'), cap + 1):,.0f}, so raise replications."
        else:
            note += "too many cells have no standard error."
    return {"precision": target, "precision_reached": reached, "precision_met": int(is_met), "precision_note": note}
