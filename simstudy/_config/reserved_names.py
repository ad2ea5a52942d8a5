"""The names that a user's factor or varied option cannot have, as results or figures have another use for them."""

from simstudy._design.distortions import DISTORTIONS
from simstudy._design.factors import COMMON_ROLES
from simstudy._results.measures import MEASURES, THEORY
from simstudy._utils.errors import InputError

_IN_RESULTS = {"quantifier", "replication", "estimate", "status", "low", "high", "truth", "error", "over_bound"}
_IN_RESULTS |= {"random_shares", "n_ok", "n_undefined", "n_missing", "n_no_interval", *MEASURES, *THEORY}
_IN_RESULTS |= {"control_variates_used", "control_variates_gain"}
_OF_FIGURES = {"study", "measure", "measures", "x", "y", "by", "facets", "quantifiers", "width", "view", "ax", "labels"}
_OF_FIGURES |= {"style", "average", "value", "mcse", "best"}
_RESERVED = {*COMMON_ROLES, *DISTORTIONS, "sampling", "val_sampling", "rng", "self", *_IN_RESULTS, *_OF_FIGURES}


def is_reserved(name: str) -> bool:
    return name in _RESERVED or name.startswith(("pos_", "neg_", "overall_")) or name.endswith("_mcse")


def check_name(key: str, name: str, also_reserved: tuple[str, ...] = ()) -> None:
    if not name.isidentifier():
        raise InputError(f"{key} is no name for an argument. Use letters, digits and underscores.")
    is_taken = name in _RESERVED or name in also_reserved
    if is_taken or is_reserved(name):
        fix = f"Set {name} at the top level instead" if name in (*COMMON_ROLES, *DISTORTIONS) else "Rename it"
        if not is_taken:
            fix += ", without pos_, neg_ or overall_ in front and _mcse behind"
        raise InputError(f"{key}: the name {name!r} is reserved for factors, results or figures. {fix}.")
