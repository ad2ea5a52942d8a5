"""``python -m simstudy.report``."""

import shlex
from dataclasses import dataclass
from typing import Any

from simstudy._cli.shell import parser, warn
from simstudy._config.keys import typed
from simstudy._utils.errors import true_or_false

_KEYS = """keys:
  study=FOLDER   the result folder
  figures.*      as in a study, such as figures.width=single or figures.slice.n_test=250
  control_variates=true or false   summarise the folder that way from now on
  trust=true     run the code that the folder names or holds, which the theory and some figures need
"""


@dataclass
class ReportKeys:
    study: str
    figures: Any = None
    control_variates: bool | None = None
    trust: bool = False


def main() -> int:
    arguments = parser("simstudy.report", "Draw a study's figures, tables and report again, without simulating.", _KEYS)
    settings = arguments.parse_args().settings

    from simstudy._config.arguments import settings_of
    from simstudy._config.interpolation import nested

    overrides = settings_of(settings)
    config = typed(ReportKeys, nested(overrides))

    trust = true_or_false("trust", config.trust)
    adjusted = None if config.control_variates is None else true_or_false("control_variates", config.control_variates)

    from simstudy._results.study import reader_of
    from simstudy._results.wording import closing_table, correction_lines, undefined_lines, unfinished
    from simstudy._workflows.presenting import redraw

    def changed_figures(stored: Any) -> Any:
        return nested(overrides, {"figures": stored})["figures"]

    command = shlex.join(["python", "-m", "simstudy.report", *settings])
    study, report, problems = redraw(config.study, trust, changed_figures, adjusted, command)
    if not study.complete:
        problems.append(f"The study is unfinished: {unfinished(study.summary)}")
    print(closing_table(study.summary), "", *undefined_lines(study.summary), sep="\n")
    for problem in [*correction_lines(reader_of(study)), *problems]:
        warn(problem)
    print(f"Report: {report}")
    return int(bool(problems))
