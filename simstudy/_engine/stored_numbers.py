"""Refusing to add to a folder whose numbers today's code would not give."""

import warnings

from simstudy._design.design import Design
from simstudy._design.growth import refuse_any
from simstudy._engine.recheck import recheck
from simstudy._store.store import Store

_BRIEF_TRIALS = 2


def check_stored_numbers(store: Store, requested: Design, whole: Design, briefly: bool = False) -> None:
    """Refuse a folder whose numbers were corrected since, or do not come out of today's code.

    The later parts of a job array look `briefly`, or a slow plug-in would cost each more than its share does.
    """
    refuse_any(
        f"{store.folder} holds numbers that simstudy has corrected since:",
        [f"quantifiers.{label}: {why}" for label, why in store.corrected(requested, requested.quantifiers).items()],
        "They can still be read. To compute them anew, choose another output or give these quantifiers new labels.",
    )
    maker = "family" if whole.scenario.name == "scores" else "scenario"
    labels = _labels_to_recheck(store, requested)
    differences, random = recheck(store, whole, labels, intervals=not briefly, most=_BRIEF_TRIALS if briefly else None)
    refuse_any(
        f"{store.folder} holds numbers that the code no longer gives, so a quantifier, the {maker} or something "
        "that they use has changed:",
        [f"quantifiers.{label} (code): {difference}" for label, difference in differences.items()],
        "Choose another output, restore the code, or give a changed quantifier a new label.",
    )
    if whole.scenario.name != "scores" and any(whole.quantifiers[label].built_in for label in random):
        warnings.warn(
            "The scenario has randomness of its own, so its stored numbers can be neither checked nor replayed. "
            "They are kept. Draw from rng, or set random_state, to make it repeatable.",
            stacklevel=5,
        )
        return
    for label in random:
        warnings.warn(
            f"quantifiers.{label} has randomness of its own, so its stored numbers cannot be checked against its code. "
            "They are kept; if it has changed, give it a new label. Seed it from the scores to make it repeatable.",
            stacklevel=5,
        )


def _labels_to_recheck(store: Store, requested: Design) -> list[str]:
    """Name the requested labels and, to try a user's scenario even if those are all new, the stored built-ins."""
    stored = store.design.quantifiers
    outdated = store.corrected(requested, stored)
    labels = []
    for label, component in stored.items():
        wanted = label in requested.quantifiers or (requested.has_own_scenario and component.built_in)
        if wanted and label not in outdated:
            labels.append(label)
    return labels
