"""All measures by name, in the order of a summary's variables."""

import xarray as xr

from simstudy._design.distortions import DISTORTIONS
from simstudy._design.factors import CATEGORY, COMMON_ROLES
from simstudy._measures.against_baseline import MSE_DIFF, MSE_RATIO, RELATIVE_MSE, difference_in
from simstudy._measures.bias_and_variance import ABS_BIAS, BIAS, VARIANCE
from simstudy._measures.coverage import COVERAGE, INTERVAL_SCORE, WIDTH
from simstudy._measures.losses import KLD, MAE, MSE, NKLD, NMD, RAE, RMSE, SECONDS
from simstudy._measures.measure import Loss, Measure, Needs, Simulated
from simstudy._measures.own_losses import loss_of, own_losses_in
from simstudy._measures.quantiles import MEDIAN_AE, Q95_AE
from simstudy._utils.errors import InputError

PREDICTED = (
    Measure(
        name="bias_theory",
        title="Predicted bias",
        definition="The bias that theory predicts for the unclipped estimate.",
        from_theory=True,
        per_class=True,
        signed=True,
        reference=0,
    ),
    Measure(
        name="variance_theory",
        title="Predicted variance",
        definition="The variance that theory predicts for it.",
        from_theory=True,
        per_class=True,
        never_negative=True,
    ),
    Measure(
        name="mse_theory",
        title="Predicted MSE",
        definition="The MSE that theory predicts for it.",
        from_theory=True,
        never_negative=True,
    ),
    Measure(
        name="variance_bound",
        title="Variance bound",
        definition="The least variance that an unbiased sweep can have.",
        from_theory=True,
        never_negative=True,
        needs=Needs.TWO_CLASSES,
    ),
)
BUILT_IN = (
    *(BIAS, VARIANCE, MSE, RMSE, MAE, RAE, KLD, NKLD, NMD, MEDIAN_AE, Q95_AE, MSE_DIFF, MSE_RATIO),
    *(COVERAGE, WIDTH, INTERVAL_SCORE, ABS_BIAS, SECONDS),
    *PREDICTED,
    # What figures and tables derive from a summary.
    Measure(
        name="over_bound",
        title="Variance / bound",
        in_full="Relative variance",
        explanation="of unclipped estimates, over the least that an unbiased sweep can have",
        from_estimates=True,
        from_theory=True,
        is_ratio=True,
        reference=1,
        scaled=False,
    ),
    Measure(name="n_undefined", title="Undefined estimates", scaled=False),
    RELATIVE_MSE,
    Measure(
        name="rank",
        title="Mean rank",
        explanation="by $ranked within each cell, from 1 for the best; only the least is bold",
        scaled=False,
        decimals=2,
    ),
    Measure(name="p_holm", title="Adjusted p-value", scaled=False, decimals=4),
    Measure(name="chosen", title="Share chosen", scaled=False, decimals=2),
    *(Measure(name=name, title=name.capitalize(), scaled=False, decimals=0) for name in ("beats", "ties", "loses")),
)
MEASURES: dict[str, Measure] = {measure.name: measure for measure in BUILT_IN}
OTHER_VARIABLES = {  # of a summary
    "truth": "The true prevalence; where it varies by replication, its mean.",
    "n_ok": "The number of defined estimates.",
    "n_undefined": "The number of estimates that are undefined or failed.",
    "n_missing": "The number of estimates that are not computed yet.",
    "n_no_interval": "The number of defined estimates without an interval.",
    "n_classes": "In a benchmark, the number of a dataset's classes.",
    "random_shares": "Whether the true shares vary so much that `variance` and `abs_bias` come from a regression.",
    "control_variates_used": "Whether control variates adjust this cell. They need every estimate to be defined.",
    "control_variates_gain": "How many plain replications one adjusted replication is worth, for the MSE.",
}


def register(measure: Simulated) -> None:
    """Add a measure to the summaries that this process makes from now on, and to their tables, figures and reports.

    Workers need not register it, as it travels with their tasks.

    Parameters
    ----------
    measure : Simulated
        Mostly a `Loss`. Its name must be free.
    """
    name = measure.name
    terms = [term.name for own in simulated().values() for term in own.terms]
    taken = {*MEASURES, *terms, *COMMON_ROLES, *DISTORTIONS, CATEGORY}
    if not name.isidentifier() or name in taken or is_in_summaries(name):
        raise InputError(f"{name!r} is taken or is not a valid name. Choose another, of letters, digits and _.")
    MEASURES[name] = measure


def measure_named(name: str) -> Measure:
    """Return a built-in measure, or what it takes to show a user's loss or a difference that a summary has."""
    if name in MEASURES:
        return MEASURES[name]
    loss = measure_named(name.removesuffix("_diff")) if name.endswith("_diff") else None
    return difference_in(loss) if isinstance(loss, Loss) else loss_of(name)


def measures_in(summary: xr.Dataset) -> dict[str, Measure]:
    """Return those that its cells have."""
    names = [*MEASURES, *own_losses_in(summary), f"{ranked_by(summary)}_diff"]
    return {name: measure_named(name) for name in names if name in summary}


def ranked_by(summary: xr.Dataset) -> str:
    return str(summary.attrs.get("rank_by", MSE.name))


def ranking_choices(offered: Needs = ~Needs.NOTHING) -> list[str]:
    """Name the built-in measures that can rank a study that offers this much."""
    return [name for name, own in simulated(offered).items() if not (own.paired or own.is_ratio)]


def summary_variables() -> set[str]:
    """Name what a summary, or a figure of one, may hold beside the averages and the standard errors."""
    return {*in_cells(), *OTHER_VARIABLES, "quantifier", "over_bound"}


def is_in_summaries(name: str) -> bool:
    return name in summary_variables() or name.startswith("overall_") or name.endswith("_mcse")


def simulated(offered: Needs = ~Needs.NOTHING) -> dict[str, Simulated]:
    """Return the measures that are summed from the estimates of a study that offers this much."""
    return {name: own for name, own in MEASURES.items() if isinstance(own, Simulated) and own.needs in offered}


def losses_in(summary: xr.Dataset) -> list[str]:
    """Name its measures that each estimate has a value of, without its interval."""
    found = measures_in(summary)
    return [name for name, own in found.items() if isinstance(own, Loss) and Needs.INTERVALS not in own.needs]


def in_cells(offered: Needs = ~Needs.NOTHING) -> list[str]:
    """Name the measures that each cell of such a study's summary has, if it has theory too."""
    found = [*simulated(offered).values(), *(own for own in PREDICTED if own.needs in offered)]
    return [own.name for own in found if own is not RELATIVE_MSE]
