"""The quantifiers, measures, figures, status codes and public names, from their objects and docstrings."""

import inspect
import re
from functools import cached_property, partial
from types import ModuleType

import simstudy
from simstudy import families, figures, multiclass, quantifiers, theory
from simstudy._config.figure_options import KINDS
from simstudy._measures.measure import Needs
from simstudy._measures.registry import MEASURES, OTHER_VARIABLES, in_cells
from simstudy.quantifiers._common.status import REASONS, Status

COMMON_OPTIONS = {"classifier", "cv", "pos_label", "clip"}
NEEDS = {
    Needs.NOTHING: "",
    Needs.INTERVALS: "`intervals`",
    Needs.TIMING: "`timing`",
    Needs.TWO_CLASSES: "two classes",
    Needs.MANY_CLASSES: "many classes",
}
DRAWN_BY = {
    "overview": figures.surface,
    "surfaces": figures.surface,
    "curves": figures.curves,
    "wins": figures.wins,
    "ranks": figures.mean_ranks,
    "mse_split": figures.mse_split,
    "nested_loop": figures.nested_loop,
    "errors": figures.error_distributions,
    "zip": figures.zip_plot,
    "theory": figures.theory_curves,
    "efficiency": figures.curves,
    "weights": figures.threshold_weights,
    "triangle": figures.error_triangle,
    "shift": figures.error_by_shift,
    "diagonal": figures.diagonal,
    "time": figures.error_by_time,
}
SPECIAL_KINDS = {
    "overview": 'Draw the whole grid in one map, with `"mse_ratio", average=True`.',
    "efficiency": 'Draw the variance over its bound, with the measure `"over_bound"`.',
}


def one_line(text: str) -> str:
    return " ".join(text.split()).replace("``", "`")


def summary_of(thing: object) -> str:
    """Return the first paragraph of its docstring, without the pointers to other docstrings."""
    paragraph = one_line(inspect.getdoc(thing).split("\n\n")[0])
    return re.sub(
        r" (See `\w+`.*(?=\.$)|It takes the options? of [^.]*|`\w+`[^.]* other names? for it)\.", "", paragraph
    )


def methods_in(package: ModuleType) -> dict[type, list[str]]:
    """Return its built-in quantifiers, each with all its names."""
    found = {}
    for name in sorted(package.__all__, key=str.lower):
        kind = getattr(package, name)
        if inspect.isclass(kind) and issubclass(kind, package.Quantifier) and "description" in vars(kind):
            found.setdefault(kind, []).append(name)
    return {kind: sorted(names, key=lambda name: name != kind.__name__) for kind, names in found.items()}


def quantifier_rows(package: ModuleType) -> list[list[str]]:
    rows = [["Name", "In words", "Estimate", "Options and their defaults", "Source"]]
    for kind, names in sorted(methods_in(package).items(), key=lambda item: item[0].__name__.lower()):
        own = [option for option in inspect.signature(kind).parameters.values() if option.name not in COMMON_OPTIONS]
        options = [
            option.name if option.default in (None, option.empty) else f"{option.name}={option.default}"
            for option in own
        ]
        works = [f"{work.authors} ({work.year})" if work.year else work.authors for work in kind.description.works]
        rows.append([code(names), kind.description.title, summary_of(kind), code(options), "; ".join(works)])
    return rows


def code(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def option_rows(package: ModuleType, first: list[str]) -> list[list[str]]:
    """Take each option from the docstrings that explain it. The others only point to those."""
    explained = {}
    for kind in dict.fromkeys([*(getattr(package, name) for name in first), *methods_in(package)]):
        section = re.search(r"(?s)Parameters\n-+\n(.*?)(\n\n|$)", inspect.getdoc(kind))
        for names, values, text in re.findall(r"(?m)^(\S.*?) : (.*)\n((?:    .*\n?)+)", section[1] if section else ""):
            if not text.strip().startswith("As for"):
                explained.setdefault((names, values, one_line(text)), kind.__name__)
    rows = [[f"`{name}`", owner, f"`{values}`", text] for (name, values, text), owner in explained.items()]
    return [["Option", "Class", "Values", "Meaning"], *sorted(rows, key=lambda row: row[0])]


def measure_rows() -> list[list[str]]:
    rows = [["Name", "Meaning", "Per class", "Needs"]]
    for name in [*in_cells(), "relative_mse"]:
        own = MEASURES[name]
        assert own.definition, f"The measure {name} has no definition."
        rows.append([f"`{name}`", own.definition, "yes" * own.per_class, NEEDS[own.needs]])
    return rows


def variable_rows() -> list[list[str]]:
    return [["Name", "Meaning"], *([f"`{name}`", text] for name, text in OTHER_VARIABLES.items())]


def status_rows() -> list[list[str]]:
    rows = [["Code", "Name", "Why the quantifier has no estimate"]]
    return rows + [[str(int(status)), f"`{status.name.lower()}`", REASONS.get(status, "")] for status in Status]


def figure_rows() -> list[list[str]]:
    rows = [["Kind", "Function", "What it does"]]
    for kind in KINDS:
        rows.append(
            [f"`{kind}`", f"`{DRAWN_BY[kind].__name__}`", SPECIAL_KINDS.get(kind) or summary_of(DRAWN_BY[kind])]
        )
    return rows


def call_of(name: str, thing: object) -> str:
    """Write how it is called. A long list of keywords is left to `help`."""
    if not inspect.isfunction(thing):
        return f"`{name}`"
    given = [own for own in inspect.signature(thing).parameters.values() if own.name != "self"]
    shown = given if len(given) <= 7 else [own for own in given if own.kind is own.POSITIONAL_OR_KEYWORD]
    text = str(inspect.Signature([own.replace(annotation=own.empty) for own in shown]))
    return f"`{name}{text}`" if shown == given else f"`{name}{text[:-1]}, ...)`"


def name_rows(package: ModuleType) -> list[list[str]]:
    """The built-in quantifiers have tables of their own."""
    left_out = methods_in(package) if package in (quantifiers, multiclass) else {}
    things = {name: getattr(package, name) for name in sorted(package.__all__, key=str.lower)}
    rows = [
        [call_of(name, own), summary_of(own)] for name, own in things.items() if callable(own) and own not in left_out
    ]
    return [["Name", "What it is or does"], *rows]


def member_rows(kind: type, *further: str) -> list[list[str]]:
    members = dict(
        inspect.getmembers(kind, lambda own: inspect.isfunction(own) or isinstance(own, property | cached_property))
    )
    members |= {name: getattr(quantifiers.TAC, name) for name in further}
    rows = [[call_of(name, own), summary_of(own)] for name, own in members.items() if not name.startswith("_")]
    return [["Name", "What it is or does"], *rows]


TABLES = {
    "quantifiers": partial(quantifier_rows, quantifiers),
    "options": partial(option_rows, quantifiers, ["Quantifier", "SCS", "PCC", "Sweep"]),
    "quantifiers for many classes": partial(quantifier_rows, multiclass),
    "options for many classes": partial(option_rows, multiclass, ["CC"]),
    "measures": measure_rows,
    "other variables": variable_rows,
    "status codes": status_rows,
    "figures": figure_rows,
    "Study": partial(member_rows, simstudy.Study),
    "Quantifier": partial(member_rows, quantifiers.Quantifier, "curve", "get_best_thresholds"),
    "Table": partial(member_rows, figures.Table),
}
TABLES |= {
    own.__name__: partial(name_rows, own) for own in (simstudy, quantifiers, multiclass, families, theory, figures)
}
