"""``python -m simstudy.quantify``."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simstudy._cli.shell import parser, warn
from simstudy._config.figure_options import FORMATS
from simstudy._config.files import plugin_folders
from simstudy._config.keys import typed
from simstudy._utils.errors import InputError, one_of, share, true_or_false, whole_number

_KEYS = """keys:
  validation=FILE     labelled scores: CSV, TSV, Excel or Parquet
  test=PATH           unlabelled scores: a file, a folder, or a pattern such as 'sets/*.csv'
  base=FILE           a further unlabelled sample at the validation prevalence, which adds Mixed
  quantifiers=all     a set, or a list of names such as [MS,OWS]
  output=FILE.csv     also write test,quantifier,estimate,low,high,status,note
  figure=FILE.pdf     draw the curves and the swept region, for each test file
  level=0.95  sampling=fixed  resamples=500  seed=0    the intervals; resamples=0 skips the bootstrap
  clip=true
  score_column=score  label_column=label  pos_label=  encoding=utf-8-sig
"""
_COLUMNS = ["test", "quantifier", "estimate", "low", "high", "status", "note"]


@dataclass
class QuantifyKeys:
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
        header = file.readline(200).strip()
    return header in (b"", ",".join(_COLUMNS).encode(), ",".join(_COLUMNS[:-1]).encode())  # 0.1.0 wrote no notes


def _read(reader: Callable[[Path], Any], path: Path) -> tuple[Any, list[str]]:
    """Return a file's scores, and the warnings that reading it gave."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        scores = reader(path)
    return scores, [str(warning.message) for warning in caught]


def _cautions_of(rows: list[Any]) -> list[str]:
    """Word the rows' cautions for the terminal. Many intervals may lie outside [0, 1] at once: those get one line."""
    lines, outside = [], [row for row in rows if row.outside]
    for row in rows:
        lines += [f"{row.quantifier}: {caution}" for caution in row.cautions]
    if outside:
        others = ", ".join(row.quantifier for row in outside[1:])
        lines.append(f"{outside[0].quantifier}: {outside[0].outside}" + (f" So too for {others}." if others else ""))
    return lines


def _table(rows: list[Any], level: float) -> str:
    from simstudy._utils.text import aligned

    cells = [["quantifier", "estimate", f"{100 * level:g}% interval", ""]]
    for row in rows:
        interval = f"{row.low:.4f} to {row.high:.4f}" if row.low <= row.high else ""
        estimate = f"{row.estimate:.4f}" if row.status == "ok" else "undefined"
        remark = row.remark or ("see the warning" if row.cautions or row.outside else "")
        cells.append([row.quantifier, estimate, interval, remark])
    return aligned(cells, left=4)


def main() -> int:
    arguments = parser(
        "simstudy.quantify", "Estimate the share of positives in score files.", _KEYS, True
    ).parse_intermixed_args()

    from simstudy._config.arguments import settings_of
    from simstudy._config.interpolation import nested, resolved
    from simstudy._config.overrides import apply_all

    overrides = settings_of(arguments.settings)
    changes = {key: overrides.pop(key) for key in list(overrides) if key.startswith("quantifiers.")}
    if isinstance(overrides.get("quantifiers"), dict):  # it is resolved with the set's other keys
        changes["quantifiers"], overrides["quantifiers"] = overrides["quantifiers"], {}
    config = typed(QuantifyKeys, nested(overrides))
    output, figure = _destination("output", config.output, ("csv",)), _destination("figure", config.figure, FORMATS)
    if output and output.exists() and not _holds_estimates(output):
        raise InputError(f"output={output} holds something other than estimates. Give another name, or delete it.")

    import numpy as np
    import pandas as pd

    from simstudy._config.loader import StudyLoader
    from simstudy._config.quantifier_keys import read_quantifiers
    from simstudy._design.user_files import look_in
    from simstudy._io.score_files import ScoreFormat, score_files
    from simstudy._store.folder import replacing
    from simstudy._utils.text import write_csv
    from simstudy._workflows.panel import Panel
    from simstudy.quantifiers._common.cautions import about_shift, about_validation
    from simstudy.quantifiers._common.intervals import IntervalSpec

    binomial = one_of("sampling", config.sampling, ("fixed", "binomial")) == "binomial"
    resamples = 0 if config.resamples == 0 else whole_number("resamples", config.resamples, 20, 1_000_000)
    request = IntervalSpec(share("level", config.level), binomial, resamples)
    seed, clip = whole_number("seed", config.seed, 0), true_or_false("clip", config.clip)
    loader = StudyLoader(arguments.config_dir)
    look_in(plugin_folders(loader.config_dirs))
    block = config.quantifiers
    chosen = {"quantifiers": loader.option("quantifiers", block) if isinstance(block, str) else block}
    apply_all(chosen, changes)
    components = read_quantifiers(resolved(overrides | chosen | {"intervals": request.level})["quantifiers"])
    if config.base and not any(component.name == "Mixed" for component in components.values()):
        components |= read_quantifiers(["Mixed"])
    files = ScoreFormat(config.score_column, config.label_column, config.pos_label, config.encoding)
    inputs = [Path(name).expanduser() for name in (config.validation, config.base) if name]
    classes, for_all = _read(files.labelled, inputs[0])
    base, about_base = _read(files.unlabelled, inputs[1]) if config.base else (None, [])
    pos, neg = classes.values()
    panel = Panel(components, pos, neg, base)
    if config.quantifiers != "all" and len(panel.runners) < len(components):
        warn("Mixed is left out, as it needs base=FILE.")
    paths = score_files(config.test)
    others = (
        {path.resolve() for path in [*inputs, output] if path} if paths != [Path(config.test).expanduser()] else set()
    )
    paths = [path for path in paths if path.resolve() not in others] or paths  # a folder may hold those files too
    for path in paths[1:]:  # a bad file stops the run before the work, without holding all in memory
        _read(files.unlabelled, path)
    if caution := about_validation(pos, neg):
        for_all.append(f"{inputs[0]}: {caution}")
    for caution in for_all + about_base:
        warn(caution)
    records = []
    for path in paths:
        test, for_file = _read(files.unlabelled, path)
        test = np.sort(test)
        if caution := about_shift(pos, neg, test):
            for_file.append(f"{path} {caution}")
        rows = list(panel.rows(test, request, seed, clip))
        print(f"{path}: {len(test):,} scores", _table(rows, request.level), "", sep="\n", flush=True)
        for caution in [*for_file, *(f"{path}, {line}" for line in _cautions_of(rows))]:
            warn(caution)
        for row in rows:
            own = about_base if panel.runners[row.quantifier].needs_base else []
            note = " ".join([*for_all, *for_file, *own, *row.notes()])
            records.append((str(path), row.quantifier, row.estimate, row.low, row.high, row.status, note))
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
        sweep_anatomy(pos, neg, _read(files.unlabelled, path)[0], note=path.name).savefig(target)
        print(f"Figure: {target}")
    return int(any(record[_COLUMNS.index("status")] == "failed" for record in records))
