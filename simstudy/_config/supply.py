"""Whether a finite class has enough items for the disjoint sets of its most demanding cell."""

from simstudy._config.distortion_keys import is_at_work
from simstudy._design.design import Design
from simstudy._utils.rounding import positives

NOUNS = {"pos": "positives", "neg": "negatives"}


def most_needed(design: Design, side: str) -> int:
    """A set whose counts are random may take all its items from one class."""
    grid, scenario = design.grid, design.scenario
    with_base = any(part.runner().needs_base for part in design.quantifiers.values())
    random_validation = scenario.val_sampling == "binomial" or is_at_work(grid, "label_noise")
    random_test = scenario.sampling == "binomial"

    def count(share: float, size: int, random: bool) -> int:
        if random:
            return size
        return positives(share, size) if side == "pos" else size - positives(share, size)

    most_test = max if side == "pos" else min
    n_test, needed = max(grid["n_test"]), 0
    for cell in grid.cells_over(grid.dimensions_of(["n_train", "n_val", "val_prevalence"])):
        share = cell["val_prevalence"]
        own = count(share, int(cell.get("n_train", 0)), False) + count(share, cell["n_val"], random_validation)
        needed = max(needed, own + (count(share, n_test, random_test) if with_base else 0))
    return needed + count(most_test(grid["prevalence"]), n_test, random_test)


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
