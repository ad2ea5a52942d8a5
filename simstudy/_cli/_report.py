"""``python -m simstudy.report``."""

import copy
from dataclasses import dataclass
from typing import Any

from simstudy._cli._shell import parser, warn
from simstudy._config._keys import typed
from simstudy._config._overrides import nested, parse_runs
from simstudy._figure_options import FigureOptions

_KEYS = """keys:
  study=FOLDER   the result folder
  figures.*      as in a study, such as figures.width=single or figures.slice.n_test=250
"""


@dataclass
class Schema:
    study: str
    figures: Any = None


def main() -> int:
    arguments = parser("simstudy.report", "Draw a study's figures, tables and report again, without simulating.", _KEYS)
    overrides = parse_runs(arguments.parse_args().settings)[0].overrides
    config = typed(Schema, nested(overrides))

    from simstudy._config._figures import read_figures
    from simstudy._pipeline import draw, summarise
    from simstudy._results import Study
    from simstudy._wording import closing_table, correction_lines, undefined_lines, unfinished
    from simstudy.study._folder import claimed

    with claimed(Study(config.study).folder):
        study = Study(config.study)
        block = nested(overrides, {"figures": copy.deepcopy(study._request["figures"]) or True})["figures"]
        options = read_figures(block, study._store.requested) or FigureOptions()
        problems = summarise(study, progress=True) + draw(study, options, progress=True)
    if not study.complete:
        problems.append(f"The study is unfinished: {unfinished(study.summary)}")
    print(closing_table(study.summary), "", *undefined_lines(study.summary), sep="\n")
    for problem in [*correction_lines(study), *problems]:
        warn(problem)
    print(f"Report: {study.folder / 'report.html'}")
    return int(bool(problems))
