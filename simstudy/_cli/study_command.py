"""``python -m simstudy``. The numerical stack loads only after the arguments are read, so ``--help`` is quick."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import NoReturn

from simstudy._cli import shell
from simstudy._utils.errors import InputError, one_of
from simstudy._utils.version import __version__

TO_CONTINUE = "What was finished is kept: run the same command again to continue."
_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


def _help(config_dir: Path | None) -> str:
    from simstudy._config.files import GROUPS, ConfigFiles

    files = ConfigFiles(config_dir)
    lines = ["experiments (+experiment=NAME):"]
    lines += [f"  {name:<18}{files.description(f'experiment/{name}')}" for name in files.options("experiment")]
    lines += ["", "groups:", *(f"  {group}={'|'.join(files.options(group))}" for group in GROUPS[1:])]
    lines += ["", *shell.keys_help("study").splitlines()]
    lines += ["", "Hydra's keys:", "  hydra.run.dir, hydra.sweep.dir, hydra.searchpath, hydra/launcher and the rest"]
    return "\n".join(
        [*lines, "", "other commands: python -m simstudy.report, simstudy.plan, simstudy.quantify, simstudy.lequa"]
    )


def _arguments() -> argparse.Namespace:
    example = 'example: python -m simstudy +experiment=beta_grid "n_test=[50,500]" family.pos.a=5'
    arguments = shell.parser("simstudy", f"Run a Monte Carlo study of quantifiers.\n\n{example}", config_dir=True)
    arguments.add_argument(
        "--config-name", "-cn", metavar="NAME", help="start from DIR/NAME.yaml, such as a result's config"
    )
    arguments.add_argument("--multirun", "-m", action="store_true", help="one run for each value in key=a,b")
    arguments.add_argument("--cfg", "-c", choices=["job", "hydra", "all"], help="print the config and stop")
    arguments.add_argument("--package", "-p", metavar="KEY", help="with --cfg, print only this part")
    arguments.add_argument("--resolve", action="store_true", help="with --cfg, resolve Hydra's own keys too")
    arguments.add_argument("--info", "-i", nargs="?", const="all", metavar="WHAT", help=f"print {'|'.join(_INFO)}")
    arguments.add_argument("--version", action="version", version=__version__)
    if {"-h", "--help"} & set(sys.argv):
        others = [argument for argument in sys.argv[1:] if argument not in ("-h", "--help")]
        text = _help(arguments.parse_known_args(others)[0].config_dir)
        arguments.epilog = text.replace("%", "%%") if "%(prog)" in text else text  # only then does argparse format it
    given = arguments.parse_intermixed_args()
    if given.info and "=" in given.info:  # a setting that followed a bare --info
        given.settings.insert(0, given.info)
        given.info = "all"
    if given.info:
        one_of("--info", given.info, _INFO)
    if (given.resolve or given.package) and not given.cfg:
        raise InputError("--resolve and --package go with --cfg. Add --cfg job.")
    return given


def main() -> int:
    arguments = _arguments()

    with shell.importing():
        from simstudy._cli import hydra_program, inspection
        from simstudy._cli.runs import runs_of
        from simstudy._cli.study_job import run_job

    command = shlex.join(["python", "-m", "simstudy", *sys.argv[1:]])
    if arguments.info or arguments.cfg in ("hydra", "all"):
        inspection.print_hydras_view(arguments)
        return 0
    runs = runs_of(arguments.settings, arguments.multirun, arguments.config_dir, arguments.config_name, command)
    if arguments.cfg:
        for request in runs.requests:
            inspection.print_job(request, arguments.package)
        return 0
    if all(request.dry_run for request in runs.requests):  # without Hydra, which would make its folders
        return max(run_job(request, progress=False) for request in runs.requests)
    return hydra_program.launch(runs, TO_CONTINUE)


def start() -> NoReturn:
    """Run the ``simstudy`` command."""
    if not sys.flags.safe_path and str(Path.cwd()) not in sys.path:  # as ``python -m`` does, for users' packages
        sys.path.insert(0, str(Path.cwd()))
    shell.run(main, TO_CONTINUE)
