"""Print the speed and memory figures of docs/speed.md. Each is a ratio within this run, or a peak of memory.

    python scripts/benchmark.py [PART ...] [--table FILE]

All parts take about an hour on two cores. Leave the machine idle meanwhile.
"""

import argparse
import os
import platform
from collections.abc import Iterator
from functools import partial

from bench import parts

PARTS = {
    "grid": parts.grid,
    "cell": parts.one_cell,
    "sweep": parts.own_sweep,
    "all": parts.all_quantifiers,
    "followup": parts.follow_up,
    "factors": parts.distortions,
    "classifier": parts.classifier,
    "forest": parts.forest,
    "peers": parts.peers,
    "classes": parts.many_classes,
    "datasets": parts.datasets,
    "intervals": parts.intervals,
    "extras": parts.theory_and_figures,
    "report": parts.report,
    "scale": parts.scale,
    "gil": parts.gil,
    "driver": parts.starting_process,
    "sleepers": parts.sleepers,
    "forecast": parts.forecasts,
    "quantify": parts.quantify,
    "controls": parts.control_variates,
    "precision": parts.precision,
    "start": parts.start,
    "profile": parts.profile,
}


def lines(names: list[str]) -> Iterator[str]:
    yield f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n"
    yield "| Work | Measured | Target | |\n|---|---|---|---|"
    for name in names:
        for row in PARTS[name]():
            target = "" if row.limit is None else f"{'≥' if row.at_least else '≤'} {row.limit:g}{row.unit}"
            missed = row.limit is not None and (row.value < row.limit if row.at_least else row.value > row.limit)
            value = f"{row.value:,.0f}" if row.value >= 100 else f"{row.value:.3g}"
            yield f"| {row.work} | {value}{row.unit} | {target} | {'missed' if missed else ''} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--table", help="for the part datasets: a CSV file of features, with labels 0 and 1")
    given = parser.parse_args()
    chosen, PARTS["datasets"] = given.parts or list(PARTS), partial(parts.datasets, given.table)
    if set(chosen) - set(PARTS):
        parser.error(f"choose parts from {', '.join(PARTS)}")
    for line in lines(chosen):
        print(line, flush=True)
