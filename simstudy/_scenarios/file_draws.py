"""The default draws from a file of scores: disjoint sets where it has enough scores, and else from a smoothed copy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from simstudy._design.distortions import Distortions
from simstudy._design.factors import Cell, Role
from simstudy._design.scenario import Drawn, Scenario
from simstudy._scenarios.score_draws import ScoreSampler, most_items
from simstudy._utils.types import Array


def is_supplied(scenario: Scenario, scores: Mapping[str, Array], cell: Cell) -> bool:
    """Say whether a cell gets disjoint sets. Drift favours some scores, so it cannot do without replacement."""
    if Distortions.of(cell).with_role(Role.TEST):
        return False
    return bool((most_items(scenario, cell, with_base=False) <= [len(scores["pos"]), len(scores["neg"])]).all())


@dataclass(frozen=True)
class FileSampler:
    scores: Mapping[str, Array]
    disjoint: ScoreSampler
    smoothed: ScoreSampler

    def batches(self, cells: Sequence[Cell], replications: range, with_base: bool) -> Iterator[Drawn]:
        places: dict[bool, list[int]] = {}
        for place, cell in enumerate(cells):
            places.setdefault(is_supplied(self.disjoint.scenario, self.scores, cell), []).append(place)
        for supplied, own in places.items():
            sampler = self.disjoint if supplied else self.smoothed
            for drawn in sampler.batches([cells[place] for place in own], replications, with_base):
                yield drawn._replace(places=[own[place] for place in drawn.places])
