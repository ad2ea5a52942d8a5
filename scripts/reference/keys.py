"""The config keys as their schemas declare them, and the files in conf/ that a key can name."""

import textwrap
from functools import partial
from typing import NamedTuple

from omegaconf import OmegaConf

from simstudy._config import cluster_keys
from simstudy._config.command_keys import LequaKeys, ReportKeys
from simstudy._config.figure_options import FigureOptions
from simstudy._config.files import BUILT_IN, ConfigFiles
from simstudy._estimating.quantify_keys import QuantifyKeys
from simstudy._scenarios import family_keys, own_function
from simstudy._scenarios.kinds import SCENARIOS
from simstudy._schema.study_keys import StudyConfig
from simstudy._workflows import plan_request

FILES = ConfigFiles(None)
COMMANDS = {"quantify": QuantifyKeys, "plan": plan_request.PlanKeys, "report": ReportKeys, "lequa": LequaKeys}


class Key(NamedTuple):
    name: str
    default: str  # empty if there is none
    example: str
    is_required: bool
    description: str


def written(value: object) -> str:
    """Write a value as a command would have it."""
    if isinstance(value, list):
        return f"[{','.join(map(written, value))}]"
    if isinstance(value, dict):
        return written(value["_target_"]) if "_target_" in value else ",".join(map(str, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def content_of(name: str) -> dict:
    return OmegaConf.to_container(OmegaConf.load(BUILT_IN / f"{name}.yaml"))


def keys_of(schema: type, file: str = "") -> list[Key]:
    """A file in conf/ may give defaults that the schema lacks. A command's own keys come before those it inherits."""
    set_in_file = {name: value for name, value in content_of(file).items() if value != "???"} if file else {}
    found = []
    for name, field in schema.declared().items():
        if field.description:
            is_required = field.is_required() and name not in set_in_file
            default = "" if is_required else written(set_in_file.get(name, field.default))
            found.append(Key(name, default, (field.examples or [""])[0], is_required, field.description))
    if schema in COMMANDS.values():
        found.sort(key=lambda key: key.name not in schema.__annotations__)
    return found


def key_rows(schema: type, file: str = "") -> list[list[str]]:
    prefix = f"{schema.block}." if schema.block else ""
    rows = [["Key", "Default", "Meaning"]]
    for key in keys_of(schema, file):
        default = "required" if key.is_required else f"`{key.default}`" if key.default else ""
        rows.append([f"`{prefix}{key.name}`", default, key.description])
    return rows


def cluster_rows() -> list[list[str]]:
    of_queues = [row for row in key_rows(cluster_keys._Queue, "cluster/slurm")[1:] if row[0] != "`cluster.workers`"]
    return key_rows(cluster_keys._Remote) + of_queues


def figure_rows() -> list[list[str]]:
    return [
        [key, "all" if key == "`figures.include`" else default, text] for key, default, text in key_rows(FigureOptions)
    ]


def file_rows(group: str, heading: str = "", names_in=None) -> list[list[str]]:
    """List a group's files with their first comments, and perhaps with some names that each holds."""
    rows = [["Name", "What it is"] + [heading] * bool(heading)]
    for name in FILES.options(group):
        rows.append([f"`{name}`", FILES.description(f"{group}/{name}")])
        if heading:
            rows[-1].append(", ".join(f"`{own}`" for own in names_in(content_of(f"{group}/{name}"))))
    return rows


def parameters_in(family: dict) -> list[str]:
    if "pos" not in family:
        return []
    shared = [f"{name}={value}" for name, value in family.items() if name not in ("_target_", "pos", "neg")]
    own = [(f"{side}.{name}", value) for side in ("pos", "neg") for name, value in family[side].items()]
    return shared + [f"{name}={value}" for name, value in own if not isinstance(value, bool)]


def help_of(schema: type, heading: str = "keys:") -> str:
    lines = [heading]
    for key in keys_of(schema):
        setting = f"  {key.name}={key.default or key.example}"
        text = key.description.replace("`", "").replace("×", "times")
        lines += textwrap.wrap(text, 110, initial_indent=f"{setting:<27} ", subsequent_indent=" " * 28)
    return "\n".join(lines) + "\n"


def helps() -> dict[str, str]:
    texts = {command: help_of(schema) for command, schema in COMMANDS.items()}
    of_study = f"A plan also takes these keys of a study: {', '.join(plan_request._STUDY_KEYS)}."
    texts["plan"] += (
        f"\n{textwrap.fill(of_study, 110)}\nHere replications is {plan_request._REPLICATIONS} by default.\n"
    )
    return texts | {"study": help_of(StudyConfig, "keys (a list of values makes a factor of the grid):")}


TABLES = {
    "study keys": partial(key_rows, StudyConfig),
    "score file keys": partial(key_rows, family_keys._ScoreFileKeys),
    "own scenario keys": partial(key_rows, own_function._ManyClassFunctionKeys),
    "cluster keys": cluster_rows,
    "figure keys": figure_rows,
    "experiments": partial(file_rows, "experiment"),
    "scenarios": partial(file_rows, "scenario"),
    "clusters": partial(file_rows, "cluster"),
    "families": partial(file_rows, "family", "Parameters and their defaults", parameters_in),
    "sets": partial(file_rows, "quantifiers", "Quantifiers", list),
}
TABLES |= {f"{command} keys": partial(key_rows, schema) for command, schema in COMMANDS.items()}
for schema in set(SCENARIOS) - {family_keys.FamilyKeys, own_function.FunctionKeys}:
    kind = schema.builds[0].name
    TABLES[f"{kind} keys"] = partial(key_rows, schema, f"scenario/{kind}")
