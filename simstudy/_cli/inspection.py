"""``--cfg`` and ``--info``: looking at a config instead of running it."""

import argparse
from datetime import datetime
from typing import Any

import yaml
from hydra.conf import HelpConf, HydraHelpConf
from omegaconf import OmegaConf

from simstudy._cli.hydra_program import log_folder
from simstudy._config.arguments import in_hydras_grammar, parsed
from simstudy._config.files import ROOT
from simstudy._config.interpolation import resolving
from simstudy._config.loader import StudyLoader
from simstudy._config.request import Request, as_yaml
from simstudy._utils.errors import unknown


def print_job(request: Request, package: str | None) -> None:
    """Print the checked and resolved config, as the result folder would hold it."""
    _print(_part(yaml.safe_load(request.config_text), package), package)


def print_hydras_view(arguments: argparse.Namespace) -> None:
    """Print what Hydra has composed, which is not yet checked. Swept keys are left out."""
    given = in_hydras_grammar(arguments.settings, arguments.multirun)
    overrides = [str(override.input_line) for override in parsed(given) if not override.is_sweep_override()]
    loader = StudyLoader(arguments.config_dir, arguments.config_name, given)
    config, now = loader.compose(overrides, {}), datetime.now()
    program = loader.program()
    with resolving(config.hydra, now):
        if arguments.info:
            program.show_info(arguments.info, ROOT, overrides)
            return
        if arguments.resolve:  # what Hydra's keys refer to, but a run gets only later
            config.hydra.job.num, config.hydra.job.id = 0, "0"
            if OmegaConf.is_missing(config.hydra.sweep, "dir"):
                config.hydra.sweep.dir = str(log_folder(now))
        config.hydra.help, config.hydra.hydra_help = HelpConf(), HydraHelpConf()  # --help is our own
        values: Any = OmegaConf.to_container(config, resolve=arguments.resolve, enum_to_str=True)
    del values["hydra"]["help"], values["hydra"]["hydra_help"]
    shown = {"hydra": values["hydra"]} if arguments.cfg == "hydra" else values
    _print(_part(shown, arguments.package), arguments.package)


def _part(config: Any, package: str | None) -> Any:
    if package is None or package == "_global_":
        return config
    for key in package.split("."):
        if not isinstance(config, dict) or key not in config:
            raise unknown("--package", key, config if isinstance(config, dict) else [])
        config = config[key]
    return config


def _print(part: Any, package: str | None) -> None:
    if not isinstance(part, dict | list):
        print(part)
        return
    if package:
        print(f"# @package {package}")
    print(as_yaml(part))
