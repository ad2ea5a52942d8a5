"""Each replication's error in a study of many classes, for the figures that sort replications by their true shares."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simstudy._measures.registry import losses
from simstudy._measures.terms import EstimateArrays
from simstudy._results.study import Study, reader_of
from simstudy._scenarios.posterior_draws import PosteriorScenario
from simstudy._utils.errors import InputError, one_of
from simstudy._utils.types import Array
from simstudy.figures._view import UnsuitedError, View, check_has_estimates, view_of
from simstudy.figures._words import Labels

_MOST_SHARES = 20_000_000  # that are read, in all prevalences together


class Losses(NamedTuple):
    view: View
    truths: Array  # by replication and class, for all prevalences that are shown
    values: Array  # by the view's label and replication; NaN where the estimate is undefined
    validation_shares: Array
    levels: Array  # of the prevalence, for each replication
    note: str  # for the caption, if not all replications were read


def posterior_scenario(study: Study) -> PosteriorScenario:
    scenario = reader_of(study).requested.scenario
    if not isinstance(scenario, PosteriorScenario):
        message = "This figure is for a study of many classes. For a binary one, draw curves or a surface."
        raise UnsuitedError("it needs a study of many classes", message)
    return scenario


def losses_of(
    study: Study, measure: str, quantifiers: Sequence[str] | None, where: Mapping[str, Any], labels: Labels
) -> Losses:
    """Pool the replications of all prevalences, unless one is fixed. Every other factor has one value."""
    check_has_estimates(study)
    reader = reader_of(study)
    loss = losses()[one_of("measure", measure, losses())]
    design, scenario = reader.requested, posterior_scenario(study)
    view = view_of(
        study, [] if "prevalence" in where else ["prevalence"], [], quantifiers, where, labels, measure=measure
    )
    prevalences = np.ravel(view.cells.prevalence.values).tolist()
    most = max(_MOST_SHARES // (len(prevalences) * len(design.quantifiers) * len(scenario.classes)), 1)
    places = [list(design.quantifiers).index(label) for label in view.labels]
    truths, values, levels = [], [], []
    for prevalence in prevalences:
        estimates, own = reader.cell_values(view.fixed | {"prevalence": prevalence}, most)
        drawn = ~np.isnan(own[:, 0])
        truths.append(own[drawn])
        values.append(
            loss.of(EstimateArrays(estimates[0, places][:, drawn], own[drawn], view.fixed["n_test"], clip=False))
        )
        levels += [prevalence] * drawn.sum()
    if not levels:
        raise InputError("These cells hold no replication yet. Finish the study, or choose others.")
    note = f"Each cell's first {most:,} replications are used." if most < design.replications else ""
    validation_shares = scenario.validation_shares(view.fixed)
    return Losses(
        view, np.concatenate(truths), np.concatenate(values, axis=1), validation_shares, np.array(levels), note
    )


@np.errstate(all="ignore")
def binned(values: Array, bins: Array, count: int) -> tuple[Array, Array]:
    """Return the mean of the defined values in each bin, and its standard error."""
    defined = ~np.isnan(values)
    values, bins = values[defined], bins[defined]
    sizes = np.bincount(bins, minlength=count)
    means = np.bincount(bins, values, count) / sizes
    squares = np.bincount(bins, (values - means[bins]) ** 2, count)
    return means, np.sqrt(squares / (sizes - 1) / sizes)
