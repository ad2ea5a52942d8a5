"""``python -m simstudy.quantify``. The numerical stack loads only after the arguments are read."""

from simstudy._cli.shell import importing, keys_help, parser, warn


def main() -> int:
    description = "Estimate the share of positives in score files, or of each class in files of posteriors."
    arguments = parser("simstudy.quantify", description, keys_help("quantify"), config_dir=True).parse_intermixed_args()

    with importing():
        from simstudy._cli.quantify_output import lines_of
        from simstudy._config.command_keys import CommandLine
        from simstudy._estimating.prevalence import Estimation

    estimation = Estimation(CommandLine(arguments.settings, has_set=True), arguments.config_dir, progress=True)
    results = estimation.results()
    print(*lines_of(results), sep="\n", flush=True)
    for warning in results.warnings():
        warn(warning)
    for line in estimation.save(results):
        print(line)
    return int(results.has_failed)
