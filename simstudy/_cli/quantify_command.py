"""``python -m simstudy.quantify``. The numerical stack loads only after the arguments are read."""

from typing import Any

from simstudy._cli.shell import parser
from simstudy._utils.errors import InputError

_KEYS = """keys:
  validation=FILE     labelled scores: CSV, TSV, Excel or Parquet. For many classes, a column named after each
  test=PATH           unlabelled scores: a file, a folder, or a pattern such as 'sets/*.csv'
  by=COLUMN           an estimate for each group of one test file, and the change from each to the next
  order=natural       of the groups; file keeps the order in which they first appear
  base=FILE           a further unlabelled sample at the validation prevalence, which adds Mixed
  quantifiers=all     a set, or a list of names such as [MS,OWS]
  output=FILE.csv     also write every estimate; with by, the changes go to FILE-changes.csv
  figure=FILE.pdf     draw the curves and the swept region of each test file; with by, the trend
  level=0.95  sampling=fixed  resamples=500    the intervals; resamples=0 simulates for the recommended one alone
  trials=600          the size of the simulation that recommends; trials=0 skips it
  seed=0  clip=true
  score_column=score  label_column=label  pos_label=  encoding=utf-8-sig
"""


def main() -> int:
    description = "Estimate the share of positives in score files, or of each class in files of posteriors."
    arguments = parser("simstudy.quantify", description, _KEYS, config_dir=True).parse_intermixed_args()

    from simstudy._cli.quantify_keys import Destinations, QuantifyKeys
    from simstudy._cli.quantify_posteriors import PosteriorRun, holds_posteriors
    from simstudy._cli.quantify_run import QuantifyRun, labelled_scores, options_of
    from simstudy._config.command_keys import CommandLine
    from simstudy._design.specs import BINARY, MULTICLASS, Library, Spec
    from simstudy._schema.quantifier_keys import read_quantifiers

    command = CommandLine(arguments.settings, has_set=True)
    config = QuantifyKeys(**command.keys())
    destinations = Destinations.of(config)
    settings, selection = options_of(config)
    try:
        scores = None if config.quantifiers == "multiclass" else labelled_scores(config)
    except InputError:
        if not holds_posteriors(config):
            raise
        scores = None

    def specs_of(given: Any, library: Library) -> dict[str, Spec]:
        return read_quantifiers(command.quantifiers(given, arguments.config_dir, intervals=settings.level), library)

    if scores is None:
        specs = specs_of("multiclass" if config.quantifiers == "all" else config.quantifiers, MULTICLASS)
        return PosteriorRun(config, specs, destinations, settings).carry_out()
    specs = specs_of(config.quantifiers, BINARY)
    if config.base and not any(spec.name == "Mixed" for spec in specs.values()):
        specs |= read_quantifiers(["Mixed"])
    return QuantifyRun(config, scores, specs, destinations, settings, selection).carry_out()
