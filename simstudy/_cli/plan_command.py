"""``python -m simstudy.plan``."""

from typing import Any

from simstudy._cli.shell import keys_help, parser, warn


def _lines(table: Any) -> str:
    import pandas as pd

    from simstudy._utils.text import aligned

    cells = [["quantifier", "n_val", "within", ""]]
    for row in table.itertuples():
        found = ["none", ""] if pd.isna(row.n_val) else [f"{row.n_val:,}", f"{row.within:.1%}"]
        cells.append([row.quantifier, *found, row.note])
    return aligned(cells, left=4)


def main() -> int:
    description = "Find how many labelled items each quantifier needs, by simulation."
    arguments = parser("simstudy.plan", description, keys_help("plan"), config_dir=True).parse_intermixed_args()

    from simstudy._config.arguments import settings_of
    from simstudy._config.command_keys import figure_file, table_file
    from simstudy._store.folder import save_table
    from simstudy._workflows import planning
    from simstudy._workflows.plan_request import read_plan

    request = read_plan(arguments.config_dir, settings_of(arguments.settings))
    output = table_file(request.keys.output, "a plan", [planning.COLUMNS])
    figure, goal = figure_file(request.keys.figure), request.goal
    cautions = planning.cautions_of(request)
    for caution in request.study.notes + cautions:
        warn(caution)
    estimates = "each class's estimates" if request.study.design.scenario.classes else "the estimates"
    print(
        f"Labelled items that put {100 * goal.level:g}% of {estimates} within ±{goal.half_width:g} of the truth,",
        f"for {planning.setting_of(request)}:",
        sep="\n",
        flush=True,
    )
    searches = planning.searches_of(request, progress=True)
    print("", _lines(planning.table_of(searches)), "", sep="\n")
    if output:
        save_table(planning.table_of(searches, cautions), output)
        print(f"Plan: {output}")
    if figure:
        planning.save_figure(searches, request, figure)
        print(f"Figure: {figure}")
    return int(any(search.failure and search.least_size is None for search in searches.values()))
