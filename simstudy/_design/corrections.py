"""What releases have corrected, so that numbers from before a correction are never mixed with later ones.

A folder records for each label how long this list was when the label was added. So only ever append to it.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from simstudy._design.design import Design
from simstudy._design.estimators import mappings_in
from simstudy._design.factors import Role
from simstudy._design.share_levels import mean_shares
from simstudy._design.specs import ONE_VS_REST
from simstudy._utils.errors import InputError
from simstudy._utils.rounding import class_counts, positives
from simstudy.families import Empirical
from simstudy.families._base import on_unit_interval
from simstudy.multiclass._posterior_batch import labelled_from
from simstudy.quantifiers._common.classifiers import learns_training_shares, may_move_prior
from simstudy.quantifiers._counting import AT_THRESHOLD
from simstudy.quantifiers._numerics.priors import prior_of, prior_of_file

# scikit-learn's classifiers that lack predict_proba, at least with their default options.
_WITH_MARGINS = {"SVC", "NuSVC", "LinearSVC", "RidgeClassifier", "RidgeClassifierCV", "SGDClassifier", "Perceptron"}
_WITH_MARGINS |= {"PassiveAggressiveClassifier", "OneVsOneClassifier"}


class Correction(NamedTuple):
    concerns: Callable[[Design, str], bool]
    reason: str
    is_still_offered: bool = False  # if so, a request that asks for the old numbers may add to them


def _ows_on_the_real_line(design: Design, label: str) -> bool:
    spec = design.quantifiers[label]
    if spec.target != "simstudy.quantifiers.OWS" or spec.options.get("calibrate") == "known":
        return False
    if spec.options.get("support") == "real":
        return True
    cells = design.grid.cells_over(design.grid.with_role(Role.POPULATION))
    try:
        return not all(on_unit_interval(*design.scenario.distributions(cell) or ()) for cell in cells)
    except InputError:  # only code or data that are not at hand could rule it out
        return True


def _method_of(design: Design, label: str) -> tuple[str, dict[str, Any]]:
    """Return the name and the options of a built-in, also from within `OneVsRest`. A plug-in has no name."""
    spec = design.quantifiers[label]
    if not spec.built_in:
        return "", {}
    if spec.target != ONE_VS_REST:
        return spec.name, spec.options
    inner = spec.options["quantifier"]
    return inner["_target_"].rpartition(".")[2], spec.options | inner


def _classifier_parts(design: Design) -> list[Mapping[str, Any]]:
    """Return the entries of a stored classifier. Opening a folder does not build it, so their names must tell."""
    spec = design.scenario.specs["scenario.classifier"]
    return list(mappings_in({"_target_": spec.target, **spec.options}))


def _is_foreign(part: Mapping[str, Any]) -> bool:
    return not str(part.get("_target_", "sklearn.")).startswith("sklearn.")


def _name_of(part: Mapping[str, Any]) -> str:
    return str(part.get("_target_")).rpartition(".")[2]


def _may_have_another_prior(design: Design) -> bool:
    if (classifier := getattr(design.scenario, "classifier", None)) is not None:
        return not learns_training_shares(classifier)
    return any(_is_foreign(part) or may_move_prior(_name_of(part), part) for part in _classifier_parts(design))


def _sld_with_another_prior(design: Design, label: str) -> bool:
    name, options = _method_of(design, label)
    if name != "SLD" or not options.keys().isdisjoint({"prior", "calibrate"}):
        return False
    scenario, data = design.scenario, design.scenario.data()
    if "scenario.classifier" in scenario.specs:
        return _may_have_another_prior(design)
    if scenario.name not in ("scores", "posteriors", "gaussian"):
        return False
    if scenario.val_sampling == "binomial" or (scenario.data_digest() and not data):
        return True
    cells = design.grid.cells_over(["n_val", "val_prevalence"])
    sets = [(cell["val_prevalence"], cell["n_val"]) for cell in cells]
    if scenario.name == "scores":
        prior = prior_of((Empirical(data["scores/pos"]), Empirical(data["scores/neg"]))) if data else 0.5
        return any(positives(share, size) / size != prior for share, size in sets)
    if scenario.name == "posteriors":
        whole = labelled_from(data["items/features"].T, data["items/label"])
        priors = prior_of_file(whole.posteriors[0], whole.counts)
        return any((class_counts(mean_shares(own, len(priors)), size) / size != priors).any() for own, size in sets)
    return False


def _may_give_margins(design: Design) -> bool:
    if "scenario.classifier" not in design.scenario.specs:
        return False
    if (classifier := getattr(design.scenario, "classifier", None)) is not None:
        return not hasattr(classifier, "predict_proba")
    parts = _classifier_parts(design)
    if any(map(_is_foreign, parts)):
        return True
    is_calibrated = any(_name_of(part) == "CalibratedClassifierCV" or part.get("probability") for part in parts)
    return not is_calibrated and any(_name_of(part) in _WITH_MARGINS for part in parts)


def _margins_cut_at_a_half(design: Design, label: str) -> bool:
    name, options = _method_of(design, label)
    at_default = name in AT_THRESHOLD and options.keys().isdisjoint({"threshold", "calibrate"})
    has_threshold = design.quantifiers[label].target != "simstudy.multiclass.CC"  # that one takes the largest posterior
    return at_default and has_threshold and _may_give_margins(design)


def _margins_of_pairs(design: Design, label: str) -> bool:
    stored = str(design.scenario.record().get("classifier"))
    return len(design.scenario.classes) == 3 and "'ovo'" in stored and _may_give_margins(design)


def _file_with_replacement(design: Design, label: str) -> bool:
    return bool(design.scenario.data_digest()) and design.scenario.record().get("replace") is True


CORRECTIONS = [
    Correction(
        _ows_on_the_real_line,
        "OWS was biased on long tails outside [0, 1], and now calibrates such scores by their ranks",
    ),
    Correction(
        lambda design, label: design.intervals is not None,
        "intervals were too narrow on tied or piled scores and small validation sets",
    ),
    Correction(_sld_with_another_prior, "SLD assumed a prior that need not be that of the scores"),
    Correction(_margins_cut_at_a_half, "if the classifier gives margins, they were not cut where its predictions are"),
    Correction(_margins_of_pairs, "margins of pairs of classes were taken for those of the classes"),
    Correction(
        _file_with_replacement,
        "validation and test sets shared scores of the file, which flatters histogram methods on a small one",
        is_still_offered=True,
    ),
    Correction(
        lambda design, label: design.intervals is not None,
        "intervals left out a method's bias, or were wider than they need be",
    ),
]


def corrected(design: Design, known: Mapping[str, int], labels: Collection[str], reading: bool) -> dict[str, str]:
    """Return the reasons for each of these labels whose stored numbers a correction has outdated.

    Numbers that today's code still gives on request count only for `reading`.
    """
    reasons = {}
    for label in design.quantifiers:
        later = CORRECTIONS[known.get(label, 0) :] if label in labels else []
        later = [correction for correction in later if reading or not correction.is_still_offered]
        if found := [correction.reason for correction in later if correction.concerns(design, label)]:
            reasons[label] = "; ".join(found)
    return reasons
