"""The keys `measures` and `rank_by`."""

from typing import Any

from simstudy._config.reserved_names import is_reserved
from simstudy._design.design import Design
from simstudy._design.specs import Spec, function_spec
from simstudy._measures.class_axis import offered_by
from simstudy._measures.own_losses import loss_of, worst_losses
from simstudy._measures.registry import MEASURES, ranking_choices
from simstudy._utils.errors import InputError, one_of

MAX_MEASURES = 50


def read_measures(block: dict[str, Any] | None, design: Design) -> dict[str, Spec]:
    """Return a spec for each of the user's losses, which is tried on a few estimates."""
    entries = {name: entry for name, entry in (block or {}).items() if entry is not None}
    if len(entries) > MAX_MEASURES:
        raise InputError(f"measures has {len(entries)} names; the limit is {MAX_MEASURES}. Remove some.")
    taken = {*MEASURES, *design.grid, *design.grid.ties, "auc", "base_label", "category"}
    taken |= {option for variant in design.variants.values() for option in variant.values}
    specs = {}
    for name, entry in entries.items():
        if not name.isidentifier():
            raise InputError(f"measures.{name} is not a valid name. Use letters, digits and underscores.")
        if name in taken or is_reserved(name) or name.endswith("_diff"):
            raise InputError(f"measures.{name}: that name is taken by a measure, a factor or a result. Choose another.")
        options = dict(entry) if isinstance(entry, dict) else {"_target_": entry}
        if "_target_" not in options:
            raise InputError(
                f"measures.{name} has no _target_. Give a function, as in measures.{name}=module.function."
            )
        try:
            specs[name] = function_spec(options.pop("_target_"), options)
        except InputError as error:
            raise InputError(f"measures.{name}: {error}") from None
        worst_losses(loss_of(name, specs[name]), design)
    return specs


def check_rank_by(name: str, design: Design) -> None:
    choices = [*ranking_choices(offered_by(design)), *design.measures]
    if name not in choices and name in ranking_choices():
        needs = {"seconds": "timing=true", "nmd": "many classes that all cells share"}.get(
            name, "intervals, as with intervals=0.95"
        )
        raise InputError(f"rank_by={name} needs a study with {needs}. Add that, or choose another measure.")
    one_of("rank_by", name, choices)
