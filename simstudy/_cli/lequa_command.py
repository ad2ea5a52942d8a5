"""``python -m simstudy.lequa``. The numerical stack loads only after the arguments are read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simstudy._cli.shell import parser
from simstudy._config.keys import typed
from simstudy._utils.errors import true_or_false, whole_number

_KEYS = """keys:
  data=FOLDER            holds training_data.txt, test_samples and dev_samples, as LeQua's T1A/public does
  quantifiers=           a set, or a list of names; by default the paper's sweeps or, past two classes, multiclass
  output=outputs/lequa
  seed=0                 for the split
  figures=true           the paper's, for binary quantifiers
"""
_PAPERS_SET = {
    **{name: {"_target_": f"simstudy.quantifiers.{name}"} for name in ("MS", "SCS", "CS")},
    "CS (kde)": {"_target_": "simstudy.quantifiers.CS", "weights": "kde"},
}


@dataclass
class LequaKeys:
    data: str
    quantifiers: Any = None
    output: str = "outputs/lequa"
    seed: int = 0
    figures: bool = True


def main() -> int:
    description = "Estimate every sample of a LeQua task. On T1A, run the Continuous Sweep paper's experiment."
    arguments = parser("simstudy.lequa", description, _KEYS, config_dir=True).parse_intermixed_args()
    from simstudy._config.arguments import settings_of
    from simstudy._config.chosen_set import chosen_set, set_changes
    from simstudy._config.interpolation import nested

    overrides = settings_of(arguments.settings)
    changes = set_changes(overrides)
    config = typed(LequaKeys, nested(overrides))
    seed, drawing = whole_number("seed", config.seed, 0, 2**32 - 1), true_or_false("figures", config.figures)

    from simstudy._cli.lequa_run import LequaRun
    from simstudy._config.quantifier_keys import holds_multiclass, read_quantifiers

    run = LequaRun(Path(str(config.data)).expanduser())
    given = config.quantifiers
    if given is None:
        given = "multiclass" if run.classes > 2 else {label: dict(entry) for label, entry in _PAPERS_SET.items()}
    block = chosen_set(given, changes, arguments.config_dir, overrides)
    many_classes = run.classes > 2 or holds_multiclass(block)
    components = read_quantifiers(block, many_classes=many_classes)
    run.carry_out(components, many_classes, Path(str(config.output)).expanduser(), seed, drawing)
    return 0
