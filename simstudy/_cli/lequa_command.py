"""``python -m simstudy.lequa``. The numerical stack loads only after the arguments are read."""

from pathlib import Path

from simstudy._cli.shell import keys_help, parser

_PAPERS_SET = {
    **{name: {"_target_": f"simstudy.quantifiers.{name}"} for name in ("MS", "SCS", "CS")},
    "CS (kde)": {"_target_": "simstudy.quantifiers.CS", "weights": "kde"},
}


def main() -> int:
    description = "Estimate every sample of a LeQua task. On T1A, run the Continuous Sweep paper's experiment."
    arguments = parser("simstudy.lequa", description, keys_help("lequa"), config_dir=True).parse_intermixed_args()

    from simstudy._cli.lequa_run import LequaRun, LequaTask, PapersRun
    from simstudy._config.command_keys import CommandLine, LequaKeys
    from simstudy._schema.quantifier_keys import holds_multiclass, read_quantifiers

    command = CommandLine(arguments.settings, has_set=True)
    config = LequaKeys(**command.keys())
    task = LequaTask(Path(config.data).expanduser())
    given = config.quantifiers
    if given is None:
        given = "multiclass" if task.classes > 2 else {label: dict(entry) for label, entry in _PAPERS_SET.items()}
    block = command.quantifiers(given, arguments.config_dir)
    run = LequaRun(task) if task.classes > 2 or holds_multiclass(block) else PapersRun(task)
    run.carry_out(read_quantifiers(block, run.library), Path(config.output).expanduser(), config.seed, config.figures)
    return 0
