"""``python -m simstudy.quantify``. The numerical stack loads only after the arguments are read."""

from simstudy._cli.quantify_keys import HELP, Destinations, QuantifyKeys
from simstudy._cli.shell import parser
from simstudy._config.files import plugin_folders
from simstudy._config.keys import typed


def main() -> int:
    description = "Estimate the share of positives in score files."
    arguments = parser("simstudy.quantify", description, HELP, config_dir=True).parse_intermixed_args()

    from simstudy._config.arguments import settings_of
    from simstudy._config.interpolation import nested, resolved
    from simstudy._config.overrides import apply_all

    overrides = settings_of(arguments.settings)
    changes = {key: overrides.pop(key) for key in list(overrides) if key.startswith("quantifiers.")}
    if isinstance(overrides.get("quantifiers"), dict):  # it is resolved with the set's other keys
        changes["quantifiers"], overrides["quantifiers"] = overrides["quantifiers"], {}
    config = typed(QuantifyKeys, nested(overrides))
    destinations = Destinations.of(config)

    from simstudy._cli.quantify_run import QuantifyRun, options_of
    from simstudy._config.loader import StudyLoader
    from simstudy._config.quantifier_keys import read_quantifiers
    from simstudy._design.user_files import look_in

    spec, trying = options_of(config)
    loader = StudyLoader(arguments.config_dir)
    look_in(plugin_folders(loader.config_dirs))
    block = config.quantifiers
    chosen = {"quantifiers": loader.option("quantifiers", block) if isinstance(block, str) else block}
    apply_all(chosen, changes)
    components = read_quantifiers(resolved(overrides | chosen | {"intervals": spec.level})["quantifiers"])
    if config.base and not any(component.name == "Mixed" for component in components.values()):
        components |= read_quantifiers(["Mixed"])
    return QuantifyRun(config, components, destinations, spec, trying).carry_out()
