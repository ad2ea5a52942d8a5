"""``python -m simstudy.quantify``."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simstudy._cli._shell import parser, warn
from simstudy._config._files import plugin_folders
from simstudy._config._keys import typed
from simstudy._config._overrides import nested, parse_runs
from simstudy._errors import InputError, one_of, share, true_or_false, whole_number
from simstudy._figure_options import FORMATS

_KEYS = """keys:
  validation=FILE     labelled scores: CSV, TSV, Excel or Parquet
  test=PATH           unlabelled scores: a file, a folder, or a pattern such as 'sets/*.csv'
  base=FILE           a further unlabelled sample at the validation prevalence, which adds Mixed
  quantifiers=all     a set, or a list of names such as [MS,OWS]
  output=FILE.csv     also write test,quantifier,estimate,low,high,status
  figure=FILE.pdf     draw the curves and the swept region, for each test file
  level=0.95  sampling=fixed  resamples=500  seed=0    the intervals; resamples=0 skips the bootstrap
  clip=true
  score_column=score  label_column=label  pos_label=  encoding=utf-8-sig
"""
_COLUMNS = ["test", "quantifier", "estimate", "low", "high", "status"]


@dataclass
class Schema:
    validation: str
    test: str
    base: str | None = None
    quantifiers: Any = "all"
    output: str | None = None
    figure: str | None = None
    level: float = 0.95
    sampling: str = "fixed"
    resamples: int = 500
    seed: int = 0
    clip: bool = True
    score_column: str = "score"
    label_column: str = "label"
    pos_label: str | None = None
    encoding: str = "utf-8-sig"


def _destination(key: str, given: str | None, suffixes: tuple[str, ...]) -> Path | None:
    if given is None:
        return None
    path = Path(given).expanduser()
    if path.suffix.lower()[1:] not in suffixes or path.is_dir():
        raise InputError(f"{key}={given} is not allowed. Give a file name that ends in .{' or .'.join(suffixes)}.")
    existing = next(parent for parent in path.absolute().parents if parent.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{key}={given} cannot be written. Give a file in a folder that can.")
    return path


def _holds_estimates(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(200).strip() in (b"", ",".join(_COLUMNS).encode())


def _table(rows: list[Any], level: float) -> str:
    from simstudy._text import aligned

    cells = [["quantifier", "estimate", f"{100 * level:g}% interval", ""]]
    for row in rows:
        interval = f"{row.low:.4f} to {row.high:.4f}" if row.low <= row.high else ""
        cells.append(
            [row.quantifier, f"{row.estimate:.4f}" if row.status == "ok" else "undefined", interval, row.remark]
        )
    return aligned(cells, left=4)


def main() -> int:
    arguments = parser(
        "simstudy.quantify", "Estimate the share of positives in score files.", _KEYS, True
    ).parse_intermixed_args()
    overrides = parse_runs(arguments.settings)[0].overrides
    changes = {key: overrides.pop(key) for key in list(overrides) if key.startswith("quantifiers.")}
    config = typed(Schema, nested(overrides))
    output, figure = _destination("output", config.output, ("csv",)), _destination("figure", config.figure, FORMATS)
    if output and output.exists() and not _holds_estimates(output):
        raise InputError(f"output={output} holds something other than estimates. Give another name, or delete it.")

    import pandas as pd

    from simstudy._config._compose import Composer
    from simstudy._config._design import read_quantifiers
    from simstudy._quantifying import Panel
    from simstudy._text import write_csv
    from simstudy.data._scores import ScoreFormat, score_files
    from simstudy.quantifiers._inputs import area_under_curve
    from simstudy.quantifiers._intervals import Request
    from simstudy.quantifiers._shift import misfit
    from simstudy.study._components import look_in
    from simstudy.study._folder import replacing

    binomial = one_of("sampling", config.sampling, ("fixed", "binomial")) == "binomial"
    resamples = 0 if config.resamples == 0 else whole_number("resamples", config.resamples, 20, 1_000_000)
    request = Request(share("level", config.level), binomial, resamples)
    seed, clip = whole_number("seed", config.seed, 0), true_or_false("clip", config.clip)
    look_in(plugin_folders(arguments.config_dir))
    components = read_quantifiers(Composer(arguments.config_dir).quantifier_set(config.quantifiers, changes))
    if config.base and not any(component.name == "Mixed" for component in components.values()):
        components |= read_quantifiers(["Mixed"])
    files = ScoreFormat(config.score_column, config.label_column, config.pos_label, config.encoding)
    inputs = [Path(name).expanduser() for name in (config.validation, config.base) if name]
    pos, neg = files.labelled(inputs[0]).values()
    panel = Panel(components, pos, neg, files.unlabelled(inputs[1]) if config.base else None)
    if config.quantifiers != "all" and len(panel.quantifiers) < len(components):
        warn("Mixed is left out, as it needs base=FILE.")
    paths = score_files(config.test)
    others = (
        {path.resolve() for path in [*inputs, output] if path} if paths != [Path(config.test).expanduser()] else set()
    )
    paths = [path for path in paths if path.resolve() not in others] or paths  # a folder may hold those files too
    for path in paths[1:]:  # a bad file stops the run before the work, without holding all in memory
        files.unlabelled(path)
    if (area := area_under_curve(pos, neg)) < 0.5:
        warn(f"the scores in {inputs[0]} are worse than chance (AUC {area:.2f}). Check their direction, and pos_label.")
    records = []
    for path in paths:
        test = files.unlabelled(path).copy()
        test.sort()
        rows = list(panel.rows(test, request, seed, clip))
        print(f"{path}: {len(test):,} scores", _table(rows, request.level), "", sep="\n", flush=True)
        if distance := misfit(pos, neg, test):
            warn(
                f"{path} fits no mixture of the two classes (distance {distance:.3f}), so prior shift does not hold. "
                "Do not trust its estimates."
            )
        records += [(str(path), *row[:-1]) for row in rows]
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        with replacing(output) as aside:
            write_csv(pd.DataFrame(records, columns=_COLUMNS), aside)
        print(f"Estimates: {output}")
    for number, path in enumerate(paths if figure else [], 1):
        from simstudy.figures import sweep_anatomy

        assert figure is not None
        target = figure if len(paths) == 1 else figure.with_stem(f"{figure.stem}-{number}")
        target.parent.mkdir(parents=True, exist_ok=True)
        sweep_anatomy(pos, neg, files.unlabelled(path), note=path.name).savefig(target)
        print(f"Figure: {target}")
    return int(any(record[-1] == "failed" for record in records))
