"""The names that a user's factor or varied option cannot have, as results or figures have another use for them."""

from collections.abc import Collection, Iterable

from simstudy._design.distortions import DISTORTIONS
from simstudy._design.factors import COMMON_ROLES
from simstudy._design.variants import Variant
from simstudy._measures.registry import is_in_summaries, summary_variables
from simstudy._utils.errors import InputError

_IN_RESULTS = {"replication", "estimate", "status", "low", "high", "error"}
_OF_FIGURES = {"study", "measure", "measures", "x", "y", "by", "facets", "quantifiers", "width", "view", "ax", "labels"}
_OF_FIGURES |= {"style", "average", "value", "mcse", "best"}
_RESERVED = {*COMMON_ROLES, "sampling", "val_sampling", "rng", "self", *_IN_RESULTS, *_OF_FIGURES}


def is_reserved(name: str) -> bool:
    return name in (*_RESERVED, *DISTORTIONS) or name.startswith(("pos_", "neg_")) or is_in_summaries(name)


def check_name(key: str, name: str, also_reserved: tuple[str, ...] = ()) -> None:
    if not name.isidentifier():
        raise InputError(f"{key} is not a valid name. Use letters, digits and underscores.")
    is_taken = name in (*_RESERVED, *DISTORTIONS, *also_reserved, *summary_variables())
    if is_taken or is_reserved(name):
        fix = f"Set {name} at the top level instead" if name in (*COMMON_ROLES, *DISTORTIONS) else "Rename it"
        if not is_taken:
            fix += ", without pos_, neg_ or overall_ in front and _mcse behind"
        raise InputError(f"{key}: the name {name!r} is reserved for factors, results or figures. {fix}.")


def check_varied_options(variants: Iterable[Variant], factors: Collection[str]) -> None:
    for label, values in variants:
        for name in values:
            if is_reserved(name) or name in ("base_label", "auc", *factors):
                raise InputError(
                    f"quantifiers.{label}: the option {name!r} cannot vary, as factors, results or figures use that "
                    "name. Rename it in your code."
                )
        if "base_label" in factors:
            raise InputError(
                f"quantifiers.{label}: its options cannot vary beside a factor 'base_label', as results use that name. "
                "Rename it."
            )
