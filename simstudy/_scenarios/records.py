"""A stored design, read back with its kind of scenario."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from simstudy._design.components import Component
from simstudy._design.design import Design
from simstudy._design.factors import Grid, Tie
from simstudy._design.scenario import Scenario
from simstudy._scenarios.classifier import ClassifierScenario
from simstudy._scenarios.dealt_posteriors import MulticlassClassifierScenario, PosteriorFileScenario
from simstudy._scenarios.gaussian import GaussianScenario
from simstudy._scenarios.own_function import FunctionScenario
from simstudy._scenarios.own_posteriors import MulticlassFunctionScenario
from simstudy._scenarios.scores import ScoreScenario

# By the entry "scenario" of a record. Score families write none.
SCENARIOS: dict[str, type[Scenario]] = {
    kind.name: kind
    for kind in (
        ScoreScenario,
        ClassifierScenario,
        FunctionScenario,
        GaussianScenario,
        PosteriorFileScenario,
        MulticlassClassifierScenario,
        MulticlassFunctionScenario,
    )
}


def design_from_record(record: Mapping[str, Any]) -> Design:
    scenario = SCENARIOS[record.get("scenario", "scores")].from_record(record)
    scenario = replace(
        scenario, val_sampling=record.get("val_sampling", "fixed"), classes=tuple(record.get("categories", ()))
    )
    ties = {name: Tie(*tie) for name, tie in record["ties"].items()}
    quantifiers = {label: Component(**entry) for label, entry in record["quantifiers"].items()}
    grid = Grid.of(record["factors"], ties, scenario.role_of)
    return Design(grid, scenario, quantifiers, record["replications"], record["seed"], record["intervals"])
