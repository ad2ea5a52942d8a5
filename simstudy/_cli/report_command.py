"""``python -m simstudy.report``."""

import shlex
from typing import Any

from simstudy._cli.shell import parser, warn

_KEYS = """keys:
  study=FOLDER   the result folder
  figures.*      as in a study, such as figures.width=single or figures.slice.n_test=250
  control_variates=true or false   summarise the folder that way from now on
  trust=true     run the code that the folder names or holds, which the theory and some figures need
"""


def main() -> int:
    arguments = parser("simstudy.report", "Draw a study's figures, tables and report again, without simulating.", _KEYS)
    settings = arguments.parse_args().settings

    from simstudy._config.command_keys import CommandLine, ReportKeys
    from simstudy._results.study import reader_of
    from simstudy._results.wording import closing_table, correction_lines, undefined_lines, unfinished
    from simstudy._workflows.presenting import redraw

    given = CommandLine(settings)
    config = ReportKeys(**given.keys())

    def changed_figures(stored: Any) -> Any:
        return given.keys({"figures": stored})["figures"]

    command = shlex.join(["python", "-m", "simstudy.report", *settings])
    study, report, problems = redraw(config.study, config.trust, changed_figures, config.control_variates, command)
    if not study.complete:
        problems.append(f"The study is unfinished: {unfinished(study.summary)}")
    print(closing_table(study.summary), "", *undefined_lines(study.summary), sep="\n")
    for problem in [*correction_lines(reader_of(study)), *problems]:
        warn(problem)
    print(f"Report: {report}")
    return int(bool(problems))
