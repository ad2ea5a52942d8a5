"""A study's design as a paper's methods section states it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import xarray as xr

from simstudy._design.design import Design
from simstudy._design.distortions import DISTORTIONS, at_work_in
from simstudy._design.factors import COMMON_ROLES, Role, Tie
from simstudy._design.share_levels import UNIFORM
from simstudy._design.specs import OF_INNER, WRAPPERS, built_in_description
from simstudy._design.variants import option_text
from simstudy._measures.measure import Needs
from simstudy._measures.registry import MEASURES
from simstudy._results.combined_runs import run_names
from simstudy._results.precision import SHARE_OF_CELLS
from simstudy._results.study import reader_of
from simstudy._results.wording import percent
from simstudy._utils import citations
from simstudy._utils.citations import Description, Work
from simstudy._utils.text import counted
from simstudy.figures._numbers import listing, number, values_text
from simstudy.figures._option_words import TRIED, option_phrase
from simstudy.figures._presentation import presentation_of
from simstudy.figures._report.contents import Contents
from simstudy.figures._report.paths import without_folders
from simstudy.figures._words import Words, capitalised
from simstudy.quantifiers._common.held_out import FOLDS, SETS_PER_FOLD
from simstudy.quantifiers._common.options import GAP_DEFAULTS, SMOOTHING_DEFAULTS
from simstudy.quantifiers._counting import USUAL_THRESHOLD
from simstudy.quantifiers._runner import Runner

_WITH_MARGINS = f"{USUAL_THRESHOLD} (0 for margins)"
_ON_TUNING = (
    f"Tuning holds out each of {FOLDS} folds of the validation scores, draws {SETS_PER_FOLD} test sets from it at "
    "uniform prevalences, and takes the setting with the least mean loss"
)
_OF_EVERY_SWEEP = {"min_gap", "pilot", "rates", "counts"}  # by which a user's sweep is known without its code


class Passage(NamedTuple):
    text: str
    works: Sequence[Work] = ()  # to cite after it
    then: str = ""  # the punctuation after those


class MethodSettings(NamedTuple):
    name: str
    target: str
    options: str  # as in a config
    in_words: str


def paragraphs(contents: Contents) -> dict[str, list[Passage]]:
    """Follow Morris, White and Crowther's order, under their headings. Combined runs are named where they differ."""
    runs = list(zip(run_names(contents.studies), map(_paragraphs, contents.of_each_run()), strict=True))
    found = {}
    for heading in runs[0][1]:
        versions = [
            own[heading]
            for place, (_, own) in enumerate(runs)
            if all(own[heading] != other[heading] for _, other in runs[:place])
        ]
        found[heading] = versions[0] if len(versions) == 1 else []
        for version in versions if len(versions) > 1 else ():
            names = [name for name, own in runs if own[heading] == version]
            found[heading] += [Passage(f"In {listing(names, len(names))}:"), *version]
    return found


def _paragraphs(contents: Contents) -> dict[str, list[Passage]]:
    design, words = reader_of(contents.study).requested, contents.words
    return {
        "Aims": _aims(contents, design),
        "Data": [
            Passage(text) for text in [*_data(design, words), contents.study.summary.attrs.get("draws_note")] if text
        ],
        "Estimand": [Passage(_estimand(design, words))],
        "Quantifiers": _quantifiers(contents),
        "Measures": _measures(contents, design),
    }


def _aims(contents: Contents, design: Design) -> list[Passage]:
    scenario = design.scenario
    drifts = any(kind.role is Role.TEST for kind in at_work_in(design.grid))
    keeps = ", and each class keeps its distribution of scores" if scenario.draws_classes and not drifts else ""
    runs = contents.study.provenance["estimates"] or json.loads(contents.study.summary.attrs["packages"])
    versions = dict.fromkeys(str(run["simstudy"]) for run in runs)
    return [
        Passage("This study" if scenario.repeated else "This simulation study", [citations.MORRIS_2019]),
        Passage(f"measures how well quantifiers estimate {scenario.estimand().aim} from the validation set's{keeps}."),
        Passage(f"It was run with simstudy {listing(versions)}", [citations.SIMSTUDY], "."),
    ]


def _data(design: Design, words: Words) -> list[str]:
    scenario, grid = design.scenario, design.cells
    validation = "a labelled validation set"
    if scenario.draws_classes:
        validation += f", {_with_factors(scenario.estimand().validation, words)},"
    distortions = {name: scenario.sentence_on(kind) for name, kind in DISTORTIONS.items() if grid.values_of(name)}
    classes = words.classes()
    varied = [f"{words.the(name)} ({values_text(values)})" for name, values in grid.items() if len(values) > 1]
    fixed = {name: values[0] for name, values in grid.items() if len(values) == 1}
    fixed_texts = words.phrases({name: value for name, value in fixed.items() if not words.is_in_distribution(name)})
    sentences = [
        "" if scenario.repeated else f"Each replication draws {validation} and an unlabelled test set.",
        f"The scores' distributions are: {listing(classes)}."
        if len(classes) == 2
        else without_folders(scenario.wording().mechanism),
        *map(without_folders, scenario.on_cells(grid)),
        *(text.format(words.the(name)) for name, text in distortions.items() if text),
        _on_uniform(design) if UNIFORM in grid["prevalence"] else "",
        f"The design {'crosses' if len(varied) > 1 else 'varies'} {listing(varied, 30)}." if varied else "",
        *(_tie(name, tie, words) for name, tie in grid.ties.items()),
        f"Fixed are: {listing(fixed_texts, 30)}." if fixed_texts else "",
        f"That gives {counted(grid.size, 'cell')}, with {counted(design.replications, 'replication')} per cell, from "
        f"the seed {design.seed}.",
        f"Each replication has {counted(design.test_sets, 'test set')} per cell. They share a classifier, so the "
        "replication is the unit of Monte Carlo error."
        if scenario.repeated
        else "",
        "All quantifiers see the same draws, and the cells share their random numbers.",
    ]
    return list(filter(None, sentences))


def _on_uniform(design: Design) -> str:
    unit = "test set" if design.scenario.repeated else "replication"
    if design.scenario.classes:
        return f"A uniform prevalence is a new vector in each {unit}, drawn uniformly from the simplex."
    return f"A uniform prevalence is a new number in each {unit}, drawn uniformly from [0, 1]."


def _tie(name: str, tie: Tie, words: Words) -> str:
    times = f"{number(tie.scale)} times " if tie.scale != 1 else ""
    offset = f", {'plus' if tie.offset > 0 else 'less'} {number(abs(tie.offset))}" if tie.offset else ""
    return f"{capitalised(words.the(name))} equals {times}{words.the(tie.source)}{offset}."


def _estimand(design: Design, words: Words) -> str:
    if not design.scenario.draws_classes:
        return "The target is the truth that the scenario gives with each replication."
    return _with_factors(design.scenario.estimand().target, words)


def _with_factors(text: str, words: Words) -> str:
    return text.format_map({name: words.the(name) for name in COMMON_ROLES})


def _options_by_name(contents: Contents) -> dict[str, list[dict[str, Any]]]:
    """Gather the variants' options under their base label."""
    design = reader_of(contents.study).requested
    options = json.loads(contents.study.summary.attrs["quantifier_options"])
    threshold = _WITH_MARGINS if design.scenario.may_give_margins else USUAL_THRESHOLD
    gathered: dict[str, list[dict[str, Any]]] = {}
    for label, spec in design.quantifiers.items():
        if spec.built_in and options[label].get("threshold", USUAL_THRESHOLD) is None:
            options[label]["threshold"] = threshold
        gathered.setdefault(_base_name(contents, label), []).append(options[label])
    return gathered


def _base_name(contents: Contents, label: str) -> str:
    variant = reader_of(contents.study).requested.variants.get(label)
    return contents.words.quantifier(variant.base_label if variant else label)


def _quantifiers(contents: Contents) -> list[Passage]:
    design = reader_of(contents.study).requested
    methods: dict[tuple[str, str], tuple[Description, list[str]]] = {}  # a wrapper is another method around each
    for label, spec in design.quantifiers.items():
        description = spec.description or Description(without_folders(spec.target))
        _, names = methods.setdefault((spec.target, description.title), (description, []))
        names += {_base_name(contents, label)} - set(names)
    passages, definitions = [Passage("The study covers")], []
    for place, (description, names) in enumerate(methods.values(), 1):
        left = len(methods) - place
        then = "." if not left else " and" if left == 1 else ","
        passages.append(Passage(f"{description.title} ({', '.join(names)})", description.works, then))
        if description.definition:
            subject = names[0] if len(names) == 1 else capitalised(description.title)
            definitions.append(Passage(f"{subject} {description.definition.removesuffix('.')}."))
    if any(spec.settings for spec in design.quantifiers.values()):
        definitions.append(Passage(_ON_TUNING, [citations.MOREO_2021], "."))
    return passages + definitions + _on_many_classes(contents) + _priors(contents)


def _on_many_classes(contents: Contents) -> list[Passage]:
    """What became of the plug-ins was stored with the request, as their code is not run here."""
    reader = reader_of(contents.study)
    design = reader.requested
    built_in = {label: spec for label, spec in design.quantifiers.items() if spec.built_in}
    labels = design.scenario.against_the_rest(built_in, design.grid)
    if labels is None:
        return []
    labels += reader.request.get("plugins_against_the_rest", [])
    sentences = [
        "On more than two classes, a built-in quantifier is replaced by its version for many classes. That takes the "
        "options that were set, and otherwise has its own defaults; those given here are for two classes."
    ]
    if labels:
        interval = ", and take the interval of the optimally weighted sweep" if design.intervals else ""
        sentences.append(
            f"These have no such version, so they set each class against the rest{interval}: {', '.join(labels)}."
        )
    return [Passage(" ".join(sentences))]


def _priors(contents: Contents) -> list[Passage]:
    reader = reader_of(contents.study)
    with_default = [
        label
        for label, part in reader.requested.quantifiers.items()
        if part.built_in and part.name == "SLD" and part.options.keys().isdisjoint({"prior", "calibrate"})
    ]
    if not with_default or reader.corrected().keys() & with_default:
        return []
    return [
        Passage(
            f"The prior of {contents.words.quantifiers(with_default)} is {reader.requested.scenario.wording().prior}."
        )
    ]


def _measures(contents: Contents, design: Design) -> list[Passage]:
    summary = contents.study.summary
    kind = "Estimates are clipped to [0, 1]." if summary.attrs["clip"] else "Estimates are not clipped."
    sentences = [
        kind,
        "Each measure of error is computed per cell, over the replications in which the estimate is defined, with its "
        "Monte Carlo standard error.",
        presentation_of(summary).on_measures,
        *_own_sentences(contents, of_intervals=False),
        *(f"The loss {name} is the mean of {without_folders(own.target)}." for name, own in design.measures.items()),
        " ".join([*_own_sentences(contents, of_intervals=True), *_intervals(contents, design)]),
        _control_variates(summary),
        _precision(summary),
        summary.attrs.get("theory_note", ""),
    ]
    passages = [Passage(text) for text in sentences if text]
    if "ranks" in contents.pictures:
        units = "datasets" if "p_values" in contents.tables else "cells"
        passages.append(Passage(f"Ranks are compared in pairs across the {units}", [citations.DEMSAR_2006], ","))
        passages.append(Passage("with Holm's correction", [citations.HOLM_1979], "."))
    return passages


def _own_sentences(contents: Contents, of_intervals: bool) -> list[str]:
    """Let each measure of the summary say what it is. A quantifier that is alone is compared with none."""
    summary = contents.study.summary
    return [
        contents.words.filled(own.sentence)
        for name, own in MEASURES.items()
        if own.sentence and name in summary and (Needs.INTERVALS in own.needs) == of_intervals
        if summary.sizes["quantifier"] > 1 or not own.paired
    ]


def _intervals(contents: Contents, design: Design) -> list[str]:
    if not design.intervals or reader_of(contents.study).corrected():  # corrected ones were found in another way
        return []
    labels_by_kind: dict[str, list[str]] = {}
    for label in design.quantifiers:
        labels_by_kind.setdefault(_kind_of_interval(design, label), []).append(label)
    return [
        f"For {contents.words.quantifiers(labels, len(labels))}, the interval is {kind}."
        for kind, labels in labels_by_kind.items()
    ]


def _kind_of_interval(design: Design, label: str) -> str:
    of_ows = "that of the optimally weighted sweep, widened to hold the method's estimate"
    inverted = f"{of_ows} and every prevalence that its estimates on simulated test sets do not rule out"
    if design.quantifiers[label].is_given:
        return "that of its file, if that has one"
    if design.quantifiers[label].has_own_weights:
        return "the analytic one for its weights, unless it gives its own or its weights follow the adjusted count"
    if not design.quantifiers[label].built_in:  # its code is not run to find out
        any_plugin = Runner(design.scenario.library.package.Quantifier())
        return f"its own if it gives one, and otherwise {of_ows if any_plugin.has_analytic_interval else inverted}"
    runner = design.runner(label)
    if runner.needs_same_population:
        return "normal, and holds only without a shift"
    if not runner.borrows_interval:
        return "analytic, from the variance of the adjusted estimate, and widened if needed to hold the method's own"
    return of_ows if runner.has_analytic_interval else inverted


def _control_variates(summary: xr.Dataset) -> str:
    if "control_variates_used" not in summary or not summary.control_variates_used.any():
        return ""
    share = float(summary.control_variates_used.mean())
    extent = "" if share == 1 else f" in {percent(share)} of the pairs of a cell and a quantifier"
    return (
        f"Bias, variance, MSE, RMSE and the comparisons are adjusted{extent} by control variates: Legendre polynomials "
        "of the uniform numbers behind the scores, with coefficients from other replications than those they adjust."
    )


def _precision(summary: xr.Dataset) -> str:
    if "precision" not in summary.attrs:
        return ""
    aim = (
        f"the MSE's standard error was at most {number(100 * summary.attrs['precision'])}% of it in "
        f"{SHARE_OF_CELLS:.0%} of the cells, for every quantifier"
    )
    if summary.attrs["precision_met"]:
        return f"Replications were added until {aim}."
    return f"The replications ended before {aim}, which had been the aim."


def method_settings(contents: Contents) -> list[MethodSettings]:
    rows = []
    for name, variants in (pair for own in contents.of_each_run() for pair in _options_by_name(own).items()):
        values: dict[str, dict[str, None]] = {}
        for options in variants:
            for key, value in _in_effect(options).items():
                texts = map(option_text, value if key.startswith(TRIED) else [value])
                values.setdefault(key, {}).update(dict.fromkeys(texts))
        text = "; ".join(f"{key} = {', '.join(texts)}" for key, texts in values.items())
        target = variants[0]["_target_"]
        is_built_in = built_in_description(target) is not None
        phrases = [option_phrase(key, list(texts), is_built_in) for key, texts in values.items()]
        rows.append(MethodSettings(name, *map(without_folders, (target, text, listing(phrases, 30)))))
    return list(dict.fromkeys(rows))


def _in_effect(options: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out what has no effect. A plug-in may use such an option in its own way, but then it sets a value."""
    target = options["_target_"]
    if target in WRAPPERS:
        inner = {key.removeprefix(OF_INNER): options[key] for key in options if key.startswith(OF_INNER)}
        inner |= options["quantifier"]
        name = inner["_target_"].removeprefix("simstudy.quantifiers.").removeprefix("simstudy.multiclass.")
        grid = options.get("grid", {})
        of_inner = {f"its {key}": value for key, value in _in_effect(inner).items() if key not in grid}
        own = {key: options[key] for key in ("calibrate", "loss", "n_test") if key in options}
        tried = {TRIED + key: values for key, values in grid.items()}
        return {"tuned" if tried else "quantifier": name, **own, **of_inner, **tried}
    idle: dict[str, Any] = {"_target_": target}
    is_built_in = target.startswith("simstudy.")
    if (is_built_in and "rates" in options) or options.keys() >= _OF_EVERY_SWEEP:
        if "kernel" not in (options.get("rates"), options.get("counts")):
            idle |= SMOOTHING_DEFAULTS
        if options.get("min_gap") != "optimal":
            idle |= GAP_DEFAULTS
    return {key: value for key, value in options.items() if value is not None and value != idle.get(key)}
