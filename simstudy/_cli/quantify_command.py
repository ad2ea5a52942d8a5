"""``python -m simstudy.quantify``. The numerical stack loads only after the arguments are read."""

from simstudy._cli.quantify_keys import HELP, Destinations, QuantifyKeys
from simstudy._cli.shell import parser
from simstudy._config.keys import typed
from simstudy._utils.errors import InputError


def main() -> int:
    description = "Estimate the share of positives in score files, or of each class in files of posteriors."
    arguments = parser("simstudy.quantify", description, HELP, config_dir=True).parse_intermixed_args()

    from simstudy._config.arguments import settings_of
    from simstudy._config.chosen_set import chosen_set, set_changes
    from simstudy._config.interpolation import nested

    overrides = settings_of(arguments.settings)
    changes = set_changes(overrides)
    config = typed(QuantifyKeys, nested(overrides))
    destinations = Destinations.of(config)

    from simstudy._cli.quantify_posteriors import PosteriorRun, holds_posteriors
    from simstudy._cli.quantify_run import QuantifyRun, labelled_scores, options_of
    from simstudy._config.quantifier_keys import read_quantifiers

    spec, selection = options_of(config)
    try:
        scores = None if config.quantifiers == "multiclass" else labelled_scores(config)
    except InputError:
        if not holds_posteriors(config):
            raise
        scores = None
    given = "multiclass" if scores is None and config.quantifiers == "all" else config.quantifiers
    block = chosen_set(given, changes, arguments.config_dir, overrides | {"intervals": spec.level})
    components = read_quantifiers(block, many_classes=scores is None)
    if scores is None:
        return PosteriorRun(config, components, destinations, spec).carry_out()
    if config.base and not any(component.name == "Mixed" for component in components.values()):
        components |= read_quantifiers(["Mixed"])
    return QuantifyRun(config, scores, components, destinations, spec, selection).carry_out()
