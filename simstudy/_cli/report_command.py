"""``python -m simstudy.report``."""

import shlex
from typing import Any

from simstudy._cli.shell import keys_help, parser, warn


def main() -> int:
    arguments = parser(
        "simstudy.report", "Draw a study's figures, tables and report again, without simulating.", keys_help("report")
    )
    settings = arguments.parse_args().settings

    from simstudy._config.command_keys import CommandLine, ReportKeys
    from simstudy._results.study import reader_of
    from simstudy._results.wording import closing_table, correction_lines, undefined_lines, unfinished
    from simstudy._workflows.presenting import draw_combined, is_one_study, redraw

    given = CommandLine(settings)
    config = ReportKeys(**given.keys())

    def changed_figures(stored: Any) -> Any:
        return given.keys({"figures": stored})["figures"]

    command = shlex.join(["python", "-m", "simstudy.report", *settings])
    is_single = isinstance(config.study, str) and is_one_study(config.study)
    summary, studies, report, problems = (redraw if is_single else draw_combined)(config, changed_figures, command)
    if not summary.attrs["complete"]:
        problems.append(f"The study is unfinished: {unfinished(summary)}")
    print(closing_table(summary), "", *undefined_lines(summary), sep="\n")
    for problem in [*(line for study in studies for line in correction_lines(reader_of(study))), *problems]:
        warn(problem)
    print(f"Report: {report}")
    return int(bool(problems))
