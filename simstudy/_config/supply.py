"""Whether a finite class has enough items for the disjoint sets of its most demanding cell."""

from simstudy._config.distortion_keys import is_at_work
from simstudy._design.design import Design
from simstudy._scenarios.score_draws import most_items

NOUNS = {"pos": "positives", "neg": "negatives"}


def most_needed(design: Design, side: str) -> int:
    grid = design.grid
    with_base = any(part.runner().needs_base for part in design.quantifiers.values())
    hardest_test = {"n_test": max(grid["n_test"]), "prevalence": (max if side == "pos" else min)(grid["prevalence"])}
    cells = grid.cells_over(grid.dimensions_of(["n_train", "n_val", "val_prevalence", "label_noise"]))
    needs = [most_items(design.scenario, {**cell, **hardest_test}, with_base) for cell in cells]
    return int(max(own[list(NOUNS).index(side)] for own in needs))


def needs_in_words(design: Design) -> str:
    grid, scenario = design.grid, design.scenario
    sizes = [
        f"{name}={max(grid.values_of(name)):.0f}" for name in ("n_train", "n_val", "n_test") if grid.values_of(name)
    ]
    text = f"{', '.join(sizes[:-1])} and {sizes[-1]}"
    if any(part.runner().needs_base for part in design.quantifiers.values()):
        text += ", with Mixed's base sample"
    if "binomial" in (scenario.sampling, scenario.val_sampling) or is_at_work(grid, "label_noise"):
        text += " (a set with random counts may be all of one class)"
    return text
