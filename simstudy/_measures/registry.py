"""All measures by name, in the order of a summary's variables."""

from simstudy._design.distortions import DISTORTIONS
from simstudy._design.factors import CATEGORY, COMMON_ROLES
from simstudy._measures.against_baseline import MSE_DIFF, MSE_RATIO, RELATIVE_MSE
from simstudy._measures.bias_and_variance import ABS_BIAS, BIAS, VARIANCE
from simstudy._measures.coverage import COVERAGE, WIDTH
from simstudy._measures.losses import KLD, MAE, MSE, NMD, RAE, RMSE
from simstudy._measures.measure import Loss, Measure, Needs, Simulated
from simstudy._utils.errors import InputError

PREDICTED = (
    Measure(name="bias_theory", title="Predicted bias", from_theory=True, per_class=True, signed=True, reference=0),
    Measure(name="variance_theory", title="Predicted variance", from_theory=True, per_class=True, never_negative=True),
    Measure(name="mse_theory", title="Predicted MSE", from_theory=True, never_negative=True),
    Measure(
        name="variance_bound", title="Variance bound", from_theory=True, never_negative=True, needs=Needs.TWO_CLASSES
    ),
)
BUILT_IN = (
    *(BIAS, VARIANCE, MSE, RMSE, MAE, RAE, KLD, NMD, MSE_DIFF, MSE_RATIO, COVERAGE, WIDTH, ABS_BIAS),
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
        explanation="by MSE within each cell, from 1 for the best; only the least is bold",
        scaled=False,
        decimals=2,
    ),
    *(Measure(name=name, title=name.capitalize(), scaled=False, decimals=0) for name in ("beats", "ties", "loses")),
)
MEASURES: dict[str, Measure] = {measure.name: measure for measure in BUILT_IN}
_OTHER_VARIABLES = {"quantifier", "truth", "random_shares", "n_ok", "n_undefined", "n_missing", "n_no_interval"}
_OTHER_VARIABLES |= {"over_bound", "control_variates_used", "control_variates_gain"}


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
        raise InputError(f"{name!r} is taken or is no name for a measure. Choose another, of letters, digits and _.")
    MEASURES[name] = measure


def summary_variables() -> set[str]:
    """Name what a summary, or a figure of one, may hold beside the averages and the standard errors."""
    return {*in_cells(), *_OTHER_VARIABLES}


def is_in_summaries(name: str) -> bool:
    return name in summary_variables() or name.startswith("overall_") or name.endswith("_mcse")


def simulated(offered: Needs = ~Needs.NOTHING) -> dict[str, Simulated]:
    """Return the measures that are summed from the estimates of a study that offers this much."""
    return {name: own for name, own in MEASURES.items() if isinstance(own, Simulated) and own.needs in offered}


def losses() -> dict[str, Loss]:
    return {name: own for name, own in MEASURES.items() if isinstance(own, Loss)}


def in_cells(offered: Needs = ~Needs.NOTHING) -> list[str]:
    """Name the measures that each cell of such a study's summary has, if it has theory too."""
    found = [*simulated(offered).values(), *(own for own in PREDICTED if own.needs in offered)]
    return [own.name for own in found if own is not RELATIVE_MSE]
