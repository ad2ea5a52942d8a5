"""``python -m simstudy.report``."""

from dataclasses import dataclass
from typing import Any

from simstudy._cli.shell import parser, warn
from simstudy._config.figure_options import FigureOptions
from simstudy._config.keys import typed
from simstudy._utils.errors import true_or_false

_KEYS = """keys:
  study=FOLDER   the result folder
  figures.*      as in a study, such as figures.width=single or figures.slice.n_test=250
  control_variates=true or false   summarise the folder that way from now on
"""


@dataclass
class ReportKeys:
    study: str
    figures: Any = None
    control_variates: bool | None = None


def main() -> int:
    arguments = parser("simstudy.report", "Draw a study's figures, tables and report again, without simulating.", _KEYS)
    settings = arguments.parse_args().settings

    from simstudy._config.arguments import settings_of
    from simstudy._config.interpolation import nested

    overrides = settings_of(settings)
    config = typed(ReportKeys, nested(overrides))

    from simstudy._config.figure_keys import read_figures
    from simstudy._engine.cluster import Cluster
    from simstudy._engine.crew import Crew, cores_for_python
    from simstudy._results.study import Study, reader_of, store_summary
    from simstudy._results.wording import closing_table, correction_lines, undefined_lines, unfinished
    from simstudy._store.claims import borrowed
    from simstudy._store.staging import staged
    from simstudy._workflows.pipeline import check_style, draw, set_control_variates

    with borrowed(Study(config.study).folder):
        study = Study(config.study)
        reader = reader_of(study)
        block = nested(overrides, {"figures": reader.request["figures"] or True})["figures"]
        options = read_figures(block, reader.requested) or FigureOptions()
        check_style(options)
        if config.control_variates is not None:
            set_control_variates(study.folder, true_or_false("control_variates", config.control_variates))
            study = Study(config.study)
        with staged(study.folder) as staging, Crew(Cluster(), reader.requested, staging, progress=True) as crew:
            problems = store_summary(study, crew, progress=True)
        problems += draw(study, options, progress=True, cores=cores_for_python(Cluster(), reader.requested))
    if not study.complete:
        problems.append(f"The study is unfinished: {unfinished(study.summary)}")
    print(closing_table(study.summary), "", *undefined_lines(study.summary), sep="\n")
    for problem in [*correction_lines(reader), *problems]:
        warn(problem)
    print(f"Report: {study.folder / 'report.html'}")
    return int(bool(problems))
