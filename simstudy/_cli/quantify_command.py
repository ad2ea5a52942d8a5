"""``python -m simstudy.quantify``. The numerical stack loads only after the arguments are read."""

from simstudy._cli.shell import importing, parser, warn

_KEYS = """keys:
  validation=FILE     labelled items: CSV, TSV, Excel or Parquet, with a score, a predicted label or a column per class
  test=PATH           unlabelled items: a file, a folder, or a pattern such as "sets/*.csv". It may be the validation
                      file, if only some of that file's rows have labels.
  count_column=NAME   each row stands for that many items
  weight_column=NAME  sampling weights; false ignores columns with names such as weight and count
  cluster_column=NAME items that are not independent, such as the messages of a thread, have the same value there
  same_population=false    true says that the labelled items are a random sample of the test population, and adds PPI
  by=COLUMN           an estimate for each group of one test file, and the change from each to the next
  order=natural       of the groups; file keeps the order in which they first appear
  pool=false          true gives each group all labels, also where it has enough of its own
  base=FILE           a further unlabelled sample at the validation prevalence, which adds Mixed
  quantifiers=all     a set, or a list of names such as [MS,OWS]
  output=FILE.csv     also write every estimate; with by, the changes go to FILE-changes.csv
  figure=FILE.pdf     draw the curves and the swept region of each test file; with by, the trend
  sampling=fixed      the intervals are for the test set's own share; with binomial, or test weights, the population's
  level=0.95  resamples=500    of the intervals; resamples=0 simulates for the recommended one alone
  trials=600          the size of the simulation that recommends; trials=0 skips it
  seed=0  clip=true
  score_column=score  label_column=label  pos_label=  encoding=utf-8-sig
"""


def main() -> int:
    description = "Estimate the share of positives in score files, or of each class in files of posteriors."
    arguments = parser("simstudy.quantify", description, _KEYS, config_dir=True).parse_intermixed_args()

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
